"""One partition of an input topic. It decodes records, rejects unusable ones, and tracks the input's watermark."""

from collections.abc import Iterator

import msgspec
import numpy as np

from rumorwatch.decoding import UNUSABLE, decode_events
from rumorwatch.engine.watermarks import MAX_AHEAD, LiveClock, Watermark
from rumorwatch.features.batch import batch_of
from rumorwatch.features.compiled import Array
from rumorwatch.features.rows import to_rows
from rumorwatch.stream import wire
from rumorwatch.stream.fetch import Fetch
from rumorwatch.stream.routing.forwarding import SourcedBatch
from rumorwatch.stream.state.unfenced import UnfencedWrites
from rumorwatch.stream.wire import LIVE
from rumorwatch.windows import START_OF_TIME, TIMELESS

DecodedEvents = list[tuple[SourcedBatch, Array]]
"""The events of each run, with the owning partition of each event."""
ReplayWatermarks = list[tuple[str, Watermark]]
"""Watermarks, each with the name of its run."""


class InputPartition:
    """Decodes the fetches of one input partition. `partition_count` is that of the events topic."""

    def __init__(self, clock: LiveClock, partition_count: int, accepts_replays: bool) -> None:
        self.drained_at = START_OF_TIME
        """A wall-clock time at which every record that the broker had on this partition was processed."""
        self.committed: int | None = None
        """The offset that the group has committed for this partition."""
        self._clock, self._partition_count = clock, partition_count
        self._accepts_replays = accepts_replays

    @property
    def watermark(self) -> Watermark:
        """The watermark of live traffic. Replays send their own."""
        return self._clock.watermark(self.drained_at)

    def process(self, fetch: Fetch, now: int, unfenced: UnfencedWrites) -> tuple[DecodedEvents, ReplayWatermarks]:
        """Returns the fetch's events and replay watermarks. Its unusable records go to `unfenced`."""
        events: DecodedEvents = []
        watermarks: ReplayWatermarks = []
        for header, is_watermark, records in fetch.by_run():
            run = LIVE if header is None else header.decode(errors="replace")
            if (header is not None or is_watermark) and (reason := self._why_refused(run)):
                unfenced.reject(records, dict.fromkeys(range(len(records)), reason))
            elif is_watermark:
                watermarks += [(run, Watermark(time, time)) for time in _replay_watermarks(records, unfenced)]
            else:
                events.append(self._decode(run, records, now, unfenced))
        return events, watermarks

    def _why_refused(self, run: str) -> str | None:
        if not wire.RUN_ID.fullmatch(run):
            return f"the {wire.RUN_HEADER} header must be 1 to 64 letters, digits, - or _"
        return None if self._accepts_replays else f"it has a {wire.RUN_HEADER} header, and this topic takes no replays"

    def _decode(self, run: str, records: Fetch, now: int, unfenced: UnfencedWrites) -> tuple[SourcedBatch, Array]:
        events, failures = decode_events(records.column("value"))
        if failures:
            unfenced.reject(records, failures)
            records = records.take(np.delete(np.arange(len(records)), list(failures)))
        # Texts and authors are kept whatever this worker's model reads, since another model may take over.
        rows, owners = to_rows(events, with_authors=True, partitions=self._partition_count)
        batch = batch_of(events, rows, with_texts=True)
        if run == LIVE:
            times = batch.rows["time"]
            if (is_ahead := times > now + MAX_AHEAD).any():
                causes = {True: "`time` is null", False: "`time` is more than a day ahead of the worker's clock"}
                ahead = np.flatnonzero(is_ahead).tolist()
                unfenced.reject(records, {at: causes[times[at] == TIMELESS] for at in ahead})
                batch, owners, records = batch.take(~is_ahead), owners[~is_ahead], records.take(~is_ahead)
            self._clock.observe(batch.rows, now)
        return SourcedBatch(run, records.topic, records.partition, batch, records.spans["offset"]), owners


def _replay_watermarks(records: Fetch, unfenced: UnfencedWrites) -> Iterator[int]:
    for position, value in enumerate(records.column("value")):
        try:
            yield msgspec.json.decode(value or b"", type=wire.ReplayWatermark).watermark
        except UNUSABLE as error:
            unfenced.reject(records, {position: f"not a replay's watermark: {error}"})
