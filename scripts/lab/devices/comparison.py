"""The same guests and the same work, on Thimble's I/O domain and on Xen's dom0."""

from __future__ import annotations

import statistics
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from launcher import plan
from launcher.initramfs import Contents
from launcher.packages import program

from .. import peers, tool_stack
from ..bench import WITHOUT_STRING_COPIES, Bench, Boot, workload
from ..experiment import Experiment, Kind, Metric, Plot, Sample, Setup, Trial, View
from . import work
from .work import Row

XEN, THIMBLE, PATIENT = "Xen xpti=off", "Thimble xpti=on", "Thimble credit2_urgent_io=off"
GUEST_MEMORY = 192  # MiB

INSTRUCTIONS = Metric("instructions", "instructions per byte or request", Kind.COUNT)
TIME = Metric("time", "ns per byte or request", Kind.TIME)
THROUGHPUT = Metric("throughput", "MB/s", Kind.TIME)
LATENCY = Metric("latency", "us", Kind.TIME)


def measure(system: str, kind: str, icount: bool, rows: Sequence[Row], loaded: bool,
            bench: Bench) -> Iterator[Sample]:
    machine = peers.machine_for(bench, 1, icount, WITHOUT_STRING_COPIES)
    with tempfile.TemporaryDirectory(prefix="thimble-") as folder:
        scratch = Path(folder)
        planned = _plan(system, kind, work.client(rows, loaded), bench, scratch)
        medium = (tool_stack.medium if system == XEN else peers.planned_medium)(planned, scratch)
        if icount:
            medium = peers.idling_in_real_time(medium)
        boot, _, marks = peers.attend(medium, machine, scratch, bench.patience())
    for index, row in enumerate(rows):
        first, second, third = (mark.instructions if icount else mark.seconds * 1e9
                                for mark in marks[3 * index:3 * index + 3])
        each = (third - 2 * second + first) / (row.large - row.small) / row.units
        yield (INSTRUCTIONS if icount else TIME).sample(each, work=row.name)
    if loaded:
        yield from _under_load(boot)


def _plan(system: str, kind: str, script: str, bench: Bench, scratch: Path) -> plan.Plan:
    with (scratch / "disk").open("wb") as disk:
        disk.write(bytes(work.DISK_SIZE))
    contents = Contents(peers.framed(script), ["iperf3"],
                        [workload("blocks"), workload("stopwatch")])
    sets = [f"type={kind}", f"memory={GUEST_MEMORY}", f"extra={peers.CMDLINE}", "vif=",
            f"linux-1.disk=target={scratch}/disk", f"linux-2.exec={work.SERVER}",
            f"linux-3.exec={work.HOG}"]
    options = ["xpti=on", *(["credit2_urgent_io=off"] if system == PATIENT else [])]
    return plan.make(bench.request(["linux:3"], options, sets, contents), 1, scratch)


def _under_load(boot: Boot) -> Iterator[Sample]:
    for line in boot.find(r"(\w+) took (\d+)"):
        yield THROUGHPUT.sample(1e3 * work.LOADED_BYTES / int(line[2]), load=line[1])
    for line in boot.find(r"(\w+) pings ([0-9. ]+)"):
        times = [1e3 * float(word) for word in line[2].split()]
        if len(times) != work.PINGS:
            raise boot.failure(f"only {len(times)} of {work.PINGS} pings came back")
        yield LATENCY.sample(statistics.median(times), load=f"ping, {line[1]}, median")
        yield LATENCY.sample(statistics.quantiles(times, n=100)[-1], load=f"ping, {line[1]}, 99%")
    for line in boot.find(r"(\w+) reads took (\d+)"):
        yield LATENCY.sample(int(line[2]) / 1e3 / work.READS, load=f"4 KiB read, {line[1]}, mean")


def trials(setup: Setup) -> Iterator[Trial]:
    """Trials with a hog wait for the host, so they run alone unless nobody will quote them."""
    for icount in (True,) if setup.quick else (True, False):
        for kind in ("pv",) if setup.quick else ("pv", "pvh"):
            rows = [row for row in work.ROWS if kind == "pv" or not row.only_pv]
            for system in (XEN, THIMBLE):
                yield Trial({"system": system, "type": kind, "by": "count" if icount else "time"},
                            partial(measure, system, kind, icount, rows, icount and kind == "pv"),
                            varies=system == THIMBLE,
                            steady=setup.quick or (icount and kind != "pv"))
    yield Trial({"system": PATIENT, "type": "pv", "by": "count"},
                partial(measure, PATIENT, "pv", True, [], True), steady=setup.quick)


by_work = partial(View, x="work", series="system", panels=["type"])
by_load = partial(View, x="load", series="system", plot=Plot.NONE)

EXPERIMENT = Experiment(
    "disks and networks, beside Xen's own back ends", trials, repeats=3,
    packages=[program("iperf3")],
    note=f"One CPU, and three Linux guests of {GUEST_MEMORY} MiB. Figures are of the whole "
         "machine, with its I/O domain or dom0.",
    main=["io-instructions", "io-instructions-ratio", "io-time-ratio", "io-throughput",
          "io-latency"],
    views=[
        by_work("io-instructions", "Instructions", INSTRUCTIONS, plot=Plot.NONE),
        by_work("io-instructions-ratio", "Instructions against Xen's (lower is better)",
                INSTRUCTIONS, baseline=XEN),
        by_work("io-time", "Wall-clock time", TIME, plot=Plot.NONE),
        by_work("io-time-ratio", "Wall-clock time against Xen's (lower is better)", TIME,
                baseline=XEN, log_y=True),
        by_load("io-throughput", "TCP between guests, with and without a hog", THROUGHPUT,
                note="By the guest's clock under `--icount`, and with iperf3's start."),
        by_load("io-latency", "Latency, with and without a hog", LATENCY,
                note=f"Of {work.PINGS} pings and {work.READS} reads, by the same clock."),
    ])
