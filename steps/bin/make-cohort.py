#!/usr/bin/env python3
"""Write the mean vector of each session of a data directory, as impostors for score normalization.

example: make-cohort.py data/train scp:vectors.scp ark:cohort.ark
"""

from pathlib import Path
from typing import Annotated

import numpy as np

from fishervoice.data.data_directory import DataDir
from fishervoice.io.tables import open_table, stack_vectors, write_table
from fishervoice.model_io.backends import read_subspace
from fishervoice.utils.arrays import has_speech
from fishervoice.utils.errors import require
from fishervoice.workflow.identity import require_one_model
from fishervoice.workflow.program import run


def main(
    data_dir: Annotated[Path, "training utterances; without utt2session, a speaker is a session"],
    vectors_rspecifier: Annotated[str, "a vector per utterance"],
    cohort_wspecifier: Annotated[str, "a vector per session"],
    *,
    subspace: Annotated[str, "first project the vectors by this model, to unit length"] = "",
    max_size: Annotated[int, "maximum number of sessions; more are subsampled evenly"] = 2000,
) -> None:
    require_one_model(vectors_rspecifier)
    require(max_size >= 2, "--max-size must be at least 2")
    sessions = list(DataDir.read(data_dir).sessions.items())
    table = open_table(vectors_rspecifier, "vector")
    projection = read_subspace(subspace) if subspace else None
    with write_table(cohort_wspecifier) as write:
        for index in np.unique(np.linspace(0, len(sessions) - 1, max_size).round().astype(int)):
            vectors = stack_vectors(table, sessions[index][1], vectors_rspecifier)
            vectors = vectors[has_speech(vectors)]
            if len(vectors):
                write(sessions[index][0], (projection(vectors, normalize=True) if projection else vectors).mean(0))


if __name__ == "__main__":
    run(main)
