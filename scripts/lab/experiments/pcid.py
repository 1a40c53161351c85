"""Real programs on the model of a TLB: what PCIDs, and keeping them over a switch, are worth.

docs/inside/tlb-model.md explains the model.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from launcher.initramfs import Contents
from launcher.packages import program
from launcher.tlb_model import Counts

from .. import workloads
from ..bench import Bench, workload
from ..experiment import Experiment, Kind, Metric, Plot, Sample, Setup, Trial, View

OFF, CLASSIC, AS_XEN, ON = "off", "classic with PCID", "on, pcid-spaces=off", "on"
MODES = {OFF: "xpti=off", CLASSIC: "xpti=classic", "on, pcid=off": "xpti=on pcid=off",
         AS_XEN: "xpti=on pcid-spaces=off", ON: "xpti=on"}
COMPARED = [OFF, CLASSIC, AS_XEN, ON]
SMALLER_TLB = ["entries=512", "ways=4"]

CYCLES = Metric("cycles", "modelled cycles per operation", Kind.MODEL)
MISSES = Metric("misses", "modelled TLB misses per operation", Kind.MODEL)
FLUSHES = Metric("flushes", "flushes of more than a page, per operation", Kind.COUNT)
RATIO = Metric("ratio", "ratio", Kind.MODEL)


class Row(NamedTuple):
    """Its figure is a large run less a small one, so that starting the program cancels out."""
    name: str
    command: str  # {} is the size of a run
    small: int
    large: int
    operations: int = 1  # for each of that size


ROWS = [
    Row("pipe round trip", "pingpong {}", 100, 4100),
    Row("context switching", "stress-ng --switch 1 --switch-ops {}", 100, 4100),
    Row("hackbench", "hackbench --groups 1 --fds 10 --loops {}", 5, 65, 100),
    Row("Redis", "redis-benchmark -q -t set,get -c 10 -n {}", 100, 1100, 2),
    Row("nginx", "ab -q -c 10 -n {} http://127.0.0.1/page", 50, 550),
]
PACKAGES = [*workloads.SERVERS, workloads.HACKBENCH, program("stress-ng")]
PROGRAMS = ["hackbench", "redis-server", "redis-benchmark", "stress-ng", "nginx", "ab"]
START = ["set -e", workloads.START_NGINX, workloads.START_REDIS]

# By the names of rows, and then by those of figures and events.
Figures = dict[str, dict[str, float]]


class Measured(NamedTuple):
    rows: Figures
    costs: Mapping[str, float]
    assumed: Sequence[str]

    def cycles(self, row: str, scaled: str = "", factor: float = 1) -> float:
        return sum(self.rows[row][event] * cost * (factor if event == scaled else 1)
                   for event, cost in self.costs.items())


def script(rows: Sequence[Row]) -> str:
    runs = (f"{row.command.format(size)} >/dev/null 2>&1; mark"
            for row in rows for size in (row.small, row.small, row.large))  # The first warms up.
    return "\n".join([*START, *runs])


def per_operation(row: Row, marks: Sequence[Counts]) -> dict[str, float]:
    first, second, third = ({"flushes": mark["flushes"], **mark["events"]} for mark in marks)
    return {name: (third[name] - 2 * second[name] + first[name])
            / (row.large - row.small) / row.operations for name in first}


def measure(mode: str, rows: Sequence[Row], settings: Sequence[str], bench: Bench) -> Measured:
    contents = Contents(script(rows), PROGRAMS, [workload("pingpong"), workload("mark")])
    boot = bench.boot(["linux"], MODES[mode].split(), [f"extra={workloads.CMDLINE}"], contents,
                      replace(bench.machine(1, icount=True), tlb_model=settings))
    model, marks = boot.stats.tlb_model, boot.model_marks()
    return Measured({row.name: per_operation(row, marks[3 * index:3 * index + 3])
                     for index, row in enumerate(rows)}, model["costs"], model["assumed"])


def conclusions(found: Mapping[str, Measured], case: str, scaled: str = "",
                factor: float = 1) -> Iterator[Sample]:
    for row in found[ON].rows:
        for other in (OFF, CLASSIC):
            ratio = found[ON].cycles(row, scaled, factor) / found[other].cycles(row, scaled, factor)
            yield RATIO.sample(ratio, workload=row, case=case, of=f"cycles, to {other}")
        if not scaled:
            ratio = found[ON].rows[row]["miss"] / found[AS_XEN].rows[row]["miss"]
            yield RATIO.sample(ratio, workload=row, case=case, of="misses, to pcid-spaces=off")


def usual(modes: Sequence[str], rows: Sequence[Row], bench: Bench) -> Iterator[Sample]:
    found = {mode: measure(mode, rows, [], bench) for mode in modes}
    for mode, measured in found.items():
        for row, figures in measured.rows.items():
            yield CYCLES.sample(round(measured.cycles(row)), workload=row, mode=mode)
            yield MISSES.sample(round(figures["miss"], 1), workload=row, mode=mode)
            yield FLUSHES.sample(round(figures["flushes"], 2) + 0, workload=row, mode=mode)
    yield from conclusions(found, "as listed")
    for cost in found[ON].assumed:
        if any(figures[cost] for figures in found[ON].rows.values()):
            yield from conclusions(found, f"{cost} halved", cost, 0.5)
            yield from conclusions(found, f"{cost} doubled", cost, 2)


def smaller(bench: Bench) -> Iterator[Sample]:
    yield from conclusions({mode: measure(mode, ROWS, SMALLER_TLB, bench) for mode in COMPARED},
                           " ".join(SMALLER_TLB))


def trials(setup: Setup) -> Iterator[Trial]:
    if setup.quick:
        yield Trial({"tlb": "usual"}, partial(usual, COMPARED, ROWS[:1]), steady=True)
    else:
        yield Trial({"tlb": "usual"}, partial(usual, list(MODES), ROWS), steady=True)
        yield Trial({"tlb": "smaller"}, smaller, steady=True)


by_mode = partial(View, x="workload", series="mode", series_as_rows=True)

EXPERIMENT = Experiment(
    "what PCIDs are worth to real programs, on a model of a TLB", trials, repeats=3,
    packages=PACKAGES,
    note="Linux on one CPU, under `--icount --tlb-model`. An operation is a round trip, a switch "
         "there and back, a message or a request. Clients run beside their servers, and count too.",
    main=["cycles", "misses", "flushes", "conclusions"],
    views=[
        by_mode("cycles", "Modelled: cycles", CYCLES),
        by_mode("misses", "Modelled: misses", MISSES),
        by_mode("flushes", "Flushes", FLUSHES, plot=Plot.NONE,
                note="Without PCIDs, each write of CR3 is one."),
        View("conclusions", "Modelled: `on` against the others, as the assumptions change", RATIO,
             x="workload", series="case", panels=["of"], series_as_rows=True, plot=Plot.NONE),
    ])
