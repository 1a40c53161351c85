"""Pages for a reader: each as Markdown, and all those of a folder as index.html."""

from __future__ import annotations

from pathlib import Path

from launcher.status import Failure

from . import markup, store, table
from .page import Page

INDEX = "index.html"
FILES = [store.SAMPLES, store.TABLES, store.METADATA, store.CHANGES]
KINDS = ("Each figure is a `count`, which the host's speed does not enter; a `time`, true only of "
         "the engine and host named; or a `model`, computed from stated costs. Each caption says "
         "what brackets and error bars span. Published figures are from other machines and "
         "workloads: compare their direction and order, not their size.")


def markdown(page: Page) -> str:
    parts = [f"# {page.origin.experiment}: {page.summary}", page.provenance("`"), *page.warnings()]
    for section in page.sections:
        parts += [section.part and f"# {section.part}", *section.opening,
                  page.note if section is page.sections[0] else "", f"## {section.title}",
                  section.note]
        parts += [table.render(grid, section.series_as_rows)
                  for grid in section.grids + section.published]
    for heading, trials in page.troubles():
        parts += [f"## {heading}", "\n".join(
            "- " + table.plain(f"{trial}: {reason}".partition("\n")[0])
            for trial, reason in trials.items())]
    return "\n\n".join(filter(None, parts)) + "\n"


def write_index(out: Path) -> None:
    """Of every experiment in the folder, whichever command measured it."""
    pages, unreadable = {}, {}
    for folder in store.experiments_in(out):
        try:
            pages[folder] = store.load_page(folder)
        except Failure as failure:
            unreadable[folder] = str(failure)
    markup.write(out / INDEX, "report.html", pages=pages, unreadable=unreadable, kinds=KINDS,
                 files=FILES, steps_to_repeat=_steps_to_repeat)


def _steps_to_repeat(folder: Path, page: Page) -> list[str]:
    commit = page.origin.commit.removesuffix("-dirty")
    steps = [] if commit == "unknown" else [f"git checkout {commit}"]
    if (folder / store.CHANGES).exists():
        steps.append(f"git apply {store.CHANGES}    # from the files above")
    return [*steps, page.origin.command]
