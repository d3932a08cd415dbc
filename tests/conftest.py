import os
import subprocess

import pytest
from hypothesis import settings

from harness import REPO, Cluster, local_kafka
from rumorwatch import api

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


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
    api.train(simulated).save(folder)
    return folder


@pytest.fixture(scope="session")
def twitter(tmp_path_factory):
    """The folder that holds twitter15/ and twitter16/, with the event files nearby."""
    data = REPO.parent / "shared" / "data"
    archives = [data / f"{name}.tar.xz" for name in ("twitter15_16", "twitter15_16_events")]
    if not all(archive.exists() for archive in archives):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Twitter15/16 in ../shared/data")
    folder = tmp_path_factory.mktemp("data")
    for archive in archives:
        subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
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
