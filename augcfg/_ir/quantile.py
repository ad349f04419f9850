"""The inverse of the normal distribution, by Wichura's algorithm AS 241 (1988).

Python runs this text and tapes compile it, so both round alike on every processor. `statistics` has the same algorithm,
but only behind a private name could a kernel call it.
"""

import math

# The coefficients of a numerator and a denominator, from the highest power down.
_MIDDLE = (
    (2509.0809287301227, 5226.495278852854),
    (33430.57558358813, 28729.085735721943),
    (67265.7709270087, 39307.89580009271),
    (45921.95393154987, 21213.794301586597),
    (13731.69376550946, 5394.196021424751),
    (1971.5909503065513, 687.1870074920579),
    (133.14166789178438, 42.31333070160091),
    (3.3871328727963665, 1.0),
)
_NEAR_TAIL = (
    (0.0007745450142783414, 1.0507500716444169e-09),
    (0.022723844989269184, 0.0005475938084995345),
    (0.2417807251774506, 0.015198666563616457),
    (1.2704582524523684, 0.14810397642748008),
    (3.6478483247632045, 0.6897673349851),
    (5.769497221460691, 1.6763848301838038),
    (4.630337846156546, 2.053191626637759),
    (1.4234371107496835, 1.0),
)
_FAR_TAIL = (
    (2.0103343992922881e-07, 2.0442631033899397e-15),
    (2.7115555687434876e-05, 1.421511758316446e-07),
    (0.0012426609473880784, 1.8463183175100548e-05),
    (0.026532189526576124, 0.0007868691311456133),
    (0.29656057182850487, 0.014875361290850615),
    (1.7848265399172913, 0.1369298809227358),
    (5.463784911164114, 0.599832206555888),
    (6.657904643501103, 1.0),
)


def standard_quantile(p: float) -> float:
    """The value that a standard normal draw is under with probability `p`, which is strictly between 0 and 1."""
    offset = p - 0.5
    if abs(offset) <= 0.425:
        x, factor, coefficients = 0.180625 - offset * offset, offset, _MIDDLE
    else:
        depth, factor = (math.sqrt(-math.log(p)), -1.0) if offset < 0 else (math.sqrt(-math.log(1.0 - p)), 1.0)
        x, coefficients = (depth - 1.6, _NEAR_TAIL) if depth <= 5.0 else (depth - 5.0, _FAR_TAIL)
    numerator = denominator = 0.0
    for above, below in coefficients:
        numerator, denominator = numerator * x + above, denominator * x + below
    return numerator * factor / denominator
