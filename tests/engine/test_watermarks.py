import random
from functools import cache

import pytest

from rumorwatch.engine.watermarks import LiveClock, Watermark, combine
from rumorwatch.features.batch import to_batch
from rumorwatch.windows import SECOND, START_OF_TIME
from streams import HOUR, T0, reply

HORIZON = 96 * HOUR * SECOND
A_YEAR_LATER = (T0 + 365 * 24 * HOUR) * SECOND


def clock_after(events, now=A_YEAR_LATER, size=1):
    clock = LiveClock(HORIZON, now)
    for start in range(0, len(events), size):
        clock.observe(to_batch(events[start : start + size]).rows, now)
    return clock


def steady(count):
    return [reply("c", second, T0 + second) for second in range(count)]


def test_the_watermark_follows_events_closely():
    for size in (1, 7, 1000):
        assert T0 + 190 < clock_after(steady(200), size=size).watermark().idle_watermark / SECOND < T0 + 199


def test_one_wrong_clock_moves_nothing_however_often_it_is_repeated():
    wrong = [reply("other", "x", T0 + 1000 * HOUR)] * 50
    for position in range(12):
        events = steady(12)
        events[position:position] = wrong
        assert clock_after(events).watermark().idle_watermark < (T0 + 12) * SECOND


def test_the_watermark_never_passes_the_wall_clock():
    now = (T0 + 50) * SECOND
    assert clock_after(steady(200), now).watermark().idle_watermark <= now


def test_a_producer_whose_clock_runs_a_little_fast_still_moves_the_watermark():
    now = (T0 - 2) * SECOND
    assert clock_after(steady(20), now).watermark() == Watermark(now - 1, now - 1, is_current=True)


def test_the_slowest_input_sets_the_time():
    assert combine([Watermark(5, 5), Watermark(9, 9)]) == (5, 5)
    assert combine([Watermark(5, 5), Watermark()]) == (START_OF_TIME, START_OF_TIME)


def test_an_idle_live_input_closes_windows_and_frees_state():
    now = (T0 + HOUR) * SECOND
    clock, later = clock_after(steady(20), now), now + 5 * SECOND
    assert clock.watermark(drained_at=later - 1).idle_watermark < (T0 + 20) * SECOND
    clock.observe(to_batch([reply("c", "late", T0)]).rows, later)
    assert combine([clock.watermark(drained_at=later)]) == (later, later)


def test_a_pause_in_history_closes_windows_but_frees_nothing():
    watermark, gc_watermark = combine([clock_after(steady(20)).watermark(drained_at=A_YEAR_LATER + 5 * SECOND)])
    assert watermark > A_YEAR_LATER
    assert gc_watermark < (T0 + 20) * SECOND


def test_the_watermark_of_an_input_that_is_read_again_does_not_go_back():
    assert Watermark(9, 9, True).updated(Watermark(3, 3)) == Watermark(9, 9, True)


NOW = T0 + HOUR
SPANS = {"history": (-500 * HOUR, -400 * HOUR), "past": (-60, -1), "present": (-1, 3), "future": (20, 20 * HOUR)}


@cache
def replies_at_one_time(count):
    return to_batch([reply(number % 7, number, T0) for number in range(count)]).rows


def is_idle(clock, second):
    return clock.watermark(drained_at=second * SECOND).idle_watermark == second * SECOND


@pytest.mark.parametrize("span", SPANS)
@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 40, 50_000])
def test_no_repeats_keep_an_input_from_becoming_idle(size, span):
    rng = random.Random(f"{size} {span}")
    rows = replies_at_one_time(size).copy()
    for distinct_times in (1, 3, size):
        times = [int((NOW + rng.uniform(*SPANS[span])) * SECOND) for _ in range(distinct_times)]
        rows["time"] = rng.choices(times, k=size)
        clock = LiveClock(HORIZON, NOW * SECOND)
        clock.observe(rows, NOW * SECOND)
        for second in range(NOW + 2, NOW + 40, 2):
            repeats = rows[rng.choices(range(size), k=rng.randint(1, min(2 * size, 200)))]
            clock.observe(rows if second % 3 == 0 else repeats, second * SECOND)
            assert is_idle(clock, second) == (second >= NOW + 5)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_heartbeat_that_is_sent_with_ever_later_times_lets_an_input_become_idle(size):
    clock = LiveClock(HORIZON, NOW * SECOND)
    for second in range(NOW, NOW + 40, 2):
        clock.observe(to_batch([reply("c", number, second - 1) for number in range(size)]).rows, second * SECOND)
        assert is_idle(clock, second) == (second >= NOW + 5)


@pytest.mark.parametrize("steps", [[0], [0, 0, 0, 1], [0.001, 1, 60]], ids=["equal", "coarse", "rising"])
@pytest.mark.parametrize("seed", range(5))
def test_new_events_in_order_hold_windows_back_however_slowly_they_come(seed, steps):
    rng, clock, time = random.Random(seed), LiveClock(HORIZON, NOW * SECOND), T0 - 50 * HOUR
    wrong = reply("other", "x", NOW + 20 * HOUR)
    for number, second in enumerate(range(NOW, NOW + 400, 4)):
        time += rng.choice(steps)
        clock.observe(to_batch([reply(seed, number, time), *[wrong] * rng.randrange(3)]).rows, second * SECOND)
        assert clock.watermark(drained_at=(second + 4) * SECOND).idle_watermark < time * SECOND


def test_a_flood_of_events_with_one_time_does_not_hide_the_new_events_after_it():
    clock = LiveClock(HORIZON, NOW * SECOND)
    clock.observe(replies_at_one_time(50_000), NOW * SECOND)
    for second in range(NOW + 4, NOW + 100, 4):
        clock.observe(to_batch([reply("d", second, T0 + 1)]).rows, second * SECOND)
        assert not is_idle(clock, second + 4)
