"""Steps, marks, a class's CSV and the report of a crash. long_exercises.py grades real work."""

import csv
import io
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from grader import crash, grading, marks, steps
from grader.catalogue import EXERCISES
from grader.exercise import Outcome, Wrong
from harness import THIMBLE
from launcher.host import ROOT
from launcher.status import Failure

HANDOUT = """# Title
## Step 1: First (30 points)
- Check: one
- Check: two (a.sim)
## Step 2: Second (70 points)
- Check: three
## Think
"""
PLAN = steps.parse(HANDOUT, "")
LOCK = EXERCISES["lock"]


def outcomes(*failed):
    return [Outcome(name, name not in failed, "why\n  and where\nmore", step)
            for name, step in [("builds", 0), ("one", 1), ("two", 1), ("three", 2)]]


class Steps(unittest.TestCase):
    def test_a_step_needs_its_own_checks_and_those_of_no_step(self):
        for failed, mark in [([], 100), (["two"], 70), (["three"], 30), (["builds"], 0)]:
            self.assertEqual(steps.mark(PLAN, outcomes(*failed)), mark, failed)

    def test_a_handout_without_steps_is_all_or_nothing(self):
        plan = steps.parse("# Title\n\n## Think\n", "Title")
        self.assertEqual([steps.mark(plan, [Outcome("any", passed)]) for passed in (True, False)],
                         [100, 0])

    def test_a_handout_as_an_editor_saves_it(self):
        for text in (HANDOUT.replace("\n", " \r\n"), HANDOUT.replace("- ", "  * ")):
            self.assertEqual(steps.parse(text, ""), PLAN)

    def test_a_slip_in_a_handout_is_named(self):
        for old, new, message in [("70", "60", "add up to 90"), ("70 points", "70%", "Second"),
                                  ("- Check: three", "", "Second")]:
            with self.assertRaisesRegex(ValueError, message):
                steps.parse(HANDOUT.replace(old, new), "")
        with self.assertRaisesRegex(Failure, '"three" is not one of the checks'):
            steps.numbers(LOCK, PLAN, ["one", "two (a.sim)"])
        with self.assertRaisesRegex(Failure, '"one" is listed twice'):
            steps.numbers(LOCK, PLAN * 2, ["one", "two (a.sim)", "three"])

    def test_every_handout_has_its_parts(self):
        for exercise in EXERCISES.values():
            with self.subTest(exercise.name):
                text, plan = (ROOT / exercise.handout).read_text(), steps.steps_of(exercise)
                self.assertIn(len(plan), (3, 4))
                self.assertEqual(len(re.findall("^Hints:$", text, re.M)), len(plan))
                self.assertRegex(text, r"(?s)You will learn.*Time:\*\* about \d.*Read first")

    def test_no_two_exercises_hand_in_the_same_file(self):
        files = [name for exercise in EXERCISES.values() for name in exercise.files]
        self.assertCountEqual(files, set(files))


class Class(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def test_a_name_stays_text(self):
        for name in ("=1+1", "+1", "-1", "@a", "007", "1e5", "3-4", " =1", "'a", "TRUE", "Mar 1",
                     "SEPT2", "\uff1d1"):
            self.assertEqual(marks.as_text(name), f"'{name}")
        for name in ("may", "mark2", "s1234", "Zo\u00eb", "trueman", "a=1"):
            self.assertEqual(marks.as_text(name), name)
        self.assertEqual(marks.as_text(os.fsdecode(b"a\n\xff")), r"a\x0a\xff")

    def test_the_table(self):
        name = 'Zo\u00eb, "z";=1'
        table = marks.table(LOCK, PLAN, [marks.Row(name, outcomes("three")),
                                         marks.Row("shut", [], "Permission denied")])
        self.assertTrue(table.startswith(b'\xef\xbb\xbf"student"'))
        self.assertEqual(list(csv.reader(io.StringIO(table.decode("utf-8-sig")))), [
            ["student", "exercise", "mark", "step_1", "step_2", "note", "version"],
            [name, "lock", "30", "30", "0", 'fails "three": why and where', "1"],
            ["shut", "lock", "", "", "", "no grade: Permission denied", "1"]])

    def test_work_is_found_one_folder_down_unless_there_are_two(self):
        def add(name):
            (self.folder / name / "lock").mkdir(parents=True)
            (self.folder / name / "lock/rwlock.c").write_text(name)

        add("first")
        add("__MACOSX")
        self.assertEqual(grading.work_in(self.folder, LOCK), {Path("lock/rwlock.c"): b"first"})
        add("second")
        with self.assertRaisesRegex(Wrong, "both .*first and .*second"):
            grading.work_in(self.folder, LOCK)

    def test_a_file_may_come_without_its_folder(self):
        (self.folder / "rwlock.c").write_text("bare")
        self.assertEqual(grading.work_in(self.folder, LOCK), {Path("lock/rwlock.c"): b"bare"})

    def test_a_folder_that_cannot_be_read_has_no_mark_and_the_next_has(self):
        def grade():
            return subprocess.run([THIMBLE, "grade", "lock", "--no-sandbox", "--class",
                                   self.folder], capture_output=True, text=True, input="")

        self.assertIn("a folder for each student", grade().stderr)
        (self.folder / "gone").symlink_to("nowhere")
        (self.folder / "idle").mkdir()
        result = grade()
        self.assertEqual([row[:3] for row in csv.reader(result.stdout.splitlines())][1:],
                         [["gone", "lock", ""], ["idle", "lock", "0"]])
        self.assertEqual(result.returncode, 2)


class Crash(unittest.TestCase):
    REPORT = """panic: no
AddressSanitizer:DEADLYSIGNAL
==2==ERROR: AddressSanitizer: ABRT on unknown address 0x02 (pc 0x7f T0)
    #0 0x7f in abort (/lib/libc.so.6+0x26)
    #1 0x55 in panic test/host/support.c:15
    #2 0x56 in inner ../../tree/lock/rwlock.c:7:3
    #3 0x57 in outer lock/rwlock.c:20

allocated by thread T0 here:
    #0 0x58 in other lock/rwlock.c:99
"""

    def test_the_students_lines_come_first(self):
        self.assertEqual(crash.explain(self.REPORT, LOCK.files).splitlines(), [
            "crashed: a panic or a failed assertion (ABRT)", "  at lock/rwlock.c:7, in inner()",
            "  from lock/rwlock.c:20, in outer()", "panic: no"])

    def test_a_crash_elsewhere_names_its_own_line(self):
        self.assertIn("at test/host/support.c:15", crash.explain(self.REPORT, ["mm/tlb.c"]))
