"""Trials without speech are rejected by every system, whatever score stands for them."""

from pathlib import Path

import numpy as np
import pytest

from fishervoice.evaluation.detection import DetectionCosts, compute_detection_metrics
from helpers import read_results, run_command, write_file

# Each model has ten targets and ten non-targets, which the scores separate. One of each has no speech.
TRIALS = [(f"model{m}", f"test{t}-{n}", m == t, n > 0) for m in range(2) for t in range(2) for n in range(10)]


@pytest.fixture(autouse=True)
def systems():
    speakers = {f"enroll{m}": m for m in range(2)} | {test: test[4] for _, test, _, _ in TRIALS}
    write_file(Path("data/utt2spk"), "".join(f"{key} s{speaker}\n" for key, speaker in speakers.items()))
    write_file(Path("data/enroll"), "model0 enroll0\nmodel1 enroll1\n")
    write_file(Path("data/trials"), "".join(f"{m} {t} {int(is_target)}\n" for m, t, is_target, _ in TRIALS))
    # The calibrated system's neutral 0 lies above all of its scores, and the other's lowest score below.
    for system, no_speech_score in {"raw": -9, "calibrated": 0}.items():
        scores = [(-1 if is_target else -5) if has_speech else no_speech_score for *_, is_target, has_speech in TRIALS]
        lines = [f"{model} {test} {score}\n" for (model, test, *_), score in zip(TRIALS, scores, strict=True)]
        write_file(Path("exp", system, "test/scores"), "".join(lines))
        write_file(Path("exp", system, "test/scores.no_speech"), "utterance test0-0\nutterance test1-0\n")
    write_file(Path("exp/calibrated/test/scores.calibrated"), "[ 1 0 ]\n")


def test_report_gives_equal_error_rates_to_systems_with_equal_ranking():
    run_command("make-report.py", "data", "exp", "exp/raw/test", "exp/calibrated/test")
    metrics = read_results(".")
    for system in ("raw", "calibrated"):
        assert metrics[system, "all", "eer"] == pytest.approx(10)
        assert metrics[system, "all", "min_dcf"] == pytest.approx(0.1)
        assert metrics[system, "with speech", "eer"] == 0


def test_compute_eer_follows_the_same_rule():
    result = run_command("compute-eer.py", "--trials=data/trials", "exp/calibrated/test/scores")
    assert "minDCF is 0.1000" in result.stderr


def test_detection_figures_reject_trials_without_speech_at_one_bit():
    is_target = np.array([True, True, False, False])
    has_speech = np.array([True, False, True, False])
    actual = compute_detection_metrics(np.array([50.0, 0, -50, 0]), is_target, has_speech, DetectionCosts())
    assert actual == pytest.approx({"eer": 50, "min_dcf": 0.5, "cllr": 0.5})
