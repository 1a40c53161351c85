"""The checks of the scheduling exercise: its scenarios, in the simulator."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial

from .exercise import Check, Wrong
from .verdict import Programs

TOLERANCE = 1.0  # in per cent of a CPU
MOST_SWITCHES = 1000  # in a second, on each CPU

# Each scenario, what it shows, and the shares due. The simulator checks its invariants in all.
SCENARIOS: list[tuple[str, str, dict[str, float]]] = [
    ("weights", "shares follow weights", {"light": 100 / 7, "medium": 200 / 7, "heavy": 400 / 7}),
    ("heavy", "large weights keep their ratio", {"large": 40, "larger": 60}),
    ("cpus", "shares hold across CPUs", {"pair": 100, "light": 25, "heavy": 75}),
    ("change", "a new weight takes effect", {"steady": 37.5, "promoted": 62.5}),
    ("yielder", "a vCPU pays only for the time that it ran", {"hog": 50, "yielder": 50}),
    ("sleeper", "a long sleep saves nothing up", {"hog": 75, "late": 25}),
    ("napper", "a short sleep forgives nothing", {"hog": 90, "napper": 10}),
    ("pinned", "hard affinity holds", {"left": 50, "right": 50, "mover": 100}),
    ("wakers", "no CPU idles while a vCPU waits", {}),
    ("late-waker", "a waker starts level with its own rivals",
     {"alone": 100, "hog": 62.5, "late": 37.5}),
]


def checks(programs: Programs) -> Iterator[Check]:
    for scenario, sentence, shares in SCENARIOS:
        yield f"{sentence} ({scenario}.sim)", partial(_simulate, programs, scenario, shares)


def _simulate(programs: Programs, scenario: str, due: dict[str, float]) -> None:
    verdict = programs.verdict("results-scheduler", "--json", "--option=sched=stride",
                               programs.tree / f"exercises/scheduler/{scenario}.sim",
                               sanitized=True)
    try:
        result = json.loads(verdict)
    except ValueError:
        raise Wrong("the simulator ended before it gave its results") from None
    if result["sched"] != "stride" or not result["checked"]:
        raise Wrong("the simulator did not run with the options that it was given")
    shares = {guest["name"]: guest["share"] for guest in result["guests"]}
    unfair = [f"{name} had {shares[name]:.1f}% of a CPU, and is due {share:.1f}%"
              for name, share in due.items() if abs(shares[name] - share) > TOLERANCE]
    if unfair:
        raise Wrong("\n".join(unfair))
    rate = result["machine"]["switches"] / result["machine"]["cpus"] / result["duration_ns"] * 1e9
    if scenario == "weights" and rate > MOST_SWITCHES:
        raise Wrong(f"{rate:.0f} switches a second among hogs; the most is {MOST_SWITCHES}")
