"""Record batches as a producer writes them, without a broker."""

from aiokafka.record.default_records import DefaultRecordBatchBuilder

from rumorwatch.stream.fetch import read_fetch


def batch_of(records, base=0, codec=0, producer=None):
    """With a producer it is part of a transaction."""
    builder = DefaultRecordBatchBuilder(2, codec, producer is not None, producer or -1, 0, 0, 1 << 30)
    for offset, (key, value, headers) in enumerate(records):
        builder.append(offset, None, key, value, list(headers))
    return base.to_bytes(8) + bytes(builder.build())[8:]


def fetch_of(topic, partition, records):
    return read_fetch(topic, partition, batch_of(records), 0)
