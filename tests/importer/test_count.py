"""How many of Albumentations' transforms import, and then run.

Release 2.0.8 exports 118 subclasses of `BasicTransform`, beside the four base classes. `Lambda` is the user's own code,
and `ToTensorV2` and `ToTensor3D` change no value, so they are not counted, although those two import. That leaves 115.
"""

import re
from pathlib import Path

import numpy as np
import pytest

import augcfg
from tests.importer.measures import picture

A = pytest.importorskip("albumentations")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BASES = "BasicTransform", "DualTransform", "ImageOnlyTransform", "Transform3D"
NOT_COUNTED = "Lambda", "ToTensorV2", "ToTensor3D"
EXPORTED = (name for name, each in vars(A).items() if isinstance(each, type) and issubclass(each, A.BasicTransform))
COUNTED = sorted(set(EXPORTED) - {*BASES, *NOT_COUNTED})
REFUSED = {"OverlayElements": "copy_paste", "Superpixels": "median_blur", "TextImage": "draw the text"}
"""Each with words from the advice that its message gives."""

WINDOW, BLOCK = {"height": 20, "width": 30}, {"size": (3, 20, 30)}
# For those that have no defaults, or whose defaults do nothing or do not fit the picture.
ARGUMENTS = {
    **dict.fromkeys(("AtLeastOneBBoxRandomCrop", "CenterCrop", "CropNonEmptyMaskIfExists", "RandomCrop"), WINDOW),
    **dict.fromkeys(("RandomSizedBBoxSafeCrop", "Resize"), WINDOW),
    **dict.fromkeys(("CenterCrop3D", "RandomCrop3D"), BLOCK),
    **{name: {"max_size": 30} for name in ("LongestMaxSize", "SmallestMaxSize")},
    **{name: {"padding": 2} for name in ("Pad", "Pad3D")},
    "Affine": {"rotate": (-20, 20)},
    "ConstrainedCoarseDropout": {"mask_indices": [1]},
    "Crop": {"x_max": 30, "y_max": 20},
    "CropAndPad": {"percent": (-0.2, 0.2)},
    "ElasticTransform": {"alpha": 50, "sigma": 5},
    "GridElasticDeform": {"num_grid_xy": (4, 4), "magnitude": 4},
    "PadIfNeeded3D": {"min_zyx": (6, 50, 70)},
    "RandomResizedCrop": {"size": (20, 30)},
    "RandomSizedCrop": {"min_max_height": (20, 40), "size": (20, 30)},
    "TextImage": {"font_path": "font.ttf"},
    "XYMasking": {"num_masks_x": (1, 2), "mask_x_length": (2, 8)},
}
WITH_PARTNERS = "FDA", "HistogramMatching", "Mosaic", "PixelDistributionAdaptation"


def pipeline(name):
    transform = getattr(A, name)(**ARGUMENTS.get(name, {}), p=1)
    return A.Compose([transform], None if is_3d(name) else A.BboxParams("pascal_voc", ["classes"]))


def is_3d(name):
    return issubclass(getattr(A, name), A.Transform3D)


def targets(name):
    """What the transform works on, with the main target first."""
    image, mask = picture(), np.zeros((48, 64), np.uint8)
    mask[8:40, 10:50] = 1
    if is_3d(name):
        return {"volume": np.stack([image, image[::-1], 255 - image, image // 2]), "mask3d": np.stack([mask] * 4)}
    image = {"FromFloat": image / np.float32(255), "ToRGB": image[..., 0]}.get(name, image)
    sample = {"image": image, "mask": mask, "boxes": [[10, 8, 50, 40]], "classes": ["cat"]}
    if name in WITH_PARTNERS:
        return sample | {"mix": [sample | {"image": image[::-1, :, ::-1] // 2}]}
    return sample | {"args": {"cropping_bbox": [10, 8, 50, 40]}} if name == "RandomCropNearBBox" else sample


def test_at_least_108_of_the_115_import():
    refused = {}
    for name in COUNTED:
        try:
            augcfg.from_albumentations(pipeline(name))
        except augcfg.ConfigError as error:
            refused[name] = str(error)
    assert len(COUNTED) == 115
    assert sorted(refused) == sorted(REFUSED)
    assert len(COUNTED) - len(refused) >= 108
    assert all(name in refused[name] and advice in refused[name] for name, advice in REFUSED.items())


@pytest.mark.parametrize("name", [name for name in COUNTED if name not in REFUSED])
def test_what_imports_runs_and_changes_the_picture(name):
    plan, given = augcfg.compile(augcfg.from_albumentations(pipeline(name)), seed=0), targets(name)
    (main, before), (mask, _), *_ = given.items()
    outs = [plan(index=index, **given) for index in range(4)]
    for out in outs:
        assert np.isfinite(out[main]).all()
        assert np.ptp(out[main]) > 0
        assert out[main].shape[:-1] == out[mask].shape
        assert len(out.get("boxes", ())) == len(out.get("classes", ()))
    assert all(np.array_equal(out[main], before) for out in outs) == (name == "NoOp")


def test_the_manual_lists_every_transform():
    page = (Path(__file__).parents[2] / "docs" / "coming-from-albumentations.md").read_text(encoding="utf-8")
    assert {*COUNTED, *NOT_COUNTED} <= set(re.findall(r"`(\w+)`", page))
    assert f"{len(COUNTED) - len(REFUSED)} of the {len(COUNTED)}" in page
