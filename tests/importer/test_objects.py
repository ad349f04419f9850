"""The transforms that take a box of their own, or put holes on objects, beside Albumentations'."""

import random

import numpy as np
import pytest

from tests.importer.measures import assert_alike, picture, summary

A = pytest.importorskip("albumentations")
BOXES = np.array([[4.0, 6, 30, 40], [34, 4, 60, 20], [36, 24, 62, 46]])
MASK = np.zeros((48, 64), np.uint8)
MASK[4:24, 4:24], MASK[24:30, 24:30], MASK[30:46, 40:60], MASK[2:20, 44:64] = 1, 1, 2, 3


def seeded(*arguments):
    pipeline = A.Compose(*arguments)
    pipeline.set_random_state(np.random.default_rng(0), random.Random(0))
    return pipeline


def test_a_crop_near_a_box_takes_it_from_the_calls_args(compiled, imported):
    pipeline, box = seeded([A.RandomCropNearBBox((0.1, 0.4), "face")]), [10, 8, 50, 38]
    plan = compiled(pipeline)
    assert "args={'face': box}" in imported(pipeline)
    assert_alike(
        summary(lambda image, index: plan(image=image, args={"face": box}, index=index)["image"]),
        summary(lambda image, index: pipeline(image=image, face=box)["image"]),
    )


@pytest.mark.parametrize("objects", [{"mask_indices": [1, 3]}, {"bbox_labels": ["cat", "ant"]}])
def test_holes_fall_on_the_same_objects(objects, compiled):
    holes = A.ConstrainedCoarseDropout((1, 3), (0.2, 0.6), (0.3, 0.4), 255, 9, 1, **objects)
    pipeline = seeded([holes], A.BboxParams("pascal_voc", ["kinds"]))
    plan, shared = compiled(pipeline), {"mask": MASK, "kinds": ["cat", "dog", "ant"]}
    ours = [plan(image=picture(), boxes=BOXES, index=index, **shared) for index in range(200)]
    theirs = [pipeline(image=picture(), bboxes=BOXES, **shared) for _ in range(200)]
    assert_alike(*[summary(lambda image, index, each=each: each[index]["image"]) for each in (ours, theirs)])
    chances = [np.mean([out["mask"] == 9 for out in each], 0) for each in (ours, theirs)]
    assert np.corrcoef(np.reshape(chances, (2, -1)))[0, 1] > 0.95


def test_holes_with_no_objects_named_are_left_out_with_a_note(imported):
    assert "makes no holes" in imported(A.Compose([A.ConstrainedCoarseDropout()]))
