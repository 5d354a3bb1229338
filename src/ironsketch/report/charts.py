"""Charts as inline SVG, and rows as small pictures."""

from __future__ import annotations

import base64
import io
import math
import warnings
from collections.abc import Callable

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import PercentFormatter

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#7A7A00", "#777777")
INK = "#1c2330"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "ironsketch",
    "text.parse_math": False,
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "grid.color": "#e6e8ec",
    "legend.frameon": False,
}


def chart(
    draw: Callable[[list[Axes]], None], *, panels: int = 1, height: float = 3.3, share: bool = True, across: int = 4
) -> Markup:
    """Call `draw` on a row of panels, up to `across` wide. Labelled lines make one legend below."""
    with matplotlib.style.context(_STYLE, after_reset=True):  # the user's own style could need TeX, or a dark page
        columns, rows = min(panels, across), -(-panels // across)
        figure = Figure(figsize=(9.4, height * rows), layout="constrained")
        axes = figure.subplots(rows, columns, sharey=share, squeeze=False).ravel().tolist()
        for unused in axes[panels:]:
            unused.remove()
        draw(axes[:panels])
        legend = {
            label: line
            for panel in axes[:panels]
            for line, label in zip(*panel.get_legend_handles_labels(), strict=True)
        }
        if legend:
            figure.legend(
                legend.values(), legend.keys(), loc="outside lower center", ncols=len(legend) if len(legend) < 7 else 4
            )
        svg = io.StringIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # the browser draws the text, in its own fonts
            figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return Markup(svg.getvalue()[svg.getvalue().index("<svg") :])


def as_shares(panel: Axes, label: str | None) -> None:
    panel.set_ylim(-0.02, 1.02)
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.set_ylabel(label or "")


def picture(row: np.ndarray, low: float, high: float, colours: str = "gray") -> str:
    """A data URI of the row as a square image, or as a strip if its length is no square."""
    side, png = math.isqrt(len(row)), io.BytesIO()
    pixels = row.reshape(side, side) if side * side == len(row) else row[None]
    imsave(png, pixels, vmin=low, vmax=high if high > low else low + 1, cmap=colours, format="png", origin="upper")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
