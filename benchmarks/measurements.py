"""What the long accuracy benchmarks share: their command line, and a cache that lets them resume."""

import argparse
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import msgspec


class MeasurementCache:
    """Saves each measurement in a file, so that an interrupted run can resume."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)

    def get(self, key, kind, measure):
        file = self.folder / "_".join(Path(str(part)).name for part in key)
        if not file.exists():
            print(*key, file=sys.stderr, flush=True)
            file.write_bytes(msgspec.json.encode(measure()))
        return msgspec.json.decode(file.read_bytes(), type=kind)


@contextmanager
def command_line(description, further_paths=None):
    """Parses DATA, any further paths and --keep. Yields the arguments and the cache."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    if further_paths:
        parser.add_argument(further_paths, type=Path, nargs="*")
    parser.add_argument("--keep", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        yield given, MeasurementCache(given.keep or Path(scratch))
