"""A broker of its own and the environment for default workers, which both platform benchmarks need."""

import logging
import os
import signal
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from harness import REPO, Cluster, Node

# Deleted and compacted segments leave the disk soon. Everything else is as Kafka has it by default.
PROPERTIES = "log.retention.check.interval.ms=30000\nlog.segment.delete.delay.ms=5000"


def add_options(parser):
    parser.add_argument("--work", type=Path, default=REPO / ".cache", help="where the topics and the state are kept")
    parser.add_argument("--worker-path", type=Path, metavar="SRC", help="the src folder of another release to measure")


@contextmanager
def own_cluster(arguments):
    """Yields a cluster, its broker's folder and the workers' environment. Nothing outlasts the block."""
    source = arguments.worker_path
    if source and not (source / "rumorwatch").is_dir():
        raise SystemExit(f"{source} has no package rumorwatch")
    for name in [name for name in os.environ if name.startswith("RUMORWATCH_")]:
        del os.environ[name]
    logging.disable(logging.WARNING)  # such as each retry while a new topic finds its leader
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    arguments.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="platform-", dir=arguments.work.resolve()) as scratch:
        folder = Path(scratch)
        with Node(folder / "kafka", PROPERTIES) as node, Cluster(node.address, None, folder) as cluster:
            cluster.create_topics()
            yield cluster, node.folder, {"PYTHONPATH": str(source.resolve())} if source else {}
