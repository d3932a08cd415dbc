"""What a feed does when it is refused, and where a token may go. Kafka is not needed."""

import asyncio
import threading
import time
from types import SimpleNamespace

import pytest
from aiohttp import ClientConnectionError, ClientSession

from feed_server import TOKEN, FeedServer, tweet
from rumorwatch.errors import RumorwatchError
from rumorwatch.feeds import jetstream, x_stream
from rumorwatch.feeds.feed import Backoff, RetryableHttpError
from rumorwatch.feeds.inbox import MAX_RECORDS, Inbox
from rumorwatch.feeds.jetstream import Jetstream
from rumorwatch.feeds.x_stream import FilteredStream
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.windows import UNITS

NOON = "Wed, 07 Jan 2026 12:00:00 GMT"


def read(feed, cursor=None, gaps=None):
    """Adds the cause of each gap to `gaps`."""
    listener = SimpleNamespace(connected=lambda: None, gap=lambda _, cause: gaps is None or gaps.append(cause))

    async def once():
        async with ClientSession() as session:
            return await feed.read(session, cursor, Inbox(), listener)

    return asyncio.run(once())


@pytest.mark.parametrize(
    ("error", "first", "longest"),
    [
        (OSError(), [0.25, 0.5, 0.75], 16),
        (RetryableHttpError(503, {}, ""), [5, 10, 20], 320),
        (RetryableHttpError(429, {"Retry-After": "soon"}, ""), [60, 120, 240], 960),
        (RetryableHttpError(429, {"Retry-After": "0"}, ""), [1, 2, 4], 60),
        (RetryableHttpError(429, {"Date": NOON, "Retry-After": NOON.replace(":00:", ":02:")}, ""), [120] * 3, 120),
        (RetryableHttpError(429, {"Date": NOON, "x-rate-limit-reset": "1767787290"}, ""), [90] * 3, 90),
        (RetryableHttpError(429, {"x-rate-limit-remaining": "49", "x-rate-limit-reset": "0"}, ""), [60, 120, 240], 960),
    ],
)
def test_waits_grow_as_the_platform_asks(error, first, longest):
    backoff = Backoff()
    waits = [backoff.wait_s(error) for _ in range(100)]
    for wait, least in zip([*waits[:3], waits[-1]], [*first, longest], strict=True):
        assert least <= wait <= 1.1 * least


@pytest.mark.parametrize(
    ("url", "token", "cause"),
    [
        ("http://feed.invalid/", TOKEN, "in the clear"),
        ("http://127.0.0.1.invalid/", TOKEN, "in the clear"),
        (f"https://me:{TOKEN}@feed.invalid/", TOKEN, "password"),
        ("feed.invalid", TOKEN, "must start with https://"),
        ("https://feed.invalid/", f"{TOKEN}\nmore", "one word"),
    ],
)
def test_an_unsafe_address_is_refused_before_any_connection(url, token, cause):
    with pytest.raises(RumorwatchError, match=cause) as caught:
        FilteredStream(url, token)
    assert TOKEN not in str(caught.value)


def test_the_token_follows_no_redirect_and_enters_no_message():
    with FeedServer() as server, FeedServer() as elsewhere:
        server.refusals = [(307, {"Location": elsewhere.x_url}), (403, {})]
        with pytest.raises(RumorwatchError, match="a redirect"):
            read(FilteredStream(server.x_url, TOKEN))
        with pytest.raises(RumorwatchError, match=r"HTTP 403 .*Enterprise.*Bearer \[token\]"):
            read(FilteredStream(server.x_url, TOKEN, backfill=True), wall_clock())
        with pytest.raises(RumorwatchError, match="HTTP 401"):
            read(FilteredStream(server.x_url, "wrong"))
    assert not elsewhere.requests


def test_a_silent_stream_is_dropped_and_a_gap_is_reported(monkeypatch):
    monkeypatch.setattr(x_stream, "SILENT_AFTER_S", 0.5)
    gaps = []
    with FeedServer() as server, pytest.raises(ClientConnectionError):
        read(FilteredStream(server.x_url, TOKEN), wall_clock() - UNITS["m"], gaps)
    assert gaps == ["only --backfill can ask for them"]
    assert "backfill_minutes" not in server.requests[0].query


def test_a_recovery_that_x_breaks_off_does_not_count_as_whole():
    with FeedServer() as server:
        server.send(tweet("flood"), time.time() - 60)
        server.send({"errors": [{"title": "operational-disconnect"}]}, time.time() - 50)
        with pytest.raises(ClientConnectionError, match="operational-disconnect"):
            read(FilteredStream(server.x_url, TOKEN, backfill=True), wall_clock() - UNITS["h"])


@pytest.mark.parametrize(
    ("url", "hours", "is_outdated", "causes"),
    [
        ("jetstream_url", 23, False, []),
        ("jetstream_url", 25, False, ["this Jetstream may keep only 24 hours"]),
        ("xrpc_url", 35, False, []),
        ("xrpc_url", 37, True, ["this Jetstream may keep only 36 hours"]),
        ("xrpc_url", 2, True, ["Jetstream no longer has them"]),
    ],
)
def test_jetstream_reports_one_gap_for_a_cursor_that_is_too_old(url, hours, is_outdated, causes):
    gaps = []
    with FeedServer() as server:
        if is_outdated:
            server.send({"$type": "message", "payload": {"$type": "#info", "name": "OutdatedCursor"}})
        server.drop_after = [int(is_outdated)]
        read(Jetstream(getattr(server, url)), wall_clock() - hours * UNITS["h"], gaps)
    assert gaps == causes
    name = "collections" if url == "xrpc_url" else "wantedCollections"
    assert server.requests[0].query.getall(name) == ["app.bsky.feed.post", "app.bsky.feed.repost"]


@pytest.mark.slow
def test_a_jetstream_that_only_answers_pings_is_dropped_but_a_slow_one_is_not(monkeypatch):
    monkeypatch.setattr(jetstream, "SILENT_AFTER_S", 1.5)
    with FeedServer() as server:

        def trickle():
            server.wait_for_client()
            for _ in range(10):
                time.sleep(0.25)
                server.post("alice", "still here")

        threading.Thread(target=trickle).start()
        with pytest.raises(ClientConnectionError, match="no record has been read"):
            read(Jetstream(server.jetstream_url))
        assert len(server.records) == 10


def test_a_full_inbox_makes_the_connection_wait():
    async def sizes():
        inbox = Inbox()

        async def fill():
            for _ in range(MAX_RECORDS + 1):
                await inbox.put(b"{}")
            inbox.close()

        filling = asyncio.ensure_future(fill())
        await asyncio.sleep(0.01)
        assert not filling.done()
        return [len(await inbox.drain()) for _ in range(3)]

    assert asyncio.run(sizes()) == [MAX_RECORDS, 1, 0]
