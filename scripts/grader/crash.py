"""From the stack that AddressSanitizer prints to the lines of a student's code."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

REPORT = re.compile(r"^(AddressSanitizer:DEADLYSIGNAL|=+$|==\d+==| +#0 0x)", re.M)
KIND = re.compile(r"ERROR: AddressSanitizer: ([\w-]+)")
FRAME = re.compile(r" +#\d+ 0x\w+ in (\w+) (.+?):(\d+)(?::\d+)?$", re.M)
MOST_FRAMES = 4

KINDS = {"SEGV": "a bad pointer", "BUS": "a bad pointer", "FPE": "a division by zero, or overflow",
         "ABRT": "a panic or a failed assertion", "ILL": "an illegal instruction"}


def explain(output: str, files: Sequence[str]) -> str:
    """
    Puts the cause and the places first, where no cut can lose them. The places are those in the
    student's files, or, for a crash elsewhere, the innermost.
    """
    start = REPORT.search(output)
    if not start:
        return output
    before, report = output[:start.start()].splitlines(), output[start.start():]
    frames = [(function, re.sub(r"^(\.\./)+tree/", "", os.path.normpath(file)), line)
              for function, file, line in FRAME.findall(report.partition("\n\n")[0])]
    ours = ([frame for frame in frames if frame[1] in files]
            or [frame for frame in frames if not frame[1].startswith(("/", "..", "exercises/v"))])
    if not ours:
        return output
    if kind := KIND.search(report):
        before.insert(0, f"crashed: {KINDS.get(kind[1], 'bad use of memory')} ({kind[1]})")
    places = [f"  {'from' if index else 'at'} {file}:{line}, in {function}()"
              for index, (function, file, line) in enumerate(ours[:MOST_FRAMES])]
    return "\n".join([*before[:1], *places, *before[1:]])
