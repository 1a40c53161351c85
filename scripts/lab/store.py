"""A folder of results. Each file in it is whole or absent, and no measurement is ever deleted."""

from __future__ import annotations

import csv
import fcntl
import io
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from launcher.status import Failure

from . import migration, page
from .experiment import Kind, Metric
from .host_load import Load
from .matrix import Record, Results
from .origin import Origin
from .page import Page

FORMAT_VERSION = 3
METADATA, TRIALS, FIGURES = "metadata.json", "trials.json", "figures.json"
SAMPLES, TABLES, CHANGES = "samples.csv", "table.md", "changes.patch"
EARLIER = "earlier"


@contextmanager
def held(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(out, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Failure(f"another run is writing to {out}; choose another --out") from None
        yield
    finally:
        os.close(descriptor)


def check_ours(folder: Path) -> None:
    """`lab sched --out .` must not take the scheduler's sources for old results."""
    if folder.exists() and not (folder / METADATA).exists() and any(folder.glob("[!.]*")):
        raise Failure(f"{folder} holds something other than results; choose another --out")


def set_aside(folder: Path, stamp: str) -> Path:
    """What one command sets aside makes a folder of results too."""
    names = itertools.chain([stamp], (f"{stamp}-{number}" for number in itertools.count(2)))
    places = (folder.parent / EARLIER / name / folder.name for name in names)
    place = next(place for place in places if not place.exists())
    place.parent.mkdir(parents=True, exist_ok=True)
    return folder.rename(place)


def write(path: Path, content: str | bytes) -> None:
    partial = path.with_name(".partial")
    with partial.open("wb") as file:
        file.write(content if isinstance(content, bytes)
                   else content.encode(errors="backslashreplace"))
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in rows)
    write(path, text.getvalue())


def _inert(cell: object) -> object:
    """A spreadsheet takes text that starts like a formula for one, unless a quote comes first."""
    if isinstance(cell, float):
        return f"{cell:.12g}"
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[-=+@]|[\t\r']", cell) else cell


def save_trials(folder: Path, origin: Origin, results: Results, complete: bool) -> None:
    """All that resuming needs."""
    folder.mkdir(parents=True, exist_ok=True)
    _save(folder / METADATA, 2, **asdict(origin), complete=complete,
          engines_used=sorted({record.engine for record in results.records}),
          skipped=results.skipped, failed=results.failed, disturbed=results.disturbed)
    _save(folder / TRIALS, None, taken={
        place: [{**vars(record), "metric": [record.metric.name, record.metric.unit,
                                            record.metric.kind.value]} for record in records]
        for place, records in results.taken.items()})


def load_trials(folder: Path) -> tuple[Origin, Results]:
    with _loaded(folder / METADATA) as metadata:
        origin = _origin(metadata)
        results = Results({}, metadata["skipped"], metadata["failed"], metadata["disturbed"])
    with _loaded(folder / TRIALS) as trials:
        results.taken = {int(place): list(map(_record, records))
                         for place, records in trials["taken"].items()}
    return origin, results


def save_samples(folder: Path, records: Sequence[Record]) -> None:
    labels = list(dict.fromkeys(label for record in records for label in record.labels))
    write_csv(folder / SAMPLES, [
        [*labels, "vary", "repeat", "engine", "kind", "metric", "value", "unit",
         "host_load", "stolen", "host_speed"],
        *([*(record.labels.get(label, "") for label in labels), record.variant, record.repeat,
           record.engine, record.metric.kind.value, record.metric.name, record.value,
           record.metric.unit, *record.load] for record in records)])


def save_page(folder: Path, shown: Page) -> None:
    _save(folder / FIGURES, None, **{**vars(shown), "origin": asdict(shown.origin),
                                     "sections": list(map(page.to_json, shown.sections))})


def load_page(folder: Path) -> Page:
    with _loaded(folder / FIGURES) as stored:
        page.require_text(stored["summary"], stored["note"])
        return Page(_origin(stored["origin"]), stored["complete"], stored["summary"],
                    stored["note"], list(map(page.from_json, stored["sections"])),
                    dict(stored["skipped"]), dict(stored["failed"]), dict(stored["disturbed"]),
                    float(stored["host_speed"]))


def experiments_in(out: Path) -> list[Path]:
    return sorted(path.parent for path in out.glob(f"*/{METADATA}"))


def _origin(stored: dict[str, Any]) -> Origin:
    origin = Origin(**{each.name: stored[each.name] for each in fields(Origin)})
    page.require_text(origin.experiment, *origin.facts().values())
    return origin


def _record(stored: dict[str, Any]) -> Record:
    name, unit, kind = stored["metric"]
    return Record(Metric(name, unit, Kind(kind)), float(stored["value"]), dict(stored["labels"]),
                  stored["variant"], stored["engine"], int(stored["repeat"]), bool(stored["exact"]),
                  Load(*map(float, stored["load"])))


def _save(path: Path, indent: int | None, **content: object) -> None:
    write(path, json.dumps({"version": FORMAT_VERSION, **content}, indent=indent) + "\n")


@contextmanager
def _loaded(path: Path) -> Iterator[dict[str, Any]]:
    """Whatever the caller finds amiss in the content is the file's fault too."""
    try:
        content = json.loads(path.read_bytes())
        if content["version"] == 2:
            migration.from_2(content)
        elif content["version"] != FORMAT_VERSION:
            raise Failure(f"{path} has format {content['version']}, and this Thimble reads 2 to "
                          f"{FORMAT_VERSION}")
        yield content
    except FileNotFoundError:
        raise Failure(f"{path} is missing") from None
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise Failure(f"{path} is damaged") from None
