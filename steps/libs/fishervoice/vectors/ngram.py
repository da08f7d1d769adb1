"""N-gram vectors of token strings, sparse throughout (Ma, Zhu, Tong and Li, equations 1-2)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

import numpy as np

from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import require

_MAX_DIMENSIONS = 2**53  # An index must be exact in a double.


class SparseVector(NamedTuple):
    indices: Array  # Ascending.
    values: Array

    def get_values(self, indices: Array) -> Array:
        """Return the values at `indices`, with 0 for those that are absent."""
        if not len(self.indices):
            return np.zeros(len(indices))
        positions = np.searchsorted(self.indices, indices).clip(max=len(self.indices) - 1)
        return np.where(self.indices[positions] == indices, self.values[positions], 0)


def add_sparse(vectors: Sequence[SparseVector]) -> SparseVector:
    """Return the sum of the vectors."""
    indices, slots = np.unique(np.concatenate([vector.indices for vector in vectors]), return_inverse=True)
    return SparseVector(
        indices, np.bincount(slots, np.concatenate([vector.values for vector in vectors]), len(indices))
    )


@dataclass(frozen=True)
class NgramSpace:
    """A block of dimensions for each tokenizer and, within it, for each order from 1.

    In a block, an n-gram's index is its tokens read as a number in base `vocabulary`.
    """

    vocabularies: tuple[int, ...]
    order: int

    def __post_init__(self) -> None:
        require(1 <= self.order <= 3, f"--order takes 1, 2 or 3, got {self.order}")
        size = sum(vocabulary**self.order for vocabulary in self.vocabularies)
        require(
            min(self.vocabularies, default=0) >= 1 and size < _MAX_DIMENSIONS / 2,
            f"invalid vocabulary sizes {self.vocabularies} for order {self.order}; rerun stage 4",
        )

    @cached_property
    def starts(self) -> Array:
        return np.cumsum([0] + [size**n for size in self.vocabularies for n in range(1, self.order + 1)])

    @property
    def dim(self) -> int:
        return int(self.starts[-1])

    def find_blocks(self, indices: Array) -> Array:
        """Return the block of each of the ascending `indices`."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(np.searchsorted(indices, self.starts)))

    def find_histories(self, indices: Array) -> Array:
        """Return, for each index, that of the first n-gram with the same history (all tokens but the last)."""
        block = self.find_blocks(indices)
        return indices - (indices - self.starts[block]) % np.array(self.vocabularies)[block // self.order]

    def count(self, utterances: Iterable[Sequence[Array]]) -> SparseVector:
        """Return the n-gram counts.

        Each utterance is one token string per tokenizer, and no n-gram spans two utterances.
        """
        ngram_indices = []
        index_type = np.int32 if self.dim < 2**31 else np.int64
        for strings in utterances:
            for tokenizer, (tokens, vocabulary_size) in enumerate(zip(strings, self.vocabularies, strict=True)):
                require(
                    not len(tokens) or 0 <= tokens.min() <= tokens.max() < vocabulary_size,
                    f"a token lies outside 0 to {vocabulary_size - 1}; rerun stage 4",
                )
                ngrams = tokens.astype(index_type)
                for n in range(self.order):
                    ngrams = ngrams[:-1] * vocabulary_size + tokens[n:] if n else ngrams
                    ngram_indices.append(ngrams + int(self.starts[tokenizer * self.order + n]))
        indices, counts = np.unique(np.concatenate(ngram_indices), return_counts=True)
        return SparseVector(indices.astype(np.int64), counts.astype(np.float64))

    def compute_totals(self, counts: SparseVector, conditional: bool) -> SparseVector:
        """Return the denominators of the probabilities: per history (equation 1), or per block if joint."""
        groups = self.find_normalization_groups(counts.indices, conditional)
        firsts = np.flatnonzero(np.diff(groups, prepend=-1))
        return SparseVector(groups[firsts], np.add.reduceat(counts.values, firsts))

    def find_normalization_groups(self, indices: Array, conditional: bool) -> Array:
        """Return, for each index, the key of its denominator."""
        return self.find_histories(indices) if conditional else self.find_blocks(indices)


@dataclass(frozen=True)
class NgramOptions:
    probabilities: Annotated[Literal["joint", "conditional"], "joint frequencies, or those of equation 1"] = "joint"
    weighting: Annotated[Literal["llr", "none"], "llr divides by the root of the background probability"] = "llr"


class NgramVectorizer:
    def __init__(self, space: NgramSpace, background: SparseVector, options: NgramOptions) -> None:
        self.space = space
        self._background = background
        self._weighted = options.weighting == "llr"
        self._conditional = options.probabilities == "conditional"
        self._background_totals = space.compute_totals(background, self._conditional)

    def compute_background_probabilities(self, indices: Array) -> Array:
        """Return the background's probability of each n-gram. One that it lacks counts as seen once."""
        totals = self._background_totals.get_values(self.space.find_normalization_groups(indices, self._conditional))
        return np.maximum(self._background.get_values(indices), 1) / np.maximum(totals, 1)

    def __call__(self, counts: SparseVector) -> SparseVector:
        """Return the n-gram probabilities, weighted as the options say."""
        totals = self.space.compute_totals(counts, self._conditional)
        probabilities = counts.values / totals.get_values(
            self.space.find_normalization_groups(counts.indices, self._conditional)
        )
        if self._weighted:  # Campbell et al. (2003): the inner product then approximates the likelihood ratio.
            probabilities /= np.sqrt(self.compute_background_probabilities(counts.indices))
        return SparseVector(counts.indices, probabilities)
