"""Faust's assignment of active and standby partitions, made to give every worker some work."""

from collections.abc import Mapping
from typing import Any

from faust.assignor import PartitionAssignor


class BalancedAssignor(PartitionAssignor):
    """With standbys, Faust only caps each worker's partitions, so a third worker would get none of four."""

    def _protocol_assignments(
        self, assignments: Any, changelogs: Any, external_topics: Any, topic_groups: Mapping[str, int]
    ) -> Any:
        for group in set(topic_groups.values()):
            balance(list(assignments.values()), [topic for topic in topic_groups if topic_groups[topic] == group])
        return super()._protocol_assignments(assignments, changelogs, external_topics, topic_groups)


def balance(workers: list[Any], topics: list[str]) -> None:
    """Moves partitions of topics that are assigned together, until no worker has two more than another.

    The worker that gives a partition up becomes its standby, since it has the state.
    """

    def actives(worker: Any) -> list[int]:
        return worker.actives.get(topics[0], [])  # type: ignore[no-any-return]

    while True:
        taker, *_, giver = 2 * sorted(workers, key=lambda worker: len(actives(worker)))
        if len(actives(giver)) - len(actives(taker)) < 2:
            return
        moved = max(actives(giver), key=lambda number: number in taker.standbys.get(topics[0], ()))
        for topic in topics:
            for worker in workers:
                for held, holder in ((worker.actives, taker), (worker.standbys, giver)):
                    held[topic] = [one for one in held.get(topic, ()) if one != moved] + [moved] * (worker is holder)
