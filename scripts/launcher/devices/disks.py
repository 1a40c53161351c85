"""The `disk` key, in the syntax of xl-disk-configuration(5)."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from string import ascii_lowercase

from .item import Item

POSITIONAL = ("target", "format", "vdev", "access")
PARAMETERS = (*POSITIONAL, "devtype")
IGNORED = ("backend", "backendtype", "direct-io-safe", "discard", "no-discard", "trusted",
           "untrusted", "specification", "grant_usage", "no-colo")
REFUSED = {"script": "Thimble runs no block script; name an ordinary file",
           **dict.fromkeys(("colo", "colo-host", "colo-port", "colo-export", "active-disk",
                            "hidden-disk"), "Thimble replicates no disk; leave that out")}
SCRIPTED = re.compile(r"(iscsi|e?nbd|drbd):")  # prefixes that stand for a script
FORMATS = ("raw", "qcow2")
PREFIX = re.compile(r"(file|phy|aio|tap|tap2|tapdisk|ioemu|raw|qcow|qcow2|vhd|qed):")
IS_READ_ONLY = {"r": True, "ro": True, "w": False, "rw": False, "": False}

# How Xen numbers disks (xen-vbd-interface(7)).
XVD_MAJOR, SD_MAJOR, HD_MAJORS, EXTENDED = 202, 8, (3, 22), 1 << 28


@dataclass(frozen=True)
class Disk:
    item: Item
    path: Path
    format: str
    name: str  # such as xvda
    number: int
    read_only: bool

    def __str__(self) -> str:
        access = "ro" if self.read_only else "rw"
        return f"format={self.format},vdev={self.name},access={access},target={self.path}"


def parse(items: Sequence[Item]) -> list[Disk]:
    """Those of one guest. A disk without a name takes the first that is free."""
    given = [_parameters(item) for item in items]
    named = {_guest_name(parameters.get("vdev", "")) for parameters in given}
    free = (name for name in map(_xvd_name, count()) if name not in named)
    disks = [_disk(item, parameters, parameters.get("vdev") or next(free))
             for item, parameters in zip(items, given)]
    seen: set[object] = set()
    for disk in disks:
        if seen & {disk.number, _guest_name(disk.name)}:
            raise disk.item.refusal(f"the guest has another disk as {disk.name}; rename one")
        seen |= {disk.number, _guest_name(disk.name)}
    return disks


def _parameters(item: Item) -> dict[str, str]:
    found: dict[str, str] = {}
    bare: list[str] = []
    parts = item.text.split(",")
    while parts:
        part = parts.pop(0).lstrip()
        name, equals, value = part.partition("=")
        if name == "target" and equals:
            # The path takes in commas, up to the next parameter.
            while parts and not _is_parameter(parts[0].strip()):
                value += "," + parts.pop(0)
            item.put(found, name, value)
        elif name.strip() in REFUSED or SCRIPTED.match(part):
            raise item.refusal(REFUSED.get(name.strip(), REFUSED["script"]))
        elif name.strip() in IGNORED:
            item.ignore(name.strip())
        elif part.strip() == "cdrom":
            item.put(found, "devtype", "cdrom")
        elif equals and name in PARAMETERS:
            item.put(found, name, value.strip())
        elif equals and (bare or "target" in found):
            raise item.unknown(name, PARAMETERS)
        else:
            bare.append(part)
    _place_positional(item, bare, found)
    return found


def _is_parameter(part: str) -> bool:
    name, equals, _ = part.partition("=")
    return (name in IGNORED or name in REFUSED or part == "cdrom"
            or bool(equals) and name in PARAMETERS)


def _place_positional(item: Item, bare: list[str], found: dict[str, str]) -> None:
    names = [name for name in POSITIONAL if name not in found]
    if bare and "target" in names:
        prefixed = False
        while prefix := PREFIX.match(bare[0]):
            bare[0], prefixed = bare[0][prefix.end():], True
            if prefix[1].startswith(("raw", "q", "vhd")):
                item.put(found, "format", prefix[1])
        # The older syntax has the format in front or not at all: file:data.img,xvda,w.
        is_old = prefixed or len(bare) > 1 and _number(bare[1].partition(":")[0].strip())
        if is_old and "format" in names and not (len(bare) > 1 and bare[1].strip() in FORMATS):
            names.remove("format")
    if any(map(str.strip, bare[len(names):])):
        raise item.refusal("it has too many parts; write PATH,FORMAT,VDEV,ACCESS, or end with "
                           "target=PATH if the path has a comma")
    for name, value in zip(names, bare):
        if value.strip():
            item.put(found, name, value if name == "target" else value.strip())
    if ":" in found.get("vdev", ""):
        found["vdev"], _, devtype = found["vdev"].partition(":")
        item.put(found, "devtype", devtype)


def _disk(item: Item, parameters: dict[str, str], name: str) -> Disk:
    target, form = parameters.get("target"), parameters.get("format") or "raw"
    devtype = parameters.get("devtype", "disk")
    access = parameters.get("access") or "rw"
    number = _number(name)
    if not target:
        raise item.refusal("it names no file; write PATH,FORMAT,VDEV,ACCESS")
    if form not in FORMATS:
        raise item.refusal(f'the format cannot be "{form}"; choose from {", ".join(FORMATS)}')
    if not number:
        raise item.refusal(f'vdev cannot be "{name}"; give a name such as xvda')
    if access not in IS_READ_ONLY:
        raise item.refusal(f'access cannot be "{access}"; choose from rw, ro')
    if devtype not in ("disk", "cdrom"):
        raise item.refusal(f'devtype cannot be "{devtype}"; choose from disk, cdrom')
    return Disk(item, item.path(target), form, name, number,
                IS_READ_ONLY[access] or devtype == "cdrom")


def _number(name: str) -> int | None:
    match = re.fullmatch(r"(xvd|sd|hd)([a-z]{1,2})([1-9][0-9]{0,2})?", name)
    if not match:
        return None
    letters = [ascii_lowercase.index(letter) for letter in match[2]]
    disk = letters[-1] + (len(ascii_lowercase) * (letters[0] + 1) if len(letters) == 2 else 0)
    partition = int(match[3] or 0)
    if match[1] == "hd":
        fits = disk < 4 and partition < 64
        return HD_MAJORS[disk // 2] << 8 | disk % 2 << 6 | partition if fits else None
    if disk < 16 and partition < 16:
        return (SD_MAJOR if match[1] == "sd" else XVD_MAJOR) << 8 | disk << 4 | partition
    return EXTENDED | disk << 8 | partition if match[1] == "xvd" and partition < 256 else None


def _guest_name(name: str) -> str:
    """Linux calls them all xvd."""
    return re.sub("^(sd|hd)", "xvd", name)


def _xvd_name(index: int) -> str:
    high, low = divmod(index, len(ascii_lowercase))
    return f"xvd{ascii_lowercase[high - 1] if high else ''}{ascii_lowercase[low]}"
