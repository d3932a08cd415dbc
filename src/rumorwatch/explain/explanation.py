"""The explanation of a score, and its text form."""

import msgspec

from rumorwatch.events import Score
from rumorwatch.models.motifs import Motif
from rumorwatch.rejections import printable
from rumorwatch.replay.report import aligned


class PostEffect(msgspec.Struct, omit_defaults=True):
    """One post, and the effect of its text on the score."""

    number: int
    """The post's position in the thread, by time. The root's is 0."""
    id: str
    text: str
    minutes: float | None
    """The minutes since the root, or None if the post has no time."""
    effect: float
    """What the explained figure loses when the post's text is left out."""
    attention: float | None = None
    """The post's share in a Semantic Graph's vector of the thread. The shares of all posts sum to 1."""


class PatternEffect(msgspec.Struct):
    """One WL pattern, and what the explained figure loses without its contribution."""

    name: str
    count: int
    """The number of nodes that have the pattern."""
    effect: float


class Explanation(msgspec.Struct, omit_defaults=True):
    """Why one cascade has its `score` in one window. `api.explain` returns one.

    `root` and `replies` are the quoted posts. The `effect` of each is what `figure` loses without the post's text.
    For `fused`, `evidence` has what each source of evidence adds to the `baseline` risk, and `patterns` has the WL
    patterns with the largest effects. For `semantic`, `attention` has the attention between the quoted posts.

    `text()` formats it for a terminal, `api.write_plot` draws it, and `api.to_frame` gives a row for each post.
    """

    score: Score
    figure: str
    """What the effects are measured on: the risk, or for `semantic` the probability of the predicted class."""
    posts: int
    """The number of posts that the model read."""
    root: PostEffect
    replies: list[PostEffect]
    """The replies with the largest effects in either direction, largest first."""
    attention: list[list[float]] | None = None
    """The attention from each post to each other, for the root and then these replies."""
    baseline: float | None = None
    evidence: dict[str, float] | None = None
    """What each source of evidence adds to `baseline`, which is the risk without any evidence."""
    patterns: list[PatternEffect] = []
    motifs: dict[str, Motif] = {}

    def text(self) -> str:
        """Returns the explanation as `rumorwatch explain` prints it."""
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
