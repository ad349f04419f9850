"""Every call to CuPy, `torch.cuda` and nvImageCodec: the only code that cannot run without a device."""

import sys
import threading
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np

from augcfg._backends.cuda.gpu import Event, Gpu
from augcfg._backends.cuda.modules import OPTIONS, THREADS, Kernel
from augcfg._core.errors import BackendError
from augcfg._core.geometry import Box
from augcfg._core.numbers import Array, DType
from augcfg._core.pixels import address_of
from augcfg._sources.dlpack import LEGACY_STREAM

_INSTALL = "pip install 'augcfg[cuda12]' or 'augcfg[cuda13]', to match the CUDA version that nvidia-smi shows"
_decoding = threading.Lock()


def open_gpu(index: int | None, for_torch: bool) -> Gpu:
    """The current stream of a device, by default the current one. They and the memory are Torch's, or else CuPy's."""
    try:
        cupy = import_module("cupy")
    except ImportError as error:
        raise BackendError(f"the cupy backend needs CuPy, which cannot be imported ({error}); {_INSTALL}") from error
    torch = sys.modules["torch"] if for_torch else None
    try:
        if not cupy.cuda.runtime.getDeviceCount():
            raise RuntimeError("no device was found")
        if torch is not None and not torch.cuda.is_available():
            raise RuntimeError("Torch in gives Torch out, and this Torch cannot use CUDA")
        return CupyGpu(cupy, torch, index)
    except RuntimeError as error:
        raise BackendError(
            f"the cupy backend has no usable GPU ({error}); it needs an NVIDIA device that CUDA_VISIBLE_DEVICES leaves "
            "visible, a driver as new as CuPy's CUDA, and a process that was not forked from one that used CUDA. "
            "Without those, use backend='numpy'"
        ) from error


class CupyGpu:
    def __init__(self, cupy: Any, torch: Any, index: int | None) -> None:
        self._cupy, self._torch, self._runtime = cupy, torch, cupy.cuda.runtime
        if index is None:
            index = self._runtime.getDevice() if torch is None else torch.cuda.current_device()
        self._index: int = index
        if torch is None:
            self._stream = cupy.cuda.get_current_stream(index)
        else:
            self._torch_stream = torch.cuda.current_stream(index)
            named = SimpleNamespace(__cuda_stream__=lambda: (0, self._torch_stream.cuda_stream))
            with self._device():
                self._stream = cupy.cuda.Stream.from_external(named)

    def _device(self) -> Any:
        return self._cupy.cuda.Device(self._index)

    def empty(self, shape: tuple[int, ...], dtype: DType) -> tuple[Any, int]:
        if (torch := self._torch) is None:
            with self._device(), self._stream:
                array = self._cupy.empty(shape, dtype)
            return array, array.data.ptr
        try:
            with torch.cuda.stream(self._torch_stream):
                tensor = torch.empty(shape, dtype=getattr(torch, dtype.name), device=self._torch_stream.device)
        except torch.cuda.OutOfMemoryError as error:
            raise MemoryError(str(error)) from None
        return tensor, tensor.data_ptr()

    def pinned(self, size: int) -> Array:
        try:
            with self._device():
                return np.frombuffer(self._cupy.cuda.alloc_pinned_memory(size), np.uint8, size)
        except self._runtime.CUDARuntimeError as error:
            raise MemoryError(f"{size} bytes of pinned host memory: {error}") from None

    def upload(self, address: int, pinned: Array) -> None:
        self._copy(address, address_of(pinned), pinned.nbytes, self._runtime.memcpyHostToDevice)

    def download(self, address: int, array: Array) -> None:
        self._copy(address_of(array), address, array.nbytes, self._runtime.memcpyDeviceToHost)
        with self._device():
            self._stream.synchronize()

    def _copy(self, target: int, source: int, size: int, kind: int) -> None:
        with self._device():
            self._runtime.memcpyAsync(target, source, size, kind, self._stream.ptr)

    def clear(self, address: int, size: int) -> None:
        with self._device():
            self._runtime.memsetAsync(address, 0, size, self._stream.ptr)

    def launch(self, kernel: Kernel, blocks: int, arguments: Sequence[int]) -> None:
        with self._device(), self._stream:
            _function(self._cupy, kernel)((blocks,), (THREADS,), tuple(map(np.int64, arguments)))

    def follow(self, stream: int | str) -> bool:
        if stream == "torch":
            return False
        handle = self._cupy.cuda.get_current_stream(self._index).ptr if stream == "cupy" else stream
        if (handle or LEGACY_STREAM) == (self._stream.ptr or LEGACY_STREAM):
            return False
        with self._device():
            event = self._cupy.cuda.Event(disable_timing=True)
            self._runtime.eventRecord(event.ptr, handle)
            self._stream.wait_event(event)
        return True

    def mark(self) -> Event:
        with self._device():
            event: Event = self._stream.record(self._cupy.cuda.Event(disable_timing=True))
        return event

    def why_no_decoder(self) -> str | None:
        with _decoding, self._device():
            decoder = _decoder(self._index)
        return decoder if isinstance(decoder, str) else None

    def decode(self, files: Sequence[tuple[bytes, Box]]) -> list[Any]:
        codec = import_module("nvidia.nvimgcodec")
        params = codec.DecodeParams(apply_exif_orientation=False, color_spec=codec.ColorSpec.SRGB, allow_any_depth=True)
        try:
            # A part does not own the bytes, so the whole streams are kept too.
            streams = [codec.CodeStream(data) for data, _ in files]
            parts = [
                stream.get_sub_code_stream(region=codec.Region(*box.low, *box.high))
                for stream, (_, box) in zip(streams, files, strict=True)
            ]
            with _decoding, self._device():
                return list(_decoder(self._index).decode(parts, params=params, cuda_stream=self._stream.ptr))
        except RuntimeError:  # Its parser refuses a file, so each is tried alone.
            return [None] if len(files) == 1 else [self.decode([file])[0] for file in files]


@cache
def _function(cupy: Any, kernel: Kernel) -> Any:
    """CuPy compiles it for each device that it runs on, and keeps that on disk."""
    try:
        return cupy.RawModule(code=kernel.source(), options=OPTIONS).get_function(kernel.symbol)
    except (RuntimeError, OSError, ImportError) as error:
        raise BackendError(f"CuPy could not compile the {kernel.name} kernel ({error}); {_INSTALL}") from error


@cache
def _decoder(index: int) -> Any:
    """A decoder that never falls back to the CPU, or why there is none."""
    try:
        codec = import_module("nvidia.nvimgcodec")
    except ImportError:
        return "nvImageCodec is not installed"
    kinds = codec.BackendKind.HW_GPU_ONLY, codec.BackendKind.GPU_ONLY, codec.BackendKind.HYBRID_CPU_GPU
    try:
        return codec.Decoder(index, backends=[codec.Backend(kind) for kind in kinds], options=":fancy_upsampling=1")
    except RuntimeError as error:
        return f"nvImageCodec could not start: {error}"
