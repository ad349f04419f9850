import numpy as np
import pytest
from numpy.testing import assert_allclose

import augcfg
from tests.support import noise, plan

IMAGE, HALVE = noise(40, 80, 3), {"op": "resize", "scale": 0.5}


def with_boxes(**options):
    return plan(HALVE, targets={"boxes": options})


@pytest.mark.parametrize(("least", "kept"), [(0, "abcd"), (2, "cd"), (2.01, "d"), ([2, 0], "bcd"), ([0, 2], "acd")])
def test_min_size_is_in_output_pixels_and_does_not_apply_to_invert(least, kept):
    boxes, compiled = [[0, 0, 3, 30], [0, 0, 30, 3], [0.1, 0.3, 4.1, 4.3], [5, 5, 20, 20]], with_boxes(min_size=least)
    out = compiled(image=IMAGE, boxes=boxes, labels=list("abcd"), record=True)
    assert "".join(out["labels"]) == kept
    assert compiled.invert(out["record"], boxes=[[0, 0, 0.5, 0.5]])["boxes"].tolist() == [[0, 0, 1, 1]]


def test_a_track_that_is_too_small_in_one_frame_is_hidden_there():
    out = with_boxes(min_size=2)(video=noise(2, 40, 80, 3), boxes=np.array([[[0, 0, 8, 8]], [[0, 0, 8, 2]]]))
    assert out["boxes_visible"].tolist() == [[True], [False]]


@pytest.mark.parametrize(
    ("output_format", "expected"),
    [(None, [4, 2, 12, 10]), ("xyxy", [4, 2, 16, 12]), ("cxcywh", [10, 7, 12, 10]), ("yolo", [0.25, 0.35, 0.3, 0.5])],
)
def test_output_format_is_returned_and_is_what_invert_takes(output_format, expected):
    compiled, given = with_boxes(format="coco", output_format=output_format), [[8, 4, 24, 20]]
    out = compiled(image=IMAGE, boxes=given, record=True)
    assert_allclose(out["boxes"], [expected])
    assert_allclose(compiled.replay(out["record"], image=IMAGE, boxes=given)["boxes"], [expected])
    assert_allclose(compiled.invert(out["record"], boxes=[expected])["boxes"], given)
    assert_allclose(compiled.batch(image=[IMAGE] * 20, boxes=[given] * 20)["boxes"], [[expected]] * 20)
    record = compiled(video=IMAGE[None], record=True)["record"]
    assert_allclose(compiled.invert(record, boxes=[np.array([expected])])["boxes"], [given])


def test_invert_blames_the_format_that_it_read():
    compiled = with_boxes(format="coco", output_format="xyxy")
    with pytest.raises(augcfg.InputError, match=r"format xyxy; set targets.boxes.output_format"):
        compiled.invert(compiled(image=IMAGE, record=True)["record"], boxes=[[9, 9, 2, 2]])


def test_torchvisions_boxes_come_back_with_no_stale_format():
    tv_tensors, torch = pytest.importorskip("torchvision.tv_tensors"), pytest.importorskip("torch")
    from augcfg.torch import AugmentedDataset

    boxes = tv_tensors.BoundingBoxes([[8, 4, 32, 24]], format="XYXY", canvas_size=(40, 80))
    out = AugmentedDataset([{"image": IMAGE, "boxes": boxes}], with_boxes(output_format="yolo"))[0, 0]["boxes"]
    assert type(out) is torch.Tensor
    assert_allclose(out, [[0.25, 0.35, 0.3, 0.5]])


@pytest.mark.parametrize("least", [-1, [1, 2, 3, 4], [1, -2], "2"])
def test_a_bad_min_size_is_one_clear_error(least):
    with pytest.raises(augcfg.ConfigError, match=r"targets.boxes.min_size") as error:
        with_boxes(min_size=least)
    assert len(str(error.value).splitlines()) == 1


def test_max_ratio_drops_slivers_as_they_are_in_the_output():
    boxes = np.array([[0.0, 0, 30, 10], [0, 0, 31, 10], [0, 0, 4, 16], [0, 0, 8, 8]])
    out = with_boxes(max_ratio=3)(image=noise(40, 80, 3), boxes=boxes, labels=range(4))
    assert out["labels"] == [0, 3]
