"""The I/O domain: its settings, and the table that tells it what to serve."""

from __future__ import annotations

import enum
import os
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from .. import build, settings
from ..settings import Guest, Settings
from ..status import Failure
from .wiring import Wiring

NAME = "io"
MOST_DOMAINS = 128

# In MiB, with room for alignment. The first has the program and what is not in its open area.
OWN_MEMORY = 5
MEMORY_FOR = {"GUEST": 0.25, "DISK": 4.25, "VIF": 1.125, "SHARE": 0.625, "UPLINK": 1.5}

# As in guest/io/table.h.
RECORD = struct.Struct("<BBBBIH6s64s")
Kind = enum.IntEnum("Kind", "GUEST DISK VIF SHARE UPLINK", start=0)


def is_addressed(assignment: str) -> bool:
    """Whether an argument of -s is meant for it."""
    return assignment.partition("=")[0].rpartition(".")[0] == NAME


def add(parsed: Settings, wiring: Wiring, sets: Sequence[str], cpus: int,
        scratch: Path) -> Settings:
    """With the I/O domain as the last guest, and those that have a store as its clients."""
    if NAME in wiring.by_guest:
        raise Failure(f'a guest is named "{NAME}", as the I/O domain is; rename it')
    if len(parsed.guests) >= MOST_DOMAINS:
        raise Failure(f"there are too many guests; with devices the limit is {MOST_DOMAINS - 1}")
    records = list(_records(parsed.guests, wiring))
    table = scratch / "devices"
    table.write_bytes(b"".join(records))
    memory = OWN_MEMORY + sum(MEMORY_FOR[Kind(record[0]).name] for record in records)
    build.update([f"guest-{NAME}"])
    keys = {"name": NAME, "kernel": build.guest(NAME), "ramdisk": table,
            "memory": int(memory // 2 + 1) * 2, "xpti": parsed.options["xpti"]}
    server, = settings.parse([
        "--cpus", str(cpus), "--empty-guest",
        *(word for key, value in keys.items() for word in ("--default", f"{key}={value}")),
        *(word for assignment in sets for word in ("--set", assignment))]).guests
    if server.name != NAME or any(server.items.values()):
        raise Failure("the I/O domain keeps its name, and has no devices or command of its own")
    guests = [_as(guest, "client") if wiring.is_client(guest.name) else guest
              for guest in parsed.guests]
    return replace(parsed, guests=[*guests, _as(server, "server")])


def _as(guest: Guest, role: str) -> Guest:
    return replace(guest, others={**guest.others, "io": role})


def _records(guests: Sequence[Guest], wiring: Wiring) -> Iterator[bytes]:
    """Host devices are numbered in the order of Wiring.host_devices()."""
    device = count()
    bridges: dict[str, int] = {}
    for domain, guest in enumerate(guests, 1):
        devices = wiring.by_guest[guest.name]
        if wiring.is_client(guest.name):
            yield _record(Kind.GUEST, domain, int(str(guest.others["vcpus"])), guest.name)
        for disk in devices.disks:
            yield _record(Kind.DISK, domain, disk.number, disk.name, next(device), disk.read_only)
        for index, share in enumerate(devices.shares):
            yield _record(Kind.SHARE, domain, index, share.tag, next(device))
        for index, vif in enumerate(devices.vifs):
            yield _record(Kind.VIF, domain, index, mac=vif.mac,
                          bridge=bridges.setdefault(vif.bridge, len(bridges)))
    for uplink in wiring.uplinks:
        yield _record(Kind.UPLINK, 0, 0, device=next(device), mac=uplink.mac,
                      bridge=bridges[uplink.bridge])


def _record(kind: Kind, domain: int, number: int, name: str = "", device: int = 0,
            read_only: bool = False, mac: bytes = b"", bridge: int = 0) -> bytes:
    return RECORD.pack(kind, domain, device, read_only, number, bridge, mac, os.fsencode(name))
