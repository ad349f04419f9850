"""The options of each kind of target."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, ValidationError, model_validator

from augcfg._core.values import LARGEST
from augcfg.ops._base import Model
from augcfg.ops._faults import MOST_FAULTS, Fault, faults_of, not_one_of, refusal
from augcfg.ops._hints import hint, shown

_Index = Annotated[int, Field(ge=0, le=2**30)]
_Byte = Annotated[int, Field(ge=0, le=255)]


class ImageOptions(Model):
    """Pixels that every step applies to."""

    kind: Literal["image"] = "image"
    """What the target is."""


class MaskOptions(Model):
    """Labels: nearest sampling, the dtype kept, and no colour or noise steps."""

    kind: Literal["mask"] = "mask"
    """What the target is."""
    fill: Annotated[int, Field(ge=-(2**63), lt=2**64)] = 0
    """The label outside the input, unless a step gives `mask_fill`."""
    colors: Annotated[tuple[tuple[_Byte, _Byte, _Byte], ...], Field(min_length=1, max_length=2**16)] | None = None
    """The `[r, g, b]` of each label of a colour-coded mask, from label 0 on."""

    @model_validator(mode="after")
    def _colors_differ(self) -> Self:
        for color, count in Counter(self.colors or ()).most_common(1):
            if count > 1:
                raise ValueError(f"colors lists {list(color)} {count} times, but a colour stands for one label")
        return self


class HeatmapOptions(Model):
    """Smooth values: sampled as the image is, with no colour or noise steps."""

    kind: Literal["heatmap"] = "heatmap"
    """What the target is."""
    fill: Annotated[float, Field(ge=-LARGEST, le=LARGEST)] = 0.0
    """The value outside the input."""


class BoxesOptions(Model):
    """Bounding boxes, `(N, 4)`."""

    kind: Literal["boxes"] = "boxes"
    """What the target is."""
    format: Literal["xyxy", "xywh", "cxcywh", "xyxy_normalized", "yolo", "pascal_voc", "coco"] = "xyxy"
    """How boxes are given and returned. `pascal_voc` is `xyxy`, and `coco` is `xywh`."""
    min_area: Annotated[float, Field(ge=0)] = 0.0
    """A box with fewer output pixels is dropped."""
    min_visibility: Annotated[float, Field(ge=0, le=1)] = 0.0
    """A box with a smaller share of its area left is dropped."""


class KeypointsOptions(Model):
    """Points, `(K, 2+)` or `(N, K, 2+)`. Extra columns pass through."""

    kind: Literal["keypoints"] = "keypoints"
    """What the target is."""
    flip_pairs: tuple[tuple[_Index, _Index], ...] = ()
    """Pairs of indices that swap under any mirroring."""
    visibility_column: Annotated[int, Field(ge=2, le=2**30)] | None = None
    """The column of COCO's flag: 0 is unlabelled, and a point that leaves the view becomes 0."""
    coordinates: Literal["continuous", "index"] = "continuous"
    """`index` takes and gives pixel indices, which are continuous coordinates minus 0.5."""

    @model_validator(mode="after")
    def _pairs_are_apart(self) -> Self:
        partners: dict[int, int] = {}
        for a, b in self.flip_pairs:
            for point, partner in ((a, b), (b, a)):
                if partners.setdefault(point, partner) != partner:
                    raise ValueError(f"flip_pairs pairs point {point} with both {partners[point]} and {partner}")
        return self


TargetOptions: TypeAlias = ImageOptions | MaskOptions | HeatmapOptions | BoxesOptions | KeypointsOptions
OPTIONS: dict[str, type[TargetOptions]] = {
    "image": ImageOptions,
    "mask": MaskOptions,
    "heatmap": HeatmapOptions,
    "boxes": BoxesOptions,
    "keypoints": KeypointsOptions,
}
BUILT_IN_KINDS = {
    "image": "image",
    "video": "image",
    "volume": "image",
    "mask": "mask",
    "masks": "mask",
    "boxes": "boxes",
    "keypoints": "keypoints",
}
WITHOUT_OPTIONS = ("points", "labels")
RESERVED = ("index", "epoch", "view", "args", "record", "stack", "threads", "stream", "out", "mix", "meta")


def with_built_in(targets: Mapping[str, TargetOptions]) -> dict[str, TargetOptions]:
    """The declared targets, and the built-in ones that were left at their defaults."""
    return {name: OPTIONS[kind]() for name, kind in BUILT_IN_KINDS.items()} | dict(targets)


def read_targets(given: Any) -> dict[str, TargetOptions]:
    if not isinstance(given, Mapping):
        raise ValueError(f"must be a mapping of target name to options, not {shown(given)}")
    targets = {}
    faults: list[Fault] = []
    for name, options in given.items():
        if len(faults) >= MOST_FAULTS:
            break
        if options is None or (name in WITHOUT_OPTIONS and options == {}):
            continue
        try:
            targets[name] = _read_options(name, options)
        except ValidationError as error:
            faults += [fault.under(str(name)) for fault in faults_of(error)]
        except ValueError as error:
            faults.append(Fault((str(name),), str(error)))
    if faults:
        raise refusal("targets", faults)
    return targets


def _read_options(name: Any, options: Any) -> TargetOptions:
    if not isinstance(name, str) or not name:
        raise ValueError("a target's name must be text")
    if name in RESERVED or name.endswith("_visible"):
        raise ValueError(f"the name is reserved, as are {', '.join(RESERVED)} and *_visible; choose another")
    if name in WITHOUT_OPTIONS:
        raise ValueError("is built in and takes no options")
    if not isinstance(options, Mapping | TargetOptions):
        raise ValueError(f"must be a mapping of options such as {{kind: mask}}, not {shown(options)}")
    implied = BUILT_IN_KINDS.get(name)
    kind = options.get("kind") if isinstance(options, Mapping) else options.kind
    kind = implied if kind is None else kind
    if kind is None:
        built_in = hint(name, BUILT_IN_KINDS, "built-in targets")
        message = f"is required, as {name!r} is not built in: one of {', '.join(OPTIONS)}; {built_in}"
        raise refusal(name, [Fault(("kind",), message, "absent")])
    if not isinstance(kind, str) or kind not in OPTIONS:
        raise refusal(name, [Fault(("kind",), not_one_of(kind, OPTIONS))])
    if implied not in (None, kind):
        raise refusal(name, [Fault(("kind",), f"is always {implied}; give a target of kind {kind} another name")])
    return OPTIONS[kind].model_validate(options)
