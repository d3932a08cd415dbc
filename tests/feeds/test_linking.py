"""The index, the linker and the filters, with no network."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from feed_server import POST, Feed, commit, iso, resync, tweet
from layouts import snowflake
from rumorwatch import api
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.feeds import index as index_module
from rumorwatch.feeds.cascade_filter import CascadeFilter
from rumorwatch.feeds.index_file import open_index
from rumorwatch.feeds.linker import Linker, time_of
from rumorwatch.platforms import bluesky, x_v2
from rumorwatch.platforms.parsed import Parsed
from rumorwatch.windows import SECOND

T0 = 1_800_000_000


def link(path, records, parse=bluesky.parse, batch=1, **filters):
    """Runs a feed once, and returns what it sent."""
    sent = []
    with open_index(path, "feed", "topic") as index:
        linker = Linker(index, CascadeFilter(**filters))
        for start in range(0, len(records), batch):
            parsed = Parsed(languages={}, resyncs=index.resyncs)
            events, failures = parsed.read(parse, records[start : start + batch])
            assert not failures
            index.advance(latest := max(map(time_of, events), default=0))
            sent += linker.link(events, parsed)[0]
            index.commit(latest)
    return sent


def links(events):
    return {(event.cascade, event.id, event.kind, event.parent) for event in events}


def rows(path, table):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state.sqlite"


@pytest.fixture
def threads():
    """Forty cascades, each with a repost of a reply to a quote with no text, and deletes."""
    feed = Feed()
    for number in range(40):
        root = feed.post("a", ["flood", "cats"][number % 2], [["en-GB"], ["ja"]][number // 2 % 2], at=T0)
        quote = feed.quote("b", "", root, at=T0 + 1)
        answer = feed.reply("c", "source?", quote, at=T0 + 2)
        shared = feed.repost("d", answer, at=T0 + 3)
        feed.repost("e", answer, via=shared, at=T0 + 4)
        feed.delete(answer, at=T0 + 5)
        feed.delete(shared, at=T0 + 5)
    return feed.records


@pytest.mark.parametrize("batch", [1, 7, 1000])
def test_any_order_and_a_restart_give_the_cascades_of_the_export(threads, state, tmp_path, batch):
    expected = links(exported(threads, tmp_path))
    roots = {cascade for cascade, *_ in expected}
    assert len(roots) == 40

    random.Random(batch).shuffle(threads)
    sent = link(state, threads[:140], batch=batch) + link(state, threads[140:], batch=batch)
    rooted = [event for event in sent if event.cascade in roots]
    assert links(rooted) == expected
    assert len(rooted) == len(expected)
    assert rows(state, "waiting") == 0


def test_a_batch_in_any_order_sends_no_stray_copy(threads, state):
    assert len(link(state, threads[::-1], batch=1000)) == len(threads)


def test_the_root_decides_a_filter_even_if_it_comes_last(threads, state):
    sent = link(state, threads[::-1], batch=3, languages=["EN"], keywords=["Flood"])
    roots = {event.id for event in sent if event.kind == "post"}
    assert (len(roots), len(sent)) == (10, 70)
    assert {event.cascade for event in sent} == roots


def test_samples_are_whole_cascades_and_nest(threads, tmp_path):
    small, large = (link(tmp_path / f"{share}.sqlite", threads, batch=5, sample=share) for share in (0.4, 0.6))
    assert 0 < len(small) <= len(large) < len(threads)
    assert links(small) <= links(large)
    assert len(small) == 7 * len({event.cascade for event in small})


@pytest.mark.parametrize(
    ("keyword", "text", "is_wanted"),
    [
        ("dam", "The DAM, again", True),
        ("dam", "Amsterdam damage", False),
        ("dam burst,#fake", "a dam\nburst", True),
        ("dam burst,#fake", "so#Fake", True),
        ("地震", "今日は地震です", True),
        ("5g", "这是5G基站", True),
        ("straße", "STRASSE", True),
        ("a.c", "abc", False),
        ("dam", None, False),
    ],
)
def test_keywords_are_whole_words_where_a_script_has_them(keyword, text, is_wanted):
    root = Event(cascade="r", id="r", kind="post", time=0, text=text)
    assert CascadeFilter(keywords=[keyword]).wants(root, []) == is_wanted


@pytest.mark.parametrize("filters", [{"languages": ["english"]}, {"keywords": [" ,"]}, {"sample": float("nan")}])
def test_a_filter_that_could_match_nothing_is_refused(filters):
    with pytest.raises(RumorwatchError):
        CascadeFilter(**filters)


def test_posts_and_waiting_events_expire(state):
    feed = Feed()
    old = [feed.post("a", "old", at=T0) for _ in range(50)]
    answer = feed.reply("b", "source?", old[0], at=T0)
    feed.repost("c", "at://did:plc:z/app.bsky.feed.post/unseen", at=T0)
    link(state, feed.records, batch=100)
    assert (rows(state, "posts"), rows(state, "authored"), rows(state, "waiting")) == (52, 52, 1)

    later = Feed()
    for hour in range(1, 6 * 24):
        later.delete(answer, at=T0 + hour * 3600)
    assert [event.cascade for event in link(state, later.records)] == [old[0]] * 120 + [answer] * 23
    assert (rows(state, "posts"), rows(state, "authored"), rows(state, "waiting")) == (0, 0, 1)


def test_the_oldest_waiting_events_make_room(state, monkeypatch):
    monkeypatch.setattr(index_module, "MAX_WAITING", 3)
    feed = Feed()
    root = feed.post("a", "flood", at=T0)
    shared = [feed.repost("b", root, at=T0) for _ in range(5)]
    assert [event.id for event in link(state, feed.records[1:] + feed.records[:1], keywords=["flood"])] == [
        root,
        *shared[2:],
    ]


def x_records(*lines):
    return [(0, json.dumps(line).encode()) for line in lines]


def exported(records, folder):
    (folder / "export.jsonl").write_bytes(b"\n".join(raw for _, raw in records))
    return [event for events in api.open_source(folder / "export.jsonl").read() for event in events]


def random_feed(rng):
    """Quotes of quotes, with and without text, and their replies, reposts and deletes. Some roots are absent."""
    feed, posts, roots = Feed(), [], {}
    for _ in range(60):
        author, word = rng.choice("abc"), rng.choice(["flood", "cats", ""])
        target = rng.choice(posts[-5:]) if posts and rng.random() < 0.9 else None
        if target is None:
            posts.append(feed.post(author, word, at=T0))
            if rng.random() < 0.3:
                feed.records.pop()
        elif (kind := rng.choice(["quote", "quote", "reply", "repost", "delete"])) == "quote":
            posts.append(feed.quote(author, word, target, at=T0))
        elif kind == "reply":
            posts.append(feed.reply(author, word, root := roots.get(target, target), target, at=T0))
            roots[posts[-1]] = root
        elif kind == "repost":
            feed.repost(author, target, at=T0)
        else:
            feed.delete(target, at=T0)
    return feed.records


def scorable(events):
    roots = {event.id for event in events if event.kind == "post"}
    return [event for event in events if event.cascade in roots]


@pytest.mark.parametrize("seed", range(40))
def test_feeds_and_exports_give_quotes_the_same_cascades_in_any_order(state, tmp_path, seed):
    rng = random.Random(seed)
    records, keywords = random_feed(rng), ["flood"] * (seed % 2)
    events = exported(records, tmp_path)
    unwanted = {event.id for event in events if event.kind == "post" and keywords and event.text != "flood"}
    expected = links(event for event in scorable(events) if event.cascade not in unwanted)
    if seed % 4 > 1:
        rng.shuffle(records)
    batch = rng.choice([1, 7, 100])
    sent = [
        event for part in (records[:30], records[30:]) for event in link(state, part, batch=batch, keywords=keywords)
    ]
    found = links(scorable(sent))
    if seed % 4 == 2:
        # With no filter, an event that comes before a quote further above it has been sent under that already.
        parents = {event.id: event.parent for event in events if event.parent}
        for cascade, id, *_ in found - expected:
            while id != cascade:
                id = parents[id]
        found &= expected
    assert found == expected
    nodes = [event for event in scorable(sent) if event.kind != "delete"]
    assert len(nodes) == len(links(nodes))


def test_a_quote_is_chosen_by_its_own_words_and_language(state):
    feed = Feed()
    root = feed.post("a", "my cat", at=T0)
    quote = f"at://did:plc:b/{POST}/q"
    feed.send(commit(quote, {"text": "Flut", "langs": ["de"], "embed": {"record": {"uri": root}}}, T0))
    shared = feed.repost("c", quote, at=T0)
    sent = link(state, feed.records, keywords=["flut"], languages=["de"])
    assert links(sent) == {(quote, quote, "post", None), (quote, shared, "retweet", quote)}


def test_a_deleted_accounts_posts_are_deleted_in_all_their_cascades(state, tmp_path):
    feed = Feed()
    root, other = feed.post("gone", "flood", at=T0 - 86_400), feed.post("paused", "flood", at=T0)
    answer, quote = feed.reply("gone", "no", other, at=T0), feed.quote("gone", "a flood", other, at=T0)
    shared = feed.repost("gone", quote, at=T0)
    feed.close_account("paused", "deactivated", at=T0 + 5)
    feed.close_account("gone", at=T0 + 9)
    feed.post("gone", "back again", at=T0 + 10)
    expected = {(root, root), (other, answer), (other, quote), (quote, quote), (other, shared), (quote, shared)}
    in_feed = link(state, feed.records[:3]) + link(state, feed.records[3:], batch=100)
    for events in (in_feed, exported(feed.records[::-1], tmp_path)):
        deletes = [(event.cascade, event.id, event.time) for event in events if event.kind == "delete"]
        assert sorted(deletes) == sorted((*pair, T0 + 9) for pair in expected)


def test_a_resync_starts_no_cascade_even_across_a_restart(state, tmp_path):
    def create(name, revision, after):
        record = commit(f"at://did:plc:a/{POST}/{name}", {"text": name}, T0 + after)
        feed.send(record | {"commit": record["commit"] | {"rev": revision}})

    feed = Feed()
    create("last", "r1", 0)
    feed.send(resync("a", "r1", T0 + 5))
    create("ancient", "r1", 5)
    create("last", "r1", 6)
    create("new", "r2", 7)
    in_feed = link(state, feed.records[:2]) + link(state, feed.records[2:])
    for events in (in_feed, exported(feed.records[::-1], tmp_path)):
        assert sorted((event.text, event.time) for event in events) == [("last", T0), ("new", T0 + 7)]


@pytest.mark.parametrize("has_first", [True, False])
def test_an_edit_has_its_first_versions_time_and_never_replaces_its_text(state, has_first):
    versions = {"edit_history_post_ids": [snowflake(T0), snowflake(T0 + 600)]}
    first, edit = (
        tweet(text, T0 + after, id=snowflake(T0 + after), conversation_id=snowflake(T0 + after), **versions)
        for text, after in [("first", 0), ("a longer second", 600)]
    )
    edit["includes"]["tweets"] = [first["data"]] * has_first
    (sent,) = link(state, x_records(edit), x_v2.parse)
    assert (sent.id, time_of(sent), sent.text) == (
        snowflake(T0),
        T0 * SECOND,
        "first" if has_first else edit["data"]["text"],
    )


def test_an_edited_tweet_is_one_post_across_runs(state):
    root = tweet("first", T0)
    first = root["data"]["id"]
    edit = tweet("second", T0 + 1)
    second = edit["data"]["id"]
    edit["data"]["edit_history_tweet_ids"] = [first, second]
    assert [event.text for event in link(state, x_records(root, edit), x_v2.parse)] == ["first"]

    shared = tweet("RT", T0 + 2, retweeted=second)
    delete = {"data": {"delete": {"tweet": {"id": second}, "event_at": iso(T0 + 3)}}}
    expected = {(first, shared["data"]["id"], "retweet", first), (first, first, "delete", None)}
    assert links(link(state, x_records(shared, delete), x_v2.parse)) == expected


def test_an_included_tweet_is_sent_once_and_again_only_with_its_counts(state):
    root = tweet("flood", T0)
    shares = [tweet("RT", T0 + 1, [root], retweeted=root["data"]["id"]) for _ in range(2)]
    sent = link(state, x_records(*shares, root, root), x_v2.parse, languages=["en"])
    assert [(event.kind, event.followers) for event in sent] == [("post", None), *[("retweet", 12)] * 2, ("post", 12)]


def test_posts_that_quote_each_other_cause_no_endless_loop(state):
    lines = [tweet("", T0, id=own, conversation_id=own, quoted=other) for own, other in ("12", "21", "31")]
    assert [(event.cascade, event.id) for event in link(state, x_records(*lines), x_v2.parse)] == [
        ("2", "1"),
        ("2", "3"),
    ]


def test_only_a_commit_moves_the_cursor_and_never_back(state):
    with open_index(state, "feed", "topic") as index:
        index.begin(50)
    with open_index(state, "feed", "topic") as index:
        index.begin(60)
        assert index.resumes_at == 50
        index.commit(20)
        index.commit(10)
        Linker(index, CascadeFilter()).link([Event(cascade="r", id="a", kind="reply", time=1)], Parsed())
    with open_index(state, "feed", "topic") as index:
        assert (index.resumes_at, index.get("a")) == (20, None)
    assert rows(state, "waiting") == 0


def test_a_state_that_is_not_this_feeds_is_refused_and_left_alone(state, tmp_path):
    def refused(path, cause, topic="topic"):
        with pytest.raises(RumorwatchError, match=cause), open_index(path, "feed", topic):
            pass

    with open_index(state, "feed", "topic"):
        refused(state, "another ingest is using it")
    assert state.stat().st_mode & 0o777 == 0o600
    refused(state, "the state of feed into topic", "other")
    with closing(sqlite3.connect(state)) as database:
        database.execute("PRAGMA user_version = 3")
    refused(state, "version 3")
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE verdicts (cascade)")
    refused(tmp_path / "other.db", "not the state of a feed")
    (tmp_path / "notes.txt").write_text("my notes\n" * 100)
    refused(tmp_path / "notes.txt", "not a database")
    assert (tmp_path / "notes.txt").read_text() == "my notes\n" * 100


@pytest.mark.parametrize("version", [1, 2])
def test_a_feed_resumes_from_a_stored_state_of_each_format(state, version):
    """It has the wanted root 1, whose edit is 2, and its reply 3; the unwanted root 4; and 6, which waits for 5."""
    shutil.copy(Path(__file__).parents[1] / "stored" / f"feed-{version}" / "state.db", state)
    with open_index(state, "feed", "topic") as index:
        assert index.resumes_at == T0 * SECOND
    lines = [tweet("RT", T0, id=f"1{shared}", retweeted=shared) for shared in "234"]
    lines.append(tweet("flood", T0, id="5", conversation_id="5"))
    sent = link(state, x_records(*lines), x_v2.parse, keywords=["flood"])
    assert [(event.cascade, event.id) for event in sent] == [("1", "12"), ("1", "13"), ("5", "5"), ("5", "6")]
