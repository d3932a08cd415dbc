"""Handcrafted attributes of a window's tree. Each takes near-linear time in the tree's size. See docs/models.md."""

import numpy as np

from rumorwatch.features.compiled import Array, compiled
from rumorwatch.features.rows import KINDS, UNKNOWN
from rumorwatch.features.snapshot import Trees
from rumorwatch.windows import SECOND, TIMELESS

# fmt: off
STRUCTURE = (
    "size", "density", "depth", "width", "leaves", "root_degree", "structural_virality",
    "depth_mean", "depth_sd", "degree_mean", "degree_sd", "degree_median", "degree_max", "degree_assortativity",
    "betweenness_mean", "betweenness_sd", "betweenness_max", "betweenness_root",
    "closeness_mean", "closeness_sd", "closeness_max", "closeness_root",
)
ACCOUNTS = tuple(
    f"{count}_{figure}" for count in ("followers", "followees")
    for figure in ("median", "root", "log_mean", "assortativity")
)
TIMING = (
    "nodes_1d", "nodes_1w", "nodes_10s", "nodes_1m", "nodes_5m", "nodes_15m", "nodes_30m",
    *(f"{what}_{figure}" for what in ("delay", "gap", "lag")
      for figure in ("min", "q1", "median", "q3", "max", "mean", "sd")),
    "ties", "gap_repeats", "retweets", "replies", "quotes",
)
# fmt: on
ATTRIBUTES = (*STRUCTURE, *ACCOUNTS, *TIMING)
PAPER_ATTRIBUTES = ATTRIBUTES[:32]

_SPANS = (86_400, 604_800, 10, 60, 300, 900, 1800)
_RETWEET = KINDS.index("retweet")


def attributes_of(trees: Trees) -> Array:
    """Returns a matrix with a row for each tree and a column for each of ATTRIBUTES. An undefined value is NaN."""
    values = np.full((len(trees), len(ATTRIBUTES)), np.nan)
    _fill_attributes(trees.entries, trees.ends, values, len(STRUCTURE), len(STRUCTURE) + len(ACCOUNTS))
    # The last bits of a sum depend on the order in which nodes arrived. They are rounded away, so that scores do not.
    return values.round(9).astype(np.float32).astype(np.float64)


@compiled
def _fill_attributes(nodes: Array, ends: Array, values: Array, accounts: int, timing: int) -> None:
    for number in range(len(ends) - 1):
        tree, row = nodes[ends[number] : ends[number + 1]], values[number]
        columns = np.empty((6, len(tree)))
        parents = np.empty(len(tree), np.int64)
        for at, node in enumerate(tree):
            parents[at], columns[0, at], columns[1, at] = node.parent, node.depth, node.children
            columns[2, at] = np.nan if node.followers == UNKNOWN else node.followers
            columns[3, at] = np.nan if node.followees == UNKNOWN else node.followees
            columns[4, at], columns[5, at] = np.nan if node.delay == TIMELESS else node.delay / SECOND, node.kind
        _structure(parents, columns[0], columns[1], row)
        _accounts(parents, columns[2], row[accounts:])
        _accounts(parents, columns[3], row[accounts + 4 :])
        _timing(parents, columns[4], columns[5], row[timing:])


@compiled
def _structure(parents: Array, depths: Array, children: Array, out: Array) -> None:
    size = len(parents)
    subtree_sizes, squares, widths = np.ones(size), np.zeros(size), np.zeros(size)
    for at in range(size - 1, 0, -1):
        subtree_sizes[parents[at]] += subtree_sizes[at]
        squares[parents[at]] += subtree_sizes[at] ** 2
    # `distances` is each node's total distance to all others. A step from a parent to its child brings the child's
    # subtree one nearer, and every other node one further away.
    distances, betweenness, closeness, degrees = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for at in range(size):
        widths[int(depths[at])] += 1
        distances[at] = distances[parents[at]] + size - 2 * subtree_sizes[at] if at else depths.sum()
        closeness[at] = (size - 1) / max(1.0, distances[at])
        pairs_through = (size - 1) ** 2 - squares[at] - (size - subtree_sizes[at]) ** 2
        betweenness[at] = pairs_through / max(1, (size - 1) * (size - 2))
        degrees[at] = children[at]

    inner = _sorted_at_least(degrees, 1.0)
    out[0], out[1], out[2], out[3] = size, (size > 1) / size, depths.max(), widths.max()
    out[4], out[5], out[6] = size - len(inner), children[0], distances.sum() / max(1, size * (size - 1))
    out[7], out[8] = _mean_and_sd(depths)
    if len(inner):
        out[9], out[10] = _mean_and_sd(inner)
        out[11], out[12] = _quantile(inner, 0.5), inner[-1]
    for at in range(1, size):
        degrees[at] += 1
    out[13] = _assortativity(parents, degrees)
    out[14], out[15] = _mean_and_sd(betweenness)
    out[16], out[17] = betweenness.max(), betweenness[0]
    out[18], out[19] = _mean_and_sd(closeness)
    out[20], out[21] = closeness.max(), closeness[0]


@compiled
def _accounts(parents: Array, counts: Array, out: Array) -> None:
    known = _sorted_at_least(counts, 0.0)
    if len(known):
        out[0], out[1], out[2] = _quantile(known, 0.5), counts[0], _mean_and_sd(np.log1p(known))[0]
        out[3] = _assortativity(parents, np.log1p(counts))


@compiled
def _timing(parents: Array, delays: Array, kinds: Array, out: Array) -> None:
    times = _sorted_at_least(delays, 0.0)
    gaps, lags = np.empty(len(times) - 1), np.empty(len(parents) - 1)
    for at in range(1, len(times)):
        gaps[at - 1] = times[at] - times[at - 1]
    for at in range(1, len(parents)):
        lags[at - 1] = delays[at] - delays[parents[at]]
    gaps = _sorted_at_least(gaps, 0.0)

    for number, span in enumerate(_SPANS):
        out[number] = 0
        for time in times:
            out[number] += time <= span
    for number, values in enumerate((times[1:], gaps, _sorted_at_least(lags, -np.inf))):
        if len(values):
            start = 7 + 7 * number
            for quarter in range(5):
                out[start + quarter] = _quantile(values, quarter / 4)
            out[start + 5], out[start + 6] = _mean_and_sd(values)
    for place in range(28, 33):
        out[place] = 0
    # Accounts that post in the same second, or at a fixed interval, are likely to be automated.
    for at, gap in enumerate(gaps):
        out[28] += (gap < 1) / len(gaps)
        out[29] += (at > 0 and gap >= 1 and round(gap) == round(gaps[at - 1])) / len(gaps)
    for kind in kinds[1:]:
        out[30 + int(kind) - _RETWEET] += 1 / (len(kinds) - 1)


@compiled
def _sorted_at_least(values: Array, minimum: float) -> Array:
    """Returns the values that are at least `minimum`, in ascending order. NaN is left out."""
    kept, count = np.empty(len(values)), 0
    for value in values:
        if value >= minimum:
            kept[count], count = value, count + 1
    # Numba's default sort takes quadratic time on the order in which the nodes of a star-shaped tree come.
    return kept[np.argsort(kept[:count], kind="mergesort")]


@compiled
def _quantile(ordered: Array, fraction: float) -> float:
    place = fraction * (len(ordered) - 1)
    low = int(place)
    return float(ordered[low] + (place - low) * (ordered[min(low + 1, len(ordered) - 1)] - ordered[low]))


@compiled
def _mean_and_sd(values: Array) -> tuple[float, float]:
    mean, squares = values.sum() / len(values), 0.0
    for value in values:
        squares += (value - mean) ** 2
    return mean, np.sqrt(squares / len(values))


@compiled
def _assortativity(parents: Array, values: Array) -> float:
    """Returns Pearson's correlation between the values at the two ends of an edge, taking each edge both ways."""
    count = total = squares = products = 0.0
    for at in range(1, len(parents)):
        one, other = values[at], values[parents[at]]
        if not np.isnan(one + other):
            count, total = count + 2, total + one + other
            squares, products = squares + one**2 + other**2, products + 2 * one * other
    variance = squares * count - total**2
    return (products * count - total**2) / variance if variance > 1e-9 * squares * count else np.nan
