"""`grade`: builds and runs a student's code for one exercise, or a whole class's."""

from __future__ import annotations

import json
import os
import sys
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from grader import answers, grading, marks, sandbox, steps, workshop
from grader.catalogue import EXERCISES
from grader.exercise import Exercise, Outcome, Wrong
from grader.sandbox import Sandbox
from grader.steps import FULL_MARK, Step
from launcher import build, packages, status
from launcher.host import ROOT, printable, require_checkout, say
from launcher.status import Failure

HELP = "grade an exercise, or list the exercises"
VERSION = 1


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = ("The status is 0 for a pass, 1 for a fail, and 2 if there is no grade. "
                     "With --class it is 0 if everyone has a mark.")
    add = parser.add_argument
    add("exercise", nargs="?", metavar="EXERCISE", help="without one, list them")
    add("--json", action="store_true", help="print JSON")
    add("--tree", type=Path, metavar="DIR", help="grade the work in DIR with this tree's checks")
    add("--class", type=Path, metavar="DIR", dest="submissions",
        help="grade each folder in DIR, and print the marks as CSV")
    add("--answer", metavar="NAME", help="grade `solution`, or one of the wrong answers")
    add("--no-sandbox", action="store_true", help="run the work unconfined, with all your rights")


def main(given: Namespace) -> int:
    _check_usage(given)
    if not given.exercise:
        _list(given.json)
        return status.OK
    if not given.tree and not given.submissions:
        require_checkout("grade without --tree or --class")
    packages.require(workshop.PACKAGES, given.yes)
    exercise = EXERCISES[given.exercise]
    grade = _grade_class if given.submissions else _grade_one
    return grade(exercise, steps.steps_of(exercise), given)


def _check_usage(given: Namespace) -> None:
    sources = [source for source in (given.tree, given.submissions, given.answer) if source]
    if given.extra:
        raise Failure("grade takes nothing after --")
    if given.exercise not in EXERCISES and (given.exercise or sources):
        raise Failure(f"name one of the exercises: {', '.join(EXERCISES)}")
    if len(sources) > 1:
        raise Failure("give only one of --tree, --class and --answer")
    if given.submissions and given.json:
        raise Failure("--class prints CSV; for one student's JSON, give --tree")
    for folder in (given.tree, given.submissions):
        if folder and not folder.is_dir():
            raise Failure(f"{folder} is not a folder")


def _grade_one(exercise: Exercise, plan: list[Step], given: Namespace) -> int:
    outcomes: list[Outcome] = []
    for outcome in _outcomes(exercise, plan, given.tree or ROOT, given):
        if not given.json:
            _show(outcome, plan, outcomes[-1].step if outcomes else steps.GROUNDWORK)
        outcomes.append(outcome)
    failed = sum(not outcome.passed for outcome in outcomes)
    mark = steps.mark(plan, outcomes)
    if given.json:
        _dump(exercise=exercise.name, passed=not failed, mark=mark, out_of=FULL_MARK,
              steps=[dict(_describe(step), earned=step.earned(outcomes)) for step in plan],
              checks=list(map(asdict, outcomes)))
    else:
        print(f"\nmark: {mark} of {FULL_MARK} "
              f"({' + '.join(str(step.earned(outcomes)) for step in plan)})")
        print(f"{exercise.name}: " + (f"failed {failed} of {len(outcomes)}; see {exercise.handout}"
                                      if failed else "passed"))
    return status.GUEST_FAILED if failed else status.OK


def _grade_class(exercise: Exercise, plan: list[Step], given: Namespace) -> int:
    entries = marks.entries(given.submissions)
    folders = [path for path in entries if os.path.isdir(path) or path.is_symlink()]
    if (given.submissions / "scripts/thimble").exists() or not folders:
        raise Failure(f"{given.submissions} should hold a folder for each student; "
                      "unpack any archives, or grade one submission with --tree")
    for path in entries:
        if path not in folders:
            say(f"left out, since it is not a folder: {printable(path.name)}")
    if not given.no_sandbox:
        _sandbox(given.submissions.resolve(), given)  # without one, nobody has a grade
    rows = []
    for folder in folders:
        try:
            rows.append(marks.Row(folder.name, list(_outcomes(exercise, plan, folder, given))))
        except Exception as problem:  # whatever one submission leads to, it costs no other
            rows.append(marks.Row(folder.name, [], str(problem) or repr(problem)))
        result = rows[-1].trouble or steps.mark(plan, rows[-1].outcomes)
        say(printable(f"{len(rows)} of {len(folders)}: {folder.name}: {result}"))
    sys.stdout.buffer.write(marks.table(exercise, plan, rows))
    if ungraded := sum(bool(row.trouble) for row in rows):
        raise Failure(f"{ungraded} of {len(rows)} have no mark; the notes say why")
    return status.OK


def _outcomes(exercise: Exercise, plan: list[Step], folder: Path,
              given: Namespace) -> Iterable[Outcome]:
    try:
        work = (answers.work(exercise, given.answer) if given.answer
                else grading.work_in(folder, exercise))
    except Wrong as wrong:
        return [Outcome("the work is there", False, str(wrong))]
    return grading.grade(exercise, plan, work,
                         None if given.no_sandbox else _sandbox(folder.resolve(), given))


def _sandbox(submission: Path, given: Namespace) -> Sandbox | None:
    """One's own work may do without, since it is no more dangerous than the rest of the tree."""
    foreign = submission != ROOT
    if foreign:
        try:
            packages.require([sandbox.PACKAGE], given.yes)
        except Failure as failure:
            raise _refusal(str(failure)) from None
    box = Sandbox([ROOT, Path(os.path.expanduser("~")), build.folder(), workshop.folder(),
                   submission, *([submission.parent] if foreign else [])])
    fault = box.fault(workshop.tools())
    if fault and foreign:
        raise _refusal(fault)
    if fault:
        say(f"grading this tree's own work without a sandbox: {fault}")
    return None if fault else box


def _refusal(cause: str) -> Failure:
    return Failure(f"another tree is graded only in a sandbox, and there is none: {cause}\n"
                   "If you trust the work with all your rights, add --no-sandbox.")


def _show(outcome: Outcome, plan: list[Step], last_step: int) -> None:
    if outcome.step != last_step:
        step = plan[outcome.step - 1]
        print(f"\nStep {step.number}: {step.title} ({step.points} points)")
    print(f"{'pass' if outcome.passed else 'FAIL'}  {outcome.name}", flush=True)
    if outcome.message:
        print(textwrap.indent(outcome.message, " " * 8), flush=True)


def _list(as_json: bool) -> None:
    if as_json:
        _dump(exercises=[{"name": each.name, "title": each.title, "handout": each.handout,
                          "files": each.files, "steps": list(map(_describe, steps.steps_of(each)))}
                         for each in EXERCISES.values()])
        return
    for each in EXERCISES.values():
        print(f"{each.name:<11}{each.title}\n{'':<11}{each.handout}")


def _describe(step: Step) -> dict[str, object]:
    return {"number": step.number, "title": step.title, "points": step.points}


def _dump(**fields: object) -> None:
    print(json.dumps({"version": VERSION, **fields}, indent=2))
