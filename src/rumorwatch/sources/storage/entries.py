"""One interface for files and folders, whether they are on disk or in an archive."""

import os
import shutil
import stat
import tempfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO

from rumorwatch.files import naming_full_disk

MAX_WHOLE_FILE_BYTES = 256 << 20


class Entry(ABC):
    """A file or a folder that a reader can look at."""

    name: str
    place: str
    """The path by which messages name it."""
    is_folder: bool
    noun = "file"
    """What kind of thing messages say that it is."""

    @property
    @abstractmethod
    def parent(self) -> Entry:
        """The folder that holds it. The top of the file system is its own parent."""

    @property
    @abstractmethod
    def children(self) -> dict[str, Entry]:
        """A folder's entries by name, sorted, and without hidden files. A file has none."""

    @abstractmethod
    def open(self) -> IO[bytes]:
        """Opens the bytes as they are stored, which may be compressed. The file is seekable."""

    def find(self, path: str) -> Entry | None:
        """Returns the entry at this relative path, or None."""
        name, _, rest = path.partition("/")
        child = self.children.get(name)
        return child.find(rest) if child and rest else child

    def read(self) -> bytes:
        """Reads the whole file, without decompressing it."""
        with self.open() as file:
            # Asking for the limit at once would allocate that much memory for each of many small files.
            data = file.read(1 << 16)
            if len(data) == 1 << 16:
                data += file.read(MAX_WHOLE_FILE_BYTES)
        if len(data) > MAX_WHOLE_FILE_BYTES:
            raise ValueError("the file is larger than the limit of 256 MiB")
        return data

    def with_ancestors(self, levels: int) -> Iterator[Entry]:
        """Yields the entry, and then up to `levels` folders above it."""
        yield self
        if levels and self.parent is not self:
            yield from self.parent.with_ancestors(levels - 1)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


@dataclass
class FileFingerprints:
    """Hashes of the folders and files that were looked at on disk, so that a change to any of them is noticed."""

    listings: dict[str, int] = field(default_factory=dict)
    stats: dict[str, int] = field(default_factory=dict)
    """A hash of the status of each file that was opened. A path that was looked for in vain is marked as absent."""

    def is_current(self) -> bool:
        try:
            listed = all(_digest(os.listdir(path)) == digest for path, digest in self.listings.items())
        except OSError:
            return False
        return listed and all(_stat_hash(path) == stat_hash for path, stat_hash in self.stats.items())


_ABSENT, _UNREADABLE = 0, -1


def _digest(names: list[str]) -> int:
    return zlib.crc32(os.fsencode("/".join(sorted(name for name in names if not is_hidden(name)))))


def _stat_hash(path: str) -> int:
    try:
        status = os.stat(path)
    except OSError:
        return _ABSENT
    # The change time moves even if a tool puts the modification time back.
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))


class DiskEntry(Entry):
    """A file or folder on disk. Each look at it is recorded in `fingerprints`."""

    def __init__(
        self, path: str, place: str, is_folder: bool, fingerprints: FileFingerprints, parent: Entry | None = None
    ) -> None:
        self.path, self.place, self.is_folder, self.fingerprints = path, place, is_folder, fingerprints
        self.name = path.rpartition(os.sep)[2]
        self._parent = parent

    @property
    def parent(self) -> Entry:
        if self._parent is None:
            above = os.path.dirname(self.path)
            self._parent = self if above == self.path else DiskEntry(above, above, True, self.fingerprints)
        return self._parent

    @cached_property
    def children(self) -> dict[str, Entry]:
        if not self.is_folder:
            return {}
        self.fingerprints.listings[self.path] = _UNREADABLE
        found = {item.name: item for item in os.scandir(self.path) if not is_hidden(item.name)}
        self.fingerprints.listings[self.path] = _digest(list(found))
        return {
            name: DiskEntry(item.path, f"{self.place}/{name}", item.is_dir(), self.fingerprints, self)
            for name, item in sorted(found.items())
            if item.is_file() or item.is_dir() or not os.path.exists(item.path)  # opening a pipe would hang
        }

    def find(self, path: str) -> Entry | None:
        """Does not list the folder, because a folder above the source may be huge, busy or private."""
        if "children" in self.__dict__:
            return super().find(path)
        name, _, rest = path.partition("/")
        full = os.path.join(self.path, name)
        if not os.path.exists(full):
            self.fingerprints.stats[full] = _ABSENT
            return None
        child = DiskEntry(full, os.path.join(self.place, name), os.path.isdir(full), self.fingerprints, self)
        return child.find(rest) if rest else child

    def open(self) -> IO[bytes]:
        stat_hash = self.fingerprints.stats.get(self.path) or _stat_hash(self.path)
        self.fingerprints.stats[self.path] = _UNREADABLE
        file = open(self.path, "rb")  # noqa: SIM115
        self.fingerprints.stats[self.path] = stat_hash
        return file


class _PipeEntry(DiskEntry):
    """A pipe, copied to a temporary file. Recognising a format reads its start, and a pipe can be read only once."""

    def __init__(self, path: Path, fingerprints: FileFingerprints) -> None:
        super().__init__(os.path.abspath(path), str(path), False, fingerprints)
        self._copy = tempfile.NamedTemporaryFile(prefix="rumorwatch-")  # noqa: SIM115
        with naming_full_disk(), path.open("rb") as pipe:
            shutil.copyfileobj(pipe, self._copy)
            self._copy.flush()

    def open(self) -> IO[bytes]:
        self.fingerprints.stats[self.path] = _UNREADABLE
        return open(self._copy.name, "rb")


def on_disk(path: Path, fingerprints: FileFingerprints) -> DiskEntry:
    mode = path.stat().st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        return _PipeEntry(path, fingerprints)
    # A symbolic link to a file keeps its own name and neighbours. A link to a folder gets those of its target.
    full = path.resolve() if stat.S_ISDIR(mode) else path.parent.resolve() / path.name
    return DiskEntry(str(full), str(path), stat.S_ISDIR(mode), fingerprints)
