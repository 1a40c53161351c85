"""`coverage`: the lines that the host tests reach. See docs/extend/fuzzing.md."""

from __future__ import annotations

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from launcher import packages, side_build, status
from launcher.host import ROOT, output_of, require_checkout, say
from launcher.status import Failure

HELP = "measure the line coverage of the host tests"

LEAST_PERCENT = 90
PARTS = {
    "mm/": ["mm/**/*.[ch]"],
    "sched/": ["sched/**/*.[ch]"],
    "lock/": ["lock/**/*.[ch]"],
    "configuration parser": [f"kernel/config/{name}.c" for name in
                             ("config", "guest", "names", "options", "report", "scan", "value")],
    "ELF loader": ["kernel/config/elf.c", "kernel/config/plan.c"],
    "firmware tables": ["boot/acpi.c", "boot/device_path.c", "boot/memory_map.c"],
    "instruction decoder": ["kernel/domain/decode.c"],
    "I/O domain": [f"guest/io/{name}.c" for name in
                   ("client", "copy", "disk", "job", "offload", "packet", "ring", "server", "share",
                    "store", "store_wire", "switch", "uplink", "vif", "virtio")],
    "PVH exits": [f"kernel/pvh/{name}.c" for name in
                  ("access", "cr4", "exit", "interface", "interrupt", "kvm", "memory", "mmio",
                   "msr", "ports", "serial", "start", "vapic", "wait", "xen")],
}


class Lines(NamedTuple):
    reached: int
    total: int


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = f"It fails if any part has less than {LEAST_PERCENT}%."


def main(given: Namespace) -> int:
    require_checkout("coverage")
    if given.extra:
        raise Failure("coverage takes no arguments")
    packages.require([*packages.TO_TEST, packages.program("gcovr")], given.yes)
    say("building the host tests with counters")
    tree = side_build.update("coverage", "gcc", ["THIMBLE_COVERAGE=ON", "CMAKE_BUILD_TYPE=Debug"],
                             ["all"])
    for counts in tree.rglob("*.gcda"):
        counts.unlink()
    say("running them")
    try:
        output_of("ctest", "--output-on-failure", "--no-tests=error", "--label-regex", "^host$",
                  "--parallel", str(os.cpu_count() or 1), cwd=tree)
    except Failure as failure:
        raise Failure(str(failure), status.GUEST_FAILED) from None
    passed = judge(_measure(tree))
    say(f"each line is shown in {tree}/report/index.html")
    return status.OK if passed else status.GUEST_FAILED


def files_of(part: str) -> list[str]:
    return [str(path.relative_to(ROOT)) for pattern in PARTS[part] for path in ROOT.glob(pattern)]


def _measure(tree: Path) -> dict[str, Lines]:
    (tree / "report").mkdir(exist_ok=True)
    output_of("gcovr", "--root", ROOT, "--filter", "(boot|kernel|lock|mm|sched)/",
              "-j", str(os.cpu_count() or 1), "--json-summary", tree / "report/summary.json",
              "--html-details", tree / "report/index.html", tree / "test", cwd=ROOT)
    return {file["filename"]: Lines(file["line_covered"], file["line_total"])
            for file in json.loads((tree / "report/summary.json").read_bytes())["files"]}


def judge(measured: Mapping[str, Lines]) -> bool:
    """A source that no test is built with has no count, and must not pass for covered."""
    passed = True
    for part in PARTS:
        files = files_of(part)
        counts = [measured[name] for name in files if name in measured]
        reached, total = sum(each.reached for each in counts), sum(each.total for each in counts)
        faults = [f"no test has {name}" for name in files
                  if name.endswith(".c") and name not in measured]
        if not total or 100 * reached < LEAST_PERCENT * total:
            faults.append(f"below {LEAST_PERCENT}%")
        print(f"{part:<21} {reached:>4} of {total:>4} lines {100 * reached / max(total, 1):5.1f}%",
              *faults, sep="  ", flush=True)
        passed = passed and not faults
    return passed
