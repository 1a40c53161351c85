"""All that a reader is shown of one experiment. It is stored, so it outlives that code."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from . import grid
from .experiment import Experiment, Plot, View
from .grid import Grid, Series
from .intervals import Cell
from .matrix import Results
from .origin import Origin
from .plot import Figure

QUICK = "A `--quick` run shows that the experiment works. Do not quote its figures."
INCOMPLETE = "These results are incomplete. The same command goes on from here."
FEWEST_JUDGED = 3  # repeats
UNJUDGED = (f"Whether we agree is said only of a whole run, with {FEWEST_JUDGED} repeats or more, "
            "and without `--quick` or `--vary`.")


@dataclass(frozen=True)
class Section:
    """A view, with its figures."""
    name: str
    title: str
    note: str
    series: str
    grids: list[Grid]
    published: list[Grid]
    plot: str  # the name of a Plot
    log_x: bool
    log_y: bool
    series_as_rows: bool
    # Only the first section of an experiment, or of a part of one, has these.
    part: str = ""  # its heading
    opening: Sequence[str] = ()  # paragraphs

    def figure(self, path: Path, footer: str) -> Figure | None:
        if Plot[self.plot] is Plot.NONE:
            return None
        return Figure(path.absolute(), self.title, self.series, footer, self.grids,
                      self.published, Plot[self.plot], self.log_x, self.log_y)


@dataclass(frozen=True)
class Page:
    origin: Origin
    complete: bool
    summary: str
    note: str
    sections: list[Section]
    skipped: dict[str, str]
    failed: dict[str, str]
    disturbed: dict[str, str] = field(default_factory=dict)
    host_speed: float = 0  # the mean over its timed trials, if it has any

    def warnings(self) -> list[str]:
        return [*([] if self.complete else [INCOMPLETE]), *([QUICK] if self.origin.quick else [])]

    def state(self) -> str:
        state = ("complete" if self.complete else
                 "failed" if self.failed or self.skipped else "interrupted")
        return f"{state}, quick" if self.origin.quick else state

    def troubles(self) -> list[tuple[str, dict[str, str]]]:
        """Headings, each with its trials and what befell them."""
        failed = "Failed, and passed when resumed" if self.complete else "Failed"
        return [each for each in ((failed, self.failed), ("Not measured", self.skipped),
                                  ("Disturbed by the host", self.disturbed)) if each[1]]

    def provenance(self, quote: str = "") -> str:
        origin = self.origin
        return (f"Command: {quote}{origin.command}{quote}. Engine: {origin.engine}. "
                f"Host: {origin.host}. Commit: {origin.commit}.")

    def figures(self, folder: Path) -> list[Figure]:
        footer = " ".join([self.provenance(), *([] if self.complete else ["Incomplete."]),
                           *(["A quick run: not for quoting."] if self.origin.quick else [])])
        return [figure for section in self.sections
                if (figure := section.figure(folder / f"{section.name}.png", footer))]


def make(experiment: Experiment, origin: Origin, results: Results, complete: bool) -> Page:
    records, sections = results.records, []
    judged = complete and not origin.quick and not origin.vary and origin.repeats >= FEWEST_JUDGED
    for name, part in (experiment.parts or {"": experiment}).items():
        found = [_section(view, grids) for view in part.views
                 if (grids := grid.of_view(view, records))]
        opening = [*_opening(part, found, judged), *([part.note] if name and part.note else [])]
        heading = f"{origin.experiment}.{name}: {part.summary}" if name else ""
        sections += [*(replace(first, part=heading, opening=opening) for first in found[:1]),
                     *found[1:]]
    speeds = [trial[0].load.speed for trial in results.taken.values() if trial[0].load.speed]
    return Page(origin, complete, experiment.summary, experiment.note, sections, results.skipped,
                results.failed, results.disturbed, statistics.fmean(speeds or [0]))


def _opening(part: Experiment, sections: Sequence[Section], judged: bool) -> list[str]:
    if not part.opening:
        return []
    shown = {section.name: {each.title: each.series for each in section.grids}
             for section in sections}
    return [part.opening.claim, part.opening.found(shown) if judged else UNJUDGED]


def _section(view: View, grids: list[Grid]) -> Section:
    return Section(view.name, view.title, view.note, view.series, grids,
                   list(map(grid.of_published, view.published)), view.plot.name, view.log_x,
                   view.log_y, view.series_as_rows)


def to_json(section: Section) -> dict[str, Any]:
    """A series becomes a list, as JSON would turn a numeric key into text."""
    def lists(series: dict[str, Series]) -> dict[str, list[list[object]]]:
        return {name: [[x, *cell] for x, cell in cells.items()] for name, cells in series.items()}

    def grids(members: list[Grid]) -> list[dict[str, Any]]:
        return [{**vars(each), "series": lists(each.series), "baselines": lists(each.baselines)}
                for each in members]
    return {**vars(section), "grids": grids(section.grids), "published": grids(section.published)}


def _cell(value: float, low: float, high: float, runs: list[float], exact: bool) -> Cell:
    cell = Cell(float(value), float(low), float(high), list(map(float, runs)), bool(exact))
    if not all(map(math.isfinite, [*cell.figures(), *cell.runs])):
        raise ValueError("a figure is not a number")
    return cell


def from_json(stored: dict[str, Any]) -> Section:
    def series(lists: dict[str, Any]) -> dict[str, Series]:
        return {name: {x: _cell(*cell) for x, *cell in row} for name, row in lists.items()}

    def grids(members: list[dict[str, Any]]) -> list[Grid]:
        return [replace(Grid(**each), series=series(each["series"]),
                        baselines=series(each["baselines"])) for each in members]
    section = Section(**stored)
    section = replace(section, plot=Plot[section.plot].name, grids=grids(stored["grids"]),
                      published=grids(stored["published"]))
    require_text(section.name, section.title, section.note, section.series, section.part,
                 *section.opening)
    for each in section.grids + section.published:
        require_text(each.title, each.source, each.x, each.unit, each.kind)
    return section


def require_text(*stored: object) -> None:
    if not all(isinstance(each, str) for each in stored):
        raise ValueError("something other than text was stored")
