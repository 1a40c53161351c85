"""What `check` says, and what it adds for a Linux kernel that the user brings."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from launcher import build, linux
from launcher.host import ROOT

CONTROL = r"[\x00-\x09\x0b-\x1f\x7f-\x9f]"
AWKWARD = "a\x1b[2J\r\x07\x7f\x9bz"


class CheckTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def check(self, *arguments, status=0):
        done = subprocess.run([ROOT / "scripts/thimble", "check", *arguments], capture_output=True)
        text = (done.stderr if status else done.stdout).decode()
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertNotRegex(text, CONTROL)
        return text

    def read_back(self, *arguments):
        text = self.check(*arguments)
        (self.folder / "again.cfg").write_text(text, encoding="utf-8")
        self.assertEqual(self.check(self.folder / "again.cfg"), text)
        return text

    def test_refusals_hold_no_control_character(self):
        linux.busybox()  # Its first download would add a line.
        odd = self.folder / f"{AWKWARD}\n"
        odd.mkdir()
        (odd / "lost.cfg").write_text("kernel = '/no/such'")
        (odd / "long.cfg").write_text(f"kernel = '{'k' * 1020}'")
        for arguments in ([f"{AWKWARD}\n"], [odd], [odd / "lost.cfg"], [odd / "long.cfg"],
                          ["hello", "-s", f"{AWKWARD}=1"], ["linux", "--add", f"{AWKWARD}\n"]):
            with self.subTest(arguments):
                self.assertEqual(self.check(*arguments, status=2).count("\n"), 1)

    def test_an_error_after_a_warning_keeps_its_prefix(self):
        file = self.folder / "a.cfg"
        file.write_text("vpmu = 0\nmemory = 0100\n")
        warning, error = self.check(file, status=2).splitlines()
        self.assertEqual(warning,
                         f"{file}:1: warning: vpmu has no meaning in Thimble and is ignored")
        self.assertTrue(error.startswith(f"thimble: {file}:2: memory cannot be"), error)

    def test_xens_spellings_are_read_back(self):
        text = self.read_back("hello", "-o", "xpti=default pcid=xpti=no", "-s", "memory=0x40",
                              "-s", "on_poweroff=preserve")
        for words in ("xpti=default", "pcid=no-xpti", "memory = 64", 'on_poweroff = "preserve"'):
            self.assertIn(words, text)

    def test_a_list_within_a_list_of_devices_is_refused(self):
        self.assertIn("no list within", self.check("hello", "-s", "vif=[['']]", status=2))

    def test_usage_errors_hold_no_control_character(self):
        for arguments in ([f"--{AWKWARD}"], ["--cpus", AWKWARD]):
            self.assertIn(r"a\x1b[2J", self.check(*arguments, status=2))

    def test_control_characters_are_escaped_and_read_back(self):
        text = self.read_back("hello", "-s", f"extra={AWKWARD}é\\x41\n")
        self.assertIn(r'cmdline = "a\x1b[2J\x0d\x07\x7f\x9bzé\\x41\n"', text)

    def test_a_path_that_could_not_be_read_back_is_refused(self):
        ramdisk = self.folder / os.fsdecode(b"\x9b")
        ramdisk.touch()
        self.assertIn("not UTF-8", self.check("hello", "-s", f"ramdisk={ramdisk}", status=2))

    def test_memory_that_only_loads_linux_is_refused(self):
        """Any kernel of about 80 MiB fits with one copy of the file, and none with two."""
        (self.folder / "large").write_bytes(bytes(64 << 20))
        self.assertIn("set memory to", self.check(
            "linux", "--copy", f"{self.folder}/large:/large", "-s", "memory=176", status=2))

    def test_linux_gets_the_words_that_it_needs_once(self):
        """Any kernel with Linux's banner will do."""
        build.update(["guests"])
        kernel = self.folder / "kernel"
        for version, settings, expected in (
                ("6.12", [], "own"),
                ("6.16", [], "initcall_blacklist=print_s5_reset_status_mmio own"),
                ("7.0", ["-stype=pvh", "-sinterface=kvm"], "panic=-1 own")):
            with self.subTest(version):
                kernel.write_bytes(build.guest("hello").read_bytes()
                                   + f"Linux version {version}.3".encode())
                text = self.read_back(kernel, "-s", "cmdline=own", *settings)
                self.assertEqual(re.search('cmdline = "(.*)"', text)[1], expected)
