"""What an exercise is made of."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .verdict import Programs


class Wrong(Exception):
    """What the student's code did wrong, in words for the student."""


class Endless(Wrong):
    """It had to be stopped."""


# A sentence, and a function that raises Wrong unless it is true.
Check = tuple[str, Callable[[], object]]


@dataclass(frozen=True)
class Outcome:
    name: str
    passed: bool
    message: str = ""
    step: int = 0  # see steps.py


@dataclass(frozen=True)
class Exercise:
    name: str
    title: str
    files: list[str]  # all that is taken from a student; the answers go into the first
    targets: list[str]  # CMake's
    checks: Callable[[Programs], Iterable[Check]]  # given those, once they are built

    @property
    def handout(self) -> str:
        return f"exercises/{self.name}/README.md"
