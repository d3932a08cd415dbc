import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.engine import Engine
from rumorwatch.features.batch import to_batch
from rumorwatch.features.tags import Spec
from rumorwatch.windows import END_OF_TIME, SECOND, parse_windows
from states import Owner, features_only
from streams import T0, dirty_stream, named_counts, post, reply, step

WINDOWS = parse_windows(["10s", "50s"])
END = END_OF_TIME / SECOND


def short_config(**config):
    return EngineConfig(**{"lateness": 2 * SECOND, "grace": 100 * SECOND} | config)


def new_engine(**config):
    return Engine(WINDOWS, Spec(), short_config(**config))


def finals_of(owner):
    finals, revisions = {}, {}
    for fired in owner.delivered:
        record(finals, revisions, fired)
    return finals


def expected_finals(events):
    finals = {}
    for cascade in {event.cascade for event in events}:
        for window in WINDOWS:
            if tree := reference.window_tree(events, cascade, window.length / SECOND):
                finals[cascade, window.name] = (len(tree), reference.wl_counts(tree, 2))
    return finals


def record(finals, revisions, fired):
    keys = [(cascade, WINDOWS[w].name) for cascade, w in zip(fired.cascades, fired.windows, strict=True)]
    assert len(set(keys)) == len(keys), "at most one score per window and tick"
    for row, key in enumerate(keys):
        assert fired.revisions[row] > revisions.get(key, -1)
        revisions[key] = fired.revisions[row]
        finals[key] = (fired.sizes[row], named_counts(fired.counts, row))


def random_batches(rng, events):
    events = events + rng.choices(events, k=rng.randrange(len(events)))
    rng.shuffle(events)
    while events:
        size = rng.choice([1, 1, 2, 5, 40])
        yield events[:size]
        events = events[size:]


@given(st.integers(0, 2**32), st.randoms(use_true_random=True))
def test_final_scores_survive_shuffling_repeats_and_any_batching(seed, rng):
    events = dirty_stream(seed)
    engine, finals, revisions, now = new_engine(), {}, {}, T0
    for batch in random_batches(rng, events):
        engine.add(to_batch(batch))
        now = min(now + rng.choice([0, 0, 3, 20]), T0 + 140)
        if rng.random() < 0.7:
            record(finals, revisions, engine.tick(now * SECOND))
    record(finals, revisions, engine.tick(END_OF_TIME))
    assert finals == expected_finals(events)


@given(st.integers(0, 2**32), st.sampled_from([0, 2**30]), st.randoms(use_true_random=True))
def test_final_scores_survive_paging_and_crashes_before_and_after_each_write(seed, budget, rng):
    events, now = dirty_stream(seed, nodes=rng.choice([14, 60])), T0
    owner = Owner(features_only(WINDOWS, Spec()), short_config(), budget)
    for batch in random_batches(rng, events):
        now = min(now + rng.choice([0, 3, 20]), T0 + 140)
        owner.step_through_crashes(batch, now, rng)
        if rng.random() < 0.5:
            owner.step()
    owner.step_through_crashes([], END, rng)
    owner.settle(END)
    assert finals_of(owner) == expected_finals(events)
    assert owner.engine.live_cascades == owner.engine.live_events == owner.engine.orphans == 0


def test_a_window_includes_its_last_microsecond_and_closes_after_the_lateness():
    engine = new_engine()
    events = [post("c"), reply("c", "in", T0 + 10), reply("c", "out", T0 + 10.000001)]
    assert step(engine, events, at=T0 + 11.999) == []
    assert step(engine, at=T0 + 12) == [("c", "10s", 0, 2)]
    assert step(engine, at=T0 + 13) == []


def test_a_lone_root_gets_a_score_for_every_window():
    assert step(new_engine(), [post("c")], at=T0 + 52) == [("c", "10s", 0, 1), ("c", "50s", 0, 1)]


def test_late_events_revise_only_their_windows_and_once_per_tick():
    engine = new_engine()
    step(engine, [post("c")], at=T0 + 60)
    assert step(engine, [reply("c", "a", T0 + 20), reply("c", "b", T0 + 30)], at=T0 + 60) == [("c", "50s", 1, 3)]
    assert step(engine, [reply("c", "d", T0 + 1)], at=T0 + 60) == [("c", "10s", 1, 2), ("c", "50s", 2, 4)]


def test_a_repeat_or_an_event_after_the_last_window_revises_nothing():
    engine = new_engine()
    events = [post("c"), reply("c", "a", T0 + 1)]
    step(engine, events, at=T0 + 60)
    assert step(engine, [*events, reply("c", "a", T0 + 2), reply("c", "z", T0 + 51)], at=T0 + 61) == []
    assert +engine.outcomes == {"applied": 2, "repeated": 3, "after_windows": 1}


def test_an_integer_id_is_the_same_as_its_digits():
    events = [post(7), reply("7", 8, T0), reply(7, "8", T0)]
    assert step(new_engine(), events, at=T0 + 12) == [("7", "10s", 0, 2)]


def test_a_deleted_node_stays():
    engine = new_engine()
    deletes = [reply("c", target, T0 + 3, kind="delete") for target in ("a", "c", "never seen")]
    events = [*deletes, post("c", text="secret"), reply("c", "a", T0 + 1, text="secret", author="secret")]
    assert step(engine, events, at=T0 + 12) == [("c", "10s", 0, 2)]
    assert step(engine, deletes, at=T0 + 13) == []


def test_small_windows_are_held_back_until_they_are_large_enough():
    engine = new_engine(min_size=2)
    assert step(engine, [post("c"), reply("c", "a", T0 + 20)], at=T0 + 60) == [("c", "50s", 0, 2)]
    assert step(engine, [reply("c", "b", T0 + 1)], at=T0 + 60) == [("c", "10s", 0, 2), ("c", "50s", 1, 3)]


def test_orphans_wait_for_their_root_and_are_then_counted_and_dropped():
    engine = new_engine(orphan_wait=30 * SECOND)
    step(engine, [reply("found", "a", T0), reply("lost", "a", T0), reply("lost", "b", T0)], at=T0 + 30)
    assert step(engine, [post("found")], at=T0 + 31) == [("found", "10s", 0, 2)]
    assert (engine.outcomes["orphaned"], engine.live_cascades) == (2, 1)


def test_state_is_freed_after_the_grace_period_and_the_cascade_cannot_start_again():
    engine = new_engine()
    step(engine, [post("c")], at=T0 + 52)
    step(engine, at=T0 + 152)
    assert engine.live_cascades == 1
    step(engine, at=T0 + 153)
    assert engine.live_cascades == 0
    assert step(engine, [post("c"), reply("c", "a", T0 + 1)], at=END) == []
    assert engine.outcomes["expired"] == 1


def test_a_cascade_that_comes_late_or_is_jumped_over_gets_its_whole_grace_period():
    engine = new_engine()
    step(engine, [post("jumped")], at=T0)
    step(engine, at=T0 + 1000)
    assert len(step(engine, [post("late", T0 - 5000)], at=T0 + 1000)) == 2
    step(engine, at=T0 + 1100)
    late = [reply("jumped", "a", T0 + 20), reply("late", "a", T0 - 4980)]
    assert step(engine, late, at=T0 + 1100) == [("late", "50s", 1, 2), ("jumped", "50s", 1, 2)]


def test_the_window_all_holds_everything_as_of_its_last_event():
    engine = Engine(parse_windows(["all"]), Spec())
    step(engine, [post("c"), reply("c", "a", T0 + 10**8)])
    fired = engine.tick(END_OF_TIME)
    assert (fired.sizes.tolist(), fired.as_of.tolist()) == ([2], [(T0 + 10**8) * SECOND])


def long_stream():
    rng = random.Random(1)
    for second in range(0, 3000, 10):
        now = T0 + second
        events = [post(second, now), reply(f"orphan{second}", "a", now)]
        for node in range(8):
            cascade = max(0, second - 10 * rng.randrange(6))
            parent = f"{second - 10 * rng.randrange(2)}.{rng.randrange(8)}"
            events.append(reply(cascade, f"{second}.{node}", now - rng.randrange(15), parent))
        yield events, now


@pytest.fixture(scope="module")
def long_streams_finals():
    finals = expected_finals([event for events, _ in long_stream() for event in events])
    return {(str(cascade), window): final for (cascade, window), final in finals.items()}


def test_a_long_stream_is_scored_right_in_memory_that_stays_flat(long_streams_finals):
    engine, finals, revisions = new_engine(), {}, {}
    for events, now in long_stream():
        engine.add(to_batch(events))
        record(finals, revisions, engine.tick(now * SECOND))
        assert len(engine._forest._nodes.rows) < 700
    record(finals, revisions, engine.tick(END_OF_TIME))
    assert finals == long_streams_finals


@pytest.mark.parametrize("restarts", [0, 0.2])
def test_a_long_stream_is_scored_right_through_a_small_cache(long_streams_finals, restarts):
    owner, rng = Owner(features_only(WINDOWS, Spec()), short_config(), budget=30_000), random.Random(0)
    for events, now in long_stream():
        owner.step(events, now)
        if rng.random() < restarts:
            owner.restart()
        assert owner.cached_bytes <= 30_000
    assert owner.engine.live_cascades > 30
    owner.settle(END)
    assert finals_of(owner) == long_streams_finals


def test_a_cascade_keeps_its_exact_id_through_growth_and_a_rebuild():
    names = ["nul\0", " spaced ", "谣言" * 200, *map(str, range(50))]
    engine = Engine(parse_windows(["10s"]), Spec(), EngineConfig(lateness=0, grace=0))
    step(engine, [post(f"old{number}", T0 - 100) for number in range(200)], T0 - 50)
    for name in names:
        step(engine, [post(name)], T0)
    assert [cascade for cascade, *_ in step(engine, at=T0 + 10)] == names
