"""Whether the lab's intervals and verdicts can be believed, on made-up and on recorded samples."""

import csv
import math
import random
import sys
import unittest
from pathlib import Path

from lab import comparison, intervals
from lab.experiment import Experiment, Kind, Metric, View
from lab.host_load import Load
from lab.matrix import Record, Results
from lab.origin import Origin
from lab.page import make
from launcher import libraries

libraries.switch_python(libraries.TO_REPORT, ["-m", "unittest", *sys.argv[1:]])

# Every throughput of `lab locks.overcommit --quick --repeats 10`, run twice on TCG.
RECORDED = Path(__file__).with_name("recorded_throughputs.csv")
RATE = Metric("rate", "a second", Kind.TIME)
EXPERIMENT = Experiment("", list, [View("rate", "", RATE, "figure", "system")])
ORIGIN = Origin("made up", "", "", "", "", "tcg", False, 0, [], "", {})
REPORTS, FIGURES = 100, 20


def flagged(a, b, speeds=(0, 0)):
    """Each side maps the names of figures to their runs."""
    def page(figures, speed):
        records = [Record(RATE, value, {"figure": name, "system": ""}, "", "tcg", repeat,
                          load=Load(speed=speed))
                   for name, runs in figures.items() for repeat, value in enumerate(runs, 1)]
        return make(EXPERIMENT, ORIGIN, Results({0: records}), True)

    pairs = comparison.judged([comparison.Pair("made up", *map(page, (a, b), speeds))])
    return {change.x for change in comparison.changes(pairs) if change.verdict() == "beyond spread"}


def slower(figures, names):
    return {name: [value / 1.2 if name in names else value for value in runs]
            for name, runs in figures.items()}


class Arithmetic(unittest.TestCase):
    def test_an_interval_by_hand(self):
        """Student's t for two degrees of freedom is 4.303."""
        cell = intervals.summarise([-1, 0, 1])
        self.assertAlmostEqual(cell.high, 4.303 / math.sqrt(3), 3)
        self.assertAlmostEqual(cell.low, -cell.high)
        self.assertAlmostEqual(intervals.summarise([1, 10, 100]).value, 10)
        self.assertEqual(intervals.summarise([0, 0, 3]).low, 0)

    def test_intervals_hold_the_truth_19_times_in_20(self):
        luck = random.Random(1)
        cells = [intervals.summarise([luck.lognormvariate(0, 0.3) for _ in range(5)])
                 for _ in range(2000)]
        self.assertAlmostEqual(sum(cell.low < 1 < cell.high for cell in cells) / 2000, 0.95,
                               delta=0.015)

    def test_a_chance_by_hand(self):
        """Here t is 2.449 with four degrees of freedom."""
        self.assertAlmostEqual(intervals.chance([-1, 0, 1], [1, 2, 3], 0), 0.0705, 4)

    def test_holms_steps_stop_at_the_first_that_fails(self):
        self.assertAlmostEqual(intervals.limit([0.04, 0.012, 0.03, 0.016]), 0.05 / 2)
        self.assertAlmostEqual(intervals.limit([0.013, 0.014, 0.015, 0.016]), 0.05 / 4)
        self.assertEqual(intervals.limit([]), 0.05)


class MadeUp(unittest.TestCase):
    def setUp(self):
        self.luck = random.Random(2)

    def run_of(self, noise):
        return {name: [100 * noise() for _ in range(EXPERIMENT.repeats)] for name in range(FIGURES)}

    def false_alarms(self, make_run):
        return sum(bool(flagged(make_run(), make_run())) for _ in range(REPORTS))

    def test_noise_is_flagged_in_at_most_one_report_of_twenty(self):
        luck = self.luck
        for name, noise in {
            "quiet": lambda: luck.gauss(1, 0.02),
            "wild": lambda: luck.lognormvariate(0, 0.7),
            "stalls": lambda: luck.gauss(1, 0.05) / (luck.uniform(2, 20) if luck.random() < 0.1
                                                     else 1),
        }.items():
            with self.subTest(name):
                self.assertLessEqual(self.false_alarms(lambda: self.run_of(noise)), REPORTS / 20)

    def test_so_is_a_host_whose_speed_drifts(self):
        def drifted():
            speed = self.luck.uniform(0.98, 1.02)
            return self.run_of(lambda: speed * self.luck.gauss(1, 0.01))

        self.assertLessEqual(self.false_alarms(drifted), REPORTS / 20)

    def test_a_slower_host_is_not_taken_for_a_slower_tree(self):
        def noise():
            return self.luck.gauss(1, 0.01)

        a, b = self.run_of(noise), slower(self.run_of(noise), range(FIGURES))
        self.assertEqual(flagged(a, b, (3.0, 3.0)), set(range(FIGURES)))
        self.assertEqual(flagged(a, b, (3.0, 2.5)), set())
        b[7] = [value / 1.2 for value in b[7]]
        self.assertEqual(flagged(a, b, (3.0, 2.5)), {7})

    def test_one_figure_that_is_a_fifth_slower_is_found(self):
        def noise():
            return self.luck.gauss(1, 0.025)

        found = [flagged(self.run_of(noise), slower(self.run_of(noise), {7}))
                 for _ in range(REPORTS)]
        self.assertGreaterEqual(found.count({7}), 0.9 * REPORTS)


class Recorded(unittest.TestCase):
    def setUp(self):
        self.luck = random.Random(3)
        self.figures = {}
        with RECORDED.open(newline="") as file:
            for name, *runs in csv.reader(file):
                self.figures[name] = list(map(float, runs))

    def halves(self, runs):
        """Whole rounds are dealt out, so the host's slow spells fall on both halves."""
        rounds = self.luck.sample(range(20), 2 * runs)
        return ({name: [values[each] for each in half] for name, values in self.figures.items()}
                for half in (rounds[:runs], rounds[runs:]))

    def test_a_tree_is_like_itself(self):
        for runs in (5, 10):
            with self.subTest(runs=runs):
                self.assertLessEqual(sum(bool(flagged(*self.halves(runs))) for _ in range(REPORTS)),
                                     REPORTS / 20)
