"""The checks of the flush exercise: safety, in C, and then what `auto` costs in the replay."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from functools import partial

from launcher.host import output_of

from .exercise import Check, Wrong
from .host_checks import host_checks
from .verdict import Programs

MOST_REGRET = 8  # per cent

SETTINGS = {
    "with one INVLPG a page": ["xpti=on", "pcid=off"],
    "with two INVPCIDs a page": ["xpti=on", "pcid-spaces=off"],
    "with four INVPCIDs a page": ["xpti=classic"],
}


def checks(programs: Programs) -> Iterator[Check]:
    yield from host_checks("flush", programs)
    recordings = output_of(sys.executable, programs.tree / "exercises/flush/recordings.py")
    for words, options in SETTINGS.items():
        yield (f"auto chooses well {words} ({' '.join(options)})",
               partial(_compare, programs, recordings, options))


def _cycles(programs: Programs, recordings: str, options: list[str],
            policy: str) -> dict[str, float]:
    verdict = programs.verdict("results-flush", *options, f"tlb-flush={policy}", stdin=recordings,
                               sanitized=True)
    points = re.findall(r"^(threads=\d+ pages=\d+) cycles=([\d.]+)", verdict, re.M)
    if len(points) != recordings.count("recording "):
        raise Wrong("the replay ended before it gave its results")
    return {label: float(cycles) for label, cycles in points}


def _compare(programs: Programs, recordings: str, options: list[str]) -> None:
    cycles = {policy: _cycles(programs, recordings, options, policy)
              for policy in ("auto", "full", "range")}
    regrets = []
    for point, spent in cycles["auto"].items():
        least, better = min((cycles[policy][point], policy) for policy in ("full", "range"))
        regrets.append((100 * (spent / least - 1), point, better))
    faults = [f"{point}: {regret:.0f}% dearer than tlb-flush={better}"
              for regret, point, better in sorted(regrets, reverse=True) if regret > MOST_REGRET]
    if faults:
        raise Wrong("\n".join([f"{len(faults)} of {len(regrets)} points; the worst:", *faults[:3]]))
