"""Two workers' routers wired to each other in memory, with a clock that the test controls."""

import json
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import pytest

from batches import fetch_of
from made_up import with_accounts
from rumorwatch import api
from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.scoring import score_windows
from rumorwatch.engine.watermarks import Watermark
from rumorwatch.features.batch import to_batch
from rumorwatch.stream import wire
from rumorwatch.stream.routing import forwarding
from rumorwatch.stream.routing.router import Router
from rumorwatch.stream.state import keys
from rumorwatch.stream.state.partition import StatePartition
from rumorwatch.stream.topics import Topics
from rumorwatch.windows import END_OF_TIME, SECOND
from states import MemoryStore
from streams import HOUR, T0, post, reply

RUN = [(wire.RUN_HEADER, b"r1")]
NOW = (T0 + 2 * HOUR) * SECOND
STORED = Path(__file__).parents[1] / "stored" / "version-1"


def records(events, headers=()):
    return [(None, msgspec.json.encode(event), headers) for event in events]


def replay_watermark(watermark):
    return records([wire.ReplayWatermark(watermark)], [*RUN, (wire.WATERMARK_HEADER, b"")])


class Pair:
    """Worker n has partition n of every topic."""

    def __init__(self, model):
        self.model, self.tables, self.now = api.Model.load(model), [MemoryStore(), MemoryStore()], NOW
        self.config, self.topics = EngineConfig(), Topics("p")
        self.outcomes, self.rejected, self.scores = Counter(), [], []
        self.restart()

    def restart(self, owners=((0,), (1,))):
        self.routers, setup = [], (self.model, self.config)
        for numbers in owners:
            partitions = {n: StatePartition(n, 2, *setup, self.tables[n], self.now) for n in numbers}
            inputs = [(topic, n) for topic in self.topics.inputs for n in numbers]
            router = Router(self.topics, dict.fromkeys(self.topics.inputs, 2), inputs, partitions, *setup, self.now)
            self.routers += [router] * len(numbers)

    def send(self, number, some, topic="p.events"):
        self.routers[number].process(fetch_of(topic, number, some), self.now)

    def go_idle(self, number, topic="p.events"):
        self.routers[number].drained(topic, number, self.now + 9 * SECOND)

    def close_all_windows(self):
        self.now += 72 * HOUR * SECOND
        self.go_idle(0)
        self.go_idle(1)
        return self.tick(0, 1, 0, 1, 0)

    def engine(self, number=0):
        return self.routers[number].partitions[number].runs[""].engine

    def tick(self, *numbers):
        scored = []
        for number in numbers:
            self.now += SECOND
            by_partition = self.routers[number].tick(self.now)
            fenced, unfenced = self.routers[number].save(by_partition, self.now)
            self.outcomes += unfenced.outcomes
            for owner, writes in fenced.items():
                self.tables[owner].write(writes.state.items(), None)
                for fired in by_partition[owner].values():
                    self.scores += [score for some in score_windows(fired, self.model) for score in some]
                    scored += zip(fired.windows.tolist(), fired.revisions.tolist(), fired.sizes.tolist(), strict=True)
            for (topic, owner), some in unfenced.records.items():
                if topic == self.topics.forward:
                    self.send(owner, some, topic)
                elif topic == self.topics.rejected:
                    self.rejected += [json.loads(record.value) for record in some]
        return scored


@pytest.fixture
def pair(model):
    assert wire.owning_partitions([post("c")], 2).tolist() == [0]
    return Pair(model)


def test_a_window_waits_for_a_partition_that_may_yet_forward_to_it(pair):
    pair.send(0, records([post("c")]))
    pair.go_idle(0)
    assert pair.tick(0, 1, 0, 1, 0) == []
    pair.send(1, records([reply("c", "a", T0 + 1)]))
    pair.go_idle(1)
    assert pair.tick(1, 0) == [(0, 0, 2)]


def test_a_window_waits_for_the_slowest_topic_even_after_a_restart(pair):
    pair.topics = Topics("p", ["replies"])
    pair.restart()
    pair.send(0, records([post("c")]))
    pair.tick(0)
    pair.restart()
    for place in [(0,), (1,), (0, "replies")]:
        pair.go_idle(*place)
    pair.send(1, records(reply("c", n, T0 + 60 * n) for n in range(8)), "replies")
    assert pair.tick(0, 1, 0, 1, 0) == []
    pair.send(1, records(reply("c", n, T0 + HOUR - 2 + 60 * (n - 8)) for n in range(8, 16)), "replies")
    assert pair.tick(1, 0) == [(0, 0, 10)]
    pair.send(1, records([post("c")], RUN), "replies")
    pair.tick(1)
    assert "takes no replays" in pair.rejected[0]["reason"]


def test_a_new_owners_watermark_does_not_overtake_what_the_last_owner_forwarded(pair):
    pair.send(0, records([post("c")]))
    pair.tick(0)
    pair.send(1, records([reply("c", "a", T0 + 1)]))
    under_way = pair.routers[1].save(pair.routers[1].tick(pair.now), pair.now)[1].records["p.forward", 0]
    pair.restart(owners=[(0, 1)])
    pair.go_idle(0)
    pair.go_idle(1)
    fired = pair.routers[0].tick(pair.now)
    assert not fired[0][""].cascades
    pair.tables[0].write(pair.routers[0].save(fired, pair.now)[0][0].state.items(), None)
    pair.send(0, under_way, "p.forward")
    pair.go_idle(0, "p.forward")
    assert pair.tick(0) == [(0, 0, 2)]


def test_follower_counts_survive_forwarding_and_a_restart(pair):
    pair.model = api.train(with_accounts(60, seed=1), tag="followees+followers+kind", detector="wl-linear")
    pair.restart()
    events = [post("c", followers=9), reply("c", "a", T0 + 1, followees=2), reply("c", "b", T0, "a", "quote")]
    pair.send(1, records(events))
    pair.tick(1, 0)
    pair.restart()
    pair.close_all_windows()
    assert pair.scores == list(api.score(api.Source("events", {}, lambda: iter([events])), pair.model))


def test_a_reply_with_no_time_is_rejected_live(pair):
    pair.send(0, records([reply("c", "a", None)]))
    pair.tick(0)
    assert [record["reason"] for record in pair.rejected] == ["`time` is null"]


def test_events_past_the_size_limit_are_rejected_with_their_origin_but_never_the_root(pair):
    pair.config = EngineConfig(max_cascade_size=3)
    pair.restart()
    pair.send(1, records([*(reply("c", n, T0) for n in (0, 1, 2, 3, 0)), post("c"), post("c2")]))
    pair.tick(1, 0)
    assert [(r["topic"], r["partition"], r["offset"]) for r in pair.rejected] == [("p.events", 1, 3)]
    assert "limit of 3 events" in pair.rejected[0]["reason"]
    assert (pair.outcomes["reply", "oversized"], pair.outcomes["post", "applied"]) == (1, 2)


def test_the_oldest_orphans_make_room_but_only_once_their_root_is_overdue(pair):
    pair.config, now = EngineConfig(max_orphans=4), NOW / SECOND
    pair.restart()
    names = [name for name in map("o{}".format, range(40)) if not wire.owning_partitions([post(name)], 2)[0]][:3]
    pair.send(0, records(reply(name, n, now) for name in names for n in range(2)))
    pair.tick(0, 1, 0)
    assert pair.engine().orphans == 6
    pair.go_idle(0)
    pair.go_idle(1)
    pair.tick(0, 1, 0)
    assert (pair.engine().orphans, pair.outcomes["unknown", "evicted"]) == (4, 2)
    pair.restart()
    pair.send(0, records(post(name, now) for name in names))
    pair.close_all_windows()
    assert [{score.cascade: score.size for score in pair.scores}[name] for name in names] == [1, 3, 3]


def test_a_finished_replay_is_not_started_again_by_repeats_and_is_forgotten_after_a_day(pair):
    def deliver(events):
        pair.send(0, records(events, RUN) + replay_watermark(END_OF_TIME))
        pair.send(1, replay_watermark(END_OF_TIME))
        return pair.tick(1, 0, 0, 0, 1, 1)

    assert deliver([post("c"), reply("c", "a", T0)]) == [(0, 0, 2), (1, 0, 2), (2, 0, 2)]
    pair.restart()
    assert deliver([post("c")]) == []
    pair.now += 25 * HOUR * SECOND
    pair.tick(0, 1, 0, 1)
    assert [list(table) for table in pair.tables] == [[keys.run_key(wire.LIVE)]] * 2


def test_a_model_with_other_windows_gives_up_a_replay_and_deletes_its_state(pair, unseen):
    pair.send(0, records([post("c")], RUN))
    pair.tick(0)
    pair.model = api.train(unseen, windows=["2h"], detector="wl")
    pair.restart()
    pair.send(0, records([post("c")], RUN))
    pair.tick(0)
    assert list(pair.tables[0]) == [keys.run_key(wire.LIVE)]


def test_text_is_forwarded_and_kept_by_workers_whose_model_does_not_read_it(pair):
    events = [post("c", text="The bridge is closed", author="ann"), reply("c", "a", T0 + 1, text="That is a hoax")]
    pair.send(1, records(events))
    pair.tick(1, 0)
    pair.model = api.Model.load()
    pair.restart()
    pair.close_all_windows()
    assert pair.scores == list(api.score(events))


def test_an_event_for_a_window_of_an_ended_cascade_is_rejected_with_its_origin(pair):
    pair.config = EngineConfig(grace=0)
    pair.restart()
    pair.send(0, records([post("c")]))
    for _ in range(2):
        pair.close_all_windows()
    pair.send(1, records([reply("c", "after", T0 + 80 * HOUR), reply("c", "a", T0 + 1), post("c")]))
    assert pair.tick(1, 0) == []
    assert [(r["partition"], r["offset"], "grace period" in r["reason"]) for r in pair.rejected] == [
        (1, 1, True),
        (1, 2, True),
    ]
    assert pair.outcomes["reply", "after_windows"] == 1


def test_what_release_0_3_left_in_the_forward_topic_is_read(pair):
    stored = json.loads((STORED / "forwarded.json").read_text())
    pair.send(0, [(None, bytes.fromhex(value), []) for value in stored], "p.forward")
    pair.go_idle(0)
    assert pair.tick(0, 0) == [(0, 0, 2)]


def test_a_forwarded_record_has_the_field_names_that_release_0_4_reads():
    """That release skips what follows the third item of a watermark."""
    watermarks, query = [wire.InputWatermark("", 1, Watermark(2, 3, True))], wire.QueryRequest("t", "c")
    assert msgspec.to_builtins(wire.Forward(2, "", 0, watermarks=watermarks, query=query)) == {
        **{"version": 2, "run": "", "source": 0},
        **{"marks": [["", 1, [2, 3, True], None]], "question": {"token": "t", "cascade": "c"}},
    }


@pytest.mark.parametrize("text", [None, "\U0001f600" * 2000])
def test_the_largest_forwarded_record_fits_the_smallest_topic(text):
    roots = [post(chr(0x1F000 + number) * 512, text=text, author="a", followers=1) for number in range(300)]
    events = forwarding.SourcedBatch("r" * 64, "t" * 249, 0, to_batch(roots, with_texts=True), np.arange(len(roots)))
    sizes = [len(msgspec.msgpack.encode(message)) for message in forwarding.pack(events)]
    assert 0.9 * wire.MAX_VALUE_BYTES < max(sizes) <= wire.MAX_VALUE_BYTES
