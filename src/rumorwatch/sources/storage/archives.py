"""Presents a zip or tar archive as a folder. Nothing is extracted, so no member's name is ever used as a path."""

import re
import tarfile
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

from rumorwatch.errors import RumorwatchError
from rumorwatch.files import naming_full_disk
from rumorwatch.progress import Progress
from rumorwatch.rejections import Rejections
from rumorwatch.sources.storage.compression import BLOCK_BYTES, DAMAGE, SUFFIXES, decompressed, head, is_compressed
from rumorwatch.sources.storage.entries import Entry, is_hidden

MAX_BYTES = 64 << 30
MAX_FILES = 5_000_000
NAME = re.compile(rf"\.(zip|tgz|tbz2?|txz|tar{SUFFIXES})$", re.IGNORECASE)

Opener = Callable[[], Any]


class ArchiveMember(Entry):
    """A file or folder in an archive. A folder has no opener."""

    def __init__(self, name: str, place: str, parent: Entry, opener: Opener | None = None) -> None:
        self.name, self.place, self.is_folder = name, place, opener is None
        self._parent, self._opener = parent, opener
        self._children: dict[str, Entry] = {}

    @property
    def parent(self) -> Entry:
        return self._parent

    @property
    def children(self) -> dict[str, Entry]:
        return self._children

    def open(self) -> IO[bytes]:
        if self._opener is None:
            raise ValueError("it is a folder, not a file")
        try:
            return self._opener()  # type: ignore[no-any-return]
        except RuntimeError as error:  # it needs a password, or a compression that zipfile lacks
            raise RumorwatchError(f"{self.place}: {error}; unpack the archive first") from None


def is_archive(entry: Entry) -> bool:
    start = head(entry, 512)
    return start.startswith((b"PK\x03\x04", b"PK\x05\x06")) or start[257:262] == b"ustar"


def open_archive(entry: Entry, rejections: Rejections) -> Entry:
    """Returns the archive's top folder. Of an archive that is cut short, the files before the cut are kept."""
    top = ArchiveMember(NAME.sub("", entry.name), entry.place, entry.parent)
    file = seekable(entry, rejections)
    weakref.finalize(top, file.close)
    files = _tar_files if head(entry, 512)[257:262] == b"ustar" else _zip_files
    listed: list[tuple[list[str], Opener]] = []
    size = 0
    try:
        for path, length, opener in files(file):
            size += length
            if size > MAX_BYTES or len(listed) == MAX_FILES:
                raise _too_large(entry)
            parts = [part for part in re.split(r"[/\\]", path) if part not in ("", ".")]
            if parts and not any(map(is_hidden, parts)):
                listed.append((parts, opener))
    except (tarfile.TarError, *DAMAGE) as error:
        if not listed:
            raise RumorwatchError(f"{entry.place}: the archive is cut short or damaged: {error}") from None
        # The last file is the one that was cut.
        rejections.add(entry.place, f"the archive ends within or after {'/'.join(listed.pop()[0])}: {error}")

    for parts, opener in sorted(listed, key=lambda item: item[0]):
        folder: Entry = top
        for name in parts[:-1]:
            if name not in folder.children:
                folder.children[name] = ArchiveMember(name, f"{folder.place}/{name}", folder)
            folder = folder.children[name]
        folder.children[parts[-1]] = ArchiveMember(parts[-1], f"{folder.place}/{parts[-1]}", folder, opener)
    return top


def seekable(entry: Entry, rejections: Rejections | None) -> IO[bytes]:
    """Opens the decompressed bytes for a format that is read out of order. If need be, they go to a temporary file."""
    if not isinstance(entry, ArchiveMember) and not is_compressed(entry):
        return entry.open()
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    progress = Progress(f"unpacking {entry.place}, in MiB")
    with naming_full_disk(), decompressed(entry, rejections) as file:
        while block := file.read(BLOCK_BYTES):
            copy.write(block)
            progress.advance()
            if copy.tell() > MAX_BYTES:
                raise _too_large(entry)
        copy.seek(0)
    return copy


def _too_large(entry: Entry) -> RumorwatchError:
    return RumorwatchError(f"{entry.place}: holds more than the limit of 64 GiB or 5 million files; unpack it first")


def _zip_files(file: IO[bytes]) -> Iterator[tuple[str, int, Opener]]:
    archive = zipfile.ZipFile(file)
    for info in archive.infolist():
        if not info.is_dir():
            yield info.filename, info.file_size, partial(archive.open, info)


def _tar_files(file: IO[bytes]) -> Iterator[tuple[str, int, Opener]]:
    archive = tarfile.TarFile(fileobj=file)
    for info in archive:
        if info.isfile() or info.islnk():
            yield info.name, info.size, partial(archive.extractfile, info)
    # tarfile takes a missing or broken header for the end, which a whole archive marks with zeros.
    file.seek(archive.offset)
    if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("its end marker is missing")
