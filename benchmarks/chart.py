"""The ratios as an SVG, with a panel of bars for each table that asks for one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import figure, ticker

from benchmarks.results import Figure, Table

# With text as text and a fixed salt, the same figures give the same small file.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "warpforth", "font.size": 9}
_COLOURS = ("#2a6fb0", "#e08a1e", "#4b9b6e", "#8b6bb1")
_INCHES_FOR_A_BAR, _INCHES_FOR_A_TITLE = 0.17, 0.9


def draw(tables: Sequence[Table], path: Path) -> None:
    heights = [
        len(table.rows) * (len(table.charted) + 0.6) * _INCHES_FOR_A_BAR + _INCHES_FOR_A_TITLE for table in tables
    ]
    with matplotlib.rc_context(_STYLE):
        page = figure.Figure(figsize=(8, sum(heights)), layout="constrained")
        for table, axes in zip(tables, page.subplots(len(tables), squeeze=False, height_ratios=heights), strict=True):
            _draw_panel(table, axes[0])
        page.savefig(path, format="svg", metadata={"Date": None, "Creator": None})


def _draw_panel(table: Table, axes: Any) -> None:
    thickness = 1 / (len(table.charted) + 0.6)
    for order, column in enumerate(table.charted):
        offset = (order - (len(table.charted) - 1) / 2) * thickness
        cells = {n + offset: cell for n, row in enumerate(table.rows) if isinstance(cell := row.get(column), Figure)}
        lengths, colour = [cell.value for cell in cells.values()], _COLOURS[order % len(_COLOURS)]
        bars = axes.barh(list(cells), lengths, thickness, color=colour, label=column)
        axes.bar_label(bars, list(map(str, cells.values())), padding=3, fontsize=8)
    axes.axvline(1, color="#444", linewidth=0.8)
    axes.set_yticks(range(len(table.rows)), [str(next(iter(row.values()))) for row in table.rows])
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}x"))
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(table.title, loc="left", fontsize=9, wrap=True, parse_math=False)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
