"""The style of all plots, and the plots that are not specific to one task."""

import io
import logging
import warnings
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fishervoice.evaluation.estimates import Estimate
from fishervoice.report.rendering import encode_data_url, get_color
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import require
from fishervoice.utils.streams import PathLike, open_output

logging.getLogger("matplotlib").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", "Glyph .* missing")
matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # A "$" in a name is text.
        "axes.spines.top": False,
        "axes.spines.right": False,
        "font.size": 10,
        "grid.alpha": 0.3,
        "legend.frameon": False,
    }
)
_MARKERS = "os^DvP*X<>h"
_RENDER_DPI = 130
_DISPLAY_DPI = 100
_MIN_LABELED_TICK_RATIO = 1.4


class Image(NamedTuple):
    url: str
    width: int  # In CSS pixels.


def get_series_style(index: int) -> dict[str, Any]:
    """Return matplotlib's keyword arguments for the color and marker of the series `index`."""
    return {"color": get_color(index), "marker": _MARKERS[index % len(_MARKERS)]}


def create_plot(width: float = 6.4, height: float = 4.0) -> tuple[Figure, Axes]:
    """Return a figure of this size in inches, and its axes."""
    figure = Figure((width, height), layout="constrained")
    return figure, figure.add_subplot()


def _encode_figure(figure: Figure, file_format: str) -> bytes:
    encoded = io.BytesIO()
    figure.savefig(encoded, format=file_format, dpi=_RENDER_DPI)
    return encoded.getvalue()


def render_image(figure: Figure) -> Image:
    """Return the figure as a PNG image for a page."""
    url = encode_data_url("image/png", _encode_figure(figure, "png"))
    return Image(url, round(figure.get_figwidth() * _DISPLAY_DPI))


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write the figure in the format that the path's suffix names."""
    file_format = Path(path).suffix[1:].lower()
    require(file_format in ("png", "svg", "pdf"), f"expected a .png, .svg or .pdf file, got {path}")
    with open_output(path) as stream:
        stream.write(_encode_figure(figure, file_format))


def plot_array(title: str, array: Array) -> Figure:
    """Return a line plot of a vector, or a heat map of a matrix with its rows along the x axis."""
    require(array.size, f"{title} is empty; choose another entry")
    figure, axes = create_plot(9, 3.5)
    if array.ndim == 1:
        axes.plot(array, linewidth=0.8, color=get_color(0))
        axes.set(xlabel="index", ylabel="value")
    else:
        figure.colorbar(axes.imshow(array.T, aspect="auto", origin="lower", interpolation="nearest"))
        axes.set(xlabel="row", ylabel="column")
    axes.set_title(title)
    return figure


def plot_intervals(series: Mapping[str, Mapping[int, Estimate]], x_label: str, y_label: str) -> Figure:
    """Return a line with its 95% interval for each series, over a logarithmic axis of counts."""
    figure, axes = create_plot()
    for index, (name, estimates) in enumerate(series.items()):
        counts = sorted(estimates)
        values, lows, highs = zip(*(estimates[count] for count in counts), strict=True)
        axes.plot(counts, values, label=name, **get_series_style(index))
        axes.fill_between(counts, lows, highs, color=get_color(index), alpha=0.13, linewidth=0)
    ticks = sorted({count for estimates in series.values() for count in estimates})
    unlabeled_ticks = {tick for previous, tick in pairwise(ticks) if tick < _MIN_LABELED_TICK_RATIO * previous}
    axes.set(xscale="log", xlabel=x_label, ylabel=y_label)
    axes.set_xticks(ticks, ["" if tick in unlabeled_ticks else str(tick) for tick in ticks])
    axes.minorticks_off()
    axes.grid()
    if len(series) > 1:
        figure.legend(loc="outside right upper")
    return figure
