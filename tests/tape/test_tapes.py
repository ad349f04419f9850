"""A tape gives the very bytes that planning in Python does, as a call that asks for a record always is."""

import io
import json
import math
import operator
import os
import sys
import weakref
from array import array
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from PIL import Image

import augcfg
from augcfg._cli import commands
from augcfg._ir import numbers
from augcfg._tape import cache, opcodes
from augcfg._tape.traced import Traced, register, value_of
from augcfg._tape.tree import play
from augcfg._tape.writer import TapeWriter
from augcfg._targets.sample import Sample
from tests.support import DTYPES, noise, plan

CROP = {"op": "random_resized_crop", "size": [12, 20]}
FLIP, NORMALIZE = {"op": "flip", "p": 0.5}, {"op": "normalize", "mean": 0.5, "std": 0.25}


@pytest.fixture
def lowerings(monkeypatch):
    """The calls in which Python went through the steps."""
    calls, draw = [], Sample.draw
    monkeypatch.setattr(Sample, "draw", lambda *args: calls.append(1) or draw(*args))
    return calls


def assert_as_in_python(compiled, index, **targets):
    out, expected = compiled(index=index, **targets), compiled(index=index, record=True, **targets)
    assert [*out, "record"] == list(expected)
    for name, value in out.items():
        np.testing.assert_array_equal(value, expected[name], strict=True)


def jpeg(height, width, orientation=1):
    file, tags = io.BytesIO(), Image.Exif()
    tags[0x0112] = orientation
    Image.fromarray(noise(height, width, 3)).save(file, "JPEG", exif=tags)
    return file.getvalue()


@pytest.mark.parametrize("color", ["rgb", "bgr"])
@pytest.mark.parametrize("steps", [[CROP, FLIP], [{"op": "random_crop", "size": 16}, {"op": "channel_shuffle"}]])
def test_files_frames_and_swapped_arrays_are_read_as_in_python(steps, color):
    compiled = plan(*steps, input={"color": color})
    surface = augcfg.NV12(noise(40, 50), noise(20, 25, 2))
    images = jpeg(90, 120), jpeg(33, 47), jpeg(64, 80, 6), surface, noise(30, 40, 3, dtype="uint16").astype(">u2")
    for index in range(100):
        assert_as_in_python(compiled, index, image=images[index % len(images)])


@pytest.mark.parametrize("crop", [CROP, {"op": "box_safe_crop"}])
def test_annotations_follow_the_same_draws(crop):
    compiled = plan(crop, FLIP, {"op": "affine", "angle": {"uniform": [-30, 30]}})
    instances = {"boxes": np.float32([[3, 4, 20, 22]]), "keypoints": np.float32([[[9, 9]]]), "masks": noise(1, 30, 40)}
    for index in range(40):
        compiled(image=noise(30, 40, 3), index=index)
        assert_as_in_python(compiled, index, image=noise(30, 40, 3), **instances)


def test_python_plans_only_the_first_few_samples(lowerings):
    compiled = plan(CROP, FLIP, NORMALIZE)
    for index in range(200):
        compiled(image=noise(30 + index % 7, 40, 3), index=index)
    assert len(lowerings) == 2 * cache.PATIENCE
    compiled.batch(image=[noise(30 + i, 40, 3) for i in range(20)])
    assert len(lowerings) == 2 * cache.PATIENCE


@pytest.mark.parametrize("stack", [True, False])
def test_a_batch_whose_samples_go_different_ways(stack):
    partly = {"op": "jpeg_artifacts", "quality": 50, "p": 0.3}, {"op": "to_float", "p": 0.5 if not stack else 1}
    compiled = plan(CROP, FLIP, *partly)
    images = [noise(20 + i % 5, 30, 3, seed=i)[:, :: 1 if i % 3 else -1] for i in range(60)]
    out = compiled.batch(image=images, index=range(60), stack=stack, threads=2)["image"]
    for i, image in enumerate(images):
        np.testing.assert_array_equal(out[i], compiled(image=image, index=i, record=True)["image"], strict=True)


def test_threads_share_a_plan_while_it_learns():
    compiled = plan(CROP, FLIP, {"op": "rotate90", "k": {"uniform": [0, 3]}}, {"op": "invert", "p": 0.5})
    images = [noise(20, 30, 3, dtype=dtype) for dtype in DTYPES[:3]]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: assert_as_in_python(compiled, i, image=images[i % 3]), range(400)))


def test_a_fault_is_still_reported_once_there_is_a_tape():
    compiled = plan({"op": "random_crop", "size": 8}, {"op": "resize", "scale": 2}, input={"max_pixels": 300})
    for _ in range(3 * cache.PATIENCE):
        assert compiled(image=noise(9, 9), mask=noise(9, 9))["mask"].shape == (16, 16)
        with pytest.raises(augcfg.InputError, match=r"step 1 \(random_crop\)"):
            compiled(image=noise(9, 7), mask=noise(9, 7))
        with pytest.raises(augcfg.InputError, match="must match the image"):
            compiled(image=noise(9, 9), mask=noise(9, 10))


def test_the_limit_on_what_is_read_holds_on_a_tape():
    compiled = plan({"op": "resize", "size": 4}, input={"max_pixels": 300})
    for _ in range(2 * cache.PATIENCE):
        compiled(image=np.zeros((10, 10), ">u2"))
    with pytest.raises(augcfg.InputError, match="max_pixels"):
        compiled(image=np.zeros((20, 20), ">u2"))


@pytest.mark.parametrize("step", [{"op": "affine", "angle": {"normal": [0, 20]}}, {"op": "perspective"}])
def test_a_tape_runs_no_python_code_in_which_ctrl_c_would_be_lost(step):
    compiled, image, callers = plan(step), noise(9, 9), set()
    for _ in range(2 * cache.PATIENCE):
        assert_as_in_python(compiled, 0, image=image)
    sys.setprofile(lambda frame, event, _: event == "call" and callers.add(frame.f_back.f_code.co_name))
    try:
        compiled(image=image, index=0)
    finally:
        sys.setprofile(None)
    assert "run" in callers
    assert "play" not in callers


def is_soon_taped(compiled, lowerings):
    for _ in range(2 * cache.PATIENCE):
        lowerings.clear()
        compiled(image=noise(9, 9), index=0)
    return not lowerings


def test_a_recording_that_is_interrupted_is_made_again(monkeypatch, lowerings):
    def interrupt(*_):
        raise KeyboardInterrupt

    compiled = plan(CROP)
    with monkeypatch.context() as patch:
        patch.setattr(cache, "trace", interrupt)
        with pytest.raises(KeyboardInterrupt):
            is_soon_taped(compiled, lowerings)
    assert is_soon_taped(compiled, lowerings)


@pytest.mark.skipif(sys.platform != "linux", reason="uses fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_recording_makes_its_own(monkeypatch, lowerings):
    compiled, record, statuses = plan(CROP), cache.trace, []

    def fork_first(*args):
        monkeypatch.setattr(cache, "trace", record)
        if not (child := os.fork()):
            try:
                os._exit(not is_soon_taped(compiled, lowerings))
            finally:
                os._exit(2)
        statuses.append(os.waitpid(child, 0)[1])
        return record(*args)

    monkeypatch.setattr(cache, "trace", fork_first)
    assert is_soon_taped(compiled, lowerings)
    assert statuses == [0]


@pytest.mark.parametrize("budget", ["_MOST_TREES", "_MOST_INSTRUCTIONS"])
def test_explain_says_when_a_plan_has_no_room_for_another_tape(budget, monkeypatch):
    monkeypatch.setattr(cache, budget, 1)
    compiled, grey, colour = plan(CROP), noise(9, 9), noise(9, 9, 3)
    for image in [grey] * 2 * cache.PATIENCE + [colour] * 2 * cache.PATIENCE:
        assert_as_in_python(compiled, 0, image=image)
    assert "planning: compiled" in compiled.explain(image=grey)
    assert "planning: in Python, as the plan has compiled as many" in compiled.explain(image=colour)


def test_paths_share_the_room_for_what_they_have_in_common(monkeypatch):
    """The crop is over 500 instructions, and sixteen paths follow it."""
    monkeypatch.setattr(cache, "PATIENCE", 1)
    monkeypatch.setattr(cache, "_MOST_INSTRUCTIONS", 8000)
    steps = [{"op": op, "p": 0.5} for op in ("flip", "invert", "solarize", "posterize")]
    compiled, image = plan({"op": "random_resized_crop", "size": 8}, *steps), noise(9, 9)
    for index in range(100):
        assert_as_in_python(compiled, index, image=image)
    assert all("planning: compiled" in compiled.explain(image=image, index=index) for index in range(100))


def test_a_fault_in_tracing_is_warned_of_and_shown_by_explain(monkeypatch):
    monkeypatch.setattr(TapeWriter, "call", lambda *_: 1 / 0)
    compiled = plan(CROP)
    with pytest.warns(RuntimeWarning, match="ZeroDivisionError") as caught:
        [assert_as_in_python(compiled, 0, image=noise(9, 9)) for _ in range(3 * cache.PATIENCE)]
    assert len(caught) == 1
    assert "planning: in Python, as tracing raised ZeroDivisionError" in compiled.explain(image=noise(9, 9))


def test_the_run_command_uses_tapes(tmp_path, lowerings):
    for i in range(30):
        (tmp_path / f"{i}.jpg").write_bytes(jpeg(30 + i, 40))
    (config := tmp_path / "config.json").write_text(json.dumps({"steps": [CROP]}))
    result = CliRunner().invoke(
        commands, ["run", str(config), *map(str, tmp_path.glob("*.jpg")), "-o", str(tmp_path / "out"), "--workers", "1"]
    )
    assert result.exit_code == 0, result.output
    assert len(list(tmp_path.glob("out/*.jpg"))) == 30
    assert 0 < len(lowerings) < 15


def test_no_pixels_are_kept():
    compiled, image = plan(CROP), noise(30, 40, 3)
    for _ in range(3 * cache.PATIENCE):
        out = compiled(image=image)["image"]
    held = weakref.ref(image), weakref.ref(out)
    del image, out
    assert [reference() for reference in held] == [None, None]


@pytest.mark.parametrize(
    ("step", "targets", "words"),
    [
        (CROP, {"image": noise(9, 9)}, "compiled"),
        (CROP, {"video": noise(2, 9, 9)}, "in Python, as the input is not a still"),
        ({"op": "jpeg_artifacts", "quality": 9}, {"image": noise(9, 9)}, "in Python, as step 1 (jpeg_artifacts)"),
    ],
)
def test_explain_says_how_a_sample_is_planned(step, targets, words):
    assert f"planning: {words}" in plan(step).explain(**targets)


UNARY = abs, operator.neg, math.floor, math.ceil, round, numbers.to_float32, numbers.round_away, numbers.sqrt
UNARY += numbers.exp, numbers.log, numbers.cos, numbers.sin, numbers.tan, lambda a: numbers.normal_quantile(a / 8)
BINARY = "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "le", "gt", "ge", "eq", "ne"
FUNCTIONS = [*(lambda a, _, f=f: f(a) for f in UNARY), *map(operator.__dict__.get, BINARY), numbers.minimum]
NUMBERS = st.integers(-9, 9) | st.integers(-(2**40), 2**40) | st.floats(-1e3, 1e3) | st.sampled_from([0.5, -2.5, 360.0])


@seed(0)
@settings(max_examples=1500, deadline=None, database=None)
@given(st.sampled_from(FUNCTIONS), NUMBERS, NUMBERS)
def test_arithmetic_is_pythons_or_stops_the_tape(function, a, b):
    b = b % 9 if function is operator.pow and isinstance(b, int) else b
    writer = TapeWriter()
    tape = writer.tape
    # The values that it is recorded on are harmless ones of the same types.
    result = function(*(Traced(tape, register(tape, number), type(number)(2)) for number in (a, b)))
    try:
        expected = float(function(a, b))
    except (ArithmeticError, ValueError, TypeError):
        expected = math.inf
    tape.emit(opcodes.OUTPUT, (result == expected).at, c=opcodes.FIRST_FREE_WORD)
    tape.emit(opcodes.STOP)
    code = writer.linked()
    request = array("q", [code.ctypes.data, 0, 0, 0, -1])
    play(request)
    assert request[-1] == (1 if abs(expected) < opcodes.EXACT else -1), value_of(result)
