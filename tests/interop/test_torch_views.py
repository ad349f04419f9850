import io
import pickle
from functools import partial

import numpy as np
import pytest
from PIL import Image
from scipy import stats

import augcfg
from augcfg._sources.jpeg.source import JpegSource
from tests.support import plan

torch = pytest.importorskip("torch")

from augcfg.torch import AugmentedDataset, collate  # noqa: E402

CROP = {"op": "random_resized_crop", "size": 24}


@pytest.fixture(scope="module")
def jpeg(scene):
    Image.fromarray(scene).resize((234, 180), Image.Resampling.BICUBIC).save(file := io.BytesIO(), "JPEG", quality=95)
    return file.getvalue()


def test_a_list_of_plans_decodes_once_and_keeps_each_plans_draws(jpeg, monkeypatch):
    gain = {"op": "color_jitter", "brightness_factor": {"arg": "gain"}}
    small, gray = plan(CROP), plan(CROP, input={"color": "gray"})
    plans = [small, small, gray, plan(CROP | {"size": 64}, gain, seed=5, output={"layout": "CHW"})]
    item = {"image": jpeg, "boxes": [[10, 10, 200, 170]], "gain": 0.5}
    dataset = pickle.loads(pickle.dumps(AugmentedDataset([item] * 12, plans)))
    reads, read = [], JpegSource.read
    monkeypatch.setattr(JpegSource, "read", lambda self, request: reads.append(request) or read(self, request))
    items = [dataset[index, 3] for index in range(12)]
    assert len(reads) == 12 * 2  # The grey plan reads the file in another way.
    for index, views in enumerate(items):
        for view, (each, out) in enumerate(zip(plans, views, strict=True)):
            alone = each(image=jpeg, boxes=item["boxes"], args={"gain": 0.5}, index=index, epoch=3, view=view)
            np.testing.assert_array_equal(out["boxes"], alone["boxes"])
            assert np.abs(out["image"].numpy().astype(int) - alone["image"]).mean() < 2


def test_items_keep_their_form_with_views(jpeg):
    views = plan(views={"a": {"count": 2, "steps": [CROP]}, "b": {"steps": [CROP]}})
    expected = views(image=jpeg, index=0)["a"]["image"]
    item = AugmentedDataset([{"image": jpeg, "boxes": [[0, 0, 234, 180]], "id": 7}], views)[0, 0]
    np.testing.assert_array_equal(item["a"]["image"], expected)
    batch = collate([item] * 3)
    assert (list(batch), batch["a"]["image"].shape) == (["id", "a", "b"], (3, 2, 24, 24, 3))
    assert batch["a"]["boxes"][2][1].shape == (1, 4)
    crops, label = AugmentedDataset([(jpeg, 7)], views)[0, 0]
    np.testing.assert_array_equal(crops["a"], expected)
    assert (list(crops), label) == (["a", "b"], 7)
    with pytest.raises(augcfg.InputError, match="'b' would be replaced"):
        AugmentedDataset([{"image": jpeg, "b": 1}], views)[0, 0]


def dino_in_torchvision(size, scale, blur, solarize):
    from torchvision import transforms as tv

    return tv.Compose(
        [
            tv.RandomResizedCrop(size, scale, interpolation=tv.InterpolationMode.BICUBIC),
            tv.RandomHorizontalFlip(),
            tv.RandomApply([tv.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
            tv.RandomGrayscale(0.2),
            tv.RandomApply([tv.GaussianBlur(9, (0.1, 2))], blur),
            tv.RandomSolarize(128, solarize),
            tv.ToTensor(),
            tv.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )


def statistics(crops):
    """Of each crop: brightness, contrast, tint, colourfulness, sharpness, and which way round it is."""
    crops = crops * np.float32([0.229, 0.224, 0.225])[:, None, None] + np.float32([0.485, 0.456, 0.406])[:, None, None]
    gray, half = crops.mean(1), crops.shape[-1] // 2
    return {
        "mean": gray.mean((1, 2)),
        "std": gray.std((1, 2)),
        "tint": (crops[:, 0] - crops[:, 2]).mean((1, 2)).round(4),
        "colour": np.ptp(crops, axis=1).mean((1, 2)).round(4),
        "sharpness": np.abs(np.diff(gray, 2)).mean((1, 2)),
        "left over right": (gray[..., :half] - gray[..., half:]).mean((1, 2)),
    }


@pytest.mark.parametrize(
    ("view", "scale", "blur", "solarize"),
    [("global_1", (0.32, 1), 0, 0), ("global_2", (0.32, 1), 0.9, 0.2), ("local", (0.05, 0.32), 0.5, 0)],
)
def test_dinov2_train_has_the_distribution_of_the_original(request, scene, view, scale, blur, solarize):
    pytest.importorskip("torchvision")
    image, draws = (scene[:48, :64] * np.linspace(0.5, 1.05, 64)[:, None]).astype(np.uint8), 1000
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)  # Threads only slow such small images.
    torch.manual_seed(0)
    original, picture = dino_in_torchvision(16, scale, blur, solarize), Image.fromarray(image)
    theirs = statistics(np.stack([original(picture) for _ in range(draws)]))
    others = [f"views.{name}=null" for name in augcfg.load("dinov2_train").views if name != view]
    preset = augcfg.compile("dinov2_train", seed=0, overrides=[*others, f"views.{view}.steps.crop.size=16"])
    images = [image] * (draws // 8 if view == "local" else draws)
    ours = statistics(np.concatenate(preset.batch(image=images, index=range(len(images)), threads=1)[view]["image"]))
    for name, values in theirs.items():
        assert stats.ks_2samp(ours[name], values).pvalue > 0.001, name
