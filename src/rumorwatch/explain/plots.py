"""Draws an explanation."""

import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure

from rumorwatch.evaluation.plots import BLUE, ORANGE, draw_pattern, figure_with_axes
from rumorwatch.explain.explanation import Explanation
from rumorwatch.rejections import printable
from rumorwatch.replay.report import predicted_class

LABEL_CHARACTERS = 64
MAX_WITH_VALUES = 16


def explanation_plot(explanation: Explanation) -> Figure:
    draw = _heat_map if explanation.attention else _evidence if explanation.evidence else _posts
    figure, score = draw(explanation), explanation.score
    predicted = predicted_class(score)
    figure.suptitle(
        f"{_drawable(printable(score.cascade))} at {score.window}: "
        f"{predicted} {score.rumor_class[predicted]:.2f}, risk {score.risk:.2f}",
        fontsize=10,
        parse_math=False,
    )
    return figure


def _evidence(explanation: Explanation) -> Figure:
    """Draws each source's step from the baseline to the risk, and below that the patterns."""
    patterns, evidence = explanation.patterns, explanation.evidence or {}
    has_branches = any(explanation.motifs[one.name].neighbours for one in patterns)
    heights = [2.7, 2.7 if has_branches else 1.4][: 1 + bool(patterns)]
    figure = Figure((11, sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(heights), max(1, len(patterns)), height_ratios=heights, hspace=0.08)
    axes, steps = figure.add_subplot(grid[0, :]), np.array(list(evidence.values()))
    starts = (explanation.baseline or 0) + steps.cumsum() - steps
    axes.barh(list(evidence), steps, left=starts, color=[ORANGE if step > 0 else BLUE for step in steps])
    for row, (start, step) in enumerate(zip(starts, steps, strict=True)):
        axes.text(max(start, start + step), row, f" {step:+.3f}", va="center", fontsize=8)
    for name, risk, style in (("no evidence", starts[0], ":"), ("all evidence", explanation.score.risk, "--")):
        axes.axvline(risk, linestyle=style, color="black", linewidth=0.8, label=name)
    axes.set(xlabel="risk: P(false) + P(unverified)", xlim=(0, 1))
    axes.legend(frameon=False, loc="lower left" if explanation.score.risk > 0.3 else "lower right", fontsize=8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    for column, one in enumerate(patterns):
        axes = figure.add_subplot(grid[1, column])
        draw_pattern(axes, explanation.motifs, one.name)
        if not has_branches:
            axes.set_ylim(-0.5, 0.5)
        title = f"nodes with this pattern: {one.count} ({one.effect:+.3f})"
        axes.set_title(title, fontsize=9, color=ORANGE if one.effect > 0 else BLUE)
    return figure


def _posts(explanation: Explanation) -> Figure:
    """Draws the effect of each post, for a detector that has neither sources of evidence nor attention."""
    posts = [explanation.root, *explanation.replies]
    figure, axes = figure_with_axes(11, 1.3 + 0.3 * len(posts))
    effects = [post.effect for post in posts]
    axes.barh(range(len(posts)), effects, color=[ORANGE if effect > 0 else BLUE for effect in effects])
    labels = [f"{_drawable(post.text)}   {post.number or 'root'}" for post in posts]
    axes.set_yticks(range(len(posts)), labels, fontsize=8, parse_math=False)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_xlabel(f"what {explanation.figure} loses without the post's text")
    axes.invert_yaxis()
    return figure


def _heat_map(explanation: Explanation) -> Figure:
    """Draws the attention between the quoted posts, as the Semantic Graph's paper does."""
    posts = [explanation.root, *explanation.replies]
    order = np.argsort([post.number for post in posts])
    posts, matrix = [posts[at] for at in order], np.array(explanation.attention)[np.ix_(order, order)]
    side = max(2.5, min(0.42 * len(posts), 7 + 0.08 * len(posts)))
    figure = Figure((side + 6, side + 1.3), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(matrix, cmap="Blues", vmin=0, aspect="auto")
    for (row, column), value in np.ndenumerate(matrix) if len(posts) <= MAX_WITH_VALUES else ():
        colour = "white" if value > 0.6 * matrix.max() else "black"
        axes.text(column, row, f"{100 * value:.0f}", ha="center", va="center", fontsize=8, color=colour)

    names = [str(post.number or "root") for post in posts]
    labels = [f"{_drawable(post.text)}   {name}" for post, name in zip(posts, names, strict=True)]
    axes.set_xticks(range(len(posts)), names, fontsize=8, rotation=0 if len(posts) <= MAX_WITH_VALUES else 90)
    axes.set_yticks(range(len(posts)), labels, fontsize=8, parse_math=False)
    axes.set_xlabel(f"the post that is attended to: {len(posts)} of {explanation.posts} are shown")
    figure.colorbar(image, label="share of the row's attention", format=lambda share, _: f"{100 * share:.2g}%")
    return figure


def _drawable(text: str) -> str:
    """Shortens a text, and drops the characters that the font lacks, such as Chinese.

    A reader can still find the whole text in the printed explanation, by the post's number.
    """
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    kept = "".join(char if char.isprintable() and font.get_char_index(ord(char)) else " " for char in text)
    kept = " ".join(kept.split())
    return kept if len(kept) <= LABEL_CHARACTERS else kept[:LABEL_CHARACTERS] + "…"
