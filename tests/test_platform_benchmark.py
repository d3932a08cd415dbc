"""The traffic, the check and the tables of benchmarks/whole_platform.py."""

import re
from collections import Counter
from itertools import pairwise

import msgspec
import numpy as np
import pytest

from platform_run import report
from platform_run.checking import ScoreCheck, faults
from platform_run.posts import Texts
from platform_run.traffic import Traffic
from rumorwatch import api

START_S = 1_767_783_600.25


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("posts"), np.random.default_rng(0)
    for name, words in [("bluesky.txt", 20), ("tweets.txt", 5)]:
        posts = (" ".join(map(str, random.integers(1000, 10_000, words))) for _ in range(500))
        (folder / name).write_text("\n".join(posts))
    return Texts(folder)


def events_of(traffic):
    return [event for chunk in traffic.chunks() for event in chunk.events]


@pytest.fixture(scope="module")
def events(texts):
    return events_of(Traffic(texts, START_S, hours=6, rate=1))


def test_the_traffic_has_its_rate_and_its_mix_and_is_seeded(texts, events):
    assert {later.time - earlier.time for earlier, later in pairwise(events)} == {1}
    shares = {kind: count / (6 * 3600) for kind, count in Counter(event.kind for event in events).items()}
    assert shares == pytest.approx({"retweet": 1 / 2, "post": 3 / 8, "reply": 1 / 8}, abs=0.01)
    assert events == events_of(Traffic(texts, START_S, hours=6, rate=1))


def test_each_event_has_an_id_of_its_own_and_follows_a_parent_in_its_cascade(events):
    cascades = {}
    for event in events:
        assert re.fullmatch(r"at://(did:plc:[a-z2-7]{24})/app\.bsky\.feed\.(re)?post/[a-z2-7]{13}", event.id)
        assert event.id not in cascades
        assert event.cascade == (event.id if event.kind == "post" else cascades[event.parent])
        cascades[event.id] = event.cascade
    assert {event.kind for event in events if event.parent not in (None, event.cascade)} == {"reply", "retweet"}


def test_most_roots_stay_alone_and_a_few_grow_large(events):
    sizes = np.array(list(Counter(event.cascade for event in events).values()))
    assert np.mean(sizes == 1) > 0.75
    assert sizes.max() > 50 * sizes.mean()


def test_texts_are_distinct_and_as_long_as_blueskys(events):
    texts = [event.text for event in events if event.kind != "retweet"]
    assert len(set(texts)) > 0.999 * len(texts)
    assert np.mean([len(text) for text in texts]) == pytest.approx(99, abs=2)


@pytest.mark.parametrize(
    ("spoil", "complaints"),
    [
        (lambda scores: scores, []),
        (lambda scores: [*scores, msgspec.structs.replace(scores[0], revision=1)], []),
        (lambda scores: scores[1:], ["are due", "1 sampled scores differ"]),
        (lambda scores: [msgspec.structs.replace(scores[0], size=0), *scores[1:]], ["1 sampled scores differ"]),
    ],
    ids=["right", "repeated", "missing", "wrong"],
)
def test_the_check_finds_a_missing_or_wrong_score(texts, spoil, complaints):
    traffic = Traffic(texts, START_S, hours=2, rate=0.01)
    events, check = events_of(traffic), ScoreCheck(traffic)
    scores = spoil(sorted(api.score(events), key=lambda score: score.as_of))
    check.note(list(map(msgspec.json.encode, scores)), {event.cascade for event in events})
    found = faults(check.compare(events, START_S + 2 * 3600) | {"rejected": 0})
    assert len(found) == len(complaints)
    assert all(complaint in fault for complaint, fault in zip(complaints, found, strict=True))


def test_sizing_scales_a_run_to_five_days_and_to_all_windows():
    events = 120 * 72 * 3600
    backlog = {"events": events, "scores": events * 9 / 16, "cascades": 1, "cpu_s": events / 8000, "wall_s": 1}
    backlog |= {"peak_memory_bytes": 2**30, "peak_disk_bytes": 400 * events, "disk_bytes": 1, "interruptions": 0}
    backlog |= {"changelog_bytes": 200 * events, "scores_bytes": 100 * backlog["scores"]}
    due = dict.fromkeys(["1h", "24h", "72h"], 1)
    results = {
        "hardware": {"cores": 2, "cpu": "a CPU", "memory_gib": 8},
        "backlog": backlog,
        "live": {"core_share": 0.1, "delay_sum_s": 1, "scores_within_s": {"1.0": 2, "+Inf": 2}},
        "check": {"due": due, "scored": due, "compared": 1, "largest_compared": 1, "different": 0, "rejected": 0},
    }
    sections = report.sections(results)
    assert "| 120 | 1 | 1.0 GiB | 21 GB | 10 GB | 1.2 GB |" in sections["sizing"]
    assert "| 10,000 | 5 | 5.0 GiB | 1.7 TB | 864 GB | 97 GB |" in sections["sizing"]
    assert "recovery" not in sections
