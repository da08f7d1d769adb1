"""Clustering of a recording's local speakers. The embeddings have one row per local speaker, in window order."""

from collections.abc import Callable, Sequence

import numpy as np

from fishervoice.backend.embedding_batch import EmbeddingBatch
from fishervoice.clustering.ahc import cut_tree
from fishervoice.clustering.llr_ahc import LlrFactors, compute_mean_factors, find_clusters, reduce_cluster_count
from fishervoice.clustering.stopping import SpeakerCountRange
from fishervoice.clustering.ward import build_ward_tree
from fishervoice.diarization.activities import Window
from fishervoice.diarization.vbx import DIM, run_vbx
from fishervoice.utils.arrays import Array, encode_labels, group_rows_by_class, normalize_rows
from fishervoice.vad.detector import VAD_SHIFT_SECONDS

LlrFactorFunction = Callable[[EmbeddingBatch], LlrFactors]
_MIN_SEED_SECONDS = 1.5  # Local speakers with this much speech are clustered first.
# A shorter one forms a new cluster if it has this much speech, and all its LLRs are this far below the threshold.
_MIN_NEW_SPEAKER_SECONDS = 0.5
_NEW_SPEAKER_LLR = -2
_SHARING_COST = 2  # Of giving two local speakers of one window the same speaker.
_AGREEMENT_WEIGHT = 2
_AGREEMENT_SECONDS = 2
# The speech duration of a typical short window, and the number of windows that cover a frame.
_WINDOW_SECONDS = 1.3
_WINDOWS_PER_FRAME = 3
_REFERENCE_SLOPE = 16  # Of the built-in model's LLR against the cosine similarity of such windows.
# VBx's speaker regularization F_B, and its self-loop probabilities.
_FB = 3.0
_LOOP = 0.8
_LOOP_AFTER_PAUSE = 0.3
_MIN_SPEAKER_SECONDS = 3  # With less speech, a speaker is indistinguishable from an outlier phrase.
_MAX_WARD_WINDOWS = 3000
_MERGING_THRESHOLD = 3.5


def _compute_agreement(window: Window, labeled_windows: Sequence[tuple[Window, Array]], speaker_count: int) -> Array:
    """Return (local speakers, speakers): the seconds for which the other windows give each local speaker that label."""
    seconds = np.zeros((window.activity.shape[1], speaker_count + 1))
    for other, labels in labeled_windows:
        first = max(window.start, other.start)
        last = min(window.stop, other.stop)
        if first < last:
            activity, other_activity = (
                source.activity[first - source.start : last - source.start].astype(np.float32)
                for source in (window, other)
            )
            overlaps = activity.T @ other_activity
            rows, columns = solve_assignment(overlaps)
            seconds[rows, labels[columns]] += overlaps[rows, columns] * VAD_SHIFT_SECONDS
    return seconds[:, :-1]


def solve_assignment(scores: Array) -> tuple[Array, Array]:
    """Return the rows and columns of the one-to-one assignment with the highest total score."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(scores, maximize=True)
    return rows, columns


def _match_window(window: Window, scores: Array) -> Array:
    """Return a speaker, or -1, for each local speaker: one to one, unless sharing a speaker scores much higher.

    The network can split one speaker, so local speakers that seldom overlap may get the same label.
    """
    labels = np.full(len(scores), -1)
    assigned_scores = np.full(len(scores), -np.inf)
    rows, columns = solve_assignment(scores)
    labels[rows] = columns
    assigned_scores[rows] = scores[rows, columns]
    active = window.activity > 0.5
    is_overlapped = (active & (active.sum(1, keepdims=True) > 1)).sum(0) > 0.3 * active.sum(0)
    return np.where(~is_overlapped & (scores.max(1) - _SHARING_COST > assigned_scores), scores.argmax(1), labels)


def label_by_matching(
    windows: Sequence[Window],
    embeddings: EmbeddingBatch,
    compute_llr_factors: LlrFactorFunction,
    bounds: SpeakerCountRange,
    llr_bias: float,
) -> Array:
    """Return the labels for the network's windows.

    The long local speakers are clustered, and each window is then matched to the clusters.
    """
    enroll_factors, test_factors = compute_llr_factors(embeddings)
    seconds = embeddings.seconds
    has_speech = seconds > 0
    threshold = -(1 + llr_bias) / 2
    min_seed_seconds = min(_MIN_SEED_SECONDS, np.sort(seconds[has_speech])[-bounds.min_clusters :][0])

    def score_against_clusters(rows: Array, bounds: SpeakerCountRange) -> Array:
        clusters = find_clusters((enroll_factors[rows], test_factors[rows]), bounds, threshold=threshold)
        llrs = enroll_factors @ compute_mean_factors(test_factors[rows], clusters).T
        return (llrs - threshold) * has_speech[:, None]

    scores = score_against_clusters(seconds >= min_seed_seconds, bounds)
    remaining_capacity = (bounds.max_clusters or len(enroll_factors)) - scores.shape[1]
    is_new_speaker = (
        (seconds >= _MIN_NEW_SPEAKER_SECONDS)
        & (seconds < min_seed_seconds)
        & (scores.max(1) < _NEW_SPEAKER_LLR - llr_bias)
    )
    if remaining_capacity and is_new_speaker.any():
        scores = np.hstack([scores, score_against_clusters(is_new_speaker, SpeakerCountRange(1, remaining_capacity))])
    cluster_count = scores.shape[1]
    window_scores = np.split(scores, np.cumsum([window.activity.shape[1] for window in windows])[:-1])
    labels = list(map(_match_window, windows, window_scores))
    for index in 2 * list(range(len(windows))):  # Two passes, each using the neighbors' latest labels.
        neighbors = [(windows[other], labels[other]) for other in (index - 1, index + 1) if 0 <= other < len(windows)]
        agreement = np.minimum(_compute_agreement(windows[index], neighbors, cluster_count), _AGREEMENT_SECONDS)
        labels[index] = _match_window(windows[index], window_scores[index] + _AGREEMENT_WEIGHT * agreement)
    flat_labels = np.concatenate(labels)
    # A local speaker that overlaps all the clusters' speakers is an additional speaker.
    return np.where((flat_labels < 0) & (cluster_count != bounds.max_clusters), cluster_count, flat_labels)


def _initialize_labels(vectors: Array, min_clusters: int) -> Array:
    """Return over-segmented initial labels for VBx, by Ward clustering of a subsample of the windows."""
    cluster_count = max(min(len(vectors) // 8, 12 + len(vectors) // 300, 60), 2, 2 * min_clusters)
    subsample = vectors[:: len(vectors) // _MAX_WARD_WINDOWS + 1]
    labels = cut_tree(build_ward_tree(subsample), cluster_count) if len(subsample) > 1 else np.zeros(1, int)
    if len(subsample) == len(vectors):
        return labels
    centroids = normalize_rows(compute_mean_factors(subsample, labels))
    return (vectors @ centroids.T).argmax(1)


def _scale_embeddings(embeddings: EmbeddingBatch, compute_llr_factors: LlrFactorFunction) -> Array:
    """Return the length-normalized embeddings, scaled by the calibration's slope.

    The scaling makes VBx's constants suit any model.
    """
    vectors = normalize_rows(embeddings.vectors)
    reference_quality = np.array([[_WINDOW_SECONDS, 8000, 40, 15]] * 2)
    enroll_factors, test_factors = compute_llr_factors(
        EmbeddingBatch.from_recordings(np.array([embeddings.vectors[0], -embeddings.vectors[0]]), reference_quality)
    )
    slope = max(float(enroll_factors[0] @ (test_factors[0] - test_factors[1])) / 2, 1)
    vectors *= np.float32(np.sqrt(DIM * slope / _REFERENCE_SLOPE))
    return vectors


def _estimate_repetition(vectors: Array) -> float:
    """Return how often the median window's audio occurs: more than once in looped audio.

    The vectors have equal lengths.

    VBx would otherwise take repeated phrases for speakers.
    """
    if len(vectors) < 2 * _WINDOWS_PER_FRAME:
        return 1
    rows = np.arange(0, len(vectors), len(vectors) // 200 + 1)
    is_repeat = vectors[rows] @ vectors.T > np.median(np.vecdot(vectors[1:], vectors[:-1]))
    for row_mask, row in zip(is_repeat, rows, strict=True):
        row_mask[max(row - _WINDOWS_PER_FRAME + 1, 0) : row + _WINDOWS_PER_FRAME] = False  # These windows overlap it.
    return 1 + float(np.median(is_repeat.sum(1)))


def _merge_vbx_clusters(
    embeddings: EmbeddingBatch,
    labels: Array,
    compute_llr_factors: LlrFactorFunction,
    min_clusters: int,
    llr_bias: float,
) -> Array:
    """Return the labels after merging over-segmented VBx clusters by AHC on their pooled embeddings.

    Windows of a cluster with less than min(3 s, 10% of the speech) go to the nearest other centroid.
    """
    pools = embeddings.pool_groups(group_rows_by_class(labels))
    enroll_factors, test_factors = compute_llr_factors(pools)
    ones = np.ones(len(pools.counts))
    # Short clusters have LLRs near 0, so add an offset: 2 nats at 0 s of speech, falling linearly to 0 at 15 s.
    llr_offsets = np.interp(pools.seconds, (0, 15), (2, 0))
    factors = np.column_stack([enroll_factors, llr_offsets, ones]), np.column_stack([test_factors, ones, llr_offsets])
    labels = find_clusters(factors, SpeakerCountRange(min_clusters), threshold=_MERGING_THRESHOLD - llr_bias)[labels]
    seconds = np.bincount(labels, embeddings.seconds)
    is_long = seconds >= min(_MIN_SPEAKER_SECONDS, seconds.sum() / 10)
    if is_long.sum() < min_clusters:
        return labels
    centroids = normalize_rows(compute_mean_factors(embeddings.vectors, labels))
    nearest_clusters = np.where(is_long, embeddings.vectors @ centroids.T, -np.inf).argmax(1)
    return encode_labels(np.where(is_long[labels], labels, nearest_clusters))


def label_by_vbx(
    windows: Sequence[Window],
    embeddings: EmbeddingBatch,
    compute_llr_factors: LlrFactorFunction,
    bounds: SpeakerCountRange,
    llr_bias: float,
) -> Array:
    """Return the labels for short single-speaker windows, by VBx followed by a merging step."""
    has_speech_mask = embeddings.seconds >= min(0.2, embeddings.seconds.max())
    embeddings = embeddings.subset(has_speech_mask)
    starts = np.array([window.start for window in windows if window.activity.size])[has_speech_mask]
    loop_probabilities = np.where(np.diff(starts, prepend=-np.inf) * VAD_SHIFT_SECONDS > 1.5, _LOOP_AFTER_PAUSE, _LOOP)
    vectors = _scale_embeddings(embeddings, compute_llr_factors)
    fa = np.minimum(embeddings.seconds / _WINDOW_SECONDS, 1)
    initial_labels = _initialize_labels(vectors, bounds.min_clusters)
    repetition = _estimate_repetition(vectors)
    for fb in _FB * repetition / 1.5 ** np.arange(4):
        labels = encode_labels(run_vbx(vectors, fa, fb, loop_probabilities, initial_labels))
        if labels.max() + 1 >= bounds.min_clusters:
            break
    else:
        labels = encode_labels(initial_labels)
    deduplicated = embeddings._replace(quality=embeddings.quality / [_WINDOWS_PER_FRAME * repetition, 1, 1, 1])
    labels = _merge_vbx_clusters(deduplicated, labels, compute_llr_factors, bounds.min_clusters, llr_bias)
    if bounds.max_clusters and labels.max() >= bounds.max_clusters:
        labels = reduce_cluster_count(compute_llr_factors(embeddings), labels, bounds.max_clusters)
    return labels[np.maximum(np.cumsum(has_speech_mask) - 1, 0)]
