"""The interface of the job that fills the console's store, from Kafka topics or from a replayed source."""

import threading
from abc import ABC, abstractmethod

from rumorwatch.console.store import Store
from rumorwatch.models.model import Model


class StoreFeed(ABC):
    """Fills the store, and reports its progress to the page through `state`, `problem`, `lag` and `unusable`.

    `origin` describes where the data comes from. A store remembers it, and refuses a feed with another origin.
    """

    def __init__(self, name: str, origin: str, model: Model) -> None:
        self.name, self.origin, self.model = name, origin, model
        self.model_lock = threading.Lock()
        """Must be held while using the model, whose encoders are not thread-safe."""
        self.sends_labels = False
        self.state = "starting"
        self.problem: str | None = None
        self.lag = self.unusable = 0

    @abstractmethod
    def prepare(self, store: Store) -> None:
        """Runs before the console starts serving. Raises an error if the feed cannot work."""

    @abstractmethod
    async def run(self, store: Store) -> None:
        """Fills the store until the input ends or the task is cancelled."""
