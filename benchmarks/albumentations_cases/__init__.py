"""More transforms to time beside Albumentations'. Each module is a family, and has `CASES`.

A case is a function from the `albumentations` module to a transform. If that needs more than an 8-bit image, the case
is the function and one of the keys of `INPUTS`.
"""

import pkgutil
from importlib import import_module

INPUTS = {
    "image": "small_photos",
    "float": "small_float_photos",
    "mask": "small_photos_with_masks",
    "boxes": "small_photos_with_boxes",
    "partner": "small_photos_with_partners",
    "volume": "volumes_with_masks",
}
"""The method of `Inputs` that gives each kind's samples, as augcfg's keywords."""

CASES = {
    name: case if isinstance(case, tuple) else (case, "image")
    for family in pkgutil.iter_modules(__path__)
    for name, case in import_module(f"{__name__}.{family.name}").CASES.items()
}
