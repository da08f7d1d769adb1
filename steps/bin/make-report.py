#!/usr/bin/env python3
"""Evaluate systems on a test set: tables on the terminal, OUT/results.tsv and OUT/report/index.html.

example: make-report.py data/test exp exp/eigenvoice/test exp/fishervoice/test
"""

from pathlib import Path
from typing import Annotated

from fishervoice.evaluation.detection import DetectionCosts
from fishervoice.report.clustering import build_clustering_section
from fishervoice.report.results import name_systems, write_report
from fishervoice.report.training import build_training_section, find_learning_curves
from fishervoice.report.verification import build_verification_section
from fishervoice.utils.errors import require
from fishervoice.workflow.program import run


def main(
    data: Annotated[Path, "the test data directory"],
    out: Annotated[Path, "where the results go"],
    system_dirs: Annotated[list[Path], "directories exp/SYSTEM/SET with labels or scores"],
    *,
    title: Annotated[str, "heading of the page"] = "Results",
    note: Annotated[str, "a remark to put first"] = "",
    costs: DetectionCosts,
) -> None:
    systems = name_systems(system_dirs)
    clustered, scored = (
        {system: path for system, path in systems.items() if (path / name).exists() and (data / reference).exists()}
        for name, reference in (("labels", "utt2spk"), ("scores", "trials"))
    )
    for system, path in systems.items():
        require(
            system in clustered | scored,
            f"{path} has no labels or scores that {data} can evaluate; stage 7 writes them: "
            "run the earlier stages first",
        )
    sections = [build_clustering_section(clustered, data)] if clustered else []
    sections += [build_verification_section(scored, data, costs)] if scored else []
    if curve_paths := find_learning_curves(systems):
        sections.append(build_training_section(curve_paths))
    write_report(out, title, note, sections)


if __name__ == "__main__":
    run(main)
