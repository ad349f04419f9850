import pytest
from jsonschema import Draft202012Validator

import augcfg
from augcfg import ConfigError

FLIP, NORM = {"op": "flip"}, {"op": "normalize", "mean": 0.5, "std": 0.2}


def steps_of(config, view):
    return {step.name: step for step in config.views[view].steps}


def test_extends_merges_by_view_and_step_name():
    local = {"count": 4, "steps": {"crop": {"size": 64}, "gray": None, "turn": {"op": "transpose", "after": "crop"}}}
    config = augcfg.load(
        {"extends": "dinov2_train", "views": {"local": local, "global_2": None, "clean": {"steps": []}}}
    )
    assert {name: view.count for name, view in config.views.items()} == {"global_1": 1, "local": 4, "clean": 1}
    steps = steps_of(config, "local")
    assert list(steps) == ["crop", "turn", "mirror", "jitter", "blur", "norm"]
    assert (steps["crop"].size, steps["crop"].scale) == (64, (0.05, 0.32))


@pytest.mark.parametrize("start", ["dinov2_train", augcfg.load("dinov2_train")], ids=["file", "model"])
def test_overrides_reach_one_view(start):
    overrides = ["views.local.count=2", "views.global_1.steps.mirror.p=0", "views.new.steps=[{op: flip}]"]
    config = augcfg.load(start, overrides=[*overrides, "views.global_2.steps.solarize=null"])
    assert (config.views["local"].count, config.views["new"].steps[0].op) == (2, "flip")
    assert [steps_of(config, view)["mirror"].p for view in ("global_1", "global_2")] == [0, 0.5]
    assert "solarize" not in steps_of(config, "global_2")
    assert augcfg.load(config.model_dump(mode="json")).model_dump() == config.model_dump()


def test_a_view_may_have_the_name_of_a_key():
    views = {name: {"steps": {"a": FLIP}} for name in ("steps", "op", "uniform")}
    config = augcfg.load({"views": views}, overrides=["views.steps.count=2", "views.op.steps.a.p=0"])
    assert (config.views["steps"].count, config.views["op"].steps[0].p, len(config.views)) == (2, 0, 3)


def test_a_mistyped_view_is_not_taken_for_a_new_one():
    with pytest.raises(ConfigError, match="no view is named 'locl'; did you mean 'local'"):
        augcfg.load("dinov2_train", overrides=["views.locl.count=2"])
    with pytest.raises(ConfigError, match="no view is named 'locl'; did you mean 'local'"):
        augcfg.load({"extends": "dinov2_train", "views": {"locl": {"count": 2}}})


@pytest.mark.parametrize(
    ("views", "message"),
    [
        ([FLIP], "views: must be a mapping of name to view"),
        ({"a": [FLIP]}, "view 'a': must be a mapping such as"),
        ({"a": {"count": 0}}, "view 'a', count: must be greater than or equal to 1"),
        ({"a": {"count": 1.5}}, "view 'a', count: must be an integer"),
        ({"a": {"count": 200}, "b": {"count": 57}}, "the counts add up to 257, but the most is 256"),
        ({"a": {"step": []}}, "did you mean 'steps'"),
        ({"record": {}}, "is reserved"),
        ({"../a": {}}, "letters, digits"),
        ({"a": {"steps": {"m": FLIP | {"p": 2}}}}, r"view 'a' > step 'm' \(flip\), p: "),
    ],
)
def test_faults(views, message):
    with pytest.raises(ConfigError, match=message):
        augcfg.load({"views": views})


def test_the_full_scale_is_followed_into_each_view_but_not_across_them(tmp_path):
    augcfg.load({"views": {"a": {"steps": [NORM]}, "b": {"steps": [{"op": "solarize"}]}}})
    (path := tmp_path / "c.yaml").write_text(f"steps: [{NORM}]\nviews:\n  b:\n    steps:\n      - op: solarize\n")
    with pytest.raises(ConfigError, match=r"c.yaml:5: view 'b' > steps\[0\] \(solarize\): needs a full scale"):
        augcfg.load(path)


def test_the_schema_agrees():
    is_valid = Draft202012Validator(augcfg.Config.model_json_schema()).is_valid
    partial = {"views": {"local": {"steps": {"crop": {"size": 64}}}, "global_2": None}}
    assert is_valid({"views": {"a": {"count": 2, "steps": [FLIP]}}})
    assert is_valid(partial | {"extends": "dinov2_train"})
    assert not any(map(is_valid, [partial, {"views": {"a": {"count": 0}}}, {"views": {"a": {"step": []}}}]))


def test_hydra_instantiates_views():
    utils, omegaconf = pytest.importorskip("hydra.utils"), pytest.importorskip("omegaconf")
    node = {"_target_": "augcfg.compile", "views": {"a": {"count": "${crops}", "steps": [FLIP]}}}
    plan = utils.instantiate(omegaconf.OmegaConf.create({"crops": 3, "augment": node}).augment)
    assert "view a, copy 2" in plan.explain()
