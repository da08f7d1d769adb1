"""Sparse vectors as (index, value) matrices, and the n-gram background that they are weighted by."""

from collections.abc import Mapping

import numpy as np

from fishervoice.io.tables import ConvertedTable, open_table, read_table, write_entries
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import error_context, require
from fishervoice.utils.streams import PathLike
from fishervoice.vectors.ngram import NgramSpace, SparseVector

_EXACT_IN_FLOAT = 2**24


def pack_sparse(vector: SparseVector, dim: int) -> Array:
    return np.column_stack(vector).astype(np.float32 if dim <= _EXACT_IN_FLOAT else np.float64)


def unpack_sparse(matrix: Array, dim: int) -> SparseVector:
    if not matrix.size:
        return SparseVector(np.zeros(0, np.int64), np.zeros(0))
    indices = matrix[:, 0].clip(-1, dim).astype(np.int64)
    is_valid = matrix.shape[1] == 2 and indices[0] >= 0 and indices[-1] < dim and (indices[1:] > indices[:-1]).all()
    require(is_valid, f"expected rows of (index, value), ascending and under {dim}; rerun stage 5")
    return SparseVector(indices, matrix[:, 1])


def open_sparse(rspecifier: str, dim: int) -> Mapping[str, SparseVector]:
    def convert(key: str, matrix: Array) -> SparseVector:
        with error_context(f"{rspecifier}, key {key}"):
            return unpack_sparse(matrix, dim)

    return ConvertedTable(open_table(rspecifier, "matrix"), convert)


def write_background(name: PathLike, space: NgramSpace, counts: SparseVector) -> None:
    layout = np.array([[space.order, *space.vocabularies]], np.float64)
    write_entries(f"ark:{name}", [("layout", layout), ("counts", np.column_stack(counts).astype(np.float64))])


def read_background(name: PathLike) -> tuple[NgramSpace, SparseVector]:
    parts = dict(read_table(f"ark:{name}", "matrix"))
    require(list(parts) == ["layout", "counts"], f"{name} is not from count-ngrams.py; rerun stage 5")
    order, *vocabularies = map(int, parts["layout"].ravel())
    with error_context(name):
        space = NgramSpace(tuple(vocabularies), order)
        return space, unpack_sparse(parts["counts"], space.dim)
