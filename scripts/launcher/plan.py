"""From what the user asked for to checked settings and the files that they name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from . import build, guests, images, initramfs, linux, settings
from .devices import server, wiring
from .devices.network import Forward
from .devices.wiring import Wiring
from .guests import Choice, Kind
from .ramdisks import Ramdisks
from .settings import Guest, Settings
from .status import Failure


@dataclass(frozen=True)
class Request:
    guests: Sequence[str]
    options: Sequence[str] = ()  # as for -o
    sets: Sequence[str] = ()  # as for -s
    linux: initramfs.Contents = initramfs.Contents()
    assume_yes: bool = False
    script: bytes | None = None  # for the monitor
    net: bool = False
    forwards: Sequence[Forward] = ()


@dataclass(frozen=True)
class Plan:
    settings: Settings  # with the host's paths
    images: dict[str, Path]  # for each of those paths, the file to boot: a bzImage's is its ELF
    interactive: bool  # there is one guest, and it handles a terminal's keys itself
    script: bytes | None = None
    wiring: Wiring = field(default_factory=Wiring)
    own_linux: Sequence[str] = ()  # the names of the `linux` guests

    def named_guests(self) -> Sequence[Guest]:
        """Without the I/O domain."""
        return self.settings.guests[:-1] if self.wiring else self.settings.guests


def make(request: Request, cpus: int, scratch: Path) -> Plan:
    """Builds and fetches what the guests need. The plan names files in `scratch`."""
    choices = [guests.choose(word) for word in request.guests]
    kinds = {choice.kind for choice in choices}
    if Kind.LINUX not in kinds and request.linux != initramfs.Contents():
        raise Failure("--exec, --add and --copy are for the guest `linux`, which is not named"
                      if not request.linux.mounts() else
                      "--share and --host-programs are for the guest `linux`, which is not named")
    build.update(["thimble-config", *(["guests"] if Kind.BUNDLED in kinds else [])])

    ramdisks = Ramdisks(request.linux, scratch, request.assume_yes)
    for_server = list(filter(server.is_addressed, request.sets))
    for_guests = replace(request, sets=[word for word in request.sets if word not in for_server])
    parsed, wired = _understand(for_guests, choices, cpus, ramdisks)
    if for_server and not wired and server.NAME in wired.by_guest:
        parsed, wired = _understand(request, choices, cpus, ramdisks)  # The name is a guest's.

    kernels = images.gather_kernels(parsed.guests, request.assume_yes)
    releases = {path: linux.release_of(elf) for path, elf in kernels.items()}
    wired = replace(wired, with_store=[
        guest.name for guest in parsed.guests
        if not releases[guest.kernel] and _expects_store(guest, kernels[guest.kernel])])
    if for_server and not wired and server.NAME not in wired.by_guest:
        _understand(request, choices, cpus, ramdisks)  # which says that there is no such guest
    parsed = replace(parsed, guests=[
        _completed(guest, kernels[guest.kernel], releases[guest.kernel], ramdisks, wired)
        for guest in parsed.guests])
    interactive = (len(parsed.guests) == 1 and choices[0].reads_keys()
                   and ramdisks.command_of(parsed.guests[0]) is None)
    if wired:
        parsed = server.add(parsed, wired, for_server, cpus, scratch)
    return Plan(parsed, images.gather(parsed.guests, kernels), interactive, request.script, wired,
                [guest.name for guest in parsed.guests if ramdisks.is_for(guest)])


def _understand(request: Request, choices: list[Choice], cpus: int,
                ramdisks: Ramdisks) -> tuple[Settings, Wiring]:
    parsed = settings.parse(_arguments(request, choices, cpus, ramdisks))
    ours = [guest for guest in parsed.guests if ramdisks.is_for(guest)]
    if all(guest.is_background for guest in parsed.guests):
        raise Failure("every guest is in the background, so the run would end at once; "
                      "take background from one")
    # `-s exec=CMD` reaches every guest, and is meant for those that can run it.
    for item in (item for guest in parsed.guests for item in guest.items["exec"]):
        if not any(item in guest.items["exec"] for guest in ours):
            raise item.refusal("only the guest `linux` runs a command")
    return parsed, wiring.make(parsed.guests, request.net, request.forwards,
                               request.linux.mounts(), [guest.name for guest in ours])


def _expects_store(guest: Guest, elf: Path) -> bool:
    """Xen gives every guest one. Only Linux and the library's guests are known to do without."""
    return guest.others["interface"] == "xen" and not guests.has_library(elf)


def _arguments(request: Request, choices: list[Choice], cpus: int, ramdisks: Ramdisks) -> list[str]:
    arguments = ["--cpus", str(cpus)]
    for option in request.options:
        arguments += ["--option", option]
    for choice in choices:
        file, defaults = _describe(choice, request, ramdisks)
        arguments += ["--guest", str(file)] if file else ["--empty-guest"]
        for key, value in defaults.items():
            arguments += ["--default", f"{key}={value}"]
        if choice.copies is not None:
            arguments += ["--copies", str(choice.copies)]
    for assignment in request.sets:
        arguments += ["--set", assignment]
    return arguments


def _describe(choice: Choice, request: Request,
              ramdisks: Ramdisks) -> tuple[Path | None, dict[str, object]]:
    """A guest's configuration file, if it has one, and the keys to add to it."""
    name = choice.name
    if choice.kind is Kind.CONFIGURATION:
        return Path(name), {}
    if choice.kind is Kind.KERNEL:
        stem = re.sub(r"[^A-Za-z0-9_.-]", "_", Path(name).name.removesuffix(".elf"))[:48]
        return None, {"name": stem, "kernel": Path(name).absolute()}
    if choice.kind is Kind.BUNDLED:
        file = guests.defaults_of(name)
        return file if file.exists() else None, {"name": name, "kernel": build.guest(name)}

    ramdisk = ramdisks.plain()
    memory = linux.default_memory(ramdisk.path.stat().st_size, ramdisk.unpacked_size)
    keys: dict[str, object] = {"name": name, "ramdisk": ramdisk.path, "memory": memory}
    # Someone who brings a kernel may be on a host that has none to offer.
    if not any(re.match(r"\s*kernel\s*=", assignment, re.I) for assignment in request.sets):
        keys["kernel"] = linux.kernel(name)
    return None, keys


def _completed(guest: Guest, elf: Path, release: str | None, ramdisks: Ramdisks,
               wired: Wiring) -> Guest:
    """Checks the images. Puts our words for Linux first, so that the user's add to them or win."""
    ramdisk = ramdisks.make(guest, release or "", wired) if ramdisks.is_for(guest) else None
    if ramdisk:
        guest = replace(guest, ramdisk=str(ramdisk.path),
                        cmdline=f"{linux.default_cmdline(guest)} {guest.cmdline}".rstrip())
    images.check(guest, elf, release is not None, ramdisk.unpacked_size if ramdisk else None)
    return linux.made_safe(guest, release) if release else guest
