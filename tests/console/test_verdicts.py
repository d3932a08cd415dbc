"""A verdict is what its reviewer saw and meant: in a real browser, with two sessions and a slow link."""

import pytest
from playwright.sync_api import expect

from consoles import Console, chromium, hold, judge, session, shows
from harness import eventually, write_events
from streams import T0, post

pytestmark = pytest.mark.browser

HOAX = "Over two million bicycles were stolen from the {} depot last night, a leaked police report shows"
STORY = {"hoax": HOAX, "retold": f"Wow: {HOAX}", "debunk": f"FALSE: {HOAX}. There is no such report"}
WORDS = ["apple", "brook", "cedar", "delta", "ember", "fjord", "grove", "heron", "inlet", "jetty"]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """Each test finds four cascades of its own by searching for a word. The last one is a labelled rumor."""
    folder = tmp_path_factory.mktemp("verdicts")
    events = [post(f"{word}{n}", T0 - n, text=f"{word} {n}") for word in WORDS for n in range(1, 5)]
    events += [post(name, T0 - at, text=text.format("north")) for at, (name, text) in enumerate(STORY.items())]
    (folder / "simulated.csv").write_text("cascade,label\njetty4,rumor\n")
    source = write_events(folder / "events.jsonl", events)
    with Console(folder, source, "--labels", "simulated.csv", "--labels-after", "1h") as console:
        console.wait_for("replayed")
        eventually(lambda: console.get("cascade", id="hoax")["row"]["alike"] == 2)
        yield console


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def signed(browser, console, name):
    with session(browser, console) as page:
        page.fill("#reviewer", name)
        page.keyboard.press("Enter")
        yield page


@pytest.fixture
def ann(browser, console):
    yield from signed(browser, console, "Ann")


@pytest.fixture
def bob(browser, console):
    yield from signed(browser, console, "Bob")


def start(page, word, at=None):
    """Lists the word's cascades, newest first, and opens the first or the named one."""
    page.select_option("[name=order]", "newest")
    page.uncheck("[name=grouped]")
    page.fill("#search", word)
    expect(page.locator("#rows li:not(:has-text('" + word + "'))")).to_have_count(0)
    page.click(f"[data-cascade={at or word + '1'}] a")
    shows(page, at or f"{word}1")


def verdict(console, cascade):
    found = console.get("cascade", id=cascade)["verdict"]
    return found and (found["label"], found["reviewer"], found["note"])


def labels(console, word):
    return {cascade: label for cascade, label in console.labels().items() if cascade.startswith(word)}


def slow_down(page, milliseconds):
    conditions = {"offline": False, "latency": milliseconds, "downloadThroughput": -1, "uploadThroughput": -1}
    link = page.context.new_cdp_session(page)
    link.send("Network.enable")
    link.send("Network.emulateNetworkConditions", conditions)


def test_the_second_of_two_verdicts_is_refused_until_its_reviewer_insists(console, ann, bob):
    start(ann, "apple"), start(bob, "apple")
    slow_down(bob, 500)
    judge(ann, "can old photo\nf")
    eventually(lambda: verdict(console, "apple1"))
    judge(bob, "t")
    expect(bob.locator("#conflict")).to_contain_text("Not saved. Ann has just reviewed this.")
    expect(bob.locator("#conflict")).to_contain_text("an old photo")
    judge(bob, "t")
    expect(bob.locator("#conflict")).to_contain_text("Save mine instead: True")
    assert verdict(console, "apple1") == ("false", "Ann", "an old photo")

    judge(bob, "cconfirmed\nr")
    shows(bob, "apple2")
    assert verdict(console, "apple1") == ("true", "Bob", "confirmed")
    judge(ann, "z")
    expect(ann.locator("#toast")).to_have_text("Not undone: Bob has changed that verdict since.")
    ann.goto(f"{console.url}#cascade=apple1")
    expect(ann.locator("#post .decided").last).to_have_text("Before that:✓ FalseAnnan old photo")


def test_a_note_does_not_take_over_a_verdict_that_has_just_come(console, ann, bob):
    start(ann, "brook"), start(bob, "brook")
    judge(ann, "cmine\nf")
    expect(bob.locator("#conflict")).to_contain_text("Ann has just reviewed this.")
    judge(bob, "cnot sure\n")
    bob.reload()
    expect(bob.locator("#conflict")).to_contain_text("Ann has just reviewed this.")
    judge(bob, "c\nt")
    expect(bob.locator("#conflict")).to_contain_text("Not saved.")
    expect(bob.locator("#note")).to_have_value("not sure")
    assert verdict(console, "brook1") == ("false", "Ann", "mine")


def test_a_story_is_judged_only_by_ticking_its_members_and_their_conflicts_are_shown(console, ann, bob):
    start(ann, "bicycles", "debunk")
    ann.check("[name=grouped]")
    for keys in ("t", "at"):
        judge(ann, keys)
        expect(ann.locator("#toast")).to_contain_text("True: 1 cascade.")
        assert [verdict(console, name) for name in STORY] == [None, None, ("true", "Ann", "")]
        shows(ann, "hoax")
        ann.keyboard.press("z")
        shows(ann, "debunk")

    start(ann, "bicycles", "hoax"), start(bob, "bicycles", "debunk")
    judge(ann, "a")
    expect(ann.locator("#members")).to_contain_text("There is no such report")
    ann.click("#tick-all")
    judge(bob, "t")
    eventually(lambda: verdict(console, "debunk"))
    ann.keyboard.press("f")
    expect(ann.locator("#conflict")).to_contain_text("1 member of the story has just been reviewed")
    expect(ann.locator("#conflict")).to_contain_text("Bob")
    assert verdict(console, "hoax") is None
    expect(ann.locator("#whole")).to_contain_text("1 alike")
    judge(ann, "af")
    expect(ann.locator("#toast")).to_contain_text("False: 2 cascades.")
    assert [verdict(console, name)[:2] for name in STORY] == [("false", "Ann"), ("false", "Ann"), ("true", "Bob")]


def click_twice_slowly(page, button):
    button.click()
    shows(page, "cedar2")
    expect(button).to_be_enabled()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def click_and_scroll(page, button):
    button.click()
    shows(page, "cedar2")
    judge(page, " ")


def hold_enter(page, button):
    button.focus()
    page.keyboard.down("Enter")
    shows(page, "cedar2")
    expect(button).to_be_enabled()
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")


def press_again_as_the_next_comes_up(page, _):
    # From within the page, so that no delay of the test's own comes in between.
    page.evaluate("""() => {
        const again = () => document.querySelector("#post").textContent.includes("cedar2") && (
            document.removeEventListener("cascade", again),
            setTimeout(() => document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "f", bubbles: true}))));
        document.addEventListener("cascade", again);
    }""")
    page.keyboard.press("f")
    expect(page.locator("#toast")).to_contain_text("has only just come up")


def test_no_accidental_click_or_key_judges_the_next_cascade(console, ann):
    start(ann, "cedar")
    button, saves = ann.locator("#labels [data-label=false]"), []
    ann.on("request", lambda request: request.url.endswith("/review") and saves.append(request))
    for slip in (click_twice_slowly, click_and_scroll, hold_enter, press_again_as_the_next_comes_up):
        slip(ann, button)
        judge(ann, "z")
        shows(ann, "cedar1")
        assert [save.post_data_json["cascades"] for save in saves] == [["cedar1"]], slip.__name__
        saves.clear()
    assert labels(console, "cedar") == {}


def test_a_typed_note_outlasts_moving_on_back_and_reload(console, ann):
    start(ann, "delta")
    ann.keyboard.type("chalf a thought\nj")
    shows(ann, "delta2")
    expect(ann.locator("#note")).to_have_value("")
    ann.keyboard.press("k")
    expect(ann.locator("#note")).to_have_value("half a thought")
    ann.click("[data-cascade=delta3] a")
    shows(ann, "delta3")
    ann.go_back()
    expect(ann.locator("#note")).to_have_value("half a thought")
    ann.reload()
    shows(ann, "delta1")
    judge(ann, "u")
    assert eventually(lambda: verdict(console, "delta1")) == ("unverified", "Ann", "half a thought")


def test_on_a_slow_link_a_note_keeps_its_first_letters_and_its_cascade(console, ann):
    start(ann, "ember")
    slow_down(ann, 600)
    ann.keyboard.type("jcfor the")
    shows(ann, "ember2")
    ann.keyboard.type(" second\nfcfor the")
    shows(ann, "ember3")
    ann.keyboard.type(" third\n")
    judge(ann, "t")
    shows(ann, "ember4")
    assert [verdict(console, f"ember{n}")[2] for n in (2, 3)] == ["for the second", "for the third"]


def test_while_a_save_hangs_the_page_says_so_and_answers_every_key(console, ann):
    start(ann, "fjord")
    held = hold(ann, "review")
    judge(ann, "f")
    expect(ann.locator("#saving")).to_contain_text("Saving")
    for key in "tz":
        ann.evaluate("document.querySelector('#toast').textContent = ''")
        ann.keyboard.press(key)
        expect(ann.locator("#toast")).to_have_text("Nothing was done: the last change is still being saved.")
    held[-1].continue_()
    shows(ann, "fjord2")
    assert labels(console, "fjord") == {"fjord1": "false"}


def test_a_save_or_an_undo_whose_reply_is_cut_is_found_to_have_worked(console, ann):
    def cut(route):
        route.fetch()
        route.abort("connectionreset")

    start(ann, "grove")
    judge(ann, "t")
    shows(ann, "grove2")
    for name in ("review", "undo"):
        ann.route(f"**/api/{name}", cut, times=1)
    judge(ann, "f")
    shows(ann, "grove3")
    assert labels(console, "grove") == {"grove1": "true", "grove2": "false"}
    ann.keyboard.press("z")
    shows(ann, "grove2")
    assert labels(console, "grove") == {"grove1": "true"}


def test_a_save_that_a_reload_interrupts_is_finished_and_can_be_undone(console, ann):
    start(ann, "heron")
    ann.route("**/api/review", lambda route: route.abort())
    judge(ann, "cnoted\nf")
    expect(ann.locator("#saving")).to_contain_text("not known yet whether this was saved")
    ann.reload()
    ann.unroute("**/api/review")
    expect(ann.locator("#post .decided")).to_contain_text("noted")
    expect(ann.locator("#conflict")).to_be_hidden()
    judge(ann, "z")
    expect(ann.locator("#toast")).to_have_text("Undone: 1 cascade.")
    assert labels(console, "heron") == {}


def test_a_verdict_always_has_a_name_and_is_saved_despite_half_an_emoji(console):
    saved = console.post("review", cascades=["inlet1"], label="true", note="cut \ud83d", reviewer=" ")["verdict"]
    assert saved["reviewer"].strip()
    assert saved["note"] == "cut \ufffd"


def test_an_untouched_note_is_not_saved_again_under_another_name(console, ann):
    console.post("review", cascades=["inlet2"], label="true", note="two\nlines ", reviewer="Bob")
    ann.select_option("[name=state]", "reviewed")
    start(ann, "inlet", "inlet2")
    expect(ann.locator("#note")).to_have_value("twolines ")
    judge(ann, "c\nf")
    expect(ann.locator("#toast")).to_contain_text("False: 1 cascade.")
    found = console.get("cascade", id="inlet2")["verdict"]
    assert (found["reviewer"], found["note"], found["noted_by"]) == ("Ann", "two\nlines ", "Bob")


def test_the_note_of_a_rumor_can_be_edited_and_the_verdict_stays_its_authors(console, ann):
    ann.goto(f"{console.url}#cascade=jetty4")
    shows(ann, "jetty4")
    judge(ann, "cneeds a source\n")
    expect(ann.locator("#post .decided").first).to_contain_text("needs a sourcenote by Ann")
    assert verdict(console, "jetty4") == ("rumor", "the source's labels", "needs a source")
