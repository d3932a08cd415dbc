"""The links of a whole export, as arrays in which many posts are looked up at once."""

from functools import cached_property

import msgspec
import numpy as np

from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import keys_of, positions
from rumorwatch.sources.linking.rules import starts_cascade
from rumorwatch.sources.source import ReadEvents
from rumorwatch.sources.spill_file import SpillFile


class Ancestry:
    """Finds the top and the quote of any post, as `rules` defines them.

    To save memory, posts are known by the 64-bit keys of their ids. Where copies of a post disagree, the first counts.
    """

    def __init__(self, read: ReadEvents) -> None:
        self._ancestor_ids = SpillFile()
        """The ids that links name. They are too many to keep in memory until it is known which are needed."""
        own, named, quotes, roots = ([keys_of([])] for _ in range(4))
        for events in read():
            linked = [event for event in events if event.id != event.cascade]
            own.append(keys_of([event.id for event in linked]))
            named.append(keys_of(ancestors := [event.cascade for event in linked]))
            self._ancestor_ids.put(0, msgspec.json.encode(ancestors))
            quotes.append(keys_of([event.id for event in filter(starts_cascade, linked)]))
            roots.append(keys_of([event.id for event in events if event.kind == "post"]))
        self._posts, first = np.unique(np.concatenate(own), return_index=True)
        self._named = np.concatenate(named)[first]
        self._quotes, self._roots = np.unique(np.concatenate(quotes)), np.unique(np.concatenate(roots))
        del own, named, quotes, roots, first
        self._tops = self._climb(stop_at=keys_of([]))
        self._nearest = self._climb(stop_at=self._quotes) if len(self._quotes) else self._tops

    def _climb(self, stop_at: Array) -> Array:
        """For each post that has an ancestor, finds the nearest ancestor in `stop_at`, or else the furthest of all."""
        reached, rising = self._named.copy(), np.arange(len(self._posts), dtype=np.int32)
        # Each round doubles the distance, and a bound on the rounds ends a cycle.
        for _ in range(len(self._posts).bit_length() + 1):
            above = positions(self._posts, reached[rising])
            goes_on = (above >= 0) & (positions(stop_at, reached[rising]) < 0)
            rising = rising[goes_on]
            reached[rising] = reached[above[goes_on]]
        return reached

    @cached_property
    def ids(self) -> dict[int, str]:
        """The id of each post that is another's top or quote, by its key."""
        wanted, ids = np.union1d(self._tops, self._quotes), dict[int, str]()
        for ancestors in map(msgspec.json.decode, self._ancestor_ids.chunks(0)):
            keys, rows = np.unique(keys_of(ancestors), return_index=True)
            is_wanted = positions(wanted, keys) >= 0
            ids.update(
                zip(keys[is_wanted].tolist(), [str(ancestors[row]) for row in rows[is_wanted].tolist()], strict=True)
            )
        return ids

    def _look_up(self, column: Array, keys: Array) -> Array:
        at = positions(self._posts, keys)
        return np.where(at >= 0, column[at], keys) if len(self._posts) else keys

    def tops(self, keys: Array) -> Array:
        """The furthest ancestor of each post, or the post itself if it has none."""
        return self._look_up(self._tops, keys)

    def quotes(self, keys: Array) -> tuple[Array, Array]:
        """The nearest ancestor of each post that starts a cascade, and a mask of the posts that have one."""
        nearest = self._look_up(self._nearest, keys) if len(self._quotes) else keys
        return nearest, self.starts_cascade(nearest) & (nearest != keys)

    def has_ancestor(self, keys: Array) -> Array:
        return positions(self._posts, keys) >= 0

    def starts_cascade(self, keys: Array) -> Array:
        return positions(self._quotes, keys) >= 0

    def is_root(self, keys: Array) -> Array:
        return positions(self._roots, keys) >= 0
