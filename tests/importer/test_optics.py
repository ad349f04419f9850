"""Lens faults, shaped blurs, morphology, meshes and shuffles, imported and run beside the originals."""

import random

import numpy as np
import pytest

from augcfg import ConfigError
from tests.importer.measures import assert_alike, picture, summary

A = pytest.importorskip("albumentations")
pytestmark = pytest.mark.filterwarnings("ignore:This augmenter is very slow")


def fixed(value):
    return value, value


def title(value):
    return type(value).__name__


def saved(release, name, **arguments):
    transform = {"__class_fullname__": name, "p": 1, **arguments}
    return {"__version__": release, "transform": {"__class_fullname__": "Compose", "p": 1, "transforms": [transform]}}


@pytest.mark.parametrize(
    ("levels", "transform"),
    [
        (3, A.ChromaticAberration(fixed(0.1), fixed(0.2), p=1)),
        (6, A.ChromaticAberration(fixed(-0.2), fixed(0.1), "red_blue", p=1)),
        (10, A.ZoomBlur(fixed(1.6), fixed(0.25), p=1)),
        (1, A.AdvancedBlur(fixed(9), fixed(3), fixed(1), fixed(30), (0.9999, 1.0001), fixed(1), p=1)),
        (1, A.RingingOvershoot(fixed(11), fixed(0.9), p=1)),
        (0, A.Morphological(p=1)),
        (0, A.Morphological((8, 5), "erosion", p=1)),
        (0, A.Morphological(7, p=1)),
        (0, A.Morphological((7, 1), p=1)),
    ],
    ids=title,
)
def test_fixed_values_give_the_same_pixels(levels, transform, compiled):
    ours, theirs = compiled(A.Compose([transform]))(image=picture())["image"], transform(image=picture())["image"]
    np.testing.assert_allclose(ours.astype(int), theirs, rtol=0, atol=levels)


@pytest.mark.parametrize(
    "transform",
    [
        A.ChromaticAberration(0.5, 0.9, "random", p=1),
        A.ChromaticAberration((-0.1, 0.6), mode="red_blue", p=1),
        A.ZoomBlur((1.1, 2), (0.02, 0.2), p=1),
        A.GlassBlur(p=1),
        A.GlassBlur(1.5, 2, 3, p=1),
        A.AdvancedBlur((5, 11), (1, 4), (0.2, 2), (10, 40), noise_limit=(0.2, 1.8), p=1),
        A.RingingOvershoot(p=1),
        A.RandomGridShuffle((2, 4), p=1),
    ],
    ids=title,
)
def test_random_values_give_the_same_distribution(transform, compiled):
    pipeline = A.Compose([transform])
    pipeline.set_random_state(np.random.default_rng(0), random.Random(0))
    plan = compiled(pipeline)
    ours = summary(lambda image, index: plan(image=image, index=index)["image"])
    assert_alike(
        ours, summary(lambda image, _: pipeline(image=image)["image"]), slack=2 if "Glass" in title(transform) else 1
    )


def spread(call, draws=100):
    """The root mean square of the moves across, in widths."""
    places = np.dstack([np.mgrid[:60, :90][1] / 90, np.ones((60, 90)), np.ones((60, 90))]).astype(np.float32)
    outs = np.array([call(places, index) for index in range(draws)])
    return np.sqrt(np.mean((outs - places)[..., 0][outs[..., 1] > 0.999] ** 2))


def test_a_grid_moves_pixels_about_as_far(compiled):
    pipeline = A.Compose([A.GridElasticDeform((4, 6), 4)], seed=0)
    plan = compiled(pipeline)
    ours = spread(lambda image, index: plan(image=image, index=index)["image"])
    assert 0.6 < ours / spread(lambda image, _: pipeline(image=image)["image"]) < 1.2


@pytest.mark.parametrize(
    ("file", "measured"),
    [
        (saved("1.3.1", "PiecewiseAffine", scale=[0.04, 0.04], mode="constant"), 0.0265),
        (saved("1.4.24", "ThinPlateSpline", scale_range=[0.3, 0.3]), 0.0238),
    ],
)
def test_meshes_move_pixels_as_far_as_was_measured_under_that_release(file, measured, compiled):
    plan = compiled(file)
    assert spread(lambda image, index: plan(image=image, index=index)["image"]) == pytest.approx(measured, rel=0.1)


def test_meshes_that_the_latest_release_bends_too_far_follow_their_documentation(imported):
    text = imported(A.Compose([A.PiecewiseAffine((2, 3), (3, 5), 6, absolute_scale=True), A.ThinPlateSpline()]))
    assert "whirls" in text
    assert "cells: [{uniform: [2, 4]}, 5]" in text
    assert "displacement: {uniform: [2, 3]}" in text
    assert "several times as far" in text
    assert "scale: {uniform: [0.02, 0.04]}" in text


def test_morphology_says_that_it_leaves_masks_alone(imported):
    assert "Albumentations also filters masks" in imported(A.Compose([A.Morphological()]))


def test_the_spellings_of_old_releases(imported):
    old = {"interpolation": 3, "mask_interpolation": 0, "cval": 0, "cval_mask": 0, "keypoints_threshold": 0.01}
    text = imported(saved("1.3.1", "PiecewiseAffine", scale=[0.04, 0.04], nb_rows=4, nb_cols=4, mode="reflect", **old))
    assert "interpolation: cubic" in text
    assert "out_of_bounds_policy: reflect_101" in text
    assert "whirls" not in text
    text = imported(saved("1.3.1", "AdvancedBlur", sigmaX_limit=[1, 2], sigmaY_limit=[3, 3]))
    assert "sigma: [{uniform: [1, 2]}, 3]" in text


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("AdvancedBlur", {"beta_limit": [2, 3]}, "beta_limit"),
        ("AdvancedBlur", {"noise_limit": [-1, 1]}, "noise_limit"),
        ("RingingOvershoot", {"blur_limit": [99, 99]}, "radius"),
        ("GridElasticDeform", {"magnitude": 3}, "num_grid_xy is required"),
        ("RandomGridShuffle", {"grid": [100, 2]}, "cells"),
    ],
)
def test_what_cannot_be_carried_is_refused_by_name(imported, name, arguments, words):
    with pytest.raises(ConfigError, match=words):
        imported(saved("2.0.8", name, **arguments))


def test_a_shuffle_says_that_boxes_are_not_split(imported):
    shuffle = [A.RandomGridShuffle(p=1)]
    assert "encloses all its pieces" in imported(A.Compose(shuffle, bbox_params=A.BboxParams("coco")))
    assert "encloses" not in imported(A.Compose(shuffle))
