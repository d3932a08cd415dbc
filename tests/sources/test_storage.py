"""Archives, the search through a folder, and the cache."""

import io
import os
import shutil
import tarfile
import zipfile

import pytest
from test_other_sets import ced
from test_thread_sets import EVAL_FOLDERS, RUMORS, pheme9

from layouts import Read, thread, tweet, write
from rumorwatch import api
from rumorwatch.sources.readers import parsed_set
from rumorwatch.sources.storage import archives, cache


@pytest.fixture
def pheme(tmp_path):
    return write(tmp_path / "pheme", pheme9())


@pytest.fixture
def parses(tmp_path, monkeypatch):
    """Gains an item each time that a data set is parsed, into a cache of this test's own."""
    monkeypatch.setenv("RUMORWATCH_CACHE", str(tmp_path / "cache"))
    calls, parse = [], parsed_set.parse
    monkeypatch.setattr(parsed_set, "parse", lambda *arguments: calls.append(parse(*arguments)))
    return calls


@pytest.mark.parametrize("format", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_reads_as_its_folder_whatever_it_is_called(pheme, tmp_path, format):
    archive = shutil.move(shutil.make_archive(tmp_path / "a", format, pheme), tmp_path / "PHEME.tar.bz2")
    packed, plain = Read(archive), Read(pheme)
    assert (packed.events, packed.labels, packed.rejected) == (plain.events, plain.labels, 0)


def test_a_zipped_cascade_folder_is_read_without_what_lies_beside_its_events(unseen, tmp_path):
    folder = write(shutil.copytree(unseen, tmp_path / "f"), {"scores.jsonl": '{"cascade": "c", "window": "1h"}'})
    packed, plain = Read(shutil.make_archive(tmp_path / "a", "zip", tmp_path, "f")), Read(folder)
    assert (packed.events, packed.labels, packed.rejected) == (plain.events, plain.labels, 0)


@pytest.mark.parametrize("format", ["tar", "gztar"])
def test_a_cut_archive_gives_what_it_has_and_is_reported(tmp_path, caplog, format):
    files = {name: post for id in range(1, 300) for name, post in thread("fire/rumours", tweet(id, id)).items()}
    archive = shutil.make_archive(tmp_path / "a", format, write(tmp_path / "set", files))
    os.truncate(archive, os.path.getsize(archive) // 2)
    assert 100 < len(Read(archive).events) < 200
    assert "the archive ends within or after" in caplog.text


def test_members_that_point_outside_an_archive_reach_nothing(pheme, tmp_path):
    outside = write(tmp_path / "outside", thread("x/rumours", tweet(77, 0)))
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(pheme, "pheme")
        link = tarfile.TarInfo("pheme/link")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("../escaped"), io.BytesIO())
    assert Read(tmp_path / "a.tar").labels == Read(pheme).labels
    assert not list(tmp_path.parent.glob("escaped"))


def test_what_is_no_source_is_refused_with_its_cause(pheme, tmp_path, monkeypatch):
    ced(tmp_path / "ced")
    with pytest.raises(api.RumorwatchError, match=r"several data sets.*Weibo CED.*PHEME"):
        Read(tmp_path)
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("[Content_Types].xml", "<Types/>")
    with pytest.raises(api.RumorwatchError, match="save it as CSV"):
        Read(tmp_path / "book.xlsx")
    monkeypatch.setattr(archives, "MAX_BYTES", 100)
    with pytest.raises(api.RumorwatchError, match="limit"):
        Read(shutil.make_archive(tmp_path / "a", "zip", pheme))


def test_a_link_that_loops_is_followed_once(pheme):
    (pheme / "all" / "again").symlink_to(pheme)
    assert api.inspect(pheme).repairs["repeats"] == 1


def test_a_second_run_parses_nothing_and_reports_the_same(pheme, parses, caplog):
    write(pheme, {f"{RUMORS}/10/reactions/12.json": "{", f"{RUMORS}/20/annotation.json": "["})
    first, said = Read(pheme), list(caplog.messages)
    caplog.clear()
    second = Read(pheme)
    assert (second.events, second.labels, second.rejected, caplog.messages) == (first.events, first.labels, 2, said)
    assert (len(parses), second.source.report.skipped) == (1, first.source.report.skipped)
    assert (cache.folder().stat().st_mode & 0o077) == 0


def edit_keeping_size_and_time(path):
    before = path.stat()
    path.write_text(path.read_text().replace("tweet", "TWEET"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda rumors: edit_keeping_size_and_time(rumors / "10/reactions/12.json"),
        lambda rumors: (rumors / "10/reactions/12.json").unlink(),
        lambda rumors: write(rumors, {"20/reactions/21.json": tweet(21, 101, 20)}),
        lambda rumors: write(rumors, {"30/annotation.json": {"misinformation": 1}}),
        lambda rumors: (rumors / "30").rename(rumors / "31"),
    ],
)
def test_a_changed_source_is_noticed(pheme, parses, change):
    before = Read(pheme)
    change(pheme / RUMORS)
    after = Read(pheme)
    assert (after.events, after.labels) != (before.events, before.labels)


def test_a_key_that_appears_beside_the_source_is_noticed(tmp_path, parses):
    source = write(tmp_path, thread("test-data", tweet(1, 0), [], EVAL_FOLDERS)) / "test-data"
    assert Read(source).labels == {}
    write(tmp_path, {"final-eval-key.json": {"subtaskbenglish": {"1": "true"}}})
    assert Read(source).labels == {"1": ("true", None)}


def test_a_damaged_unwritable_or_disabled_cache_changes_no_result(pheme, parses, monkeypatch):
    expected = Read(pheme).events
    (entry,) = cache.folder().iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"tweet 12", b"tweet 21"))
    assert Read(pheme).events == expected
    for place in (str(entry / "below a file"), "off"):
        monkeypatch.setenv("RUMORWATCH_CACHE", place)
        assert Read(pheme).events == expected
    assert len(parses) == 4


def test_old_cache_entries_are_deleted_to_make_room(pheme, tmp_path, parses, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1)
    Read(pheme), Read(ced(tmp_path / "ced"))
    assert len(list(cache.folder().iterdir())) == 1
