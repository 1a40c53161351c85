"""The lab's crossovers, regrets and fitted rules."""

import unittest

from lab.flushing.choice import Choices, Point, Rule


def choices(full_by_threads):
    """A range costs 10 a page."""
    points = [Point("w", threads, pages) for threads in full_by_threads for pages in (1, 2, 4, 8)]
    return Choices({point: 10 * point.pages for point in points},
                   {point: full_by_threads[point.threads] for point in points})


class ChoiceTest(unittest.TestCase):
    def test_crossovers(self):
        found = choices({1: 55, 2: 5, 4: 500})
        self.assertEqual([found.crossover("w", threads) for threads in (1, 2, 4)], [5.5, 0, None])

    def test_regret(self):
        found = choices({1: 40})
        self.assertEqual(found.regret(found.full), (100, 300))
        self.assertEqual(found.regret(found.range), (25, 100))
        self.assertEqual(found.under(Rule(4)), (0, 0))

    def test_the_fit_uses_the_cpus_where_they_matter(self):
        found = choices({1: 50, 4: 16})
        self.assertEqual({name: found.under(rule) for name, rule in found.best_rules().items()},
                         {"ceiling:2": (6.25, 25), "4 / (CPUs + 0)": (0, 0)})
