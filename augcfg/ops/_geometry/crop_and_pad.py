"""Moving each side of the picture in or out."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Move, Resize
from augcfg._ir.numbers import Num, Nums, absolute, floor, maximum, minimum, where
from augcfg._model.base import Lowering
from augcfg._model.numeric import DrawnInterpolation, Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Value, shape_of
from augcfg.ops._geometry.borders import FillPolicy, WindowOperator


class CropAndPad(WindowOperator):
    """Pads or crops each side by an amount of its own, as Albumentations' `CropAndPad`.

    The crops come first, so a border that repeats pixels repeats those that are left. Crops of opposite sides that
    would leave nothing are cut back in proportion, to leave one pixel. A volume keeps its depth.
    """

    examples = (
        {"rel_padding": {"uniform": [-0.2, 0.2]}, "keep_size": True},
        {"padding": [4, -6, {"uniform": [-9, 9]}, 7], "out_of_bounds_policy": "reflect"},
        {"padding": {"uniform": [-30, 8]}, "same_on_all_sides": True, "fill_values": 1},
    )

    op: Literal["crop_and_pad"] = "crop_and_pad"
    padding: Annotated[Value, Numeric(rank=1, lengths=(4,), integer=True, per_frame=False)] | None = None
    """Pixels to add, or if negative to cut: one amount for every side, or `[left, top, right, bottom]`."""
    rel_padding: Annotated[Value, Numeric(rank=1, lengths=(4,), ge=-1, le=1000, per_frame=False)] | None = None
    """The same in fractions of the width and the height, rounded toward zero."""
    same_on_all_sides: bool = False
    """Whether one amount that is drawn serves all four sides. By default each side draws its own."""
    keep_size: bool = False
    """Whether the result is resized to the input's size."""
    interpolation: DrawnInterpolation = "linear"
    """The resampling filter."""
    antialias: bool = True
    """Whether the filter widens when shrinking."""
    out_of_bounds_policy: FillPolicy = "pad"
    """What the border holds."""

    @model_validator(mode="after")
    def _one_amount(self) -> Self:
        self.require_one_of("padding", "rel_padding")
        if self.same_on_all_sides and shape_of(self.rel_padding if self.padding is None else self.padding):
            raise ValueError("same_on_all_sides needs one amount, not a list of four")
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_pixels()
        size, (*depth, height, width) = canvas.size, canvas.size
        left, top, right, bottom = self._amounts(draw, (width, height) * 2)
        (y, rows), (x, columns), front = _left_of(height, top, bottom), _left_of(width, left, right), [0] * len(depth)
        yield Move.window((*front, y, x), (*depth, rows, columns))
        left, top, right, bottom = (maximum(amount, 0) for amount in (left, top, right, bottom))
        yield self.window(draw, canvas, (*front, -top, -left), (*depth, top + rows + bottom, left + columns + right))
        if self.keep_size:
            yield Resize.between(canvas.size, size, draw.value("interpolation"), self.antialias)

    def _amounts(self, draw: Draws, extents: Nums) -> Nums:
        name = "rel_padding" if self.padding is None else "padding"
        given = draw.value(name) if self.same_on_all_sides else draw.vector(name, 4, "side")
        amounts: Nums = given if isinstance(given, tuple) else (given,) * 4
        if self.padding is not None:
            return amounts
        pairs = zip(amounts, extents, strict=True)
        return tuple([where(share < 0, -1, 1) * floor(absolute(share) * extent) for share, extent in pairs])


def _left_of(extent: Num, before: Num, after: Num) -> tuple[Num, Num]:
    """The start and the extent of what the negative amounts leave."""
    first, last = maximum(-before, 0), maximum(-after, 0)
    cut = minimum(first + last, extent - 1)
    return where(cut < first + last, floor(first / maximum(first + last, 1) * cut), first), extent - cut
