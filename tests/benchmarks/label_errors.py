"""An error analysis of `neural`, for label noise. Run it in a work directory that has run `network` too.

example: . ./path.sh; python3 tests/benchmarks/label_errors.py
"""

from collections import Counter
from pathlib import Path
from typing import Annotated

import numpy as np

from fishervoice.clustering.clusterer import Clusterer, RefinementOptions
from fishervoice.data.data_directory import DataDir
from fishervoice.data.trials import read_protocol, read_scores
from fishervoice.evaluation.clustering import Contingency, evaluate_clusterings
from fishervoice.evaluation.detection import compute_eer, compute_error_rates
from fishervoice.io.tables import read_vectors
from fishervoice.utils.arrays import compute_class_means, encode_labels, normalize_rows
from fishervoice.workflow.program import run


def report_duplicate_speakers(data, min_cosine):
    keys = sorted(data.utt2spk)
    names = list(data.spk2utt)
    speakers = encode_labels([data.utt2spk[key] for key in keys])
    baseline, neural = (read_vectors(f"scp:exp/{system}/test/vectors.scp", keys)[1] for system in ("network", "neural"))
    halves = normalize_rows(compute_class_means(baseline, 2 * speakers + np.arange(len(keys)) % 2))
    print(f"The two halves of one id have a cosine of {np.vecdot(halves[::2], halves[1::2]).min():.2f} or more")
    means = normalize_rows(compute_class_means(baseline, speakers))
    merged = speakers.copy()
    cosines = np.triu(means @ means.T, 1)
    for first, second in zip(*np.unravel_index(np.argsort(-cosines.ravel())[:6], cosines.shape), strict=True):
        print(f"{names[first]} and {names[second]}: {cosines[first, second]:.2f}")
        if cosines[first, second] >= min_cosine:
            merged[speakers == second] = first
    for title, reference in ("as labeled", speakers), (f"with ids merged from {min_cosine}", encode_labels(merged)):
        clusters = Clusterer(refinement=RefinementOptions(True, 10))(neural, reference.max() + 1)
        print(f"Whole set, {title}: {evaluate_clusterings([Contingency(reference, clusters)])['accuracy'].value:.1f}")


def report_misses(data, nontarget_cosine):
    trials, enroll = read_protocol(Path("data/test"), data)
    baseline, neural = (read_scores(f"exp/{system}/test/scores", trials) for system in ("network", "neural"))
    is_target = trials.values == 1
    enroll_speakers = np.array([data.utt2spk[enroll[model][0]] for model in trials.models])[trials.model_indices]
    missed = is_target & (
        neural < np.quantile(neural[~is_target], 1 - compute_eer(*compute_error_rates(neural, is_target)) / 100)
    )
    counts = Counter(enroll_speakers[missed].tolist())
    print(f"{missed.sum()} misses at the EER, of {len(counts)} ids; most: {counts.most_common(3)}")
    is_outlier = is_target & (baseline < nontarget_cosine)
    print(
        f"{is_outlier.sum()} targets of {len(set(enroll_speakers[is_outlier]))} ids have a cosine under "
        f"{nontarget_cosine}"
    )
    print(
        f"Impostors' cosines: median {np.median(baseline[~is_target]):.2f}; "
        f"targets' {np.median(baseline[is_target]):.2f}"
    )
    for title, is_excluded in (
        ("those", is_outlier),
        ("the worst id's", is_target & (enroll_speakers == counts.most_common()[0][0])),
    ):
        print(
            f"EER without {title} targets: "
            f"{compute_eer(*compute_error_rates(neural[~is_excluded], is_target[~is_excluded])):.1f}"
        )


def main(
    *,
    min_cosine: Annotated[float, "two ids whose means are this close count as one speaker"] = 0.85,
    nontarget_cosine: Annotated[float, "a target under this cosine scores like a non-target"] = 0.25,
):
    data = DataDir.read("data/test")
    if Path("data/test/trials").exists():
        report_misses(data, nontarget_cosine)
    else:
        report_duplicate_speakers(data, min_cosine)


if __name__ == "__main__":
    run(main)
