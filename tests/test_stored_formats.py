"""What a release has stored must open in every later one. Never regenerate the files in stored/."""

import json
from pathlib import Path

import pytest

from rumorwatch import api
from rumorwatch.models.manifest import FORMAT_VERSION
from rumorwatch.windows import END_OF_TIME
from states import MemoryStore, Owner
from streams import HOUR, T0, post, reply

STORED = Path(__file__).parent / "stored" / "version-1"
# The state holds all but the last two of these, and cascade c's 1h window has had its first score.
EVENTS = [
    post("c"),
    reply("c", "a", T0 + 1),
    reply("c", "b", T0 + 2 * HOUR, "a"),
    reply("orphan", "a", T0 + 1),
    reply("c", "late", T0 + 2, "a"),
    post("orphan"),
]
# The state in version-3/ and version-4/, which is of version 2, and that in state-3/ hold all but the last of these.
WORDED = [
    post("c", text="@someone Word1 https://example.org unseen"),
    reply("c", "a", T0 + 1, text="hoax", author="liar1"),
    reply("c", "a", T0 + 2 * HOUR, kind="delete"),
    reply("c", "b", T0 + 30 * HOUR, text="confirmed"),
]


def stored_state(folder):
    entries = json.loads((folder / "state.json").read_text())
    return MemoryStore({key.encode(): bytes.fromhex(value) for key, value in entries.items()})


def carried_on(store, model, events):
    """The scores that follow when a worker takes the state over, reads these events, and closes every window."""
    owner = Owner(model, store=store)
    owner.step(events)
    owner.settle(END_OF_TIME)
    return owner.scores


@pytest.fixture
def scores():
    source = api.Source("events", {}, lambda: iter([EVENTS]))
    return {(score.cascade, score.window): score for score in api.score(source, STORED / "model")}


def test_a_version_1_model_gives_the_scores_it_gave(scores):
    expected = json.loads((STORED / "veracity.json").read_text())
    assert {" ".join(key): score.veracity for key, score in scores.items()} == pytest.approx(expected)


def test_version_1_state_carries_on(scores):
    model = api.Model.load(STORED / "model")
    resumed = carried_on(stored_state(STORED), model, EVENTS[-2:])

    scores["c", "1h"].revision = 1
    assert {(score.cascade, score.window): score for score in resumed} == scores


@pytest.mark.parametrize("name", ["shape", "attributes-linear", "wl-linear", "attribute-depth"])
def test_a_version_2_model_gives_the_scores_it_gave(name):
    folder = STORED.with_name("version-2")
    scores = api.score(folder / "events.jsonl", folder / name)
    expected = json.loads((folder / "veracity.json").read_text())[name]
    assert {score.cascade: score.veracity for score in scores} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("version", "name", "state"), [(3, "semantic", "version-3"), (4, "fused", "version-4"), (4, "fused", "state-3")]
)
def test_a_model_that_reads_text_and_its_state_give_the_scores_they_gave(version, name, state):
    folder = STORED.with_name(f"version-{version}")
    model, expected = api.Model.load(folder / name), json.loads((folder / "veracity.json").read_text())
    resumed = carried_on(stored_state(STORED.with_name(state)), model, WORDED[-1:])
    for scores in (resumed, api.score(api.Source("events", {}, lambda: iter([WORDED])), model)):
        assert {score.window: score.veracity for score in scores} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "manifest", sorted(STORED.parent.glob("version-*/*/manifest.json")), ids=lambda p: p.parent.name
)
def test_a_stored_model_is_saved_in_the_current_version_and_scores_the_same(manifest, tmp_path):
    stored = api.Model.load(manifest.parent)
    stored.save(tmp_path)
    again = api.Model.load(tmp_path)
    assert again.manifest.format_version == FORMAT_VERSION
    assert (again.id == stored.id) == (stored.manifest.format_version > 1)  # version 1 laid its weights out otherwise
    assert (again.manifest.seen, again.manifest.details) == (stored.manifest.seen, stored.manifest.details)
    events = [*WORDED, post("counted", followers=3, followees=9)]
    before, after = ([score.rumor_class for score in api.score(events, model)] for model in (stored, again))
    assert before == after


@pytest.mark.parametrize("name", ["wl", "fused", "semantic"])
def test_a_version_5_model_gives_the_scores_it_gave(name):
    folder = STORED.with_name("version-5")
    expected = json.loads((folder / "veracity.json").read_text())[name]
    assert {score.window: score.veracity for score in api.score(WORDED, folder / name)} == pytest.approx(
        expected, abs=1e-5
    )
