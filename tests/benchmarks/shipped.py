"""The shipped models through the API and the command: clustering, calibration and speed.

example: . ./path.sh; python3 tests/benchmarks/shipped.py A/data/test B/data/test C/data/test D/data/test
"""

import logging
import shlex
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
from timing import measure_median_timings, print_heading, print_row

import fishervoice
from fishervoice.clustering.stopping import SpeakerCountRange
from fishervoice.clustering.subsets import make_draws
from fishervoice.corpora.cutting import measure_durations
from fishervoice.data.data_directory import DataDir
from fishervoice.data.trials import read_protocol
from fishervoice.evaluation.clustering import Contingency, evaluate_clusterings
from fishervoice.evaluation.detection import DetectionCosts, evaluate_scores
from fishervoice.utils.arrays import encode_labels, group_rows_by_class
from fishervoice.workflow.program import run


def benchmark_clustering(name, directory, size, model):
    embeddings = fishervoice.embed(directory, model=model)
    utt2spk = DataDir.read(directory).utt2spk
    speakers = encode_labels([utt2spk[key] for key in embeddings.names])
    draws = [draw.rows for draw in make_draws(speakers, [size], 30, 0)] or [np.arange(len(speakers))]

    def cluster_rows(rows, bounds):
        return embeddings.model.cluster(embeddings.batch.subset(rows), bounds)

    known, unknown = (
        evaluate_clusterings([Contingency(speakers[rows], cluster_rows(rows, bounds)) for rows in draws])
        for bounds in (SpeakerCountRange(size, size), SpeakerCountRange())
    )
    alone = [cluster_rows(rows, SpeakerCountRange()).max() == 0 for rows in group_rows_by_class(speakers)]
    metrics = ("{:.1f} ({:.1f}-{:.1f})".format(*estimates["accuracy"]) for estimates in (known, unknown))
    print_row(
        f"{name}, {size} speakers",
        embeddings.model.name,
        *metrics,
        f"{unknown['clusters'].value:.1f}",
        f"{sum(alone)} of {len(alone)}",
        len(embeddings.skipped),
    )


def benchmark_calibration(directory, model, enrollment_sizes):
    data = DataDir.read(directory)
    trials, enroll = read_protocol(directory, data)
    embeddings = fishervoice.embed(directory, model=model)
    row_of = {key: row for row, key in enumerate(embeddings.names)}
    trials = trials.subset(trials.find_rows(row_of)[1] >= 0)
    tests = trials.find_rows(row_of)[1]
    is_target = trials.values == 1
    speaker_indices = encode_labels([data.utt2spk[key] for key in embeddings.names])
    for name, count in enrollment_sizes.items():
        groups = [
            [row_of[utterance] for utterance in enroll[key] if utterance in row_of][:count] for key in trials.models
        ]
        enrollments = embeddings.batch.pool_groups(groups)
        llrs = embeddings.model.compare(enrollments, embeddings.batch, trials.model_indices, tests).llrs
        speakers = speaker_indices[[rows[0] for rows in groups]][trials.model_indices]
        metrics = evaluate_scores(
            llrs,
            is_target,
            np.ones(len(llrs), bool),
            (speakers, speaker_indices[tests]),
            DetectionCosts(),
            calibrated=True,
        )
        errors = (f"{100 * rate:.1f}" for rate in (np.mean(llrs[is_target] <= 0), np.mean(llrs[~is_target] > 0)))
        print_row(
            model, name, f"{metrics['eer'].value:.1f}", f"{metrics['cllr'].value:.2f}", *errors, len(embeddings.skipped)
        )


def benchmark_speed(directory, models, repeats):
    data = DataDir.read(directory)
    first, second = map(shlex.quote, list(data.wav.values())[:2])
    commands = [f"fishervoice verify --enroll {first} --test {second} --model {models[0]}"]
    with tempfile.TemporaryDirectory() as out:
        commands += [
            f"fishervoice embed {shlex.quote(str(directory))} --model {model} --nj 1 --out {out}/{model}"
            for model in models
        ]
        pair, *embedding = measure_median_timings(commands, repeats)
    audio = sum(measure_durations(data).values())
    print(f"\nComparing two short files: {pair.seconds:.2f} s")
    print(f"Embedding, times real time on one core {models}:", *(round(audio / t.seconds) for t in embedding))


def main(
    protocol_a: Annotated[Path, "its data/test"],
    protocol_b: Annotated[Path, "its data/test"],
    protocol_c: Annotated[Path, "its data/test"],
    protocol_d: Annotated[Path, "its data/test"],
    *,
    neural: Annotated[bool, "measure that model, and not the built-in ones"] = False,
    rows: Annotated[str, "which groups of rows"] = "clustering,calibration,speed",
):
    logging.getLogger().setLevel(logging.WARNING)
    models = ["neural"] if neural else ["wideband", "telephone"]
    if "clustering" in rows:
        print_heading("Test side", "Model", "Count given", "Unknown", "Clusters", "One speaker, one cluster", "Skipped")
        benchmark_clustering("A", protocol_a, 100, models[0])
        benchmark_clustering("B", protocol_b, 40, models[0])
    if "calibration" in rows:
        print_heading("Model", "Enrollment", "EER", "Cllr", "Misses at 0", "False alarms at 0", "Skipped")
        for model in models:
            benchmark_calibration(protocol_c, model, {"C, one utterance": 1, "C, 120 s": None})
    if "speed" in rows:
        benchmark_speed(protocol_d if neural else protocol_a, models, 1 if neural else 3)


if __name__ == "__main__":
    run(main)
