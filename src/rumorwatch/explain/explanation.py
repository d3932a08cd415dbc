"""An explanation, and how it reads."""

import msgspec

from rumorwatch.events import Score
from rumorwatch.models.motifs import Motif
from rumorwatch.rejections import printable
from rumorwatch.replay.report import aligned


class Weighed(msgspec.Struct, omit_defaults=True):
    number: int
    """Its place in the thread, by time. The root's is 0."""
    id: str
    text: str
    minutes: float | None
    """After the root."""
    effect: float
    """What the explained figure loses when its text is left out."""
    attention: float | None = None
    """Its share in a Semantic Graph's vector of the thread. Those of all posts sum to 1."""


class Pattern(msgspec.Struct):
    name: str
    count: int
    """Nodes that have it."""
    effect: float


class Explanation(msgspec.Struct, omit_defaults=True):
    score: Score
    figure: str
    """What the effects are on: the risk of a fusion, and the predicted class's probability of a Semantic Graph."""
    posts: int
    """How many the model read."""
    root: Weighed
    replies: list[Weighed]
    """Those with the largest effects, for or against, in that order."""
    attention: list[list[float]] | None = None
    """From each post to each, for the root and then these replies."""
    baseline: float | None = None
    evidence: dict[str, float] | None = None
    """What each source adds to the baseline, which is the risk without any."""
    patterns: list[Pattern] = []
    motifs: dict[str, Motif] = {}

    def text(self) -> str:
        score = self.score
        odds = ", ".join(f"{name} {p:.2f}" for name, p in sorted(score.rumor_class.items(), key=lambda one: -one[1]))
        parts = [
            f"{printable(score.cascade)} at {score.window}: {odds}\nNodes: {score.size:,}. "
            f"Posts that the model read: {self.posts:,}{', the earliest, which is its limit' * score.at_post_limit}."
        ]
        if self.evidence is not None:
            cells = [[name, f"{value:+.3f}"] for name, value in self.evidence.items()]
            parts.append(aligned([["no evidence", f"{self.baseline:.3f}"], *cells, ["risk", f"{score.risk:.3f}"]], 1))
        if self.patterns:
            cells = [
                [one.name, self.motifs[one.name].tag, str(one.count), f"{one.effect:+.3f}"] for one in self.patterns
            ]
            parts.append(aligned([["pattern", "its node", "nodes", "effect"], *cells], left=2))
        legend = f"effect: what {self.figure} loses without it."
        legend += " attention: its share in the thread's vector." * bool(self.attention)
        return "\n\n".join([*parts, self._quotes(), legend])

    def _quotes(self) -> str:
        cells, texts = [["post", "minutes", "effect", *["attention"] * bool(self.attention)]], ["text"]
        for one in (self.root, *self.replies):
            minutes = "-" if one.minutes is None else f"{one.minutes:.0f}"
            attention = [] if one.attention is None else [f"{one.attention:.1%}"]
            cells.append([str(one.number or "root"), minutes, f"{one.effect:+.3f}", *attention])
            texts.append(printable(" ".join(one.text.split())) or "(none)")
        return "\n".join(map("  ".join, zip(aligned(cells, left=1).splitlines(), texts, strict=True)))
