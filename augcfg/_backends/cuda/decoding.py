"""Decodes files on the GPU, but only kinds for which it gives the same pixels as the CPU's decoders."""

from collections.abc import Iterable
from typing import Any

from augcfg._backends.cuda.gpu import Gpu
from augcfg._backends.stage_runner import check_decoded
from augcfg._compiler.job import Job
from augcfg._ir.pixels import Pixels
from augcfg._sources.base import Read, Source
from augcfg._sources.device.arrays import device_array, on_device
from augcfg._sources.device.sources import device_pixels
from augcfg._sources.images.stills import Still

_CHANNELS = {"rgb": slice(None), "bgr": slice(None, None, -1)}


def why_on_cpu(gpu: Gpu, source: Source) -> str | None:
    """Why the GPU will not be asked to decode a file, or `None` if it will."""
    if not isinstance(source, Still) or source.is_mask or not (stored := source.gpu_channels()):
        return "the GPU takes only images in whole JPEG and JPEG 2000 files of plain grey or RGB"
    if source.options.color == "gray" and stored > 1:
        return "the GPU does not make grey of colour"
    return gpu.why_no_decoder()


def decode_on_gpu(gpu: Gpu, jobs: Iterable[Job], borrowed: list[object]) -> None:
    """Decodes, in one request, the inputs that the GPU can, and sets their `pixels`. Images go into `borrowed`."""
    wanted = {
        id(job.input): (job.input, job.source, job.input.request)
        for job in jobs
        if isinstance(job.source, Still) and job.input.request and why_on_cpu(gpu, job.source) is None
    }
    if wanted:
        images = gpu.decode([(source.gpu_file(request), request.box) for _, source, request in wanted.values()])
        borrowed += images
        for (shared, source, request), image in zip(wanted.values(), images, strict=True):
            if image is not None and on_device(image):
                shared.pixels = _pixels(gpu, image, source, request)


def _pixels(gpu: Gpu, image: Any, source: Still, read: Read) -> Pixels:
    array = device_array(image, source.label)
    check_decoded(array.shape, array.dtype, source, (*read.box.size, 3))
    if stream := image.__cuda_array_interface__.get("stream"):
        gpu.follow(stream)
    return device_pixels(array[None, ..., _CHANNELS.get(source.options.color, slice(source.channels))], None)
