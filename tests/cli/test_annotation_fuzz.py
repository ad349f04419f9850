"""Damaged annotation files may raise nothing but `augcfg.Error`. AUGCFG_FUZZ_CASES raises the number of cases."""

import copy
import json
import os
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import augcfg
from augcfg._cli.annotations import AnnotationOptions
from augcfg._cli.inputs import Input
from augcfg._cli.results import apply

CASES = int(os.environ.get("AUGCFG_FUZZ_CASES", "400"))
ITEM = Input(Path("a.png"), "a.png", "image")
CONFIG = augcfg.load({"steps": [{"op": "flip"}, {"op": "crop", "crop": [3, 4]}]})
WORDS = (
    "0",
    "1",
    "-1",
    "0.5",
    "1e308",
    "1e-320",
    "nan",
    "inf",
    "",
    "\n",
    "\r",
    "\0",
    "x",
    "\u0663",
    "1_0",
    "9" * 5000,
    "2.5",
)
VALUES = (
    *(None, True, 0, -1, 1, 2, 0.5, 1e308, -1e9, 10**30, 10**400, float("nan"), float("inf")),
    *(
        "",
        "1",
        "a.png",
        "../a.png",
        "\ud800",
        "\0",
        "left",
        [],
        {},
        [[]],
        [1, 2, 3],
        [1, 1, 2, 2],
        ["left", "right"],
        {"id": 1},
    ),
)
COCO = {
    "images": [{"id": 1, "file_name": "a.png", "width": 6, "height": 4}, {"id": 2, "file_name": "b.png"}],
    "annotations": [
        {"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 1, 3, 2], "keypoints": [2, 2, 2, 3, 1, 1]},
        {"id": 2, "image_id": 1, "category_id": 2, "bbox": [0, 0, 6, 4], "segmentation": [[0, 0, 1, 1, 0, 1]]},
        {"id": 3, "image_id": 1, "caption": "text"},
    ],
    "categories": [{"id": 1, "name": "one", "keypoints": ["left_eye", "right_eye"]}, {"id": 2, "name": "two"}],
}


def damaged_bytes(rng, text):
    data = bytearray(text.encode())
    if rng.random() < 0.2:
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 9, len(data)])] = rng.choice([rng.randbytes(rng.randrange(3)), b"[" * 5000])
    return bytes(data)


def yolo_case(rng):
    pose = rng.choice([None, 2])
    tail = rng.choice([" 0.5 0.5 2 0.1 0.1 0", " 0.5 0.5 0 0"] if pose else ["", " 0.9"])
    words = f"0 0.5 0.5 0.4 0.4{tail} \n 1 0.2 0.3 0.1 0.9{tail}".split(" ")
    for _ in range(rng.randrange(3)):
        at = rng.randrange(len(words))
        words[at : at + rng.randrange(2)] = [rng.choice(WORDS)]
    return damaged_bytes(rng, " ".join(words)), AnnotationOptions(yolo=Path("labels"), pose=pose)


def coco_case(rng):
    document = copy.deepcopy(COCO)
    for _ in range(rng.randrange(1, 4)):
        holder = document
        while True:
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (isinstance(holder[key], list | dict) and holder[key]) or rng.random() < 0.2:
                break
            holder = holder[key]
        if rng.random() < 0.25 and len(holder) > 1:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(rng.choice(VALUES))
    return damaged_bytes(rng, json.dumps(document)), AnnotationOptions(coco=Path("labels"))


def carry(options, drop):
    """From the file to the bytes that a run would write."""
    (dataset,) = options.datasets([ITEM])
    dataset.refuse_stale(drop)
    plan = augcfg.compile(dataset.adapt(CONFIG), backend="reference", seed=0)
    annotation = dataset.annotation_of(ITEM)
    targets = {"image": np.zeros((4, 6, 3), np.uint8)} | annotation.targets((4, 6))
    assert len(list(map(dataset.caption, targets["labels"]))) == len(targets["boxes"])
    result = apply(plan, targets, 0, 0)
    (data,) = (annotation.files(result, "a") | dataset.shared_files([annotation.entry(result, "a.png")])).values()
    return data


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", [yolo_case, coco_case])
def test_a_damaged_file_is_refused_or_carried_to_one_that_reads_again(cli, case):
    verdicts = Counter()
    for seed in range(CASES):
        rng = random.Random(seed)
        data, options = case(rng)
        cli.write("labels", data)
        try:
            written = carry(options, drop=rng.random() < 0.9)
        except augcfg.Error:
            verdicts["refused"] += 1
            continue
        except Exception as error:
            error.add_note(f"case {seed}: {data[:2000]!r}")
            raise
        verdicts["carried"] += 1
        cli.write("labels", written)
        (dataset,) = options.datasets([ITEM])
        boxes = dataset.annotation_of(ITEM).targets((3, 4))["boxes"]
        assert ((boxes > -0.01) & (boxes < [4.01, 3.01] * 2)).all(), f"case {seed}"
    assert min(verdicts["refused"], verdicts["carried"]) > CASES / 10
