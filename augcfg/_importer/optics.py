"""Converters of lens faults, shaped blurs, morphology, and the warps and shuffles on a grid."""

import math

from augcfg._importer.filters import window_radius
from augcfg._importer.saved import Arguments, Saved, from_low, symmetric
from augcfg._importer.values import Converter, per_element, uniform, warping
from augcfg.ops._filters.lens import MOST_COPIES

_FRINGES = {"green_purple": "green_purple", "red_blue": "red_blue", "random": "either"}
_SCIKIT_POLICIES = {"constant": "pad", "edge": "edge", "symmetric": "reflect", "reflect": "reflect_101", "wrap": "wrap"}


def _chromatic_aberration(saved: Saved) -> Arguments:
    saved.note("the lens is centred exactly, which differs by half a pixel")
    return {
        "op": "chromatic_aberration",
        "strength": uniform(saved.limit("primary_distortion_limit", 0.02)),
        "corner_strength": uniform(saved.limit("secondary_distortion_limit", 0.05)),
        "fringes": saved.option("mode", "green_purple", _FRINGES),
        "interpolation": warping(saved)["interpolation"],
    }


def _zoom_blur(saved: Saved) -> Arguments:
    zoom, step = saved.span("max_factor", (1, 1.31), from_low(1)), saved.span("step_factor", (0.01, 0.03))
    saved.note("each copy is centred exactly, which differs by up to a pixel")
    if zoom[1] - 1 > step[0] * MOST_COPIES:
        saved.note(f"the step is widened where it would make over {MOST_COPIES} copies")
    return {"op": "zoom_blur", "zoom": uniform(zoom), "step": uniform(step)}


def _glass_blur(saved: Saved) -> Arguments:
    saved.note("each pixel makes one move, of about the same spread as its swaps, and those along the edges move too")
    if saved.option("mode", "fast", {"fast": False, "exact": True}):
        saved.note("mode: the picture does not drift down and to the right, as it does under exact swaps")
    reach, rounds = saved.number("max_delta", 4), max(saved.number("iterations", 2), 0)
    # A swap is by a whole number from -reach up to, but not including, reach.
    spread = round(math.sqrt(rounds * (2 * reach * reach + 1) / 6), 2)
    return {"op": "glass_blur", "sigma": saved.number("sigma", 0.7), "displacement": spread}


def _advanced_blur(saved: Saved) -> Arguments:
    sigmas = [saved.span(f"sigma_{x}_limit sigma{x.upper()}_limit", (0.2, 1), from_low(0)) for x in "xy"]
    low, high = saved.span("noise_limit", (0.9, 1.1), from_low(0))
    noise = (high - low) / (high + low) if low >= 0 < high else 0
    if low < 0:
        saved.refuse("noise_limit", "must not be negative")
    blur = {
        "op": "generalized_blur",
        "radius": window_radius(saved, steps_by_two=True),
        "sigma": per_element(list(map(uniform, sigmas))),
        "angle": uniform(saved.span("rotate_limit", (-90, 90), symmetric)),
        "noise": min(round(noise, 4), 0.99),
    }
    peaked, flat = saved.span("beta_limit", (0.5, 8), from_low(0))
    if not peaked < 1 < flat:
        saved.refuse("beta_limit", "must reach from under 1 to over 1")
    # Each side of 1 is as likely, however long it is.
    return {"op": "one_of", "steps": [blur | {"beta": uniform(span)} for span in ((peaked, 1), (1, flat))]}


def _ringing(saved: Saved) -> Arguments:
    cutoff = saved.span("cutoff", (math.pi / 4, math.pi / 2), from_low(math.pi / 2))
    return {"op": "ringing", "radius": window_radius(saved, True, (7, 15)), "cutoff": uniform(cutoff)}


def _morphological(saved: Saved) -> Arguments:
    saved.note("only images are filtered; Albumentations also filters masks, and fits boxes to the filtered ones")
    width, height = saved.pair("scale", (2, 3))  # They are the window's sides, though documented as a range.
    operation = saved.option("operation", "dilation", {"dilation": "dilate", "erosion": "erode"})
    # OpenCV's ellipse of one row is a single pixel.
    return {"op": "morphology", "operation": operation, "size": [height, 1 if height == 1 else width]}


def _piecewise_affine(saved: Saved) -> Arguments:
    saved.skip("keypoint_remapping_method keypoints_threshold")  # They only steer estimates of what is exact here.
    if saved.has("mode"):  # These releases warped with scikit-image, and took its names and its splines' orders.
        edges = _as_scikit_image(saved)
    else:
        saved.note("this is the documented warp; Albumentations' own has whirls at its grid points, whatever the scale")
        edges = warping(saved)
    return {
        "op": "mesh_distortion",
        "cells": [uniform(saved.span(name, (4, 4)), offset=-1) for name in ("nb_rows", "nb_cols")],
        "displacement" if saved.flag("absolute_scale", False) else "scale": uniform(saved.span("scale", (0.03, 0.05))),
        "between": "triangles",
        "edges": "inside",
    } | edges


def _as_scikit_image(saved: Saved) -> Arguments:
    order = saved.option("interpolation", 1, {order: order for order in range(6)})
    if order > 1:
        saved.note(f"the spline of order {order} is approximated by the cubic filter")
    edges = warping(saved) | {"interpolation": ("nearest", "linear", "cubic")[min(order, 2)]}
    policy = saved.option("mode", "constant", _SCIKIT_POLICIES)
    return edges if policy == "pad" else {"interpolation": edges["interpolation"], "out_of_bounds_policy": policy}


def _thin_plate_spline(saved: Saved) -> Arguments:
    saved.skip("keypoint_remapping_method")
    saved.note("a cubic spline through the same control points stands for the thin-plate one")
    cells = saved.number("num_control_points", 4) - 1
    if not saved.before(2):
        saved.note("points move by a tenth of scale_range, as in 1.4.24; 2.0.8 bends several times as far, and folds")
    scale = uniform(saved.span("scale_range", (0.2, 0.4)), gain=0.1)
    return {"op": "mesh_distortion", "cells": cells, "scale": scale} | warping(saved)


def _grid_elastic(saved: Saved) -> Arguments:
    saved.note("neighbouring cells share their corners, so the picture neither tears nor leaves its edges")
    if not saved.has("num_grid_xy"):
        saved.refuse("num_grid_xy", "is required")
    return {
        "op": "mesh_distortion",
        "cells": list(saved.pair("num_grid_xy", (1, 1))),  # The rows come first, whatever the name says.
        "displacement": saved.number("magnitude"),
        "noise": "uniform",
        "between": "bilinear",
        "edges": "fixed",
        "interpolation": warping(saved)["interpolation"],
        "out_of_bounds_policy": "edge",
    }


def _grid_shuffle(saved: Saved) -> Arguments:
    saved.note("where the size does not divide, the larger cells are always the first")
    if "boxes" in saved.pipeline.keys.get("targets", {}):
        saved.note("a box that spans cells encloses all its pieces, where Albumentations makes a box of each")
    return {"op": "grid_shuffle", "cells": list(saved.pair("grid", (3, 3)))}


CONVERTERS: dict[str, Converter] = {
    "AdvancedBlur": _advanced_blur,
    "ChromaticAberration": _chromatic_aberration,
    "GlassBlur": _glass_blur,
    "GridElasticDeform": _grid_elastic,
    "Morphological": _morphological,
    "PiecewiseAffine": _piecewise_affine,
    "RandomGridShuffle": _grid_shuffle,
    "RingingOvershoot": _ringing,
    "ThinPlateSpline": _thin_plate_spline,
    "ZoomBlur": _zoom_blur,
}
