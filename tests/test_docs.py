"""Runs the manual's examples as they are written, and follows its links."""

import csv
import os
import re
import shlex
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from consoles import Console, browsing, judge
from harness import COMMAND, REPO, eventually, free_ports, parse_lines
from manual import example, run_example, section

pytestmark = pytest.mark.slow


def test_the_python_examples_run(tmp_path):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (REPO / "docs/python.md").read_text(), re.DOTALL))
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert all(part in output for part in ("macro-F1", "rumor_class.false", "DiGraph", "minus wl", "25 posts"))
    assert (tmp_path / "curves.png").exists()


def test_the_engineers_walkthrough_ends_in_scores_and_metrics(tmp_path):
    broker_port, controller_port, worker_port = map(str, free_ports(3))
    ports = {"19092": broker_port, "6066": worker_port}
    script = re.sub(
        "|".join(ports), lambda port: ports[port[0]], example("walkthroughs.md", "A platform engineer runs a worker")
    )
    script = "trap 'kill $(jobs -p) 2>/dev/null || true; deploy/kafka stop' EXIT\n" + script
    env = {"KAFKA_PORT": broker_port, "KAFKA_CONTROLLER_PORT": controller_port, "KAFKA_DIR": "kafka"}
    env |= {"RUMORWATCH_PORT": worker_port, "no_proxy": "127.0.0.1"}
    (tmp_path / "deploy").mkdir()
    for name, command in [("run", COMMAND), ("deploy/kafka", [REPO / "deploy/kafka"])]:
        (tmp_path / name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        (tmp_path / name).chmod(0o755)
    output = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, env=os.environ | env, text=True)
    assert re.search(r"^1h +1600 ", output, re.MULTILINE)
    assert re.search(r'^rumorwatch_scores_total\{.*traffic="replay".*\} [1-9]', output, re.MULTILINE)
    assert len(parse_lines((tmp_path / "scores.jsonl").read_text())) == 3 * 1600


def test_the_researchers_walkthrough_gives_three_windows_with_controls(tmp_path):
    output = run_example("walkthroughs.md", "A researcher measures early detection", tmp_path)
    assert re.findall(r"^(\w+) +date only ", output, re.MULTILINE) == ["1h", "24h", "72h"]
    assert "of full F1" in output
    assert {"report.html", "study-depth.png"} <= {path.name for path in tmp_path.iterdir()}


def test_the_fact_checkers_walkthrough_exports_a_verdict_with_its_note(tmp_path):
    place = "walkthroughs.md", "A fact-checker reviews the queue"
    note_key, end_key, verdict_key = re.findall(r"[Pp]ress `(\w+)`", section(*place))
    spread, why, feedback, export = re.findall(r"(?<!\*)\*([\w ]+)\*(?!\*)", section(*place))
    _, *arguments = shlex.split(example(*place))
    with Console(tmp_path, *arguments, command=COMMAND) as console:
        # The demo rushes through its first eight days, and then labels each cascade once it is four days old.
        # So the test waits for the rush to end and chooses a young cascade, whose label cannot get in the way.
        rush_end = datetime(2026, 1, 9, tzinfo=UTC).timestamp()
        eventually(lambda: (console.get("status")["now"] or 0) >= rush_end, 200)
        with browsing(console) as page:
            page.set_default_timeout(60_000)
            link = page.locator("#rows li a").filter(has_text="at 1h").first.element_handle()
            cascade = link.evaluate("link => link.parentNode.dataset.cascade")
            link.click()
            expect(page.locator(f'[data-cascade="{cascade}"] [aria-current=true]')).to_be_visible(timeout=60_000)
            expect(page.locator("#spread")).to_contain_text(spread, timeout=60_000)
            expect(page.locator("#why")).to_contain_text(re.compile(f"{why}.*Root text"), timeout=60_000)

            judge(page, f"{note_key}The photo is from 2019")
            page.keyboard.press(end_key)
            judge(page, verdict_key)
            expect(page.locator("#undo")).to_be_enabled(timeout=60_000)

            page.get_by_role("link", name=feedback, exact=True).click()
            expect(page.locator("[data-window='1h'] [data-figure=macro_f1]")).to_be_visible(timeout=60_000)
            with page.expect_download() as download:
                page.get_by_role("link", name=export).click()
            with download.value.path().open(encoding="utf-8-sig") as file:
                exported = {row["cascade"]: (row["label"], row["note"]) for row in csv.DictReader(file)}
        assert exported[cascade] == ("false", "The photo is from 2019")
        console.stop()


def test_the_example_of_the_semantic_graph_runs(tmp_path):
    assert "attention" in run_example("models.md", "The Semantic Graph", tmp_path)
    assert (tmp_path / "explanation.png").exists()
