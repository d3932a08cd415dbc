import os
import re
import shlex
import subprocess
import sys

from harness import COMMAND, REPO, free_ports


def test_the_python_example_runs(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (REPO / "docs/python.md").read_text(), re.DOTALL)
    assert "macro-F1" in subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, text=True)


def run_first_example(page, folder):
    script = re.findall(r"```sh\n(.*?)```", (REPO / page).read_text(), re.DOTALL)[0]
    return subprocess.check_output(["bash", "-ec", script.replace("./run", shlex.join(COMMAND))], cwd=folder, text=True)


def test_the_examples_of_evaluation_run(tmp_path):
    output = run_first_example("docs/evaluation.md", tmp_path)
    assert "date only" in output
    assert "of full F1" in output
    assert {"report.html", "study-depth.png"} <= {path.name for path in tmp_path.iterdir()}


def test_the_readmes_way_through_kafka_ends_in_an_f1_table(tmp_path):
    (script,) = re.findall(r"## Through Kafka\n\n```sh\n(.*?)```", (REPO / "README.md").read_text(), re.DOTALL)
    port, controller_port = map(str, free_ports(2))
    env = {"KAFKA_PORT": port, "KAFKA_CONTROLLER_PORT": controller_port, "KAFKA_DIR": "kafka", "RUMORWATCH_PORT": "0"}
    script = "trap 'kill $(jobs -p) 2>/dev/null || true; deploy/kafka stop' EXIT\n" + script.replace("19092", port)
    (tmp_path / "deploy").mkdir()
    for name, command in [("run", COMMAND), ("deploy/kafka", [REPO / "deploy/kafka"])]:
        (tmp_path / name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        (tmp_path / name).chmod(0o755)
    output = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, env=os.environ | env, text=True)
    assert re.search(r"^1h +1600 ", output, re.MULTILINE)


def test_the_example_of_the_semantic_graph_runs(tmp_path):
    assert "attention" in run_first_example("docs/semantic.md", tmp_path)
    assert (tmp_path / "explanation.png").exists()
