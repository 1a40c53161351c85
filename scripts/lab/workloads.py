"""What several experiments run in Linux: servers, and a build."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from launcher import build
from launcher.host import ROOT, output_of
from launcher.packages import Package, administrators_program, program

CMDLINE = "mitigations=off norandmaps nokaslr cryptomgr.notests"

HACKBENCH = program("hackbench", "rt-tests", "realtime-tests")
SERVERS = [program("redis-server", "redis-server", "redis", "redis"),
           program("redis-benchmark", "redis-tools", "redis", "redis"),
           program("ab", "apache2-utils", "httpd-tools", "apache"),
           Package(partial(administrators_program, "nginx"), "nginx")]
START_REDIS = """redis-server --save '' >/dev/null &
until netstat -ltn 2>/dev/null | grep -q :6379; do kill -0 $!; sleep 0.1; done"""
START_NGINX = """mkdir -p /www /var/lib/nginx
head -c 1024 /bin/busybox >/www/page
echo 'user root; pid /tmp/pid; events {} http { access_log off; server { root /www; } }' >/nginx
nginx -e stderr -c /nginx"""

COMPILE = "gcc -O2 -o /dev/null -c"


def compiler() -> list[str]:
    """The programs that COMPILE needs."""
    return ["gcc", output_of("gcc", "-print-prog-name=cc1").strip(), "as"]


@contextmanager
def preprocessed(sources: Sequence[str]) -> Iterator[tuple[Path, str]]:
    """Some of Thimble's files, as a copy to /src in `linux`, which has no headers."""
    build.update(["thimble-config"])  # Configuring generates one.
    with TemporaryDirectory(prefix="thimble-") as folder:
        for source in sources:
            output_of("gcc", "-E", "-ffreestanding", "-I", ROOT, "-I", build.folder() / "generated",
                      ROOT / source, "-o", Path(folder, Path(source).stem + ".i"))
        yield Path(folder), "/src"
