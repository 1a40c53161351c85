"""The `linux` guest: where its kernel and BusyBox come from, and its defaults."""

from __future__ import annotations

import os
import platform
import re
import shutil
from pathlib import Path

from . import debian
from .host import cached, mebibytes
from .initramfs import libraries_of
from .settings import Guest
from .status import Failure

NAME = re.compile(r"linux(?:-(\d+\.\d+))?")


def kernel(name: str) -> Path:
    """The bzImage for `linux` or `linux-X.Y`."""
    series = name.partition("-")[2]
    if debian.is_host():
        return cached(f"debian/{name}", lambda: debian.kernel(series))
    release = platform.release()
    if not series or release.startswith(series + "."):
        for path in (Path(f"/boot/vmlinuz-{release}"), Path(f"/lib/modules/{release}/vmlinuz")):
            if os.access(path, os.R_OK):
                return path
    raise Failure(f"{name}: this host is not Debian, and has no such kernel that you may read; "
                  "name one built with CONFIG_XEN_PV: linux -s kernel=FILE")


def busybox() -> Path:
    if debian.is_host():
        return cached("debian/busybox", debian.busybox)
    found = shutil.which("busybox") or shutil.which("busybox", path="/usr/sbin:/sbin")
    if not found or libraries_of(Path(found)):
        raise Failure("linux needs a static BusyBox; install busybox-static or busybox")
    return Path(found)


def default_cmdline(guest: Guest) -> str:
    """A PVH guest has no PCI bus, and would look for one with thousands of exits."""
    console = "ttyS0,115200" if guest.others["interface"] == "kvm" else "hvc0"
    pci = " pci=off" if guest.others["type"] == "pvh" else ""
    return f"console={console} quiet panic=-1{pci}"


def default_memory(initramfs_size: int) -> int:
    """In MiB. The archive and its files are both held, and the files may fill only half."""
    return max(256, 192 + 3 * mebibytes(initramfs_size))
