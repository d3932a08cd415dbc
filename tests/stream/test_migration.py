"""Changelogs that the workers of earlier releases wrote. Never regenerate the files in stored/."""

import itertools
import json
from pathlib import Path
from types import SimpleNamespace

import cramjam
import msgspec
import pytest

from harness import embedded, eventually, finals, parse_lines, run
from rumorwatch import api
from rumorwatch.engine.config import DEFAULT_CONFIG, EngineConfig
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.features.tags import Spec
from rumorwatch.stream.clients.admin import connect
from rumorwatch.stream.state import keys
from rumorwatch.stream.state.journal import Changes, Delta, Key, read_journal
from rumorwatch.stream.state.migration import Migration
from rumorwatch.stream.state.partition import require_compatible
from rumorwatch.stream.wire import LIVE, Record
from rumorwatch.windows import END_OF_TIME
from states import MemoryStore, Owner, features_only
from streams import HOUR, post, reply

STORED = Path(__file__).parents[1] / "stored"
WRITTEN_AT = 1799216900
LATER = [
    post("rootless", WRITTEN_AT - 4 * HOUR, text="The root comes last"),
    reply("mall", "m2", WRITTEN_AT - 2 * HOUR + 60, text="Where is that?"),
    reply("mall", "m4", WRITTEN_AT - 2 * HOUR + 70, text="This one is deleted"),
    reply("dam", "d7", WRITTEN_AT, "d1", text="Still no source"),
]


def changelog(version):
    records = json.loads((STORED / f"changelog-{version}" / "records.json").read_text())
    return [(key.encode(), value and bytes.fromhex(value)) for key, value in records]


def store_of(version):
    (store := MemoryStore()).write(changelog(version), None)
    return store


def lines(version, name):
    return parse_lines((STORED / f"changelog-{version}" / f"{name}.jsonl").read_text())


def model_of(version):
    return api.Model.load(STORED / "version-1" / "model" if version == 1 else None)


def check_finals(version, scores):
    events = [*msgspec.convert(lines(version, "events"), list[Event]), *LATER]
    scores, revisions = lines(version, "scores") + scores, {}
    for score in scores:
        key = score["cascade"], score["window"]
        assert score["revision"] > revisions.get(key, -1)
        revisions[key] = score["revision"]
    found, expected = finals(scores), embedded(events, model_of(version))
    assert found.keys() == expected.keys()
    for key, score in found.items():
        assert score["size"] == expected[key]["size"]
        assert score["rumor_class"] == pytest.approx(expected[key]["rumor_class"])


@pytest.mark.parametrize("version", [1, 2, 3])
def test_state_carries_on_whole_wherever_its_migration_is_interrupted(version):
    for done in range(len(list(Migration(store_of(version), DEFAULT_CONFIG).transactions()))):
        store = store_of(version)
        for writes in itertools.islice(Migration(store, DEFAULT_CONFIG).transactions(), done):
            store.write(writes.items(), None)
        owner = Owner(model_of(version), EngineConfig(alert_risk=0.3), store=store)
        assert not store.scan(keys.JOURNAL, 1)
        assert (owner.engine.live_cascades, owner.engine.orphans) == (4, 2)
        owner.step(LATER)
        owner.settle(END_OF_TIME)
        check_finals(version, msgspec.json.decode(msgspec.json.encode(owner.scores)))
        assert owner.engine.live_cascades == owner.engine.live_events == owner.engine.orphans == 0
        assert ("dam" in owner.alerts) <= (version == 1), "its alert was raised before"


def test_a_real_worker_with_no_options_takes_over_what_release_0_4_wrote(cluster):
    with connect(cluster.broker, cluster.topics) as admin:
        admin.create_topics(1)
    cluster.send([(0, Record(*one)) for one in changelog(3)], topic=cluster.topics.state)
    cluster.model = None
    worker = cluster.launch()
    eventually(lambda: worker.total("live_cascades"))
    entry = json.loads(run("state", "dam", *cluster.arguments).stdout)
    assert (entry["alert"], entry["windows"]["1h"]["closed"], entry["tree"]["events"]) == ("1h", True, 8)
    assert entry["thread"]["embedded"] == 5


def test_a_model_that_needs_text_refuses_cascades_that_were_stored_without_it_unless_that_is_allowed(caplog):
    record = Migration(store_of(1), DEFAULT_CONFIG).records[LIVE]
    needs_text, may_lack_it = (
        features_only(model_of(1).windows, Spec(encoding=SimpleNamespace(identity="x", is_optional=is_optional)))
        for is_optional in (False, True)
    )
    with pytest.raises(RumorwatchError, match=r"without their text.*--allow-missing-text"):
        require_compatible(record, needs_text, DEFAULT_CONFIG, False)
    require_compatible(record, needs_text, EngineConfig(allow_missing_text=True), False)
    require_compatible(record, may_lack_it, DEFAULT_CONFIG, False)
    assert caplog.text.count("scored without it") == 2


def segment(epoch, number, events, first_needed=0):
    """One delta in two pages, as version 3 stored it."""
    delta = Delta(Changes(events, b"", {}, 0, 0), [], [], 0, "", number, first_needed)
    body = bytes(cramjam.zstd.compress(msgspec.msgpack.encode(delta)))
    frame = len(body).to_bytes(8, "little") + body
    return [(Key(3, 0, "", epoch, number, page), part) for page, part in enumerate([frame[:20], frame[20:]])]


def test_a_journal_is_read_without_torn_or_overtaken_deltas_and_a_gap_is_an_error():
    def read(entries):
        return [delta.changes.events for delta in read_journal(dict(entries))[0]]

    shared, stale, right = segment(1, 0, b"shared"), segment(1, 1, b"stale"), segment(2, 1, b"right")
    assert read([*shared, *stale, *segment(1, 2, b"stale"), *right]) == [b"shared", b"right"]
    assert read([*shared, right[0]]) == read([*shared, right[1]]) == [b"shared"]
    assert read([*shared, *segment(1, 1, b"alone", first_needed=1)]) == [b"alone"]
    with pytest.raises(RumorwatchError, match="gaps"):
        read(right)
