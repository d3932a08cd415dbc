"""One run on one partition: its engine, the watermarks of its inputs, and its journal."""

import logging

import msgspec

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.batch import Batch
from rumorwatch.models.model import Model
from rumorwatch.stream.chunks import Chunks
from rumorwatch.stream.clock import Watermark, combine
from rumorwatch.stream.engine import Cuts, Engine
from rumorwatch.stream.journal import Journal, Key, Step
from rumorwatch.stream.rules import Rules
from rumorwatch.stream.wire import LIVE

log = logging.getLogger("rumorwatch")


class Run:
    """Any partition of the events topic may forward to this one, so each of them is an input."""

    def __init__(self, journal: Journal, partitions: int, model: Model, rules: Rules, now: int) -> None:
        self.engine = Engine(model.windows, model.spec, rules, durable=True)
        self.journal = journal
        self.inputs = [Watermark()] * partitions
        self.written_at = now
        self.needs_tick = True
        self._windows = [window.length for window in model.windows]
        self._encoding = model.spec.encoding.identity if model.spec.encoding else ""
        self._needs_text = bool(model.spec.encoding and not model.spec.encoding.is_optional)
        self._chunks = Chunks()
        self._unwanted: list[Key] = []
        self._must_write = False
        steps, chunks = journal.take_recovered()
        if steps:
            self._restore(steps, chunks)

    def _restore(self, steps: list[Step], chunks: dict[Key, bytes]) -> None:
        last = steps[-1]
        if len(last.inputs) != len(self.inputs):
            raise partition_count_changed(len(last.inputs), len(self.inputs))
        history = [step.changes for step in steps]
        if misfit := self._misfit(last):
            if self.journal.run == LIVE and last.changes.first_live_serial < last.changes.next_serial:
                raise RumorwatchError(f"the live cascades were stored {misfit}, or start over with a new --prefix")
            # A replay does not outlive its model, so only the clock is kept.
            history = [msgspec.structs.replace(last.changes, events=b"", accounts=b"", authors=b"", status=b"")]
        elif self._encoding not in ("", last.encoding) and last.changes.first_live_serial < last.changes.next_serial:
            log.warning("cascades that were live under another model are scored without the text that they had then")
        if misfit or self._encoding != last.encoding:
            self._unwanted, chunks = list(chunks), {}
        self._must_write = last.encoding != self._encoding  # so that it is on record before they go
        self.engine.restore(history, self._chunks.recover(chunks))
        self.inputs, self.written_at = last.inputs, last.written_at

    def _misfit(self, stored: Step) -> str | None:
        """Why the stored cascades cannot serve this model."""
        if stored.windows != self._windows:
            return "for other windows than this model's. Use a model with the same windows"
        if self._needs_text and not stored.encoding:
            return "without their text, which this model reads. Use a model that reads none"
        if self._needs_text and stored.encoding != self._encoding:
            return "with other vectors than this model's. Use a model with the same encoders"
        return None

    def add(self, batch: Batch) -> None:
        self.engine.add(batch)
        self.needs_tick = True

    def advance(self, source: int, watermark: Watermark, is_repeated: bool) -> None:
        """A watermark that its source will not repeat has to be stored."""
        self.inputs[source] = self.inputs[source].then(watermark)
        self._must_write |= not is_repeated
        self.needs_tick = True

    def tick(self, now: int) -> tuple[Cuts, list[tuple[Key, bytes]]]:
        """The windows to score, and the table entries to write before their scores go out."""
        cuts = self.engine.tick(*combine(self.inputs))
        changes = self.engine.take_changes()
        entries = self._chunks.update(self.engine.take_post_changes(), self.journal.next_key)
        if entries or changes.events or changes.status or self._must_write:
            entries += self.journal.append(Step(changes, list(self.inputs), self._windows, now, self._encoding))
            self.written_at = now
        # The step after one with scores is the record that they were delivered.
        self._must_write = bool(cuts.cascades)
        self.needs_tick = bool(changes.status)
        return cuts, entries

    def take_cleanup(self, everything: bool) -> list[tuple[Key, bytes | None]]:
        """Entries to replace, or with None to delete, but only once the last step is safely written."""
        obsolete, self._unwanted = [*self.journal.take_obsolete(everything), *self._unwanted], []
        return [*((key, None) for key in obsolete), *self._chunks.take_rewrites(everything)]


def partition_count_changed(before: int, after: int) -> RumorwatchError:
    return RumorwatchError(
        f"the events topic has {after} partitions, but the state was stored for {before}. A cascade's "
        "partition follows from that number, so going on would split cascades. Start over with a new --prefix"
    )
