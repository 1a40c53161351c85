"""The settings of a run. thimble-config, the hypervisor's own parser, is the judge of them."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Union

from . import build
from .devices.item import Item
from .host import printable
from .status import Failure

Value = Union[str, int, list[str], tuple[str, ...]]  # a list has a string for each vCPU
CONFIG_VERSION = 1
LONGEST_CMDLINE = 1023
ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"})


@dataclass(frozen=True)
class Guest:
    name: str
    kernel: str
    ramdisk: str  # empty for none
    cmdline: str
    memory: int  # MiB
    others: dict[str, Value] = field(default_factory=dict)  # keys that the launcher only passes on
    places: dict[str, str] = field(default_factory=dict)  # FILE:LINE of `kernel` and `ramdisk`
    items: dict[str, list[Item]] = field(default_factory=dict)  # of `disk`, `vif`, `p9` and `exec`

    def __post_init__(self) -> None:
        """What came from no file has yet to fit in one."""
        for key, text in (("name", self.name), ("command line", self.cmdline)):
            try:
                os.fsencode(text).decode()
            except UnicodeDecodeError:
                raise Failure(f"{self.name}: its {key} is not UTF-8 text; give one that is") \
                    from None
        excess = len(os.fsencode(self.cmdline)) - LONGEST_CMDLINE
        if excess > 0:
            raise Failure(f"{self.name}: its command line, with the defaults, is over "
                          f"{LONGEST_CMDLINE} bytes; shorten it by {excess}")

    @property
    def is_background(self) -> bool:
        return self.others["background"] == "on"

    def ramdisk_size(self) -> int:
        return os.path.getsize(self.ramdisk) if self.ramdisk else 0


@dataclass(frozen=True)
class Settings:
    options: dict[str, str]
    guests: Sequence[Guest]


def parse(arguments: Sequence[str]) -> Settings:
    understood = json.loads(_ask(arguments))
    guests = [Guest(keys.pop("name"), keys.pop("kernel"), keys.pop("ramdisk") or "",
                    keys.pop("cmdline"), keys.pop("memory"), keys, places, _items(items))
              for keys, places, items
              in zip(understood["guests"], understood["places"], understood["items"])]
    return Settings(understood["options"], guests)


def _items(by_key: dict[str, list[dict[str, Any]]]) -> dict[str, list[Item]]:
    return {key: [Item(key, **fields) for fields in reversed(items)]
            for key, items in by_key.items()}


def check_image(guest: Guest, elf: Path) -> None:
    _ask(["--image", *_image_arguments(guest, elf)])


def memory_to_load(guest: Guest, elf: Path) -> int:
    """In MiB, at the least. Refuses what `check_image` does, except a lack of memory."""
    return int(_ask(["--measure", *_image_arguments(guest, elf)]))


def _image_arguments(guest: Guest, elf: Path) -> list[str]:
    return [str(elf), str(guest.ramdisk_size()), str(guest.memory), str(guest.others["type"])]


def render(settings: Settings) -> bytes:
    """The settings as a thimble.cfg."""
    options = " ".join(f"{name}={value}" for name, value in settings.options.items())
    lines = [f"version = {CONFIG_VERSION}", f"options = {literal(options)}"]
    for guest in settings.guests:
        keys: dict[str, Value] = {"name": guest.name, "kernel": guest.kernel,
                                  "ramdisk": guest.ramdisk, "cmdline": guest.cmdline,
                                  "memory": guest.memory, **guest.others}
        lines += ["", "[guest]"]
        lines += [f"{key} = {literal(value)}" for key, value in keys.items() if value != ""]
    return os.fsencode("\n".join(lines) + "\n")


def literal(value: Value) -> str:
    if isinstance(value, list) and len(set(value)) == 1:
        return literal(value[0])
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(literal, value))}]"
    return f'"{printable(value.translate(ESCAPES))}"' if isinstance(value, str) else str(value)


def _ask(arguments: Sequence[str]) -> str:
    result = subprocess.run([build.config_tool(), *arguments], stdin=subprocess.DEVNULL,
                            capture_output=True)
    messages = result.stderr.decode(errors="replace")
    if result.returncode != 0:
        warnings, newline, error = messages.rstrip().rpartition("\n")
        sys.stderr.write(warnings + newline)
        raise Failure(error or f"thimble-config ended with status {result.returncode}")
    sys.stderr.write(messages)
    return os.fsdecode(result.stdout)
