"""The text of each kernel: what Python defines, as constants and a struct, and then its `.cu` files."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product, starmap
from pathlib import Path
from typing import Any

from augcfg._backends import fields, programs, tables
from augcfg._ir import distortions, effects, geometry, histograms, instructions, overlays, pixel_hash
from augcfg._sources.device import sources as device

OPTIONS = "--std=c++17", "--fmad=false"

THREADS, SIDE, OWNED = 256, 32, 4
"""A block's threads make a square tile of this side, so each owns this many pixels."""
QUAD = 4
"""The channels that a pixel keeps in registers."""
LIMBS = 68
"""The 64-bit words of an exact sum."""
TALLY_LENGTH = 3 + 2 * programs.RANKS
"""The 64-bit words of a tally of statistics, before its sums or counts."""
MOST_UNSHARP_RADIUS = 16
MOST_PLAIN_PARAMETERS = 256
"""The most words of a margin and a program that a plain variant keeps in shared memory."""
MOST_FIXED_LINKS, MOST_FIXED_SLOPE, MOST_FIXED_PLACE = 4, 8, 2**18
"""Within these, an affine warp's fixed-point coordinates cannot overflow, and are right to 2⁻¹⁴ of a pixel."""

# What follows `tables.HEADER` in a row: the planes of a surface, and where the parameters hold its colour matrix and
# the offsets of scattered channels. An index of 0 means that there are none.
SURFACE_FIELDS = "luma", "luma_y", "luma_x", "chroma", "chroma_y", "chroma_x", "chroma_c"
FIELDS = (*(tables.HEADER.names or ()), *SURFACE_FIELDS, "colour_at", "listed_at")

_MOVING = "basics", "formats", "tiles", "raw"
_INSTRUCTIONS = "noise", "colours", "intensity", "fields", "effects"
_COMPUTING = "basics", "formats", "tiles", "readers", "values", *_INSTRUCTIONS, "program"
PARTS = {
    "copy": (*_COMPUTING, "sums"),
    "resize": (*_COMPUTING, "separable"),
    "warp": (*_COMPUTING, "coordinates", "affine"),
    "convolve": (*_COMPUTING, "separable", "windows"),
    "unsharp": (*_COMPUTING, "separable", "windows"),
    "median": _COMPUTING,
    "extreme": _COMPUTING,
    "zooms": _COMPUTING,
    "blank": _COMPUTING,
    "move": _MOVING,
    "pick": (*_MOVING, "coordinates"),
    "vote": (*_MOVING, "coordinates"),
    "statistics": (*_COMPUTING, "sums", "tallies"),
    "summarize": ("basics", "sums", "tallies"),
    "total": ("basics", "sums"),
    "tabulate": ("basics",),
}
"""For each kernel, the files that come before its own."""


@dataclass(frozen=True, slots=True)
class Kernel:
    """One variant of a kernel. Each is compiled separately."""

    name: str
    wide: bool
    """Whether it computes in `double`."""
    many: bool
    """Whether it keeps its channels in scratch memory, which holds any number, instead of in registers."""
    rgb: bool = False
    """Whether it reads only 8-bit RGB images, and if it warps, only bilinearly and in fixed point."""
    plain: bool = False
    """Whether it also runs only gains, 3×3 colour matrices and clamps, and writes `uint8`, `float16` or `float32`."""
    effects: bool = False
    """Whether it has the instructions of `_ir/effects.py`."""

    @staticmethod
    @cache
    def choose(name: str, wide: bool, many: bool, effects: bool = False) -> "Kernel":
        """Rare cases share a variant, so that there are few to compile."""
        if "program" not in PARTS[name]:
            return Kernel(name, True, False)
        wide |= name == "blank"
        return Kernel(name, wide, many or wide, effects=effects or many or wide)

    def variants(self) -> list["Kernel"]:
        """Those that a launch of it may take, from the general one to the most specialised. All agree exactly."""
        if self.name not in ("resize", "warp") or self.effects:
            return [self]
        return [self, replace(self, rgb=True), replace(self, rgb=True, plain=True)]

    @property
    def symbol(self) -> str:
        return f"augcfg_{self.name}"

    def source(self) -> str:
        variant = (
            f"#define KERNEL {self.symbol}\n#define MANY {self.many:d}\n#define REAL_BITS {64 if self.wide else 32}\n"
            f"#define RGB {self.rgb:d}\n#define PLAIN {self.plain:d}\n#define EFFECTS {self.effects:d}\n"
            f"typedef {'double' if self.wide else 'float'} real;\n"
        )
        programs.require_every_opcode(_file("program"), "cupy")
        return "".join([variant, _definitions(), *map(_file, (*PARTS[self.name], self.name, "entry"))])


def general_kernels() -> list[Kernel]:
    """All that `Kernel.choose` gives."""
    return list(dict.fromkeys(starmap(Kernel.choose, product(PARTS, *[(False, True)] * 3))))


def every_kernel() -> list[Kernel]:
    return [variant for kernel in general_kernels() for variant in kernel.variants()]


@cache
def _file(name: str) -> str:
    return f'#line 1 "{name}.cu"\n' + (Path(__file__).parent / "kernels" / f"{name}.cu").read_text("utf-8")


@cache
def _definitions() -> str:
    constants: dict[str, Any] = {}
    of_ir = distortions, effects, geometry, histograms, instructions, overlays, pixel_hash
    for module in tables, programs, fields, *of_ir, device:
        constants |= vars(module)
    lines = []
    for name, value in (constants | globals()).items():
        if name.isupper() and not name.startswith("_"):
            entries = [(f"{name}_{i}", v) for i, v in enumerate(value)] if type(value) is tuple else [(name, value)]
            lines += [_constant(*entry) for entry in entries if type(entry[1]) in (int, float)]
    return "\n".join([*lines, f"struct Stage {{ long long {', '.join(FIELDS)}; }};\n"])


def _constant(name: str, value: float) -> str:
    kind = "double" if type(value) is float else "int" if value < 2**29 else "unsigned"
    return f"[[maybe_unused]] constexpr {kind} {name} = {value!r};"
