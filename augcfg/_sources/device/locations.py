"""Which devices and streams a call's inputs are on."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from augcfg._errors import InputError
from augcfg._sources.device.arrays import DeviceArray, device_array, is_cupy, is_torch, on_device
from augcfg._sources.device.dlpack import LEGACY_STREAM
from augcfg._sources.video.nv12 import NV12

_ON_HOST = frozenset((np.ndarray, str, bytes, int, float, type(None)))


class Location(NamedTuple):
    device: int | None
    """Its number; `None` if the input does not say, and `HOST` for a Torch tensor in host memory."""
    stream: int | str | None
    """Where the data is ready: a handle, the current stream of `"torch"` or `"cupy"`, or with `None` anywhere."""
    address: int = 0
    """Of an input that does not say its device, so that CUDA can be asked."""


HOST = -1


def locations_of(values: Any) -> set[Location]:
    """Of every device array and Torch tensor in a sequence of targets, through lists and `NV12`s."""
    found: set[Location] = set()
    kinds = set(map(type, values))
    for kind in kinds - _ON_HOST:
        alike: Any = values if len(kinds) == 1 else [value for value in values if type(value) is kind]
        if is_cupy(kind):
            found.update(Location(device, "cupy") for device in {array.data.device_id for array in alike})
        elif is_torch(kind):
            found.update(Location(device, "torch") for device in {t.get_device() if t.is_cuda else HOST for t in alike})
        elif issubclass(kind, list | tuple):
            found.update(*map(locations_of, alike))
        elif kind is NV12:
            found |= locations_of([plane for planes in alike for plane in (planes.y, planes.uv)])
        elif kind is DeviceArray:
            found |= locations_of([array.owner for array in alike])
        else:
            found.update(_location(value) for value in alike if on_device(value))
    return found


def _location(value: Any) -> Location:
    device = value.__dlpack_device__()[1] if hasattr(value, "__dlpack_device__") else None
    interface = getattr(value, "__cuda_array_interface__", None)
    if interface is not None:
        return Location(device, interface.get("stream"), interface["data"][0] if device is None else 0)
    # Only an export makes the legacy stream wait for the producer, so one must come before that stream is followed.
    with suppress(InputError):  # It is reported with its name when its sample is opened.
        device_array(value, "")
    return Location(device, LEGACY_STREAM)
