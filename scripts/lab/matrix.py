"""Running an experiment's trials."""

from __future__ import annotations

import math
import random
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from itertools import chain, count
from typing import Union

from launcher import status
from launcher.host import printable
from launcher.status import Failure

from . import host_load, side_by_side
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


Outcome = Union[list[Record], Skip, Failure]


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
    bar = import_module("tqdm").tqdm(desc=name, total=len(left), leave=False, disable=None,
                                     mininterval=0, miniters=1, dynamic_ncols=True, bar_format=BAR)
    numbers = count(1)

    def jobs(steady: bool) -> Iterator[tuple[int, Callable[[], Outcome]]]:
        for place, step in left.items():
            if step.trial.steady == steady and str(step) not in failures:
                bar.set_postfix_str(printable(step))
                if bar.disable:  # There is no terminal, and a log gets a line for each step.
                    print(f"{name} {next(numbers)}/{len(left)} {printable(step)}", file=sys.stderr,
                          flush=True)
                yield place, partial(_outcome, step, setup, assume_yes, results)

    with bar, closing(side_by_side.outcomes(jobs(steady=True))) as at_once:
        for place, outcome in chain(at_once, ((place, job()) for place, job in jobs(steady=False))):
            step = str(left[place])
            if isinstance(outcome, Skip):
                failures[step] = Failure(f"{step} could not be measured: {outcome}",
                                         status.GUEST_FAILED)
                results.skipped[step] = str(outcome)
            elif isinstance(outcome, Failure):
                failures[step] = as_failure(outcome, step)
                results.failed[step] = str(outcome)
            else:
                results.taken[place] = outcome
            keep(results)
            bar.update()
    return next(iter(failures.values()), None)


def _outcome(step: Step, setup: Setup, assume_yes: bool, results: Results) -> Outcome:
    try:
        if step.trial.steady:
            return _take(step, setup, assume_yes)
        return _take_undisturbed(step, setup, assume_yes, results)
    except Skip as reason:
        return reason
    except Exception as error:
        return as_failure(error)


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
