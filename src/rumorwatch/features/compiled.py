"""The one way that functions are handed to Numba."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

from rumorwatch.features.code_cache import cache_for

Array = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

# Numba reuses a cached function as long as its own file is unchanged, even if one that it calls
# has changed. Its cache is keyed by name, so the name carries a digest of this whole package.
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def compiled(function: F, **options: Any) -> F:
    """Compiles on first use. The GIL is released so that a worker's heartbeats go on meanwhile."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    dispatcher = numba.njit(nogil=True, **options)(function)
    dispatcher._cache = cache_for(function)  # `cache=True` would put Numba's own here
    return cast(F, dispatcher)


def inlined(function: F) -> F:
    """For what allocates nothing and is called for every event. It is spared Numba's counting of references."""
    return compiled(function, _nrt=False, forceinline=True)
