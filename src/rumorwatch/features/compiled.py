"""The decorators through which every function in the project is compiled with Numba."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numpy.typing import NDArray

from rumorwatch.features.code_cache import cache_for

Array = NDArray[Any]

# Numba reuses a cached function as long as its own file is unchanged, even if a function that it calls has changed. The
# cache is keyed by function name, so each name gets a checksum of all the files in this folder.
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def compiled[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compiles a function on first use. The compiled code releases the GIL, so a worker's heartbeats continue."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    dispatcher = numba.njit(nogil=True, **options)(function)
    dispatcher._cache = cache_for(function)  # `cache=True` would put Numba's own here
    return cast(F, dispatcher)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compiles a function inline and without reference counting.

    Use it for functions that run for every event. They must not allocate arrays.
    """
    return compiled(function, _nrt=False, forceinline=True)
