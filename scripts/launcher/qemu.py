"""The QEMU engines, TCG and KVM."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from . import emulator, firmware
from .machine import Machine
from .status import Failure

KVM_CREATE_VM = 0xAE01
TPM_ADDRESS = 0xFED40000

# With SMAP, TCG faults on a ring-3 IRET. PV guests cannot use five-level paging.
DEFAULT_CPU = {"tcg": "max,-smap,-la57", "kvm": "host"}


def kvm_problem() -> str | None:
    # /dev/kvm can be there, and open, on a CPU that cannot run it at any useful speed.
    if not re.search(r"^flags\s*:.*\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text(), re.M):
        return "this CPU shows neither VT-x nor AMD-V"
    try:
        with open("/dev/kvm", "r+b", buffering=0) as kvm:
            os.close(fcntl.ioctl(kvm, KVM_CREATE_VM, 0))
    except OSError as error:
        return f"/dev/kvm: {error.strerror}"
    return None


def accelerator(machine: Machine) -> str:
    if machine.engine == "auto":
        return "tcg" if machine.icount or kvm_problem() else "kvm"
    if machine.engine == "kvm":
        problem = "--icount needs TCG" if machine.icount else kvm_problem()
        if problem:
            raise Failure(f"cannot use KVM: {problem}; use --engine tcg")
    return machine.engine


def start(machine: Machine, volume: Path,
          scratch: Path) -> AbstractContextManager[emulator.Emulator]:
    """Boots from a volume. The machine's memory must have been decided."""
    assert machine.memory
    engine = accelerator(machine)
    command = [
        "qemu-system-x86_64", "-nodefaults", "-no-user-config", "-no-reboot",
        "-machine", "q35,smm=off,sata=off,smbus=off,usb=off",
        "-accel", "tcg,thread=single" if engine == "tcg" and machine.parallel is False else engine,
        "-cpu", machine.cpu_model or DEFAULT_CPU[engine],
        "-smp", "{},sockets={},cores={},threads={}".format(machine.topology.cpus,
                                                           *machine.topology),
        "-m", f"{machine.memory}M",
        "-display", "none", "-nic", "none",
        "-chardev", "stdio,id=com1,signal=off", "-serial", "chardev:com1",
        *_firmware_arguments(firmware.find(), engine, scratch),
        "-drive", f"if=none,id=boot,format=raw,file={_quoted(volume)}",
        "-device", "virtio-blk-pci,drive=boot,bootindex=1",
        *(["-icount", "shift=0,sleep=off"] if machine.icount else []),
        *machine.extra_arguments,
    ]
    # Extra arguments often ask for messages, as -d does.
    return emulator.start(command, scratch / "qemu.log", bool(machine.extra_arguments))


def _firmware_arguments(ovmf: firmware.Firmware, engine: str, scratch: Path) -> list[str]:
    if not ovmf.variables:
        # KVM keeps pages of its own where the padding would lie.
        return ["-bios", str(_without_tpm(ovmf.code, scratch) if engine == "tcg" else ovmf.code)]
    variables = shutil.copyfile(ovmf.variables, scratch / "variables.fd")
    flash = f"if=pflash,format={ovmf.format}"
    return ["-drive", f"{flash},readonly=on,file={_quoted(ovmf.code)}",
            "-drive", f"{flash},file={_quoted(variables)}"]


def _without_tpm(code: Path, scratch: Path) -> Path:
    """Pads the ROM, which ends at 4 GiB, down to the TPM's address.

    Where nothing answers QEMU reads zeros, which OVMF takes for a slow TPM. It then spins for
    seconds, and under --icount for a minute. A real bus reads ones, and so does the padding.
    """
    padded = scratch / "firmware.fd"
    padded.write_bytes(code.read_bytes().rjust((1 << 32) - TPM_ADDRESS, b"\xff"))
    return padded


def _quoted(path: Path) -> str:
    return str(path).replace(",", ",,")
