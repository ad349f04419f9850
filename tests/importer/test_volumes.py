"""The 3-D transforms, and the 2-D ones in a pipeline for volumes, beside Albumentations'."""

import random
import warnings

import numpy as np
import pytest

import augcfg
from tests.importer.measures import picture
from tests.importer.test_transforms import FIXED, RANDOM, title

A = pytest.importorskip("albumentations")
VOLUME = np.random.default_rng(0).integers(1, 255, (4, 7, 10, 2), np.uint8)
MASK = np.arange(1, 281, dtype=np.int32).reshape(4, 7, 10)
POINTS = np.array([[5.0, 3, 2], [4, 2, 1]])


def seeded(*transforms):
    pipeline = A.Compose(list(transforms), keypoint_params=A.KeypointParams("xyz", remove_invisible=False))
    pipeline.set_random_state(np.random.default_rng(0), random.Random(0))
    return pipeline


@pytest.mark.parametrize(
    ("outcomes", "transform"),
    [
        (1, A.CenterCrop3D((3, 4, 5))),
        (1, A.CenterCrop3D((7, 4, 13), True, 9, 8)),
        (1, A.Pad3D(2, 9, 8)),
        (1, A.Pad3D((1, 2, 3))),
        (1, A.Pad3D((1, 2, 3, 4, 5, 6))),
        (1, A.PadIfNeeded3D((7, 1, 13), fill=3)),
        (1, A.PadIfNeeded3D(None, (3, 4, 5))),
        (1, A.PadIfNeeded3D((7, 1, 13), (3, 4, 5))),
        (12, A.RandomCrop3D((3, 5, 9))),
        (12, A.RandomCrop3D((5, 5, 11), True, 9, 8)),
        (48, A.CubicSymmetry()),
    ],
    ids=title,
)
def test_the_same_outcomes_occur_and_keypoints_stay_on_their_voxels(outcomes, transform, compiled):
    pipeline, given = seeded(transform), {"volume": VOLUME, "mask3d": MASK, "keypoints": POINTS}
    plan, draws = compiled(pipeline), range(1 + 8 * (outcomes - 1))
    ours, theirs = [plan(index=index, **given) for index in draws], [pipeline(**given) for _ in draws]
    found = [
        {(out["volume"].shape, out["volume"].tobytes(), out["mask3d"].tobytes()) for out in each}
        for each in (ours, theirs)
    ]
    assert found[0] == found[1]
    assert len(found[0]) == outcomes
    for out in ours:
        assert out["mask3d"][*out["keypoints"].astype(int).T[::-1]].tolist() == MASK[[2, 1], [3, 2], [5, 4]].tolist()


def test_holes_have_the_same_sizes(compiled):
    pipeline = A.Compose([A.CoarseDropout3D((1, 1), (0.1, 0.4), (0.3, 0.5), (0.01, 0.01), 255, 0, p=1)], seed=0)
    plan = compiled(pipeline)

    def size(out):
        return tuple(np.ptp(np.argwhere(out["volume"][..., 0] == 255), axis=0) + 1)

    ours = [plan(volume=VOLUME, mask3d=MASK, index=index) for index in range(60)]
    assert set(map(size, ours)) == {size(pipeline(volume=VOLUME)) for _ in range(60)}
    np.testing.assert_array_equal(ours[0]["mask3d"] == 0, ours[0]["volume"][..., 0] == 255)


def test_padding_at_a_random_place_gives_the_size_asked_for(compiled):
    plan = compiled(A.Compose([A.PadIfNeeded3D((5, 1, 12), position="random")]))
    masks = [plan(volume=VOLUME, mask3d=MASK, index=index)["mask3d"] for index in range(50)]
    assert {mask.shape for mask in masks} == {(5, 7, 12)}
    assert len({mask.tobytes() for mask in masks}) == 6


def test_to_tensor_and_further_volumes(compiled):
    pytest.importorskip("torch")
    others = {"second": "volume", "organs": "mask3d"}
    pipeline = A.Compose([A.CenterCrop3D((3, 4, 5)), A.ToTensor3D()], additional_targets=others)
    given = {"volume": VOLUME[..., 0], "second": VOLUME, "mask3d": VOLUME // 9, "organs": MASK}
    ours, theirs = compiled(pipeline)(**given), pipeline(**given)
    ours["organs"] = ours["organs"][None]
    for name in given:
        np.testing.assert_array_equal(ours[name], theirs[name].numpy(), strict=True)


FLAT = [each for each in [transform for _, transform in FIXED] + RANDOM if not isinstance(each, A.BaseCompose)]
WEATHER = A.RandomFog, A.RandomGravel, A.RandomRain, A.RandomShadow, A.RandomSnow, A.RandomSunFlare, A.Spatter
FLAT += [kind(p=1) for kind in (*WEATHER, A.AdditiveNoise, A.HEStain, A.Illumination, A.PlanckianJitter)]
FLAT += A.RandomToneCurve(p=1), A.FancyPCA(p=1), A.PlasmaBrightnessContrast(p=1), A.Normalize(normalization="image")
OPTICS = A.AdvancedBlur, A.ChromaticAberration, A.Morphological, A.RingingOvershoot, A.ZoomBlur, A.GlassBlur
FLAT += [kind(p=1) for kind in (*OPTICS, A.RandomGridShuffle, A.ThinPlateSpline, A.PiecewiseAffine)]
CARRIED = "Affine", "Blur", "CoarseDropout", "GaussianBlur", "MedianBlur", "Pad", "Resize", "Rotate", "ShiftScaleRotate"


@pytest.mark.parametrize("transform", FLAT, ids=title)
def test_a_flat_transform_works_on_each_slice_or_says_that_it_does_not(transform, imported, compiled):
    """A clip's frames are each treated as an image, which the other tests compare with Albumentations."""
    pipeline = A.Compose([A.Pad3D(0), transform])
    try:
        text = imported(pipeline)
    except augcfg.ConfigError as error:
        assert "works on each slice" in str(error)  # noqa: PT017
        assert title(transform) not in CARRIED or getattr(transform, "keep_ratio", False)
        return
    if "whole volume" in text or "noise of its own" in text:
        return
    image = picture()
    volume, plan = np.stack([image, image[::-1] // 2, 255 - image]), compiled(pipeline)
    repeated = [plan(volume=np.stack([each] * 3), index=1)["volume"] for each in volume]
    out = plan(volume=volume, index=1)["volume"]
    np.testing.assert_array_equal(out, [each[0] for each in repeated])
    if any(transform is each for _, each in FIXED):
        flat = compiled(A.Compose([transform]))(video=volume)["video"]
        np.testing.assert_allclose(out.astype(float), flat, atol=1)


@pytest.mark.parametrize(
    "transform",
    [A.Blur(p=1), A.CoarseDropout(p=1), A.Affine((0.5, 0.5), p=1), A.Pad(2), A.RandomScale((1, 1), p=1)],
    ids=title,
)
def test_a_pipeline_for_images_warns_once_of_a_volume_whose_depth_it_would_use(transform, compiled):
    plan = compiled(A.Compose([A.HorizontalFlip(), A.OneOf([transform], p=1)]))
    with warnings.catch_warnings(action="error"):
        plan(image=VOLUME[0])
        plan(video=VOLUME)
    with pytest.warns(augcfg.InputWarning, match="along the depth.*video=") as caught:
        plan.batch(volume=[VOLUME] * 2)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("transforms", "others"),
    [
        ([A.HorizontalFlip(p=1), A.Rotate((180, 180), p=1), A.CenterCrop(5, 6), A.InvertImg(p=1)], {}),
        ([A.Pad(2), A.Blur((3, 3), p=1)], {"mask3d": "mask3d"}),
    ],
    ids=["no step uses the depth", "as the warning advises"],
)
def test_flat_transforms_give_a_volume_the_same_slices_with_no_warning(transforms, others, compiled):
    pipeline = A.Compose(transforms, additional_targets=others)
    plan = compiled(pipeline)
    with warnings.catch_warnings(action="error"):
        ours = plan(volume=VOLUME)["volume"]
    np.testing.assert_allclose(ours.astype(int), pipeline(volume=VOLUME)["volume"], atol=1)
