"""Checks the compiled array helpers against plain Python."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rumorwatch.features.hashing import positions
from rumorwatch.features.ragged import PackedLines, Ragged, sort_each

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


@given(st.lists(st.lists(st.integers(0, 30), max_size=9), max_size=6), st.sampled_from([1, 8]))
def test_short_and_long_sequences_are_each_sorted(lists, copies):
    lists = [one * copies for one in lists]
    ragged = Ragged.of_lists(lists, np.uint32)
    sort_each(ragged.entries, ragged.ends)
    assert ragged.entries.tolist() == [value for one in lists for value in sorted(one)]


def test_a_large_run_is_taken_without_a_copy_but_a_small_one_does_not_hold_the_rest():
    ragged = Ragged.of_lists([[number, number] for number in range(10)], np.int32)
    large, small = ragged.take(np.arange(3, 7)), ragged.take(np.arange(3, 4))
    assert (large.entries.tolist(), large.ends.tolist()) == ([3, 3, 4, 4, 5, 5, 6, 6], [0, 2, 4, 6, 8])
    assert [np.shares_memory(part.entries, ragged.entries) for part in (large, small)] == [True, False]
