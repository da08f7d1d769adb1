#!/usr/bin/env python3
"""Export a recipe's trained system as one model directory, with a calibration learned on held-out speakers.

example: export-model.py exp/best data/dev exp/best/dev my_model
"""

from pathlib import Path
from typing import Annotated

from fishervoice.inference.export import ExportOptions, export_model
from fishervoice.migration.work_directories import migrate_work_directory
from fishervoice.workflow.program import run
from fishervoice.workflow.provenance import find_inputs, require_fresh


def main(
    system_dir: Annotated[Path, "holds stage 6's model, if there is one, and test/"],
    dev_data: Annotated[Path, "labeled speakers that the system was not trained on"],
    dev_vectors: Annotated[Path, "their vectors, from a back end trained without them"],
    model_out: Annotated[Path, "the directory to write"],
    *,
    options: ExportOptions,
) -> None:
    for directory in (system_dir, system_dir / "test", dev_vectors):
        migrate_work_directory(directory)
    decision_inputs = [
        f"7:{directory / name}?"
        for directory in (system_dir / "test", dev_vectors)
        for name in ("vectors.scp", "labels", "scores")
    ]
    require_fresh(find_inputs([f"0:{dev_data}/utt2spk", f"6:{dev_vectors}/vectors.scp", *decision_inputs]))
    export_model(system_dir, dev_data, dev_vectors, model_out, options)
    print(f"Model: {model_out.absolute()}")


if __name__ == "__main__":
    run(main)
