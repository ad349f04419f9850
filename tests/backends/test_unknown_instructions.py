"""An instruction that a backend has no code for is an error, never a step that does nothing or something else."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import pytest

import augcfg
from augcfg._backends import programs
from augcfg._backends.cpu.loading import link_family
from augcfg._backends.cuda.modules import Kernel
from augcfg._backends.reference import pointwise
from augcfg._ir.geometry import Move
from augcfg._ir.instructions import Instruction


@dataclass
class Square:
    pass


def test_every_instruction_has_an_opcode_of_its_own():
    assert set(programs._INSTRUCTIONS) == set(get_args(Instruction))
    assert len({opcode for opcode, _ in programs._INSTRUCTIONS.values()}) == len(get_args(Instruction))


def test_one_with_no_opcode_or_definition():
    with pytest.raises(augcfg.BackendError, match="Square"):
        programs.pack_instruction(Square(), Move.whole((2, 2)), 0)
    with pytest.raises(AssertionError, match="Square"):
        pointwise.run(np.ones((2, 2, 1)), [Square()], np.empty(0))


@pytest.mark.parametrize(
    ("backend", "load"),
    [("numpy", lambda: link_family.__wrapped__("effects", False)), ("cupy", Kernel("copy", False, False).source)],
)
def test_one_that_a_kernel_has_no_case_for(backend, load, monkeypatch):
    monkeypatch.setitem(programs._INSTRUCTIONS, Square, (len(programs._INSTRUCTIONS), lambda *_: ()))
    with pytest.raises(augcfg.BackendError, match=f"the {backend} backend does not know the instruction Square"):
        load()
