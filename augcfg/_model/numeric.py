"""Annotations for numeric arguments: `prob: Annotated[Value, Numeric(ge=0, le=1)] = 0.05`."""

import math
from dataclasses import asdict, dataclass
from typing import Annotated, Any, get_args

from pydantic import AfterValidator
from pydantic_core import core_schema

from augcfg._errors import InputError
from augcfg._ir.dtypes import representable
from augcfg._ir.geometry import Interpolation
from augcfg._ir.numbers import Nums
from augcfg._model.forms import read_value, written
from augcfg._model.nonfinite import is_nan
from augcfg._random.draws import Draws
from augcfg._random.values import Domain, Value


@dataclass(frozen=True)
class Numeric(Domain):
    """Makes a field take every form of argument value, as in `Annotated[Value, Numeric(ge=0, le=1)]`.

    `ge`, `gt` and `le` bound it, and `integer` keeps it whole. `rank=1` allows a vector, of one of `lengths`.
    `per_frame=False` keeps it the same over a clip, and `per_channel=True` allows `per: channel`.
    """

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            lambda value: read_value(value, self),
            serialization=core_schema.plain_serializer_function_ser_schema(written),
        )

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return {"x-domain": asdict(self)}


Number = Annotated[Value, Numeric()]
NonNegative = Annotated[Value, Numeric(ge=0)]
Probability = Annotated[Value, Numeric(ge=0, le=1)]
Vector = Annotated[Value, Numeric(rank=1, per_channel=True)]
"""One value, or one a channel. A draw is made for each channel apart."""
FillValues = Annotated[Value, Numeric(rank=1, per_channel=True, takes_nan=True)]
"""The same, and a constant may be `nan`. Read it with `fill_values`."""
SharedVector = Annotated[Value, Numeric(rank=1, shared_draw=True, per_channel=True)]
"""As `Vector`, but a draw serves all the channels unless it is `per: channel`."""
Size = Annotated[Value, Numeric(rank=1, lengths=(2, 3), integer=True, ge=1, per_frame=False)]
FlatSize = Annotated[Value, Numeric(rank=1, lengths=(2,), integer=True, ge=1, per_frame=False)]
DrawnInterpolation = Annotated[Value, Numeric(names=get_args(Interpolation), per_frame=False)]
"""The type of an `interpolation` argument, which may be drawn. Read it with `draw.value`."""


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"is {list(bounds)}, but the lower bound comes first")
    return bounds


ASCENDING = AfterValidator(_ascending)
"""Checks that a plain `(low, high)` pair is in order."""


def pixel_values(draw: Draws, name: str) -> Nums:
    """An argument such as a colour as one value a channel, each rounded and saturated to the image's dtype."""
    return tuple([representable(value, draw.canvas.dtype) for value in draw.per_channel(name)])


def fill_values(draw: Draws, channels: int | None = None, whole_pixels: bool = True) -> Nums:
    """The same of the argument `fill_values`.

    Under `input.nodata`, that is the default for a step that fills `whole_pixels`, and is given as `math.nan`.
    """
    canvas = draw.canvas
    values = draw.vector("fill_values", canvas.channels if channels is None else channels, "channel")
    if canvas.nodata is not None and whole_pixels:
        is_unstated = "fill_values" not in draw.node.model.model_fields_set
        missing = [is_unstated or (isinstance(value, float) and value == canvas.nodata) for value in values]
        if all(missing) or not canvas.nodata_by_pixel:
            values = tuple([math.nan if absent else value for absent, value in zip(missing, values, strict=True)])
    elif canvas.dtype.kind != "f" and any(map(is_nan, values)):
        raise InputError(f"fill_values is nan, which {canvas.dtype} cannot hold; put to_float first")
    return tuple([math.nan if is_nan(value) else representable(value, canvas.dtype) for value in values])
