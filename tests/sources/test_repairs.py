"""Repairs, `inspect`, inferred paths, and sources that are too large for one shard."""

import json
import random
from collections import Counter

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
from harness import parse_lines, run, write_events
from layouts import Read, write
from rumorwatch import api
from rumorwatch.sources import history, shards, spill_file
from streams import HOUR, T0, dirty_stream, post, reply

WINDOWS = ["10s", "50s", "all"]


def in_memory(events, size=1000):
    return api.Source("events", {}, lambda: (events[start : start + size] for start in range(0, len(events), size)))


def trees(source):
    return {(tree.cascade, tree.window): (tree.size, tree.wl) for tree in api.features(source, WINDOWS)}


@given(st.integers())
def test_inspect_counts_what_a_plain_reading_of_the_rules_gives(seed):
    events = dirty_stream(seed)
    nodes = [event for event in events if event.kind != "delete"]
    kept = {}
    for event in sorted(nodes, key=lambda e: (e.time, reference.key(e.parent or e.cascade))):
        kept.setdefault((event.cascade, event.id), event)
    whole = {c: tree for c in ("c0", "c1", "c2") if (tree := reference.window_tree(events, c, 1e9))}
    rooted = [event for event in kept.values() if event.cascade in whole and event.kind != "post"]
    moved = [event for event in rooted if whole[event.cascade][event.id] != (event.parent or event.cascade)]

    def depth(tree, node):
        return 0 if tree[node] is None else 1 + depth(tree, tree[node])

    found = api.inspect(in_memory(events), ["10s"])
    assert found.repairs == {
        "repeats": len(nodes) - len(kept),
        "times before the root": sum(event.time < kept[event.cascade, event.cascade].time for event in rooted),
        "orphans": sum(event.parent not in whole[event.cascade] for event in moved),
        "on cycles": sum(event.parent in whole[event.cascade] for event in moved),
    }
    assert (found.cascades, found.records.total) == (len(whole), len(events))
    assert found.records.skipped == len(kept) - len(rooted) - len(whole)
    assert found.sizes.get("max") == max(map(len, whole.values()), default=None)
    assert found.depths.get("max") == max((depth(tree, node) for tree in whole.values() for node in tree), default=None)
    early = sum(len(reference.window_tree(events, cascade, 10)) for cascade in whole)
    assert found.windows["10s"] == early / max(1, sum(map(len, whole.values())))


@given(st.integers(), st.integers(1, 40))
def test_convert_changes_no_tree_however_the_source_is_ordered_and_sharded(tmp_path_factory, seed, shard_rows):
    events, folder = dirty_stream(seed, cascades=8), tmp_path_factory.mktemp("dealt")
    expected = trees(in_memory(events))
    api.convert(in_memory(events), folder / "whole")
    random.Random(seed).shuffle(events)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shards, "MAX_ROWS", shard_rows)
        patch.setattr(shards, "BUCKETS", 4)
        patch.setattr(history, "LINES_PER_CHUNK", 3)
        patch.setattr(spill_file, "IN_MEMORY_BYTES", 100)
        assert trees(in_memory(events, 5)) == expected
        api.convert(in_memory(events, 5), folder / "dealt")
    assert trees(folder / "dealt") == expected

    whole, dealt = ((folder / name / "events.jsonl").read_text().splitlines() for name in ("whole", "dealt"))
    assert sorted(whole) == sorted(dealt)
    times = [json.loads(line)["time"] for line in dealt]
    assert times == sorted(times)
    repairs = api.inspect(folder / "dealt").repairs
    assert repairs["repeats"] == repairs["times before the root"] == 0


def test_a_model_does_not_depend_on_how_its_source_was_sharded(monkeypatch):
    source = api.simulate(80, seed=3)
    whole = api.train(source, windows=["1h"], root_encoder="static").id
    monkeypatch.setattr(shards, "MAX_ROWS", 500)
    assert api.train(source, windows=["1h"], root_encoder="static").id == whole


@pytest.mark.slow
def test_replay_and_score_agree_on_replies_with_no_time(simulated, model, tmp_path):
    events = [post("c"), reply("c", "a", T0 + HOUR), reply("c", "b", None, "a"), post("d", T0 + 30 * 24 * HOUR)]
    path, whole = (
        write_events(tmp_path / "e.jsonl", events),
        api.train(simulated, windows=["1h", "all"], root_encoder="static"),
    )
    scores = list(api.score(path, whole))
    assert [(s.window, s.size, s.as_of.timestamp() - T0) for s in scores[:2]] == [("1h", 2, HOUR), ("all", 3, HOUR)]
    assert api.replay(path, whole, speed=1e7).scores == scores
    live = run("score", "-", "--model", model, input=path.read_text())
    assert parse_lines(live.stdout) == parse_lines(run("score", path, "--model", model).stdout)
    assert "replies with no time" in live.stderr


@pytest.mark.slow
def test_inspect_prints_text_or_json(unseen):
    found = json.loads(run("inspect", unseen, "--json", "--window", "1h").stdout)
    sizes = Counter(event["cascade"] for event in parse_lines((unseen / "events.jsonl").read_text()))
    assert (found["cascades"], found["events"], found["sizes"]["max"]) == (120, sizes.total(), max(sizes.values()))
    assert (sum(found["labels"].values()), len(found["groups"]), list(found["windows"])) == (120, 30, ["1h"])
    assert f"{found['windows']['1h']:.1%} of the events" in run("inspect", unseen).stdout


@given(st.integers())
def test_a_retweet_hangs_on_the_latest_earlier_one_of_a_followee(tmp_path_factory, seed):
    rng = random.Random(seed)
    follows = {(rng.randrange(8), rng.randrange(8)) for _ in range(20)}
    events, expected = [], {}
    for cascade in "cd":
        events += [post(cascade, author=0), reply(cascade, f"{cascade}-reply", T0, author=1)]
        for original in (cascade, f"{cascade}-reply"):
            times = dict(zip(range(8), rng.sample(range(1, 100), 8), strict=True))
            for user, time in times.items():
                seen = [other for other in times if (user, other) in follows and times[other] < time]
                expected[f"{original}/{user}"] = f"{original}/{max(seen, key=times.get)}" if seen else original
                events.append(reply(cascade, f"{original}/{user}", T0 + time, original, "retweet", author=user))
    rng.shuffle(events)
    pairs = "Followee;Follower\n" + "".join(f"{followee};{follower}\n" for follower, followee in follows)
    folder = write(tmp_path_factory.mktemp("follows"), {"e": msgspec.json.encode(events), "follows": pairs})
    shape = Read(folder / "e", follows=folder / "follows").shape
    assert {id: parent for id, (_, kind, parent, _) in shape.items() if kind == "retweet"} == expected


def test_a_stated_path_and_a_retweet_of_the_same_second_are_left_alone(tmp_path):
    shared = [("a", 1, "c"), ("b", 1, "c"), ("d", 2, "a"), ("e", 3, "a")]
    events = [post("c"), *(reply("c", id, T0 + after, parent, "retweet", author=id) for id, after, parent in shared)]
    write(tmp_path, {"follows": "b a\na b\ne d\n"})
    shape = Read(write_events(tmp_path / "e.jsonl", events), follows=tmp_path / "follows").shape
    assert [shape[id][2] for id, _, _ in shared] == [parent for _, _, parent in shared]
