"""Runs a compiler or a student's code within limits. sandbox.py confines them."""

from __future__ import annotations

import os
import re
import resource
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from launcher.host import MIB

from .exercise import Endless, Wrong

CPU_SECONDS = 5  # for each process; unlike time on the clock, a busy machine does not use it up
PATIENCE = 12  # seconds on the clock for each of those, for code that sleeps
GRACE = 3  # of CPU time, in which to say where it was stopped
MEMORY = 2048 * MIB
FILE_SIZE = 64 * MIB
MESSAGE_LINES = 12
SIGNALLED = 128  # bubblewrap's status is this plus the signal that ended its command


def run(*command: str | Path, stdin: str = "", seconds: int = CPU_SECONDS,
        sanitized: bool = False, variables: Mapping[str, str] = {},
        descriptors: Sequence[int] = (), confined: bool = False) -> str:
    """Gives all that the command printed. Raises Wrong unless its status is 0."""
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + GRACE))
        resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_SIZE, FILE_SIZE))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if not sanitized:  # ASan reserves terabytes, and has a limit of its own
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))

    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output,
                                   env={**_environment(confined), **variables}, umask=0o022,
                                   pass_fds=descriptors, start_new_session=True, preexec_fn=limit)
        try:
            process.communicate(stdin.encode(), PATIENCE * seconds)
        except subprocess.TimeoutExpired:
            raise Endless(f"still not finished after {PATIENCE * seconds} s") from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        text = output.read().decode(errors="replace")
    signalled = confined and process.returncode - SIGNALLED in signal.valid_signals()
    _judge(SIGNALLED - process.returncode if signalled else process.returncode, text, seconds)
    return text


def _environment(confined: bool) -> dict[str, str]:
    """
    Settings of Check's, make's or the sanitizers' must not change a grade. Any other variable may
    be a secret, which a sandbox must not let in.
    """
    kept = {name: value for name, value in os.environ.items()
            if not name.startswith(("CK_", "MAKE", "UBSAN_"))
            and (not confined or name in ("PATH", "CC"))}
    return {**kept, "LC_ALL": "C", "CK_FORK": "no",
            "ASAN_OPTIONS": "detect_leaks=0:handle_abort=1:handle_sigill=1:allow_addr2line=1:"
                            f"hard_rss_limit_mb={MEMORY // MIB}"}


def _judge(status: int, text: str, seconds: int) -> None:
    if status == -signal.SIGXCPU:
        raise Endless(f"stopped after {seconds} s of CPU time: is there an endless loop?\n{text}")
    if status == -signal.SIGXFSZ:
        raise Endless(f"stopped after {FILE_SIZE // MIB} MiB of output: is there an endless loop?")
    if status < 0:
        raise Wrong(f"crashed: {signal.strsignal(-status)}\n{text}")
    if status:
        raise Wrong(text.strip() or f"ended with status {status}")


def excerpt(text: str) -> str:
    """The first lines, without the characters that would steer a terminal."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)
    lines = [line[:200] for line in text.strip().splitlines() if line.strip("= ")]
    return "\n".join(lines[:MESSAGE_LINES] + ["..."] * (len(lines) > MESSAGE_LINES))
