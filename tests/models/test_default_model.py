"""The model inside the package."""

import os
import subprocess
import sys
import time
import zipfile

import pytest

from harness import REPO, eventually, keyed, parse_lines, run
from rumorwatch import api
from rumorwatch.models.fusion.vectorizers import TfidfFeatures
from rumorwatch.models.model import DEFAULT_FOLDER
from streams import HOUR, T0, post, reply, viral

OFFLINE = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": os.devnull}


def test_it_is_small_holds_no_accounts_and_is_the_one_on_its_card():
    model = api.Model.load()
    assert sum(file.stat().st_size for file in DEFAULT_FOLDER.iterdir()) < 10e6
    assert {one.bag for one in model.detector.stored.features if isinstance(one, TfidfFeatures)} == {
        "wording",
        "replies",
    }
    assert model.manifest.seen.hashed
    assert f"`{model.id}`" in (REPO / "docs/model-card.md").read_text()


def test_without_evidence_it_says_the_base_rate_that_it_is_given(unseen):
    model = api.Model.load().adjusted(base_rate=0.05)
    assert api.explain(unseen, "sim2-2", model).baseline < 0.05
    assert model.at_base_rate(model.prior("1h"), "1h")[model.classes.index("non-rumor")] == pytest.approx(0.95)


@pytest.mark.slow
def test_the_wheel_has_it(tmp_path):
    subprocess.run([sys.executable, "-m", "uv", "build", "-q", "--wheel", "-o", tmp_path, REPO], check=True)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {f"rumorwatch/models/default/{file.name}" for file in DEFAULT_FOLDER.iterdir()} <= set(names)


@pytest.mark.slow
def test_score_and_explain_work_offline_with_no_model(unseen, tmp_path):
    usual = parse_lines(run("score", unseen, env=OFFLINE).stdout)
    early = parse_lines(run("score", unseen, "--window", "5m,60m", env=OFFLINE).stdout)
    assert [{score["window"] for score in some} for some in (usual, early)] == [{"1h", "24h", "72h"}, {"5m", "1h"}]
    assert [score for score in usual if score["window"] == "1h"] == [
        score for score in early if score["window"] == "1h"
    ]
    assert "root text" in run("explain", unseen, "--cascade", "sim2-2", cwd=tmp_path, env=OFFLINE).stdout
    assert (tmp_path / "explanation.png").exists()


def test_replay_leaves_its_training_cascades_out_of_the_f1(twitter):
    report = api.replay(twitter.parent.parent / "twitter15_16_replies", "default")
    assert (report.seen, report.results) == (818, [])


def test_a_worker_needs_no_model_and_takes_over_the_cascades_of_one_that_read_no_text(cluster):
    (old,) = cluster.start()
    start = time.time() - 2 * HOUR
    cluster.send(keyed([post("c", start, text="The bridge is closed")]))
    eventually(cluster.scores)
    old.process.terminate()
    assert old.process.wait(30) == 0
    cluster.model = None
    cluster.start(1, "--allow-missing-text", env=OFFLINE)
    cluster.send(keyed([reply("c", "a", start + 1, text="source?")]))
    eventually(lambda: (cluster.scores()[-1]["model"], cluster.scores()[-1]["size"]) == (api.Model.load().id, 2))


def test_a_thread_that_fills_more_than_a_share_is_explained():
    events = list(viral(200_000, T0))
    found = api.explain(api.Source("events", {}, lambda: iter([events])), "viral")
    assert (found.score.size, found.posts) == (200_001, 1000)
