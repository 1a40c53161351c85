"""From samples to the grids of figures that tables and plots both show."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from .experiment import Label, Published, View
from .intervals import Cell, summarise
from .matrix import Record

GEOMETRIC_MEAN = "geometric mean"

Key = TypeVar("Key", bound=Hashable)


Series = dict[Label, Cell]
Rounds = dict[int, float]  # by repeat; an exact figure holds for every one, and is under EXACT
EXACT = 0


@dataclass(frozen=True)
class Grid:
    title: str
    source: str  # the kind of figure and the engine, or a credit
    x: str
    unit: str
    series: dict[str, Series]
    reference: float | None = None  # 1 for ratios
    kind: str = ""  # none for published figures
    baselines: dict[str, Series] = field(default_factory=dict)  # what ratios are ratios to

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
    def cell(name: str, x: Label) -> Cell:
        value = published.values[name][x]
        deviation = published.deviations.get(name, {}).get(x, 0)
        return Cell(value, value - deviation, value + deviation)
    series = {name: {x: cell(name, x) for x in values} for name, values in published.values.items()}
    source = published.credit + "; one standard deviation each way" * bool(published.deviations)
    return Grid(f"Published: {published.title}", source, published.x, published.unit, series,
                _reference(published.unit))


def _reference(unit: str) -> float | None:
    return 1 if unit.startswith("ratio to") else None


def _title(view: View, record: Record) -> str:
    return ", ".join(f"{label}: {record.labels[label]}" for label in view.panels)


def _panel(view: View, title: str, records: list[Record]) -> Grid:
    groups = _grouped(records, lambda record: (str(record.labels[view.series]), record.variant))
    series = {key: {x: _rounds(each) for x, each in
                    _grouped(members, lambda record: record.labels[view.x]).items()}
              for key, members in groups.items()}
    unit, baselines = records[0].metric.unit, {}
    if view.baseline:
        baselines = {f"{_name(key)}: {unit}": _cells(row) for key, row in series.items()
                     if key[0] == view.baseline}
        unit = f"ratio to {view.baseline}"
        unvaried = series.get((view.baseline, ""))
        series = {(name, variant): _ratios(row, base) for (name, variant), row in series.items()
                  if (base := series.get((view.baseline, variant), unvaried))}
    return Grid(title, _source(records), view.x, unit,
                {_name(key): _cells(row) for key, row in series.items()},
                _reference(unit), records[0].metric.kind.value, baselines)


def _name(key: tuple[str, str]) -> str:
    return ", ".join(filter(None, key))


def _rounds(records: list[Record]) -> Rounds:
    """Several samples of one round share its luck, and so count as one run."""
    groups = _grouped(records, lambda record: EXACT if record.exact else record.repeat)
    return {repeat: statistics.median(record.value for record in members)
            for repeat, members in groups.items()}


def _cells(row: dict[Label, Rounds]) -> Series:
    return {x: summarise(list(rounds.values()), EXACT in rounds) for x, rounds in row.items()}


def _paired(figures: Sequence[Rounds]) -> dict[int, list[float]]:
    """Each round that all of them have, with their values in it."""
    repeats = sorted({repeat for each in figures for repeat in each} - {EXACT}) or [EXACT]
    return {repeat: [each[repeat if repeat in each else EXACT] for each in figures]
            for repeat in repeats if all(repeat in each or EXACT in each for each in figures)}


def _ratios(row: dict[Label, Rounds], baseline: dict[Label, Rounds]) -> dict[Label, Rounds]:
    """Taken within each round, so that what the host did to both cancels out."""
    ratios = {x: {repeat: value / base
                  for repeat, (value, base) in _paired([rounds, baseline[x]]).items() if base}
              for x, rounds in row.items() if x in baseline}
    found = [rounds for rounds in ratios.values() if rounds]
    if len(found) > 1 and all(min(rounds.values()) > 0 for rounds in found):
        ratios[GEOMETRIC_MEAN] = {repeat: statistics.geometric_mean(values)
                                  for repeat, values in _paired(found).items()}
    return {x: rounds for x, rounds in ratios.items() if rounds}


def _source(records: list[Record]) -> str:
    engines = " and ".join(dict.fromkeys(record.engine for record in records))
    runs = max(record.repeat for record in records)
    summary = f"mean of {runs}, with a 95% interval" if runs > 1 else "one run"
    return f"{records[0].metric.kind.value}; engine: {engines}; {summary}"


def _grouped(records: Iterable[Record], key: Callable[[Record], Key]) -> dict[Key, list[Record]]:
    groups: dict[Key, list[Record]] = {}
    for record in records:
        groups.setdefault(key(record), []).append(record)
    return groups
