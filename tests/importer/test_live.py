"""`from_albumentations`, and what `load` says of a pipeline that was not converted."""

import json
import subprocess
import sys
import warnings

import numpy as np
import pytest

import augcfg
from tests.importer.measures import picture

A = pytest.importorskip("albumentations")


def exact(**options):
    return A.Compose([A.RandomCrop(20, 30), A.OneOf([A.HorizontalFlip(), A.InvertImg()]), A.Normalize()], **options)


def test_a_pipeline_its_dict_and_its_file_give_one_config(imported, tmp_path):
    (path := tmp_path / "config.yaml").write_text(imported(exact()))
    with warnings.catch_warnings(action="error"):
        configs = [augcfg.from_albumentations(each) for each in (exact(), A.to_dict(exact()))]
    assert configs == [augcfg.load(path)] * 2


def test_a_single_transform_is_a_pipeline():
    plan = augcfg.compile(augcfg.from_albumentations(A.CenterCrop(np.int64(20), 30)))
    np.testing.assert_array_equal(plan(image=picture())["image"], A.CenterCrop(20, 30)(image=picture())["image"])


def test_the_seed_is_kept_and_the_pipeline_is_left_as_it_was():
    used, untouched = exact(seed=2**50), exact(seed=2**50)
    for pipeline in used, untouched:
        pipeline(image=picture())
    assert augcfg.from_albumentations(used).seed == 2**50
    np.testing.assert_array_equal(used(image=picture())["image"], untouched(image=picture())["image"])


def test_one_warning_lists_every_difference_at_the_callers_line():
    boxes = A.BboxParams("coco", filter_invalid_bboxes=True)
    pipeline = A.Compose([A.OneOf([A.ColorJitter()]), A.Resize(8, 8)], boxes, mask_interpolation=1)
    with pytest.warns(augcfg.InputWarning) as caught:
        augcfg.from_albumentations(pipeline)
    (warning,) = caught
    assert warning.filename == __file__
    for words in "ColorJitter: the adjustments", "Resize: mask_interpolation", "filter_invalid_bboxes", "boxes=":
        assert words in str(warning.message)


class Mirror(A.HorizontalFlip):
    def apply(self, image, **params):
        return image


def test_all_that_is_python_code_is_refused_with_its_place():
    steps = [Mirror(), A.OneOf([A.Blur(), A.Lambda(image=np.negative)]), A.Equalize(mask=np.ones((600, 600)))]
    pipeline = A.Compose([*steps, A.Equalize(mask=lambda image: image)])
    pipeline.transforms += np.flipud, A.Blur
    with pytest.raises(augcfg.ConfigError) as error:
        augcfg.from_albumentations(pipeline)
    expected = [
        ("transforms[0]:", "Mirror", "augcfg.register"),
        ("transforms[1].transforms[1]:", "Lambda", "augcfg.register"),
        ("transforms[2]:", "mask", "600, 600"),
        ("transforms[3]:", "mask"),
        ("transforms[4]:", "flipud"),
        ("transforms[5]:", "Blur (not a transform)"),
    ]
    for words, line in zip(expected, str(error.value).splitlines(), strict=True):
        assert all(word in line for word in words), line


def test_transforms_that_decline_to_be_saved_are_read_all_the_same():
    from augcfg._config.tree import Budget
    from augcfg._importer.live import live_root

    saved = live_root(A.FDA(beta_limit=(0, 0.2)), Budget()).value["transform"]
    assert [end.value for end in saved.get("beta_limit")] == [0, 0.2]
    assert saved.get("read_fn") is None


@pytest.mark.parametrize("given", [None, "pipeline.json", [A.Blur()], {"steps": []}, {"transform": 3}])
def test_what_is_no_pipeline_is_a_config_error(given):
    with pytest.raises(augcfg.ConfigError, match=r"A\.to_dict|augcfg config already|__class_fullname__"):
        augcfg.from_albumentations(given)


def test_a_dict_that_holds_itself_is_refused():
    group = {"__class_fullname__": "Compose"}
    group["transforms"] = [group]
    with pytest.raises(augcfg.ConfigError, match="nested too deep"):
        augcfg.from_albumentations({"transform": group})


@pytest.mark.parametrize("function", [augcfg.load, augcfg.compile])
def test_a_pipeline_given_as_a_config_is_pointed_to_the_converter(function, tmp_path):
    A.save(exact(), str(path := tmp_path / "pipeline.json"))
    for given in exact(), A.Blur(), Mirror(), [A.Blur()], A.to_dict(exact()), path:
        with pytest.raises(augcfg.ConfigError, match=r"^[^\n]*augcfg\.from_albumentations[^\n]*$"):
            function(given)


def test_a_dict_is_converted_without_albumentations():
    code = (
        "import augcfg, json, sys; augcfg.from_albumentations(json.load(sys.stdin));"
        "assert 'albumentations' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], input=json.dumps(A.to_dict(exact())), text=True, check=True)


@pytest.mark.parametrize(("key", "shared"), [("fda_metadata", False), ("night", True)])
def test_transforms_that_had_pools_of_their_own_are_said_to_share_one(key, shared):
    with pytest.warns(augcfg.InputWarning) as caught:
        augcfg.from_albumentations(A.Compose([A.FDA(), A.HistogramMatching(metadata_key=key)]))
    assert ("HistogramMatching: a call has one mix=" in str(caught[0].message)) == shared
