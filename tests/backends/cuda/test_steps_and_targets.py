"""What the operators' contract leaves out, on the host and on any device, against the CPU backend.

That is every step that needs partners or a spacing, every kind of target, and the other ways to call a plan.
"""

import os

import numpy as np
import pytest
from PIL import Image

import augcfg
from augcfg._model.registry import operators
from augcfg._targets.kinds import DECLARABLE
from tests.backends.cuda.host_gpu import HostGpu, LikeCupy, allocate_apart, install
from tests.backends.cuda.real_gpu import real_cupy
from tests.support import assert_agree, noise

COUNT, SIZE = 7, (36, 44)
CROP = {"op": "random_resized_crop", "size": [24, 32], "scale": [0.4, 1]}
TURN = {"op": "affine", "angle": {"uniform": [-30, 30]}}
JITTER = {"op": "color_jitter", "contrast_factor": {"uniform": [0.5, 1]}}
IMAGE = noise(*SIZE, 3)
LABELS = noise(6, 11).repeat(6, 0).repeat(4, 1) // 64
DEPTH = np.where(LABELS == 1, 0, 1 + noise(*SIZE, dtype="float32"))
RING = [[4.0, 4, 40, 8, 20, 30]]
TARGETS = [
    ("other", {"kind": "image", "stretch": True}, noise(20, 30, 1, dtype="uint16")),
    ("other", {"kind": "mask", "stride": 4, "fill": 9}, LABELS.astype(np.int64)),
    ("other", {"kind": "mask", "interpolation": "linear"}, LABELS),
    ("other", {"kind": "mask", "stretch": True}, LABELS[::2, ::2].astype(np.float32)),
    ("other", {"kind": "heatmap", "stride": 2}, DEPTH),
    ("other", {"kind": "heatmap", "nodata": 0}, DEPTH),
    ("other", {"kind": "heatmap", "interpolation": "nearest"}, DEPTH),
    ("other", {"kind": "flow", "nodata": 0}, np.stack([DEPTH, -DEPTH], -1)),
    ("other", {"kind": "disparity"}, DEPTH),
    ("masks", {}, np.stack([LABELS == 1, LABELS == 2])),
    ("masks", {"format": "coco"}, [RING]),
    ("other", {"kind": "boxes", "output_format": "yolo"}, [[4, 4, 30, 30]]),
    ("other", {"kind": "rotated_boxes"}, [[20, 20, 10, 6, 30]]),
    ("other", {"kind": "polygons"}, [RING]),
    ("other", {"kind": "keypoints"}, [[20, 20], [1, 1]]),
    ("other", {"kind": "labels"}, [7]),
    ("other", {"kind": "class", "classes": 5}, 3),
    ("other", {"kind": "matrix"}, np.eye(3).tolist()),
]


def examples(needs):
    models = {op: model for op, model in operators().items() if "." not in op and getattr(model, needs)}
    return [pytest.param({"op": op, **each}, id=op) for op, model in models.items() for each in model.examples]


@pytest.fixture(params=["host", pytest.param("device", marks=pytest.mark.gpu)])
def to_device(request, monkeypatch):
    monkeypatch.setattr("augcfg._tape.cache.PATIENCE", 1)
    if request.param == "host":
        install(monkeypatch, HostGpu())
        return LikeCupy
    if os.environ.get("AUGCFG_NO_POOL"):
        allocate_apart(monkeypatch)
    return real_cupy().asarray


def assert_same(ours, expected, levels):
    if isinstance(expected, dict):
        assert ours.keys() == expected.keys()
        for name, value in expected.items():
            assert_same(ours[name], value, 0 if name in ("mask", "masks") else levels)
    elif isinstance(expected, list):
        for pair in zip(ours, expected, strict=True):
            assert_same(*pair, levels)
    else:
        assert_agree(ours.get() if hasattr(ours, "get") else np.asarray(ours), np.asarray(expected), levels)


def check(to_device, config, levels=1, wrap=lambda arrays: arrays, cache=None, **targets):
    """A batch, with arrays on the device and then on the host. `wrap` makes a target's value of its arrays."""
    ours, theirs = (augcfg.compile({"seed": 0, **config}, backend=name, cache=cache) for name in ("cupy", "numpy"))

    def run(plan, move):
        def placed(value, i):
            return wrap(move(np.roll(value, i, 1))) if isinstance(value, np.ndarray) else value

        given = {name: [placed(value, i) for i in range(COUNT)] for name, value in targets.items()}
        return plan.batch(**given, index=range(COUNT), stack=False)

    expected = run(theirs, np.asarray)
    for move in to_device, np.asarray:
        assert_same(run(ours, move), expected, levels)


def test_every_kind_of_target_is_listed():
    assert {options.get("kind") for _, options, _ in TARGETS} >= DECLARABLE.keys()


@pytest.mark.parametrize(("name", "options", "value"), TARGETS, ids=[str(options) for _, options, _ in TARGETS])
def test_each_kind_of_target(to_device, name, options, value):
    steps = [CROP] if options.get("kind") == "disparity" else [CROP, TURN, {"op": "flip", "p": 0.5}]
    check(to_device, {"steps": steps, "targets": {name: options}}, 2, image=IMAGE, **{name: value})


@pytest.mark.parametrize("step", examples("partners"))
def test_each_mixing_step(to_device, step):
    config = {"steps": [CROP, step, {"op": "flip"}], "targets": {"label": {"kind": "class", "classes": 3}}}
    instances = {"boxes": [[4, 4, 30, 30]], "masks": (LABELS == 1)[None]}
    check(to_device, config, 2, image=IMAGE, mask=LABELS, label=1, **instances)


@pytest.mark.parametrize("step", examples("needs_scan"))
def test_each_step_that_needs_a_scan(to_device, step, tmp_path):
    nibabel, affine = pytest.importorskip("nibabel"), np.diag([-1.5, 1, 2.5, 1])[[1, 0, 2, 3]]
    arrays = {"volume": noise(9, 12, 7, dtype="float32"), "mask": noise(9, 12, 7) // 64}
    for name, array in arrays.items():
        nibabel.save(nibabel.Nifti1Image(array, affine), tmp_path / f"{name}.nii")
    check(to_device, {"steps": [step]}, **{name: tmp_path / f"{name}.nii" for name in arrays})


def test_a_patch_of_a_scan_at_a_new_spacing(to_device):
    step = {"op": "patch", "size": [6, 8, 8], "spacing": 1.5, "foreground_prob": 1, "angle": {"uniform": [-20, 20]}}
    volume, mask = noise(9, 12, 14, dtype="float32"), noise(9, 12, 14) // 200
    check(to_device, {"steps": [step]}, wrap=lambda array: augcfg.Scan(array, (1, 1, 2)), volume=volume, mask=mask)


def test_missing_pixels(to_device):
    check(to_device, {"input": {"nodata": 0, "max_value": 2}, "steps": [CROP, TURN, JITTER]}, 2, image=DEPTH)


def test_bands(to_device):
    check(to_device, {"steps": [CROP]}, 2, lambda array: augcfg.Bands([array] * 2), image=noise(*SIZE, dtype="uint16"))


def test_a_step_for_one_image(to_device):
    config = {"steps": [CROP, JITTER | {"only": ["other"]}], "targets": {"other": {"kind": "image"}}}
    check(to_device, config, 2, image=IMAGE, other=IMAGE)


@pytest.mark.parametrize("shared", [[], [JITTER]])
def test_views(to_device, shared):
    views = {"crops": {"count": 2, "steps": [CROP]}, "turned": {"steps": [TURN]}}
    check(to_device, {"steps": shared, "views": views}, 2, image=IMAGE, mask=LABELS)


def test_mixed_clips_with_channels_before_frames(to_device):
    steps = [{"op": "sample_frames", "count": 2}, CROP, {"op": "cutmix"}]
    check(to_device, {"steps": steps, "output": {"layout": "CFHW"}}, video=noise(4, *SIZE, 3))


def test_files_from_the_cache(to_device, tmp_path):
    Image.fromarray(IMAGE).save(file := tmp_path / "a.png")
    steps = [{"op": "resize", "size": [20, 30]}, CROP]
    check(to_device, {"steps": steps}, 2, cache=tmp_path / "cache", image=file)


def test_split_out_and_invert(to_device):
    whole = augcfg.compile({"seed": 0, "fuse": False, "steps": {"crop": CROP, "turn": TURN}})
    (first, second), given = whole.split(after="crop"), {"image": IMAGE, "mask": LABELS}
    middle = {name: to_device(array) for name, array in first(**given, index=1).items()}
    out = second(**middle, index=1, record=True, out={"image": to_device(np.zeros((24, 32, 3), np.uint8))})
    record = out.pop("record")
    assert_same(out, whole(**given, index=1), 1)
    assert_same(second.invert(record, mask=out["mask"]), second.invert(record, mask=out["mask"].get()), 0)


@pytest.mark.parametrize("last", ["mixup", "cutmix"])
def test_a_batch_that_tapes_mix(to_device, monkeypatch, last):
    steps = [CROP, {"op": "mosaic", "size": [40, 48], "p": 0.7}, CROP, JITTER, {"op": last, "p": 0.5}]
    config = {"seed": 0, "steps": steps, "targets": {"label": {"kind": "class", "classes": COUNT}}}
    pixels = {"image": [noise(30 + i, 44, 3, seed=i) for i in range(COUNT)]}
    pixels["mask"] = [image[..., 0] for image in pixels["image"]]
    others = {"label": list(range(COUNT)), "index": range(COUNT)}
    others |= {"boxes": [np.array([[2.0, 3, 40, 28]])] * COUNT} if last == "mixup" else {}
    expected = augcfg.compile(config).batch(**pixels, **others)
    monkeypatch.setattr("augcfg._runtime.call.Call.run", lambda _: pytest.fail("it was planned in Python"))
    on_device = {name: list(map(to_device, arrays)) for name, arrays in pixels.items()}
    assert_same(augcfg.compile(config).batch(**on_device, **others), expected, levels=2)
