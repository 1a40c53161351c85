"""`--gdb`: QEMU's debugging stub on a private socket, and a gdb that stops at Thimble's entry.

Only the firmware knows where it will load thimble.efi. So the copy that is booted begins with a
call to efi_main's linked address, where nothing is mapped yet and gdb has a breakpoint. The
return address tells where the image lies. gdb then undoes both the call and the patch.
"""

from __future__ import annotations

import shlex
import signal
import struct
import subprocess
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from . import build, packages, volume
from .emulator import Emulator
from .host import say
from .machine import Machine
from .plan import Plan
from .status import Failure

PACKAGE = packages.program("gdb")
SOCKET, SCRIPT = "gdb.socket", "start.gdb"
LONGEST_SOCKET_PATH = 107
ELF_ENTRY = 24  # where the headers hold the entry point
PE_ENTRY = 0x40 + 40
CALL = struct.Struct("<2sQ2s")  # mov rax, ADDRESS; call rax

START = """\
set confirm off
set pagination off
set print thread-events off
file {elf}
target remote {socket}

thbreak *{entry:#x}
commands
  silent
end
continue
set $thimble_entry = *(unsigned long *)$rsp - {call_size}
set $rsp = $rsp + 8
set *(unsigned char (*)[{call_size}])$thimble_entry = {{{original}}}
set $pc = $thimble_entry
hbreak machine_stop if status == EXIT_PANIC

# Until it moves, the image has symbols at both addresses. Afterwards the first are a guest's.
add-symbol-file {elf} -o $thimble_entry-{entry:#x}
define hook-stop
  if $thimble_entry && ((long)$pc < 0 || ($cs & 3))
    set $thimble_first = $thimble_entry
    set $thimble_entry = 0
    remove-symbol-file -a $thimble_first
  end
end

define guest
  set $thimble_next = 0
  if $argc == 1
    set $thimble_next = $arg0
  end
  if $thimble_next < 1 || $thimble_next > {guest_count}
    echo Give a guest's ID, from 1 to {guest_count}.\\n
  else
{removals}
{additions}
    set $thimble_guest = $thimble_next
  end
end
document guest
guest ID: use that guest's symbols, in place of the present one's. IDs count from 1.
end
set $thimble_guest = 0
guest 1
{preservations}
set confirm on
frame
"""

# Each vCPU passes here as its domain ends, with the guest's memory still mapped.
PRESERVATION = """
hbreak kernel/domain/vcpu.c:vcpu_stop if {condition}
commands
  silent
  guest self->domain->space.owner
  printf "vCPU %u of %s has stopped, and is to be preserved.\\n", self->id, self->domain->name
  set $guest = (struct registers *)self->context
  echo Its registers are in *$guest.\\n
  info line *$guest->rip
end
"""
ENDINGS = {"on_poweroff": "ENDING_POWEROFF", "on_reboot": "ENDING_REBOOT",
           "on_crash": "ENDING_CRASH"}


def prepare(planned: Plan, files: dict[str, Path], machine: Machine, scratch: Path) -> Machine:
    """Puts the patched application among `files`, and returns a machine that waits for gdb."""
    if machine.engine == "bochs":
        raise Failure("--gdb needs QEMU; use --engine tcg")
    if len(bytes(scratch / SOCKET)) > LONGEST_SOCKET_PATH or ":" in str(scratch):
        raise Failure(f"gdb cannot use a socket in {scratch}; set TMPDIR to a short, plain path")

    image = bytearray(files[volume.APPLICATION].read_bytes())
    start, = struct.unpack_from("<I", image, PE_ENTRY)
    (scratch / SCRIPT).write_text(_script(planned, image[start:start + CALL.size], scratch))
    CALL.pack_into(image, start, b"\x48\xb8", _entry(build.symbols()), b"\xff\xd0")
    files[volume.APPLICATION] = scratch / "patched.efi"
    files[volume.APPLICATION].write_bytes(image)

    path = str(scratch / SOCKET).replace(",", ",,")
    stub = ["-chardev", f"socket,id=gdb,path={path},server=on,wait=off", "-gdb", "chardev:gdb"]
    return replace(machine, extra_arguments=["-S", *stub, *machine.extra_arguments])


@contextmanager
def attend(emulator: Emulator, scratch: Path, terminal: int | None) -> Iterator[Callable[[], bool]]:
    """Runs gdb on the terminal, or else says how to. Gives a test of whether the user has left."""
    command = ["gdb", "-q", "-x", str(scratch / SCRIPT)]
    while not (scratch / SOCKET).exists() and emulator.process.poll() is None:
        time.sleep(0.02)
    if emulator.process.poll() is not None:
        yield lambda: False
    elif terminal is None:
        say(f"the machine waits for: {shlex.join(command)}")
        yield lambda: False
    else:
        with _sharing(terminal, command) as gdb:
            yield lambda: gdb.poll() is not None
            emulator.process.kill()
            if gdb.poll() is None:
                say("the run is over; quit gdb to leave")
            gdb.wait()


@contextmanager
def _sharing(terminal: int, command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    mode = termios.tcgetattr(terminal)
    handler = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for gdb.
    try:
        with subprocess.Popen(command, stdin=terminal, stdout=2) as gdb:
            try:
                yield gdb
            finally:
                gdb.kill()
    finally:
        signal.signal(signal.SIGINT, handler)
        with suppress(termios.error):  # The terminal may have been hung up.
            termios.tcsetattr(terminal, termios.TCSANOW, mode)


def _script(planned: Plan, original: bytearray, scratch: Path) -> str:
    kernels = [planned.images[guest.kernel] for guest in planned.settings.guests]

    def by_guest(variable: str, command: str) -> str:
        return "\n".join(f"if {variable} == {number}\n{command} {_quoted(kernel)}\nend"
                         for number, kernel in enumerate(kernels, 1))

    return START.format(elf=_quoted(build.symbols()), entry=_entry(build.symbols()),
                        socket=scratch / SOCKET, call_size=CALL.size,
                        original=", ".join(map(str, original)), guest_count=len(kernels),
                        removals=by_guest("$thimble_guest", "remove-symbol-file"),
                        additions=by_guest("$thimble_next", "add-symbol-file"),
                        preservations=_preservations(planned))


def _preservations(planned: Plan) -> str:
    cases = [f"self->domain->space.owner == {number} && self->domain->ending == {ending}"
             for number, guest in enumerate(planned.settings.guests, 1)
             for key, ending in ENDINGS.items() if guest.others[key] == "preserve"]
    return PRESERVATION.format(condition=" || ".join(cases)) if cases else ""


def _entry(elf: Path) -> int:
    with elf.open("rb") as file:
        return int.from_bytes(file.read(ELF_ENTRY + 8)[ELF_ENTRY:], "little")


def _quoted(path: Path) -> str:
    return '"{}"'.format(str(path).replace("\\", "\\\\").replace('"', '\\"'))
