"""Each fuzzer finds a fault that is planted in a copy of the tree, and its input replays."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from launcher.host import ROOT

# Target, file, text, and what replaces it. None of them is a crash that a sanitizer would see.
FAULTS = [
    ("acpi", "boot/acpi.c", " && chip->address &&", " &&"),
    ("config", "kernel/config/guest.c", 'strcspn(name, "|', 'strcspn(name, "'),
    ("decode", "kernel/domain/decode.c", " || base == BASE_DISP32", ""),
    ("device-path", "boot/device_path.c", "i < room && ", "i <= room && "),
    ("elf", "kernel/config/elf.c", "header->file_size > header->size", "false"),
    ("memory-map", "boot/memory_map.c", "MAX(kind, kind_claimed(&part, address))",
     "kind_claimed(&part, address)"),
    ("pvh", "kernel/pvh/access.c", "out ? PTE_PRESENT | PTE_WRITE : PTE_PRESENT", "PTE_PRESENT"),
    ("pvh", "kernel/pvh/cr4.c", "long_mode && !(value & CR4_PAE)", "false"),
    ("pvh", "kernel/pvh/msr.c", " | (pvh->efer & EFER_LMA);", ";"),
    ("rings", "guest/io/disk.c", "!disk->backend.record->read_only && ", ""),
    ("rings", "guest/io/disk.c", " && size / SECTOR_SIZE <= disk->sectors - sector", ""),
    ("store", "guest/io/store_wire.c", "reply->header = wire->request.header;", ""),
    ("tables", "mm/table.c", "release_before(self->space, table, level, entry);", ""),
    ("tables", "mm/table.c", "index < SLOT_END", "index < SLOT_END - 1"),
    ("tables", "mm/frame.c", "tlb_forget(self, frame->released);", "(void)0;"),
]


class PlantedFaults(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="thimble test-")
        self.addCleanup(folder.cleanup)
        self.tree = Path(folder.name, "tree")
        shutil.copytree(ROOT, self.tree,
                        ignore=lambda at, names: [name for name in names if Path(at) == ROOT
                                                  and re.match(r"\.|build|results", name)])

    def thimble(self, command, status):
        done = subprocess.run(shlex.split(command), cwd=self.tree, capture_output=True, text=True,
                              errors="replace", env={**os.environ, "THIMBLE_BUILD": ""})
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stderr

    def test_each_is_found_and_replayed(self):
        for target, name, right, wrong in FAULTS:
            with self.subTest(target=target, text=right):
                path = self.tree / name
                source = (ROOT / name).read_text()
                self.assertIn(right, source)
                path.write_text(source.replace(right, wrong, 1))
                try:
                    said = self.thimble(f"scripts/thimble fuzz {target} --runs 300000 --seed 1", 1)
                    replay = re.search("to see it again: (.*)", said)[1]
                    self.assertRegex(self.thimble(replay, 1), "failed: |violation: ")
                finally:
                    path.write_text(source)
                self.thimble(replay, 0)
