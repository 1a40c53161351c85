"""Three busy guests on one CPU: what each gets, against its weight and its cap."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from launcher.initramfs import Contents
from launcher.stats import total

from .. import workloads
from ..bench import Bench, workload
from ..experiment import Experiment, Kind, Metric, Plot, Sample, Setup, Trial, View
from . import phases
from .phases import Outcome, Phase
from .simulator import simulate


class Terms(NamedTuple):
    weight: int
    cap: int
    due: float  # per cent of the CPU, like every share here


class Share(NamedTuple):
    case: str
    terms: Terms
    run: float  # by the hypervisor's counters
    wait: float
    work: float  # by the guest's own account
    steal: float


CASES = {
    "weights": [Terms(256, 0, 100 / 7), Terms(512, 0, 200 / 7), Terms(1024, 0, 400 / 7)],
    "caps": [Terms(256, 10, 10), Terms(256, 20, 20), Terms(256, 40, 40)],
    "both": [Terms(256, 0, 80 / 3), Terms(512, 0, 160 / 3), Terms(1024, 20, 20)],
}
GUESTS = 3
SECONDS, QUICK_SECONDS = 10, 2
START_MS = {"hog": 100, "linux": 15000}  # A boot of Linux takes some 3,000 ms of the CPU.
SETTLE_MS = 200

SHARE = Metric("share", "% of the CPU", Kind.COUNT)
MODEL_SHARE = Metric("model_share", "% of the CPU", Kind.MODEL)
ERROR = Metric("share_error", "% above the due share", Kind.COUNT)
MODEL_ERROR = Metric("model_share_error", "% above the due share", Kind.MODEL)
WAIT = Metric("wait", "% of the time", Kind.COUNT)


def measure(bench: Bench, guest: str, seconds: int) -> list[Share]:
    """Every case in one boot. `guest` is `hog` or `linux`."""
    names = [f"{guest}-{number + 1}" for number in range(GUESTS)]
    plan = [Phase(f"+{START_MS[guest]}")]
    for case in CASES.values():
        commands = [f"sched-credit2 -d {name} -w {terms.weight} -c {terms.cap}"
                    for name, terms in zip(names, case)]
        plan += [Phase(f"+{SETTLE_MS}", commands), Phase(f"+{1000 * seconds}")]
    linux = guest == "linux"
    boot = bench.boot([phases.PACER, f"{guest}:{GUESTS}"],
                      sets=[f"{guest}.extra={workloads.CMDLINE if linux else 'report_ms=100'}"],
                      linux=Contents("tally", [], [workload("tally")]) if linux else Contents(),
                      machine=bench.machine(1, icount=True), dialogue=phases.dialogue(plan))
    return [_share(case, terms, name, outcome)
            for case, outcome in zip(CASES, phases.outcomes(boot)[2::2])
            for name, terms in zip(names, CASES[case])]


def _share(case: str, terms: Terms, name: str, outcome: Outcome) -> Share:
    counters = outcome.counters
    elapsed = total([counters.of_guests(), *counters.idle, counters.service])["run_ns"]
    [own] = counters.guests[name]
    return Share(case, terms, 100 * own["run_ns"] / elapsed, 100 * own["wait_ns"] / elapsed,
                 100 * outcome.rate(name, "work"), 100 * outcome.rate(name, "steal"))


def _label(case: str, terms: Terms) -> str:
    words = [f"weight {terms.weight}"] if case != "caps" else []
    words += [f"cap {terms.cap}"] if terms.cap else []
    return f"{case}: {', '.join(words)}"


def _against_due(share: Metric, error: Metric, label: str, due: float,
                 found: dict[str, float]) -> Iterator[Sample]:
    yield share.sample(due, guest=label, figure="due")
    for figure, value in found.items():
        yield share.sample(value, guest=label, figure=figure)
        yield error.sample(100 * (value / due - 1), guest=label, figure=figure)


def booted(guest: str, seconds: int, bench: Bench) -> Iterator[Sample]:
    for share in measure(bench, guest, seconds):
        label = _label(share.case, share.terms)
        yield from _against_due(SHARE, ERROR, label, share.terms.due,
                                {"run_ns": share.run, "the guest's own count": share.work})
        yield WAIT.sample(share.wait, guest=label, figure="wait_ns")
        yield WAIT.sample(share.steal, guest=label, figure="the guest's steal time")


def simulated(seconds: int, bench: Bench) -> Iterator[Sample]:
    for case, all_terms in CASES.items():
        guests = {f"hog-{number}": {"cpu_weight": terms.weight, "cap": terms.cap}
                  for number, terms in enumerate(all_terms)}
        for terms, guest in zip(all_terms, simulate(bench, "1x1x1", seconds, [], guests).values()):
            yield from _against_due(MODEL_SHARE, MODEL_ERROR, _label(case, terms), terms.due,
                                    {"run_ns": guest["share"]})


def trials(setup: Setup) -> Iterator[Trial]:
    seconds = QUICK_SECONDS if setup.quick else SECONDS
    for guest in ["hog"] if setup.quick else ["hog", "linux"]:
        yield Trial({"part": "shares", "run": f"booted {guest}"}, partial(booted, guest, seconds),
                    once=guest != "linux", steady=True)
    yield Trial({"part": "shares", "run": "simulated"}, partial(simulated, seconds), once=True)


by_guest = partial(View, x="guest", series="figure", panels=["run"])

EXPERIMENT = Experiment("shares against weights and caps", trials, repeats=3, views=[
    by_guest("shares", "Shares of one CPU", SHARE, beside=MODEL_SHARE,
             note="Three busy guests at a time, by default under Credit2. A guest's own count is "
                  "of the instructions in its loop, so it leaves out its kernel and the "
                  "hypervisor."),
    by_guest("share-errors", "Distance from the due share", ERROR, beside=MODEL_ERROR,
             plot=Plot.NONE),
    by_guest("steal", "Time spent waiting for the CPU", WAIT,
             where={"run": "booted linux"}, note="Linux's figure is from /proc/stat."),
], main=["share-errors", "steal"])
