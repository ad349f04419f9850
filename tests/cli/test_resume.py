import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from augcfg._cli.run import journal, stopping, tasks

RANDOM = {"op": "affine", "angle": {"uniform": [-90, 90]}}
RUN = "run", "config.json", "in", "-o", "out"


@pytest.fixture(autouse=True)
def _three_pictures(cli):
    for name in "abc":
        cli.picture(f"in/{name}.bmp")
    cli.config(RANDOM)


@pytest.fixture
def made(monkeypatch):
    """The names of the inputs that were really worked on."""
    names, make = [], tasks._make_files
    monkeypatch.setattr(tasks, "_make_files", lambda *given: names.append(given[1].input.name) or make(*given))
    return names


def test_only_what_is_missing_is_done_again_with_the_seed_that_was_drawn(cli, made):
    cli(*RUN)
    first = cli.files()
    Path("out/b.bmp").unlink()
    cli.write("out/.augcfg-partial-left-by-a-crash", "half")
    with Path("out/.augcfg-journal").open("a") as file:
        file.write('["torn", ["ab')
    made.clear()
    assert "Kept 2 outputs" in cli(*RUN).stdout
    assert made == ["b.bmp"]
    assert cli.files() == first


@pytest.mark.parametrize("change", [("--seed", 2), ("--seed", 1, "--set", "fuse=false"), ()])
def test_outputs_of_another_seed_or_config_are_not_taken_for_done(cli, made, change):
    cli(*RUN, "--seed", 1)
    cli(*RUN, *change)
    assert len(made) == 6


@pytest.mark.parametrize("largest", [0, 10**6])
def test_a_changed_input_or_output_is_not_taken_for_done(cli, made, monkeypatch, largest):
    monkeypatch.setattr(tasks, "_LARGEST_CHECKSUMMED", largest)
    cli(*RUN)
    dated = Path("in/a.bmp").stat()
    cli.picture("in/a.bmp")
    os.utime("in/a.bmp", ns=(dated.st_atime_ns, dated.st_mtime_ns))
    cli.picture("out/c.bmp")
    made.clear()
    cli(*RUN)
    assert sorted(made) == ["a.bmp", "c.bmp"]


def test_changed_labels_are_not_taken_for_done(cli, made):
    cli.write("labels/a.txt", "0 0.5 0.5 0.2 0.2")
    cli(*RUN, "--yolo", "labels")
    cli.write("labels/b.txt", "0 0.5 0.5 0.2 0.2")
    made.clear()
    cli(*RUN, "--yolo", "labels")
    assert made == ["b.bmp"]


def test_a_full_disk_ends_the_run_with_no_partial_file(cli, monkeypatch):
    for name in "abc":
        cli.picture(f"masks/{name}.png", np.zeros((40, 60), np.uint8))
    write, room = Path.write_bytes, [10_000]

    def write_until_full(path, data):
        write(path, data[: max(room[0], 0)])
        room[0] -= len(data)
        if room[0] < 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_until_full)
        assert "No space left" in cli(*RUN, "--masks", "masks", "--workers", 1, status=1).stderr
    assert list(cli.files()) == ["images/a.bmp", "masks/a.png"]
    cli(*RUN, "--masks", "masks")
    assert len(cli.files()) == 6


def test_a_write_that_really_fails_leaves_no_part_of_its_file(cli):
    resource = pytest.importorskip("resource")
    cli.picture("in/b.bmp", np.zeros((400, 600, 3), np.uint8))
    arguments, limits = (*RUN, "--backend", "reference"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        assert "File too large" in cli(*arguments, status=1).stderr
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(cli.files()) == ["a.bmp", "c.bmp"]
    assert "Kept 2 outputs" in cli(*arguments).stdout
    assert len(cli.files()) == 3


@pytest.mark.parametrize(
    ("number", "before", "status"),
    [(signal.SIGTERM, signal.SIG_DFL, 130), (signal.SIGHUP, signal.SIG_DFL, 130), (signal.SIGHUP, signal.SIG_IGN, 0)],
)
def test_a_signal_stops_the_run_cleanly_unless_it_was_being_ignored(cli, monkeypatch, number, before, status):
    monkeypatch.setattr(journal.Journal, "add", lambda *_: signal.raise_signal(number))
    handler = signal.signal(number, before)
    try:
        cli(*RUN, status=status)
        assert signal.getsignal(number) == before
    finally:
        signal.signal(number, handler)
    assert not [name for name in cli.files() if name.startswith(".")]


def test_workers_start_deaf_to_the_terminal():
    with stopping.starting_processes():
        child = subprocess.run(
            [sys.executable, "-Sc", "from signal import *; raise_signal(SIGHUP); raise_signal(SIGINT)"], check=False
        )
    assert child.returncode == 0
    assert not {signal.SIGINT, signal.SIGHUP} & signal.pthread_sigmask(signal.SIG_BLOCK, [])


def test_a_signal_waits_until_a_worker_has_started():
    started = []

    def start():
        with stopping.stopping_once(), stopping.starting_processes():
            signal.raise_signal(signal.SIGTERM)
            started.append(True)

    with pytest.raises(KeyboardInterrupt):
        start()
    assert started


def test_two_runs_cannot_share_a_folder(cli):
    with FileLock(cli.write("out/.augcfg-lock", "")):
        assert "another run" in cli(*RUN, status=1).stderr


@pytest.mark.parametrize(("number", "threshold"), [(signal.SIGINT, 10**9), (signal.SIGINT, 1), (signal.SIGKILL, 1)])
def test_an_interrupted_run_leaves_whole_files_and_resumes(cli, number, threshold):
    arguments = *RUN, "--copies", 12, "--workers", 2, "--backend", "reference"
    # The report of the fifth file waits for the signal, so the run cannot end first.
    prelude = (
        "import time, tqdm; from augcfg._cli.run import engines\n"
        f"engines.TASKS_WORTH_PROCESSES = {threshold}; calls = iter(range(999))\n"
        "tqdm.tqdm.update = lambda bar: next(calls) == 4 and (open('waiting', 'w').close() or time.sleep(300))"
    )
    process = cli.start(*arguments, prelude=prelude, start_new_session=True)
    while not Path("waiting").exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    # A terminal sends Ctrl-C to the workers too. After a kill, the pipes close only if the workers end by themselves.
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    _, said = process.communicate(timeout=120)
    early = {name: data for name, data in cli.files().items() if number == signal.SIGINT or name[0] != "."}
    if number == signal.SIGINT:
        assert process.returncode == 130
        assert "resumes" in said
        assert "Traceback" not in said
    assert 5 <= len(early) < 36
    assert "Kept 5 outputs" in cli(*arguments).stdout
    assert len(cli.files()) == 36
    assert early.items() <= cli.files().items()
