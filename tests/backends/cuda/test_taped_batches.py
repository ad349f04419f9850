"""Batches that mix or have annotations are planned by tapes alone, and give what one sample at a time does."""

import os
import random
from contextlib import suppress

import numpy as np
import pytest

import augcfg
from augcfg._model.registry import operators
from augcfg._runtime import call
from tests.backends.cuda.host_gpu import LikeCupy
from tests.support import noise, plan

COUNT = 19  # More than the tapes' lanes.
RNG = np.random.default_rng(0)
IMAGES = [noise(30 + 3 * i, 60 - i, 3, seed=i) for i in range(COUNT)]
COUNTS = [0, 3, 1, 0, 0, 5, *RNG.integers(0, 5, COUNT - 6)]
BOXES = [np.sort(RNG.uniform(-4, 50, (count, 2, 2)), 1).reshape(count, 4) for count in COUNTS]
TARGETS = {
    "boxes": {"min_size": [2, 1], "min_visibility": 0.2, "max_ratio": 6, "output_format": "yolo"},
    "label": {"kind": "class", "classes": 5, "smoothing": 0.1},
    "area": {"kind": "labels"},
    "mask": {"fill": 255},
}
CROP, FLIP = {"op": "random_resized_crop", "size": [20, 24]}, {"op": "flip", "p": 0.5}
JITTER = {"op": "color_jitter", "contrast_factor": {"uniform": [0.5, 1.5]}, "p": 0.5}
MOSAIC = {"op": "mosaic", "size": [44, 52], "fill_values": 114, "center": {"uniform": [0, 1]}}
MIXUP, CUTMIX = ({"op": op, "weight": {"beta": [1, 1]}} for op in ("mixup", "cutmix"))
ZOOM = {"op": "affine", "size": [24, 28], "scale": {"uniform": [0.5, 1.5]}, "translate": {"uniform": [-0.4, 0.4]}}
NORMALIZE = {"op": "normalize", "mean": 0.5, "std": 0.25}
UPRIGHT = {
    "no mixing": [CROP, FLIP, JITTER, {"op": "transpose", "p": 0.5}],
    "mosaic of the inputs": [MOSAIC],
    "yolo": [{"op": "resize", "longer": 32}, MOSAIC, ZOOM, MIXUP | {"p": 0.4}, JITTER, FLIP],
    "some mosaics": [FLIP, MOSAIC | {"p": 0.6}, ZOOM, MIXUP | {"p": 0.5}, NORMALIZE],
    "mixup, then fused": [CROP, JITTER, MIXUP, NORMALIZE, FLIP],
}
OTHERS = {
    "deit": [CROP, NORMALIZE, {"op": "erase", "p": 0.5}, {"op": "one_of", "steps": [MIXUP, CUTMIX], "p": 0.8}],
    "once a batch": [CROP, {"op": "one_of", "decide_per": "batch", "steps": [MIXUP, CUTMIX]}],
    "turned": [CROP, CUTMIX, {"op": "affine", "angle": {"uniform": [-30, 30]}}, {"op": "equalize"}],
}


def given(*names, **changed):
    every = {
        "image": list(map(LikeCupy, IMAGES)),
        "mask": [LikeCupy(image[..., 0].astype(np.int32)) for image in IMAGES],
        "boxes": [boxes.astype("f4" if i % 3 else "f8") for i, boxes in enumerate(BOXES)],
        "labels": [10 * i + np.arange(count) if count else np.array([]) for i, count in enumerate(COUNTS)],
        "area": [[f"{i}.{row}" for row in range(count)] for i, count in enumerate(COUNTS)],
        "label": [i % 5 for i in range(COUNT)],
    }
    return {name: every[name] for name in ("image", *names)} | changed


@pytest.fixture
def in_python(monkeypatch):
    """The calls that took the route of one sample at a time."""
    calls, run = [], call.Call.run
    monkeypatch.setattr(call.Call, "run", lambda self: calls.append(self) or run(self))
    return calls


def assert_as_in_python(compiled, targets, in_python, is_taped=True, **options):
    options = {"index": range(COUNT), "stack": False} | options
    ours = compiled.batch(**targets, **options)
    assert bool(in_python) != is_taped
    assert_same(ours, compiled.batch(**targets, **options, record=True))
    in_python.clear()
    return ours


def assert_same(ours, expected):
    assert list(ours) == list(expected)[:-1]
    for name, values in ours.items():
        assert type(values) is type(expected[name])
        for own, theirs in zip(
            getattr(values, "host", values), getattr(expected[name], "host", expected[name]), strict=True
        ):
            assert type(own) is type(theirs)
            np.testing.assert_array_equal(getattr(own, "host", own), getattr(theirs, "host", theirs), strict=True)


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize("steps", UPRIGHT.values(), ids=UPRIGHT)
def test_every_target_is_as_in_python(gpu, in_python, steps, layout):
    compiled = plan(*steps, backend="cupy", targets=TARGETS, output={"layout": layout})
    out = assert_as_in_python(compiled, given("mask", "boxes", "labels", "area", "label"), in_python)
    assert sum(map(len, out["boxes"])) > 5


@pytest.mark.parametrize("steps", OTHERS.values(), ids=OTHERS)
def test_classes_and_masks_are_as_in_python(gpu, in_python, steps):
    compiled = plan(*steps, backend="cupy", targets=TARGETS, output={"layout": "CHW"})
    for start, label in (0, given("label")["label"]), (40, RNG.dirichlet(np.ones(5), COUNT)):
        targets = given("mask", "labels", label=label)
        assert_as_in_python(compiled, targets, in_python, index=range(start, start + COUNT), stack=True)


@pytest.mark.parametrize("index", [[7] * COUNT, [1, 1, 1, 2] * 4 + [1] * 3, None])
def test_a_sample_is_not_its_own_partner(gpu, in_python, index):
    steps, targets = (CROP, MIXUP), given("labels")
    ours = plan(*steps, backend="cupy").batch(**targets, index=index)
    assert not in_python
    expected = plan(*steps).batch(**targets | {"image": IMAGES}, index=index)
    assert list(map(list, ours["labels"])) == list(map(list, expected["labels"]))


def test_boxes_in_fractions_and_as_lists(gpu, in_python):
    compiled = plan(MOSAIC, backend="cupy", targets={"boxes": {"format": "yolo", "output_format": "xywh"}})
    assert_as_in_python(compiled, given(boxes=[(np.abs(each) / 60).tolist() for each in BOXES]), in_python)


def test_tensors_give_tensors(gpu, in_python):
    torch, arrays = pytest.importorskip("torch"), given("boxes", "labels", "label")
    tensors = {name: list(map(torch.as_tensor, arrays[name])) for name in ("boxes", "labels", "label")}
    compiled = plan(CROP, MIXUP, backend="cupy", targets=TARGETS)
    assert_as_in_python(compiled, arrays | tensors, in_python, stack=True)
    assert_as_in_python(compiled, arrays | {"label": torch.tensor(arrays["label"])}, in_python)


def test_the_epoch_chooses_the_steps(gpu, in_python):
    compiled = plan(MOSAIC | {"epochs": [0, 2]}, ZOOM, backend="cupy")
    for epoch in 0, 2, 1:
        assert_as_in_python(compiled, given("boxes"), in_python, epoch=epoch)


def test_the_second_half_of_a_split(gpu, in_python):
    steps = {"crop": CROP, "norm": NORMALIZE, "mix": MIXUP}
    first, second = augcfg.compile({"seed": 0, "steps": steps, "targets": TARGETS}).split(after="norm")
    halfway = first.batch(image=IMAGES, index=range(COUNT))["image"]
    in_python.clear()
    assert_as_in_python(second, given("label", image=LikeCupy(halfway)), in_python)


@pytest.mark.parametrize(
    ("steps", "targets", "why"),
    [
        ([CROP, CUTMIX], given("boxes"), "boxes do not stay upright"),
        ([{"op": "rotate", "angle": 20}], given("boxes"), "boxes do not stay upright"),
        ([CROP, MIXUP | {"partner_steps": [CROP]}], given(), "step 2 (mixup) mixes one sample at a time"),
        ([{"op": "sequence", "steps": [CROP, MIXUP]}], given(), "step 1 (sequence) mixes one sample at a time"),
        ([CROP, {"op": "augmix"}], given("labels"), "step 2 (augmix) mixes one sample at a time"),
        ([CROP, {"op": "jpeg_artifacts", "quality": 90}, MIXUP], given(), "needs Python"),
        ([CROP, MIXUP], given(keypoints=[np.ones((2, 2))] * COUNT), "keypoints follows the steps one sample at a time"),
    ],
)
def test_the_rest_is_planned_in_python_and_explain_says_why(gpu, in_python, steps, targets, why):
    compiled = plan(*steps, backend="cupy")
    assert_as_in_python(compiled, targets, in_python, is_taped=False)
    *_, line = compiled.explain(**{name: values[1] for name, values in targets.items()}).splitlines()
    assert line.startswith("planning of a batch: in Python, as")
    assert why in line


def test_explain_says_that_a_batch_is_compiled(gpu):
    sample = {name: values[1] for name, values in given("boxes").items()}
    assert plan(*UPRIGHT["yolo"], backend="cupy").explain(**sample).endswith("planning of a batch: compiled")


@pytest.mark.parametrize(
    ("steps", "changed", "message"),
    [
        ([MIXUP], {}, "give them one size"),
        ([MOSAIC], {"boxes": [*BOXES[:-1], [[5, 5, 1, 1]]]}, "inside out"),
        ([MOSAIC], {"boxes": [*BOXES[:-1], [[np.nan, 5, 9, 9]]]}, "not finite"),
        ([MOSAIC], {"boxes": [*BOXES[:-1], np.ones((2, 5))]}, r"has shape \(2, 5\)"),
        ([MOSAIC], {"boxes": BOXES, "labels": [np.arange(9)] + [np.arange(2)] * (COUNT - 1)}, "labels has 9 entries"),
        ([MOSAIC], {"label": [0] * (COUNT - 1) + [5]}, "must be from 0 to 4"),
        ([MOSAIC], {"label": [0] * (COUNT - 1) + [True]}, "must hold only numbers"),
        ([MOSAIC], {"label": [0] * (COUNT - 1) + [np.True_]}, "must hold only numbers"),
        ([MOSAIC], {"label": [0] * (COUNT - 1) + [None]}, "it has no label|it has label"),
    ],
)
def test_a_fault_names_its_sample(gpu, steps, changed, message):
    with pytest.raises(augcfg.InputError, match=rf"sample \d+: .*({message})"):
        plan(*steps, backend="cupy", targets=TARGETS).batch(**given(**changed))


@pytest.mark.parametrize("seed", range(max(int(os.environ.get("AUGCFG_FUZZ_CASES", "0")) // 100, 3)))
def test_random_steps_around_mixing_are_as_in_python(gpu, seed):
    rng = random.Random(seed)
    examples = [{"op": op} | each for op, model in operators().items() if "." not in op for each in model.examples]
    targets = given(*rng.sample(["mask", "boxes", "labels", "label"], rng.randrange(5)))
    expected = None
    while expected is None:
        mixing = [rng.choice([MIXUP, CUTMIX, MOSAIC]) | {"p": rng.choice([0.5, 1])} for _ in range(rng.randrange(3))]
        steps = [each for step in mixing for each in (rng.choice(examples), CROP, step)] + rng.sample(examples, 2)
        with suppress(augcfg.InputError, augcfg.ConfigError):
            compiled = plan(*steps, backend="cupy", targets=TARGETS, output={"layout": rng.choice(["HWC", "CHW"])})
            expected = compiled.batch(**targets, index=range(COUNT), stack=False, record=True)
    assert_same(compiled.batch(**targets, index=range(COUNT), stack=False), expected)


@pytest.mark.parametrize("step", [MOSAIC, CUTMIX, MIXUP])
def test_a_step_can_look_at_mixed_masks_on_the_gpu(gpu, step):
    steps, masks = (CROP, step, {"op": "mask_aware_crop", "size": [8, 8]}), [image[..., 0] // 250 for image in IMAGES]
    ours = plan(*steps, backend="cupy").batch(**given(mask=list(map(LikeCupy, masks))), index=range(COUNT))
    expected = plan(*steps).batch(image=IMAGES, mask=masks, index=range(COUNT))
    np.testing.assert_array_equal(ours["mask"].host, expected["mask"])
