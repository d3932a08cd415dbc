"""The console's HTTP routes. Queries run in threads, so that a slow request does not hold up the others."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.aiohttp import make_aiohttp_handler

from rumorwatch.console import cascade, guard, queue, reviews
from rumorwatch.console.exporting import reviews_csv
from rumorwatch.console.feed import StoreFeed
from rumorwatch.console.feedback import LatestFeedback
from rumorwatch.console.metrics import registry_of
from rumorwatch.console.status import status
from rumorwatch.console.store import Store
from rumorwatch.console.why import why
from rumorwatch.decoding import without_half_pairs
from rumorwatch.errors import RumorwatchError

log = logging.getLogger("rumorwatch")

_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class _CascadeQuery(msgspec.Struct):
    id: str
    window: str = ""


class _Undo(msgspec.Struct):
    review: str


class Routes:
    """Builds the web application that serves the page's files and its JSON API."""

    def __init__(self, store: Store, feed: StoreFeed, password: str | None) -> None:
        self._store, self._feed, self._password = store, feed, password
        self._feedback = LatestFeedback(store)

    def application(self) -> web.Application:
        @web.middleware
        async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
            guard.check(request, self._password)
            try:
                return await handler(request)
            except reviews.ConflictError as error:
                return _json({"error": str(error), "conflicts": error.found}, 409)
            except (RumorwatchError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
                return _json({"error": str(error)}, 404 if isinstance(error, cascade.UnknownCascadeError) else 400)
            except sqlite3.OperationalError as error:
                log.error("%s: %s", self._store.path, error)
                return _json({"error": f"the store failed: {error}"}, 503)
            except web.HTTPException, ConnectionError:
                raise
            except Exception:  # aiohttp's own log is not shown, since it may quote a request's password
                log.exception("could not answer %s", request.path)
                return _json({"error": "the console failed; see its log"}, 500)

        async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
            response.headers.update(guard.HEADERS)

        app = web.Application(middlewares=[guarded])
        app.on_response_prepare.append(add_headers)
        for file in _PAGE.iterdir():
            if file.suffix in _TYPES:
                app.router.add_get("/" if file.name == "index.html" else f"/{file.name}", _file_handler(file))
        reads: dict[str, Callable[[web.Request], Any]] = {
            "/api/status": lambda _: self._read(status, self._feed),
            "/api/reviewer": _reviewer,
            "/api/queue": lambda request: self._read(queue.page, _query(request, queue.Filters)),
            "/api/cascade": lambda request: self._read(cascade.describe, _query(request, _CascadeQuery).id),
            "/api/tree": lambda request: self._read(cascade.tree, _query(request, _CascadeQuery).id),
            "/api/why": self._why,
            "/api/feedback": lambda _: self._feedback(),
            "/reviews.csv": self._csv,
        }
        for path, answer in reads.items():
            app.router.add_get(path, _in_thread(answer))
        app.router.add_get("/metrics", self._metrics)
        app.router.add_post("/api/review", self._review)
        app.router.add_post("/api/undo", self._undo)
        return app

    def _read(self, job: Callable[..., Any], *arguments: Any) -> Any:
        with self._store.reading() as db:
            return job(db, *arguments)

    def _write(self, job: Callable[..., Any], *arguments: Any) -> Any:
        with self._store.writing() as db:
            return job(db, *arguments)

    def _why(self, request: web.Request) -> Any:
        query = _query(request, _CascadeQuery)
        with self._feed.model_lock:
            # The page has often cancelled the request by the time the lock is free. There is then no transport.
            return request.transport and why(self._store, self._feed.model, query.id, query.window)

    def _csv(self, _: web.Request) -> web.Response:
        headers = {"Content-Disposition": 'attachment; filename="reviews.csv"'}
        return web.Response(body=self._read(reviews_csv), content_type="text/csv", charset="utf-8", headers=headers)

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        registry = await asyncio.to_thread(lambda: registry_of(self._read(status, self._feed), self._feedback()))
        return await make_aiohttp_handler(registry)(request)

    async def _review(self, request: web.Request) -> web.Response:
        decision = msgspec.json.decode(without_half_pairs(await request.read()), type=reviews.Review)
        reviewer = guard.reviewer(request, decision.reviewer)
        return _json(await asyncio.to_thread(self._write, reviews.review, decision, reviewer))

    async def _undo(self, request: web.Request) -> web.Response:
        name = msgspec.json.decode(await request.read(), type=_Undo).review
        return _json({"cascades": await asyncio.to_thread(self._write, reviews.undo, name)})


def _reviewer(request: web.Request) -> dict[str, object]:
    return {"name": guard.reviewer(request), "is_signed_in": bool(guard.credentials(request)[0])}


def _query(request: web.Request, kind: type[Any]) -> Any:
    return msgspec.convert(dict(request.query), kind, strict=False)


def _json(content: object, code: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), status=code, content_type="application/json")


def _in_thread(answer: Callable[[web.Request], Any]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        found = await asyncio.to_thread(answer, request)
        return found if isinstance(found, web.Response) else _json(found)

    return handle


def _file_handler(file: Path) -> Handler:
    async def handle(_: web.Request) -> web.Response:
        return web.Response(body=file.read_bytes(), content_type=_TYPES[file.suffix], charset="utf-8")

    return handle
