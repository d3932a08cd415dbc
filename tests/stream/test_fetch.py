import pytest
from aiokafka.record.util import calc_crc32c
from hypothesis import given
from hypothesis import strategies as st

from batches import batch_of
from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.fetch import read_fetch
from rumorwatch.stream.wire import RUN_HEADER, WATERMARK_HEADER

blobs = st.none() | st.binary(max_size=3) | st.just(b"x" * 200)
headers = st.lists(st.tuples(st.sampled_from([RUN_HEADER, WATERMARK_HEADER, "traceparent", ""]), blobs), max_size=3)
batches = st.lists(st.tuples(st.lists(st.tuples(blobs, blobs, headers), min_size=1), st.integers(0, 4)), max_size=4)


@given(batches, st.integers(0, 3), st.integers(0, 60))
def test_a_fetch_has_the_records_that_were_written(batches, offset, cut_off):
    data, written = b"", []
    for records, codec in batches:
        data += batch_of(records, len(written), codec)
        written += records
    fetch = read_fetch("t", 0, data + batch_of([(None, b"cut off", [])], len(written))[:cut_off], offset)

    assert fetch.next_offset == (len(written) if batches else offset)
    assert list(zip(fetch.column("key"), fetch.column("value"), strict=True)) == [r[:2] for r in written[offset:]]
    found = {
        at: (run, is_watermark) for run, is_watermark, some in fetch.by_run() for at in some.spans["offset"].tolist()
    }
    named = {at: dict(record[2]) for at, record in enumerate(written) if at >= offset}
    assert found == {at: (given.get(RUN_HEADER), WATERMARK_HEADER in given) for at, given in named.items()}


def with_crc(batch):
    return batch[:17] + calc_crc32c(batch[21:]).to_bytes(4) + batch[21:]


def test_only_the_aborted_transaction_of_a_producer_is_left_out():
    def of(producer, value, base):
        return batch_of([(None, value, [])], base, producer=producer)

    abort = of(7, b"", 3)
    abort = with_crc(abort[:22] + bytes([abort[22] | 32]) + abort[23:])
    data = of(7, b"aborted", 0) + of(8, b"other", 1) + of(7, b"aborted", 2) + abort + of(7, b"next", 4)
    assert read_fetch("t", 0, data, 0, [(7, 0)]).column("value") == [b"other", b"next"]


def test_a_header_name_that_is_not_utf_8_is_passed_over_and_a_damaged_batch_is_not():
    odd = batch_of([(None, b"event", [("name", b"")])]).replace(b"name", b"\xff\xfe\xfd\xfc")
    assert read_fetch("t", 0, with_crc(odd), 0).column("value") == [b"event"]
    with pytest.raises(RumorwatchError, match="offset 0 is corrupt"):
        read_fetch("t", 0, odd, 0)
