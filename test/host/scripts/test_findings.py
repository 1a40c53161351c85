"""The published tables, and the sentences that set made-up figures beside them."""

import random
import sys
import unittest
from dataclasses import replace
from itertools import product

from lab import catalogue, findings, published, report
from lab.experiments import xpti
from lab.flushing import published as flushing
from lab.isolating import faggioli, programs
from lab.locking import published as locking
from lab.matrix import Record, Results
from lab.origin import Origin
from lab.page import UNJUDGED, make
from lab.scheduling import published as scheduling
from launcher import libraries

libraries.switch_python(libraries.TO_REPORT, ["-m", "unittest", *sys.argv[1:]])

ORIGIN = Origin("made up", "", "", "", "", "tcg", False, 5, [], "", {})


def page_of(name, figures, origin=ORIGIN, complete=True):
    """A figure is a metric, a value and labels. Its runs scatter round that value exactly."""
    luck = random.Random(1)
    records = [Record(metric, value * 1.01 ** step, labels, "", "tcg", repeat)
               for metric, value, labels in figures
               for repeat, step in enumerate(luck.sample(range(-2, 3), 5), 1)]
    return make(catalogue.find([name])[name], origin, Results({0: records}), complete)


def found(*arguments, **keys):
    return page_of(*arguments, **keys).sections[0].opening[1]


def isolation(slow_down):
    return [(xpti.COST, slow_down(faggioli.SLOW_DOWNS.values.get(mode, {}).get(row.published, 1)),
             {"table": "published", "mode": mode, "workload": row.name})
            for mode, row in product(xpti.COMPARED, programs.ROWS)]


def schedulers(credit2):
    return [(metric, credit2 if policy == scheduling.CREDIT2 else 1,
             {"run": "booted", "scheduler": policy, "load": load})
            for metric, policy, load in product(
                (scheduling.COMPILE, scheduling.TRANSFER, scheduling.WAKEUPS), scheduling.POLICIES,
                scheduling.LOADS)]


def cells(tables):
    return sum(len(row) for table in tables for row in table.values.values())


class Tables(unittest.TestCase):
    def test_each_is_shown_whole(self):
        self.assertEqual([cells([faggioli.WHOLE]), cells([flushing.GORMAN]), cells(locking.MEANS),
                          cells(locking.GAINS), cells(scheduling.faggioli("", "build"))],
                         [38 * 4, 14 * 3, 21 * 2, 21, 6])

    def test_a_slow_down_is_above_1_whichever_way_its_row_counts(self):
        naive = faggioli.SLOW_DOWNS.values["naive"]
        self.assertAlmostEqual(naive["Redis: GET"], 397632.29 / 143045.55)
        self.assertAlmostEqual(naive["Hackbench: Count: 1 - Type: Process"], 18.11 / 11.11)

    def test_our_rows_stand_in_the_places_of_theirs(self):
        self.assertGreaterEqual(len(programs.ROWS), 28)
        self.assertEqual([row.published for row in programs.ROWS],
                         list(faggioli.SLOW_DOWNS.values["off"])[:len(programs.ROWS)])

    def test_the_schedulers_keep_their_own_figures(self):
        [build] = scheduling.faggioli("", "build")
        for row in published.table("sched"):
            name = {"credit1": "Credit1", "credit2": "Credit2"}.get(row["scheduler"],
                                                                    "Credit2, no shortcuts")
            load = "load" if row["dom0_load"] == "yes" else "no load"
            self.assertEqual(build.values[name][load], float(row["build"]))


class Sentences(unittest.TestCase):
    def test_a_rank_correlation_by_hand(self):
        """Two neighbours trade ranks: 1 - 6 * 2 / (7 * 48)."""
        rho = findings.rank_correlation(list(zip(range(7), [0, 1, 30, 20, 40, 50, 600])))
        self.assertAlmostEqual(rho.value, 0.9643, 4)
        self.assertAlmostEqual(rho.low, 0.76, 2)

    def test_isolation(self):
        alike = found("xpti", isolation(lambda theirs: theirs))
        self.assertRegex(alike, r"with his is 1 before, 1 after.*We agree .* alone gain nothing")
        self.assertNotIn("We do not", alike)
        opposite = found("xpti", isolation(lambda theirs: 1 / theirs))
        self.assertRegex(opposite,
                         r"with his is -1 before, -1 after.*We do not find .*same programs")

    def test_flushing(self):
        runs = [("modelled", "pv", 1, 1.1), ("timed", "pv", 1, 0.9), ("modelled", "pv", 2, 1),
                ("timed", "pv", 2, 1), ("timed", "pvh", 2, 1.5)]
        text = found("tlb.published", [
            (flushing.RATE, gain if setting == flushing.IN_FULL else 1,
             {"run": run, "type": kind, "vCPUs": vcpus, "threads": threads,
              "flushing": str(setting)})
            for (run, kind, vcpus, gain), threads, setting
            in product(runs, flushing.THREADS, (flushing.BY_PAGES, flushing.IN_FULL))])
        self.assertRegex(text, r"1\.10 .*That agrees.* 0\.[89]\d+ .*does not agree.*cannot tell.* "
                               r"1\.[45]\d .*That agrees")

    def test_scheduling(self):
        for credit2, verdict in ((0.9, findings.AGREE), (1.1, findings.DISAGREE),
                                 (1, findings.UNDECIDED)):
            self.assertEqual(found("sched.published", schedulers(credit2)).count(verdict), 2)

    def test_locks(self):
        gains = {1: 0.8, 3: 1.5, 4: 2}
        text = found("locks.published", [
            (locking.RATES[name], gains.get(level, 1) if lock == locking.PARAVIRTUAL else 1,
             {"type": kind, "program": name, "locks": lock, "overcommit": f"{level}x"})
            for kind, name, lock, level
            in product(("pv", "pvh"), locking.PROGRAMS, locking.STATES, locking.LEVELS)])
        self.assertRegex(text, r"by 2(\.00)? .* agrees, for `churn` as PV at 3x, .* loss.* for "
                               r"`churn` as PV at 1x, .* cannot tell 12 of our 24 ")

    def test_a_run_that_cannot_show_it_says_nothing_of_agreement(self):
        for keys in [{"complete": False}, *({"origin": replace(ORIGIN, **change)} for change in (
                {"quick": True}, {"repeats": 2}, {"vary": ["cpus=1"]}))]:
            self.assertEqual(found("sched.published", schedulers(0.9), **keys), UNJUDGED)

    def test_a_part_opens_with_them(self):
        text = report.markdown(page_of("sched", schedulers(0.9)))
        self.assertRegex(text, r"# made up\.published: .*\n\nFaggioli found .*\n\nUnder load, our")
