#!/usr/bin/env python3
"""Compare runs that differ in one setting: OUT/results.tsv, OUT/report/index.html and a plot for each task.

The tables and plots show the accuracy of clustering the whole set, and the EER over all trials.

example: compare-runs.py num_gauss sweep 32 small/exp/results.tsv 64 large/exp/results.tsv
"""

from pathlib import Path
from typing import Annotated

from fishervoice.evaluation.estimates import Estimate
from fishervoice.report.plots import plot_intervals, render_image, save_figure
from fishervoice.report.rendering import write_page
from fishervoice.report.results import ResultTable
from fishervoice.utils.errors import require
from fishervoice.utils.text import iterate_numbered_lines, write_tsv
from fishervoice.workflow.program import run

CAPTIONS = {"accuracy": "Clustering accuracy (%)", "eer": "EER (%)"}


def main(
    setting: Annotated[str, "the setting's name"],
    out: Annotated[Path, "where the comparison goes"],
    runs: Annotated[list[str], "for each run, its value and its results.tsv"],
) -> None:
    require(len(runs) % 2 == 0, "give a value and a results.tsv for each run")
    values = runs[::2]
    rows = []
    for value, name in zip(values, runs[1::2], strict=True):
        header, *run_rows = (line.split("\t") for _, line in iterate_numbered_lines(name))
        require(run_rows and len(header) == 8, f"{name} has no metrics; the test set needs speakers or labeled trials")
        rows += [[value, *row] for row in run_rows]
    cells: dict[str, dict[str, dict[str, Estimate]]] = {}
    for value, task, system, condition, metric, *estimate, _ in rows:
        if metric in CAPTIONS and (task == "clustering" or condition == "all"):  # The whole set comes last.
            cells.setdefault(metric, {}).setdefault(system, {})[value] = Estimate(*map(float, estimate))
    positions = {value: 2**index for index, value in enumerate(values)}  # Evenly spaced on the logarithmic axis.
    comparisons = []
    for metric, estimates in cells.items():
        table = ResultTable(f"{CAPTIONS[metric]}, with 95% intervals", setting, estimates)
        curves = {system: {positions[value]: row[value] for value in row} for system, row in estimates.items()}
        figure = plot_intervals(curves, setting, CAPTIONS[metric])
        figure.axes[0].set_xticks(list(positions.values()), list(positions))
        save_figure(figure, out / "report" / f"{metric}.png")
        comparisons.append((table, render_image(figure)))
        print(table.format_text(show_intervals=True), end="\n\n")
    write_page(out / "report" / "index.html", "sweep_page.html", setting, comparisons=comparisons)
    write_tsv(out / "results.tsv", [[setting, *header], *rows])
    print(f"All metrics: {out.absolute()}/results.tsv\nReport: {out.absolute()}/report/index.html")


if __name__ == "__main__":
    run(main)
