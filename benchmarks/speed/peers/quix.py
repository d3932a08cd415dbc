"""Quix Streams with its own keyed state and changelog: it does the whole job, or only counts if given no model."""

from collections import defaultdict

from quixstreams import Application, message_context
from quixstreams.models import Serializer
from quixstreams.state.rocksdb import RocksDBOptions

from speed.peers.job import Timers, calm_collector, load_model, read_settings, report_cpu

CHUNK_BYTES = 8192
_COUNT_BYTES = 4


class RecordValue(Serializer):
    def __call__(self, record, ctx):
        return record.value


def append(state, line):
    """One read and one write of a bounded value. The tail starts with the number of full chunks before it."""
    tail = state.get_bytes(b"tail", bytes(_COUNT_BYTES))
    if len(tail) > CHUNK_BYTES:
        number = tail[:_COUNT_BYTES]
        state.set_bytes(number, tail[_COUNT_BYTES:])
        tail = (int.from_bytes(number) + 1).to_bytes(_COUNT_BYTES)
    state.set_bytes(b"tail", b"%b%b\n" % (tail, line))


def stored_lines(state):
    tail = state.get_bytes(b"tail")
    full = (state.get_bytes(number.to_bytes(_COUNT_BYTES)) for number in range(int.from_bytes(tail[:_COUNT_BYTES])))
    return b"".join([*full, tail[_COUNT_BYTES:]])


def score_cascades(frame, output, model):
    timers = defaultdict(lambda: Timers(model))

    def process(value, state):
        if not timers:
            report_cpu()
        partition = message_context().partition
        own = timers[partition]
        if own.admit(value):
            append(state, value)
        if not own.is_time():
            return ()
        # Quix has no timers by key, so the states of the cascades that are due come from the store's transaction.
        store = frame.processing_context.checkpoint.get_store_transaction(frame.stream_id, partition)
        return own.score(lambda cascade: stored_lines(store.as_state(cascade.encode())))

    frame.apply(process, stateful=True, expand=True).to_topic(output, key=lambda record: record.key)


def count_events(frame):
    """The key names the cascade, so nothing is decoded."""
    is_first = True

    def count(_, state):
        nonlocal is_first
        if is_first:
            is_first = False
            report_cpu()
        state.set(b"count", state.get(b"count", 0) + 1)

    frame.update(count, stateful=True)


def main(settings):
    app = Application(
        settings.broker,
        consumer_group=settings.group,
        auto_offset_reset="earliest",
        state_dir=settings.folder,
        loglevel="WARNING",
        broker_availability_timeout=0,  # two checks for each record
        consumer_poll_timeout=0.1,
        consumer_extra_config={"fetch.queue.backoff.ms": 50},
        producer_extra_config={"linger.ms": 50},
        rocksdb_options=RocksDBOptions(use_fsync=False, compression_type="none"),
    )
    frame = app.dataframe(app.topic(settings.events, value_deserializer="bytes"))
    if settings.model:
        output = app.topic(settings.scores, value_serializer=RecordValue())
        score_cascades(frame, output, load_model(settings.model))
    else:
        count_events(frame)
    calm_collector()
    app.run()


if __name__ == "__main__":
    main(read_settings())
