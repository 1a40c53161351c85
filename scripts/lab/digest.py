"""The manual's page of results: the main tables of each experiment in a folder, as Markdown.

Other pages link to its headings, so a part has the same one whether it ran alone or with the rest.
The figures are the folder's. The choice of views is that of today's experiments, so a new choice
needs no new run.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from launcher.status import Failure

from . import catalogue, report, store, table
from .experiment import Experiment
from .page import Page
from .table import code, plain, prose

PREFACE = ("`thimble results` wrote this page from a folder of the lab's results, whose "
           "`index.html` has the other tables and the plots.")
OUT_OPTION = re.compile(r" --out[ =](?:'[^']*'|\S)+")  # where they went is nobody else's concern
NO_TABLES = "None of its tables is quoted here."


def markdown(out: Path) -> str:
    pages = sorted(map(_load, _folders(out)), key=lambda page: page.origin.started)
    latest = dict(chapter for page in pages for chapter in _chapters(page))
    parts = ["# Results", PREFACE, report.KINDS]
    for whole in sorted({name.partition(".")[0] for name in latest}):
        experiment = _experiment(whole)
        names = sorted(name for name in latest if name.partition(".")[0] == whole)
        if experiment and experiment.parts:
            parts += [f"## {plain(whole)}", _sentence(experiment.summary)]
        for name in names:
            parts += [f"## {plain(name)}", *_text(latest[name])]
    return "\n\n".join(filter(None, parts)) + "\n"


def _folders(out: Path) -> list[Path]:
    """One that has lost either file still counts, so that it is reported and not left out."""
    if not out.is_dir():
        raise Failure(f"there is no folder {out}; name one that `lab --out` wrote")
    found = {path.parent for name in (store.METADATA, store.FIGURES)
             for pattern in (name, f"*/{name}") for path in out.glob(pattern)}
    if not found:
        raise Failure(f"{out} holds no results; name a folder that `lab --out` wrote")
    return sorted(found)


def _load(folder: Path) -> Page:
    """Format 2 calls a tree clean that has only new files, but its patch holds those too."""
    page = store.load_page(folder)
    if not (folder / store.CHANGES).exists():
        return page
    commit = page.origin.commit.removesuffix("-dirty")
    return replace(page, origin=replace(page.origin, commit=f"{commit}-dirty"))


def _experiment(name: str) -> Experiment | None:
    """Results may outlive their experiment, or come from someone else's."""
    try:
        return catalogue.find([name])[name]
    except Failure:
        return None


def _chapters(page: Page) -> Iterator[tuple[str, Page]]:
    """The page of each part, or of the whole, cut down to its main views."""
    name = page.origin.experiment
    experiment = _experiment(name)
    if not experiment:
        yield name, replace(page, sections=page.sections[:1])
    elif not experiment.parts:
        yield name, _main_only(page, experiment)
    else:
        for key, part in experiment.parts.items():
            yield f"{name}.{key}", _main_only(replace(page, summary=part.summary), part)


def _main_only(page: Page, experiment: Experiment) -> Page:
    """The opening moves to the first section that is kept."""
    names = {view.name for view in experiment.views}
    opening = [text for each in page.sections if each.name in names for text in each.opening]
    kept = [section for name in experiment.main_views()
            for section in page.sections if section.name == name]
    return replace(page, sections=[*(replace(first, opening=opening) for first in kept[:1]),
                                   *kept[1:]])


def _text(page: Page) -> Iterator[str]:
    origin = page.origin
    commit = code(origin.commit.removesuffix("-dirty"))
    if origin.commit != "unknown":
        commit += f", with {'' if origin.commit.endswith('-dirty') else 'no '}uncommitted changes"
    command = OUT_OPTION.sub("", origin.command)
    yield _sentence(page.summary)
    yield (f"Command: {code(command)}. Commit: {commit}. Engine: {plain(origin.engine)}. "
           f"Repeats: {plain(str(origin.repeats))}. Host: {plain(origin.host)}.")
    yield from page.warnings()
    if page.skipped:
        yield f"Trials of that run that could not be measured: {len(page.skipped)}."
    if page.disturbed:
        yield f"Timed trials that the host disturbed: {len(page.disturbed)}."
    yield from map(prose, [*page.sections[0].opening, page.note]) if page.sections else [NO_TABLES]
    for section in page.sections:
        yield f"### {plain(section.title)}"
        yield prose(section.note)
        for grid in section.grids + section.published:
            yield table.render(grid, section.series_as_rows)


def _sentence(summary: str) -> str:
    return prose(re.sub(r"^[a-z]", lambda first: first[0].upper(), summary).rstrip(".") + ".")
