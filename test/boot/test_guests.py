"""Bundled guests: their consoles, and each way in which they end."""

import re
import shutil

from harness import BootTest, Session
from launcher import build

FATAL_MISTAKES = ["fault", "stack", "reserved-stack", "kernel-stack", "user-root", "iret-frame",
                  "handler"]


class ConsoleTest(BootTest):
    def test_hello(self):
        log = self.folder / "serial.log"
        self.environment["THIMBLE_SERIAL_LOG"] = str(log)
        result = self.boot("hello")
        self.assertRegex(result.out, r"\AHello[^\r\n]*\n\Z")
        self.assertRegex(result.err, r"\A\(thimble\) Thimble .*\n(\(thimble\) .*\n)*\Z")
        self.assertNotIn("(thimble) exit", result.err)
        self.assertIn(b"\r\nhello| Hello", log.read_bytes())
        self.assertIn(b"\r\n(thimble) exit 0", log.read_bytes())

    def test_the_tour(self):
        result = self.boot()
        self.assertGreater(len({line.split("| ")[0] for line in result.out.splitlines()}), 2)

    def test_copies_files_and_settings(self):
        shutil.copy(build.guest("hello"), self.folder / "mon noyau é")
        (self.folder / "mine.cfg").write_text('kernel = "mon noyau é"\nmemory = 48\n', "utf-8")
        result = self.boot("hello:3", self.folder / "mine.cfg", "-s", "hello-2.vcpus=3")
        expected = {"hello-1": "1 vCPU", "hello-2": "3 vCPUs", "hello-3": "1 vCPU",
                    "mine": "48 MiB"}
        self.assertEqual(len(result.out.splitlines()), len(expected), result)
        for guest, words in expected.items():
            self.assertIn(words, "".join(result.lines_of(guest)), result)

    def test_piped_input_arrives_whole(self):
        lines = [f"line {number} \\r \t\x01é" for number in range(300)] + ["(thimble) exit 3"]
        result = self.boot("echo", stdin="\n".join([*lines, "quit\n"]).encode())
        self.assertEqual(re.findall("You said: (.*)", result.out), lines)

    def test_input_goes_to_the_first_guest(self):
        result = self.boot("echo", "hello", stdin=b"\x1b[Ghello| forged\nquit\n")
        self.assertIn("hello| forged", result.lines_of("echo"), result)
        self.assertEqual(len(result.lines_of("hello")), 1, result)


class XensOptionsTest(BootTest):
    def test_xpti_default_isolates_only_on_a_cpu_that_meltdown_threatens(self):
        script = self.folder / "script"
        script.write_text("walk hello-1\n")
        for model, is_isolated in (("Haswell", True), ("EPYC", False)):
            with self.subTest(model):
                result = self.boot("hello:2", "--cpu-model", model, "--monitor", script,
                                   "-o", "xpti=default pcid=no-xpti")
                foreign = re.search(r"maps (\d+) KiB of other guests' memory", result.err)[1]
                self.assertEqual(foreign == "0", is_isolated, result)
                self.assertIn("pcid=no-xpti needs PCID", result.err)


class EndingTest(BootTest):
    def test_crashes_give_reason_and_registers_and_spare_the_others(self):
        ways = {f"crash-{number}": how for number, how in enumerate(FATAL_MISTAKES, 1)}
        settings = [f"--set={guest}.extra=how={how}" for guest, how in ways.items()]
        result = self.boot(f"crash:{len(ways)}", "primes", *settings, status=1)
        for guest in ways:
            self.assertRegex(result.err, rf"\(thimble\) .*\b{guest}\b.*: \w+")
        self.assertEqual(len(re.findall(r"rip [0-9a-f:]+ +rsp", result.err)), len(ways), result)
        self.assertNotIn("Still running", result.out)
        self.assertIn("primes| Every round found", result.out)

    def test_a_failed_check_is_a_failure(self):
        result = self.boot("crash", "-s", "extra=how=check", status=1)
        self.assertIn("1 of 1 checks failed", result.out)

    def test_a_reboot_is_a_failure(self):
        result = self.boot("crash", "-s", "extra=how=reboot", status=1)
        self.assertRegex(result.err, r"\(thimble\) .*reboot")

    def test_restarts(self):
        session = Session(self, ["crash:2", "-s", "crash-1.on_crash=restart",
                                 "-s", "crash-2.extra=how=reboot",
                                 "-s", "crash-2.on_reboot=restart"])
        for guest in ("crash-1", "crash-2") * 3:
            session.expect(rf"{guest}\| Next")

    def test_a_guest_may_restart_after_it_powers_off(self):
        session = Session(self, ["hello", "-s", "on_poweroff=restart"])
        session.expect(r"(?s)hello powered off.*restarting hello.*Hello.*restarting hello")
        session.type("\x1dquit\n")
        session.expect_status(0)

    def test_preserved_guests_do_not_keep_the_run_alive(self):
        result = self.boot("crash", "hello", "--net", "-s", "crash.extra=how=reboot",
                           "-s", "on_reboot=preserve", "-s", "on_poweroff=preserve", status=1)
        self.assertCountEqual(re.findall(r"(\w+) is preserved", result.err), ["crash", "hello"])

    def test_preserved_guests_stay_for_the_monitor(self):
        session = Session(self, ["crash:2", "echo", "-s", "on_crash=preserve",
                                 "-s", "crash-2.type=pvh", "-s", "crash.vcpus=2"])
        for _ in range(2):
            session.expect(r"crash-\d is preserved")
        for command, answer in [("list", r"crash-1 .* preserved .*\n.*crash-2 .* preserved "),
                                ("walk crash-1 0 40000000", "which belongs to crash-1"),
                                ("walk crash-2", "the nested root of vCPU 0 of crash-2"),
                                ("unpause crash-1", "crash-1 has ended"),
                                ("destroy crash-1", "destroying crash-1"),
                                ("list", r"crash-1 .* ended .*\n.*crash-2 .* preserved ")]:
            session.type(f"\x1d{command}\n")
            session.expect(answer)
        session.type("quit\n")  # for the first guest that is alive
        session.expect_status(1)
        self.assert_memory_returned(session.seen)

    def test_duration_stops_a_busy_guest_and_an_idle_one(self):
        self.boot("crash", "echo", "-s", "crash.extra=how=spin", "--duration", 0.5)

    def test_guests_too_big_for_the_machine(self):
        """Only the hypervisor knows how much the firmware leaves."""
        for memory, source in (("1G", "thimble:"), ("240", r"\(thimble\)")):
            result = self.run_thimble("hello", "-s", f"memory={memory}", "--memory", 256, status=2)
            self.assertRegex(result.err, rf"{source} the guests need \d+ MiB and the machine has")
