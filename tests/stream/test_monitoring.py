"""The alert rules, the dashboard and their page, against a real Prometheus that scrapes a real worker."""

import json
import math
import os
import re
import shutil
import subprocess
import time
import urllib.request
from urllib.error import HTTPError
from urllib.parse import urlencode

import pytest
import yaml

from harness import REPO, eventually, free_ports, keyed
from rumorwatch.events import Event
from rumorwatch.stream.wire import Record

FOLDER = REPO / "deploy/prometheus"
PAGE = (REPO / "docs/monitoring.md").read_text()
RULES = [rule for group in yaml.safe_load((FOLDER / "rules.yml").read_text())["groups"] for rule in group["rules"]]
ALERTS = [rule["alert"] for rule in RULES if "alert" in rule]
PANELS = json.loads((REPO / "deploy/grafana/dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel.get("targets", ())]
SELECTOR = re.compile(r"(?<!:)\b(?:up|(?:rumorwatch|process)_\w+)\b(?:\{[^}]*\})?")


def program(name):
    if not (path := shutil.which(name) or shutil.which(name, path=REPO / ".cache/prometheus")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}; run deploy/fetch-prometheus")
    return path


def promtool(*arguments, **options):
    done = subprocess.run([program("promtool"), *arguments], cwd=FOLDER, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def get(port, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}{path}", timeout=30) as answer:
        return answer.read().decode()


class Prometheus:
    """A Prometheus server with our configuration, but with shorter intervals and one fixed target."""

    def __init__(self, folder, target_port):
        config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(FOLDER / name) for name in config["rule_files"]]
        (job,) = config["scrape_configs"]
        del job["dns_sd_configs"]
        job["static_configs"] = [{"targets": [f"127.0.0.1:{target_port}"]}]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        (self._port,) = free_ports(1)
        self._process = subprocess.Popen(
            [program("prometheus"), "--config.file=prometheus.yml", f"--web.listen-address=127.0.0.1:{self._port}"],
            cwd=folder,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def is_ready(self):
        assert self._process.poll() is None
        try:
            return get(self._port, "/-/ready")
        except OSError:
            return False

    def ask(self, endpoint, **parameters):
        try:
            return json.loads(get(self._port, f"/api/v1/{endpoint}?{urlencode(parameters)}"))["data"]
        except HTTPError as error:
            pytest.fail(f"{parameters}: {error.read().decode()}")

    def values(self, query):
        """The query's values, without the NaN that a quantile or a mean of nothing gives."""
        query = query.replace("$job", "rumorwatch").replace("$__rate_interval", "5m")
        values = (float(series["value"][1]) for series in self.ask("query", query=query)["result"])
        return [value for value in values if not math.isnan(value)]


def cascades_past_their_first_window():
    began = time.time() - 3700
    for cascade in map(str, range(8)):
        yield Event(cascade=cascade, id=cascade, kind="post", time=began)
        yield Event(cascade=cascade, id=f"{cascade}-1", parent=cascade, kind="retweet", time=began + 1)


def test_the_rules_and_the_dashboard_work_on_a_real_scrape(cluster, tmp_path):
    worker = cluster.launch("--alert-risk", 0, "--quiet-after", "1s")
    with Prometheus(tmp_path, worker.port) as prometheus:
        eventually(prometheus.is_ready)
        eventually(lambda: worker.metrics()["rumorwatch_ready"] and prometheus.values("rumorwatch_ready == 1"), 120)
        cluster.send([*keyed(cascades_past_their_first_window()), (0, Record(None, b"{"))])
        eventually(lambda: prometheus.values("sum(rumorwatch_alerts_total) == 8"))
        try:
            eventually(lambda: all(map(prometheus.values, QUERIES)), 20)
        finally:
            assert [query for query in QUERIES if not prometheus.values(query)] == []

        # A misspelt name or label value is no error to Prometheus, only an alert that never fires.
        selectors = {
            found for text in [*QUERIES, *(rule["expr"] for rule in RULES)] for found in SELECTOR.findall(text)
        }
        assert [selector for selector in selectors if not prometheus.values(selector)] == []
        assert {rule["health"] for group in prometheus.ask("rules")["groups"] for rule in group["rules"]} == {"ok"}
        assert prometheus.values("ALERTS{alertstate='firing'}") == []
        eventually(lambda: prometheus.values("ALERTS{alertname='RumorwatchManyRejected', job='rumorwatch'}"))
        own = prometheus.ask("series", **{"match[]": "{__name__=~'rumorwatch_.*'}"})

    exposed = get(worker.port, "/metrics")
    promtool("check", "metrics", input=exposed)
    labels = {}
    for name in re.findall(r"^# TYPE (rumorwatch_\w+)", exposed, re.MULTILINE):
        found = {label for series in own if series["__name__"] in (name, f"{name}_count") for label in series}
        labels[name] = found - {"__name__", "job", "instance"}
    labels["rumorwatch_standby_lag_records"].add("partition")  # a lone worker has no standby, and so no series
    table = re.findall(r"^\| `(rumorwatch_\w+)(?:\{(.*?)\})?` \|", PAGE, re.MULTILINE)
    assert {name: set(re.findall(r"\w+", listed)) for name, listed in table} == labels


@pytest.mark.broker
def test_promtool_accepts_the_configuration_and_the_rules():
    promtool("check", "config", "prometheus.yml")


@pytest.mark.broker
def test_the_rules_pass_their_unit_tests():
    promtool("test", "rules", "rules.test.yml")


def test_each_alert_has_a_case_that_fires_and_one_that_does_not():
    tests = yaml.safe_load((FOLDER / "rules.test.yml").read_text())["tests"]
    cases = {(case["alertname"], bool(case.get("exp_alerts"))) for test in tests for case in test["alert_rule_test"]}
    assert cases == {(alert, fires) for alert in ALERTS for fires in (True, False)}


def test_each_alert_has_a_section_that_says_what_to_do():
    assert re.findall(r"^### (Rumorwatch\w+)$", PAGE, re.MULTILINE) == ALERTS


def test_no_panel_mixes_a_shadow_with_the_live_workers():
    assert [found for query in QUERIES for found in SELECTOR.findall(query) if 'job="$job"' not in found] == []
