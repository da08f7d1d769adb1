"""Stage 8's results as tables: on the terminal, in the report, and in results.tsv."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from fishervoice.evaluation.estimates import Estimate, Result
from fishervoice.report.rendering import write_page
from fishervoice.utils.text import align_columns, write_tsv

_TSV_HEADINGS = "task", "system", "condition", "metric", "value", "low", "high", "n"


class FormattedEstimate(NamedTuple):
    value: str
    low: str
    high: str


class ResultTable(NamedTuple):
    caption: str
    row_heading: str
    cells: dict[str, dict[str, Estimate]]  # By system, then by column.
    digits: int = 1  # After the decimal point. Columns of detection costs and Cllr have three.

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.cells.values() for column in row))

    def format_cell(self, system: str, column: str) -> FormattedEstimate | None:
        """Return the rounded value and interval, or None if the system has none in that column."""
        if column not in self.cells[system]:
            return None
        digits = 3 if "DCF" in column or "Cllr" in column else self.digits
        return FormattedEstimate(*(f"{number:.{digits}f}" for number in self.cells[system][column]))

    def format_text(self, *, show_intervals: bool = False) -> str:
        """Return the caption and the aligned rows, for a terminal."""
        cell_format = "{0.value} ({0.low}-{0.high})" if show_intervals else "{0.value}"
        rows = [[self.row_heading, *self.columns]]
        for system in self.cells:
            cells = [self.format_cell(system, column) for column in self.columns]
            rows.append([system, *(cell_format.format(cell) if cell else "-" for cell in cells)])
        return f"{self.caption}\n{align_columns(rows)}"


class ReportSection(NamedTuple):
    """One task's part of a report."""

    results: list[Result]
    paragraphs: list[str]  # For the terminal.
    html: Markup


def name_systems(directories: Sequence[Path]) -> dict[str, Path]:
    """Return each exp/SYSTEM/SET by SYSTEM, or by its entire path if two would have the same name."""
    systems = {path.absolute().parent.name: path for path in directories}
    return systems if len(systems) == len(set(directories)) else {str(path): path for path in directories}


def group_by_condition(results: Iterable[Result], metric: str) -> dict[str, dict[str, Estimate]]:
    """Return the estimates of `metric`, by system and then by condition."""
    cells: dict[str, dict[str, Estimate]] = {}
    for result in results:
        if result.metric == metric:
            cells.setdefault(result.system, {})[result.condition] = result.estimate
    return cells


def _format_tsv_row(result: Result) -> list[object]:
    numbers = [f"{number:.4f}" for number in result.estimate]
    return [result.task, result.system, result.condition, result.metric, *numbers, result.size]


def write_report(output_directory: Path, title: str, note: str, sections: Sequence[ReportSection]) -> None:
    """Write report/index.html and results.tsv, and print the tables."""
    write_page(output_directory / "report" / "index.html", "results_page.html", title, note=note, sections=sections)
    rows = [_format_tsv_row(result) for section in sections for result in section.results]
    write_tsv(output_directory / "results.tsv", [_TSV_HEADINGS, *rows])
    paragraphs = [paragraph for section in sections for paragraph in section.paragraphs]
    print("\n\n".join([note, *paragraphs] if note else paragraphs))
