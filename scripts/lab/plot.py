"""What a plot shows. draw.py decides how."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .experiment import Plot
from .grid import Grid


@dataclass(frozen=True)
class Figure:
    path: Path
    title: str
    legend: str  # what the series differ in
    footer: str
    panels: Sequence[Grid]
    published: Sequence[Grid]
    plot: Plot
    log_x: bool
    log_y: bool
    paired: bool = False  # the series come in twos, which share a colour

    def files(self) -> list[Path]:
        """The PNG, and the same for a paper."""
        return [self.path, self.path.with_suffix(".svg"), self.path.with_suffix(".pdf")]
