"""Renders an evaluation as one HTML page, which has no scripts and loads nothing."""

import base64
from html import escape
from itertools import cycle

from matplotlib.figure import Figure

from rumorwatch.evaluation import plots
from rumorwatch.evaluation.results import Evaluation

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff }
body { max-width: 84rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem; overflow-wrap: anywhere } h2 { font-size: 1.15rem; margin-top: 2rem }
h3 { font-size: 1rem; margin-bottom: 0 }
img { max-width: 100% } .quiet { color: #595959 } .scroll { overflow-x: auto }
.notes { background: #fff6e5; border-left: 4px solid #d55e00; padding: .6rem 1rem .6rem 2rem; overflow-wrap: anywhere }
table { border-collapse: collapse; font-size: .85rem; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .2rem .55rem; text-align: right } tr > :nth-child(-n+2) { text-align: left }
tbody tr { color: #595959 } tbody tr.detector { color: inherit; font-weight: 600; border-top: 1px solid #bbb }
tbody tr.other { color: inherit; font-weight: 600 }
"""


def _image(figure: Figure, description: str) -> str:
    data = base64.b64encode(plots.rendered(figure, ".svg")).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{data}">'


def _row(cells: list[str], element: str, style: str = "") -> str:
    return f'<tr class="{style}">' + "".join(f"<{element}>{escape(cell)}</{element}>" for cell in cells) + "</tr>"


def _table(header: list[str], body: str) -> str:
    return f'<div class="scroll"><table><thead>{_row(header, "th")}</thead><tbody>{body}</tbody></table></div>'


def page(evaluation: Evaluation) -> str:
    header, *rows = evaluation.cells()
    first = evaluation.windows[0]
    styles = ["detector", *["other"] * len(first.others), *[""] * len(first.controls)]
    body = "\n".join(_row(row, "td", style) for row, style in zip(rows, cycle(styles)))
    differences = ""
    if first.others:
        names, *compared = evaluation.difference_cells()
        differences = (
            '<h2>Differences</h2><p class="quiet">Each interval is paired: it resamples the same groups for both '
            "detectors.</p>" + _table(names, "\n".join(_row(row, "td", "other") for row in compared))
        )
    settings = ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in evaluation.settings.items())
    notes = "".join(f"<li>{escape(note)}</li>" for note in evaluation.notes)
    windows = "\n".join(
        f"<h3>Window {escape(window.window)}: {window.cascades:,} cascades of {window.groups:,} groups</h3>"
        + _image(plots.confusion_matrix(window), f"Confusion matrix at {window.window}")
        + _image(plots.reliability_curve(window), f"Reliability curve at {window.window}")
        for window in evaluation.windows
    )
    ablation = ""
    if evaluation.ablation:
        names, *variants = evaluation.ablation_cells()
        ablation = "<h2>Ablation</h2>" + _table(names, "\n".join(_row(row, "td") for row in variants))
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(evaluation.title)}</title>
<style>{_STYLE}</style>
<h1>{escape(evaluation.title)}</h1>
<p class="quiet">{escape(settings)}</p>
{f'<ul class="notes">{notes}</ul>' if notes else ""}
<h2>Early detection</h2>
<p class="quiet">The controls are tested on the same folds. Bands are 95% intervals, from resampling whole groups.</p>
{_image(plots.early_detection(evaluation), "F1 in each window, of each detector and of the controls")}
<h2>Figures</h2>
{_table(header, body)}
{differences}{ablation}{f"<h2>Alerts</h2><p>{escape(evaluation.alerts.text())}</p>" if evaluation.alerts else ""}
<h2>Confusion and reliability of {escape(evaluation.detector)}</h2>
<p class="quiet">Probabilities mean what they say where the curve lies on the diagonal.
Larger dots hold more cascades.</p>
{windows}
</html>
"""
