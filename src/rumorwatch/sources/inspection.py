"""Counts what a source holds, and what became of each of its records."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rumorwatch.features.batch import DELETE, POST
from rumorwatch.features.compiled import Array
from rumorwatch.features.rows import KINDS
from rumorwatch.rejections import printable
from rumorwatch.sources.repairs import find_repairs
from rumorwatch.sources.shards import shards
from rumorwatch.sources.source import Source
from rumorwatch.windows import TIMELESS, Window

ROOTLESS = "events whose cascade has no root"
MAX_GROUPS_SHOWN = 12


@dataclass(frozen=True)
class RecordCounts:
    """What became of a source's records. `total` is the sum of the other four."""

    total: int
    used: int
    repaired: int
    skipped: int
    rejected: int


@dataclass(frozen=True)
class Inspection:
    """A summary of a source: its cascades, labels and splits, and the records that were repaired or left out."""

    source: str
    format: str
    cascades: int
    events: int
    """The number of nodes in the cascades, plus the number of deletes."""
    kinds: dict[str, int]
    labels: dict[str, int]
    unlabelled: int
    labels_without_cascade: int
    groups: dict[str, int]
    splits: dict[str, list[dict[str, int]]]
    """For each split, the number of cascades in each part of each fold."""
    sizes: dict[str, float]
    depths: dict[str, float]
    windows: dict[str, float]
    """For each window, the fraction of all nodes that is inside it."""
    timeless: int
    records: RecordCounts
    repairs: dict[str, int]
    """How often each repair was made. One record may need two."""
    skipped: dict[str, int]
    inferred: dict[str, int]

    def text(self) -> str:
        """The summary as `rumorwatch inspect` prints it."""
        lines = list(self._lines())
        width = max(len(name) for name, _ in lines)
        return "\n".join(f"{name:{width}}  {value}" for name, value in lines)

    def _lines(self) -> Iterator[tuple[str, str]]:
        yield "format", self.format
        yield "cascades", f"{self.cascades:,}"
        yield "events", _total(self.events, self.kinds)
        others = {"(none)": self.unlabelled, "(of no cascade)": self.labels_without_cascade}
        yield "labels", _listed(self.labels | {name: count for name, count in others.items() if count})
        largest = dict(Counter(self.groups).most_common(MAX_GROUPS_SHOWN))
        yield "groups", _total(len(self.groups), largest) + (", ..." if len(largest) < len(self.groups) else "")
        for name, folds in self.splits.items():
            yield "split", f"{name}: {f'{len(folds)} folds, the first with ' if folds[1:] else ''}{_listed(folds[0])}"
        yield "sizes", _listed(self.sizes)
        yield "depths", _listed(self.depths)
        for window, fraction in self.windows.items():
            yield f"inside {window}", f"{fraction:.1%} of the events"
        if self.timeless:
            yield "no time", f"{self.timeless:,} replies, which enter only the window all"
        yield "records", _total(self.records.total, {k: n for k, n in vars(self.records).items() if k != "total"})
        for name, counts in (("repair", self.repairs), ("skipped", self.skipped), ("inferred", self.inferred)):
            yield from ((name, f"{what}: {count:,}") for what, count in counts.items())


def _listed(counts: dict[str, int] | dict[str, float]) -> str:
    return ", ".join(f"{printable(name, 60)} {count:,}" for name, count in counts.items()) or "none"


def _total(total: int, parts: dict[str, int]) -> str:
    return f"{total:,}: {_listed(parts)}" if parts else f"{total:,}"


def inspect(source: Source, windows: tuple[Window, ...]) -> Inspection:
    """Reads the whole source, one shard at a time."""
    totals: Counter[str] = Counter()
    repairs: Counter[str] = Counter()
    kinds, inside = np.zeros(len(KINDS), int), np.zeros(len(windows), int)
    sizes, depths = [], []
    listed = source.labels.keys() | {cascade for folds in source.splits.values() for fold in folds for cascade in fold}
    present: set[str] = set()
    for batch, _, _ in shards(source):
        rows, found = batch.rows, find_repairs(batch.rows, with_shapes=True)
        is_event = ~found.is_repeat & ~found.is_rootless
        is_node = is_event & (rows["kind"] != DELETE)
        is_repaired = np.any(list(found.by_rule().values()), axis=0)
        totals.update(rows=len(rows), repaired=int(is_repaired.sum()), rootless=int(found.is_rootless.sum()))
        totals.update(timeless=int((rows["time"][is_node] == TIMELESS).sum()))
        repairs.update(found.counts())
        kinds += np.bincount(rows["kind"][is_event], minlength=len(KINDS))
        delays = (found.times - found.trees.root_time)[is_node]
        inside += [(delays <= window.length).sum() for window in windows]
        sizes.append(found.trees.sizes.astype(np.int32))
        depths.append(found.trees.depths.astype(np.int32))
        present.update(filter(listed.__contains__, batch.names.values()))

    report = source.report
    labels = [label for cascade, label in source.labels.items() if cascade in present]
    skipped = report.skipped + Counter({ROOTLESS: totals["rootless"]})
    kept = totals["rows"] - report.derived - totals["rootless"]
    repaired = min(kept, totals["repaired"] - report.derived_repeats)
    counts = (kept - repaired, repaired, skipped.total(), report.count)
    nodes = max(1, int(kinds.sum() - kinds[DELETE]))
    return Inspection(
        source=source.name,
        format=source.format,
        cascades=int(kinds[POST]),
        events=int(kinds.sum()),
        kinds={kind: count for kind, count in zip(KINDS, kinds.tolist(), strict=True) if count},
        labels=dict(Counter(label.name for label in labels).most_common()),
        unlabelled=int(kinds[POST]) - len(labels),
        labels_without_cascade=len(source.labels) - len(labels),
        groups=dict(Counter(label.group for label in labels if label.group).most_common()),
        splits={
            name: [dict(Counter(part for cascade, part in fold.items() if cascade in present)) for fold in folds]
            for name, folds in source.splits.items()
        },
        sizes=_distribution(np.concatenate(sizes)),
        depths=_distribution(np.concatenate(depths)),
        windows={window.name: count / nodes for window, count in zip(windows, inside.tolist(), strict=True)},
        timeless=totals["timeless"],
        records=RecordCounts(sum(counts), *counts),
        repairs=dict(repairs),
        skipped=dict(skipped),
        inferred=dict(report.inferred),
    )


def _distribution(values: Array) -> dict[str, float]:
    if not len(values):
        return {}
    points = np.quantile(values, [0, 0.5, 0.9, 1], method="inverted_cdf").tolist()
    return dict(zip(("min", "median", "p90", "max"), points, strict=True)) | {"mean": round(float(values.mean()), 1)}
