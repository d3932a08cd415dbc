"""What every table format gives: some rows at a time, as columns."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple


class Block(NamedTuple):
    numbers: Sequence[int]
    """Each row's line in its file."""
    columns: list[Sequence[Any]]


@lru_cache(4096)
def plain(name: str) -> str:
    """A column's name, without the differences that people do not mean."""
    return re.sub(r"[\s_\-\ufeff]+", "_", name.casefold()).strip("_")
