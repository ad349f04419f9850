"""augcfg. Before it is timed, each variant's first sample is compared with the reference backend's."""

import tempfile
import warnings
from functools import partial
from importlib import metadata
from itertools import count, cycle
from operator import itemgetter
from pathlib import Path

import numpy as np

import augcfg
from benchmarks import albumentations_cases
from benchmarks.contenders import BATCH, batch_of, with_masks_as
from benchmarks.operator_cases import BESIDE_ALBUMENTATIONS, BESIDE_DALI, MEDIANS

VERSION = next((found.version for found in metadata.distributions(name="augcfg")), "checkout")
WORKLOADS = Path(__file__).parent.parent / "workloads"
WARMING_BATCHES = 40
"""A plan traces most of its tapes in its first thousand samples, which is the start of one epoch."""
WARMING_SAMPLES = 64
"""The same for a single step."""


def compiled(config, **first):
    plan, reference = (augcfg.compile(config, backend=backend, seed=0) for backend in ("numpy", "reference"))
    name = next(iter(first))
    check_alike(config, *(each(index=0, **first)[name] for each in (plan, reference)))
    return plan


def check_alike(config, out, expected):
    error = np.sqrt(np.mean((out.astype(float) - expected) ** 2)) / np.ptp(expected)
    assert error < 0.04, f"{config} differs from the reference by {error:.1%} of its range"


def one_by_one(config, target, samples):
    plan = compiled(config, **{target: samples[0]})
    for index, sample in enumerate(cycle(samples)):
        yield [plan(index=index, **{target: sample})[target]]


def segment(pairs):
    plan = compiled(WORKLOADS / "segment.yaml", image=pairs[0][0], mask=pairs[0][1])
    for index, (image, mask) in enumerate(cycle(pairs)):
        out = plan(image=image, mask=mask, index=index)
        yield [(out["image"], out["mask"])]


def clip(clips):
    ((y, uv, _),) = clips
    plan = compiled(WORKLOADS / "clip.yaml", video=augcfg.NV12(y, uv))
    for index in count():
        yield plan(video=augcfg.NV12(y, uv), index=index)["video"]


def tiny_batches(images, stacked):
    plan = compiled(WORKLOADS / "tiny.yaml", image=images[0])
    batch = np.stack(images) if stacked else images
    for epoch in count():
        yield plan.batch(image=batch, index=range(len(images)), epoch=epoch, threads=1)["image"]


def recipe(preset, names, results, samples, warming=WARMING_BATCHES, cache=None):
    """Partners come from the batch. The epoch stays 0, as the presets' later ones do less."""
    plan = augcfg.compile(preset, seed=0, cache=cache)
    targets = dict(zip(names, zip(*batch_of(samples), strict=True), strict=False))
    outs = (
        each.batch(**{name: column[:2] for name, column in targets.items()}, index=range(2))
        for each in (plan, augcfg.compile(preset, seed=0, backend="reference"))
    )
    check_alike(preset, *(results(out)[0] for out in outs))
    for number in count():
        out = plan.batch(**targets, index=range(number * BATCH, (number + 1) * BATCH), threads=1)
        if number >= warming:
            yield zip(*results(out), strict=True)
        del out


def cached(preset, names, results, samples):
    """Each sample is a file on disk, and the batches that warm the plan fill the cache."""
    with tempfile.TemporaryDirectory() as folder:
        files = []
        for number, (data, *rest) in enumerate(batch_of(samples)):
            (path := Path(folder, f"{number}.jpg")).write_bytes(data)
            files.append((str(path), *rest))
        yield from recipe(preset, names, results, files, cache=Path(folder, "cache"))


def instance(form, samples):
    samples = list(with_masks_as(form, samples)) if form else samples
    return recipe("instance_train", ("image", "boxes", "labels", "masks"), itemgetter("image", "masks"), samples, 2)


def nnunet(scans):
    ((volume, mask),) = scans
    plan = compiled("nnunet_train", volume=volume, mask=mask)
    plan.warm(volume=volume, mask=mask)
    for index in count():
        out = plan(volume=volume, mask=mask, index=index)
        yield [(out["volume"], out["mask"])]


def config_of(name):
    """What the importer makes of an Albumentations transform."""
    from benchmarks.contenders.albumentations_ import transform_named

    with warnings.catch_warnings(action="ignore"):
        return augcfg.from_albumentations(transform_named(name))


def imported(name, images):
    return one_by_one(config_of(name), "image", images)


def imported_with_targets(name, samples):
    plan, main = compiled(config_of(name), **samples[0]), next(iter(samples[0]))
    for index, sample in enumerate(cycle(samples)):
        out = plan(index=index, **sample)[main]
        if index >= WARMING_SAMPLES:
            yield [out]
        del out


IMAGENET = "imagenet_train", ("image",), lambda out: [out["image"]]
CASES = {
    **{name: {"": partial(one_by_one, WORKLOADS / f"{name}.yaml", "image")} for name in ("classify", "tile", "tiny")},
    "imagenet": {"": partial(recipe, *IMAGENET)},
    "imagenet-cached": {"": partial(cached, *IMAGENET)},
    "yolo-cached": {"": partial(cached, "yolo_train", ("image", "boxes", "labels"), itemgetter("image", "boxes"))},
    "deit": {"": partial(recipe, "deit_train", ("image", "label"), itemgetter("image", "label"))},
    "dino": {"": partial(recipe, "dinov2_train", ("image",), lambda out: [view["image"] for view in out.values()])},
    **{
        name: {"": partial(recipe, f"{name}_train", ("image", "boxes", "labels"), itemgetter("image", "boxes"))}
        for name in ("yolo", "rtdetr")
    },
    "instance": {"": partial(instance, "")},
    **{f"{count} instances": {form: partial(instance, form) for form in ("", "RLE", "bitmaps")} for count in (10, 100)},
    "videomae": {"": partial(recipe, "videomae_train", ("video", "label"), itemgetter("video", "label"), warming=1)},
    "nnunet": {"": nnunet},
    "segment": {"": segment},
    "clip": {"": clip},
    "tiny batch": {"": partial(tiny_batches, stacked=False), "stacked input": partial(tiny_batches, stacked=True)},
    **{name: {"": partial(one_by_one, {"steps": [case.step]}, case.target)} for name, case in BESIDE_DALI.items()},
    **{name: {"": partial(imported, name)} for name in BESIDE_ALBUMENTATIONS},
    **{name: {"": partial(imported_with_targets, name)} for name in albumentations_cases.CASES},
    **{
        name: {"": partial(one_by_one, {"steps": [{"op": "median_blur", "radius": radius}]}, "image")}
        for name, (radius, _) in MEDIANS.items()
    },
}
