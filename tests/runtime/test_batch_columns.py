"""What a batch takes as its one entry a sample."""

import io
import threading

import numpy as np
import pytest
from PIL import Image

import augcfg
from tests.support import noise, plan

IMAGES = [noise(4, 5, 3, seed=i) for i in range(7)]
TURN = {"op": "rotate90", "k": {"arg": "k"}}


def assert_turned(results):
    for k, (result, image) in enumerate(zip(results, IMAGES, strict=True)):
        np.testing.assert_array_equal(result, np.rot90(image, k))


@pytest.mark.parametrize("labels", [range(6, -1, -1), range(10, 17)])
def test_a_shuffled_or_filtered_table_is_read_by_position(labels):
    table = pytest.importorskip("pandas").DataFrame({"image": IMAGES, "k": range(7)}, index=labels)
    assert_turned(plan(TURN).batch(image=table.image, args={"k": table.k}, index=table.k, stack=False)["image"])


def test_a_dicts_values_are_a_batch():
    by_name = dict(zip("abcdefg", IMAGES, strict=True))
    assert_turned(plan(TURN).batch(image=by_name.values(), args={"k": range(7)}, stack=False)["image"])


def png(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return file


def test_a_lazy_sequence_is_read_once_and_only_by_the_callers_thread():
    class Archive:
        def __len__(self):
            return len(IMAGES)

        def __getitem__(self, i):
            reads.append((i, threading.get_ident()))
            return png(IMAGES[i]).getvalue()

    reads = []
    assert_turned(plan(TURN).batch(image=Archive(), args={"k": range(7)}, stack=False, threads=4)["image"])
    assert reads == [(i, threading.get_ident()) for i in range(7)]


def test_a_pillow_image_that_is_not_yet_loaded_may_be_in_a_batch_many_times():
    pixels = noise(600, 600, 3)
    data = png(pixels).getvalue()
    for _ in range(3):
        images = [pixels, *[Image.open(io.BytesIO(data))] * 4]
        np.testing.assert_array_equal(plan().batch(image=images, threads=4)["image"], [pixels] * 5)


def test_a_set_has_no_order():
    with pytest.raises(augcfg.InputError, match=r"args\['k'\] needs a sequence.*set"):
        plan(TURN).batch(image=IMAGES, args={"k": set(range(7))})


def test_each_sample_of_a_list_comes_back_as_its_own_kind():
    torch = pytest.importorskip("torch")
    mixed = [torch.from_numpy(IMAGES[0]), IMAGES[1]]
    for images in mixed, mixed[::-1]:
        assert list(map(type, plan().batch(image=images, stack=False)["image"])) == list(map(type, images))


def test_results_that_differ_only_in_type_are_told_to_cast():
    with pytest.raises(augcfg.InputError, match=r"float32.*uint8; set output\.dtype"):
        plan().batch(image=[IMAGES[0], IMAGES[1].astype(np.float32)])
