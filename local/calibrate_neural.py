#!/usr/bin/env python3
"""Fit what ships as the model `neural`: a calibration of CAM++, and its fingerprint.

example: calibrate_neural.py data/calibration data/calibration/trials models/neural
"""

from pathlib import Path
from typing import Annotated

import numpy as np

import fishervoice
from fishervoice.calibration.duration import score_given_trials
from fishervoice.calibration.qmf import fit_qmf_calibration
from fishervoice.data.trials import read_pairs
from fishervoice.inference.extractors import NetworkExtractor
from fishervoice.inference.pretrained import compute_fingerprint, load_campp
from fishervoice.model_io.kaldi_models import write_array
from fishervoice.workflow.program import run


def main(
    data_dir: Annotated[Path, "from simulate_panels.py, or what `fishervoice embed` made of that"],
    trials: Annotated[Path, "its labeled pairs"],
    out: Annotated[Path, "gets calibration.mat and fingerprint.vec"],
    *,
    margin: Annotated[float, "as in export-model.py"] = 0.3,
) -> None:
    embeddings = fishervoice.embed(data_dir, model=load_campp())
    examples = score_given_trials(embeddings.model.scorer, embeddings.batch, *read_pairs(trials, embeddings.names))
    weights = fit_qmf_calibration(*examples).with_llr_bias(margin).weights
    write_array(out / "calibration.mat", weights.astype(np.float32), binary=False)
    extractor = embeddings.model.extractor
    assert isinstance(extractor, NetworkExtractor)
    write_array(out / "fingerprint.vec", compute_fingerprint(extractor.network).astype(np.float32), binary=False)


if __name__ == "__main__":
    run(main)
