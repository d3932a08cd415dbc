"""No cache stops a command, whether it is damaged, read-only or full. A full disk's error names its path."""

import os
import resource
import shutil
import subprocess
import sys

import huggingface_hub
import pytest

from harness import COMMAND, run, write_events
from layouts import thread, tweet, write
from rumorwatch.cli import main
from rumorwatch.models.fusion.detector import open_encoders
from rumorwatch.training.encoders.choice import MINILM, open_encoder
from streams import post

pytestmark = pytest.mark.slow

# Prints a result of compiled code, and whether that code came from the cache.
COMPILING = """
import numpy as np
from rumorwatch.cli.logs import set_up_logging
set_up_logging()
from rumorwatch.features.hashing import mix
print(mix(np.uint64(7)), bool(mix.stats.cache_hits))
"""


def files_of_at_most(size):
    """To a process, this is much like a disk with so little room."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def compile_with(cache, **options):
    env = os.environ | {"NUMBA_CACHE_DIR": str(cache), "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    done = subprocess.run([sys.executable, "-c", COMPILING], env=env, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return *done.stdout.split(), done.stderr


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """A filled cache, and the right result."""
    cache = tmp_path_factory.mktemp("compiled")
    return cache, compile_with(cache)[0]


@pytest.mark.parametrize(
    ("files", "damage"),
    [
        ("*.nbi", lambda _: b""),
        ("*.nbc", lambda content: content[: len(content) // 2]),
        ("*.nbc", lambda content: content.replace(b"\x7fELF", bytes(4))),
    ],
    ids=["empty index", "cut code", "changed code"],
)
def test_damaged_compiled_code_is_compiled_and_kept_again(compiled, tmp_path, files, damage):
    cache, result = shutil.copytree(compiled[0], tmp_path / "cache"), compiled[1]
    for file in cache.rglob(files):
        file.write_bytes(damage(file.read_bytes()))
    assert [compile_with(cache) for _ in range(2)] == [(result, "False", ""), (result, "True", "")]


@pytest.mark.parametrize("is_full", [False, True], ids=["read-only", "full"])
def test_code_that_cannot_be_kept_still_runs(compiled, tmp_path, is_full):
    (tmp_path / "file").touch()
    cache, limit = (tmp_path / "cache", files_of_at_most(2000)) if is_full else (tmp_path / "file/cache", None)
    result, _, said = compile_with(cache, preexec_fn=limit)
    assert (result, said.count("compiled code cannot be kept")) == (compiled[1], 1)
    assert not list(tmp_path.rglob("*.nbi"))


def test_an_eof_error_is_not_taken_for_an_interrupt(monkeypatch):
    def fail():
        raise EOFError

    monkeypatch.setattr(main, "set_up_logging", fail)
    monkeypatch.setattr(main.signal, "signal", lambda *_: None)
    monkeypatch.setattr(main.gc, "set_threshold", lambda *_: None)
    monkeypatch.setattr(sys, "argv", ["rumorwatch", "score", "events.jsonl"])
    with pytest.raises(EOFError):
        main.main()


@pytest.fixture
def threads(tmp_path):
    replies = [tweet(number, number, 1) for number in range(2, 200)]
    return write(tmp_path / "pheme", thread("dam-all-rnr-threads/non-rumours", tweet(1, 0), replies))


def test_a_full_disk_under_the_parse_cache_changes_no_result(threads, tmp_path):
    env = os.environ | {"RUMORWATCH_CACHE": str(tmp_path / "cache")}
    expected = run("inspect", threads).stdout
    done = run("inspect", threads, env=env, preexec_fn=files_of_at_most(5000))
    assert done.stdout == expected
    assert f"no cache in {tmp_path / 'cache'}: File too large" in done.stderr
    assert not list((tmp_path / "cache").iterdir())


def test_the_error_of_a_full_disk_names_what_was_being_written(threads, tmp_path):
    full = {"status": 1, "preexec_fn": files_of_at_most(5000), "env": os.environ | {"TMPDIR": str(tmp_path)}}
    said = run("convert", threads, "-o", tmp_path / "out", **full).stderr
    assert f"error: {tmp_path / 'out/events.jsonl'}: File too large" in said
    assert not list((tmp_path / "out").iterdir())
    archive = shutil.make_archive(tmp_path / "threads", "gztar", threads)
    assert f"error: {tmp_path} (TMPDIR names another folder): File too large" in run("inspect", archive, **full).stderr

    with open("/dev/full", "w") as output:
        command = [*COMMAND, "inspect", write_events(tmp_path / "events.jsonl", [post("a")])]
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "error: standard output: No space left on device\n")


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """A copy of Hugging Face's cache that holds MiniLM, and the identity of that encoder."""
    identity, name = open_encoder("minilm").origin.identity, f"models--{MINILM.replace('/', '--')}"
    shutil.copytree(f"{huggingface_hub.constants.HF_HUB_CACHE}/{name}", tmp_path / "hub" / name, symlinks=True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    return next(tmp_path.glob("hub/*/snapshots/*/onnx/model.onnx")), identity


def test_minilm_has_the_identity_that_released_models_and_their_state_know(hub_cache):
    assert hub_cache[1] == "64e4e5abe5788d33"


def test_a_half_downloaded_encoder_is_fetched_again(hub_cache):
    graph, identity = hub_cache
    size = graph.stat().st_size
    os.truncate(graph, size // 2)
    assert open_encoder("minilm").origin.identity == identity
    assert graph.stat().st_size == size


@pytest.mark.parametrize("damage", [os.unlink, lambda graph: os.truncate(graph, 1000)], ids=["missing", "cut"])
def test_offline_a_half_downloaded_encoder_is_left_out(hub_cache, monkeypatch, caplog, damage):
    damage(hub_cache[0])
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert [encoder.origin.name for encoder in open_encoders(None, open_encoder)] == ["static"]
    assert "going on with the static vectors alone" in caplog.text


def test_an_encoder_is_fetched_without_a_cache_that_cannot_be_written(hub_cache, monkeypatch):
    graph, identity = hub_cache
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(graph / "below a file"))
    assert open_encoder("minilm").origin.identity == identity
