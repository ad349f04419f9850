import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import augcfg
from augcfg._cli.preview import layout, overlays, sheet
from augcfg._cli.preview.chart import CLASSES, make_chart
from augcfg._cli.preview.chart_targets import chart_targets
from augcfg._cli.preview.overlays import tint_mask
from augcfg._config import preset_names

NORMALIZE = {"op": "normalize", "mean": [0.2, 0.4, 0.6], "std": [0.1, 0.2, 0.3]}
SIDE = layout.CELL


@pytest.fixture
def preview(cli, monkeypatch):
    """Runs the command, and returns the pictures on the sheet, a list for each row."""

    def preview(*arguments):
        given = []
        monkeypatch.setattr(sheet, "lay_out", lambda *parts: given.extend(parts[0]) or layout.lay_out(*parts))
        cli("preview", *arguments, "--seed", 0)
        return [[np.asarray(tile.picture).astype(int) for tile in row] for row in given]

    return preview


@pytest.fixture
def photo(cli):
    return cli.picture("a.png", np.random.default_rng(0).integers(0, 256, (SIDE, SIDE, 3), np.uint8))


@pytest.mark.parametrize("height", [48, 480, 1500])
def test_the_charts_annotations_lie_on_its_objects(height):
    chart = make_chart(height)
    assert chart.image.shape == (height, height * 4 // 3, 3)
    for label, box in enumerate(chart.boxes, 1):
        x, y, width, tall = cv2.boundingRect((chart.mask == label).astype(np.uint8))
        np.testing.assert_allclose(box, [x, y, x + width, y + tall], atol=1.5)
    columns, rows = chart.keypoints.astype(int).T
    assert (chart.mask[rows, columns] == CLASSES.index("person")).all()


@pytest.mark.parametrize("preset", preset_names())
def test_every_preset_previews_with_no_input(preview, preset):
    tiles = [tile for row in preview(preset, "--copies", 2, "-o", "new/sheet.jpg") for tile in row]
    assert len(tiles) >= 3
    assert all(tile.std() > 5 for tile in tiles)
    assert cv2.imread("new/sheet.jpg").shape[0] > SIDE / 2


@pytest.mark.parametrize(
    ("steps", "keys"),
    [
        ([NORMALIZE], {"output": {"layout": "CHW"}}),
        ([NORMALIZE], {"input": {"color": "bgr"}}),
        ([NORMALIZE | {"p": 0.5}], {}),
        ([{"op": "one_of", "steps": [NORMALIZE, {"op": "normalize", "mean": 9, "std": 70, "units": "value"}]}], {}),
        ([{"op": "normalize", "mean": {"uniform": [0, 1]}, "std": {"uniform": [0.1, 1]}}], {}),
        ([], {"output": {"dtype": "float32"}}),
    ],
)
def test_normalisation_is_undone(cli, preview, photo, steps, keys):
    rows = preview(cli.config({"op": "flip"}, *steps, **keys), "a.png", "--copies", 7)
    original, *copies = (tile for row in rows for tile in row)
    np.testing.assert_array_equal(original, photo)
    np.testing.assert_array_equal(copies, [photo[:, ::-1]] * 7)


@pytest.mark.parametrize(("channels", "gain"), [(3, 257), (3, 16), (6, 257), (1, 257)])
def test_deep_pictures_with_any_channels_are_seen(cli, preview, photo, channels, gain):
    np.save("a.npy", np.dstack([photo, photo])[..., :channels] * np.uint16(gain))
    (row,) = preview(cli.config({"op": "normalize", "mean": 0.5, "std": 0.2}), "a.npy", "--copies", 1)
    np.testing.assert_array_equal(row, [np.broadcast_to(photo[..., :channels][..., :3], photo.shape)] * 2)


def test_missing_pixels_are_black_and_set_no_contrast(cli, preview, photo):
    heights = photo[..., 0] * np.float32(10) + 300
    heights[:, :50] = -9999
    np.save("a.npy", heights)
    (row,) = preview(cli.config({"op": "flip", "p": 0}, input={"nodata": -9999}), "a.npy", "--copies", 1)
    np.testing.assert_array_equal(np.array(row)[..., 0], [np.where(heights < 0, 0, photo[..., 0])] * 2)


def test_a_variation_is_the_copy_that_a_run_writes(cli, preview, photo):
    config = cli.config({"op": "affine", "angle": {"uniform": [-90, 90]}})
    cli("run", config, "a.png", "-o", "out", "--copies", 2, "--seed", 0)
    (row,) = preview(config, "a.png", "--copies", 2)
    np.testing.assert_array_equal(row[2], cli.pixels("out/a_1.png"))


@pytest.mark.parametrize(
    ("options", "marked", "clear"),
    [
        (("--masks", "masks"), (100, 40), (100, 100)),
        (("--yolo", "labels"), (128, 32), (128, 64)),
        (("--yolo", "poses", "--pose", 1), (128, 64), (128, 80)),
    ],
)
def test_annotations_are_drawn_where_they_went(cli, preview, options, marked, clear):
    cli.picture("a.png", np.zeros((SIDE, SIDE, 3), np.uint8))
    cli.picture("masks/a.png", (np.indices((SIDE, SIDE))[1] < 50).astype(np.uint8))
    cli.write("labels/a.txt", "0 0.25 0.5 0.25 0.5")
    cli.write("poses/a.txt", "0 0.25 0.5 0.25 0.5 0.25 0.5 2")
    ((original, flipped),) = preview(cli.config({"op": "flip"}), "a.png", "--copies", 1, *options)
    for tile in original, flipped[:, ::-1]:
        assert tile[marked].any()
        assert not tile[clear].any()


@pytest.mark.parametrize(
    "config",
    [
        {"targets": {"mask": {}}},
        {"targets": {"boxes": {"format": "yolo"}}},
        {"targets": {"keypoints": {"flip_pairs": [[0, 20]]}}},
    ],
)
def test_the_chart_shows_the_targets_that_are_declared(cli, preview, config):
    ((plain, _),) = preview(cli.config(), "--copies", 1)
    ((marked, _),) = preview(cli.config({"op": "flip"}, **config), "--copies", 1)
    assert 0 < (plain != marked).any(axis=-1).mean() < 0.3


@pytest.mark.parametrize(
    "step",
    [
        {"op": "affine", "angle": {"ramp": [0, 40]}},
        {"op": "crop", "crop": [12, 64, 64]},
        {"op": "flip", "axis": "depth"},
    ],
)
def test_a_config_for_clips_or_volumes_gets_a_chart_to_match(cli, preview, step):
    tiles = 6 if step["op"] == "affine" else 3
    assert list(map(len, preview(cli.config(step, targets={"mask": {}}), "--copies", 1))) == [tiles, tiles]


def test_a_video_is_a_strip_of_frames(cli, preview):
    cli.video(
        "a.mp4", np.broadcast_to(np.arange(0, 220, 20, np.uint8)[:, None, None, None], (11, 32, 32, 3)).copy(), 10
    )
    for row in preview(cli.config({"op": "normalize", "mean": {"ramp": [0, 1]}, "std": 0.5}), "a.mp4", "--copies", 1):
        np.testing.assert_allclose([tile.mean() for tile in row], range(0, 201, 40), atol=2)


def test_only_the_frames_shown_of_a_long_video_are_computed(cli, preview):
    cli.video("a.mp4", np.repeat(np.arange(0, 201, 4, np.uint8), 32 * 32 * 3).reshape(51, 32, 32, 3), 10)
    steps = {"op": "normalize", "mean": {"ramp": [0, 1]}, "std": 0.5}, {"op": "reverse_frames"}
    _, row = preview(cli.config(*steps, input={"max_pixels": 6 * 32 * 32}), "a.mp4", "--copies", 1)
    np.testing.assert_allclose([tile.mean() for tile in row], range(200, -1, -40), atol=2)


def test_a_volume_is_a_row_of_three_planes(cli, preview):
    np.save("a.npy", np.broadcast_to(np.uint8([0, 100, 200])[:, None, None, None], (3, 8, 8, 1)))
    rows = preview(cli.config({"op": "flip", "axis": "depth"}), "a.npy", "--copies", 1)
    ends = [[(tile[0].mean(), tile[-1].mean()) for tile in row] for row in rows]
    assert ends == [[(100, 100), (0, 200), (0, 200)], [(100, 100), (200, 0), (200, 0)]]
    assert [tile.shape[:2] for tile in rows[0]] == [(256, 256), (96, 256), (96, 256)]


def test_an_empty_result_is_shown_as_such(cli, preview):
    step = {"op": "slice", "axis_names": "W", "start": [9000], "shape": [4], "out_of_bounds_policy": "trim_to_shape"}
    assert preview(cli.config(step), "--copies", 1)[0][1].shape == (1, 1, 3)
    assert Path("sheet.png").exists()


def test_a_sheet_too_large_for_its_format_is_refused(cli, monkeypatch):
    monkeypatch.setattr(sheet, "contact_sheet", lambda *_: Image.new("RGB", (1, 2**14)))
    assert "write a .png" in cli("preview", "cifar_train", "-o", "sheet.webp", status=2).stderr


def test_a_soft_mask_is_tinted_wherever_it_is_not_zero():
    tinted = tint_mask(Image.new("RGB", (5, 1)), np.float32([[0, 0.2, 1, np.nan, np.inf]]))
    assert np.asarray(tinted).any(axis=-1).tolist() == [[False, True, True, False, True]]


@pytest.mark.parametrize("choice", [{}, {"labels": [7]}, {"labels": [7, 8], "labels_from": "ids"}, {"objects": "mask"}])
def test_the_chart_has_the_objects_that_get_holes(choice):
    step = {"op": "constrained_dropout", "fill_values": [1, 2, 3]} | choice
    config = augcfg.load({"seed": 0, "targets": {"ids": {"kind": "labels"}}, "steps": [step]})
    holes = (augcfg.compile(config)(**chart_targets(config))["image"] == [1, 2, 3]).all(-1)
    assert all(holes[top:bottom, left:right].any() for left, top, right, bottom in make_chart(480).boxes.astype(int))


@pytest.mark.parametrize("step", [{"op": "box_aware_crop", "size": 64}, {"op": "near_box_crop"}])
def test_the_chart_has_boxes_for_the_crops_that_follow_one(step):
    assert chart_targets(augcfg.load({"steps": [step]}))["boxes"].shape == (3, 4)


def test_a_crowd_is_captioned_as_one(cli, photo, monkeypatch):
    boxes = [{"image_id": 1, "category_id": 7, "bbox": [9, 9, 50, 50], "iscrowd": flag} for flag in (0, 1, "0")]
    coco = {"images": [{"id": 1, "file_name": "a.png"}], "categories": [{"id": 7, "name": "bird"}]}
    Path("coco.json").write_text(json.dumps(coco | {"annotations": boxes}))
    captions = []
    monkeypatch.setattr(overlays, "draw_boxes", lambda picture, boxes, names: captions.append(names))
    cli("preview", "detection_eval", "a.png", "--coco", "coco.json", "--copies", 1)
    assert captions == [["bird", "bird (crowd)", "bird"]] * 2
