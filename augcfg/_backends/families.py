"""The families of instructions that are compiled apart, so that a pipeline without them starts sooner."""

from collections.abc import Iterable

from augcfg._backends import programs, tables
from augcfg._ir.instructions import Instruction
from augcfg._ir.numbers import concrete

RARE, EFFECTS = FAMILIES = "rare_instructions", "effects"
"""Each is a module in `cpu/pointwise/`. A GPU's kernels all have the first."""
_PROGRAM_AT, _PROGRAM_END = (list(tables.HEADER.fields or ()).index(name) for name in ("program_at", "program_end"))


def in_program(program: Iterable[Instruction]) -> set[str]:
    return {_family(opcode) for opcode in map(programs.opcode_of, program) if opcode >= programs.FIRST_RARE}


def in_row(row: tables.Row) -> tuple[str, ...]:
    header, parameters = concrete(row)
    at, end = header[_PROGRAM_AT], header[_PROGRAM_END]
    found: tuple[str, ...] = ()
    while at < end:
        if parameters[at] >= programs.FIRST_RARE and (family := _family(parameters[at])) not in found:
            found += (family,)
        at += parameters[at + 1]
    return found


def _family(opcode: int) -> str:
    return EFFECTS if opcode >= programs.FIRST_EFFECT else RARE
