"""Kernels that were not built with the guest library."""

import gzip
import subprocess
from pathlib import Path

from launcher.host import ROOT
from plain import ImageTest


class OtherKernelTest(ImageTest):
    def loader(self):
        subprocess.run(["nasm", "-f", "elf32", "-o", self.folder / "loader.o",
                        ROOT / "test/support/loader32.asm"], check=True)
        subprocess.run(["ld", "-m", "elf_i386", "-N", "--no-warn-rwx-segments", "-Ttext=0x100000",
                        "-o", "loader", "loader.o"], cwd=self.folder, check=True)
        path = self.folder / "loader.gz"
        path.write_bytes(gzip.compress((self.folder / "loader").read_bytes()))
        return path

    def test_a_compressed_32_bit_loader_gets_a_store_and_its_calls(self):
        loader = self.loader()
        self.assertIn("starts only as PVH", self.run_thimble(loader, status=2).err)
        result = self.boot(loader, "-s", "type=pvh", "-s", "memory=9", "-s", "io.cpu_weight=300")
        self.assertEqual(result.out, "the loader is content\n")

    def test_it_has_its_store_in_an_image_too(self):
        self.image(self.disk, self.loader(), "-s", "type=pvh")
        with self.booted("virtio", "-cpu", "max", "-accel", "tcg,thread=single") as machine:
            seen = self.read_line_with(machine, "(thimble) exit")
        self.assertRegex(seen, r"(?s)the loader is content.*\(thimble\) exit 0")

    def test_what_is_no_xen_kernel_is_told_so_by_name(self):
        files = {"program": Path("/bin/true").read_bytes(), "notes.gz": gzip.compress(b"text"),
                 "memtest": bytes(0x202) + b"HdrS\x0c\x02".ljust(0x1000, b"\0"),
                 "sector": bytes(510) + b"\x55\xaa", "shell.efi": b"MZ" + bytes(100)}
        for name, contents in files.items():
            with self.subTest(name):
                (self.folder / name).write_bytes(contents)
                self.assertIn(f"{name}: this is no Xen kernel",
                              self.run_thimble(self.folder / name, status=2).err)
