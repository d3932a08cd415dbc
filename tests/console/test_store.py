"""The console's store: what goes in, the queue that comes out, and what leaves it."""

import random
import re
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from consoles import decide, fill, score
from harness import REPO
from rumorwatch import api
from rumorwatch.console import cascade, intake, queue, reviews, verdicts
from rumorwatch.console.feedback import feedback
from rumorwatch.console.grouping import group_stories
from rumorwatch.console.records import TopicRecords
from rumorwatch.console.retention import Retention, expire, forget_unreviewed
from rumorwatch.console.store import open_store
from rumorwatch.console.verdicts import Verdict
from rumorwatch.console.why import why
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.stream.wire import score_records
from rumorwatch.windows import SECOND, UNITS
from streams import HOUR, T0, dirty_stream, post, reply

DAM = "The dam above the old town has burst, and the water is rising"


@pytest.fixture(scope="module")
def packaged():
    return api.Model.load()


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "store.sqlite", "tests") as store:
        yield store


def read(store, job, *arguments):
    with store.reading() as db:
        return job(db, *arguments)


def write(store, job, *arguments):
    with store.writing() as db:
        return job(db, *arguments)


def listed(store, **filters):
    return [row.cascade for row in read(store, queue.page, queue.Filters(**filters)).rows]


def burst(name, size, time=T0):
    return [post(name, time), *(reply(name, f"r{number}", time + 1) for number in range(size - 1))]


def test_growth_raises_a_cascades_rank_for_an_hour_even_before_its_first_score(store, packaged):
    events = [
        *burst("risky", 1),
        *burst("calm", 1),
        *burst("calm but growing", 31),
        *burst("new", 61),
        *burst("lone", 1),
    ]
    scores = [score("risky", false=0.9), score("calm", false=0.3), score("calm but growing", false=0.2)]
    fill(store, packaged, [*events, reply("rootless", "r", T0)], scores, now=T0 + 60)
    assert listed(store) == ["new", "risky", "calm but growing", "calm", "lone"]
    assert listed(store, offset=1, limit=2) == ["risky", "calm but growing"]
    fill(store, packaged, events, now=T0 + HOUR)
    assert read(store, cascade.describe, "new").row.growth == 60
    fill(store, packaged, now=T0 + HOUR + 1)
    assert listed(store)[:3] == ["risky", "calm", "calm but growing"]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, "b a d"),
        ({"window": "1h"}, "a b"),
        ({"window": "none"}, "d"),
        ({"predicted": "false"}, "b"),
        ({"predicted": "false", "window": "1h"}, "a"),
        ({"min_size": 2}, "a"),
        ({"state": "reviewed"}, "c"),
        ({"state": "false"}, ""),
        ({"state": "all", "order": "size", "limit": 1}, "a"),
        ({"search": "STRASSE closed"}, "a"),
        ({"search": "地震"}, "b"),
        ({"search": "ann"}, "d"),
        ({"search": "%"}, ""),
        ({"search": "mayor", "state": "all"}, "c"),
    ],
)
def test_the_queue_lists_what_its_filters_select(store, packaged, filters, expected):
    roots = [post("a", text="Closed: Hauptstraße"), post("b", text="今天地震了"), post("c"), post("d", author="Ann")]
    scores = [score("a", "24h", false=0.2), score("a", false=0.8), score("b", false=0.1), score("b", "24h", false=0.7)]
    fill(store, packaged, [*roots, reply("a", 1, T0)], scores, now=T0 + 2 * HOUR)
    write(store, decide, ["c"], "true", "The Mayor confirms it")
    assert listed(store, **filters) == expected.split()


def test_a_story_has_one_row_and_a_later_retelling_shows_its_verdict(store, packaged):
    roots = [post("a", text=DAM), post("b", text=f"RT @ann: {DAM}!"), post("c", text="Sharks swim in the mall")]
    fill(store, packaged, [*roots, post("d"), post("e")], [score("b", false=0.9), score("c", false=0.5)])
    assert (group_stories(store), group_stories(store)) == (5, 0)
    assert listed(store) == ["b", "c", "e", "d"]
    assert [read(store, queue.page, queue.Filters(grouped=way)).total for way in (True, False)] == [4, 5]

    fill(store, packaged, [post("f", text=f"Breaking: {DAM}")], a="false", b="false")
    group_stories(store)
    found = read(store, cascade.describe, "f")
    assert (found.row.story_label, sorted(other.cascade for other in found.story)) == ("false", ["a", "b"])


@pytest.mark.parametrize("seed", range(5))
def test_a_tree_equals_the_engines_in_any_order_of_arrival(tmp_path, packaged, seed):
    events, trees = dirty_stream(seed), []
    source = api.Source("events", {}, lambda: iter([events]))
    expected = {one.cascade: one for one in api.features(source, ["all"], attributes=True)}
    for number, order in enumerate([events, events[::-1] + events]):
        with open_store(tmp_path / f"{number}.sqlite", "tests") as store:
            fill(store, packaged, order)
            trees.append({name: read(store, cascade.tree, name) for name in expected})
    assert trees[0] == trees[1]
    for name, tree in trees[0].items():

        def depth(node, parents=tree.parents):
            return node and 1 + depth(parents[node])

        assert len(tree.ids) == expected[name].size
        assert max(map(depth, range(len(tree.ids)))) == expected[name].attributes["depth"]


def test_undo_goes_back_step_by_step_and_spares_a_later_verdict_of_someone_else(store, packaged):
    fill(store, packaged, [post("a"), post("b")])

    def state():
        return {one.cascade: (one.label, one.note) for one in read(store, verdicts.find, "label NOT NULL")}

    first = write(store, decide, ["a", "b"], "false", "old photo")
    second = write(store, decide, ["a"], "true")
    write(store, verdicts.receive, [Verdict("b", "unverified", wall_clock() / SECOND + 60)])
    write(store, reviews.undo, second)
    assert state() == {"a": ("false", "old photo"), "b": ("unverified", "")}
    assert write(store, reviews.undo, first) == ["a"]
    assert state() == {"b": ("unverified", "")}
    assert write(store, reviews.undo, first) == ["a"]
    with pytest.raises(api.RumorwatchError, match="more than a day old"):
        write(store, reviews.undo, "unknown")
    with pytest.raises(api.RumorwatchError, match="no cascade 'c'"):
        write(store, decide, ["b", "c"], "true")
    assert state() == {"b": ("unverified", "")}
    write(store, decide, ["b"], "true")
    assert state() == {"b": ("true", "")}


def test_a_review_replaces_only_what_its_page_had_seen_and_counts_once(store, packaged):
    fill(store, packaged, [post("a"), post("b"), post("c")])
    anns = reviews.Review(["a"], "false", "old photo")
    saved = write(store, reviews.review, anns, "Ann")
    for cascades in (["a"], ["b", "a"]):
        with pytest.raises(reviews.ConflictError) as caught:
            write(store, reviews.review, reviews.Review(cascades, "true"), "Bob")
        assert caught.value.found == {"a": saved.verdict}
    assert read(store, verdicts.find, "TRUE") == [saved.verdict]

    assert write(store, reviews.review, anns, "Ann") == saved
    bobs = write(store, reviews.review, reviews.Review(["a"], "true", seen=saved.verdict), "Bob")
    with pytest.raises(api.RumorwatchError, match="Bob has changed that verdict"):
        write(store, reviews.undo, saved.review)
    write(store, reviews.undo, bobs.review)
    write(store, reviews.undo, saved.review)
    assert write(store, reviews.review, anns, "Ann").verdict is None


def test_a_label_and_a_note_keep_their_authors(store, packaged):
    def after(cascades, *decision):
        write(store, decide, cascades, *decision)
        found = read(store, verdicts.current, cascades[-1])
        return found.label, found.reviewer, found.note, found.noted_by

    fill(store, packaged, [post("a"), post("b")])
    write(store, verdicts.receive, [Verdict("a", "rumor", reviewer="Ann")])
    assert after(["a"], "rumor", "no source", "Bob") == ("rumor", "Ann", "no source", "Bob")
    assert after(["a"], "false", "no source", "Cy") == ("false", "Cy", "no source", "Bob")
    assert after(["a", "b"], "false", "no source", "Di") == ("false", "Di", "no source", "Bob")
    assert after(["a"], "false", "an old photo", "Cy") == ("false", "Cy", "an old photo", None)


def test_a_label_may_have_a_null_note_and_reviewer(store):
    found = TopicRecords(Topics("p"), None, now=wall_clock(), keep=0)
    value = b'{"cascade": "a", "label": "false", "note": null, "reviewer": null}'
    found.read("p.labels", [SimpleNamespace(value=value, timestamp=1000)])
    write(store, verdicts.receive, found.verdicts)
    assert [(one.label, one.note, one.reviewer) for one in read(store, verdicts.find, "TRUE")] == [("false", "", "")]


def test_a_withdrawn_verdict_comes_back_whole_after_a_replay_has_restarted(store, packaged):
    fill(store, packaged, [post("a", text=DAM)], [score("a", false=0.9)], a="false")
    withdrawal = write(store, decide, ["a"], None)
    forget_unreviewed(store)
    write(store, reviews.undo, withdrawal)
    assert re.search(rf'\na,false,.*,1,1h,0.900,"{DAM}"', api.reviews_csv(store.path).decode())


def test_a_version_1_verdict_without_its_cascade_is_exported_and_repaired(tmp_path):
    path = shutil.copy(REPO / "tests/stored/console-1/reviews.sqlite", tmp_path / "store.sqlite")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE cascades SET label = NULL")
        db.execute("INSERT INTO verdicts VALUES ('lost', 'true', '', 'Ann', 1, 0, NULL)")
    assert re.findall(r"\n(\w+),(\w+),", api.reviews_csv(path).decode()) == [("lost", "true"), ("a", "false")]
    with open_store(path, "the topics of rumorwatch") as store:
        assert [read(store, cascade.describe, name).row.label for name in ("lost", "a")] == ["true", "false"]


def test_a_verdict_that_changes_while_being_sent_is_sent_again_and_its_echo_changes_nothing(store, packaged):
    fill(store, packaged, [post("a"), post("b")], a="true", b="true")
    sent = read(store, verdicts.unsent)
    fill(store, packaged, a=None)
    write(store, verdicts.mark_sent, sent)
    write(store, verdicts.receive, sent)
    assert [(one.cascade, one.label) for one in read(store, verdicts.unsent)] == [("a", None)]
    assert listed(store) == ["a"]


def test_a_deleted_post_leaves_the_files_and_the_exports(store, packaged, tmp_path):
    def bytes_in(*paths):
        return b"".join(path.read_bytes() for path in paths).lower()

    secret = {"text": "a regretted remark " * 500, "author": "regretful"}
    events = [post("c", **secret), reply("c", "a", T0 + 1, **secret), reply("c", "kept", T0 + 2, "a", text="innocent")]
    fill(store, packaged, events, c="false")
    store.truncate_wal()
    fill(store, packaged, [reply("c", "logged", T0 + 3, **secret)])
    files = [store.path, tmp_path / "store.sqlite-wal"]
    assert all(b"regret" in bytes_in(file) for file in files)

    fill(store, packaged, [reply("c", id, T0 + 9, kind="delete") for id in ("c", "a", "logged", "late")])
    fill(store, packaged, [*events, reply("c", "late", T0 + 4, **secret)])
    store.truncate_wal()
    api.export_reviews(store.path, tmp_path / "folder")
    assert b"regret" not in bytes_in(*files, *(tmp_path / "folder").iterdir()) + api.reviews_csv(store.path)
    assert b"innocent" in bytes_in(tmp_path / "folder/events.jsonl")
    tree = read(store, cascade.tree, "c")
    assert (tree.parents, sorted(tree.deleted)) == ([-1, 0, 1, 0, 0], [0, 1, 3, 4])


def test_no_stale_copy_stays_in_a_busy_file_and_freed_room_is_used_again(store, packaged):
    rng = random.Random(0)
    roots = [post(str(rng.random()), text=f"<{number}> " + "y" * rng.randrange(300)) for number in range(4000)]

    def left():
        store.truncate_wal()
        return {int(number) for number in re.findall(rb"<(\d+)> ", store.path.read_bytes())}

    def count_slots():
        return read(store, lambda db: db.execute("SELECT count(*) FROM slots").fetchone()[0])

    fill(store, packaged, roots, **{root.id: "true" for root in roots[:1000]})
    expire(store, Retention(), wall_clock() + 15 * UNITS["d"])
    assert left() == set(range(1000))
    before = count_slots()
    fill(store, packaged, roots[1000:])
    assert count_slots() == before
    fill(store, packaged, [reply(root.id, root.id, T0 + 1, kind="delete") for root in roots[::2]])
    assert left() == set(range(1, 4000, 2))


def test_unreviewed_cascades_expire_first_and_verdicts_and_their_scores_never_do(store, packaged):
    events = [post("open", text="fleeting"), post("done", text="lasting"), reply("orphan", 1, T0, text="fleeting")]
    fill(store, packaged, events, [score("open", false=0.9), score("done", false=0.9)], done="false")

    def after(days):
        expire(store, Retention(), wall_clock() + days * UNITS["d"])
        store.truncate_wal()
        return listed(store, state="all"), [
            word for word in (b"fleeting", b"lasting") if word in store.path.read_bytes()
        ]

    assert after(13) == (["done", "open"], [b"fleeting", b"lasting"])
    assert after(15) == (["done"], [b"lasting"])
    assert after(366) == (["done"], [])
    assert read(store, feedback).windows[0].figures.accuracy == 1


def test_only_the_model_and_the_posts_that_gave_a_score_explain_it_without_a_caveat(store, packaged):
    events = [post("c", text=DAM), reply("c", "a", T0 + 1, text="This is fake, a hoax")]
    source = api.Source("events", {}, lambda: iter([events]))
    given = list(api.score(source, packaged.adjusted(["1h"], base_rate=0.4)))
    fill(store, packaged, events, [*given, score("c", "24h", false=0.5)])
    found = why(store, packaged, "c", "1h")
    assert (found.caveat, found.explanation.score.risk) == (None, pytest.approx(given[0].risk))
    found = why(store, packaged, "c", "24h")
    assert found.explanation is None
    assert "by the model other" in found.caveat
    fill(store, packaged, [reply("c", "late", T0 + 2)])
    assert "not quite those that were scored" in why(store, packaged, "c", "1h").caveat


def test_a_new_console_skips_scores_that_it_would_not_have_kept():
    found = TopicRecords(Topics("p"), None, now=20 * UNITS["d"], keep=14 * UNITS["d"])
    written = [
        SimpleNamespace(value=score_records([score(f"day {day}")])[0][1], timestamp=day * 86_400_000) for day in (5, 7)
    ]
    found.read("p.scores", written)
    assert [one.cascade for one in found.scores] == ["day 7"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_store_opens_and_a_later_one_is_refused(tmp_path, version):
    path = tmp_path / "store.sqlite"
    shutil.copy(REPO / f"tests/stored/console-{version}/reviews.sqlite", path)
    assert b"\na,false,story a,old," in api.reviews_csv(path)
    with open_store(path, "the topics of rumorwatch") as store:
        assert listed(store, state="all", grouped=False) == ["a", "b"]
        assert [(one.cascade, one.label, one.note) for one in read(store, verdicts.unsent)] == [("a", "false", "old")]
        assert [event.text for event in read(store, intake.stored_events, "a")] == [DAM, None, None]
        assert read(store, feedback).windows[0].figures.accuracy == 1
        assert write(store, reviews.undo, read(store, lambda db: db.execute("SELECT * FROM replaced").fetchone()[0]))
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(api.RumorwatchError, match=r"format version 3.*upgrade rumorwatch"):
        api.reviews_csv(path)


def test_a_store_that_is_busy_or_of_something_else_is_refused_and_left_alone(store, tmp_path):
    (tmp_path / "notes.txt").write_text("not a database, and worth keeping")
    with closing(sqlite3.connect(tmp_path / "foreign")) as db:
        db.execute("CREATE TABLE theirs (one)")
    with open_store(tmp_path / "other", "another prefix"):
        pass
    for name, cause in [
        ("store.sqlite", "another console is using it"),
        ("notes.txt", "not a database"),
        ("foreign", "not a console's store"),
        ("other", "holds another prefix"),
        (".", "is a folder"),
    ]:
        with pytest.raises(api.RumorwatchError, match=cause), open_store(tmp_path / name, "tests"):
            pass
    assert "worth keeping" in (tmp_path / "notes.txt").read_text()
    assert store.path.stat().st_mode & 0o077 == 0
