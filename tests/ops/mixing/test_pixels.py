"""The pixels of mixup, CutMix and mosaic, against NumPy and against each other's routes."""

import io
import tracemalloc
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import augcfg
from augcfg._backends.cpu import CpuBackend
from augcfg._model.registry import operators
from augcfg._sources.images.stills import Still
from tests import support
from tests.support import DTYPES, assert_agree, noise

MIXING = {op: model for op, model in operators().items() if model.partners and op != "copy_paste"}  # It needs masks.
EXAMPLES = [{"op": op, **example} for op, model in MIXING.items() for example in model.examples]
MOSAIC = {"op": "mosaic", "size": [40, 50], "fill_values": 7}
JITTER = {"op": "brightness_contrast", "contrast_factor": {"uniform": [0.5, 1]}}
TURN = {"op": "affine", "angle": {"uniform": [-30, 30]}, "scale": {"uniform": [0.6, 1.5]}}


def encoded(image, format="PNG"):
    Image.fromarray(image).save(file := io.BytesIO(), format)
    return file.getvalue()


def test_they_are_described():
    for model in MIXING.values():
        assert model.__doc__
        assert model.examples
        assert all(field.description for name, field in model.model_fields.items() if name != "op")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("target", ["image", "video", "volume"])
def test_mixup_is_the_weighted_sum(plan, target, dtype):
    own, other = (noise(*(3,) * (target != "image"), 9, 21, 3, dtype=dtype, seed=seed) for seed in (0, 1))
    out = plan({"op": "mixup", "weight": 0.3})(**{target: own}, mix=[{target: other}])[target]
    expected = 0.3 * own.astype(float) + 0.7 * other.astype(float)
    assert_agree(out, (expected if own.dtype.kind == "f" else np.rint(expected)).astype(dtype))


def test_a_partner_of_no_weight_adds_nothing(plan):
    own = noise(4, 4, 1, dtype="float32")
    assert_array_equal(plan({"op": "mixup", "weight": 1})(image=own, mix=[{"image": own * np.nan}])["image"], own)


@pytest.mark.parametrize("weight", [0.4, 0.5, 0.6])
def test_mixup_blends_heatmaps_and_images_and_takes_the_heavier_mask(plan, weight):
    targets = {"heat": {"kind": "heatmap"}, "right": {"kind": "image"}}
    own, other = (
        {"image": noise(6, 8, 3), "mask": noise(6, 8, seed=seed)}
        | {name: noise(6, 8, dtype="float32", seed=seed + len(name)) for name in targets}
        for seed in (1, 2)
    )
    out = plan({"op": "flip"}, {"op": "invert"}, {"op": "mixup", "weight": weight}, targets=targets)(**own, mix=[other])
    blend = {name: (weight * own[name] + (1 - weight) * other[name])[:, ::-1] for name in targets}
    assert_allclose(out["heat"], blend["heat"], atol=1e-6)
    assert_allclose(out["right"], 1 - blend["right"], atol=1e-6)
    assert_array_equal(out["mask"], (own if weight >= 0.5 else other)["mask"][:, ::-1])


@pytest.mark.parametrize(("center", "box"), [([0.5, 0.5], (5, 15, 8, 22)), ([0, 1], (14, 20, 0, 7))])
def test_cutmix_takes_timms_box(plan, center, box):
    own, other = ({"video": noise(2, 20, 30, 3, seed=seed), "mask": noise(2, 20, 30, seed=seed)} for seed in (0, 1))
    out = plan({"op": "cutmix", "weight": 0.75, "center": center})(**own, mix=[other])
    for name, expected in own.items():
        inside = np.s_[:, box[0] : box[1], box[2] : box[3]]
        expected[inside] = other[name][inside]
        assert_array_equal(out[name], expected)


@pytest.mark.parametrize("center", [[0.5, 0.25], [0, 0], [1, 0.9], [0.58, 1]])
def test_mosaic_is_four_pictures_around_the_centre(plan, center):
    sizes = (30, 12), (8, 45), (35, 9), (11, 11), (50, 60)
    own, *pool = ({"image": noise(*size, 3), "mask": noise(*size) // 4} for size in sizes)
    mosaic = plan(MOSAIC | {"center": center}, targets={"mask": {"fill": 255}})
    out = mosaic(**own, index=9, mix=pool, record=True)
    a, b, c = (pool[partner["position"]] for partner in out["record"]["partners"]["#0"])
    y, x = 100 + round(40 * center[1]), 100 + round(50 * center[0])
    for name, fill in ("image", 7), ("mask", 255):
        canvas = np.full((240, 250, *own[name].shape[2:]), fill, np.uint8)
        for sample, down, across in (own, -1, -1), (a, -1, 0), (b, 0, -1), (c, 0, 0):
            height, width = sample[name].shape[:2]
            canvas[y + down * height :, x + across * width :][:height, :width] = sample[name]
        assert_array_equal(out[name], canvas[100:140, 100:150])


def test_a_partner_is_that_item_as_it_stands_before_the_step(plan):
    earlier, images = (TURN, JITTER), [noise(20, 24, 3, seed=seed) for seed in (0, 1)]
    options = {"epoch": 3, "view": 2}
    own, other = (
        plan(*earlier)(image=image, index=index, **options)["image"]
        for image, index in zip(images, (5, 77), strict=True)
    )
    out = plan(*earlier, {"op": "mixup", "weight": 0.25})(
        image=images[0], index=5, mix=[{"image": images[1], "index": 77}], **options
    )
    assert_agree(out["image"], np.rint(0.25 * own + 0.75 * other).astype(np.uint8))


def test_in_a_group_a_partner_goes_through_the_groups_earlier_steps_too(plan):
    group = {"op": "sequence", "p": 0.5, "steps": [{"op": "invert"}, {"op": "mixup", "weight": 0}]}
    mixing, pool = plan({"op": "flip"}, group), [{"image": np.uint8([[1, 2]]), "index": -1}]
    outs = {tuple(mixing(image=np.uint8([[8, 9]]), index=index, mix=pool)["image"].ravel()) for index in range(12)}
    assert outs == {(9, 8), (253, 254)}


def test_partner_steps_replace_the_earlier_ones_and_args_are_the_items_own(plan):
    gain = {"op": "brightness_contrast", "contrast_factor": {"arg": "gain"}}
    mixing = plan({"op": "invert"}, {"op": "mixup", "weight": 0, "partner_steps": [{"op": "flip"}, gain]})
    out = mixing(image=np.uint8([[8, 9]]), mix=[{"image": np.uint8([[1, 2]]), "args": {"gain": 10}}])
    assert out["image"].tolist() == [[20, 10]]
    untouched = plan({"op": "invert"}, {"op": "mixup", "weight": 0, "partner_steps": []})
    assert untouched(image=np.uint8([[8]]), mix=[{"image": np.uint8([[1]])}])["image"].item() == 1


@pytest.mark.parametrize("step", EXAMPLES, ids=str)
def test_fused_agrees_with_the_reference(plan, step):
    # A rounding error changes a value's rank, and so its match, by a whole step.
    first = {"op": "resize", "size": [30, 40]} | ({"interpolation": "nearest"} if "histogram" in step["op"] else {})
    steps = first, step, TURN, {"op": "sample_frames", "count": 2}, {"op": "flip"}
    pool = [{"video": noise(3, 20 + i, 50, 3, dtype="float32", seed=i)} for i in range(3)]
    config = {"output": {"layout": "CHW"}}
    expected = support.plan(*steps, backend="reference", **config)(**pool[0], index=0, mix=pool)["video"]
    assert_agree(plan(*steps, **config)(**pool[0], index=0, mix=pool)["video"], expected, levels=3)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("first", [[], [{"op": "resize", "longer": 30}, JITTER]], ids=["at once", "resized"])
def test_a_batch_equals_its_single_calls(plan, first, threads):
    later = {"op": "resize", "size": [16, 18]}, {"op": "one_of", "steps": [{"op": "mixup"}, {"op": "cutmix"}], "p": 0.8}
    mixing = plan(*first, MOSAIC | {"p": 0.6}, *later, TURN)
    pool = [
        {"image": encoded(noise(70 + i, 90, 3, seed=i), "JPEG"), "mask": noise(70 + i, 90, seed=i), "index": 3 * i}
        for i in range(6)
    ]
    batch = mixing.batch(**{name: [item[name] for item in pool] for name in pool[0]}, threads=threads, record=True)
    plain = mixing.batch(**{name: [item[name] for item in pool] for name in pool[0]}, threads=threads)
    for i, item in enumerate(pool):
        single = mixing(**item, mix=pool, record=True)
        assert batch["record"][i] == single["record"]
        for name in "image", "mask":
            assert_array_equal(batch[name][i], single[name])
            assert_array_equal(plain[name][i], single[name])


def test_a_batch_decodes_each_file_once(tmp_path):
    paths = [tmp_path / f"{i}.jpg" for i in range(5)]
    for i, path in enumerate(paths):
        Image.fromarray(noise(80, 100, 3, seed=i)).save(path)
    mixing = support.plan({"op": "resize", "longer": 30}, MOSAIC, TURN, {"op": "mixup"})
    with mock.patch.object(Still, "read", autospec=True, side_effect=Still.read) as read:
        mixing.batch(image=[*paths, str(paths[0])], threads=2)
    assert read.call_count == len(paths)


def test_only_what_shows_is_read_or_made():
    pool = [{"image": encoded(noise(40, 50, 3, seed=1))}]
    huge = MOSAIC | {"size": 20000, "center": [0.5, 0.5]}
    window = {"op": "slice", "axis_names": "HW", "start": [9995, 9900], "shape": [20, 60]}
    mixing, own = support.plan(huge, window, {"op": "affine", "angle": 1}), encoded(noise(30, 45, 3))
    mixing(image=own, mix=pool)
    tracemalloc.start()
    with mock.patch.object(Still, "read", autospec=True, side_effect=Still.read) as read:
        mixing(image=own, mix=pool)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sorted(call.args[1].box.size for call in read.call_args_list) == [(5, 5), (15, 10)]
    assert peak < 2**20


def test_a_batch_keeps_its_shrunk_samples_and_not_their_decoded_files():
    files = [encoded(np.full((500, 500, 3), i, np.uint8)) for i in range(24)]
    mixing = support.plan({"op": "resize", "size": 20}, MOSAIC)
    mixing.batch(image=files[:2])
    tracemalloc.start()
    mixing.batch(image=files, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * 500 * 500 * 3


def test_explain_shows_the_parts():
    text = augcfg.compile({"steps": [{"op": "resize", "longer": 64}, MOSAIC, TURN]}).explain()
    assert "copies of the sample stand in" in text
    assert "read: mixed by step 2 (mosaic); region" in text
    assert "antialiased linear resize" in text
    assert "not run" not in text


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_a_last_cutmix_pastes_straight_into_the_output(layout):
    """Each sample is made once, and copied twice: into its own result, and as the other's box."""
    steps = {"op": "to_float"}, {"op": "cutmix", "weight": 0.75, "center": 0.5}
    compiled, images = support.plan(*steps, output={"layout": layout}), noise(2, 20, 28, 3)
    with mock.patch.object(CpuBackend, "call", autospec=True, side_effect=CpuBackend.call) as call:
        out = compiled.batch(image=images, index=[0, 1], threads=1)["image"]
    assert sorted(each.args[1] for each in call.call_args_list) == ["copy"] * 2 + ["move"] * 4
    expected = images / 255
    expected[:, 5:15, 7:21] = images[::-1, 5:15, 7:21] / 255
    assert_allclose(out if layout == "HWC" else out.transpose(0, 2, 3, 1), expected, rtol=1e-6)
