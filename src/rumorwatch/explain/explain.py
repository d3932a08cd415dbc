"""Works an explanation out, by leaving things out of a cascade and scoring it again."""

from dataclasses import replace

import msgspec
import numpy as np
from scipy.special import softmax

from rumorwatch.engine.alerts import reasons
from rumorwatch.engine.config import DEFAULT_CONFIG
from rumorwatch.engine.scoring import evidence_at, score_windows
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.explain.explanation import Explanation, Pattern, Weighed
from rumorwatch.features.batch import text_of
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import keys_of
from rumorwatch.features.posts import Post, Thread
from rumorwatch.features.wl import pattern_name
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.fusion.fused import Fused, WindowFusion
from rumorwatch.models.model import Model
from rumorwatch.models.motifs import Motif
from rumorwatch.models.risk import risks
from rumorwatch.replay.embedded import fire_windows
from rumorwatch.replay.report import predicted_class
from rumorwatch.sources.source import Source
from rumorwatch.windows import TIMELESS, UNITS

MAX_SHOWN = 50
PATTERNS_SHOWN = 3
# Each costs a Semantic Graph a pass over the whole thread.
MAX_LEFT_OUT = 250
_THREADS_AT_A_TIME = 50


def explain(source: Source, model: Model, cascade: str, window: str | None, top: int) -> Explanation:
    if not (model.graph or model.fused):
        raise RumorwatchError(f"explain needs a model of the detector fused or semantic, and {model.id} is neither")
    if not 0 <= top <= MAX_SHOWN:
        raise RumorwatchError(f"from 0 to {MAX_SHOWN} replies can be shown, not {top}")
    model = model.adjusted([window or model.windows[-1].name])
    if len(model.windows) > 1:
        raise RumorwatchError(f"explain takes one window, not {window!r}")
    events = [event for some in source.read() for event in some if str(event.cascade) == cascade]
    if not any(event.kind == "post" for event in events):
        raise RumorwatchError(f"{source.name}: has no {'root of the ' * bool(events)}cascade {cascade!r}")
    (fired,) = fire_windows(Source(source.name, {}, lambda: iter([events])), model.windows, model.spec, DEFAULT_CONFIG)
    ((score,),), (thread,) = score_windows(fired, model), fired.threads or []

    tried, attention = list(range(len(thread))), None
    if model.graph:
        attention, predicted = model.graph.attention(thread), predicted_class(score)
        tried = [0, *(np.argsort(-attention.weights[1:], kind="stable")[:MAX_LEFT_OUT] + 1).tolist()]
        without = model.at_base_rate(model.graph.predict([_without(thread, number) for number in tried]))
        figure, effects = f"P({predicted})", score.rumor_class[predicted] - without[:, model.classes.index(predicted)]
    elif model.fused:
        evidence = evidence_at(fired, np.array([0]))
        logits = np.log(list(score.rumor_class.values()))
        changes = _changes_without_each(model.fused, score.window, evidence)
        figure, effects = "the risk", score.risk - risks(softmax(logits + changes, axis=1), model.classes)
    # Attention alone would mislead: a reply that gets much of it may change nothing.
    chosen = [0, *(np.argsort(-np.abs(effects[1:]), kind="stable")[:top] + 1).tolist()]
    shown, originals = [tried[at] for at in chosen], _by_keys(events)
    root, *replies = (
        _weighed(thread, number, originals, cascade, effect, attention and float(attention.weights[number]))
        for number, effect in zip(shown, effects[chosen].tolist(), strict=True)
    )
    found = Explanation(score, figure, len(thread), root, replies)
    if attention:
        found.attention = attention.matrix[np.ix_(shown, shown)].tolist()
    elif model.fused:
        prior = model.at_base_rate(model.prior(score.window), score.window)
        found.baseline, found.evidence = float(risks(prior, model.classes)), reasons(fired, np.array([0]), model)[0]
        by_pattern = model.fused.parts(score.window, evidence)[1][0]
        effects = score.risk - risks(softmax(logits - by_pattern, axis=1), model.classes)
        found.patterns = _telling(model.fused.stored.windows[score.window], effects, evidence)
        found.motifs = _motifs([one.name for one in found.patterns], model.motifs(score.window))
    return found


def _without(thread: Thread, number: int) -> Thread:
    blank = [] if number else [msgspec.structs.replace(thread[0], vector=b"", summary=b"")]
    return [*thread[:number], *blank, *thread[number + 1 :]]


def _changes_without_each(fused: Fused, window: str, evidence: Evidence) -> Array:
    """In the logits, for each post. Only the experts on text need to be asked again."""
    (thread,), found = evidence.threads or [], []
    for start in range(0, len(thread), _THREADS_AT_A_TIME):
        threads = [_without(thread, number) for number in range(start, min(start + _THREADS_AT_A_TIME, len(thread)))]
        copies = replace(evidence, trees=None).take(np.zeros(len(threads), int))
        found.append(fused.linear_parts(window, replace(copies, threads=threads), of_text=True).sum(axis=1))
    return np.asarray(np.vstack(found) - fused.linear_parts(window, evidence, of_text=True).sum(axis=1))


def _weighed(
    thread: Thread,
    number: int,
    originals: dict[tuple[int, int], Event],
    cascade: str,
    effect: float,
    attention: float | None,
) -> Weighed:
    post: Post = thread[number]
    event = originals.get((post.id, post.digest))
    minutes = None if post.time == TIMELESS else max(0, post.time - thread[0].time) / UNITS["m"]
    name, text = (str(event.id), text_of(event)) if event else (cascade, "")
    return Weighed(number, name, text, minutes, effect, attention)


def _by_keys(events: list[Event]) -> dict[tuple[int, int], Event]:
    """As a post knows its event."""
    ids, digests = keys_of([event.id for event in events]), keys_of(list(map(text_of, events)))
    return dict(zip(zip(ids.tolist(), digests.tolist(), strict=True), events, strict=True))


def _telling(window: WindowFusion, effects: Array, evidence: Evidence) -> list[Pattern]:
    """Of the patterns that the cascade has. A leaf is one pattern, though it has a name in each iteration."""

    def drawing(name: str) -> tuple[object, ...]:
        tag, neighbours = window.motifs[name].tag, window.motifs[name].neighbours
        is_cut_off = name.startswith("0:") and "children" not in tag
        return tag, is_cut_off, *sorted(((drawing(part), times) for part, times in neighbours.items()), key=repr)

    counts = {pattern_name(pattern): count for pattern, count in evidence.counts.entries.tolist()}
    alike: dict[tuple[object, ...], Pattern] = {}
    for name, effect in zip(window.patterns, effects.tolist(), strict=True):
        if name in counts and name in window.motifs:
            alike.setdefault(drawing(name), Pattern(name, counts[name], 0)).effect += effect
    return [one for one in sorted(alike.values(), key=lambda one: -abs(one.effect)) if abs(one.effect) > 1e-6][
        :PATTERNS_SHOWN
    ]


def _motifs(names: list[str], known: dict[str, Motif]) -> dict[str, Motif]:
    """Of these patterns, and of all that they are made of."""
    motifs = {name: known[name] for name in names}
    parts = sorted({part for motif in motifs.values() for part in motif.neighbours})
    return motifs | _motifs(parts, known) if parts else motifs
