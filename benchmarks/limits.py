"""How soon each limit refuses, in a fresh process under a 2 GB cap on memory: `python -m benchmarks.limits`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import augcfg
from benchmarks.limit_cases import CASES
from benchmarks.race import QUIET, ROOT
from benchmarks.report import table

CAP = 2 * 10**9


def cap_memory():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))


def seconds_to_refuse(name):
    """From the call, once its input is made."""
    case, words = CASES[name]
    with tempfile.TemporaryDirectory() as folder:
        call = case(Path(folder))
        start = time.perf_counter()
        try:
            call()
        except augcfg.Error as error:
            if words not in str(error):
                raise
            return time.perf_counter() - start
    raise AssertionError(f"{name} was not refused")


def capped(*arguments):
    options = {"cwd": ROOT, "env": os.environ | QUIET, "preexec_fn": cap_memory, "timeout": 60}
    return subprocess.run([sys.executable, "-m", *arguments], check=True, stdout=subprocess.PIPE, **options).stdout


def refusals():
    return {name: float(capped("benchmarks.limits", name)) for name in CASES}


def limits(run):
    taken, rows = refusals(), []
    for words in dict.fromkeys(words for _, words in CASES.values()):
        names = [name for name in CASES if CASES[name][1] == words]
        slowest = max(names, key=taken.get)
        rows.append((words, len(names), slowest.removeprefix(f"{words}: "), f"{taken[slowest]:.2f}"))
    return table(("the refusal says", "cases", "the slowest", "its seconds"), rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(seconds_to_refuse(sys.argv[1]))
    else:
        print(table(("case", "seconds"), [(name, f"{seconds:.3f}") for name, seconds in refusals().items()]))
