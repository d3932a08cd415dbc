"""Checks the compiled array helpers against plain Python."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rumorwatch.features.hashing import positions
from rumorwatch.features.ragged import PackedLines

keys = st.integers(0, 20) | st.integers(2**64 - 20, 2**64 - 1)
lines = st.lists(st.binary(max_size=40).map(lambda line: line.replace(b"\n", b"")), max_size=8)


@given(st.sets(keys), st.lists(keys, max_size=30), st.sampled_from([1, 50]))
def test_keys_are_found_where_a_list_has_them(held, wanted, copies):
    held, wanted = sorted(held), wanted * copies
    found = positions(np.array(held, np.uint64), np.array(wanted, np.uint64))
    assert found.tolist() == [held.index(key) if key in held else -1 for key in wanted]


@given(lines, lines, st.randoms(use_true_random=True))
def test_packed_lines_are_joined_and_taken_as_a_list_is(first, second, rng):
    packed = PackedLines.join([PackedLines.of(b"".join(line + b"\n" for line in some)) for some in (first, second)])
    plain = first + second
    rows = rng.choices(range(len(plain)), k=len(plain))
    assert packed.split() == plain
    assert packed.take(np.array(rows, int)).split() == [plain[row] for row in rows]
