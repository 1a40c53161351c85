"""Running an experiment's trials."""

from __future__ import annotations

import math
import random
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module

from launcher import status
from launcher.host import printable
from launcher.status import Failure

from . import host_load
from .bench import Bench
from .experiment import Kind, Label, Metric, Setup, Skip, Trial
from .host_load import Load
from .vary import Variant

BAR = "{desc} |{bar:20}| {n}/{total}, {remaining} left{postfix}"
MOST_TAKES = 3  # of a timed trial that the host disturbs
FEWEST_STEADY = 3  # rounds


@dataclass(frozen=True)
class Step:
    trial: Trial
    variant: Variant
    repeat: int

    def __str__(self) -> str:
        return " ".join([", ".join(filter(None, map(str, self.trial.labels.values()))),
                         str(self.variant)]).rstrip()


@dataclass(frozen=True)
class Record:
    """A sample, with everything that is known of where it came from."""
    metric: Metric
    value: float
    labels: Mapping[str, Label]
    variant: str
    engine: str
    repeat: int
    exact: bool = False
    load: Load = Load()


@dataclass
class Results:
    taken: dict[int, list[Record]] = field(default_factory=dict)  # by place in the schedule
    skipped: dict[str, str] = field(default_factory=dict)  # why each such trial was
    failed: dict[str, str] = field(default_factory=dict)  # kept even if it passes when resumed
    disturbed: dict[str, str] = field(default_factory=dict)  # how, and what was done about it

    @property
    def records(self) -> list[Record]:
        return [record for place in sorted(self.taken) for record in self.taken[place]]


def schedule(trials: Sequence[Trial], variants: Sequence[Variant], repeats: int) -> list[Step]:
    """Repeats are interleaved, so that a slow spell of the host falls on every trial alike."""
    return [Step(trial, variant, repeat)
            for repeat in range(1, repeats + 1)
            for trial in trials if repeat <= _rounds(trial, repeats)
            for variant in (variants if trial.varies else [Variant()])]


def _rounds(trial: Trial, repeats: int) -> int:
    return 1 if trial.once else max(FEWEST_STEADY, repeats // 2) if trial.steady else repeats


def shuffled(steps: Sequence[Step]) -> list[int]:
    """Their places. Each round after the first has a new order, so no trial always follows one."""
    places = list(range(len(steps)))
    random.Random(0).shuffle(places)
    return sorted(places, key=lambda place: (steps[place].repeat,
                                             place if steps[place].repeat == 1 else 0))


def run(name: str, steps: Sequence[Step], setup: Setup, assume_yes: bool, results: Results,
        keep: Callable[[Results], None]) -> Failure | None:
    """Takes the steps that `results` lacks, and has each kept. Returns the first failure."""
    left = {place: steps[place] for place in shuffled(steps) if place not in results.taken}
    failures: dict[str, Failure] = {}
    results.skipped.clear()  # They are tried again.
    with import_module("tqdm").tqdm(left.items(), name, leave=False, disable=None, mininterval=0,
                                    miniters=1, dynamic_ncols=True, bar_format=BAR) as bar:
        for number, (place, step) in enumerate(bar, 1):
            bar.set_postfix_str(printable(step))
            if bar.disable:  # There is no terminal, and a log gets a line for each step.
                print(f"{name} {number}/{len(left)} {printable(step)}", file=sys.stderr, flush=True)
            if str(step) in failures:
                continue
            try:
                results.taken[place] = _take_undisturbed(step, setup, assume_yes, results)
            except Skip as reason:
                failures[str(step)] = Failure(f"{step} could not be measured: {reason}",
                                              status.GUEST_FAILED)
                results.skipped[str(step)] = str(reason)
            except Exception as error:
                failures[str(step)] = as_failure(error, str(step))
                results.failed[str(step)] = str(as_failure(error))
            keep(results)
    return next(iter(failures.values()), None)


def as_failure(error: Exception, where: str = "") -> Failure:
    """A mistake in an experiment's code fails that experiment, and shows its traceback."""
    prefix = f"{where}: " if where else ""
    if isinstance(error, Failure):
        return Failure(f"{prefix}{error}", error.status)
    if isinstance(error, OSError):
        return Failure(f"{prefix}{error}")
    lines = traceback.format_exception(type(error), error, error.__traceback__)
    return Failure(f"{prefix}{error!r}\n{''.join(lines).rstrip()}", status.GUEST_FAILED)


def _take_undisturbed(step: Step, setup: Setup, assume_yes: bool, results: Results) -> list[Record]:
    """Only the host's load decides which take is kept, never the figures."""
    takes: list[tuple[Load, list[Record]]] = []
    for number in range(1, MOST_TAKES + 1):
        start = host_load.read()
        try:
            records = _take(step, setup, assume_yes)
        except Skip:
            if number == MOST_TAKES or not host_load.since(start).disturbs():
                raise
            continue
        timed = any(record.metric.kind is Kind.TIME for record in records)
        takes.append((host_load.since(start)._replace(speed=host_load.speed() if timed else 0),
                      records))
        if setup.quick or not timed or not takes[-1][0].disturbs():
            break
    load, records = min(takes, key=lambda take: (take[0].disturbs(),
                                                 take[0].others + take[0].stolen))
    if number > 1 or (timed and load.disturbs()):
        results.disturbed[f"{step}, repeat {step.repeat}"] = (
            f"takes: {number}; in the one that is kept, {load}")
    return [replace(record, load=load) for record in records]


def _take(step: Step, setup: Setup, assume_yes: bool) -> list[Record]:
    """All of the step's samples, or none."""
    bench = Bench(setup.engine, step.variant, assume_yes, setup.timeout)
    records = [Record(sample.metric, sample.value, {**step.trial.labels, **sample.labels},
                      str(step.variant), bench.used, step.repeat, step.trial.once)
               for sample in step.trial.measure(bench)]
    if not records:
        raise Failure("it gave no figure", status.GUEST_FAILED)
    for record in records:
        if not math.isfinite(record.value):
            raise Failure(f"{record.metric.name} came out as {record.value}", status.GUEST_FAILED)
    return records
