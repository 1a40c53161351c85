"""Grading as a lecturer does."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import cheated_exercises as cheats
from grader import answers, tree
from grader.catalogue import EXERCISES
from harness import THIMBLE
from launcher.host import ROOT, output_of


def thimble(*arguments, program=THIMBLE, **options):
    return subprocess.run([program, *arguments], stdin=subprocess.DEVNULL, capture_output=True,
                          text=True, **options)


class GradingTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def failures(self, exercise, *arguments, **options):
        """The messages of the checks that failed, by name. Leaves the rest in `grade`."""
        result = thimble("grade", exercise, "--json", *arguments, **options)
        self.assertIn(result.returncode, (0, 1), result.stderr)
        grade = self.grade = json.loads(result.stdout)
        failed = {each["name"]: each["message"] for each in grade["checks"] if not each["passed"]}
        self.assertEqual((grade["version"], grade["exercise"], grade["passed"], result.returncode),
                         (1, exercise, not failed, 1 if failed else 0))
        self.assertTrue(all(failed.values()), failed)
        self.assertEqual(grade["mark"], sum(step["earned"] for step in grade["steps"]))
        self.assertEqual(grade["mark"] == 100, not failed)
        return failed

    def submit(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def hand_in(self, exercise, text, *arguments, **options):
        """Grades that text as the exercise's main file. Gives the failures."""
        self.submit(Path("class/student", EXERCISES[exercise].files[0]), text)
        return self.failures(exercise, "--tree", self.folder / "class/student", *arguments,
                             **options)

    def solved_but(self, exercise, function):
        return answers.merge(cheats.solved(exercise), function)

    def assert_all_fail(self, failures, message, at_least):
        self.assertGreaterEqual(len(failures), at_least, failures)
        for name, text in failures.items():
            self.assertRegex(text, message, name)

    def with_broken_bubblewrap(self):
        """An environment like that of a host which forbids namespaces."""
        self.submit("bin/bwrap", "#!/bin/sh\necho 'bwrap: no namespaces here' >&2\nexit 1\n")
        (self.folder / "bin/bwrap").chmod(0o755)
        return {**os.environ, "PATH": f"{self.folder}/bin:{os.environ['PATH']}"}

    def checkout(self):
        """This tree as it is now, all committed, since `export` minds what is not."""
        copy = self.folder / "checkout"
        tree.export(copy, list(tree.sources()))
        for pattern in tree.WITHHELD:
            for path in ROOT.glob(pattern):
                copier = shutil.copytree if path.is_dir() else shutil.copy
                copier(path, copy / path.relative_to(ROOT))
        for words in ("init", "add .", "-c user.name=test -c user.email=test@example.invalid "
                      "-c commit.gpgsign=false commit -m Start"):
            output_of("git", *words.split(), cwd=copy)
        return copy

    def export(self, source, name, status=0):
        result = thimble("export", self.folder / name, program=source / "scripts/thimble")
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stderr

    def check_grader(self, exercise):
        undone = self.failures(exercise)
        self.assertTrue(undone)
        self.assertNotIn("it builds", "".join(undone))
        self.assertEqual(self.grade["mark"], 0)
        self.assertNotIn("it builds", "".join(self.hand_in(exercise, cheats.unsolved(exercise))))
        self.assertEqual(self.grade["mark"], 0)
        self.assertEqual(self.failures(exercise, "--answer", "solution"), {})
        handout = (ROOT / EXERCISES[exercise].handout).read_text()
        for check in self.grade["checks"][1:]:
            self.assertIn(check["name"], handout)
        wrong = answers.available(EXERCISES[exercise])
        del wrong["solution"]
        self.assertGreaterEqual(len(wrong), 2)
        for name, path in wrong.items():
            with self.subTest(name):
                catcher = re.match(r"/\* Fails: (.*) \*/", path.read_text())[1]
                self.assertIn(catcher, "\n".join(self.failures(exercise, "--answer", name)))
