"""Detection errors: EER, detection costs and Cllr, with intervals from resampling speakers."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fishervoice.evaluation.estimates import Estimate, sample_bootstrap_weights
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import require

_RESAMPLES = 500
_MAX_BOOTSTRAP_THRESHOLDS = 2000


@dataclass(frozen=True)
class DetectionCosts:
    c_miss: Annotated[float, "cost of a miss"] = 10
    c_fa: Annotated[float, "cost of a false alarm"] = 1
    p_target: Annotated[float, "prior probability of a target"] = 0.01

    def __post_init__(self) -> None:
        require(
            min(self.c_miss, self.c_fa) > 0 and 0 < self.p_target < 1,
            f"expected positive costs and 0 < --p-target < 1, got {self.c_miss}, {self.c_fa} and {self.p_target}",
        )

    @property
    def threshold(self) -> float:
        """Bayes' threshold on a log-likelihood ratio."""
        return math.log(self.c_fa * (1 - self.p_target) / (self.c_miss * self.p_target))

    def compute_normalized_cost(self, misses: Array, false_alarms: Array) -> Array:
        """Return the detection cost, relative to the better of always accepting and always rejecting."""
        miss = self.c_miss * self.p_target
        false_alarm = self.c_fa * (1 - self.p_target)
        return (miss * misses + false_alarm * false_alarms) / min(miss, false_alarm)


def _accumulate_error_rates(targets: Array, nontargets: Array) -> tuple[Array, Array]:
    """Return the miss and false-alarm rates, from accepting all to rejecting all, for counts per ascending score."""
    return np.append(0, np.cumsum(targets)) / targets.sum(), 1 - np.append(0, np.cumsum(nontargets)) / nontargets.sum()


def _bin_scores(scores: Array, thresholds: Array) -> Array:
    """Return each score's bin: odd if it equals one of the ascending `thresholds`, and even between them."""
    below = np.searchsorted(thresholds, scores).astype(np.int32)
    return 2 * below + (thresholds[below.clip(max=len(thresholds) - 1)] == scores)


def compute_error_rates(scores: Array, is_target: Array) -> tuple[Array, Array]:
    """Return the miss and false-alarm rates at the corners of the ROC. Tied scores are one threshold."""
    require(is_target.any() and not is_target.all(), "error rates need both target and nontarget trials; add some")
    thresholds = np.unique(scores[is_target])
    ranks = _bin_scores(scores, thresholds)
    target_counts = np.bincount(ranks[is_target], minlength=2 * len(thresholds) + 1)
    nontarget_counts = np.bincount(ranks[~is_target], minlength=2 * len(thresholds) + 1)
    return _accumulate_error_rates(target_counts, nontarget_counts)


def compute_eer(misses: Array, false_alarms: Array) -> float:
    """Return the EER in percent, interpolated linearly between the two neighboring operating points."""
    after = int(np.argmax(misses >= false_alarms))
    before_gap = false_alarms[after - 1] - misses[after - 1]
    after_gap = misses[after] - false_alarms[after]
    return float(100 * (misses[after - 1] * after_gap + misses[after] * before_gap) / (before_gap + after_gap))


def _compute_calibration_losses(llrs: Array, is_target: Array, has_speech: Array, costs: DetectionCosts) -> list[Array]:
    """Return, by trial, whether the Bayes decision is wrong, and the term of Cllr (Brummer and du Preez 2006).

    A trial without speech is rejected, and costs the one bit of an LLR of 0.
    """
    is_accepted = has_speech & (llrs >= costs.threshold)
    bits = np.logaddexp(0, np.where(is_target, -llrs, llrs)) / math.log(2)
    bits[~has_speech] = 1
    return [is_accepted != is_target, bits]


def reject_without_speech(scores: Array, has_speech: Array) -> Array:
    """Return the scores with -inf for trials without speech, so that every system rejects them at every threshold."""
    return scores if has_speech.all() else np.where(has_speech, scores, -np.inf)


def compute_detection_metrics(
    llrs: Array, is_target: Array, has_speech: Array, costs: DetectionCosts
) -> dict[str, float]:
    """Return the EER in percent, minDCF and Cllr in bits. Intervals would need the speakers."""
    rates = compute_error_rates(reject_without_speech(llrs, has_speech), is_target)
    _, bits = _compute_calibration_losses(llrs, is_target, has_speech, costs)
    cllr = float(bits[is_target].mean() + bits[~is_target].mean()) / 2
    return {"eer": compute_eer(*rates), "min_dcf": float(costs.compute_normalized_cost(*rates).min()), "cllr": cllr}


def evaluate_scores(
    scores: Array,
    is_target: Array,
    has_speech: Array,
    speakers: tuple[Array, Array],
    costs: DetectionCosts,
    *,
    calibrated: bool = False,
) -> dict[str, Estimate]:
    """Return the metrics with bootstrap intervals. `speakers` has each trial's enrollment and test speaker index.

    In a resample of the speakers, a trial's weight is the number of times that its pair of speakers was drawn.
    """
    from scipy.sparse import csr_array

    losses = _compute_calibration_losses(scores, is_target, has_speech, costs) if calibrated else []
    scores = reject_without_speech(scores, has_speech)
    exact_rates = compute_error_rates(scores, is_target)
    speaker_ids = np.flatnonzero(np.bincount(np.concatenate(speakers)))
    pair_codes = np.searchsorted(speaker_ids, speakers[0]) * len(speaker_ids) + np.searchsorted(
        speaker_ids, speakers[1]
    )
    pairs = np.unique(pair_codes)
    pair_indices = np.searchsorted(pairs, pair_codes).astype(np.int32)
    del pair_codes
    enroll_speakers, test_speakers = np.divmod(pairs, len(speaker_ids))
    thresholds = np.unique(scores[is_target])
    thresholds = thresholds[:: len(thresholds) // _MAX_BOOTSTRAP_THRESHOLDS + 1]
    ranks = _bin_scores(scores, thresholds)
    class_masks = (is_target, ~is_target)
    shape = 2 * len(thresholds) + 1, len(pairs)
    histograms = [
        csr_array((np.ones(class_mask.sum(), np.float32), (ranks[class_mask], pair_indices[class_mask])), shape)
        for class_mask in class_masks
    ]
    pair_losses = np.array(
        [
            [np.bincount(pair_indices[class_mask], loss[class_mask], len(pairs)) for class_mask in class_masks]
            for loss in losses
        ]
    )

    def compute_metrics(weights: Array, rates: tuple[Array, Array] | None = None) -> list[float]:
        targets, nontargets = ((histogram @ weights).astype(np.float64) for histogram in histograms)
        if not (targets.any() and nontargets.any()):
            return []
        rates = rates or _accumulate_error_rates(targets, nontargets)
        metrics = [compute_eer(*rates), costs.compute_normalized_cost(*rates).min()]
        if calibrated:
            error_fractions, bits = pair_losses @ weights / [targets.sum(), nontargets.sum()]
            metrics += [costs.compute_normalized_cost(*error_fractions), bits.mean()]
        return metrics

    values = compute_metrics(np.ones(len(pairs), np.float32), exact_rates)
    speaker_weights = sample_bootstrap_weights(len(speaker_ids), resamples=_RESAMPLES).astype(np.float32)
    resampled = [
        compute_metrics(
            np.where(enroll_speakers == test_speakers, row[enroll_speakers], row[enroll_speakers] * row[test_speakers])
        )
        for row in speaker_weights
    ]
    table = np.array([row for row in resampled if row]).reshape(-1, len(values))
    names = ("eer", "min_dcf", "act_dcf", "cllr")
    return {names[column]: Estimate.from_resamples(value, table[:, column]) for column, value in enumerate(values)}


def infer_trial_speakers(utterance_indices: tuple[Array, Array], is_target: Array) -> tuple[Array, Array]:
    """Return each trial's two speaker indices, from its two utterance indices. Target trials connect one speaker's."""
    from scipy.sparse import coo_array, csgraph

    size = max(utterance_indices[0].max(), utterance_indices[1].max()) + 1
    links = coo_array(
        (np.ones(is_target.sum()), (utterance_indices[0][is_target], utterance_indices[1][is_target])),
        shape=(size, size),
    )
    speakers = csgraph.connected_components(links, directed=False)[1]
    return speakers[utterance_indices[0]], speakers[utterance_indices[1]]
