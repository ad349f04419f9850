import io
import json
import pickle
from typing import Literal

import numpy as np
import pytest
from PIL import Image

import augcfg
from augcfg import ConfigError, InputError
from augcfg._runtime.views import CopyOfSample
from augcfg._sources.jpeg.source import JpegSource
from augcfg.lowering import Host
from tests.support import assert_agree, noise
from tests.support import plan as on_cpu

CROP = {"op": "random_resized_crop", "size": 16, "scale": [0.05, 0.9]}
FLIP = {"op": "flip", "p": 0.5}
SHIFT = {"op": "brightness_contrast", "brightness_shift": {"uniform": [-0.2, 0.2]}}
FIT = {"op": "resize", "size": [60, 80]}
VIEWS = {"big": {"steps": [CROP | {"size": 40}, FLIP]}, "small": {"count": 3, "steps": [CROP, SHIFT | {"p": 0.5}]}}
SHARED = {
    "none": [],
    "moves": [{"op": "random_crop", "size": [120, 160]}, FLIP],
    "work": [FIT, SHIFT],
    "sometimes": [SHIFT | {"p": 0.5}],
    "floats": [{"op": "to_float"}],
}
shared_steps = pytest.mark.parametrize("shared", SHARED.values(), ids=SHARED)


@pytest.fixture(scope="module")
def photo(scene):
    return np.asarray(Image.fromarray(scene).resize((234, 180), Image.Resampling.BICUBIC))


@pytest.fixture(scope="module")
def jpeg(photo):
    Image.fromarray(photo).save(file := io.BytesIO(), "JPEG", quality=95)
    return file.getvalue()


@pytest.fixture
def reads(monkeypatch):
    """Each request that a JPEG is decoded for."""
    seen, read = [], JpegSource.read
    monkeypatch.setattr(JpegSource, "read", lambda self, request: seen.append(request) or read(self, request))
    return seen


def assert_same(actual, expected):
    np.testing.assert_equal(actual, expected)


def sample_of(batch, i):
    return {view: {name: values[i] for name, values in out.items()} for view, out in batch.items()}


def test_each_view_is_a_batch_of_its_copies(plan, photo):
    targets = {"label": {"kind": "class", "classes": 4}}
    views = plan(views=VIEWS | {"whole": {}}, targets=targets, output={"layout": "CHW"})
    given = {"image": photo, "mask": photo[..., 0], "boxes": [[0, 0, 234, 180]], "label": 2}
    out = views(**given, index=0)
    assert list(out) == ["big", "small", "whole"]
    assert out["small"]["image"].shape == (3, 3, 16, 16)
    assert out["big"]["mask"].shape == (1, 40, 40)
    assert_same(out["whole"]["image"][0], photo.transpose(2, 0, 1))
    np.testing.assert_allclose(out["small"]["boxes"], [[[0, 0, 16, 16]]] * 3, atol=1e-4)
    assert out["small"]["label"].tolist() == [[0, 0, 1, 0]] * 3
    batch = views.batch(**{name: [value] * 2 for name, value in given.items()}, index=[5, 0])
    assert (batch["small"]["image"].shape, batch["small"]["label"].shape) == ((2, 3, 3, 16, 16), (2, 3, 4))
    assert_same(sample_of(batch, 1), out)


@shared_steps
def test_a_batch_equals_its_single_calls_whoever_plans_them(shared, jpeg, monkeypatch):
    views, count = on_cpu(*shared, views=VIEWS), 40
    in_python = [views(image=jpeg, index=i, record=True) for i in range(count)]
    expected = {view: {"image": np.stack([out[view]["image"] for out in in_python])} for view in VIEWS}
    for threads in (1, 2, 1, 1, 1):  # Ever more of the copies are on tapes.
        assert_same(views.batch(image=[jpeg] * count, index=range(count), threads=threads), expected)
    planned, plan_one = [], CopyOfSample.in_python
    monkeypatch.setattr(CopyOfSample, "in_python", lambda self: planned.append(self) or plan_one(self))
    assert_same(views.batch(image=[jpeg] * count, index=range(count)), expected)
    assert len(planned) == 4 * count if shared is SHARED["floats"] else len(planned) < count / 10


@shared_steps
def test_every_backend_gives_each_copy_what_its_steps_give_alone(plan, shared, photo):
    """The record of one copy replays as an ordinary plan, with nothing shared."""
    targets = {"other": {"kind": "image"}, "heat": {"kind": "heatmap"}}
    given = {"image": photo, "other": photo[..., 1], "mask": noise(180, 234), "heat": photo[..., 2] / np.float32(255)}
    given |= {"boxes": [[20, 30, 200, 150]], "keypoints": [[100, 90]]}
    views, alone = (make(*shared, views=VIEWS, targets=targets) for make in (plan, on_cpu))
    out, recorded = (views(**given, index=3, record=record) for record in (False, True))
    for view in VIEWS:
        for number, record in enumerate(recorded[view].pop("record")):
            for name, expected in alone.replay(record, **given).items():
                actual = out[view][name][number]
                if name in ("image", "other", "heat"):
                    assert_agree(actual, expected, 2)
                else:
                    assert_same(actual, expected)
        assert_same(recorded[view], out[view])


@shared_steps
def test_a_file_is_decoded_once_at_the_least_reduction(shared, jpeg, reads):
    views = on_cpu(*shared, views=VIEWS)
    for _ in range(3):
        views.batch(image=[jpeg] * 20, index=range(20), threads=1)
    assert len(reads) == 60
    assert reads[:20] == reads[20:40] == reads[40:]
    for index, together in enumerate(reads[:20]):
        records = views(image=jpeg, index=index, record=True)["record"]["views"]
        reads.clear()
        for record in records["big"] + records["small"]:
            views.replay(record, image=jpeg)
        assert together.reduction == min(read.reduction for read in reads)


def test_only_the_region_that_the_copies_need_is_decoded(plan, jpeg, reads):
    windows = {"a": (10, 20), "b": (50, 100)}
    views = {
        name: {"steps": [{"op": "slice", "start": at, "shape": [8, 8], "axes": [0, 1]}]} for name, at in windows.items()
    }
    invert, whole = {"op": "invert"}, on_cpu()(image=jpeg)["image"]
    for shared, expected in ([], whole), ([invert], 255 - whole):
        taped = plan(*shared, views=views)
        for _ in range(6):
            reads.clear()
            out = taped(image=jpeg)
            for name, (y, x) in windows.items():
                assert_same(out[name]["image"][0], expected[y : y + 8, x : x + 8])
            if "reference" not in taped.explain(image=jpeg):
                assert [(read.box.low, read.box.high) for read in reads] == [((10, 20), (58, 108))]


def test_shared_steps_are_drawn_and_run_once(photo):
    calls = []

    @augcfg.register
    class Counted(augcfg.ops.Operator):
        op: Literal["test.counted"] = "test.counted"

        def lower(self, draw, canvas):
            calls.append("drawn")
            yield Host(lambda frame: calls.append("run") or frame // 2)

    try:
        out = on_cpu({"op": "test.counted"}, views={"a": {"count": 3}, "b": {}})(image=photo, boxes=[[0, 0, 9, 9]])
    finally:
        del augcfg._model.registry._registered["test.counted"]
    assert calls == ["drawn", "run"]
    assert_same(out["a"]["image"], [photo // 2] * 3)


def test_draws_are_each_copys_own_and_outlast_other_changes(photo):
    def small(views, **call):
        return on_cpu(views=views)(image=photo, **{"index": 1} | call)["small"]["image"]

    first = small(VIEWS)
    more = small({"new": VIEWS["small"], "small": VIEWS["small"] | {"count": 5}})
    assert_same(more[:3], first)
    others = [small(VIEWS, **{name: 2}) for name in ("index", "epoch", "view")]
    twin = on_cpu(views={"twin": VIEWS["small"]})(image=photo, index=1)["twin"]["image"]
    assert len({copy.tobytes() for each in (more, twin, *others) for copy in each}) == 17


def test_shared_steps_draw_as_they_do_without_views(photo):
    out = on_cpu(CROP, SHIFT, views={"a": {"count": 2}})(image=photo, index=4)
    assert_same(out["a"]["image"], [on_cpu(CROP, SHIFT)(image=photo, index=4)["image"]] * 2)


def test_args_schedules_and_draws_per_batch_reach_a_view(photo):
    size = {"choice": [8, 10, 12, 14, 16, 18], "per": "batch"}
    steps = [
        CROP | {"size": size},
        {"op": "color_jitter", "brightness_factor": {"arg": "gain"}, "epochs": [1, 2]},
    ]
    views = on_cpu(views={"a": {"count": 4, "steps": steps}})
    call = {"image": [photo] * 2, "index": [0, 1], "args": {"gain": [0, 1]}}
    assert views.batch(**call, epoch=1)["a"]["image"].any((2, 3, 4)).tolist() == [[False] * 4, [True] * 4]
    assert views.batch(**call, epoch=2)["a"]["image"].any((2, 3, 4)).all()


def test_clips_share_their_frames_or_take_their_own(plan):
    clip = np.arange(12, dtype=np.uint8)[:, None, None, None] * np.ones((8, 9, 3), np.uint8)
    steps = [{"op": "sample_frames", "count": 3, "stride": 2}]
    out = plan({"op": "invert"}, views={"a": {"count": 6, "steps": steps}, "all": {}})(video=clip, index=0)
    assert_same(out["all"]["video"][0], 255 - clip)
    frames = 255 - out["a"]["video"][:, :, 0, 0, 0]
    assert (np.diff(frames) == 2).all()
    assert len(set(frames[:, 0])) > 1


def test_copies_of_different_sizes_need_lists(photo):
    views = on_cpu(views={"a": {"count": 3, "steps": [{"op": "resize", "shorter": {"uniform": [10, 90]}}]}})
    with pytest.raises(InputError, match=r"image of view a differ.* or pass stack=False to plan.batch"):
        views(image=photo, index=0)
    out = views.batch(image=[photo] * 2, mask=[photo, None], stack=False)["a"]
    assert [len({each.shape for each in copies}) for copies in out["image"]] == [3, 3]
    assert out["mask"][1] == [None] * 3
    assert views.batch(image=[], stack=False, record=True) == {"a": {"image": [], "record": []}, "record": []}


def test_an_error_names_the_sample_and_the_views_step(photo):
    views = on_cpu(views={"a": {"steps": {"cut": {"op": "crop", "crop": 50}}}})
    with pytest.raises(InputError, match=r"^sample 1: step a.cut \(crop\)"):
        views.batch(image=[photo, photo[:20]])


def test_floats_out_of_range_are_warned_of_once():
    views = on_cpu(views={"a": {"count": 2, "steps": [SHIFT]}})
    with pytest.warns(augcfg.InputWarning, match=r"step a.1 .* clamps") as caught:
        views(image=np.full((4, 4, 3), 7, np.float32))
    assert len(caught) == 1


def test_tensors_give_tensors_and_a_plan_pickles(photo):
    torch, views = pytest.importorskip("torch"), on_cpu(FIT, views=VIEWS)
    out = pickle.loads(pickle.dumps(views)).batch(image=torch.tensor(photo)[None], index=[2])["small"]["image"]
    assert_same(out[0].numpy(), views(image=photo, index=2)["small"]["image"])


def test_a_record_replays_the_whole_call(jpeg):
    views = on_cpu(SHIFT | {"p": 0.5}, views=VIEWS)
    batch = views.batch(image=[jpeg] * 4, record=True)
    for i, record in enumerate(json.loads(json.dumps(batch["record"]))):
        again = augcfg.compile(views, seed=9).replay(record, image=jpeg)
        assert_same(again, {view: {"image": batch[view]["image"][i]} for view in VIEWS})
    first, second = batch["record"][:2]
    with pytest.raises(InputError, match="views and counts are"):
        on_cpu(views={"big": VIEWS["big"]}).replay(first, image=jpeg)
    with pytest.raises(InputError, match="this plan has none"):
        on_cpu().replay(first, image=jpeg)
    with pytest.raises(InputError, match="not of one call"):
        views.replay(first | {"views": first["views"] | {"big": second["views"]["big"]}}, image=jpeg)
    with pytest.raises(InputError, match=r"step small.1 \(random_resized_crop\) is not in it"):
        augcfg.compile(views, overrides=["views.small.steps.0.size=9"]).replay(first["views"]["small"][0], image=jpeg)


def test_a_copy_is_inverted_by_its_own_record(photo):
    views = on_cpu(FIT, views={"a": {"count": 3, "steps": [{"op": "affine", "angle": {"uniform": [-30, 30]}}]}})
    out = views(image=photo, keypoints=[[100, 80]], record=True)
    for record, moved in zip(out["a"]["record"], out["a"]["keypoints"], strict=True):
        np.testing.assert_allclose(views.invert(record, keypoints=moved)["keypoints"], [[100, 80]], atol=1e-3)
    with pytest.raises(InputError, match=r'one copy, such as out\["a"\]\["record"\]\[0\]'):
        views.invert(out["record"], keypoints=[[1, 1]])


def test_explain_shows_each_copy_and_what_they_share(jpeg):
    text = on_cpu(FIT, views=VIEWS).explain(image=jpeg)
    assert [line for line in text.splitlines() if line.startswith("view")][1::2] == [
        "view small, copy 0",
        "view small, copy 2",
    ]
    assert (text.count("JPEG"), text.count("step 1 (resize)"), text.count("shared with the above")) == (1, 1, 3)


@pytest.mark.parametrize("where", ["shared", "view"])
def test_mixing(plan, where):
    mixup, levels = [{"op": "mixup", "weight": 0.75}], [0, 40, 80, 120, 160, 200]
    own = {"count": 8, "steps": [CROP, *mixup * (where == "view")]}
    views = plan(*mixup * (where == "shared"), views={"a": own}, targets={"label": {"kind": "class", "classes": 6}})
    pool = [{"image": np.full((20, 20, 3), level, np.uint8), "label": i} for i, level in enumerate(levels)]
    batch = views.batch(image=[each["image"] for each in pool], label=range(6), index=range(6))
    assert_same(batch["a"]["image"][:, :, 5, 5, 0], batch["a"]["label"] @ levels)
    assert (len(np.unique(batch["a"]["label"][2], axis=0)) == 1) == (where == "shared")
    one = views(**pool[2], index=2, mix=pool, record=True)
    assert_same(views.replay(one.pop("record"), **pool[2], mix=pool), sample_of(batch, 2))
    assert_same(one["a"]["image"], batch["a"]["image"][2])


def test_a_partner_goes_through_the_steps_of_the_copy_that_takes_it():
    steps = [SHIFT, {"op": "mixup", "weight": 0}]
    images = [np.full((4, 4, 3), 128, np.uint8)] * 2
    mixed, plain = (on_cpu(views={"a": {"count": 3, "steps": each}}) for each in (steps, steps[:1]))
    out, expected = (each.batch(image=images, index=[0, 1])["a"]["image"] for each in (mixed, plain))
    assert_same(out, expected[::-1])


def test_mixing_in_a_view_counts_the_shared_steps_partners():
    mosaics = [{"op": "mosaic", "size": 8}] * 3
    with pytest.raises(ConfigError, match="could read 1024 samples"):
        on_cpu(*mosaics, views={"a": {"steps": mosaics}})


def test_augmix_copies_and_a_clean_one_come_from_one_decode(plan, jpeg, reads):
    views = plan(CROP, views={"clean": {}, "mixed": {"count": 2, "steps": [{"op": "augmix"}]}})
    out = views(image=jpeg, index=1, record=True)
    assert len(reads) == 1 or "reference" in views.explain(image=jpeg)
    assert_same(out["clean"]["image"][0], plan(CROP)(image=jpeg, index=1)["image"])
    for copy, record in zip(out["mixed"]["image"], out["mixed"]["record"], strict=True):
        assert_same(copy, views.replay(record, image=jpeg)["image"])
    assert not np.array_equal(*out["mixed"]["image"])
