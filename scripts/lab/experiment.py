"""What an experiment is made of: trials that yield samples, and views of those samples."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Union

from launcher.packages import Package

from .bench import Bench
from .intervals import Cell

Label = Union[str, int]
# The figures of an experiment: by the name of a view, the title of a panel, a series, and then x.
Shown = Mapping[str, Mapping[str, Mapping[str, dict[Label, Cell]]]]


class Kind(enum.Enum):
    COUNT = "count"  # the same on any host
    TIME = "time"  # true only of the engine that it was taken on
    MODEL = "model"  # computed on the host from stated costs


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    kind: Kind

    def sample(self, value: float, **labels: Label) -> Sample:
        return Sample(self, value, labels)


@dataclass(frozen=True)
class Sample:
    metric: Metric
    value: float
    labels: Mapping[str, Label]  # added to those of its trial


class Skip(Exception):
    """Raised by a trial that cannot be measured here. The report says why, and the run fails."""


@dataclass(frozen=True)
class Trial:
    """One cell of the matrix, usually one boot."""
    labels: Mapping[str, Label]
    measure: Callable[[Bench], Iterable[Sample]]
    once: bool = False  # its figures repeat exactly
    varies: bool = True  # --vary applies, as it does wherever Thimble is booted
    # It times nothing. So it runs beside others like it, and takes half the repeats, or three.
    steady: bool = False


@dataclass(frozen=True)
class Setup:
    quick: bool
    engine: str  # "auto" has been resolved
    varied: Sequence[str] = ()  # the keys of --vary, in lower case
    timeout: float | None = None  # of --timeout


@dataclass(frozen=True)
class Published:
    """Other people's figures, which stand beside a view's own."""
    title: str
    credit: str
    unit: str
    x: str
    values: Mapping[str, Mapping[Label, float]]  # by series, then by x
    deviations: Mapping[str, Mapping[Label, float]] = field(default_factory=dict)  # standard ones


@dataclass(frozen=True)
class Opening:
    """The first sentences of an experiment that repeats a published one."""
    claim: str
    found: Callable[[Shown], str]  # asked only of a whole run, with intervals and no --vary


class Plot(enum.Enum):
    NONE = enum.auto()
    BARS = enum.auto()
    LINES = enum.auto()  # x must be numeric
    DOTS = enum.auto()  # a row for each x, where there are many


@dataclass(frozen=True)
class View:
    """A table and a plot of one metric. `x`, `series` and `panels` name labels."""
    name: str  # of the plot's file
    title: str
    metric: Metric
    x: str
    series: str
    panels: Sequence[str] = ()
    where: Mapping[str, Label] = field(default_factory=dict)  # only samples with these labels
    plot: Plot = Plot.BARS
    log_x: bool = False
    log_y: bool = False
    baseline: str | None = None  # show ratios to this series, and their geometric mean
    series_as_rows: bool = False
    note: str = ""
    beside: Metric | None = None  # a figure of another kind or unit, in panels of its own
    published: Sequence[Published] = ()


@dataclass(frozen=True)
class Experiment:
    summary: str
    trials: Callable[[Setup], Iterable[Trial]]
    views: Sequence[View]
    repeats: int = 5
    packages: Sequence[Package] = ()
    note: str = ""
    parts: Mapping[str, Experiment] = field(default_factory=dict)  # each can be run alone
    main: Sequence[str] | None = None  # the views that `results` quotes; by default the first
    annexes: Mapping[str, Experiment] = field(default_factory=dict)  # named as parts, but run apart
    file: Path | None = None  # if it lies outside the tree
    opening: Opening | None = None

    def __post_init__(self) -> None:
        if unknown := set(self.main or ()) - {view.name for view in self.views}:
            raise ValueError(f"there is no view called {', '.join(sorted(unknown))}")

    def main_views(self) -> list[str]:
        return [view.name for view in self.views[:1]] if self.main is None else list(self.main)


def combined(summary: str, parts: Mapping[str, Experiment]) -> Experiment:
    return Experiment(
        summary, lambda setup: [trial for part in parts.values() for trial in part.trials(setup)],
        [view for part in parts.values() for view in part.views],
        max(part.repeats for part in parts.values()),
        [package for part in parts.values() for package in part.packages], parts=parts)
