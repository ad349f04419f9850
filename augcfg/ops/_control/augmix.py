"""AugMix, which blends an image with several augmented copies of itself."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any, Literal, TypeAlias, cast, get_args

from pydantic import Field, field_validator

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.mixing import Blend
from augcfg._ir.numbers import concrete
from augcfg._ir.primitives import Primitive
from augcfg._model.base import Lowering
from augcfg._model.numeric import DrawnInterpolation, Numeric
from augcfg._random.distributions import beta, dirichlet
from augcfg._random.draws import Draws
from augcfg._random.values import Uniform, Value
from augcfg.ops._control.auto_augment import TorchvisionPolicy, usual_limits
from augcfg.ops._control.operations import GEOMETRIC, Enhancement, Geometric, ToneCurve, require_fit
from augcfg.ops._control.timm_operations import FULL_MAGNITUDE, TimmPolicy
from augcfg.ops._control.timm_policy_strings import Section, read_policy

_Operation: TypeAlias = Literal[Geometric, ToneCurve, Enhancement]
_Operations = Annotated[tuple[_Operation, ...], Field(min_length=1, max_length=100)]
_MOST_CHAINS, _MOST_DEPTH, _TOP_BIN = 16, 100, 9
_Width = Annotated[Value, Numeric(integer=True, ge=1, le=_MOST_CHAINS, per_frame=False)]
_Depth = Annotated[Value, Numeric(integer=True, ge=1, le=_MOST_DEPTH, per_frame=False)]
_Alpha = Annotated[Value, Numeric(ge=0.001, le=1000, per_frame=False)]
_COLORS_ONLY = ["posterize", "solarize", "brightness", "saturation", "contrast", "sharpness"]


def _blend(
    draw: Draws, operations: Collection[str], value: Callable[[str, Draws], Any], run_one: Callable[[Draws], Lowering]
) -> Blend:
    """The image and its chains, under random weights. `value` draws an argument, and `run_one` an operation."""
    require_fit(operations, draw.canvas)
    own = draw.own_sample()
    if any(name in GEOMETRIC for name in operations):
        remedy = "; give `operations` without the shears, translations and rotation"
        if draw.context.uses_record and draw.context.mixer is None:
            raise InputError(f"its chains move the pixels in different ways, so it cannot be inverted{remedy}")
        if names := " and ".join(own.located_targets()):
            raise InputError(f"its chains move the pixels in different ways, so {names} cannot follow{remedy}")
    width, alpha = value("width", draw), value("alpha", draw)
    kept = beta(draw.noise_key("original", per_frame=False), alpha, alpha)
    shares = dirichlet(draw.noise_key("chains", per_frame=False), (alpha,) * width)
    chains: list[tuple[Primitive, ...]] = [()]
    for chain in map(draw.again, range(width)):
        turns = map(chain.again, range(value("depth", chain)))
        chains.append(tuple([cast(Primitive, primitive) for turn in turns for primitive in run_one(turn)]))
    return Blend((own,) * len(chains), concrete((kept, *[(1 - kept) * share for share in shares])), tuple(chains))


class Augmix(TorchvisionPolicy):
    """Sums `width` chains of operations with Dirichlet weights, and blends that with the image by a Beta draw.

    The operations and magnitudes are those of torchvision's `AugMix`, from which it differs as `rand_augment` does.
    The chains move the pixels in different ways, so masks, boxes and keypoints are an error, unless `operations` has no
    geometry.
    """

    examples = ({"severity": 10, "depth": 1}, {"width": 2, "depth": 1, "alpha": 0.3, "operations": _COLORS_ONLY})
    mixes = True

    op: Literal["augmix"] = "augmix"
    interpolation: DrawnInterpolation = "linear"
    """The filter of the shears and the rotation."""
    severity: Annotated[Value, Numeric(integer=True, ge=1, le=_TOP_BIN + 1, per_frame=False)] = 3
    """Each operation's magnitude is drawn from the lowest `severity` of ten."""
    width: _Width = 3
    """The number of chains."""
    depth: _Depth = Uniform(1, 3)
    """The number of operations in a chain. Each chain gets its own draw."""
    alpha: _Alpha = 1.0
    """The concentration of the weights: under 1, one image tends to take most."""
    operations: _Operations = get_args(_Operation)
    """The operations to draw from. torchvision's `all_ops=False` leaves out the last four."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        limits = replace(usual_limits(canvas), pixels=tuple([extent / 3 for extent in canvas.size[::-1]]), most_bits=4)

        def run_one(turn: Draws) -> Lowering:
            operation = self.operations[concrete(turn.integer("operation", 0, len(self.operations) - 1))]
            level = turn.integer("magnitude", 0, turn.value("severity") - 1) / _TOP_BIN
            return self.run(turn, canvas, operation, level, limits)

        yield _blend(draw, self.operations, lambda name, source: source.value(name), run_one)


_SECTIONS = {
    "m": Section("magnitude"),
    "w": Section("width", least=1, most=_MOST_CHAINS),
    "d": Section("depth", most=_MOST_DEPTH),
    "a": Section("alpha", least=0.001, whole=False),
    "b": Section("blended", most=1),  # It only changes the order of timm's arithmetic.
    "mstd": Section("magnitude_std", whole=False),
}


@lru_cache(256)
def _arguments(policy: str) -> Mapping[str, Any]:
    defaults = {"magnitude": 3, "width": 3, "depth": 0, "alpha": 1.0, "magnitude_std": "uniform"}
    return defaults | read_policy(policy, ("augmix",), _SECTIONS)


class TimmAugmix(TimmPolicy):
    """timm's AugMix: `augmix`, with the `increasing` operations of `timm_rand_augment` and shifts of up to 0.3.

    Give timm's `policy` string, plain arguments, or both: an argument replaces that part of the string. Unless told
    otherwise, `magnitude_std` is `uniform`.
    """

    examples = ({"policy": "augmix-m9-w4-d1"}, {"width": 2, "depth": 1, "operations": _COLORS_ONLY})
    mixes = True

    op: Literal["timm_augmix"] = "timm_augmix"
    policy: str = "augmix"
    """Such as `augmix-m5-w4-d2`."""
    magnitude: Annotated[Value, Numeric(ge=0, le=FULL_MAGNITUDE)] | None = None
    """`m` in the string, and 3 by default."""
    width: _Width | None = None
    """The number of chains: `w` in the string, and 3 by default."""
    depth: _Depth | None = None
    """The number of operations in a chain: `d` in the string. By default each chain draws 1, 2 or 3."""
    alpha: _Alpha | None = None
    """The concentration of the weights: `a` in the string, and 1 by default."""
    operations: _Operations = get_args(_Operation)
    """The operations to draw from."""

    @field_validator("policy")
    @classmethod
    def _is_readable(cls, policy: str) -> str:
        _arguments(policy)
        return policy

    def implied(self) -> Mapping[str, Any]:
        return _arguments(self.policy)

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        def value(name: str, source: Draws) -> Any:
            return self.setting(name, source) or source.integer("depth", 1, 3)  # Only a depth can be 0.

        def run_one(turn: Draws) -> Lowering:
            index = turn.integer("operation", 0, len(self.operations) - 1)
            level = self.level(turn, self.setting("magnitude", turn))
            return self.run_one(turn, self.operations, index, level, increasing=True, shift=0.3)

        yield _blend(draw, self.operations, value, run_one)
