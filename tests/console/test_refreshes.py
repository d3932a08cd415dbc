"""The page moves by the newest list of cascades, in whatever order its requests and the reviewer's keys come."""

import pytest
from playwright.sync_api import expect

from consoles import Console, chromium, hold, judge, session, shows
from harness import eventually, write_events
from streams import T0, post

pytestmark = pytest.mark.browser

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """Newest first, the cascades are c000 to c100. They fill two pages, and the last one is alone on a third."""
    folder = tmp_path_factory.mktemp("refreshes")
    source = write_events(folder / "events.jsonl", [post(f"c{n:03}", T0 - n) for n in range(101)])
    with Console(folder, source) as console:
        console.wait_for("replayed")
        yield console


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, console):
    with session(browser, console) as page:
        page.select_option("[name=order]", "newest")
        yield page
    for cascade in console.labels():
        console.post("review", cascades=[cascade], label=None, seen=console.get("cascade", id=cascade)["verdict"])


def open_cascade(page, number):
    for turned in range(number // 50):
        page.click("#later")
        expect(page.locator("#total")).to_contain_text(str(50 * turned + 51))
    expect(page.locator("#rows li").nth(number % 50)).to_contain_text(f"c{number:03}")
    page.click(f"[data-cascade=c{number:03}] a")
    shows(page, f"c{number:03}")


def wait_until_held(page, held, count):
    # Playwright passes on requests only during a call to it.
    eventually(lambda: page.title() and len(held) >= count)


def hold_queue(page):
    """Stops the periodic refresh at its first request, and then holds the queue's requests. Returns both lists."""
    statuses = hold(page, "status")
    wait_until_held(page, statuses, 1)
    return statuses, hold(page, "queue")


def release(page, queues):
    """Lets the newest request for the queue through, and all later ones."""
    queues[-1].continue_()
    page.unroute("**/api/queue*")


def press_and_overtake(page, key):
    """Has the periodic refresh cancel the request for the queue that the key causes."""
    statuses, queues = hold_queue(page)
    judge(page, key)
    wait_until_held(page, queues, 1)
    statuses[0].continue_()
    wait_until_held(page, queues, 2)
    release(page, queues)


@pytest.mark.parametrize(("start", "key", "end"), [(100, "f", "c099"), (49, "j", "c050"), (50, "k", "c049")])
def test_a_move_waits_for_the_refresh_that_cancelled_its_own(page, start, key, end):
    open_cascade(page, start)
    press_and_overtake(page, key)
    shows(page, end)


def test_an_undo_waits_for_the_refresh_that_cancelled_its_own(console, page):
    console.post("review", cascades=["c001"], label="true")
    page.select_option("[name=state]", "all")
    row = page.locator("[data-cascade=c001]")
    expect(row).to_contain_text("✓ True")
    open_cascade(page, 1)
    page.click("#withdraw")
    expect(row).not_to_contain_text("✓ True")
    press_and_overtake(page, "z")
    expect(row).to_contain_text("✓ True")
    # A list that still showed the cascade as open would make its restored verdict look like someone else's.
    expect(page.locator("#labels [data-label=true]")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#conflict")).to_be_hidden()


@pytest.mark.parametrize(("start", "keys", "end"), [(49, "jj", "c051"), (100, "kk", "c098")])
def test_a_step_taken_while_the_page_turns_goes_on_from_the_new_page(page, start, keys, end):
    open_cascade(page, start)
    _, queues = hold_queue(page)
    page.keyboard.type(keys)
    wait_until_held(page, queues, 1)
    release(page, queues)
    shows(page, end)


def test_a_judged_cascade_that_stays_listed_is_followed_by_the_next_unless_it_is_the_last(console, page):
    page.select_option("[name=state]", "all")
    open_cascade(page, 99)
    judge(page, "f")
    shows(page, "c100")
    judge(page, "t")
    expect(page.locator("#rows li")).to_contain_text("✓ True")
    judge(page, "u")
    eventually(lambda: console.labels() == {"c099": "false", "c100": "unverified"})
