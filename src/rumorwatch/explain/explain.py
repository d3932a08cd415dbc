"""Turns a detector's attribution for one cascade into an explanation of its score."""

import numpy as np

from rumorwatch.engine.alerts import reasons
from rumorwatch.engine.config import DEFAULT_CONFIG
from rumorwatch.engine.scoring import evidence_at, score_windows
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import RISKY, Event
from rumorwatch.explain.explanation import Explanation, PatternEffect, PostEffect
from rumorwatch.features.batch import text_of
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import keys_of
from rumorwatch.features.posts import Post, Thread
from rumorwatch.features.wl import pattern_name
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.model import Model
from rumorwatch.models.motifs import Motif
from rumorwatch.models.risk import risks
from rumorwatch.replay.embedded import fire_windows
from rumorwatch.replay.report import predicted_class
from rumorwatch.sources.source import Source
from rumorwatch.windows import TIMELESS, UNITS

MAX_SHOWN = 50
PATTERNS_SHOWN = 3


class NoReasons(RumorwatchError):
    """The model's detector cannot explain its predictions."""


def explain(source: Source, model: Model, cascade: str, window: str | None, top: int) -> Explanation:
    """Scores one cascade in one window, by default the model's last, and quotes its `top` strongest replies."""
    if not 0 <= top <= MAX_SHOWN:
        raise RumorwatchError(f"from 0 to {MAX_SHOWN} replies can be shown, not {top}")
    model = model.adjusted([window or model.windows[-1].name])
    if len(model.windows) > 1:
        raise RumorwatchError(f"explain takes one window, not {window!r}")
    events = [event for some in source.read() for event in some if str(event.cascade) == cascade]
    if not any(event.kind == "post" for event in events):
        raise RumorwatchError(f"{source.name}: has no {'root of the ' * bool(events)}cascade {cascade!r}")
    (fired,) = fire_windows(Source(source.name, {}, lambda: iter([events])), model.windows, model.spec, DEFAULT_CONFIG)
    ((score,),), evidence = score_windows(fired, model), evidence_at(fired, np.array([0]))
    if not (attribution := model.detector.explain(evidence, score.window)):
        raise NoReasons(
            f"explain needs a model whose detector gives reasons, such as fused or semantic, not {model.id}"
        )

    explained = list(RISKY) if attribution.explains_risk else [predicted_class(score)]
    is_counted = np.isin(model.classes, explained)

    def effects_of(without: Array) -> Array:
        """Given the class probabilities without each of some parts, returns what the explained figure loses."""
        whole = np.array(list(score.rumor_class.values()))
        return np.asarray((whole - model.at_base_rate(without, score.window))[:, is_counted].sum(axis=1))

    (thread,), attention = evidence.threads or [[Post(0, 0)]], attribution.attention
    effects, originals = effects_of(attribution.without_post), _by_keys(events)
    chosen = [0, *(np.argsort(-np.abs(effects[1:]), kind="stable")[:top] + 1).tolist()]
    shown = [attribution.posts[at] for at in chosen]
    root, *replies = (
        _post_effect(thread, number, originals, cascade, effect, attention and float(attention.weights[number]))
        for number, effect in zip(shown, effects[chosen].tolist(), strict=True)
    )
    figure = "the risk" if attribution.explains_risk else f"P({explained[0]})"
    found = Explanation(score, figure, len(thread), root, replies)
    if attention:
        found.attention = attention.matrix[np.ix_(shown, shown)].tolist()
    if (by_source := reasons(fired, np.array([0]), model)[0]) is not None:
        prior = model.at_base_rate(model.prior(score.window), score.window)
        found.baseline, found.evidence = float(risks(prior, model.classes)), by_source
    if patterns := attribution.without_pattern:
        by_pattern = dict(zip(patterns, effects_of(np.array(list(patterns.values()))).tolist(), strict=True))
        found.patterns = _strongest_patterns(by_pattern, model.motifs(score.window), evidence)
        found.motifs = _motifs([one.name for one in found.patterns], model.motifs(score.window))
    return found


def _post_effect(
    thread: Thread,
    number: int,
    originals: dict[tuple[int, int], Event],
    cascade: str,
    effect: float,
    attention: float | None,
) -> PostEffect:
    post: Post = thread[number]
    event = originals.get((post.id, post.digest))
    minutes = None if post.time == TIMELESS else max(0, post.time - thread[0].time) / UNITS["m"]
    name, text = (str(event.id), text_of(event)) if event else (cascade, "")
    return PostEffect(number, name, text, minutes, effect, attention)


def _by_keys(events: list[Event]) -> dict[tuple[int, int], Event]:
    """Indexes events by the hashes of their id and text, which are all that a `Post` keeps of them."""
    ids, digests = keys_of([event.id for event in events]), keys_of(list(map(text_of, events)))
    return dict(zip(zip(ids.tolist(), digests.tolist(), strict=True), events, strict=True))


def _strongest_patterns(effects: dict[str, float], motifs: dict[str, Motif], evidence: Evidence) -> list[PatternEffect]:
    """Returns the patterns of the cascade that have the largest effects.

    Patterns that would be drawn alike are merged. A leaf, for example, has another name in each iteration.
    """

    def drawing(name: str) -> tuple[object, ...]:
        tag, neighbours = motifs[name].tag, motifs[name].neighbours
        is_truncated = name.startswith("0:") and "children" not in tag
        return tag, is_truncated, *sorted(((drawing(part), times) for part, times in neighbours.items()), key=repr)

    counts = {pattern_name(pattern): count for pattern, count in evidence.counts.entries.tolist()}
    alike: dict[tuple[object, ...], PatternEffect] = {}
    for name, effect in effects.items():
        if name in counts and name in motifs:
            alike.setdefault(drawing(name), PatternEffect(name, counts[name], 0)).effect += effect
    return [one for one in sorted(alike.values(), key=lambda one: -abs(one.effect)) if abs(one.effect) > 1e-6][
        :PATTERNS_SHOWN
    ]


def _motifs(names: list[str], known: dict[str, Motif]) -> dict[str, Motif]:
    """Returns the motifs of these patterns and of all their parts."""
    motifs = {name: known[name] for name in names}
    parts = sorted({part for motif in motifs.values() for part in motif.neighbours})
    return motifs | _motifs(parts, known) if parts else motifs
