"""Reads the layout of a DLPack tensor in GPU memory."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64
from typing import Any

DEVICE_KINDS = 2, 13
"""CUDA memory, and CUDA managed memory."""
LEGACY_STREAM = 1
_KINDS = {0: "i", 1: "u", 2: "f", 6: "b"}
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


def exported(value: Any) -> dict[str, Any]:
    """The tensor as a `__cuda_array_interface__` dict, ready on the legacy stream. Keep `value` alive while in use."""
    capsule = value.__dlpack__(stream=LEGACY_STREAM)
    tensor = _DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    if tensor.code not in _KINDS or tensor.lanes != 1 or tensor.bits % 8:
        raise TypeError("NumPy has no such type; cast it to float16 or float32")
    item = tensor.bits // 8
    return {
        "data": (tensor.data + tensor.byte_offset, True),
        "shape": tensor.shape[: tensor.ndim],
        "strides": [stride * item for stride in tensor.strides[: tensor.ndim]] if tensor.strides else None,
        "typestr": f"{_KINDS[tensor.code]}{item}",
    }
