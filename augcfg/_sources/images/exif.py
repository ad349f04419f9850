"""Reads the EXIF orientation. Pillow's reader parses every tag, and costs more than a small decode."""

import struct

ORIENTATION_TAG = 0x0112
# For each orientation: whether rows and columns swap, and the step along the stored rows and columns.
ORIENTATIONS = {
    1: (False, 1, 1),
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, -1, 1),
    7: (True, -1, -1),
    8: (True, 1, -1),
}


def orientation(exif: bytes) -> int:
    """The orientation in an EXIF block. As in viewers, a damaged block leaves the picture as stored."""
    exif = exif.removeprefix(b"Exif\0\0")
    order = "<" if exif.startswith(b"II") else ">"
    try:
        (directory,) = struct.unpack_from(order + "I", exif, 4)
        (count,) = struct.unpack_from(order + "H", exif, directory)
        for entry in range(directory + 2, directory + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", exif, entry)
            if tag == ORIENTATION_TAG:
                return int(struct.unpack_from(order + ("H" if kind == 3 else "I"), exif, entry + 8)[0])
    except struct.error:
        pass
    return 1
