"""Times each detector that reads text on PHEME, and compares it with the time of encoding the text alone."""

from harness import COMMAND, output_and_peak, write_events
from rumorwatch import api
from speed.engines import run_worker
from speed.inputs import EVENTS, kept
from speed.scoring import warmed
from speed.usage import cpu_of
from streams import T0, viral

# MiniLM takes nearly a minute for each pass over all of PHEME's roots.
TRANSFORMER_SHARE = 0.1


def _row(bench, folder, model, thread):
    events = [event for some in api.open_source(folder).read() for event in some]
    with_text = [event for event in events if event.text]
    texts, is_root = [event.text for event in with_text], [event.kind == "post" for event in with_text]
    encoding = warmed(model).spec.encoding
    encoding_s = cpu_of(encoding.embed, texts, is_root) + cpu_of(encoding.tokenize, texts, is_root)
    expected, score_s = bench.embedded(folder, model)
    return {
        "events": len(events),
        "encoding_s": encoding_s,
        "score_s": score_s,
        "worker_s": run_worker(bench, bench.filled(folder), model, expected)["cpu_s"],
        "thread_peak_mib": output_and_peak(*COMMAND, "score", thread / EVENTS, "--model", model)[1],
    }


def measure(bench):
    inputs, replies = bench.inputs, bench.inputs.scaled(100_000)
    thread = kept(inputs.folder / "thread", lambda draft: write_events(draft / EVENTS, list(viral(replies, T0))))
    part = inputs.workload("pheme", TRANSFORMER_SHARE)
    rows = {"packaged": _row(bench, inputs.workload("pheme"), "default", thread)}
    rows |= {name: _row(bench, part, inputs.model(name, part), thread) for name in ("fused", "semantic")}
    return {"replies": replies, "models": rows}
