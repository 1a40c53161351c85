"""Gorman's comparison: threads that keep unmapping, as Linux flushes by pages or in full."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

from launcher.initramfs import Contents

from .. import findings, published, workloads
from ..bench import READ_COUNTERS, Bench, Dialogue, monitor, workload
from ..experiment import (Experiment, Kind, Label, Metric, Opening, Plot, Published, Sample, Setup,
                          Shown, Trial, View)
from ..grid import GEOMETRIC_MEAN
from ..table import cell
from .regret import POLICIES

CPUS = 2
THREADS, QUICK_THREADS = [1, 2, 4, 8, 16, 32], [1, 4]
TIMED_MS, MODELLED_MS = 250, 15
CEILING = "/sys/kernel/debug/x86/tlb_single_page_flush_ceiling"
USUAL_CEILING, HIGH_CEILING = 33, 512  # pages, of which a record has 128

RATE = Metric("churn", "records a second", Kind.TIME)
MODEL_RATE = Metric("model_churn", "records in a billion modelled cycles", Kind.MODEL)


class Setting(NamedTuple):
    ceiling: int  # Linux's
    policy: str = ""  # Thimble's, if not the one that it booted with

    def __str__(self) -> str:
        return f"Linux {self.ceiling}" + (f", Thimble {self.policy}" if self.policy else "")


BY_PAGES, IN_FULL = Setting(HIGH_CEILING), Setting(USUAL_CEILING)
OTHER_POLICIES = [Setting(HIGH_CEILING, policy) for policy in POLICIES if policy != "auto"]


def measure(kind: str, cases: Sequence[tuple[int, Setting]], threads: Sequence[int], timed: bool,
            bench: Bench) -> Iterator[Sample]:
    """A case is the vCPUs that the threads may use, and a setting. One boot has them all."""
    points = [(count, *case) for count in threads for case in random.sample(cases, len(cases))]
    lines = ["set -e", "mount -t debugfs none /sys/kernel/debug", "churn 2 1 >/dev/null"]
    for count, vcpus, setting in points:
        lines += [f"echo {setting.ceiling} >{CEILING}", READ_COUNTERS,
                  f"taskset {2 ** vcpus - 1} churn {count} {TIMED_MS if timed else MODELLED_MS}"]
    switched = any(setting.policy for _, setting in cases)
    answers = [monitor(f"tlb-flush {setting.policy or 'auto'}") + b"\n"
               for _, _, setting in points if switched]
    boot = bench.boot(["linux"], [],
                      [f"type={kind}", f"vcpus={CPUS}", f"extra={workloads.CMDLINE}"],
                      Contents("\n".join(lines), copies=[workload("churn")]),
                      bench.machine(CPUS) if timed else bench.modelled(CPUS),
                      dialogue=Dialogue(answers=answers, counters=False))
    marks = [] if timed else [mark["cycles"] for mark in boot.model_marks()[2:]]
    reports = boot.find(r"churn (\d+) (\d+)")
    for count, (vcpus, setting) in product(threads, cases):
        index = points.index((count, vcpus, setting))
        line = reports[index]
        spent = int(line[2]) if timed else marks[2 * index + 1] - marks[2 * index]
        yield (RATE if timed else MODEL_RATE).sample(1e9 * int(line[1]) / spent, threads=count,
                                                     vCPUs=vcpus, flushing=str(setting))


def trials(setup: Setup) -> Iterator[Trial]:
    threads = QUICK_THREADS if setup.quick else THREADS
    ceilings = list(product([1] if setup.quick else [1, CPUS], [BY_PAGES, IN_FULL]))
    policies = [] if "tlb-flush" in setup.varied else [(1, setting) for setting in OTHER_POLICIES]
    runs = [("pv", "timed", ceilings + policies), ("pv", "modelled", ceilings + policies),
            ("pvh", "timed", ceilings[2:])]  # It flushes unseen by the hypervisor and the model.
    for kind, run, cases in runs[:1] if setup.quick else runs:
        yield Trial({"part": "published", "type": kind, "run": run},
                    partial(measure, kind, cases, threads, run == "timed"), steady=run != "timed")


def _gorman(*columns: str) -> dict[str, dict[Label, float]]:
    return {name: {int(row["threads"]): float(row[column]) for row in published.table("tlb")}
            for name, column in zip(("3.13-rc3", "3.4.69", "patched"), columns)}


MEANS = _gorman("linux_3.13", "linux_3.4", "patched")
GORMAN = Published("ebizzy on bare Linux", published.CREDITS["tlb"], "records a second", "threads",
                   MEANS, _gorman("stdev_3.13", "stdev_3.4", "stdev_patched"))
GAINS = Published("ebizzy on bare Linux", published.CREDITS["tlb"], "ratio to 3.13-rc3", "threads",
                  {"patched": {threads: rate / MEANS["3.13-rc3"][threads]
                               for threads, rate in MEANS["patched"].items()}})


def _found(shown: Shown) -> str:
    panels = {"Modelled, as PV on one vCPU": ("modelled", "pv", 1),
              "Timed, as PV on one": ("timed", "pv", 1),
              "Modelled, as PV on two": ("modelled", "pv", 2),
              "Timed, as PV on two": ("timed", "pv", 2),
              "Timed, as PVH on two": ("timed", "pvh", 2)}
    gains = {name: shown["churn-gain"]["run: {}, type: {}, vCPUs: {}".format(*panel)][str(IN_FULL)]
             [GEOMETRIC_MEAN] for name, panel in panels.items()}
    return " ".join([
        "We give the throughput with full flushes, as a ratio over all numbers of threads.",
        *(f"{name}: {cell(gain)}. {verdict}." for (name, gain), verdict
          in zip(gains.items(), findings.verdicts(list(gains.values()), True))),
        "His kernel ran on hardware, where a page's flush is one instruction. As PV it is a "
        "hypercall, and once a second vCPU has run the program, Linux asks for a full flush "
        "whatever its ceiling. So Thimble's policies only ever see one page or everything."])


by_threads = partial(View, metric=MODEL_RATE, beside=RATE, x="threads", series="flushing",
                     panels=["run", "type", "vCPUs"], series_as_rows=True)

EXPERIMENT = Experiment(
    "Linux's ceiling and Thimble's policies, under threads that keep unmapping", trials,
    opening=Opening("Gorman found that flushing in full, in place of page by page, made ebizzy 6% "
                    "to 18% faster, at every number of threads from 1 to 32.", _found),
    note=f"`churn` does what ebizzy does, in Linux on {CPUS} CPUs. `Linux N` is Linux's own "
         f"ceiling in pages. At {HIGH_CEILING} a record goes page by page, as before his change, "
         f"and at the default of {USUAL_CEILING} in full. Thimble's policy is `auto` unless named.",
    main=["churn-gain"],
    views=[
        by_threads("churn-gain", "Throughput against flushing by pages (higher is better)",
                   plot=Plot.LINES, log_x=True, baseline=str(BY_PAGES), published=[GAINS]),
        by_threads("churn", "Throughput (higher is better)", plot=Plot.LINES, log_x=True,
                   published=[GORMAN]),
    ])
