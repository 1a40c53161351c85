"""The policies for flushing, on the `discard` guest.

docs/inside/tlb-model.md explains the model.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ..bench import Bench
from ..experiment import Experiment, Kind, Metric, Plot, Sample, Setup, Trial, View
from ..replay import Figures, figures, record, replay
from .choice import Choices, Point
from .regret import MACHINES, POLICIES, REGRET, regrets

GUESTS = {0: "discards", 256: "reuses"}  # by the pages of the working set
# A shootdown waits for the other emulated CPU. While the host keeps that one's thread waiting, each
# takes a time slice of the host's, and a whole window can pass so. A point is the median of three.
SWEEPS, WINDOW_MS = 3, 20

CYCLES = Metric("cycles", "modelled cycles per round", Kind.MODEL)
MISSES = Metric("misses", "modelled TLB misses per round", Kind.MODEL)
CROSSOVER = Metric("crossover", "pages", Kind.MODEL)
RATE = Metric("rate", "rounds per second", Kind.TIME)


def sample(metric: Metric, point: Figures, figure: str, **labels: str) -> Sample:
    return metric.sample(point[figure], guest=GUESTS[int(point["reuse"])],
                         threads=int(point["threads"]), pages=int(point["pages"]), **labels)


def modelled(sweep: str, bench: Bench) -> Iterator[Sample]:
    recordings = record(bench, "discard", sweep, vcpus=32)
    costs: dict[str, dict[Point, float]] = {policy: {} for policy in POLICIES}
    for machine, option in MACHINES.items():
        for policy in POLICIES:
            for row in replay(bench, recordings, [option, f"tlb-flush={policy}"]):
                workload = f"{GUESTS[int(row['reuse'])]}, {machine}"
                costs[policy][Point(workload, int(row["threads"]), int(row["pages"]))] = (
                    row["cycles"])
                yield sample(CYCLES, row, "cycles", machine=machine, policy=policy)
                yield sample(MISSES, row, "miss", machine=machine, policy=policy)
    choices = Choices(costs["range"], costs["full"])
    for workload, threads in dict.fromkeys(point[:2] for point in choices.full):
        if (pages := choices.crossover(workload, threads)) is not None:
            yield CROSSOVER.sample(pages, workload=workload, threads=threads)


def timed(sweep: str, policy: str, bench: Bench) -> Iterator[Sample]:
    boot = bench.boot(["discard"], [f"tlb-flush={policy}"], ["vcpus=32", f"extra={sweep}"])
    for line in boot.find("point (.*)"):
        yield sample(RATE, figures(line[1]), "per_second")


def trials(setup: Setup) -> Iterator[Trial]:
    threads = "1,4,32" if setup.quick else "1,2,4,8,16,32"
    reuse = ",".join(map(str, GUESTS))
    sizes = "1,4,16,64" if setup.quick else "1,2,4,8,16,32,64,128,256"
    yield Trial({"part": "modelled"},
                partial(modelled, f"reuse={reuse} threads={threads} pages={sizes}"),
                once=True, steady=True)
    yield Trial({"part": "regret"}, partial(regrets, setup.quick), once=True, steady=True)
    sweep = (f"reuse={','.join([reuse] * SWEEPS)} threads={threads} pages=1,4,16,64,256 "
             f"milliseconds={WINDOW_MS}")
    for policy in POLICIES:
        yield Trial({"part": "timed", "policy": policy}, partial(timed, sweep, policy))


by_rule = partial(View, metric=REGRET, x="policy", series="over", plot=Plot.NONE)

EXPERIMENT = Experiment("range or full TLB flushes, by size, policy and threads", trials, [
    View("crossover", "Modelled: the size above which a full flush is cheaper", CROSSOVER,
         "threads", "workload", plot=Plot.LINES, log_x=True,
         note="0 means that a full flush is cheaper even for one page."),
    by_rule("regret", "Modelled: each policy's regret", where={"table": "rules"},
            note="`auto` and the fitted rules had their constants chosen on the fitting "
                 "workloads, and never saw the judging ones."),
    by_rule("constants", "Modelled: `auto` with other constants", where={"table": "constants"}),
    by_rule("costs", "Modelled: regret on the judging workloads, with other costs",
            where={"table": "costs"}, note="Neither rule is told of the change."),
    View("modelled", "Modelled, with PCID: the cost of a round", CYCLES, "pages", "policy",
         ["guest", "threads"], {"machine": "PCID"}, Plot.LINES, log_x=True, log_y=True),
    View("timed", "Timed: throughput", RATE, "pages", "policy", ["guest", "threads"],
         plot=Plot.LINES, log_x=True, log_y=True,
         note="An emulator has none of a real TLB's costs. The machine has two CPUs, so at most "
              "two flush, however many threads there are."),
    View("one-thread", "Timed: throughput of one thread", RATE, "pages", "policy", ["guest"],
         {"threads": 1}, Plot.NONE, series_as_rows=True,
         note="An emulator has none of a real TLB's costs."),
], main=["crossover", "regret", "constants", "costs", "one-thread"],
    note="The model gives each thread a CPU of its own. docs/inside/tlb-model.md lists its costs.")
