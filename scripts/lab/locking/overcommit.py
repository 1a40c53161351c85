"""Three locks under two loads, from half as many vCPUs as CPUs to four times as many."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

from ..bench import Bench
from ..experiment import Experiment, Plot, Sample, Setup, Trial, View
from . import windows
from .windows import CPUS, EVENTS, FAIRNESS, LOCKS, LONGEST_WAIT, THROUGHPUT

LEVELS = [0.5, 1, 1.5, 2, 3, 4]
PLAIN = LOCKS["ticket"]
UNHASTENED = "PV ticket, prompt-kick=off"
EQUAL, WIDE = "several equal", "one wide"

Measure = Callable[[Sequence[str], float, bool, Bench], Iterator[Sample]]


def shape(guests: str, level: float) -> tuple[int, int]:
    """How many guests, and the vCPUs of each."""
    total = round(level * CPUS)
    vcpus = total if guests == WIDE else CPUS if total % CPUS == 0 else CPUS // 2
    return total // vcpus, vcpus


def measure(guests: Sequence[str], level: float, quick: bool, bench: Bench) -> Iterator[Sample]:
    """The option needs a boot of its own. The other locks never kick, so it is nothing to them."""
    run = partial(windows.run, bench, *shape(guests[0], level), quick)
    found = [*run("lock=ticket,pv,tas"),
             *(each._replace(lock=UNHASTENED) for each in run("lock=pv", ["prompt-kick=off"]))]
    for window, name in product(found, guests):
        yield from window.samples(guests=name)


def trials_of(part: str, how: Measure, levels: Sequence[float], setup: Setup) -> Iterator[Trial]:
    for level in levels[-1:] if setup.quick else levels:
        alike = shape(EQUAL, level) == shape(WIDE, level)
        for guests in [[EQUAL, WIDE]] if alike else [[EQUAL], [WIDE]]:
            yield Trial({"part": part, "overcommit": f"{level}x", "guests": guests[0]},
                        partial(how, guests, level, setup.quick))


def trials(setup: Setup) -> Iterator[Trial]:
    return trials_of("overcommit", measure, LEVELS, setup)


by_lock = partial(View, x="overcommit", series="lock", panels=["guests", "load"],
                  where={"part": "overcommit"}, series_as_rows=True)

EXPERIMENT = Experiment("three locks from 0.5x to 4x overcommit", trials, views=[
    by_lock("throughput", "Throughput (higher is better)", THROUGHPUT,
            note=f"{CPUS} CPUs. Equal guests have {CPUS} vCPUs each, or {CPUS // 2} at 0.5x and "
                 "1.5x. A guest with one vCPU never finds a lock taken."),
    by_lock("gain", "Throughput against the plain ticket lock's", THROUGHPUT, log_y=True,
            baseline=PLAIN),
    by_lock("fairness", "Fairness (1 is even)", FAIRNESS),
    by_lock("longest-wait", "The longest wait for a lock", LONGEST_WAIT, log_y=True),
    *(by_lock(name, f"Waits, kicks and directed yields: {lock}", EVENTS, series="event",
              where={"part": "overcommit", "lock": lock}, plot=Plot.NONE)
      for name, lock in (("events", LOCKS["pv"]), ("events-off", UNHASTENED))),
], main=["gain"])
