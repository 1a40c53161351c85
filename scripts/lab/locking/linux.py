"""Linux with twice as many vCPUs as CPUs, with and without its PV locks, on Thimble and on Xen."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from launcher.initramfs import Contents
from launcher.packages import program

from .. import peers, workloads
from ..bench import Bench, workload
from ..experiment import Experiment, Kind, Metric, Plot, Sample, Setup, Trial, View

CPUS, VCPUS = 2, 4
MEMORY = 640  # MiB; dbench's files are in it
SECONDS, QUICK_SECONDS = 2, 1
LOOPS_A_SECOND, MESSAGES_A_LOOP = 10, 100  # of hackbench, with ten senders and ten receivers
LOAD_FILE = Path("/usr/share/dbench/client.txt")

XEN = "Xen"
SYSTEMS: dict[str, tuple[peers.System, str]] = {
    XEN: (partial(peers.xen, "off"), ""),
    "Thimble": (peers.thimble, ""),
    "Xen, nopvspin": (partial(peers.xen, "off"), " nopvspin"),
    "Thimble, nopvspin": (peers.thimble, " nopvspin"),
}

RATE = Metric("linux", "contend: operations/s; hackbench: messages/s; dbench: kB/s", Kind.TIME)


def measure(system: peers.System, extra: str, seconds: int, bench: Bench) -> Iterator[Sample]:
    loops = LOOPS_A_SECOND * seconds
    command = " && ".join([f"contend {VCPUS} {seconds}",
                           f"hackbench --groups 1 --fds 10 --loops {loops}",
                           f"dbench -D /tmp -c /client.txt -t {seconds + 1} {VCPUS}"])
    contents = Contents(command, ["hackbench", "dbench"],
                        [workload("contend"), (LOAD_FILE, "/client.txt")])
    guest = peers.Guest(contents, CPUS, VCPUS, peers.CMDLINE + extra, MEMORY)
    boot, _ = peers.boot(system, bench, guest, icount=False)
    yield RATE.sample(int(boot.find(r"contend (\d+)")[0][1]), load="contend")
    yield RATE.sample(loops * MESSAGES_A_LOOP / float(boot.find(r"Time: ([\d.]+)")[0][1]),
                      load="hackbench")
    yield RATE.sample(1000 * float(boot.find(r"Throughput ([\d.]+) MB/sec.*")[0][1]), load="dbench")


def trials(setup: Setup) -> Iterator[Trial]:
    for name in ["Thimble"] if setup.quick else SYSTEMS:
        yield Trial({"part": "linux", "system": name},
                    partial(measure, *SYSTEMS[name], QUICK_SECONDS if setup.quick else SECONDS),
                    varies=not name.startswith(XEN))


by_system = partial(View, metric=RATE, x="load", series="system")

EXPERIMENT = Experiment(
    "Linux's PV locks, on Thimble and on Xen", trials,
    packages=[program("dbench"), workloads.HACKBENCH],
    main=["linux-ratio"],
    views=[
        by_system("linux", "Linux: throughput", plot=Plot.NONE,
                  note=f"{VCPUS} vCPUs on {CPUS} CPUs. Thimble has `xpti=on` and Xen `xpti=off`. "
                       "In `contend`, a thread for each vCPU duplicates and closes a descriptor."),
        by_system("linux-ratio", "Linux: throughput against Xen's (higher is better)",
                  baseline=XEN),
    ])
