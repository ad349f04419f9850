"""Writes saved/RELEASE.jsonl: pipelines as a 1.x release saves them, each with statistics of its results.

Run it as `python -m tests.importer.save_with_old_release` where that release of Albumentations is installed.
"""

import json
import random
import tempfile
from pathlib import Path

import albumentations as A
import numpy as np

from tests.importer.measures import summary


def cases():
    def marks():
        return [A.InvertImg(p=0.6), A.VerticalFlip(p=0.2), A.Transpose(p=0.2)]

    yield A.RandomResizedCrop(height=32, width=40, scale=(0.3, 1))
    yield A.SmallestMaxSize([37, 41])
    yield A.RandomScale(0.4, p=1)
    yield A.PadIfNeeded(70, 81)
    yield A.PadIfNeeded(None, None, 32, 48, border_mode=0, value=(10, 200, 30))
    yield getattr(A, "Flip", A.RandomRotate90)(p=0.9)
    yield A.Rotate((10, 50), p=1)
    yield A.ShiftScaleRotate(scale_limit=0.5, rotate_limit=0, border_mode=0, value=0, p=1)
    yield A.Affine(rotate=(20, 30), translate_px={"x": (3, 9), "y": -4}, mode=1, p=1)
    yield A.Affine(shear={"x": (10, 20), "y": 0}, p=1)
    yield A.Affine(shear={"x": 0, "y": (10, 20)}, p=1)
    yield A.Perspective(p=1)
    yield A.ElasticTransform(alpha=60, sigma=5, alpha_affine=0 if A.__version__ < "1.4.11" else None, p=1)
    if A.__version__ != "1.4.24":  # It always fills with black, and a band of that is a stated difference.
        yield A.GridDistortion(num_steps=4, p=1)
    yield A.OpticalDistortion(0.5, p=1)
    yield A.RGBShift(40, 10, 0, p=1)
    yield A.RandomGamma((50, 150), p=1)
    yield A.Solarize(threshold=(100, 180), p=1)
    yield A.Blur(9, p=1)
    yield A.GaussianBlur((3, 11), p=1)
    yield A.MotionBlur((7, 11), p=1)
    yield A.GaussNoise(var_limit=(0, 200), mean=4, p=1)
    yield A.MultiplicativeNoise((0.6, 1.2), p=1)
    yield A.CoarseDropout(max_holes=6, max_height=12, max_width=9, min_holes=2, min_height=3, fill_value=255, p=1)
    yield A.CoarseDropout(max_holes=3, max_height=0.4, max_width=0.3, min_height=0.1, min_width=0.1, p=1)
    yield A.GridDropout(holes_number_x=4, holes_number_y=2, random_offset=False, p=1)
    yield A.Downscale(scale_min=0.4, scale_max=0.7, interpolation=1, p=1)
    yield A.ImageCompression(quality_lower=30, quality_upper=60, p=1)
    yield A.SomeOf(marks(), 2, replace=True)
    yield A.Sequential([A.InvertImg(p=1)], p=0.3)
    yield A.OneOf([A.Sequential(marks()), A.NoOp()], p=1)
    yield A.Compose([A.VerticalFlip(p=1), A.InvertImg(always_apply=True)], p=0.4)


def record(transform):
    pipeline, path = A.Compose([transform]), Path(tempfile.mkdtemp(), "pipeline.json")
    A.save(pipeline, str(path))
    random.seed(0)
    np.random.seed(0)
    if hasattr(pipeline, "set_random_state"):
        pipeline.set_random_state(np.random.default_rng(0), random.Random(0))
    statistics = summary(lambda image, index: pipeline(image=image)["image"], 1000)
    return {"file": json.loads(path.read_text()), "summary": np.round(statistics, 1).tolist()}


if __name__ == "__main__":
    lines = [json.dumps(record(transform), separators=(",", ":")) + "\n" for transform in cases()]
    Path(__file__).with_name("saved").joinpath(f"{A.__version__}.jsonl").write_text("".join(lines))
