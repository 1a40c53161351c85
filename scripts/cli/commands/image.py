"""`image`: writes a disk image that boots the guests without the launcher."""

from __future__ import annotations

import os
import shutil
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from launcher import build, disk, guests, packages, plan, run, settings, status
from launcher.host import mebibytes, say
from launcher.machine import Machine
from launcher.settings import Guest, Settings
from launcher.status import Failure

from .. import arguments

HELP = "write a bootable disk image"
MOST_CPUS = 64  # The machine is unknown, so `all` must not mean fewer.
DISK_SUFFIXES = (".img", ".raw")
PREFACE = b"""\
# Thimble reads this file at every boot. Paths start from its folder.
# `options` takes words such as xpti=off or sched=credit. Each guest may also have
# ramdisk, cmdline, vcpus, cpus, cpus_soft, cpu_weight, cap, xpti, on_poweroff, on_reboot
# and on_crash.
# A kernel must be an ELF file, not a bzImage.
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the image, such as thimble.img")
    arguments.add_guest_options(parser)


def main(given: Namespace) -> int:
    if given.extra:
        raise Failure("image starts no emulator, and takes nothing after --")
    target = _target(given.file)
    packages.require(packages.FOR_IMAGE, given.yes)
    with tempfile.TemporaryDirectory(prefix="thimble-") as scratch:
        planned = plan.make(arguments.request(given), MOST_CPUS, Path(scratch))
        if planned.wiring.has_devices():
            raise Failure("an image can have no disk, vif or p9, nor --net, --forward, --share or "
                          "--host-programs, since only `run` provides devices; leave them out")
        _spare(target, [*planned.images, *given.guests])
        build.update(["thimble"])
        files = run.boot_files(replace(planned, settings=_brief(planned.settings)), Path(scratch))
        files["thimble.cfg"].write_bytes(PREFACE + files["thimble.cfg"].read_bytes())
        _write_whole(target, files)
        say(f"wrote {given.file} ({mebibytes(target.stat().st_size)} MiB); boot it on a UEFI "
            f"machine with {run.memory_for(planned, Machine())} MiB of memory or more")
    return status.OK


def _target(name: str) -> Path:
    """Someone who forgets FILE names a guest in its place, and must not lose it."""
    path = Path(os.path.realpath(name))
    if guests.is_built_in(name.partition(":")[0]):
        raise Failure(f"{name} is a guest; name the image first, as in: image thimble.img {name}")
    if name.endswith("/") or path.exists() and not path.is_file():
        raise Failure(f"{name} is not an ordinary file; write the image to one, "
                      "and copy that to a device with dd")
    if not path.parent.is_dir():
        raise Failure(f"{name}: there is no folder {path.parent}; make it first")
    if not os.access(path.parent, os.W_OK) or path.exists() and not os.access(path, os.W_OK):
        raise Failure(f"{name}: you may not write there; choose another name")
    if (path.exists() and path.stat().st_size and path.suffix not in DISK_SUFFIXES
            and not disk.is_disk(path)):
        raise Failure(f"{name} exists and is no disk image; name the image first, "
                      "or remove that file")
    return path


def _spare(target: Path, inputs: Iterable[str]) -> None:
    if any(Path(name).resolve() == target for name in inputs):
        raise Failure(f"{target} is one of the guests' files; give the image another name")


def _brief(full: Settings) -> Settings:
    """Without defaults, which would bury the rest, and hold a guest to the old `xpti` option."""
    usual = _defaults({}).options
    options = {name: value for name, value in full.options.items() if value != usual[name]}
    plain = _defaults(options).guests[0]
    return Settings(options, [_unlike(plain, guest) for guest in full.guests])


def _defaults(options: Mapping[str, str]) -> Settings:
    words = " ".join(f"{name}={value}" for name, value in options.items())
    return settings.parse(["--cpus", str(MOST_CPUS), "--option", words,
                           "--empty-guest", "--default", "kernel=any"])


def _unlike(plain: Guest, guest: Guest) -> Guest:
    return replace(guest, others={
        key: value for key, value in guest.others.items()
        if key not in plain.others
        or settings.literal(value) != settings.literal(plain.others[key])})


def _write_whole(target: Path, files: Mapping[str, Path]) -> None:
    """The target changes in one step, or not at all."""
    with tempfile.TemporaryDirectory(prefix=".thimble-", dir=target.parent) as folder:
        partial = Path(folder, "disk.img")
        try:
            disk.write(partial, files)
        except (OSError, Failure) as problem:
            raise Failure(f"cannot write {target}; is there room for it? {problem}") from None
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
