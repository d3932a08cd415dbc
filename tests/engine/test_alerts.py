import json
import signal
import time
from collections import Counter
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from harness import embedded, eventually, keyed, parse_lines, run, wait_for_finals
from made_up import SIGNALS, changed, telling
from rumorwatch import api
from rumorwatch.errors import RumorwatchError
from rumorwatch.models.thresholds import OutOfFoldPredictions
from rumorwatch.windows import parse_windows
from streams import HOUR, T0, post, reply


def stream(cascades, seed, **options):
    return telling(cascades, seed, *SIGNALS, noise=0.3, **options)


@pytest.fixture(scope="module")
def fused(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fused")
    api.train(stream(500, 0), root_encoder="static", windows="5m,1h").save(folder)
    return folder


def precision_of(alerts, source):
    return np.mean([source.labels[alert.cascade].name == "false" for alert in alerts])


def test_a_cascade_raises_one_alert_at_the_first_window_that_crosses_the_line(fused):
    source, first = stream(200, 1), {}
    for score in api.score(source, fused):
        if score.risk >= 0.7:
            first.setdefault(score.cascade, (score.window, score.risk))
    alerts = list(api.alerts(source, fused, risk=0.7))
    assert [(alert.cascade, (alert.window, alert.risk)) for alert in alerts] == list(first.items())
    assert {alert.window for alert in alerts} == {"5m", "1h"}
    assert alerts[0].evidence == api.explain(source, alerts[0].cascade, fused, alerts[0].window).evidence


@pytest.mark.parametrize(("false", "precision"), [(None, 0.9), (0.1, 0.4)])
def test_the_precision_that_is_asked_for_holds_on_new_stories(fused, caplog, false, precision):
    caplog.set_level("INFO", "rumorwatch")
    source = stream(1500, 1, false=false or 0.5)
    alerts = list(api.alerts(source, api.Model.load(fused).adjusted(base_rate=false), precision=precision))
    assert len(alerts) > 30
    assert precision_of(alerts, source) > precision - 0.03
    assert (
        f"not seen: {len(alerts)} alerts on 1,500 cascades: precision {precision_of(alerts, source):.2f}" in caplog.text
    )


def test_a_precision_that_cannot_be_had_is_refused_and_evaluate_says_so():
    source, options = telling(200, 0), {"root_encoder": "static", "windows": "1h"}
    with pytest.raises(RumorwatchError, match=r"0.9 cannot be had.* the best that can be vouched for is 0\.[3-7]"):
        api.alerts(source, api.train(source, **options), precision=0.9)
    found = api.evaluate(source, alert_precision=0.9, **options)
    assert (found.alerts.alerts, "a precision of 0.9 cannot be had in 5 of 5 folds" in " ".join(found.notes)) == (
        0,
        True,
    )


def test_precision_recall_and_lead_time_are_counted_as_described():
    risks = np.array([[0.9, 0.1, 0.9, 0.1, 0.1], [0.2, 0.8, 0.9, 0.1, 0.1]])
    judged = OutOfFoldPredictions(
        risks, parse_windows("1h,3h"), np.array([1, 1, 0, 1, 0], bool), np.array([5, 4, 9, 9, 9]) * HOUR
    )
    assert msgspec.structs.astuple(judged.achieved(0.5)) == (3, 5, 2 / 3, 2 / 3, 2 * HOUR, 2.5 * HOUR)


def test_an_easy_source_does_not_vouch_for_a_hard_one():
    """The first has 900 risky cascades at 0.9, and the second 100 at 0.6, of which half are."""
    is_risky, sources = np.arange(1000) < 950, np.arange(1000) // 900
    pooled = OutOfFoldPredictions(np.where(sources, 0.6, 0.9)[None], parse_windows("1h"), is_risky, 0 * sources)
    assert (pooled.threshold(0.9), replace(pooled, data_sets=sources).threshold(0.9)) == (0.6, 0.9)


def test_alerts_of_two_stories_vouch_for_less_than_as_many_of_their_own():
    judged = OutOfFoldPredictions(np.full((1, 200), 0.9), parse_windows("1h"), np.arange(200) % 10 > 0, np.zeros(200))
    assert replace(judged, stories=np.arange(200)).threshold(0.85) == 0.9
    with pytest.raises(RumorwatchError, match="cannot be had"):
        replace(judged, stories=np.arange(200) % 2).threshold(0.85)


def test_a_number_per_day_is_fitted_on_a_sample_even_with_a_wrong_clock(fused):
    sample, later = stream(1440, 1), stream(1440, 2)  # ten days each
    sample = changed(sample, lambda event: {"time": 5.0} if event.cascade == "1-0" else {})
    assert 160 < len(list(api.alerts(later, fused, per_day=20, sample=sample))) < 240
    with pytest.raises(RumorwatchError, match="too few for one alert"):
        api.alerts(stream(30, 1), fused, per_day=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "ask for one"),
        (["--alert-risk", 0.5, "--alerts-per-day", 3], "ask for one"),
        (["--alert-precision", 0.5], "only a `fused`"),
    ],
)
@pytest.mark.slow
def test_a_wish_that_cannot_be_met_says_why(model, unseen, options, message):
    assert message in run("alerts", unseen, "--model", model, *options, status=1).stderr


def test_a_restart_repeats_no_alert_and_late_events_revise_them(cluster, fused):
    shift = time.time() - 20 * HOUR - T0
    source = changed(stream(60, 1), lambda event: {"time": round(event.time + shift)})
    events = [event for some in source.read() for event in some]
    expected = {alert.cascade: msgspec.to_builtins(alert) for alert in api.alerts(source, fused, precision=0.8)}
    assert len(expected) > 10
    cluster.create_topics()
    cluster.send((0, record) for _, record in keyed(events))
    (worker,) = cluster.start(1, "--alert-precision", 0.8, model=fused)
    wait_for_finals(cluster, embedded(events, fused))
    eventually(lambda: worker.total("alerts_total") == len(expected))
    records = cluster.read(cluster.topics.alerts)
    assert {json.loads(record.key)[1]: json.loads(record.value) for record in records} == expected

    worker.process.send_signal(signal.SIGTERM)
    assert worker.process.wait(30) == 0
    cluster.start(1, "--alert-precision", 0.8, model=fused)
    late = [reply(e.cascade, "late", e.time + 1, text="hoax") for e in events if e.kind == "post"][::2]
    cluster.send(keyed(late))
    wait_for_finals(cluster, embedded(events + late, fused))
    records = [(json.loads(record.key)[1], record.value) for record in cluster.read(cluster.topics.alerts)]
    standing = {cascade: json.loads(value) for cascade, value in dict(records).items() if value}
    revised = api.alerts(events + late, fused, precision=0.8)
    assert standing == {alert.cascade: msgspec.to_builtins(alert) for alert in revised} != expected
    repeated = {cascade for cascade, count in Counter(cascade for cascade, _ in records).items() if count > 1}
    assert repeated <= {event.cascade for event in late}


def test_a_live_cascade_has_a_provisional_score_that_disturbs_no_window(cluster, fused):
    start = time.time() - 120
    events = [post("c", start, text="word1"), reply("c", "a", start + 1, text="hoax", author="liar1")]
    cluster.start(2, "--lateness", "0s", model=fused)
    cluster.send(keyed([*events, reply("c", "ahead", start + 600), reply("orphan", "a", start)]))

    def asked():
        try:
            return api.provisional("c", cluster.broker, cluster.topics.prefix)
        except RumorwatchError:
            return None

    score = eventually(asked)
    assert (score.window, score.size) == ("provisional", 2)
    assert score.rumor_class == embedded(events, fused)["c", "5m"]["rumor_class"]
    assert parse_lines(run("provisional", "c", *cluster.arguments).stdout)[0]["rumor_class"] == score.rumor_class
    assert "is not live" in run("provisional", "orphan", *cluster.arguments, status=1).stderr
    assert cluster.scores() == []


@pytest.mark.parametrize("reads_text", [True, False])
def test_a_root_that_was_deleted_before_its_window_ended_raises_no_alert(fused, model, reads_text):
    def deleted(cascade, target, after):
        return [post(cascade, text="hoax"), reply(cascade, "r", T0), reply(cascade, target, T0 + after, kind="delete")]

    events = [*deleted("early", "early", 60), *deleted("late", "late", 2 * HOUR), *deleted("reply", "r", 60)]
    for ordered in (events, events[::-1]):
        source = api.Source("events", {}, lambda ordered=ordered: iter([ordered]))
        chosen = fused if reads_text else model
        assert sorted(alert.cascade for alert in api.alerts(source, chosen, risk=1e-9)) == ["late", "reply"]
        assert {score.cascade for score in api.score(source, chosen)} == {"early", "late", "reply"}
