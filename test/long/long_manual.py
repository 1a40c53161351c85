"""Follows each page of the manual in a copy of the tree: saves its examples, runs its commands."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from documented import MANUAL, ReaderTest
from grader import tree
from harness import Session
from launcher.host import ROOT

SKIPPED = {"test": "it would run these tests again"}
ENDINGS = {  # of the runs that go on until the reader ends them
    "scripts/thimble run linux": b"poweroff\n",
    "scripts/thimble run hello echo -s on_poweroff=preserve": b"\x1dlist\n\x1dquit\n",
    "scripts/thimble run hog:2 --cpus 1": b"\x1dsched-credit2 -d hog-1 -w 768\n\x1dquit\n",
}
PATIENCE = 3000  # for every experiment at once
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@invalid", "-c", "commit.gpgsign=false"]


class PageTest(ReaderTest):
    """One test for each page. They share a build, and the lab's results, which resume."""

    @classmethod
    def setUpClass(cls):
        cls.home = Path(tempfile.mkdtemp(prefix="thimble manual "))
        cls.addClassCleanup(shutil.rmtree, cls.home)
        cls.top = cls.home / "thimble"
        answers = [path.relative_to(ROOT) for path in ROOT.glob("exercises/*/answers/*")]
        tree.export(cls.top, [*tree.sources(), *answers])
        cls.git("init", "-q")
        cls.git("add", ".")
        cls.git("commit", "-m", "Start")

    @classmethod
    def git(cls, *words, given=""):
        subprocess.run([*GIT, *words], cwd=cls.top, input=given, text=True, check=True,
                       stdout=subprocess.DEVNULL)

    def follow(self, page):
        self.git("reset", "--hard")
        self.git("clean", "-fd")
        shutil.rmtree(self.home / "handout", ignore_errors=True)
        shutil.copytree(self.top / "sched", self.home / "submissions/one/sched", dirs_exist_ok=True)
        for path, text in page.files().items():
            (self.top / path).write_text(text)
        for patch in page.patches():
            self.git("apply", given=patch)
        for command in page.commands():
            with self.subTest(command=command.text):
                self.obey(command)

    def obey(self, command):
        given = vars(command.parsed()) if command.words() else {}
        if given.get("command") in SKIPPED:
            self.skipTest(SKIPPED[given["command"]])
        if given.get("gdb"):
            return self.enter_and_leave_gdb(command)
        text = f"unset THIMBLE_BUILD PYTHONPATH; {command.text}{shortening(given)}"
        unsolved = given.get("exercise") and not given["answer"] and not given["submissions"]
        self.shell(text, self.top, 1 if unsolved else 0, ENDINGS.get(command.text, b""), PATIENCE)

    def enter_and_leave_gdb(self, command):
        session = Session(self, command.words()[1:], terminal=True)
        session.expect(r"\(gdb\) ")
        session.type("set confirm off\rquit\r")
        session.expect_status(0)


def shortening(given):
    if given.get("command") == "lab" and not given["compare"]:
        return " --quick"
    return " --seconds 5" if given.get("command") == "fuzz" else ""


def name_of_test(page):
    """Pages in different folders may share a name, so docs/use/lab.md is test_docs_use_lab."""
    return "test_" + re.sub(r"\W", "_", page.name.removesuffix(".md").lower())


for each in MANUAL:
    if each.commands():
        setattr(PageTest, name_of_test(each), lambda self, page=each: self.follow(page))
