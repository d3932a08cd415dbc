"""The published sets, from their archives, against the counts of their publishers and of their files."""

import json
import re
import tarfile
from collections import Counter

import pytest

from layouts import Read
from rumorwatch import api

SETS = {
    "pheme9": ({"non-rumor": 4023, "true": 1067, "false": 638, "unverified": 697}, 9),
    "pheme_rumour_scheme": ({"true": 137, "false": 62, "unverified": 98}, 8),
    "rumoureval2019": ({"true": 154, "false": 98, "unverified": 113}, 9),
    "weibo_ced": ({"false": 1262, "non-rumor": 1476}, 0),
    "fakenewsnet_hpn": ({"false": 350 + 2987, "true": 276 + 5660}, 1),
    "twitter15_16": ({"non-rumor": 579, "true": 579, "false": 575, "unverified": 406}, 0),
    "twitter15_16_replies": ({"non-rumor": 205, "true": 207, "false": 205, "unverified": 201}, 0),
}
# What marks one record, in the files whose names match.
RECORDS = {
    r"/(source-tweets?|reactions|replies|original-microblog)/": rb"\A.",
    r"retweets\.json$|/tree/|\.jsonl$": rb"(?m)^.",
    r"-repost/": rb'"mid":',
    r"nx_network_data/": rb'"tweet_id":',
    r"data\.csv$": rb"(?m)^\d+,",
}


def count_records(path):
    total = 0
    with tarfile.open(path, "r|*") as archive:
        for member in archive:
            for name, mark in RECORDS.items():
                if member.isfile() and re.search(name, member.name):
                    total += len(re.findall(mark, archive.extractfile(member).read()))
    return total


@pytest.mark.parametrize("name", SETS)
def test_counts_match_and_every_record_is_accounted_for(published, name):
    rejections = api.Rejections()
    found = api.inspect(api.open_source(published(name), rejections))
    labels, groups = SETS[name]
    assert (found.labels, found.cascades, len(found.groups)) == (labels, sum(labels.values()), groups)
    only_named = found.skipped.get("ids in structure.json that have no file", 0)
    assert (found.records.total - only_named, rejections.count) == (count_records(published(name)), 0)
    if name == "pheme9":
        assert (found.repairs["repeats"], found.repairs["orphans"]) == (772, 1498)


@pytest.mark.parametrize("name", SETS)
def test_replay_trains_on_each_set_and_measures_the_rest(published, name):
    report = api.replay(published(name), windows=["all" if "replies" in name else "1h"], detector="wl")
    (result,) = report.results
    assert 0.03 < result.cascades / sum(SETS[name][0].values()) < 0.45
    assert len({max(score.rumor_class.values()) for score in report.scores}) > 1


def test_twitter15_and_the_reply_texts_bring_their_published_splits(twitter):
    replies = api.open_source(twitter.parent.parent / "twitter15_16_replies")
    assert replies.labels == api.open_source(twitter / "twitter16").labels
    assert list(replies.splits) == ["twitter16-folds", "twitter16-events-apart"]
    splits = api.open_source(twitter / "twitter15").splits
    assert [Counter(fold.values()) for fold in splits["twitter15-folds"]] == [{"train": 1194, "test": 296}] * 5
    assert Counter(splits["twitter15-events-apart"][0].values()) == {"train": 1004, "dev": 149, "test": 337}


def test_jetstream_accounts_for_its_152_events(published):
    found = api.inspect(published("bluesky_jetstream"))
    assert (found.records.total, found.records.rejected, found.skipped["likes"]) == (152, 0, 105)


def test_a_page_of_x_and_its_flattened_form_give_the_same_cascades(published, tmp_path):
    with tarfile.open(published("x_api_v2")) as archive:
        archive.extractall(tmp_path, filter="data")
    page, flat = (next(tmp_path.rglob(name)) for name in ("noflat.jsonl", "flat.jsonl"))
    assert Read(page).shape == Read(flat).shape
    assert {tweet["id"] for tweet in json.loads(page.read_text())["data"]} <= Read(page).shape.keys()
    assert Read(tmp_path).rejected == 1  # the stream's last line is cut
