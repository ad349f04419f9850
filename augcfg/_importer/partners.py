"""Converters for transforms that need another sample, or that look at the mask."""

from augcfg._importer.saved import Arguments, Saved, from_low
from augcfg._importer.values import Converter, fills, mask_fill, resizing, uniform

_METHODS = {"pca": "pca", "standard": "mean_std", "minmax": "min_max"}


def _from_the_pool(saved: Saved) -> None:
    """Albumentations gives each of these transforms partners of its own, under its `metadata_key`."""
    pools = saved.pipeline.pools
    pools.add(str(saved.raw("metadata_key", saved.title)))
    if len(pools) > 1:
        saved.note("a call has one mix=, so it draws from the same samples as the earlier transforms with partners")


def _references(saved: Saved) -> Arguments:
    _from_the_pool(saved)
    saved.skip("reference_images read_fn")
    saved.note('pass the reference pictures to each call as mix=[{"image": picture_or_path}, ...]')
    return {"partner_steps": []}


def _sampled_references(saved: Saved) -> Arguments:
    arguments = _references(saved)
    saved.note("a reference of another size is sampled by its nearest pixels, and so is not smoothed")
    return arguments


def _histogram_matching(saved: Saved) -> Arguments:
    amount = uniform(saved.span("blend_ratio", (0.5, 1)))
    return {"op": "match_histogram", "amount": amount} | _sampled_references(saved)


def _pixel_distribution_adaptation(saved: Saved) -> Arguments:
    method, amount = saved.option("transform_type", "pca", _METHODS), uniform(saved.span("blend_ratio", (0.25, 1)))
    step = {"op": "match_statistics", "method": method, "amount": amount} | _sampled_references(saved)
    saved.note("the blend is as documented, where release 2.0.8 gives dark 8-bit pictures and white float ones")
    if method == "pca":
        saved.note("each principal axis takes the smaller turn, so the picture never becomes a negative")
    return step


def _fda(saved: Saved) -> Arguments:
    step = {"op": "fourier_adaptation", "beta": uniform(saved.span("beta_limit", (0, 0.1), from_low(0)))}
    step |= _references(saved)
    saved.note(
        "the frequencies that change are the paper's square around the mean; Albumentations' is one narrower and off "
        "centre, so at a small beta it may change nothing"
    )
    return step


def _mosaic(saved: Saved) -> list[Arguments]:
    _from_the_pool(saved)
    saved.note("partners are drawn from mix=, a sequence of dicts of the call's own targets, or else from the batch")
    saved.note("the window is one cut of the whole grid; Albumentations shifts a picture within some cells")
    cell = list(saved.pair("cell_shape", (512, 512)))
    fit = [{"op": "resize", "within": cell} | resizing(saved)]
    if saved.option("fit_mode", "cover", {"cover": True, "contain": False}):
        fit = [fit[0] | {"min_size": cell}, {"op": "crop", "crop": cell, "crop_pos_x": 0, "crop_pos_y": 0}]
    mosaic = {
        "op": "grid_mosaic",
        "grid": list(saved.pair("grid_yx", (2, 2))),
        "cell_size": cell,
        "size": list(saved.pair("target_size", (512, 512))),
        "position": uniform(saved.span("center_range", (0.3, 0.7))),
        **fills(saved),
        "partner_steps": fit,
    }
    return [*fit, mosaic]


def _mask_dropout(saved: Saved) -> Arguments:
    names, fill = "fill image_fill_value", 0
    if isinstance(saved.raw(names), str):
        saved.refuse(names, "has no counterpart in augcfg, which does not inpaint; give a number")
    else:
        fill = saved.numbers(names, 0)
    if saved.pipeline.keys.get("targets", {}).keys() & {"boxes", "keypoints"}:
        saved.note("a box shrinks to what is left of it, and goes if nothing is; a keypoint there is not visible")
    return {
        "op": "mask_dropout",
        "count": uniform(saved.span("max_objects", (1, 1), from_low(1))),
        "fill_values": fill,
        "mask_fill": mask_fill(saved, "fill_mask mask_fill_value") or None,
    }


CONVERTERS: dict[str, Converter] = {
    "FDA": _fda,
    "HistogramMatching": _histogram_matching,
    "MaskDropout": _mask_dropout,
    "Mosaic": _mosaic,
    "PixelDistributionAdaptation": _pixel_distribution_adaptation,
}
