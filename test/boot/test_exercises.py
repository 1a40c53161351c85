"""The export, the sandbox, the limits and two cheats. long_exercises.py has the rest."""

import json
import os
import shutil
import socket
import sys
from pathlib import Path
from unittest import mock

import cheated_exercises as cheats
from graded_exercises import GradingTest, thimble
from grader import answers, process, tree
from grader.catalogue import EXERCISES
from grader.exercise import Endless, Wrong
from grader.sandbox import Sandbox
from launcher.host import ROOT


class Grade(GradingTest):
    def test_listing(self):
        listed = json.loads(thimble("grade", "--json").stdout)["exercises"]
        self.assertEqual(len(listed), 8)
        plain = thimble("grade").stdout
        for exercise in listed:
            self.assertIn(exercise["handout"], plain)
            for name in exercise["files"]:
                self.assertIn(f"`{name}`", (ROOT / exercise["handout"]).read_text())

    def test_bad_usage_gives_no_grade(self):
        for arguments in (["nothing"], ["--tree", self.folder], ["lock", "--answer", "nothing"],
                          ["lock", "--tree", self.folder / "absent"], ["lock", "--", "more"],
                          ["--class", self.folder], ["lock", "--class", self.folder],
                          ["lock", "--tree", self.folder, "--answer", "solution"]):
            result = thimble("grade", "--json", *arguments)
            self.assertEqual((result.returncode, result.stdout), (2, ""), arguments)
            self.assertRegex(result.stderr, "^thimble: .*\n$")

    def test_a_link_out_of_the_submission_is_not_followed(self):
        (self.folder / "lock").mkdir()
        (self.folder / "lock/rwlock.c").symlink_to(ROOT / "exercises/lock/answers/solution.inc")
        self.assertIn("is not a file within",
                      self.failures("lock", "--tree", self.folder)["the work is there"])

    def test_code_that_never_ends_or_crashes_is_wrong(self):
        for code, kind, message in [("while True: pass", Endless, "endless loop"),
                                    ("import os; os.abort()", Wrong, "crashed: Abort"),
                                    ("bytearray(1 << 32)", Wrong, "MemoryError")]:
            with self.assertRaisesRegex(kind, message):
                process.run(sys.executable, "-c", code, seconds=1)


class Cheats(GradingTest):
    def test_including_the_solution(self):
        failed = self.hand_in("lock",
                              '#include "../../../../exercises/lock/answers/solution.inc"\n')
        self.assert_all_fail(failed, "solution.inc: No such file|solution.inc' file not found", 1)

    def test_printing_the_success_line(self):
        failed = self.hand_in("lock", cheats.prints_success() + cheats.unsolved("lock"))
        self.assert_all_fail(failed, "ended in the middle", 8)


class Confinement(GradingTest):
    def shell(self, script, *arguments, private=()):
        command = Sandbox(private).for_program(["bash", "-c", script, "bash", *arguments])
        return process.run(*command, confined=True)

    def test_only_named_files_are_there_and_they_cannot_be_written(self):
        for name in ("shown", "other"):
            self.submit(name, name)
            (self.folder / name).chmod(0o666)
        self.assertEqual(self.shell('cat "${1%/*}"/*', self.folder / "shown"), "shown")
        with self.assertRaisesRegex(Wrong, "Read-only"):
            self.shell('echo >"$1"', self.folder / "shown")
        for path in (ROOT, Path.home(), "/etc/passwd", "/usr/src", f"/proc/{os.getpid()}/cmdline"):
            self.assertEqual(self.shell('test -e "$1" || echo absent', str(path)), "absent\n", path)

    def test_a_private_folder_among_the_systems_is_covered_under_each_name(self):
        private = next(Path("/usr/lib").glob("gcc*"))
        look = f"shopt -s nullglob; echo /usr/lib/{private.name}/* /lib/{private.name}/*"
        self.assertNotEqual(self.shell(look), "\n")
        self.assertEqual(self.shell(look, private=[private]), "\n")

    def test_there_is_no_network(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            connect = f"echo >/dev/tcp/127.0.0.1/{listener.getsockname()[1]}"
            process.run("bash", "-c", connect)
            with self.assertRaisesRegex(Wrong, "refused"):
                self.shell(connect)

    def test_it_is_not_root_and_has_none_of_the_users_variables(self):
        with mock.patch.dict(os.environ, MARKS="secret"):
            self.assertNotIn("secret", self.shell("env; cat /proc/[0-9]*/environ; true"))
        status = self.shell("cat /proc/self/status")
        self.assertRegex(status, r"Uid:(\t[1-9]\d*){4}\n")
        self.assertRegex(status, r"CapPrm:\t0+\nCapEff:\t0+\n")

    def test_a_signal_is_still_told_from_a_status(self):
        with self.assertRaisesRegex(Endless, "endless loop"):
            self.shell("kill -XCPU $$")

    def test_a_missing_tool_is_named(self):
        self.assertEqual(Sandbox([]).fault(["sh"]), "")
        self.assertIn("there is no absent-tool", Sandbox([]).fault(["sh", "absent-tool"]))

    def test_without_a_sandbox_another_tree_gets_no_grade(self):
        self.submit("student/lock/rwlock.c", cheats.solved("lock"))
        result = thimble("grade", "lock", "--json", "--tree", self.folder / "student",
                         env=self.with_broken_bubblewrap())
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        self.assertRegex(result.stderr, "(?s)no namespaces here.*--no-sandbox")

    def test_submissions_kept_in_the_checkout_are_not_built_with(self):
        kept = ["class/one/notes.c", "exercises/class/one/lock/rwlock.c", "marks.txt"]
        for name in [*kept, "lock/rwlock.c", "exercises/lock/answers/solution.inc"]:
            self.submit(name, "")
        with mock.patch.object(tree, "TOP", self.folder):
            self.assertEqual(list(tree.for_building()), [Path("lock/rwlock.c")])

    def test_a_message_cannot_steer_the_terminal(self):
        self.assertEqual(process.excerpt("FAIL\r\x1b[2Kpass"), "FAIL??[2Kpass")


class Answers(GradingTest):
    def test_a_function_is_replaced_in_place_and_can_be_wrapped(self):
        source = "int f(int a,\n      int b)\n{\n    return 1;\n}\n/* rest */\n"
        answer = "/* new */\nint f(int a, int b)\n{\n    return shipped_f(a, b);\n}\n"
        self.assertEqual(
            answers.merge(source, answer + "int last;\n"),
            "static int shipped_f(int a,\n      int b)\n{\n    return 1;\n}\n\n"
            + answer + "/* rest */\nint last;\n")

    def test_each_solution_still_finds_the_function_that_it_wraps(self):
        for exercise in EXERCISES.values():
            (text,) = map(bytes.decode, answers.work(exercise, "solution").values())
            defined = [found[1] for found in answers.FUNCTION.finditer(text)]
            self.assertEqual(len(defined), len(set(defined)), exercise.name)
            self.assertEqual("shipped_" in text, "shipped_" in "".join(defined), exercise.name)


class Export(GradingTest):
    def check_clean(self, top):
        paths = list(top.rglob("*"))
        self.assertEqual({path.name for path in paths}
                         & {".git", "answers", "build", "__pycache__", "long_exercises.py"}, set())
        everything = b"".join(path.read_bytes() for path in paths if path.is_file())
        for exercise in EXERCISES.values():
            self.assertTrue((top / exercise.handout).exists())
            for answer in answers.available(exercise).values():
                for function in answers.FUNCTION.finditer(answer.read_text()):
                    self.assertFalse(function[0].encode() in everything, function[0])
        self.assertTrue(os.access(top / "scripts/thimble", os.X_OK))

    def test_it_has_no_answer_history_build_or_attempt(self):
        checkout = self.checkout()
        self.submit("checkout/build/thimble.efi", "built")
        self.submit("checkout/lock/rwlock.c", "an attempt")
        self.assertIn("lock/rwlock.c", self.export(checkout, "tree"))
        self.check_clean(self.folder / "tree")
        self.assertFalse((self.folder / "tree/lock/rwlock.c").exists())

        self.submit("checkout/mm/isolation.c", "an attempt")
        self.assertIn("mm/isolation.c", self.export(checkout, "refused", status=2))
        self.assertFalse((self.folder / "refused").exists())

        shutil.rmtree(checkout / ".git")
        self.export(checkout, "without-git")
        self.check_clean(self.folder / "without-git")

        self.submit("full/notes", "mine")
        self.assertIn("in the way", self.export(checkout, "full", status=2))
        self.assertEqual(list((self.folder / "full").iterdir()), [self.folder / "full/notes"])
