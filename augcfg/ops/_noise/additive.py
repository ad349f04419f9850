"""Noise. Each frame gets its own, and every backend hashes the same pixels."""

from typing import Annotated, Literal

from augcfg._ir import instructions
from augcfg._ir.canvas import Canvas
from augcfg._ir.dtypes import representable
from augcfg._ir.numbers import Nums, rint
from augcfg._ir.primitives import Pointwise
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import Numeric, Probability, Vector, pixel_values
from augcfg._model.strengths import HasStrengths
from augcfg._random.draws import Draws
from augcfg._random.values import Value


class SaltAndPepper(Operator):
    """Turns random values to salt or to pepper, as DALI's `noise.salt_and_pepper`.

    Pepper defaults to the lower clamp, so it is 0 for floats, where DALI has −1.
    """

    examples = (
        {"prob": 0.1},
        {"prob": {"uniform": [0.1, 0.5], "per": "frame"}, "per_channel": True, "salt_vs_pepper": 0.8, "salt_val": 1},
    )

    op: Literal["salt_and_pepper"] = "salt_and_pepper"
    prob: Probability = 0.05
    """The chance that a pixel is replaced."""
    salt_vs_pepper: Probability = 0.5
    """The share of replaced pixels that become salt."""
    salt_val: Vector | None = None
    """In the image's own units; by default full scale."""
    pepper_val: Vector | None = None
    """In the image's own units; by default the lower clamp."""
    per_channel: bool = False
    """Whether each channel is replaced on its own. Otherwise a pixel's channels all stay or all turn."""

    def needs_full_scale(self) -> bool:
        return self.salt_val is None or self.pepper_val is None

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        def level(name: str) -> Nums:
            if getattr(self, name) is None:
                default = canvas.full_scale if name == "salt_val" else canvas.min_value
                return (representable(default, canvas.dtype),) * canvas.channels
            return pixel_values(draw, name)

        hit = draw.value("prob") * 2.0**31
        salt = hit * draw.value("salt_vs_pepper")
        noise = instructions.SaltAndPepper(
            draw.noise_key(), self.per_channel, rint(salt), rint(hit), level("salt_val"), level("pepper_val")
        )
        yield Pointwise((noise,))


class GaussianNoise(HasStrengths):
    """Adds normally distributed noise, then clamps."""

    examples = ({"std": 0.1}, {"std": {"uniform": [0.01, 0.2], "per": "frame"}, "mean": 0.05, "per_channel": False})
    strengths = ("std", "mean")

    op: Literal["gaussian_noise"] = "gaussian_noise"
    std: Annotated[Value, Numeric(rank=1, ge=0, shared_draw=True)]
    """The standard deviation: one value, or one a channel."""
    mean: Annotated[Value, Numeric(rank=1, shared_draw=True)] = 0.0
    """One value, or one a channel."""
    per_channel: bool = True
    """Whether each channel gets noise of its own."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        unit = self.unit_size(canvas)
        mean, std = (tuple([value * unit for value in draw.per_channel(name)]) for name in ("mean", "std"))
        yield Pointwise((instructions.GaussianNoise(draw.noise_key(), self.per_channel, mean, std), canvas.clamp()))
