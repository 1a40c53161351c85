"""The exercises. No two hand in the same file, so one tree can hold the work for all."""

from __future__ import annotations

from functools import partial

from . import flush, scheduler
from .exercise import Exercise
from .host_checks import host_checks

EXERCISES = {exercise.name: exercise for exercise in [
    Exercise("hypercall", "Add a hypercall that a hostile guest cannot misuse",
             ["kernel/pv/hypercall.c", "kernel/abi/thimble.h", "kernel/abi/xen.h",
              "kernel/domain/cpuid.c"],
             ["check-hypercall"], partial(host_checks, "hypercall")),
    Exercise("mmio", "Emulate a memory-mapped serial port, from a guest's exits",
             ["kernel/pvh/exit.c"],
             ["check-mmio"], partial(host_checks, "mmio")),
    Exercise("dirty", "Log the pages that a guest writes, with nested paging",
             ["kernel/pvh/interface.c"],
             ["check-dirty"], partial(host_checks, "dirty")),
    Exercise("ring", "Write the front end of a split disk driver",
             ["guest/lib/queue.c"],
             ["check-ring", "guest-hello"], partial(host_checks, "ring")),
    Exercise("scheduler", "Write a stride scheduler",
             ["sched/policy/stride.c"],
             ["results-scheduler"], scheduler.checks),
    Exercise("flush", "Choose between flushing a range and flushing everything",
             ["mm/flush_policy.c", "mm/flush_policy.h", "mm/tlb.c"],
             ["check-flush", "results-flush"], flush.checks),
    Exercise("isolation", "Keep a guest's kernel roots from its user space",
             ["mm/isolation.c"],
             ["check-isolation"], partial(host_checks, "isolation")),
    Exercise("lock", "Build a reader-writer lock on tickets, wait and kick",
             ["lock/rwlock.c"],
             ["check-lock"], partial(host_checks, "lock")),
]}
