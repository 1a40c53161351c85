"""Faggioli's comparison: a build and a transfer, each alone and beside a load."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from launcher.initramfs import Contents
from launcher.packages import program
from launcher.plan import Request

from .. import findings, published, workloads
from ..bench import READ_COUNTERS, Bench, Dialogue, monitor, workload
from ..experiment import (Experiment, Kind, Metric, Opening, Plot, Published, Sample, Setup, Shown,
                          Trial, View)
from ..table import cell, number
from .policies import POLICIES, compared
from .simulator import Keys, simulate

CPUS = 2  # and the vCPUs of each guest
LOADS = ["no load", "load"]
CREDIT1, _, CREDIT2 = POLICIES
SOURCES = ["mm/chunk.c", "mm/tlb.c", "lock/ticket.c", "kernel/lib/string.c"]
TRANSFER_SECONDS = 2
SERVER = "iperf3 --server --interval 0 >/dev/null"
AWAIT_SERVER = "until iperf3 --client linux-2 --bytes 1M >/dev/null 2>&1; do sleep 0.2; done"
RECEIVED = r".* 0\.00-([\d.]+) +sec .* ([\d.]+) Mbits/sec +receiver"

MODEL_SECONDS = 10
MODEL_COMPILE: Keys = {"workload": "periodic", "run_us": 20000, "sleep_us": 100, "jitter": 50}
MODEL_TRANSFER: Keys = {"workload": "pingpong", "run_us": 50, "jitter": 20}

COMPILE = Metric("compile", "seconds", Kind.TIME)
TRANSFER = Metric("transfer", "Mbit/s", Kind.TIME)
WAKEUPS = Metric("wakeups", "wake-ups a second", Kind.TIME)
MODEL_TIME = Metric("model_compile", "seconds for a second's work on each vCPU", Kind.MODEL)
MODEL_RATE = Metric("model_transfer", "messages a second", Kind.MODEL)
MODEL_WAKEUPS = Metric("model_wakeups", "wake-ups a second", Kind.MODEL)


def _script(passes: int) -> str:
    sources = f"for _ in $(seq {passes}); do ls /src/*; done"
    phase = [f"stopwatch '{sources} | xargs -n 1 -P {CPUS} {workloads.COMPILE}'", READ_COUNTERS,
             f"iperf3 --client linux-2 --time {TRANSFER_SECONDS} --interval 0 --format m",
             READ_COUNTERS]
    return "\n".join(["set -e", f"{workloads.COMPILE} /src/string.i", AWAIT_SERVER,
                      *phase * len(LOADS)])


def booted(options: Sequence[str], passes: int, bench: Bench) -> Iterator[Sample]:
    """The hog is paused until the first transfer has ended."""
    sets = [f"vcpus={CPUS}", f"linux.extra={workloads.CMDLINE}", "linux-2.background=on",
            f"linux-2.exec={SERVER}", "hog.background=on", "hog.vif=[]", "linux.vif="]
    with workloads.preprocessed(SOURCES) as sources:
        contents = Contents(_script(passes), [*workloads.compiler(), "iperf3"],
                            [sources, workload("stopwatch")])
        request = Request(["linux:2", "hog"], options, sets, contents, script=b"pause hog\n")
        boot = bench.run(request, bench.machine(CPUS),
                         dialogue=Dialogue(answers=[b"\n", monitor("unpause hog") + b"\n"]))
    snapshots = boot.stats.snapshots
    for load, took, received, before, after in zip(
            LOADS, boot.find(r"took (\d+)"), boot.find(RECEIVED), snapshots[::2], snapshots[1::2]):
        guests = after.since(before).guests
        if any(vcpu["run_ns"] for vcpu in guests["hog"]) != (load == LOADS[1]):
            raise boot.failure(f"the hog did not keep to the phase called {load}")
        wakeups = sum(vcpu["wakeups"] for name in ("linux-1", "linux-2") for vcpu in guests[name])
        yield COMPILE.sample(int(took[1]) / 1e9, load=load)
        yield TRANSFER.sample(float(received[2]), load=load)
        yield WAKEUPS.sample(wakeups / float(received[1]), load=load)


def simulated(options: list[str], loaded: bool, bench: Bench) -> Iterator[Sample]:
    load = {"hog": {"vcpus": CPUS}} if loaded else {}
    build, transfer = (simulate(bench, f"1x{CPUS}x1", MODEL_SECONDS, options,
                                {"linux": {"vcpus": CPUS, **keys}, **load})["linux"]
                       for keys in (MODEL_COMPILE, MODEL_TRANSFER))
    yield MODEL_TIME.sample(CPUS * MODEL_SECONDS * 1e9 / build["work_ns"])
    yield MODEL_RATE.sample(transfer["rounds"] / MODEL_SECONDS)
    yield MODEL_WAKEUPS.sample(transfer["wakeups"] / MODEL_SECONDS)


def trials(setup: Setup) -> Iterator[Trial]:
    for policy, options in compared(setup).items():
        labels = {"part": "published", "scheduler": policy}
        if policy in (CREDIT2, "") or not setup.quick:
            yield Trial({**labels, "run": "booted"},
                        partial(booted, options, 10 if setup.engine == "kvm" else 1))
        for load, loaded in zip(LOADS, (False, True)):
            yield Trial({**labels, "load": load, "run": "simulated"},
                        partial(simulated, options, loaded), once=True)


def faggioli(title: str, column: str) -> list[Published]:
    """The table has each scheduler without and with the load, in the order of POLICIES."""
    figures = [float(row[column]) for row in published.table("sched")]
    return [Published(title, published.CREDITS["sched"], "unit not stated", "load",
                      {policy: dict(zip(LOADS, figures[2 * index:]))
                       for index, policy in enumerate(POLICIES)})]


def _found(shown: Shown) -> str:
    build, transfer, wakeups = (shown[view]["run: booted"]
                                for view in ("compile-ratio", "transfer-ratio", "wakeups"))
    alone, loaded = LOADS
    verdicts = findings.verdicts([build[CREDIT2][loaded], transfer[CREDIT2][loaded]], False)
    return (f"Under load, our build took {cell(build[CREDIT2][loaded])} of Credit1's time with "
            f"Credit2. {verdicts[0]}. Our transfer had {cell(transfer[CREDIT2][loaded])} of "
            f"Credit1's throughput. {verdicts[1]}. Without the load it had "
            f"{cell(transfer[CREDIT2][alone])}, and its guests woke "
            f"{number(wakeups[CREDIT2][alone].value)} times a second, against "
            f"{number(wakeups[CREDIT1][alone].value)} under Credit1. Each wake-up costs a switch, "
            "which is far dearer on TCG than on hardware. His load also ran inside dom0, and so "
            "shared the back ends' vCPUs and weight, where ours is a guest of its own.")


by_load = partial(View, x="load", series="scheduler", panels=["run"], series_as_rows=True)

EXPERIMENT = Experiment(
    "a build and a transfer, with and without load", trials, packages=[program("iperf3")],
    opening=Opening("Faggioli found that beside a load in dom0, a guest's build took 10% less time "
                    "with Credit2 than with Credit1, and iperf was 3% slower. Without the load, "
                    "his schedulers were within 3% of one another.", _found),
    note="In the published tables, the row without shortcuts is Credit2 before his optimisations.",
    main=["compile", "transfer", "wakeups"],
    views=[
        by_load("compile", "A parallel gcc build (lower is better)", COMPILE, beside=MODEL_TIME,
                published=faggioli("a build of Xen", "build")),
        by_load("compile-ratio", "The build against Credit1's (lower is better)", COMPILE,
                baseline=CREDIT1, plot=Plot.NONE),
        by_load("transfer", "iperf3 between two guests (higher is better)", TRANSFER,
                beside=MODEL_RATE, published=faggioli("iperf", "iperf")),
        by_load("transfer-ratio", "The transfer against Credit1's (higher is better)", TRANSFER,
                baseline=CREDIT1, plot=Plot.NONE),
        by_load("wakeups", "Wake-ups of the two guests' vCPUs during the transfer", WAKEUPS,
                beside=MODEL_WAKEUPS),
    ])
