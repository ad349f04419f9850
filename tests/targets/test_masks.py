import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

import augcfg

FLIP, PAD = {"op": "flip"}, {"op": "pad", "padding": 2}
COLOUR = {"op": "color_jitter", "brightness_factor": 0.5, "contrast_factor": 0.5}
NORMALIZE = {"op": "normalize", "mean": 0.5, "std": 0.2}
EXTRAS = {"depth": {"kind": "heatmap", "fill": -1}, "other": {"kind": "image"}, "parts": {"kind": "mask", "fill": 7}}


@pytest.mark.parametrize("dtype", [bool, "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i4"])
def test_labels_of_every_type_are_copied_exactly(plan, random, dtype):
    labels = np.array([0, 1] if dtype is bool else [np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    mask = labels[random(12, 15, high=2)]
    steps = COLOUR, {"op": "resize", "scale": 2}, {"op": "gaussian_blur", "sigma": 2}, FLIP, NORMALIZE
    out = plan(*steps, output={"layout": "CHW", "dtype": "float16"})(image=random(12, 15, 3), mask=mask)["mask"]
    assert out.dtype == mask.dtype.newbyteorder("=")
    assert_array_equal(out, mask.repeat(2, 0).repeat(2, 1)[:, ::-1])


def test_a_shrunk_mask_matches_opencv(plan, random):
    mask = random(41, 59)
    out = plan({"op": "resize", "size": [17, 23]})(image=mask, mask=mask)["mask"]
    assert_array_equal(out, cv2.resize(mask, (23, 17), interpolation=cv2.INTER_NEAREST_EXACT))


def test_each_target_and_each_step_has_its_own_fill(plan, random):
    mask, depth = random(5, 6), random(5, 6, dtype=np.float32)
    steps = PAD | {"fill_values": 9}, PAD | {"mask_fill": 3}
    out = plan(*steps, targets=EXTRAS)(image=mask, mask=mask, parts=mask, depth=depth, masks=mask[None])
    assert_array_equal(out["mask"], np.pad(np.pad(mask, 2), 2, constant_values=3))
    assert_array_equal(out["masks"][0], out["mask"])
    assert_array_equal(out["parts"], np.pad(np.pad(mask, 2, constant_values=7), 2, constant_values=3))
    assert_array_equal(out["depth"], np.pad(depth, 4, constant_values=-1))


def test_a_policy_that_repeats_pixels_repeats_the_mask(plan, random):
    mask = random(5, 6)
    out = plan(PAD | {"out_of_bounds_policy": "reflect_101"})(image=mask, mask=mask)
    assert_array_equal(out["mask"], np.pad(mask, 2, "reflect"))


def test_a_fill_that_does_not_fit_is_refused_only_when_needed(plan, random):
    mask, targets = random(8, 8), {"mask": {"fill": -1}}
    assert plan({"op": "affine", "scale": 2}, FLIP, targets=targets)(image=mask, mask=mask)["mask"].shape == (8, 8)
    with pytest.raises(augcfg.InputError, match=r"step 1 \(affine\): targets.mask.fill is -1.*uint8"):
        plan({"op": "affine", "scale": 0.5}, targets=targets)(image=mask, mask=mask)
    with pytest.raises(augcfg.InputError, match="mask_fill is 300"):
        plan(PAD | {"mask_fill": 300})(image=mask, mask=mask)


def test_a_heatmap_is_sampled_as_an_image_but_not_coloured(plan, random):
    depth = random(30, 40, dtype=np.float32)
    geometry = {"op": "resize", "scale": 0.6}, {"op": "affine", "angle": 20, "fill_values": -1}
    out = plan(COLOUR, *geometry, NORMALIZE, targets=EXTRAS)(image=random(30, 40, 3), depth=depth)
    assert_allclose(out["depth"], plan(*geometry)(image=depth)["image"], atol=1e-3)


def test_a_second_image_gets_the_same_draws_in_its_own_type(plan, random):
    steps = (
        {"op": "random_resized_crop", "size": [9, 9]},
        {"op": "color_jitter", "brightness_factor": {"uniform": [0.2, 0.8]}},
        {"op": "salt_and_pepper", "prob": 0.3},
    )
    other = random(20, 30, high=60000, dtype=np.uint16)
    out = plan(*steps, targets=EXTRAS)(image=random(20, 30, 3), other=other, index=4)
    assert_array_equal(out["other"], plan(*steps)(image=other, index=4)["image"])


def test_channels_follow_the_layout_and_a_flat_mask_stays_flat(plan, random):
    image, parts = random(4, 5, 3), random(4, 5, 2)
    out = plan(FLIP, targets=EXTRAS, output={"layout": "CHW"})(
        image=image, mask=parts[..., 0], parts=parts, depth=image
    )
    assert out["mask"].shape == (4, 5)
    assert_array_equal(out["parts"], parts[:, ::-1].transpose(2, 0, 1))
    assert_array_equal(out["depth"], out["image"])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_mask_file_has_its_own_orientation(plan, random, tmp_path, orientation):
    path, exif = tmp_path / "mask.png", Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(random(4, 6)).save(path, exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(path)))
    out = plan(FLIP)(image=upright, mask=path, masks=[path, upright])
    assert_array_equal(out["mask"], upright[:, ::-1])
    assert_array_equal(out["masks"], [upright[:, ::-1]] * 2)


def test_a_mask_file_is_never_decoded_reduced(plan, random, tmp_path):
    path = tmp_path / "mask.jpg"
    Image.fromarray(random(64, 64)).save(path)
    out = plan({"op": "resize", "scale": 0.125})(image=path, mask=path)["mask"]
    assert_allclose(out, np.asarray(Image.open(path))[4::8, 4::8], atol=1)


def test_masks_follow_a_clips_frames_and_per_frame_geometry(plan, random):
    video = random(5, 10, 12)
    steps = (
        {"op": "affine", "angle": {"uniform": [-40, 40], "per": "frame"}, "interpolation": "nearest"},
        {"op": "slice", "axis_names": "F", "start": 2, "shape": 4, "out_of_bounds_policy": "pad"},
    )
    out = plan(*steps)(video=video, mask=list(video), masks=np.stack([video, video // 2], 1))
    assert out["video"].shape == (4, 10, 12)
    assert_array_equal(out["mask"], out["video"])
    assert_array_equal(out["masks"], np.stack([out["video"], out["video"] // 2], 1))


@pytest.mark.parametrize("frames", [(), (2,)])
def test_masks_follow_a_volume(plan, random, frames):
    volume = random(*frames, 6, 7, 8, 1)
    steps = (
        {"op": "flip", "axis": "depth"},
        {"op": "rotate", "angle": 30, "axis": [1, 1, 0], "interpolation": "nearest"},
    )
    out = plan(*steps)(volume=volume, mask=volume[..., 0], masks=np.moveaxis(volume, -1, -4))
    assert_array_equal(out["mask"], out["volume"][..., 0])
    assert_array_equal(out["masks"], np.moveaxis(out["volume"], -1, -4))


def test_none_is_absent(plan, random):
    assert list(plan(FLIP)(image=random(4, 4), video=None, mask=None, boxes=None)) == ["image"]


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ({"mask": np.zeros((8, 9), int)}, "mask is 8×9, but must match the image, which is 8×6"),
        ({"mask": np.zeros((6, 8), int)}, "EXIF"),
        ({"mask": np.zeros((8, 6), complex)}, "mask has dtype complex128.*float32"),
        ({"mask": 3}, "mask must be"),
        ({"masks": np.zeros((8, 6), int)}, r"masks has shape \(8, 6\), but must be \(N, 8, 6\)"),
        ({"masks": [np.zeros((8, 6), int), np.zeros((8, 5), int)]}, r"masks\[1\] has shape"),
        ({"other": np.zeros((4, 3, 3))}, "other is 4×3"),
        ({"bboxes": []}, "bboxes is not a declared target; did you mean 'boxes'"),
        ({"meta": {}}, "meta is a reserved name"),
        ({"video": np.zeros((2, 8, 6))}, "takes one of"),
    ],
)
def test_bad_pixel_targets_are_refused_by_name(plan, targets, message):
    with pytest.raises(augcfg.InputError, match=message):
        plan(FLIP, targets=EXTRAS)(image=np.zeros((8, 6)), **targets)


def test_a_clips_mask_needs_every_frame(plan, random):
    with pytest.raises(augcfg.InputError, match=r"mask is 2 frames of 4×4.*3 frames"):
        plan(FLIP)(video=random(3, 4, 4), mask=random(2, 4, 4))
    with pytest.raises(augcfg.InputError, match="FHW"):
        plan(FLIP)(video=random(3, 4, 4), mask=random(4, 4))


def test_explain_names_every_target(plan, random):
    mask = random(4, 4)
    text = plan(FLIP).explain(image=mask, mask=mask, masks=mask[None], boxes=[[0, 0, 2, 2]], labels=["a"])
    assert {line.split(":")[0] for line in text.splitlines()} >= {"image", "mask", "masks", "boxes", "labels"}
