"""The figures of docs/extend/hostile.md."""

import itertools
import re
from collections import Counter
from fnmatch import fnmatch

import reach
from launcher import build
from modes import BOCHS, MODERN, MODES, TCG, copy_in
from siege import PV, PVH, TALLY, WITH_DEVICES, SiegeTest

PIECE = 1_000_000
REACHED = {
    "hypercalls": ["kernel/pv/hypercall.c", "kernel/pv/memory.c", "kernel/pv/segments.c",
                   "kernel/pv/handlers.c", "kernel/pv/context.c", "kernel/pv/state.c",
                   "kernel/domain/hypercall.c", "kernel/domain/queries.c", "kernel/fpu.c",
                   "kernel/domain/vcpu*.c", "kernel/domain/event.c", "kernel/domain/runstate.c"],
    "traps and emulation": ["kernel/pv/access.*", "kernel/pv/bounce.c", "kernel/domain/cpuid.c",
                            "kernel/domain/decode.c", "kernel/pv/dispatch.c", "kernel/pv/emulate.c",
                            "kernel/pv/msr.c", "kernel/pv/table_write.c"],
    "mm/": ["mm/*"],
}


class LongSiege(SiegeTest):
    def million(self, number, *arguments, cpus=2, kinds=PV):
        total = Counter()
        for seed in itertools.count(100 * number):
            operations = self.besiege_for(30, *arguments, seed=seed, cpus=cpus, kinds=kinds)
            total.update(operations)
            print(f"\nseed {seed}: {operations}, {sum(total.values())} so far", flush=True)
            if sum(total.values()) >= PIECE:
                return

    def reached(self, *arguments, **siege):
        log = self.folder / "translated"
        self.besiege(*arguments, *reach.logging_to(log), seed=3, operations=3000, **siege)
        return reach.translated(log)

    def assert_reaches(self, groups, addresses):
        files = reach.lines_by_file()
        del files["mm/defences.c"]  # It runs once, at the firmware's addresses, which no log has.
        for group, patterns in groups.items():
            names = [name for name in sorted(files) if any(fnmatch(name, p) for p in patterns)]
            for pattern in patterns:
                self.assertTrue(any(fnmatch(name, pattern) for name in names), pattern)
            missed = {name: reach.missed(files[name], addresses) for name in names}
            total = sum(len(files[name]) for name in names)
            reached = total - sum(map(len, missed.values()))
            print(f"\n{group}: {reached} of {total} lines, {reached / total:.1%}")
            for name in filter(missed.get, names):
                print(f"  {name} lacks", *missed[name])
            with self.subTest(group):
                self.assertGreater(reached / total, 0.95)


class TenMillionTest(LongSiege):
    """Each of the ten makes a million operations, on a machine of its own."""

    def test_01_defaults(self):
        self.million(1)

    def test_02_one_cpu(self):
        self.million(2, cpus=1)

    def test_03_three_cpus(self):
        self.million(3, cpus=3)

    def test_04_credit1(self):
        self.million(4, "-o", "sched=credit")

    def test_05_no_rate_limit(self):
        self.million(5, "-o", "sched_ratelimit_us=0")

    def test_06_global_pages(self):
        self.million(6, "-o", "global-pages=on")

    def test_07_no_global_pages(self):
        self.million(7, "-o", "global-pages=off", "-o", "xpti-skip-copy=on")

    def test_08_flushing_by_page(self):
        self.million(8, "-o", "tlb-flush=range")

    def test_09_an_old_cpu(self):
        self.million(9, "--cpu-model", "qemu64", cpus=1)

    def test_10_an_intel_cpu(self):
        self.million(10, "--cpu-model", "Haswell", cpus=1)


class PvhTest(LongSiege):
    def test_a_million_on_amd_v(self):
        self.million(11, *TCG, kinds=PVH)

    def test_on_vt_x(self):
        operations, _ = self.besiege(*BOCHS, seed=4, lives=4, operations=20000, kinds=PVH)
        print(f"\n{operations}")
        self.assertGreater(min(operations.values()), 20000)

    def test_lines_reached(self):
        files = ["access", "context", "cr4", "exit", "interface", "interrupt", "kvm", "memory",
                 "mmio", "msr", "ports", "serial", "start", "svm", "svm_tcg", "vapic", "wait",
                 "xen"]
        self.assert_reaches(
            {"PVH": [f"kernel/pvh/{name}.c" for name in files]},
            self.reached("-o", "ple_gap=128", "--tlb-model", lives=8, kinds=PVH)
            | self.reached(lives=4, kinds=WITH_DEVICES))


class DeviceTest(LongSiege):
    def test_a_million_on_parallel_cpus(self):
        self.million(12, *TCG, kinds=WITH_DEVICES)

    def test_with_pcids(self):
        operations, _ = self.besiege(*BOCHS, seed=5, lives=2, operations=10000, kinds=WITH_DEVICES)
        self.assertIn(f"using {MODERN}\n", self.greeting)
        self.assertGreater(min(operations.values()), 10000)


class FigureTest(LongSiege):
    def test_a_thousand_restarts(self):
        """Without witnesses, which would only slow the restarts down."""
        modes = [f"--set={copy_in(mode, 'hostile')}.xpti={mode}" for mode in MODES]
        result = self.boot(f"hostile:{len(MODES)}", *modes, "--cpus", 1, "-s", "vcpus=3",
                           "-s", f"extra=lives={1000 // len(MODES)} operations=20")
        self.assertEqual(result.err.count("(thimble) restarting "), 1000)
        print(f"\n{result.err.splitlines()[-1]}")

    def test_pcids_and_smap(self):
        operations, _ = self.besiege(*BOCHS, seed=2, lives=1, operations=20000, cpus=1)
        self.assertIn(f"using {MODERN}\n", self.greeting)
        self.assertGreater(min(operations.values()), 10000)
        print(f"\n{operations}")

    def test_lines_reached(self):
        """The second attack adds devices, the paths for PCIDs, and the defences."""
        self.assert_reaches(REACHED, self.reached(lives=12) | self.reached(
            "--tlb-model", "-o", "spec-ctrl=all", lives=4, kinds=WITH_DEVICES))


class ToolTest(SiegeTest):
    def lives(self, seed, kind):
        result = self.boot("hostile", "--icount", "--cpus", 1, "-s", f"type={kind}",
                           "-s", f"extra=seed={seed} lives=3 operations=10000")
        tallies = [found[0] for found in re.finditer(TALLY, result.out, re.M)]
        self.assertGreaterEqual(len(tallies), 3, result)
        return tallies, re.findall(r".*(?:crashed|reboot).*", result.err)

    def test_a_seed_replays(self):
        for kind in ("pv", "pvh"):
            with self.subTest(kind):
                first = self.lives(7, kind)
                self.assertEqual(self.lives(7, kind), first)
                self.assertNotEqual(self.lives(8, kind), first)

    def test_the_witness_notices_a_small_share(self):
        result = self.run_thimble("witness", "hog", "--cpus", 1, "--duration", 5, "--icount",
                                  "-s", "witness.extra=share=600", status=1)
        self.assertRegex(result.out, r"failed: .*share")

    def test_the_witness_notices_changes(self):
        for place, change, check in [("check_page", "set pages[0][9] = 0", "changed"),
                                     ("state_check", "set $xmm7.v2_int64[1] = 0", "vectors"),
                                     ("state_check", "set $fs_base = 1", "bases")]:
            session = self.debug("witness", build.guest("witness"), place, change)
            session.expect(rf"failed: .*{check}")
            session.expect_status(1)
