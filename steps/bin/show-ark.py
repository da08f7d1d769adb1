#!/usr/bin/env python3
"""Show what a table or a model holds: keys, shapes, ranges and NaNs; or one entry, as text or a plot.

examples: show-ark.py exp/plp/test/feats.scp
          show-ark.py --key=means exp/plp_ubm/final.dubm
          show-ark.py --key=0003-000030012 --plot=feats.png exp/plp/test/feats.scp
"""

import sys
from collections.abc import Iterable
from typing import Annotated

import numpy as np

from fishervoice.model_io.inspection import iterate_named_arrays
from fishervoice.utils.arrays import Array
from fishervoice.workflow.program import run


def print_summary(entries: Iterable[tuple[str, Array]], limit: int) -> None:
    count = nonfinite_entry_count = 0
    low = np.inf
    high = -np.inf
    print(f"{'key':32} {'shape':>12} {'type':>8} {'min':>11} {'mean':>11} {'max':>11} {'NaN/inf':>8}")
    for count, (key, array) in enumerate(entries, 1):
        finite = array[np.isfinite(array)]
        nonfinite_count = array.size - finite.size
        nonfinite_entry_count += nonfinite_count > 0
        statistics = (finite.min(), finite.mean(dtype=float), finite.max()) if finite.size else ()
        low = min((low, *statistics))
        high = max((high, *statistics))
        if nonfinite_count or count <= limit or not limit:
            columns = " ".join(f"{value:11.4g}" for value in statistics)
            print(
                f"{key:32} {' x '.join(map(str, array.shape)):>12} {array.dtype!s:>8} {columns:35} {nonfinite_count:8}"
            )
    truncation_note = f" (the first {limit} are listed; --limit=0 lists all)" if 0 < limit < count else ""
    value_range = f"values from {low:.4g} to {high:.4g}" if low <= high else "no values"
    print(f"{count} entries{truncation_note}; {value_range}; {nonfinite_entry_count} with NaN or infinity")


def main(
    source: Annotated[str, "an rspecifier, or the path of an ark, an scp, a model or a matrix"],
    *,
    key: Annotated[str, "print this entry, or this part of a model"] = "",
    plot: Annotated[str, "draw the entry (without --key, the first) to this PNG, SVG or PDF file"] = "",
    limit: Annotated[int, "entries to list, besides those with NaN; 0 for all"] = 20,
) -> None:
    entries = iterate_named_arrays(source, key)
    if plot:
        from fishervoice.report.plots import plot_array, save_figure

        save_figure(plot_array(*next(entries)), plot)
    elif key:
        for _, array in entries:
            np.savetxt(sys.stdout, np.atleast_2d(array), fmt="%d" if array.dtype.kind == "i" else "%.7g")
    else:
        print_summary(entries, limit)


if __name__ == "__main__":
    run(main)
