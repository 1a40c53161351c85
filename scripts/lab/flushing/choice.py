"""Judging rules for the choice between a range flush and a full one, from the cost of each."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from typing import NamedTuple

BUDGETS = range(1, 129)
OFFSETS = range(32)
CEILINGS = range(65)


class Point(NamedTuple):
    workload: str
    threads: int
    pages: int


class Regret(NamedTuple):
    """Per cent more than the better of the two choices costs."""
    mean: float
    worst: float


class Rule(NamedTuple):
    """A ceiling of `pages`, or with an offset, of pages / (CPUs + offset)."""
    pages: int
    offset: int | None = None

    def ceiling(self, cpus: int) -> int:
        return self.pages if self.offset is None else self.pages // (cpus + self.offset)

    def __str__(self) -> str:
        return (f"ceiling:{self.pages}" if self.offset is None
                else f"{self.pages} / (CPUs + {self.offset})")


Costs = Mapping[Point, float]


class Choices(NamedTuple):
    range: Costs
    full: Costs

    def crossover(self, workload: str, threads: int) -> float | None:
        """The size at which range first loses, interpolated; 0 if at once, None if never."""
        leads = sorted((point.pages, self.full[point] - self.range[point]) for point in self.full
                       if point[:2] == (workload, threads))
        if leads[0][1] < 0:
            return 0
        return next((small + (large - small) * ahead / (ahead - behind)
                     for (small, ahead), (large, behind) in zip(leads, leads[1:]) if behind < 0),
                    None)

    def regret(self, costs: Costs) -> Regret:
        excess = [100 * (cost / min(self.range[point], self.full[point]) - 1)
                  for point, cost in costs.items()]
        return Regret(statistics.fmean(excess), max(excess))

    def under(self, rule: Rule) -> Regret:
        return self.regret({point: self.range[point] if point.pages <= rule.ceiling(point.threads)
                            else self.full[point] for point in self.full})

    def best_rules(self) -> dict[str, Rule]:
        """The least mean regret without, and with, the number of CPUs. Small constants win ties."""
        fixed = [Rule(ceiling) for ceiling in CEILINGS]
        shared = [Rule(budget, offset) for offset in OFFSETS for budget in BUDGETS]
        return {str(rule): rule for rule in (min(fixed, key=self.under),
                                             min(shared, key=self.under))}
