"""The report of `fishervoice cluster`."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fishervoice.audio.reader import open_audio, read_samples
from fishervoice.backend.embedding_batch import EmbeddingBatch
from fishervoice.data.utterances import Utterance
from fishervoice.report.embedding_map import EmbeddingMap, build_embedding_map
from fishervoice.report.player import encode_mp3_url
from fishervoice.report.rendering import write_page
from fishervoice.utils.arrays import Array, compute_class_means, find_nearest_rows, group_rows_by_class, normalize_rows
from fishervoice.utils.errors import InputError
from fishervoice.utils.parallel import parallel_map

_MAX_MAPPED_RECORDINGS = 600
_MAX_MAPPED_CLUSTERS = 100
_MAX_LISTED_CLUSTERS = 1000
_MAX_PLAYABLE_CLUSTERS = 100
_CLIPS_PER_CLUSTER = 3
_MAX_AMBIGUOUS_RECORDINGS = 15
_AMBIGUOUS_SIMILARITY_GAP = 0.05
_CLIP_SECONDS = 4
_CLIP_SEARCH_SECONDS = 60
_CLIP_SAMPLE_RATE = 16000


class _Clip(NamedTuple):
    name: str
    file_name: str
    url: str | None


class _ClusterSummary(NamedTuple):
    number: int
    speaker: str | None
    size: int
    speech_seconds: float
    clips: list[_Clip]


class _AmbiguousRecording(NamedTuple):
    clip: _Clip
    cluster: int
    similarity: float
    competitor: int
    competitor_similarity: float


class _Similarities(NamedTuple):
    """By recording. Similarities are cosines to a cluster's mean."""

    within_cluster: Array  # To the rest of its cluster; NaN if it is alone.
    competitor_indices: Array  # The nearest other cluster, from 0.
    to_competitor: Array


def _encode_clip(source: Utterance) -> _Clip:
    """Return the loudest _CLIP_SECONDS near the utterance's start; no URL if stored vectors outlived their audio."""
    _, start, end, channel = source.segment
    search_end = min(end or math.inf, start + _CLIP_SEARCH_SECONDS)
    try:
        with open_audio(source.audio, source.track) as decoder:
            samples = read_samples(decoder, _CLIP_SAMPLE_RATE, channel, start, search_end)
    except InputError:
        return _Clip(source.name, Path(source.name).name, None)
    length = _CLIP_SECONDS * _CLIP_SAMPLE_RATE
    offsets = range(0, max(len(samples) - length, 0) + 1, _CLIP_SAMPLE_RATE // 2)
    loudest = max((samples[offset : offset + length] for offset in offsets), key=np.std)
    return _Clip(source.name, Path(source.name).name, encode_mp3_url([loudest], _CLIP_SAMPLE_RATE))


def _compute_similarities(unit_vectors: Array, cluster_indices: Array) -> _Similarities:
    sizes = np.bincount(cluster_indices)
    sums = (compute_class_means(unit_vectors, cluster_indices) * sizes[:, None]).astype(np.float32)
    leave_one_out = np.vecdot(unit_vectors, normalize_rows(sums[cluster_indices] - unit_vectors))
    competitor_indices, to_competitor = find_nearest_rows(unit_vectors, normalize_rows(sums), cluster_indices)
    return _Similarities(np.where(sizes[cluster_indices] > 1, leave_one_out, np.nan), competitor_indices, to_competitor)


def _map_largest_clusters(unit_vectors: Array, clusters: Array) -> EmbeddingMap:
    largest_clusters = np.argsort(-np.bincount(clusters), kind="stable")[:_MAX_MAPPED_CLUSTERS]
    candidate_rows = np.flatnonzero(np.isin(clusters, largest_clusters))
    rows = np.random.default_rng(0).permutation(candidate_rows)[:_MAX_MAPPED_RECORDINGS]
    return build_embedding_map(unit_vectors[rows], clusters[rows])


def write_cluster_page(
    path: Path,
    sources: Sequence[Utterance],
    embeddings: EmbeddingBatch,
    clusters: Array,
    *,
    speakers: Mapping[int, str],
    model_name: str,
    skipped: Sequence[tuple[str, str]],
    nj: int | None,
) -> None:
    """Write a map of the embeddings, the ambiguous recordings, and clips of each cluster. Clusters count from 1."""
    unit_vectors = normalize_rows(embeddings.vectors)
    member_rows = group_rows_by_class(clusters - 1)
    similarities = _compute_similarities(unit_vectors, clusters - 1)
    gaps = similarities.within_cluster - similarities.to_competitor
    smallest_gap_rows = np.argsort(gaps)[:_MAX_AMBIGUOUS_RECORDINGS]
    ambiguous_rows = [row for row in smallest_gap_rows if gaps[row] < _AMBIGUOUS_SIMILARITY_GAP]
    indices_by_size = sorted(range(len(member_rows)), key=lambda index: -len(member_rows[index]))
    typical_rows = {}
    for index in indices_by_size[:_MAX_PLAYABLE_CLUSTERS]:
        ranking = np.argsort(-similarities.within_cluster[member_rows[index]])
        typical_rows[index] = member_rows[index][ranking[:_CLIPS_PER_CLUSTER]]

    # The map is the first task, so that it is computed while the clips are encoded.
    clip_rows = sorted({*ambiguous_rows, *np.concatenate(list(typical_rows.values()))})
    embedding_map, *encoded_clips = parallel_map(
        lambda row: _map_largest_clusters(unit_vectors, clusters) if row is None else _encode_clip(sources[row]),
        [None, *clip_rows],
        nj,
    )
    clips = {row: clip for row, clip in zip(clip_rows, encoded_clips, strict=True) if isinstance(clip, _Clip)}

    summaries = [
        _ClusterSummary(
            number=index + 1,
            speaker=speakers.get(index + 1),
            size=len(member_rows[index]),
            speech_seconds=embeddings.seconds[member_rows[index]].sum(),
            clips=[clips[row] for row in typical_rows.get(index, ())],
        )
        for index in sorted(indices_by_size[:_MAX_LISTED_CLUSTERS])
    ]
    ambiguous = [
        _AmbiguousRecording(
            clip=clips[row],
            cluster=clusters[row],
            similarity=similarities.within_cluster[row],
            competitor=similarities.competitor_indices[row] + 1,
            competitor_similarity=similarities.to_competitor[row],
        )
        for row in ambiguous_rows
    ]
    write_page(
        path,
        "cluster_page.html",
        "Speaker clusters",
        recording_count=len(sources),
        cluster_count=len(member_rows),
        model_name=model_name,
        embedding_map=embedding_map,
        ambiguous=ambiguous,
        clusters=summaries,
        skipped=skipped,
    )
