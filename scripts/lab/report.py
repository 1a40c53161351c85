"""Pages for a reader: each as Markdown, and all those of a folder as index.html."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from launcher.status import Failure

from . import markup, store, table
from .grid import Grid
from .markup import Markup, address, folded, paragraph, tag
from .page import Page, Section

INDEX = "index.html"
FILES = [store.SAMPLES, store.TABLES, store.METADATA, store.CHANGES]
MOST_OPEN_TABLES = 4
KINDS = ("Each figure is a `count`, which the host's speed does not enter; a `time`, true only of "
         "the engine and host named; or a `model`, computed from stated costs. Brackets and error "
         "bars span the least and greatest repeat. Published figures are from other machines and "
         "workloads: compare their direction and order, not their size.")


def markdown(page: Page) -> str:
    parts = [f"# {page.origin.experiment}: {page.summary}", page.provenance("`"), *page.warnings(),
             page.note]
    for section in page.sections:
        parts += [f"## {section.title}", section.note]
        parts += [table.render(grid, section.series_as_rows)
                  for grid in section.grids + section.published]
    for heading, trials in _troubles(page):
        parts += [f"## {heading}", "\n".join(
            "- " + table.plain(f"{trial}: {reason}".partition("\n")[0])
            for trial, reason in trials.items())]
    return "\n\n".join(filter(None, parts)) + "\n"


def write_index(out: Path) -> None:
    """Of every experiment in the folder, whichever command measured it."""
    contents = [["experiment", "what it shows", "commit", "engine", "state"]]
    chapters: list[Markup] = []
    for folder in store.experiments_in(out):
        try:
            page = store.load_page(folder)
        except Failure as failure:
            contents.append([folder.name, str(failure), "", "", "unreadable"])
            continue
        contents.append([tag("a", folder.name, href=f"#{address(folder.name)}"), page.summary,
                         page.origin.commit, page.origin.engine, _state(page)])
        chapters += _chapter(folder, page)
    store.write(out / INDEX, markup.document(
        "Thimble's lab", markup.table(contents, class_="words"), paragraph(KINDS), *chapters))


def _troubles(page: Page) -> list[tuple[str, dict[str, str]]]:
    failed = "Failed, and passed when resumed" if page.complete else "Failed"
    return [each for each in ((failed, page.failed), ("Not measured", page.skipped)) if each[1]]


def _state(page: Page) -> str:
    state = "complete" if page.complete else "failed" if page.failed else "interrupted"
    return f"{state}, quick" if page.origin.quick else state


def _chapter(folder: Path, page: Page) -> Iterator[Markup]:
    yield tag("h2", f"{folder.name}: {page.summary}", id=address(folder.name))
    yield from (paragraph(warning, "warning") for warning in page.warnings())
    yield paragraph(page.note)
    yield tag("p", "Files:", *(markup.joined(" ", tag("a", name, href=address(folder.name, name)))
                               for name in FILES if (folder / name).exists()))
    for section in page.sections:
        yield from _section(folder, section)
    for heading, trials in _troubles(page):
        yield tag("h3", heading)
        yield from (tag("pre", f"{trial}: {reason}") for trial, reason in trials.items())
    yield from _repeating(folder, page)


def _section(folder: Path, section: Section) -> Iterator[Markup]:
    yield tag("h3", section.title)
    yield paragraph(section.note)
    picture = f"{section.name}.png"
    plotted = (folder / picture).exists()
    if plotted:
        yield tag("img", src=address(folder.name, picture), alt=section.title)
    grids = section.grids + section.published
    tables = tag("div", *(_table(grid, section) for grid in grids), class_="beside")
    yield folded("The tables", tables) if plotted and len(grids) > MOST_OPEN_TABLES else tables


def _table(grid: Grid, section: Section) -> Markup:
    columns = grid.x if section.series_as_rows else section.series if grid.kind else ""
    return markup.table(table.rows_of(grid, section.series_as_rows),
                        tag("b", f"{grid.title}. ") if grid.title else "", table.caption(grid),
                        f" Columns: {columns}." if columns else "",
                        class_="" if grid.kind else "published")


def _repeating(folder: Path, page: Page) -> Iterator[Markup]:
    commit = page.origin.commit.removesuffix("-dirty")
    steps = [] if commit == "unknown" else [f"git checkout {commit}"]
    if (folder / store.CHANGES).exists():
        steps.append(f"git apply {store.CHANGES}    # from the files above")
    yield tag("h3", "To repeat it")
    yield tag("pre", "\n".join([*steps, page.origin.command]))
    facts = [[key, value] for key, value in page.origin.facts().items()]
    yield folded("Engine, host and versions", markup.table([["", "value"], *facts], class_="words"))
