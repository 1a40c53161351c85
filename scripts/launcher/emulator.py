"""A running emulator: a process that cannot outlive the launcher, and its serial line."""

from __future__ import annotations

import ctypes
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PR_SET_PDEATHSIG = 1
SECONDS_TO_CLOSE = 60
ALARM_SECONDS = 0.5


@dataclass(frozen=True)
class Emulator:
    process: subprocess.Popen[bytes]
    serial_output: int  # file descriptors
    serial_input: int
    log: Path  # the emulator's own messages


@contextmanager
def process(command: Sequence[str], alarms: bool = False,
            **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Takes the options of Popen. `alarms` keeps a blocked SIGALRM coming, which QEMU polls for."""
    prctl = ctypes.CDLL(None).prctl

    def prepare() -> None:
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        if alarms:
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
            signal.setitimer(signal.ITIMER_REAL, ALARM_SECONDS, ALARM_SECONDS)

    with subprocess.Popen(command, bufsize=0, start_new_session=True, preexec_fn=prepare,
                          **options) as child:
        try:
            yield child
        finally:
            child.kill()
            child.wait()


@contextmanager
def start(command: Sequence[str], log: Path, show_messages: bool,
          has_files: bool = False, alarms: bool = False) -> Iterator[Emulator]:
    """Runs a command whose standard input and output are the serial line."""
    with log.open("wb") as messages, process(
            command, alarms, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=None if show_messages else messages) as child:
        assert child.stdin and child.stdout
        try:
            yield Emulator(child, child.stdout.fileno(), child.stdin.fileno(), log)
        finally:
            if has_files:  # It may yet hold writes that no guest has flushed, or a plugin's.
                child.stdout.close()
                child.terminate()
                with suppress(subprocess.TimeoutExpired):
                    child.wait(SECONDS_TO_CLOSE)
