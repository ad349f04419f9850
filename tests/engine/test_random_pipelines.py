"""Random pipelines on random shapes, strides and types. AUGCFG_FUZZ_CASES raises the number of cases.

Kernels work through raw addresses, which Numba cannot bounds-check, so each input ends or begins at a page that
cannot be read: a stray load is a crash here, not a silently wrong pixel.
"""

import ctypes
import mmap
import os
import random

import numpy as np
import pytest

import augcfg
from augcfg.ops._registry import operators
from tests.support import DTYPES, assert_agree, noise, plan

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
CASES = int(os.environ.get("AUGCFG_FUZZ_CASES", 400))
FIRST = int(os.environ.get("AUGCFG_FUZZ_FIRST", 0))
EXAMPLES = [{"op": op, **example} for op, model in operators().items() if "." not in op for example in model.examples]
POLICIES = "pad", "pad", "edge", "reflect", "reflect_101", "wrap"
ROOM = 1 << 22
SMALL = {"max_pixels": 2**24}  # Enlarging a thin volume can make more than the comparison has memory for.


@pytest.fixture(scope="module")
def fenced():
    """Bytes between two unreadable pages."""
    memory = np.frombuffer(mmap.mmap(-1, ROOM + 2 * mmap.PAGESIZE), np.uint8)
    for offset in 0, ROOM + mmap.PAGESIZE:
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + offset), mmap.PAGESIZE, 0) == 0
    return memory[mmap.PAGESIZE : -mmap.PAGESIZE]


def extent(rng):
    return rng.choice([1, 2, rng.randint(3, 12), rng.randint(7, 40), rng.randint(20, 70)])


def random_input(rng, fenced):
    target = rng.choice(["image"] * 4 + ["video", "volume"])
    leading = () if target == "image" else (rng.randint(1, 4),)
    size = (rng.randint(1, 9), rng.randint(250, 540)) if rng.random() < 0.1 else (extent(rng), extent(rng))
    values = noise(*leading, *size, rng.choice([1, 2, 3, 3, 3, 3, 4, 7]), dtype=rng.choice(("uint8",) * 4 + DTYPES))
    order = rng.sample(range(values.ndim), values.ndim) if rng.random() < 0.25 else list(range(values.ndim))
    memory = fenced[: values.nbytes] if rng.random() < 0.3 else fenced[-values.nbytes :]
    array = memory.view(values.dtype).reshape([values.shape[axis] for axis in order]).transpose(np.argsort(order))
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


def any_step(rng):
    return rng.choice([move, resample, lambda rng: rng.choice(EXAMPLES)])(rng)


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


@pytest.mark.parametrize(
    "check", [one_step_agrees_with_reference, moves_around_a_step_stay_exact, reading_only_a_region_changes_nothing]
)
def test_random_pipelines(check, fenced):
    faults, compared = [], 0
    for case in range(FIRST, FIRST + CASES):
        rng = random.Random(f"{check.__name__} {case}")
        target, array = random_input(rng, fenced)
        steps, actual, expected, levels = check(rng, target, array)
        try:
            assert (actual is None) == (expected is None)
            if expected is not None:
                assert_agree(actual, expected, levels)
                compared += 1
        except AssertionError as error:
            faults.append(f"case {case}: {target} {array.dtype} {array.shape} {steps}: {str(error)[:300]}")
    assert not faults, f"{len(faults)} faults\n" + "\n".join(faults[:12])
    assert compared > CASES / 2
