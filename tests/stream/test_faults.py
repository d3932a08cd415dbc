import asyncio
import gc

import pytest

from faults import CASCADES_PER_FAULT, FAULTS, run_faults
from harness import PARTITIONS
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.clients.producer_pool import InterruptedWriteError, ProducerPool
from rumorwatch.stream.wire import Record


@pytest.mark.timeout(500)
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
        assert [await old.claim(0), await old.claim(1)] == [False, False]
        await old.write_fenced(0, {topics.scores: [Record(b"k", b"first")]})
        await new.claim(0)
        await new.claim(1)
        await new.write_fenced(0, {topics.scores: [Record(b"k", b"newest")]})
        with pytest.raises(InterruptedWriteError):
            await old.write_fenced(0, {topics.scores: [Record(b"k", b"stale")]})
        assert [await new.claim(0), await old.claim(1)] == [True, False]
        await asyncio.gather(old.release(), new.release())

    asyncio.run(take_over())
    # The fenced producer's futures log their errors when they are collected. If that happens while a later test
    # is parsing a module, Python 3.11 fails with "AST constructor recursion depth mismatch".
    gc.collect()
    assert [record.value for record in cluster.read(topics.scores)] == [b"first", b"newest"]
