"""Every call to nvImageCodec. The device must be the current one."""

import threading
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

from augcfg._ir.geometry import Box

_lock = threading.Lock()


def why_no_decoder(device: int) -> str | None:
    with _lock:
        decoder = _decoder(device)
    return decoder if isinstance(decoder, str) else None


def decode(files: Sequence[tuple[bytes, Box]], device: int, stream: int) -> list[Any]:
    codec = import_module("nvidia.nvimgcodec")
    params = codec.DecodeParams(apply_exif_orientation=False, color_spec=codec.ColorSpec.SRGB, allow_any_depth=True)
    try:
        # A sub-stream does not own its bytes, so the whole code streams are kept alive too.
        wholes = [codec.CodeStream(data) for data, _ in files]
        parts = [
            whole.get_sub_code_stream(region=codec.Region(*box.low, *box.high))
            for whole, (_, box) in zip(wholes, files, strict=True)
        ]
        with _lock:
            images = list(_decoder(device).decode(parts, params=params, cuda_stream=stream))
    except RuntimeError:
        images = []
    if len(images) == len(files):
        return images
    # nvImageCodec refused a file, or skipped one that is over its size limit, so each is tried alone.
    return [None] if len(files) == 1 else [decode([file], device, stream)[0] for file in files]


@cache
def _decoder(device: int) -> Any:
    """A decoder that never falls back to the CPU, or why there is none."""
    try:
        codec = import_module("nvidia.nvimgcodec")
    except ImportError:
        return "nvImageCodec is not installed"
    if not hasattr(codec.CodeStream, "get_sub_code_stream"):
        return f"nvImageCodec {codec.__version__} is too old; upgrade it"
    kinds = codec.BackendKind.HW_GPU_ONLY, codec.BackendKind.GPU_ONLY, codec.BackendKind.HYBRID_CPU_GPU
    try:
        return codec.Decoder(device, backends=[codec.Backend(kind) for kind in kinds], options=":fancy_upsampling=1")
    except RuntimeError as error:
        return f"nvImageCodec could not start: {error}"
