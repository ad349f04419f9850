"""Times contenders in alternation, each in a process of its own on one thread."""

import json
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parent.parent
QUIET = {
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "ALBUMENTATIONS_NO_TELEMETRY": "1",
    "ALBUMENTATIONS_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "OPJ_NUM_THREADS": "0",
}


def export(commit, folder):
    """Writes that commit's augcfg into a new folder, from which it can be imported."""
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", commit, "augcfg", "presets"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


@dataclass
class Library:
    name: str
    module: str
    python: str = sys.executable
    tree: Path = ROOT
    """The folder that `augcfg` is imported from."""


@dataclass
class Worker:
    library: Library
    process: subprocess.Popen
    version: str = field(init=False)

    def __post_init__(self):
        self.version = self.ask("version")

    def ask(self, *request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise SystemExit(f"{self.library.name} failed at {request}")
        return json.loads(answer)


class Race(ExitStack):
    """`inputs` is the folder that `inputs.prepare` filled."""

    def __init__(self, libraries, inputs):
        super().__init__()
        self.workers = []
        for library in libraries:
            command = library.python, "-P", "-m", "benchmarks.worker", library.module, str(inputs)
            environment = os.environ | QUIET | {"PYTHONPATH": f"{library.tree}{os.pathsep}{ROOT}"}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = self.enter_context(subprocess.Popen(command, cwd=ROOT, env=environment, **pipes))
            self.workers.append(Worker(library, process))

    def versions(self):
        return {worker.library.name: worker.version for worker in self.workers}

    def time(self, case, rounds, average=statistics.median):
        """Seconds a sample, by library and variant."""
        entries = [(worker, variant) for worker in self.workers for variant in worker.ask("start", case)]
        times = [[worker.ask("round", variant) for worker, variant in entries] for _ in range(rounds + 1)][1:]
        return {
            (worker.library.name, variant): average(column)
            for (worker, variant), column in zip(entries, zip(*times, strict=True), strict=True)
        }
