"""Which files the GPU decodes. It takes only those whose pixels it gives as the CPU's decoders do."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from augcfg._backends.base import Job
from augcfg._backends.cuda.gpu import Gpu
from augcfg._backends.cuda.recording import Recorder
from augcfg._backends.running import broken_promise
from augcfg._core.pixels import Pixels
from augcfg._sources.base import Read, Source
from augcfg._sources.device import device_pixels
from augcfg._sources.device_arrays import device_array, on_device
from augcfg._sources.stills import Still

_CHANNELS = {"rgb": slice(None), "bgr": slice(None, None, -1)}


def why_on_cpu(gpu: Gpu, source: Source) -> str | None:
    """Why the GPU will not be asked to decode a file, or `None` if it will."""
    if not isinstance(source, Still) or source.is_mask or not (stored := source.plain_channels()):
        return "the GPU takes only images in whole JPEG and JPEG 2000 files of plain grey or RGB"
    if source.options.color == "gray" and stored > 1:
        return "the GPU does not make grey of colour"
    return gpu.why_no_decoder()


def with_decoded(recorder: Recorder, jobs: Sequence[Job]) -> list[Job]:
    """The jobs, with their input in place where the GPU decodes it."""
    gpu, results = recorder.gpu, list(jobs)
    wanted: dict[int, tuple[Any, Read]] = {
        i: (job.source, job.input)
        for i, job in enumerate(jobs)
        if isinstance(job.input, Read) and why_on_cpu(gpu, job.source) is None
    }
    if wanted:
        images = gpu.decode([(source.plain_file(read), read.box) for source, read in wanted.values()])
        recorder.borrowed += images
        for (i, (source, read)), image in zip(wanted.items(), images, strict=True):
            if image is not None and on_device(image):
                results[i] = replace(jobs[i], input=_pixels(gpu, image, source, read))
    return results


def _pixels(gpu: Gpu, image: Any, source: Still, read: Read) -> Pixels:
    array, expected = device_array(image, source.label), (*read.box.size, 3)
    if array.shape != expected or array.dtype != source.dtype:
        raise broken_promise(array, source, expected)
    if stream := image.__cuda_array_interface__.get("stream"):
        gpu.follow(stream)
    return device_pixels(array[None, ..., _CHANNELS.get(source.options.color, slice(source.channels))], None)
