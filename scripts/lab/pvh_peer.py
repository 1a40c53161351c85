"""`peer.pvh`: the same Linux as a PVH guest of Xen's and of Thimble's."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from launcher import plan
from launcher.initramfs import Contents

from . import peers, tool_stack
from .bench import READ_COUNTERS as MARK
from .bench import Bench, workload
from .experiment import Experiment, Kind, Metric, Plot, Sample, Setup, Trial, View

XEN, THIMBLE = "Xen PVH", "Thimble PVH"
WITH_EXITS, WITHOUT = "operations that exit", "operations that do not"

INSTRUCTIONS = Metric("instructions", "instructions per operation", Kind.COUNT)


class Row(NamedTuple):
    """Its figure is what the command takes beyond its control, divided by the rounds."""
    name: str
    command: str
    control: str
    rounds: int


ROWS = [
    Row("timer", "timers compute 2000", "timers compute-without 2000", 2000),
    Row("IPI", "pingpong 10000 1", "pingpong 0 1", 20000),  # Each wakes the other vCPU.
    Row("halt and wake-up", "timers halt 5000", "timers halt 0", 5000),
    Row("hypercall", "calls 100000 /sys/hypervisor/version/major",
        "calls 100000 /sys/hypervisor/type", 100000),
]
PROGRAMS = ["operations", "timers", "pingpong", "calls"]
SCRIPT = "\n".join(["set -e", "taskset -p 1 $$ >/dev/null", "sleep 2", "operations",
                    *(f"{MARK}; {row.control}; {MARK}; {row.command}; {MARK}" for row in ROWS)])


def measure(system: str, bench: Bench) -> Iterator[Sample]:
    contents = Contents(peers.framed(SCRIPT), copies=list(map(workload, PROGRAMS)))
    sets = ["type=pvh", "vcpus=2", f"memory={peers.GUEST_MEMORY}", f"extra={peers.CMDLINE}"]
    with tempfile.TemporaryDirectory(prefix="thimble-") as folder:
        scratch = Path(folder)
        planned = plan.make(bench.request(["linux"], ["xpti=on"], sets, contents), 1, scratch)
        medium = (tool_stack.medium if system == XEN else peers.planned_medium)(planned, scratch)
        boot, _, marks = peers.attend(peers.idling_in_real_time(medium),
                                      peers.machine_for(bench, 1, icount=True), scratch,
                                      bench.patience())
    for index, row in enumerate(ROWS):
        first, second, third = (mark.instructions for mark in marks[3 * index:3 * index + 3])
        yield INSTRUCTIONS.sample(round((third - 2 * second + first) / row.rounds),
                                  operation=row.name, group=WITH_EXITS)
    for line in boot.find(r"([a-z]+) (\d+)"):
        yield INSTRUCTIONS.sample(int(line[2]), operation=line[1], group=WITHOUT)


def trials(setup: Setup) -> Iterator[Trial]:
    for system in (THIMBLE,) if setup.quick else (XEN, THIMBLE):
        yield Trial({"system": system}, partial(measure, system), varies=system == THIMBLE,
                    steady=True)


by_system = partial(View, metric=INSTRUCTIONS, x="operation", series="system", panels=["group"])

EXPERIMENT = Experiment(
    "a PVH guest, beside Xen's", trials, repeats=3,
    note="One CPU, and a Linux with two vCPUs that stays on the first but for the IPIs. Figures "
         "are of the whole machine, with Xen's idle dom0. TCG does not tell the length of an "
         "instruction that exits, so Xen fetches and decodes it, where Thimble assumes the usual "
         "one. That is most of Xen's hypercall, and hardware would spare it that on every row.",
    main=["pvh-instructions", "pvh-instructions-ratio"],
    views=[
        by_system("pvh-instructions", "Instructions, Linux's included", plot=Plot.NONE),
        by_system("pvh-instructions-ratio", "Instructions against Xen's (lower is better)",
                  baseline=XEN),
    ])
