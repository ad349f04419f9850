"""Compiles a kernel to object code. Only this needs Numba, so a process that finds its kernels never imports it."""

import importlib
from types import FunctionType

import numpy as np
from llvmlite import binding

from augcfg._garbage import collection_paused
from augcfg._jit.machine import system, target_machine
from augcfg._jit.names import KernelName


def build(name: KernelName) -> bytes:
    with collection_paused(all_survive=False):  # One collection afterwards is cheaper than many meanwhile.
        return _assemble(_lower(name), name.symbol)


def _lower(name: KernelName) -> list[str]:
    from augcfg._jit.numba_internals import c_function

    module, _, function = name.entry.rpartition(".")
    entry = getattr(importlib.import_module(module), function)
    bound = {"kernel": importlib.import_module(name.module).kernel, "real": np.float64 if name.wide else np.float32}
    return c_function(FunctionType(entry.__code__, entry.__globals__ | bound), name.symbol)


def _assemble(texts: list[str], symbol: str) -> bytes:
    machine, context = target_machine(), binding.create_context()
    module, *callees = (binding.parse_assembly(text, context) for text in texts)
    for each in module, *callees:
        each.triple, each.data_layout = system(), str(machine.target_data)
    for callee in callees:
        module.link_in(callee)
    for value in *module.functions, *module.global_variables:
        if not value.is_declaration and value.name != symbol:
            value.linkage = "linkonce_odr"  # With `internal`, LLVM inlines more, for no gain and half again the time.
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=2)  # 3 takes longer, and its code is no faster.
    options.loop_vectorization, options.slp_vectorization = True, False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))
