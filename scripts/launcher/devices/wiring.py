"""Which guest has which devices."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Union

from ..host import printable
from ..settings import Guest
from ..status import Failure
from . import disk_files, disks, network, shares
from .disks import Disk
from .item import Item
from .network import Forward, Uplink, Vif
from .shares import Share

# As in kernel/abi/io.h.
LINKS = 15  # for a guest's devices
HOST_DEVICES = 120

HostDevice = Union[Disk, Share, Uplink]


@dataclass(frozen=True)
class Devices:
    """Those of one guest."""
    disks: Sequence[Disk] = ()
    vifs: Sequence[Vif] = ()
    shares: Sequence[Share] = ()

    def __bool__(self) -> bool:
        return bool(self.disks or self.vifs or self.shares)

    def as_keys(self) -> dict[str, tuple[str, ...]]:
        keys = {"disk": self.disks, "vif": self.vifs, "p9": self.shares}
        return {key: tuple(map(str, devices)) for key, devices in keys.items() if devices}


@dataclass(frozen=True)
class Wiring:
    by_guest: Mapping[str, Devices] = field(default_factory=dict)  # of every guest, in order
    uplinks: Sequence[Uplink] = ()
    with_store: Collection[str] = ()  # guests that get a store even if they have no device

    def __bool__(self) -> bool:
        """Whether there is an I/O domain."""
        return any(map(self.is_client, self.by_guest))

    def is_client(self, name: str) -> bool:
        return bool(self.by_guest[name]) or name in self.with_store

    def has_devices(self) -> bool:
        return any(self.by_guest.values())

    def disks(self) -> list[Disk]:
        return [disk for devices in self.by_guest.values() for disk in devices.disks]

    def host_devices(self) -> Iterator[HostDevice]:
        """What the emulator must provide, in the order of their numbers."""
        for devices in self.by_guest.values():
            yield from devices.disks
            yield from devices.shares
        yield from self.uplinks

    def check_free(self) -> None:
        """Whether the files and ports can be had at this moment."""
        for disk in self.disks():
            disk_files.check_unlocked(disk)
        for uplink in self.uplinks:
            for forward, _ in uplink.rules:
                network.check_port(forward)


def make(guests: Sequence[Guest], net: bool, forwards: Sequence[Forward],
         mounts: Sequence[Share], mounting: Collection[str]) -> Wiring:
    """The guests that are named in `mounting` get `mounts`, besides what their keys ask for."""
    forwarded = {forward.guest for forward in forwards}
    vifs = network.parse({guest.name: _vif_items(guest, net, guest.name in forwarded)
                          for guest in guests})
    by_guest = {}
    for guest in guests:
        given = mounts if guest.name in mounting else []
        disk, p9 = ([item for item in guest.items[key] if item.text] for key in ("disk", "p9"))
        by_guest[guest.name] = Devices(disks.parse(disk), vifs[guest.name],
                                       [*given, *shares.parse(p9, given)])
        _check_guest(guest, by_guest[guest.name])
    wiring = Wiring(by_guest, network.uplinks(forwards, vifs))
    if sum(1 for _ in wiring.host_devices()) > HOST_DEVICES:
        raise Failure(f"the guests have over {HOST_DEVICES} disks and shares in all; drop some")
    disk_files.check(wiring.disks())
    return wiring


def _vif_items(guest: Guest, net: bool, is_forwarded: bool) -> Sequence[Item]:
    """--net leaves a guest's own vifs, and adds one if none of them is on its switch."""
    items = guest.items["vif"]
    if net and not any(map(network.is_on_default_bridge, items)) or is_forwarded and not items:
        return [*items, Item("vif", "")]
    return items


def _check_guest(guest: Guest, devices: Devices) -> None:
    name = printable(guest.name)
    if devices and guest.others["interface"] != "xen":
        raise Failure(f'{name}: {", ".join(devices.as_keys())}: a guest with interface = "kvm" '
                      'can have no device; give it interface = "xen"')
    if len(devices.disks) + len(devices.vifs) + 2 * len(devices.shares) > LINKS:
        raise Failure(f"{name} has too many devices; the limit is {LINKS}, "
                      "of which a share counts as two")
