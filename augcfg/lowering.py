"""What an operator of your own is made of. See `augcfg.register`."""

from augcfg._core.canvas import Canvas
from augcfg._core.draws import Draws
from augcfg._core.geometry import Border, Move, Warp
from augcfg._core.instructions import Clamp, Linear, Mix
from augcfg._core.numbers import always, elementwise, ever, require, where
from augcfg._core.primitives import Convolve, Host, Pointwise
from augcfg._core.values import Value
from augcfg.ops._arguments import Numeric
from augcfg.ops._base import Lowering, Operator

__all__ = [
    "Border",
    "Canvas",
    "Clamp",
    "Convolve",
    "Draws",
    "Host",
    "Linear",
    "Lowering",
    "Mix",
    "Move",
    "Numeric",
    "Operator",
    "Pointwise",
    "Value",
    "Warp",
    "always",
    "elementwise",
    "ever",
    "require",
    "where",
]
