#!/usr/bin/env python3
"""Evaluate diarization systems: a table on the terminal, OUT/results.tsv and OUT/report/index.html.

example: make-diarization-report.py data/test exp exp/offline/test exp/neural/test
"""

from pathlib import Path
from typing import Annotated

from fishervoice.evaluation.diarization import DerOptions
from fishervoice.report.diarization import build_diarization_section
from fishervoice.report.results import name_systems, write_report
from fishervoice.workflow.program import run


def main(
    data: Annotated[Path, "the data directory, with rttm and optionally uem"],
    out: Annotated[Path, "where the results go"],
    system_dirs: Annotated[list[Path], "directories exp/SYSTEM/SET with rttm"],
    *,
    title: Annotated[str, "heading of the page"] = "Results",
    note: Annotated[str, "a remark to put first"] = "",
    scoring: DerOptions,
) -> None:
    write_report(out, title, note, [build_diarization_section(name_systems(system_dirs), data, scoring)])


if __name__ == "__main__":
    run(main)
