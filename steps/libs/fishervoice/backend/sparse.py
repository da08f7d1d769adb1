"""Inner products of many sparse vectors."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from fishervoice.utils.arrays import Array, iterate_slices
from fishervoice.vectors.ngram import SparseVector

_DENSE_CELLS = 1 << 24


def stack_sparse(vectors: Iterable[SparseVector], columns: Array) -> csr_array:
    """Return a matrix with a row per vector and the ascending indices `columns`. Other entries are dropped."""
    column_indices = []
    values = []
    row_lengths = [0]
    lookup = None
    if len(columns) and columns[-1] < _DENSE_CELLS:  # Several times faster than searching.
        lookup = np.zeros(columns[-1] + 1, np.int32)
        lookup[columns] = np.arange(len(columns))
    for vector in vectors:
        if lookup is None:
            slots = np.searchsorted(columns, vector.indices).clip(max=len(columns) - 1).astype(np.int32)
        else:
            slots = lookup.take(vector.indices, mode="clip")
        is_retained = columns[slots] == vector.indices
        column_indices.append(slots[is_retained])
        values.append(vector.values[is_retained].astype(np.float32))
        row_lengths.append(len(column_indices[-1]))
    row_starts = np.cumsum(row_lengths, dtype=np.int32 if sum(row_lengths) < 2**31 else np.int64)
    return csr_array(
        (np.concatenate(values), np.concatenate(column_indices), row_starts), shape=(len(row_starts) - 1, len(columns))
    )


def find_used_columns(vectors: Iterable[SparseVector]) -> Array:
    """Return the ascending indices at which any vector has an entry."""
    columns = np.zeros(0, np.int64)
    remaining = iter(vectors)
    while batch := [vector.indices for vector in islice(remaining, 128)]:
        merged = np.sort(np.concatenate([columns, *batch]))
        columns = merged[np.diff(merged, prepend=-1) > 0]
    return columns


def compute_gram_matrix(matrix: csr_array) -> Array:
    """Return the dense Gram matrix of the rows.

    Frequently used columns go through dense products, which is far faster.
    """
    by_column = matrix.tocsc()
    row_count = matrix.shape[0]
    is_dense_column = np.diff(by_column.indptr) > row_count / 32
    sparse_part = by_column[:, np.flatnonzero(~is_dense_column)]
    gram = (sparse_part @ sparse_part.T).toarray().astype(np.float64)
    dense_columns = np.flatnonzero(is_dense_column)
    for block in iterate_slices(len(dense_columns), max(1, _DENSE_CELLS // row_count)):
        dense = by_column[:, dense_columns[block]].toarray()
        gram += dense @ dense.T
    return gram
