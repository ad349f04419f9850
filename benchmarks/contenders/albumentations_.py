"""Albumentations or AlbumentationsX, whichever this interpreter has. They share an import name."""

from functools import partial
from itertools import cycle
from pathlib import Path

import albumentations as A
import cv2
import numpy as np

from benchmarks import albumentations_cases
from benchmarks.contenders import MEAN, STD, by_filter, on_arrays, on_files
from benchmarks.operator_cases import BESIDE_ALBUMENTATIONS, MEDIANS

VERSION = A.__version__
cv2.setNumThreads(1)
FILTERS = {True: cv2.INTER_AREA, False: cv2.INTER_LINEAR}
TURN = {"rotate": (-15, 15), "scale": (0.8, 1.2), "keep_ratio": True, "p": 1}


def planar(image):
    return np.ascontiguousarray(image.transpose(2, 0, 1))


def classify(files, antialias, decode=True):
    steps = A.Compose(
        [A.RandomResizedCrop((224, 224), interpolation=FILTERS[antialias]), A.HorizontalFlip(), A.Normalize(MEAN, STD)]
    )
    for data in cycle(files):
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB) if decode else data
        yield [planar(steps(image=image)["image"])]


def segment(pairs, antialias):
    steps = A.Compose(
        [
            A.RandomResizedCrop((512, 512), scale=(0.3, 1.0), interpolation=FILTERS[antialias]),
            A.Affine(**TURN),
            A.HorizontalFlip(),
            A.ColorJitter((0.6, 1.4), (0.6, 1.4), (0.6, 1.4), (-0.1, 0.1), p=1),
            A.SaltAndPepper((0.02, 0.02), (0.5, 0.5), p=1),
            A.Normalize(MEAN, STD),
        ]
    )
    for image, mask in cycle(pairs):
        out = steps(image=image, mask=mask)
        yield [(planar(out["image"]), out["mask"])]


def clip(clips, part):
    ((y, uv, _),) = clips
    rows, columns = (
        slice((extent - size) // 2, (extent + size) // 2) for extent, size in zip((720, 1280), part, strict=True)
    )
    y, uv = y[:, rows, columns], uv[:, rows.start // 2 : rows.stop // 2, columns.start // 2 : columns.stop // 2]
    steps = A.Compose(
        [
            A.Affine(**TURN),
            A.CenterCrop(224, 224),
            A.SaltAndPepper((0.02, 0.02), (0.5, 0.5), p=1),
            A.Normalize(MEAN, STD),
        ]
    )
    for planes in cycle(zip(y, uv, strict=True)):
        yield [planar(steps(image=cv2.cvtColorTwoPlane(*planes, cv2.COLOR_YUV2RGB_NV12))["image"])]


def tile(paths):
    steps = A.Compose([A.RandomCrop(1024, 1024), A.Resize(256, 256, interpolation=cv2.INTER_AREA)])
    for path in cycle(paths):
        yield [
            steps(image=cv2.imdecode(np.frombuffer(Path(path).read_bytes(), np.uint8), cv2.IMREAD_COLOR_RGB))["image"]
        ]


def tiny(images):
    steps = A.Compose([A.RandomCrop(28, 28), A.HorizontalFlip(), A.Normalize(MEAN, STD)])
    for image in cycle(images):
        yield [planar(steps(image=image)["image"])]


def tiny_batches(images):
    samples = tiny(images)
    while True:
        yield np.stack([next(samples)[0] for _ in images])


def transform_named(name):
    if name in BESIDE_ALBUMENTATIONS:
        return A.Compose([getattr(A, name)(**BESIDE_ALBUMENTATIONS[name], p=1)])
    make, needs = albumentations_cases.CASES[name]
    return A.Compose([make(A)], A.BboxParams("pascal_voc", ["labels"]) if needs == "boxes" else None)


def alone(name, images):
    """A crop or flip may be a view of the input; as augcfg's never is, it is made an array of its own."""
    steps = transform_named(name)
    for image in cycle(images):
        out = steps(image=image)["image"]
        yield [out.copy() if np.may_share_memory(out, image) else out]


def with_targets(name, samples):
    """As `alone`, for samples that are augcfg's keywords."""
    steps, main = transform_named(name), next(iter(samples[0]))
    for given in cycle([_keywords(steps.transforms[0], **sample) for sample in samples]):
        out = steps(**given)
        for key in given.keys() & {"image", "mask", "volume", "mask3d"}:
            is_own = out[key].flags.c_contiguous and not np.may_share_memory(out[key], given[key])
            out[key] = out[key] if is_own else out[key].copy()
        yield [out[main]]


def _keywords(transform, boxes=None, args=None, mix=None, **given):
    if boxes is not None:
        given["bboxes"] = boxes
    if hasattr(transform, "cropping_bbox_key"):
        given |= args
    if mix is not None:
        given[transform.metadata_key] = mix if isinstance(transform, A.Mosaic) else [each["image"] for each in mix]
    return given


def median(radius, images):
    """The call inside `MedianBlur`, which itself would take deeper pixels through 8 bits."""
    for image in cycle(images):
        yield [cv2.medianBlur(image, 2 * radius + 1)]


def dino(samples, antialias):
    """The recipe's cubic filter antialiases. Of OpenCV's, only `INTER_AREA` does."""

    def view(size, scale, blur, *more):
        crop = A.RandomResizedCrop((size, size), scale, interpolation=cv2.INTER_AREA if antialias else cv2.INTER_CUBIC)
        color = A.ColorJitter((0.6, 1.4), (0.6, 1.4), (0.8, 1.2), (-0.1, 0.1), p=0.8), A.ToGray(p=0.2)
        blurred = A.GaussianBlur((9, 9), (0.1, 2), p=blur)
        steps = A.Compose([crop, A.HorizontalFlip(), *color, blurred, *more, A.Normalize(MEAN, STD)])
        return lambda image: steps(image=image)["image"].transpose(2, 0, 1)

    views = view(224, (0.32, 1), 0), view(224, (0.32, 1), 0.9, A.Solarize((0.5, 0.5), p=0.2))
    local = view(96, (0.05, 0.32), 0.5)
    for data, _ in cycle(samples):
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)
        small = np.stack([local(image) for _ in range(8)], out=np.empty((8, 3, 96, 96), np.float32))
        yield [(*(np.ascontiguousarray(each(image)) for each in views), small)]


CASES = {
    "imagenet": {"": on_files(classify, antialias=True)},
    "imagenet-cached": {
        "given arrays": on_arrays(classify, antialias=True, decode=False),
        "given arrays, no antialiasing": on_arrays(classify, antialias=False, decode=False),
    },
    "dino": by_filter(dino),
    "classify": by_filter(classify),
    "segment": by_filter(segment),
    # No draw reads further than 174 pixels from the centre.
    "clip": {"": partial(clip, part=(720, 1280)), "cropped first by hand": partial(clip, part=(348, 348))},
    "tile": {"": tile},
    "tiny": {"": tiny},
    "tiny batch": {"": tiny_batches},
    **{name: {"": partial(alone, name)} for name in BESIDE_ALBUMENTATIONS},
    **{name: {"": partial(with_targets, name)} for name in albumentations_cases.CASES},
    **{name: {"": partial(median, radius)} for name, (radius, _) in MEDIANS.items()},
}
