"""Which packages each command needs, and installing the missing ones."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from . import firmware
from .host import INSTALLED, say
from .status import Failure

INSTALL_COMMANDS = {
    "apt-get": ["install", "-y", "--no-install-recommends"],
    "dnf": ["install", "-y"],
    "pacman": ["-S", "--needed", "--noconfirm"],
}


@dataclass(frozen=True)
class Package:
    present: Callable[[], object]
    debian: str
    fedora: str = ""
    arch: str = ""

    def name(self, manager: str) -> str:
        return {"dnf": self.fedora, "pacman": self.arch}.get(manager) or self.debian


def program(name: str, debian: str = "", fedora: str = "", arch: str = "") -> Package:
    return Package(lambda: shutil.which(name), debian or name, fedora, arch)


def header(name: str, debian: str, fedora: str = "", arch: str = "") -> Package:
    return Package(Path("/usr/include", name).exists, debian, fedora, arch)


def administrators_program(name: str) -> str | None:
    """One that needs no root for what we do with it, but lies where only root's PATH looks."""
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))


def sgdisk() -> str | None:
    return administrators_program("sgdisk")


def _has_bochs_plugin(name: str) -> bool:
    return any(any(Path("/usr").glob(f"{folder}/bochs/plugins/libbx_{name}.so*"))
               for folder in ("lib*", "lib/*"))


def _has_libfuzzer() -> bool:
    return any(any(Path("/usr").glob(f"{folder}/clang/*/lib/*/libclang_rt.fuzzer*.a"))
               for folder in ("lib*", "lib/llvm-*/lib", "local/lib"))


MTOOLS = program("mformat", "mtools")
GDISK = Package(sgdisk, "gdisk", arch="gptfdisk")
TO_BUILD = [] if INSTALLED else [
    program("cmake"),
    program("ninja", "ninja-build", "ninja-build"),
    program("gcc"),
    program("nasm"),
    program("objcopy", "binutils"),
    header("stdio.h", "libc6-dev", "glibc-devel", "glibc"),
]
TO_RUN = TO_BUILD + [
    program("qemu-system-x86_64", "qemu-system-x86", "qemu-system-x86-core"),
    MTOOLS,
    Package(firmware.search, "ovmf", "edk2-ovmf", "edk2-ovmf"),
]
FOR_IMAGE = TO_BUILD + [MTOOLS, GDISK]
FOR_BOCHS = [
    program("bochs"),
    Package(lambda: _has_bochs_plugin("term_gui"), "bochs-term", "bochs", "bochs"),
    Package(firmware.search_vga, "vgabios", "bochs-bios", "bochs"),
]
FOR_CHECK = [
    header("check.h", "check", "check-devel"),
    program("pkg-config", "pkg-config", "pkgconf-pkg-config", "pkgconf"),
]
TO_FUZZ = [
    program("clang"),
    Package(_has_libfuzzer, "libclang-rt-dev", "compiler-rt", "compiler-rt"),
]
TO_TEST = TO_RUN + FOR_BOCHS + TO_FUZZ + FOR_CHECK + [
    program("hackbench", "rt-tests", "realtime-tests"),
    GDISK,
    program("bwrap", "bubblewrap"),
    program("dbench"),
    program("fio"),
    program("iperf3"),
    program("qemu-img", "qemu-utils"),
    Package(Path("/usr/sbin/e2fsck").exists, "e2fsprogs"),
    program("gdb"),
    program("spin"),
    program("lz4"),
    program("lzop"),
    program("zstd"),
]


def require(packages: Iterable[Package], assume_yes: bool) -> None:
    missing = [package for package in packages if not package.present()]
    if not missing:
        return
    manager = next((name for name in INSTALL_COMMANDS if shutil.which(name)), "")
    names = [package.name(manager) for package in missing]
    problem = f"these packages are missing: {' '.join(names)}"
    if not manager:
        raise Failure(f"{problem} (as Debian calls them); install them and try again")

    commands = _install_commands(manager, names)
    advice = f"{problem}\nInstall them with: {' && '.join(map(shlex.join, commands))}"
    if not assume_yes and not sys.stdin.isatty():
        raise Failure(f"{advice}\nor add --yes to have that done.")
    say(advice)
    if not assume_yes and not _agrees("Run that now?"):
        raise Failure("nothing was installed")
    _install(commands)


def _install_commands(manager: str, names: list[str]) -> list[list[str]]:
    commands = [[manager, *INSTALL_COMMANDS[manager], *names]]
    if manager == "apt-get":
        commands.insert(0, [manager, "update"])
    return commands if os.geteuid() == 0 else [["sudo", *command] for command in commands]


def _agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _install(commands: list[list[str]]) -> None:
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    for command in commands:
        if not shutil.which(command[0]):
            raise Failure(f"there is no {command[0]} here; run the rest of that command as root")
        # Standard input and output belong to the guests.
        if subprocess.call(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, env=environment):
            raise Failure(f"`{shlex.join(command)}` failed")
