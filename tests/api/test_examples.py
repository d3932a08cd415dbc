"""Runs the example in the docstring of each public function."""

import doctest
import inspect

import pytest

from consoles import fill
from harness import eventually, keyed
from rumorwatch import api
from rumorwatch.console.grouping import group_stories
from rumorwatch.console.store import open_store
from streams import T0, post

WITH_EXAMPLES = [name for name in api.__all__ if inspect.isfunction(getattr(api, name))] + ["Scorer", "Event"]
NEED_A_WORKER = ("provisional", "state", "follow_scores")


def run_example(name, replacements=()):
    text = inspect.getdoc(getattr(api, name))
    for old, new in replacements:
        text = text.replace(old, new)
    example = doctest.DocTestParser().get_doctest(text, {"api": api, name: getattr(api, name)}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It has a console's store, in which some simulated cascades have a verdict."""
    folder, source, model = tmp_path_factory.mktemp("examples"), api.simulate(12, seed=0), api.Model.load()
    with open_store(folder / "rumorwatch.reviews.sqlite", "tests") as store:
        labels = {cascade: label.name for cascade, label in source.labels.items()}
        fill(store, model, [event for some in source.read() for event in some], api.score(source, model), **labels)
        group_stories(store)
    return folder


@pytest.mark.parametrize("name", [name for name in WITH_EXAMPLES if name not in NEED_A_WORKER])
def test_each_public_function_has_an_example_that_runs(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    run_example(name)


def test_the_examples_that_need_a_worker_run(cluster):
    cluster.start(1, "--quiet-after", "1s")
    cluster.send(keyed([post("a", T0), post("b", T0 + 3700)]))
    eventually(cluster.scores)
    for name in NEED_A_WORKER:
        run_example(name, [("localhost:9092", cluster.broker), ('"rumorwatch"', repr(cluster.topics.prefix))])
