"""One partition of an input topic: it turns records into events, rejects the rest, and keeps the input's clock."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from rumorwatch.decoding import UNUSABLE, decode_events
from rumorwatch.engine.watermarks import MAX_AHEAD, LiveClock, Watermark
from rumorwatch.features.batch import Batch, batch_of
from rumorwatch.features.compiled import Array
from rumorwatch.features.rows import to_rows
from rumorwatch.stream import wire
from rumorwatch.stream.fetch import Fetch
from rumorwatch.stream.state.outbox import UnfencedWrites
from rumorwatch.stream.wire import LIVE
from rumorwatch.windows import START_OF_TIME, TIMELESS


class Arrival(NamedTuple):
    run: str
    batch: Batch
    homes: Array
    offsets: Array


class InputPartition:
    def __init__(self, clock: LiveClock, homes: int, with_texts: bool, takes_replays: bool) -> None:
        self.drained_at = START_OF_TIME
        """A wall-clock time at which the broker had nothing here that is not processed."""
        self._clock, self._homes, self._with_texts, self._takes_replays = clock, homes, with_texts, takes_replays

    @property
    def watermark(self) -> Watermark:
        """Of live traffic."""
        return self._clock.watermark(self.drained_at)

    def take(self, fetch: Fetch, now: int, outbox: UnfencedWrites) -> Iterator[Arrival | tuple[str, Watermark]]:
        """Events, and after them how far each replay has come."""
        for header, is_marker, records in fetch.by_run():
            run = LIVE if header is None else header.decode(errors="replace")
            if (header is not None or is_marker) and (fault := self._fault_of(run)):
                outbox.reject(records, dict.fromkeys(range(len(records)), fault))
            elif is_marker:
                yield from ((run, Watermark(time, time)) for time in _marked_times(records, outbox))
            else:
                yield self._arrival(run, records, now, outbox)

    def _fault_of(self, run: str) -> str | None:
        if not wire.RUN_ID.fullmatch(run):
            return f"the {wire.RUN_HEADER} header must be 1 to 64 letters, digits, - or _"
        return None if self._takes_replays else f"it has a {wire.RUN_HEADER} header, and this topic takes no replays"

    def _arrival(self, run: str, records: Fetch, now: int, outbox: UnfencedWrites) -> Arrival:
        events, failures = decode_events(records.column("value"))
        if failures:
            outbox.reject(records, failures)
            records = records.take(np.delete(np.arange(len(records)), list(failures)))
        rows, homes = to_rows(events, self._with_texts, self._homes)
        batch = batch_of(events, rows, self._with_texts)
        if run == LIVE:
            times = batch.rows["time"]
            if (is_ahead := times > now + MAX_AHEAD).any():
                causes = {True: "`time` is null", False: "`time` is more than a day ahead of the worker's clock"}
                outbox.reject(records, {at: causes[times[at] == TIMELESS] for at in np.flatnonzero(is_ahead).tolist()})
                batch, homes, records = batch.take(~is_ahead), homes[~is_ahead], records.take(~is_ahead)
            self._clock.observe(batch.rows, now)
        return Arrival(run, batch, homes, records.spans["offset"])


def _marked_times(records: Fetch, outbox: UnfencedWrites) -> Iterator[int]:
    for position, value in enumerate(records.column("value")):
        try:
            yield msgspec.json.decode(value or b"", type=wire.ReplayWatermark).watermark
        except UNUSABLE as error:
            outbox.reject(records, {position: f"not a replay's marker: {error}"})
