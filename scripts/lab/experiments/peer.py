"""The same Linux on bare QEMU, on Xen and on Thimble."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from launcher.initramfs import Contents

from .. import peers, pvh_peer
from ..bench import READ_COUNTERS, Bench, workload
from ..devices import comparison
from ..experiment import Experiment, Kind, Metric, Plot, Sample, Setup, Trial, View

XEN = "Xen xpti=off"
THIMBLE = "Thimble xpti=on"
SYSTEMS: dict[str, peers.System] = {
    "bare": peers.bare,
    XEN: partial(peers.xen, "off"),
    "Xen xpti=on": partial(peers.xen, "on"),
    THIMBLE: peers.thimble,
}
CALLS = 50_000

INSTRUCTIONS = Metric("instructions", "instructions per operation", Kind.COUNT)
TIME = Metric("time", "ns per operation", Kind.TIME)
BOOT_INSTRUCTIONS = Metric("boot instructions", "million instructions", Kind.COUNT)
BOOT_TIME = Metric("boot time", "seconds", Kind.TIME)
CROSSING = Metric("crossing", "events per call", Kind.COUNT)


def operations(system: peers.System, icount: bool, bench: Bench) -> Iterator[Sample]:
    contents = Contents("operations", copies=[workload("operations")])
    boot, start_up = peers.boot(system, bench, peers.Guest(contents), icount)
    for line in boot.find(r"([a-z]+) (\d+)"):
        yield (INSTRUCTIONS if icount else TIME).sample(int(line[2]), operation=line[1])
    if icount:
        yield BOOT_INSTRUCTIONS.sample(round(start_up.instructions / 1e6), operation="boot")
    else:
        yield BOOT_TIME.sample(start_up.seconds, operation="boot")


def crossings(bench: Bench) -> Iterator[Sample]:
    """Both files cost a system call to read, and the second costs a hypercall too."""
    phases = [f"calls {count} /sys/hypervisor/{file}"
              for count, file in ((1, "type"), (CALLS, "type"), (CALLS, "version/major"))]
    script = "\n".join(["set -e", *(f"{READ_COUNTERS}; {phase}" for phase in phases),
                        READ_COUNTERS])
    boot = bench.boot(["linux"], ["xpti=on"], [f"extra={peers.CMDLINE}"],
                      Contents(script, copies=[workload("calls")]), bench.machine(1, icount=True))
    idle, plain, with_hypercall = boot.counts_between_marks()
    for call, counter, before, after in (("system call", "system_calls", idle, plain),
                                         ("plain hypercall", "hypercalls", plain, with_hypercall)):
        for event in ("cr3_writes", "root_copies"):
            each = (after[event] - before[event]) / (after[counter] - before[counter])
            yield CROSSING.sample(abs(round(each, 2)), call=call, event=event)


def trials(setup: Setup) -> Iterator[Trial]:
    names = [XEN, THIMBLE] if setup.quick else list(SYSTEMS)
    for icount in (True, False):
        for name in names:
            yield Trial({"system": name, "by": "count" if icount else "time"},
                        partial(operations, SYSTEMS[name], icount), varies=name == THIMBLE,
                        steady=icount)
    yield Trial({"system": THIMBLE, "by": "counters"}, crossings, once=True)


by_system = partial(View, x="operation", series="system")

EXPERIMENT = Experiment(
    "the same Linux on bare QEMU, on Xen and on Thimble", trials,
    annexes={"io": comparison.EXPERIMENT, "pvh": pvh_peer.EXPERIMENT},
    note=f"One CPU, {peers.GUEST_MEMORY} MiB for Linux, and `{peers.CMDLINE}`. Xen has "
         f"`{peers.XEN_OPTIONS}`.",
    main=["instructions", "instructions-ratio", "time-ratio", "boot-instructions", "boot-time",
          "crossings"],
    views=[
        by_system("instructions", "Instructions, the hypervisor's included", INSTRUCTIONS,
                  plot=Plot.NONE),
        by_system("instructions-ratio", "Instructions against Xen's (lower is better)",
                  INSTRUCTIONS, baseline=XEN),
        by_system("time", "Wall-clock time", TIME, plot=Plot.NONE),
        by_system("time-ratio", "Wall-clock time against Xen's (lower is better)", TIME,
                  baseline=XEN),
        by_system("boot-instructions", "Boot: instructions", BOOT_INSTRUCTIONS, plot=Plot.NONE,
                  note="From the firmware's starting the hypervisor, which then reads the unpacked "
                       "kernel, to the first line of Linux's command. On bare QEMU, from the EFI "
                       "stub's having loaded the initramfs. Both ends are seen on the serial line, "
                       "and QEMU is then asked for its count, so it is a few million out. Linux "
                       "probes the machine's devices everywhere but on Thimble, which shows it "
                       "none."),
        by_system("boot-time", "Boot: wall-clock time", BOOT_TIME,
                  note="The same span, on the host's clock."),
        View("crossings", "What a crossing costs Thimble", CROSSING, x="call", series="event",
             plot=Plot.NONE,
             note=f"The difference that {CALLS:,} calls make to the counters, to two decimals."),
    ])
