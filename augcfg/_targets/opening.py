"""Opens the pixel targets other than the main one: masks, instance masks, heatmaps and extra images."""

from dataclasses import replace
from typing import Any

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas, in_words
from augcfg._ir.dtypes import cast
from augcfg._ir.geometry import Box
from augcfg._ir.numbers import Array, Nums, concrete
from augcfg._sources import Read, Scan, Source, SourceOptions, is_nibabel_image, is_undecoded, open_source
from augcfg._sources.arrays.host import check_dtype, is_array, with_axes
from augcfg._sources.arrays.lazy import LazyArray, Sliceable, is_lazy
from augcfg._sources.arrays.npy import NPY, npy_array
from augcfg._sources.bands import Bands, BandSet
from augcfg._sources.device.arrays import device_array, first_leaf, on_device, stacked
from augcfg._sources.encoded import Encoded, FileLike
from augcfg._sources.formats import is_nifti
from augcfg._sources.images.color_masks import as_labels
from augcfg._sources.images.exif import ORIENTATIONS
from augcfg._sources.scans.channels import open_channels
from augcfg._sources.scans.grids import Grid, difference
from augcfg._sources.scans.scan import on_grid_of
from augcfg._targets.arrays import as_array
from augcfg._targets.rescaling import strided_size

MOST_COLOUR_CHANNELS = 4


def open_on_main(
    value: Any, name: str, kind: str, main: Canvas, options: SourceOptions, stretch: bool = False, stride: int = 1
) -> Source:
    """Opens a mask, heatmap or image, and checks that it has the frames and the size of the main target.

    With `stretch` it may have any size, and with a `stride` also the size that that gives.
    """
    source = as_labels(_open(value, name, kind, main, options), options, name)
    size = source.upright_size
    if source.spacing is not None:
        _check_grid(source, name, main, same_voxels=not stretch and (stride == 1 or size == main.size))
    if size == main.size and source.frames == main.frames:
        return source
    if (
        source.frames != main.frames
        or 0 in (*size, *main.size)
        or not (stretch or size == strided_size(main.size, stride))
    ):
        strided = f", or {in_words(strided_size(main.size, stride))} at its stride" if stride > 1 else ""
        raise InputError(
            f"{name} is {in_words(size, source.frames)}, but must match the {main.kind}, which is "
            f"{in_words(main.size, main.frames)}{strided}" + _size_hint(source, main, name)
        )
    if source.follows_layout and source.channels > MOST_COLOUR_CHANNELS:
        _warn_of_layout(source, name, main, options)
    return source


def compare_nodata(source: Source, name: str, given: float | str | None, setting: str, options: SourceOptions) -> None:
    """For a file that states a value for missing pixels. The config's is compared as the file's type holds it."""
    is_bands = isinstance(source, BandSet)
    for i, file in enumerate(source.bands if isinstance(source, BandSet) else [source]):
        if (stated := file.stated_nodata) is None:
            continue
        dtype = file.dtype if file.dtype.kind == "f" else source.dtype  # A narrower integer would saturate the value.
        held = None if given is None else cast(np.array(float(given)), dtype)
        if held is None or not np.array_equal(held, cast(np.array(stated), file.dtype), equal_nan=True):
            own = "is not set" if given is None else f"is {given}"
            options.warn(
                f"nodata of {name}",
                f"the file given as {f'band {i} of ' * is_bands}{name} marks missing pixels with {stated}, but "
                f"{setting} {own}, so steps blend and change them like any others; set it to {stated}"
                + ", and have all the bands mark them alike"
                * is_bands,
            )
        elif not is_bands:
            source.keep_nodata()


def _open(value: Any, name: str, kind: str, main: Canvas, options: SourceOptions) -> Source:
    flat, is_list = len(main.size) == 2, isinstance(value, list | tuple)
    if isinstance(value, Bands) and not (flat and main.frames is None and kind == "image"):
        raise InputError(f"{name} is Bands, which only a still target of the kind image takes; stack its arrays")
    if options.layout == "CFHW" and is_list:
        options = replace(options, layout="CHW")  # A list holds frames, whatever the layout.
    if flat and main.frames is None and 0 not in main.size and not is_list:
        return open_source(value, "mask" if kind == "mask" else "image", options, name)
    if isinstance(value, Scan):
        return on_grid_of(value, _open(value.data, name, kind, main, replace(options, spacing_is_given=True)), name)
    if is_lazy(value):
        return _with_axes(Sliceable(value, name), name, kind, main, options)
    if isinstance(value, FileLike) and (file := Encoded(value, name)).head.startswith(NPY):
        return _with_axes(npy_array(file), file.label, kind, main, options)
    if not flat and is_list and value and main.frames is None and _is_scan(value[0], f"{name}[0]"):
        return open_channels(value, lambda each, label: _open(each, label, kind, main, options), name)
    if not flat and _is_scan(value, name):
        return open_source(value, "mask" if kind == "mask" else "volume", options, name)
    if kind == "mask" or is_array(value) or main.frames is None:
        return _with_axes(as_one_array(value, name, kind, options), name, kind, main, options)
    return open_source(value, "video" if flat else "volume", options, name)


def _is_scan(value: Any, name: str) -> bool:
    if isinstance(value, FileLike):
        return is_nifti(Encoded(value, name))
    if is_undecoded(value):
        return _is_scan(value["bytes"] or value["path"], name)
    return isinstance(value, Scan) or is_nibabel_image(value)


def _check_grid(source: Source, name: str, main: Canvas, same_voxels: bool) -> None:
    if len(source.size) != len(main.size):
        raise InputError(f"{name} is a scan of {in_words(source.size)}, so it needs a volume, not this {main.kind}")
    if found := difference(Grid.of(source), Grid.of_canvas(main), same_voxels):
        covers = same_voxels and not difference(Grid.of(source), Grid.of_canvas(main), False)
        stretch = f"set targets.{name}.stretch to true, " * (covers and source.size != main.size)
        raise InputError(
            f"{name} is on another grid: it has {found[0]}, but the {main.kind} has {found[1]}; {stretch}resample it "
            f"onto the {main.kind}'s grid, or if only its header is wrong, pass it as a plain array"
        )


def _warn_of_layout(source: Source, name: str, main: Canvas, options: SourceOptions) -> None:
    """An array of any size is taken, so one with its channels at the wrong end would go unnoticed."""
    channels_last = source.axis_names.endswith("C")
    otherwise = (*source.size[1:], source.channels) if channels_last else (source.channels, *source.size[:-1])
    if _in_proportion(otherwise, main.size) and not _in_proportion(source.size, main.size):
        options.warn(
            f"layout of {name}",
            f"{name} was read as {source.axis_names}, so it is {in_words(source.size)} with {source.channels} "
            f"channels, and stretched out of shape; if its channels come {'first' if channels_last else 'last'}, move "
            "them to where input.layout has them, or for invert output.layout",
        )


def _in_proportion(size: Nums, main: Nums) -> bool:
    """Whether one factor gives every extent, to within a pixel."""
    pairs = list(zip(concrete(size), concrete(main), strict=True))
    return bool(max((own - 1) / whole for own, whole in pairs) < min((own + 1) / whole for own, whole in pairs))


def _with_axes(array: Array | LazyArray, name: str, kind: str, main: Canvas, options: SourceOptions) -> Source:
    """The array's axes are the main target's, with or without channels."""
    frame, spatial = "" if main.frames is None else "F", "DHW"[-len(main.size) :]
    full = {"HWC": f"{frame}{spatial}C", "CHW": f"{frame}C{spatial}", "CFHW": f"C{frame}{spatial}"}[options.layout]
    forms = frame + spatial, full
    axes = next((axes for axes in forms if len(axes) == array.ndim), None)
    if axes is None or not (array.size or 0 in main.size):  # `invert` is given empty ones if the result was empty.
        raise InputError(f"{name} has shape {array.shape}, but on this {main.kind} must be {' or '.join(forms)}")
    check_dtype(array, "mask" if kind == "mask" else "image", name)
    return with_axes(array, axes, kind == "image" and options.color == "bgr")


def as_one_array(value: Any, name: str, kind: str, options: SourceOptions) -> Any:
    """An array, a file, or nested lists of either, as one array."""
    if isinstance(value, Scan):
        raise _scan_in_stack(name)
    if on_device(first_leaf(value)):
        return stacked(value, name) if isinstance(value, list | tuple) else device_array(value, name)
    if is_lazy(value):
        lazy = Sliceable(value, name)
        return lazy.read([slice(0, extent) for extent in lazy.shape])
    if is_array(value):
        return as_array(value, name)
    if not isinstance(value, list | tuple):
        source = open_source(value, "mask" if kind == "mask" else "volume", options, name)
        if source.spacing is not None and len(source.size) == 3:
            raise _scan_in_stack(name)
        return _read_whole(as_labels(source, options, name))
    if not value or isinstance(value[0], int | float | np.generic):
        return as_array(value, name)
    parts = [as_one_array(part, f"{name}[{i}]", kind, options) for i, part in enumerate(value)]
    for i, part in enumerate(parts):
        if part.shape != parts[0].shape:
            raise InputError(f"{name}[{i}] has shape {part.shape}, but must match {name}[0], {parts[0].shape}")
    return np.stack(parts)


def _scan_in_stack(name: str) -> InputError:
    return InputError(
        f"{name} is a scan, but its grid would go unchecked among instances, frames or slices; pass its array, or pass "
        "it as a volume's mask, where a list of scans gives channels"
    )


def _read_whole(source: Source) -> Array:
    """All of a source, upright, with its axes as the file has them."""
    pixels: Any = source.read(Read(Box((0,) * len(source.size), source.size)))
    swap, down, across = ORIENTATIONS[source.orientation]
    pixels = pixels[:, ::down, ::across]
    pixels = pixels.swapaxes(1, 2) if swap else pixels
    axes = source.axis_names
    pixels = pixels if "F" in axes else pixels[0]
    return np.moveaxis(pixels, -1, axes.index("C")) if "C" in axes else np.asarray(pixels[..., 0])


def _size_hint(source: Source, main: Canvas, name: str) -> str:
    if source.upright_size == main.size[::-1] != main.size:
        if len(main.size) == 3:
            return "; nibabel's arrays are x, y, z, so pass the transpose or the path"
        return "; if only one of them has an EXIF orientation, set input.exif_orientation to false"
    if source.frames == main.frames and all(main.size) and _in_proportion(source.upright_size, main.size):
        return f"; if it covers the same area, set targets.{name}.stretch to true"
    return f"; its axes were read as {source.axis_names}" if source.channels > 1 else ""
