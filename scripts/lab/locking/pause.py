"""PVH guests on KVM's interface: PV locks on and off, by pause-loop exits on and off."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from ..bench import Bench
from ..experiment import Experiment, Plot, Sample, Setup, Trial, View
from . import overcommit, windows
from .windows import EVENTS, LOCKS, THROUGHPUT

ON_KVM = ["type=pvh", "interface=kvm"]
EXITS = {"PLE": "ple_gap=128", "no PLE": "ple_gap=0"}
BASE = f"{LOCKS['ticket']}, PLE"  # as in the published results
LEVELS = [1, 2, 4]


def measure(guests: Sequence[str], level: float, quick: bool, bench: Bench) -> Iterator[Sample]:
    """The option needs a boot of its own, so the two follow each other."""
    copies, vcpus = overcommit.shape(guests[0], level)
    found = [window._replace(lock=f"{window.lock}, {name}") for name, option in EXITS.items()
             for window in windows.run(bench, copies, vcpus, quick, "lock=ticket,pv", [option],
                                       ON_KVM)]
    for window, name in product(found, guests):
        yield from window.samples(["waits", "kicks", "pause_exits", "yields"], guests=name)


def trials(setup: Setup) -> Iterator[Trial]:
    return overcommit.trials_of("pause", measure, LEVELS, setup)


by_lock = partial(View, x="overcommit", series="lock", panels=["guests", "load"],
                  where={"part": "pause"}, series_as_rows=True)

EXPERIMENT = Experiment("KVM's kick and pause-loop exits, on and off", trials, views=[
    by_lock("pause-throughput", "PVH guests: throughput (higher is better)", THROUGHPUT,
            note="The same guests as PVH, on KVM's interface. TCG has no pause filter, so there "
                 "every PAUSE exits under `ple_gap=128`, and none by default."),
    by_lock("pause-gain", "PVH guests: throughput against the plain lock's with pause-loop exits",
            THROUGHPUT, log_y=True, baseline=BASE),
    *(by_lock(f"pause-events-{name}", f"PVH guests: waits, kicks and yields: {lock}", EVENTS,
              series="event", where={"part": "pause", "lock": lock}, plot=Plot.NONE)
      for name, lock in (("plain", BASE), ("pv", f"{LOCKS['pv']}, PLE"))),
], main=[])  # No emulator has a pause filter, so its figures say nothing of hardware.
