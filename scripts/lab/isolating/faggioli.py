"""The published costs of Xen's isolation, and how ours compare."""

from __future__ import annotations

import re
from collections.abc import Sequence
from statistics import geometric_mean

from .. import findings, published
from ..experiment import Opening, Published, Shown
from ..grid import GEOMETRIC_MEAN
from ..table import cell, number
from .programs import ROWS

OFF, BEFORE, AFTER, OFF_WITH_PCID, OURS = (
    "off", "naive", "classic with PCID", "off with PCID", "on with PCID")
COLUMNS = {OFF: "off", BEFORE: "on_before_series", AFTER: "on_with_series",
           OFF_WITH_PCID: "off_with_pcid"}


def _name(row: dict[str, str]) -> str:
    """Without the program's version."""
    return f"{re.sub(' [0-9].*', '', row['program'])}: {row['case']}"


def _slow_down(row: dict[str, str], column: str) -> float:
    ratio = float(row[column]) / float(row["off"])
    return ratio if row["better"] == "lower" else 1 / ratio


def _in_our_order(rows: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    ours = [row.published for row in ROWS]
    return sorted(rows, key=lambda row: [*ours, _name(row)].index(_name(row)))


TABLE = _in_our_order(published.table("xpti"))
WHOLE = Published(
    "the Phoronix Test Suite in Xen", published.CREDITS["xpti"], "as in each row", "program",
    {mode: {f"{row['program']}: {row['case']} ({row['unit']})": float(row[column]) for row in TABLE}
     for mode, column in COLUMNS.items()})
SLOW_DOWNS = Published(
    "the Phoronix Test Suite in Xen", published.CREDITS["xpti"], "ratio to off", "program",
    {mode: {_name(row): _slow_down(row, column) for row in TABLE}
     for mode, column in COLUMNS.items()})
GROSS = Published(
    "a build of Xen", "J. Gross, xen-devel, March 2018; Core i7-4600M", "seconds", "time",
    {OFF: {"real": 81.169, "sys": 71.949}, BEFORE: {"real": 112.149, "sys": 141.767},
     AFTER: {"real": 85.692, "sys": 83.053}})


def _found(shown: Shown) -> str:
    [ours] = shown["slow-down"].values()
    means = {mode: series[GEOMETRIC_MEAN] for mode, series in ours.items()}
    ranks = {mode: findings.rank_correlation(
        [(ours[mode][row.name].value, SLOW_DOWNS.values[mode][row.published]) for row in ROWS])
        for mode in (BEFORE, AFTER, OFF_WITH_PCID)}
    his = {mode: number(geometric_mean(SLOW_DOWNS.values[mode][row.published] for row in ROWS))
           for mode in ranks}
    points = {"the naive way slows programs down": means[BEFORE].low > 1,
              "the speed-ups win some of that back": means[AFTER].high < means[BEFORE].low,
              "a cost remains": means[AFTER].low > 1,
              "the same programs suffer most": min(ranks[BEFORE].low, ranks[AFTER].low) > 0,
              "PCIDs alone gain nothing": means[OFF_WITH_PCID].high >= 1}
    agreed, others = ([f"that {point}" for point, holds in points.items() if holds == wanted]
                      for wanted in (True, False))
    return " ".join([
        f"Over {len(ROWS)} of his {len(TABLE)} rows, our mean slow-down is {cell(means[BEFORE])} "
        f"before the speed-ups, {cell(means[AFTER])} after them, and {cell(means[OFF_WITH_PCID])} "
        f"with PCIDs alone. His are {findings.listed(list(his.values()))}. Thimble's own way has "
        f"{cell(means[OURS])}. The rank correlation of our slow-downs with his is "
        f"{cell(ranks[BEFORE])} before, {cell(ranks[AFTER])} after, and "
        f"{cell(ranks[OFF_WITH_PCID])} with PCIDs alone.",
        *([f"We agree {findings.listed(agreed)}."] if agreed else []),
        *([f"We do not find {findings.listed(others)}."] if others else []),
        "Our programs are newer, and their runs far smaller. The model also charges each miss in "
        "full, where a processor overlaps them, so it values PCIDs more than his machine did."])


OPENING = Opening(
    "Faggioli found that Xen's isolation slowed programs that often enter the kernel by up to "
    "three times, and left those that compute alone. Gross's speed-ups won a part of that back, "
    "and PCIDs without isolation gained nothing.", _found)
