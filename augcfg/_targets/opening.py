"""Opens the pixel targets other than the main one: masks, instance masks, heatmaps and extra images."""

from typing import Any

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas, in_words
from augcfg._ir.geometry import Box
from augcfg._ir.numbers import Array
from augcfg._sources import Read, Source, SourceOptions, open_source
from augcfg._sources.arrays.host import check_dtype, is_array, with_axes
from augcfg._sources.device.arrays import device_array, first_leaf, on_device, stacked
from augcfg._sources.images.color_masks import as_labels
from augcfg._sources.images.exif import ORIENTATIONS
from augcfg._targets.arrays import as_array


def open_on_main(value: Any, name: str, kind: str, main: Canvas, options: SourceOptions) -> Source:
    """Opens a mask, heatmap or image, and checks that it has the frames and the size of the main target."""
    flat = len(main.size) == 2
    if flat and main.frames is None and 0 not in main.size and not isinstance(value, list | tuple):
        source = open_source(value, "mask" if kind == "mask" else "image", options, name)
    elif kind == "mask" or is_array(value) or main.frames is None:
        source = _with_axes(as_one_array(value, name, kind, options), name, kind, main, options)
    else:
        source = open_source(value, "video" if flat else "volume", options, name)
    source = as_labels(source, options, name)
    if source.upright_size != main.size or source.frames != main.frames:
        raise InputError(
            f"{name} is {in_words(source.upright_size, source.frames)}, but must match the {main.kind}, which is "
            f"{in_words(main.size, main.frames)}" + _size_hint(source, main)
        )
    return source


def _with_axes(array: Array, name: str, kind: str, main: Canvas, options: SourceOptions) -> Source:
    """The array's axes are the main target's, with or without channels."""
    frame, spatial = "" if main.frames is None else "F", "DHW"[-len(main.size) :]
    forms = frame + spatial, frame + ("C" + spatial if options.layout == "CHW" else spatial + "C")
    axes = next((axes for axes in forms if len(axes) == array.ndim), None)
    if axes is None or not (array.size or 0 in main.size):  # `invert` is given empty ones if the result was empty.
        raise InputError(f"{name} has shape {array.shape}, but on this {main.kind} must be {' or '.join(forms)}")
    check_dtype(array, "mask" if kind == "mask" else "image", name)
    return with_axes(array, axes, kind == "image" and options.color == "bgr")


def as_one_array(value: Any, name: str, kind: str, options: SourceOptions) -> Any:
    """An array, a file, or nested lists of either, as one array."""
    if on_device(first_leaf(value)):
        return stacked(value, name) if isinstance(value, list | tuple) else device_array(value, name)
    if is_array(value):
        return as_array(value, name)
    if not isinstance(value, list | tuple):
        source = open_source(value, "mask" if kind == "mask" else "volume", options, name)
        return _read_whole(as_labels(source, options, name))
    if not value or isinstance(value[0], int | float | np.generic):
        return as_array(value, name)
    parts = [as_one_array(part, f"{name}[{i}]", kind, options) for i, part in enumerate(value)]
    for i, part in enumerate(parts):
        if part.shape != parts[0].shape:
            raise InputError(f"{name}[{i}] has shape {part.shape}, but must match {name}[0], {parts[0].shape}")
    return np.stack(parts)


def _read_whole(source: Source) -> Array:
    """All of a source, upright, with its axes as the file has them."""
    pixels: Any = source.read(Read(Box((0,) * len(source.size), source.size)))
    swap, down, across = ORIENTATIONS[source.orientation]
    pixels = pixels[:, ::down, ::across]
    pixels = pixels.swapaxes(1, 2) if swap else pixels
    axes = source.axis_names
    pixels = pixels if "F" in axes else pixels[0]
    return np.moveaxis(pixels, -1, axes.index("C")) if "C" in axes else np.asarray(pixels[..., 0])


def _size_hint(source: Source, main: Canvas) -> str:
    if source.upright_size == main.size[::-1] != main.size:
        return "; if only one of them has an EXIF orientation, set input.exif_orientation to false"
    return f"; its axes were read as {source.axis_names}" if source.channels > 1 else ""
