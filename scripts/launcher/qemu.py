"""The QEMU engines, TCG and KVM."""

from __future__ import annotations

import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from . import accelerator, emulator, firmware, processors
from .machine import Machine
from .status import Failure

TPM_ADDRESS = 0xFED40000


def start(machine: Machine, volume: Path,
          scratch: Path) -> AbstractContextManager[emulator.Emulator]:
    """Boots from a volume. The machine's memory must have been decided."""
    assert machine.memory
    engine = accelerator.choose(machine)
    command = [
        "qemu-system-x86_64", "-nodefaults", "-no-user-config", "-no-reboot",
        "-machine", "q35,smm=off,sata=off,smbus=off,usb=off",
        *_accelerator_arguments(machine, engine),
        "-cpu", accelerator.cpu_model(machine, engine),
        "-smp", processors.smp_argument(machine),
        "-m", f"{machine.memory}M", *(["-mem-prealloc"] if machine.prefaulted else []),
        "-display", "none", "-nic", "none",
        "-chardev", "stdio,id=com1,signal=off", "-serial", "chardev:com1",
        *_firmware_arguments(firmware.find(), engine, scratch),
        "-drive", f"if=none,id=boot,format=raw,file={quoted(volume)}",
        "-device", "virtio-blk-pci,drive=boot,bootindex=1",
        *machine.devices, *machine.watcher,
        *(["-icount", "shift=0,sleep=off"] if machine.icount else []),
        *machine.extra_arguments,
    ]
    # With this, an idle machine's clock can stop until something wakes QEMU's main loop.
    may_stall = any("sleep=on" in argument for argument in machine.extra_arguments)
    # Extra arguments often ask for messages, as -d does.
    return emulator.start(command, scratch / "qemu.log", bool(machine.extra_arguments),
                          has_files=bool(machine.devices or machine.watcher), alarms=may_stall)


def _accelerator_arguments(machine: Machine, engine: str) -> list[str]:
    """QEMU takes the first -accel, not the last, so ours gives way to the user's."""
    own = processors.values_of("accel", machine.extra_arguments)
    if own and own[0].removeprefix("accel=").partition(",")[0] != engine:
        raise Failure(f"-accel {own[0]} disagrees with the engine, {engine}; choose with --engine")
    if own:
        return []
    return ["-accel", "tcg,thread=single" if engine == "tcg" and not machine.parallel else engine]


def _firmware_arguments(ovmf: firmware.Firmware, engine: str, scratch: Path) -> list[str]:
    if not ovmf.variables:
        # KVM keeps pages of its own where the padding would lie.
        return ["-bios", str(_without_tpm(ovmf.code, scratch) if engine == "tcg" else ovmf.code)]
    variables = shutil.copyfile(ovmf.variables, scratch / "variables.fd")
    flash = f"if=pflash,format={ovmf.format}"
    return ["-drive", f"{flash},readonly=on,file={quoted(ovmf.code)}",
            "-drive", f"{flash},file={quoted(variables)}"]


def _without_tpm(code: Path, scratch: Path) -> Path:
    """Pads the ROM, which ends at 4 GiB, down to the TPM's address.

    Where nothing answers QEMU reads zeros, which OVMF takes for a slow TPM. It then spins for
    seconds, and under --icount for a minute. A real bus reads ones, and so does the padding.
    """
    padded = scratch / "firmware.fd"
    padded.write_bytes(code.read_bytes().rjust((1 << 32) - TPM_ADDRESS, b"\xff"))
    return padded


def quoted(path: Path) -> str:
    return str(path).replace(",", ",,")
