"""Fitting the rules for flushing on some workloads, and judging them on others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..bench import Bench
from ..experiment import Kind, Metric, Sample
from ..replay import listed_costs, record, replay
from .choice import Choices, Point, Regret

POLICIES = ["full", "range", "shift:6", "ceiling:33", "auto"]
MACHINES = {"PCID": "pcid=xpti", "no PCID": "pcid=off"}

REGRET = Metric("regret", "% above the better of range and full", Kind.MODEL)


class Workloads(NamedTuple):
    """Parameters of the `discard` guest."""
    sweep: str
    passes: Sequence[int]


FITTING = Workloads("reuse=0,64,256,1024 threads=1,4,16 pages=1,4,16,64,256", (2, 16))
JUDGING = Workloads("reuse=0,32,128,512,1280 threads=1,3,12 pages=2,8,32,128", (1, 6, 24))
QUICK_FITTING = Workloads("reuse=0,256 threads=1,4 pages=1,4,16,64", (2,))
QUICK_JUDGING = Workloads("reuse=32,512 threads=1,3 pages=2,8,32", (6,))

OTHER_CONSTANTS = ["auto-percent=20", "auto-percent=30", "auto-percent=50", "auto-percent=80",
                   "auto-most=20000", "auto-most=80000"]
# The last are published, but `auto` takes them for granted and another CPU may differ.
SCALED = {"miss": ["miss"], "access": ["access"],
          "the other assumed costs": ["crossing", "update", "ipi", "interrupt", "shootdown"],
          "a page's flush": ["invlpg", "invpcid"]}


class Recorded:
    def __init__(self, workloads: Workloads, bench: Bench) -> None:
        self._bench = bench
        self._by_passes = {
            passes: record(bench, "discard", f"{workloads.sweep} passes={passes}", 16)
            for passes in workloads.passes}

    def costs(self, policy: str, settings: Sequence[str] = ()) -> dict[Point, float]:
        words = [f"tlb-flush={policy}", *(f"--{setting}" for setting in settings)]
        return {Point(f"{row['reuse']} {passes} {option}", int(row["threads"]), int(row["pages"])):
                row["cycles"]
                for passes, recordings in self._by_passes.items() for option in MACHINES.values()
                for row in replay(self._bench, recordings, [option, *words])}

    def choices(self, settings: Sequence[str] = ()) -> Choices:
        return Choices(self.costs("range", settings), self.costs("full", settings))


def _samples(regret: Regret, table: str, row: str, where: str) -> Iterator[Sample]:
    for over, value in regret._asdict().items():
        yield REGRET.sample(value, table=table, policy=row, over=f"{where}, {over}")


def _policies(recorded: Recorded, choices: Choices, fitted: Choices,
              where: str) -> Iterator[Sample]:
    known = {"range": choices.range, "full": choices.full}
    for policy in POLICIES:
        costs = known.get(policy) or recorded.costs(policy)
        yield from _samples(choices.regret(costs), "rules", policy, where)
    for name, rule in fitted.best_rules().items():
        yield from _samples(choices.under(rule), "rules", f"fitted: {name}", where)


def regrets(quick: bool, bench: Bench) -> Iterator[Sample]:
    fitting = Recorded(QUICK_FITTING if quick else FITTING, bench)
    judging = Recorded(QUICK_JUDGING if quick else JUDGING, bench)
    fitted, judged = fitting.choices(), judging.choices()
    yield from _policies(fitting, fitted, fitted, "fitting")
    yield from _policies(judging, judged, fitted, "judging")
    for setting in OTHER_CONSTANTS:
        yield from _samples(fitted.regret(fitting.costs("auto", [setting])), "constants", setting,
                            "fitting")

    listed, ceiling = listed_costs(), next(iter(fitted.best_rules().items()))
    for name, costs in SCALED.items():
        for word, factor in (("halved", 0.5), ("doubled", 2)):
            settings = [f"{cost}={round(listed[cost] * factor)}" for cost in costs]
            choices = judging.choices(settings)
            yield from _samples(choices.regret(judging.costs("auto", settings)), "costs",
                                f"{name} {word}", "auto")
            yield from _samples(choices.under(ceiling[1]), "costs", f"{name} {word}", ceiling[0])
