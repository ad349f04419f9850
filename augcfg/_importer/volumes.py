"""Converters of the 3-D transforms."""

from functools import partial

from augcfg._importer.noise import filling
from augcfg._importer.saved import Arguments, Saved
from augcfg._importer.values import Converter, fills, uniform


def _crop(position: str, saved: Saved) -> list[Arguments]:
    if not saved.has("size"):
        saved.refuse("size", "is required")
    saved.skip("pad_position")  # The class sets it.
    size = saved.numbers("size", 1, range(3, 4))
    pad = {"op": "pad", "size": size, "position": position} | fills(saved)
    centred = {"op": "crop", "crop": size, "rounding": "truncate"}
    crop = centred if position == "center" else {"op": "random_crop", "size": size}
    return [pad, crop] if saved.flag("pad_if_needed", False) else [crop]


def _pad(saved: Saved) -> Arguments:
    widths = saved.numbers("padding", 0, range(3, 7, 3))
    if isinstance(widths, list):  # Albumentations goes from the depth to the width, and has an axis's sides together.
        widths = widths[::-1] if len(widths) == 3 else widths[4::-2] + widths[5::-2]
    return {"op": "pad", "padding": widths} | fills(saved)


def _pad_if_needed(saved: Saved) -> Arguments:
    size, multiples = (saved.numbers(name, None, range(3, 4)) for name in ("min_zyx", "pad_divisor_zyx"))
    if size and multiples:
        saved.note("as in Albumentations, pad_divisor_zyx is ignored beside min_zyx; `multiple_of` would apply it")
    position = saved.option("position", "center", {"center": "center", "random": "random"})
    if position == "random":
        saved.note(
            "the size is always the one asked for; Albumentations draws each side's padding apart, and misses it"
        )
    return {"op": "pad", "size": size, "multiple_of": None if size else multiples, "position": position} | fills(saved)


def _coarse_dropout(saved: Saved) -> Arguments:
    shares = [uniform(saved.span(f"hole_{side}_range", (0.1, 0.2))) for side in ("depth", "height", "width")]
    saved.note("mask3d takes fill_mask, or else is left alone, as documented; release 2.0.8 always gives it `fill`")
    holes = uniform(saved.span("num_holes_range", (1, 1)))
    return {"op": "erase", "holes": holes, "rel_size": shares, "rounding": "up"} | filling(saved)


CONVERTERS: dict[str, Converter] = {
    "CenterCrop3D": partial(_crop, "center"),
    "CoarseDropout3D": _coarse_dropout,
    "CubicSymmetry": lambda saved: {"op": "symmetry"},
    "Pad3D": _pad,
    "PadIfNeeded3D": _pad_if_needed,
    "RandomCrop3D": partial(_crop, "random"),
}
