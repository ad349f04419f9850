"""What the policies of torchvision and of timm share: the colour operations, each at an absolute strength."""

from collections.abc import Collection
from dataclasses import replace
from typing import Literal, TypeAlias, get_args

from augcfg._ir.canvas import Canvas
from augcfg._ir.instructions import Linear
from augcfg._ir.numbers import Num
from augcfg._ir.primitives import Convolve, Pointwise
from augcfg._model.base import Lowering
from augcfg._random.values import LARGEST
from augcfg.ops._color.curves import posterized, solarized
from augcfg.ops._color.histograms import channel_histogram, map_by_histogram
from augcfg.ops._color.hues import except_alpha, jitter

Geometric: TypeAlias = Literal["shear_x", "shear_y", "translate_x", "translate_y", "rotate"]
Enhancement: TypeAlias = Literal["brightness", "saturation", "contrast", "sharpness"]
ToneCurve: TypeAlias = Literal["posterize", "solarize", "auto_contrast", "equalize"]
GEOMETRIC: tuple[str, ...] = get_args(Geometric)


def require_fit(operations: Collection[str], canvas: Canvas, remedy: str = "give `operations`, and ") -> None:
    """Checks all the operations before any is drawn, so that a run fails at once or never."""
    canvas.require_flat()
    for name in "auto_contrast", "equalize":
        if name in operations:
            canvas.require_clamp(name, remedy)


def adjust(operation: str, amount: Num, canvas: Canvas) -> Lowering:
    """`amount` is a factor, the bits kept, or a threshold as a fraction of full scale. Alpha keeps its tone."""
    match operation:
        case "brightness" | "saturation" | "contrast":
            yield from jitter(canvas, **{operation: amount})
        case "sharpness":
            yield _sharpness(amount)
            yield Pointwise((canvas.clamp(),))
        case "posterize":
            yield posterized(except_alpha(amount, 16 if canvas.fits_float32 else 32, canvas), canvas)
        case "solarize":
            yield solarized(except_alpha(amount * canvas.full_scale, LARGEST, canvas), canvas)
        case "invert":
            top = except_alpha(canvas.full_scale + canvas.min_value, 0.0, canvas)
            yield Pointwise((Linear(except_alpha(-1.0, 1.0, canvas), top), canvas.clamp()))
        case _:
            histogram = channel_histogram(canvas, "pillow" if operation == "equalize" else "linear")
            yield from map_by_histogram(replace(histogram, channels=3) if canvas.channels == 4 else histogram, canvas)


def _sharpness(factor: Num) -> Convolve:
    """A blend with Pillow's smoothing kernel, which is 5 at the centre and 1 around it, over 13."""
    around = (1 - factor) / 13
    return Convolve((((around,) * 3, (1.0,) * 3), ((factor + 4 * around,), (1.0,))))
