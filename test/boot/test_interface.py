"""The bundled self-tests of the guest interface, all in one machine."""

from harness import BootTest
from modes import SELF_TESTS


class InterfaceTest(BootTest):
    def run_self_tests(self, cpus):
        self.assertGreater(len(SELF_TESTS), 1)
        result = self.boot(*SELF_TESTS, "--cpus", cpus)
        for name in SELF_TESTS:
            self.assertRegex("\n".join(result.lines_of(name)), r"\d+ checks passed", name)

    def test_on_one_cpu(self):
        self.run_self_tests(1)

    def test_on_two_cpus(self):
        self.run_self_tests(2)
