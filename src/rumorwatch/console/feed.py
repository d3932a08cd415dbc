"""What fills the store, as the rest of the console sees it."""

import threading
from abc import ABC, abstractmethod

from rumorwatch.console.store import Store
from rumorwatch.models.model import Model


class Feed(ABC):
    def __init__(self, name: str, origin: str, model: Model) -> None:
        self.name, self.origin, self.model = name, origin, model
        self.model_turn = threading.Lock()
        """The model's encoders are not made for two threads at once."""
        self.sends_labels = False
        self.state = "starting"
        self.problem: str | None = None
        self.lag = self.unusable = 0

    @abstractmethod
    def prepare(self, store: Store) -> None:
        """Fails now if it cannot work."""

    @abstractmethod
    async def run(self, store: Store) -> None: ...
