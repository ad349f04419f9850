"""The host's share of a batch: tapes write the tables that Python would, and the driver is asked once a batch."""

import cProfile
import os
import pstats

import numpy as np
import pytest
from PIL import Image

import augcfg
from augcfg._backends.cuda import launch_list
from augcfg._backends.cuda.workspace import Workspace
from augcfg._tape import cache
from benchmarks import gpu_host
from tests.backends.cuda.host_gpu import LikeCupy
from tests.backends.cuda.test_inputs import encoded, pillow_decoder
from tests.support import assert_agree, noise, plan

CROP = {"op": "random_resized_crop", "size": [20, 24]}
IMAGES = [noise(30 + 3 * i, 50 - i, 3, seed=i) for i in range(12)]
STEPS = {
    "policy": [CROP, {"op": "rand_augment", "n": 1, "interpolation": "linear"}, {"op": "erase", "p": 0.5}],
    "filters": [CROP, {"op": "gaussian_blur", "sigma": {"uniform": [0.3, 1]}, "p": 0.5}, {"op": "equalize"}],
    "statistics": [{"op": "affine", "angle": {"uniform": [-20, 20]}}, {"op": "z_score"}],
    "some empty": [{"op": "slice", "axis_names": "H", "start": [0], "shape": [{"choice": [0, 5]}]}],
}


@pytest.fixture
def in_python(monkeypatch):
    """The jobs that were not planned by tapes. A path is traced as soon as one sample takes it."""
    jobs, execute = [], launch_list.LaunchList.execute
    monkeypatch.setattr(cache, "PATIENCE", 1)
    monkeypatch.setattr(launch_list.LaunchList, "execute", lambda *given: jobs.append(given[1]) or execute(*given))
    return jobs


@pytest.mark.parametrize("where", ["device", "host", "files"])
@pytest.mark.parametrize("steps", STEPS.values(), ids=STEPS)
def test_tapes_give_the_bytes_that_python_does(gpu, in_python, steps, where):
    gpu.decoder, given = pillow_decoder, {"image": IMAGES, "mask": [image[..., 0] for image in IMAGES]}
    if where == "device":
        given = {name: list(map(LikeCupy, arrays)) for name, arrays in given.items()}
    else:  # One array is grey, so that they are not planned as a group.
        files = [encoded("JPEG"), encoded("PNG"), encoded("JPEG", "L")] * 4
        given = {"image": files if where == "files" else [IMAGES[0][..., 0], *IMAGES[1:]]}
    compiled = plan(*steps, backend="cupy", input={"color": "bgr"}, output={"layout": "CHW"})
    taped = compiled.batch(**given, index=range(12), stack=False, threads=1)
    assert not in_python
    expected = compiled.batch(**given, index=range(12), stack=False, record=True)
    assert len(in_python) == sum(each.host.size > 0 for name in given for each in expected[name])
    for name in given:
        for ours, theirs in zip(taped[name], expected[name], strict=True):
            np.testing.assert_array_equal(ours.host, theirs.host, strict=True)


def test_a_batch_may_be_planned_partly_by_tapes(gpu):
    steps = CROP, {"op": "jpeg_artifacts", "quality": 90, "p": 0.3}, {"op": "color_jitter", "contrast_factor": 0.5}
    compiled, given = plan(*steps, backend="cupy"), {"image": list(map(LikeCupy, IMAGES * 2)), "index": range(24)}
    np.testing.assert_array_equal(*(compiled.batch(**given, record=each)["image"].host for each in (False, True)))
    assert "planning: " in compiled.explain(image=given["image"][0])


@pytest.mark.skipif("AUGCFG_SANITIZE" in os.environ, reason="there each piece is allocated by itself")
@pytest.mark.parametrize("step", [{"op": "mixup"}, {"op": "cutmix"}, {"op": "mosaic", "size": [40, 48]}])
def test_mixing_takes_all_of_one_workspace_and_few_launches(gpu, monkeypatch, step):
    ends, take = [], Workspace.take
    monkeypatch.setattr(Workspace, "take", lambda *given: ends.append((take(*given), *given)) or ends[-1][0])
    steps = CROP, {"op": "color_jitter", "contrast_factor": 0.5}, step, {"op": "flip"}
    out = plan(*steps, backend="cupy").batch(image=list(map(LikeCupy, IMAGES)), index=range(12))["image"]
    assert_agree(out.host, plan(*steps).batch(image=IMAGES, index=range(12))["image"], levels=2)
    memory = ends[0][1]._owner.host
    assert {each[1] for each in ends} == {ends[0][1]}
    assert 0 <= memory.ctypes.data + memory.nbytes - max(address + size for address, _, size, _ in ends) < 256
    assert len(gpu.launches()) <= 14


@pytest.mark.parametrize(
    ("row", "launches", "allocations", "python_calls"),
    [
        ("classify", 1, 2, 700),
        ("segment", 11, 4, 1200),
        ("simclr", 6, 3, 900),
        ("imagenet_randaugment", 22, 3, 1300),
        ("classify, JPEG bytes", 1, 2, 5500),
        ("yolo_train", 8, 3, 1800),
        ("deit_train", 30, 3, 1800),
    ],
)
def test_what_each_workload_asks_of_the_driver(in_python, row, launches, allocations, python_calls):
    """The allocations are the outputs, the intermediates and the tables."""
    with gpu_host.batches_of(row, batch=64) as (run, gpu):
        run(start=0)
        gpu.calls.clear()
        with cProfile.Profile() as profile:
            run(start=0)
    assert 0 < gpu.calls.pop("launch") <= launches
    assert gpu.calls.pop("empty") == allocations
    assert set(gpu.calls.values()) == {1}
    assert not in_python
    assert pstats.Stats(profile).total_calls < python_calls


def test_files_that_the_cpu_decodes_go_up_in_one_copy(gpu):
    files = [encoded("PNG"), encoded("JPEG")] * 4
    out = plan(CROP, backend="cupy").batch(image=files, index=range(8))["image"]
    assert_agree(out.host, plan(CROP).batch(image=files, index=range(8))["image"])
    assert len(gpu.uploads()) == 2  # The other is of the tables.


@pytest.mark.parametrize("more", [[], [{"op": "jpeg_artifacts", "quality": 90, "p": 0.5}]])
def test_files_of_each_kind_are_planned_as_a_group(gpu, in_python, more):
    (exif := Image.Exif())[0x112] = 6
    turned, declined = encoded("JPEG", exif=exif), encoded("JPEG", quality=50)
    gpu.decoder = lambda data, box: None if data == declined else pillow_decoder(data, box)
    files = [encoded("JPEG"), turned, encoded("PNG"), declined] * 7 + [encoded("JPEG2000"), IMAGES[0]]
    masks = [None if each in (28, 29) or each % 4 == 1 else encoded("PNG", "L") for each in range(30)]
    compiled = plan(CROP, *more, backend="cupy")
    for given in {"image": files}, {"image": files, "mask": masks}:
        ours, expected = (compiled.batch(**given, index=range(30), stack=False, record=each) for each in (False, True))
        for name in given:
            for a, b in zip(ours[name], expected[name], strict=True):
                np.testing.assert_array_equal(a and a.host, b and b.host)


def test_a_bad_file_in_a_group_is_named(gpu):
    with pytest.raises(augcfg.InputError, match="sample 7: image"):
        plan(CROP, backend="cupy").batch(image=[encoded("JPEG")] * 7 + [b"junk"])


def test_views_of_a_file_are_planned_in_python_and_explain_says_so(gpu):
    compiled = augcfg.compile({"views": {"crop": {"count": 2, "steps": [CROP]}}}, backend="cupy")
    assert "in Python, as the copies share" in compiled.explain(image=encoded("PNG"))
    assert "planning: compiled" in compiled.explain(image=LikeCupy(IMAGES[0]))
