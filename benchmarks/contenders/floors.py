"""What no engine can avoid: entropy decoding, or moving the bytes that are read and written."""

import random
from functools import partial
from itertools import count, cycle

import numpy as np

from augcfg._ir.geometry import Box
from augcfg._sources import Read, SourceOptions, open_source

VERSION = ""


def decoding(files, window, reduction):
    for file in cycle(files):
        source = open_source(file, "image", SourceOptions(), "image")
        limits = source.reduced_size(reduction)
        size = window(limits)
        low = tuple(random.randint(0, limit - extent) for limit, extent in zip(limits, size, strict=True))
        source.read(Read(Box(low, (low[0] + size[0], low[1] + size[1])), None, reduction))
        yield [None]


def random_window(limits):
    """With the distribution of `random_resized_crop`."""
    while True:
        area, ratio = limits[0] * limits[1] * random.uniform(0.08, 1), (4 / 3) ** random.uniform(-1, 1)
        size = round((area / ratio) ** 0.5), round((area * ratio) ** 0.5)
        if size[0] <= limits[0] and size[1] <= limits[1]:
            return size


def moving(read, written, samples, _):
    """One pass over so many bytes a sample of each."""
    source, target = np.ones(read * samples // 8, np.int64), np.ones(written * samples, np.uint8)
    for index in count():
        source.max(), target.fill(index % 256)
        yield [None] * samples


TINY = partial(moving, 28 * 28 * 3, 28 * 28 * 12, 256)
CASES = {
    "classify": {"entropy decoding": partial(decoding, window=random_window, reduction=8)},
    "tile": {"entropy decoding": partial(decoding, window=lambda _: (256, 256), reduction=4)},
    "segment": {"bytes moved": partial(moving, 700 * 700 * 4, 512 * 512 * 13, 1)},
    "clip": {"bytes moved": partial(moving, 224 * 224 * 3 // 2, 224 * 224 * 12, 16)},
    "tiny": {"bytes moved": TINY},
    "tiny batch": {"bytes moved": TINY},
}
