"""Bars for each case, as multiples of the roof, with a panel for each back end."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bench.results import BACKENDS, ONE_STEP_ROOF, RATE, ROOF, Row
from bench.table import figure

SERIES = {"stencilc": "#0b62a4", "stencilc, one step a pass": "#8fc1e3", "the best peer": "#e69f00"}
BAR = 0.28
LABEL_BOX = {"facecolor": "white", "edgecolor": "none", "pad": 0.3}


def lengths_of(row: Row) -> list[float | None]:
    """In the order of SERIES."""
    roof = row.figures[ROOF]
    return [roof, row.figures[ONE_STEP_ROOF], roof / row.peer_ratio if row.peer_ratio else None]


def draw_panel(axes: Any, rows: list[Row]) -> None:
    for place, row in enumerate(rows):
        for k, (length, (name, colour)) in enumerate(zip(lengths_of(row), SERIES.items(), strict=True)):
            if length:
                rate = length * row.figures[RATE] / row.figures[ROOF]
                bars = axes.barh(place + (k - 1) * BAR, length, BAR, color=colour, label=name)
                axes.bar_label(bars, [figure(rate)], padding=3, fontsize=7, bbox=LABEL_BOX)
    axes.axvline(1, color="black", linewidth=0.8, linestyle="--", zorder=0)
    axes.set_yticks(range(len(rows)), [row.case for row in rows])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.margins(x=0.1)
    axes.set_title(
        f"{rows[0].backend}: {', '.join(sorted({row.device for row in rows}))}", loc="left", fontsize=10
    )
    axes.spines[["top", "right"]].set_visible(False)


def draw(rows: list[Row], path: Path) -> bool:
    """False if no row has a rate."""
    rates = [row for row in rows if row.table == "steps" and row.figures]
    panels = [some for backend in BACKENDS if (some := [row for row in rates if row.backend == backend])]
    if not panels:
        return False
    chart = Figure(figsize=(8, 1 + 0.42 * len(rates) + 0.5 * len(panels)), layout="constrained")
    every_axes = chart.subplots(len(panels), squeeze=False, height_ratios=list(map(len, panels)))[:, 0]
    legend: dict[str, Any] = {}
    for axes, some in zip(every_axes, panels, strict=True):
        draw_panel(axes, some)
        handles, labels = axes.get_legend_handles_labels()
        legend.update(zip(labels, handles, strict=True))
    every_axes[-1].set_xlabel("times the memory roof; at each bar, billions of updates a second")
    chart.legend(list(legend.values()), list(legend), loc="outside upper center", ncols=3, frameon=False)
    chart.savefig(path, dpi=110)
    return True
