"""Raghavendra's comparison: equal Linux guests, with and without their PV locks."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from shutil import copy
from tempfile import TemporaryDirectory

from launcher.host import output_of
from launcher.initramfs import Contents
from launcher.packages import Package, administrators_program, program
from launcher.plan import Request

from .. import findings, published, workloads
from ..bench import MARK, Bench, Dialogue, monitor, workload
from ..experiment import (Experiment, Kind, Label, Metric, Opening, Published, Sample, Setup, Shown,
                          Trial, View)
from ..grid import GEOMETRIC_MEAN
from ..table import cell
from .linux import LOAD_FILE
from .overcommit import EQUAL, LEVELS, shape
from .windows import CPUS

KINDS = ["pv", "pvh"]
QUICK_LEVELS = [1]
PLAIN, PARAVIRTUAL = "nopvspin", "PV locks"
STATES = {PLAIN: "disabled", PARAVIRTUAL: "enabled"}  # as Linux logs them
# Each prints the guest's throughput, and takes the number of workers.
PROGRAMS = {
    "churn": "churn {} 1000 | awk '{{print $2 * 1e9 / $3}}'",
    "dbench": "dbench -c /mnt/client.txt -D /mnt -t 3 {} | awk '/^Throughput/ {{print $2}}'",
}
# It runs each line that it is sent. The marks of all the guests at work end a window.
SERVE = f"""set -e -o pipefail
mount -t ext4 /dev/xvda /mnt
stty -echo
dmesg | grep -o 'PV spinlocks [a-z]*'
echo {MARK}
while read -r line && [ "$line" != end ]; do eval "$line"; sync; echo {MARK}; done"""

RATES = {"churn": Metric("churn", "records a second", Kind.TIME),
         "dbench": Metric("dbench", "MB/s", Kind.TIME)}


def measure(kind: str, levels: Sequence[float], bench: Bench) -> Iterator[Sample]:
    """One boot has guests of both kinds, so that their windows lie side by side. The rest sleep."""
    most = max(shape(EQUAL, level)[0] for level in levels)
    teams = {lock: [f"linux-{2 * n + index + 1}" for n in range(most)]
             for index, lock in enumerate(STATES)}
    everyone = [name for team in teams.values() for name in team]
    windows = [(level, name, lock) for level, name in product(levels, PROGRAMS)
               for lock in random.sample(list(teams), len(teams))]
    at_work = [teams[lock][:shape(EQUAL, level)[0]] for level, _, lock in windows]
    lines = [PROGRAMS[name].format(shape(EQUAL, level)[1]) for level, name, _ in windows]
    sets = [f"type={kind}", f"vcpus={CPUS}", f"extra={workloads.CMDLINE}",
            *(f"{name}.extra={workloads.CMDLINE} {PLAIN}" for name in teams[PLAIN])]
    with TemporaryDirectory(prefix="thimble-") as folder:
        request = Request([f"linux:{len(everyone)}"], [], [*sets, *_disks(everyone, Path(folder))],
                          Contents(SERVE, ["dbench"], [workload("churn")]),
                          script="".join(f"pause {name}\n" for name in everyone[CPUS:]).encode())
        boot = bench.run(request, bench.machine(CPUS),
                         dialogue=Dialogue(answers=_answers(everyone, at_work, lines),
                                           counters=False))
    said = {name: (line for line in boot.by_guest[name] if line != MARK) for name in everyone}
    for lock, team in teams.items():
        if not all(f"PV spinlocks {STATES[lock]}" in said[name] for name in team):
            raise boot.failure(f"Linux did not take the locks asked for ({lock})")
    rates = {window: sum(float(next(said[guest])) for guest in guests)
             for window, guests in zip(windows, at_work)}
    for level, name, lock in product(levels, PROGRAMS, teams):
        yield RATES[name].sample(rates[level, name, lock], overcommit=f"{level}x", program=name,
                                 locks=lock)


def _disks(guests: Sequence[str], folder: Path) -> Iterator[str]:
    (folder / "files").mkdir()
    copy(LOAD_FILE, folder / "files")
    for name in guests:
        output_of(str(administrators_program("mke2fs")), "-q", "-t", "ext4", "-d", folder / "files",
                  "-E", "lazy_itable_init=0", folder / name, f"{64 + 48 * CPUS}M")
        yield f"{name}.disk=target={folder / name}"


def _answers(everyone: Sequence[str], at_work: Sequence[Sequence[str]],
             lines: Sequence[str]) -> list[bytes]:
    """One for each mark. A guest that has booted lets another boot, as all at once would crawl.

    From then on only the last mark of a window is answered, by the start of the next.
    """
    answers = [monitor(f"unpause {name}") for name in everyone[CPUS:]]
    for ending, starting, line in zip([everyone[:CPUS], *at_work], [*at_work, everyone],
                                      [*lines, "end"]):
        answers += [b""] * (len(ending) - 1)
        answers.append(b"".join(monitor(f"console {name}") + f"{line}\n".encode()
                                for name in starting))
    return answers


def trials(setup: Setup) -> Iterator[Trial]:
    for kind in KINDS[:1] if setup.quick else KINDS:
        yield Trial({"part": "published", "type": kind},
                    partial(measure, kind, QUICK_LEVELS if setup.quick else LEVELS))


def _column(name: str, set_up: tuple[str, str], load: str) -> dict[Label, float]:
    return {f"{row['overcommit']}x": float(row[name]) for row in published.table("locks")
            if (row["hyperthreads"], row["pause_exits"], row["program"]) == (*set_up, load)}


# By hyper-threading, and the pause-loop exits of the PV locks. The plain ones always had those.
SET_UPS = {("off", "on"): "hyper-threading off", ("on", "on"): "hyper-threading on",
           ("on", "off"): "hyper-threading on, PV locks without pause-loop exits"}
UNITS = {"dbench": "MB/s", "ebizzy": "records a second"}
GAINS = [Published(title, published.CREDITS["locks"], "ratio to plain ticket locks", "overcommit",
                   {load: {level: 1 + gain / 100 for level, gain in gains.items()}
                    for load in UNITS if (gains := _column("gain_percent", set_up, load))})
         for set_up, title in SET_UPS.items()]
MEANS = [Published(f"{load}, {title}", published.CREDITS["locks"], unit, "overcommit",
                   *({"plain ticket": _column(f"{prefix}base", set_up, load),
                      "PV ticket": _column(f"{prefix}patched", set_up, load)}
                     for prefix in ("", "stdev_")))
         for set_up, title in SET_UPS.items() for load, unit in UNITS.items()
         if _column("base", set_up, load)]


def _found(shown: Shown) -> str:
    gains = {(kind, name, level): gain for kind, name in product(KINDS, PROGRAMS) for level, gain
             in shown["programs-gain"][f"type: {kind}, program: {name}"][PARAVIRTUAL].items()
             if level != GEOMETRIC_MEAN}
    verdicts = dict(zip(gains, findings.verdicts(list(gains.values()), True)))
    wins, losses = ([f"`{name}` as {kind.upper()} at {level}"
                     for (kind, name, level), each in verdicts.items() if each == wanted]
                    for wanted in (findings.AGREE, findings.DISAGREE))
    at_most = [f"{cell(gain)} for `{name}` as {kind.upper()}"
               for (kind, name, level), gain in gains.items() if level == f"{LEVELS[-1]}x"]
    return " ".join([
        f"At {LEVELS[-1]}x, PV locks multiplied our throughput by {findings.listed(at_most)}.",
        *([f"The gain is clear, and agrees, for {findings.listed(wins)}."] if wins else []),
        *([f"There is a clear loss, which does not, for {findings.listed(losses)}."]
          if losses else []),
        f"The runs cannot tell {len(gains) - len(wins) - len(losses)} of our {len(gains)} ratios "
        "from 1, in a test that allows for their number and so is stricter than one interval. "
        f"A guest here has {CPUS} vCPUs against his 32, so few can queue behind one that "
        "is preempted. Linux has also replaced its ticket locks by queued ones since."])


by_level = partial(View, metric=RATES["churn"], beside=RATES["dbench"], x="overcommit",
                   series="locks", panels=["type", "program"], series_as_rows=True)

EXPERIMENT = Experiment(
    "dbench and threads that keep unmapping, in equal Linux guests", trials,
    packages=[program("dbench"), Package(partial(administrators_program, "mke2fs"), "e2fsprogs")],
    opening=Opening("Raghavendra found that PV locks made ebizzy and dbench 6% to 82% faster in "
                    "overcommitted guests with hyper-threading. Without it they gained up to 22%, "
                    "and mostly far less.", _found),
    note=f"{CPUS} CPUs. A figure is the sum over the guests at work, each of which has a disk of "
         "its own. `churn` does what ebizzy does.",
    views=[
        by_level("programs-gain", "Throughput against that without PV locks (higher is better)",
                 baseline=PLAIN, published=GAINS),
        by_level("programs", "Throughput (higher is better)", published=MEANS),
    ])
