"""The bundled guests as PVH, with Xen's interface and with KVM's; on AMD-V but for one boot."""

import re
from pathlib import Path

from harness import Session
from modes import (BOCHS, INTERFACES, PVH_SELF_TESTS, SELF_TESTS, TCG, PvhTest, copy_on,
                   on_each_interface)

ONE_CPU = [*TCG, "--cpus", 1]
PV_ONLY = [*(name for name in SELF_TESTS if name not in PVH_SELF_TESTS),
           "discard", "heavy", "maze", "stubborn"]


def total(name, lines):
    figures = re.findall(rf"\b{name}=(\d+)", "\n".join(lines))
    assert figures, f"no {name} in {lines}"
    return sum(map(int, figures))


class SelfTest(PvhTest):
    def test_on_one_cpu(self):
        """TCG has no pause filter, so by default a PAUSE must not exit."""
        self.boot_each_interface(PVH_SELF_TESTS, *ONE_CPU, "-s", "test-pvh.extra=ple=0")

    def test_pause_exits_with_a_tick_for_each_instruction(self):
        self.boot_each_interface(["test-pvh"], *ONE_CPU, "--icount", "-o", "ple_gap=128",
                                 "-s", "extra=ple=1")

    def test_on_two_cpus(self):
        self.boot_each_interface(["test-pvh", "test-events", "test-locks"], *TCG, "--cpus", 2,
                                 "-s", 'test-pvh.cpus=["0", "1"]',
                                 "-s", "test-pvh.extra=parallel=1")

    def test_the_serial_port_a_ramdisk_and_no_pause_exits(self):
        ramdisk = self.folder / "ramdisk"
        ramdisk.write_text("first words".ljust(10000, "\0"))
        result = self.boot("test-pvh", *ONE_CPU, "-o", "ple_gap=0", "-s", "interface=kvm",
                           "-s", f"ramdisk={ramdisk}", "-s", "extra=ple=0 typed=1",
                           stdin=b"a line\n")
        self.assertRegex(result.out, r"\Ainterface=kvm ramdisk=first words\n8250 got 'a line'\n"
                                     r"pause_exits=0 yields=0\n\d+ checks passed\n\Z")


class VtxTest(PvhTest):
    def test_one_short_boot(self):
        """Only Bochs has VT-x. It also has pause-loop exiting, which is then on by default."""
        self.boot_each_interface(["test-pvh"], *BOCHS, "--cpus", 1, "-s", "extra=ple=1")


class GuestTest(PvhTest):
    def test_ordinary_guests(self):
        result = self.boot("echo", "hello", "primes", "hog", "sleeper", "syscalls", "lock-cost",
                           *ONE_CPU, "-s", "type=pvh", "-s", "memory=12", "-s", "hello.vcpus=3",
                           "-s", "extra=seconds=0 until_ms=100 wakeups=10 rounds=100",
                           stdin=b"hi\nquit\n")
        for line in ("echo| You said: hi", "hello| Hello from a guest with 3 vCPUs and 12 MiB",
                     "primes| Every round found", "hog| vcpu=0", "sleeper| wakeups=10 ",
                     "syscalls| point user=64 kernel=16 rounds=100", "lock-cost| lock=pv"):
            self.assertIn(line, result.out)

    def test_waiters_sleep_and_spinners_exit(self):
        """Short slices preempt many holders."""
        result = self.boot_each_interface(
            ["locks"], *ONE_CPU, "--icount", "-o", "sched=credit",
            "-o", "sched_credit_tslice_ms=1", "-o", "ple_gap=128",
            "-s", "locks.extra=ms=30 load=filer lock=ticket,pv threshold=64")
        for interface in INTERFACES:
            lines = result.lines_of(copy_on(interface, "locks"))
            plain, paravirtual = ([line for line in lines if f"lock={lock} " in line]
                                  for lock in ("ticket", "pv"))
            self.assertGreater(total("pause_exits", plain), 0, result)
            self.assertEqual(total("waits", plain) + total("kicks", plain), 0, result)
            self.assertGreater(min(total("waits", paravirtual), total("kicks", paravirtual)), 0,
                               result)

    def test_kicks_gain_nothing_over_the_cap(self):
        result = self.boot(*on_each_interface(["greedy"]), *ONE_CPU, "--icount", "-s", "cap=10",
                           "-s", "extra=ms=600")
        for interface in INTERFACES:
            lines = result.lines_of(copy_on(interface, "greedy"))
            self.assertGreater(total("passes", lines), 240, result)
            self.assertLess(total("run", lines) / total("time", lines), 0.115, result)


class EndingTest(PvhTest):
    def test_each_ending(self):
        endings = {"acpi-off": "powered off", "halt": "powered off", "poweroff": "powered off",
                   "reset": ".*reboot", "triple": "crashed .*: a triple fault",
                   "outside": "crashed .* at physical address c00000",
                   "outside address=4276092928": "crashed .*only a MOV .* address fee00000"}
        ways = [f"--set=crash-{number}.extra=how={how}" for number, how in enumerate(endings, 1)]
        result = self.boot(f"crash:{len(endings)}", *ways, *ONE_CPU, "-s", "type=pvh",
                           "-s", "memory=11", "-s", "vcpus=2", status=1)
        for number, ending in enumerate(endings.values(), 1):
            self.assertRegex(result.err, rf"\(thimble\) crash-{number} {ending}")
        self.assertNotIn("Still running", result.out)

    def test_a_guest_of_the_other_kind_says_so(self):
        result = self.boot(*PV_ONLY, "test-pvh", *ONE_CPU, "-s", "type=pvh", "-s", "memory=8",
                           "-s", "test-pvh.type=pv", status=1)
        for name, kind in {**dict.fromkeys(PV_ONLY, "pv"), "test-pvh": "pvh"}.items():
            self.assertEqual(result.lines_of(name), [f"This guest runs only with type={kind}"])
            self.assertIn(f"(thimble) {name} crashed", result.err)


class ParallelTest(PvhTest):
    def test_tcg_has_a_thread_for_each_cpu_and_a_spare_one_for_pvh(self):
        pvh = ["-s", "type=pvh"]
        for words, made, single in (([], 2, False), (pvh, 3, False),
                                    ([*pvh, "--no-parallel"], 2, True)):
            session = Session(self, ["echo", *TCG, *words])
            session.expect("on 2 CPUs")
            session.expect("running 1 guest")
            launcher = session.process.pid
            qemu = Path(f"/proc/{launcher}/task/{launcher}/children").read_text().strip()
            command = Path(f"/proc/{qemu}/cmdline").read_text()
            self.assertIn(f"-smp\0{made},", command)
            self.assertEqual("thread=single" in command, single)
            session.type("quit\n")
            session.expect_status(0)

    def test_nothing_runs_on_the_spare_and_the_topology_stays(self):
        """APIC ids 0 and 1 are the spare socket's."""
        script = self.folder / "script"
        script.write_text("runqueues\n")
        result = self.boot("hog", "hello", *TCG, "--topology", "2x2x1", "-s", "hello.type=pvh",
                           "-s", "hog.vcpus=4", "-s", 'hog.cpus=["0", "1", "2", "3"]',
                           "-s", "hog.extra=until_ms=1", "--monitor", script)
        self.assertEqual(sorted(re.findall(r"vcpu=(\d) .* cpus=(\d+)", result.out)),
                         [(str(cpu), str(4 << cpu)) for cpu in range(4)])
        self.assertRegex(result.err, r"(?s)on 4 CPUs.*CPUs: 0-1\b.*CPUs: 2-3\b")


class RegisterTest(PvhTest):
    def test_none_passes_between_guests_that_share_a_cpu(self):
        """A witness crashes if it finds another's value, as in PKRU."""
        result = self.boot("witness:3", *ONE_CPU, "-s", "type=pvh", "-s", "witness-3.type=pv",
                           "--icount", "--duration", 0.2)
        for number in (1, 2, 3):
            report, = result.lines_of(f"witness-{number}")
            self.assertIn("rounds=1 ", report)
