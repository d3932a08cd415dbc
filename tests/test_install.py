"""The package as users get it: a wheel, outside the checkout, with the newest versions that it allows."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from uv import find_uv_bin

from harness import REPO, parse_lines, run


def plain(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def test_every_import_is_declared():
    project = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]
    declared = set(map(plain, project["dependencies"] + project["optional-dependencies"]["train"]))
    imported = set()
    for file in (REPO / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                imported |= {name.partition(".")[0] for name in names}
    imported -= {"rumorwatch", *sys.stdlib_module_names}
    owners = packages_distributions()
    assert {"numpy", "torch"} <= imported
    assert {name for name in imported if declared.isdisjoint(map(plain, owners[name]))} == set()


@pytest.mark.timeout(1200)
def test_a_wheel_with_the_newest_dependencies_runs_the_main_job(published, tmp_path):
    real_data = {published("pheme9"): 6425, published("bluesky_jetstream"): 9}

    def call(*command):
        done = subprocess.run(list(map(str, command)), cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    uv = find_uv_bin()
    call(uv, "build", "--wheel", "--out-dir", tmp_path, "--python", sys.executable, REPO)
    call(uv, "venv", "--python", sys.executable, "installed")
    call(uv, "pip", "install", "--upgrade", "--python", "installed", *tmp_path.glob("*.whl"))
    print(call(uv, "pip", "freeze", "--python", "installed"))
    rumorwatch = tmp_path / "installed/bin/rumorwatch"

    assert "macro-F1" in call(rumorwatch, "demo")
    run("demo", "-o", tmp_path / "history")
    call(rumorwatch, "train", "history", "-o", "model")
    assert list(tmp_path.glob("model/encoders/*/encoder.onnx")), "it went on without MiniLM"

    # The tested versions must open that model, and both sets of versions must give the same scores.
    jobs = [([source], cascades) for source, cascades in real_data.items()]
    jobs.append(([published("bluesky_jetstream"), "--model", tmp_path / "model"], jobs[-1][1]))
    for arguments, cascades in jobs:
        newest, tested = (
            parse_lines(text) for text in (call(rumorwatch, "score", *arguments), run("score", *arguments).stdout)
        )
        assert len({score["cascade"] for score in newest}) == cascades
        odds = [[p for score in scores for p in score["rumor_class"].values()] for scores in (newest, tested)]
        assert odds[0] == pytest.approx(odds[1], abs=1e-3)
