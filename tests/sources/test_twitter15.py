import random
from collections import Counter
from itertools import chain

import pytest

from rumorwatch import api
from rumorwatch.sources.history import History

POSTED = 1_420_000_000
TWEET = str((POSTED * 1000 - 1_288_834_974_657) << 22)


def edge(parent, child):
    return f"{[str(part) for part in parent]}->{[str(part) for part in child]}"


ROOT, AUTHOR = ("ROOT", "ROOT", 0.0), (1, TWEET, 0.0)
A, B, C, D = (2, TWEET, 1.0), (3, TWEET, 2.5), (4, 99, 3.0), (5, TWEET, -2.0)


def write_set(folder, lines, newline="\n"):
    (folder / "tree").mkdir(parents=True, exist_ok=True)
    (folder / "tree" / f"{TWEET}.txt").write_bytes(newline.join([*lines, ""]).encode())
    (folder / "tree" / f"._{TWEET}.txt").write_bytes(b"\x00\x05")
    (folder / "label.txt").write_text(f"false:{TWEET}\n")
    (folder / "source_tweets.txt").write_text(f"{TWEET}\tsharks in the mall URL\n")
    return folder


def read(folder, rejections=None):
    events = chain.from_iterable(History(api.open_source(folder, rejections)).read())
    return {event.author: (event.kind, event.parent, event.time.timestamp() - POSTED) for event in events}


@pytest.mark.parametrize("seed", range(5))
def test_a_dirty_tree_reads_the_same_in_any_order(tmp_path, seed):
    pairs = [(ROOT, AUTHOR), (AUTHOR, A), (AUTHOR, A), (A, A), (B, A), (A, B), (AUTHOR, C), (B, C), (C, AUTHOR), (A, D)]
    random.Random(seed).shuffle(pairs)
    assert read(write_set(tmp_path, [edge(*pair) for pair in pairs], "\r\n")) == {
        "1": ("post", None, 0),
        "2": ("retweet", TWEET, 60),
        "3": ("retweet", f"{TWEET}-2", 150),
        "4": ("reply", f"{TWEET}-3", 180),
        "5": ("retweet", f"{TWEET}-2", 0),
    }


def test_a_root_line_that_names_an_earlier_tweet_still_gives_the_labelled_cascade(tmp_path):
    earlier = (1, 77, -30.0)
    source = api.open_source(write_set(tmp_path, [edge(earlier, A), edge(ROOT, earlier)]))
    root, retweet = next(source.read())
    assert (root.id, root.time, root.text, retweet.parent) == (TWEET, POSTED, "sharks in the mall URL", TWEET)
    assert source.labels == {TWEET: api.Label("false", None)}


def test_a_broken_line_or_tree_costs_only_itself(tmp_path, caplog):
    write_set(tmp_path, [edge(ROOT, AUTHOR), "['1', '2'", edge(AUTHOR, A)])
    (tmp_path / "tree" / "5.txt").write_text(edge(A, B))
    rejections = api.Rejections()
    assert len(read(tmp_path, rejections)) == rejections.count == 2
    assert f"{TWEET}.txt:2: not an edge" in caplog.text
    assert "5.txt: the tree has no ROOT line" in caplog.text


def test_events_are_groups_when_their_file_is_present_or_named(tmp_path):
    folder = write_set(tmp_path / "twitter15", [edge(ROOT, AUTHOR)])
    (tmp_path / "Twitter15_label_All.txt").write_text(f"false\tsharks\t{TWEET}\t1\n")
    (tmp_path / "mine.txt").write_text(f"false\tmall\t{TWEET}\n")
    assert api.open_source(tmp_path).labels[TWEET].group == "sharks"
    assert api.open_source(folder, groups=tmp_path / "mine.txt").labels[TWEET].group == "mall"
    with pytest.raises(api.RumorwatchError, match="column 3"):
        api.open_source(folder, groups=folder / "label.txt")


def test_the_real_sets_have_their_published_sizes(twitter):
    for name, cascades, nodes, groups in [("twitter15", 1490, 599_196, 298), ("twitter16", 818, 347_828, 182)]:
        rejections = api.Rejections()
        source = api.open_source(twitter / name, rejections)
        sizes = [tree.size for tree in api.features(source, ["all"], iterations=0)]
        assert (len(sizes), sum(sizes), rejections.count) == (cascades, nodes, 0)
        assert len({label.group for label in source.labels.values()}) == groups
        assert len(Counter(label.name for label in source.labels.values())) == 4
    assert len(api.open_source(twitter.parent).labels) == 1490 + 818 - 169


def test_accuracy_at_one_hour_with_events_apart_is_near_that_of_the_untuned_baseline(twitter15):
    (found,) = api.evaluate(twitter15, windows=["1h"], detector="wl").windows
    # The baseline has .376 and chance is .25. The posting date alone has .548, so far above means a leak.
    assert 0.33 < found.accuracy < 0.45
    assert found.controls["date_only"].accuracy > 0.5
