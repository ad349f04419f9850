"""The processor that kernels are compiled for, and the loading of their object code. Neither needs Numba."""

import os
from functools import cache
from typing import Any

from llvmlite import binding

_X86_LEVELS = {
    "x86-64": "",
    "x86-64-v2": "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3",
    "x86-64-v3": "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave",
}
"""What each adds to the one before."""
_engines: list[Any] = []
"""They own the loaded code, so they are kept for the life of the process."""

system = binding.get_process_triple


@cache
def processor() -> str:
    """A standard level, not this very model, so that an image built on one machine has kernels for another."""
    if not system().startswith("x86_64"):
        return "generic"
    has, best, named = binding.get_host_cpu_features(), "x86-64", os.environ.get("NUMBA_CPU_NAME")
    for level, needs in _X86_LEVELS.items():
        if named in (best, "generic") or not all(map(has.get, needs.split())):
            break
        best = level
    return best


def target_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(system())
    addressing = "static" if system().startswith("x86_64") else "default"
    return target.create_target_machine(processor(), opt=3, reloc=addressing, codemodel="jitdefault", jit=True)


def load(code: bytes, symbol: str) -> int:
    """Links object code into this process, and returns the address of a function in it."""
    _engines.append(engine := binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine()))
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return int(engine.get_function_address(symbol))
