"""Devices under other kernels and guests, and what must survive the end of a run."""

import json
import re
import resource
import shutil
import signal
import subprocess

from devices import DeviceTest, from_debian, sbin
from harness import Session, command
from launcher import initramfs, linux
from launcher.host import MIB

GRUBS = {"pv": "/usr/lib/grub-xen/grub-x86_64-xen.bin",
         "pvh": "/usr/lib/grub-xen/grub-i386-xen_pvh.bin"}
MENU = "linux (xen/xvda)/kernel console=hvc0 quiet\ninitrd (xen/xvda)/ramdisk\nboot\n"
WRITE = "echo kept | dd of=/dev/xvda conv=fsync; echo written; sleep 1000"


class KernelTest(DeviceTest):
    def test_ext4_as_pvh(self):
        self.keep_ext4_over_a_crash("linux", "pvh")

    def test_ext4_on_6_12(self):
        self.keep_ext4_over_a_crash("linux-6.12", "pv")

    def test_the_network_on_6_12(self):
        self.serve_and_fetch("linux-6.12", "-s", "linux-6.12-1.type=pvh", "-s", "vcpus=2")

    def test_a_share_on_6_12(self):
        result = self.boot("linux-6.12", "--share", f"{self.folder}:/a folder", "--exec",
                           f"cd '/a folder'; cp {self.payload().name} copy; echo done")
        self.assertEqual(result.out, "done\n")
        self.assertEqual((self.folder / "copy").read_bytes(), self.payload().read_bytes())

    def test_fio_verifies_what_it_wrote(self):
        for guest, kind in (("linux", "pv"), ("linux-6.12", "pvh")):
            result = self.boot(guest, "-s", f"type={kind}", "--host-programs", "-s", "memory=512",
                               "-s", f"disk=target={self.disk()}", "--exec",
                               "fio --name=check --filename=/dev/xvda --direct=1 --ioengine=libaio "
                               "--iodepth=32 --rw=randwrite --bsrange=512-256k --verify=crc32c "
                               "--output-format=json")
            job, = json.loads(result.out[result.out.index("{"):])["jobs"]
            self.assertEqual(job["error"], 0)
            self.assertGreater(job["read"]["io_bytes"], 32 * MIB)

    def test_grub_boots_linux_from_a_disk(self):
        self.boot_by_grub("pv", "linux", 384)

    def test_grub_for_pvh_boots_linux_from_a_disk(self):
        """With 384 MiB, GRUB and Linux pick the same addresses for their grant tables."""
        self.boot_by_grub("pvh", "linux", 384, "-s", "vcpus=2")
        self.boot_by_grub("pvh", "linux-6.12", 385)

    def boot_by_grub(self, kind, kernel, memory, *more):
        root, disk = self.folder / kernel, self.disk(f"{kernel}.img")
        (root / "boot/grub").mkdir(parents=True)
        (root / "boot/grub/grub.cfg").write_text(MENU)
        shutil.copyfile(linux.kernel(kernel), root / "kernel")
        (root / "ramdisk").write_bytes(
            initramfs.make(linux.busybox(), initramfs.Contents("echo booted $((6 * 7))")))
        sbin("mkfs.ext4", "-q", "-d", root, disk)
        result = self.boot(from_debian("grub-xen-host", GRUBS[kind]), "-s", f"type={kind}",
                           "-s", f"memory={memory}", "-s", f"disk=target={disk}", *more)
        self.assertIn("booted 42\n", result.out)

    def test_two_guests_with_a_disk_and_a_network_need_under_32_mib(self):
        script = self.folder / "script"
        script.write_text("list\n")
        result = self.boot("linux:2", "--net", "--exec", "true", "--monitor", script,
                           *(f"--set=linux-{n}.disk=target={self.disk(str(n))}" for n in (1, 2)))
        self.assertLessEqual(int(re.search(r"\(thimble\) io +3 +(\d+) ", result.err)[1]), 32)


class EndingTest(DeviceTest):
    def qcow2(self):
        path = self.folder / "disk.qcow2"
        subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", path, "64M"], check=True)
        return path

    def assert_kept(self, disk):
        plain = self.folder / "plain"
        subprocess.run(["qemu-img", "convert", "-f", "qcow2", disk, plain], check=True)
        self.assertEqual(plain.read_bytes()[:5], b"kept\n")

    def test_a_flushed_write_survives_each_ending(self):
        for ending in (signal.SIGINT, signal.SIGKILL, None):
            with self.subTest(ending):
                disk = self.qcow2()
                session = Session(self, ["linux", "-s", f"disk=format=qcow2,target={disk}",
                                         "--exec", WRITE, *([] if ending else ["--timeout", 45])])
                session.expect("written\n")
                self.assertIn("is locked", self.run_beside(disk))
                if ending:
                    session.process.send_signal(ending)
                session.expect_status({signal.SIGINT: 130, signal.SIGKILL: -9, None: 124}[ending])
                self.await_no_emulator()
                self.assert_kept(disk)

    def run_beside(self, disk):
        done = subprocess.run(command("hello", "-s", f"disk=format=qcow2,access=ro,target={disk}"),
                              capture_output=True, text=True, stdin=subprocess.DEVNULL)
        self.assertEqual(done.returncode, 2)
        return done.stderr

    def test_a_write_without_a_flush_survives_a_normal_end(self):
        disk = self.qcow2()
        self.boot("linux", "-s", f"disk=format=qcow2,target={disk}",
                  "--exec", "echo kept >/dev/xvda")
        self.assert_kept(disk)

    def test_an_error_of_the_host_reaches_the_guest_and_the_user(self):
        """A limit on the size of files stands in for a full disk."""
        def limit():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (256 * MIB, 256 * MIB))

        words = command("linux", "-s", f"disk=target={self.disk(size=512 * MIB)}", "--exec",
                        "dd if=/dev/zero of=/dev/xvda bs=1M seek=300 count=1 conv=fsync")
        done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL,
                              preexec_fn=limit, restore_signals=False)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn("Input/output error", done.stdout)
        self.assertIn("(io) the host could not write linux's disk xvda", done.stderr)
