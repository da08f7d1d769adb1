"""The report's section on the training of networks: their learning curves."""

import csv
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from fishervoice.report.plots import create_plot, get_series_style, render_image
from fishervoice.report.rendering import render_template
from fishervoice.report.results import ReportSection
from fishervoice.utils.text import iterate_lines
from fishervoice.workflow.manifest import StageRecord, iterate_dependencies

_CURVE_FILE = "training.tsv"
_LABELS_BY_COLUMN = {"loss": "training loss", "dev_eer": "development EER (%)"}


def find_learning_curves(systems: Mapping[str, Path]) -> dict[str, Path]:
    """Return the learning curve of each system whose labels or scores derive from a network that stage 3 trained."""
    curve_paths = {}
    for system, directory in systems.items():
        records: dict[Path, StageRecord | None] = {}
        for name in ("labels", "scores"):
            for record, _, _ in iterate_dependencies((directory / name).resolve(), records):
                if _CURVE_FILE in record.files and (record.directory / _CURVE_FILE).exists():
                    curve_paths[system] = record.directory / _CURVE_FILE
    return curve_paths


def _plot_column(curves: Mapping[str, list[dict[str, str]]], column: str) -> Figure:
    figure, axes = create_plot(height=3.2)
    for index, (system, rows) in enumerate(curves.items()):
        steps = [int(row["step"]) for row in rows if row[column]]
        values = [float(row[column]) for row in rows if row[column]]
        axes.plot(steps, values, label=system, markersize=3, **get_series_style(index))
    axes.set(xlabel="step", ylabel=_LABELS_BY_COLUMN[column])
    axes.grid()
    axes.legend()
    return figure


def build_training_section(curve_paths: Mapping[str, Path]) -> ReportSection:
    """Return plots of the loss and, where training had development data, of their EER."""
    curves = {system: list(csv.DictReader(iterate_lines(path), delimiter="\t")) for system, path in curve_paths.items()}
    images = {
        column: render_image(_plot_column(curves, column))
        for column in _LABELS_BY_COLUMN
        if any(row[column] for rows in curves.values() for row in rows)
    }
    return ReportSection([], [], render_template("training_section.html", images=images))
