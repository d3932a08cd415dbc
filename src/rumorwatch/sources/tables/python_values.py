"""Turns the values of Python, NumPy and pandas into those that a JSON file could hold."""

import json
import math
from collections.abc import Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

import msgspec
import numpy as np

from rumorwatch.decoding import without_half_pairs
from rumorwatch.sources.tables.ids import is_exact_integer, short_float

_UNCHANGED = frozenset({str, int, bool, type(None)})
# The types of pandas.NA and pandas.NaT go by name, because pandas may not be installed.
_MISSING = ("NAType", "NaTType")
_encode = msgspec.json.Encoder().encode


def plain(value: Any) -> Any:
    """Every kind of missing value becomes None, a time becomes ISO 8601 text, and a duration becomes seconds.

    >>> plain({"id": np.int64(7), "parent": 3.0, "author": math.nan, "time": datetime(2026, 1, 7, 11, 6)})
    {'id': 7, 'parent': 3, 'author': None, 'time': '2026-01-07T11:06:00'}
    """
    if type(value) in _UNCHANGED:
        return value
    if isinstance(value, float):
        # One missing value turns a whole column of integers into floats.
        if is_exact_integer(value):
            return int(value)
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    if type(value).__name__ in _MISSING:
        return None
    if isinstance(value, datetime):
        return datetime.isoformat(value)  # unlike the method of a pandas Timestamp, this drops nanoseconds
    if (fields := fields_of(value)) is not None:
        return {str(name): cell if type(cell) in _UNCHANGED else plain(cell) for name, cell in fields.items()}
    if isinstance(value, np.generic):
        return plain(_from_numpy(value))
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(plain, value)) if getattr(value, "ndim", 1) else plain(value[()])  # type: ignore[call-overload]
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return int(value)
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)


def fields_of(record: Any) -> Mapping[Any, Any] | None:
    """The fields of a mapping, an `Event` or a named tuple. Anything else is no record, and gives None."""
    if isinstance(record, dict | Mapping):
        return record
    if isinstance(record, msgspec.Struct):
        return msgspec.structs.asdict(record)
    return record._asdict() if isinstance(record, tuple) and hasattr(record, "_asdict") else None


def _from_numpy(value: np.generic) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()  # a finer unit would give a bare count
    if isinstance(value, np.float32 | np.float16):
        return short_float(float(value))
    return float(value) if isinstance(value, np.floating) else value.item()


def as_cells(values: list[Any]) -> list[Any]:
    """The values as they would be read back from a JSON file."""
    return list(msgspec.json.decode(without_half_pairs(to_json(plain(values)))))


def to_json(value: Any) -> bytes:
    """Encodes a plain value. Half a surrogate pair is escaped, so that the rules for files apply to it."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return json.dumps(value).encode()
