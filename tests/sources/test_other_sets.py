"""Weibo CED, FakeNewsNet, the Twitter16 reply texts and the Vosoughi CSV."""

import random
from datetime import UTC, datetime

import msgspec
import pytest

from layouts import Read, snowflake, write
from rumorwatch import api
from streams import T0  # 2023-11-15 06:13:20 in China


def repost(mid, date, parent=""):
    return {"kids": [], "uid": "u" + mid, "parent": parent, "text": "", "mid": mid, "date": date}


def ced(folder):
    user = {"followers": 5, "friends": 6}
    rumor = {"text": "鲨鱼", "time": "Wed Nov 15 06:13:20 +0800 2023", "user": "empty", "reposts": 4}
    reposts = [
        repost("a", "2023-11-15 06:14:20"),
        repost("a", "2023-11-15 09:00:00"),
        repost("b", "01月02日 08:00", "a"),
    ]
    return write(
        folder,
        {
            "original-microblog/0_yB_77.json": rumor,
            "original-microblog/1_zC_88.json": {"text": "天气", "time": T0, "user": user, "likes": 9},
            "rumor-repost/0_yB_77.json": [*reposts, repost("c", "11月15日 07:13")],
            "non-rumor-repost/1_zC_88.json": [],
        },
    )


def test_ced_reads_chinas_time_and_copies_nothing_that_tells_the_label(tmp_path):
    read = Read(ced(tmp_path))
    assert read.labels == {"yB": ("false", None), "zC": ("non-rumor", None)}
    assert [read.shape[id] for id in "ac"] == [("yB", "retweet", "yB", 60), ("yB", "retweet", "yB", 3580)]
    assert (read.by_id["b"].time, read.by_id["b"].parent) == (datetime(2024, 1, 2, tzinfo=UTC), "a")
    rumor, other = (msgspec.to_builtins(read.by_id[id]) for id in ("yB", "zC"))
    assert rumor.keys() == other.keys() == {"cascade", "id", "kind", "time", "author", "text"}
    assert (rumor["time"], rumor["author"]) == (other["time"], "77")


@pytest.mark.parametrize(
    ("folder", "events"), [("rumor-repost", 4), ("non-rumor-repost", 1), ("original-microblog", 5)]
)
def test_a_folder_of_ced_finds_the_rest_beside_it(tmp_path, folder, events):
    read = Read(ced(tmp_path) / folder)
    assert (len(read.events), len(read.labels), read.rejected) == (events, 1 + (events == 5), 0)


def test_a_broken_repost_costs_only_itself(tmp_path, caplog):
    reposts = [repost("x", "just now"), {"date": "2023-11-15 06:14:20"}, repost("y", "2023-11-15 06:14:20")]
    read = Read(write(ced(tmp_path), {"non-rumor-repost/1_zC_88.json": reposts}))
    assert (len(read.events), read.rejected) == (6, 2)
    assert "1_zC_88.json: repost 1: " in caplog.text


def node(type, id, after, *children):
    time = None if after is None else T0 + after
    return {"type": type, "tweet_id": id, "id": 1, "user": 5, "time": time, "bot_score": 0.9, "children": children}


def test_a_news_item_takes_the_time_of_its_earliest_post(tmp_path):
    graph = node(1, "politifact1", None, node(2, 10, 500, node(3, 11, 600), node(4, 12, None)), node(2, 2**60 + 1, 70))
    files = {
        "politifact_fake/politifact1.json": graph,
        "gossipcop_real/gossipcop-2.json": node(1, "", None, node(2, 20, 0)),
    }
    read = Read(write(tmp_path, files))
    assert read.labels == {"politifact1": ("false", None), "gossipcop-2": ("true", None)}
    assert [read.shape[id][1:] for id in ("politifact1", str(2**60 + 1), "11", "12")] == [
        ("post", None, 70),
        ("quote", "politifact1", 70),
        ("retweet", "10", 600),
        ("reply", "10", None),
    ]
    assert read.by_id["politifact1"].author is None


def test_a_retweet_of_a_news_item_takes_the_time_in_its_id(tmp_path):
    late, older_than_snowflakes = node(3, snowflake(T0 + 90), 90 + 7 * 3600), node(3, 29_000_000_000, 95)
    graph = node(1, "", None, node(2, snowflake(T0), 0, late, older_than_snowflakes))
    read = Read(write(tmp_path, {"politifact_fake/politifact1.json": graph}))
    assert [after for _, kind, _, after in read.shape.values() if kind == "retweet"] == [90, 95]


def test_an_item_published_under_both_labels_stays_on_one_side_of_a_split(tmp_path):
    files = {f"politifact_{label}/politifact1.json": node(1, "", None, node(2, 20, 0)) for label in ("fake", "real")}
    assert Read(write(tmp_path, files)).labels == {
        "politifact1": ("false", "politifact1"),
        "politifact1-real": ("true", "politifact1"),
    }


def test_replies_with_no_time_enter_only_the_window_all_even_after_convert(tmp_path):
    root = snowflake(T0)
    rows = [
        "source_id,tweet_id,parent_idx,self_idx,num_parent,max_seq_len,text,veracity",
        f'{root},{root},None,1,2,9,"sharks , in the mall",non-rumor',
        f"{root},{root}_1,1,2,2,9,source ?,non-rumor",
        f"{root},{root}_2,2,3,2,9,None,non-rumor",
    ]
    files = {"twitter16/data.csv": "\n".join(rows), "Twitter16_label_All.txt": f"non-rumor\tsharks\t{root}\n"}
    files["data/Twitter16/Twitter16_eventsep.dev"] = f"1\t{root}\tsharks\tnon-rumor\n"
    source = write(tmp_path / "set", files) / "twitter16"
    api.convert(source, tmp_path / "out")
    for path in (source, tmp_path / "out"):
        read = Read(path)
        assert read.labels == {root: ("non-rumor", "sharks")}
        assert read.source.splits == {"twitter16-events-apart": [{root: "dev"}]}
        assert (read.shape[f"{root}_2"], read.by_id[f"{root}_2"].text) == ((root, "reply", f"{root}_1", None), "None")
        assert {tree.window: tree.size for tree in api.features(path, ["3650d", "all"])} == {"3650d": 1, "all": 3}


VOSOUGHI = """\
tid,veracity,cascade_id,rumor_id,rumor_category,parent_tid,tweet_date,user_account_age,user_verified,\
user_followers,user_followees,user_engagement,cascade_root_tid,was_retweeted
2,FALSE,0,7,Politics,1,2023-11-14 22:14:20,None,None,None,None,0.5,123456789012345678,0
1,FALSE,0,7,Politics,-1,2023-11-14 22:13:20,100,False,30,40,0.5,123456789012345678,1
3,TRUE,1,8,Science,-1,2023-11-14 22:13:21,100,True,1,2,0.5,3,0
4,MIXED,2,8,Science,-1,2023-11-14 22:13:22,100,True,1,2,0.5,4,0
"""


@pytest.mark.parametrize("name", ["", "raw_data_anon.csv"])
def test_the_vosoughi_csv_has_rumors_as_groups(tmp_path, name):
    read = Read(write(tmp_path, {"raw_data_anon.csv": VOSOUGHI, "emotions_anon.csv": "tweet_id,joy\n1,0\n"}) / name)
    assert read.labels == {"1": ("false", "7"), "3": ("true", "8"), "4": ("unverified", "8")}
    assert [read.shape[id] for id in "12"] == [("1", "post", None, 0), ("1", "retweet", "1", 60)]
    assert [(read.by_id[id].followers, read.by_id[id].followees) for id in "12"] == [(30, 40), (None, None)]
    assert read.rejected == 0


@pytest.mark.slow
def test_the_papers_protocol_runs_on_the_vosoughi_csv_as_it_is(tmp_path):
    rng, rows = random.Random(0), [VOSOUGHI.splitlines()[0]]
    for cascade in range(64):
        veracity, root = ["TRUE", "FALSE", "FALSE", "MIXED"][cascade // 2 % 4], 1000 * cascade
        for node in range(599 if cascade >= 56 else 600):
            parent = root + rng.randrange(node) if node else -1
            followees = rng.choice(["None", rng.randrange(30 if veracity == "TRUE" else 900)])
            story = f"{root + node},{veracity},{cascade},{cascade // 2},Politics,{parent}"
            rows.append(f"{story},2015-01-01 10:{node // 60:02}:{node % 60:02},1,False,5,{followees},0,{root},0")
    source = write(tmp_path, {"raw_data_anon.csv": "\n".join(rows) + "\n"})
    found = api.evaluate(source, preset="paper", detector="WL-nonlin-g", split="event", repeats=1, trials=3)
    assert (found.minority, found.windows[0].classes) == ("true", {"true": 14, "false": 28})
    assert found.windows[0].minority_f1 > 0.9 > found.windows[0].controls["no_information"].minority_f1
