"""`plan.split`: the halves against the whole plan. With `fuse: false` the cut changes no rounding."""

import pickle

import numpy as np
import pytest
from PIL import Image

import augcfg
from augcfg._model.registry import operators
from tests.backends.cuda.host_gpu import HostGpu, LikeCupy, install
from tests.support import assert_agree, noise

CROP = {"op": "random_resized_crop", "size": [24, 32], "scale": [0.3, 1]}
FLIP = {"op": "flip", "p": 0.5}
TURN = {"op": "affine", "angle": {"uniform": [-30, 30]}}
JITTER = {"op": "color_jitter", "brightness_factor": {"uniform": [0.5, 1.5]}, "hue_degrees": {"uniform": [-40, 40]}}
NOISE = {"op": "salt_and_pepper", "prob": 0.1}
NORMALIZE = {"op": "normalize", "mean": 0.4, "std": 0.2}
IMAGE = noise(40, 50, 3)
BOXES = np.array([[2.0, 3, 30, 25], [20, 10, 48, 38], [40, 1, 49, 6], [22, 18, 25, 21]])


def whole(*steps, backend="numpy", **config):
    """The step after a `"|"` starts the second half."""
    place = steps.index("|")
    steps = [*steps[: place - 1], steps[place - 1] | {"name": "cut"}, *steps[place + 1 :]]
    return augcfg.compile({"seed": 3, "fuse": False, "steps": steps, **config}, backend=backend)


def assert_same(actual, expected):
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        actual, expected = [actual[name] for name in expected], list(expected.values())
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    else:
        assert_agree(np.asarray(actual), np.asarray(expected), levels=np.asarray(expected).dtype.kind == "f")


def check(plan, epoch=2, **targets):
    first, second = pickle.loads(pickle.dumps(plan.split(after="cut")))
    for index in range(8):  # The later ones are on tapes.
        call = {"index": index, "epoch": epoch, "view": 1}
        assert_same(second(**first(**targets, **call), **call), plan(**targets, **call))


def check_batch(plan, **targets):
    (first, second), call = plan.split(after="cut"), {"index": range(5, 13), "epoch": 1}
    assert_same(second.batch(**first.batch(**targets, **call, stack=False), **call), plan.batch(**targets, **call))


@pytest.mark.parametrize("place", range(1, 7))
def test_unnamed_steps_draw_alike_at_every_cut(place):
    steps = [CROP, FLIP, TURN, JITTER, NOISE, NORMALIZE]
    plan = whole(*steps[:place], "|", *steps[place:], output={"layout": "CHW", "dtype": "float16"})
    check(plan, image=IMAGE, mask=IMAGE[..., 0])


def test_a_name_that_is_used_on_both_sides():
    group = {"op": "sequence", "steps": {"noise": NOISE}}
    check(whole(group, FLIP, "|", FLIP | {"enabled": False}, group), image=IMAGE)


def test_the_first_half_gives_small_arrays_and_the_second_the_output():
    first, second = whole(CROP, "|", FLIP, input={"layout": "CHW"}, output={"dtype": "float32"}).split(after="cut")
    crop = first(image=IMAGE.transpose(2, 0, 1))["image"]
    assert (crop.shape, crop.dtype) == ((24, 32, 3), np.uint8)
    assert second(image=crop)["image"].dtype == np.float32
    assert "step 2 (flip)" in second.explain(image=crop)


def test_an_unseeded_plans_halves_have_its_entropy_and_count_their_calls():
    plan = whole(CROP, "|", NOISE, seed=None)
    first, second = plan.split(after="cut")
    for _ in range(3):
        assert_same(second(**first(image=IMAGE)), plan(image=IMAGE))


@pytest.mark.parametrize(
    ("step", "dtype", "options"),
    [
        ({"op": "to_float"}, "uint8", {}),
        ({"op": "to_float"}, "uint16", {"max_value": 4095}),
        ({"op": "to_float"}, "int16", {"min_value": -1000, "max_value": 3000}),
        (FLIP, "uint16", {"max_value": 4095}),
        (FLIP, "float32", {"clamp": False}),
        (FLIP, "uint8", {"color": "bgr"}),
        ({"op": "pad", "size": [30, 40]}, "uint8", {"nodata": 0}),
        ({"op": "gaussian_blur", "sigma": 1, "dtype": "float32"}, "uint8", {}),
    ],
)
def test_the_range_of_values_crosses_the_cut(step, dtype, options):
    image = noise(20, 30, 3, dtype=dtype)
    image = image % options["max_value"] if "max_value" in options else image
    check(whole(step, "|", JITTER, NOISE, NORMALIZE, input=options), image=image)


def test_normalised_values_are_not_clamped():
    check(whole(NORMALIZE, "|", {"op": "erase", "fill": "normal"}, {"op": "sharpen"}), image=IMAGE)


def test_a_range_that_cannot_cross_is_refused():
    first, _ = whole({"op": "gaussian_blur", "sigma": 1, "dtype": "float32"}, "|", JITTER).split(after="cut")
    with pytest.raises(augcfg.InputError, match=r"float32 from 0 to 65535.*from 0 to 255.*input.max_value"):
        first(image=noise(9, 9, 3, dtype="uint16"))


def test_a_spacing_that_cannot_cross_is_refused():
    scan = augcfg.Scan(noise(6, 8, 9), (1, 1, 3))
    check(whole(FLIP, "|", NOISE), volume=scan)
    with pytest.raises(augcfg.InputError, match="unequal spacings, which step 2"):
        whole(FLIP, "|", {"op": "rotate", "angle": 9, "axis": [1, 0, 0]}).split(after="cut")[0](volume=scan)


def test_masks_are_read_once_and_shrunk_once(tmp_path):
    colors = [[0, 0, 0], [255, 0, 0], [0, 9, 0]]
    Image.fromarray(np.uint8(colors)[IMAGE[..., 0] % 3]).save(file := tmp_path / "mask.png")
    targets = {
        "mask": {"colors": colors, "relabel": {1: 2, 2: 1}, "stride": 4},
        "depth": {"kind": "heatmap", "stretch": True, "stride": 2},
    }
    check(whole(CROP, "|", FLIP, targets=targets), image=IMAGE, mask=file, depth=noise(20, 25, dtype="float32"))


@pytest.mark.parametrize("format", ["xyxy", "yolo"])
def test_boxes_keep_their_format_until_the_end_and_their_minimums_are_of_the_output(format):
    options = {"format": format, "output_format": "coco", "min_size": 7, "min_visibility": 0.4}
    plan = whole(CROP, "|", FLIP, {"op": "resize", "size": [48, 64]}, targets={"boxes": options})
    centred = np.hstack([(BOXES[:, :2] + BOXES[:, 2:]) / 2, BOXES[:, 2:] - BOXES[:, :2]]) / (50, 40, 50, 40)
    check(plan, image=IMAGE, boxes=BOXES if format == "xyxy" else centred, labels=np.arange(4))


def test_coco_masks_polygons_and_matrices():
    ring = [[5.0, 5, 45, 8, 30, 35]]
    plan = whole(CROP, "|", FLIP, targets={"masks": {"format": "coco"}, "camera": {"kind": "matrix"}})
    check(plan, image=IMAGE, masks=[ring], camera=np.eye(3))
    first, second = plan.split(after="cut")
    ours, expected = (
        second(**first(image=IMAGE, polygons=[ring], index=0), index=0),
        plan(image=IMAGE, polygons=[ring], index=0),
    )
    assert_same(ours, expected)


def test_a_keypoint_that_was_cropped_stays_hidden():
    points = np.random.default_rng(0).uniform(0, 40, (4, 6, 2))
    plan = whole(CROP, {"op": "pad", "size": [90, 90]}, "|", FLIP, targets={"keypoints": {"flip_pairs": [[0, 1]]}})
    check(plan, image=IMAGE, boxes=BOXES, keypoints=points)
    check_batch(plan, image=[IMAGE] * 8, keypoints=[points] * 8)
    with pytest.raises(augcfg.InputError, match="keypoints_visible has shape"):
        plan.split(after="cut")[1](image=IMAGE, keypoints=points, keypoints_visible=[True])


def test_boxes_that_are_turned_on_both_sides_are_warned_of():
    with pytest.warns(augcfg.InputWarning, match="upright bounds"):
        whole(TURN, "|", TURN).split(after="cut")[1](image=IMAGE, boxes=BOXES)


def test_epochs_and_clips():
    late = NOISE | {"epochs": [2, None]}
    plan = whole(late, CROP, "|", late, TURN, output={"layout": "CFHW"})
    for epoch in 0, 2:
        check(plan, epoch, video=noise(3, 30, 40, 3))


@pytest.mark.parametrize("place", [1, 2, 3])
@pytest.mark.parametrize("op", ["mixup", "cutmix"])
def test_mixing_and_draws_per_batch_on_either_side(op, place):
    steps = [CROP, FLIP | {"decide_per": "batch"}, {"op": op, "weight": {"beta": [2, 2], "per": "batch"}}, NOISE]
    label = {"kind": "class", "classes": 9, "smoothing": 0.1}
    plan = whole(*steps[:place], "|", *steps[place:], targets={"label": label})
    check_batch(plan, image=list(noise(8, 30, 40, 3)), label=list(range(8)))


def test_views_are_the_second_halfs():
    views = {"big": {"count": 2, "steps": [CROP, JITTER]}, "plain": {"steps": [NORMALIZE]}}
    plan = whole({"op": "to_float"}, "|", FLIP, views=views)
    check(plan, image=IMAGE, mask=IMAGE[..., 0])
    first, second = plan.split(after="cut")
    out = second(**(given := first(image=IMAGE)), record=True)
    assert_same(second.replay(out["big"]["record"][1], **given)["image"], out["big"]["image"][1])


def test_each_half_replays_and_inverts_its_own_record():
    plan = whole({"op": "resize", "size": [20, 25]}, "|", FLIP, NOISE, targets={"boxes": {"output_format": "coco"}})
    first, second = plan.split(after="cut")
    middle = first(image=IMAGE, boxes=BOXES, index=1, record=True)
    early = middle.pop("record")
    out = second(**middle, index=1, record=True)
    late = out.pop("record")
    assert_same(second.replay(late, **first.replay(early, image=IMAGE, boxes=BOXES)), out)
    assert_same(first.invert(early, **second.invert(late, boxes=out["boxes"]))["boxes"], BOXES)
    with pytest.raises(augcfg.InputError, match="record"):
        plan.replay(early, image=IMAGE)


def test_the_first_half_keeps_the_cache(tmp_path):
    Image.fromarray(IMAGE).save(file := tmp_path / "a.png")
    steps = {"fit": {"op": "resize", "size": [20, 20]}, "scale": {"op": "to_float"}, "cut": NORMALIZE, "flip": FLIP}
    plan = augcfg.compile({"seed": 0, "fuse": False, "steps": steps}, cache=tmp_path / "cache")
    check(plan, image=file)
    assert "cache of image" in plan.split(after="cut")[0].explain(image=file)


def test_tv_tensors_cross_the_cut():
    torch, tv = pytest.importorskip("torch"), pytest.importorskip("torchvision.tv_tensors")
    boxes = tv.BoundingBoxes(torch.tensor(BOXES), format="XYXY", canvas_size=(40, 50))
    check(whole(CROP, "|", FLIP, NORMALIZE), image=tv.Image(IMAGE.transpose(2, 0, 1).copy()), boxes=boxes)


def test_a_second_half_that_starts_normalised_records_and_replays():
    first, second = whole(NORMALIZE, "|", CROP).split(after="cut")
    halfway = first(image=IMAGE, index=4)["image"]
    out = second(image=halfway, index=4, record=True)
    np.testing.assert_array_equal(second.replay(out["record"], image=halfway)["image"], out["image"])
    assert second.invert(out["record"], mask=np.ones((24, 32), np.uint8))["mask"].shape == IMAGE.shape[:2]


def test_the_second_half_on_the_gpu(monkeypatch):
    gpu, plan = install(monkeypatch, HostGpu()), whole(CROP, "|", FLIP, NORMALIZE, backend="auto")
    (first, second), call = plan.split(after="cut"), {"index": range(8)}
    crops = first.batch(image=[IMAGE] * 8, **call)["image"]
    assert not gpu.log
    out = second.batch(image=list(map(LikeCupy, crops)), **call)["image"]
    assert_agree(out.host, plan.batch(image=[IMAGE] * 8, **call)["image"])


@pytest.mark.parametrize(
    ("plan", "after", "message"),
    [
        (lambda: whole(CROP, "|"), "cutt", "no such step.*cut"),
        (lambda: whole(CROP, "|"), 0, "no such step"),
        (lambda: augcfg.compile({"steps": [CROP]}), None, "have no names"),
        (lambda: whole({"op": "sequence", "steps": {"in": CROP}}, "|"), "in", "inside a group or a view.*cut"),
        (lambda: whole(CROP, "|", {"op": "mixup", "partner_steps": [CROP]}), "cut", "step 2.*partner_steps"),
        (lambda: whole(CROP, "|", TURN, targets={"boxes": {"min_visibility": 0.5}}), "cut", "min_visibility.*step 2"),
        (lambda: whole(CROP, "|").split(after="cut")[0], "cut", "cannot be split again"),
    ],
)
def test_a_cut_that_cannot_be_made_is_refused(plan, after, message):
    with pytest.raises(augcfg.ConfigError, match=message):
        plan().split(after=after)


@pytest.mark.parametrize("op", ["cutmix", "mosaic", "grid_mosaic", "copy_paste", "mask_dropout", "mixup"])
def test_min_visibility_is_refused_over_a_cut_only_if_the_mixing_covers_instances(op):
    step = {"op": op, **operators()[op].examples[0]}
    plan = whole(CROP, "|", step, targets={"boxes": {"min_visibility": 0.5}})
    if op == "mixup":
        assert len(plan.split(after="cut")) == 2
    else:
        with pytest.raises(augcfg.ConfigError, match=f"min_visibility.*{op}"):
            plan.split(after="cut")


def test_a_half_is_not_compiled_again():
    with pytest.raises(augcfg.ConfigError, match="cannot be compiled again"):
        augcfg.compile(whole(CROP, "|", FLIP).split(after="cut")[1])
