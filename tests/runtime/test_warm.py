"""`plan.warm` must reach every kernel that a later call asks for, and few others."""

import io
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
from PIL import Image

import augcfg
from augcfg._backends import cpu, reach
from augcfg._backends.cpu import loading
from augcfg._jit import compiling
from augcfg._jit.names import KernelName
from augcfg._model import registry
from augcfg._runtime.plan import engine_of
from augcfg._runtime.warming import every_cpu_kernel
from augcfg._tape import cache
from augcfg.lowering import Operator
from tests.backends.cuda.host_gpu import Unwrapped, install
from tests.support import noise, plan

PRESETS = sorted(path.stem for path in (Path(__file__).parents[2] / "presets").glob("*.yaml"))
EXAMPLES = [
    pytest.param({"op": op, **example}, id=f"{op}-{i}")
    for op, model in registry.operators().items()
    for i, example in enumerate(model.examples if "." not in op else ())
]
RARE = {"op": "median_blur", "p": 0.001}


class Loads:
    """Notes what `warm` loads, and what calls then ask for. No stage's kernel is compiled or run."""

    def __init__(self, monkeypatch):
        self.warmed, self.asked, request_kernel = set(), set(), compiling.request_kernel

        def get_kernel(name, wide):
            self.asked |= set(loading.names_of([(name, wide)], ()))
            return lambda *_: 1

        def requested(module):
            self.asked.add(KernelName(module))
            return request_kernel(module)

        monkeypatch.setattr(loading, "load_all", self.warmed.update)
        monkeypatch.setattr(cpu, "get_kernel", get_kernel)
        monkeypatch.setattr(cpu, "link_family", lambda *which: self.asked.add(loading._family(*which)))
        monkeypatch.setattr(compiling, "request_kernel", requested)
        monkeypatch.setattr(cache, "PATIENCE", 10**9)  # A tape would call kernels by their addresses.

    def names(self):
        return {name.symbol.removeprefix("augcfg_").removesuffix("_float32") for name in self.warmed}

    def check(self, plan, targets, samples, epochs=(0,)):
        """Returns how many of the calls ran."""
        self.warmed.clear()
        self.asked.clear()
        plan.warm(**targets)
        ran, pool = 0, [targets] * 2 if engine_of(plan).pipeline.mixes else None
        for index in range(samples):
            try:
                plan(index=index, epoch=epochs[index % len(epochs)], mix=pool, **targets)
                ran += 1
            except augcfg.InputError:
                pass
        assert self.asked <= self.warmed
        return ran


@pytest.fixture
def loads(monkeypatch):
    return Loads(monkeypatch)


@pytest.fixture(scope="module")
def jpeg():
    Image.fromarray(noise(300, 400, 3)).save(stream := io.BytesIO(), "JPEG")
    return stream.getvalue()


@pytest.mark.parametrize("step", EXAMPLES)
def test_each_operator_stays_within_what_was_warmed(loads, step):
    boxes, mask = [[4, 4, 30, 30]], np.ones((40, 50), np.int64)
    before = {"op": "to_float", "p": 0.5}
    ran = loads.check(plan(step), {"image": noise(40, 50, 3), "mask": mask, "boxes": boxes}, 12)
    ran += loads.check(plan(before, step, output={"layout": "CHW"}), {"image": noise(40, 50, 3, dtype="uint16")}, 4)
    ran += loads.check(
        plan(step), {"image": noise(40, 50, 3), "masks": np.ones((3, 40, 50), bool), "boxes": boxes * 3}, 2
    )
    ran += loads.check(plan(step), {"video": noise(3, 40, 50, 3, dtype="float64")}, 2)
    scan = augcfg.Scan(noise(6, 40, 50, 1, dtype="int16"), affine=np.diag([-1, 1, 3, 1]))
    ran += loads.check(plan(step), {"volume": scan, "mask": np.ones((6, 40, 50), np.uint8)}, 2)
    assert ran


@pytest.mark.filterwarnings("ignore::augcfg.InputWarning")
@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_stays_within_what_was_warmed(loads, preset, jpeg):
    preset = augcfg.compile(preset, seed=0)
    instances = {"boxes": [[40, 40, 200, 200]], "labels": [1]}
    kinds = (
        {"image": jpeg},
        {"image": jpeg, "mask": np.zeros((300, 400), np.uint8), **instances},
        {"video": noise(16, 60, 80, 3)},
        {"volume": noise(20, 30, 40, 1, dtype="float32"), "mask": np.ones((20, 30, 40), np.uint8)},
        {"image": jpeg, "masks": [[[40, 40, 200, 60, 90, 200]]], **instances},
    )
    assert any(loads.check(preset, targets, 40, (0, 10**4)) for targets in kinds)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("step", [{"op": "flip"}, {"op": "affine", "angle": 9}, {"op": "elastic"}, {"op": "cutmix"}])
@pytest.mark.parametrize(
    "options",
    [
        {"kind": "image", "stretch": True},
        {"kind": "mask", "stretch": True},
        {"kind": "mask", "stride": 4, "relabel": {1: 2}},
        {"kind": "heatmap", "stride": 4},
        {"kind": "heatmap", "stretch": True, "nodata": 0},
        {"kind": "heatmap", "interpolation": "nearest", "nodata": 0},
        {"kind": "disparity"},
        {"kind": "flow", "nodata": 0, "stretch": True},
    ],
)
def test_each_kind_and_option_stays_within_what_was_warmed(loads, options, step, dtype):
    size = (10, 900) if options.get("stretch") else (40, 50)
    is_flow = options["kind"] == "flow"
    other = noise(*size, 1 + is_flow, dtype="int16" if is_flow and dtype == "uint8" else dtype)
    ran = loads.check(plan(step, targets={"other": options}), {"image": noise(40, 50, 3), "other": other}, 2)
    assert ran or options["kind"] == "disparity"


def test_a_step_for_one_image_does_not_hide_the_others_kernels(loads):
    steps = plan({"op": "to_float", "only": ["next"]}, {"op": "invert"}, targets={"next": {"kind": "image"}})
    assert loads.check(steps, {"image": noise(40, 50, 3), "next": noise(40, 50, 3)}, 2)


def test_a_simple_plan_takes_only_its_own_kernels(loads, jpeg):
    augcfg.compile("imagenet_train").warm(image=jpeg, index=3)
    assert loads.names() == {"epilogue", "resize", "player", "window_kernel", "scan_kernel"}


@pytest.mark.parametrize(
    "step",
    [
        RARE,
        {**RARE, "p": 1, "epochs": [500, 501]},
        {**RARE, "p": {"schedule": [0, 1], "at": [0, 500]}},
        {"op": "one_of", "steps": [{"op": "flip"}, RARE], "weights": [10**9, 1]},
        {"op": "one_of", "steps": [{"op": "flip"}] * 99 + [{"op": "sequence", "steps": [RARE]}]},
        {"op": "some_of", "n": {"choice": [0, 1], "weights": [10**9, 1]}, "steps": [{"op": "flip"}] * 9 + [RARE]},
        {"op": "some_of", "n": {"schedule": [0, 1], "at": [0, 500]}, "steps": [RARE]},
    ],
)
def test_an_unlikely_step_is_reached(loads, step):
    plan(step).warm(image=noise(8, 8, 3))
    assert "byte_median" in loads.names()
    assert "resize" not in loads.names()


def test_a_partners_own_steps_are_reached_with_no_pool(loads):
    plan({"op": "mixup", "partner_steps": [RARE]}).warm(image=noise(8, 8, 3))
    assert loads.names() == {"byte_median", "median", "copy", "move", "epilogue", "rare_instructions", "player"}


@pytest.mark.parametrize("shared", [(), ({"op": "resize", "size": [30, 30]},)])
def test_each_view_is_reached_from_the_shared_steps(loads, shared):
    normalized = [{"op": "resize", "size": [9, 9]}, {"op": "normalize", "mean": 0.5, "std": 0.5}]
    views = {"first": {"steps": normalized}, "second": {"count": 2, "steps": [{"op": "gamma", "gamma": 2}]}}
    assert loads.check(plan(*shared, views=views), {"image": noise(40, 40, 3)}, 1)
    assert "levels" in loads.names()
    assert "warp" not in loads.names()


def test_every_operation_of_rand_augment_is_reached(loads):
    plan({"op": "rand_augment", "n": 1}).warm(image=noise(8, 8, 3))
    assert loads.names() >= {"warp", "pick", "convolve", "byte_sums", "tabulate", "levels", "rare_instructions"}


def test_other_targets_bring_their_own_kernels(loads):
    steps = {"op": "affine", "angle": 10}, {"op": "resize", "size": [9, 9]}, {"op": "gamma", "gamma": 2}
    declared = plan(*steps, targets={"depth": {"kind": "heatmap"}, "second": {"kind": "image"}})
    for extra in {"depth": noise(20, 20, 1, dtype="float64")}, {"second": noise(20, 20, 3, dtype="float64")}:
        assert loads.check(declared, {"image": noise(20, 20, 3), **extra}, 1)
        assert "warp_float64" in loads.names()
    frames = augcfg.NV12(np.zeros((2, 20, 20), np.uint8), np.zeros((2, 10, 10, 2), np.uint8))
    assert loads.check(declared, {"video": frames}, 1)


def test_what_cannot_be_known_takes_every_kernel(loads, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})

    class Own(Operator):
        op: Literal["warm.own"] = "warm.own"

        def lower(self, draw, canvas):
            raise AssertionError

    plan({"op": "affine", "angle": {"arg": "angle"}}).warm(image=noise(8, 8, 3))
    assert loads.names() >= reach.STAGE_KERNELS
    assert not any(name.wide for name in loads.warmed)
    plan(augcfg.register(Own)()).warm()
    assert loads.warmed == set(every_cpu_kernel())


def test_every_kernel_is_listed_once():
    stages = {path.stem for path in Path(loading.__file__).with_name("stages").glob("[!_]*.py")}
    assert stages == reach.STAGE_KERNELS
    assert len({name.symbol for name in every_cpu_kernel()}) == len(every_cpu_kernel())


def test_after_warming_nothing_is_loaded_and_no_draw_is_used(monkeypatch, jpeg):
    for cached in loading.get_kernel, loading.kernel_address, compiling.request_kernel, compiling.load_kernel:
        cached.cache_clear()
    warmed, plain = (augcfg.compile("imagenet_randaugment", seed=1) for _ in range(2))
    targets = {"image": jpeg, "mask": np.zeros((300, 400), np.uint8)}
    assert warmed.warm(**targets) is None
    monkeypatch.setattr(compiling.object_cache, "read_or_build", None)
    np.testing.assert_array_equal(warmed(**targets)["image"], plain(**targets)["image"])
    for _ in range(150):
        warmed(**targets)
    warmed(image=jpeg[:-2])


def test_other_backends_load_their_own_kernels(loads, monkeypatch, jpeg):
    augcfg.compile("imagenet_train", backend="reference").warm(image=jpeg)
    assert loads.names() == {"window_kernel", "scan_kernel"}
    gpu = install(monkeypatch, Unwrapped())
    monkeypatch.setattr(gpu, "launch", lambda kernel, *_: gpu.log.append(("launch", kernel)))
    on_gpu = plan({"op": "rand_augment"}, {"op": "resize", "size": [9, 9]}, backend="cupy")
    for channels in 3, 6:
        gpu.log.clear()
        targets = {"image": noise(20, 20, channels), "mask": np.zeros((20, 20), np.uint8)}
        on_gpu.warm(**targets)
        loaded = {entry[1] for entry in gpu.log if entry[0] == "load"}
        on_gpu.batch(**{name: [value] * 60 for name, value in targets.items()})
        assert set() < {entry[1] for entry in gpu.log if entry[0] == "launch"} <= loaded


def test_bad_targets_are_refused_as_in_a_call():
    with pytest.raises(augcfg.InputError, match="a call takes one of image"):
        plan({"op": "flip"}).warm(mask=noise(8, 8))
