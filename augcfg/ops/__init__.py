"""The operator models, for building a config in typed Python."""

from augcfg._model import registry as _registry
from augcfg._model.base import Operator
from augcfg.ops import _crops_exports, _light_exports, _optics_exports, _partners_exports
from augcfg.ops._color.channels import ChannelDropout, ChannelShift, ChannelShuffle
from augcfg.ops._color.coord_transform import CoordTransform
from augcfg.ops._color.histograms import AutoContrast, Clahe, Equalize
from augcfg.ops._color.hues import ColorJitter, ConvertColor, Grayscale, HsvGain, HsvShift
from augcfg.ops._color.intensity import BiasField, IntensityContrast, IntensityGamma, IntensityScale
from augcfg.ops._color.stains import StainJitter
from augcfg.ops._color.tones import BrightnessContrast, Gamma, Invert, Normalize, Posterize, Solarize, ToFloat
from augcfg.ops._color.windows import IntensityWindow, PercentileWindow, ZScore
from augcfg.ops._control.augmix import Augmix, TimmAugmix
from augcfg.ops._control.auto_augment import RandAugment, TrivialAugment
from augcfg.ops._control.groups import OneOf, Sequence, SomeOf
from augcfg.ops._control.learned_policies import AutoAugment, TimmAutoAugment
from augcfg.ops._control.timm_rand_augment import TimmRandAugment
from augcfg.ops._filters.artifacts import Downscale, JpegArtifacts
from augcfg.ops._filters.blurs import BoxBlur, Defocus, MedianBlur, MotionBlur
from augcfg.ops._filters.separable import GaussianBlur, Laplacian
from augcfg.ops._filters.sharpening import Emboss, Sharpen, UnsharpMask
from augcfg.ops._geometry.box_crop import BoxCrop
from augcfg.ops._geometry.crops import (
    BoxSafeCrop,
    ClassBalancedCrop,
    Crop,
    MaskAwareCrop,
    RandomCrop,
    RandomResizedCrop,
)
from augcfg.ops._geometry.distortions import Elastic, GridDistortion, LensDistortion
from augcfg.ops._geometry.flips_and_affine import Affine, Flip, Rotate90, Transpose
from augcfg.ops._geometry.frames import ReverseFrames, SampleFrames
from augcfg.ops._geometry.iou_crop import IouCrop
from augcfg.ops._geometry.patch import Patch
from augcfg.ops._geometry.perspective import Perspective
from augcfg.ops._geometry.resize_and_pad import Pad, Resize, ZoomOut
from augcfg.ops._geometry.scans import Orient, Resample
from augcfg.ops._geometry.slice import Slice
from augcfg.ops._geometry.transforms import Combine, CropTransform, MatrixTransform, Rotation, Scale, Shear, Translation
from augcfg.ops._geometry.warps import Rotate, WarpAffine
from augcfg.ops._mixing.copy_paste import CopyPaste
from augcfg.ops._mixing.mixup_and_cutmix import Cutmix, Mixup
from augcfg.ops._mixing.mosaic import Mosaic
from augcfg.ops._noise.dropout import Erase, GridDropout, PixelDropout
from augcfg.ops._noise.noise import GaussianNoise, MultiplicativeNoise, SaltAndPepper, ShotNoise

__all__ = [
    "Affine",
    "Augmix",
    "AutoAugment",
    "AutoContrast",
    "BiasField",
    "BoxBlur",
    "BoxCrop",
    "BoxSafeCrop",
    "BrightnessContrast",
    "ChannelDropout",
    "ChannelShift",
    "ChannelShuffle",
    "Clahe",
    "ClassBalancedCrop",
    "ColorJitter",
    "Combine",
    "ConvertColor",
    "CoordTransform",
    "CopyPaste",
    "Crop",
    "CropTransform",
    "Cutmix",
    "Defocus",
    "Downscale",
    "Elastic",
    "Emboss",
    "Equalize",
    "Erase",
    "Flip",
    "Gamma",
    "GaussianBlur",
    "GaussianNoise",
    "Grayscale",
    "GridDistortion",
    "GridDropout",
    "HsvGain",
    "HsvShift",
    "IntensityContrast",
    "IntensityGamma",
    "IntensityScale",
    "IntensityWindow",
    "Invert",
    "IouCrop",
    "JpegArtifacts",
    "Laplacian",
    "LensDistortion",
    "MaskAwareCrop",
    "MatrixTransform",
    "MedianBlur",
    "Mixup",
    "Mosaic",
    "MotionBlur",
    "MultiplicativeNoise",
    "Normalize",
    "OneOf",
    "Operator",
    "Orient",
    "Pad",
    "Patch",
    "PercentileWindow",
    "Perspective",
    "PixelDropout",
    "Posterize",
    "RandAugment",
    "RandomCrop",
    "RandomResizedCrop",
    "Resample",
    "Resize",
    "ReverseFrames",
    "Rotate",
    "Rotate90",
    "Rotation",
    "SaltAndPepper",
    "SampleFrames",
    "Scale",
    "Sequence",
    "Sharpen",
    "Shear",
    "ShotNoise",
    "Slice",
    "Solarize",
    "SomeOf",
    "StainJitter",
    "TimmAugmix",
    "TimmAutoAugment",
    "TimmRandAugment",
    "ToFloat",
    "Translation",
    "Transpose",
    "TrivialAugment",
    "UnsharpMask",
    "WarpAffine",
    "ZScore",
    "ZoomOut",
]
for _family in _crops_exports, _light_exports, _optics_exports, _partners_exports:
    globals().update({name: getattr(_family, name) for name in _family.__all__})
    __all__ += _family.__all__
_registry.add_built_in(globals()[name] for name in __all__)
