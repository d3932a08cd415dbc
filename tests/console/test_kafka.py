"""The console on a real Kafka."""

import json
import re
import shlex
import time

import msgspec
from playwright.sync_api import expect

from consoles import Console, browsing, judge, score
from feed_server import FeedServer, Ingest
from harness import REPO, Cluster, eventually, free_ports, keyed
from rumorwatch.stream.wire import RUN_HEADER, Record, score_records
from streams import HOUR, post, reply

expect.set_options(timeout=60_000)


def sent_labels(cluster):
    return [(record.key, record.value) for record in cluster.read(cluster.topics.labels)]


def test_a_cascade_goes_from_the_feed_to_a_verdict_that_changes_the_live_f1(broker, tmp_path):
    (line,) = re.findall(r"^\./run console --broker \S+(.*)", (REPO / "docs/console.md").read_text(), re.MULTILINE)
    with Cluster(broker, None, tmp_path) as cluster, FeedServer() as feed:
        cluster.create_topics()
        began = time.time() - 2 * HOUR
        dam = feed.post("alice", "The dam above the old town has burst", at=began)
        doubt = feed.reply("bob", "That photo is years old", dam, at=began + 60)
        feed.repost("carol", doubt, at=began + 120)
        cluster.start(1, "--quiet-after", "1s")
        with (
            Ingest(cluster, "bluesky", "--url", feed.jetstream_url, "--since", "3h"),
            Console(tmp_path, *cluster.arguments, *shlex.split(line, comments=True)) as console,
            browsing(console) as page,
        ):
            expect(page.locator("#rows li")).to_contain_text(["at 1h"])
            expect(page.locator("#post")).to_contain_text("The dam above the old town has burst")
            expect(page.locator("#moment")).to_contain_text("3 posts")
            expect(page.locator("#why")).to_contain_text("Root text")
            expect(page.locator("#why .caveat")).to_have_count(0)

            sharks = feed.post("dan", "Sharks swim in the mall")
            for number in range(40):
                feed.repost(f"fan{number}", sharks)
            feed.delete(doubt)
            expect(page.locator("#rows li").first).to_contain_text(re.compile(r"no score.*Sharks.*\+40 in 1h"))
            expect(page.locator("#sheet")).not_to_contain_text("years old")
            eventually(lambda: not any(b"years old" in file.read_bytes() for file in tmp_path.glob("*.reviews.*")))

            predicted = console.get("cascade", id=dam)["row"]["predicted"]
            wrong = "true" if predicted != "true" else "false"
            for label, f1 in [(wrong, 0), (predicted, 1)]:
                judge(page, label[0])
                expect(page.locator("#post")).to_contain_text("Sharks")
                page.click("#to-feedback")
                expect(page.locator("[data-window='1h'] [data-figure=macro_f1]")).to_have_text(f"{f1:.2f}")
                expect(page.locator("#feedback")).to_contain_text("Reviewed cascades only")
                assert console.metrics()["rumorwatch_reviewed_macro_f1 reviewed 1h"] == f1
                eventually(lambda: not console.get("status")["unsent"])
                page.click("#to-queue")
                expect(page.locator("#queue")).to_be_visible()
                page.keyboard.press("z")
                expect(page.locator("#post")).to_contain_text("The dam")
                eventually(lambda: not console.get("status")["unsent"])
        sent = [(key.decode(), json.loads(value)["label"]) for key, value in sent_labels(cluster)]
        assert list(dict.fromkeys(sent)) == [(dam, wrong), (dam, None), (dam, predicted)]


def test_bad_records_replays_an_absent_broker_and_a_kill_lose_no_data(cluster, tmp_path):
    cluster.create_topics()
    topics, now = cluster.topics, time.time()
    of_run = Record(None, msgspec.json.encode(post("replayed")), [(RUN_HEADER, b"run1")])
    events = [post("a", now), post("b", now), post(7, now), reply("a", 1, now), post("ahead", now + 48 * HOUR)]
    cluster.send([(0, Record(None, b"{broken")), (0, Record(None, None)), (0, of_run), *keyed(events)])
    scores = [score("a", revision=1, false=0.9), score("a", false=0.1), score("b", run="run1", false=0.9)]
    scores += [score("b", false=7.0), msgspec.structs.replace(score("b"), window="soon")]
    cluster.send([(0, Record(b"k", b"[]")), *((0, Record(*one)) for one in score_records(scores))], topic=topics.scores)
    labels = [b'{"cascade": "b", "label": "maybe"}', b'{"cascade": "b"}', b"\xff", b'{"cascade": 7, "label": "true"}']
    cluster.send([(0, Record(b"7", label)) for label in labels], topic=topics.labels)

    def queue(console):
        return {row["cascade"]: (row["size"], row["risk"]) for row in console.get("queue", state="all")["rows"]}

    with Console(tmp_path, *cluster.arguments, "--model", cluster.model) as console:
        eventually(lambda: console.get("status")["unusable"] == 9)
        eventually(lambda: queue(console) == {"a": (2, 0.9), "b": (1, None), "7": (1, None)})
        assert console.labels() == {"7": "true"}
        assert f"{topics.labels}, partition 0, offset 1: Object missing" in console.log.read_text()

    nobody = f"127.0.0.1:{free_ports(1)[0]}"
    with Console(tmp_path, "--broker", nobody, "--prefix", topics.prefix, "--model", cluster.model) as console:
        console.post("review", cascades=["a"], label="false", note="an old photo")
        assert console.metrics()["rumorwatch_console_unsent_verdicts"] == 1
        assert "no Kafka broker answers" in eventually(lambda: console.get("status")["problem"])

    cluster.send([(0, Record(b"7", None))], topic=topics.labels)
    with (
        Console(tmp_path, *cluster.arguments, "--model", cluster.model) as console,
        Console(tmp_path, *cluster.arguments, "--model", cluster.model, "--run", "run1") as other,
    ):
        eventually(lambda: console.labels() == {"a": "false"} and not console.get("status")["unsent"])
        assert [json.loads(value)["note"] for key, value in sent_labels(cluster) if key == b"a"] == ["an old photo"]
        assert console.get("status")["unusable"] == 0
        eventually(lambda: queue(other) == {"replayed": (1, None), "b": (0, 0.9)})
        eventually(lambda: other.get("feedback")["verdicts"] == {"false": 1})
        console.stop()
