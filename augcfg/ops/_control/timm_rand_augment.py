"""timm's RandAugment, which has other operations and magnitudes than torchvision's."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import Num, ever, settled, total
from augcfg._model.base import Lowering
from augcfg._model.numeric import Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Value, literal_numbers
from augcfg.ops._control.operations import require_fit
from augcfg.ops._control.timm_operations import FULL_MAGNITUDE, USUAL_OPERATIONS, TimmOperation, TimmPolicy
from augcfg.ops._control.timm_policy_strings import Section, read_policy

_THREE = "solarize", "desaturate", "gaussian_blur"
_WEIGHTED_SETS: dict[str, dict[str, float]] = {
    "3aw": dict.fromkeys(_THREE, 6)
    | {"rotate": 3, "shear_x": 2, "shear_y": 2}
    | dict.fromkeys(("posterize", "auto_contrast", "equalize", "invert"), 1)
    | dict.fromkeys(("saturation", "sharpness", "contrast", "brightness"), 1),
    "weights": {"rotate": 3, "shear_x": 2, "shear_y": 2, "translate_x": 1, "translate_y": 1}
    | dict.fromkeys(("saturation", "sharpness", "auto_contrast"), 0.25)
    | dict.fromkeys(("solarize", "solarize_add", "contrast", "brightness", "equalize", "posterize", "invert"), 0.05),
}
_SECTIONS = {
    "m": Section("magnitude"),
    "n": Section("n", most=100),
    "p": Section("prob", most=1, whole=False),
    "mstd": Section("magnitude_std", most=10**9, whole=False),
    "mmax": Section("magnitude_max", least=1),
    "inc": Section("increasing", most=1),
    "t": Section("operations", names=("3a", *_WEIGHTED_SETS)),
}
_DEFAULTS: dict[str, Any] = {"n": 2, "prob": 0.5, "increasing": False, "operations": USUAL_OPERATIONS, "weights": None}
_DEFAULTS |= {"magnitude": FULL_MAGNITUDE, "magnitude_std": 0, "magnitude_max": FULL_MAGNITUDE}


@lru_cache(256)
def _arguments(policy: str) -> Mapping[str, Any]:
    given = read_policy(policy, ("rand",), _SECTIONS)
    if given.get("magnitude_std", 0) > 100:
        given["magnitude_std"] = "uniform"
    if weights := _WEIGHTED_SETS.get(given.get("operations", "")):
        given |= {"operations": tuple(weights), "weights": tuple(weights.values()), "increasing": True}
    elif "operations" in given:
        given |= {"operations": _THREE, "increasing": True}
    return _DEFAULTS | given


class TimmRandAugment(TimmPolicy):
    """timm's RandAugment: draws `n` operations, and runs each with the chance `prob`, at a magnitude out of 10.

    Give timm's `policy` string, plain arguments, or both: an argument replaces that part of the string. At magnitude 10
    the operations reach 30 degrees, a shear of 0.3 about the top left corner, a shift of 0.45 of the size and factors
    of 1 ± 0.9, and `solarize_add` adds 110 of 255 to the darker half of the range. Masks, boxes and keypoints follow
    the geometry, and a clip's frames share their draws. Unlike Pillow, it rounds, blends the fill in at the
    picture's edge, and has the usual cubic filter, which is a little softer.
    """

    examples = (
        {"policy": "rand-m9-n1-p1-mstd0.5-inc1", "fill_values": [124, 116, 104], "interpolation": "cubic"},
        {"policy": "rand-m8-n1-p1-mstd101-t3a"},
        {"n": 1, "prob": 1, "magnitude": {"ramp": [2, 9]}, "operations": ["gaussian_blur", "rotate", "solarize_add"]},
        {"n": 2, "prob": 0.9, "operations": ["invert", "solarize_add", "posterize"], "weights": [1, 3, 2]},
    )

    op: Literal["timm_rand_augment"] = "timm_rand_augment"
    policy: str = "rand"
    """Such as `rand-m9-mstd0.5-inc1`. An `mstd` over 100 means `uniform`. `t3a`, `t3aw` and `tweights` choose timm's
    other sets of operations, which are all `increasing`."""
    n: Annotated[Value, Numeric(integer=True, ge=0, le=100, per_frame=False)] | None = None
    """How many operations are drawn: `n` in the string, and 2 by default."""
    prob: Annotated[Value, Numeric(ge=0, le=1, per_frame=False)] | None = None
    """The chance that each drawn operation runs: `p` in the string, and 0.5 by default."""
    magnitude: Annotated[Value, Numeric(ge=0, le=1000)] | None = None
    """`m` in the string, and 10 by default. Each operation gets its own draw."""
    magnitude_max: Annotated[float, Field(gt=0, le=1000)] | None = None
    """What magnitudes are clipped to: `mmax` in the string, and 10 by default."""
    increasing: bool | None = None
    """`inc` in the string, and false by default. If true, every operation grows stronger with the magnitude. If false,
    factors run from 0.1 to 1.9 with no random sign, and `posterize` and `solarize` grow weaker."""
    operations: Annotated[tuple[TimmOperation, ...], Field(min_length=1, max_length=100)] | None = None
    """The operations to draw from; by default all but `desaturate` and `gaussian_blur`."""
    weights: tuple[Annotated[float, Field(ge=1e-9, le=1e9)], ...] | None = None
    """Each operation's relative chance. As in timm, with weights none is drawn twice."""

    @field_validator("policy")
    @classmethod
    def _is_readable(cls, policy: str) -> str:
        _arguments(policy)
        return policy

    @model_validator(mode="after")
    def _arguments_agree(self) -> Self:
        count, weights, limit = len(self.setting("operations")), self._weights(), self.setting("magnitude_max")
        if weights is not None and len(weights) != count:
            raise ValueError(f"weights has {len(weights)} values, but needs one for each of {count} operations")
        if weights is not None and (most := max(literal_numbers(self.setting("n")), default=0)) > count:
            raise ValueError(f"n may be {most:g}, but with weights none of the {count} operations is drawn twice")
        if (most := max(literal_numbers(self.magnitude), default=0)) > limit:
            raise ValueError(f"magnitude may be {most:g}, but is clipped to {limit:g}; raise magnitude_max")
        return self

    def implied(self) -> Mapping[str, Any]:
        return _arguments(self.policy)

    def _weights(self) -> Sequence[float] | None:
        """The string's weights go with the string's operations."""
        return self.weights if self.operations is not None else self.setting("weights")

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        operations = self.setting("operations")
        require_fit(operations, canvas)
        for turn, index in self._chosen(draw, len(operations)):
            level = self.level(turn, self.setting("magnitude", turn), self.setting("magnitude_max"))
            yield from self.run_one(turn, operations, index, level, self.setting("increasing"))

    def _chosen(self, draw: Draws, count: int) -> Iterator[tuple[Draws, Num]]:
        """The draws and the index of each operation that runs."""
        weights: Sequence[Num] | None = self._weights()
        turns = [draw.again(i) for i in range(settled(self.setting("n", draw)))]
        runs = [turn.happens("runs", self.setting("prob", turn)) for turn in turns]
        if weights is None:
            # All turns are alike, so only how many run matters. That leaves far fewer paths to need a tape.
            for turn in turns[: settled(total(runs))]:
                yield turn, turn.integer("operation", 0, count - 1)
            return
        for turn, happens in zip(turns[:count], runs, strict=False):
            index, weights = _take(turn.unit("operation"), weights)
            if ever(happens):
                yield turn, index


def _take(unit: Num, weights: Sequence[Num]) -> tuple[Num, list[Num]]:
    """An index in proportion to its weight, and the weights with that one made 0."""
    *edges, whole = accumulate(weights)
    index = total([unit * whole >= edge for edge in edges])
    return index, [weight * (index != i) for i, weight in enumerate(weights)]
