"""Rendering a template to one offline page. Everything is escaped unless it is a chart of our own."""

import functools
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


def render(template: str, **values: Any) -> str:
    return _templates().get_template(f"{template}.html").render(values)


def render_source(source: str, **values: Any) -> str:
    """For a template that lives beside its result. It may extend `base.html`."""
    return _templates().from_string(source).render(values)
