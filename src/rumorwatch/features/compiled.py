"""The one way that functions are handed to Numba."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

# Numba reuses a cached function as long as its own file is unchanged, even if one that it calls
# has changed. Its cache is keyed by name, so the name carries a digest of this whole package.
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def compiled(function: F, **options: Any) -> F:
    """Compiles on first use. The GIL is released so that a worker's heartbeats go on meanwhile."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    return cast(F, numba.njit(cache=True, nogil=True, **options)(function))


def inlined(function: F) -> F:
    """For what allocates nothing and is called for every event. It is spared Numba's counting of references."""
    return compiled(function, _nrt=False, forceinline=True)
