"""Writes docs/operators.md and its pictures from the operator models: `python -m tools.operator_reference`."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import augcfg
from augcfg import ops
from augcfg._cli.catalogue import arguments_of, flow
from augcfg._cli.preview.chart import make_chart
from augcfg._model.base import Model, Operator
from augcfg._model.registry import operators
from augcfg.ops._geometry.transforms import Transform

PAGE = Path(__file__).parent.parent / "docs" / "operators.md"
PICTURES = PAGE.parent / "figures" / "operators"
FAMILIES = {
    "_geometry": "Geometry and time",
    "_color": "Colour and tone",
    "_weather": "Weather and light",
    "_noise": "Noise and dropout",
    "_filters": "Filters",
    "_mixing": "Mixing",
    "_control": "Groups and policies",
}
"""By their folders in `augcfg/ops`."""
_HEIGHT, _GAP, _DRAWS, _FRAMES = 96, 6, 8, 4
_DULL_INPUT = "auto_contrast", "equalize", "clahe"
_INTRODUCTION = """\
# Operators

<!-- Generated from the models by `python -m tools.operator_reference`. -->

A step names one of these operators as its `op`, and gives the arguments in that operator's table. Every step also takes
[the step keys](config.md#steps), such as `p` and `epochs`. `augcfg ops NAME` prints an entry with more examples.

An argument that "may be drawn" takes [a distribution, a schedule or a value from the call](config.md#argument-values)
in place of a constant. Some may also change [per frame](per-frame.md) of a clip, or
[per channel](config.md#for-each-channel). A range "from 0 to 1" includes both ends. Where no end is stated, a number
that may be drawn lies within ±10³⁰, or as an integer within ±2³⁰.

Each picture shows a 128×96 test chart, and to its right the strongest of a few draws of the example. Results in floats
are stretched from black to white, so that they can be seen.
"""


def by_family() -> dict[str, dict[str, type[Operator]]]:
    families: dict[str, dict[str, type[Operator]]] = {name: {} for name in FAMILIES.values()}
    for op, model in operators().items():
        if "." not in op:  # Others were registered by a user.
            families[FAMILIES[model.__module__.split(".")[2]]][op] = model
    return families


def page() -> str:
    families = by_family()
    lines = [_INTRODUCTION, "| family | operators |", "|---|---|"]
    lines += [f"| {name} | {', '.join(f'[`{op}`](#{op})' for op in family)} |" for name, family in families.items()]
    for name, family in families.items():
        lines.append(f"\n## {name}")
        for op, model in family.items():
            example = f"\n```yaml\nsteps:\n  - {flow(_example(op))}\n```\n"
            lines += _entry(op, model, example, f"![The chart before and after {op}](figures/operators/{op}.webp)")
    lines.append("\n## Transforms\n\nThe entries of a `transforms` list and of `augcfg.matrix`, in 2-D or 3-D.")
    for model in (getattr(ops, name) for name in ops.__all__):
        if issubclass(model, Transform):
            lines += _entry(f"{model.model_fields['op'].default} (transform)", model)
    return "\n".join(lines) + "\n"


def _entry(title: str, model: type[Model], *illustration: str) -> Iterator[str]:
    yield f"\n### {title}\n\n{inspect.getdoc(model)}"
    yield from illustration
    if arguments := list(arguments_of(model, quote="`")):
        yield "\n| argument | takes | default | meaning |\n|---|---|---|---|"
    for name, accepted, default, meaning in arguments:
        cells = f"`{name}`", accepted, default if default in ("required", "optional") else f"`{default}`", meaning
        yield f"| {' | '.join(' '.join(cell.replace('|', '/').split()) for cell in cells)} |"


def _example(op: str) -> dict[str, Any]:
    return {"op": op} | operators()[op].examples[0]


def picture(op: str) -> Image.Image:
    plan = augcfg.compile({"seed": 0, "steps": [_example(op)]}, backend="reference")
    if operators()[op].needs_frames or op == "reverse_frames":
        clip = np.stack([make_chart(_HEIGHT, frame / (2 * _FRAMES)).image for frame in range(_FRAMES)])
        return _side_by_side(np.hstack(clip), np.hstack(plan(video=clip, index=0)["video"]))
    chart = make_chart(_HEIGHT)
    image = chart.image // 2 + 50 if op in _DULL_INPUT else chart.image
    targets = {"image": image} | ({} if op.endswith("augmix") else {"mask": chart.mask, "boxes": chart.boxes})
    partner = targets | {"image": image[::-1, ::-1, ::-1]}
    if operators()[op].only_adapts:  # The partner needs another look.
        partner["image"] = partner["image"] // np.uint8([1, 2, 3])
    if op == "copy_paste":
        targets["masks"] = chart.mask == np.arange(1, len(chart.boxes) + 1)[:, None, None]
        partner["masks"] = targets["masks"][:, ::-1, ::-1]
    if op == "orient":  # A volume of one slice, stored as DICOM has it.
        return _side_by_side(image, plan(volume=augcfg.Scan(image[None], affine=np.diag([-1, -1, 1, 1])))["volume"][0])
    if operators()[op].needs_scan:
        targets = {"image": augcfg.Scan(image, (1, 1))}
    draws = [plan(**targets, index=index, mix=[partner])["image"] for index in range(_DRAWS)]
    return _side_by_side(image, max(map(_displayable, draws), key=lambda after: _change(image, after)))


def _displayable(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        values = np.rint(255 * (values - values.min()) / (np.ptp(values) or 1))
    return (values * np.ones(3)).astype(np.uint8)


def _change(before: np.ndarray, after: np.ndarray) -> float:
    if before.shape != after.shape:
        return abs(after.size - before.size)
    return np.abs(after.astype(float) - before).mean()


def _side_by_side(before: np.ndarray, after: np.ndarray) -> Image.Image:
    left = before.shape[1] + 2 * _GAP
    sheet = Image.new("RGBA", (left + after.shape[1], max(len(before), len(after))))
    sheet.paste(Image.fromarray(before))
    sheet.paste(Image.fromarray(after), (left, 0))
    return sheet


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    PICTURES.mkdir(parents=True, exist_ok=True)
    for name in operators():
        picture(name).save(PICTURES / f"{name}.webp", quality=92)
