"""`interpolation: {choice: [...]}`."""

import json
from typing import Literal

import numpy as np
import pytest

import augcfg
from augcfg._model import registry
from tests.support import noise, plan

FILTERS = ["nearest", "linear", "cubic"]
IMAGE, MASK = noise(12, 12, 3), noise(12, 12)
RESIZE = {"op": "resize", "size": [17, 19]}


def filters_of(images, step, compile=plan):
    fixed = [compile(step | {"interpolation": name})(image=IMAGE)["image"] for name in FILTERS]
    return [[np.array_equal(image, each) for each in fixed].index(True) for image in images]


@pytest.mark.parametrize("step", [RESIZE, {"op": "affine", "angle": 20}], ids=lambda step: step["op"])
def test_each_sample_takes_one_of_the_filters(plan, step):
    compiled = plan(step | {"interpolation": {"choice": FILTERS, "weights": [0, 1, 3]}})
    out = compiled.batch(image=[IMAGE] * 120, mask=[MASK] * 120, index=range(120))
    used = filters_of(out["image"], step, plan)
    assert np.bincount(used) / 120 == pytest.approx([0, 0.25, 0.75], abs=0.1)
    assert filters_of([compiled(image=IMAGE, index=i)["image"] for i in range(30)], step, plan) == used[:30]
    assert (out["mask"] == plan(step)(image=IMAGE, mask=MASK)["mask"]).all()


def test_a_batch_can_share_one():
    compiled = plan(RESIZE | {"interpolation": {"choice": FILTERS, "per": "batch"}})
    batches = [compiled.batch(image=[IMAGE] * 20, index=range(i, i + 20))["image"] for i in range(12)]
    assert {frozenset(filters_of(batch, RESIZE)) for batch in batches} == {frozenset([i]) for i in range(3)}


def test_a_record_names_the_filter():
    compiled = plan(RESIZE | {"interpolation": {"choice": FILTERS}})
    for index in range(6):
        out = compiled(image=IMAGE, index=index, record=True)
        record = json.loads(json.dumps(out["record"]))
        assert record["draws"]["#0"]["values"] == {"interpolation": FILTERS[filters_of([out["image"]], RESIZE)[0]]}
        np.testing.assert_array_equal(compiled.replay(record, image=IMAGE)["image"], out["image"])
    record["draws"]["#0"]["values"]["interpolation"] = 1
    with pytest.raises(augcfg.InputError, match="holds 1, but must be one of nearest, linear, cubic"):
        compiled.replay(record, image=IMAGE)


def test_a_users_subclass_may_declare_it_as_plain_text(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})

    @augcfg.register
    class Sharp(augcfg.ops.Resize):
        op: Literal["lab.sharp"] = "lab.sharp"
        interpolation: Literal["cubic"] = "cubic"

    assert filters_of([plan(RESIZE | {"op": "lab.sharp"})(image=IMAGE)["image"]], RESIZE) == [2]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"choice": ["linear", "bicubic"]}, "did you mean 'cubic'"),
        (["linear", "cubic"], r"to draw one, write \{choice: \['linear', 'cubic'\]\}"),
        ({"uniform": [0, 1]}, "is a name, so it cannot take uniform"),
        ({"choice": FILTERS, "per": "frame"}, "is never per-frame"),
        ({"schedule": FILTERS, "at": [0, 1, 2], "linear": True}, "linear needs entries that are constant numbers"),
        (2, "the choices are nearest, linear, cubic"),
    ],
)
def test_a_fault_says_what_would_work(value, message):
    with pytest.raises(augcfg.ConfigError, match=message):
        augcfg.load({"steps": [RESIZE | {"interpolation": value}]})
