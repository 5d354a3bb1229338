"""Rendering a template to one offline page. Everything is escaped unless it is a chart of our own."""

import functools
from importlib.resources import files
from typing import Any

import jinja2

from ironsketch import __version__
from ironsketch.sizes import format_bytes


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("ironsketch.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "percent": "{:.1%}".format,
        "count": "{:,.0f}".format,
        "figure": "{:.4g}".format,
        "size": format_bytes,
    }
    templates.globals["version"] = __version__
    return templates


def render(package: str, **values: Any) -> str:
    """Fill in the page.html of a package, which extends `base.html`."""
    return _templates().from_string(files(package).joinpath("page.html").read_text("utf-8")).render(values)
