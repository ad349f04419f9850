"""NVRTC compiles every kernel, and every instruction, core and distortion has its CUDA code."""

import re
from typing import get_args

import pytest

from augcfg._backends import programs, tables
from augcfg._backends.cuda.modules import OPTIONS, PARTS, Kernel, every_kernel
from augcfg._backends.stage_runner import KERNELS
from augcfg._ir.instructions import Instruction
from augcfg._ir.stages import Core
from tests.backends.cuda import nvrtc
from tests.backends.cuda.host_gpu import require


@pytest.mark.nvrtc
@pytest.mark.parametrize("kernel", every_kernel(), ids=nvrtc.label)
def test_nvrtc_compiles_it_without_a_warning(kernel):
    require(nvrtc.library(), "NVRTC: pip install 'augcfg[test-cuda]'")
    assert "#include" not in kernel.source()
    cubin, log = nvrtc.compile_to_cubin(kernel.source(), [*OPTIONS, *nvrtc.ADDED_BY_CUPY])
    assert log == ""
    assert kernel.symbol.encode() in cubin


def cases(name):
    return set(re.findall(r"case (\w+):", Kernel.choose(name, False, False).source()))


def test_every_instruction_has_a_case():
    opcodes = {name for name in vars(programs) if name.startswith("OP_")}
    assert len(opcodes) == len(get_args(Instruction))
    assert opcodes <= cases("copy")


def test_every_core_has_a_kernel():
    assert {KERNELS[core] for core in get_args(Core)} <= set(PARTS)


def test_every_distortion_that_is_packed_has_a_case():
    packed = {name for name in tables._distortion.__code__.co_names if name.isupper()}
    assert len(packed) >= 4
    assert packed <= cases("warp") & cases("pick")
