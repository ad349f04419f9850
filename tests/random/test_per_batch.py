"""What a batch shares: `per: batch` on a draw, and the step key `decide_per`."""

import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import augcfg
from augcfg._compiler.steps import build_nodes
from augcfg._random.draws import DrawContext
from augcfg._targets.sample import Sample
from tests.support import noise, plan

ZEROS = np.zeros((8, 8, 3), np.uint8)
WIDE = {"uniform": [0, 250]}


def add(shift, **keys):
    return {"op": "channel_shift", "shift": shift, "units": "value", **keys}


def png():
    Image.fromarray(ZEROS).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def pixels(compiled, first, count, image=ZEROS, **options):
    return compiled.batch(image=[image] * count, index=range(first, first + count), **options)["image"][:, 0, 0]


@pytest.mark.parametrize("options", [{}, {"image": png()}, {"record": True}, {"threads": 1}], ids=list)
@pytest.mark.parametrize("count", [3, 40])
def test_all_samples_take_the_first_ones_value(plan, count, options):
    compiled, plain = plan(add([WIDE | {"per": "batch"}, WIDE, 0])), plan(add([WIDE, WIDE, 0]))
    for first in range(6):
        expected = pixels(plain, first, count)
        expected[:, 0] = expected[0, 0]
        np.testing.assert_array_equal(pixels(compiled, first, count, **options), expected)
        np.testing.assert_array_equal(compiled(image=ZEROS, index=first)["image"][0, 0], expected[0])


def test_one_tape_serves_every_batch(monkeypatch):
    compiled, plain = (
        plan(add({"beta": [2, 2], "per": "batch"}, units="fraction")),
        plan(add({"beta": [2, 2]}, units="fraction")),
    )
    expected = pixels(plain, 0, 20)
    for _ in range(2):
        pixels(compiled, 0, 30)
    monkeypatch.delattr(Sample, "draw")
    for first in range(20):
        assert (pixels(compiled, first, 30) == expected[first]).all()
        assert (compiled(image=ZEROS, index=first)["image"] == expected[first]).all()


def test_one_square_size_a_batch_moves_boxes_and_is_recorded():
    compiled = plan({"op": "resize", "size": {"choice": [[16, 16], [24, 24], [32, 32]], "per": "batch"}})
    given, sides = {"image": [noise(8, 8, 3)] * 20, "boxes": [[[0, 0, 4, 8]]] * 20}, set()
    for first in range(12):
        out = compiled.batch(**given, index=range(first, first + 20), record=first % 2 == 1)
        sides.add(side := out["image"].shape[1])
        assert out["image"].shape == (20, side, side, 3)
        assert [boxes.tolist() for boxes in out["boxes"]] == [[[0, 0, side / 2, side]]] * 20
        if "record" in out:
            again = compiled.replay(out["record"][-1], image=given["image"][-1])
            np.testing.assert_array_equal(again["image"], out["image"][-1])
    assert sides == {16, 24, 32}


@pytest.mark.parametrize(
    "step",
    [
        add([1, 0, 0], p={"uniform": [0.2, 0.8]}),
        {"op": "one_of", "p": 0.7, "steps": [add([1, 0, 0]), add([2, 0, 0])]},
        {"op": "some_of", "n": {"uniform": [0, 2]}, "steps": [add([1, 0, 0]), add([2, 0, 0]), add([4, 0, 0])]},
    ],
    ids=lambda step: step["op"],
)
def test_a_step_decides_for_the_batch_as_for_its_first_sample(plan, step):
    compiled, expected = plan(step | {"decide_per": "batch"}), pixels(plan(step), 0, 16)
    assert len(np.unique(expected[:, 0])) > 1
    for first in range(16):
        assert (pixels(compiled, first, 20) == expected[first]).all()
        record = compiled.batch(image=[ZEROS] * 2, index=[first, 99], record=True)["record"][1]
        assert (compiled.replay(record, image=ZEROS)["image"] == expected[first]).all()


def test_other_draws_of_such_a_step_stay_each_samples_own():
    step = {"op": "one_of", "steps": [add(WIDE, p=0.5)]}
    np.testing.assert_array_equal(pixels(plan(step | {"decide_per": "batch"}), 0, 30), pixels(plan(step), 0, 30))


def test_a_whole_batch_is_mirrored_or_not():
    image, compiled = noise(2, 2, 3), plan({"op": "flip", "p": 0.5, "decide_per": "batch"}, backend="reference")
    mirrored = [(pixels(compiled, first, 20, image) == image[0, 1]).all(1).mean() for first in range(10)]
    assert set(mirrored) == {0, 1}


def test_a_partner_shares_the_batchs_value():
    (node,) = build_nodes(augcfg.load({"steps": [add([WIDE | {"per": "batch"}, WIDE])]}).steps)
    context = DrawContext(5, {}, 0, 9)
    own, partners = (each.draws(node, None).value("shift") for each in (context, replace(context, key=6)))
    assert (own[0] == partners[0], own[1] == partners[1]) == (True, False)


def test_explain_lists_what_is_shared():
    text = plan(add(WIDE | {"per": "batch"}, p=0.5, decide_per="batch")).explain()
    assert "drawn once a batch for step 1 (channel_shift): whether it runs; shift" in text.splitlines()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (add(1, per="batch"), "`per` goes inside a draw.*`decide_per: batch`"),
        (add(1, decide_per="frame"), "the choices are sample, batch"),
        (add({"arg": "x", "per": "batch"}), "pass the same value for each sample"),
        (add(WIDE | {"per": "bach"}), "did you mean 'batch'"),
    ],
)
def test_a_fault_says_what_would_work(step, message):
    with pytest.raises(augcfg.ConfigError, match=message):
        augcfg.load({"steps": [step]})
