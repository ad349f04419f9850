"""Schedules, and the step key `epochs`."""

import json
import pickle
from typing import Literal

import numpy as np
import pytest
from jsonschema import Draft202012Validator

import augcfg
from augcfg._cli.run.fingerprints import _first_options
from augcfg._model import registry
from augcfg._targets.sample import Sample
from augcfg.lowering import Linear, Operator, Pointwise
from augcfg.ray import Augment
from tests.support import noise, plan

ZEROS = np.zeros((8, 8, 3), np.uint8)
NORMALIZE, JITTER = {"op": "normalize", "mean": 0.5, "std": 0.25}, {"op": "color_jitter", "hue_degrees": 9}


def schedule(entries, at, **keys):
    return {"schedule": entries, "at": at, **keys}


def add(shift, **keys):
    return {"op": "channel_shift", "shift": shift, "units": "value", **keys}


def by_epoch(compiled, epochs):
    return [compiled(image=ZEROS, index=0, epoch=epoch)["image"][0, 0].tolist() for epoch in epochs]


def test_entries_hold_from_their_epochs():
    compiled = plan(add(schedule([1, [2, 3, 4], 5], [0, 2, 3])))
    assert by_epoch(compiled, [0, 1, 2, 3, 10**30, np.int64(2)]) == [[1] * 3] * 2 + [
        [2, 3, 4],
        [5] * 3,
        [5] * 3,
        [2, 3, 4],
    ]


def test_a_linear_schedule_interpolates_and_rounds_integers():
    size = schedule([[4, 20], 9, [3, 30]], [0, 2, 9], linear=True)
    compiled = plan({"op": "resize", "size": size}, add([schedule([0, 100], [0, 10], linear=True), 0, 0]))
    for epoch in range(12):
        out = compiled(image=ZEROS, epoch=epoch)["image"]
        expected = [int(np.interp(epoch, [0, 2, 9], sides) + 0.5) for sides in ([4, 9, 3], [20, 9, 30])]
        assert (out.shape[:2], out[0, 0, 0]) == (tuple(expected), min(10 * epoch, 100))


@pytest.mark.parametrize("entry", [{"uniform": [0, 200]}, {"ramp": [0, {"uniform": [0, 200]}]}, {"frames": [7, 9]}])
def test_an_entry_gives_what_it_would_alone(entry):
    clip = np.zeros((2, 4, 4, 3), np.uint8)
    scheduled, alone = (
        plan(add(shift))(video=clip, index=3, epoch=4) for shift in (schedule([0, entry], [0, 4]), entry)
    )
    assert scheduled["video"].any()
    np.testing.assert_array_equal(scheduled["video"], alone["video"])


def test_p_follows_a_schedule():
    compiled = plan(add(1, p=schedule([0, 1], [0, 4], linear=True)))
    shares = [compiled.batch(image=[ZEROS] * 1000, index=range(1000), epoch=e)["image"].mean() for e in (0, 1, 4)]
    assert shares == [0, pytest.approx(0.25, abs=0.04), 1]


def test_steps_and_groups_run_in_their_epochs(plan):
    group = {"op": "sequence", "epochs": [2, None], "steps": [add(10), add(100, epochs=[0, 4])]}
    compiled = plan(add(1, epochs=[1, 3]), group)
    assert [pixel[0] for pixel in by_epoch(compiled, range(6))] == [0, 1, 111, 110, 10, 10]
    assert [compiled.batch(image=[ZEROS] * 20, epoch=e)["image"].mean() for e in range(6)] == [0, 1, 111, 110, 10, 10]


@pytest.mark.parametrize("step", [add(1, epochs=[0, 3]), add(schedule([1, 2], [0, 3]))])
def test_a_negative_epoch_is_refused(step):
    compiled = plan(step)
    by_epoch(compiled, [0] * 8)
    with pytest.raises(augcfg.InputError, match=r"step 1 \(channel_shift\): .* counts from 0, but epoch is -1"):
        compiled(image=ZEROS, epoch=-1)


def test_every_epoch_gets_tapes_and_none_gets_those_of_another(monkeypatch):
    blur = {"op": "gaussian_blur", "sigma": schedule([0.5, 1], [0, 200], linear=True)}
    compiled = plan(add(schedule([0, 200], [0, 200], linear=True)), blur, add(50, epochs=[210, None]))
    lowerings, draw = [], Sample.draw
    monkeypatch.setattr(Sample, "draw", lambda *args: lowerings.append(1) or draw(*args))
    for epoch in [*range(70), 3, 205, 215]:
        expected = min(epoch, 200) + 50 * (epoch >= 210)
        assert by_epoch(compiled, [epoch] * 5) == [[expected] * 3] * 5
        lowerings.clear()
        assert by_epoch(compiled, [epoch]) == [[expected] * 3]
        assert compiled.batch(image=[ZEROS] * 3, epoch=epoch)["image"].mean() == expected
        assert not lowerings
    assert by_epoch(compiled, [209, 210, 200, 10**6]) == [[200] * 3, [250] * 3] * 2
    assert not lowerings


def test_a_record_holds_its_epoch():
    steps = {"op": "resize", "size": schedule([{"arg": "size"}, [16, 24]], [0, 5])}, {"op": "flip", "epochs": [5, 6]}
    image, boxes = noise(8, 8, 3), [[1, 2, 3, 4]]
    out = plan(*steps)(image=image, boxes=boxes, epoch=5, record=True)
    record, other = json.loads(json.dumps(out["record"])), plan(*steps, seed=1)
    assert out["boxes"].tolist() == [[15, 4, 21, 8]]
    np.testing.assert_array_equal(other.replay(record, image=image)["image"], out["image"])
    np.testing.assert_allclose(other.invert(record, boxes=out["boxes"])["boxes"], boxes)
    del record["epoch"]
    with pytest.raises(augcfg.InputError, match=r"it has no epoch, which step 1 \(resize\) depends on"):
        other.replay(record, image=image)
    assert "epoch" not in plan({"op": "flip"})(image=image, epoch=5, record=True)["record"]


def test_matrix_takes_the_epoch():
    transforms = [{"op": "translation", "offset": schedule([0, [4, 8]], [0, 4], linear=True)}]
    assert augcfg.matrix(transforms, epoch=1).tolist() == [[1, 0, 1], [0, 1, 2]]


def test_explain_says_what_the_epoch_sets():
    compiled = plan({"op": "resize", "shorter": schedule([16, 32], [0, 4], linear=True)}, add(1, epochs=[2, None]))
    lines = compiled.explain(epoch=1).splitlines()
    assert "in epoch 1: step 1 (resize) has shorter 20" in lines
    assert "in epoch 1: step 2 (channel_shift) is off, as its epochs are [2, null]" in lines


def test_the_forms_survive_a_dump_a_pickle_overrides_and_the_schema():
    sizes = schedule([{"choice": [[8, 8], [9, 9]], "per": "batch"}, 12], [0, 3])
    filters = schedule([{"choice": ["linear", "cubic"], "weights": [1, 2]}, "nearest"], [0, 1])
    fit = {"op": "resize", "size": sizes, "interpolation": filters, "epochs": [1, None], "decide_per": "batch"}
    config = augcfg.load({"steps": {"fit": fit | {"p": schedule([0, 1], [0, 9], linear=True)}}})
    dump = config.model_dump(mode="json")
    assert augcfg.load(dump) == config == pickle.loads(pickle.dumps(config))
    validator = Draft202012Validator(augcfg.Config.model_json_schema())
    validator.validate(dump)
    for wrong in {"interpolation": {"choice": ["lanczos"]}}, {"p": schedule([2], [0])}, {"epochs": [1]}:
        assert not validator.is_valid({"steps": [fit | wrong]})
    (step,) = augcfg.load(config, overrides=["steps.fit.size.at.1=7", "steps.fit.p={beta: [1, 2]}"]).steps
    assert (step.size.at, step.size.entries, step.p.b) == ((0, 7), config.steps[0].size.entries, 2)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (add(schedule([1, 2, 3], [0, 5, 5])), r"shift: .* at is \[0, 5, 5\], which is out of order"),
        (add(schedule([1, 2], [1, 5])), "at starts at 1, but must start at 0"),
        (add(schedule([1, 2], [0])), r"the epoch at which each of the 2 entries starts, not \[0\]"),
        (add({"schedule": [1, 2]}), "needs `at`"),
        (add({"schedule": [1, 2], "milestones": [0, 2]}), "did you mean 'at'"),
        (add(schedule([1, 2], [0, 0.5])), "each epoch in at must be an integer"),
        (add(schedule([1, 2], [0, 1], per="batch")), "put it in the entry that is drawn"),
        (add(schedule([1, {"uniform": [0, 1]}], [0, 1], linear=True)), "linear needs entries that are constant"),
        (add(schedule([1, 2], [0, 1], linear="yes")), "linear must be true or false"),
        (add(schedule([[1, 2], [1, 2, 3]], [0, 1])), "must all have one shape"),
        (add(schedule([schedule([1], [0])], [0])), "cannot hold another schedule"),
        (add(1, p=schedule([0.5, {"uniform": [0, 2]}], [0, 1])), "must be from 0 to 1, not 2"),
        (add(1, p=schedule([0.5, {"ramp": [0, 1]}], [0, 1])), "is never per-frame"),
        (add(schedule([0.1, 30], [0, 9]), units="fraction"), r"30 is too large.* \(from epoch 9\)"),
        ({"op": "warp_affine", "matrix": schedule([[1, 0, 0, 0, 1, 0], 1], [0, 2])}, r"one number \(from epoch 2\)"),
        ({"op": "gaussian_blur", "window_size": schedule([3, 7], [0, 4], linear=True)}, "passes through even numbers"),
        (add(1, epochs=[3, 3]), r"epochs: is \[3, 3\], so the step would never run"),
        (add(1, epochs=[-1, 3]), "greater than or equal to 0"),
        (add(1, epochs=[3]), "too few values"),
        (add(1, epochs=3), "must be a list"),
        (add(1, epochs=[0, "9"]), "must be an integer"),
    ],
)
def test_a_fault_names_its_step(step, message):
    with pytest.raises(augcfg.ConfigError, match=f"step 'culprit' .*{message}"):
        augcfg.load({"steps": {"culprit": step}})


def test_steps_that_never_run_together_do_not_clash():
    augcfg.load({"steps": [NORMALIZE | {"epochs": [0, 5]}, JITTER | {"epochs": [5, None]}]})
    with pytest.raises(augcfg.ConfigError, match="needs a full scale"):
        augcfg.load({"steps": [NORMALIZE | {"epochs": [0, 6]}, JITTER | {"epochs": [5, None]}]})


def test_a_users_argument_called_epochs_stays_its_own(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})

    @augcfg.register
    class Aged(Operator):
        op: Literal["lab.aged"] = "lab.aged"
        gain: float = 1
        epochs: int = 1

        def lower(self, draw, canvas):
            yield Pointwise([Linear([self.gain] * 3, [self.epochs] * 3)])

    config = {"steps": [{"op": "lab.aged", "epochs": 7}]}
    assert by_epoch(augcfg.compile(config), [0, 9]) == [[7] * 3] * 2
    Augment(augcfg.compile(config), index="id")
    Draft202012Validator(augcfg.Config.model_json_schema()).validate(config)
    released = ["op", "p", "name", "enabled", "gain", "epochs"]
    assert _first_options(Aged(), Aged().model_dump()) == released


def test_a_users_mapping_with_a_key_called_beta_still_merges(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})

    @augcfg.register
    class Tuned(augcfg.ops.Flip):
        op: Literal["lab.tuned"] = "lab.tuned"
        terms: dict[str, float]

    config = {"steps": [{"op": "lab.tuned", "terms": {"alpha": 1}}]}
    assert augcfg.load(config, overrides=["steps.0.terms.beta=2"]).steps[0].terms == {"alpha": 1, "beta": 2}


def test_ray_needs_the_epoch():
    compiled = plan(add(1, epochs=[0, None]), add(2, name="late", epochs=[2, None]))
    with pytest.raises(augcfg.InputError, match=r"step late \(channel_shift\) depends on the epoch.*pass epoch="):
        Augment(compiled, index="id")
    assert Augment(compiled, index="id", epoch=2)({"id": [0], "image": ZEROS[None]})["image"].mean() == 3


def test_a_dataset_needs_the_epoch():
    data = pytest.importorskip("torch.utils.data")
    from augcfg.torch import AugmentedDataset, EpochSampler

    dataset = AugmentedDataset([ZEROS], plan(add(schedule([1, 2], [0, 1]))))
    with pytest.raises(augcfg.InputError, match=r"step 1 \(channel_shift\) depends on the epoch.*EpochSampler"):
        next(iter(data.DataLoader(dataset)))
    loader = data.DataLoader(dataset, sampler=EpochSampler(range(1)))
    assert [batch.max() for _ in range(3) for batch in loader] == [1, 2, 2]
