"""PHEME and RumourEval, whose threads are folders."""

import shutil

import pytest

from layouts import Read, as_lines, thread, tweet, write
from rumorwatch import api
from streams import T0

RUMORS, OTHERS = "all/fire-all-rnr-threads/rumours", "all/flood-all-rnr-threads/non-rumours"


def pheme9():
    replies = [tweet(11, 5, 10, text="R&amp;D"), tweet(12, 9, 11), tweet(13, 20, 999), tweet(14, 30), tweet(10, 0)]
    return (
        thread(RUMORS, tweet(10, 0, answers=9, user=7), replies)
        | thread(RUMORS, tweet(20, 100))
        | thread(RUMORS, tweet(30, 200))
        | thread(OTHERS, tweet(40, 300), [tweet(41, 301, 40)])
        | {
            f"{RUMORS}/10/structure.json": {"10": {"11": {"12": [], "15": []}}, "13": []},
            f"{RUMORS}/10/annotation.json": {"is_rumour": "rumour", "misinformation": "1"},
            f"{RUMORS}/20/annotation.json": {"is_rumour": "rumour", "misinformation": 0, "true": "1"},
            f"{RUMORS}/30/annotation.json": {"is_rumour": "rumour", "misinformation": "0"},
            f"{OTHERS}/40/annotation.json": {"is_rumour": "unclear"},
            f"{RUMORS}/10/reactions/._11.json": b"\x00\x05\x16\x07",
            f"{RUMORS}/.DS_Store": b"\x00",
        }
    )


def test_pheme_gives_trees_labels_and_events_as_groups(tmp_path):
    read = Read(write(tmp_path, pheme9()))
    assert read.labels == {
        "10": ("false", "fire"),
        "20": ("true", "fire"),
        "30": ("unverified", "fire"),
        "40": ("non-rumor", "flood"),
    }
    assert [read.shape[id] for id in ("10", "12", "14")] == [
        ("10", "post", None, 0),
        ("10", "reply", "11", 9),
        ("10", "reply", "10", 30),
    ]
    root = read.by_id["10"]
    assert (read.by_id["11"].text, root.author, root.followers, root.followees) == ("R&D", "7", 70, 7)
    found = api.inspect(tmp_path)
    assert vars(found.records) == {"total": 11, "used": 8, "repaired": 2, "skipped": 1, "rejected": 0}
    assert (found.repairs["repeats"], found.repairs["orphans"]) == (1, 1)


@pytest.mark.parametrize(
    ("folder", "cascades"), [("all/fire-all-rnr-threads", "10 20 30"), (OTHERS, "40"), (f"{RUMORS}/20", "20")]
)
def test_a_sub_folder_keeps_its_labels_and_groups(tmp_path, monkeypatch, folder, cascades):
    whole = Read(write(tmp_path, pheme9())).labels
    monkeypatch.chdir(tmp_path / folder)
    assert Read(".").labels == {cascade: whole[cascade] for cascade in cascades.split()}


def test_the_release_of_five_events_knows_only_rumor_or_not(tmp_path):
    folders = ("source-tweet", "reactions")
    files = thread("fire/rumours", tweet(1, 0), [tweet(2, 1, 1)], folders)
    read = Read(write(tmp_path, files | thread("fire/non-rumours", tweet(3, 0), [], folders)))
    assert read.labels == {"1": ("rumor", "fire"), "3": ("non-rumor", "fire")}
    assert len(read.events) == 3


@pytest.mark.parametrize(
    ("file", "content", "cascades", "labels", "events"),
    [
        ("10/reactions/12.json", '{"id": 12, "text": "cut', 4, 4, 8),
        ("10/reactions/12.json", "", 4, 4, 8),
        ("10/reactions/12.json", "[" * 100_000, 4, 4, 8),
        ("10/reactions/12.json", tweet(12, 0, created_at="yesterday"), 4, 4, 8),
        ("10/structure.json", "{“10”: []}", 4, 4, 9),
        ("20/annotation.json", b"\xff", 4, 3, 9),
        ("20/annotation.json", None, 4, 3, 9),
        ("20/source-tweets/20.json", "{}", 3, 3, 8),
        ("20/source-tweets/20.json", None, 3, 3, 8),
    ],
    ids=range(9),
)
def test_a_corrupt_file_costs_only_itself_and_is_named(tmp_path, caplog, file, content, cascades, labels, events):
    write(tmp_path, pheme9() | {f"{RUMORS}/{file}": content})
    if content is None:
        (tmp_path / RUMORS / file).unlink()
    rejections = api.Rejections()
    found = api.inspect(api.open_source(tmp_path, rejections))
    assert (found.cascades, sum(found.labels.values()), found.events) == (cascades, labels, events)
    assert rejections.count == 1
    assert f"rumours/{file[:2] if content is None else file}: " in caplog.text


def test_the_schemes_retweets_follow_who_follows_whom(tmp_path):
    source, path = tweet(1, 0, user=100), "threads/en/fire"
    retweets = [tweet(id, after, user=id, retweeted_status=source) for id, after in [(4, 30), (2, 10), (3, 20), (5, 5)]]
    files = thread(path, source, [tweet(6, 25, 1, user=6)]) | {
        f"{path}/1/annotation.json": {"is_rumour": "rumour", "misinformation": 0, "true": 1},
        f"{path}/1/retweets.json": as_lines(retweets),
        f"{path}/1/who-follows-whom.dat": "4\t2\n4\t3\n4\t100\n4\t6\n3\t2\n5\t4\n",
    }
    read = Read(write(tmp_path, files))
    assert {id: read.shape[id][1:3] for id in "2345"} == {
        "2": ("retweet", "1"),
        "3": ("retweet", "2"),
        "4": ("retweet", "3"),
        "5": ("retweet", "1"),
    }
    assert (read.labels, read.by_id["2"].text, read.rejected) == ({"1": ("true", "fire")}, None, 0)


@pytest.mark.parametrize("remnant", ["structure.json", "annotation.json", "source-tweets/2.json"])
def test_a_remnant_of_a_schemes_thread_is_reported_and_costs_only_itself(tmp_path, remnant):
    files = thread("en/fire", tweet(1, 0)) | {"en/fire/1/annotation.json": {"true": 1}, f"en/fire/2/{remnant}": "{}"}
    read = Read(write(tmp_path, files))
    assert (list(read.shape), read.labels["1"]) == (["1"], ("true", "fire"))
    assert read.rejected


EVAL_FOLDERS = ("source-tweet", "replies")


def reddit(path):
    root = {"id": "abc", "title": "Is it so?", "selftext": "A &amp; B", "created_utc": T0, "author": "ann"}
    gone = {"id": "c1", "parent_id": "t3_abc", "body": "[removed]", "author": "[deleted]", "created_utc": T0 + 60}
    return {
        f"{path}/abc/source-tweet/abc.json": {"kind": "Listing", "data": {"children": [{"kind": "t3", "data": root}]}},
        f"{path}/abc/replies/c1.json": {"kind": "t1", "data": gone | {"replies": ""}},
        f"{path}/abc/replies/c2.json": {"kind": "more", "data": {"id": "c2", "parent_id": "t1_c1", "children": ["c2"]}},
    }


def test_rumoureval_2019_is_read_with_its_parts_in_archives_and_the_test_key_beside_them(tmp_path):
    training = thread("twitter-english/fire", tweet(1, 0), [tweet(2, 5, 1)], EVAL_FOLDERS) | reddit("reddit-dev-data")
    training["train-key.json"] = {"subtaskaenglish": {"1": "support"}, "subtaskbenglish": {"1": "true"}}
    training["dev-key.json"] = {"subtaskbenglish": {"abc": "unverified"}}
    test = thread("twitter-en-test-data/storm", tweet(3, 0), [], EVAL_FOLDERS)
    download = write(tmp_path / "rumoureval2019", {"final-eval-key.json": {"subtaskbenglish": {"3": "false"}}})
    for name, files in {"rumoureval-2019-training-data": training, "rumoureval-2019-test-data": test}.items():
        write(tmp_path / name, files)
        shutil.make_archive(download / name, "zip", tmp_path, name)

    read = Read(shutil.make_archive(tmp_path / "all", "bztar", tmp_path, "rumoureval2019"))
    assert read.labels == {"1": ("true", "fire"), "abc": ("unverified", None), "3": ("false", "storm")}
    assert read.source.splits == {"rumoureval2019": [{"1": "train", "abc": "dev", "3": "test"}]}
    assert [read.shape[id] for id in ("c1", "c2")] == [("abc", "reply", "abc", 60), ("abc", "reply", "c1", None)]
    assert [(read.by_id[id].text, read.by_id[id].author) for id in ("abc", "c1")] == [
        ("Is it so?\n\nA & B", "ann"),
        (None, None),
    ]
    assert Read(download / "rumoureval-2019-test-data.zip").labels == {"3": ("false", "storm")}
    assert Read(tmp_path / "rumoureval-2019-training-data/twitter-english/fire").labels == {"1": ("true", "fire")}


def test_rumoureval_2017_has_flat_keys_and_a_test_part_with_no_events(tmp_path):
    files = thread("semeval2017-task8-dataset/rumoureval-data/fire", tweet(1, 0), [tweet(2, 5, 1)], EVAL_FOLDERS)
    files |= thread("semeval2017-task8-test-data", tweet(3, 0), [tweet(4, 5, 3)], EVAL_FOLDERS)
    files["semeval2017-task8-dataset/traindev/rumoureval-subtaskA-train.json"] = {"1": "support"}
    files["semeval2017-task8-dataset/traindev/rumoureval-subtaskB-train.json"] = {"1": "unverified"}
    read = Read(write(tmp_path, files | {"subtaskb.json": {"3": "false"}}))
    assert read.labels == {"1": ("unverified", "fire"), "3": ("false", None)}
    assert read.source.splits == {"rumoureval2017": [{"1": "train", "3": "test"}]}
