"""NVRTC, called directly, which needs no driver. As a script, it prints what each kernel needs of an H100."""

import ctypes
import re
from functools import cache
from importlib import metadata

from augcfg._backends.cuda.modules import OPTIONS, every_kernel

ADDED_BY_CUPY = "-ftz=true", "--device-as-default-execution-space", "-arch=sm_90"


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


def label(kernel):
    return kernel.name + "-wide" * kernel.wide + "-many" * kernel.many


if __name__ == "__main__":
    for kernel in every_kernel():
        _, log = compile_to_cubin(kernel.source(), [*OPTIONS, *ADDED_BY_CUPY, "--ptxas-options=-v"])
        registers, spilled = (
            sum(map(int, re.findall(rf"(\d+) {n}", log))) for n in ("registers", "bytes spill stores")
        )
        print(f"{label(kernel):<20}{registers:>4} registers, {spilled} bytes spilled")
