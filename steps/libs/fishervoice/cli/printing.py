"""What every command prints: tables, JSON and the closing summary."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from fishervoice.api.model_choice import Skipped
from fishervoice.inference.model import Model
from fishervoice.utils.text import escape_unprintable, print_rows, write_tsv

_MAX_SKIPPED_LISTED = 20


def round_float(value: object) -> object:
    return round(value, 2) if isinstance(value, float) else value


def print_table(column_names: Sequence[str], rows: Sequence[Sequence[object]], model: Model) -> None:
    cells = [[*column_names, "model"]]
    cells += [
        ["" if cell is None else escape_unprintable(str(round_float(cell))) for cell in (*row, model.name)]
        for row in rows
    ]
    print_rows(cells)


def print_json(model: Model, skipped: Sequence[Skipped], **fields: object) -> None:
    skipped_entries = [{"path": name, "reason": reason} for name, reason in skipped]
    print(json.dumps({"model": model.name, **fields, "skipped": skipped_entries}, indent=2))


def write_skipped(directory: Path, skipped: Sequence[Skipped]) -> None:
    """Write skipped.tsv, which lists each recording that got no result with the reason."""
    write_tsv(directory / "skipped.tsv", [("path", "reason"), *skipped])


def print_summary(summary: str, model: Model, skipped: Sequence[Skipped], out: Path | None = None) -> None:
    """Print the closing summary on stderr. With `out`, a long list of skipped recordings is truncated."""
    lines = [f"{summary} (model: {model.name}); {len(skipped)} skipped{':' if skipped else ''}"]
    lines += [f"  {name}: {reason}" for name, reason in skipped[: _MAX_SKIPPED_LISTED if out else None]]
    if out and len(skipped) > _MAX_SKIPPED_LISTED:
        lines.append(f"  and more: see {out / 'skipped.tsv'}")
    if out:
        lines.append(f"Results are in {out}")
    print(*map(escape_unprintable, lines), sep="\n", file=sys.stderr)
