"""An exercise's steps, as its handout gives them, and the mark that they add up to."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from launcher.status import Failure

from .exercise import Exercise, Outcome
from .tree import TOP

FULL_MARK = 100
GROUNDWORK = 0  # the step of a check that no step lists: every point depends on it

HEADING = re.compile(r"Step +\d+: *(.+?) *\((\d+) +points?\)", re.I)
CHECK = re.compile(r"^ *[-*] +Check: *(.+)$", re.M | re.I)


@dataclass(frozen=True)
class Step:
    number: int
    title: str
    points: int
    checks: list[str]

    def earned(self, outcomes: Sequence[Outcome]) -> int:
        needed = [outcome for outcome in outcomes if outcome.step in (GROUNDWORK, self.number)]
        return self.points if all(outcome.passed for outcome in needed) else 0


def mark(steps: Sequence[Step], outcomes: Sequence[Outcome]) -> int:
    return sum(step.earned(outcomes) for step in steps)


def steps_of(exercise: Exercise) -> list[Step]:
    try:
        return parse((TOP / exercise.handout).read_text("utf-8-sig", "replace"), exercise.title)
    except (OSError, ValueError) as problem:
        raise Failure(f"{exercise.handout}: {problem}") from None


def parse(handout: str, title: str) -> list[Step]:
    """One without steps is all one step."""
    steps: list[Step] = []
    for section in re.split(r"^## +", handout, flags=re.M)[1:]:
        line = " ".join(section.partition("\n")[0].split())
        checks = [" ".join(check.split()) for check in CHECK.findall(section)]
        heading = HEADING.fullmatch(line)
        if heading and checks:
            steps.append(Step(len(steps) + 1, heading[1], int(heading[2]), checks))
        elif heading or checks:
            raise ValueError(f'"{line}": a step has a heading like "## Step 1: Title (25 points)", '
                             'and lines like "- Check: its name"')
    total = sum(step.points for step in steps)
    if steps and total != FULL_MARK:
        raise ValueError(f"the steps' points add up to {total}, not {FULL_MARK}")
    return steps or [Step(1, title, FULL_MARK, [])]


def numbers(exercise: Exercise, steps: Sequence[Step], names: Sequence[str]) -> dict[str, int]:
    """The step of each check."""
    listed = [name for step in steps for name in step.checks]
    for name in listed:
        if name not in names or listed.count(name) > 1:
            raise Failure(f'{exercise.handout}: "{name}" '
                          + ("is listed twice" if name in names else "is not one of the checks"))
    return (dict.fromkeys(names, GROUNDWORK)
            | {name: step.number for step in steps for name in step.checks})
