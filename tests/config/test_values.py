import json
import pickle
from typing import Annotated

import numpy as np
import pytest

import augcfg
from augcfg._model.base import Model
from augcfg._model.numeric import Numeric
from augcfg._model.registry import operators
from augcfg._random.values import Arg, Choice, Frames, LogUniform, Normal, Ramp, Uniform, Value


def step(op, **arguments):
    return {"steps": [{"op": op, **arguments}]}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (2, 2.0),
        (np.float32(0.5), 0.5),
        (None, 1.0),
        ([1, 2], (1.0, 2.0)),
        (np.array([1, 2]), (1.0, 2.0)),
        ({"uniform": (1, 2), "per": None}, Uniform(1.0, 2.0)),
        (Uniform(1, 2, "frame"), Uniform(1.0, 2.0, "frame")),
        ({"log_uniform": [0.5, 2], "per": "frame"}, LogUniform(0.5, 2.0, "frame")),
        ({"normal": [1, 9]}, Normal(1.0, 9.0)),
        ({"choice": [[1, 2], [3, 4]], "weights": [0, 1]}, Choice(((1.0, 2.0), (3.0, 4.0)), (0.0, 1.0))),
        ({"frames": np.ones((1, 2))}, Frames(((1.0, 1.0),))),
        ({"ramp": [[1, 2], {"uniform": [1, 2]}]}, Ramp((1.0, 2.0), Uniform(1.0, 2.0))),
        ([{"arg": "x"}, {"frames": [1, 2]}], (Arg("x"), Frames((1.0, 2.0)))),
    ],
)
def test_every_form_is_read_and_dumped(written, expected):
    config = augcfg.load(step("affine", scale=written))
    assert repr(config.steps[0].scale) == repr(expected)
    assert augcfg.ops.Affine(scale=written) == config.steps[0]
    assert augcfg.load(json.loads(config.model_dump_json())) == config


def test_integer_arguments_hold_integers():
    assert repr(augcfg.ops.Crop(crop=[4.0, {"uniform": [np.int64(2), 3.0]}]).crop) == repr((4, Uniform(2, 3)))


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (step("affine", angle=True), "angle: must be a number, not True"),
        (step("affine", angle="3"), "not the text '3'"),
        (step("affine", angle=float("nan")), "finite"),
        (step("affine", angle=10**5000), "at most 1e+30"),
        (step("affine", angle=[-10, 10]), "{uniform: [-10, 10]}"),
        (step("affine", angle={"unifrom": [0, 1]}), "did you mean 'uniform'"),
        (step("affine", angle={"uniform": [2, 1]}), "lower bound comes first"),
        (step("affine", angle={"uniform": [1]}), "[low, high]"),
        (step("affine", angle={"uniform": [0, 1], "normal": [0, 1]}), "exactly one of"),
        (step("affine", angle={"uniform": [0, 1], "weights": [1, 1]}), "uniform takes no 'weights'"),
        (step("affine", angle={"uniform": [0, 1], "per": "frames"}), "did you mean 'frame'"),
        (step("affine", angle={"log_uniform": [0, 1]}), "over 0"),
        (step("affine", angle={"normal": [0, -1]}), "at least 0, not -1"),
        (step("affine", angle={"choice": []}), "one or more"),
        (step("affine", angle={"choice": [1, 2], "weights": [1]}), "each of the 2 options"),
        (step("affine", angle={"choice": [1, 2], "weights": [0, 0]}), "cannot all be 0"),
        (step("affine", angle={"frames": [{"uniform": [0, 1]}]}), "constants"),
        (step("affine", angle={"ramp": [0, {"uniform": [0, 1], "per": "frame"}]}), "per-sample"),
        (step("affine", scale={"ramp": [[1, 1], [1, 1, 1]]}), "one shape"),
        (step("affine", scale={"choice": [1, [1, 1]]}), "one shape"),
        (step("affine", scale={"uniform": [0, 1]}), "over 0, not 0"),
        (step("affine", scale=[1, 1, 1, 1]), "a list of 2 or 3"),
        (step("crop", crop=[4.5, 4]), "integer, not 4.5"),
        (step("crop", crop=[{"ramp": [2, 4]}, 4]), "never per-frame"),
        (step("flip", p={"uniform": [0, 1], "per": "frame"}), "never per-frame"),
        (step("flip", p={"uniform": [0.5, 1.5]}), "from 0 to 1, not 1.5"),
        (step("flip", enabled="true"), "true or false, not 'true'"),
        (step("flip", enabled=1), "true or false, not 1"),
        (step("resize", size=4, interpolation="bilinear"), "did you mean 'linear'"),
        (step("random_resized_crop", size=4, scale=["0.1", 1]), "scale[0]: must be a number"),
        (step("random_resized_crop", size=4, scale=[float("nan"), 1]), "nan"),
        (step("random_resized_crop", size=4, scale=[0.1]), "too few"),
        (step("crop", crop=None), "crop: is required"),
        ({"seed": -1}, "seed: must be greater than or equal to 0, not -1"),
        ({"seed": True}, "seed: must be an integer"),
        ({"version": 2}, "version 2 is later"),
        ({"version": True}, "must be 1"),
        ({"input": {"min_value": 2, "max_value": 1}}, "under max_value"),
        ({"output": {"dtype": "float"}}, "float32"),
        ({"targets": {"depth": {}}}, "targets.depth.kind: is required"),
        ({"targets": {"index": {"kind": "mask"}}}, "reserved"),
        ({"targets": {"eyes_visible": {"kind": "mask"}}}, "reserved"),
        ({"targets": {"mask": {"kind": "boxes"}}}, "is always mask"),
        ({"targets": {"mask": {"fil": 1}}}, "targets.mask.fil: unknown key; did you mean 'fill'"),
        ({"targets": {"keypoints": {"flip_pairs": [[1, 2], [2, 3]]}}}, "point 2 with both 1 and 3"),
    ],
)
def test_a_bad_value_is_named(config, said, refusal):
    assert said in refusal(config)


def test_matrices():
    class Holder(Model):
        matrix: Annotated[Value, Numeric(rank=2)]

    assert Holder(matrix=np.eye(2)).matrix == ((1, 0), (0, 1))
    assert Holder(matrix=[[1, {"arg": "a"}]]).matrix == ((1, Arg("a")),)
    assert Holder(matrix={"frames": np.ones((1, 1, 2))}).matrix == Frames((((1, 1),),))
    with pytest.raises(ValueError, match="rows must be lists of one length"):
        Holder(matrix=[[1, 2], [3]])


def test_targets_get_their_kind():
    targets = {"masks": {"fill": 255}, "depth": {"kind": "heatmap"}, "boxes": None, "labels": {}}
    config = augcfg.load({"targets": targets, "input": {"color": None, "max_pixels": 1e6}})
    assert {name: (options.kind, options.fill) for name, options in config.targets.items()} == {
        "masks": ("mask", 255),
        "depth": ("heatmap", 0),
    }
    assert (config.input.color, config.input.max_pixels) == ("rgb", 1_000_000)
    assert augcfg.load(config.model_dump(mode="json")) == config


@pytest.mark.parametrize("op", operators())
def test_every_example_survives_a_dump_and_a_pickle(op):
    for example in operators()[op].examples:
        config = augcfg.load(step(op, **example))
        assert pickle.loads(pickle.dumps(config)) == config
        assert augcfg.load(json.loads(config.model_dump_json())) == config
        assert augcfg.load(config.model_dump()) == config
        assert augcfg.load(config, overrides=["steps.0.name=null"]) == config
