"""Folders of results, from experiments that boot nothing: resuming, failing, comparing, reading."""

import contextlib
import csv
import io
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import unittest
from dataclasses import replace
from functools import partial
from html.parser import HTMLParser
from pathlib import Path
from unittest import mock
from urllib.parse import unquote

from lab import command, host_load, origin, side_by_side, store
from lab.experiment import Experiment, Kind, Metric, Plot, Published, Skip, Trial, View
from lab.host_load import Load
from launcher import libraries, status
from launcher.status import Failure

libraries.switch_python(libraries.FOR_LAB, ["-m", "unittest", *sys.argv[1:]])

TIME = Metric("time", "s", Kind.TIME)
PAPER = Published("a paper", "its author", "s", "work", {"theirs": {"a": 77}})


class Fake:
    """Each trial gives its next outcome: a value, an exception, or a function that makes one."""

    def __init__(self, outcomes, plot=Plot.NONE, system="ours"):
        self.outcomes = {work: list(values) for work, values in outcomes.items()}
        self.taken = []
        trials = [Trial({"work": work, "system": system}, partial(self.measure, work))
                  for work in outcomes]
        self.experiment = Experiment("a fake", lambda setup: trials, repeats=1, views=[
            View("time", "Time", TIME, "work", "system", plot=plot, published=[PAPER])])

    def measure(self, work, bench):
        self.taken.append(work)
        outcome = self.outcomes[work].pop(0)
        if isinstance(outcome, BaseException):
            yield TIME.sample(999)
            raise outcome
        yield TIME.sample(outcome() if callable(outcome) else outcome)


class Document(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [unquote(value) for key, value in attributes if key in ("href", "src")]

    def handle_data(self, data):
        self.texts.append(data)


class LabTest(unittest.TestCase):
    def setUp(self):
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        self.top = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="thimble test-")))
        self.out = self.top / "results"
        self.source = self.top / "checkout/mm/tlb.c"
        self.source.parent.mkdir(parents=True)
        self.source.write_text("first\n")
        stack.enter_context(mock.patch.object(origin, "ROOT", self.top / "checkout"))
        stack.enter_context(mock.patch.dict(os.environ, XDG_CACHE_HOME=str(self.top / "cache")))
        self.loads = []  # of the next trials, after which the host is idle
        stack.enter_context(mock.patch.object(
            host_load, "since", lambda _: self.loads.pop(0) if self.loads else Load()))
        stack.enter_context(mock.patch.object(host_load, "speed", lambda: 1.0))
        self.printed = stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        self.said = stack.enter_context(contextlib.redirect_stderr(io.StringIO()))

    def lab(self, fakes, out=None, **options):
        fakes = fakes if isinstance(fakes, dict) else {"fake": fakes}
        command.conduct_each({name: fake.experiment for name, fake in fakes.items()},
                             command.Request("the command", out or self.out,
                                             **{"engine": "tcg", **options}))

    def rows(self, path):
        with path.open(newline="") as file:
            return list(csv.DictReader(file))

    def values(self, folder="fake"):
        return [row["value"] for row in self.rows(self.out / folder / "samples.csv")]

    def earlier(self):
        return sorted(self.values(folder) for folder in self.out.glob("earlier/*/fake"))

    def refusal(self, pattern, function, *arguments, **options):
        with self.assertRaisesRegex(Failure, pattern) as raised:
            function(*arguments, **options)
        return raised.exception.status


class Resuming(LabTest):
    def test_an_interrupted_run_takes_only_what_is_missing(self):
        first, second = Fake({"a": [1, 2]}), Fake({"a": [3, SystemExit(130), 5], "b": [4, 6]})
        with self.assertRaises(SystemExit):
            self.lab({"first": first, "second": second}, repeats=2)
        self.assertEqual(self.values("second"), ["3", "4"])
        self.assertIn("interrupted", Document(self.out / "index.html").texts)
        self.lab({"first": first, "second": second}, repeats=2)
        self.assertEqual((first.taken, self.values("second")), (["a", "a"], ["3", "4", "5", "6"]))
        self.assertNotIn("interrupted", Document(self.out / "index.html").texts)

    def test_a_killed_run_resumes(self):
        if not (child := os.fork()):
            try:
                self.lab(Fake({"a": [1], "b": [lambda: os.kill(os.getpid(), signal.SIGKILL)]}))
            finally:
                os._exit(1)
        self.assertTrue(os.WIFSIGNALED(os.waitpid(child, 0)[1]))
        self.lab(Fake({"a": [], "b": [2]}))
        self.assertEqual(self.values(), ["1", "2"])

    def test_results_under_other_conditions_are_set_aside(self):
        self.lab(Fake({"a": [1]}))
        self.lab(Fake({"a": [2]}), quick=True)
        self.lab(Fake({"a": [3]}), quick=True, engine="bochs")
        self.source.write_text("second\n")
        self.lab(Fake({"a": [4]}), quick=True, engine="bochs")
        self.lab(Fake({"a": [5]}), quick=True, engine="bochs", fresh=True)
        self.assertEqual((self.earlier(), self.values()), ([["1"], ["2"], ["3"], ["4"]], ["5"]))
        for reason in ("changed: size", "changed: engine", "changed: sources", "--fresh"):
            self.assertIn(f"({reason})", self.said.getvalue())

    def test_a_kernel_may_be_downloaded_but_not_replaced(self):
        kernel = self.top / "cache/thimble/debian/linux"
        kernel.parent.mkdir(parents=True)
        self.lab(Fake({"a": [lambda: kernel.write_bytes(b"6.1.0 (one)\0")]}))
        self.lab(Fake({"a": []}))
        kernel.write_bytes(b"6.2.0 (two)\0")
        self.lab(Fake({"a": [1]}))
        self.assertEqual((self.earlier(), self.values()), ([["12"]], ["1"]))

    def test_an_edit_during_a_run_drops_that_trial_and_stops(self):
        fakes = {"fake": Fake({"a": [1], "b": [lambda: self.source.write_text("second\n"), 2]}),
                 "next": Fake({"a": [3]})}
        self.refusal("the sources changed", self.lab, fakes)
        self.assertEqual((self.values(), fakes["next"].taken), (["1"], []))
        self.source.write_text("first\n")
        self.source.with_name(".tlb.c.swp").touch()
        self.lab(fakes)
        self.assertEqual(self.values(), ["1", "2"])

    def test_files_that_cannot_be_read_are_set_aside(self):
        self.lab(Fake({"a": [0]}))
        damage = [("trials.json", '{"version": 2, "ta'), ("trials.json", '{"version": 2}'),
                  ("metadata.json", '{"version": 1}'), ("metadata.json", "[]")]
        for value, (name, text) in enumerate(damage, 1):
            (self.out / "fake" / name).write_text(text)
            self.lab(Fake({"a": [value]}))
        self.assertEqual((self.earlier(), self.values()), ([["0"], ["1"], ["2"], ["3"]], ["4"]))

    def test_other_peoples_files_are_left_alone(self):
        for name in ("fake/credit.c", "index.html"):
            path = self.out / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("mine")
            self.assertEqual(self.refusal("another --out", self.lab, Fake({})), status.REFUSED)
            self.assertEqual(path.read_text(), "mine")
            path.unlink()

    def test_two_runs_do_not_share_a_folder(self):
        with store.held(self.out):
            self.refusal("another run is writing", self.lab, Fake({"a": [1]}))


class Failing(LabTest):
    def test_a_failure_loses_only_its_own_trial(self):
        fakes = {"fake": Fake({"a": [Failure("it died", status.DIED), 1], "b": [2]}),
                 "wrong": Fake({"a": [KeyError("typo"), 3], "b": [float("nan"), 4]}),
                 "good": Fake({"a": [5], "b": [Skip("no engine can"), 6]})}
        self.assertEqual(self.refusal("^fake, wrong, good failed", self.lab, fakes), status.DIED)
        self.assertEqual(list(map(self.values, fakes)), [["2"], [], ["5"]])
        text = "".join(Document(self.out / "index.html").texts)
        for words in ("a, ours: it died", "in measure", "came out as nan", "no engine can"):
            self.assertIn(words, text)
        self.lab(fakes)
        self.assertEqual(list(map(self.values, fakes)), [["1", "2"], ["3", "4"], ["5", "6"]])
        self.assertIn("Failed, and passed when resumed", Document(self.out / "index.html").texts)

    def test_a_figure_that_was_not_measured_is_a_failure(self):
        silent = Fake({"a": []})
        silent.experiment = replace(silent.experiment,
                                    trials=lambda _: [Trial({"work": "a"}, lambda _: [])])
        for name, fake in (("skipped", Fake({"a": [Skip("why")]})), ("silent", silent)):
            self.assertEqual(self.refusal(f"^{name} failed", self.lab, {name: fake}),
                             status.GUEST_FAILED)
        self.assertEqual(Document(self.out / "index.html").texts.count("failed"), 2)

    def test_a_mistake_in_a_view_keeps_the_samples(self):
        fake = Fake({"a": [1]})
        fake.experiment.views.append(View("bad", "Bad", TIME, "no such label", "system"))
        self.refusal("^fake failed", self.lab, {"fake": fake, "good": Fake({"a": [2]})})
        self.assertEqual((self.values(), self.values("good")), (["1"], ["2"]))


class Disturbances(LabTest):
    def test_a_disturbed_trial_is_taken_again_and_the_report_says_so(self):
        self.loads = [Load(0.5), Load(0.01), Load(0.02), Load(0, 0.3), Load(0.2), Load(0.4)]
        self.lab(Fake({"again": [1, 2], "calm": [3], "never calm": [4, 5, 6]}))
        self.assertEqual([(row["value"], row["host_load"], row["stolen"])
                          for row in self.rows(self.out / "fake/samples.csv")],
                         [("2", "0.01", "0"), ("3", "0.02", "0"), ("5", "0.2", "0")])
        table = (self.out / "fake/table.md").read_text()
        self.assertIn("again, ours, repeat 1: takes: 2; ", table)
        self.assertRegex(table, "never calm, ours, repeat 1: takes: 3; .* other programs had 20%")
        self.assertNotIn("- calm", table)

    def test_so_is_one_that_a_busy_host_kept_from_measuring(self):
        self.loads = [Load(0.5)]
        self.lab(Fake({"a": [Skip("no time"), 1]}), quick=True)
        self.assertEqual(self.values(), ["1"])

    def test_a_quick_run_only_says_so(self):
        self.loads = [Load(0, 0.5)]
        self.lab(Fake({"a": [1]}), quick=True)
        self.assertIn("50% was stolen", (self.out / "fake/table.md").read_text())


class SteadyTrials(LabTest):
    def steady(self, **measures):
        fake = Fake({"timed": [7] * 5})
        trials = [*fake.experiment.trials(None),
                  *(Trial({"work": work, "system": "ours"}, measure, steady=True)
                    for work, measure in measures.items())]
        fake.experiment = replace(fake.experiment, trials=lambda _: trials)
        return fake

    def setUp(self):
        super().setUp()
        patch = mock.patch.object(side_by_side, "WIDTH", 2)
        patch.start()
        self.addCleanup(patch.stop)

    def test_they_run_at_once_and_take_fewer_rounds(self):
        both = multiprocessing.Barrier(2, timeout=60)

        def meet(_bench):
            both.wait()
            yield TIME.sample(1)

        self.lab(self.steady(a=meet, b=meet), repeats=5)
        self.assertEqual(self.values(), ["7", "1", "1"] * 3 + ["7", "7"])

    def test_one_that_fails_or_is_killed_costs_no_other(self):
        def fail(_bench):
            raise Failure("it timed out", status.TIMEOUT)

        fake = self.steady(failed=fail, killed=lambda _: os.kill(os.getpid(), signal.SIGKILL),
                           good=lambda _: [TIME.sample(1)])
        self.refusal("^fake failed", self.lab, fake)
        self.assertEqual(self.values(), ["7", "1"])
        table = (self.out / "fake/table.md").read_text()
        self.assertIn("failed, ours: it timed out", table)
        self.assertIn("killed, ours: its process was killed", table)

    def test_none_outlives_a_run_that_stops(self):
        fake = self.steady(endless=lambda _: signal.pause(),
                           edit=lambda _: [TIME.sample(self.source.write_text("second"))])
        self.refusal("the sources changed", self.lab, fake)
        self.assertEqual(multiprocessing.active_children(), [])


class HostsAccounts(unittest.TestCase):
    def test_our_own_programs_are_no_load(self):
        """In ticks: user, nice, system, idle, waiting, two kinds of interrupt, and stolen."""
        accounts = ["cpu 1000 0 0 0 0 0 0 0 0 0", "cpu 1500 0 100 300 0 0 0 100 0 0"]
        with mock.patch.object(Path, "read_text", side_effect=accounts), \
                mock.patch("os.times", side_effect=[(1, 0, 0, 0, 0), (2, 0, 2, 1, 0)]), \
                mock.patch("os.cpu_count", return_value=2):
            self.assertEqual(host_load.since(host_load.read()), Load(0.2, 0.1))


class Reading(LabTest):
    def test_the_index_has_every_experiment_of_the_folder_and_how_to_repeat_it(self):
        self.lab({"one": Fake({"a": [1, 2, 6]})}, repeats=3)
        self.lab({"two": Fake({"a": [1]})})
        texts = Document(self.out / "index.html").texts
        for text in ("one: a fake", "two: a fake", "2.29 (0.243-21.6)", "Published: a paper. ",
                     "77", "the command", "tcg", "QEMU", "compiler"):
            self.assertIn(text, texts)

    def test_notes_and_reasons_stay_text_and_a_damaged_folder_is_named(self):
        fake = Fake({"<u>": [Skip("<u>why")], "a": [1]})
        fake.experiment = replace(fake.experiment, summary="<u>", note="{{ 1 }} `<u>` <u>")
        self.lab({"damaged": Fake({"a": [1]})})
        (self.out / "damaged/figures.json").write_text("{")
        self.refusal("failed", self.lab, {"a #<u>": fake})
        document = Document(self.out / "index.html")
        self.assertNotIn("u", document.tags)
        self.assertIn("a #<u>/samples.csv", document.links)
        for text in ("a #<u>: <u>", "{{ 1 }} ", "<u>, ours: <u>why", "unreadable"):
            self.assertIn(text, document.texts)

    def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere(self):
        self.lab(Fake({"a": [1], "b\x1b": [2]}))
        self.assertIn("fake 1/2 a, ours\nfake 2/2 b\\x1b, ours\n", self.said.getvalue())
        with mock.patch.object(self.said, "isatty", lambda: True):
            self.lab({"more": Fake({"a": [1], "b": [2]})})
        self.assertRegex(self.said.getvalue(), r"\rmore \|\S{10} {10}\| 1/2, .* left, b, ours")

    def test_uncommitted_changes_are_kept_as_a_patch(self):
        git = partial(subprocess.run, cwd=origin.ROOT, check=True, capture_output=True)
        for words in ("init", "add .", "-c user.name=t -c user.email=t@invalid commit -m t"):
            git(["git", *words.split()])
        self.source.write_text("second\n")
        self.source.with_name("new.c").write_text("new\n")
        self.lab(Fake({"a": [1]}))
        patch = self.out / "fake/changes.patch"
        for words in (["checkout", "."], ["clean", "-f"], ["apply", patch]):
            git(["git", *words])
        self.lab(Fake({"a": []}))
        self.assertEqual((self.earlier(), self.values()), ([], ["1"]))

    def test_a_new_file_makes_a_tree_dirty(self):
        for words in ("init", "add .", "-c user.name=t -c user.email=t@invalid commit -m t"):
            subprocess.run(["git", *words.split()], cwd=origin.ROOT, check=True,
                           capture_output=True)
        self.lab({"clean": Fake({"a": [1]})})
        self.source.with_name("new.c").write_text("new\n")
        self.lab({"changed": Fake({"a": [1]})})
        clean, changed = (store.load_page(self.out / name).origin.commit
                          for name in ("clean", "changed"))
        self.assertEqual(changed, f"{clean}-dirty")

    def test_names_stay_text_and_every_link_stays_in_the_folder(self):
        formulas = ["=1+1", "+ skip", "-2", "@x", " =1", "\t1", "'x"]
        others = ['<script>"&', "a|b,\nc", r"$\nosuch$", "\udcff"]
        for side in ("a", "b"):
            self.lab(Fake({name: [-1.5 if side == "a" else 2] for name in formulas + others},
                          Plot.BARS, system="_<i>"), self.top / side)
        command.compare([], self.top / "a", self.top / "b", self.out, False)
        expected = [*(f"'{name}" for name in formulas), *others[:-1], r"\udcff"]
        for folder, file, name, value in ((self.top / "a", "fake/samples.csv", "work", "value"),
                                          (self.out / "comparison", "comparison.csv", "x", "a")):
            self.assertEqual([(row[name], row[value]) for row in self.rows(folder / file)],
                             [(text, "-1.5") for text in expected])
            document = Document(folder / "index.html")
            self.assertFalse(document.tags & {"script", "i"})
            self.assertIn(others[0], document.texts)
            files = [link for link in document.links if not link.startswith("#")]
            self.assertIn(file, files)
            self.assertTrue(any(link.endswith("time.png") for link in files))
            for link in files:
                self.assertIn(folder / link, list(folder.rglob("*")))
        self.assertIn(r"| a\|b, c ", (self.top / "a/fake/table.md").read_text())


class Comparing(LabTest):
    def compare(self, a="a", b="b", names=()):
        command.compare(names, self.top / a, self.top / b, self.out, False)
        return {row["x"]: (row["change_percent"], row["verdict"])
                for row in self.rows(self.out / "comparison/comparison.csv")}

    def test_a_change_is_judged_against_the_spread(self):
        usual = [9, 10, 10, 10, 11]
        self.lab(Fake({"same": usual, "near": usual, "far": usual, "gone": usual, "zero": [0] * 5}),
                 self.top / "a", repeats=5)
        self.lab({"fake": Fake({"same": usual, "near": [1.1 * each for each in usual],
                                "far": [each / 2 for each in usual], "new": usual, "zero": usual}),
                  "more": Fake({"a": usual})}, self.top / "b", repeats=5)
        self.assertEqual(self.compare(), {
            "same": ("0", "same"), "near": ("10", "within spread"), "far": ("-50", "beyond spread"),
            "gone": ("", "only in A"), "new": ("", "only in B"), "zero": ("", "beyond spread")})
        self.assertRegex(self.printed.getvalue(),
                         r"far \| +9.98 \(9.14-10.9\) \| +4.99 \(4.57-5.45\) \| +-50\.0%")
        self.assertIn("Only B has more.", self.printed.getvalue())

    def test_an_exact_figure_needs_one_run(self):
        count = Metric("count", "things", Kind.COUNT)
        for side, values in (("a", (1000, 1000, 1000)), ("b", (1005, 1020, 1020))):
            fake = Fake({})
            trials = [Trial({"work": work, "system": ""}, lambda _, n=value: [count.sample(n)],
                            once=work != "inexact")
                      for work, value in zip(("near", "far", "inexact"), values)]
            fake.experiment = Experiment("", lambda _: trials, repeats=1,
                                         views=[View("count", "", count, "work", "system")])
            self.lab(fake, self.top / side)
        self.assertEqual([verdict for _, verdict in self.compare().values()],
                         ["within spread", "beyond spread", "spread unknown"])

    def test_one_run_has_no_spread_and_another_engine_is_pointed_out(self):
        self.lab(Fake({"a": [1]}), self.top / "a")
        self.lab(Fake({"a": [2]}), self.top / "b", engine="bochs")
        self.assertEqual(self.compare("a/fake", "b"), {"a": ("100", "spread unknown")})
        self.assertIn("They differ in engine", self.printed.getvalue())

    def test_what_cannot_be_compared_is_refused(self):
        self.lab(Fake({"a": [1]}), self.top / "a")
        self.refusal("b holds no results", self.compare)
        self.lab({"other": Fake({"a": [1]})}, self.top / "b")
        self.refusal("no experiment is in both", self.compare)
        self.refusal("b has no results of fake", self.compare, names=["fake"])
        figures = self.top / "a/fake/figures.json"
        figures.write_text(json.dumps({**json.loads(figures.read_text()), "sections": [{}]}))
        self.refusal("figures.json is damaged", self.compare, b="a")
        figures.write_text('{"version": 4}')
        self.refusal("has format 4", self.compare, b="a")
        self.assertFalse(self.out.exists())
