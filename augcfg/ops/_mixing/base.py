"""What the steps that take partners from a pool share."""

from typing import ClassVar

from augcfg._errors import InputError
from augcfg._ir.canvas import in_words
from augcfg._ir.mixing import Snapshot
from augcfg._model.base import Operator
from augcfg._model.registry import Steps
from augcfg._random.draws import Draws


class MixingStep(Operator):
    """An operator that mixes its sample with partners."""

    mixes = True
    partners = 1
    is_traceable: ClassVar[bool] = False
    """Whether it needs only its samples' sizes, and takes those as any `Num`, so that a GPU's batch can use tapes."""

    partner_steps: Steps | None = None
    """The steps that a partner goes through. By default, those that came before this one."""

    def samples(self, draw: Draws, same_size: bool) -> tuple[Snapshot, ...]:
        """The step's own sample, and then its partners."""
        draw.canvas.require_pixels()
        own, *partners = samples = draw.own_sample(), *map(draw.partner, range(self.partners))
        for partner in partners:
            if partner.frames != own.frames or 0 in partner.size or (same_size and partner.size != own.size):
                remedy = "size" if partner.frames == own.frames else "number of frames"
                raise InputError(
                    f"{partner.label} is {in_words(partner.size, partner.frames)} at this step, but the sample is "
                    f"{in_words(own.size, own.frames)}; give them one {remedy} in an earlier step"
                )
        return samples
