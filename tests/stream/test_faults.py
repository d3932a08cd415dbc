import asyncio
import gc

import pytest

from faults import CASCADES_PER_FAULT, FAULTS, run_faults
from harness import PARTITIONS
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.clients.producer_pool import InterruptedWriteError, ProducerPool
from rumorwatch.stream.wire import Record


@pytest.mark.timeout(900)
@pytest.mark.broker
def test_no_final_score_is_missing_or_different_after_one_fault_of_each_kind(model, tmp_path):
    assert run_faults(len(FAULTS), 0, model, tmp_path) == len(FAULTS) * CASCADES_PER_FAULT * 2 * 3


def test_a_partitions_last_owner_can_write_nothing_once_it_is_claimed(cluster):
    cluster.create_topics()
    topics = cluster.topics

    async def take_over():
        old, new = (
            ProducerPool(Broker(cluster.broker), topics, dict.fromkeys(topics.configs, PARTITIONS)) for _ in "12"
        )
        await old.claim(0)
        await old.write_fenced(0, {topics.scores: [Record(b"k", b"first")]})
        await new.claim(0)
        offsets = await new.write_fenced(0, {topics.scores: [Record(b"k", b"newer"), Record(b"k", b"newest")]})
        with pytest.raises(InterruptedWriteError):
            await old.write_fenced(0, {topics.scores: [Record(b"k", b"stale")]})
        await asyncio.gather(old.release(), new.release())
        return offsets

    offsets = asyncio.run(take_over())
    gc.collect()  # or the fenced producer's futures log their errors in the middle of a later test
    records = cluster.read(topics.scores)
    assert [record.value for record in records] == [b"first", b"newer", b"newest"]
    assert offsets == {topics.scores: records[-1].offset}
