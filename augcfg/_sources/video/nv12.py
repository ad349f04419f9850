"""NV12, the layout that hardware video decoders write."""

import operator
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np

from augcfg._errors import InputError
from augcfg._sources.arrays.host import host_array, take_frames, with_axes
from augcfg._sources.base import Kind, Read, Source, SourceOptions, Yuv
from augcfg._sources.device.arrays import DeviceArray, device_array, on_device, stacked
from augcfg._sources.device.sources import SurfaceSource
from augcfg._sources.video import yuv

ColorMatrix = Literal["bt601", "bt709", "bt2020"]
ColorRange = Literal["limited", "full"]


@dataclass(frozen=True, eq=False, repr=False)
class NV12:
    """A frame, or with a leading axis a clip, as 8-bit luma `(H, W)` and chroma `(⌈H/2⌉, ⌈W/2⌉, 2)`.

    The planes may have any strides, and are never copied.
    """

    __module__ = "augcfg"

    y: Any
    uv: Any
    _: KW_ONLY
    matrix: ColorMatrix = "bt601"
    range: ColorRange = "limited"

    def __post_init__(self) -> None:
        if self.matrix not in tuple(yuv.MATRICES):
            raise InputError(f"NV12 matrix is {self.matrix!r}; it must be 'bt601', 'bt709' or 'bt2020'")
        if self.range not in ("limited", "full"):
            raise InputError(f"NV12 range is {self.range!r}; it must be 'limited' or 'full'")
        shape, chroma = (tuple(_as_bytes(plane, name).shape) for plane, name in ((self.y, "y"), (self.uv, "uv")))
        if len(shape) not in (2, 3) or 0 in shape:
            raise InputError(f"NV12 y has shape {shape}; it must be (H, W), or (F, H, W) for a clip, and not empty")
        expected = (*shape[:-2], (shape[-2] + 1) // 2, (shape[-1] + 1) // 2, 2)
        if chroma != expected:
            raise InputError(f"NV12 uv has shape {chroma}, but y of shape {shape} needs {expected}")

    def __repr__(self) -> str:
        return f"NV12(shape={tuple(_as_bytes(self.y, 'y').shape)}, matrix={self.matrix!r}, range={self.range!r})"

    @classmethod
    def from_buffer(
        cls,
        data: Any,
        width: int,
        height: int,
        pitch: int | None = None,
        surface_height: int | None = None,
        *,
        matrix: ColorMatrix = "bt601",
        range: ColorRange = "limited",
    ) -> "NV12":
        """Views of a decoder's surface: `surface_height` rows of luma and then the chroma, `pitch` bytes a row.

        `data` is flat or `(rows, pitch)`. With one more leading axis it is a clip.
        """
        width, height = _extent(width, "width", 1), _extent(height, "height", 1)
        luma_rows = height if surface_height is None else _extent(surface_height, "surface_height", height)
        chroma_rows, chroma_bytes = (height + 1) // 2, width + width % 2
        data = device_array(data, "NV12 data") if on_device(data) else data
        data = _as_bytes(data if hasattr(data, "__dlpack__") or on_device(data) else _buffer_array(data), "data")
        shape = tuple(data.shape)
        if not 1 <= len(shape) <= 3:
            raise InputError(f"NV12 data has shape {shape}; it must be flat or (rows, pitch) for each frame")
        is_row = shape[-1] == pitch or shape[-1] < width * height + chroma_bytes
        in_rows = len(shape) == 3 or (len(shape) == 2 and is_row)
        if in_rows and shape[-1] >= chroma_bytes and pitch in (None, shape[-1]):
            if shape[-2] < luma_rows + chroma_rows:
                raise InputError(f"NV12 data has {shape[-2]} rows, but {luma_rows + chroma_rows} are needed")
            y, uv = data[..., :height, :width], data[..., luma_rows : luma_rows + chroma_rows, :chroma_bytes]
        else:
            data = _flat(data) if in_rows else data
            pitch = width if pitch is None else _extent(pitch, "pitch", width)
            chroma_pitch = max(pitch, chroma_bytes)  # Packed at an odd width, a row of chroma is a byte longer.
            needed = pitch * luma_rows + chroma_pitch * (chroma_rows - 1) + chroma_bytes
            if data.shape[-1] < needed:
                raise InputError(
                    f"NV12 data has {data.shape[-1]} bytes, but a frame of width {width}, height {height}, "
                    f"pitch {pitch} and surface_height {luma_rows} needs {needed}"
                )
            y = _rows(data, height, width, pitch)
            uv = _rows(data[..., pitch * luma_rows :], chroma_rows, chroma_bytes, chroma_pitch)
        return cls(y, _rows(uv, chroma_bytes // 2, 2, 2), matrix=matrix, range=range)


def _as_bytes(plane: Any, name: str) -> Any:
    """The plane as an array, checked to be `uint8` without touching its memory, which may be on a GPU."""
    if on_device(plane):
        plane = device_array(plane, f"NV12 {name}")
    elif not hasattr(plane, "shape") and hasattr(plane, "__dlpack__"):
        plane = host_array(plane, f"NV12 {name}")
    dtype = getattr(plane, "dtype", None)
    if dtype != np.uint8 and not str(dtype).endswith(".uint8"):
        found = type(plane).__name__ if dtype is None else dtype
        raise InputError(f"NV12 {name} must be an array of uint8, not {found}")
    return plane


def _buffer_array(data: Any) -> Any:
    try:
        return np.frombuffer(data, np.uint8)
    except (TypeError, ValueError, BufferError) as error:
        raise InputError(f"NV12 data must be bytes or an array of uint8: {error}") from error


def _extent(value: Any, name: str, least: int) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise InputError(f"NV12 {name} is {value!r}; it must be a whole number, at least {least}")
    return operator.index(value)


def _flat(rows: Any) -> Any:
    return rows.joined_rows("NV12 data") if type(rows) is DeviceArray else rows.reshape(*rows.shape[:-2], -1)


def _rows(flat: Any, count: int, length: int, pitch: int) -> Any:
    """A view of the last axis as `count` rows of `length` bytes, which start `pitch` bytes apart."""
    if type(flat) is DeviceArray:
        return flat.in_rows(count, length, pitch)
    if flat.shape[-1] >= count * pitch:
        return flat[..., : count * pitch].reshape(*flat.shape[:-1], count, pitch)[..., :length]
    # The last row lacks its padding, which no reshape can express.
    windows = np.lib.stride_tricks.sliding_window_view(host_array(flat, "NV12 data"), length, axis=-1)
    return windows[..., ::pitch, :][..., :count, :]


def as_clip(frames: Sequence[Any], name: str) -> NV12:
    """Frames on the GPU as one clip, which copies nothing."""
    first = frames[0]
    for i, frame in enumerate(frames):
        if not isinstance(frame, NV12) or (frame.matrix, frame.range) != (first.matrix, first.range):
            raise InputError(f"{name}[{i}] must be NV12 of the same matrix and range as {name}[0], which is on the GPU")
    if len(_as_bytes(first.y, "y").shape) == 3:
        raise InputError(f"{name}[0] is an NV12 clip, but a list of frames must hold single frames")
    y, uv = stacked([frame.y for frame in frames], name), stacked([frame.uv for frame in frames], name)
    return NV12(y, uv, matrix=first.matrix, range=first.range)


def open_nv12(planes: NV12, kind: Kind, options: SourceOptions, name: str) -> Source:
    is_on_device = on_device(planes.y)
    if is_on_device != on_device(planes.uv):
        raise InputError(f"{name} has one NV12 plane on the GPU and one on the host; put both in one place")
    y, uv = ((device_array if is_on_device else host_array)(plane, name) for plane in (planes.y, planes.uv))
    if kind == "image" and y.ndim == 3:
        raise InputError(f"{name} is an NV12 clip of {len(y)} frames; pass it as video")
    if kind == "video" and y.ndim == 2:
        raise InputError(f"{name} is a single NV12 frame; pass it as image, or in a list of frames")
    rows = yuv.conversion_rows(yuv.MATRICES[planes.matrix], planes.range == "full", options.color)
    frame, label = "F" if y.ndim == 3 else "", f"NV12, {planes.matrix}, {planes.range} range"
    source = SurfaceSource if is_on_device else NV12Source
    return source(with_axes(y, frame + "HW"), with_axes(uv, frame + "HWC"), rows, options.color == "bgr", label)


class NV12Source(yuv.Planes):
    """NV12 in host memory."""

    def read(self, request: Read) -> Yuv:
        y, uv = self.luma.pixels, self.chroma.pixels
        part = yuv.window(y[..., 0], uv[..., 0], uv[..., 1], request.box, self.rows)
        if request.frames is not None:
            part.y, part.u, part.v = (take_frames(plane, request.frames) for plane in (part.y, part.u, part.v))
        return part
