"""What page-table isolation costs Linux, from the naive way to Thimble's own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from ..bench import Bench
from ..experiment import Experiment, Kind, Metric, Plot, Sample, Setup, Skip, Trial, View
from ..isolating import faggioli, programs
from ..isolating.faggioli import AFTER, BEFORE, OFF, OFF_WITH_PCID, OURS
from ..isolating.programs import ROWS, Row
from ..replay import record, replay

NAIVE = "xpti=naive pcid=off"
MODES = {
    BEFORE: NAIVE,
    "+ skip copy": f"{NAIVE} xpti-skip-copy=on",
    "+ single flush": f"{NAIVE} xpti-skip-copy=on xpti-single-flush=on",
    "+ no global pages": f"{NAIVE} xpti-skip-copy=on xpti-single-flush=on global-pages=off",
    AFTER: "xpti=classic",
    "on": "xpti=on pcid=off",
    OURS: "xpti=on",
    OFF: "xpti=off",
    OFF_WITH_PCID: "xpti=off pcid=all",
}
COMPARED = [BEFORE, AFTER, OURS, OFF, OFF_WITH_PCID]  # on every row
QUICK_MODES = [BEFORE, OURS, OFF]
# These rows are run in every mode.
FEW = [row for row in ROWS if row.name in ("arrays copy", "hackbench 1", "Redis GET")]
SCALE_ON_KVM = 100
ENTRIES = ["hypercalls", "system_calls", "exceptions", "emulations", "interrupts"]
EVENTS = ["cr3_writes", "cr4_writes", "root_copies", "full_flushes"]

TIME = Metric("time", "seconds", Kind.TIME)
COST = Metric("cost", "million modelled cycles", Kind.MODEL)
TOTAL = Metric("total", "events", Kind.COUNT)
RATE = Metric("rate", "events per 100 entries to the hypervisor", Kind.COUNT)
MISSES = Metric("misses", "modelled TLB misses per system call", Kind.MODEL)
CYCLES = Metric("cycles", "modelled cycles per system call", Kind.MODEL)


def measure(mode: str, rows: Sequence[Row], timed: bool, bench: Bench) -> Iterator[Sample]:
    boot = programs.run(rows, FEW, SCALE_ON_KVM if timed else 1, MODES[mode].split(),
                        bench.machine(1) if timed else bench.modelled(1), bench)
    if mode.endswith("PCID") and not boot.uses("PCID"):
        raise Skip("Thimble did not use PCIDs")
    if timed:
        took = [int(line[1]) / 1e9 for line in boot.find(r"took (\d+)")]
        costs = [large - small for small, large in zip(took[::2], took[1::2])]
    else:
        marks = [mark["cycles"] / 1e6 for mark in boot.model_marks()]
        costs = [first - 2 * second + third
                 for first, second, third in zip(marks[::3], marks[1::3], marks[2::3])]
    for row, cost in zip(rows, costs):
        if cost <= 0:
            raise Skip(f"the large run of {row.name} took no longer than the small one")
        for table in ["published"] * (mode in COMPARED) + ["steps"] * (row in FEW):
            yield (TIME if timed else COST).sample(cost, workload=row.name, table=table)
    for row, counts in zip(FEW, boot.counts_between_marks()[::2]):
        for counter, count in counts.items():
            yield TOTAL.sample(count, workload=row.name, counter=counter)
        entries = sum(counts[counter] for counter in ENTRIES)
        for counter in EVENTS:
            yield RATE.sample(100 * counts[counter] / entries, workload=row.name, counter=counter)


def replayed(bench: Bench) -> Iterator[Sample]:
    recordings = record(bench, "syscalls")
    for mode, options in MODES.items():
        [call] = replay(bench, recordings, options.split())
        workload = f"{call['user']:.0f} user and {call['kernel']:.0f} kernel pages"
        yield MISSES.sample(call["miss"], mode=mode, workload=workload)
        yield CYCLES.sample(call["cycles"], mode=mode, workload=workload)


def trials(setup: Setup) -> Iterator[Trial]:
    timed = setup.engine == "kvm"
    for mode in QUICK_MODES if setup.quick else MODES:
        rows = ROWS if mode in COMPARED and not setup.quick else FEW
        yield Trial({"mode": mode}, partial(measure, mode, rows, timed), steady=not timed)
    yield Trial({"mode": "all, replayed"}, replayed, once=True)


by_mode = partial(View, x="workload", series="mode", series_as_rows=True)
by_program = partial(View, metric=COST, beside=TIME, x="workload", series="mode",
                     where={"table": "published"})

EXPERIMENT = Experiment(
    "the cost of each kind of page-table isolation to Linux", trials, opening=faggioli.OPENING,
    packages=programs.PACKAGES,
    note="Linux on one CPU: timed under KVM, and otherwise under `--icount --tlb-model`. `naive` "
         "is Xen before Gross's speed-ups, and `classic with PCID` is Xen after them. `on with "
         "PCID` is Thimble's default.",
    main=["slow-down", "steps", "counts", "model-misses", "model-cycles"],
    views=[
        by_program("slow-down", "Cost against xpti=off (lower is better)", baseline=OFF,
                   plot=Plot.DOTS, published=[faggioli.SLOW_DOWNS],
                   note="Each of our rows stands for the published row in the same place. "
                        "Published rates are inverted. `arrays` and the two loops are ours."),
        by_program("cost", "Cost", plot=Plot.NONE, published=[faggioli.WHOLE, faggioli.GROSS]),
        by_mode("steps", "Each speed-up in turn (lower is better)", COST, beside=TIME,
                where={"table": "steps"}, baseline=OFF,
                note="Each `+` row adds to the row above, and the last is `classic` without PCID."),
        by_mode("counts", "What the hypervisor does to the MMU", RATE, panels=["counter"],
                note="An entry is a system call, hypercall, exception, emulated instruction or "
                     "interrupt."),
        by_mode("model-misses", "Modelled: TLB misses of a system call", MISSES,
                note="The `syscalls` guest, replayed on the TLB of docs/inside/tlb-model.md."),
        by_mode("model-cycles", "Modelled: the cost of a system call", CYCLES,
                note="With the guest's own work. Every mode is charged alike for its entry code."),
    ])
