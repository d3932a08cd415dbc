"""What a partition does with cascades on disk: history, ended cascades, alerts, bounded ticks and the WL state."""

from unittest.mock import patch

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rumorwatch import api
from rumorwatch.engine.config import DEFAULT_CONFIG, EngineConfig
from rumorwatch.engine.stored import TIMER
from rumorwatch.engine.watermarks import Watermark
from rumorwatch.errors import RumorwatchError
from rumorwatch.features.insert import OUTCOMES
from rumorwatch.features.tags import Spec
from rumorwatch.feeds.jetstream import XRPC_LOOKBACK_HOURS
from rumorwatch.stream import wire
from rumorwatch.stream.state import keys
from rumorwatch.stream.state.cache import REMEMBER_ENDED
from rumorwatch.stream.state.entries import Entries
from rumorwatch.stream.state.partition import require_compatible
from rumorwatch.stream.state.record import RunRecord
from rumorwatch.stream.state.table import Table
from rumorwatch.stream.state.timers import Timers
from rumorwatch.windows import END_OF_TIME, SECOND, parse_windows
from states import MemoryStore, Owner, features_only
from streams import HOUR, T0, named_counts, post, reply

DAY = 24 * HOUR
SHAPES = features_only(parse_windows(["1h", "24h", "72h"]), Spec())


@pytest.fixture(scope="module")
def wl(model):
    return api.Model.load(model)


def sizes(owner):
    return {
        (cascade, window): size
        for fired in owner.delivered
        for cascade, window, size in zip(fired.cascades, fired.windows.tolist(), fired.sizes.tolist(), strict=True)
    }


def outcomes(owner, events):
    return [OUTCOMES[outcome] for outcome in owner.step(events)]


def test_history_of_any_age_is_scored_beside_live_traffic():
    owner = Owner(SHAPES, budget=0)
    owner.step([post("live")], T0)
    for days in (20, 4000):
        assert outcomes(owner, [post(days, T0 - days * DAY)]) == ["applied"]
        owner.settle(T0 + 60)
        assert outcomes(owner, [reply(days, "a", T0 - days * DAY + 2 * HOUR)]) == ["applied"]
    assert sizes(owner) == {(name, window): 1 + (window > 0) for name in ("20", "4000") for window in range(3)}


def test_an_ended_cascade_never_starts_again_even_after_its_mark_is_gone():
    owner, again = Owner(SHAPES, budget=0), [post("c"), reply("c", "a", T0 + 1), reply("c", "z", T0 + 80 * HOUR)]
    owner.step([post("c", text="secret")], T0)
    for hours in (73, 122):
        owner.settle(T0 + hours * HOUR)
    assert sum(len(key + value) for key, value in owner.store.items() if key != keys.run_key(wire.LIVE)) < 60
    owner.restart()
    assert outcomes(owner, again) == ["expired", "expired", "after_windows"]

    owner.settle(T0 + 123 * HOUR + REMEMBER_ENDED / SECOND)
    assert list(owner.store) == [keys.run_key(wire.LIVE)]
    owner.restart()
    assert outcomes(owner, [*again, post("younger", T0 + 1)]) == ["expired", "expired", "after_windows", "applied"]
    assert outcomes(owner, again[1:2]) == ["expired"]
    assert [fired.cascades.count("c") for fired in owner.delivered if "c" in fired.cascades] == [3]


def test_a_feed_that_resumes_after_its_longest_outage_loses_nothing():
    assert DEFAULT_CONFIG.grace > XRPC_LOOKBACK_HOURS * HOUR * SECOND
    owner, outage = Owner(SHAPES), T0 + 72 * HOUR - 60
    owner.step([post("c")], outage)
    for hours in range(1, 38):
        owner.settle(outage + hours * HOUR)
    owner.step([reply("c", "a", outage + 1)])
    assert sizes(owner)["c", 2] == 2


@settings(max_examples=12)
@given(st.integers(0, 2**32), st.randoms(use_true_random=True))
def test_the_alerts_that_stand_after_a_backfill_are_those_of_the_file(wl, seed, rng):
    events = sorted(next(api.simulate(8, seed).read()), key=lambda event: event.time)
    root = rng.choice([event for event in events if event.kind == "post"])
    events.append(reply(root.cascade, root.id, root.time + 1, kind="delete"))
    threshold = float(np.median([score.risk for score in api.score(events, wl)]))
    owner, now = Owner(wl, EngineConfig(alert_risk=threshold), budget=0), events[-2].time + 80 * HOUR
    for start in range(0, len(events), step := len(events) // 8 + 1):
        owner.step_through_crashes(events[start : start + step], now, rng)
    assert owner.alerts == {alert.cascade: alert for alert in api.alerts(events, wl, risk=threshold)}


def test_a_withdrawal_that_a_crash_cut_off_is_sent_by_the_next_owner(wl):
    owner = Owner(wl, EngineConfig(alert_risk=0))
    owner.step([post("c")], T0 + 2 * HOUR)
    assert list(owner.alerts) == ["c"]
    owner.step([reply("c", "c", T0 + 1, kind="delete")], crash="before scores")
    owner.step(crash="before scores")
    owner.step()
    assert owner.alerts == {}


def test_a_tick_does_bounded_work_and_a_replay_is_acknowledged_only_after_all_of_it():
    with patch("rumorwatch.stream.state.partition._MAX_WORK", 16):
        owner, ticks = Owner(SHAPES, budget=0), 0
        events = [reply(number, node, T0 + 1) for number in range(100) for node in range(number)]
        owner.step([*map(post, range(100)), *events], T0, run="r")
    owner.step(at=T0, run="r")
    assert owner.unfenced.records
    owner.step(at=T0 + 2 * HOUR, run="r")
    while not owner.unfenced.records:
        owner.step(run="r")
        ticks += 1
    assert sizes(owner) == {(str(number), 0): 1 + number for number in range(100)}
    assert max(len(fired.cascades) for fired in owner.delivered) <= 16 < 4 * ticks


def test_the_next_window_goes_on_from_the_stored_wl_state():
    """A count is planted in the stored state. It could not reach the next window if the tree were relabelled."""
    owner = Owner(SHAPES, budget=0)
    owner.step([post("c"), reply("c", "a", T0 + 1), reply("c", "b", T0 + 2 * HOUR, "a")], T0 + 2 * HOUR)
    owner.settle(T0 + 2 * HOUR)
    planted, (key,) = Owner(SHAPES, store=MemoryStore(owner.store)), owner.delivered[0].keys.tolist()
    entries = Entries(table := Table(planted.store), wire.LIVE)
    (stored,) = entries.load(entries.find([key])[0])
    words = np.frombuffer(stored.wl, "<u8").copy()
    words[4] += 1000
    entries.save(msgspec.structs.replace(stored, events=b"", wl=words.tobytes()))
    planted.store.write(table.drain_writes().items(), None)
    totals = []
    for one in (owner, planted):
        one.step(at=T0 + 25 * HOUR)
        totals.append(sum(named_counts(one.delivered[-1].counts, 0).values()))
    assert totals == [9, 1009]


def test_a_large_wl_state_is_stored_in_pieces_that_go_when_it_ends():
    owner = Owner(SHAPES, budget=0)
    owner.step([post("c"), *(reply("c", node, T0 + 1, node - 1) for node in range(9000))], T0 + 2 * HOUR)
    assert sum(key[-5:-4] == keys.WL for key in owner.store if key.startswith(keys.cascade_prefix(""))) == 4
    owner.restart()
    owner.settle(END_OF_TIME)
    assert sizes(owner) == {("c", window): 9001 for window in range(3)}
    assert sum(key.startswith(keys.cascade_prefix("")) for key in owner.store) == 1


def test_an_event_for_an_open_window_waits_without_loading_its_cascade():
    owner = Owner(SHAPES, budget=0)
    owner.step([post("c"), *(reply("c", node, T0 + 1) for node in range(500))], T0 + 2 * HOUR)
    owner.settle(T0 + 2 * HOUR)
    for node in range(490, 540):
        assert outcomes(owner, [reply("c", node, T0 + 2 * HOUR), reply("c", "z", T0 + 80 * HOUR)]) == [
            "applied",
            "after_windows",
        ]
        assert owner.cached_bytes == 0
    owner.restart()
    owner.settle(T0 + 25 * HOUR)
    assert (sizes(owner), owner.engine.live_events) == ({("c", 0): 501, ("c", 1): 541}, 541)
    assert not any(key[-5:-4] == keys.INBOX for key in owner.store if key.startswith(keys.cascade_prefix("")))


def test_a_delete_reaches_a_post_that_waits_and_a_repeat_does_not_bring_it_back():
    owner, secret = Owner(SHAPES, budget=0), reply("c", "a", T0 + 2 * HOUR, text="secret")
    owner.step([post("c", text="x" * 600)], T0 + 2 * HOUR)
    for event, is_held in [(secret, True), (reply("c", "a", T0 + 3 * HOUR, kind="delete"), False), (secret, False)]:
        owner.settle(T0 + 4 * HOUR)
        owner.step([event])
        owner.settle(T0 + 4 * HOUR)
        assert owner.store.holds("secret") == is_held


@given(st.randoms(use_true_random=True))
def test_every_timer_fires_once_it_is_due_and_not_before_whatever_the_restarts(rng):
    table, now, waiting, number = Table(store := MemoryStore()), 0, {}, 0
    timers = Timers(table, b"t", 0)
    for _ in range(40):
        now += rng.choice([0, 10, 100, -10]) * SECOND
        limit = rng.choice([3, 10_000])
        for time, cascade in timers.pop(now, limit).tolist():
            assert time <= now
            waiting.pop(cascade, None)
        assert timers.has_due(now) or all(time > now for time in waiting.values())
        assert limit == 3 or not timers.has_due(now)
        new = [(now + rng.randrange(-200, 900) * SECOND, number := number + 1) for _ in range(rng.choice([0, 1, 90]))]
        waiting |= {cascade: time for time, cascade in new}
        timers.add(np.array(new, TIMER))
        store.write(table.drain_writes().items(), None)
        if rng.random() < 0.2:
            timers = Timers(table, b"t", timers.next_page)
    assert waiting.keys() <= set(timers.pop(END_OF_TIME, 10**6)["cascade"].tolist())
    store.write(table.drain_writes().items(), None)
    assert not store


@pytest.mark.parametrize(("cascades", "is_first"), [(1, True), (0, False), (1, False)])
def test_other_windows_are_refused_unless_no_cascade_is_live_and_no_other_worker_runs(cascades, is_first):
    record = RunRecord([2 * HOUR * SECOND], [Watermark()], 0)
    require_compatible(record, SHAPES, DEFAULT_CONFIG, may_change_windows=True)
    record.cascades = cascades
    with pytest.raises(RumorwatchError, match="other windows"):
        require_compatible(record, SHAPES, DEFAULT_CONFIG, is_first)
