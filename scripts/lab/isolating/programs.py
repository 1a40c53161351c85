"""A program for each row of Faggioli's table that has one, and the boot that runs them."""

from __future__ import annotations

import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from launcher.host import MIB, output_of
from launcher.initramfs import Contents
from launcher.machine import Machine
from launcher.packages import program

from .. import workloads
from ..bench import READ_COUNTERS, Bench, Boot, workload

PACKAGES = [*workloads.SERVERS, workloads.HACKBENCH, *map(program, ["fio", "pbzip2", "stress-ng"]),
            program("php", "php-cli", "php-cli")]
PYTHON = "/usr/bin/python3"
SOURCE = "lock/ticket.c"
DISK_SIZE = 16 * MIB

PYTHON_LOOP = """import sys
def words(n): return {str(i): [i] * 3 for i in range(n)}
for _ in range(int(sys.argv[1])): sorted(key.upper() + repr(row) for key, row in words(99).items())
"""
PHP_LOOP = """for ($n = 0; $n < $argv[1]; $n++) {
    $words = [];
    for ($i = 0; $i < 99; $i++) $words[strtoupper("w$i")] = md5("$i");
    asort($words);
}"""


class Row(NamedTuple):
    """Its figure is a run of size 1 + `size` less one of size 1, so that its start cancels out."""
    name: str
    published: str  # the start of the program's name there, and its case
    command: str  # SIZE is the size of a run
    size: int
    programs: Sequence[str] = ()
    prepare: str = ""


def stressor(name: str, published: str, size: int, options: str = "") -> Row:
    return Row(f"stress-ng {name}", f"Stress-NG: {published}",
               f"stress-ng -q --seed 1 --{name} 1 --{name}-ops SIZE {options}", size, ["stress-ng"])


BUILD = Row("gcc build", "Timed Linux Kernel Compilation: Time To Compile",
            f"for _ in $(seq 2 SIZE); do {workloads.COMPILE} /src/*; done", 1)
DISK = Row("fio direct writes", "AIO-Stress: Random Write",
           "fio --name=a --filename=/dev/xvda --direct=1 --ioengine=libaio --iodepth=8 "
           "--rw=randwrite --norandommap --bs=64k --io_size=$((64 * SIZE))k", 200, ["fio"])
ROWS = [
    DISK,
    *(Row(f"arrays {loop.lower()}", f"Stream: {loop}", f"arrays {loop.lower()} SIZE", 4)
      for loop in ("Copy", "Scale", "Triad", "Add")),
    BUILD,
    Row("pbzip2", "Parallel BZIP2 Compression: 256MB File Compression",
        "for _ in $(seq SIZE); do head -c 50000 /etc/busybox; done | pbzip2 -1 -b1", 2, ["pbzip2"]),
    *(Row(f"hackbench {groups}", f"Hackbench: Count: {groups} - Type: Process",
          f"hackbench --groups {groups} --fds 10 --loops SIZE", loops, ["hackbench"])
      for groups, loops in ((1, 15), (4, 8), (16, 4))),
    *(Row(f"Redis {request}", f"Redis: {request}", f"redis-benchmark -q -t {request} -c 10 -n SIZE",
          150, ["redis-server", "redis-benchmark"], workloads.START_REDIS)
      for request in ("LPOP", "SADD", "LPUSH", "GET", "SET")),
    stressor("crypt", "Crypto", 4),
    stressor("bsearch", "Bsearch", 10, "--bsearch-size 8192"),
    stressor("fork", "Forking", 20),
    stressor("hsearch", "Hsearch", 10),
    stressor("lsearch", "Lsearch", 1, "--lsearch-size 1024"),
    stressor("tsearch", "Tsearch", 3, "--tsearch-size 4096"),
    stressor("cpu", "CPU Stress", 8),
    stressor("sem-sysv", "Semaphores", 3000),
    stressor("matrix", "Matrix Math", 60, "--matrix-size 64"),
    stressor("vecmath", "Vector Math", 6),
    stressor("memcpy", "Memory Copying", 8, "--memcpy-method libc"),
    stressor("sock", "Socket Activity", 6),
    stressor("switch", "Context Switching", 750),
    stressor("str", "Glibc C String Functions", 300),
    stressor("qsort", "Glibc Qsort Data Sorting", 3, "--qsort-size 8192"),
    stressor("msg", "System V Message Passing", 3000),
    Row("Python loop", "PyBench: Total For Average Test Times",
        f"{PYTHON} -I -S -c {shlex.quote(PYTHON_LOOP)} SIZE", 60, [PYTHON]),
    Row("nginx", "NGINX Benchmark: Static Web Page Serving", "ab -q -c 1 -n SIZE 127.0.0.1/page",
        80, ["nginx", "ab"], workloads.START_NGINX),
    Row("PHP loop", "PHPBench: PHP Benchmark Suite", f"php -n -r {shlex.quote(PHP_LOOP)} SIZE", 50,
        ["php"]),
]


def run(rows: Sequence[Row], counted: Sequence[Row], scale: int, options: Sequence[str],
        machine: Machine, bench: Bench) -> Boot:
    """Each row gives two times and three marks. The counters are read around those `counted`."""
    lines = ["set -e", *dict.fromkeys(row.prepare for row in rows)]
    for index, row in enumerate(rows):
        small, large = (shlex.quote(row.command.replace("SIZE", str(size)))
                        for size in (1, 1 + scale * row.size))
        if not index or row.programs != rows[index - 1].programs:
            lines.append(f"stopwatch {small} >/dev/null")  # A program's first run costs more.
        around = [READ_COUNTERS] if row in counted else []
        lines += [*around, f"mark; stopwatch {small}; mark; stopwatch {large}; mark", *around]
    programs = [*dict.fromkeys(name for row in rows for name in row.programs),
                *(workloads.compiler() if BUILD in rows else [])]
    copies = list(map(workload, ["arrays", "mark", "stopwatch"]))
    if PYTHON in programs:
        copies += [(path, str(path)) for path in _python_library()]
    with workloads.preprocessed([SOURCE]) as sources, tempfile.NamedTemporaryFile() as disk:
        disk.write(bytes(DISK_SIZE))
        sets = [f"extra={workloads.CMDLINE}", *([f"disk=target={disk.name}"] * (DISK in rows))]
        return bench.boot(["linux"], options, sets,
                          Contents("\n".join(lines), programs, [*copies, sources]), machine)


def _python_library() -> list[Path]:
    """The least of it that Python starts with."""
    landmark = Path(output_of(PYTHON, "-c", "import os; print(os.__file__)").strip())
    return [landmark, *map(landmark.with_name, ["encodings", "lib-dynload"])]
