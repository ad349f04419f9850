"""A batch of device arrays, or of decoders' surfaces, as one source."""

from typing import Any, NoReturn

import numpy as np

from augcfg._ir.pixels import Pixels
from augcfg._sources.arrays.groups import ArrayGroup, column, columns, differ_only_in_size
from augcfg._sources.device.arrays import device_array, layouts, on_device
from augcfg._sources.device.sources import DeviceSource, SurfaceSource, refuse_on_host
from augcfg._sources.video.surfaces import SemiPlanar, encoding


class DeviceGroup(ArrayGroup):
    """A group of arrays in GPU memory."""

    def on_device(self) -> Pixels:
        return super().in_place()

    def in_place(self) -> NoReturn:
        refuse_on_host()


def device_group(batch: Any, first: DeviceSource) -> DeviceGroup | SurfaceSource | None:
    """The batch as a group, or `None` if its arrays differ too much. `first` is its first array, opened."""
    if isinstance(first, SurfaceSource):
        return _of_surfaces(batch, first)
    if on_device(batch):
        array = device_array(batch, "the batch")
        address = array.address + array.strides[0] * np.arange(len(array))[:, None]
        return DeviceGroup(first, batch, address, array.shape[1:], array.strides[1:])
    found = layouts(batch, first.dtype)
    if found is None or set(map(len, found.shapes)) != {len(first.axis_names)}:
        return None
    shape, strides, item = columns(found.shapes), columns(found.strides), first.dtype.itemsize
    address, strides = column(found.addresses), strides if found.unit == 1 else [each * item for each in strides]
    if not differ_only_in_size(first, shape) or (item > 1 and any(np.any(x % item) for x in (address, *strides))):
        return None
    return DeviceGroup(first, batch, address, shape, strides)


def _of_surfaces(batch: Any, first: SurfaceSource) -> SurfaceSource | None:
    if not all(isinstance(each, SemiPlanar) for each in batch) or len(set(map(encoding, batch))) > 1:
        return None
    luma = device_group([planes.y for planes in batch], first.luma)
    chroma = device_group([planes.uv for planes in batch], first.chroma)
    return SurfaceSource(luma, chroma, first.rows, first.bgr, first.description) if luma and chroma else None
