"""Random pipelines on random shapes, strides and types, with every buffer fenced.

Run as `python -m tests.backends.cpu.random_pipelines FIRST COUNT`.
"""

import faulthandler
import random
import sys
import warnings

import numpy as np

import augcfg
from augcfg._model.registry import operators
from augcfg._tape import cache
from tests.backends.cpu.fences import Fences
from tests.support import DTYPES, assert_agree, noise, plan

EXAMPLES = [{"op": op, **example} for op, model in operators().items() if "." not in op for example in model.examples]
MIXING = [step for step in EXAMPLES if operators()[step["op"]].partners]
EXAMPLES = [step for step in EXAMPLES if step not in MIXING]
POLICIES = "pad", "pad", "edge", "reflect", "reflect_101", "wrap"
EXAMPLES += [{"op": "median_blur", "radius": radius} for radius in (1, 2, [3, 9])]  # Each has a method of its own.
SMALL = {"max_pixels": 2**24}  # Enlarging a thin volume can make more than the comparison has memory for.


def extent(rng):
    return rng.choice([1, 2, rng.randint(3, 12), rng.randint(7, 40), rng.randint(20, 70)])


def random_input(rng, fences):
    target = rng.choice(["image"] * 4 + ["video", "volume"])
    leading = () if target == "image" else (rng.randint(1, 4),)
    size = (rng.randint(1, 9), rng.randint(250, 540)) if rng.random() < 0.1 else (extent(rng), extent(rng))
    values = noise(*leading, *size, rng.choice([1, 2, 3, 3, 3, 3, 4, 7]), dtype=rng.choice(("uint8",) * 4 + DTYPES))
    order = rng.sample(range(values.ndim), values.ndim) if rng.random() < 0.25 else list(range(values.ndim))
    fences.at_start = rng.random() < 0.3
    array = fences.empty([values.shape[axis] for axis in order], values.dtype).transpose(np.argsort(order))
    array = np.flip(array, [axis for axis in range(values.ndim) if rng.random() < 0.15])
    array[...] = values
    return target, array


def border(rng):
    return {"out_of_bounds_policy": rng.choice(POLICIES), "fill_values": rng.choice([0, 1, 0.5])}


def move(rng):
    position = {f"crop_pos_{axis}": {"uniform": [0, 1], "per": rng.choice(["sample", "frame"])} for axis in "xy"}
    return rng.choice(
        [
            {"op": "flip", "axis": rng.choice(["horizontal", "vertical"])},
            {"op": "rotate90", "k": rng.randint(0, 3)},
            {"op": "crop", "crop": [extent(rng), extent(rng)], **position, **border(rng)},
            {"op": "crop", "crop": [extent(rng), extent(rng)], "out_of_bounds_policy": "trim_to_shape"},
            {"op": "pad", "padding": [rng.randint(0, 9) for _ in range(4)], **border(rng)},
        ]
    )


def resample(rng):
    interpolation = {"interpolation": rng.choice(["nearest", "linear", "linear", "cubic"])}
    size = [extent(rng), rng.choice([extent(rng)] * 9 + [300])]
    affine = {
        "angle": rng.choice([0, 90, 45, {"uniform": [-180, 180], "per": "frame"}]),
        "scale": rng.choice([1, 2, 0.5, {"log_uniform": [0.01, 30]}, {"uniform": [0.7, 1.4]}]),
        "translate": rng.choice([0, 0.5, {"uniform": [-0.3, 0.3]}, {"uniform": [-40, 40]}]),
    }
    return rng.choice(
        [
            {"op": "resize", "size": size, "antialias": rng.random() < 0.7, **interpolation},
            {"op": "affine", **affine, **interpolation, **border(rng)},
        ]
    )


def optics(rng):
    """Cores and distortions whose addresses depend on their arguments, at sizes that their examples do not have."""
    side = {"cells": [rng.choice([1, 2, 3, 9]) for _ in "yx"]}
    between = {"between": rng.choice(["triangles", "bilinear", "spline"]), "scale": rng.choice([0, 0.03, 3])}
    window = {"size": [rng.choice([1, 2, 5, 12, 127]), rng.choice([1, 2, 3, 8, 127])]}
    return rng.choice(
        [
            {"op": "morphology", "operation": rng.choice(["dilate", "erode"]), **window},
            {"op": "zoom_blur", "zoom": rng.choice([1, 1.001, 1.4, 100]), "step": rng.choice([0.0005, 0.1, 30])}
            | {"center": [rng.choice([0, 0.5, 1, rng.random()]) for _ in "xy"]},
            {"op": "chromatic_aberration", "strength": rng.choice([0, 0.1, -2, 100])},
            {"op": "mesh_distortion", **side, **between, **border(rng)},
            {"op": "grid_shuffle", **side},
        ]
    )


def any_step(rng):
    return rng.choice([move, resample, lambda rng: rng.choice(EXAMPLES)] * 2 + [optics])(rng)


def outcome(steps, target, array, **options):
    """The result, or None for a refusal."""
    try:
        return plan(*steps, input=SMALL, **options)(**{target: array}, index=0)[target]
    except augcfg.Error:
        return None


def one_step_agrees_with_reference(rng, target, array):
    steps = [any_step(rng)]
    expected = outcome(steps, target, array, backend="reference")
    return steps, outcome(steps, target, array, fuse=False), expected, len(steps[0].get("steps", steps))


def moves_around_a_step_stay_exact(rng, target, array):
    step = rng.choice([resample, any_step])(rng)
    steps = [*(move(rng) for _ in range(rng.randint(0, 2))), step, *(move(rng) for _ in range(rng.randint(0, 3)))]
    levels = 3 * ("steps" in step) + (step.get("interpolation") != "nearest" and step["op"] not in ("crop", "pad"))
    return steps, outcome(steps, target, array), outcome(steps, target, array, fuse=False), levels


def reading_only_a_region_changes_nothing(rng, target, array):
    """An array in the other byte order cannot be read in place, so only the part that is needed is taken from it."""
    steps = [any_step(rng) for _ in range(rng.randint(1, 5))]
    array = array.astype(np.uint16) if array.dtype == np.uint8 and rng.random() < 0.5 else array
    swapped = array.astype(array.dtype.newbyteorder())
    return steps, outcome(steps, target, swapped), outcome(steps, target, array), 1


def a_tape_serves_other_samples_exactly(rng, target, array):
    """Tapes are recorded on other draws and sizes first. A call that asks for a record is planned in Python."""
    steps = [any_step(rng) | {"p": rng.choice([1, 1, 0.7])} for _ in range(rng.randint(1, 4))]
    target, array = ("image", array[0]) if target == "video" else (target, array)
    name, outs = rng.choice([target, "mask"]), []
    calls = [(array[: extent(rng), : extent(rng)], False) for _ in range(cache.PATIENCE + 2)]
    try:
        compiled = plan(*steps, input=SMALL, fuse=rng.random() < 0.8, output={"layout": rng.choice(["HWC", "CHW"])})
    except augcfg.Error:
        return steps, None, None, 0
    for index, (pixels, record) in [*enumerate(calls, 1), (0, (array, False)), (0, (array, True))]:
        targets = {target: pixels} | ({"mask": noise(*pixels.shape[:-1])} if name == "mask" else {})
        try:
            outs.append(compiled(index=index, record=record, **targets)[name])
        except augcfg.Error:
            outs.append(None)
    return steps, outs[-2], outs[-1], 0


def a_mixed_batch_equals_its_single_calls(rng, target, array):
    """What a batch shares is made over other regions than in a single call."""
    steps = [any_step(rng) for _ in range(rng.randint(0, 2))]
    for _ in range(rng.randint(1, 2)):
        steps += [rng.choice(MIXING) | {"p": rng.choice([1, 0.7])}, *(any_step(rng) for _ in range(rng.randint(0, 2)))]
    arrays = [array, array[..., ::-1, :], array.astype(array.dtype.newbyteorder())[..., ::-1, :, :]]
    try:
        compiled = plan(*steps, input=SMALL, fuse=rng.random() < 0.8, output={"layout": rng.choice(["HWC", "CHW"])})
        batch = compiled.batch(**{target: arrays}, index=range(3), stack=False, threads=1)[target]
    except augcfg.Error:
        return steps, None, None, 0
    i = rng.randrange(3)
    return steps, batch[i], compiled(**{target: arrays[i]}, index=i, mix=[{target: a} for a in arrays])[target], 0


def further_target(rng, size, frames):
    """Its name, options and value."""
    lead, (height, width), dtype = () if frames is None else (frames,), size[-2:], rng.choice(DTYPES)
    other = tuple(extent(rng) for _ in size)
    dense = [
        ("mask", {"interpolation": "linear"}, noise(*lead, *size, dtype=rng.choice(DTYPES[:3])) % 3),
        ("mask", {"stretch": True, "stride": rng.randint(1, 4), "relabel": {1: 2}}, noise(*lead, *other) % 3),
        ("z", {"kind": "heatmap", "nodata": 0, "stretch": True}, holed(noise(*lead, *other, dtype=dtype))),
        ("z", {"kind": "heatmap", "fill": "nan", "stride": 2}, noise(*lead, *size, dtype="float32")),
        ("z", {"kind": "image", "stretch": True}, noise(*lead, *other, 3, dtype=dtype)),
        ("z", {"kind": "matrix"}, np.eye(len(size) + 1)),
        ("keypoints", {}, noise(*lead, 3, len(size), dtype="float64") * size[::-1]),
    ]
    rings = [
        [(noise(5, 2, dtype="float64", seed=rng.randrange(99)) * 1.4 - 0.2) * (width + 2, height + 2)] for _ in "ab"
    ]
    flat = [
        ("z", {"kind": "flow", "nodata": rng.choice([None, 0])}, holed(noise(*size, 2, dtype="float32"))),
        ("z", {"kind": "disparity", "nodata": 0}, holed(noise(*size, dtype="float32"))),
        ("masks", {"format": "coco"}, rings),
        ("masks", {}, noise(2, *size) > 99),
        ("rotated_boxes", {}, [[width / 2 + 1, height / 2, width / 3, height / 2, 30]]),
    ]
    return rng.choice(dense + flat * (frames is None and len(size) == 2))


def holed(values):
    values[..., :2] = 0
    return values


def further_targets_are_the_same_in_a_batch(rng, target, array):
    """With missing pixels, bands and scans. Six samples are planned as a group, and the single one in Python."""
    size, frames = (array.shape[1:-1], len(array)) if target == "video" else (array.shape[:-1], None)
    name, options, value = further_target(rng, size, frames)
    steps = [any_step(rng) for _ in range(rng.randint(1, 3))]
    steps += [rng.choice(MIXING)] * (rng.random() < 0.15)
    if target == "volume" and rng.random() < 0.5:
        array = augcfg.Scan(array, affine=np.diag([rng.choice([-1, 0.7]), 1, 3, 1]))
    elif target == "image" and rng.random() < 0.2:
        array = augcfg.Bands([array, array[::2, ::2, 0]])
    config = {"input": SMALL | {"nodata": rng.choice([None, None, 0, 1])}, "targets": {name: options}}
    given = {target: array, name: value}
    try:
        compiled = plan(*steps, output={"layout": rng.choice(["HWC", "CHW", "CFHW"])}, **config)
        batch = compiled.batch(
            **{key: [each] * 6 for key, each in given.items()}, index=range(6), stack=False, threads=1
        )
    except augcfg.Error:
        return steps, None, None, 0
    single, key = compiled(**given, index=0, mix=[given] * 6, record=True), rng.choice([target, name])
    return [*steps, config], batch[key][0], single[key], 0


CHECKS = (
    further_targets_are_the_same_in_a_batch,
    a_mixed_batch_equals_its_single_calls,
    one_step_agrees_with_reference,
    moves_around_a_step_stay_exact,
    reading_only_a_region_changes_nothing,
    a_tape_serves_other_samples_exactly,
)


def main(first, count):
    fences, faults, compared = Fences(), 0, 0
    cache.PATIENCE = 2
    for case in range(first, first + count):
        faulthandler.dump_traceback_later(300, exit=True)
        rng = random.Random(case)
        target, array = random_input(rng, fences)
        steps, actual, expected, levels = CHECKS[case % len(CHECKS)](rng, target, array)
        try:
            assert not fences.lent, "a kernel kept its memory"
            assert (actual is None) == (expected is None)
            if expected is not None:
                assert_agree(actual, expected, levels)
                compared += 1
        except AssertionError as error:
            faults += 1
            print(f"case {case}: {target} {array.dtype} {array.shape} {steps}: {str(error)[:300]}", flush=True)
    print(f"{count} cases: {compared} compared, {faults} faults, and the rest refused alike")
    return faults or compared <= count / 2


if __name__ == "__main__":
    faulthandler.enable()
    warnings.simplefilter("ignore", augcfg.InputWarning)
    sys.exit(bool(main(*map(int, sys.argv[1:]))))
