"""Render the Jinja2 templates. Every value is escaped, except the output of these functions."""

import base64
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fishervoice.utils.streams import PathLike, open_output

# These remain distinct under the common forms of color blindness.
_COLORS = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#332288", "#999933", "#882255", "#555555"


def get_color(index: int) -> str:
    """Return the palette's color for `index`, repeating after ten."""
    return _COLORS[index % len(_COLORS)]


def encode_data_url(media_type: str, data: bytes) -> str:
    """Return a URL that contains `data`."""
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _read_static_file(name: str) -> Markup:
    return Markup((Path(__file__).parent / "static" / name).read_text(encoding="utf-8"))


def _format_clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02d}"


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fishervoice.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["read_static_file"] = _read_static_file
    environment.filters["clock"] = _format_clock
    return environment


def render_template(template_name: str, **context: object) -> Markup:
    """Return the HTML of a file in templates/."""
    return Markup(_get_environment().get_template(template_name).render(context))


def write_page(path: PathLike, template_name: str, title: str, **context: object) -> None:
    """Write a page from a template that extends base.html."""
    page = render_template(template_name, title=title, **context)
    with open_output(path) as stream:
        stream.write(f"{page}\n".encode(errors="backslashreplace"))
