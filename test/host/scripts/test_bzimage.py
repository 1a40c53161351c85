"""Unpacking bzImages, made here the way Linux's build makes them."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import struct
import subprocess
import tempfile
import tracemalloc
import unittest
from contextlib import redirect_stderr
from pathlib import Path
from unittest import mock

from launcher import bzimage
from launcher.host import MIB
from launcher.status import Failure

KERNEL = b"\x7fELF" + bytes(range(256)) * 64


def packed_by(kernel, *command):
    return subprocess.run(command, input=kernel, stdout=subprocess.PIPE, check=True).stdout


def image_of(payload, setup_sectors=3, version=0x20F):
    setup = bytearray(((setup_sectors or 4) + 1) * 512)
    setup[0x1F1] = setup_sectors
    struct.pack_into("<4sH", setup, 0x202, b"HdrS", version)
    struct.pack_into("<II", setup, 0x248, 100, len(payload))
    return bytes(setup) + bytes(100) + payload + b"the decompressor"


def payloads_of(kernel, declared):
    size = struct.pack("<I", declared)
    return {
        "gzip": gzip.compress(kernel, 1)[:-4] + size,
        "bzip2": bz2.compress(kernel) + size,
        "xz": lzma.compress(kernel, check=lzma.CHECK_CRC32, preset=0) + size,
        "lzma": lzma.compress(kernel, lzma.FORMAT_ALONE, preset=0) + size,
        "lz4": packed_by(kernel, "lz4", "-l", "-c") + size,
        "zstd": packed_by(kernel, "zstd", "-c") + size,
        "lzo": packed_by(kernel, "lzop", "-c") + size,
    }


class BzImageTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        cache = mock.patch.dict(os.environ, XDG_CACHE_HOME=str(self.folder))
        cache.start()
        self.addCleanup(cache.stop)
        self.file = self.folder / "vmlinuz"

    def unpack(self, image):
        self.file.write_bytes(image)
        return bzimage.as_elf(self.file).read_bytes()

    def assert_refused(self, image, reason):
        with self.assertRaisesRegex(Failure, reason):
            self.unpack(image)

    def test_every_format(self):
        for name, payload in payloads_of(KERNEL, len(KERNEL)).items():
            with self.subTest(name):
                self.assertEqual(self.unpack(image_of(payload)), KERNEL)
                self.assert_refused(image_of(payload[:40] + payload[-4:]), "damaged")

    def test_a_compressed_kernel_in_every_format(self):
        """As the tools write it, and as Linux's build does, with the size appended."""
        for name, payload in payloads_of(KERNEL, len(KERNEL)).items():
            with self.subTest(name):
                self.assertEqual(self.unpack(payload), KERNEL)
                self.assertEqual(self.unpack(payload if name == "gzip" else payload[:-4]), KERNEL)
                self.assertTrue(bzimage.is_kernel(self.file))
                self.assert_refused(payload[:40], "compressed file is damaged")
        self.assertEqual(self.unpack(packed_by(KERNEL, "lz4", "-c")), KERNEL)
        self.assertEqual(self.unpack(gzip.compress(image_of(gzip.compress(KERNEL)))), KERNEL)
        self.assert_refused(gzip.compress(b"kernel = 'k'"), "no Xen kernel")
        with mock.patch.object(bzimage, "LARGEST_KERNEL", 2 * MIB):
            self.assert_refused(gzip.compress(KERNEL + bytes(4 * MIB)), "limit is 2 MiB")

    def test_zero_setup_sectors_mean_four(self):
        self.assertEqual(self.unpack(image_of(gzip.compress(KERNEL), setup_sectors=0)), KERNEL)

    def test_refusals(self):
        image = image_of(gzip.compress(KERNEL))
        self.assert_refused(image[:0x210], "truncated")
        self.assert_refused(image[:-50], "truncated")
        self.assert_refused(image_of(b"something else"), "no Xen kernel")
        self.assert_refused(image_of(bz2.compress(KERNEL) + b"\0\0\1\0"), "bytes, not 65536")
        self.assert_refused(image_of(gzip.compress(b"text")), "no ELF file")
        self.assert_refused(image_of(gzip.compress(KERNEL), version=0x207), "older")

    def test_a_bomb_costs_little_and_leaves_nothing(self):
        for name, payload in payloads_of(KERNEL + bytes(16 * MIB), 2 * MIB).items():
            with self.subTest(name):
                tracemalloc.start()
                self.addCleanup(tracemalloc.stop)
                self.assert_refused(image_of(payload), "more than the 2097152 bytes")
                self.assert_refused(image_of(payload[:-4] + b"\xff" * 4), "limit is 512 MiB")
                self.assertLess(tracemalloc.get_traced_memory()[1], 12 * MIB)
        self.assertEqual(os.listdir(self.folder / "thimble/unpacked"), [".lock"])

    def test_the_cache_follows_the_contents(self):
        for kernel in (KERNEL, KERNEL + b"rebuilt"):
            self.assertEqual(self.unpack(image_of(gzip.compress(kernel))), kernel)
        self.file.write_bytes(KERNEL)
        self.assertEqual(bzimage.as_elf(self.file), self.file)

    def test_damage_in_the_cache_is_named_and_mended(self):
        image = image_of(gzip.compress(KERNEL))
        self.file.write_bytes(image)
        path = bzimage.as_elf(self.file)
        for damaged in (b"", KERNEL[:-1], KERNEL[:-1] + b"x", KERNEL + b"x"):
            path.write_bytes(damaged)
            with redirect_stderr(io.StringIO()) as said:
                self.assertEqual(self.unpack(image), KERNEL)
            self.assertIn(f"{path} is damaged", said.getvalue())
        with mock.patch.object(bzimage, "_unpack", side_effect=AssertionError):
            self.assertEqual(self.unpack(image), KERNEL)
