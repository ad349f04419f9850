"""What an operator of your own is made of. See `augcfg.register`."""

from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Border, Move, Resize, Warp
from augcfg._ir.instructions import Clamp, Linear, Mix
from augcfg._ir.numbers import always, elementwise, ever, require, where
from augcfg._ir.primitives import Convolve, Host, Pointwise
from augcfg._ir.target_view import TargetView
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Value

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
    "Resize",
    "TargetView",
    "Value",
    "Warp",
    "always",
    "elementwise",
    "ever",
    "require",
    "where",
]
