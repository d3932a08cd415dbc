"""Runs the real console and a real browser on loopback, and fills stores without either."""

import json
import os
import re
import secrets
import shutil
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from harness import COMMAND, Service, eventually
from rumorwatch.console import intake, reviews, verdicts
from rumorwatch.events import Score, as_datetime
from rumorwatch.windows import SECOND, parse_duration
from streams import T0


class Console(Service):
    """A command that serves the console, in a folder and on a free port. It is killed on exit."""

    def __init__(self, folder, *arguments, env=None, command=(*COMMAND, "console")):
        self.log = folder / f"console-{secrets.token_hex(4)}.log"
        with self.log.open("w") as output:
            command = [*command, *map(str, arguments), "--port", "0"]
            env = os.environ | (env or {})
            self.process = subprocess.Popen(command, stdout=output, stderr=output, cwd=folder, env=env)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log.read_text())
        assert "Traceback" not in self.log.read_text()

    @property
    def url(self):
        def announced():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"the console is at (http://127\.0\.0\.1:\d+/)", self.log.read_text())

        return eventually(announced, 200)[1]

    def request(self, path, body=None, headers=None):
        """The status, the headers and the text."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            answer = opener.open(urllib.request.Request(self.url + path, body, headers or {}), timeout=100)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            return answer.status, answer.headers, answer.read().decode()

    def get(self, name, **query):
        status, _, text = self.request(f"api/{name}?{urllib.parse.urlencode(query)}")
        assert status == 200, text
        return json.loads(text)

    def post(self, name, **body):
        status, _, text = self.request(f"api/{name}", json.dumps(body).encode(), {"Content-Type": "application/json"})
        assert status == 200, text
        return json.loads(text)

    def labels(self):
        return {row["cascade"]: row["label"] for row in self.get("queue", state="reviewed", grouped=False)["rows"]}

    def metrics(self):
        """Returns each metric's value, keyed by its name followed by its label values in the order of their names."""
        samples = [s for family in text_string_to_metric_families(self.request("metrics")[2]) for s in family.samples]
        return {" ".join([s.name, *(s.labels[name] for name in sorted(s.labels))]): s.value for s in samples}

    def wait_for(self, state):
        eventually(lambda: self.get("status")["state"] == state, 200)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def session(browser, console, **settings):
    """Opens the console in an isolated browser context. The page must raise no error and contact no other host."""
    with browser.new_context(viewport={"width": 1400, "height": 900}, **settings) as context:
        page, requested, errors = context.new_page(), [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
        address = console.url
        page.goto(address)
        yield page
        assert not errors
        assert all(url.startswith(address) for url in requested)


@contextmanager
def browsing(console, **settings):
    with chromium() as browser, session(browser, console, **settings) as page:
        yield page


def judge(page, keys):
    """Types the keys once the page accepts verdicts. It refuses them briefly after moving to a new cascade."""
    expect(page.locator("#labels button").first).to_be_enabled()
    page.keyboard.type(keys)


def shows(page, cascade):
    expect(page.locator("#sheet[aria-busy=false] #post")).to_contain_text(f"id {cascade}")


def hold(page, name):
    """Keeps the page's requests of this name from reaching the console. Returns the list that collects them."""
    held = []
    page.route(f"**/api/{name}*", lambda route: held.append(route))
    return held


def score(cascade, window="1h", revision=0, model="other", run=None, **odds):
    """The probability that is not given goes to `non-rumor`."""
    as_of = as_datetime(T0 + parse_duration(window) / SECOND)
    return Score(cascade, window, revision, as_of, 1, None, {"non-rumor": 1 - sum(odds.values()), **odds}, model, run)


def fill(store, model, events=(), scores=(), now=None, **labels):
    """`now` is in Unix seconds, and the keywords are simulated verdicts by cascade."""
    with store.writing() as db:
        if now:
            intake.advance(db, now * SECOND)
        intake.add_events(store, db, list(events))
        intake.add_scores(db, list(scores), model)
        for cascade, label in labels.items():
            decide(db, [cascade], label)


def decide(db, cascades, label, note="", reviewer="Ann"):
    """Reviews cascades as someone who has seen their current verdict. Returns the review's id."""
    return reviews.review(db, reviews.Review(cascades, label, note, verdicts.current(db, cascades[0])), reviewer).review
