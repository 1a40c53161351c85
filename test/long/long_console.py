"""Many guests on Bochs's UART, which keeps to 115200 baud; and timeouts under real guests."""

import json
import subprocess
import time

from consoles import ONE_CPU, chatter
from harness import PATIENCE, BootTest, Session, command
from plain import ImageTest

BOCHS = ["--engine", "bochs", *ONE_CPU, "-s", "memory=8"]
ENDLESS = ["-s", "extra=lines=1000000000"]


class SlowLineTest(BootTest):
    def assert_whole(self, result, guests):
        """Each guest has said something, and only its last line may be unfinished."""
        for number in range(1, guests + 1):
            said = "\n".join(result.lines_of(f"chatter-{number}"))
            self.assertIn("\n", said, result)
            self.assertTrue(chatter(said.count("\n") + 1).startswith(said), result)

    def test_22_guests_are_all_heard(self):
        result = self.boot("hello:22", *BOCHS, "--duration", 3)
        line = "hello-{}| Hello from a guest with 1 vCPU and 8 MiB of memory"
        self.assertCountEqual(result.out.splitlines(), map(line.format, range(1, 23)))

    def test_the_duration_ends_a_flood(self):
        self.assert_whole(self.boot("chatter:22", *BOCHS, *ENDLESS, "--duration", 1), 22)

    def test_the_monitor_answers_during_a_flood(self):
        session = Session(self, ["chatter:22", *BOCHS, *ENDLESS])
        session.expect(r"chatter-22\| This is line 1 ")
        session.type("\x1dlist chatter-7\n\x1dquit\n")
        session.expect(r"chatter-7 +7 +8 +1 ")
        session.expect_status(0)
        self.assert_memory_returned(session.seen)


class TimeoutTest(BootTest):
    def test_with_unread_input_and_unread_output(self):
        stats, trace = self.folder / "stats.json", self.folder / "trace.json"
        with open("/dev/zero") as endless, subprocess.Popen(
                command("chatter", *ONE_CPU, *ENDLESS, "--timeout", 30, "--stats", stats,
                        "--trace", trace), stdin=endless, stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT, env=self.environment) as process:
            self.assertEqual(process.wait(PATIENCE), 124)
        self.assertIn("chatter", json.loads(stats.read_text())["guests"])
        self.assertTrue(json.loads(trace.read_text())["traceEvents"])
        self.assert_nothing_left()


class IdleClockTest(BootTest):
    def test_input_in_pieces_never_stops_it(self):
        """Left alone, QEMU 7.2 falls asleep for good at about one of these lines in 2,000."""
        session = Session(self, ["echo", *ONE_CPU, "--icount", "--", "-icount", "shift=0,sleep=on"])
        for number in range(15000):
            session.type(f"{number}.".rjust(number % 10, "x"))
            time.sleep(number % 7 / 10000)
            session.type("\n")
            session.expect(rf"You said: x*{number}\.")
        session.type("\x1dquit\n")
        session.expect_status(0)


class NoSerialPortTest(ImageTest):
    def test_the_screen_says_so_and_the_guests_still_run(self):
        """The firmware copies its screen to the second serial port, which is all there is."""
        self.image(self.disk, "hello")
        with self.booted("virtio", "-global", "isa-serial.iobase=0x2f8",
                         "-global", "isa-serial.irq=3") as machine:
            self.read_line_with(machine, "this machine has no serial port")
            self.assertEqual(machine.wait(PATIENCE), 0)
