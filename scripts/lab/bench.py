"""What a trial measures with: boots of Thimble, and programs on the host."""

from __future__ import annotations

import io
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from launcher import accelerator, build, plan, run, status, tlb_model
from launcher.console import Console, printable
from launcher.host import output_of
from launcher.initramfs import Contents
from launcher.keyboard import ESCAPE_KEY
from launcher.machine import Machine, Topology
from launcher.relay import COUNTERS_COMMAND
from launcher.stats import Counts, Stats, gain
from launcher.status import Failure

from .vary import Variant

PATIENCE = 600.0  # seconds
MARK = "lab: mark"
# In Linux, this shell command has the counters read, and waits until they have been.
READ_COUNTERS = f"echo {MARK}; read -r _"
GUEST_FAILED = re.compile(r"\(thimble\) (.+?) (?:crashed on vCPU \d+, .*|asked to reboot)")
HYPERVISOR_FAILED = "(thimble) panic: "
# A panic or a failed check of a bundled guest, or a panic of Linux.
COMPLAINT = re.compile(r"^panic: |:\d+: failed: |Kernel panic - ")
LAST_LINES = 20
IDLE_IN_REAL_TIME = ["-icount", "shift=0,sleep=on"]
# With either, Linux copies by `rep movsb`, which counts as an instruction for each byte.
WITHOUT_STRING_COPIES = ",-erms,-fsrm"


@dataclass(frozen=True)
class Dialogue:
    """A guest's line that matches `prompt` is a mark: the counters are read, an answer typed."""
    prompt: str = MARK
    answers: Sequence[bytes] = ()  # then empty lines
    counters: bool = True  # False leaves them unread, as printing them takes time


@dataclass
class Boot:
    """What one boot printed and counted."""
    lines: list[str] = field(default_factory=list)  # the guests', with no prefix
    by_guest: dict[str, list[str]] = field(default_factory=dict)
    after_marks: list[dict[str, list[str]]] = field(default_factory=list)  # by_guest, cut at marks
    messages: list[str] = field(default_factory=list)  # the hypervisor's
    arrivals: list[tuple[float, str]] = field(default_factory=list)  # both, with the host's time
    stats: Stats = field(default_factory=Stats)
    cause: str = ""  # of the first crash

    def find(self, pattern: str) -> list[re.Match[str]]:
        """The guests' lines that match as a whole, of which there must be one at least."""
        found = [match for line in self.lines if (match := re.fullmatch(pattern, line))]
        if not found:
            raise self.failure(f"no guest printed a line like {pattern}")
        return found

    def uses(self, feature: str) -> bool:
        """Whether the greeting lists a feature, such as PCID, as being in use."""
        greeting = next(line for line in self.messages if ", using " in line)
        return feature in greeting.split(", using ")[1].split()

    def counts(self) -> Counts:
        """The guests' counters at the end, summed."""
        return self.stats.snapshots[-1].of_guests()

    def counts_between_marks(self) -> list[Counts]:
        """What the guests' counters gained from each READ_COUNTERS to the next."""
        marks = [snapshot.of_guests() for snapshot in self.stats.snapshots[:-1]]
        return list(map(gain, marks, marks[1:]))

    def model_marks(self) -> list[tlb_model.Counts]:
        """What --tlb-model had counted at each `mark`."""
        if stale := self.stats.tlb_model["stale"]:
            raise self.failure(f"hardware would have used {stale} stale translations")
        return list(self.stats.tlb_model["marks"])

    def failure(self, problem: str, code: int = status.GUEST_FAILED) -> Failure:
        """The cause goes in the first line, which is all that a summary shows."""
        summary, *details = problem.split("\n")
        return Failure("\n".join([f"{summary}: {self.cause}" if self.cause else summary, *details,
                                  *(line for _, line in self.arrivals[-LAST_LINES:])]), code)

    def explain(self, message: str) -> str:
        """If the message reports a crash: that, with the guest's first complaint or last line."""
        failed = GUEST_FAILED.fullmatch(message)
        if not failed and not message.startswith(HYPERVISOR_FAILED):
            return ""
        said = self.by_guest.get(failed[1], []) if failed else []
        words = list(filter(COMPLAINT.search, said))[:1] or said[-1:]
        return "; it had said: ".join([message.removeprefix("(thimble) "), *map(printable, words)])


class Bench:
    def __init__(self, engine: str, variant: Variant, assume_yes: bool,
                 timeout: float | None = None) -> None:
        self.engine = engine
        self.used = "host"  # the engine of the latest boot, which labels the samples
        self._variant = variant
        self._assume_yes = assume_yes
        self._timeout = timeout

    def machine(self, cpus: int = 2, icount: bool = False, engine: str | None = None,
                memory: int | None = None, sockets: int = 1) -> Machine:
        """The lab's engine unless another is named, and TCG for `icount`."""
        return self.adapt(Machine(Topology(sockets, cpus // sockets), memory,
                                  engine="tcg" if icount else engine or self.engine, icount=icount))

    def modelled(self, cpus: int) -> Machine:
        """Under --icount and --tlb-model. A wait for the host is not charged for timers skipped."""
        machine = self.machine(cpus, icount=True)
        return replace(machine, tlb_model=[], extra_arguments=IDLE_IN_REAL_TIME,
                       cpu_model=accelerator.cpu_model(machine, "tcg") + WITHOUT_STRING_COPIES)

    def adapt(self, machine: Machine) -> Machine:
        """To --vary, and to being timed."""
        self.used = f"{machine.engine} --icount" if machine.icount else machine.engine
        return replace(machine, topology=self._variant.topology or machine.topology,
                       prefaulted=not machine.icount)

    def patience(self, usual: float = PATIENCE) -> float:
        """Seconds for a boot. --timeout wins over the experiment's own limit."""
        return self._timeout or usual

    def request(self, guests: Sequence[str], options: Sequence[str], sets: Sequence[str],
                linux: Contents) -> plan.Request:
        return self._varied(plan.Request(guests, options, sets, linux))

    def _varied(self, request: plan.Request) -> plan.Request:
        return replace(request, options=[*request.options, *self._variant.options],
                       sets=[*request.sets, *self._variant.sets], assume_yes=self._assume_yes)

    def boot(self, guests: Sequence[str], options: Sequence[str] = (), sets: Sequence[str] = (),
             linux: Contents = Contents(), machine: Machine | None = None,
             timeout: float = PATIENCE, dialogue: Dialogue = Dialogue()) -> Boot:
        """As `run GUESTS -o OPTION -s SET`. Anything but status 0 fails the trial."""
        return self.run(plan.Request(guests, options, sets, linux), machine or self.machine(),
                        timeout, dialogue)

    def run(self, request: plan.Request, machine: Machine, timeout: float = PATIENCE,
            dialogue: Dialogue = Dialogue()) -> Boot:
        boot = Boot()
        reader, writer = os.pipe()
        try:
            streams = run.Streams(input=reader, console=_Recorder(boot, writer, dialogue))
            verdict = run.run(self._varied(request), machine, streams, self.patience(timeout),
                              boot.stats)
        except Failure as failure:
            raise boot.failure(str(failure), failure.status) from None
        finally:
            os.close(reader)
            os.close(writer)
        if verdict != status.OK:
            raise boot.failure(f"the run ended with status {verdict}", verdict)
        return boot

    def host(self, program: Path, *arguments: str | Path) -> list[str]:
        """Runs a program on the host, and returns the lines that it printed."""
        return output_of(program, *arguments).splitlines()


def monitor(command: str) -> bytes:
    """For the answers of a Dialogue."""
    return ESCAPE_KEY + f"{command}\n".encode()


def built(path: str) -> Path:
    """A file in the build directory, brought up to date. Its name is its CMake target's."""
    build.update([Path(path).name])
    return build.folder() / path


def workload(name: str) -> tuple[Path, str]:
    """A program of scripts/workloads/, as a copy for the `linux` guest."""
    return built(f"scripts/{name}"), "/bin/"


class _Recorder(Console):
    def __init__(self, boot: Boot, keyboard: int, dialogue: Dialogue) -> None:
        super().__init__(io.BytesIO(), io.BytesIO())
        self._boot = boot
        self._keyboard = keyboard
        self._prompt = dialogue.prompt
        self._request = COUNTERS_COMMAND if dialogue.counters else b""
        self._answers = iter(dialogue.answers)
        self._partial: dict[str, bytes] = {}

    def output(self, guest: str, data: bytes) -> None:
        *lines, self._partial[guest] = (self._partial.get(guest, b"") + data).split(b"\n")
        for line in (line.decode(errors="replace").rstrip("\r") for line in lines):
            self._boot.arrivals.append((time.monotonic(), line))
            self._boot.lines.append(line)
            self._boot.by_guest.setdefault(guest, []).append(line)
            if re.fullmatch(self._prompt, line):
                self._boot.after_marks.append({})
                os.write(self._keyboard, self._request + next(self._answers, b"\n"))
            elif self._boot.after_marks:
                self._boot.after_marks[-1].setdefault(guest, []).append(line)

    def message(self, line: str) -> None:
        self._boot.arrivals.append((time.monotonic(), line))
        self._boot.messages.append(line)
        self._boot.cause = self._boot.cause or self._boot.explain(line)
