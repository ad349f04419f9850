"""The adaptations that no kernel does, as `Host` functions.

Each takes a frame that has the reference's channels after its own, and overwrites its own. A value that is not finite
counts as its channel's mean, and changes no others.
"""

import numpy as np

from augcfg._ir.dtypes import FLOAT32, FLOAT64, limits
from augcfg._ir.numbers import Array

_MOST_IN_FLOAT32 = 1e12
"""The sum of many squares of this is still finite."""


@np.errstate(all="ignore")
def swap_low_amplitudes(frame: Array, cycles: int, low: float, high: float) -> Array:
    """Down the columns, the few frequencies that change are one matrix product. Only those get an FFT across."""
    (own, reference), (height, width) = np.split(planes := _planes(frame), 2), frame.shape[-3:-1]
    down, across = np.arange(cycles + 1), np.arange(width)
    waves = np.exp(2j * np.pi / height * np.arange(height))[np.outer(down, np.arange(height)) % height]
    basis = np.concatenate([waves.real, -waves.imag]).astype(planes.dtype)
    real, imaginary = np.split(basis @ planes, 2, -2)
    spectrum, theirs = np.split(np.fft.fft(real + 1j * imaginary), 2)
    change, kept = np.zeros_like(spectrum), np.minimum(across, width - across) <= cycles
    spectrum, theirs = spectrum[..., kept], theirs[..., kept]
    phase = np.divide(spectrum, size := abs(spectrum), out=np.ones_like(spectrum), where=size > 0)
    change[..., kept] = abs(theirs) * phase - spectrum
    change = np.fft.ifft(change)
    # Each frequency stands for its negative too, unless that is itself.
    weights = np.tile(np.where(2 * down % height, 2, 1) / height, 2).astype(planes.dtype)
    own += np.matmul(basis.T * weights, np.concatenate([change.real, change.imag], -2), out=reference)
    return _written(frame, _clipped(own, low, high), low, high)


@np.errstate(all="ignore")
def turn_principal_axes(frame: Array, amount: float, low: float, high: float) -> Array:
    planes = _planes(frame).reshape(frame.shape[-1], -1)
    planes -= (means := planes.mean(1, keepdims=True))
    (own, reference), (mean, goal) = np.split(planes, 2), np.split(means, 2)
    axes, theirs = (_principal_axes(each) for each in (own, reference))
    theirs *= np.where((axes * theirs).sum(0) < 0, -1, 1)  # An axis has no sign, so the smaller turn is taken.
    turned = np.matmul((theirs @ axes.T).astype(planes.dtype), own, out=reference)
    turned += goal
    own += mean
    own += (_clipped(turned, low, high) - own) * amount
    return _written(frame, _clipped(own, low, high).reshape(-1, *frame.shape[:-1]), low, high)


def _principal_axes(centred: Array) -> Array:
    return np.linalg.eigh(np.nan_to_num((centred @ centred.T).astype(FLOAT64), posinf=0, neginf=0)).eigenvectors


def _planes(frame: Array) -> Array:
    """A copy in floats, with the channels first."""
    is_float = frame.dtype.kind == "f"
    is_tame = not is_float or -_MOST_IN_FLOAT32 < float(frame.min()) <= float(frame.max()) < _MOST_IN_FLOAT32
    is_wide = frame.dtype.itemsize > (4 if is_float else 2) or not is_tame
    planes = np.moveaxis(frame, -1, 0).astype(FLOAT64 if is_wide else FLOAT32, order="C")
    for plane in () if is_tame else planes:
        finite = np.isfinite(plane)
        plane[~finite] = plane.sum(where=finite) / max(np.count_nonzero(finite), 1)
    return planes


def _clipped(planes: Array, low: float, high: float) -> Array:
    return np.asarray(np.clip(planes, low, high, out=planes))


def _written(frame: Array, planes: Array, low: float, high: float) -> Array:
    for channel, plane in enumerate(planes):
        old = frame[..., channel]
        if frame.dtype.kind == "f":
            old[...] = np.where(np.isfinite(old), _clipped(plane, *limits(frame.dtype)), np.clip(old, low, high))
        else:
            old[...] = np.rint(plane, out=plane)
    return frame
