"""The HTTP server that workers, feeds and the console share."""

import asyncio
import gzip
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from prometheus_client import CollectorRegistry, Gauge

from rumorwatch.console.guard import require_password
from rumorwatch.errors import RumorwatchError
from rumorwatch.feeds.x_stream import FilteredStream
from rumorwatch.http_server import MetricsServer, is_loopback, listen

LOOPBACK = ["localhost", "LocalHost", "127.0.0.1", "127.8.9.10", "::1", "0:0:0:0:0:0:0:1"]
NOT_LOOPBACK = ["0.0.0.0", "::", "192.0.2.1", "::ffff:127.0.0.1", "::ffff:7f00:1", "::127.0.0.1", "127.1", "2130706433"]
NOT_LOOPBACK += ["localhost.", "localhost.invalid", "sub.localhost", "127.0.0.1.invalid"]


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


needs_ipv6 = pytest.mark.skipif(not has_ipv6(), reason="needs the IPv6 loopback address")


def started(host="127.0.0.1", port=0):
    registry = CollectorRegistry()
    Gauge("answer", "A constant.", registry=registry).set(42)
    Gauge("other", "Another.", registry=registry)
    return closing(MetricsServer(registry, host, port, {"/healthz": lambda: None, "/readyz": lambda: "starting"}))


def get(url, path, headers=None):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        connection.request("GET", path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read(), response.headers


def stream_at(host):
    """Only checks the address. Nothing connects to it."""
    return FilteredStream(f"http://[{host}]/" if ":" in host else f"http://{host}/", "token")


@pytest.mark.parametrize("host", LOOPBACK)
def test_loopback_needs_neither_a_password_nor_tls(host):
    assert is_loopback(host)
    require_password(host, None)
    assert stream_at(host).url.scheme == "http"


@pytest.mark.parametrize("host", NOT_LOOPBACK)
def test_any_other_host_needs_a_password_for_the_console_and_tls_for_a_token(host):
    with pytest.raises(RumorwatchError, match="needs a password"):
        require_password(host, None)
    with pytest.raises(RumorwatchError, match="in the clear"):
        stream_at(host)


def test_the_empty_host_is_not_loopback_since_it_means_every_address():
    assert not is_loopback("")


def test_every_path_answers_while_the_callers_event_loop_is_blocked():
    async def block():  # It never awaits, so its loop can run nothing else.
        with started() as server:
            return {path: get(server.url, path)[:2] for path in ("/healthz", "/readyz", "/x/y", "/metrics", "/")}

    answers = asyncio.run(block())
    assert answers["/healthz"] == (200, b"ok\n")
    assert answers["/readyz"] == (503, b"starting\n")
    assert answers["/x/y"] == (404, b"this server has only /metrics, /healthz, /readyz\n")
    assert b"answer 42.0\n" in answers["/metrics"][1]
    assert answers["/"] == answers["/metrics"]


def test_a_scraper_chooses_the_format_the_compression_and_the_metrics():
    with started() as server:
        _, plain, plain_headers = get(server.url, "/metrics?name[]=answer")
        asked = {"Accept": "application/openmetrics-text;version=1.0.0", "Accept-Encoding": "gzip"}
        _, packed, headers = get(server.url, "/metrics", asked)
    assert plain_headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert (b"answer" in plain, b"other" in plain) == (True, False)
    assert headers["Content-Type"].startswith("application/openmetrics-text")
    assert gzip.decompress(packed).endswith(b"# EOF\n")


def test_a_port_in_use_is_refused_until_its_server_is_closed():
    with started() as server:
        port = urlsplit(server.url).port
        with pytest.raises(RumorwatchError, match=rf"127.0.0.1:{port}: Address already in use; choose another --port"):
            listen("127.0.0.1", port)
        assert get(server.url, "/healthz")[0] == 200
    with started("localhost", port) as again:
        assert again.url == server.url


@needs_ipv6
def test_an_ipv6_address_is_served_and_its_url_has_brackets():
    with started("::1") as server:
        assert server.url.startswith("http://[::1]:")
        assert get(server.url, "/healthz")[0] == 200


@needs_ipv6
def test_an_ipv6_socket_accepts_ipv4_for_metrics_but_not_by_default():
    # The mapped address stands in for `::`, which would listen beyond this machine.
    with started("::ffff:127.0.0.1") as server:
        assert get(f"http://127.0.0.1:{urlsplit(server.url).port}", "/healthz")[0] == 200
    with listen("::1", 0) as listener:
        assert listener.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY)


def test_a_malformed_request_gets_400_and_is_not_logged(caplog):
    with started() as server, socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 30) as client:
        client.sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\nno colon\r\n\r\n")
        assert b" 400 " in client.recv(1024)
    assert caplog.messages == []


def test_commands_that_serve_nothing_do_not_import_aiohttp():
    modules = ("cli.main", "api", "feeds.files", "stream.clients.query")
    code = f"import sys, {', '.join(f'rumorwatch.{name}' for name in modules)}; print('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
