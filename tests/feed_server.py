"""A loopback server that speaks Jetstream's and the X filtered stream's protocols, and their made-up records.

with FeedServer() as server, Ingest(cluster, "bluesky", "--url", server.jetstream_url):
    server.wait_for_client()
    root = server.post("alice", "The dam has burst")
    answer = server.reply("bob", "source?", root)
    server.repost("carol", answer)
"""

import asyncio
import json
import os
import secrets
import subprocess
import threading
import time
from datetime import UTC, datetime
from itertools import count

from aiohttp import web

from harness import COMMAND, Service, eventually

POST, REPOST = "app.bsky.feed.post", "app.bsky.feed.repost"
TOKEN = "made-up-bearer-token"
_numbers = count(1)


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def commit(uri, record, at):
    """A create, or without a record a delete. The client's clock is years off."""
    did, collection, rkey = uri.removeprefix("at://").split("/")
    change = {"rev": rkey, "operation": "create" if record else "delete", "collection": collection, "rkey": rkey}
    if record:
        change |= {"record": {"$type": collection, "createdAt": "2001-01-01T00:00:00Z"} | record, "cid": "bafyrei"}
    return {"did": did, "time_us": round(at * 1e6), "kind": "commit", "commit": change}


def resync(author, revision, at):
    """The frame after which the account's records come again, with this revision."""
    did, sync = f"did:plc:{author}", "network.bsky.jetstream.subscribeEvents#sync"
    return {"$type": "message", "payload": {"$type": sync, "did": did, "time": iso(at), "sync": {"rev": revision}}}


def tweet(text, at=None, includes=(), **fields):
    """A line of the filtered stream. `retweeted`, `replied_to` and `quoted` take an id."""
    own = str(10**18 + next(_numbers))
    kinds = [kind for kind in ("retweeted", "replied_to", "quoted") if kind in fields]
    data = {"id": own, "text": text, "author_id": "7", "conversation_id": own, "created_at": iso(at or time.time())}
    data["referenced_tweets"] = [{"type": kind, "id": fields.pop(kind)} for kind in kinds]
    users = [{"id": "7", "public_metrics": {"followers_count": 12, "following_count": 3}}]
    included = {"users": users, "tweets": [line["data"] for line in includes]}
    return {"data": data | {"lang": "en"} | fields, "includes": included, "matching_rules": [{"id": "1", "tag": ""}]}


class Feed:
    """Records in the order of delivery. Each of Bluesky's verbs returns its `at://` id, and takes a Unix time `at`."""

    def __init__(self):
        self.records = []

    def send(self, record, at=None):
        """Any record, or bytes as they are."""
        raw = record if isinstance(record, bytes) else json.dumps(record).encode()
        self.records.append((round((at or time.time()) * 1e6), raw))
        return record

    def _create(self, author, collection, record, at):
        uri, at = f"at://did:plc:{author}/{collection}/3k{next(_numbers):011}", at or time.time()
        self.send(commit(uri, record, at), at)
        return uri

    def post(self, author, text, langs=("en",), at=None):
        return self._create(author, POST, {"text": text, "langs": list(langs)}, at)

    def reply(self, author, text, root, parent=None, at=None):
        links = {"root": {"uri": root}, "parent": {"uri": parent or root}}
        return self._create(author, POST, {"text": text, "reply": links}, at)

    def quote(self, author, text, quoted, at=None):
        embed = {"$type": "app.bsky.embed.record", "record": {"uri": quoted}}
        return self._create(author, POST, {"text": text, "embed": embed}, at)

    def repost(self, author, subject, via=None, at=None):
        return self._create(author, REPOST, {"subject": {"uri": subject}} | ({"via": {"uri": via}} if via else {}), at)

    def close_account(self, author, status="deleted", at=None):
        did, at = f"did:plc:{author}", at or time.time()
        account = {"active": False, "status": status, "did": did}
        self.send({"did": did, "time_us": round(at * 1e6), "kind": "account", "account": account}, at)

    def delete(self, uri, at=None):
        at = at or time.time()
        self.send(commit(uri, None, at), at)


class FeedServer(Feed):
    """Like the real servers, it starts a client at the present unless the client asks for the past, as --since does."""

    def __init__(self):
        super().__init__()
        self.requests = []
        self.refusals = []
        """The status and the headers with which to answer each of the next requests."""
        self.drop_after = []
        """After how many records to cut each of the next connections."""
        self.clients = 0
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        app = web.Application()
        app.router.add_get("/{path:.*}", self._answer)
        self._runner = web.AppRunner(app, shutdown_timeout=0.05, handler_cancellation=True)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        address = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.jetstream_url = f"ws://{address}/subscribe"
        self.xrpc_url = f"ws://{address}/xrpc/network.bsky.jetstream.subscribeEvents"
        self.x_url = f"http://{address}/2/tweets/search/stream"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def wait_for_client(self):
        eventually(lambda: self.clients)

    async def _answer(self, request):
        self.requests.append(request)
        if self.refusals:
            status, headers = self.refusals.pop(0)
            problem = {"title": "Refused", "detail": request.headers.get("Authorization")}
            return web.json_response(problem, status=status, headers=headers)
        if request.path == "/2/tweets/search/stream":
            return await self._filtered_stream(request)
        is_xrpc = request.path.startswith("/xrpc/")
        if is_xrpc and "wantedCollections" in request.query:
            return web.json_response({"error": "InvalidRequest"}, status=400)
        socket = web.WebSocketResponse(compress=False)
        await socket.prepare(request)

        async def write(raw):
            await socket.send_frame(_enveloped(raw) if is_xrpc else raw, web.WSMsgType.TEXT)

        start = int(request.query["cursor"]) if "cursor" in request.query else None
        streaming = asyncio.ensure_future(self._stream(request, write, start))
        try:
            await socket.receive()  # answers pings until the client leaves
        finally:
            streaming.cancel()
        return socket

    async def _filtered_stream(self, request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return web.json_response({"title": "Unauthorized", "status": 401}, status=401)
        response, query, start, end = web.StreamResponse(), request.query, None, None
        await response.prepare(request)
        if "backfill_minutes" in query:
            start = (time.time() - 60 * int(query["backfill_minutes"])) * 1e6
        if "start_time" in query:
            start, end = (datetime.fromisoformat(query[name]).timestamp() * 1e6 for name in ("start_time", "end_time"))

        async def write(raw):
            for piece in (raw[:20], raw[20:] + b"\r\n\r\n"):  # a chunk is not a line, and a blank line is a heartbeat
                await response.write(piece)

        await self._stream(request, write, start, end)
        return response

    async def _stream(self, request, write, start, end=None):
        position = len(self.records)
        if start is not None:
            position = next((at for at, (time_us, _) in enumerate(self.records) if time_us >= start), position)
        last = position + self.drop_after.pop(0) if self.drop_after else None
        self.clients += 1
        try:
            while position != last:
                if end and (position == len(self.records) or self.records[position][0] >= end):
                    return
                if position == len(self.records):
                    await asyncio.sleep(0.01)
                else:
                    await write(self.records[position][1])
                    position += 1
            request.transport.close()
        except ConnectionError:
            return
        finally:
            self.clients -= 1


def _enveloped(raw):
    event = json.loads(raw)
    if "$type" in event:
        return raw
    payload = {"$type": "network.bsky.jetstream.subscribeEvents#commit", "seq": event["time_us"] % 10**12}
    payload |= {"did": event["did"], "time": iso(event["time_us"] / 1e6)} | event["commit"]
    return json.dumps({"$type": "message", "payload": payload}).encode()


class Ingest(Service):
    """`rumorwatch ingest` into a harness's cluster, with its state in the cluster's folder. It is killed on exit."""

    def __init__(self, cluster, *arguments):
        assert "//127.0.0.1:" in arguments[arguments.index("--url") + 1]
        self.log = cluster.folder / f"ingest-{secrets.token_hex(4)}.log"
        env = os.environ | {"XDG_STATE_HOME": str(cluster.folder), "RUMORWATCH_X_TOKEN": TOKEN}
        with self.log.open("w") as output:
            command = [*COMMAND, "ingest", *map(str, arguments), *cluster.arguments]
            self.process = subprocess.Popen(command, stdout=output, stderr=output, env=env)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log.read_text())

    def stop(self):
        """Returns its log."""
        log = super().stop()
        assert "Traceback" not in log
        return log
