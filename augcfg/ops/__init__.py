"""The operator models, for building a config in typed Python."""

from augcfg.ops._base import Operator
from augcfg.ops._color import ColorJitter, Normalize
from augcfg.ops._coordinates import CoordTransform
from augcfg.ops._crops import Crop, RandomCrop, RandomResizedCrop
from augcfg.ops._groups import OneOf, Sequence, SomeOf
from augcfg.ops._noise import GaussianNoise, SaltAndPepper
from augcfg.ops._separable import GaussianBlur, Laplacian
from augcfg.ops._sizes import Pad, Resize
from augcfg.ops._slice import Slice
from augcfg.ops._transforms import Combine, CropTransform, MatrixTransform, Rotation, Scale, Shear, Translation
from augcfg.ops._turns import Affine, Flip, Rotate90
from augcfg.ops._warps import Rotate, WarpAffine

__all__ = [
    "Affine",
    "ColorJitter",
    "Combine",
    "CoordTransform",
    "Crop",
    "CropTransform",
    "Flip",
    "GaussianBlur",
    "GaussianNoise",
    "Laplacian",
    "MatrixTransform",
    "Normalize",
    "OneOf",
    "Operator",
    "Pad",
    "RandomCrop",
    "RandomResizedCrop",
    "Resize",
    "Rotate",
    "Rotate90",
    "Rotation",
    "SaltAndPepper",
    "Scale",
    "Sequence",
    "Shear",
    "Slice",
    "SomeOf",
    "Translation",
    "WarpAffine",
]
