"""The sentences that set our figures beside a published claim. They are made from the figures."""

from __future__ import annotations

import math
from collections.abc import Sequence
from importlib import import_module

from . import intervals
from .intervals import RISK, Cell

AGREE, DISAGREE = "That agrees in direction", "That does not agree"
UNDECIDED = "The runs cannot tell"


def verdicts(ratios: Sequence[Cell], claimed_above_1: bool) -> list[str]:
    """Of their direction alone. As in a comparison, the test allows for their number."""
    chances = [intervals.chance(ratio.runs, [1], 0) for ratio in ratios]
    return [UNDECIDED if chance >= intervals.limit(chances) else
            AGREE if (ratio.value > 1) == claimed_above_1 else DISAGREE
            for ratio, chance in zip(ratios, chances)]


def listed(names: Sequence[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def rank_correlation(pairs: Sequence[tuple[float, float]]) -> Cell:
    """Spearman's. The interval is Fisher's, with Fieller's variance."""
    stats = import_module("scipy.stats")
    rho = float(stats.spearmanr(*zip(*pairs))[0])
    if math.isclose(abs(rho), 1):
        return Cell(rho, rho, rho)
    reach = float(stats.norm.isf(RISK / 2)) * math.sqrt(1.06 / (len(pairs) - 3))
    return Cell(rho, math.tanh(math.atanh(rho) - reach), math.tanh(math.atanh(rho) + reach))
