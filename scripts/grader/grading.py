"""
Grading. A student's files for the exercise are laid over a copy of this tree, which is built and
checked. So the checks, the build and the rest of the code are always this tree's.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from launcher.host import MIB, locked

from . import crash, marks, process, steps, workshop
from .exercise import Check, Endless, Exercise, Outcome, Wrong
from .sandbox import Sandbox
from .steps import Step

BUILDS = "it builds, for the hypervisor and for the host"
BUILD_NOISE = re.compile(r"^(\[\d+/\d+\]|-- |ninja:|FAILED: .*\n).*\n?", re.M)


def work_in(folder: Path, exercise: Exercise) -> dict[Path, bytes]:
    """Reads a student's files. One that is left out counts as unchanged."""
    work, top = {}, _top(folder, exercise)
    for name in exercise.files:
        path = _find(top, name)
        if not path:
            continue
        if not path.is_file() or not path.resolve().is_relative_to(folder.resolve()):
            raise Wrong(f"{name} is not a file within {folder}")
        if path.stat().st_size > MIB:
            raise Wrong(f"{name} is larger than 1 MiB")
        work[Path(name)] = path.read_bytes()
    if not work:
        raise Wrong(f"there is no {' or '.join(exercise.files)} in {folder}")
    return work


def _find(top: Path, name: str) -> Path | None:
    """In its folder, or handed in without that."""
    found = [path for path in (top / name, top / Path(name).name) if os.path.lexists(path)]
    return found[0] if found else None


def _top(folder: Path, exercise: Exercise) -> Path:
    """An archive often unpacks into a folder of its own."""
    def has_work(top: Path) -> bool:
        return any(_find(top, name) for name in exercise.files)

    if has_work(folder) or (folder / "scripts/thimble").exists():
        return folder
    inner = list(filter(has_work, marks.entries(folder)))
    if len(inner) > 1:
        raise Wrong(f"there is work in both {inner[0]} and {inner[1]}")
    return inner[0] if inner else folder


def grade(exercise: Exercise, plan: Sequence[Step], work: dict[Path, bytes],
          sandbox: Sandbox | None) -> Iterator[Outcome]:
    """In the order of the steps."""
    place = workshop.folder()
    with locked(place / ".lock"):
        try:
            checks = list(exercise.checks(workshop.Workshop(place, sandbox).make(exercise, work)))
        except Wrong as wrong:
            yield Outcome(BUILDS, False, _message(_errors(str(wrong)), exercise))
            return
        yield Outcome(BUILDS, True)
        numbers = steps.numbers(exercise, plan, [name for name, _ in checks])
        for step in sorted(set(numbers.values())):
            its_own = [check for check in checks if numbers[check[0]] == step]
            yield from _run(its_own, step, exercise)


def _errors(output: str) -> str:
    """From the first error on. With ccache, the compiler names files from the build's folders."""
    output = BUILD_NOISE.sub("", output)
    first = re.search(r"^.*(error|undefined reference|multiple definition)", output, re.M)
    return re.sub(r"(\.\./)+tree/", "", output[first.start() if first else 0:])


def _run(checks: list[Check], step: int, exercise: Exercise) -> Iterator[Outcome]:
    stopped = False
    for name, check in checks:
        if stopped:
            yield Outcome(name, False, "not tried", step)
            continue
        try:
            check()
            yield Outcome(name, True, "", step)
        except Wrong as wrong:
            stopped = isinstance(wrong, Endless)
            yield Outcome(name, False, _message(str(wrong), exercise), step)


def _message(output: str, exercise: Exercise) -> str:
    output = output.replace(f"{workshop.folder()}/tree/", "")
    return process.excerpt(crash.explain(output, exercise.files))
