"""Targets, the text that is printed, and what is refused."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import augcfg
from augcfg._cli import commands
from tests.importer.measures import picture


def transform(title, **arguments):
    return {"__class_fullname__": title, **arguments}


def file(*transforms, version="2.0.8", **keys):
    return {"__version__": version, "transform": transform("Compose", transforms=transforms, **keys)}


def test_the_command_prints_named_steps_without_defaults(tmp_path):
    path = tmp_path / "pipeline.json"
    choice = transform("OneOf", p=0.3, transforms=[transform("Blur", p=0.3), transform("InvertImg", p=0.1)])
    scale = transform("RandomScale", scale_limit=[-0.09999999999999998, 0.10000000000000009], p=1)
    path.write_text(json.dumps(file(*[transform("HorizontalFlip", p=0.5)] * 2, choice, scale)))
    assert CliRunner().invoke(commands, ["import", str(path)]).stdout.splitlines()[2:] == [
        "version: 1",
        "input: {flat: true} # Warns of a volume, which these steps would not treat slice by slice.",
        "steps:",
        "  horizontal_flip: {op: flip, p: 0.5}",
        "  horizontal_flip_2: {op: flip, p: 0.5}",
        "  one_of:",
        "    op: one_of",
        "    weights: [0.75, 0.25]",
        "    p: 0.3",
        "    steps:",
        "      blur: {op: box_blur, radius: {uniform: [1, 3]}}",
        "      invert_img: {op: invert}",
        "  random_scale: {op: resize, scale: {uniform: [0.9, 1.1]}, rounding: truncate, antialias: false}",
    ]
    missing = CliRunner().invoke(commands, ["import", str(tmp_path / "other.json")])
    assert (missing.exit_code, missing.stdout) == (1, "")
    assert "no such file" in missing.stderr


@pytest.mark.parametrize("box_format", ["pascal_voc", "coco", "yolo", "albumentations"])
def test_targets_come_out_as_in_albumentations(box_format, compiled):
    A = pytest.importorskip("albumentations")
    pipeline = A.Compose(
        [A.Crop(10, 4, 60, 44), A.HorizontalFlip(p=1), A.Affine(rotate=(20, 20), p=1), A.Pad(3, fill_mask=9)],
        A.BboxParams(box_format, min_visibility=0.5),
        A.KeypointParams("xy", remove_invisible=False),
        {"depth": "mask", "faces": "bboxes", "right": "image"},
    )
    corners = np.array([[25.0, 15, 40, 30], [0, 20, 13, 26]])
    sizes, scale = corners[:, 2:] - corners[:, :2], [64, 48] * 2
    boxes = {
        "pascal_voc": corners,
        "coco": np.hstack([corners[:, :2], sizes]),
        "yolo": np.hstack([corners[:, :2] + sizes / 2, sizes]) / scale,
        "albumentations": corners / scale,
    }[box_format]
    shared = {"image": picture(), "right": picture(), "depth": np.ones((48, 64), np.uint8), "faces": boxes[:1]}
    shared["keypoints"] = np.array([[30.0, 20], [41, 33]])
    ours = compiled(pipeline)(**shared, boxes=boxes, labels=[5, 6])
    theirs = pipeline(**shared, bboxes=np.column_stack([boxes, [5, 6]]))
    assert list(ours["labels"]) == list(theirs["bboxes"][:, 4]) == [5]
    for own, name in ("boxes", "bboxes"), ("faces", "faces"), ("keypoints", "keypoints"), ("depth", "depth"):
        np.testing.assert_allclose(ours[own], theirs[name][:, :4] if name == "bboxes" else theirs[name], atol=1e-3)
    np.testing.assert_array_equal(ours["right"], ours["image"])


def test_to_tensor_sets_the_layout(compiled):
    plan = compiled(file(transform("ToTensorV2", always_apply=True, p=1.0, transpose_mask=False)))
    np.testing.assert_array_equal(plan(image=picture())["image"], picture().transpose(2, 0, 1))


def test_all_that_cannot_be_carried_over_is_named_at_once(imported):
    pipeline = file(
        transform("ToTensorV2"),
        transform("OneOf", transforms=[transform("Superpixels"), transform("my.Blur")]),
        transform("Rotate", interpolation=9, border_mode=5, wobble=2),
        transform("MedianBlur", blur_limit=[3, 99]),
        transform("Resize", height="12"),
        bbox_params={"format": "coco", "max_accept_ratio": "4"},
        keypoint_params={"format": "xya"},
    )
    with pytest.raises(augcfg.ConfigError) as error:
        imported(pipeline)
    words = ["ToTensorV2", "Superpixels", "my.Blur", "interpolation", "border_mode", "wobble", "MedianBlur"]
    words += "width", "height", "max_accept_ratio", "xya"
    lines = str(error.value).splitlines()
    assert all(word in line and ".json:" in line for word, line in zip(words, lines, strict=True)), lines


def test_a_config_that_would_not_load_is_not_printed(imported):
    with pytest.raises(augcfg.ConfigError, match=r"invert_img.*after normalize"):
        imported(file(transform("Normalize"), transform("InvertImg")))


def test_repeats_of_repeats_are_bounded(imported):
    nested = transform("InvertImg")
    for _ in range(12):
        nested = transform("SomeOf", transforms=[nested], n=9, replace=True)
    with pytest.raises(augcfg.ConfigError, match="limit is 1000"):
        imported(file(nested))


def test_text_from_the_file_stays_text(imported, tmp_path):
    names = ["a: b # c", "${seed}", "no", "größe"]
    boxes = {"format": "yolo", "label_fields": ["x\nseed: 7\u2028fuse: false\r"]}
    text = imported(file(bbox_params=boxes, additional_targets=dict.fromkeys(names, "mask")))
    (tmp_path / "config.yaml").write_text(text, encoding="utf-8")
    config = augcfg.load(tmp_path / "config.yaml")
    assert (config.seed, config.fuse, list(config.targets)) == (None, True, ["boxes", *names])


def test_the_affine_part_of_an_old_elastic_transform_is_kept_and_marked(imported):
    text = imported(file(transform("ElasticTransform", alpha_affine=50), version="1.3.1"))
    assert "# alpha_affine is approximated" in text
    assert text.index("op: affine") < text.index("op: elastic")


def test_label_fields_keep_their_names_and_small_boxes_take_their_rows_with_them(compiled):
    A = pytest.importorskip("albumentations")
    boxes = A.BboxParams("pascal_voc", ["classes", "scores", "labels"], min_width=5, min_height=8, max_accept_ratio=3)
    pipeline = A.Compose([A.Crop(10, 4, 60, 44)], boxes)
    corners = np.array([[25.0, 15, 40, 30], [0, 20, 13, 36], [20, 0, 40, 10], [0, 20, 17, 29], [12, 9, 58, 19]])
    fields = {
        "image": picture(),
        "classes": list("abcde"),
        "scores": [0.5, 0.25, 1, 0.75, 0],
        "labels": [4, 3, 2, 1, 0],
    }
    ours, theirs = compiled(pipeline)(boxes=corners, **fields), pipeline(bboxes=corners, **fields)
    np.testing.assert_allclose(ours["boxes"], theirs["bboxes"], atol=1e-4)
    assert ours["classes"] == ["a", "d"]
    assert all(ours[name] == list(theirs[name]) for name in ("classes", "scores", "labels"))


@pytest.mark.parametrize("fields", [["index"], ["is_visible"], ["masks"], [""], "index"])
def test_a_label_field_that_cannot_name_a_target_is_passed_as_labels(fields, imported, compiled):
    crop = transform("Crop", x_min=0, y_min=0, x_max=20, y_max=20, p=1)
    saved = file(crop, bbox_params={"format": "pascal_voc", "label_fields": fields})
    assert "so pass that label field as labels=" in imported(saved)
    assert compiled(saved)(image=picture(), boxes=[[30, 30, 40, 40], [2, 2, 9, 9]], labels=[7, 8])["labels"] == [8]


def test_keypoints_keep_their_labels_unless_those_would_have_to_match_boxes(imported, compiled):
    crop = transform("Crop", x_min=0, y_min=0, x_max=20, y_max=20, p=1)
    points = {"format": "xy", "label_fields": ["joints"]}
    out = compiled(file(crop, keypoint_params=points))(image=picture(), keypoints=[[30, 30], [2, 2]], joints=["a", "b"])
    assert (out["joints"], out["keypoints_visible"].tolist()) == (["a", "b"], [False, True])
    text = imported(file(crop, keypoint_params=points, bbox_params={"format": "coco"}))
    assert "leave their labels 'joints' out of the call" in text
    assert "joints:" not in text


@pytest.mark.parametrize("transposes", [False, True])
def test_a_note_says_when_a_masks_channels_lie_elsewhere_than_albumentations_has_them(transposes, imported, compiled):
    A, _ = pytest.importorskip("albumentations"), pytest.importorskip("torch")
    pipeline, given = A.Compose([A.ToTensorV2(transposes)]), {"image": picture(), "mask": picture() // 128}
    differs = compiled(pipeline)(**given)["mask"].shape != pipeline(**given)["mask"].shape
    assert differs == ("a mask with channels" in imported(pipeline)) == (not transposes)
