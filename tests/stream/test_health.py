from types import SimpleNamespace

from rumorwatch.stream.app.health import Health
from rumorwatch.stream.app.metrics import Metrics


def test_late_windows_are_logged_once_with_their_cause_and_leave_the_worker_ready(caplog):
    caplog.set_level("INFO", "rumorwatch")
    metrics, health = Metrics(SimpleNamespace(id="m", classes=[], windows=[])), Health()
    health.waiting_for = None
    metrics.lag.labels("replies", 2).set(1500)
    for overall, own in [(1, 1), (400, 400), (500, 500), (1, 1), (600, 1)]:
        metrics._delay.set(overall)
        metrics._input_delay.labels("replies", 2).set(own)
        health.log_late_windows(metrics)
        assert health.why_not_ready() is None
    assert caplog.messages == [
        "windows close 400 seconds late; they wait for replies, partition 2, which has 1,500 unread records",
        "windows close on time again",
        "windows close 600 seconds late; they wait for another worker's input, or the forward topic",
    ]
