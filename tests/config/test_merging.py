import pytest

import augcfg
from augcfg import ops
from augcfg._random.values import Normal, Uniform

STEPS = {
    "turn": {"op": "affine", "angle": {"uniform": [0, 9], "per": "frame"}, "scale": [1, 2], "p": 0.5},
    "normal": {"op": "flip", "p": 0.25},
    "pick": {"op": "one_of", "steps": {"frames": {"op": "flip"}, "op": {"op": "rotate90"}}},
}
MAPPED = {"seed": 1, "steps": STEPS}
LISTED = {"seed": 1, "steps": [step | {"name": name} for name, step in STEPS.items()]}


@pytest.fixture(params=[MAPPED, LISTED, augcfg.load(MAPPED)], ids=["mapping", "list", "model"])
def base(request):
    return augcfg.load(MAPPED), request.param


def names(config):
    return [step.name for step in config.steps]


@pytest.mark.parametrize(
    ("override", "changes"),
    [
        ("steps.turn.p=1e-1", {"p": 0.1}),
        ("steps.0.scale.1=3", {"scale": (1, 3)}),
        ("+steps[0].scale[-1]=3", {"scale": (1, 3)}),
        ("steps.turn.p=null", {"p": 1}),
        ("steps.turn={shear: 2}", {"shear": 2}),
        ("steps.turn.op=affine", {}),
        ("steps.turn.angle=4", {"angle": 4}),
        ("steps.turn.angle={uniform: [1, 2]}", {"angle": Uniform(1, 2)}),
        ("steps.turn.angle.uniform=[1, 2]", {"angle": Uniform(1, 2, "frame")}),
        ("steps.turn.angle.normal=[1, 2]", {"angle": Normal(1, 2)}),
        ("steps.turn.angle.per=sample", {"angle": Uniform(0, 9)}),
        ("steps.turn.scale.uniform=[1, 2]", {"scale": Uniform(1, 2)}),
    ],
)
def test_an_override_changes_only_what_it_names(base, override, changes):
    before, written = base
    after = augcfg.load(written, overrides=[override])
    assert after.steps == (before.steps[0].model_copy(update=changes), *before.steps[1:])
    assert augcfg.load(written) == before


def test_overrides_add_remove_and_replace_steps(base):
    overrides = ["steps.normal=null", "steps.turn.op=rotate90", "steps.new.op=flip", "steps.new.before=turn"]
    config = augcfg.load(base[1], overrides=[*overrides, "steps.pick.steps.frames.p=0"])
    assert config.steps[:2] == (ops.Flip(name="new"), ops.Rotate90(name="turn"))
    assert [(step.name, step.p) for step in config.steps[2].steps] == [("frames", 0), ("op", 1)]
    assert names(augcfg.load(base[1], overrides=["steps=[{op: flip, name: only}]"])) == ["only"]


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("steps.trun.p=1", "did you mean 'turn'"),
        ("steps.trun=null", "did you mean 'turn'"),
        ("steps.turn.scale.2=1", "list of 2"),
        ("steps.turn.anlge=1", "did you mean 'angle'"),
        ("steps.turn.p=[1", "not valid YAML"),
        ("steps.turn", "key=value"),
    ],
)
def test_a_bad_override_is_quoted(base, override, said, refusal):
    message = refusal(base[1], override)
    assert said in message
    assert repr(override) in message


@pytest.mark.parametrize("as_list", [False, True])
def test_extends_merges_by_name(base, as_list, write):
    write(base[0].model_dump_json(), "bases/first.json")
    write("extends: first.json\nfuse: false", "bases/second.yaml")
    steps = {
        "normal": {"op": "rotate90"},
        "turn": {"angle": {"normal": [0, 1]}},
        "new": {"op": "flip", "after": "turn"},
    }
    steps = [step | {"name": name} for name, step in steps.items()] if as_list else steps
    config = augcfg.load({"extends": write("extends: bases/second.yaml\nseed: null"), "steps": steps})
    assert (config.seed, config.fuse, names(config)) == (None, False, ["turn", "new", "normal", "pick"])
    assert (config.steps[0].angle, config.steps[0].p) == (Normal(0, 1), 0.5)
    assert config.steps[2] == ops.Rotate90(name="normal")


def test_extending_a_preset():
    assert names(augcfg.load({"extends": "imagenet_train", "steps": {"mirror": None}})) == ["crop", "norm"]
    assert augcfg.load({"extends": "imagenet_train", "steps": [{"op": "flip"}]}).steps == (ops.Flip(),)
    assert augcfg.load({"extends": "imagenet_train"}, overrides=["extends=cifar_train"]) == augcfg.load("cifar_train")


def test_a_step_or_target_named_like_a_draw_merges(write):
    path = write("steps: {a: {op: flip}}\ntargets: {mask: {fill: 1}}")
    config = augcfg.load({"extends": path, "steps": {"normal": ops.Flip()}, "targets": {"normal": {"kind": "image"}}})
    assert (names(config), list(config.targets)) == (["a", "normal"], ["mask", "normal"])


def test_overrides_see_each_other_but_not_through_an_alias(write):
    path = write("steps: [&a {op: flip, p: 0.5}, *a, {op: invert, name: old}]")
    overrides = "steps.0.p=0", "steps.old.name=new", "steps.new.p=0.25", "steps.old={op: flip}", "steps.old.p=0.75"
    steps = augcfg.load(path, overrides=overrides).steps
    assert [(step.name, step.p) for step in steps] == [(None, 0), (None, 0.5), ("new", 0.25), ("old", 0.75)]
