"""Gathers one detector's evidence on labelled cascades, shard by shard."""

from collections.abc import Collection, Sequence

import numpy as np

from rumorwatch.engine.config import DEFAULT_CONFIG
from rumorwatch.engine.engine import Engine
from rumorwatch.engine.fired import FiredWindows
from rumorwatch.engine.scoring import evidence_at
from rumorwatch.features.batch import Batch
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import keys_of, positions
from rumorwatch.features.posts import Encoding
from rumorwatch.features.rows import NOBODY
from rumorwatch.features.tags import Spec
from rumorwatch.models.evidence import Evidence
from rumorwatch.replay.embedded import ShardRunner
from rumorwatch.windows import END_OF_TIME, FOREVER, Window


class EvidenceCollector:
    """Keeps the evidence in each window, at the detector's hindsight, and at each number of posts."""

    def __init__(self, spec: Spec, windows: tuple[Window, ...], hindsight: int, posts: Sequence[int]) -> None:
        self._memo = _Memoized(spec.encoding) if spec.encoding and posts else None
        self.spec = spec._replace(with_trees=True, encoding=self._memo or spec.encoding)
        self._window_count = len(windows)
        self._windows = (*windows, Window("hindsight", hindsight)) if hindsight > windows[-1].length else windows
        self._by_time: list[list[Evidence]] = [[] for _ in self._windows]
        self._by_posts: dict[int, list[Evidence]] = {count: [] for count in posts}

    def runner(self, source: str) -> ShardRunner:
        """Makes the runner for the shards of one source."""
        return ShardRunner(source, self._windows, self.spec, DEFAULT_CONFIG)

    def add(self, runner: ShardRunner, batch: Batch, labelled: Collection[str]) -> dict[str, int]:
        """Keeps the evidence on the shard's labelled cascades, and returns their root times in the same order."""
        if not self.spec.with_texts and batch.rows["author"].any():
            # The authors were read for another detector. This one would not have them when it is served.
            batch = Batch(batch.rows.copy(), batch.names)
            batch.rows["author"] = NOBODY
        fired = runner.fire(batch)
        cascades = sorted({cascade for cascade in fired.cascades if cascade in labelled})
        for window, parts in enumerate(self._by_time):
            parts.append(evidence_at(fired, _rows_of(fired, cascades, window)))
        root_times, trees = (
            fired.root_times[_rows_of(fired, cascades, 0)],
            self._by_time[self._window_count - 1][-1].trees,
        )
        assert trees is not None
        if self._by_posts and cascades:
            for parts, delays in zip(self._by_posts.values(), trees.delays_at_sizes([*self._by_posts]), strict=True):
                parts.append(self._until(batch, cascades, root_times + delays))
        if self._memo:
            self._memo.known.clear()
        return dict(zip(cascades, root_times.tolist(), strict=True))

    def _until(self, batch: Batch, cascades: list[str], ends: Array) -> Evidence:
        """Runs the engine on each cascade's events up to its time in `ends`, so that no later event leaves a trace."""
        keys = keys_of(cascades)
        order = np.argsort(keys)
        places = positions(keys[order], batch.rows["cascade"])
        engine = Engine((Window("all", FOREVER),), self.spec)
        engine.add(batch.take((places >= 0) & (batch.rows["time"] <= ends[order][places])))
        fired = engine.tick(END_OF_TIME)
        return evidence_at(fired, _rows_of(fired, cascades, 0))

    def joined(self, order: Array) -> tuple[list[Evidence], Evidence | None, dict[int, Evidence]]:
        """Returns the cascades at the positions in `order`: by window, at the hindsight, and by number of posts."""
        by_time = [Evidence.join(parts, order) for parts in self._by_time]
        by_posts = {count: Evidence.join(parts, order) for count, parts in self._by_posts.items()}
        return by_time[: self._window_count], by_time[-1] if len(by_time) > self._window_count else None, by_posts


def _rows_of(fired: FiredWindows, cascades: list[str], window: int) -> Array:
    rows = {fired.cascades[row]: row for row in np.flatnonzero(fired.windows == window).tolist()}
    return np.array([rows[cascade] for cascade in cascades], int)


class _Memoized:
    """Embeds each text once, although the engine runs again for each number of posts."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding, self.is_optional = encoding, encoding.is_optional
        self.tokenize = encoding.tokenize
        self.known: dict[tuple[str, bool], tuple[bytes, bytes]] = {}

    @property
    def identity(self) -> str:
        return self._encoding.identity

    @property
    def posts_at_a_time(self) -> int:
        return self._encoding.posts_at_a_time

    def embed(self, texts: Sequence[str], is_root: Sequence[bool]) -> list[tuple[bytes, bytes]]:
        posts = list(zip(texts, is_root, strict=True))
        new = [post for post in dict.fromkeys(posts) if post not in self.known]
        encoded = self._encoding.embed([text for text, _ in new], [root for _, root in new])
        self.known.update(zip(new, encoded, strict=True))
        return [self.known[post] for post in posts]
