"""Unpacking a compressed kernel, or a bzImage (Linux's Documentation/arch/x86/boot.rst)."""

from __future__ import annotations

import bz2
import gzip
import hashlib
import io
import lzma
import os
import struct
import subprocess
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

from . import packages
from .host import MIB, cached, mebibytes
from .status import Failure

SETUP_SECTORS = 0x1F1
BOOT_FLAG = 0x1FE
SIGNATURE = 0x202
VERSION = 0x206
PAYLOAD = 0x248  # its offset from the end of the setup code, then its length
HEADER_END = 0x250
FIRST_VERSION_WITH_PAYLOAD = 0x208
LARGEST_PAYLOAD = 128 * MIB
LARGEST_KERNEL = 512 * MIB

ELF = b"\x7fELF"
PE = b"MZ"
GZIP = b"\x1f\x8b"
IN_PYTHON: dict[bytes, Callable[..., Any]] = {
    GZIP: gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x5d\0\0": lzma.open,
}
BY_PROGRAM = {b"\x02\x21\x4c\x18": "lz4", b"\x04\x22\x4d\x18": "lz4",
              b"\x28\xb5\x2f\xfd": "zstd", b"\x89LZO": "lzop"}
COMPRESSED = (*IN_PYTHON, *BY_PROGRAM)


class Damage(Failure):
    """How compressed data is wrong."""


def is_bzimage(start: bytes) -> bool:
    return start[SIGNATURE:SIGNATURE + 4] == b"HdrS"


def is_kernel(path: Path) -> bool:
    """Or at least meant as one, as a PC's program or boot sector is."""
    with path.open("rb") as file:
        start = file.read(HEADER_END)
    return (start.startswith((ELF, *COMPRESSED)) or is_bzimage(start)
            or (start.startswith(PE) or start[BOOT_FLAG:].startswith(b"\x55\xaa")) and 0 in start)


def as_elf(path: Path, assume_yes: bool = False) -> Path:
    """The cached contents of a compressed file or a bzImage, or any other file as it is."""
    return _out_of_bzimage(_decompressed(path, assume_yes), assume_yes)


def _decompressed(path: Path, assume_yes: bool) -> Path:
    with path.open("rb") as file:
        header = file.read(HEADER_END)
        if is_bzimage(header) or not header.startswith(COMPRESSED):
            return path
    _check_size("the compressed file has", path.stat().st_size, LARGEST_PAYLOAD)
    data = path.read_bytes()
    try:
        return _cached(data, lambda: _pieces(data, assume_yes))
    except Damage as damage:
        with suppress(Damage):  # It may have been cut from a bzImage, with the size at its end.
            if int.from_bytes(data[-4:], "little") <= LARGEST_KERNEL:
                return _cached(data, lambda: _unpack(data, assume_yes))
        raise _damaged("the compressed file", damage) from None


def _out_of_bzimage(path: Path, assume_yes: bool) -> Path:
    with path.open("rb") as file:
        header = file.read(HEADER_END)
        if not is_bzimage(header):
            return path
        payload = _payload(header, file)
    if not payload.startswith((ELF, *COMPRESSED)):
        raise Failure("this is no Xen kernel: it has a bzImage's header, but no ELF file inside, "
                      "plain or compressed in a known way; give a kernel that was built for Xen")
    try:
        return _cached(payload, lambda: _unpack(payload, assume_yes))
    except Damage as damage:
        raise _damaged("the bzImage", damage) from None


def _cached(packed: bytes, unpack: Callable[[], Iterator[bytes]]) -> Path:
    return cached(f"unpacked/{hashlib.sha256(packed).hexdigest()[:32]}.elf", unpack)


def _payload(header: bytes, file: BinaryIO) -> bytes:
    if len(header) < HEADER_END:
        raise Failure("the bzImage is truncated inside its header; copy or build it again")
    if struct.unpack_from("<H", header, VERSION)[0] < FIRST_VERSION_WITH_PAYLOAD:
        raise Failure("the bzImage is older than Linux 2.6.26; give its vmlinux instead")
    offset, length = struct.unpack_from("<II", header, PAYLOAD)
    start = ((header[SETUP_SECTORS] or 4) + 1) * 512 + offset
    size = file.seek(0, os.SEEK_END)
    if start + length > size:
        raise Failure(f"the bzImage is truncated: it has {size} bytes of {start + length}; "
                      "copy or build it again")
    _check_size("the bzImage holds", length, LARGEST_PAYLOAD)
    file.seek(start)
    return file.read(length)


def _check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise Failure(f"{what} {mebibytes(size)} MiB, and the limit is "
                      f"{limit // MIB} MiB; give its vmlinux instead")


def _damaged(what: str, damage: Damage) -> Failure:
    return Failure(f"{what} is damaged: {damage}; copy or build it again")


def _pieces(data: bytes, assume_yes: bool) -> Iterator[bytes]:
    """What a compressed file holds. Its first piece decides whether the rest is wanted."""
    done = 0
    with decompressing(data, assume_yes) as stream:
        while piece := _read(stream):
            if not done and not piece.startswith(ELF) and not is_bzimage(piece):
                raise Failure("this is no Xen kernel: it unpacks to something that is not an ELF "
                              "file; give a kernel that was built for Xen")
            done += len(piece)
            _check_size("the compressed file unpacks to at least", done, LARGEST_KERNEL)
            yield piece


def _unpack(payload: bytes, assume_yes: bool) -> Iterator[bytes]:
    """In pieces, and never past the size that it declares, so that a bomb costs little."""
    if payload.startswith(ELF):
        yield payload
        return
    # Linux appends the unpacked size, except to gzip, whose own last field that is.
    size, done = int.from_bytes(payload[-4:], "little"), 0
    packed = payload if payload.startswith(GZIP) else payload[:-4]
    with decompressing(packed, assume_yes) as stream:
        _check_size("the bzImage says that it unpacks to", size, LARGEST_KERNEL)
        while piece := _read(stream):
            if not done and not piece.startswith(ELF):
                raise Damage("it holds no ELF file")
            done += len(piece)
            if done > size:
                raise Damage(f"it unpacks to more than the {size} bytes that it declares")
            yield piece
    if done != size:
        raise Damage(f"it unpacks to {done} bytes, not {size}")


def _read(stream: IO[bytes]) -> bytes:
    try:
        return stream.read(MIB)
    except (zlib.error, lzma.LZMAError, OSError, EOFError, MemoryError) as error:
        raise Damage(str(error) or "its dictionary is too large") from None


def decompressing(data: bytes, assume_yes: bool) -> AbstractContextManager[IO[bytes]]:
    for magic, opener in IN_PYTHON.items():
        if data.startswith(magic):
            return closing(opener(io.BytesIO(data)))
    for magic, program in BY_PROGRAM.items():
        if data.startswith(magic):
            packages.require([packages.program(program)], assume_yes)
            return _filter(program, data)
    raise Damage("its compression is unknown")


@contextmanager
def _filter(program: str, data: bytes) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as packed:
        packed.write(data)
        packed.seek(0)
        with subprocess.Popen([program, "-dc"], stdin=packed, stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL) as unpacker:
            assert unpacker.stdout
            yield unpacker.stdout  # Closing it ends an unpacker that has more to say.
    if unpacker.returncode != 0:
        raise Damage(f"{program} cannot unpack it")
