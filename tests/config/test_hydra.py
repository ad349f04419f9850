import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from omegaconf import OmegaConf

import augcfg
from augcfg._config import preset_names

hydra = pytest.importorskip("hydra")
ROOT = Path(__file__).parents[2]
IMAGE = np.arange(72, dtype=np.uint8).reshape(4, 6, 3)
STEPS = {"mirror": {"op": "flip", "axis": "${axis}"}}


def compose(*overrides):
    with hydra.initialize(version_base="1.3"):
        return hydra.compose(overrides=list(overrides))


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_is_in_the_group(name):
    node = compose(f"+augcfg={name}").augcfg
    assert augcfg.load(node) == augcfg.load(name)
    assert isinstance(hydra.utils.instantiate(node), augcfg.Plan)


def test_overrides_reach_arguments_left_at_their_default():
    overrides = ["steps.mirror.axis=vertical", "steps.mirror.p={uniform:[0,1]}", "steps.norm=null", "input.color=bgr"]
    node = compose("+augcfg@train.augment=imagenet_train", *(f"train.augment.{text}" for text in overrides))
    expected = augcfg.load("imagenet_train", overrides=[text.replace(":", ": ") for text in overrides])
    assert augcfg.load(node.train.augment) == expected


def test_overrides_set_schedules_epochs_and_drawn_filters():
    overrides = [
        "steps.mirror.p={schedule:[0.5,{beta:[1,2],per:batch}],at:[0,90]}",
        "steps.mirror.epochs=[10,null]",
        "steps.mirror.decide_per=batch",
        "steps.crop.interpolation={choice:[linear,cubic]}",
    ]
    config = augcfg.load(compose("+augcfg=imagenet_train", *(f"augcfg.{text}" for text in overrides)).augcfg)
    assert config == augcfg.load("imagenet_train", overrides=[text.replace(":", ": ") for text in overrides])
    assert (config.steps[1].epochs, config.steps[1].p.at) == ((10, None), (0, 90))


@pytest.mark.parametrize("convert", ["none", "all"])
@pytest.mark.parametrize(
    "arguments",
    [
        {"steps": STEPS, "seed": 1},
        {"config": {"steps": STEPS}},
        {"config": {"_target_": "augcfg.compile", "steps": STEPS}},
        {
            "config": "imagenet_train",
            "steps": STEPS,
            "output": None,
            "overrides": ["steps=[{op: flip, axis: vertical}]"],
        },
    ],
)
def test_instantiate_gives_a_plan(arguments, convert):
    node = {"_target_": "augcfg.compile", "_convert_": convert, "backend": "reference", **arguments}
    plan = hydra.utils.instantiate(OmegaConf.create({"axis": "vertical", "augment": node}).augment)
    np.testing.assert_array_equal(plan(image=IMAGE)["image"], IMAGE[::-1])


@pytest.mark.parametrize(
    ("arguments", "said"),
    [({}, "give a config"), ({"config": {}, "fuse": False}, "fuse"), ({"config": "cifar_train", "sede": 1}, "sede")],
)
def test_compile_refuses_stray_keywords(arguments, said):
    with pytest.raises(augcfg.ConfigError, match=said):
        augcfg.compile(**arguments)


def run_example(folder, *arguments):
    command = [sys.executable, ROOT / "examples/hydra/app.py", "+augcfg.backend=reference", *arguments]
    output = subprocess.check_output(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(ROOT)}, text=True)
    return [line for line in output.splitlines() if line.startswith("batch")]


def test_the_example_takes_overrides(tmp_path):
    said = run_example(tmp_path, "augcfg=imagenet_eval", "augcfg.steps.crop.crop=[8,12]", "samples=2")
    assert said == ["batch (2, 3, 8, 12), 0 mirrored"]


def test_the_example_sweeps(tmp_path):
    said = run_example(tmp_path, "augcfg.steps.mirror.p=0,1", "augcfg.steps.crop.size=8,16", "--multirun")
    assert said == [f"batch (4, 3, {size}, {size}), {count} mirrored" for count in (0, 4) for size in (8, 16)]
