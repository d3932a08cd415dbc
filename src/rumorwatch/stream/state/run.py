"""One run on one partition: its cascades, the watermarks of its inputs, and the record that is stored of it."""

from collections.abc import Iterable

import numpy as np

from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.fired import FiredWindows
from rumorwatch.engine.paging import PagedEngine
from rumorwatch.engine.stored import TIMER
from rumorwatch.engine.watermarks import Watermark, combine
from rumorwatch.features.batch import Batch
from rumorwatch.features.compiled import Array
from rumorwatch.models.model import Model
from rumorwatch.stream.state import keys
from rumorwatch.stream.state.cache import Cache
from rumorwatch.stream.state.record import RunRecord
from rumorwatch.stream.state.table import Table
from rumorwatch.stream.wire import LIVE, InputWatermark
from rumorwatch.windows import SECOND, START_OF_TIME

# A change of offsets alone is stored this often. Otherwise every partition would write at every tick.
OFFSETS_EVERY = SECOND


class Run:
    """Live traffic or one replay, on one state partition. The record's windows must be the model's.

    Any partition of an input topic may have events for it, so it tracks the watermark of every one.
    """

    def __init__(
        self, name: str, table: Table, record: RunRecord, model: Model, config: EngineConfig, max_work: int
    ) -> None:
        self.name, self.record = name, record
        self.engine = engine = PagedEngine(model.windows, model.spec, config, max_work)
        engine.live_cascades, engine.live_events, engine.orphans = record.cascades, record.events, record.orphans
        engine.gc_watermark, engine.oldest_root = record.gc_watermark, record.oldest_root
        self.cache = Cache(engine, table, name, record.next_page, config, max_work)
        self.needs_tick = True
        self._table = table
        self._other_inputs: dict[tuple[str, int], Watermark] = {}
        self._must_write, self._has_new_offsets = name == LIVE, False
        self._offsets_at = START_OF_TIME
        self._repeat_undelivered()

    def _repeat_undelivered(self) -> None:
        """The scores and alerts of the last transaction may not have gone out, so their windows fire again."""
        undelivered = np.frombuffer(self.record.undelivered, TIMER)
        self.cache.load(undelivered["cascade"])
        self.engine.mark_changed(undelivered["cascade"], undelivered["time"])
        # An alert that was being withdrawn counts as standing again, so that it is reconsidered.
        self.engine.alerts.windows.update(dict.fromkeys(self.record.withdrawn, len(self.engine.windows) - 1))

    @property
    def watermark(self) -> int:
        return self._watermarks()[0]

    @property
    def is_behind(self) -> bool:
        """Whether more was due than the last tick could attend to."""
        return self.engine.is_behind or self.cache.is_behind

    def add(self, batch: Batch) -> Array:
        self.needs_tick = True
        return self.cache.add(batch)

    def expect(self, inputs: Iterable[tuple[str, int]]) -> None:
        """Makes windows wait for these partitions of further topics too.

        Their watermarks are not stored, since their workers repeat them at every tick.
        """
        self._other_inputs = dict.fromkeys(inputs, Watermark())

    def advance(self, update: InputWatermark, is_repeated: bool) -> None:
        """Applies an input's watermark. One that will not be sent again forces a write, so that it survives a crash."""
        inputs, offsets = self.record.inputs, self.record.offsets
        if not update.topic:
            inputs[update.partition] = inputs[update.partition].updated(update.watermark)
        elif before := self._other_inputs.get((update.topic, update.partition)):
            self._other_inputs[update.topic, update.partition] = before.updated(update.watermark)
        if update.offset is not None and offsets.setdefault(update.topic, {}).get(update.partition) != update.offset:
            offsets[update.topic][update.partition], self._has_new_offsets = update.offset, True
        self._must_write |= not is_repeated
        self.needs_tick = True

    def _watermarks(self) -> tuple[int, int]:
        return combine([*self.record.inputs, *self._other_inputs.values()])

    def tick(self) -> FiredWindows:
        """Returns the windows to score. Call `save` once their alerts have been raised."""
        watermark, gc_watermark = self._watermarks()
        self.cache.wake(watermark, max(gc_watermark, self.engine.gc_watermark))
        return self.engine.tick(watermark, gc_watermark)

    def hurry_offsets(self) -> None:
        """Has the next `save` store new offsets, however recent the last write was."""
        self._offsets_at = START_OF_TIME

    def save(self, fired: FiredWindows, now: int) -> list[str]:
        """Writes the changes since the last tick to the table. Returns the cascades whose alerts are withdrawn."""
        engine, record, earlier_writes = self.engine, self.record, len(self._table.writes)
        self.cache.save(now)
        has_changed = len(self._table.writes) > earlier_writes
        withdrawn, engine.alerts.withdrawn = engine.alerts.withdrawn, {}
        has_new_totals = (engine.live_events, engine.oldest_root) != (record.events, record.oldest_root)
        offsets_are_due = self._has_new_offsets and now >= self._offsets_at
        if has_changed or self._must_write or offsets_are_due or has_new_totals:
            scored, first = np.unique(fired.keys, return_index=True)
            undelivered = np.empty(len(scored), TIMER)
            undelivered["cascade"], undelivered["time"] = scored, fired.as_of[first]
            record.undelivered, record.withdrawn, record.written_at = undelivered.tobytes(), list(withdrawn), now
            record.cascades, record.events, record.orphans = engine.live_cascades, engine.live_events, engine.orphans
            record.gc_watermark, record.oldest_root = engine.gc_watermark, engine.oldest_root
            record.next_page, self._has_new_offsets = self.cache.next_page, False
            self._offsets_at = now + OFFSETS_EVERY
            self._table.writes[keys.run_key(self.name)] = record.encode()
        # After a transaction with scores, the next one records that they were delivered.
        self._must_write = len(fired.keys) > 0
        self.needs_tick = has_changed or self.is_behind
        return list(withdrawn.values())
