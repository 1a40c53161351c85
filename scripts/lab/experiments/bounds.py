"""How long a request keeps a CPU from the scheduler, and what a storm costs.

See docs/inside/bounds.md.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import median
from typing import NamedTuple

from launcher.relay import QUIT_COMMAND

from ..bench import Bench, Boot, Dialogue
from ..experiment import Experiment, Kind, Metric, Plot, Sample, Setup, Trial, View, combined
from ..replay import figures

MODES = ["on", "off", "classic", "naive"]
START_MS = 5000  # by when every guest is ready
TURN_MS = 120  # for one copy of `heavy`
NEIGHBOUR_SLEEP_US = 3000
FINISH = Dialogue("finished", [QUIT_COMMAND])

HELD = Metric("held", "instructions", Kind.COUNT)
LENGTH = Metric("length", "instructions", Kind.COUNT)
SHARE = Metric("share", "% of the CPU", Kind.COUNT)
DELAY = Metric("delay", "microseconds", Kind.COUNT)


class Stage(NamedTuple):
    name: str
    begin: int
    end: int


def stages(boot: Boot, guest: str) -> list[Stage]:
    marks = [line.split(maxsplit=2) for line in boot.by_guest.get(guest, [])
             if line.startswith(("begin ", "end "))]
    if not marks or [mark[0] for mark in marks] != ["begin", "end"] * (len(marks) // 2):
        raise boot.failure(f"{guest} did not finish all that it began")
    return [Stage(begin[2], int(begin[1]), int(end[1]))
            for begin, end in zip(marks[::2], marks[1::2])]


def longest_sleeps(boot: Boot, stage: Stage) -> list[float]:
    """One for each of the ticker's windows that touch the stage."""
    windows = [figures(line) for line in boot.by_guest["ticker"]]
    if not windows[0]["from"] <= stage.begin <= stage.end < windows[-1]["to"]:
        raise boot.failure(f"the ticker missed some of the stage called {stage.name}")
    return [window["longest"] for window in windows
            if window["from"] <= stage.end and stage.begin < window["to"]]


def share_of_hog(boot: Boot, stage: Stage) -> float:
    """Between its first and last reports in the stage."""
    first, *_, last = (report for report in map(figures, boot.by_guest["hog"])
                       if stage.begin <= report["time"] <= stage.end)
    return 100 * (last["work"] - first["work"]) / (last["time"] - first["time"])


def requests(modes: Sequence[str], sleep_us: int, bench: Bench) -> Iterator[Sample]:
    """The guests take turns in one boot. `bulky` comes last, in the first mode."""
    turns = [(f"heavy-{n}" if modes[1:] else "heavy", mode) for n, mode in enumerate(modes, 1)]
    turns.append(("bulky", modes[0]))
    sets = ["on_crash=restart", "on_reboot=restart", "ticker.cpu_weight=65535",
            f"ticker.extra=from_ms={START_MS} sleep_us={sleep_us}"]
    for turn, (guest, mode) in enumerate(turns):
        sets += [f"{guest}.xpti={mode}", f"{guest}.extra=from_ms={START_MS + turn * TURN_MS}"]
    boot = bench.boot(["ticker", f"heavy:{len(modes)}" if modes[1:] else "heavy", "bulky"],
                      ["sched_ratelimit_us=0", "tlb-flush=range"], sets,
                      machine=bench.machine(1, icount=True), dialogue=FINISH)
    for guest, mode in turns:
        for stage in stages(boot, guest):
            yield HELD.sample(max(longest_sleeps(boot, stage)), request=stage.name, xpti=mode)
            yield LENGTH.sample(stage.end - stage.begin, request=stage.name, xpti=mode)


def storms(stage_ms: int, bench: Bench) -> Iterator[Sample]:
    sets = [f"storm.extra=from_ms=100 stage_ms={stage_ms} window_ms=10", "hog.extra=report_ms=2",
            f"ticker.extra=from_ms=50 window_ms=10 sleep_us={NEIGHBOUR_SLEEP_US}"]
    boot = bench.boot(["storm", "hog", "ticker"], sets=sets, machine=bench.machine(1, icount=True),
                      dialogue=FINISH)
    for stage in stages(boot, "storm"):
        yield SHARE.sample(share_of_hog(boot, stage), storm=stage.name, neighbour="hog")
        delays = [sleep / 1000 - NEIGHBOUR_SLEEP_US for sleep in longest_sleeps(boot, stage)]
        yield DELAY.sample(median(delays), storm=stage.name, window="median")
        yield DELAY.sample(max(delays), storm=stage.name, window="worst")


def request_trials(setup: Setup) -> Iterator[Trial]:
    for mode in MODES[:1] if setup.quick else MODES:
        yield Trial({"part": "requests", "xpti": mode},
                    partial(requests, [mode], 100 if setup.quick else 10), once=True, steady=True)


def storm_trials(setup: Setup) -> Iterator[Trial]:
    yield Trial({"part": "storms"}, partial(storms, 25 if setup.quick else 300), once=True)


EXPERIMENT = combined("the longest that a request holds a CPU, and what storms cost others", {
    "requests": Experiment("the longest that a request holds a CPU", request_trials, [
        View("held", "The longest that a request keeps the CPU from the scheduler", HELD,
             "request", "xpti", plot=Plot.NONE,
             note="An upper bound: the ticker's own sleep and two switches are included."),
        View("length", "The whole request", LENGTH, "request", "xpti", plot=Plot.NONE,
             note="The ticker's turns are included."),
    ], repeats=1),
    "storms": Experiment("what a storm costs its neighbours", storm_trials, [
        View("share", "A busy neighbour's share", SHARE, "storm", "neighbour",
             note="Its due is a third. Spinning is no storm, and is there to compare with."),
        View("delay", "A sleeping neighbour's longest wake-up delay in 10 ms", DELAY, "storm",
             "window"),
    ], repeats=1, main=["share", "delay"]),
})
