"""Handcrafted attributes of a window's tree. Each takes near-linear time in the tree's size. See docs/models.md."""

import numpy as np

from rumorwatch.features.compiled import Array, compiled, inlined
from rumorwatch.features.ragged import sort_each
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
_FIRST_OF_ACCOUNTS, _FIRST_OF_TIMING = len(STRUCTURE), len(STRUCTURE) + len(ACCOUNTS)
# Each tree has a sample of each of these values, from which its quantiles come.
_SAMPLES = 5
_DEGREES, _FOLLOWERS, _FOLLOWEES, _DELAYS, _LAGS = range(_SAMPLES)


def attributes_of(trees: Trees) -> Array:
    """Returns a matrix with a row for each tree and a column for each of ATTRIBUTES. An undefined value is NaN."""
    nodes, count = trees.entries, len(trees)
    parents, samples, sample_ends = _samples(nodes, trees.ends)
    sort_each(samples, sample_ends)
    gaps, gap_ends = _gaps(samples, sample_ends)
    sort_each(gaps, gap_ends)
    values, scratch = np.full((count, len(ATTRIBUTES)), np.nan), np.empty((3, np.diff(trees.ends).max(initial=0)))
    _fill_attributes(nodes, parents, trees.ends, samples, sample_ends, gaps, gap_ends, scratch, values)
    return values


@compiled
def _samples(nodes: Array, ends: Array) -> tuple[Array, Array, Array]:
    """Returns each node's parent, and a ragged array of each tree's samples. They leave out unknown values."""
    parents, samples, count = np.empty(len(nodes), np.int32), np.empty(_SAMPLES * len(nodes)), 0
    sample_ends = np.zeros(_SAMPLES * (len(ends) - 1) + 1, np.int64)
    for number in range(len(ends) - 1):
        root, end, own_ends = ends[number], ends[number + 1], sample_ends[_SAMPLES * number + 1 :]
        for at in range(root, end):
            parents[at], samples[count] = nodes[at].parent, nodes[at].children
            count += nodes[at].children > 0
        own_ends[_DEGREES] = count
        for sample in (_FOLLOWERS, _FOLLOWEES):
            for at in range(root, end):
                samples[count] = value = nodes[at].followers if sample == _FOLLOWERS else nodes[at].followees
                count += value != UNKNOWN
            own_ends[sample] = count
        for at in range(root, end):
            samples[count] = nodes[at].delay / SECOND
            count += nodes[at].delay != TIMELESS
        own_ends[_DELAYS] = count
        for at in range(root + 1, end):
            delay, above = nodes[at].delay, nodes[root + parents[at]].delay
            samples[count] = delay / SECOND - above / SECOND
            count += delay != TIMELESS and above != TIMELESS
        own_ends[_LAGS] = count
    return parents, samples, sample_ends


@compiled
def _gaps(samples: Array, sample_ends: Array) -> tuple[Array, Array]:
    """Returns a ragged array of the gaps between each tree's sorted delays."""
    gaps, ends, count = np.empty(sample_ends[-1]), np.zeros(len(sample_ends) // _SAMPLES + 1, np.int64), 0
    for number in range(len(ends) - 1):
        for at in range(sample_ends[_SAMPLES * number + _DELAYS] + 1, sample_ends[_SAMPLES * number + _DELAYS + 1]):
            gaps[count], count = samples[at] - samples[at - 1], count + 1
        ends[number + 1] = count
    return gaps[:count], ends


@inlined
def _fill_attributes(
    nodes: Array,
    parents: Array,
    ends: Array,
    samples: Array,
    sample_ends: Array,
    gaps: Array,
    gap_ends: Array,
    scratch: Array,
    values: Array,
) -> None:
    for number in range(len(ends) - 1):
        start, end, row = ends[number], ends[number + 1], values[number]
        tree, above, own_ends = nodes[start:end], parents[start:end], sample_ends[_SAMPLES * number :]
        by_node, inner = scratch[0, : len(tree)], samples[own_ends[_DEGREES] : own_ends[_DEGREES + 1]]
        _structure(tree, above, inner, by_node, scratch[1], scratch[2], row)
        for sample in range(_FOLLOWERS, _FOLLOWEES + 1):
            known, first = samples[own_ends[sample] : own_ends[sample + 1]], 4 * (sample - _FOLLOWERS)
            _accounts(tree, above, sample == _FOLLOWERS, known, by_node, row[_FIRST_OF_ACCOUNTS + first :])
        delays = samples[own_ends[_DELAYS] : own_ends[_DELAYS + 1]]
        lags = samples[own_ends[_LAGS] : own_ends[_LAGS + 1]]
        _timing(tree, delays, gaps[gap_ends[number] : gap_ends[number + 1]], lags, row[_FIRST_OF_TIMING:])
        # The last bits of a sum depend on the order in which nodes arrived. They are rounded away, so that scores
        # do not. Adding zero turns -0.0 into 0.0.
        for column in range(len(row)):
            row[column] = np.float32(np.rint(row[column] * 1e9) / 1e9 + 0.0)


@inlined
def _structure(
    tree: Array, parents: Array, inner: Array, by_node: Array, subtree_sizes: Array, squares: Array, out: Array
) -> None:
    """`inner` is the sorted numbers of children of the nodes that have any. The next three arrays are scratch space."""
    size, widths, deepest, widest = len(tree), squares, 0, 0.0
    for at in range(size):
        by_node[at], subtree_sizes[at], widths[at] = tree[at].depth, 1, 0
    for at in range(size):
        depth = int(by_node[at])
        widths[depth] += 1
        deepest, widest = max(deepest, depth), max(widest, widths[depth])
    out[0], out[1], out[2], out[3] = size, (size > 1) / size, deepest, widest
    out[4], out[5] = size - len(inner), tree[0].children
    out[7], out[8] = _mean_and_sd(by_node)
    if len(inner):
        out[9], out[10] = _mean_and_sd(inner)
        out[11], out[12] = _quantile(inner, 0.5), inner[-1]
    for at in range(size):
        by_node[at], squares[at] = tree[at].children + (at > 0), 0
    out[13] = _assortativity(parents, by_node)

    root_distance = 0.0
    for at in range(size - 1, 0, -1):
        subtree_sizes[parents[at]] += subtree_sizes[at]
        squares[parents[at]] += subtree_sizes[at] ** 2
        root_distance += subtree_sizes[at]
    betweenness, most = by_node, 0.0
    for at in range(size):
        pairs_through = (size - 1) ** 2 - squares[at] - (size - subtree_sizes[at]) ** 2
        betweenness[at] = pairs_through / max(1, (size - 1) * (size - 2))
        most = max(most, betweenness[at])
    out[14], out[15] = _mean_and_sd(betweenness)
    out[16], out[17] = most, betweenness[0]
    # `distances` is each node's total distance to all others. A step from a parent to its child brings the child's
    # subtree one nearer, and every other node one further away.
    distances, closeness, total, most = squares, by_node, 0.0, 0.0
    for at in range(size):
        distances[at] = distances[parents[at]] + size - 2 * subtree_sizes[at] if at else root_distance
        closeness[at] = (size - 1) / max(1.0, distances[at])
        total, most = total + distances[at], max(most, closeness[at])
    out[6] = total / max(1, size * (size - 1))
    out[18], out[19] = _mean_and_sd(closeness)
    out[20], out[21] = most, closeness[0]


@inlined
def _accounts(tree: Array, parents: Array, of_followers: bool, known: Array, logs: Array, out: Array) -> None:
    if not len(known):
        return
    total = log = 0.0
    for at, count in enumerate(known):
        if not at or count != known[at - 1]:
            log = np.log1p(count)
        total += log
    for at, node in enumerate(tree):
        own = node.followers if of_followers else node.followees
        logs[at] = np.nan if own == UNKNOWN else np.log(1.0 + own)
        if not at and own != UNKNOWN:
            out[1] = own
    out[0], out[2], out[3] = _quantile(known, 0.5), total / len(known), _assortativity(parents, logs)


@inlined
def _timing(tree: Array, delays: Array, gaps: Array, lags: Array, out: Array) -> None:
    for number, span in enumerate(_SPANS):
        within = 0
        for at in range(len(delays)):
            within += delays[at] <= span
        out[number] = within
    for number, values in enumerate((delays[1:], gaps, lags)):
        if len(values):
            start = 7 + 7 * number
            for quarter in range(5):
                out[start + quarter] = _quantile(values, quarter / 4)
            out[start + 5], out[start + 6] = _mean_and_sd(values)
    # Accounts that post in the same second, or at a fixed interval, are likely to be automated.
    ties = repeats = 0
    for at, gap in enumerate(gaps):
        ties += gap < 1
        repeats += at > 0 and gap >= 1 and np.rint(gap) == np.rint(gaps[at - 1])
    out[28], out[29] = ties / max(1, len(gaps)), repeats / max(1, len(gaps))
    out[30] = out[31] = out[32] = 0
    for at in range(1, len(tree)):
        out[30 + tree[at].kind - _RETWEET] += 1
    for place in range(30, 33):
        out[place] /= max(1, len(tree) - 1)


@inlined
def _quantile(ordered: Array, fraction: float) -> float:
    place = fraction * (len(ordered) - 1)
    low = int(place)
    return float(ordered[low] + (place - low) * (ordered[min(low + 1, len(ordered) - 1)] - ordered[low]))


@inlined
def _mean_and_sd(values: Array) -> tuple[float, float]:
    total = squares = 0.0
    for value in values:
        total += value
    mean = total / len(values)
    for value in values:
        squares += (value - mean) ** 2
    return mean, np.sqrt(squares / len(values))


@inlined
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
