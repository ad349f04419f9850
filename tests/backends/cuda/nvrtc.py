"""NVRTC, called directly, which needs no driver. As a script, it prints what each kernel needs of an H100."""

import ctypes
import re
import subprocess
import tempfile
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


@cache
def compile_for_h100(kernel):
    """The machine code, with the lines that it comes from, and the assembler's report."""
    return compile_to_cubin(kernel.source(), [*OPTIONS, *ADDED_BY_CUPY, "-lineinfo", "--ptxas-options=-v"])


def needs(kernel):
    """Its registers, and the bytes that it spills."""
    _, log = compile_for_h100(kernel)
    return [sum(map(int, re.findall(rf"(\d+) {what}", log))) for what in ("registers", "bytes spill stores")]


@cache
def disassembler():
    """That of the `nvidia-cuda-nvdisasm` package, or `None`."""
    try:
        return next(file.locate() for file in metadata.files("nvidia-cuda-nvdisasm") if file.name == "nvdisasm")
    except metadata.PackageNotFoundError:
        return None


def disassemble(cubin, *options):
    with tempfile.NamedTemporaryFile() as file:
        file.write(cubin)
        file.flush()
        return subprocess.check_output([disassembler(), *options, file.name], text=True)


def label(kernel):
    switches = "wide", "many", "rgb", "plain", "effects"
    return "-".join([kernel.name, *(switch for switch in switches if getattr(kernel, switch))])


if __name__ == "__main__":
    for kernel in every_kernel():
        print("{:<20}{:>4} registers, {} bytes spilled".format(label(kernel), *needs(kernel)))
