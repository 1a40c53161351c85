"""Booting one Linux on bare QEMU, on Xen and on Thimble, and watching all in the same way."""

from __future__ import annotations

import os
import re
import select
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from launcher import (accelerator, build, bzimage, debian, initramfs, linux, plan, qemu, run,
                      status, volume)
from launcher.console import printable
from launcher.emulator import Emulator
from launcher.host import cached
from launcher.initramfs import Contents
from launcher.machine import Machine

from .bench import IDLE_IN_REAL_TIME, MARK, Bench, Boot
from .experiment import Skip
from .qmp import Monitor

GUEST_MEMORY = 256  # MiB
HOST_MEMORY = 256  # more, for a hypervisor
# The ciphers' self-tests would be a quarter of each boot.
CMDLINE = "mitigations=off norandmaps nokaslr cryptomgr.notests panic=-1 loglevel=4"
XEN_OPTIONS = "console=com1 com1=115200 spec-ctrl=no-xen,eager-fpu=1"

FIRMWARE_HANDS_OVER = "BdsDxe: starting"
STUB_HANDS_OVER = "EFI stub: Loaded initrd"
READY, DONE = "lab: ready", "lab: done"
PREFIX = re.compile(r"^linux(-1)?\| ")
FAILED = re.compile(r"the command failed|Kernel panic|Panic on CPU|BdsDxe: failed")


@dataclass(frozen=True)
class Medium:
    """What a system boots from."""
    files: dict[str, Path]
    memory: int
    first_line: str = FIRMWARE_HANDS_OVER  # from which its boot is counted
    qemu_arguments: Sequence[str] = ()
    has_pvh_guest: bool = False


@dataclass(frozen=True)
class Guest:
    """The Linux that every system is given, and the CPUs beneath it."""
    contents: Contents
    cpus: int = 1
    vcpus: int = 1
    cmdline: str = CMDLINE
    memory: int = GUEST_MEMORY


System = Callable[[Bench, Guest, Path], Medium]


class Moment(NamedTuple):
    seconds: float
    instructions: int  # 0 without --icount


class Watched(NamedTuple):
    boot: Boot
    start_up: Moment  # the cost of reaching the command
    marks: list[Moment]


def bare(_bench: Bench, guest: Guest, scratch: Path) -> Medium:
    return Medium({}, guest.memory, STUB_HANDS_OVER,
                  ["-kernel", str(linux.kernel("linux")), "-initrd", str(_ramdisk(guest, scratch)),
                   "-append", f"console=ttyS0 {guest.cmdline}"])


def xen(xpti: str, _bench: Bench, guest: Guest, scratch: Path) -> Medium:
    """Linux is Xen's first domain, and is given unpacked, as it is to Thimble."""
    if not debian.is_host():
        raise Skip("Xen comes from Debian's package, and this host is not Debian")
    return xen_with(xpti, guest, _ramdisk(guest, scratch), scratch)


def xen_with(xpti: str, guest: Guest, ramdisk: Path, scratch: Path) -> Medium:
    configuration = scratch / "BOOTX64.cfg"
    configuration.write_text(f"[global]\ndefault=x\n[x]\noptions={XEN_OPTIONS} xpti={xpti} "
                             f"dom0_mem={guest.memory}M dom0_max_vcpus={guest.vcpus}\n"
                             f"kernel=k console=hvc0 {guest.cmdline}\nramdisk=i\n")
    return Medium({volume.APPLICATION: cached("debian/xen.efi", debian.xen),
                   configuration.name: configuration, "i": ramdisk,
                   "k": bzimage.as_elf(linux.kernel("linux"), False)},
                  guest.memory + HOST_MEMORY)


def thimble(bench: Bench, guest: Guest, scratch: Path) -> Medium:
    sets = [f"memory={guest.memory}", f"vcpus={guest.vcpus}",
            f"extra={guest.cmdline}"]
    request = bench.request(["linux"], ["xpti=on"], sets, guest.contents)
    planned = plan.make(request, guest.cpus, scratch)
    build.update(["thimble"])
    return Medium(run.boot_files(planned, scratch),
                  max(guest.memory + HOST_MEMORY, run.memory_for(planned, Machine())))


def planned_medium(planned: plan.Plan, scratch: Path) -> Medium:
    build.update(["thimble"])
    return Medium(run.boot_files(planned, scratch), run.memory_for(planned, Machine()),
                  qemu_arguments=run.with_devices(Machine(), planned).devices,
                  has_pvh_guest=planned.settings.guests[0].others["type"] == "pvh")


def idling_in_real_time(medium: Medium) -> Medium:
    """Under --icount. Otherwise each wait for the host is charged for the timers that it skips."""
    return replace(medium, qemu_arguments=[*medium.qemu_arguments, *IDLE_IN_REAL_TIME])


def boot(system: System, bench: Bench, guest: Guest, icount: bool) -> tuple[Boot, Moment]:
    """Runs the guest's command. Also returns the cost of reaching it."""
    machine = machine_for(bench, guest.cpus, icount)
    guest = replace(guest, contents=replace(guest.contents, command=framed(guest.contents.command)))
    with tempfile.TemporaryDirectory(prefix="thimble-") as folder:
        scratch = Path(folder)
        watched = attend(system(bench, guest, scratch), machine, scratch, bench.patience())
    return watched.boot, watched.start_up


def machine_for(bench: Bench, cpus: int, icount: bool, features: str = "") -> Machine:
    machine = bench.machine(cpus, icount)
    if machine.engine == "bochs":
        raise Skip("the systems are compared on QEMU")
    if icount:  # QEMU would die when Linux or Xen read the timer's count in x2APIC mode.
        features += ",-x2apic"
    model = accelerator.cpu_model(machine, machine.engine) + features
    return replace(machine, cpu_model=model) if features else machine


def framed(command: str | None) -> str:
    return f"echo {READY} && {command} && echo {DONE}"


def _ramdisk(guest: Guest, scratch: Path) -> Path:
    path = scratch / "initramfs.cpio"
    path.write_bytes(initramfs.make(linux.busybox(), guest.contents))
    return path


def attend(medium: Medium, machine: Machine, scratch: Path, seconds: float) -> Watched:
    """Until a framed() command has ended."""
    accelerator.check_host(machine, medium.has_pvh_guest)
    volume.write(scratch / "boot.img", medium.files)
    address = f"{scratch}/qmp"
    arguments = [*medium.qemu_arguments, "-qmp", f"unix:{address.replace(',', ',,')}"]
    machine = replace(machine, memory=medium.memory, extra_arguments=arguments)
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        listener.settimeout(seconds)
        with qemu.start(machine, scratch / "boot.img", scratch) as emulator:
            with listener.accept()[0] as connection:
                return _watch(emulator, Monitor(connection) if machine.icount else None,
                              medium.first_line, seconds)


def _watch(emulator: Emulator, monitor: Monitor | None, first_line: str, seconds: float) -> Watched:
    seen = Boot()
    moments: list[Moment] = []
    for line in _lines(emulator, seconds):
        seen.arrivals.append((time.monotonic(), line))
        if (first_line, READY, MARK)[min(len(moments), 2)] in line:
            moments.append(Moment(time.monotonic(), monitor.instructions() if monitor else 0))
            if line == MARK:
                os.write(emulator.serial_input, b"\n")
        elif line == DONE and len(moments) >= 2:
            start, end, *marks = moments
            return Watched(seen, Moment(end.seconds - start.seconds,
                                        end.instructions - start.instructions), marks)
        elif FAILED.search(line):
            break
        elif len(moments) >= 2:
            seen.lines.append(line)
    raise seen.failure("Linux did not get from its start to the end of its command", status.DIED)


def _lines(emulator: Emulator, seconds: float) -> Iterator[str]:
    """Until the machine ends or the time is up."""
    deadline, rest = time.monotonic() + seconds, b""
    while (left := deadline - time.monotonic()) > 0:
        ready = select.select([emulator.serial_output], [], [], left)[0]
        if not ready or not (data := os.read(emulator.serial_output, 1 << 16)):
            return
        *lines, rest = (rest + data).split(b"\n")
        for line in lines:
            yield PREFIX.sub("", printable(line.decode(errors="replace")))
