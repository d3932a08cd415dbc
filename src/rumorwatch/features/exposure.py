"""Infers which earlier retweet each retweeter most likely saw, from who follows whom."""

import numpy as np

from rumorwatch.features.compiled import Array, compiled
from rumorwatch.features.hashing import positions


def latest_followees(originals: Array, authors: Array, times: Array, follows: Array) -> Array:
    """Finds, for each retweet, the latest earlier retweet of the same original by an account that its author follows.

    The retweets must be sorted by original and then by time. `follows` has a row of (follower, followee) for each edge.
    Returns the position of the retweet that was found, or -1 where there is none.
    """
    people, author = np.unique(authors, return_inverse=True)
    follower, followee = positions(people, follows[:, 0]), positions(people, follows[:, 1])
    relevant = np.flatnonzero((follower >= 0) & (followee >= 0) & (follower != followee))
    relevant = relevant[np.argsort(follower[relevant])]
    ends = np.searchsorted(follower[relevant], np.arange(len(people) + 1))
    return _latest(originals, author, times, followee[relevant], ends)


@compiled
def _latest(originals: Array, authors: Array, times: Array, followees: Array, ends: Array) -> Array:
    sources = np.full(len(authors), -1)
    last_retweet = np.full(len(ends), -1)
    first = seen = 0
    for row in range(len(authors)):
        if originals[row] != originals[first]:
            first = seen = row
        while times[seen] < times[row]:
            last_retweet[authors[seen]] = seen
            seen += 1
        for followee in followees[ends[authors[row]] : ends[authors[row] + 1]]:
            if last_retweet[followee] >= first:
                sources[row] = max(sources[row], last_retweet[followee])
    return sources
