"""Copy-paste: a partner's instances, laid over the sample."""

from typing import Annotated, Literal

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._model.base import Lowering
from augcfg._model.numeric import Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Value
from augcfg.ops._mixing.base import MixingStep


class CopyPaste(MixingStep):
    """Pastes some of a partner's instances at their own places, by their `masks` or `polygons`, with no blending.

    What they cover leaves the sample's masks and polygons. The box of such an instance is refitted, and one that is
    wholly covered is dropped. The two images must have one size.
    """

    examples = ({"share": 1}, {"share": {"uniform": [0, 1]}})
    covers_instances = True

    op: Literal["copy_paste"] = "copy_paste"
    share: Annotated[Value, Numeric(ge=0, le=1, per_frame=False)] = 0.5
    """Each instance's chance to be pasted. With `{uniform: [0, 1]}`, every count of them is equally likely."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        if canvas.kind != "image":
            raise InputError("this step works on images, not on clips or volumes")
        own, partner = self.samples(draw, same_size=True)
        yield own.with_instances_of(partner, draw.noise_key("instances", per_frame=False), draw.value("share"))
