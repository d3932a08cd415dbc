"""Access control: pages of other sites are refused, and any address but loopback needs a password."""

import hmac
import os
from base64 import b64decode
from urllib.parse import urlsplit

from aiohttp import web

from rumorwatch.errors import RumorwatchError
from rumorwatch.http_server import is_loopback

PASSWORD = "RUMORWATCH_CONSOLE_PASSWORD"
MIN_PASSWORD = 12
MAX_NAME = 100

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    # A browser's cache would keep a post's text after the post is deleted.
    "Cache-Control": "no-store",
}


def require_password(host: str, password: str | None) -> None:
    """Raises an error if the console may not listen on `host` with this password, or without one."""
    if password is None and not is_loopback(host):
        raise RumorwatchError(f"on the address {host!r} the console needs a password, in --password-file or {PASSWORD}")
    if password is not None and len(password) < MIN_PASSWORD:
        raise RumorwatchError(f"the console's password must have at least {MIN_PASSWORD} characters")


def credentials(request: web.Request) -> tuple[str, bytes]:
    """Returns the user name and password of HTTP basic authentication. Both are empty if none was sent."""
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    try:
        name, _, password = b64decode(encoded if scheme.lower() == "basic" else "").partition(b":")
    except ValueError:
        return "", b""
    return _plain_name(name.decode(errors="replace")), password


def reviewer(request: web.Request, typed: str = "") -> str:
    """Returns the name to record with a verdict, which is never empty.

    It is the name with which the browser signed in, or else the one typed on the page, or else that of the user who
    runs the console.
    """
    return credentials(request)[0] or _plain_name(typed) or os.environ.get("USER") or "anonymous"


def _plain_name(name: str) -> str:
    return "".join(filter(str.isprintable, name)).strip()[:MAX_NAME]


def check(request: web.Request, password: str | None) -> None:
    """Raises an HTTP error unless the request may be answered."""
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    # This stops DNS rebinding, in which a site points its own name at this machine. A password stops it too, because
    # the browser does not send the password to that name.
    if password is None and not is_loopback(_host_name(host)):
        raise web.HTTPForbidden(text="Without a password the console answers only as localhost.\n")
    follows_link = request.path == "/" and request.headers.get("Sec-Fetch-Mode") == "navigate"
    is_own = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin") or follows_link
    if not is_own or origin not in (None, f"http://{host}", f"https://{host}"):
        raise web.HTTPForbidden(text="The console answers no other site's pages.\n")
    name, given = credentials(request)
    lacks_name = not name and (request.path == "/" or request.method == "POST")  # an export or a scrape needs none
    if password is not None and (lacks_name or not hmac.compare_digest(given, password.encode())):
        challenge = {"WWW-Authenticate": 'Basic realm="rumorwatch", charset="UTF-8"'}
        raise web.HTTPUnauthorized(headers=challenge, text="Give your name and the console's password.\n")
    # A form cannot send this type. Another site's script would need CORS permission, which is never granted.
    if request.method == "POST" and request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="Send application/json.\n")


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
