"""How augcfg's time and memory scale: with threads, with the job, and over many calls.

Each probe runs in a fresh process. Memory is read from /proc, so this suite needs Linux.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import augcfg
from benchmarks.race import QUIET, ROOT
from benchmarks.report import ms, table

WORKLOADS = Path(__file__).parent / "workloads"
TURN = {"op": "affine", "angle": {"uniform": [-15, 15], "per": "frame"}}
JITTER = {"op": "color_jitter", "contrast_factor": 1.2, "hue_degrees": 10}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cost(warm_up, work, repeats=7):
    """Median seconds, and peak megabytes over the warmed-up process."""
    warm_up()
    Path("/proc/self/clear_refs").write_text("5")
    idle = megabytes("VmRSS")
    return statistics.median(seconds(work) for _ in range(repeats)), megabytes("VmHWM") - idle


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def probe_threads(workload, photos):
    plan, files = augcfg.compile(WORKLOADS / f"{workload}.yaml"), sorted(Path(photos).glob("*.jpg"))
    images = [path.read_bytes() if workload == "classify" else np.array(Image.open(path)) for path in files]
    targets = {"image": (images * 8)[: 128 if workload == "classify" else 64]}
    if workload == "segment":
        targets["mask"] = [image[..., 1] // 32 for image in targets["image"]]
    rounds = [
        [seconds(lambda n=n: plan.batch(**targets, index=range(len(targets["image"])), threads=n)) for n in (1, 2)]
        for _ in range(12)
    ]
    return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]


def probe_growth(what, factor):
    side = round(1000 * factor**0.5) if what == "pixels" else 300
    steps = [TURN, JITTER] * (5 * factor if what == "steps" else 1)
    targets = {"video": noise(8 * factor, side, side, 3)} if what == "frames" else {"image": noise(side, side, 3)}
    if what == "boxes":
        corners = np.random.default_rng(0).uniform(0, 250, (2000 * factor, 2))
        targets["boxes"] = np.hstack([corners, corners + 40])
    plan = augcfg.compile({"steps": steps})
    return cost(lambda: plan(image=noise(64, 64, 3), boxes=[[1, 1, 9, 9]]), lambda: plan(**targets))


def probe_files(count):
    import resource

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").mkdir()
        for i in range(count):
            Image.fromarray(noise(256, 256, 3)).save(Path(folder, "in", f"{i}.jpg"))
        command = sys.executable, "-m", "augcfg", "run", WORKLOADS / "tile.yaml", f"{folder}/in", "-o", f"{folder}/out"
        taken = seconds(
            lambda: subprocess.run([*command, "--set", "steps.0.size=[200,200]"], check=True, capture_output=True)
        )
    return taken, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024


def probe_calls():
    """Half of them have boxes, and so are planned in Python."""
    plan, marks = augcfg.compile(WORKLOADS / "segment.yaml", overrides=["steps.0.size=[32,32]"]), []
    largest = noise(99, 99, 3)
    for index in range(101_000):
        image = largest[: 48 + index % 47, : 48 + index % 51]
        plan(image=image, mask=image[..., 0], index=index, **({"boxes": [[4, 4, 40, 40]]} if index % 2 else {}))
        if index in (999, 100_999):
            marks.append(megabytes("VmRSS"))
    return marks


def probe_window(path):
    plan = augcfg.compile({"seed": 0, "steps": [{"op": "random_crop", "size": [512, 512]}]})
    corner = augcfg.compile({"steps": [{"op": "crop", "crop": [8, 8]}]})
    small = Path(path).with_name("small.jp2")
    Image.fromarray(noise(16, 16, 3)).save(small)
    return cost(lambda: corner(image=small), lambda: plan(image=path), 31)


def probe(name, *arguments):
    command = sys.executable, "-m", "benchmarks.scaling", name, json.dumps(arguments)
    return json.loads(
        subprocess.run(command, cwd=ROOT, env=os.environ | QUIET, check=True, stdout=subprocess.PIPE).stdout
    )


def enlarged(mosaic):
    """A 16,384² codestream that holds each of the mosaic's coded tiles sixteen times."""
    stream = Path(mosaic).read_bytes().partition(b"jp2c")[2]
    head, at, tiles = bytearray(stream[: stream.index(b"\xff\x90\0\x0a")]), stream.index(b"\xff\x90\0\x0a"), []
    head[8:16] = (16384).to_bytes(4) * 2
    while stream[at : at + 2] == b"\xff\x90":
        tiles.append(stream[at : at + int.from_bytes(stream[at + 6 : at + 10])])
        at += len(tiles[-1])
    parts = (tile[:4] + i.to_bytes(2) + tile[6:] for i in range(1024) for tile in [tiles[i // 32 % 8 * 8 + i % 8]])
    path = Path(mosaic).with_name("large.j2k")
    path.write_bytes(b"".join([head, *parts, b"\xff\xd9"]))
    return str(path)


def scaling(run):
    photos, rows, growth = run.inputs.paths[0].parent, [], []
    for workload in "classify", "segment":
        one, two = probe("threads", workload, str(photos.resolve()))
        rows.append((f"a `{workload}` batch on two threads, over one", f"{one / two:.2f}×"))
    validate = partial(subprocess.run, [sys.executable, "-m", "augcfg", "validate", "imagenet_train"], cwd=ROOT)
    taken = statistics.median(seconds(partial(validate, check=True, capture_output=True)) for _ in range(5))
    rows.append(("`augcfg validate imagenet_train`, from process start", f"{taken:.1f} s"))
    rows.append(("resident memory after 1,000 calls, and 100,000 more", "{:.1f} MB, {:.1f} MB".format(*probe("calls"))))
    (mosaic,) = run.inputs.mosaic()
    for side, path in ("4096", mosaic), ("16,384", enlarged(mosaic)):
        taken, memory = probe("window", path)
        rows.append(
            (
                f"a 512² window of a tiled {side}² JPEG 2000 file: time, memory over idle",
                f"{ms(taken)} ms, {memory:.0f} MB",
            )
        )
    for what in "pixels", "frames", "boxes", "steps", "files":
        small, large = (probe("files", 200 * n) if what == "files" else probe("growth", what, n) for n in (1, 10))
        growth.append(
            (
                what,
                f"{ms(small[0])} → {ms(large[0])}",
                f"{large[0] / small[0]:.1f}×",
                f"{small[1]:.0f} → {large[1]:.0f}",
            )
        )
    return table(("measure", "result"), rows) + "\n\n" + table(("ten times the", "ms", "time", "peak MB"), growth)


if __name__ == "__main__":
    print(json.dumps(globals()[f"probe_{sys.argv[1]}"](*json.loads(sys.argv[2]))))
