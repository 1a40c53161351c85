"""The manual against the product. long_manual.py runs the commands that take longer."""

import re
import unittest
from pathlib import Path

from documented import HANDOUTS, LAUNCHER, MANUAL, Page, ReaderTest
from grader.catalogue import EXERCISES
from lab import catalogue
from launcher import guests
from launcher.host import ROOT

CHEAP = {  # with something that each must print
    "scripts/thimble run hello": "vCPU",
    "scripts/thimble check primes:2 -o xpti=classic -s cpu_weight=512": "primes-2",
    "scripts/thimble sim scripts/sim/examples/weights.sim": "57.14",
    "scripts/thimble lab --list": "xpti",
    "scripts/thimble grade": "exercises/scheduler/README.md",
    r"printf '\035list\n\035quit\n' | scripts/thimble run echo": "WEIGHT",
}


class TextTest(unittest.TestCase):
    def test_commands_parse_and_name_what_exists(self):
        for page in MANUAL + HANDOUTS:
            commands = [command for command in page.commands() if command.words()]
            self.assertEqual(len(commands), len(re.findall(rf"{LAUNCHER}\s", page.text)), page.name)
            for command in commands:
                with self.subTest(page=page.name, command=command.text):
                    try:
                        self.check_names(vars(command.parsed()), page)
                    except SystemExit:
                        self.fail("the launcher refuses its arguments")

    def check_names(self, given, page):
        own = [Path(path).stem for path in page.files()]
        for name in (word.partition(":")[0] for word in given.get("guests", [])):
            self.assertTrue(name in own or guests.is_built_in(name), f"no guest {name}")
        if experiments := [name for name in given.get("experiments", []) if name not in own]:
            catalogue.find(experiments)
        if given.get("exercise"):
            self.assertIn(given["exercise"], EXERCISES)
        if given["command"] == "sim":
            self.assertTrue((ROOT / given["file"]).is_file())
        for target in given.get("targets", []):
            self.assertTrue((ROOT / f"test/fuzz/{target.replace('-', '_')}_fuzz.c").is_file())

    def test_links_lead_somewhere(self):
        for page in MANUAL + HANDOUTS:
            for link in page.links():
                with self.subTest(page=page.name, link=link):
                    file, _, anchor = link.partition("#")
                    target = (page.path.parent / file).resolve() if file else page.path
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, Page(target).anchors())

    def test_the_list_has_every_page(self):
        docs = ROOT / "docs"
        contents = Page(docs / "README.md")
        listed = re.findall(r"^\| \[.*?\]\((.*?)\) \|", contents.text, re.M)
        self.assertCountEqual(listed, [str(path.relative_to(docs)) for path in docs.rglob("*.md")
                                       if path != contents.path])
        self.assertIn(contents.name, Page(ROOT / "README.md").links())

    def test_each_step_of_the_tour_is_in_its_file(self):
        steps = re.findall(r"^\| \d+ \| (.*?) \|", (ROOT / "docs/inside/tour.md").read_text(), re.M)
        self.assertTrue(steps)
        for step in steps:
            file, name = re.findall(r"`(.*?)`", step)
            definition = rf"^(%macro {name} |{name}:|\w.*\b{name}\(.*[^;]$)"
            self.assertTrue(re.search(definition, (ROOT / file).read_text(), re.M), step)

    def test_the_course_has_every_exercise_and_only_experiments_that_exist(self):
        plan = (ROOT / "docs/use/course.md").read_text()
        self.assertCountEqual(re.findall(r"exercises/(\w+)/README", plan), EXERCISES)
        cells = [row.split("|")[4] for row in re.findall(r"^\| \d\. .*", plan, re.M)]
        self.assertEqual(len(cells), 8)
        for cell in cells:
            self.assertTrue(catalogue.find([re.search("`(.*?)`", cell)[1]]))

    def test_every_counter_is_explained(self):
        counters = re.findall(r"^ +X\((\w+)\)", (ROOT / "kernel/abi/thimble.h").read_text(), re.M)
        self.assertTrue(counters)
        explained = (ROOT / "docs/use/counters.md").read_text()
        self.assertEqual([name for name in counters if f"`{name}`" not in explained], [])


class CheapCommandTest(ReaderTest):
    def test_they_do_as_the_manual_says(self):
        (self.folder / "scripts").symlink_to(ROOT / "scripts")
        documented = {command.text for page in MANUAL for command in page.commands()}
        for text, expected in CHEAP.items():
            with self.subTest(command=text):
                self.assertIn(text, documented)
                result = self.shell(text, self.folder)
                self.assertIn(expected, result.out + result.err)
