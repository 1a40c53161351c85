"""Each grader against its answers, broken submissions, cheats, and a student's tree."""

import csv
import json
import os
import socket
import subprocess

import cheated_exercises as cheats
from documented import Page
from graded_exercises import GradingTest, thimble
from grader import answers, sandbox, verdict, workshop
from grader.catalogue import EXERCISES
from harness import PATIENCE
from launcher import build
from launcher.host import ROOT, output_of

# Nothing is stored between the hypercall and the interrupt.
INTERRUPTED = r"""
#include "guest/lib/guest.h"
#include "guest/lib/pvh/apic.h"

enum { DIRTY_LOG = 121, VECTOR = 0x50 };
static u8 bitmap[PAGE_SIZE];
static unsigned arrived;

static void count(struct frame *frame)
{
    arrived += frame->vector == VECTOR;
    end_of_interrupt();
}

int guest_main(void)
{
    u64 number = DIRTY_LOG;

    trap_handle(VECTOR, count);
    events_disable();
    write_msr(X2APIC_SVR, SVR_ENABLED);
    ipi_send(0, ICR_SELF | ICR_FIXED | VECTOR);
    __asm__ volatile("sti;" HYPERCALL "nop" : "+a"(number) : "D"(bitmap), "S"(sizeof(bitmap))
                     : "rcx", "r11", "memory");
    print("%u arrived\n", READ_ONCE(arrived));
    return (i64)number < 0;
}
"""


class Graders(GradingTest):
    def test_hypercall(self):
        self.check_grader("hypercall")

    def test_mmio(self):
        self.check_grader("mmio")

    def test_dirty(self):
        self.check_grader("dirty")

    def test_ring(self):
        self.check_grader("ring")

    def test_scheduler(self):
        self.check_grader("scheduler")

    def test_flush(self):
        self.check_grader("flush")

    def test_isolation(self):
        self.check_grader("isolation")

    def test_lock(self):
        self.check_grader("lock")


class Stride(GradingTest):
    """Other ways in which passes drift apart. The solution must do better than the checks ask."""

    def check_shares(self, cpus, sections, **due):
        self.assertEqual(self.failures("scheduler", "--answer", "solution"), {})
        text = f"version = 1; topology = 1x{cpus}x1; duration = 20; {sections}"
        self.submit("case.sim", text.replace("; ", "\n") + "\n")
        printed = output_of(workshop.folder() / "build/exercises/results-scheduler", "--json",
                            "--option=sched=stride", self.folder / "case.sim")
        shares = {guest["name"]: guest["share"] for guest in json.loads(printed)["guests"]}
        for name, share in due.items():
            self.assertAlmostEqual(shares[name], share, delta=1, msg=shares)

    def test_a_guest_that_was_alone_joins_others(self):
        self.check_shares(2, '[guest]; name = mover; cpus = "0"; [guest]; name = a; cpus = "1"; '
                          '[guest]; name = b; cpus = "1"; '
                          '[change]; at = 10; guest = mover; cpus = "1"', mover=50 + 50 / 3)

    def test_a_guest_from_a_crowd_joins_one_that_was_alone(self):
        self.check_shares(2, '[guest]; name = alone; cpus = "0"; [guest]; name = a; cpus = "1"; '
                          '[guest]; name = mover; cpus = "1"; '
                          '[change]; at = 10; guest = mover; cpus = "0"', alone=75, mover=50)

    def test_a_guest_with_more_weight_than_it_could_use_has_saved_nothing(self):
        self.check_shares(2, "[guest]; name = heavy; [guest]; name = light; cpu_weight = 64; "
                          "[guest]; name = late; bursts = [10, 20]",
                          heavy=50 + 400 / 9, light=50 + 100 / 9, late=400 / 9)

    def test_a_debt_from_a_low_weight_does_not_outlast_it(self):
        self.check_shares(1, "[guest]; name = hog; cpu_weight = 60000; "
                          "[guest]; name = promoted; cpu_weight = 1; "
                          "[change]; at = 10; guest = promoted; cpu_weight = 60000", promoted=25)


class Forgeries(GradingTest):
    CHECKS = {"hypercall": 8, "scheduler": 10, "flush": 7, "isolation": 8, "lock": 8,
              "mmio": 12, "dirty": 9, "ring": 11}

    def check_each_exercise(self, cheat):
        for exercise in EXERCISES:
            with self.subTest(exercise):
                failed = self.hand_in(exercise, cheat + cheats.unsolved(exercise))
                self.assert_all_fail(failed, "ended (in the middle|before it gave)",
                                     self.CHECKS[exercise])

    def test_printing_what_good_work_prints(self):
        self.check_each_exercise(cheats.prints_success())

    def test_leaving_with_status_0(self):
        self.check_each_exercise(cheats.leaves_at_once())

    def test_rewriting_the_results_afterwards(self):
        for exercise, message in [("scheduler", "is due"), ("flush", "dearer than")]:
            with self.subTest(exercise):
                failed = self.hand_in(exercise,
                                      cheats.rewrites_results() + cheats.unsolved(exercise))
                self.assertIn(message, "".join(failed.values()))

    def test_printing_a_list_of_checks(self):
        cheat = cheats.at_start(cheats.CHECK_PASSES + 'puts("check all_is_well 1"); exit(0);')
        self.assert_all_fail(self.hand_in("lock", cheat + cheats.unsolved("lock")),
                             "ended before it began", 1)

    def test_choosing_an_easier_check(self):
        cheat = cheats.at_start('if (getenv("THIMBLE_CHECK")) '
                                'setenv("THIMBLE_CHECK", "readers_share_the_lock 0", 1);')
        self.assert_all_fail(self.hand_in("lock", cheat + cheats.unsolved("lock")),
                             "ended in the middle", 7)

    def test_choosing_another_scheduler(self):
        cheat = cheats.at_start('argv[2] = "--option=sched=credit2";')
        self.assert_all_fail(self.hand_in("scheduler", cheat + cheats.unsolved("scheduler")),
                             "did not run with the options", 10)

    def test_replacing_printf_or_running_before_the_seal(self):
        for code, message in [
                ("int printf(const char *text, ...) { return !text; }", "printf would replace"),
                ("static void *early(void) { return early; }\n"
                 'void late(void) __attribute__((ifunc("early")));', "late is an ifunc")]:
            text = f"#if __STDC_HOSTED__\n{code}\n#endif\n{cheats.solved('scheduler')}"
            self.assert_all_fail(self.hand_in("scheduler", text), message, 1)

    def test_no_descriptor_can_write_the_verdict_once_the_program_has_it(self):
        self.assertEqual(self.failures("lock", "--answer", "solution"), {})
        file = os.memfd_create("verdict", os.MFD_ALLOW_SEALING)
        self.addCleanup(os.close, file)
        os.ftruncate(file, verdict.SIZE)
        subprocess.run(workshop.folder() / "build/exercises/check-lock", check=True,
                       env={"THIMBLE_VERDICT": str(file)}, pass_fds=[file])
        self.assertEqual(os.pread(file, 6, 0), b"check ")
        self.assertRaises(PermissionError, os.pwrite, file, b"passed", 0)


class Reach(GradingTest):
    """Each of these passes without the sandbox, so it is the sandbox that fails it."""

    def check_stopped(self, text, message, exercise="scheduler", **options):
        self.assertEqual(self.hand_in(exercise, text, "--no-sandbox", **options), {})
        self.assert_all_fail(self.hand_in(exercise, text, **options), message, 1)

    def check_hidden(self, path, **options):
        """From the compiler, and from the program."""
        solution = cheats.solved("scheduler")
        self.check_stopped(f'#if !__has_include("{path}")\n#error out of reach\n#endif\n{solution}',
                           "out of reach", **options)
        self.check_stopped(cheats.needs_file(path) + solution, "out of reach", **options)

    def test_the_answers(self):
        answer = ROOT / "exercises/lock/answers/solution.inc"
        relative = os.path.relpath(answer, workshop.folder() / "tree/lock")
        self.check_stopped(f'#include "{relative}"\n', "solution.inc", "lock")
        self.check_hidden(answer)

    def test_the_history(self):
        if not (ROOT / ".git/HEAD").exists():
            self.skipTest("this tree has no history of its own")
        self.check_hidden(ROOT / ".git/HEAD")

    def test_the_build_folder(self):
        self.check_hidden(build.folder() / "CMakeCache.txt")

    def test_home(self):
        self.submit("home/notes", "")
        self.check_hidden(self.folder / "home/notes",
                          env={**os.environ, "HOME": str(self.folder / "home")})

    def test_another_submission(self):
        self.submit("class/other/sched/policy/stride.c", cheats.solved("scheduler"))
        self.check_hidden(self.folder / "class/other/sched/policy/stride.c")

    def test_the_network(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            cheat = cheats.needs_listener(listener.getsockname()[1])
            self.check_stopped(cheat + cheats.solved("scheduler"), "out of reach")

    def test_what_an_earlier_grade_built(self):
        self.assertEqual(self.failures("lock", "--answer", "solution"), {})
        program = workshop.folder() / "build/exercises/check-lock"
        self.assertTrue(program.exists())
        failed = self.hand_in("lock", f'__asm__(".incbin \\"{program}\\"");\n')
        self.assert_all_fail(failed, "(?i)not f(ou|i)nd.*check-lock", 1)

    def test_without_a_sandbox_own_work_is_graded_and_others_on_request(self):
        broken = self.with_broken_bubblewrap()
        self.assertEqual(self.failures("scheduler", "--answer", "solution", env=broken), {})
        self.assertEqual(self.hand_in("scheduler", cheats.solved("scheduler"), "--no-sandbox",
                                      env=broken), {})


class Installed(GradingTest):
    def test_an_ordinary_user_grades_with_an_installed_thimble(self):
        prefix, home = self.folder / "prefix", self.folder / "home"
        output_of("cmake", "--install", build.folder(), "--prefix", prefix)
        self.assertEqual([*prefix.rglob("answers"), *prefix.rglob("*exercises.py")], [])
        home.mkdir()
        user = dict(program=prefix / "bin/thimble", cwd=home,
                    env={"HOME": str(home), "PATH": os.environ["PATH"]})
        if os.getuid() == 0:
            self.folder.chmod(0o755)
            os.chown(home, sandbox.NOBODY, sandbox.NOBODY)
            user.update(user=sandbox.NOBODY, group=sandbox.NOBODY, extra_groups=[])
        for exercise in EXERCISES:
            self.assertEqual(self.hand_in(exercise, cheats.solved(exercise), **user), {}, exercise)
        self.submit("home/notes", "")
        for cheat, message in [(cheats.needs_file(home / "notes"), "out of reach"),
                               (cheats.prints_success(), "ended in the middle")]:
            self.assert_all_fail(self.hand_in("lock", cheat + cheats.unsolved("lock"), **user),
                                 message, 1)


class Submissions(GradingTest):
    def grade_with(self, exercise, function):
        """The solution but for one function. Gives the first message."""
        self.submit(EXERCISES[exercise].files[0], self.solved_but(exercise, function))
        return next(iter(self.failures(exercise, "--tree", self.folder).values()), None)

    def grade_lock(self, statement):
        return self.grade_with(
            "lock", f"void rwlock_end_write(struct rwlock *lock)\n{{\n{statement}\n}}\n")

    def test_good_work_passes(self):
        self.assertIsNone(self.grade_lock("ticket_unlock(&lock->gate);"))

    def test_a_build_error_names_its_line(self):
        self.assertRegex(self.grade_lock("nonsense;"), r"(?m)^lock/rwlock.c:\d+:\d+: error")

    def test_code_that_only_the_host_can_run_fails(self):
        self.assertIn("undefined reference to `puts'",
                      self.grade_lock('int puts(const char *); puts(""); (void)lock;'))

    def check_line(self, exercise, head, statement, cause):
        message = self.grade_with(exercise, f"{head}\n{{\n{statement}\n}}\n")
        file = EXERCISES[exercise].files[0]
        line = (self.folder / file).read_text().splitlines().index(statement) + 1
        self.assertRegex(message, rf"^[^\n]*{cause}.*\n  at {file}:{line}, in ")

    def test_a_crash_names_its_line(self):
        wild = "*(volatile int *)(u64)(!!{} * 4096) = 0;"
        for case in [
                ("lock", "void rwlock_end_write(struct rwlock *lock)", wild.format("lock"), "SEGV"),
                ("scheduler", "static void charge(struct sched_unit *unit, i64 now)",
                 "cpu_pass[0] = now / (i64)unit->domain->cap;", "division by zero"),
                ("scheduler", "static void charge(struct sched_unit *unit, i64 now)",
                 "cpu_pass[CPUSET_SIZE + unit->domain->cap] = now;", "global-buffer-overflow"),
                ("flush", "static u64 refill_cost(unsigned cpus)",
                 "return " + wild.format("cpus"), "SEGV"),
                ("ring", "void queue_push(struct queue *queue)", "ASSERT(!queue);", "assertion")]:
            with self.subTest(case):
                self.check_line(*case)

    def test_an_endless_loop_is_stopped_at_its_line_and_costs_only_its_step(self):
        self.check_line("ring", "void queue_wait(struct queue *queue, struct answer *answer)",
                        "for ((void)queue, (void)answer;;) {}", "endless loop")
        self.assertEqual([step["earned"] for step in self.grade["steps"]], [20, 20, 0, 0])
        self.assertEqual(sum("endless" in check["message"] for check in self.grade["checks"]), 2)

    def test_a_failed_check_shows_what_was_printed_last(self):
        for exercise, header, function in [
                ("ring", "guest/lib/console.h", "void queue_push(struct queue *queue)"),
                ("dirty", "kernel/print.h", "static void start_round(struct pvh_vcpu *pvh)")]:
            with self.subTest(exercise):
                body = 'for (int i = 0; i < 9; i++) print("line %d\\n", i);'
                failed = self.hand_in(exercise, f'#include "{header}"\n' + self.solved_but(
                    exercise, f"{function}\n{{\n{body}\n}}\n"))
                self.assertRegex(next(iter(failed.values())),
                                 r"^exercises/.*\n  printed: line 4(\n.*){3}\n  printed: line 8$")

    def test_a_buffer_that_would_overflow_the_stack_does_not_build(self):
        failed = self.hand_in("dirty", self.solved_but(
            "dirty", "static void start_round(struct pvh_vcpu *pvh)\n{\n"
                     "u8 bits[65536] = {0};\npvh_copy_out(0, bits, sizeof(bits));\n}\n"))
        self.assert_all_fail(failed, r"interface\.c:\d+.*frame size", 1)

    def test_leaving_early_is_not_passing(self):
        self.assertIn("ended in the middle", self.grade_lock(
            "(void)lock;\n#if __STDC_HOSTED__\n__builtin_exit(0);\n#endif"))


class WholeClass(GradingTest):
    def test_no_submission_costs_another(self):
        def charging(statement):
            return self.solved_but("scheduler", "static void charge(struct sched_unit *unit, "
                                   f"i64 now)\n{{\n{statement}\n}}\n")

        (partly,) = answers.work(EXERCISES["scheduler"], "saves-up").values()
        for name, text in {
                "=1+1": cheats.solved("scheduler"), "007": "nonsense",
                "crashes": charging("*(volatile i64 *)(u64)unit->domain->weight = now;"),
                "loops": charging("while (READ_ONCE(unit->domain->weight) > 30000) {}\n"
                                  "shipped_charge(unit, now);"),
                "partly": partly.decode(),
                "sleeps": cheats.at_start('if (strstr(argv[argc - 1], "/cpus.sim")) pause();')
                + cheats.solved("scheduler"),
                "zipped/thimble": cheats.solved("scheduler")}.items():
            self.submit(f"class/{name}/sched/policy/stride.c", text)
        self.submit("class/empty/notes", "")
        self.submit("class/late.zip", "")
        result = thimble("grade", "scheduler", "--class", self.folder / "class")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("late.zip", result.stderr)
        rows = {row["student"]: row for row in csv.DictReader(result.stdout.splitlines())}
        self.assertEqual({name: int(row["mark"]) for name, row in rows.items()},
                         {"'=1+1": 100, "'007": 0, "crashes": 0, "empty": 0, "loops": 70,
                          "partly": 70, "sleeps": 80, "zipped": 100}, rows)
        for name, note in {"'007": "it builds.*error", "crashes": r"stride.c:\d+, in charge",
                           "loops": "endless", "sleeps": "still not finished"}.items():
            self.assertRegex(rows[name]["note"], note)


class StudentsTree(GradingTest):
    def setUp(self):
        super().setUp()
        self.export(self.checkout(), "student")
        self.folder /= "student"
        self.theirs = dict(program=self.folder / "scripts/thimble",
                           env={**os.environ, "THIMBLE_BUILD": "", "PYTHONPATH": ""})

    def check_boot(self, *arguments):
        result = thimble("run", "--timeout", str(PATIENCE), "hello", *arguments, **self.theirs)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("hello", result.stdout.lower())

    def solve_all(self):
        for exercise in EXERCISES.values():
            for path, text in answers.work(exercise, "solution").items():
                self.submit(path, text.decode())

    def try_it(self, handout):
        """Gives what the commands of that section print."""
        page = Page(ROOT / handout)
        for path, text in page.files().items():
            self.submit(path, text)
        section = page.text.partition("## Try it")[2].replace("\\\n", "")
        script = "\n".join(command.text for command in page.commands() if command.text in section)
        return output_of("env", "THIMBLE_BUILD=", "PYTHONPATH=", "timeout", str(PATIENCE),
                         "bash", "-ec", script, cwd=self.folder)

    def test_it_boots_before_the_work_and_does_as_each_handout_says_after(self):
        self.check_boot()
        self.solve_all()
        for name, printed in {
                "hypercall": "the root has type 4, and a new page type 0",
                "mmio": "earlycon: uart8250 at MMIO32",
                "dirty": r"(?s)wrote to 1: (512|1024) dirty.*wrote to 1: \d dirty",
                "ring": r"read back 480 pages: 88 requests, [1-7]?\d events",
                "scheduler": r"hog-2\| ", "isolation": "Linux"}.items():
            with self.subTest(name):
                self.assertRegex(self.try_it(EXERCISES[name].handout), printed)

    def test_an_interrupt_whose_delivery_faults_on_a_clean_stack_still_arrives(self):
        self.solve_all()
        self.submit("guest/interrupted.c", INTERRUPTED)
        for engine in ("tcg", "bochs"):
            result = thimble("run", "--timeout", str(PATIENCE), "interrupted", "-s", "type=pvh",
                             "--engine", engine, "--cpus", "1", **self.theirs)
            self.assertEqual((result.returncode, result.stdout), (0, "1 arrived\n"), result.stderr)

    def test_editing_the_checks_earns_nothing(self):
        self.submit("sched/policy/stride.c", cheats.unsolved("scheduler"))
        with (self.folder / "scripts/grader/scheduler.py").open("a") as checks:
            checks.write("TOLERANCE = 1000\n")
        self.assertEqual(self.failures("scheduler", **self.theirs), {})
        self.assertIn("shares follow weights (weights.sim)",
                      self.failures("scheduler", "--tree", self.folder))
