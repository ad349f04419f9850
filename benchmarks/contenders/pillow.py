"""Pillow, which decodes a JPEG 2000 file whole."""

import random
from itertools import cycle

import numpy as np
import PIL
from PIL import Image

VERSION = PIL.__version__


def tile(paths):
    for path in cycle(paths):
        left, top = random.randint(0, 3072), random.randint(0, 3072)
        with Image.open(path) as picture:
            out = picture.resize((256, 256), Image.BILINEAR, (left, top, left + 1024, top + 1024))
        yield [np.asarray(out)]


CASES = {"tile": {"": tile}}
