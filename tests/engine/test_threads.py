"""Which posts a window sees, and what the stored state holds. A post's vector is its text here."""

import random
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
from rumorwatch import api
from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.watermarks import Watermark
from rumorwatch.errors import RumorwatchError
from rumorwatch.features.batch import to_batch
from rumorwatch.features.posts import MAX_CHARACTERS, MAX_POSTS
from rumorwatch.features.tags import Spec
from rumorwatch.replay.embedded import fire_windows
from rumorwatch.sources.history import History
from rumorwatch.stream.state.chunks import CHUNK_BYTES
from rumorwatch.stream.state.journal import POSTS, Journal, Key
from rumorwatch.stream.state.run import Run
from rumorwatch.stream.wire import InputWatermark
from rumorwatch.windows import END_OF_TIME, SECOND, parse_windows
from streams import T0, dirty_stream, post, reply

WINDOWS = parse_windows(["10s", "50s"])
CONFIG = EngineConfig(lateness=2 * SECOND, grace=100 * SECOND)
END = END_OF_TIME / SECOND


class Verbatim:
    posts_at_a_time, is_optional = 100, False

    def __init__(self, identity="verbatim"):
        self.identity, self.encoded = identity, []

    def encode(self, texts, is_root):
        self.encoded += texts
        return [(text.encode(), b"") for text in texts]


def threads_of(fired):
    keys = zip(fired.cascades, (WINDOWS[window].name for window in fired.windows), strict=True)
    return {key: [one.vector.decode() for one in thread] for key, thread in zip(keys, fired.threads, strict=True)}


def offline(events):
    source = api.Source("events", {}, lambda: iter([events]))
    (fired,) = fire_windows(source, WINDOWS, Spec(encoding=Verbatim()), CONFIG)
    return threads_of(fired)


class Stored:
    """A run, with the table that it is stored in."""

    def __init__(self):
        self.table, self.finals, self.now, self.encoding = {}, {}, 0, Verbatim()
        self.restart()

    def restart(self):
        self.now += 1
        model = SimpleNamespace(windows=WINDOWS, spec=Spec(encoding=self.encoding))
        table = {Key.decode(key.encode()): value for key, value in self.table.items()}
        self.run = Run(Journal(0, "", table, self.now), 1, model, CONFIG, self.now)

    def step(self, events, at, writes=None):
        """One checkpoint, which crashes after `writes` writes if given. The scores are one write, after the state."""
        self.run.add(to_batch(events, with_texts=bool(self.encoding)))
        self.run.advance(
            InputWatermark("", 0, Watermark(*[min(round(at * SECOND), END_OF_TIME)] * 2)), is_repeated=True
        )
        fired, entries = self.run.tick(self.now)
        for entry in [*entries, None, *self.run.drain_cleanup(False)][:writes]:
            if entry is None:
                self.finals |= threads_of(fired) if self.encoding else {}
            elif entry[1] is None:
                self.table.pop(entry[0], None)
            else:
                self.table[entry[0]] = entry[1]

    def holds(self, text):
        return any(text.encode() in value for value in self.table.values())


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


@given(st.integers(0, 2**32), st.booleans(), st.randoms(use_true_random=True))
def test_threads_survive_any_batching_and_a_crash_after_any_write(seed, in_time_order, rng):
    """Out of order there are no deletes: a window that is revised after one cannot have the erased text back."""
    events = with_texts_and_deletes(seed)
    if in_time_order:
        events.sort(key=lambda event: event.time)
    else:
        events = [event for event in events if event.kind != "delete"]
        rng.shuffle(events)
    stored, wanted, now = Stored(), expected(events), T0 - 5
    for _ in range(len(events) + 3):
        size = rng.choice([1, 2, 5, 40])
        batch, events = events[:size], events[size:]
        now = min(now + rng.choice([0, 3, 20]), T0 + 140)
        now = END if not batch else events[0].time - 1 if in_time_order and events else now
        while rng.random() < 0.3:
            stored.step(batch, now, writes=rng.randrange(6))
            stored.restart()
        stored.step(batch, now)
    assert stored.finals == wanted
    assert not [key for key in stored.table if key.holds == POSTS]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("delete_first", [False, True])
def test_a_delete_erases_the_post_once_the_windows_before_it_are_scored(delete_first, restarts):
    stored, secret, delete = Stored(), reply("c", "a", T0 + 1, text="secret"), reply("c", "a", T0 + 20, kind="delete")
    others = [post("c", text="root"), reply("c", "b", T0 + 2, text="kept")]
    for events in ([delete], [*others, secret])[:: 1 if delete_first else -1]:
        stored.step(events, T0 + 3)
    assert stored.holds("secret")
    for events in ([], [], [secret], []):
        if restarts and not stored.holds("secret"):
            stored.restart()
        stored.step(events, T0 + 23)
    assert stored.holds("kept")
    assert not stored.holds("secret")
    stored.step([], T0 + 60)
    assert stored.finals == {("c", "10s"): ["root", "secret", "kept"], ("c", "50s"): ["root", "kept"]}
    assert sorted(stored.encoding.encoded) == ["kept", "root", "secret"]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_delete_reaches_the_post_of_a_freed_cascade_that_shares_a_chunk_with_a_live_one(restarts):
    stored = Stored()
    stored.step([post("old", text="secret"), post("young", T0 + 100, text="kept")], T0)
    for _ in range(3):
        stored.step([], T0 + 160)
    assert (stored.run.engine.live_cascades, stored.holds("secret")) == (1, True)
    if restarts:
        stored.restart()
    stored.step([reply("old", "old", T0 + 160, kind="delete")], T0 + 160)
    assert (stored.holds("secret"), stored.holds("kept")) == (False, True)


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


def test_posts_are_encoded_and_written_once_in_bounded_chunks():
    stored = Stored()
    events = [post("c"), *(reply("c", n, T0, text=f"{n} " + "x" * 5000) for n in range(500))]
    stored.step(events + events, T0)
    written = dict(stored.table)
    stored.restart()
    stored.step([*events, reply("c", "one more", T0, text="more")], T0)
    chunks = {key: value for key, value in stored.table.items() if key.holds == POSTS}
    assert len(stored.encoding.encoded) == 501
    assert max(map(len, chunks.values())) < CHUNK_BYTES + 2 * MAX_CHARACTERS
    assert sum(map(len, chunks.values())) < 1.05 * 500 * MAX_CHARACTERS
    assert len(chunks.items() - written.items()) == 1


def test_live_cascades_refuse_other_vectors_but_may_give_theirs_up():
    stored = Stored()
    stored.step([post("c", text="root")], T0)
    stored.encoding = Verbatim("another")
    with pytest.raises(RumorwatchError, match="other vectors"):
        stored.restart()
    stored.encoding = None
    stored.restart()
    stored.step([], T0)
    assert stored.run.engine.live_cascades == 1
    assert not [key for key in stored.table if key.holds == POSTS]
    stored.encoding = Verbatim()
    with pytest.raises(RumorwatchError, match="without their text"):
        stored.restart()
