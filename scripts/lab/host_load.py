"""What else the host did during a trial (proc_stat(5)), and how fast it was."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import NamedTuple

MOST_LOAD, MOST_STOLEN = 0.1, 0.05
# The accounts are kept in ticks, of which a shorter trial has too few to be judged.
SHORTEST_SECONDS = 1
REFERENCE_STEPS = 100_000


class Reading(NamedTuple):
    """In seconds, added up over the CPUs."""
    total: float
    others: float
    stolen: float


class Load(NamedTuple):
    """The first two are shares of all the host's CPUs."""
    others: float = 0  # used by programs that the lab did not start
    stolen: float = 0  # taken by a hypervisor under the host
    speed: float = 0  # of the host at fixed work, just after a timed trial; see speed()

    def disturbs(self) -> bool:
        return self.others > MOST_LOAD or self.stolen > MOST_STOLEN

    def __str__(self) -> str:
        return f"other programs had {self.others:.0%} of the host, and {self.stolen:.0%} was stolen"


def read() -> Reading:
    """A program that we start counts as ours once it has ended, as all have between trials."""
    user, nice, system, idle, waiting, hard, soft, stolen = (
        int(ticks) / os.sysconf("SC_CLK_TCK")
        for ticks in Path("/proc/stat").read_text().split()[1:9])
    busy = user + nice + system + hard + soft
    return Reading(busy + idle + waiting + stolen, busy - sum(os.times()[:4]), stolen)


def since(start: Reading) -> Load:
    total, others, stolen = (now - then for now, then in zip(read(), start))
    if total < SHORTEST_SECONDS * (os.cpu_count() or 1):
        return Load()
    return Load(round(max(0, others) / total, 3), round(stolen / total, 3))


def speed() -> float:
    """Million steps a second. A neighbour on the same core or cache shows in no account but this.

    Like an emulator, the work branches a lot, and looks things up in tables of some megabytes.
    """
    start = time.perf_counter()
    table = {str(step * 7919): step for step in range(REFERENCE_STEPS)}
    sum(table[key] for key in sorted(table))
    return round(REFERENCE_STEPS / (time.perf_counter() - start) / 1e6, 3)
