"""Drawing the lab's plots, with matplotlib."""

from __future__ import annotations

import importlib
import math
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from launcher.status import Failure

from .experiment import Plot
from .grid import GEOMETRIC_MEAN, Grid
from .intervals import Cell
from .plot import Figure
from .table import number

# In inches.
WIDTH, PANEL_HEIGHT, LEGEND_ROW = 10.5, 3.3, 0.22
DOTS_ROW = 0.2
DIGIT_WIDTH = 0.065  # of the figures on bars
LETTERS_PER_INCH = 11
MARKERS = "osD^vP*Xph"
COLOURS = 10
MOST_STRETCH = 10  # of a panel's scale, to match another's
PUBLISHED_BACKGROUND = "#f6f2e8"
LOG_SCALE = " (log scale)"
# Text stays text. Publishers refuse the Type 3 fonts that a PDF would otherwise get.
FONTS_FOR_PAPERS = {"pdf.fonttype": 42, "svg.fonttype": "none"}

Axes = Any  # Debian's matplotlib has no type hints.


class Style(NamedTuple):
    colour: str
    marker: str
    second: bool  # of two that share the colour


def draw_all(figures: Sequence[Figure]) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a letter that the font lacks, or a crowded panel
        for figure in figures:
            try:
                draw(figure)
            except (ArithmeticError, TypeError, ValueError) as error:
                raise Failure(f"cannot plot {figure.path}: {error}") from None


def draw(figure: Figure) -> None:
    grids = list(map(_without_baseline, [*figure.panels, *figure.published]))
    if figure.plot is Plot.LINES:
        grids = list(map(_without_means, grids))
    columns = _columns(figure, grids)
    rows = math.ceil(len(grids) / columns)
    styles = _styles(grids, figure.paired)
    labels = {name: name if any(name in grid.series for grid in figure.panels)
              else f"published: {name}" for name in styles}
    across = max(1, round(WIDTH * LETTERS_PER_INCH) // (max(map(len, labels.values())) + 6))
    most_xs = max(len(grid.xs()) for grid in grids)
    height = 1.2 + DOTS_ROW * most_xs if figure.plot is Plot.DOTS else PANEL_HEIGHT
    heights = [LEGEND_ROW * (1.5 + math.ceil(len(styles) / across)), *[height] * rows]
    canvas = importlib.import_module("matplotlib.figure").Figure(
        figsize=(WIDTH, sum(heights) + 0.9), constrained_layout=True)
    canvas.suptitle(_text(figure.title, WIDTH * 0.8), fontweight="bold")
    canvas.supxlabel(_text(figure.footer, WIDTH * 1.4), fontsize=8, color="dimgray")
    places = canvas.add_gridspec(rows + 1, columns, height_ratios=heights)

    keys = {}
    for index, grid in enumerate(grids):
        axes = canvas.add_subplot(places[1 + index // columns, index % columns])
        log_y = figure.log_y and index < len(figure.panels)
        if figure.plot is Plot.DOTS:
            keys.update(_dots(axes, grid, styles, most_xs, grids))
            _frame(axes, grid, "x", WIDTH / columns / 2)
            continue
        if figure.plot is Plot.LINES and all(isinstance(x, int) for x in grid.xs()):
            keys.update(_lines(axes, grid, styles, figure.log_x))
        else:
            keys.update(_bars(axes, grid, styles, WIDTH / columns - 0.9, log_y))
        _scale(axes, grid, log_y, figure.plot is Plot.BARS or not grid.reference)
        _frame(axes, grid, "y", WIDTH / columns)
    if figure.plot is not Plot.DOTS:
        _share_scales(canvas.axes, grids)
    legend = canvas.add_subplot(places[0, :])
    legend.axis("off")
    names = [name for name in styles if name in keys]
    # A name that began with an underscore would be left out.
    legend.legend([keys[name] for name in names],
                  [_text(f" {labels[name]}", WIDTH) for name in names],
                  title=_text(figure.legend, WIDTH), loc="center", ncol=across, frameon=False,
                  fontsize=9, title_fontsize=9).set_in_layout(False)
    with importlib.import_module("matplotlib").rc_context(FONTS_FOR_PAPERS):
        for path in figure.files():
            canvas.savefig(path, dpi=100)
            canvas.set_layout_engine("none")  # Once will do, and it is slow.


def _without_baseline(grid: Grid) -> Grid:
    """The dotted line at 1 stands for it."""
    others = {name: row for name, row in grid.series.items()
              if any(cell.figures() != (grid.reference,) * 3 for cell in row.values())}
    return replace(grid, series=others) if grid.reference and others else grid


def _without_means(grid: Grid) -> Grid:
    """They have no place on a numeric axis."""
    return replace(grid, series={name: {x: cell for x, cell in row.items() if x != GEOMETRIC_MEAN}
                                 for name, row in grid.series.items()})


def _text(text: str, inches: float) -> str:
    """Wrapped, with no dollar sign left to start a formula, nor a byte that is not UTF-8."""
    text = text.encode(errors="backslashreplace").decode()
    return textwrap.fill(text, max(6, round(inches * LETTERS_PER_INCH)),
                         break_long_words=False).replace("$", r"\$")


def _columns(figure: Figure, grids: Sequence[Grid]) -> int:
    if figure.plot is Plot.DOTS:
        return min(len(grids), 2)
    if figure.plot is Plot.LINES:
        return min(len(grids), 2 if len(grids) == 4 else 3)
    most = max(len(grid.xs()) * (max(2, len(grid.series)) + 1) for grid in grids)
    if len(grids) == 3 and most <= 10:
        return 3
    return min(len(grids), 2) if most <= 24 else 1


def _styles(grids: Sequence[Grid], paired: bool) -> dict[str, Style]:
    styles = {}
    fullest = sorted(grids, key=lambda grid: (not grid.kind, -len(grid.series)))
    for index, name in enumerate(dict.fromkeys(name for grid in fullest for name in grid.series)):
        own = index // 2 if paired else index
        styles[name] = Style(f"C{own % COLOURS}", MARKERS[own % len(MARKERS)],
                             index % 2 == 1 if paired else index >= COLOURS)
    return styles


def _spread(cells: Sequence[Cell]) -> list[list[float]] | None:
    if all(cell.low == cell.high for cell in cells):
        return None
    return [[max(0, cell.value - cell.low) for cell in cells],
            [max(0, cell.high - cell.value) for cell in cells]]


def _lines(axes: Axes, grid: Grid, styles: dict[str, Style], log_x: bool) -> dict[str, object]:
    """Returns what stands for each series in the legend, as `_bars` does."""
    keys = {}
    for name, series in grid.series.items():
        xs, style = sorted(series), styles[name]
        cells = [series[x] for x in xs]
        # Hollow markers of several shapes keep lines that coincide apart.
        keys[name] = axes.errorbar(xs, [cell.value for cell in cells], _spread(cells), capsize=2,
                                   color=style.colour, marker=style.marker, fillstyle="none",
                                   linestyle="--" if style.second else "-",
                                   clip_on=False, zorder=3)  # A line at 0 must hide the frame.
    if log_x:
        axes.set_xscale("log", base=2)
    if len(grid.xs()) <= 8:
        axes.set_xticks(grid.xs())
    axes.xaxis.set_major_formatter(lambda x, _: number(x))
    axes.set_xlabel(_text(grid.x + (LOG_SCALE if log_x else ""), WIDTH))
    return keys


def _bars(axes: Axes, grid: Grid, styles: dict[str, Style], inches: float,
          log_y: bool) -> dict[str, object]:
    foot = (grid.reference or 0) if log_y else 0  # A log scale has no 0 for a ratio to stand on.
    xs, width = grid.xs(), 0.8 / max(2, len(grid.series))
    digits = max(len(number(cell.value)) for cells in grid.series.values()
                 for cell in cells.values())
    upright = digits * DIGIT_WIDTH > inches * width / len(xs)
    keys, places = {}, []
    for index, (name, series) in enumerate(grid.series.items()):
        cells, style = list(series.values()), styles[name]
        places.append((index - (len(grid.series) - 1) / 2) * width)
        middles = [xs.index(x) + places[-1] for x in series]
        if cells:
            keys[name] = axes.bar(
                middles, [cell.value - foot for cell in cells],
                width, foot, yerr=_spread(cells), color=style.colour, edgecolor="white",
                hatch="///" if style.second else "", error_kw={"linewidth": 0.8, "capsize": 1.5})
        for middle, cell in zip(middles, cells):  # Always above: below, the axis is in the way.
            axes.annotate(number(cell.value), (middle, max(cell.high, foot)), (0, 2),
                          textcoords="offset points", ha="center", va="bottom", fontsize=8,
                          rotation=90 if upright else 0)
    # With one group, each bar has room for its own name.
    ticks = zip(places, grid.series) if len(xs) == 1 else enumerate(map(str, xs))
    positions, names = zip(*ticks)
    axes.set_xticks(positions, [_text(name, inches / len(names)) for name in names], fontsize=9)
    axes.set_xlabel(_text(f"{grid.x}: {xs[0]}" if len(xs) == 1 else grid.x, inches))
    axes.use_sticky_edges = not foot
    axes.set_xlim(-0.5, len(xs) - 0.5)
    axes.margins(y=0.1 + 0.03 * digits * upright)
    return keys


def _dots(axes: Axes, grid: Grid, styles: dict[str, Style], rows: int,
          grids: Sequence[Grid]) -> dict[str, object]:
    """All panels get the same rows and the same log scale, so that the eye can go across."""
    keys, xs = {}, grid.xs()
    for name, series in grid.series.items():
        cells, style = list(series.values()), styles[name]
        keys[name] = axes.errorbar([cell.value for cell in cells], list(map(xs.index, series)),
                                   xerr=_spread(cells), color=style.colour, marker=style.marker,
                                   fillstyle="none", linestyle="none", markersize=5, elinewidth=0.8)
    values = [cell.value for each in grids for row in each.series.values() for cell in row.values()]
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(values) / 1.15, max(values) * 1.15)
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:,.10g}")
    axes.set_xlabel(_text(grid.unit + LOG_SCALE, WIDTH))
    axes.set_yticks(range(len(xs)), [_text(str(x), 2 * WIDTH) for x in xs], fontsize=7)
    axes.set_ylim(rows - 0.5, -0.5)
    axes.grid(axis="y", alpha=0.3)
    return keys


def _scale(axes: Axes, grid: Grid, log_y: bool, from_0: bool) -> None:
    axes.set_ylabel(_text(grid.unit + (LOG_SCALE if log_y else ""), PANEL_HEIGHT * 0.8))
    if log_y:
        axes.set_yscale("log")
        axes.yaxis.set_minor_formatter("")
        axes.yaxis.set_major_locator(
            importlib.import_module("matplotlib.ticker").LogLocator(subs=(1, 3)))
    elif from_0:
        lowest = min(cell.low for series in grid.series.values() for cell in series.values())
        axes.set_ylim(min(0, 1.1 * lowest), max(0, 1.04 * axes.get_ylim()[1]))
    axes.yaxis.set_major_formatter(lambda y, _: f"{y:,.10g}")


def _frame(axes: Axes, grid: Grid, axis: str, inches: float) -> None:
    """`axis` is the one that the figures lie along."""
    axes.set_title("\n".join(_text(line, inches) for line in (grid.title, grid.source) if line),
                   fontsize=9)
    if grid.reference is not None:
        line = axes.axhline if axis == "y" else axes.axvline
        line(grid.reference, color="black", linewidth=0.8, linestyle=":", zorder=0)
    if not grid.kind:
        axes.set_facecolor(PUBLISHED_BACKGROUND)
    axes.grid(axis=axis, alpha=0.3)
    axes.set_axisbelow(True)


def _share_scales(panels: Sequence[Axes], grids: Sequence[Grid]) -> None:
    """The eye compares heights, so panels of one unit get one scale, and so do ratios."""
    limits = [axes.get_ylim() for axes in panels]
    scales = [(grid.reference or grid.unit, axes.get_yscale())
              for axes, grid in zip(panels, grids)]
    for axes, scale in zip(panels, scales):
        lows, highs = zip(*(limit for limit, other in zip(limits, scales) if other == scale))
        if scale[1] == "log" or max(highs) < MOST_STRETCH * min(highs):
            axes.set_ylim(min(lows), max(highs))
