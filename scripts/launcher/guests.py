"""What a GUEST on the command line stands for."""

from __future__ import annotations

import difflib
import enum
import mmap
import re
from dataclasses import dataclass
from pathlib import Path

from . import bzimage, linux
from .devices import server
from .host import ROOT, printable
from .status import Failure

SHELVES = [ROOT / "guest", ROOT / "guest/lab", ROOT / "guest/test"]
LIBRARY_NOTE = b"\x06\0\0\0Xen\0Thimble\0"  # as in guest/lib/pv/entry.asm


class Kind(enum.Enum):
    BUNDLED = enum.auto()
    LINUX = enum.auto()
    KERNEL = enum.auto()
    CONFIGURATION = enum.auto()


@dataclass(frozen=True)
class Choice:
    kind: Kind
    name: str  # or a path
    copies: int | None

    def reads_keys(self) -> bool:
        """A kernel that is not bundled is taken to."""
        if self.kind is not Kind.BUNDLED:
            return True
        shelf = _shelves()[self.name]
        files = [*shelf.glob(f"{self.name}.c"), *shelf.glob(f"{self.name}/*.c")]
        return any(b"console_read" in file.read_bytes() for file in files)


def _shelves() -> dict[str, Path]:
    """The folder that each bundled guest lies in."""
    return {source.relative_to(shelf).parts[0].removesuffix(".c"): shelf for shelf in SHELVES
            for source in (*shelf.glob("*.c"), *shelf.glob("*/main.c"))}


def bundled() -> list[str]:
    return sorted(set(_shelves()) - {server.NAME})


def defaults_of(name: str) -> Path:
    """A bundled guest's own settings. The file need not exist."""
    return _shelves()[name] / f"{name}.cfg"


def is_built_in(name: str) -> bool:
    return name in bundled() or bool(linux.NAME.fullmatch(name))


def has_library(elf: Path) -> bool:
    """Whether a kernel was built with guest/lib/."""
    if not 0 < elf.stat().st_size <= bzimage.LARGEST_KERNEL:
        return False
    with elf.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as image:
        return image.find(LIBRARY_NOTE) >= 0


def choose(word: str) -> Choice:
    numbered = re.fullmatch(r"(.+):([0-9]+)", word)
    if numbered and not Path(word).exists():
        return Choice(_kind(numbered[1]), numbered[1], int(numbered[2]))
    return Choice(_kind(word), word, None)


def _kind(name: str) -> Kind:
    if name in bundled():
        return Kind.BUNDLED
    if linux.NAME.fullmatch(name):
        return Kind.LINUX
    path = Path(name)
    if path.is_file():
        return Kind.KERNEL if bzimage.is_kernel(path) else Kind.CONFIGURATION
    if path.exists():
        raise Failure(f"{printable(name)} is not an ordinary file; "
                      "give a configuration file or a kernel")
    names = [*bundled(), "linux", "linux-6.12"]
    nearest = difflib.get_close_matches(name, names, 1)
    advice = f"did you mean {nearest[0]}?" if nearest else f"the guests are {', '.join(names)}"
    raise Failure(f"there is no guest or file called {printable(name)}; {advice}")
