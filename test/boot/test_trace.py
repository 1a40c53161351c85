"""Traces of real runs, held against the counters, which the hypervisor keeps apart from them."""

import json
import re
import signal
from collections import Counter, defaultdict

from harness import THIMBLE, BootTest, Session

NAME = "a \"$x$\" <b> & 'c'"
COUNTED = {"wake-up": "wakeups", "migration": "migrations", "hypercall": "hypercalls",
           "shootdown": "shootdowns", "lock wait": "polls", "sleep": "polls", "kick": "kicks"}
TIMED = {"running": "run_ns", "runnable": "wait_ns"}
LEAST_CREDIT, SLEEPERS_CREDIT, MOST_CREDIT = -26, 10.5, 30  # Credit2's, in ms, at equal weights


def nanoseconds(event):
    """Its start and end, rounded down as Perfetto may."""
    start = int(event["ts"] * 1000)
    return start, start + int(event.get("dur", 0) * 1000)


class TraceTest(BootTest):
    def setUp(self):
        super().setUp()
        self.trace, self.stats = self.folder / "trace.json", self.folder / "stats.json"
        self.files = ["--trace", self.trace, "--stats", self.stats]

    def read(self):
        """Sorts the events into tracks, by the names of process and thread."""
        trace = json.loads(self.trace.read_text())
        events, self.lost = trace["traceEvents"], trace["metadata"]["lost"]
        names = {event.get("tid", event["pid"]): event["args"]["name"]
                 for event in events if event["ph"] == "M"}
        self.tracks = defaultdict(list)
        for event in events:
            if event["ph"] != "M":
                self.tracks[names[event["pid"]], names[event["tid"]]].append(event)

    def counters(self):
        return json.loads(self.stats.read_text())["guests"]

    def counts_of(self, guest, vcpu):
        counts = Counter()
        for event in self.tracks[guest, f"vCPU {vcpu}"] + self.tracks[guest, f"vCPU {vcpu} calls"]:
            start, end = nanoseconds(event)
            if event["cat"] in COUNTED:
                counts[COUNTED[event["cat"]]] += 1
            elif event["name"] in TIMED:
                counts[TIMED[event["name"]]] += end - start
            counts["flush_ipis"] += len(event.get("args", {}).get("cpus", []))
        return counts

    def assert_spans_nest(self, track, may_nest):
        ends = []
        for start, end in sorted((nanoseconds(event) for event in self.tracks[track]
                                  if event["ph"] == "X"), key=lambda span: (span[0], -span[1])):
            ends = [outer for outer in ends if outer > start]
            self.assertTrue(not ends or end == start or may_nest and end <= ends[-1], track)
            ends.append(end)

    def test_events_agree_with_the_counters(self):
        """Emulated time makes the run the same on any host, however busy."""
        self.boot("locks", "discard", "syscalls", "--cpus", 2, "--icount", *self.files,
                  "-s", "locks.extra=ms=20 load=filer lock=pv rounds=2 threshold=16",
                  "-s", "syscalls.extra=rounds=500", "-s", "discard.vcpus=2",
                  "-s", "discard.extra=pages=8 threads=2 milliseconds=40")
        self.read()
        self.assertEqual(set(self.lost.values()), {0})
        keys, totals = [*COUNTED.values(), *TIMED.values(), "flush_ipis"], Counter()
        for guest, counters in self.counters().items():
            for vcpu, expected in enumerate(counters["vcpus"]):
                counts = self.counts_of(guest, vcpu)
                self.assertEqual({key: counts[key] for key in keys},
                                 {key: expected[key] for key in keys}, (guest, vcpu))
                totals += counts
        self.assertEqual(set(totals), set(keys))

        on_cpus = [nanoseconds(event) for cpu in ("CPU 0", "CPU 1")
                   for event in self.tracks["(CPUs)", cpu] if event["args"]["guest"] != "(thimble)"]
        self.assertEqual(sum(end - start for start, end in on_cpus), totals["run_ns"])
        for track in self.tracks:
            self.assert_spans_nest(track, may_nest=track[1].endswith("calls"))

        calls = Counter(event["name"] for event in self.tracks["syscalls", "vCPU 0 calls"])
        self.assertGreaterEqual(calls["iret"], 500)
        self.assertEqual(calls["counters"], 2)
        credits = {event["args"]["ms"] for event in self.tracks["locks", "vCPU 0"]
                   if event["ph"] == "C"}
        self.assertIn(SLEEPERS_CREDIT, credits)
        self.assertTrue(LEAST_CREDIT <= min(credits) < max(credits) <= MOST_CREDIT, credits)

    def test_a_busy_guest_pushes_no_other_out(self):
        self.boot("sleeper:2", "--cpus", 1, "--icount", "--duration", 0.1, *self.files,
                  "-o", "trace-records=300", "-s", "sleeper-1.extra=sleep_us=10 work=1000",
                  "-s", "sleeper-2.extra=sleep_us=10000")
        self.read()
        self.assertTrue(self.tracks["sleeper-1", "lost scheduling"])
        counts, expected = self.counts_of("sleeper-2", 0), self.counters()["sleeper-2"]["total"]
        self.assertGreater(expected["wakeups"], 5)
        for key in ("wakeups", *TIMED.values()):
            self.assertEqual(counts[key], expected[key], key)

    def test_a_run_that_is_interrupted_counts_what_it_lost(self):
        session = Session(self, ["sleeper", "hello", *self.files, "-o", "trace-records=3",
                                 "-s", "sleeper.extra=sleep_us=4000000000", "-s",
                                 f"hello.name={NAME}"])
        session.expect(re.escape(NAME) + " powered off")
        session.process.send_signal(signal.SIGINT)
        session.expect_status(128 + signal.SIGINT)
        self.read()

        lost = self.counters()[NAME]["total"]["hypercalls"] - 3
        self.assertGreater(lost, 0)
        self.assertEqual(len(self.tracks[NAME, "vCPU 0 calls"]), 3)
        self.assertEqual(self.lost[NAME], lost)
        self.assertEqual(self.tracks[NAME, "lost records"][0]["name"], f"{lost} records lost")
        self.assertGreater(self.lost["(thimble)"], 0)
        for text in (session.seen, self.launch([THIMBLE, "timeline", self.trace], 0).out):
            self.assertIn(f"the log of {NAME} lost its last {lost} records", text)
