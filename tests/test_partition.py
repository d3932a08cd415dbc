"""Partitions wired to each other in memory, with a clock that the test holds."""

from types import SimpleNamespace

import msgspec
import pytest

from made_up import with_accounts
from rumorwatch import api
from rumorwatch.errors import RumorwatchError
from rumorwatch.stream import wire
from rumorwatch.stream.partition import Partition
from rumorwatch.stream.rules import Rules
from rumorwatch.stream.scoring import score_cuts
from rumorwatch.windows import END_OF_TIME, SECOND
from streams import HOUR, T0, post, reply

RUN = [(wire.RUN_HEADER, b"r1")]
NOW = (T0 + 2 * HOUR) * SECOND


def incoming(values, headers=()):
    return [SimpleNamespace(topic="t", offset=0, key=None, value=value, headers=headers) for value in values]


def records(events, headers=()):
    return incoming(map(msgspec.json.encode, events), headers)


def marker(watermark):
    return records([wire.Marker(watermark)], [*RUN, (wire.MARKER_HEADER, b"")])


class Pair:
    def __init__(self, model):
        self.model, self.tables, self.now = api.Model.load(model), [{}, {}], NOW
        self.restart()

    def restart(self):
        self.partitions = [Partition(n, 2, self.model, Rules(), dict(self.tables[n]), self.now) for n in range(2)]

    def tick(self, *numbers):
        scored = []
        for number in numbers:
            self.now += SECOND
            work = self.partitions[number].tick(self.now)
            self.tables[number].update(work.entries)
            for key, value in work.cleanup:
                self.tables[number][key] = value
                if value is None:
                    del self.tables[number][key]
            for home, record in work.forwards:
                self.partitions[home].take_forwarded(incoming([record.value]), self.now)
            for cuts in work.cuts.values():
                scored += zip(cuts.windows.tolist(), cuts.revisions.tolist(), cuts.sizes.tolist(), strict=True)
        return scored


@pytest.fixture
def pair(model):
    assert wire.home_partitions([post("c")], 2).tolist() == [0]
    return Pair(model)


def test_a_window_waits_for_a_partition_that_may_yet_forward_to_it(pair):
    home, other = pair.partitions
    home.take_events(records([post("c")]), NOW)
    home.drained_at = NOW + 9 * SECOND
    assert pair.tick(0, 1, 0, 1, 0) == []
    other.take_events(records([reply("c", "a", T0 + 1)]), NOW)
    other.drained_at = NOW + 9 * SECOND
    assert pair.tick(1, 0) == [(0, 0, 2)]


def test_follower_counts_survive_forwarding_and_a_restart(pair):
    pair.model = api.train(with_accounts(60, seed=1), tag="followees+followers+kind", detector="wl-linear")
    pair.restart()
    events = [post("c", followers=9), reply("c", "a", T0 + 1, followees=2), reply("c", "b", T0, "a", "quote")]
    pair.partitions[1].take_events(records(events), NOW)
    pair.tick(1, 0)
    pair.restart()
    (scores,) = score_cuts(pair.partitions[0].runs[""].engine.tick(END_OF_TIME), pair.model)
    assert scores == list(api.score(api.Source("events", {}, lambda: iter([events])), pair.model))


def test_a_reply_with_no_time_is_rejected_live(pair):
    pair.partitions[0].take_events(records([reply("c", "a", None)]), NOW)
    (rejected,) = pair.partitions[0].tick(NOW).rejected
    assert b"`time` is null" in rejected.value


def test_a_finished_replay_is_not_started_again_by_repeats_and_is_forgotten_after_a_day(pair):
    def deliver(events):
        pair.partitions[0].take_events(records(events, RUN) + marker(END_OF_TIME), pair.now)
        pair.partitions[1].take_events(marker(END_OF_TIME), pair.now)
        return pair.tick(1, 0, 0, 1)

    assert deliver([post("c"), reply("c", "a", T0)]) == [(0, 0, 2), (1, 0, 2), (2, 0, 2)]
    pair.restart()
    assert deliver([post("c")]) == []
    pair.now += 25 * HOUR * SECOND
    pair.tick(0, 1)
    assert pair.tables == [{}, {}]


def test_live_state_refuses_a_model_with_other_windows_but_a_replays_state_does_not(pair, unseen):
    pair.partitions[0].take_events(records([post("c")], RUN), NOW)
    pair.tick(0)
    original, other = pair.model, api.train(unseen, windows=["2h"], detector="wl")
    pair.model = other
    pair.restart()
    pair.partitions[0].take_events(records([post("c")]), NOW)
    pair.tick(0)
    pair.model = original
    with pytest.raises(RumorwatchError, match="other windows"):
        pair.restart()
