"""Sparse matrices for scoring. SciPy takes longer to build and check a small matrix than a model takes to use it."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.features.compiled import Array, compiled
from rumorwatch.features.hashing import mix, u64


class SparseRows(NamedTuple):
    """A matrix in compressed sparse row form. The fields have the names that SciPy's `csr_matrix` gives them."""

    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, int]


type Matrix = SparseRows | csr_matrix


def to_scipy(matrix: Matrix) -> csr_matrix:
    return csr_matrix((matrix.data, matrix.indices, matrix.indptr), matrix.shape)


def product(matrix: Matrix, weights: Array) -> Array:
    """Returns `matrix @ weights`. Each row is summed in its own order, so no row depends on the others."""
    result = np.empty((matrix.shape[0], weights.shape[1]), np.result_type(matrix.data, weights))
    _multiply(matrix.data, matrix.indices, matrix.indptr, weights, result)
    return result


@compiled
def _multiply(data: Array, indices: Array, indptr: Array, weights: Array, result: Array) -> None:
    """Sums four columns at a time, which keeps the sums in registers. The last column stands in for missing ones."""
    zero, last = result.dtype.type(0), weights.shape[1] - 1
    for first in range(0, last + 1, 4):
        a, b, c, d = u64(first), u64(min(first + 1, last)), u64(min(first + 2, last)), u64(min(first + 3, last))
        for row in range(len(result)):
            sum_a = sum_b = sum_c = sum_d = zero
            for at in range(indptr[row], indptr[row + 1]):
                value, column = data[u64(at)], u64(indices[u64(at)])
                sum_a += value * weights[column, a]
                sum_b += value * weights[column, b]
                sum_c += value * weights[column, c]
                sum_d += value * weights[column, d]
            result[row, a], result[row, b], result[row, c], result[row, d] = sum_a, sum_b, sum_c, sum_d


def side_by_side(left: SparseRows, right: Array) -> SparseRows:
    """Appends the columns of a dense matrix. The entries of `left` that are in the column -1 are dropped."""
    arrays = _side_by_side(left.data, left.indices, left.indptr, left.shape[1], np.ascontiguousarray(right))
    return SparseRows(*arrays, (left.shape[0], left.shape[1] + right.shape[1]))


@compiled
def _side_by_side(data: Array, indices: Array, indptr: Array, width: int, right: Array) -> tuple[Array, Array, Array]:
    values, columns = np.empty(len(data) + right.size), np.empty(len(data) + right.size, np.int32)
    ends, count = np.zeros(len(indptr), np.int64), 0
    for row in range(len(right)):
        for at in range(indptr[row], indptr[row + 1]):
            values[count], columns[count] = data[at], indices[at]
            count += indices[at] >= 0
        for column in range(right.shape[1]):
            values[count], columns[count] = right[row, column], width + column
            count += right[row, column] != 0
        ends[row + 1] = count
    return values[:count], columns[:count], ends


def distinct_rows(matrix: SparseRows) -> tuple[SparseRows, Array]:
    """Returns the distinct rows of a matrix of float64, and the position of each of its rows among them."""
    bits, indices, indptr, places = _distinct_rows(matrix.data.view(np.uint64), matrix.indices, matrix.indptr)
    return SparseRows(bits.view(np.float64), indices, indptr, (len(indptr) - 1, matrix.shape[1])), places


@compiled
def _distinct_rows(bits: Array, indices: Array, indptr: Array) -> tuple[Array, Array, Array, Array]:
    """Each slot of the hash table remembers only its latest row. A collision merely leaves a repeat in the result."""
    values, columns = np.empty(len(bits), np.uint64), np.empty(len(bits), np.int32)
    ends, places = np.zeros(len(indptr), np.int64), np.empty(len(indptr) - 1, np.int64)
    table, count = np.zeros(4 * len(indptr), np.int64), 0
    for row in range(len(places)):
        start, length, key = ends[count], indptr[row + 1] - indptr[row], u64(0)
        for at in range(length):
            values[start + at], columns[start + at] = bits[indptr[row] + at], indices[indptr[row] + at]
            key += mix(values[start + at] + u64(columns[start + at]))
        slot = key % u64(len(table))
        seen = table[slot]
        is_same = seen < count and ends[seen + 1] - ends[seen] == length
        for at in range(length * is_same):
            is_same &= values[ends[seen] + at] == values[start + at] and columns[ends[seen] + at] == columns[start + at]
        if not is_same:
            table[slot], ends[count + 1] = count, start + length
            count += 1
        places[row] = table[slot]
    return values[: ends[count]], columns[: ends[count]], ends[: count + 1], places
