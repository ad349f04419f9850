"""Input that is legal but probably a mistake gives one `InputWarning`, and the result that it always gave."""

import warnings

import numpy as np
import pytest
import tifffile

import augcfg
from tests.support import noise, plan

pytestmark = pytest.mark.filterwarnings("error::augcfg.InputWarning")
FLIP, BRIGHTER = {"op": "flip"}, {"op": "brightness_contrast", "brightness_shift": 0.1}
SCORES = np.random.default_rng(0).normal(size=(20, 30, 1)).astype(np.float32)


def warned(call, match):
    with pytest.warns(augcfg.InputWarning, match=match) as caught:
        result = call()
    assert len(caught) == 1
    assert caught[0].filename == __file__
    return result


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("image", (3, 40, 50)),
        ("image", (1, 28, 28)),
        ("image", (13, 64, 64)),
        ("video", (8, 3, 40, 50)),
        ("volume", (2, 16, 40, 50)),
    ],
)
def test_channels_first_is_warned_of_once(name, shape):
    compiled, given = plan(FLIP), noise(*shape)
    out = warned(lambda: [compiled(**{name: given}) for _ in range(9)], "input.layout to CHW")
    np.testing.assert_array_equal(out[0][name], given[..., ::-1, :])
    plan(FLIP, input={"layout": "HWC"})(**{name: given})
    np.testing.assert_array_equal(
        plan(FLIP, input={"layout": "CHW"}, output={"layout": "CHW"})(**{name: given})[name], given[..., ::-1]
    )


def test_a_batch_of_channels_first_is_warned_of():
    warned(lambda: plan(FLIP).batch(image=noise(12, 3, 40, 50)), "layout")


def test_channels_first_frames_and_files_are_warned_of(tmp_path):
    np.save(file := tmp_path / "bands.npy", noise(3, 40, 50))
    warned(lambda: plan(FLIP)(image=file), "layout")
    warned(lambda: plan(FLIP)(video=[noise(3, 40, 50)] * 2), "layout")
    tifffile.imwrite(file := tmp_path / "strip.tif", noise(3, 40, 6), photometric="minisblack", planarconfig="contig")
    assert plan(FLIP, input={"color": "unchanged"})(video=[file])["video"].shape == (1, 3, 40, 6)


def test_channels_last_under_chw_is_warned_of():
    warned(lambda: plan(FLIP, input={"layout": "CHW"})(image=noise(40, 50, 3)), "input.layout to HWC")


@pytest.mark.parametrize("shape", [(3, 3, 3), (2, 50, 4), (64, 64, 13), (32, 32, 200), (3, 50)])
def test_ordinary_shapes_are_not_warned_of(shape):
    assert plan(FLIP)(image=noise(*shape))["image"].shape == shape


@pytest.mark.parametrize("step", [BRIGHTER, {"op": "gaussian_noise", "std": 0.01}, {"op": "equalize"}])
@pytest.mark.parametrize("values", [SCORES, np.abs(SCORES) * 255], ids=["z-scores", "0..255"])
def test_floats_that_a_step_clamps_are_warned_of_once(step, values):
    compiled = plan(FLIP, step)
    out = warned(lambda: [compiled(image=values) for _ in range(9)], rf"step 2 \({step['op']}\) clamps.*input.clamp")
    assert 0 <= out[0]["image"].min() <= out[0]["image"].max() <= 1


def test_further_images_and_floats_that_to_float_leaves_alone_are_looked_at():
    compiled = plan(BRIGHTER, targets={"other": {"kind": "image"}, "depth": {"kind": "heatmap"}})
    compiled(image=SCORES.clip(0, 1), depth=SCORES)
    warned(lambda: compiled(image=SCORES.clip(0, 1), other=SCORES), "the other has values")
    warned(lambda: plan({"op": "to_float"}, BRIGHTER)(image=np.abs(SCORES) * 255), "step 2")


def test_the_array_fast_path_does_not_end_the_looking_early():
    compiled = plan(BRIGHTER)
    for _ in range(20):
        compiled(image=SCORES.clip(0, 1))
    warned(lambda: compiled(image=SCORES), "clamp")


def test_looking_refuses_no_file_that_the_steps_can_read(tmp_path):
    tifffile.imwrite(file := tmp_path / "large.tif", np.zeros((512, 512), np.float32), tile=(16, 16))
    out = plan({"op": "crop", "crop": [8, 8]}, BRIGHTER, input={"max_pixels": 2000, "color": "unchanged"})(image=file)
    np.testing.assert_allclose(out["image"], 0.1)


def test_batches_clips_files_and_rare_steps_are_looked_at(tmp_path):
    np.save(file := tmp_path / "scores.npy", SCORES)
    warned(lambda: plan(BRIGHTER).batch(image=np.stack([SCORES] * 40)), "clamp")
    warned(lambda: plan(BRIGHTER)(video=np.stack([SCORES] * 3), record=True), "clamp")
    warned(lambda: plan(BRIGHTER, input={"color": "unchanged"})(image=file), "clamp")
    rarely = plan(BRIGHTER | {"p": 0.02})
    warned(lambda: [rarely(image=SCORES, index=i) for i in range(400)], "clamp")


@pytest.mark.parametrize(
    ("steps", "options", "values"),
    [
        ([BRIGHTER], {"clamp": True}, SCORES),
        ([BRIGHTER], {"clamp": False}, SCORES),
        ([BRIGHTER], {"min_value": -1, "max_value": 1}, SCORES),
        ([BRIGHTER], {}, np.where(SCORES > 2, np.nan, SCORES.clip(-0.01, 1.01))),
        ([FLIP, {"op": "gaussian_blur", "sigma": 1}], {}, SCORES),
        ([{"op": "to_float", "max_value": 1000}, BRIGHTER], {}, np.abs(SCORES) * 255),
        ([{"op": "normalize", "mean": 0, "std": 1}], {}, SCORES),
    ],
)
def test_floats_that_are_in_range_unclamped_or_meant_are_not_warned_of(steps, options, values):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        plan(*steps, input=options)(image=values)
    assert not caught


UNIT = np.random.default_rng(0).random((20, 30, 3), np.float32)
MIXES = [[{"op": op}] for op in ("match_histogram", "match_statistics", "fourier_adaptation")]
MIXES += [[{"op": "mixup", "weight": 0.5}, BRIGHTER], [BRIGHTER, {"op": "cutmix"}]]


@pytest.mark.parametrize("steps", MIXES, ids=lambda steps: "-".join(step["op"] for step in steps))
@pytest.mark.parametrize("views", [{}, {"views": {"one": {"steps": [FLIP]}}}], ids=["plain", "views"])
def test_a_partner_of_floats_that_a_step_clamps_is_warned_of(steps, views):
    compiled = plan(*steps, **views)
    compiled(image=UNIT, mix=[{"image": UNIT[::-1]}])
    warned(
        lambda: [compiled(image=UNIT, mix=[{"image": UNIT * 255}]) for _ in range(3)],
        r"the image of partner 0 has values from about .* to 255, but step \d .* clamps floats to 0..1",
    )
    plan(*steps, **views, input={"clamp": True})(image=UNIT, mix=[{"image": UNIT * 255}])


def test_a_partner_that_its_own_steps_rescale_is_not_warned_of():
    rescale = {"op": "intensity_window", "low": 0, "high": 255}
    out = plan({"op": "match_histogram", "partner_steps": [rescale]})(image=UNIT, mix=[{"image": UNIT * 255}])
    np.testing.assert_allclose(out["image"], UNIT, atol=2e-3)
