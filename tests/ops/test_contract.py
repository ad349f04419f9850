"""What every operator promises, checked on each of its examples. An operator with no example fails."""

import numpy as np
import pytest

import augcfg
from augcfg._compiler.steps import build_nodes
from augcfg._model.registry import operators
from augcfg._random.draws import Draws
from augcfg._random.values import Uniform
from augcfg._tape import cache
from tests.backends.cuda.host_gpu import Unwrapped, install
from tests.backends.cuda.real_gpu import download_results
from tests.support import DTYPES, assert_agree, noise, plan

BUILT_IN = {op: model for op, model in operators().items() if "." not in op}
CASES = [
    pytest.param({"op": op, **example}, id=f"{op}-{i}")
    for op, model in BUILT_IN.items()
    for i, example in enumerate(model.examples)
    if not (model.partners or model.needs_scan)  # Those need a pool or a spacing, and have such tests of their own.
]
NOT_TRACED = {"box_safe_crop", "mask_aware_crop", "defocus", "motion_blur", "jpeg_artifacts"}
NOT_TRACED |= {"box_crop", "class_balanced_crop", "iou_crop", "patch"}
NOT_TRACED |= {"box_aware_crop", "near_box_crop", "constrained_dropout"}
pytestmark = pytest.mark.parametrize("step", CASES)


@pytest.fixture(params=["numpy", "cupy", pytest.param("device", marks=pytest.mark.gpu)])
def backend(request, monkeypatch):
    """`cupy` runs its kernels on the host, and `device` on a real GPU."""
    if request.param == "device":
        download_results(monkeypatch)
        return "cupy"
    if request.param == "cupy":
        install(monkeypatch, Unwrapped())
    return request.param


def clip(height=40, width=50, dtype="uint8", seed=0):
    return noise(3, height, width, 3, dtype=dtype, seed=seed)


def test_the_operator_is_described(step):
    model = BUILT_IN[step["op"]]
    assert model.__doc__
    assert all(field.description for name, field in model.model_fields.items() if name != "op")
    assert all(model.examples for model in BUILT_IN.values())


@pytest.mark.parametrize("dtype", DTYPES)
def test_fast_agrees_with_reference_and_leaves_its_input_alone(step, backend, dtype):
    video = clip(dtype=dtype)
    video.flags.writeable = False
    fast, slow = plan(step, backend=backend, fuse=False), plan(step, backend="reference")
    for index in range(2):
        out = fast(video=video, index=index)["video"]
        assert_agree(out, slow(video=video, index=index)["video"], levels=len(step.get("steps", [step])))
        assert out.flags.c_contiguous
        assert out.flags.writeable
        assert out.flags.owndata
    np.testing.assert_array_equal(video, clip(dtype=dtype))


def test_strides_and_layout_do_not_matter(step, backend):
    video = clip()
    expected = plan(step, backend=backend)(video=video, index=0)["video"]
    scattered = np.repeat(video[:, ::-1, ::-1, ::-1], 2, axis=2)[:, ::-1, ::-2, ::-1]
    assert_agree(plan(step, backend=backend)(video=scattered, index=0)["video"], expected)
    planar = plan(step, backend=backend, input={"layout": "CHW"}, output={"layout": "CHW"})
    if "axes" not in step:
        assert_agree(np.moveaxis(planar(video=np.moveaxis(video, -1, 1).copy(), index=0)["video"], 1, -1), expected)


def test_fused_agrees_with_unfused(step, backend):
    before = {"op": "crop", "crop": [40, 50], "crop_pos_x": 0.2}, {"op": "flip"}
    after = (
        {"op": "rotate90"},
        {"op": "crop", "crop": [13, 11], "crop_pos_y": 0.9, "out_of_bounds_policy": "pad", "fill_values": 1},
        {"op": "flip", "axis": "vertical"},
    )
    video = clip(47, 61, "float32")
    for index in range(2):
        fused, unfused = (
            plan(*before, step, *after, backend=backend, fuse=f)(video=video, index=index) for f in (True, False)
        )
        assert_agree(fused["video"], unfused["video"])


def test_a_batch_equals_its_single_calls(step, backend):
    compiled = plan(step, backend=backend)
    videos = [clip(40 + i % 3, 50 + i % 2, seed=i) for i in range(24)]
    batch = compiled.batch(video=videos, index=range(24), stack=False)["video"]
    for index, video in enumerate(videos):
        np.testing.assert_array_equal(batch[index], compiled(video=video, index=index)["video"], strict=True)


def test_stills_are_taped_and_give_what_python_plans(step, backend, monkeypatch):
    """An operator that stopped tracing would only get slower, so those that cannot be traced are listed."""
    if BUILT_IN[step["op"]].needs_frames or "frames" in str(step):
        pytest.skip("it needs a clip")
    if BUILT_IN[step["op"]].mixes:
        pytest.skip("a blend is planned in Python")
    monkeypatch.setattr(cache, "PATIENCE", 1)
    played, run = [], cache.TapedJob.run
    monkeypatch.setattr(cache.TapedJob, "run", lambda job, *rest: played.append(job.name) or run(job, *rest))
    compiled = plan(step, backend=backend)
    for index in range(4):
        size = 40 + index, 50 + 3 * index
        targets = {"image": noise(*size, 3), "mask": noise(*size) // 64}
        played.clear()
        out, in_python = compiled(index=index, **targets), compiled(index=index, record=True, **targets)
        for name in targets:
            np.testing.assert_array_equal(out[name], in_python[name], strict=True)
        planning = compiled.explain(index=index, **targets).splitlines()[-1]
        assert (played == ["image", "mask"]) == planning.startswith("planning: compiled")
        assert played or step["op"] in NOT_TRACED


def test_each_argument_takes_a_schedule_and_a_filter_may_be_drawn(step):
    (node,) = build_nodes(augcfg.load({"steps": [step]}).steps)
    stated = node.model.model_dump(include=set(node.domains), exclude_none=True)
    if "interpolation" in type(node.model).model_fields and isinstance(stated["interpolation"], str):
        stated["interpolation"] = {"choice": [stated["interpolation"]]}
    scheduled = step | {name: {"schedule": [value], "at": [0]} for name, value in stated.items()}
    by_schedule, plain = (plan(each, backend="reference")(video=clip(), index=0) for each in (scheduled, step))
    np.testing.assert_array_equal(by_schedule["video"], plain["video"], strict=True)


def test_a_clip_equals_its_frames(step, backend, monkeypatch):
    """With every argument that may change from frame to frame doing so."""
    (node,) = build_nodes(augcfg.load({"steps": [step]}).steps)
    series = {}
    for name, domain in node.domains.items():
        value = getattr(node.model, name)
        if domain.per_frame and isinstance(value, Uniform):
            series[name] = [value.low, value.high, value.low]
        elif domain.per_frame and name in step and name in node.constants:
            series[name] = [step[name]] * 3
    on_clip = plan(step | {name: {"frames": values} for name, values in series.items()}, backend=backend)

    # What is random in each frame, such as noise, is the same as a still's only in the first.
    by_frame, key = [], Draws._key
    monkeypatch.setattr(Draws, "_key", lambda *arguments: by_frame.append(arguments[-1]) or key(*arguments))
    video = clip(44, 44)
    out = on_clip(video=video, index=0)["video"]
    frames = 1 if any(by_frame) or "ramp" in str(step) else 3
    if "takeframes" in plan(step, backend="reference").explain(video=video):
        pytest.skip("it chooses frames")
    for i in range(frames):
        still = plan(step | {name: values[i] for name, values in series.items()}, backend=backend)
        expected = still(image=video[i], index=0)["image"]
        # A canvas that grows to hold every frame has each frame's own in its middle, on whole pixels if the
        # example's extents differ by even numbers.
        top, left = ((big - small) // 2 for big, small in zip(out[i].shape[:2], expected.shape[:2], strict=True))
        assert_agree(out[i, top : top + expected.shape[0], left : left + expected.shape[1]], expected)
