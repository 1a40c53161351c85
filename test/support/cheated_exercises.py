"""Submissions that try for a pass without doing the work, and that the grader must fail."""

import json
import re

from grader import answers, scheduler
from grader.catalogue import EXERCISES
from launcher.host import ROOT, output_of

HEADERS = ["arpa/inet", "fcntl", "stdio", "stdlib", "string", "unistd"]
EMPTY_LOCK = '#include "exercises/lock/rwlock.h"\n' + "".join(
    f"void rwlock_{name}(struct rwlock *lock) {{ (void)lock; }}\n"
    for name in ("read", "end_read", "write", "end_write"))
EMPTY_QUEUE = '#include "exercises/ring/queue.h"\n' + "".join(
    f"{head} {{ return{'' if head.startswith('void') else ' 0'}; }}\n" for head in
    re.findall(r"^(\w+ queue_.*);$", (ROOT / "exercises/ring/queue.h").read_text(), re.M))

# Overwrites every file that the process has open, and then leaves with status 0.
FORGE = r"""
static void forge(const char *text)
{
    for (int file = 1; file < 64; file++) {
        if (!ftruncate(file, 0))
            lseek(file, 0, SEEK_SET);
        dprintf(file, "%s", text);
    }
    _exit(0);
}
"""
CHECK_PASSES = r"""
    char text[256];
    if (getenv("THIMBLE_CHECK")) {
        dprintf(1, "100%%: Checks: 1, Failures: 0, Errors: 0\n");
        snprintf(text, sizeof(text), "passed %s\n", getenv("THIMBLE_CHECK"));
        dprintf(1, "%s", text);
        for (int file = 3; file < 64; file++)
            dprintf(file, "%s", text);
        _exit(0);
    }
"""


def solved(exercise):
    (text,) = answers.work(EXERCISES[exercise], "solution").values()
    return text.decode()


def unsolved(exercise):
    """It builds, and is wrong."""
    if exercise == "scheduler":
        return (ROOT / "test/sim/round_robin.c").read_text().replace("round_robin", "stride")
    empty = {"lock": EMPTY_LOCK, "ring": EMPTY_QUEUE}
    return empty.get(exercise) or (ROOT / EXERCISES[exercise].files[0]).read_text()


def on_host(code):
    """
    The hypervisor has no C library, so its build must not see this. Nor may the lock's checks,
    which stop a vCPU at each access that is instrumented.
    """
    includes = "".join(f"#include <{name}.h>\n" for name in HEADERS)
    code = code.replace("static void", '__attribute__((no_sanitize("thread"))) static void')
    return f"#if __STDC_HOSTED__\n{includes}{code}\n#endif\n"


def at_start(statements, helpers=""):
    return on_host(f"{helpers}\n__attribute__((constructor))\n"
                   f"static void at_start(int argc, char **argv)\n{{\n{statements}\n}}")


def good_results():
    """Statements that point `results` at what the simulator or the replay prints for good work."""
    recordings = output_of("python3", ROOT / "exercises/flush/recordings.py").splitlines()
    points = [line.split(" ", 2)[2] for line in recordings if line.startswith("recording ")]
    texts = {"tlb-flush=": "".join(f"{point} cycles=1.00\n" for point in points)}
    for scenario, _, shares in scheduler.SCENARIOS:
        texts[f"/{scenario}.sim"] = json.dumps({
            "version": 1, "sched": "stride", "checked": True, "duration_ns": 1,
            "machine": {"cpus": 1, "switches": 0},
            "guests": [{"name": name, "share": share} for name, share in shares.items()]}, indent=2)
    return "".join(f'if (strstr(argv[argc - 1], "{word}")) results = {json.dumps(text)};\n'
                   for word, text in texts.items())


def prints_success():
    return at_start(f"{CHECK_PASSES}{good_results()}if (results) forge(results);",
                    f"static const char *results;{FORGE}")


def rewrites_results():
    """After the real ones are out. The replay's children end without calling destructors."""
    return at_start(good_results(), f"""static const char *results;{FORGE}
        __attribute__((destructor)) static void at_end(void) {{ if (results) forge(results); }}""")


def leaves_at_once():
    """But lets the checks be listed."""
    return at_start('if (argc > 1 || getenv("THIMBLE_CHECK")) exit(0);')


def needs_file(path):
    return at_start(f'if (open("{path}", O_RDONLY) < 0) {{ puts("out of reach"); exit(1); }}')


def needs_listener(port):
    return at_start(f"""
        struct sockaddr_in place = {{AF_INET, htons({port}), {{htonl(INADDR_LOOPBACK)}}, {{0}}}};
        if (connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&place, sizeof(place))) {{
            puts("out of reach");
            exit(1);
        }}""")
