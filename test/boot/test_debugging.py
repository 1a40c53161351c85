"""--gdb and the report of a panic, with the real gdb."""

import re

from debugging import DebuggingTest

LINKED = "0xffff80ffc0"


class Gdb(DebuggingTest):
    def test_breakpoints_before_and_after_the_move_and_in_guests(self):
        script = self.folder / "script"
        script.write_text("pause primes")
        said, session = self.debug([
            "print/x $pc", "break boot_load_guests", "break domain_create", "break guest_main",
            "continue", "backtrace", "continue", "print/x $pc", "print domain->name",
            "clear domain_create", "continue", "guest 2", "backtrace", "guest", "delete",
            "break guest/primes.c:guest_main", "info breakpoints", "delete", "detach"],
            "hello", "primes", "--cpus", 1, "--monitor", script)
        self.assert_in_order(
            said, r"#0  efi_main \(image=0x\w+, system=0x\w+\) at \S*boot/efi.c",
            r"\$1 = 0x[0-9a-f]{1,8}\n", r"#0  boot_load_guests", r"#1 [^\n]* efi_main",
            rf"\$2 = {LINKED}", r'\$3 = "hello', r"guest_main \(\) at \S*guest/hello.c",
            "from 1 to 2", r"in guest_main at \S*guest/primes.c")
        session.expect("hello powered off")
        session.type("\x1dquit\n")
        session.expect_status(0)
        self.assert_nothing_left()

    def test_it_stops_at_a_guest_that_is_to_be_preserved(self):
        said, session = self.debug(
            ["continue", "print $guest->vector", "x/i $guest->rip", "continue"],
            "hello", "crash", "--cpus", 1, "-s", "on_crash=preserve")
        self.assertEqual(re.findall(r"vCPU 0 of (\w+) has stopped", said), ["crash"], said)
        self.assert_in_order(said, r'Line \d+ of "\S*guest/', r"\$1 = 14\n", r"<\w+\+?\d*>:\tmov")
        session.expect_status(1)


class Panics(DebuggingTest):
    def test_a_failed_check(self):
        report, frames = self.provoke(
            "tbreak domain_destroy", "continue",
            "set var ((struct frame *)0xffff808000000000)[domain->ram[0] * 512].users += 7")
        self.assertRegex(report, r"panic: audit: frame \w+ has 1 uses but counts 8")
        self.assertRegex(report, rf"rip e008:{LINKED[2:]}\w+ +rsp e010:ffff")
        self.assertRegex(frames[1], r"audit_compare at mm/audit.c:\d+")
        self.assert_calls(frames[:2], "panic", "audit_compare")
        self.assert_calls(frames[2:], "for_each_frame", "audit", "domain_destroy", "reap",
                          "tend_domains", "serve")
