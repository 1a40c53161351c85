"""A class: finding its submissions, and writing their marks as CSV."""

from __future__ import annotations

import csv
import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from launcher.host import printable

from .exercise import Exercise, Outcome
from .steps import Step, mark

VERSION = 1

# What starts with a letter can still be taken for a truth value or a date.
NOT_TEXT = re.compile(r"(true|false)\s*$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
                      r"(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\W*\d[\d\W]*$", re.I)


@dataclass(frozen=True)
class Row:
    student: str
    outcomes: Sequence[Outcome]
    trouble: str = ""  # why there is no grade, through no fault of the work


def entries(folder: Path) -> list[Path]:
    """All that is in it, but for what a file manager or an archive leaves behind."""
    return sorted(path for path in folder.iterdir()
                  if not path.name.startswith(".") and path.name != "__MACOSX")


def as_text(text: str) -> str:
    """A leading quote keeps a spreadsheet from making a formula, a number or a date of it."""
    text = printable(os.fsencode(text).decode(errors="backslashreplace"))
    return f"'{text}" if text and (not text[0].isalpha() or NOT_TEXT.match(text)) else text


def table(exercise: Exercise, steps: Sequence[Step], rows: Sequence[Row]) -> bytes:
    """A spreadsheet needs the byte order mark to know UTF-8, and ASCII needs none."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(["student", "exercise", "mark", *(f"step_{step.number}" for step in steps),
                     "note", "version"])
    for row in rows:
        points = [mark(steps, row.outcomes), *(step.earned(row.outcomes) for step in steps)]
        writer.writerow([as_text(row.student), exercise.name,
                         *("" if row.trouble else each for each in points),
                         as_text(_note(row)), VERSION])
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def _note(row: Row) -> str:
    if row.trouble:
        return f"no grade: {row.trouble}"
    first = next((outcome for outcome in row.outcomes if not outcome.passed), None)
    if not first:
        return ""
    return f'fails "{first.name}": ' + " ".join(" ".join(first.message.splitlines()[:2]).split())
