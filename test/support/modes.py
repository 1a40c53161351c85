"""Running bundled guests once in each mode of isolation, and what their crossings should cost."""

import re
from typing import NamedTuple

from harness import BootTest
from launcher import guests

MODES = ["on", "off", "classic", "naive"]
SELF_TESTS = [name for name in guests.bundled() if name.startswith("test-") and name != "test-pvh"]
PVH_SELF_TESTS = ["test-pvh", "test-events", "test-locks", "test-queries", "test-smp",
                  "test-state", "test-time", "test-user"]
INTERFACES = ["xen", "kvm"]
MEMORY_TESTS = ["test-counts", "test-short-paths", "test-tlb", "test-user"]
TCG, BOCHS = ["--engine", "tcg"], ["--engine", "bochs"]
MODERN = "x2APIC TSC-deadline PCID INVPCID global-pages SMEP SMAP"  # of Bochs's usual CPU
IN_PARALLEL = ["-s", 'test-counts.cpus=["0", "1", "1"]', "-s", "test-counts.extra=parallel=1"]
WITH_A_CEILING = ["-s", "test-counts.extra=parallel=1 ceiling=1"]


class Cost(NamedTuple):
    cr3_writes: int
    cr4_writes: int = 0
    root_copies: int = 0
    full_flushes: int = 0  # besides those that a CR3 write makes by itself
    page_flushes: int = 0


class Crossings(NamedTuple):
    system_call: Cost
    hypercall: Cost


DIRECT = Crossings(Cost(2), Cost(0))
CLASSIC = Crossings(Cost(6, root_copies=2), Cost(2))
NAIVE = Crossings(Cost(6, 4, 2, 2), Cost(2, 2, 1, 1))
NAIVE_WITHOUT_GLOBALS = Crossings(Cost(6, root_copies=2), Cost(2, root_copies=1))
CLASSIC_WITH_GLOBALS = Crossings(NAIVE.system_call, Cost(2, 2, 0, 1))
USUAL = {"on": DIRECT, "off": DIRECT, "classic": CLASSIC, "naive": NAIVE}


def copy_in(mode, guest):
    return f"{guest}-{MODES.index(mode) + 1}"


def copy_on(interface, guest):
    return f"{guest}-{INTERFACES.index(interface) + 1}"


def on_each_interface(names):
    """Arguments for two PVH copies of each guest."""
    return [*(f"{name}:{len(INTERFACES)}" for name in names), "-s", "type=pvh",
            *(f"--set={copy_on(interface, name)}.interface={interface}"
              for name in names for interface in INTERFACES)]


class PvhTest(BootTest):
    def boot_each_interface(self, names, *arguments, stdin=b""):
        result = self.boot(*arguments, *on_each_interface(names), "-s", "memory=12", stdin=stdin)
        for name in names:
            for interface in INTERFACES:
                self.assertRegex(result.lines_of(copy_on(interface, name))[-1],
                                 r"^\d+ checks passed")
        return result


class ModeTest(BootTest):
    def boot_each_mode(self, names, *arguments, stdin=b""):
        """All the copies run at once, and so domains in different modes share each CPU."""
        copies = [f"{name}:{len(MODES)}" for name in names]
        settings = [f"--set={copy_in(mode, name)}.xpti={mode}" for name in names for mode in MODES]
        result = self.boot(*arguments, *copies, *settings, "-s", "memory=12", stdin=stdin)
        for name in names:
            for mode in MODES:
                self.assertRegex(result.lines_of(copy_in(mode, name))[-1], r"^\d+ checks passed")
        return result

    def figure(self, result, mode, what):
        lines = "\n".join(result.lines_of(copy_in(mode, "test-counts")))
        match = re.search(rf"^{what}: (.*)", lines, re.M)
        self.assertTrue(match, result)
        return match[1]

    def cost(self, result, mode, what):
        counts = re.findall(r"(\w+)=(\S+)", self.figure(result, mode, what))
        return Cost(**{name: int(count) for name, count in counts})

    def assert_crossings(self, result, **unusual):
        found = {mode: Crossings(self.cost(result, mode, "system call"),
                                 self.cost(result, mode, "hypercall")) for mode in MODES}
        self.assertEqual(found, {**USUAL, **unusual})

    def assert_root_load(self, result, **costs):
        self.assertEqual({mode: self.cost(result, mode, "root load") for mode in costs}, costs)

    def assert_using(self, result, features):
        self.assertEqual(re.search(r"free, using (.*)", result.err)[1], features)
