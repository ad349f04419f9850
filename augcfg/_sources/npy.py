"""NumPy's own files, which are arrays like any other."""

import math

import numpy as np

from augcfg._sources.arrays import open_array
from augcfg._sources.base import Kind, Source, SourceOptions
from augcfg._sources.encoded import Decoding, Encoded


def open_npy(file: Encoded, kind: Kind, options: SourceOptions) -> Source:
    """A memory map of a path, or a view of bytes."""
    with Decoding(file.label), file.open() as stream:
        first_version = np.lib.format.read_magic(stream) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
        shape, fortran, dtype = read_header(stream)
        if dtype.hasobject:
            raise file.error("holds Python objects, not pixels")
        start = stream.tell()
        if start + math.prod(shape) * dtype.itemsize > file.size:
            raise file.cut_off()
        data = file.head if file.path is None else np.memmap(stream, mode="r")
        array = np.ndarray(shape, dtype, data, start, order="F" if fortran else "C")
    return open_array(array, kind, options, file.label)
