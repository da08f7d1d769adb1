#!/usr/bin/env python3
"""Score diarization: DER with its three components, and JER, in percent, for each recording and in total.

They equal pyannote.metrics' with twice the collar, which there is the total width. Each argument is a file, or a
directory of such files. A recording that the hypothesis lacks counts as missed.

example: compute-der.py --collar=0.25 --uem=test.uem reference.rttm hypothesis.rttm
"""

from pathlib import Path
from typing import Annotated

from fishervoice.corpora.files import find_files
from fishervoice.data.rttm import read_rttm, read_uem
from fishervoice.evaluation.diarization import METRICS, DerOptions, score_recordings, sum_errors
from fishervoice.utils.errors import require
from fishervoice.utils.text import print_rows
from fishervoice.workflow.program import run


def list_files(path: Path, suffix: str) -> list[Path]:
    paths = find_files(path, [suffix]) if path.is_dir() else [path]
    require(paths, f"{path} holds no {suffix} file; check the path")
    return paths


def main(
    reference: Annotated[Path, "RTTM"],
    hypothesis: Annotated[Path, "RTTM"],
    *,
    uem: Annotated[Path | None, "score only these times, of these recordings"] = None,
    scoring: DerOptions,
) -> None:
    reference_turns = read_rttm(list_files(reference, ".rttm"))
    regions = read_uem(list_files(uem, ".uem")) if uem else None
    errors = score_recordings(reference_turns, read_rttm(list_files(hypothesis, ".rttm")), regions, scoring)
    named_errors = [*errors.items(), ("all", sum_errors(errors.values()))]
    rows = [
        (name, f"{components.speech:.2f}", *(f"{value:.2f}" for value in components.to_percentages()))
        for name, components in named_errors
    ]
    print_rows([("recording", "seconds", *METRICS), *rows])


if __name__ == "__main__":
    run(main)
