"""Checks the compiled passes that scoring uses against NumPy and SciPy."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix

from rumorwatch.features.pooling import pool
from rumorwatch.features.ragged import Ragged
from rumorwatch.features.sparse import SparseRows, distinct_rows, product, side_by_side, to_scipy
from rumorwatch.features.weighting import Vocabulary, directions

tokens = st.integers(0, 9) | st.integers(2**32 - 4, 2**32 - 1) | st.integers(0, 2**32 - 1)


@given(st.sets(tokens), st.lists(st.lists(tokens), max_size=5))
def test_tfidf_weighs_repeats_by_their_logarithm_and_counts_unknown_tokens_in_the_norm(known, bags):
    known, idf = sorted(known), 1.0 + np.arange(len(known) + 1)
    expected = np.zeros((len(bags), len(known)))
    for row, bag in zip(expected, bags, strict=True):
        columns = [(known.index(token) if token in known else -1, times) for token, times in Counter(bag).items()]
        weights = [(1 + np.log(times)) * idf[column] for column, times in columns]
        for (column, _), weight in zip(columns, weights, strict=True):
            if column >= 0:
                row[column] = weight / np.linalg.norm(weights)
    found = Vocabulary(np.array(known, np.uint32), idf).tfidf(Ragged.of_lists(list(map(sorted, bags)), np.uint32))
    assert to_scipy(found).toarray() == pytest.approx(expected)


def test_a_direction_has_unit_length_unless_the_vector_is_missing_or_is_the_centre():
    found = to_scipy(directions(np.array([[4, -3], [0, -0.0], [1, 1]], np.float16), np.ones(2)))
    assert found.toarray() == pytest.approx(np.array([[0.6, -0.8], [0, 0], [0, 0]]))
    assert found.nnz == 2


def test_every_float16_is_pooled_at_its_own_value():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)[None]
    _, means = pool(halves, np.zeros(1, np.int32), np.ones(1, np.int64))
    np.testing.assert_array_equal(means, halves.astype(np.float32))


@pytest.mark.parametrize("classes", [2, 4, 5, 9])
def test_a_product_agrees_with_scipy(classes):
    rng = np.random.default_rng(classes)
    matrix, weights = csr_matrix(rng.integers(-1, 2, (9, 3)), dtype="f4"), rng.integers(-9, 9, (3, classes))
    np.testing.assert_array_equal(product(matrix, weights.astype("f4")), matrix @ weights)


def test_equal_rows_are_kept_once_even_if_they_hold_nan():
    left = SparseRows(np.array([1.0, 5, 1, 1, 1]), np.array([0, -1, 0, 1, 0]), np.array([0, 2, 3, 4, 4, 5]), (5, 2))
    whole = side_by_side(left, np.array([[np.nan], [np.nan], [np.nan], [0], [2]]))
    expected = [[1, 0, np.nan], [1, 0, np.nan], [0, 1, np.nan], [0, 0, 0], [1, 0, 2]]
    distinct, places = distinct_rows(whole)
    assert places.tolist() == [0, 0, 1, 2, 3]
    np.testing.assert_array_equal(to_scipy(distinct).toarray()[places], expected)
