"""The waits before the first image: with kernels cached, at the start of a later epoch, and with none cached."""

import os
import shutil
import statistics
import subprocess
import sys
import time

from benchmarks.race import QUIET, ROOT, export
from benchmarks.report import table

RELEASE = "6554eec"
PRESETS = "imagenet_train", "imagenet_randaugment"
WARM_ROUNDS, COLD_ROUNDS = 9, 2

FIRST_IMAGE = """
import sys, augcfg
out = augcfg.compile("imagenet_train", seed=0)(image=sys.argv[1])["image"]
assert out.shape == (3, 224, 224)
"""
ALBUMENTATIONS = """
import sys
sys.modules["torch"] = None  # Albumentations imports it if it is installed, which would take it longer.
import albumentations as A, cv2
steps = A.Compose([A.RandomResizedCrop((224, 224)), A.HorizontalFlip(), A.Normalize()])
out = steps(image=cv2.cvtColor(cv2.imread(sys.argv[1]), cv2.COLOR_BGR2RGB))["image"]
assert out.shape == (224, 224, 3)
"""
LATER_EPOCHS = """
import statistics, sys, time, augcfg, augcfg.torch, torch
dataset = augcfg.torch.AugmentedDataset(sys.argv[1:], augcfg.compile("imagenet_train", seed=0))
loader, waits = torch.utils.data.DataLoader(dataset, num_workers=2), []
for epoch in range(10):
    start = time.perf_counter()
    waits.append([time.perf_counter() - start for _ in loader][0])
print(statistics.median(waits[1:]))
"""
SAMPLES = """
import sys, augcfg
plan, files = augcfg.compile(sys.argv[1], seed=0), sys.argv[2:]
for index in range(200):
    assert plan(image=files[index % len(files)], index=index)["image"].shape == (3, 224, 224)
"""


def python(code, arguments, cache, tree=ROOT):
    """Runs a fresh process, and returns its seconds, its CPU seconds and what it printed."""
    environment = os.environ | QUIET | {"PYTHONPATH": str(tree), "NUMBA_CACHE_DIR": str(cache)}
    start, used = time.perf_counter(), os.times()
    done = subprocess.run([sys.executable, "-P", "-c", code, *arguments], env=environment, capture_output=True)
    if done.returncode:
        raise SystemExit(done.stderr.decode())
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(used[2:4]), done.stdout


def cold_cpu_seconds(preset, photos, cache, tree):
    shutil.rmtree(cache, ignore_errors=True)
    return python(SAMPLES, [preset, *photos], cache, tree)[1]


def row(measure, ours, other, theirs, target):
    return measure, f"{ours:.2f}", other, f"{theirs:.2f}", f"**{ours / theirs:.2f}**", target


def startup(run):
    commit, cache, photos = run.against or RELEASE, run.inputs.folder / "kernels", list(map(str, run.inputs.paths))
    trees = ROOT, export(commit, run.inputs.folder / "startup")
    for tree in trees:  # An installed package has its bytecode.
        subprocess.run([sys.executable, "-m", "compileall", "-q", tree / "augcfg"], check=True)
    later_epoch = float(python(LATER_EPOCHS, photos, cache)[2])
    rounds = [
        [python(code, photos[:1], cache)[0] for code in (FIRST_IMAGE, ALBUMENTATIONS)] for _ in range(WARM_ROUNDS + 1)
    ]
    warm, peer = map(statistics.median, zip(*rounds[1:], strict=True))
    rows = [
        row("warm start, to the first image", warm, "Albumentations", peer, "at most 1"),
        row("a later epoch, to its first image", later_epoch, "a warm start", warm, "under 0.5"),
    ]
    for preset in PRESETS:
        rounds = [[cold_cpu_seconds(preset, photos, cache, tree) for tree in trees] for _ in range(COLD_ROUNDS)]
        now, then = map(min, zip(*rounds, strict=True))
        rows.append(row(f"cold start, CPU time for 200 `{preset}` samples", now, commit, then, "at most 0.5"))
    return table(("measure", "seconds", "beside", "its seconds", "ratio", "target"), rows)
