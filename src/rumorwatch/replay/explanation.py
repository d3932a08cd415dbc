"""Why the Semantic Graph gave one cascade its score: the posts that it drew on."""

import msgspec
import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event, Score
from rumorwatch.features.batch import text_of
from rumorwatch.features.hashing import keys_of
from rumorwatch.features.posts import MAX_POSTS
from rumorwatch.models.model import Model
from rumorwatch.rejections import printable
from rumorwatch.replay.embedded import cut_source
from rumorwatch.replay.report import aligned, predicted_class
from rumorwatch.replay.source import Source
from rumorwatch.stream.rules import DEFAULT_RULES
from rumorwatch.stream.scoring import score_cuts
from rumorwatch.windows import TIMELESS, UNITS, parse_windows

MAX_SHOWN = 50
# Each costs a pass over the whole thread.
MAX_LEFT_OUT = 250


class Weighed(msgspec.Struct):
    number: int
    """Its place in the thread, by time. The root's is 0."""
    id: str
    text: str
    minutes: float | None
    """After the root."""
    attention: float
    """Its share in the thread's vector. Those of all posts sum to 1."""
    effect: float
    """What the probability of the predicted class loses when its text is left out."""


class Explanation(msgspec.Struct):
    score: Score
    predicted: str
    posts: int
    """How many the model read."""
    root: Weighed
    replies: list[Weighed]
    """Those with the largest effects, for or against, in that order."""
    attention: list[list[float]]
    """From each post to each, for the root and then these replies."""

    def text(self) -> str:
        score = self.score
        odds = ", ".join(f"{name} {p:.2f}" for name, p in sorted(score.rumor_class.items(), key=lambda one: -one[1]))
        read = f"the earliest {MAX_POSTS:,} posts, which is its limit" if score.at_post_limit else f"{self.posts}"
        cells = [["post", "minutes", "effect", "attention"]]
        for one in (self.root, *self.replies):
            minutes = "-" if one.minutes is None else f"{one.minutes:.0f}"
            cells.append([str(one.number or "root"), minutes, f"{one.effect:+.3f}", f"{one.attention:.1%}"])
        texts = ["text", *(printable(" ".join(one.text.split())) or "(none)" for one in (self.root, *self.replies))]
        table = "\n".join(map("  ".join, zip(aligned(cells, left=1).splitlines(), texts, strict=True)))
        return (
            f"{printable(score.cascade)} at {score.window}: {odds}\n"
            f"Nodes: {score.size:,}. Posts that the model read: {read}.\n\n{table}\n\n"
            f"effect: what P({self.predicted}) loses without its text. attention: its share in the thread's vector."
        )


def explain(source: Source, model: Model, cascade: str, window: str | None, top: int) -> Explanation:
    if not model.graph:
        raise RumorwatchError(f"the model {model.id} reads no text; explain needs one trained with --detector semantic")
    if not 0 <= top <= MAX_SHOWN:
        raise RumorwatchError(f"from 0 to {MAX_SHOWN} replies can be shown, not {top}")
    number = _window_number(model, window)
    events = [event for some in source.read() for event in some if str(event.cascade) == cascade]
    if not any(event.kind == "post" for event in events):
        raise RumorwatchError(f"{source.name}: has no {'root of the ' * bool(events)}cascade {cascade!r}")
    (cuts,) = cut_source(Source(source.name, {}, lambda: iter([events])), model.windows, model.spec, DEFAULT_RULES)
    at = cuts.windows.tolist().index(number)
    score = [score for some in score_cuts(cuts, model) for score in some][at]
    thread, predicted = (cuts.threads or [])[at], predicted_class(score)

    matrix, weights = model.graph.attention(thread)
    tried = [0, *(np.argsort(-weights[1:], kind="stable")[:MAX_LEFT_OUT] + 1).tolist()]
    without = [[*thread[:n], *thread[n + 1 :]] for n in tried]
    without[0].insert(0, msgspec.structs.replace(thread[0], vector=b"", summary=b""))
    effects = score.rumor_class[predicted] - model.graph.predict(without)[:, model.classes.index(predicted)]
    # Attention alone would mislead: a reply that gets much of it may change nothing.
    chosen = [0, *(np.argsort(-np.abs(effects[1:]), kind="stable")[:top] + 1).tolist()]
    shown = [tried[at] for at in chosen]

    originals = _by_keys(events)
    posts = []
    for n, effect in zip(shown, effects[chosen].tolist(), strict=True):
        post = thread[n]
        event = originals.get((post.id, post.digest))
        minutes = None if post.time == TIMELESS else max(0, post.time - thread[0].time) / UNITS["m"]
        name, text = (str(event.id), text_of(event)) if event else (cascade, "")
        posts.append(Weighed(n, name, text, minutes, float(weights[n]), effect))
    return Explanation(score, predicted, len(thread), posts[0], posts[1:], matrix[np.ix_(shown, shown)].tolist())


def _window_number(model: Model, window: str | None) -> int:
    lengths = [one.length for one in model.windows]
    wanted = [one.length for one in parse_windows([window])] if window else lengths[-1:]
    if len(wanted) > 1 or wanted[0] not in lengths:
        raise RumorwatchError(f"the window {window!r} is not one of the model's: {', '.join(model.manifest.windows)}")
    return lengths.index(wanted[0])


def _by_keys(events: list[Event]) -> dict[tuple[int, int], Event]:
    """As a post knows its event."""
    ids, digests = keys_of([event.id for event in events]), keys_of(list(map(text_of, events)))
    return dict(zip(zip(ids.tolist(), digests.tolist(), strict=True), events, strict=True))
