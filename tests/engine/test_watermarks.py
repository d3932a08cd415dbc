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
