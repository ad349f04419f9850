"""Each limit refuses by name, and only what is over it."""

import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import augcfg
from augcfg._config import parsing, tree
from benchmarks.race import QUIET
from tests.support import noise, plan


@pytest.mark.skipif(sys.platform != "linux", reason="uses resource limits")
def test_every_limit_refuses_under_a_memory_cap(pytestconfig):
    code = "from benchmarks.limits import *; cap_memory(); print(len(list(map(seconds_to_refuse, CASES))))"
    options = {"cwd": pytestconfig.rootpath, "env": os.environ | QUIET, "timeout": 120}
    assert int(subprocess.check_output([sys.executable, "-c", code], **options)) > 60


@pytest.mark.parametrize("name", ["a.yaml", "a.json", None])
def test_the_last_node_and_level_are_allowed(name, tmp_path, monkeypatch):
    def loaded(config):
        if name is None:
            return augcfg.load(config)
        (tmp_path / name).write_text(json.dumps(config))
        return augcfg.load(tmp_path / name)

    def nested(step):
        for _ in range(14):
            step = {"op": "sequence", "steps": [step]}
        return {"steps": [step]}

    assert loaded(nested({"op": "crop", "crop": [1, 1]})).steps
    with pytest.raises(augcfg.ConfigError, match="too deep"):
        loaded(nested({"op": "crop", "crop": [1, {"arg": "a"}]}))
    for module in tree, parsing:
        monkeypatch.setattr(module, "MOST_NODES", 101)
    config = {"description": "," * 200, "steps": [{"op": "flip"}] * 49}
    assert len(loaded(config).steps) == 49
    with pytest.raises(augcfg.ConfigError, match="too many nodes"):
        loaded(config | {"seed": 0})


def turned_jpeg():
    file, tags = io.BytesIO(), Image.Exif()
    tags[0x0112] = 6
    Image.fromarray(noise(320, 400, 3)).save(file, "JPEG", exif=tags)
    return file.getvalue()


CROP = {"op": "random_crop", "size": [9, 12]}
FRAMES = {"op": "sample_frames", "count": 3, "stride": 2}


@pytest.mark.parametrize(
    ("steps", "targets"),
    [
        ([CROP, {"op": "invert"}], {"image": noise(90, 80, 3), "mask": noise(90, 80)}),
        ([{"op": "rotate90", "k": 1}, {"op": "flip"}, CROP], {"image": noise(90, 80, 3)}),
        ([{"op": "crop", "crop": [99, 4], "out_of_bounds_policy": "wrap"}], {"image": noise(90, 80, 3)}),
        ([{"op": "flip"}, CROP], {"image": turned_jpeg()}),
        ([CROP], {"image": augcfg.NV12(noise(90, 80), noise(45, 40, 2))}),
        ([{"op": "reverse_frames"}, CROP, FRAMES], {"video": noise(90, 40, 40, 3)}),
        ([{"op": "crop", "crop": 8, "crop_pos_x": {"ramp": [0, 1]}}], {"video": noise(9, 40, 40, 3)}),
    ],
)
def test_the_reference_takes_a_small_window_of_an_input_over_the_limit(steps, targets):
    limit = {"max_pixels": 5000}
    whole = plan(*steps, backend="reference")(index=0, **targets)
    np.testing.assert_equal(plan(*steps, backend="reference", input=limit)(index=0, **targets), whole)
    with pytest.raises(augcfg.InputError, match="max_pixels"):
        plan({"op": "invert"}, *steps, backend="reference", input=limit)(**targets)
