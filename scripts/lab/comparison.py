"""Two folders of results, A and B, figure by figure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from launcher.status import Failure

from . import draw, intervals, markup, report, store, table
from .experiment import Kind, Label
from .grid import Grid
from .intervals import Cell
from .page import Page, Section
from .plot import Figure
from .table import Rows

FOLDER, CSV = "comparison", "comparison.csv"
SAME = "same"
# A smaller change is never flagged: the host's speed drifts between two runs, and so does Linux.
TIME_MARGIN, OTHER_MARGIN = 0.05, 0.01
FEWEST_TIMES, FEWEST_OTHERS = 5, 3
LEGEND = (f"A change is `beyond spread` if the runs show it to be over {TIME_MARGIN:.0%} for a "
          f"time, or over {OTHER_MARGIN:.0%} for any other figure. The test allows for the number "
          "of figures, so the runs' own noise flags something in at most one comparison of twenty. "
          "If the host's own speed differed between A and B, the margin of times grows with that. "
          "`within spread` means that no change is shown, not that there is none. The spread is "
          f"unknown with fewer than {FEWEST_TIMES} runs of a time, or {FEWEST_OTHERS} of any other "
          "figure that is not exact.")


class Change(NamedTuple):
    series: str
    x: Label
    a: Cell | None
    b: Cell | None
    kind: str
    limit: float  # of the whole comparison
    drift: float  # what the host alone may have done to it, as a fraction

    def chance(self) -> float | None:
        timed = self.kind == Kind.TIME.value
        if not self.a or not self.b or not all(
                len(cell.runs) >= (FEWEST_TIMES if timed else 1 if cell.exact else FEWEST_OTHERS)
                for cell in (self.a, self.b)):
            return None
        return intervals.chance(self.a.runs, self.b.runs,
                                TIME_MARGIN + self.drift if timed else OTHER_MARGIN)

    def percent(self) -> float | None:
        if self.a and self.b and self.a.value:
            return 100 * (self.b.value - self.a.value) / abs(self.a.value)
        return None

    def verdict(self) -> str:
        if not self.a or not self.b:
            return f"only in {'A' if self.a else 'B'}"
        if self.a.figures() == self.b.figures():
            return SAME
        if (chance := self.chance()) is None:
            return "spread unknown"
        return "beyond spread" if chance < self.limit else "within spread"


@dataclass(frozen=True)
class Panel:
    both: Grid  # each series of A, followed by B's
    changes: list[Change]

    def caption(self) -> str:
        same = sum(change.verdict() == SAME for change in self.changes)
        return " ".join([*([f"{self.both.title}."] if self.both.title else []),
                         table.caption(self.both), f"Unchanged: {same} of {len(self.changes)}."])

    def rows(self) -> Rows:
        """Those that changed, if any did."""
        rows = [[change.series, str(change.x), table.cell(change.a), table.cell(change.b),
                 "-" if change.percent() is None else f"{change.percent():+.1f}%", change.verdict()]
                for change in self.changes if change.verdict() != SAME]
        return [["", self.both.x, "A", "B", "change", "verdict"], *rows] if rows else []


@dataclass(frozen=True)
class Pair:
    """One experiment in both folders."""
    name: str
    a: Page
    b: Page
    limit: float = 0  # a change whose chance is below it is flagged

    def drift(self) -> float:
        slower, faster = sorted([self.a.host_speed, self.b.host_speed])
        return faster / slower - 1 if slower else 0

    def warnings(self) -> list[str]:
        found = [f"{side}: {warning}" for side, page in (("A", self.a), ("B", self.b))
                 for warning in page.warnings()]
        if unlike := {"engine", "host", "size"} & set(self.a.origin.differences(self.b.origin)):
            found.append(f"They differ in {' and '.join(sorted(unlike))}, which alone can change "
                         "the figures.")
        if self.drift() > TIME_MARGIN:
            found.append(f"During B the host had {self.b.host_speed / self.a.host_speed:.0%} of "
                         "its speed in A. So a time that is no ratio must change by over "
                         f"{TIME_MARGIN + self.drift():.0%} to be flagged.")
        return found

    def facts(self) -> Rows:
        a, b = self.a.origin.facts(), self.b.origin.facts()
        return [["", "A", "B"], *([key, a.get(key, "-"), b.get(key, "-")] for key in {**a, **b}
                                  if a.get(key) != b.get(key) or key in ("command", "commit"))]

    def sections(self) -> Iterator[tuple[Section, list[Panel]]]:
        for section in {each.name: each for each in self.a.sections + self.b.sections}.values():
            a, b = ({(grid.title, grid.x, grid.unit, grid.kind): grid
                     for each in page.sections if each.name == section.name for grid in each.grids}
                    for page in (self.a, self.b))
            yield section, [_panel(a.get(key), b.get(key), grid, self.limit, self.drift())
                            for key, grid in {**a, **b}.items()]


def _panel(a: Grid | None, b: Grid | None, either: Grid, limit: float, drift: float) -> Panel:
    a, b = (grid or replace(either, series={}) for grid in (a, b))
    names = {**a.series, **b.series}
    series = {f"{side}: {name}": grid.series.get(name, {})
              for name in names for side, grid in (("A", a), ("B", b))}
    source = a.source if a.source == b.source else f"A: {a.source}. B: {b.source}"
    old, new = ({(name, x): cell for name, row in grid.series.items() for x, cell in row.items()}
                for grid in (a, b))
    return Panel(replace(either, series=series, source=source),
                 [Change(*key, old.get(key), new.get(key), either.kind, limit,
                         0 if either.reference else drift) for key in {**old, **new}])


def pairs(names: Sequence[str], a: Path, b: Path) -> tuple[list[Pair], list[str]]:
    """Also says which experiments only one folder has."""
    old, new = _experiments(a), _experiments(b)
    common = [name for name in old if name in new]
    for name in names:
        if name not in common:
            raise Failure(f"{b if name in old else a} has no results of {name}")
    if not common:
        raise Failure(f"no experiment is in both: {a} has {', '.join(old)}, "
                      f"and {b} has {', '.join(new)}")
    alone = [f"Only {'A' if name in old else 'B'} has {name}."
             for name in {**old, **new} if name not in common and not names]
    return [Pair(name, store.load_page(old[name]), store.load_page(new[name]))
            for name in dict.fromkeys(names or common)], alone


def changes(compared: Sequence[Pair]) -> list[Change]:
    return [change for pair in compared for _, panels in pair.sections() for panel in panels
            for change in panel.changes]


def judged(compared: Sequence[Pair]) -> list[Pair]:
    limit = intervals.limit(chance for change in changes(compared)
                            if (chance := change.chance()) is not None)
    return [replace(pair, limit=limit) for pair in compared]


def _experiments(folder: Path) -> dict[str, Path]:
    if (folder / store.METADATA).exists():
        return {store.load_page(folder).origin.experiment: folder}
    found = {each.name: each for each in store.experiments_in(folder)}
    if not found:
        raise Failure(f"{folder} holds no results; name a folder that `lab --out` wrote")
    return found


def markdown(preface: Sequence[str], compared: Sequence[Pair]) -> str:
    parts = [*map(table.plain, preface), LEGEND]
    for pair in compared:
        parts += [f"# {table.plain(pair.name)}", *pair.warnings(), table.aligned(pair.facts())]
        for section, panels in pair.sections():
            parts.append(f"## {table.plain(section.title)}")
            for panel in panels:
                parts.append(table.plain(panel.caption()))
                parts += [table.aligned(rows)] if (rows := panel.rows()) else []
    return "\n\n".join(parts) + "\n"


def write(folder: Path, preface: Sequence[str], compared: Sequence[Pair]) -> None:
    folder.mkdir(exist_ok=True)
    figures = {(pair.name, section.name): figure
               for pair in compared for section, panels in pair.sections()
               if (figure := _figure(folder, pair, section, panels))}
    store.write_csv(folder / CSV, _csv_rows(compared))
    markup.write(folder / report.INDEX, "comparison.html", preface=preface, legend=LEGEND, csv=CSV,
                 compared=compared, figures=figures)
    draw.draw_all(list(figures.values()))


def _figure(folder: Path, pair: Pair, section: Section, panels: list[Panel]) -> Figure | None:
    both = replace(section, grids=[panel.both for panel in panels], published=[])
    figure = both.figure(folder / markup.address(f"{pair.name}-{section.name}.png"),
                         f"A: {pair.a.provenance()} B: {pair.b.provenance()}")
    return replace(figure, paired=True) if figure else None


def _csv_rows(compared: Sequence[Pair]) -> Iterator[Sequence[object]]:
    yield ["experiment", "view", "panel", "series", "x", "kind", "unit", "a", "a_low", "a_high",
           "b", "b_low", "b_high", "change_percent", "verdict"]
    for pair in compared:
        for section, panels in pair.sections():
            yield from ([pair.name, section.name, panel.both.title, change.series, change.x,
                         panel.both.kind, panel.both.unit, *_figures(change.a),
                         *_figures(change.b), change.percent(), change.verdict()]
                        for panel in panels for change in panel.changes)


def _figures(cell: Cell | None) -> Sequence[float | None]:
    return cell.figures() if cell else [None] * 3
