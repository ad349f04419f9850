"""The transforms that need another sample or a mask, beside Albumentations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import augcfg
from tests.importer.measures import picture
from tests.support import assert_agree, noise

A = pytest.importorskip("albumentations")
pytestmark = pytest.mark.filterwarnings("ignore::augcfg.InputWarning")
IMAGE, REFERENCE = picture(), picture()[::-1, :, ::-1] // 2 + noise(48, 64, 3) // 8


def plan_of(transform):
    return augcfg.compile(augcfg.from_albumentations(transform), seed=0)


def both(transform, image=IMAGE, reference=REFERENCE):
    ours = plan_of(transform)(image=image, mix=[{"image": reference}])
    return ours["image"], transform(image=image, **{transform.metadata_key: [reference]})["image"]


@pytest.mark.parametrize("ratio", [1, 0.6])
def test_histogram_matching(ratio):
    assert_agree(*both(A.HistogramMatching(blend_ratio=(ratio, ratio), metadata_key="other", p=1)))


@pytest.mark.parametrize("kind", ["standard", "minmax"])
def test_pixel_distribution_adaptation(kind):
    """Albumentations' own is right only for floats with no blend."""
    transform = A.PixelDistributionAdaptation(blend_ratio=(1, 1), transform_type=kind, p=1)
    assert_allclose(*both(transform, np.float32(IMAGE / 255), np.float32(REFERENCE / 255)), atol=1e-3)


def test_pca_is_the_default_and_its_blend_is_drawn():
    (step,) = augcfg.from_albumentations(A.PixelDistributionAdaptation(p=1)).steps
    assert (step.method, step.amount.low, step.amount.high) == ("pca", 0.25, 1)


def test_fda_differs_only_at_the_rim_of_its_square():
    image, reference = (np.float32(0.4 + noise(41, 61, 3, seed=seed) / (2000 + 500 * seed)) for seed in (0, 1))
    spectra = [np.fft.fft2(each, axes=(0, 1)) for each in both(A.FDA(beta_limit=(0.1, 0.1), p=1), image, reference)]
    rim = np.maximum.outer(*(np.rint(abs(np.fft.fftfreq(extent) * extent)) for extent in (41, 61))) == 4
    assert_allclose(spectra[0][~rim], spectra[1][~rim], atol=2e-3)


def test_references_skip_the_earlier_steps_and_the_note_says_how_to_pass_them():
    pipeline = A.Compose([A.InvertImg(p=1), A.HistogramMatching(blend_ratio=(1, 1), p=1)])
    with pytest.warns(augcfg.InputWarning, match="mix="):
        ours = plan_of(pipeline)(image=IMAGE, mask=IMAGE[..., 0], mix=[{"image": REFERENCE}])
    assert_agree(ours["image"], pipeline(image=IMAGE, hm_metadata=[REFERENCE])["image"])


@pytest.mark.parametrize(
    "arguments",
    [
        {"target_size": (50, 60), "cell_shape": (32, 40), "center_range": (0.25, 0.25)},
        {"target_size": (40, 40), "cell_shape": (32, 32), "center_range": (1, 1), "grid_yx": (3, 3)},
        {"target_size": (32, 96), "cell_shape": (32, 32), "grid_yx": (1, 3), "fit_mode": "contain"},
    ],
)
def test_mosaic(compiled, arguments):
    mosaic = A.Mosaic(**arguments, fill=114, fill_mask=9, p=1)
    pipeline = A.Compose([mosaic], bbox_params=A.BboxParams("pascal_voc"))
    own, other = ({"image": each, "mask": np.full((48, 64), i, np.uint8)} for i, each in enumerate([IMAGE, ~IMAGE]))
    boxes = np.float32([[12, 18, 42, 42]])
    theirs = pipeline(**own, bboxes=boxes, mosaic_metadata=[other | {"bboxes": boxes}] * 8)
    ours = compiled(pipeline)(**own, boxes=boxes, mix=[other | {"boxes": boxes}])
    assert_array_equal(ours["mask"], theirs["mask"])
    assert_agree(ours["image"], theirs["image"])
    assert_allclose(*(sorted(each.round(2).tolist()) for each in (ours["boxes"], theirs["bboxes"])), atol=0.02)


def test_mask_dropout_gives_the_same_outcomes(compiled):
    mask = np.zeros((48, 64), np.uint8)
    mask[0, 0] = mask[1, 1] = mask[30:40, 20:30] = 1
    mask[1, 2] = 2
    pipeline = A.Compose([A.MaskDropout(max_objects=2, fill=3, fill_mask=7, p=1)], seed=0)
    plan = compiled(pipeline)
    ours, theirs = (
        {out["image"].tobytes() + out["mask"].tobytes() for out in map(run, range(60))}
        for run in (lambda i: plan(image=IMAGE, mask=mask, index=i), lambda _: pipeline(image=IMAGE, mask=mask))
    )
    assert ours == theirs
    assert len(ours) == 6


def test_mask_dropout_takes_its_old_names_and_refuses_inpainting(imported):
    old = {"__class_fullname__": "MaskDropout", "max_objects": [1, 3], "image_fill_value": 5, "mask_fill_value": 2}
    text = imported({"__version__": "1.3.1", "transform": old})
    assert "count: {uniform: [1, 3]}, fill_values: 5, mask_fill: 2" in text
    with pytest.raises(augcfg.ConfigError, match=r"fill is 'inpaint_ns', which .* does not inpaint"):
        imported(A.MaskDropout(fill="inpaint_ns"))
