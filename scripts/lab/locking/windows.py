"""Boots copies of the `locks` guest, and adds up what they did in each window."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..bench import Bench
from ..experiment import Kind, Label, Metric, Sample, Skip
from ..replay import Figures, figures

# Emulated CPUs that share a core of the host would be overcommitted twice.
CPUS = max(2, min(8, len(os.sched_getaffinity(0))) // 2 * 2)
# Many short windows, so that a slow spell of the host falls on every lock alike.
WINDOW_MS = 100
ROUNDS, QUICK_ROUNDS = 3, 1
LOCKS = {"ticket": "plain ticket", "pv": "PV ticket", "tas": "test-and-set"}

THROUGHPUT = Metric("throughput", "thousand operations a second", Kind.TIME)
FAIRNESS = Metric("fairness", "operations of a guest's slowest vCPU over its fastest's", Kind.TIME)
LONGEST_WAIT = Metric("longest_wait", "milliseconds", Kind.TIME)
EVENTS = Metric("events", "events for each thousand operations", Kind.TIME)


class Window(NamedTuple):
    load: str
    lock: str  # as the tables name it
    threshold: int
    rounds: int
    reports: list[Figures]  # from each guest, for each round

    def total(self, name: str) -> float:
        return sum(report[name] for report in self.reports)

    def samples(self, events: Sequence[str] = ("waits", "kicks", "yields"),
                **labels: Label) -> Iterator[Sample]:
        labels.update(load=self.load, lock=self.lock)
        operations = self.total("operations")
        yield THROUGHPUT.sample(operations / (self.rounds * WINDOW_MS), **labels)
        yield FAIRNESS.sample(self.total("least") / self.total("most"), **labels)
        yield LONGEST_WAIT.sample(max(report["longest_wait"] for report in self.reports) / 1e6,
                                  **labels)
        for event in events:
            yield EVENTS.sample(1000 * self.total(event) / operations, event=event,
                                **labels)


def run(bench: Bench, copies: int, vcpus: int, quick: bool, parameters: str,
        options: Sequence[str] = (), sets: Sequence[str] = ()) -> list[Window]:
    """Without a `threshold` among the parameters each guest finds its own, which shows as 0."""
    rounds = QUICK_ROUNDS if quick else ROUNDS
    extra = f"extra=ms={WINDOW_MS} rounds={rounds} {parameters}"
    boot = bench.boot([f"locks:{copies}"], options, [f"vcpus={vcpus}", extra, *sets],
                      machine=bench.machine(CPUS))
    found: dict[tuple[str, str, int], list[Figures]] = {}
    for line in boot.find(r"load=(\w+) lock=(\w+) threshold=(\d+) (.*)"):
        key = line[1], line[2], int(line[3]) if "threshold=" in parameters else 0
        found.setdefault(key, []).append(figures(line[4]))
    if any(len(reports) != copies * rounds for reports in found.values()):
        raise boot.failure("a guest left out a window")
    if not all(any(report["operations"] for report in reports) for reports in found.values()):
        raise Skip("the guests missed all of a lock's windows; is the host busy?")
    return [Window(load, name, threshold, rounds, reports) for wanted, name in LOCKS.items()
            for (load, lock, threshold), reports in sorted(found.items()) if lock == wanted]
