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


class _Form(NamedTuple):
    """All that the state takes from the model that it was stored for."""

    windows: list[int]
    encoding: str

    @staticmethod
    def of(model: Model) -> "_Form":
        encoding = model.spec.encoding
        return _Form([window.length for window in model.windows], encoding.identity if encoding else "")

    def misfit(self, model: Model, config: EngineConfig, has_posts: bool) -> str | None:
        """Why cascades in this form cannot serve the model."""
        if self.windows != _Form.of(model).windows:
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
    """Any partition of an input topic may have events for this one, so each of them is an input."""

    def __init__(self, journal: Journal, partitions: int, model: Model, config: EngineConfig, now: int) -> None:
        self.engine = Engine(model.windows, model.spec, config, durable=True)
        self.journal = journal
        self.written_at = now
        self.needs_tick = True
        self._inputs = [Watermark()] * partitions
        self._other_inputs: dict[tuple[str, int], Watermark] = {}
        self._form = _Form.of(model)
        self._chunks = Chunks()
        self._unwanted: list[Key] = []
        self._must_write = False
        steps, chunks = journal.take_recovered()
        if steps:
            self._restore(steps, chunks, model, config)

    @property
    def watermark(self) -> int:
        return self._times()[0]

    def require_fit(self, model: Model, config: EngineConfig) -> None:
        """Raises if the cascades in memory could not serve this model."""
        if self.engine.live_cascades and (misfit := self._form.misfit(model, config, bool(self._chunks))):
            raise _refusal(misfit)

    def _restore(
        self, steps: list[CheckpointDelta], chunks: dict[Key, bytes], model: Model, config: EngineConfig
    ) -> None:
        last = steps[-1]
        if len(last.inputs) != len(self._inputs):
            raise partition_count_changed(len(last.inputs), len(self._inputs))
        history, stored = [step.changes for step in steps], _Form(last.windows, last.encoding)
        if misfit := stored.misfit(model, config, bool(chunks)):
            if self.journal.run == LIVE and last.changes.first_live_serial < last.changes.next_serial:
                raise _refusal(misfit)
            # A replay does not outlive its model, so only the clock is kept.
            history = [msgspec.structs.replace(last.changes, events=b"", accounts=b"", authors=b"", status=b"")]
        if misfit or self._form.encoding != stored.encoding:
            self._unwanted, chunks = list(chunks), {}
        self._must_write = self._form != stored  # so that it is on record before they go
        self.engine.restore(history, self._chunks.recover(chunks))
        self._inputs, self.written_at = last.inputs, last.written_at

    def add(self, batch: Batch) -> Array:
        self.needs_tick = True
        return self.engine.add(batch)

    def expect(self, inputs: Iterable[tuple[str, int]]) -> None:
        """Windows wait for these partitions of other topics too. Their watermarks are repeated, and so not stored."""
        self._other_inputs = dict.fromkeys(inputs, Watermark())

    def advance(self, mark: InputWatermark, is_repeated: bool) -> None:
        """A watermark that its source will not repeat has to be stored."""
        if not mark.topic:
            self._inputs[mark.partition] = self._inputs[mark.partition].then(mark.watermark)
        elif before := self._other_inputs.get((mark.topic, mark.partition)):
            self._other_inputs[mark.topic, mark.partition] = before.then(mark.watermark)
        self._must_write |= not is_repeated
        self.needs_tick = True

    def _times(self) -> tuple[int, int]:
        return combine([*self._inputs, *self._other_inputs.values()])

    def tick(self, now: int) -> tuple[FiredWindows, list[tuple[Key, bytes]]]:
        """The windows to score, and the table entries to write before their scores go out."""
        fired = self.engine.tick(*self._times())
        changes = self.engine.take_changes()
        entries = self._chunks.update(self.engine.take_post_changes(), self.journal.next_key)
        if entries or changes.events or changes.status or self._must_write:
            entries += self.journal.append(
                CheckpointDelta(changes, list(self._inputs), self._form.windows, now, self._form.encoding)
            )
            self.written_at = now
        # The step after one with scores is the record that they were delivered.
        self._must_write = len(fired.names) > 0
        self.needs_tick = bool(changes.status)
        return fired, entries

    def take_cleanup(self, everything: bool) -> list[StateEntry]:
        """Entries to replace, or with None to delete, but only once the last step is safely written."""
        obsolete, self._unwanted = [*self.journal.take_obsolete(everything), *self._unwanted], []
        return [*((key, None) for key in obsolete), *self._chunks.take_rewrites(everything)]


def _refusal(misfit: str) -> RumorwatchError:
    return RumorwatchError(f"the live cascades were stored {misfit}; or let it build its own state with --shadow")
