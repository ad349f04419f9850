"""How partners are drawn, recorded and refused."""

import gc
import json
import weakref
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import augcfg
from tests.backends.cuda.host_gpu import OnDevice
from tests.support import noise, plan

TAKE = {"op": "mixup", "weight": 0}
CLASSES = {"label": {"kind": "class", "classes": 3}}
IMAGE = noise(8, 8, 3)


def pixel(value):
    return np.uint8([[value]])


def test_partners_are_uniform_and_the_next_stands_in_for_the_sample_itself():
    pool, mixing = [{"image": pixel(i)} for i in range(5)], plan(TAKE)
    counts = Counter(mixing(image=pixel(9), index=4, epoch=epoch, mix=pool)["image"].item() for epoch in range(500))
    assert stats.chisquare([counts[i] for i in range(4)], [200, 100, 100, 100]).pvalue > 0.01


def test_repeats_of_an_index_are_passed_over_unless_there_is_no_other():
    mixing = plan(TAKE)
    for epoch in range(8):
        out = mixing.batch(image=list(map(pixel, range(4))), index=[7, 7, 7, 2], epoch=epoch)["image"].ravel()
        assert out[:3].tolist() == [3, 3, 3]
    assert mixing.batch(image=[pixel(5)])["image"].item() == 5


def test_counted_calls_give_a_partner_new_draws():
    mixing = plan({"op": "brightness_contrast", "contrast_factor": {"uniform": [0, 1]}}, TAKE)
    assert len({mixing(image=pixel(0), mix=[{"image": pixel(250)}])["image"].item() for _ in range(8)}) > 4


def test_partners_share_the_batchs_draws():
    mixing = plan({"op": "resize", "size": {"choice": [[4, 4], [5, 5], [6, 6]], "per": "batch"}}, {"op": "mixup"})
    pool = [{"image": IMAGE}] * 50
    assert {mixing.batch(image=[IMAGE] * 3, epoch=epoch, mix=pool)["image"].shape[1] for epoch in range(20)} == {
        4,
        5,
        6,
    }


def test_no_pool_is_needed_where_no_step_mixes():
    mixing = plan(TAKE | {"epochs": [0, 2]})
    for _ in range(8):
        assert_array_equal(mixing(image=IMAGE, epoch=2)["image"], IMAGE)
    with pytest.raises(augcfg.InputError, match="mix="):
        mixing(image=IMAGE, epoch=1)


def test_a_call_keeps_no_input_alive():
    arrays = [IMAGE.copy() for _ in range(3)]
    alive = list(map(weakref.ref, arrays))
    gc.disable()
    try:
        plan({"op": "invert"}, {"op": "mosaic", "size": 9}, {"op": "mixup"}).batch(image=arrays, threads=1)
        del arrays
        assert not any(each() is not None for each in alive)
    finally:
        gc.enable()


def test_a_record_replays_nested_mixing_and_is_not_inverted():
    gain = {"op": "brightness_contrast", "contrast_factor": {"arg": "gain"}, "brightness_shift": {"uniform": [0, 0.2]}}
    steps = gain, {"op": "mosaic", "size": 12, "name": "tiles"}, {"op": "cutmix", "weight": {"beta": [1, 1]}}
    pool = [{"image": noise(8, 8, 3, seed=i), "args": {"gain": i / 4}} for i in range(5)]
    out = plan(*steps)(image=IMAGE, args={"gain": 1}, mix=pool, record=True)
    record, later = json.loads(json.dumps(out["record"])), plan(*steps, seed=1)
    bare = [{"image": item["image"]} for item in pool]
    assert_array_equal(later.replay(record, image=IMAGE, mix=bare)["image"], out["image"])
    with pytest.raises(augcfg.InputError, match=r"step tiles \(mosaic\): it mixes .* cannot be inverted"):
        later.invert(record, mask=np.zeros((12, 12), np.uint8))
    for mix, words in (
        (None, "pass mix="),
        (bare[:1], "mix has only 1"),
        ([{"image": IMAGE[1:]}] * 5, r"partner \d: the record is of 8×8"),
    ):
        with pytest.raises(augcfg.InputError, match=words):
            later.replay(record, image=IMAGE, mix=mix)
    with pytest.raises(augcfg.InputError, match="damaged: partners"):
        later.replay(record | {"partners": {}}, image=IMAGE, mix=bare)


GOOD = {"image": IMAGE, "mask": IMAGE[..., 0], "label": 1}


@pytest.mark.parametrize(
    ("mix", "words"),
    [
        (None, "it needs partners; pass mix="),
        ([], "mix is empty"),
        (GOOD, "mix must be a sequence of dicts .* not a dict"),
        (iter([GOOD]), "not a list_iterator"),
        ([(IMAGE, 1)], "partner 0: it is a tuple"),
        ([GOOD | {"index": "a"}], "partner 0: index must be an integer"),
        ([GOOD | {"args": np.ones(2)}], "partner 0: its args must be a mapping"),
        ([GOOD | {"image": OnDevice(IMAGE)}], "partner 0: it is in GPU memory, but this call runs on the host"),
        ([GOOD | {"mask": None}], "partner 0: it has no mask"),
        ([GOOD | {"label": 3}], "partner 0: label is 3, but with 3 classes must be from 0 to 2"),
        (
            [GOOD | {"image": IMAGE[1:], "mask": IMAGE[1:, :, 0]}],
            "partner 0 is 7×8 at this step, but the sample is 8×8",
        ),
        ([GOOD | {"image": IMAGE[..., :1]}], "partner 0: its image has 1 channels of uint8, but the sample's has 3"),
        ([GOOD | {"image": np.uint16(IMAGE)}], "partner 0: its image has 3 channels of uint16"),
        ([GOOD | {"mask": np.int64(IMAGE[..., 0])}], "partner 0: its mask has 1 channels of int64"),
        ([GOOD | {"image": "no such file.png"}], "partner 0: .*no such file.png"),
    ],
)
@pytest.mark.parametrize("op", ["mixup", "cutmix"])
def test_a_bad_pool_or_partner_is_named_with_the_step(op, mix, words):
    with pytest.raises(augcfg.InputError, match=rf"^step blend \({op}\): .*{words}"):
        plan({"op": op, "name": "blend"}, targets=CLASSES)(**GOOD, index=5, mix=mix)


def test_a_sample_of_a_batch_does_not_lose_its_partners_boxes():
    with pytest.raises(augcfg.InputError, match=r"sample 0: step 1 \(mixup\): partner 1: it has boxes, but the"):
        plan({"op": "mixup"}).batch(image=[IMAGE] * 2, boxes=[None, [[0, 0, 4, 4]]])


def test_clips_must_be_of_one_length():
    with pytest.raises(augcfg.InputError, match=r"partner 0 is 3 frames of 8×8 .* one number of frames"):
        plan({"op": "mosaic", "size": 8})(video=noise(2, 8, 8, 3), mix=[{"video": noise(3, 8, 8, 3)}])


def test_too_much_nesting_is_refused():
    mosaic = {"op": "mosaic", "size": 8}
    augcfg.load({"steps": [*[mosaic] * 4, {"op": "one_of", "steps": [{"op": "mixup"}] * 9}]})
    augcfg.load({"steps": [mosaic | {"partner_steps": []}] * 9})
    augcfg.load({"steps": [mosaic | {"epochs": [i, i + 4]} for i in range(9)]})
    augcfg.load({"steps": [{"op": "some_of", "n": 1, "steps": [mosaic] * 9}]})
    overlapping = [mosaic | {"epochs": [i, i + 5]} for i in range(9)]
    for steps in overlapping, [mosaic] * 5, [mosaic | {"partner_steps": [{"op": "sequence", "steps": [mosaic] * 5}]}]:
        with pytest.raises(augcfg.ConfigError, match="could read 1024 samples"):
            augcfg.load({"steps": steps})


def test_the_longest_row_of_mixing_steps_runs(plan):
    step, pool = {"op": "mixup", "weight": 0.9, "partner_steps": []}, [{"image": np.float32([[0]]), "labels": [0]}]
    out = plan(*[step] * 50)(image=np.float32([[1]]), labels=[1], mix=pool, record=True)
    assert (out["image"].item(), out["labels"]) == (pytest.approx(0.9**50, rel=1e-4), [1] + [0] * 50)
    with pytest.raises(augcfg.ConfigError, match="over 50 times in a row"):
        plan(*[step] * 51)


def test_a_partners_own_steps_start_with_a_full_scale():
    norm = {"op": "normalize", "mean": 0, "std": 1}
    mixing = plan(norm, TAKE | {"partner_steps": [{"op": "invert"}, norm]})
    assert mixing(image=pixel(0), mix=[{"image": pixel(51)}])["image"].item() == pytest.approx(0.8)
