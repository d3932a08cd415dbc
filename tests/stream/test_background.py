"""Kafka's asynchronous clients behind ordinary functions. No broker is needed here."""

import asyncio
import signal
import socket
import subprocess
import sys
import threading

import pytest

from rumorwatch import api
from rumorwatch.api import follow_scores
from rumorwatch.stream.clients.background import BackgroundIterator, run_blocking


async def counting(log, then=None):
    try:
        yield [1, 2]
        yield [3]
        if then:
            await then()
    finally:
        await asyncio.sleep(0.01)
        log.append("closed")


async def press_ctrl_c_and_wait():
    await asyncio.sleep(0.05)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    await asyncio.Event().wait()


def test_a_result_or_an_error_comes_back_inside_a_running_loop(monkeypatch):
    monkeypatch.setattr("rumorwatch.stream.clients.admin.CONNECT_TIMEOUT_MS", 200)

    async def notebook():
        assert run_blocking(asyncio.sleep(0, "done")) == "done"
        with pytest.raises(api.RumorwatchError, match="no Kafka broker answers"):
            follow_scores(f"127.0.0.1:{closed.getsockname()[1]}")

    with socket.socket() as closed:  # holds a port on which nothing listens
        closed.bind(("127.0.0.1", 0))
        asyncio.run(notebook())


def test_ctrl_c_interrupts_the_work_and_waits_for_its_cleanup(request):
    # A shell makes its background jobs ignore SIGINT, and the tests may be one.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    log = []

    async def work():
        return [batch async for batch in counting(log, press_ctrl_c_and_wait)]

    with pytest.raises(KeyboardInterrupt):
        run_blocking(work())
    assert log == ["closed"]
    with pytest.raises(KeyboardInterrupt):
        list(BackgroundIterator(counting(log, press_ctrl_c_and_wait)))
    assert log == ["closed"] * 2


def test_a_generator_is_closed_as_soon_as_either_kind_of_loop_is_left():
    log, threads = [], set(threading.enumerate())

    async def notebook():
        assert list(BackgroundIterator(counting(log))) == [1, 2, 3]
        assert [item async for item in BackgroundIterator(counting(log))] == [1, 2, 3]
        for _ in BackgroundIterator(counting(log)):
            break
        async for _ in BackgroundIterator(counting(log)):
            break
        assert log == ["closed"] * 4
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.1):
                assert [item async for item in BackgroundIterator(counting(log, asyncio.Event().wait))]
        assert log == ["closed"] * 5

    asyncio.run(notebook())
    assert set(threading.enumerate()) <= threads


def test_a_program_that_ends_with_an_open_iterator_closes_it():
    program = """
from rumorwatch.stream.clients.background import BackgroundIterator
async def batches():
    try:
        yield [1, 2]
    finally:
        print("closed")
next(items := BackgroundIterator(batches()))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("closed\n", "")
