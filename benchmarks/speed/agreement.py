"""Checks that two runs gave the same final scores. They are kept as hashes, since one workload has three million."""

import re

import msgspec
import numpy as np

_REVISION = re.compile(rb'"revision":\d+')


def require(is_so, complaint):
    if not is_so:
        raise SystemExit(f"the benchmark is void: {complaint}")


def fingerprint(values):
    """The sorted hashes of final scores, which are given as JSON in any order. Every field counts but the revision."""
    return np.sort(np.fromiter((hash(_REVISION.sub(b"", value, 1)) for value in values), np.int64))


def fingerprint_scores(scores):
    return fingerprint(map(msgspec.json.encode, scores))


def require_same(found, expected, who):
    require(len(expected), "the embedded run gave no scores")
    if not np.array_equal(found, expected):
        lacking = len(np.setdiff1d(expected, found))
        require(
            False, f"{who} has {len(found):,} final scores, and lacks {lacking:,} of the {len(expected):,} embedded"
        )
