"""NVRTC, called directly, which needs no driver."""

import ctypes
from functools import cache
from importlib import metadata


@cache
def library():
    """That of the `nvidia-cuda-nvrtc` package, or `None`."""
    try:
        files = {file.name.split(".")[0]: file.locate() for file in metadata.files("nvidia-cuda-nvrtc")}
    except metadata.PackageNotFoundError:
        return None
    ctypes.CDLL(files["libnvrtc-builtins"], ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(files["libnvrtc"])


def compile_to_cubin(source, options):
    """The machine code, which is empty if compilation failed, and the log."""
    nvrtc, program = library(), ctypes.c_void_p()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None) == 0

    def result(what):
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
        return buffer.raw

    encoded = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    failed = nvrtc.nvrtcCompileProgram(program, len(options), encoded)
    cubin, log = b"" if failed else result("CUBIN"), result("ProgramLog").rstrip(b"\0").decode()
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return cubin, log
