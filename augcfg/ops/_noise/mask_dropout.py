"""Drops whole objects from an image and from its targets."""

from typing import Annotated, Literal

from pydantic import Field

from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Border
from augcfg._ir.mixing import Objects
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import FillValues, Numeric, fill_values
from augcfg._random.draws import Draws
from augcfg._random.values import Value


class MaskDropout(Operator):
    """Fills some of the objects that the masks show, in the image and in the masks, as Albumentations' `MaskDropout`.

    Heatmaps and flow take their own fill there. As under `copy_paste`, `masks` and polygons lose the pixels, boxes are
    refitted, keypoints are hidden, and an instance with no pixel left is dropped. An upright box with no mask or
    polygon counts as filled, so set its `min_visibility` to have it go with its object; a rotated one stays.

    In a clip, a region goes on through the frames as it does through a volume's slices. Neither may have boxes, points
    or instances.
    """

    examples = ({}, {"count": {"uniform": [1, 3]}, "objects": "classes", "ignore_values": [255], "fill_values": 1})
    mixes = True
    covers_instances = True

    op: Literal["mask_dropout"] = "mask_dropout"
    count: Annotated[Value, Numeric(integer=True, ge=0, per_frame=False)] = 1
    """How many objects go, each as likely as any other. If there are fewer, all do."""
    objects: Literal["regions", "classes", "instances"] = "regions"
    """What one object is. A region is the pixels of `mask` that have one label and touch, at corners too. With
    `classes` it is all the pixels of one label. With `instances` it is one of `masks` or `polygons`."""
    ignore_values: tuple[Annotated[int, Field(ge=-(2**63), lt=2**64)], ...] = ()
    """Labels of `mask` that count as background, as 0 and all padding do."""
    fill_values: FillValues = 0.0
    """What the image becomes there, in its own units: one value, or one a channel."""
    mask_fill: Annotated[Value, Numeric(integer=True)] | None = None
    """What a `mask` becomes there, in place of its own `fill`."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        draw.alone("looks at the masks")
        own, key = draw.own_sample(), draw.noise_key("objects", per_frame=False)
        objects = Objects(self.objects, draw.value("count"), key, self.ignore_values, draw.node.label)
        if paste := own.without(objects, Border("pad", fill_values(draw), draw.value("mask_fill"))):
            yield paste
