"""Random cases that both augcfg and DALI take, for compare_with_dali.py."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

_POLICIES = (
    "error",
    "pad",
    "constant",
    "trim_to_shape",
    "edge",
    "clamp",
    "reflect",
    "reflect_1001",
    "reflect_101",
    "wrap",
)
_LAYOUTS = "HWC", "CHW", "FHWC", "FCHW", "DHWC", "CDHW", "FDHWC", "FCDHW"
_WINDOW_LAYOUTS = _LAYOUTS[:-2]  # DALI slices at most four axes.
_DTYPES = "uint8", "uint16", "int16", "float16", "float32"


@dataclass
class Case:
    step: dict
    data: np.ndarray | None = None
    layout: str = ""
    tolerance: float = 0
    summary: Callable = np.float64
    """What is compared."""

    @property
    def target(self):
        if "N" in self.layout:
            return "points"
        return "volume" if "D" in self.layout else "video" if "F" in self.layout else "image"

    def describe(self):
        return "no input" if self.data is None else f"{self.layout} {self.data.dtype} {self.data.shape}"


def pick(rng, options):
    return options[rng.integers(len(options))]


def chance(rng, share=0.5):
    return bool(rng.random() < share)


def numbers(rng, low, high, shape=()):
    """Often on a coarse grid, where halves and ties turn up."""
    values = rng.uniform(low, high, shape)
    step = (high - low) / 8
    return (np.round(values, 3) if chance(rng, 0.7) else low + np.round((values - low) / step) * step).tolist()


def varying(rng, frames, low, high, shape=()):
    """A constant or, in a sequence, perhaps one value a frame."""
    if frames and chance(rng):
        return {"frames": numbers(rng, low, high, (frames, *shape))}
    return numbers(rng, low, high, shape)


def pixels(rng, layouts, dtypes, least=1, most=24):
    """Random data of values within 0 to 255, its layout, its number of frames and its number of spatial axes."""
    layout = pick(rng, layouts)
    bounds = {"F": (1, 5), "C": (1, 5), "D": (least, max(least, 9)), "H": (least, most), "W": (least, most)}
    shape = [rng.integers(*bounds[axis], endpoint=True) for axis in layout]
    data = rng.uniform(0, 255, shape).astype(pick(rng, dtypes))
    return data, layout, len(data) if "F" in layout else None, 3 if "D" in layout else 2


def level(dtype):
    """The gap that rounding explains in values up to 255."""
    return {"float16": 0.5, "float32": 0.02, "float64": 0.02}.get(np.dtype(dtype).name, 1)


def window_policy(rng, channels):
    policy = {"out_of_bounds_policy": pick(rng, _POLICIES)}
    if chance(rng, 0.7):
        policy["fill_values"] = rng.integers(0, 256, channels if channels and chance(rng) else 1).tolist()
    return policy


def slice_case(rng):
    data, layout, _, _ = pixels(rng, ("HW", *_WINDOW_LAYOUTS), (*_DTYPES, "float64"))
    axes = rng.permutation(len(layout))[: rng.integers(1, len(layout), endpoint=True)].tolist()
    extents, reach = np.array(data.shape)[axes], pick(rng, (0, 0.5, 3 if len(axes) < 4 else 1))
    step = {"op": "slice", "axis_names": "".join(layout[axis] for axis in axes)}
    if chance(rng):
        step = {"op": "slice", "axes": [axis - len(layout) * chance(rng) for axis in axes]}
    ranges = {"start": (-reach, 0.5 + reach / 6), "end": (0.5, 1 + reach), "shape": (0, 0.5 + reach)}
    for name in pick(rng, (["start", "end"], ["start", "shape"]) * 3 + (["start"], ["end"], ["shape"])):
        shares = np.array(numbers(rng, *ranges[name], len(axes)))
        if chance(rng, 0.3):  # On a half pixel, where the last bit decides.
            shares = (np.floor(shares * extents) + 0.5) / extents
        # DALI refuses a `rel_shape` of 0 whenever its rounding puts the end before the start.
        shares = (np.maximum(shares, 0.001) if name == "shape" else shares).tolist()
        step |= {f"rel_{name}": shares} if chance(rng) else {name: np.rint(shares * extents).astype(int).tolist()}
    channels = None if "C" not in layout else data.shape[layout.index("C")]
    if channels and layout.index("C") in axes:
        # DALI can crash when it pads leading channels with a value each.
        channels = step["shape"][axes.index(len(layout) - 1)] if "shape" in step and layout[-1] == "C" else None
    return Case(step | window_policy(rng, channels), data, layout)


def crop_case(rng):
    data, layout, _, ndim = pixels(rng, _WINDOW_LAYOUTS, _DTYPES)
    size = np.array([extent for extent, axis in zip(data.shape, layout, strict=True) if axis in "DHW"])
    size = size[-pick(rng, (2, ndim)) :]
    step = {"op": "crop", "crop": rng.integers(1, size * pick(rng, (1, 2, 4)), endpoint=True).tolist()}
    step |= {f"crop_pos_{axis}": numbers(rng, 0, 1) for axis in "xyz"[: len(size)] if chance(rng, 0.8)}
    step["rounding"] = pick(rng, ("round", "truncate"))
    return Case(step | window_policy(rng, data.shape[layout.index("C")]), data, layout)


def salt_and_pepper_case(rng):
    """The two draw different noise, so the shares of salt, of pepper and of pixels turned in part are compared."""
    data, layout, _, _ = pixels(rng, ("HWC", "CHW", "FHWC"), ("uint8", "uint16", "int16", "float32"), 200, 220)
    data[...] = 100
    step = {"op": "salt_and_pepper", "per_channel": chance(rng)}
    step |= {name: numbers(rng, 0, 1) for name in ("prob", "salt_vs_pepper") if chance(rng, 0.8)}
    step |= {"salt_val": 200} if chance(rng) else {}
    step |= {"pepper_val": 7} if chance(rng) or data.dtype.kind == "f" else {}
    levels = 100, 200, 7, 0, 1, 255, 65535, 32767, -32768

    def shares(out):
        mixed = (out != out.take([0], layout.index("C"))).any(layout.index("C"))
        return np.array([mixed.mean(), *((out.astype(np.float64) == value).mean() for value in levels)])

    return Case(step, data, layout, tolerance=0.02, summary=shares)


def transform(rng, ndim, frames, depth=0):
    value, point = partial(varying, rng, frames), (ndim,)
    op = pick(rng, ("rotation", "scale", "shear", "translation", "crop", "matrix", "combine")[: 7 - (depth > 1)])
    entry = {"op": op, "reverse_order": chance(rng, 0.3)}
    if op in ("rotation", "scale", "shear") and chance(rng):
        entry["center"] = value(-4, 12, point)
    if op == "rotation":
        return entry | {"angle": value(-180, 180)} | ({"axis": value(0.1, 1, point)} if ndim == 3 else {})
    if op == "scale":
        return entry | ({"scale": value(0.6, 1.4, point)} if chance(rng) else {"scale": value(0.6, 1.4), "ndim": ndim})
    if op == "shear":
        name, most = pick(rng, (("shear", 0.3), ("angles", 16)))
        return entry | {name: value(-most, most, (ndim * (ndim - 1),))}
    if op == "translation":
        return entry | {"offset": value(-4, 4, point)}
    if op == "crop":
        for side in ("from", "to"):
            corners = [value(0, 3, point), value(9, 12, point)][:: pick(rng, (1, 1, 1, -1))]
            entry[f"{side}_start"], entry[f"{side}_end"] = corners
        return entry | {"absolute": chance(rng)}
    if op == "matrix":
        return entry | {"matrix": near_identity(rng, ndim, frames)}
    return entry | {"transforms": [transform(rng, ndim, frames, depth + 1) for _ in range(rng.integers(2, 4))]}


def near_identity(rng, ndim, frames):
    per_frame = frames and chance(rng)
    values = np.eye(ndim, ndim + 1) + numbers(rng, -0.25, 0.25, (frames,) * bool(per_frame) + (ndim, ndim + 1))
    values[..., -1] *= 12
    return {"frames": values.round(3).tolist()} if per_frame else values.round(3).tolist()


def transforms(rng, ndim, frames):
    return [transform(rng, ndim, frames) for _ in range(rng.integers(1, 5))]


def matrix_case(rng):
    step = {"op": "matrix", "transforms": transforms(rng, pick(rng, (2, 3)), pick(rng, (None, 1, 4)))}
    return Case(step, tolerance=1e-3)


def warp_case(rng, op):
    step = {"op": op, "interpolation": pick(rng, ("nearest", "linear", "linear"))}
    layouts, least = ("HWC", "FHWC", "DHWC", "FDHWC"), 2 if step["interpolation"] == "nearest" else 1
    data, layout, frames, ndim = pixels(rng, layouts, ("uint8", "int16", "float32"), least)
    step |= pick(rng, ({}, {"fill_values": 77}, {"out_of_bounds_policy": "edge"}))
    if chance(rng, 0.3):
        step["size"] = rng.integers(1, 24, ndim).tolist()
    if op == "rotate":
        step["angle"] = varying(rng, frames, -180, 180)
        step |= {"keep_size": chance(rng, 0.3)} if "size" not in step else {}
        if ndim == 3:
            step["axis"] = varying(rng, frames, 0.1, 1, (3,)) if chance(rng) else rng.permutation([0, 0, -1.0]).tolist()
    elif chance(rng):
        step |= {"transforms": transforms(rng, ndim, frames), "inverse_map": chance(rng)}
    else:
        matrix = near_identity(rng, ndim, frames)
        step["matrix"] = np.ravel(matrix).tolist() if isinstance(matrix, list) and chance(rng) else matrix
        step |= {"inverse_map": chance(rng)} if chance(rng) else {}
    return Case(step, data, layout, level(data.dtype))


def coord_transform_case(rng):
    dtypes = "uint8", "uint16", "int16", "float32"
    data, layout, frames, _ = pixels(rng, ("HWC", "FHWC", "DHWC"), dtypes)
    if chance(rng, 0.7):
        layout, frames = pick(rng, (("NC", None), ("NC", 3), ("FNC", 4)))
        shape = (frames,) * ("F" in layout) + (rng.integers(0, 9), pick(rng, (1, 2, 2, 3, 3, 4)))
        data = rng.uniform(0, 255, shape).astype(pick(rng, (*dtypes, "int32")))
    columns, rows, value = data.shape[-1], rng.integers(1, 5), partial(varying, rng, frames)
    forms = [
        {"M": value(-1, 1, (rows, columns)), "T": value(-9, 9, pick(rng, ((), (rows,))))},
        {"M": numbers(rng, -1, 1, rows * columns)},
        {"M": value(-2, 2), "T": value(-9, 9, (columns,))},
        {"T": value(-9, 9, pick(rng, ((), (columns,))))},
        {"MT": value(-1, 1, (rows, columns + 1))},
        {"MT": numbers(rng, -1, 1, pick(rng, ((), rows * (columns + 1))))},
        *[{"transforms": transforms(rng, columns, frames)} for _ in range(3) if columns in (2, 3)],
    ]
    step = {"op": "coord_transform"} | pick(rng, forms) | pick(rng, ({}, {"dtype": data.dtype.name}))
    return Case(step, data, layout, level(step.get("dtype", "float32")))


def odd_sizes(rng, ndim, least, most, frames):
    leading = (frames,) if frames and chance(rng) else ()
    sizes = 2 * rng.integers(least // 2, most // 2, leading + pick(rng, ((), (ndim,))), endpoint=True) + 1
    return {"frames": sizes.tolist()} if leading else sizes.tolist()


def gaussian_blur_case(rng):
    data, layout, frames, ndim = pixels(rng, ("HW", *_LAYOUTS), _DTYPES)
    sigma = {"sigma": varying(rng, frames, 0.1, 4.1, pick(rng, ((), (ndim,))))}
    window = {"window_size": odd_sizes(rng, ndim, 1, 31, frames)}
    step = {"op": "gaussian_blur"} | pick(rng, (sigma, window, sigma | window)) | pick(rng, ({}, {"dtype": "float32"}))
    return Case(step, data, layout, level("float16" if data.dtype == "float16" else step.get("dtype", data.dtype)))


def laplacian_case(rng):
    # DALI's `float16` sums overflow.
    data, layout, frames, ndim = pixels(rng, ("HW", *_LAYOUTS), ("uint8", "uint16", "int16", "float32"))
    normalized = chance(rng)
    widest = 23 if normalized else 5
    step = {"op": "laplacian"} | pick(rng, ({}, {"dtype": "float32"}))
    step |= {"window_size": odd_sizes(rng, ndim, 3, widest, frames)} if chance(rng, 0.8) else {}
    step |= {"smoothing_size": odd_sizes(rng, ndim, 1, widest, frames)} if chance(rng) else {}
    scale = {"scale": varying(rng, frames, -0.02, 0.06, pick(rng, ((), (ndim,))))} if chance(rng, 0.8) else {}
    step |= {"normalized_kernel": True} if normalized else scale
    return Case(step, data, layout, level(step.get("dtype", data.dtype)))


GENERATORS = {
    "slice": slice_case,
    "crop": crop_case,
    "salt_and_pepper": salt_and_pepper_case,
    "matrix": matrix_case,
    "warp_affine": partial(warp_case, op="warp_affine"),
    "rotate": partial(warp_case, op="rotate"),
    "coord_transform": coord_transform_case,
    "gaussian_blur": gaussian_blur_case,
    "laplacian": laplacian_case,
}
