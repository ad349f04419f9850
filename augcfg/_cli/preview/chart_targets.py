"""The test chart in the form that a config expects of its input."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice, permutations
from typing import Any

import numpy as np

from augcfg._cli.preview.chart import CLASSES, Chart, make_chart
from augcfg._compiler.steps import build_all_nodes, walk
from augcfg._config import Config
from augcfg._ir.numbers import Array
from augcfg._random.draws import StepNode
from augcfg._random.values import Frames, Ramp, literal_numbers, parts
from augcfg._sources import Scan
from augcfg._targets.kinds import BUILT_IN
from augcfg._targets.shapes.outlines import outline
from augcfg._targets.shapes.patches import Patch
from augcfg._targets.shapes.rectangles import to_corners
from augcfg.ops._noise.constrained_dropout import ConstrainedDropout

_CROPS = "crop", "random_crop", "mask_aware_crop", "class_balanced_crop", "box_aware_crop"
_RESIZES = "resize", "random_resized_crop", "box_safe_crop", "box_crop"
_NEEDED_BY = dict.fromkeys(("box_safe_crop", "box_crop", "iou_crop", "box_aware_crop", "near_box_crop"), "boxes")
_NEEDED_BY |= dict.fromkeys(("mask_aware_crop", "class_balanced_crop", "patch", "mask_dropout"), "mask")
_CHANNEL_ORDERS = list(permutations(range(3)))
_MOTIONS = np.array([[0, 0], [0, 0.05], [0.06, -0.08], [-0.08, 0]], np.float32)
"""Of each class, in heights of the chart."""
VARIATIONS = len(_CHANNEL_ORDERS)


def chart_targets(config: Config, variation: int = 0) -> dict[str, Any]:
    """A still, a clip or a volume, with the annotations of each kind that the config declares."""
    nodes = list(walk(build_all_nodes(config)))
    kind, count = _kind_and_count(config, nodes)
    height = _height(nodes, 480 if kind == "image" else 240)
    charts = [make_chart(height, time) for time in np.linspace(0, 1, count)]
    charts = _varied(charts, variation) if variation else charts
    pixels = _in_input_form(np.stack([chart.image for chart in charts]), config, nodes)
    if config.input.layout == "CHW":
        pixels = np.moveaxis(pixels, -1, 0 if kind == "volume" else 1)
    dropouts = [node.model for node in nodes if isinstance(node.model, ConstrainedDropout)]
    kinds = {_NEEDED_BY.get(node.model.op) for node in nodes} | {step.objects for step in dropouts}
    kinds |= {options.kind for name, options in config.targets.items() if name != "masks"}
    targets: dict[str, Any] = {kind: pixels[0] if kind == "image" else pixels}
    if kind == "volume":  # Its slices are thick enough for it to look like a block, and it faces as it is stored.
        targets[kind] = Scan(pixels, affine=np.diag([-1, -1, -max(0.6 * height / count, 1), 1]))
    elif any(_values(nodes, "spacing")):
        targets[kind] = Scan(targets[kind], (1, 1))
    if "mask" in kinds:
        targets["mask"] = charts[0].mask if kind == "image" else np.stack([chart.mask for chart in charts])
    if "boxes" in kinds and kind == "image":
        targets |= {"boxes": charts[0].boxes, "labels": list(CLASSES[1:])}
    if "keypoints" in kinds and kind == "image":
        pairs = getattr(config.targets.get("keypoints"), "flip_pairs", ())
        points = charts[0].keypoints
        points = np.resize(points, (max([len(points), *(max(pair) + 1 for pair in pairs)]), 2))
        targets["keypoints"] = np.hstack([points, np.full((len(points), 1), 2.0)])
    if kind == "image":
        targets |= _shapes(config, nodes, charts[0]) | _further(config, charts[0], pixels[0])
        for step in dropouts:  # The objects take the labels that it looks for, or no hole would show.
            if step.objects == "boxes" and step.labels:
                targets[step.labels_from] = list(islice(cycle(step.labels), len(charts[0].boxes)))
    return targets


def _shapes(config: Config, nodes: Sequence[StepNode], chart: Chart) -> dict[str, Any]:
    """The objects' masks, polygons and rotated boxes, as far as the config declares or needs them."""
    kinds = {name: options.kind for name, options in config.targets.items()}
    uses = (node.model.op == "copy_paste" or node.constants.get("objects") == "instances" for node in nodes)
    needed = getattr(config.targets.get("boxes"), "fit", False) or any(uses)
    if needed and "masks" not in kinds:
        kinds.setdefault("polygons", "polygons")
    masks = chart.mask == np.arange(1, len(CLASSES))[:, None, None]
    low, high = chart.boxes[:, :2], chart.boxes[:, 2:]
    shapes: dict[str, Any] = {"masks": masks.astype(np.uint8)} if "masks" in kinds else {}
    for name, kind in kinds.items():
        if kind == "polygons":
            shapes[name] = [outline(Patch.tight(mask)) for mask in masks]
        elif kind == "rotated_boxes":
            rows = np.column_stack([(low + high) / 2, high - low, np.zeros(len(low))])
            shapes[name] = to_corners(rows) if getattr(config.targets[name], "format", None) == "corners" else rows
    return shapes | ({"labels": list(CLASSES[1:])} if shapes else {})


def _further(config: Config, chart: Chart, image: Array) -> dict[str, Any]:
    """Declared images, flow, depth and matrices. The objects are nearer than the ground, and each moves its own way."""
    height, channel_axis = len(chart.mask), 0 if config.input.layout == "CHW" else -1
    depth = np.where(chart.mask, 12 + 4 * chart.mask, np.linspace(1, 12, height)[:, None]).astype(np.float32)
    flow = np.moveaxis(_MOTIONS[chart.mask] * np.float32(height), -1, channel_axis)
    by_kind = {"image": image, "heatmap": depth, "disparity": depth, "flow": flow, "matrix": np.eye(3)}
    further = {name: options.kind for name, options in config.targets.items() if name not in BUILT_IN}
    return {name: by_kind[kind] for name, kind in further.items() if kind in by_kind}


def _varied(charts: Sequence[Chart], variation: int) -> list[Chart]:
    """In other colours, and rolled sideways from a column that cuts no object. A mirror would look like a step's."""
    width = charts[0].mask.shape[1]
    lefts, _, rights, _ = np.concatenate([chart.boxes for chart in charts]).T[..., None]
    free = np.flatnonzero(~((lefts < (columns := np.arange(width))) & (columns < rights)).any(axis=0))
    seam = free[len(free) * variation // VARIATIONS]

    def moved(points: Array) -> Array:
        return np.asarray(
            points + np.where(points[:, :1] < seam, width - seam, -seam) * np.resize([1, 0], points.shape[1])
        )

    order = list(_CHANNEL_ORDERS[variation])
    return [
        Chart(
            np.roll(each.image[..., order], -seam, 1),
            np.roll(each.mask, -seam, 1),
            moved(each.boxes),
            moved(each.keypoints),
        )
        for each in charts
    ]


def _values(nodes: Sequence[StepNode], *names: str) -> Iterator[Any]:
    """The steps' numeric arguments with these names, or all of them if no name is given."""
    return (getattr(node.model, name) for node in nodes for name in node.domains if not names or name in names)


def _kind_and_count(config: Config, nodes: Sequence[StepNode]) -> tuple[str, int]:
    """Whether the steps suggest an image, a video or a volume, and how many frames or slices it needs."""
    depths = [size[0] for size in _values(nodes, "size", "crop") if isinstance(size, tuple) and len(size) == 3]
    axes = [getattr(node.model, "axis", None) for node in nodes]
    spacings = [each for each in _values(nodes, "spacing") if each is not None]
    is_flat = any(isinstance(each, tuple) and len(each) == 2 for each in (*spacings, *_values(nodes, "size", "crop")))
    is_scan = any(node.model.op == "orient" for node in nodes) or (spacings and not is_flat)
    is_deep = any(axis == "depth" or isinstance(axis, tuple) for axis in axes)
    if depths or is_scan or is_deep or "volume" in config.targets:
        return "volume", int(max([16, *literal_numbers(tuple(depths))]))
    forms = [part for value in _values(nodes) for part in parts(value)]
    if stated := [len(form.values) for form in forms if isinstance(form, Frames)]:
        return "video", stated[0]
    varies = any(isinstance(form, Ramp) or getattr(form, "per", None) == "frame" for form in forms)
    if varies or "video" in config.targets or any(node.model.op.endswith("_frames") for node in nodes):
        sampling = [node for node in nodes if node.model.op == "sample_frames"]
        count, stride = (max([1, *literal_numbers(tuple(_values(sampling, name)))]) for name in ("count", "stride"))
        last = max([0, *literal_numbers(tuple(_values(sampling, "indices")))])
        return "video", int(max(16, count * stride, min(last + 1, 1000)))  # A longer chart takes too much memory.
    return "image", 1


def _height(nodes: Sequence[StepNode], default: int) -> int:
    """The chart's height, chosen so that a crop in pixels fits it and shows a good part of it."""
    for node in nodes:
        if node.model.op in _RESIZES:
            break
        if node.model.op in _CROPS:
            return min(round(1.25 * max([24, *literal_numbers(tuple(_values([node], "size", "crop")))])), 8192)
    return default


def _in_input_form(rgb: Array, config: Config, nodes: Sequence[StepNode]) -> Array:
    """Converts RGB to the channels and the value range that the config expects."""
    given = config.input
    lengths = [len(value) for value in _values(nodes, "mean", "std", "fill_values") if isinstance(value, tuple)]
    channels = max(lengths, default=3) if given.color == "unchanged" else 3
    if given.color == "gray" or channels == 1:
        pixels: Array = rgb.mean(axis=-1, keepdims=True).astype(np.uint8)
    else:
        pixels = rgb[..., ::-1] if given.color == "bgr" else rgb[..., np.arange(channels) % 3]
    if channels == 4:
        pixels[..., 3] = 255
    if given.max_value in (None, 255):
        return pixels
    low = given.min_value or 0
    return np.asarray(low + pixels * np.float32((given.max_value - low) / 255), np.float32)
