import os
import subprocess

import pytest
from hypothesis import settings

from harness import REPO, Cluster, local_kafka
from made_up import debated, write_word_vectors
from rumorwatch import api

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A test that uses one of these fixtures gets the marker, which `./check --quick` goes by.
MARKERS = {"broker": "broker", "semantic_model": "torch", "default_semantic_model": "torch", "published": "slow"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture in MARKERS.keys() & item.fixturenames:
            item.add_marker(MARKERS[fixture])


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    os.environ["RUMORWATCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A cascade folder to train on."""
    folder = tmp_path_factory.mktemp("simulated")
    api.convert(api.simulate(240, seed=1), folder)
    return folder


@pytest.fixture(scope="session")
def unseen(tmp_path_factory):
    """A cascade folder that `model` has not seen."""
    folder = tmp_path_factory.mktemp("unseen")
    api.convert(api.simulate(120, seed=2), folder)
    return folder


@pytest.fixture(scope="session")
def model(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    api.train(simulated, detector="wl").save(folder)
    return folder


@pytest.fixture(scope="session")
def published():
    """Gives the archive of a real data set."""

    def archive(name):
        path = REPO.parent / "shared" / "data" / f"{name}.tar.xz"
        if not path.exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {path.name} in ../shared/data")
        return path

    return archive


@pytest.fixture(scope="session")
def twitter(published, tmp_path_factory):
    """The folder that holds twitter15/ and twitter16/, with the event files and the reply texts nearby."""
    folder = tmp_path_factory.mktemp("data")
    for name in ("twitter15_16", "twitter15_16_events", "twitter15_16_replies"):
        subprocess.run(["tar", "-xf", published(name), "-C", folder], check=True)
    return folder / "twitter15_16" / "rumor_detection_acl2017"


@pytest.fixture(scope="session")
def twitter15(twitter, tmp_path_factory):
    folder = tmp_path_factory.mktemp("twitter15")
    api.convert(twitter / "twitter15", folder)
    return folder


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with local_kafka(tmp_path_factory.mktemp("kafka")) as address:
        yield address


@pytest.fixture
def cluster(broker, model, tmp_path):
    """A fresh prefix on the broker. Its workers are killed afterwards."""
    with Cluster(broker, model, tmp_path) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def word_vectors(tmp_path_factory):
    return str(write_word_vectors(tmp_path_factory.mktemp("vectors") / "vectors.txt"))


@pytest.fixture(scope="session")
def semantic_model(word_vectors, tmp_path_factory):
    """Small, and trained on `debated` threads."""
    folder = tmp_path_factory.mktemp("semantic")
    api.train(debated(160, seed=0), detector="semantic", encoder=word_vectors).save(folder)
    return folder


@pytest.fixture(scope="session")
def default_semantic_model(tmp_path_factory):
    """With the default encoders."""
    folder = tmp_path_factory.mktemp("default-semantic")
    api.train(debated(40, seed=0), detector="semantic").save(folder)
    return folder
