"""The array type, and the array functions that several packages share."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Item = TypeVar("Item")


@contextmanager
def disable_ufunc_buffering() -> Iterator[None]:
    """Shrink NumPy's ufunc buffer. By default it copies short rows before broadcasting, which doubles the time."""
    with np.errstate():
        np.setbufsize(64)
        yield


def iterate_slices(length: int, size: int) -> Iterator[slice]:
    """Yield consecutive slices of at most `size` that cover range(length)."""
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def batch_by_size(items: Iterable[Item], get_size: Callable[[Item], int], min_size: int) -> Iterator[list[Item]]:
    """Yield consecutive lists of items whose sizes add up to at least `min_size`; the last list may be smaller."""
    batch = []
    batch_size = 0
    for item in items:
        batch.append(item)
        batch_size += get_size(item)
        if batch_size >= min_size:
            yield batch
            batch = []
            batch_size = 0
    if batch:
        yield batch


def batched(items: Iterable[Item], count: int) -> Iterator[list[Item]]:
    """Yield consecutive lists of `count` items, as itertools.batched does from Python 3.12."""
    return batch_by_size(items, lambda _: 1, count)


def normalize_rows(vectors: Array) -> Array:
    """Return the rows scaled to unit length. Zero rows stay zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return vectors / np.where(lengths > 0, lengths, 1)


def stack_columns(parts: Iterable[Array]) -> Array:
    """Return numpy.column_stack(parts) in float32, without a float64 intermediate."""
    return np.concatenate([part if part.ndim == 2 else part[:, None] for part in parts], axis=1, dtype=np.float32)


def find_nearest_rows(left: Array, right: Array, excluded_indices: Array) -> tuple[Array, Array]:
    """Return, for each row i of `left`, the index and value of its largest inner product with a row of `right`.

    Row `excluded_indices[i]` of `right` is not a candidate.
    """
    best_indices = np.empty(len(left), int)
    best_products = np.empty(len(left))
    for block in iterate_slices(len(left), max(256, (1 << 21) // len(right))):
        products = left[block] @ right.T
        block_rows = np.arange(block.stop - block.start)
        products[block_rows, excluded_indices[block]] = -np.inf
        best_indices[block] = products.argmax(1)
        best_products[block] = products[block_rows, best_indices[block]]
    return best_indices, best_products


def has_speech(vectors: Array) -> Array:
    """Return a mask of the nonzero vectors. In every stage, an all-zero vector marks an utterance without speech."""
    return np.asarray(vectors.any(axis=-1))


def compute_quantiles(values: Array, *probabilities: float) -> list[float]:
    """Return the quantiles without interpolation, which on one utterance is ten times faster than numpy.quantile."""
    ordered = np.sort(values)
    return [float(ordered[round(probability * (len(ordered) - 1))]) for probability in probabilities]


def encode_labels(labels: Sequence[Any] | Array) -> Array:
    """Return each label's index among the sorted distinct labels."""
    return np.unique(np.asarray(labels), return_inverse=True)[1]


def renumber_by_first_appearance(labels: Array) -> Array:
    """Return the labels renumbered from 0, in the order of their first appearance."""
    _, first_rows, numbers = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[numbers]


def group_rows_by_class(classes: Array) -> list[Array]:
    """Return the row indices of each class, for classes numbered from 0."""
    return np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))[:-1])


def compute_class_means(vectors: Array, classes: Array) -> Array:
    """Return the mean vector of each class, as (classes, dimensions) in float64."""
    return np.stack([vectors[rows].mean(0, dtype=np.float64) for rows in group_rows_by_class(classes)])


def make_keyed_rng(key: str, seed: int = 0) -> "np.random.Generator":
    """Return a generator seeded by the key, so that the result does not depend on which job processes it."""
    return np.random.default_rng([seed, zlib.crc32(key.encode())])
