"""The Semantic Graph paper's heat map: the attention between the posts of an explanation."""

import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure

from rumorwatch.rejections import printable
from rumorwatch.replay.explanation import Explanation

LABEL_CHARACTERS = 64
MAX_WITH_VALUES = 16


def heat_map(explanation: Explanation) -> Figure:
    posts = [explanation.root, *explanation.replies]
    order = np.argsort([post.number for post in posts])
    posts, matrix = [posts[at] for at in order], np.array(explanation.attention)[np.ix_(order, order)]
    side = max(2.5, min(0.42 * len(posts), 7 + 0.08 * len(posts)))
    figure = Figure((side + 6, side + 1.3), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(matrix, cmap="Blues", vmin=0, aspect="auto")
    for (row, column), value in np.ndenumerate(matrix) if len(posts) <= MAX_WITH_VALUES else ():
        colour = "white" if value > 0.6 * matrix.max() else "black"
        axes.text(column, row, f"{100 * value:.0f}", ha="center", va="center", fontsize=8, color=colour)

    names = [str(post.number or "root") for post in posts]
    labels = [f"{_drawable(post.text)}   {name}" for post, name in zip(posts, names, strict=True)]
    axes.set_xticks(range(len(posts)), names, fontsize=8, rotation=0 if len(posts) <= MAX_WITH_VALUES else 90)
    axes.set_yticks(range(len(posts)), labels, fontsize=8, parse_math=False)
    axes.set_xlabel("the post that is attended to")
    figure.colorbar(image, label="share of the row's attention", format=lambda share, _: f"{100 * share:.2g}%")
    score = explanation.score
    figure.suptitle(
        f"{_drawable(printable(score.cascade))} at {score.window}: {explanation.predicted} "
        f"({score.rumor_class[explanation.predicted]:.2f}). {len(posts)} of its {explanation.posts} posts",
        fontsize=10,
        parse_math=False,
    )
    return figure


def _drawable(text: str) -> str:
    """Without what the font lacks, such as Chinese. The numbers lead to the printed texts."""
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    kept = "".join(char if char.isprintable() and font.get_char_index(ord(char)) else " " for char in text)
    kept = " ".join(kept.split())
    return kept if len(kept) <= LABEL_CHARACTERS else kept[:LABEL_CHARACTERS] + "…"
