"""`disk`, `vif` and `p9` as people write them, and what is refused before boot."""

import contextlib
import fcntl
import io
import socket
import struct
import tempfile
import unittest
from pathlib import Path

from launcher import plan
from launcher.devices import disks, virtio
from launcher.devices.item import Item
from launcher.devices.network import Forward
from launcher.status import Failure


class SyntaxTest(unittest.TestCase):
    def parsed(self, *texts):
        return [(str(disk.path), disk.format, disk.name, disk.read_only)
                for disk in disks.parse([Item("disk", text, "/vm/a.cfg", 1) for text in texts])]

    def test_each_form_that_xl_takes(self):
        for text in ("a.img,raw,xvdb,ro", "a.img,,xvdb,r", "a.img, raw, xvdb, ro", "a.img,xvdb,r",
                     "file:a.img,xvdb,r", "phy:/vm/a.img,xvdb,r", "tap:aio:a.img,xvdb,r",
                     "raw:a.img,xvdb:cdrom,r", "a.img,,xvdb,cdrom", "a.img,vdev=xvdb,access=ro",
                     "a.img,raw,xvdb,rw,cdrom", "file:a.img,xvdb:cdrom,w",
                     "vdev=xvdb, access=ro, target=a.img", "target=a.img,vdev=xvdb,access=ro"):
            with self.subTest(text):
                self.assertEqual(self.parsed(text), [("/vm/a.img", "raw", "xvdb", True)])

    def test_a_target_keeps_its_commas(self):
        self.assertEqual(self.parsed("format=qcow2,target=/a,b=c,d"),
                         [("/a,b=c,d", "qcow2", "xvda", False)])

    def test_a_disk_without_a_name_takes_a_free_one(self):
        self.assertEqual([disk[2] for disk in self.parsed("a", "b,,hda", "c")],
                         ["xvdb", "hda", "xvdc"])

    def test_numbers_are_xens(self):
        names = {"xvda": 51712, "xvdb2": 51730, "hdc": 5632, "sda1": 2049, "xvdq": 268439552}
        for name, number in names.items():
            self.assertEqual(disks.parse([Item("disk", f"a,,{name}")])[0].number, number)

    def test_mistakes_name_the_place_and_the_cause(self):
        for texts, cause in [(["a,vhd,xvda"], "format"), (["a,raw,vda"], "vdev"), ([""], "no file"),
                             (["a,raw,xvda,rx"], "access"), (["a,acess=ro"], "did you mean access"),
                             (["script=block-x,vdev=xvda,target=a"], "no block script"),
                             (["target=a,script=block-x"], "no block script"),
                             (["drbd:a,xvda,w"], "no block script"), (["a,colo"], "replicates"),
                             (["a,,xvda", "b,,hda"], "another disk"), (["a,,,,b"], "too many")]:
            with self.subTest(texts), self.assertRaisesRegex(Failure, f"^/vm/a.cfg:1: .*{cause}"):
                self.parsed(*texts)


class PlanTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.disk = self.folder / "a.img"
        self.disk.write_bytes(bytes(4096))

    def plan(self, *sets, guests=("hello",), **more):
        planned = plan.make(plan.Request(guests, sets=sets, **more), 2, self.folder)
        planned.wiring.check_free()
        return planned

    def refused(self, cause, *sets, **more):
        with self.assertRaisesRegex(Failure, cause):
            self.plan(*sets, **more)

    def test_there_is_an_io_domain_only_for_devices(self):
        self.assertEqual([guest.name for guest in self.plan().settings.guests], ["hello"])
        self.assertEqual(self.plan("io.cap=50", net=True).settings.guests[1].others["cap"], 50)
        self.assertEqual(self.plan("vif=", "vif=[]", "disk=").settings.guests[1:], [])

    def test_a_files_paths_start_from_its_folder(self):
        (self.folder / "a.cfg").write_text(
            'disk = ["a.img"]\nvif = ["", "bridge=b,script=x"]\np9 = ["tag=t,path=."]\n')
        with contextlib.redirect_stderr(io.StringIO()) as said:
            planned = self.plan(f"kernel={self.plan().settings.guests[0].kernel}",
                                guests=[str(self.folder / "a.cfg")])
        devices = planned.wiring.by_guest["a"]
        self.assertEqual((devices.disks[0].path, devices.shares[0].path), (self.disk, self.folder))
        self.assertEqual([str(vif.address) for vif in devices.vifs], ["10.0.0.1/24", "10.0.1.1/24"])
        self.assertRegex(said.getvalue(), "a.cfg:2: .*script has no meaning")

    def test_addresses_that_are_left_open_avoid_those_given(self):
        wiring = self.plan("hello-2.vif=ip=192.168.7.1,mac=00:16:3e:00:00:01", guests=["hello:2"],
                           net=True).wiring
        self.assertEqual(str(wiring.by_guest["hello-1"].vifs[0]),
                         "mac=00:16:3e:00:00:02,ip=192.168.7.2/24,bridge=xenbr0")

    def test_a_vlan_is_not_ignored(self):
        self.refused("no VLANs", "vif=bridge=b,vlan=10")

    def test_files_that_will_not_do(self):
        qcow2 = b"QFI\xfb" + struct.pack(">I", 3)
        for name, start in (("q", qcow2), ("backed", qcow2 + struct.pack(">Q", 512))):
            (self.folder / name).write_bytes(start.ljust(4096, b"\0"))
        (self.folder / "empty").touch()
        for text, cause in [("none", "no such file"), ("", "not an ordinary"), ("empty", "smaller"),
                            ("q", "is a qcow2"), ("a.img,qcow2", "not in the qcow2"),
                            ("backed,qcow2", "backing file")]:
            with self.subTest(text):
                self.refused(cause, f"disk={self.folder}/{text}")

    def test_a_disk_is_shared_only_if_nobody_writes(self):
        (self.folder / "link").hardlink_to(self.disk)
        self.plan(f"disk={self.disk},,,ro", guests=["hello:2"])
        self.refused("twice", f"disk={self.disk}", guests=["hello:2"])
        self.refused("twice", f"disk={self.disk},,,ro", f"disk+={self.folder}/link")

    def test_a_locked_disk(self):
        with self.disk.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            self.plan(f"disk={self.disk},,,ro")
            self.refused("locked", f"disk={self.disk}")

    def test_a_port_in_use(self):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            self.refused("in use", forwards=[Forward(taken.getsockname()[1], "hello", 80)])

    def test_other_refusals(self):
        self.refused('hello: vif: .*"kvm"', "type=pvh", "interface=kvm", net=True)
        self.refused("no guest has that name", forwards=[Forward(8080, "linux", 80)])
        self.refused("every guest is in the background", "background=1")
        self.refused("only the guest `linux`", "exec=true")
        self.refused("the launcher sets io", "io=server")
        self.refused("too many devices", "vif=[" + '"",' * 16 + "]")
        self.refused("another vif", "vif=ip=10.0.0.1", guests=["hello:2"])
        self.refused("no such folder", f"p9=tag=t,path={self.folder}/none")

    def test_a_path_stays_text_for_qemu(self):
        odd = self.disk.rename(self.folder / "a,file.driver=nbd")
        drive, = (word for word in virtio.arguments(self.plan(f"disk=target={odd}").wiring, True)
                  if "filename" in word)
        self.assertIn(f"file.filename={self.folder}/a,,file.driver=nbd,readonly", drive)
