"""Which posts a window sees, and what the stored state holds. A post's vector is its text here."""

import random
from dataclasses import replace
from unittest.mock import patch

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
from rumorwatch import api
from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.engine import Engine
from rumorwatch.features.batch import to_batch
from rumorwatch.features.posts import MAX_CHARACTERS, MAX_POSTS
from rumorwatch.features.tags import Spec
from rumorwatch.replay.embedded import fire_windows
from rumorwatch.sources.history import History
from rumorwatch.stream.state.entries import CHUNK_BYTES
from rumorwatch.windows import END_OF_TIME, SECOND, parse_windows
from states import Owner, features_only
from streams import T0, dirty_stream, post, reply

WINDOWS = parse_windows(["10s", "50s"])
CONFIG = EngineConfig(lateness=2 * SECOND, grace=100 * SECOND)
END = END_OF_TIME / SECOND


class Verbatim:
    posts_at_a_time, is_optional = 100, False

    def __init__(self, identity="verbatim", change=str):
        self.identity, self.encoded, self._change = identity, [], change

    def embed(self, texts, is_root):
        self.encoded += texts
        return [(self._change(text).encode(), b"") for text in texts]


def owner_with(encoding, **options):
    return Owner(features_only(WINDOWS, Spec(encoding=encoding)), CONFIG, **options)


def finals(owner):
    return {key: thread for fired in owner.delivered if fired.threads for key, thread in threads_of(fired).items()}


def threads_of(fired):
    keys = zip(fired.cascades, (WINDOWS[window].name for window in fired.windows), strict=True)
    return {key: [one.vector.decode() for one in thread] for key, thread in zip(keys, fired.threads, strict=True)}


def offline(events):
    source = api.Source("events", {}, lambda: iter([events]))
    (fired,) = fire_windows(source, WINDOWS, Spec(encoding=Verbatim()), CONFIG)
    return threads_of(fired)


def with_texts_and_deletes(seed):
    rng, events = random.Random(seed), dirty_stream(seed)
    events += [reply(e.cascade, e.id, T0 + rng.randrange(70), kind="delete") for e in rng.sample(events, 3)]
    texts = [None, " ", "same", "same", *(f"text {number} {'!' * rng.randrange(3)}".strip() for number in range(20))]
    return [msgspec.structs.replace(event, text=rng.choice(texts)) for event in events + rng.choices(events, k=6)]


def expected(events):
    """Each window's texts, computed directly from the documented rules."""
    best, deleted, threads = {}, {}, {}
    for event in events:
        node, text = (event.cascade, event.id), (event.text or "").strip()
        if event.kind == "delete":
            deleted[node] = min(event.time, deleted.get(node, event.time))
        else:
            parent = 0 if event.kind == "post" else reference.key(event.parent or event.cascade)
            kind = ["post", "retweet", "reply", "quote"].index(event.kind)
            copy = (event.time, parent, kind, -len(text), -reference.key(text), text)
            best[node] = min(copy, best.get(node, copy))
    for cascade, start in [(cascade, copy[0]) for (cascade, name), copy in best.items() if name == cascade]:
        for window in WINDOWS:
            end = start + window.length / SECOND
            seen = {
                node[1]: (max(copy[0], start), -copy[4], copy[5])
                for node, copy in best.items()
                if node[0] == cascade and copy[5] and copy[0] <= end < deleted.get(node, END)
            }
            root = seen.pop(cascade, [""])[-1]
            threads[cascade, window.name] = [root, *(text for *_, text in sorted(seen.values()))]
    return threads


@given(st.integers(0, 2**32))
def test_a_file_and_its_converted_form_give_the_threads_of_the_rules(seed):
    events = with_texts_and_deletes(seed)
    converted = [event for some in History(api.Source("events", {}, lambda: iter([events]))).read() for event in some]
    assert offline(events) == expected(events) == offline(converted)


@pytest.fixture(scope="module", autouse=True)
def small_entries():
    """Even these small cascades then have chunks and inboxes."""
    with patch("rumorwatch.stream.state.entries.INLINE_BYTES", 100):
        yield


@given(st.integers(0, 2**32), st.booleans(), st.sampled_from([0, 2**30]), st.randoms(use_true_random=True))
def test_threads_survive_any_batching_paging_and_a_crash_after_any_write(seed, in_time_order, budget, rng):
    """Out of order there are no deletes: a window that is revised after one cannot have the erased text back."""
    events = with_texts_and_deletes(seed)
    if in_time_order:
        events.sort(key=lambda event: event.time)
    else:
        events = [event for event in events if event.kind != "delete"]
        rng.shuffle(events)
    owner, wanted, now = owner_with(Verbatim(), budget=budget), expected(events), T0 - 5
    while events:
        owner.step()
        size = rng.choice([1, 2, 5, 40])
        batch, events = events[:size], events[size:]
        now = events[0].time - 1 if in_time_order and events else min(now + rng.choice([0, 3, 20]), T0 + 140)
        owner.step_through_crashes(batch, now, rng)
    owner.step_through_crashes([], END, rng)
    owner.settle(END)
    assert finals(owner) == wanted
    assert not owner.store.holds("text ")


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("delete_first", [False, True])
@pytest.mark.parametrize("padding", ["", "!" * 600], ids=["inline", "chunked"])
def test_a_delete_erases_the_post_once_the_windows_before_it_are_scored(delete_first, restarts, padding):
    owner, text = owner_with(Verbatim(), budget=0), f"secret{padding}"
    secret, delete = reply("c", "a", T0 + 1, text=text), reply("c", "a", T0 + 20, kind="delete")
    others = [post("c", text="root"), reply("c", "b", T0 + 2, text="kept")]
    for events in ([delete], [*others, secret], [], [])[:: 1 if delete_first else -1]:
        owner.step(events, T0 + 3)
    owner.settle(T0 + 21)
    assert owner.store.holds("secret")
    for events in ([], [secret]):
        if restarts:
            owner.restart()
        owner.step(events, T0 + 23)
        owner.settle(T0 + 23)
        assert (owner.store.holds("kept"), owner.store.holds("secret")) == (True, False)
    owner.step([], T0 + 60)
    assert finals(owner) == {("c", "10s"): ["root", text, "kept"], ("c", "50s"): ["root", "kept"]}
    assert sorted(owner.model.spec.encoding.encoded) == ["kept", "root", text]


def test_a_delete_erases_a_post_that_still_waits_for_its_root():
    owner = owner_with(Verbatim(), budget=0)
    owner.step([reply("c", "a", T0, text="secret"), reply("c", "a", T0 + 20, kind="delete")], T0)
    owner.settle(T0 + 5)
    assert owner.store.holds("secret")
    owner.settle(T0 + 23)
    assert (owner.engine.orphans, owner.store.holds("secret")) == (2, False)


@given(st.randoms(use_true_random=True))
def test_a_long_thread_is_right_after_each_late_reply_repeat_and_delete(rng):
    def late():
        return reply("c", rng.randrange(60), T0 + rng.randrange(-3, 50), text=f"text {rng.randrange(30)}")

    engine, found = Engine(WINDOWS, Spec(encoding=Verbatim()), replace(CONFIG, keep_deleted_text=True)), {}
    events, more = [], [post("c", T0 + 2), *(late() for _ in range(40))]
    with patch("rumorwatch.features.threads.MAX_POSTS", 4):
        for _ in range(12):
            engine.add(to_batch(more, with_texts=True))
            events, found = events + more, found | threads_of(engine.tick((T0 + 60) * SECOND))
            assert found == {key: thread[:4] for key, thread in expected(events).items()}
            earliest = min(rng.sample(events[1:], 15), key=lambda event: event.time)
            delete = reply("c", earliest.id, T0 + rng.randrange(40), kind="delete")
            more = [rng.choice([late(), late(), delete, delete, post("c", T0 + rng.randrange(3))])]


def test_the_earliest_posts_are_attended_to_whatever_their_ids_and_order():
    rng = random.Random(0)
    posts = [(T0 + number // 700, f"text {number}") for number in range(3 * MAX_POSTS)]

    def thread():
        rng.shuffle(posts)
        return offline([post("c"), *(reply("c", n, time, text=text) for n, (time, text) in enumerate(posts))])[
            "c", "10s"
        ]

    first = thread()
    assert first == thread()
    assert len(first) == MAX_POSTS
    assert [int(text[5:]) // 700 for text in first[1:]] == [0] * 700 + [1] * 299


def test_posts_are_embedded_once_in_bounded_chunks_and_one_more_costs_a_small_write():
    owner = owner_with(Verbatim())
    events = [post("c"), *(reply("c", n, T0, text=f"{n} " + "x" * 5000) for n in range(500))]
    owner.step(events + events, T0 + 20)
    owner.settle(T0 + 20)
    written = owner.written_bytes
    owner.restart()
    owner.step([*events, reply("c", "one more", T0, text="more")], T0 + 20)
    assert len(finals(owner)["c", "10s"]) == 502
    assert len(owner.model.spec.encoding.encoded) == 501
    assert max(map(len, owner.store.values())) < 2 * CHUNK_BYTES
    assert sum(map(len, owner.store.values())) < 1.05 * 500 * 2 * MAX_CHARACTERS
    assert owner.written_bytes - written < 1000


def test_any_model_takes_over_live_cascades_and_none_loses_their_text():
    owner = owner_with(None)
    owner.step([post("c", text="root")], T0)
    for number, encoding in enumerate([Verbatim(), None, Verbatim("another", str.upper)]):
        owner.model = features_only(WINDOWS, Spec(iterations=number, encoding=encoding))
        owner.restart()
        owner.step([reply("c", number, T0 + number, text=f"reply {number}")], T0 + 20)
    assert finals(owner) == {("c", "10s"): ["ROOT", "REPLY 0", "REPLY 1", "REPLY 2"]}
