import json
import random
import shutil
import subprocess
import time
from datetime import datetime

import msgspec
import pytest

import reference
from harness import COMMAND, REPO, finals, free_ports, parse_lines, run, write_events
from streams import HOUR, T0, dirty_stream, post, reply

pytestmark = pytest.mark.slow


def test_demo_from_a_built_wheel_shows_scores_and_beats_guessing(tmp_path):
    uv = [COMMAND[0], "-m", "uv", "-q"]
    subprocess.run([*uv, "build", "--wheel", "-o", tmp_path, REPO], check=True)
    subprocess.run([*uv, "venv", "--python", COMMAND[0], tmp_path / "venv"], check=True)
    install = ["pip", "install", "--python", tmp_path / "venv", "-c", "constraints.txt", *tmp_path.glob("*.whl")]
    subprocess.run([*uv, *install], cwd=REPO, check=True)
    output = subprocess.check_output([tmp_path / "venv/bin/rumorwatch", "demo"], cwd=tmp_path, text=True)

    assert "simulated" in output
    assert [json.loads(line)["window"] for line in output.splitlines() if line[:1] == "{"] == ["1h", "24h", "72h"]
    macro_f1 = {row[0]: float(row[3]) for row in map(str.split, output.splitlines()) if row[1:2] == ["320"]}
    assert min(macro_f1["1h"], macro_f1["24h"], macro_f1["72h"]) > 0.5 > macro_f1["guessing"]


def test_features_are_the_documented_counts(tmp_path):
    events = dirty_stream(1, cascades=6)
    done = run("features", write_events(tmp_path / "e.jsonl", events), "--window", "10s,all", "--iterations", 3)
    expected = [
        {"cascade": f"c{n}", "window": window, "size": len(tree), "wl": reference.wl_counts(tree, 3)}
        for n in range(6)
        for window, seconds in [("10s", 10), ("all", 1e9)]
        if (tree := reference.window_tree(events, f"c{n}", seconds))
    ]
    assert sorted(parse_lines(done.stdout), key=lambda row: (row["cascade"], row["window"])) == expected


def test_convert_sorts_by_time_keeps_every_field_and_spares_its_source(tmp_path):
    fields = {"author": "u", "text": "é\n", "followers": 0, "followees": 3}
    events = [reply("c", 2**70, T0 + 0.25, "a", **fields), reply("c", "a", T0), post("c")]
    (tmp_path / "mine.csv").write_text("cascade;label\nc;TRUE\n")
    out = tmp_path / "out"
    run("convert", write_events(tmp_path / "e.jsonl", events), "--labels", tmp_path / "mine.csv", "-o", out)
    written = parse_lines((out / "events.jsonl").read_text())
    assert [event["id"] for event in written] == ["c", "a", 2**70]
    assert written[2].items() >= fields.items()
    assert datetime.fromisoformat(written[2]["time"]).timestamp() == T0 + 0.25
    assert (out / "labels.csv").read_text() == "cascade,label,group\nc,true,\n"
    assert "the source itself" in run("convert", out, "-o", out, status=1).stderr


def test_train_takes_other_windows_and_score_follows_them(simulated, tmp_path):
    run("train", simulated, "-o", tmp_path / "m", "--detector", "wl", "--window", "all", "--window", "15m")
    events = write_events(tmp_path / "e.jsonl", [post("lone"), post("c"), reply("c", "a", T0 + HOUR)])
    (score,) = parse_lines(run("score", events, "--model", tmp_path / "m", "--min-size", 2).stdout)
    assert list(score) == ["cascade", "window", "revision", "as_of", "size", "veracity", "rumor_class", "model"]
    assert list(score.values())[:5] == ["c", "all", 0, "2023-11-14T23:13:20Z", 2]
    assert "never closes" in run("score", "-", "--model", tmp_path / "m", input="", status=1).stderr


def test_a_file_in_any_order_standard_input_and_replay_agree(unseen, model, tmp_path):
    text = (unseen / "events.jsonl").read_text()
    lines = text.splitlines(keepends=True) * 2
    random.Random(0).shuffle(lines)
    (tmp_path / "shuffled.jsonl").write_text("".join(lines))
    run("replay", unseen, "--model", model, "--scores", tmp_path / "scores.jsonl")

    expected = finals(parse_lines(run("score", unseen, "--model", model).stdout))
    assert len(expected) == 3 * 120
    assert finals(parse_lines(run("score", tmp_path / "shuffled.jsonl", "--model", model).stdout)) == expected
    assert finals(parse_lines(run("score", "-", "--model", model, input=text).stdout)) == expected
    assert finals(parse_lines((tmp_path / "scores.jsonl").read_text())) == expected


def test_standard_input_is_scored_while_it_is_open(model):
    start = time.time() - 2 * HOUR
    command = [*COMMAND, "score", "-", "--model", model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for revision, event in enumerate([post("c", start), reply("c", "late", start + 1)]):
            process.stdin.write(msgspec.json.encode(event) + b"\n")
            score = json.loads(process.stdout.readline())
            assert (score["window"], score["revision"], score["size"]) == ("1h", revision, revision + 1)
        rest, _ = process.communicate()
    assert [score["window"] for score in parse_lines(rest)] == ["24h", "72h"]


def test_replay_reports_no_f1_on_what_the_model_has_seen(simulated, model):
    done = run("replay", simulated, "--model", model)
    assert done.stdout == ""
    assert "seen them in training: 240 cascades" in done.stderr


def test_a_broken_line_is_named_the_rest_is_scored_and_the_status_shows_it(unseen, model, tmp_path):
    folder = shutil.copytree(unseen, tmp_path / "dirty")
    lines = (folder / "events.jsonl").read_text().splitlines()
    lines[4:4] = ['{"cascade": "c", "id": "x", "kind": "\\u001b[2J", "time": 1}']
    (folder / "events.jsonl").write_text("\n".join([*lines, '{"casc']))
    done = run("score", folder, "--model", model, status=3)
    assert done.stdout == run("score", unseen, "--model", model).stdout
    assert f"{folder}/events.jsonl:5: `kind` is" in done.stderr
    assert f"{folder}/events.jsonl:{len(lines) + 1}: the JSON is cut short" in done.stderr
    assert "\x1b" not in done.stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("score {tmp}/nothing --model {model}", "nothing: no such file or folder"),
        ("score {source} --model {tmp}/nothing", "nothing: no such model folder"),
        ("score {source} --model {source}", "not a model folder"),
        ("score {source} --window 2h", "not one of the model's: 5m, 15m"),
        ("features {model}", "neither a cascade folder"),
        ("features {source} --window soon", "not a duration"),
        ("train {source} --labels {tmp}/none.csv -o {tmp}/m", "none.csv: No such file"),
        ("train {source} -o {source}/labels.csv", "is a file"),
        ("replay {source} --broker {closed}", "no Kafka broker answers at 127.0.0.1"),
        ("worker --model {model} --broker {closed}", "no Kafka broker answers at 127.0.0.1"),
        ("worker --model {model} --broker localhost", "HOST:PORT"),
        ("worker --model {model} --broker {closed} --prefix a/b", "prefix"),
    ],
)
def test_a_failure_is_one_clear_line(unseen, model, tmp_path, command, message):
    places = {"tmp": tmp_path, "model": model, "source": unseen, "closed": f"127.0.0.1:{free_ports(1)[0]}"}
    done = run(*(word.format(**places) for word in command.split()), status=1)
    (line,) = done.stderr.splitlines()
    assert line.startswith("error: ")
    assert message in line
    assert done.stdout == ""
