"""Networks: the `vif` key, the guests' addresses, and ports that are forwarded from the host."""

from __future__ import annotations

import re
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import NamedTuple

from ..host import printable
from ..status import Failure
from .item import Item

DEFAULT_BRIDGE = "xenbr0"
IGNORED = ("backend", "model", "script", "type", "vifname", "gatewaydev", "rate", "mtu", "devid",
           "trusted", "untrusted", "netdev", "accel")
XEN_MAC_PREFIX = "00:16:3e"
MAC = re.compile(r"[0-9a-f]{1,2}(:[0-9a-f]{1,2}){5}", re.I)
GROUP_BIT = 1
SUBNET_BITS = range(8, 30)
LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Vif:
    bridge: str
    mac: bytes
    address: IPv4Interface
    gateway: IPv4Address | None = None

    def __str__(self) -> str:
        gateway = f" {self.gateway}" if self.gateway else ""
        return f"mac={self.mac.hex(':')},ip={self.address}{gateway},bridge={self.bridge}"


class Forward(NamedTuple):
    host_port: int
    guest: str
    guest_port: int


@dataclass(frozen=True)
class Uplink:
    """QEMU's own port on a bridge. It answers at the last two addresses of the subnet."""
    bridge: str
    subnet: IPv4Network
    rules: Sequence[tuple[Forward, IPv4Address]]

    @property
    def address(self) -> IPv4Address:
        return self.subnet[-2]

    @property
    def name_server(self) -> IPv4Address:
        return self.subnet[-3]

    @property
    def mac(self) -> bytes:
        """As QEMU makes it."""
        return b"\x52\x55" + self.address.packed


@dataclass
class _Wish:
    item: Item
    bridge: str
    mac: bytes | None
    address: IPv4Interface | None = None
    gateway: IPv4Address | None = None


def is_on_default_bridge(item: Item) -> bool:
    named = re.search(r"(?:^|,)\s*bridge\s*=([^,]*)", item.text)
    return not named or named[1].strip() in ("", DEFAULT_BRIDGE)


def parse(items: Mapping[str, Sequence[Item]]) -> dict[str, list[Vif]]:
    """For all guests at once, by name, since what is left open must not clash with the rest."""
    wishes = {guest: list(map(_wish, its)) for guest, its in items.items()}
    everyone = [wish for its in wishes.values() for wish in its]
    bridges = list(dict.fromkeys(wish.bridge for wish in everyone))
    for index, bridge in enumerate(bridges):
        _complete([wish for wish in everyone if wish.bridge == bridge], index)
    return {guest: list(map(_vif, its)) for guest, its in wishes.items()}


def _wish(item: Item) -> _Wish:
    given = item.parameters(("mac", "ip", "bridge", "vlan"), IGNORED)
    if "vlan" in given:  # To ignore it would join guests that are meant to be apart.
        raise item.refusal("Thimble's switches have no VLANs; give each its own bridge")
    wish = _Wish(item, given.get("bridge") or DEFAULT_BRIDGE, None)
    if mac := given.get("mac"):
        wish.mac = bytes(int(part, 16) for part in mac.split(":")) if MAC.fullmatch(mac) else b""
        if not any(wish.mac) or wish.mac[0] & GROUP_BIT:
            raise item.refusal(f'mac cannot be "{mac}"; give one such as {XEN_MAC_PREFIX}:00:00:01')
    if words := given.get("ip", "").replace("/", " ").split():
        try:
            wish.address = IPv4Interface(f"{words[0]}/{words[1] if words[1:] else 24}")
            wish.gateway = IPv4Address(" ".join(words[2:])) if words[2:] else None
        except ValueError:
            raise item.refusal(f'ip cannot be "{given["ip"]}"; give an address such as 10.0.0.1, '
                               "then perhaps a netmask and a gateway") from None
    return wish


def _complete(wishes: list[_Wish], bridge_index: int) -> None:
    """Those of one bridge."""
    seen: set[object] = set()
    for wish in wishes:
        for what, value in (("mac", wish.mac), ("ip", wish.address and wish.address.ip)):
            if value and value in seen:
                raise wish.item.refusal(f"another vif on {wish.bridge} has that {what}; change one")
            seen.add(value)
    subnet = next((wish.address.network for wish in wishes if wish.address),
                  IPv4Network(f"10.{bridge_index >> 8}.{bridge_index & 0xff}.0/24"))
    addresses = (address for address in subnet.hosts() if address not in seen)
    macs = (mac for number in range(1, 1 << 12)
            if (mac := bytes.fromhex(f"{XEN_MAC_PREFIX.replace(':', '')}{bridge_index:03x}"
                                     f"{number:03x}")) not in seen)
    for wish in wishes:
        address = None if wish.address else next(addresses, None)
        if not wish.address and not address:
            raise wish.item.refusal(f"{subnet} has no address left for it; use another bridge")
        wish.address = wish.address or IPv4Interface(f"{address}/{subnet.prefixlen}")
        wish.mac = wish.mac or next(macs)


def _vif(wish: _Wish) -> Vif:
    assert wish.mac and wish.address
    return Vif(wish.bridge, wish.mac, wish.address, wish.gateway)


def uplinks(forwards: Sequence[Forward], vifs: Mapping[str, Sequence[Vif]]) -> list[Uplink]:
    """A port leads to the first vif of its guest."""
    found: dict[str, Uplink] = {}
    for index, forward in enumerate(forwards):
        if forward.guest not in vifs:
            raise _refusal(forward, f"no guest has that name; there are {', '.join(vifs)}")
        if any(other.host_port == forward.host_port for other in forwards[:index]):
            raise _refusal(forward, f"port {forward.host_port} is forwarded twice; choose another")
        vif = vifs[forward.guest][0]
        uplink = found.get(vif.bridge, Uplink(vif.bridge, vif.address.network, []))
        if vif.address.network != uplink.subnet or uplink.subnet.prefixlen not in SUBNET_BITS:
            raise _refusal(forward, f"the guests on {vif.bridge} that have forwarded ports need "
                                    "one subnet, of 8 to 29 bits")
        if any(other.bridge == vif.bridge and other.address.ip in (uplink.address,
                                                                   uplink.name_server)
               for others in vifs.values() for other in others):
            raise _refusal(forward, f"the host needs {uplink.name_server} and {uplink.address}; "
                                    "give the guests other addresses")
        found[vif.bridge] = Uplink(vif.bridge, uplink.subnet,
                                   [*uplink.rules, (forward, vif.address.ip)])
    return list(found.values())


def check_port(forward: Forward) -> None:
    try:
        socket.create_server((LOOPBACK, forward.host_port)).close()
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise _refusal(forward, f"cannot listen on port {forward.host_port}: {cause}; "
                                "choose another") from None


def _refusal(forward: Forward, problem: str) -> Failure:
    return Failure(printable(f"--forward {':'.join(map(str, forward))}: {problem}"))
