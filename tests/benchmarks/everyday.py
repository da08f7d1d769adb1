"""Protocols D, E and F, with the command's default model.

HF_HUB_OFFLINE=1 and an empty HF_HOME select the built-in models.

example: . ./path.sh; python3 tests/benchmarks/everyday.py D/data/test LibriSpeech/test-clean an4_sample
"""

import logging
import sys
from pathlib import Path
from typing import Annotated

import numpy as np
from timing import ROOT, print_heading, print_row

import fishervoice
from fishervoice.corpora.files import find_files
from fishervoice.workflow.program import run

sys.path.append(str(ROOT / "tests"))
import protocols


def benchmark_verification(directory):
    result = fishervoice.verify_trials(directory / "trials", root=directory)
    rates = protocols.compute_rates(result.llrs, result.trials.values == 1)
    print_heading(
        "Model", "EER", "minDCF", "Cllr", "False accepts", "Non-targets over 4.6", "Misses", "Pairs without speech"
    )
    print_row(
        result.model.name, *(f"{x:.3f}" for x in result.figures.values()), *(f"{x:.1f}" for x in rates), result.unheard
    )


def benchmark_conditions(speakers, an4, music, noise, seed):
    music = protocols.read_samples_16k(music)[10 * protocols.RATE : 13 * protocols.RATE] if music else None
    changes = protocols.make_conditions(music, protocols.read_samples_16k(noise) if noise else None)
    rows = dict(protocols.evaluate_matched_conditions(speakers, changes, seed))
    rows["AN4"] = protocols.evaluate_all_pairs(an4)
    print_heading("Condition", "False accepts", "Non-targets over 4.6", "Misses")
    table = np.array(list(rows.values()))
    for name, rates in (rows | {"worst": table.max(0), "mean": table.mean(0)}).items():
        print_row(name, *(f"{rate:.1f}" for rate in rates))


def benchmark_counting(speakers, an4, seed):
    sets = protocols.make_counting_sets(speakers, 60, seed)
    sets["AN4"] = [(path.parent.name, path) for path in find_files(an4)]
    print_heading("Set", "Files", "Speakers", "Clusters", "Accuracy", "Accuracy, count given")
    for name, files in sets.items():
        count = len({speaker for speaker, _ in files})
        (accuracy, clusters), (given, _) = protocols.evaluate_counting(files, None, count)
        print_row(name, len(files), count, clusters, f"{accuracy:.1f}", f"{given:.1f}")


def main(
    protocol_d: Annotated[Path, "its data/test"],
    test_clean: Annotated[Path, "that subset of LibriSpeech"],
    an4: Annotated[Path, "a directory per speaker"],
    *,
    music: Annotated[str, "a recording of 13 s or more; without it, synthetic music"] = "",
    noise: Annotated[str, "the same for the noise"] = "",
    rows: Annotated[str, "which protocols"] = "D,E,F",
    seed: Annotated[int, "seed of the choice of utterances"] = 0,
):
    logging.getLogger().setLevel(logging.WARNING)
    speakers = sorted(path for path in test_clean.iterdir() if path.is_dir())
    if "D" in rows:
        benchmark_verification(protocol_d)
    if "E" in rows:
        benchmark_conditions(speakers, an4, music, noise, seed)
    if "F" in rows:
        benchmark_counting(speakers, an4, seed)


if __name__ == "__main__":
    run(main)
