import io
import pickle
import warnings
from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import augcfg
from tests.support import noise, plan

torch = pytest.importorskip("torch")

from torch.utils.data import ConcatDataset, DataLoader, Subset  # noqa: E402

from augcfg.torch import AugmentedDataset, EpochSampler, collate  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error::augcfg.InputWarning")

COUNT = 8
IMAGES = [noise(12, 12, 3, seed=i) for i in range(COUNT)]
ROWS = [{"image": image, "label": i} for i, image in enumerate(IMAGES)]
PAIRS, FIELDS = list(zip(IMAGES, range(COUNT), strict=True)), ("image", "label")
CLASS = {"label": {"kind": "class", "classes": COUNT}}
CROP, MIXUP = {"op": "random_crop", "size": [8, 8]}, {"op": "mixup", "weight": 0.75}
RESIZE = {"op": "resize", "size": {"choice": [[n, n] for n in range(2, 12)], "per": "batch"}}
PLAIN, MIXING, SIZED = plan(CROP), plan(CROP, MIXUP, targets=CLASS), plan(RESIZE)
ORDER = [5, 2, 7, 0, 3, 6, 1, 4]


def keys(positions, epoch=0):
    return [(position, epoch) for position in positions]


@pytest.mark.parametrize(("workers", "collate_fn"), [(0, None), (1, collate), (2, None)])
def test_a_loader_gives_what_plan_batch_does(workers, collate_fn):
    both = plan(CROP, RESIZE, MIXUP, targets=CLASS)
    options = {"num_workers": workers, "multiprocessing_context": "fork", "persistent_workers": True} if workers else {}
    dataset = pickle.loads(pickle.dumps(AugmentedDataset(PAIRS, both, fields=FIELDS)))  # As under `spawn`.
    loader = DataLoader(dataset, 4, sampler=EpochSampler(ORDER), collate_fn=collate_fn, **options)
    for epoch in range(2):
        for (images, labels), index in zip(loader, (ORDER[:4], ORDER[4:]), strict=True):
            expected = both.batch(image=[IMAGES[i] for i in index], label=index, index=index, epoch=epoch)
            assert_array_equal(images, expected["image"])
            assert_array_equal(labels, expected["label"])
            assert labels[:, index].sum(1).tolist() == [1] * 4
            assert labels[range(4), index].tolist() == [0.75] * 4


class Counting(list):
    def __init__(self, items):
        super().__init__(items)
        self.read = []

    def __getitem__(self, i):
        self.read.append(i)
        return super().__getitem__(i)

    def __getitems__(self, indices):
        return {"image": np.stack([IMAGES[i] for i in indices])}  # Already collated, as some data sets' are.


@pytest.mark.parametrize("items", [ROWS, PAIRS, [(image, {"label": i}) for image, i in PAIRS]])
def test_partners_from_the_data_set_are_read_only_if_drawn(items):
    fields = FIELDS if items is PAIRS else ("image",)
    dataset = AugmentedDataset(counting := Counting(items), MIXING, fields=fields, mix="dataset")
    batch = dataset.__getitems__(keys([5, 2], 3))
    expected = [MIXING(**ROWS[i], index=i, epoch=3, mix=ROWS) for i in (5, 2)]
    assert sorted(counting.read) == np.flatnonzero(sum(out["label"] for out in expected)).tolist()
    for item, out in zip([*batch, dataset[5, 3], dataset[-6, 3]], expected * 2, strict=True):
        assert type(item) is type(items[0])
        row = item if items is ROWS else {"image": item[0]} | ({"label": item[1]} if items is PAIRS else item[1])
        for name in FIELDS:
            assert_array_equal(row[name].numpy(), out[name])


@pytest.mark.parametrize("mix", ["batch", "dataset"])
@pytest.mark.parametrize("sampler", [EpochSampler([0, 0, 0, 1]), EpochSampler([0, 0, 0, 1], rank=5), [0, 0, 0, 1]])
def test_a_repeat_has_its_own_draws_and_is_no_partner_of_itself(mix, sampler):
    torch.manual_seed(0)
    noisy = plan(MIXUP, {"op": "salt_and_pepper", "prob": 0.3}, targets=CLASS)
    loader = DataLoader(AugmentedDataset(ROWS[:2], noisy, mix=mix), 4, sampler=sampler)
    for _ in range(4):
        (batch,) = loader
        assert batch["label"][:, :2].tolist() == [[0.75, 0.25]] * 3 + [[0.25, 0.75]]
        assert len(batch["image"].unique(dim=0)) == 4


def test_without_the_sampler_a_batch_shares_a_drawn_epoch():
    dataset = Subset(AugmentedDataset(ROWS, MIXING, with_index=True), ORDER)
    batches = list(DataLoader(dataset, 4))
    for batch, index, epoch in batches:
        (epoch,) = set(epoch.tolist())
        expected = MIXING.batch(image=[IMAGES[i] for i in index], label=index, index=index, epoch=epoch)
        assert_array_equal(batch["image"], expected["image"])
    assert batches[0][2][0] != batches[1][2][0]


class Tagged(AugmentedDataset):
    def __getitem__(self, key):
        return super().__getitem__(key) | {"again": super().__getitem__(key)["image"].zero_()}


@pytest.mark.parametrize("made_by", [plan(CROP, targets=CLASS), MIXING])
def test_a_subclass_s_getitem_is_called(made_by):
    (batch,) = DataLoader(Tagged(ROWS, made_by), 4, sampler=EpochSampler(range(4)))
    assert_array_equal(batch["image"], made_by.batch(image=IMAGES[:4], label=range(4), index=range(4))["image"])
    assert batch["again"].shape == (4, 8, 8, 3)


class Forwarding:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def __len__(self):
        return len(self.inner)

    def __getitem__(self, i):
        return self.inner[i][0], -i


def test_a_plan_with_no_use_for_batches_is_still_run_item_by_item():
    dataset = AugmentedDataset(Counting(PAIRS), PLAIN)
    torch.manual_seed(0)
    expected = [PLAIN(image=IMAGES[i], index=i, epoch=int(torch.randint(2**62, ())))["image"] for i in range(COUNT)]
    for wrapped in dataset, Subset(dataset, range(COUNT)), ConcatDataset([dataset]), Forwarding(dataset):
        torch.manual_seed(0)
        ((images, labels),) = DataLoader(wrapped, COUNT, generator=torch.Generator())
        assert_array_equal(images, expected)
        assert labels[3] == (-3 if isinstance(wrapped, Forwarding) else 3)
    assert [label for _, label in dataset.__getitems__([4, 1])] == [4, 1]


class Reversed(AugmentedDataset):
    def __getitem__(self, i):
        return super().__getitem__(len(self) - 1 - i)


@pytest.mark.parametrize(
    "load",
    [
        lambda *given, **options: DataLoader(AugmentedDataset(*given, **options), None),
        lambda *given, **options: DataLoader(ConcatDataset([AugmentedDataset(*given, **options)]), 2, collate_fn=list),
        lambda *given, **options: DataLoader(Reversed(*given, **options), 2, collate_fn=list),
    ],
)
def test_items_that_come_alone_say_so(load):
    with pytest.raises(augcfg.InputError, match=r"step 2 \(mixup\) takes partners from the batch.*mix='dataset'"):
        list(load(ROWS, MIXING))
    assert list(load(ROWS, MIXING, mix="dataset"))
    with pytest.warns(augcfg.InputWarning, match=r"step 1 \(resize\) draws once a batch") as said:
        list(load(IMAGES, SIZED))
    assert len(said) == 1


def test_only_steps_that_can_run_in_the_epoch_need_a_batch():
    sized = RESIZE | {"size": {"schedule": [RESIZE["size"], [5, 5]], "at": [0, 2]}}
    steps = {"op": "sequence", "epochs": [0, 2], "steps": [MIXUP]}, MIXUP | {"p": 0}, sized
    dataset = AugmentedDataset(PAIRS, plan(*steps))
    assert (dataset[3, 2][0].shape, dataset[3, 2][1]) == ((5, 5, 3), 3)
    with pytest.raises(augcfg.InputError, match="takes partners from the batch"):
        dataset[3, 1]
    with pytest.raises(augcfg.InputError, match="depends on the epoch"):
        dataset.__getitems__([0, 1])
    with pytest.warns(augcfg.InputWarning, match="only item 3, which is mixed with itself"):
        AugmentedDataset(ROWS, MIXING).__getitems__([3])


@pytest.mark.parametrize("times", [1, 2])  # Six arrays or more are planned as a group.
def test_items_of_a_batch_keep_their_own_keys_and_forms(times):
    image, turning = IMAGES[0], plan(RESIZE, {"op": "rotate90", "k": {"arg": "turns"}})
    items = [
        {"image": image, "turns": 1, "labels": 4, "mask": None},
        {"image": torch.tensor(image), "turns": 2, "mask": image[..., 0], "keypoints": [[6, 6]]},
        namedtuple("Pair", "picture rest")(image, {"turns": 3, "boxes": [[0, 0, 12, 12]], "labels": ["cat"]}),
    ]
    first, second, third = AugmentedDataset(items, turning).__getitems__(keys([0, 1, 2] * times))[-3:]
    resized = SIZED(image=image, index=0)["image"]
    side = len(resized)
    for turns, result in enumerate([first.pop("image"), second.pop("image"), third.picture], 1):
        assert_array_equal(result.numpy(), np.rot90(resized, turns))
    assert first == {"turns": 1, "labels": 4, "mask": None}
    assert (set(second), second["mask"].shape) == ({"turns", "mask", "keypoints", "keypoints_visible"}, (side, side))
    assert_allclose(third.rest.pop("boxes"), [[0, 0, side, side]], atol=1e-5)
    assert third.rest == {"turns": 3, "labels": ["cat"]}


def test_lists_of_plans_and_views_mix_too():
    with_views = plan(MIXUP, targets=CLASS, views={"small": {"count": 2, "steps": [CROP]}})
    loader = DataLoader(AugmentedDataset(ROWS, [MIXING, with_views]), 3, sampler=EpochSampler([4, 1, 6]))
    ((plain, viewed),) = loader
    given = {"image": [IMAGES[i] for i in (4, 1, 6)], "label": [4, 1, 6], "index": [4, 1, 6]}
    assert_array_equal(plain["image"], MIXING.batch(**given)["image"])
    for name, expected in with_views.batch(**given, view=1)["small"].items():
        assert_array_equal(viewed["small"][name].numpy(), expected, strict=True)


def test_a_worker_uses_one_thread(monkeypatch):
    batch = augcfg.Plan.batch
    monkeypatch.setattr(
        augcfg.Plan, "batch", lambda self, **given: asked.append(given["threads"]) or batch(self, **given)
    )
    asked, options = [], {"num_workers": 1, "multiprocessing_context": "fork"}
    assert list(DataLoader(AugmentedDataset(IMAGES, SIZED), COUNT, collate_fn=lambda _: asked, **options)) == [[1]]


def cut_off_png():
    Image.fromarray(IMAGES[0]).save(file := io.BytesIO(), "PNG")
    return file.getvalue()[:200]


@pytest.mark.parametrize(
    ("bad", "in_batch", "in_dataset"),
    [
        ({"label": 99}, "item 1: label is 99", "item 0: step 1 .*partner item 1: label is 99"),
        ({"image": noise(9, 9, 3)}, *["item 0: step 1 .*partner item 1 is 9"] * 2),
        ({"image": noise(12, 12, 3, dtype="uint16")}, *["item 0: step 1 .*partner item 1: its image has"] * 2),
        ({"image": cut_off_png()}, "item 1: ", "item 1: "),
        (
            {"boxes": [[0, 0, 1, 1]]},
            "item 1: .*has boxes, which item 0 lacks",
            "item 0: .*partner item 1: it has boxes",
        ),
        ({"label": None}, "item 1: .*lacks label, which item 0 has", "item 0: .*partner item 1: it lacks label"),
    ],
)
def test_errors_name_the_item(bad, in_batch, in_dataset):
    items, mixing = [ROWS[0], ROWS[1] | bad], plan(MIXUP, targets=CLASS)
    with pytest.raises(augcfg.InputError, match="^" + in_batch):
        AugmentedDataset(items, mixing).__getitems__([0, 0, 1])
    with pytest.raises(augcfg.InputError, match="^" + in_dataset):
        AugmentedDataset(items, mixing, mix="dataset")[0]


def test_other_mistakes_are_named():
    with pytest.raises(augcfg.InputError, match="'batch' or 'dataset'"):
        AugmentedDataset(ROWS, MIXING, mix=ROWS[0])
    with pytest.raises(augcfg.InputError, match=r"share their epoch.*0 and 1"):
        AugmentedDataset(ROWS, MIXING).__getitems__([(0, 0), (1, 1)])
    with pytest.raises(augcfg.InputError, match=r"^item 1: one key must be image"):
        AugmentedDataset([ROWS[0], {"img": 1}], MIXING).__getitems__([0, 1])


BOXES = {"boxes": [[0, 0, 4, 4]], "labels": [1]}


@pytest.mark.parametrize(
    ("item", "said", "silenced_by"),
    [
        ((IMAGES[0], 3), r"entry 1 .*fields=\('image', 'label'\)", {"fields": ("image", None)}),
        ({"label": 3}, r"'label' .*targets\.label: \{kind: class", {"unmixed": ["label"]}),
        ({"labels": 3}, "'labels' .*rename it to label", {"unmixed": "labels"}),
        ({"className": "cat"}, "'className'", {"unmixed": ["className"]}),
        ({"digit": np.int64(3)}, "'digit'", {"unmixed": ["digit"]}),
        ((IMAGES[0], BOXES | {"score": [0]}), "'score' .*{kind: labels}", {"fields": {"score": None}}),
        (BOXES | {"track_ids": [9]}, r"targets\.track_ids: {kind: labels}", {"unmixed": ["track_ids"]}),
    ],
)
def test_what_a_mixing_step_leaves_stale_is_warned_of_once(item, said, silenced_by):
    harmless = {"image": IMAGES[0], "image_id": 7, "label_path": "a.txt", "orig_size": [12, 12], "source": "web"}
    items, mixing = [harmless | item if isinstance(item, dict) else item] * 4, plan(MIXUP)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        list(DataLoader(AugmentedDataset(items, mixing), 2, collate_fn=collate))
    assert len(caught) == 1
    with pytest.raises(augcfg.InputWarning, match=r"item 0: step 1 \(mixup\) mixes in other items, but .*" + said):
        AugmentedDataset(items, mixing).__getitems__([0, 1])
    assert AugmentedDataset(items, mixing, **silenced_by).__getitems__([0, 1])
    assert AugmentedDataset(items, SIZED).__getitems__([0, 1])


@pytest.mark.parametrize("mix", ["batch", "dataset", "references"])
def test_adaptation_takes_any_pool_and_leaves_labels_with_no_warning(mix):
    matching, references = plan({"op": "match_histogram"}), [{"image": noise(5, 7, 3, seed=i) // 2} for i in range(3)]
    items = [ROWS[0] | {"mask": noise(12, 12)}, *ROWS[1:]]
    pool = {"batch": items[:2], "dataset": items, "references": references}[mix]
    dataset = AugmentedDataset(items, matching, mix=references if mix == "references" else mix)
    for i, item in enumerate(dataset.__getitems__(keys([0, 1]))):
        assert item["label"] == i
        assert_array_equal(item["image"], matching(image=IMAGES[i], index=i, mix=pool)["image"])


def test_a_bad_reference_is_named_by_its_place_in_the_pool():
    with pytest.raises(augcfg.InputError, match=r"^item 3: .*: partner 0: it has no image"):
        AugmentedDataset(ROWS, plan({"op": "match_histogram"}), mix=[{"img": IMAGES[0]}])[3]
