"""The four published tables that the lab repeats, whole. The figures are their authors'.

The mail archive ran the columns of locks.csv together and dropped some digits. Each mean was
recovered and checked against its published gain. The gain at 2.5 is as printed.
"""

from __future__ import annotations

import csv
from pathlib import Path

CREDITS = {
    "xpti": "D. Faggioli, xen-devel, March 2018; hardware not stated",
    "tlb": "M. Gorman, linux-mm, December 2013; one Ivy Bridge machine",
    "sched": "D. Faggioli, xen-devel, August 2016; 15 runs, hardware not stated",
    "locks": "Raghavendra K T, kvm list, June 2013; 32-vCPU KVM guests on 32 cores",
}


def table(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(Path(__file__).with_name(f"{name}.csv").read_text().splitlines()))
