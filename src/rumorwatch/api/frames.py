"""Turns results into data frames."""

from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass
from datetime import datetime
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal

import msgspec

from rumorwatch.api.extracting import Features
from rumorwatch.console.comparing import Comparison
from rumorwatch.errors import RumorwatchError
from rumorwatch.evaluation.figures import Figures
from rumorwatch.evaluation.results import Evaluation
from rumorwatch.evaluation.studies import Study
from rumorwatch.events import Event, Score, as_datetime
from rumorwatch.explain.explanation import Explanation
from rumorwatch.replay.report import Report
from rumorwatch.sources.source import Source

Row = dict[str, Any]
_FIGURES = ("accuracy", "macro_f1", "minority_f1", "roc_auc", "calibration_error", "log_loss")


def to_frame(results: Any, library: Literal["pandas", "polars", "arrow"] = "pandas") -> Any:
    """Returns results as a data frame of pandas or Polars, or as an Arrow table.

    It takes scores, alerts, features, events or predictions, and gives a row for each. It also takes a source,
    an evaluation, a replay's report, a study, an explanation, a comparison or an inspection. A nested field
    becomes columns such as `rumor_class.false`.

    >>> frame = api.to_frame(api.score(api.simulate(cascades=4, seed=0)))
    >>> frame.groupby("window")["risk"].count().to_dict()
    {'1h': 4, '24h': 4, '72h': 4}
    """
    import pyarrow as pa  # it is slow to import

    if library not in ("pandas", "polars", "arrow"):
        raise RumorwatchError(f"the library {library!r} is not one of pandas, polars and arrow")
    if library != "arrow" and not find_spec(library):
        raise RumorwatchError(f"{library} is not installed; install it, or call to_frame(results, 'arrow')")
    rows = [dict(_flattened(_fields(record))) for record in _records(results)]
    types = {"wl": pa.map_(pa.string(), pa.int64())}
    names = dict.fromkeys(name for row in rows for name in row)
    table = pa.table({name: pa.array([row.get(name) for row in rows], types.get(name)) for name in names})
    if library == "polars":
        return import_module(library).from_arrow(table)
    return table.to_pandas(maps_as_pydicts="strict") if library == "pandas" else table


def _records(results: Any) -> Iterable[Any]:
    match results:
        case Evaluation():
            return _evaluation_rows(results)
        case Report():
            return [*results.results, *filter(None, [results.control])]
        case Study():
            return results.selection.patterns if results.selection else results.points
        case Explanation():
            return [results.root, *results.replies]
        case Comparison():
            return results.windows
        case Source():
            return (event for events in results.read() for event in events)
    return results if isinstance(results, Iterable) else [results]


def _evaluation_rows(evaluation: Evaluation) -> Iterator[Row]:
    """A row for each window and each detector or control, with each interval and difference beside its figure."""
    for window in (*evaluation.windows, *evaluation.by_posts):
        for name, figures in evaluation.figures_by_name(window):
            row = {"window": window.window, "detector": name, "cascades": window.cascades} | _figure_columns(figures)
            for figure, difference in window.differences.get(name, {}).items():
                row |= _with_interval(f"difference.{figure.replace(' ', '.')}", difference.value, difference.interval)
            yield row


def _figure_columns(figures: Figures) -> Row:
    row: Row = {}
    values = {name: getattr(figures, name) for name in _FIGURES} | {f"f1 {k}": f1 for k, f1 in figures.f1.items()}
    for name, value in values.items():
        row |= _with_interval(name.replace(" ", "."), value, figures.intervals.get(name))
    return row


def _with_interval(name: str, value: float | None, interval: tuple[float, float] | None) -> Row:
    low, high = interval or (None, None)
    return {name: value, f"{name}.low": low, f"{name}.high": high}


def _fields(record: Any) -> Row:
    if isinstance(record, dict):
        return record
    if not _is_record(record):
        raise RumorwatchError(f"to_frame takes results, such as scores or an evaluation, not a {type(record).__name__}")
    row = msgspec.structs.asdict(record) if isinstance(record, msgspec.Struct) else dict(vars(record))
    match record:
        case Score():
            row["risk"] = record.risk
        case Features():
            row["wl"] = list(record.wl.items())  # one column, since there are thousands of patterns
        case Event():  # a column has one type, and an event's ids and times have two
            row |= {name: str(row[name]) for name in ("cascade", "id", "parent", "author") if row[name] is not None}
            if not isinstance(record.time, datetime | None):
                row["time"] = as_datetime(record.time)
    return row


def _is_record(value: Any) -> bool:
    return isinstance(value, msgspec.Struct) or is_dataclass(value)


def _flattened(row: Row, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in row.items():
        if isinstance(value, str | int | float | datetime | None):
            yield prefix + name, value
        elif isinstance(value, dict) or _is_record(value):
            yield from _flattened(_fields(value), f"{prefix}{name}.")
        else:
            yield prefix + name, msgspec.to_builtins(value)
