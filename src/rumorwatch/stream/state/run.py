"""One run on one partition: its engine, the watermarks of its inputs, and its journal."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.engine import Engine
from rumorwatch.engine.fired import FiredWindows
from rumorwatch.engine.watermarks import Watermark, combine
from rumorwatch.errors import RumorwatchError
from rumorwatch.features.batch import Batch
from rumorwatch.features.compiled import Array
from rumorwatch.models.model import Model
from rumorwatch.stream.state.chunks import Chunks
from rumorwatch.stream.state.journal import CheckpointDelta, Journal, Key, StateEntry
from rumorwatch.stream.topics import partition_count_changed
from rumorwatch.stream.wire import LIVE, InputWatermark


class StateSchema(NamedTuple):
    """The properties of a model that stored state depends on: the windows' lengths, and how posts are encoded."""

    windows: list[int]
    encoding: str

    @staticmethod
    def of(model: Model) -> "StateSchema":
        encoding = model.spec.encoding
        return StateSchema([window.length for window in model.windows], encoding.identity if encoding else "")

    def incompatibility(self, model: Model, config: EngineConfig, has_posts: bool) -> str | None:
        """Why the model cannot score cascades that were stored with this schema, or None if it can."""
        if self.windows != StateSchema.of(model).windows:
            return "for other windows than this model's. Use a model with the same windows"
        if not (wanted := model.spec.encoding) or wanted.identity == self.encoding or (self.encoding and not has_posts):
            return None
        if wanted.is_optional and config.allow_missing_text:
            return None
        remedy = ", or --allow-missing-text to score them without it" if wanted.is_optional else ""
        if self.encoding:
            return f"with other vectors of their text than this model's. Use a model with the same encoders{remedy}"
        return f"without their text, which this model reads. Use a model that reads none{remedy}"


class Run:
    """Live traffic or one replay, on one state partition.

    Any partition of an input topic may have events for it, so it tracks the watermark of every one.
    """

    def __init__(self, journal: Journal, partitions: int, model: Model, config: EngineConfig, now: int) -> None:
        self.engine = Engine(model.windows, model.spec, config, durable=True)
        self.journal = journal
        self.written_at = now
        self.needs_tick = True
        self._inputs = [Watermark()] * partitions
        self._other_inputs: dict[tuple[str, int], Watermark] = {}
        self._schema = StateSchema.of(model)
        self._chunks = Chunks()
        self._unwanted: list[Key] = []
        self._must_write = False
        deltas, chunks = journal.drain_recovered()
        if deltas:
            self._restore(deltas, chunks, model, config)

    @property
    def watermark(self) -> int:
        return self._watermarks()[0]

    def require_compatible(self, model: Model, config: EngineConfig) -> None:
        """Raises if this model could not score the cascades in memory."""
        if self.engine.live_cascades and (reason := self._schema.incompatibility(model, config, bool(self._chunks))):
            raise _incompatible_state(reason)

    def _restore(
        self, deltas: list[CheckpointDelta], chunks: dict[Key, bytes], model: Model, config: EngineConfig
    ) -> None:
        last = deltas[-1]
        if len(last.inputs) != len(self._inputs):
            raise partition_count_changed(len(last.inputs), len(self._inputs))
        history, stored = [delta.changes for delta in deltas], StateSchema(last.windows, last.encoding)
        if incompatibility := stored.incompatibility(model, config, bool(chunks)):
            if self.journal.run == LIVE and last.changes.first_live_serial < last.changes.next_serial:
                raise _incompatible_state(incompatibility)
            # Either no cascade is live, or this is a replay, which ends with its model. Only the clock is kept.
            history = [msgspec.structs.replace(last.changes, events=b"", accounts=b"", authors=b"", status=b"")]
        if incompatibility or self._schema.encoding != stored.encoding:
            self._unwanted, chunks = list(chunks), {}
        self._must_write = self._schema != stored  # the new schema must be stored before the old chunks are deleted
        self.engine.restore(history, self._chunks.recover(chunks))
        self._inputs, self.written_at = last.inputs, last.written_at

    def add(self, batch: Batch) -> Array:
        self.needs_tick = True
        return self.engine.add(batch)

    def expect(self, inputs: Iterable[tuple[str, int]]) -> None:
        """Makes windows wait for these partitions of further topics too.

        Their watermarks are not stored, since their workers repeat them at every tick.
        """
        self._other_inputs = dict.fromkeys(inputs, Watermark())

    def advance(self, update: InputWatermark, is_repeated: bool) -> None:
        """Applies an input's watermark. One that will not be sent again forces a write, so that it survives a crash."""
        if not update.topic:
            self._inputs[update.partition] = self._inputs[update.partition].updated(update.watermark)
        elif before := self._other_inputs.get((update.topic, update.partition)):
            self._other_inputs[update.topic, update.partition] = before.updated(update.watermark)
        self._must_write |= not is_repeated
        self.needs_tick = True

    def _watermarks(self) -> tuple[int, int]:
        return combine([*self._inputs, *self._other_inputs.values()])

    def tick(self, now: int) -> tuple[FiredWindows, list[tuple[Key, bytes]]]:
        """Returns the windows to score, and the table entries to write before their scores go out."""
        fired = self.engine.tick(*self._watermarks())
        changes = self.engine.drain_changes()
        entries = self._chunks.update(self.engine.drain_post_changes(), self.journal.next_key)
        if entries or changes.events or changes.status or self._must_write:
            entries += self.journal.append(
                CheckpointDelta(changes, list(self._inputs), self._schema.windows, now, self._schema.encoding)
            )
            self.written_at = now
        # After a delta with scores, the next one records that they were delivered.
        self._must_write = len(fired.names) > 0
        self.needs_tick = bool(changes.status)
        return fired, entries

    def drain_cleanup(self, everything: bool) -> list[StateEntry]:
        """Returns the entries to replace or delete. They may be written only once the last delta is stored."""
        obsolete, self._unwanted = [*self.journal.drain_obsolete(everything), *self._unwanted], []
        return [*((key, None) for key in obsolete), *self._chunks.drain_rewrites(everything)]


def _incompatible_state(incompatibility: str) -> RumorwatchError:
    return RumorwatchError(
        f"the live cascades were stored {incompatibility}; or let it build its own state with --shadow"
    )
