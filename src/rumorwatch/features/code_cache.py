"""Adapts Numba's cache of compiled code, so that a damaged, read-only or full cache only causes recompilation."""

import marshal
import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache

from rumorwatch.errors import RumorwatchWarning


class _Checksummed(CompileResultCacheImpl):  # type: ignore[misc]
    """Stores a checksum with the machine code, because loading damaged code would crash the process.

    The machine code is the first item of the tuple that Numba stores.
    """

    def reduce(self, result: Any) -> tuple[int, Any]:
        parts = super().reduce(result)
        return _checksum(parts[0]), parts

    def rebuild(self, context: Any, stored: tuple[int, Any]) -> Any:
        checksum, parts = stored
        if checksum != _checksum(parts[0]):
            raise ValueError("the compiled code is damaged")
        return super().rebuild(context, parts)


def _checksum(code: Any) -> int:
    # The format is fixed at version 2, because the output of later versions depends on reference counts.
    return zlib.crc32(marshal.dumps(code, 2))


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged file can make Numba raise anything
            self._remove_index()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except Exception as error:
            # Numba writes the index first, so it may now point to a file that holds the code for other types.
            self._remove_index()
            _warn(f"{self.cache_path}: {getattr(error, 'strerror', None) or 'its files are damaged'}")

    def _remove_index(self) -> None:
        with suppress(OSError):
            Path(self.cache_path, f"{self._impl.filename_base}.nbi").unlink()


def cache_for(function: Callable[..., Any]) -> Any:
    try:
        return _ForgivingCache(function)
    except RuntimeError:
        _warn("neither the package's folder nor the home folder is writable")
        return NullCache()


@cache  # each cause is reported once
def _warn(cause: str) -> None:
    message = f"compiled code cannot be kept, so each start is slow ({cause}); NUMBA_CACHE_DIR names another folder"
    warnings.warn(message, RumorwatchWarning, stacklevel=1)
