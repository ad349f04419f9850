"""The operators that are timed alone, beside a peer's."""

from collections.abc import Callable
from typing import NamedTuple


class Case(NamedTuple):
    step: dict
    dali: Callable
    """Takes DALI's `fn` and `types`, and the input."""
    inputs: str = "some_photos"
    target: str = "image"


MATRIX = [[0.9, 0.2, 10], [-0.2, 0.9, 30]]
FLAT = [entry for row in MATRIX for entry in row]
MIX = [[0.3, 0.6, 0.1], [-0.2, -0.3, 0.5], [0.5, -0.4, -0.1]]
WINDOW = {"rel_start": [0.1, 0.1], "rel_shape": [0.8, 0.8], "axis_names": "WH"}
OVERHANG = {"rel_start": [-0.2, -0.2], "rel_shape": [1.0, 1.0], "axis_names": "WH"}


def same(op, inputs="some_photos", target="image", **arguments):
    """An operator whose arguments are spelt alike in both."""

    def dali(fn, types, data):
        return getattr(fn.noise if op == "salt_and_pepper" else fn, op)(data, **arguments)

    return Case({"op": op, **arguments}, dali, inputs, target)


def per_frame_warp(fn, types, data):
    angles = fn.per_frame(fn.random.uniform(range=(-15, 15), shape=[8]))
    return fn.warp_affine(data, matrix=fn.transforms.rotation(angle=angles, center=(160, 120)), fill_value=0)


def rotation(per):
    return [{"op": "rotation", "angle": {"uniform": [-15, 15], "per": per}, "center": [160, 120]}]


BESIDE_DALI = {
    "slice": same("slice", **WINDOW),
    "slice, padded": same("slice", **OVERHANG, out_of_bounds_policy="pad", fill_values=[1, 2, 3]),
    "slice, trimmed": same("slice", **OVERHANG, out_of_bounds_policy="trim_to_shape"),
    "slice, reflected": same("slice", **OVERHANG, out_of_bounds_policy="reflect_101"),
    "crop": same("crop", crop=[352, 448]),
    "crop, padded": same("crop", crop=[1024, 1024], out_of_bounds_policy="pad"),
    "salt_and_pepper": same("salt_and_pepper"),
    "salt_and_pepper, per channel": same("salt_and_pepper", per_channel=True),
    "warp_affine": Case(
        {"op": "warp_affine", "matrix": MATRIX}, lambda fn, _, data: fn.warp_affine(data, matrix=FLAT, fill_value=0)
    ),
    "warp_affine, nearest": Case(
        {"op": "warp_affine", "matrix": MATRIX, "interpolation": "nearest"},
        lambda fn, types, data: fn.warp_affine(data, matrix=FLAT, fill_value=0, interp_type=types.INTERP_NN),
    ),
    "warp_affine, per-frame transforms": Case(
        {"op": "warp_affine", "transforms": rotation("frame"), "inverse_map": True}, per_frame_warp, "clips", "video"
    ),
    "rotate": Case({"op": "rotate", "angle": 20}, lambda fn, _, data: fn.rotate(data, angle=20, fill_value=0)),
    "rotate, volume": Case(
        {"op": "rotate", "angle": 20, "axis": [1, 1, 1]},
        lambda fn, _, data: fn.rotate(data, angle=20, axis=[1, 1, 1], fill_value=0),
        "volumes",
        "volume",
    ),
    "coord_transform, points": Case(
        {"op": "coord_transform", "transforms": rotation("sample")},
        lambda fn, _, data: fn.coord_transform(
            data, MT=fn.transforms.rotation(angle=fn.random.uniform(range=(-15, 15)), center=(160, 120))
        ),
        "points",
        "points",
    ),
    "coord_transform, pixels": Case(
        {"op": "coord_transform", "M": MIX},
        lambda fn, _, data: fn.coord_transform(data, M=[entry for row in MIX for entry in row]),
    ),
    "gaussian_blur": same("gaussian_blur", sigma=1.5),
    "gaussian_blur, volume": same("gaussian_blur", "volumes", "volume", sigma=1.5),
    "laplacian": same("laplacian", window_size=3),
    "laplacian, window of 7": same("laplacian", window_size=7, normalized_kernel=True),
}

MEDIANS = {
    f"median of {2 * radius + 1}, {dtype}": (radius, dtype)
    for dtype, radii in {"uint8": (1, 2, 3, 4, 5, 7, 15), "uint16": (1, 2), "int16": (1, 2), "float32": (1, 2)}.items()
    for radius in radii
}
"""Every type that OpenCV's `medianBlur` takes, and a window for each of our methods."""

# Each transform's arguments, where it has no defaults or they do nothing.
BESIDE_ALBUMENTATIONS = {
    **{
        name: {}
        for name in (  # noqa: SIM905
            "HorizontalFlip VerticalFlip Transpose RandomRotate90 D4 RandomScale Rotate ShiftScaleRotate Perspective "
            "GridDistortion OpticalDistortion RandomBrightnessContrast ColorJitter HueSaturationValue RGBShift "
            "RandomGamma CLAHE Equalize AutoContrast Solarize Posterize InvertImg ToGray ChannelShuffle ChannelDropout "
            "Blur GaussianBlur MotionBlur MedianBlur Defocus Sharpen UnsharpMask Emboss GaussNoise SaltAndPepper "
            "ShotNoise MultiplicativeNoise CoarseDropout GridDropout PixelDropout "
            "Downscale ImageCompression Normalize ToFloat"
        ).split()
    },
    "Resize": {"height": 224, "width": 224},
    "LongestMaxSize": {"max_size": 512},
    "SmallestMaxSize": {"max_size": 256},
    "RandomCrop": {"height": 352, "width": 448},
    "CenterCrop": {"height": 352, "width": 448},
    "RandomResizedCrop": {"size": (224, 224)},
    "PadIfNeeded": {"min_height": 1280, "min_width": 1280},
    "Affine": {"rotate": (-15, 15), "scale": (0.8, 1.2)},
    "ElasticTransform": {"alpha": 200, "sigma": 20},
}
