"""Running jobs at once. Each has a process of its own, since a boot takes over the signals."""

from __future__ import annotations

import multiprocessing
import os
from collections.abc import Callable, Generator, Iterable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import TypeVar, cast

from launcher import status
from launcher.status import Failure

WIDTH = min(len(os.sched_getaffinity(0)), 4)  # A machine can take over a GiB.

Value = TypeVar("Value")


def outcomes(jobs: Iterable[tuple[int, Callable[[], Value]]]
             ) -> Generator[tuple[int, Value | Failure], None, None]:
    """What each numbered job returns, as they end. Closing this ends those that still run."""
    context = multiprocessing.get_context("fork")
    running: dict[Connection, tuple[int, BaseProcess]] = {}

    def next_to_end() -> tuple[int, Value | Failure]:
        with cast(Connection, wait(running)[0]) as reader:
            number, process = running.pop(reader)
            try:
                return number, reader.recv()
            except EOFError:
                return number, Failure("its process was killed", status.DIED)
            finally:
                process.join()

    try:
        for number, job in jobs:
            reader, writer = context.Pipe(duplex=False)
            with writer:
                process = context.Process(target=lambda: writer.send(job()))
                process.start()
            running[reader] = number, process
            if len(running) == WIDTH:
                yield next_to_end()
        while running:
            yield next_to_end()
    finally:
        for _, unfinished in running.values():
            unfinished.terminate()
            unfinished.join()
