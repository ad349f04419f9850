"""`.npy` files, which are opened by the same rules as arrays."""

import math

import numpy as np

from augcfg._ir.numbers import Array
from augcfg._sources.arrays.host import open_array, take_frames
from augcfg._sources.arrays.raw_files import read_part
from augcfg._sources.base import Kind, Read, Source, SourceOptions
from augcfg._sources.encoded import Decoding, Encoded


def open_npy(file: Encoded, kind: Kind, options: SourceOptions) -> Source:
    """Of a path, only the region needed is read. Bytes are viewed without a copy."""
    with Decoding(file.label), file.open() as stream:
        first_version = np.lib.format.read_magic(stream) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
        shape, fortran, dtype = read_header(stream)
        if dtype.hasobject:
            raise file.error("holds Python objects, not pixels")
        start = stream.tell()
        if start + math.prod(shape) * dtype.itemsize > file.size:
            raise file.cut_off()
        if file.path is None:
            array = np.ndarray(shape, dtype, file.head, start, order="F" if fortran else "C")
        else:
            array = np.broadcast_to(np.zeros((), dtype), shape)
    source = open_array(array, kind, options, file.label)
    return source if file.path is None else NpyFile(file, start, fortran, array, source)


class NpyFile(Source):
    """A `.npy` file on disk, whose data begins at byte `start`."""

    description, follows_layout = ".npy file", True

    def __init__(self, file: Encoded, start: int, fortran: bool, blank: Array, like: Source) -> None:
        """`blank` is a placeholder of the stored shape and type, and `like` is that array as a source."""
        self.file, self._start, self._fortran, self._blank = file, start, fortran, blank
        self.size, self.channels, self.dtype, self.frames = like.size, like.channels, like.dtype, like.frames
        self.axis_names, self.bgr = like.axis_names, like.bgr

    def read(self, request: Read) -> Array:
        if request.frames is None:
            return self._read_frames(request, 0, self.frames or 1)
        first, end = min(request.frames), max(request.frames) + 1
        if self._fortran or end - first <= len(request.frames):  # In Fortran order the frames are interleaved.
            return take_frames(self._read_frames(request, first, end), [frame - first for frame in request.frames])
        return np.concatenate([self._read_frames(request, frame, frame + 1) for frame in request.frames])

    def _read_frames(self, request: Read, first: int, end: int) -> Array:
        names = "F" + "DHW"[-len(self.size) :] + "C"
        slices = map(slice, (first, *request.box.low, 0), (end, *request.box.high, self.channels))
        part, step = dict(zip(names, slices, strict=True)), -1 if self._fortran else 1
        stored, shape = self.axis_names[::step], self._blank.shape[::step]
        with Decoding(self.file.label):
            pixels = read_part(self.file, self._start, shape, self._blank.dtype, [part[name] for name in stored])
        pixels = pixels.transpose([stored.index(name) for name in names if name in stored])
        return np.expand_dims(pixels, [axis for axis, name in enumerate(names) if name not in stored])
