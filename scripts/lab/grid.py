"""From samples to the grids of figures that tables and plots both show."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from .experiment import Kind, Label, Published, View
from .matrix import Record

GEOMETRIC_MEAN = "geometric mean"

Key = TypeVar("Key", bound=Hashable)


class Cell(NamedTuple):
    value: float
    low: float
    high: float


Series = dict[Label, Cell]


@dataclass(frozen=True)
class Grid:
    title: str
    source: str  # the kind of figure and the engine, or a credit
    x: str
    unit: str
    series: dict[str, Series]
    reference: float | None = None  # 1 for ratios
    kind: str = ""  # none for published figures
    spread: bool = False  # the ranges mean something: it was repeated, or it repeats exactly

    def xs(self) -> list[Label]:
        found = dict.fromkeys(x for cells in self.series.values() for x in cells)
        return sorted(found, key=lambda x: x == GEOMETRIC_MEAN)


def of_view(view: View, records: Sequence[Record]) -> list[Grid]:
    """One grid for each panel, or none if nothing was measured."""
    chosen = [record for record in records if record.metric in (view.metric, view.beside)
              and view.where.items() <= record.labels.items()]
    chosen.sort(key=lambda record: record.metric != view.metric)
    panels = _grouped(chosen, lambda record: (_title(view, record), record.metric))
    grids = [_panel(view, title, members) for (title, _), members in panels.items()]
    return [grid for grid in grids if grid.series]


def of_published(published: Published) -> Grid:
    series = {name: {x: Cell(value, value, value) for x, value in values.items()}
              for name, values in published.values.items()}
    return Grid(f"Published: {published.title}", published.credit, published.x, published.unit,
                series)


def _title(view: View, record: Record) -> str:
    return ", ".join(f"{label}: {record.labels[label]}" for label in view.panels)


def _panel(view: View, title: str, records: list[Record]) -> Grid:
    groups = _grouped(records, lambda record: (str(record.labels[view.series]), record.variant))
    series = {key: _summarise(view, members) for key, members in groups.items()}
    unit = records[0].metric.unit
    if view.baseline:
        unit = f"ratio to {view.baseline}"
        unvaried = series.get((view.baseline, ""))
        series = {(name, variant): _ratios(cells, base) for (name, variant), cells in series.items()
                  if (base := series.get((view.baseline, variant), unvaried))}
    named = {", ".join(filter(None, key)): cells for key, cells in series.items()}
    return Grid(title, _source(view, records), view.x, unit, named,
                1 if unit.startswith("ratio to") else None,
                records[0].metric.kind.value, _has_spread(records))


def _has_spread(records: list[Record]) -> bool:
    return any(record.repeat > 1 for record in records) or all(
        record.metric.kind is Kind.MODEL or record.engine.endswith("--icount")
        for record in records)


def _summarise(view: View, records: list[Record]) -> Series:
    cells = {}
    for x, members in _grouped(records, lambda record: record.labels[view.x]).items():
        values = [record.value for record in members]
        cells[x] = Cell(min(values) if view.best else statistics.median(values),
                        min(values), max(values))
    return cells


def _ratios(cells: Series, baseline: Series) -> Series:
    ratios = {x: Cell(*(figure / baseline[x].value for figure in cell))
              for x, cell in cells.items() if x in baseline and baseline[x].value}
    if len(ratios) > 1 and all(cell.low > 0 for cell in ratios.values()):
        ratios[GEOMETRIC_MEAN] = Cell(*map(statistics.geometric_mean, zip(*ratios.values())))
    return ratios


def _source(view: View, records: list[Record]) -> str:
    engines = " and ".join(dict.fromkeys(record.engine for record in records))
    runs = max(record.repeat for record in records)
    summary = f"{'best' if view.best else 'median'} of {runs}, with the range"
    kind = records[0].metric.kind.value
    return f"{kind}; engine: {engines}; {summary if runs > 1 else 'one run'}"


def _grouped(records: Iterable[Record], key: Callable[[Record], Key]) -> dict[Key, list[Record]]:
    groups: dict[Key, list[Record]] = {}
    for record in records:
        groups.setdefault(key(record), []).append(record)
    return groups
