"""The matrix of LLRs between two sets of recordings."""

import logging

import numpy as np

from fishervoice.api.channels import AudioSelection
from fishervoice.api.embedder import Embedder, find_precomputed
from fishervoice.api.embeddings import Embeddings, Recordings
from fishervoice.api.model_choice import ModelChoice
from fishervoice.api.sources import list_sources
from fishervoice.backend.embedding_batch import MIN_SPEECH_SECONDS, EmbeddingBatch
from fishervoice.inference.embedding import NO_SPEECH_REASON
from fishervoice.utils.arrays import Array


def _embed_in_order(embedder: Embedder, inputs: Recordings) -> tuple[EmbeddingBatch, Array]:
    """Return the embeddings of the recordings that have enough speech, and the mask of those among all recordings."""
    if precomputed := find_precomputed(inputs):
        embeddings = embedder.load_embeddings(precomputed, AudioSelection())
        names = embeddings.names
    else:
        assert not isinstance(inputs, Embeddings)
        sources = list_sources(inputs)
        names = [source.name for source in sources]
        embeddings = embedder.extract_embeddings(list({source.name: source for source in sources}.values()))
        for name, reason in embeddings.skipped:
            if reason != NO_SPEECH_REASON:
                logging.warning("%s gets NaN: %s", name, reason)
    usable_rows = np.flatnonzero(embeddings.speech_seconds >= MIN_SPEECH_SECONDS)
    rows_by_name = {embeddings.sources[row].name: row for row in usable_rows.tolist()}
    batch = embeddings.batch.subset([rows_by_name[name] for name in names if name in rows_by_name])
    return batch, np.array([name in rows_by_name for name in names])


def compare(first: Recordings, second: Recordings, *, model: ModelChoice = None, nj: int | None = None) -> Array:
    """Return the LLR of every pair, with a row per recording of `first` and a column per recording of `second`.

    A recording that is unreadable, or has under a second of speech, has NaN throughout.
    """
    embedder = Embedder(model, nj, first, second)
    embedder.model.require_back_end()
    row_embeddings, row_mask = _embed_in_order(embedder, first)
    column_embeddings, column_mask = _embed_in_order(embedder, second)
    llrs = np.full((len(row_mask), len(column_mask)), np.nan)
    if row_mask.any() and column_mask.any():
        llrs[np.ix_(row_mask, column_mask)] = embedder.model.compute_llr_matrix(row_embeddings, column_embeddings).T
    return llrs
