"""Shared folders: the `p9` key, --share and --host-programs."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..host import printable
from ..status import Failure
from .item import Item

IGNORED = ("backend", "type", "max-files", "max-open-files", "max-space", "auto-delete")
TAG = re.compile(r"[A-Za-z0-9_.-]{1,63}")


@dataclass(frozen=True)
class Share:
    path: Path
    tag: str
    read_only: bool
    mount_point: str = ""  # where `linux` puts it, if it does so by itself

    def __str__(self) -> str:
        access = ",access=ro" if self.read_only else ""
        return f"tag={self.tag},security_model=none{access},path={self.path}"


def parse(items: Sequence[Item], taken: Sequence[Share]) -> list[Share]:
    """Those of one guest, which has `taken` as well."""
    shares: list[Share] = []
    for item in items:
        given = item.parameters(("tag", "path", "security_model", "access"), IGNORED)
        tag, access = given.get("tag", ""), given.get("access", "rw")
        if not TAG.fullmatch(tag) or not given.get("path"):
            raise item.refusal("write tag=NAME,path=FOLDER, with up to 63 letters and digits "
                               "in the name")
        if given.get("security_model", "none") != "none":
            raise item.refusal("the only security_model is none, as in xl")
        if access not in ("rw", "ro"):
            raise item.refusal(f'access cannot be "{access}"; choose from rw, ro')
        if any(other.tag == tag for other in (*shares, *taken)):
            raise item.refusal(f"the guest has another share with the tag {tag}; rename one")
        if problem := _problem(item.path(given["path"])):
            raise item.refusal(problem)
        shares.append(Share(item.path(given["path"]).resolve(), tag, access == "ro"))
    return shares


def from_option(index: int, source: Path, destination: str, read_only: bool) -> Share:
    if problem := _problem(source):
        raise Failure(f"--share: {printable(problem)}")
    return Share(source.resolve(), f"share{index}", read_only,
                 posixpath.normpath("/" + destination.lstrip("/")))


def _problem(folder: Path) -> str | None:
    if not os.path.exists(folder):
        return f"there is no such folder as {folder}; check the path"
    if not folder.is_dir():
        return f"{folder} is not a folder; share the one that holds it"
    if not os.access(folder, os.R_OK | os.X_OK):
        return f"you may not read {folder}"
    return None
