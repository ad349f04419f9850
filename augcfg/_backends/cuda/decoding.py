"""Decodes files on the GPU, but only kinds for which it gives the same pixels as the CPU's decoders."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol, cast

import numpy as np

from augcfg._backends.cuda.gpu import Gpu
from augcfg._backends.stage_runner import check_decoded
from augcfg._compiler.job import Input
from augcfg._ir.pixels import Pixels
from augcfg._sources.base import Read, Source
from augcfg._sources.device.arrays import on_device
from augcfg._sources.images.stills import Still


class Reader(Protocol):
    """A job, planned in Python or by a tape, that has a source to decode or upload."""

    @property
    def source(self) -> Source: ...

    @property
    def input(self) -> Input: ...


class Decoder:
    """For one call."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._reasons: dict[Source, str | None] = {}

    @cached_property
    def _why_none(self) -> str | None:
        return self._gpu.why_no_decoder()

    def why_on_cpu(self, source: Source) -> str | None:
        """Why the GPU will not be asked to decode a file, or `None` if it will."""
        if source not in self._reasons:
            if not isinstance(source, Still) or source.is_mask or not (stored := source.gpu_channels()):
                return "the GPU takes only images in whole JPEG files of grey or YCbCr, and JPEG 2000 of grey or RGB"
            makes_grey = source.options.color == "gray" and stored > 1
            self._reasons[source] = "the GPU does not make grey of colour" if makes_grey else self._why_none
        return self._reasons[source]

    def decode(self, readers: Sequence[Reader], owned: list[object], borrowed: list[object]) -> set[Source]:
        """Decodes, in one request, the inputs that the GPU can, and sets their `pixels`. Returns those that failed.

        The decoder frees an image in the order of its stream. So the images go into `owned`, to be dropped as soon as
        their kernels are queued, and only if that is another stream also into `borrowed`.
        """
        wanted = [(each.input, cast(Still, each.source)) for each in readers if not self.why_on_cpu(each.source)]
        if not wanted:
            return set()
        reads = cast("list[Read]", [shared.request for shared, _ in wanted])
        files = [(source.gpu_file(read), read.box) for (_, source), read in zip(wanted, reads, strict=True)]
        owned += (images := self._gpu.decode(files))
        failed, streams = set[Source](), set[Any]()
        for (shared, source), read, image in zip(wanted, reads, images, strict=True):
            if image is not None and on_device(image):
                interface = image.__cuda_array_interface__
                shared.pixels = _pixels(interface, source, read)
                streams.add(interface.get("stream"))
            else:
                self._reasons[source] = "nvImageCodec declines this file or region"
                failed.add(source)
        if [stream for stream in streams if stream and self._gpu.follow(stream)]:
            borrowed += images
        return failed


def _pixels(interface: dict[str, Any], source: Still, read: Read) -> Pixels:
    shape, dtype, address = tuple(interface["shape"]), np.dtype(interface["typestr"]), interface["data"][0]
    (top, left), (bottom, right) = read.box.low, read.box.high
    check_decoded(shape, dtype, source, (bottom - top, right - left, 3))
    item = dtype.itemsize
    down, across, between = interface.get("strides") or (3 * item * shape[1], 3 * item, item)
    if source.options.color == "bgr":
        address, between = address + 2 * between, -between
    return Pixels(address, (down, across, between), source.channels, dtype, None)
