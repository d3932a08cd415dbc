"""A worker process that lives for one replay, on topics of its own."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from rumorwatch.engine.config import EngineConfig
from rumorwatch.errors import RumorwatchError
from rumorwatch.models.model import Model
from rumorwatch.models.registry import import_plugin, plugins_for
from rumorwatch.stream.clients.admin import Admin
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.topics import Topics

START_TIMEOUT_S = 120
_BROKER = "RUMORWATCH_PRIVATE_BROKER"


@contextmanager
def private_worker(admin: Admin, broker: Broker, topics: Topics, model: Model, config: EngineConfig) -> Iterator[None]:
    """Starts a worker, and yields once it has joined its group. The worker is stopped when the block ends."""
    with tempfile.TemporaryDirectory(prefix="rumorwatch-") as folder, tempfile.TemporaryFile("w+") as output:
        model.save(folder)
        command = [sys.executable, "-P", "-m", __name__, topics.prefix, folder, json.dumps(asdict(config))]
        command += plugins_for(model.detector)
        # The password goes in the environment, since any user of the machine can list a process's arguments.
        secrets = {_BROKER: json.dumps(asdict(broker), default=os.fspath)}
        worker = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=os.environ | secrets
        )
        try:
            if not admin.wait_for_workers(START_TIMEOUT_S, is_hopeless=lambda: worker.poll() is not None):
                raise RumorwatchError("the replay's own worker did not start")
            yield
        except RumorwatchError as error:
            if worker.poll() is None:
                raise
            output.seek(0)
            last_line = output.read().strip().rpartition("\n")[2]
            raise RumorwatchError(f"the replay's own worker stopped: {last_line or error}") from None
        finally:
            with suppress(subprocess.TimeoutExpired):
                worker.communicate(timeout=20)
            worker.kill()


def _stop_when_input_closes() -> None:
    """The replay holds the other end of standard input, so the worker stops even if the replay is killed."""
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    from rumorwatch.stream.app.processor import Setup
    from rumorwatch.stream.app.worker import run_worker

    threading.Thread(target=_stop_when_input_closes, daemon=True).start()
    prefix, folder, config, *plugins = sys.argv[1:]
    for plugin in plugins:
        import_plugin(plugin)
    setup = Setup(Model.load(folder), EngineConfig(**json.loads(config)))
    with tempfile.TemporaryDirectory(dir=folder) as state:
        run_worker(Broker(**json.loads(os.environ[_BROKER])), lambda: setup, Topics(prefix), Path(state), port=0)
