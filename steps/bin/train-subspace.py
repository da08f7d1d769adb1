#!/usr/bin/env python3
"""Train a linear projection of vectors.

  pca     eigenvoices
  lda     fishervoices: PCA, then LDA
  nap     remove the directions in which a speaker varies most
  wccn    attenuate those directions instead: a shrunk within-speaker whitening
  whiten  attenuate the directions of most variance, within speakers or between
  centre  only subtract the mean

example: train-subspace.py --method=lda --pca-dim=200 scp:vectors.scp utt2spk subspace.ark
"""

import logging
from typing import Annotated, Literal

from fishervoice.backend.subspace import (
    append_lda,
    append_pca,
    train_centering,
    train_eigenvoices,
    train_fishervoices,
    train_nuisance,
    train_whitening,
)
from fishervoice.model_io.backends import read_training_vectors, write_subspace
from fishervoice.utils.errors import require, warn_if_lowered
from fishervoice.utils.text import read_mapping
from fishervoice.workflow.program import run

Method = Literal["pca", "lda", "nap", "wccn", "whiten", "centre"]


def main(
    vectors_rspecifier: Annotated[str, "training vectors"],
    utt2spk: Annotated[str, "the utterances to train on, and their speakers"],
    subspace_out: Annotated[str, "an archive of the mean and the basis"],
    *,
    method: Annotated[Method, "pca, lda, nap, wccn, whiten or centre"] = "lda",
    dim: Annotated[int, "directions to keep (pca, lda) or to attenuate (the others); 0 to choose"] = 0,
    pca_dim: Annotated[int, "dimensions of the PCA"] = 200,
    reduce: Annotated[bool, "for PLDA: follow nap or wccn by the PCA, and keep no more than it can learn"] = False,
    lda_dim: Annotated[int, "or by a regularized LDA to this many dimensions"] = 0,
    power: Annotated[float, "wccn divides by this power of the variance; 0.5 whitens"] = 0.5,
    srand: Annotated[int, "random seed"] = 0,
) -> None:
    require(
        min(pca_dim, power) > 0 and dim >= 0,
        "--pca-dim and --power must be positive, and --dim not negative",
    )
    is_valid_lda_dim = lda_dim == 0 or (lda_dim > 0 and method in ("nap", "wccn") and not reduce)
    require(is_valid_lda_dim, "--lda-dim is a positive number, for nap or wccn without --reduce")
    speaker_by_key = read_mapping(utt2spk, one_word=True)
    vectors, speakers = read_training_vectors(vectors_rspecifier, speaker_by_key)
    max_dim = max(1, (len(speakers) - speakers.max() - 1) // 2) if reduce else len(speakers)
    if method == "pca":
        subspace = train_eigenvoices(vectors, min(dim or pca_dim, max_dim), srand)
    elif method == "centre":
        subspace = train_centering(vectors)
        dim = 0
    elif method == "whiten":
        subspace = train_whitening(vectors, dim, power, srand)
    elif method == "lda":
        subspace = train_fishervoices(vectors, speakers, pca_dim, dim, srand)
    else:
        subspace = train_nuisance(vectors, speakers, dim, power if method == "wccn" else None, srand)
    warn_if_lowered("--dim", dim, len(subspace.basis))
    if reduce and subspace.is_nuisance:
        del vectors  # Training overwrote them.
        vectors = read_training_vectors(vectors_rspecifier, speaker_by_key)[0]
        subspace = append_pca(subspace, vectors, min(pca_dim, max_dim), srand)
    if (method == "pca" and not dim) or (reduce and method not in ("pca", "lda")):
        warn_if_lowered("--pca-dim", pca_dim, len(subspace.basis))
    if lda_dim:
        vectors = read_training_vectors(vectors_rspecifier, speaker_by_key)[0]
        subspace = append_lda(subspace, vectors, speakers, lda_dim, srand)
        warn_if_lowered("--lda-dim", lda_dim, len(subspace.basis))
    logging.info("%d directions in %d dimensions, from %d vectors", *subspace.basis.shape, len(speakers))
    write_subspace(subspace_out, subspace)


if __name__ == "__main__":
    run(main)
