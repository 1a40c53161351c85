"""The counters, and a tiny experiment from its boots to its files."""

import contextlib
import csv
import io
import json
import sys
from functools import partial

from harness import THIMBLE, BootTest
from lab import command, workloads
from lab.experiment import Experiment, Kind, Metric, Plot, Trial, View
from launcher import libraries

libraries.switch_python(libraries.FOR_LAB, ["-m", "unittest", *sys.argv[1:]])

MEMORY = Metric("memory", "MiB", Kind.COUNT)


def greet(vcpus, bench):
    boot = bench.boot(["hello"], sets=[f"vcpus={vcpus}"])
    yield MEMORY.sample(int(boot.find(r"Hello .* (\d+) MiB of memory")[0][1]), guest="hello")


TINY = Experiment(
    "a guest's memory",
    lambda setup: [Trial({"vcpus": 2}, partial(greet, 2))],
    [View("memory", "Memory seen", MEMORY, x="vcpus", series="guest", plot=Plot.LINES)])
OUTSIDE = """
from lab.experiment import Experiment, Kind, Metric, Plot, Trial, View

CPUS = Metric("cpus", "CPUs", Kind.COUNT)

def measure(bench):
    yield CPUS.sample(int(bench.boot(["hello"]).messages[0].split(" CPU")[0].split()[-1]))

EXPERIMENT = Experiment("mine", lambda setup: [Trial({"a": "b"}, measure)],
                        [View("cpus", "CPUs", CPUS, "a", "a", plot=Plot.NONE)])
"""


class Lab(BootTest):
    def test_an_experiment_writes_samples_tables_plots_and_metadata(self):
        request = command.Request("the command", self.folder, "tcg", repeats=1,
                                  axes=[("memory", ["16", "24"])])
        with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())) as printed:
            command.conduct("tiny", TINY, request)
        folder = self.folder / "tiny"

        samples = csv.DictReader((folder / "samples.csv").read_text().splitlines())
        self.assertEqual([(row["vary"], row["value"], row["kind"], row["engine"])
                          for row in samples],
                         [("memory=16", "16", "count", "tcg"), ("memory=24", "24", "count", "tcg")])
        table = (folder / "table.md").read_text()
        self.assertIn(table, printed.buffer.getvalue().decode())
        self.assertRegex(table, r"\| 2 +\| +16 \| +24 \|")
        for text in ("`the command`", "engine: tcg"):
            self.assertIn(text, table)
        self.assertTrue((folder / "memory.png").read_bytes().startswith(b"\x89PNG"))
        self.assertIn(">Memory seen<", (folder / "memory.svg").read_text())
        self.assertIn(b"/CIDFontType2", (folder / "memory.pdf").read_bytes())
        metadata = json.loads((folder / "metadata.json").read_text())
        self.assertEqual([metadata[key] for key in ("version", "engine", "command", "complete")],
                         [3, "tcg", "the command", True])

    def test_the_build_of_the_experiments_needs_nothing_but_what_is_copied_in(self):
        with workloads.preprocessed(["kernel/lib/string.c"]) as (folder, place):
            result = self.boot("linux", "--copy", f"{folder}:{place}",
                               *(f"--add={program}" for program in workloads.compiler()),
                               "--exec", f"{workloads.COMPILE} {place}/* && echo built")
        self.assertIn("built", result.out)


class OnesOwn(BootTest):
    def lab(self, *words, status=0):
        return self.launch([THIMBLE, "lab", *words, "--out", self.folder / "out"], status)

    def samples(self, name, *columns):
        rows = csv.DictReader((self.folder / "out" / name / "samples.csv").read_text().splitlines())
        return [tuple(row[column] for column in columns) for row in rows]

    def test_an_experiment_in_one_line(self):
        self.lab("--exec", "echo have $(nproc) of them, $((6 * 7))", "--metric", r"cpus=have (\d+)",
                 "--metric", r"answer=, (\d+)$", "-s", "vcpus=3", "--repeats", "1")
        self.assertEqual(self.samples("exec", "guest", "metric", "value"),
                         [("linux", "cpus", "3"), ("linux", "answer", "42")])

    def test_a_file_outside_the_tree_on_several_machines(self):
        file = self.folder / "mine.py"
        file.write_text(OUTSIDE)
        self.lab(file, "--quick", "--vary", "topology=1x1x1,3x1x1")
        self.assertEqual(self.samples("mine", "vary", "value"),
                         [("topology=1x1x1", "1"), ("topology=3x1x1", "3")])
        self.lab(file, "--quick", "--vary", "cpus=4")
        self.assertEqual(self.samples("mine", "vary", "value"), [("cpus=4", "4")])

        file.write_text(OUTSIDE.replace('"hello"', '"hog"'))
        result = self.lab(file, "--quick", "--vary", "cpus=4", "--timeout", "0.5", status=124)
        self.assertIn("(changed: the experiment's file)", result.err)

    def test_refusals(self):
        for name, text in (("empty", ""), ("wrong", "1 +"), ("tlb", OUTSIDE)):
            (self.folder / f"{name}.py").write_text(text)
        for words, cause in [
            ([self.folder / "empty.py"], "does not set EXPERIMENT"),
            ([self.folder / "wrong.py"], "SyntaxError"),
            ([self.folder / "none.py"], "No such file"),
            ([self.folder / "tlb.py"], "is taken"),
            (["--exec", "true"], "needs a --metric"),
            (["--exec", "true", "--metric", "a=b"], "needs a group"),
            (["--exec", "true", "--metric", "a=("], "no regular expression"),
            (["scale", "--add", "ls"], "--add needs --exec"),
            (["scale", "--vary", "cpus=0-1"], "vary NAME.cpus"),
            (["scale", "--vary", "cpus=1", "--vary", "topology=1x1x1"], "either cpus or topology"),
        ]:
            with self.subTest(cause):
                self.assertIn(cause, self.lab(*words, status=2).err)
        self.assertFalse((self.folder / "out").exists())


class Stats(BootTest):
    def test_counters_of_each_guest_and_vcpu(self):
        file = self.folder / "stats.json"
        result = self.boot("hello", "echo", "-s", "hello.vcpus=2", "--engine", "tcg",
                           "--stats", file, stdin=b"\x1dquit\n")
        self.assertNotIn("counters", result.err)
        stats = json.loads(file.read_text())
        self.assertEqual((stats["version"], stats["engine"]), (1, "tcg"))
        self.assertEqual({name: len(guest["vcpus"]) for name, guest in stats["guests"].items()},
                         {"hello": 2, "echo": 1})
        self.assertEqual(len(stats["idle"]["cpus"]), 2)
        self.assertGreater(stats["service"]["switches"], 0)

    def test_counters_outlive_a_timeout(self):
        file = self.folder / "stats.json"
        # A busy host may need longer to reach the guest, and until then there is nothing to count.
        for seconds in (6, 24, 96):
            self.run_thimble("echo", "--timeout", seconds, "--stats", file, status=124)
            guests = json.loads(file.read_text())["guests"]
            if guests and guests["echo"]["total"]["hypercalls"]:
                break
        self.assertGreater(guests["echo"]["total"]["hypercalls"], 0)
        self.assertEqual(guests["echo"]["vcpus"], [guests["echo"]["total"]])
