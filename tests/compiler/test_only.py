"""The step key `only`: each image must get what a plan of just its own steps gives."""

import json
import warnings
from typing import Literal

import numpy as np
import pytest

import augcfg
from augcfg._compiler.steps import build_nodes
from augcfg._compiler.survey import survey
from augcfg._ir.canvas import Canvas
from augcfg._ir.coordinates import is_geometric
from augcfg._ir.geometry import TakeFrames
from augcfg._model import registry
from augcfg.lowering import Move, Operator
from tests import support

IMAGES = {"image": support.noise(30, 40, 3), "next": support.noise(30, 40, 3, seed=1)}
TARGETS = {"next": {"kind": "image"}}
CROP = {"op": "random_crop", "size": 24, "name": "crop"}
NOISE = {"op": "gaussian_noise", "std": {"uniform": [0.05, 0.2]}, "p": 0.7}
STEPS = [
    NOISE | {"name": "a", "only": ["next"]},
    CROP,
    NOISE | {"name": "b", "only": ["image"]},
    {"op": "one_of", "name": "c", "steps": [{"op": "box_blur"}, {"op": "erase", "fill": "mean"}], "only": ["next"]},
    {"op": "convert_color", "to": "gray", "name": "d", "only": ["next"]},
    {"op": "normalize", "mean": 0.5, "std": 0.25, "name": "e", "only": ["next"]},
    {"op": "sequence", "name": "f", "steps": [{"op": "invert", "only": ["image"]}, {"op": "flip", "p": 0.5}]},
]


def own_steps(steps, name):
    kept = [step | {"enabled": name in step.get("only", [name]), "only": None} for step in steps]
    return [step | {"steps": own_steps(step["steps"], name)} if "steps" in step else step for step in kept]


def alone(plan, steps, name, index):
    return plan(*own_steps(steps, name))(image=IMAGES[name], index=index)["image"]


def test_calls_tapes_batches_and_replay(plan):
    steps, count = plan(*STEPS, targets=TARGETS), 24
    batch = steps.batch(**{name: [image] * count for name, image in IMAGES.items()}, index=range(count))
    for index in range(count):
        out = steps(**IMAGES, index=index)
        record = json.loads(json.dumps(steps(**IMAGES, index=index, record=True)["record"]))
        replayed = steps.replay(record, **IMAGES)
        for name in IMAGES:
            for found in out[name], batch[name][index], replayed[name]:
                np.testing.assert_array_equal(found, alone(plan, STEPS, name, index))
    assert (out["image"].dtype, out["next"].dtype, out["next"].shape) == (np.uint8, np.float32, (24, 24, 1))
    assert "step e (normalize)" in record["taken"]
    assert steps.invert(record, mask=np.ones((24, 24), np.uint8))["mask"].sum() == 24 * 24


@pytest.mark.parametrize("shared", [0, 1, 3, 5])
def test_views(plan, shared):
    views = {"v": {"count": 2, "steps": STEPS[shared:]}}
    steps = plan(*STEPS[:shared], targets=TARGETS, views=views, fuse=False)
    for name, image in IMAGES.items():
        own = {"v": {"count": 2, "steps": own_steps(STEPS[shared:], name)}}
        expected = plan(*own_steps(STEPS[:shared], name), views=own, fuse=False)
        for index in range(8):
            np.testing.assert_array_equal(
                steps(**IMAGES, index=index)["v"][name], expected(image=image, index=index)["v"]["image"]
            )
    out = steps(**IMAGES, index=1, record=True)
    np.testing.assert_array_equal(steps.replay(out["record"], **IMAGES)["v"]["next"], out["v"]["next"])
    np.testing.assert_array_equal(steps.replay(out["v"]["record"][1], **IMAGES)["next"], out["v"]["next"][1])


def test_partners_take_it_too(plan):
    steps = [*STEPS[:3], {"op": "mixup", "weight": 0.5, "name": "mix"}]
    partner = {"image": IMAGES["next"], "next": IMAGES["image"], "index": 9}
    aimed = plan(*steps, targets=TARGETS)
    out = aimed(**IMAGES, mix=[partner], index=0, record=True)
    for name, image in IMAGES.items():
        expected = plan(*own_steps(steps, name))(image=image, mix=[{"image": partner[name], "index": 9}], index=0)
        np.testing.assert_array_equal(out[name], expected["image"])
        np.testing.assert_array_equal(aimed.replay(out["record"], **IMAGES, mix=[partner])[name], out[name])


@pytest.mark.parametrize("op", ["erase", "grid_dropout", "pixel_dropout"])
@pytest.mark.parametrize("name", IMAGES)
def test_a_mask_fill_follows_the_holes_of_any_image(plan, op, name):
    given = {"image": np.zeros((30, 40, 3), np.uint8), "next": np.zeros((30, 40, 2), np.uint8)}
    dropout = {"op": op, "fill_values": [9] * given[name].shape[-1], "mask_fill": 9, "p": 0.8}
    steps = plan({"op": "sequence", "steps": [dropout], "only": [name]}, CROP, targets=TARGETS)
    outs = [steps(**given, mask=np.zeros((30, 40), np.uint8), index=index) for index in range(12)]
    np.testing.assert_array_equal([out["mask"] for out in outs], [out[name][..., 0] for out in outs])
    assert [any(out[each].any() for out in outs) for each in given] == [each == name for each in given]


def test_every_step_that_moves_pixels_is_refused():
    clip = Canvas((40, 50), 3, 4, np.dtype(np.uint8), 0, 255, kind="video", axis_names="FHWC")
    for op, model in registry.operators().items():
        for example in model.examples if "." not in op else ():
            found = survey(build_nodes(augcfg.load({"steps": [{"op": op, **example}]}).steps), [], clip)
            primitives = [item.primitive for item in found.primitives]
            moves = any(is_geometric(each) or isinstance(each, TakeFrames) for each in primitives)
            if moves or (found.mixes and not model.only_adapts) or found.observes or model.needs_scan:
                with pytest.raises(augcfg.ConfigError, match=rf"\({op}\), only: is for colour"):
                    augcfg.load({"steps": [{"op": op, **example, "only": ["image"]}]})
            else:
                assert augcfg.load({"steps": [{"op": op, **example, "only": ["image"]}]}).steps[0].only == ("image",)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"op": "invert", "only": ["nxt"]}, "'nxt' is not an image target; did you mean 'next'"),
        ({"op": "invert", "only": ["mask"]}, "'mask' is not an image target"),
        ({"op": "invert", "only": []}, "too few"),
        ({"op": "invert", "only": "next"}, "must be a list"),
        ({"op": "one_of", "steps": [{"op": "sequence", "steps": [CROP]}], "only": ["next"]}, "random_crop moves"),
        ({"op": "sequence", "steps": [{"op": "invert", "only": ["image"]}], "only": ["next"]}, "left out by"),
        ({"op": "mixup", "partner_steps": [CROP | {"only": ["next"]}]}, "random_crop moves"),
        ({"op": "sequence", "steps": [STEPS[5], {"op": "invert"}]}, "needs a full scale"),
    ],
)
def test_config_errors(step, message):
    for config in {"steps": [step]}, {"views": {"v": {"steps": [step]}}}:
        with pytest.raises(augcfg.ConfigError, match=message):
            augcfg.load({"targets": TARGETS, **config})


def test_another_main_target_is_an_error():
    with pytest.raises(augcfg.InputError, match="names image, but this call's main target is video"):
        support.plan({"op": "invert", "only": ["image"]})(video=IMAGES["image"][None])


def test_the_clamp_warning_is_for_images_that_the_step_changes():
    scores, inside = np.full((9, 9, 3), -3, np.float32), np.zeros((9, 9, 3), np.float32)
    with warnings.catch_warnings(action="error"):
        support.plan(NOISE | {"p": 1, "only": ["image"]}, targets=TARGETS)(image=inside, next=scores)
    with pytest.warns(augcfg.InputWarning, match="the next has values"):
        support.plan(NOISE | {"p": 1, "only": ["next"]}, targets=TARGETS)(image=scores, next=scores)


def test_users_operators(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})

    @augcfg.register
    class Top(Operator):
        op: Literal["lab.top"] = "lab.top"

        def lower(self, draw, canvas):
            yield Move.window((0, 0), (3, 4))

    @augcfg.register
    class Rows(Operator):
        op: Literal["lab.rows"] = "lab.rows"
        only: int = 1

        def lower(self, draw, canvas):
            yield Move.window((0, 0), (self.only, 4))

    assert support.plan({"op": "lab.rows", "only": 2})(image=IMAGES["image"])["image"].shape == (2, 4, 3)
    with pytest.raises(augcfg.InputError, match=r"next: step 1 \(lab.top\): it moves pixels"):
        support.plan({"op": "lab.top", "only": ["next"]}, targets=TARGETS)(**IMAGES)
