from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import Field

import augcfg
from augcfg import ops
from augcfg._config import Config
from augcfg._model.base import Model
from augcfg._model.numeric import Number

FLIP = {"op": "flip"}
NORM = {"op": "normalize", "mean": 0.5, "std": 0.5}
JITTER = {"op": "color_jitter"}


def test_before_and_after_place_steps_and_a_dump_keeps_the_order():
    steps = {
        "e": FLIP | {"after": "d"},
        "b": FLIP | {"enabled": False},
        "gone": None,
        "g": FLIP,
        "c": FLIP | {"after": "b"},
        "d": FLIP | {"after": "b"},
        "a": FLIP | {"before": "b"},
        "f": FLIP | {"after": "gone"},
    }
    config = augcfg.load({"steps": steps})
    dump = config.model_dump(mode="json")
    assert [step["name"] for step in dump["steps"]] == list("abcdefg")
    assert augcfg.load(dump) == config == augcfg.load(config.model_dump(exclude_defaults=True))


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([FLIP | {"name": "a"}, FLIP | {"name": "a"}], "duplicate name 'a'"),
        ({"a": FLIP | {"name": "b"}}, "key already names it"),
        ({"mirror": FLIP, "b": FLIP | {"after": "miror"}}, "did you mean 'mirror'"),
        ({"a": FLIP | {"after": "b"}, "b": FLIP | {"before": "a"}}, "circle"),
        ({"a": FLIP | {"after": "a"}}, "circle"),
        ({"a": FLIP, "b": FLIP | {"after": "a", "before": "a"}}, "not both"),
        ({"mirror": FLIP, "miror": {"p": 0}}, "did you mean 'mirror'"),
        (FLIP, "is a single step"),
        (["flip"], "{op: flip}"),
        ([{"resize": {"size": 4}}], "did you mean `op: resize`"),
        ([{"op": "RandomHorizontalFlip"}], "did you mean 'flip'"),
        ([{"op": "CenterCrop"}], "did you mean 'crop'"),
        ([{"op": "mylab.absent"}], "augcfg.register"),
        ([{"op": "affine", "degrees": 3}], "did you mean 'angle'"),
        ([{"op": "affine", "border_mode": 3}], "did you mean 'out_of_bounds_policy'"),
        ([{"op": "crop", "crop": [1]}], "steps[0] (crop), crop: must"),
        ({"pick": {"op": "one_of", "steps": [FLIP | {"p": 2}]}}, "step 'pick' (one_of) > steps[0] (flip), p: must"),
    ],
)
def test_a_bad_step_is_named(steps, said, refusal):
    assert said in refusal({"steps": steps})


def group(op, *steps, **arguments):
    return {"op": op, "steps": steps, **arguments}


@pytest.mark.parametrize(
    ("steps", "culprit"),
    [
        ([NORM, JITTER], "steps[1] (color_jitter)"),
        ([JITTER | {"after": "norm"}, NORM | {"name": "norm"}], "steps[0] (color_jitter)"),
        ([NORM, group("one_of", FLIP, JITTER)], "steps[1] (one_of) > steps[1] (color_jitter)"),
        ([group("one_of", NORM, FLIP), JITTER], "steps[1] (color_jitter)"),
        ([group("sequence", NORM, JITTER)], "steps[0] (sequence) > steps[1] (color_jitter)"),
        (
            [group("one_of", {"op": "mixup", "partner_steps": {"norm": NORM, "jitter": JITTER}})],
            "steps[0] (one_of) > steps[0] (mixup), partner_steps.jitter",
        ),
        ([group("some_of", JITTER, NORM, n=2, shuffle=True)], "steps[0] (some_of) > steps[0] (color_jitter)"),
        (
            [ops.Normalize(mean=0, std=1), ops.Sequence(steps=[ops.ColorJitter()])],
            "steps[1] (sequence) > steps[0] (color_jitter)",
        ),
    ],
)
def test_no_full_scale_after_normalize(steps, culprit, refusal):
    assert refusal({"steps": steps}).startswith(f"{culprit}: needs a full scale")


@pytest.mark.parametrize(
    "steps",
    [
        [NORM | {"enabled": False}, JITTER],
        [NORM, JITTER | {"enabled": False}],
        [NORM, {"op": "gaussian_noise", "std": 1, "units": "value"}],
        [group("one_of", NORM, JITTER)],
        [group("some_of", NORM, JITTER, n=1)],
        [group("some_of", JITTER, NORM, n=2)],
    ],
)
def test_full_scale_lasts_where_normalize_cannot_come_first(steps):
    assert len(augcfg.load({"steps": steps}).steps) == len(steps)


class Turn(Model):
    op: Literal["turn"] = "turn"
    turn: Number = 0.0
    twice: bool = False


class Shift(Model):
    op: Literal["shift"] = "shift"


class Stain(ops.Operator):
    op: Literal["mylab.stain"] = "mylab.stain"
    depth: int = 1
    moves: list[Annotated[Turn | Shift, Field(discriminator="op")]] = []  # noqa: RUF012

    def lower(self, draw, canvas):
        yield from ()


def test_a_registered_operator_validates_dumps_and_has_a_schema():
    assert augcfg.register(Stain) is Stain
    written = {"steps": [group("sequence") | {"steps": [{"op": "mylab.stain", "moves": [{"op": "turn", "turn": 2}]}]}]}
    config = augcfg.load(written)
    assert config.steps[0].steps == (Stain(moves=[Turn(turn=2, twice=None)]),)
    assert augcfg.load(config.model_dump(mode="json")) == config
    validator = jsonschema.Draft202012Validator(Config.model_json_schema())
    assert validator.is_valid(written)
    assert not validator.is_valid({"steps": [{"op": "mylab.stain", "moves": [{"op": "turn", "trun": 2}]}]})


def test_faults_in_nested_models_are_placed(write, refusal):
    augcfg.register(Stain)
    path = write("""
        steps:
          - op: mylab.stain
            depth: "3"
            moves:
              - op: turn
                twise: true
                turn: x
              - op: shfit
        """)
    assert [line.removeprefix(str(path)) for line in refusal(path).splitlines()] == [
        ":3: steps[0] (mylab.stain), depth: must be an integer, not '3'",
        ":6: steps[0] (mylab.stain), moves[0].twise: unknown key; did you mean 'twice'?",
        ":7: steps[0] (mylab.stain), moves[0].turn: must be a number, not the text 'x'",
        ":8: steps[0] (mylab.stain), moves[1].op: 'shfit' is not one of turn, shift; did you mean 'shift'?",
    ]


def test_register_refuses_what_could_clash():
    class Rival(Stain):
        pass

    augcfg.register(Stain)
    for model, said in ((ops.Flip, "dot"), (Rival, "already registered"), (dict, "subclass")):
        with pytest.raises(augcfg.ConfigError, match=said):
            augcfg.register(model)
