"""The console on a SOURCE: in a real browser, and as a server."""

import base64
import json
import re
import shlex

import pytest
from playwright.sync_api import expect

from consoles import Console, browsing, judge
from harness import REPO, eventually, run, write_events
from streams import HOUR, T0, post, reply

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script> is all over the harbour"
DAM = "The dam above the old town has burst, and the water is rising"
ODD_ID = "at://did:plc:a/b#c?d=e&f %"
JSON = {"Content-Type": "application/json"}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """From largest to smallest: the odd cascade, the story about the dam, and sixty cascades without text."""
    events = [post(ODD_ID, text=MARKUP, author="<b>eve</b>"), post("dam1", text=DAM), post("dam2", text=f"Wow: {DAM}")]
    events += [reply(ODD_ID, n, T0 + 600 * n, n // 2 or None, text=f"<i>fake</i> {n}") for n in range(1, 12)]
    events += [reply("dam1", n, T0 + n) for n in range(3)] + [reply("dam2", 1, T0 + 90 * HOUR), reply("dam2", 2, None)]
    events += [post(f"plain{n}", T0 + n) for n in range(60)]
    return write_events(tmp_path_factory.mktemp("source") / "events.jsonl", events)


@pytest.fixture(scope="module")
def console(source, tmp_path_factory):
    with Console(tmp_path_factory.mktemp("console"), source) as console:
        console.wait_for("replayed")
        eventually(lambda: console.get("queue")["total"] == 62)
        yield console


@pytest.mark.browser
def test_an_analyst_reads_reviews_and_undoes_by_keyboard(console):
    with browsing(console) as page:
        page.select_option("[name=order]", "size")
        expect(page.locator("#rows li").first).to_contain_text(MARKUP)
        page.click("#rows a >> nth=0")
        expect(page.locator("#post .said")).to_have_text(MARKUP)
        expect(page.locator("#replies")).to_contain_text("<i>fake</i> 1")
        expect(page.locator("#why")).to_contain_text("Root text")
        assert page.locator("main img, main script, #post b, .said *").count() == 0
        page.click("#scores button >> nth=0")
        expect(page.locator("#why h2")).to_contain_text("at 1h")

        whole = page.locator("#tree").screenshot()
        page.locator("#slider").fill("700")
        expect(page.locator("#moment")).to_have_text("3 of 12 posts after 26m")
        assert page.locator("#tree").screenshot() != whole

        page.keyboard.press("j")
        expect(page.locator("#story")).to_contain_text(f"Wow: {DAM}")
        page.keyboard.type("cfound untrue\na f")
        expect(page.locator("#post")).to_contain_text("id plain59")
        assert console.labels() == {"dam1": "false", "dam2": "false"}
        assert console.get("cascade", id="dam2")["verdict"]["note"] == "found untrue"

        page.keyboard.press("z")
        expect(page.locator("#note")).to_have_value("found untrue")
        assert console.labels() == {}
        judge(page, "u")
        expect(page.locator("#rows li").nth(1)).to_contain_text("one found unverified")
        assert console.labels() == {"dam1": "unverified"}

        page.click("#later")
        expect(page.locator("#total")).to_have_text(re.compile("51.62 of 62 stories"))
        page.keyboard.type("/HARBOUR\n")
        expect(page.locator("#total")).to_have_text("1 story")

        page.set_viewport_size({"width": 360, "height": 700})
        for link, view in [("#to-feedback", "#feedback h1"), ("#to-queue", "#rows a"), ("#rows a", "#post")]:
            page.click(link)
            expect(page.locator(view)).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("", None, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 200),
        ("api/queue", None, {"Host": "localhost:1"}, 200),
        ("api/queue", None, {"Host": "rebound.example"}, 403),
        ("api/queue", None, {"Host": "127.0.0.1.rebound.example"}, 403),
        ("api/queue", None, {"Sec-Fetch-Site": "same-site"}, 403),
        ("reviews.csv", None, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 403),
        ("api/review", {"cascades": ["plain0"], "label": "true"}, JSON | {"Origin": "http://localhost:1"}, 403),
        ("api/review", {"cascades": ["plain0"], "label": "true"}, JSON | {"Origin": "null"}, 403),
        ("api/review", {"cascades": ["plain0"], "label": "true"}, {"Content-Type": "text/plain"}, 415),
        ("api/review", {"cascades": ["plain0"], "label": "maybe"}, JSON, 400),
        ("api/review", {"cascades": ["plain0"], "label": "true", "note": "x" * 2001}, JSON, 400),
        ("api/queue?limit=many", None, {}, 400),
        ("api/cascade?id=nobody", None, {}, 404),
        ("schema-1.sql", None, {}, 404),
    ],
)
@pytest.mark.slow
def test_other_sites_and_bad_requests_are_refused(console, path, body, headers, status):
    found, answered, _ = console.request(path, body and json.dumps(body).encode(), headers)
    assert found == status
    assert "default-src 'none'" in answered["Content-Security-Policy"]
    assert "plain0" not in console.labels()


@pytest.mark.slow
def test_a_verdict_survives_a_kill_and_a_password_guards_everything(source, model, tmp_path):
    password = "made up for the test"

    def as_ann(password, name="Ann"):
        return {"Authorization": "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()}

    (options,) = re.findall(r"^\./run console SOURCE(.*)", (REPO / "docs/console.md").read_text(), re.MULTILINE)
    arguments = [source, "--model", model, *shlex.split(options, comments=True)]
    with Console(tmp_path, *arguments, env={"RUMORWATCH_CONSOLE_PASSWORD": password}) as console:
        for path in ("", "main.js", "api/queue", "metrics", "reviews.csv"):
            for headers in ({}, as_ann("a wrong one"), {"Authorization": "Basic \xe9"}):
                assert console.request(path, None, headers)[0] == 401
        body, headers = b'{"cascades": ["dam1"], "label": "false"}', JSON | as_ann(password) | {"Host": "desk.example"}
        for nameless in (as_ann(password, ""), as_ann(password, " \u200b")):
            asked = [console.request("", None, nameless), console.request("api/review", body, JSON | nameless)]
            assert [answer[0] for answer in (*asked, console.request("metrics", None, nameless))] == [401, 401, 200]
        eventually(lambda: console.request("api/review", body, headers)[0] == 200)
        console.kill()
        assert password not in console.log.read_text()
    (tmp_path / "simulated.csv").write_text("cascade,label\ndam1,true\ndam2,true\n")
    with Console(tmp_path, source, "--model", model, "--labels", "simulated.csv", "--labels-after", "3d") as console:
        console.wait_for("replayed")
        assert console.labels() == {"dam1": "false", "dam2": "true"}
        found = console.get("cascade", id="dam1")
        assert (found["verdict"]["label"], found["verdict"]["reviewer"], found["row"]["size"]) == ("false", "Ann", 4)
        assert "wl gives no reasons" in console.get("why", id="dam1", window="1h")["caveat"]
        console.stop()


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("console", 2, "either a SOURCE or --broker"),
        ("console events.jsonl --run one", 2, "--run is for --broker"),
        ("console --broker 127.0.0.1:1 --speed 2", 2, "--speed is for a SOURCE"),
        ("console events.jsonl --host 0.0.0.0", 1, "needs a password"),
        ("console events.jsonl --password-file /dev/null", 1, "at least 12 characters"),
    ],
)
@pytest.mark.slow
def test_wrong_usage_is_explained(tmp_path, arguments, status, said):
    assert said in run(*arguments.split(), status=status, cwd=tmp_path).stderr
