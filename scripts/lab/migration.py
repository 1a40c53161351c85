"""Stored results of an older format, as today's. The files themselves stay as they are."""

from __future__ import annotations

from typing import Any


def from_2(content: dict[str, Any]) -> None:
    """Any of the three files. Its figures have ranges, as their captions say, and no runs."""
    content.update(disturbed={}, host_speed=0)
    for records in content.get("taken", {}).values():
        for record in records:
            record.update(exact=False, load=[])
    for section in content.get("sections", []):
        for grid in section["grids"] + section["published"]:
            del grid["spread"]
            grid["baselines"] = {}
            grid["series"] = {name: [[*cell, [], False] for cell in row]
                              for name, row in grid["series"].items()}
