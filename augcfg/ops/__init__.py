"""The operator models, for building a config in typed Python."""

from augcfg._model import registry as _registry
from augcfg._model.base import Operator
from augcfg.ops._color.camera import ColorTemperature, PcaColor, ToneCurve
from augcfg.ops._color.channels import ChannelDropout, ChannelShift, ChannelShuffle
from augcfg.ops._color.coord_transform import CoordTransform
from augcfg.ops._color.histograms import AutoContrast, Clahe, Equalize
from augcfg.ops._color.hues import ColorJitter, ConvertColor, Grayscale, HsvGain, HsvShift
from augcfg.ops._color.intensity import BiasField, IntensityContrast, IntensityGamma, IntensityScale
from augcfg.ops._color.stains import StainJitter
from augcfg.ops._color.tones import (
    BrightnessContrast,
    FromFloat,
    Gamma,
    Invert,
    Normalize,
    Posterize,
    Solarize,
    ToFloat,
)
from augcfg.ops._color.windows import IntensityWindow, PercentileWindow, ZScore
from augcfg.ops._control.augmix import Augmix, TimmAugmix
from augcfg.ops._control.auto_augment import RandAugment, TrivialAugment
from augcfg.ops._control.groups import OneOf, Sequence, SomeOf
from augcfg.ops._control.learned_policies import AutoAugment, TimmAutoAugment
from augcfg.ops._control.timm_rand_augment import TimmRandAugment
from augcfg.ops._filters.artifacts import Downscale, JpegArtifacts
from augcfg.ops._filters.blurs import BoxBlur, Defocus, MedianBlur, MotionBlur
from augcfg.ops._filters.lens import ChromaticAberration, GlassBlur, ZoomBlur
from augcfg.ops._filters.morphology import Morphology
from augcfg.ops._filters.point_spread import GeneralizedBlur, Ringing
from augcfg.ops._filters.separable import GaussianBlur, Laplacian
from augcfg.ops._filters.sharpening import Emboss, Sharpen, UnsharpMask
from augcfg.ops._geometry.box_crop import BoxCrop
from augcfg.ops._geometry.crop_and_pad import CropAndPad
from augcfg.ops._geometry.crops import (
    BoxSafeCrop,
    ClassBalancedCrop,
    Crop,
    MaskAwareCrop,
    RandomCrop,
    RandomResizedCrop,
)
from augcfg.ops._geometry.crops_at_a_box import BoxAwareCrop, NearBoxCrop
from augcfg.ops._geometry.distortions import Elastic, GridDistortion, LensDistortion
from augcfg.ops._geometry.flips_and_affine import Affine, Flip, Rotate90, Symmetry, Transpose
from augcfg.ops._geometry.frames import ReverseFrames, SampleFrames
from augcfg.ops._geometry.iou_crop import IouCrop
from augcfg.ops._geometry.meshes import GridShuffle, MeshDistortion
from augcfg.ops._geometry.patch import Patch
from augcfg.ops._geometry.perspective import Perspective
from augcfg.ops._geometry.resize_and_pad import Pad, Resize, ZoomOut
from augcfg.ops._geometry.scans import Orient, Resample
from augcfg.ops._geometry.slice import Slice
from augcfg.ops._geometry.transforms import Combine, CropTransform, MatrixTransform, Rotation, Scale, Shear, Translation
from augcfg.ops._geometry.warps import Rotate, WarpAffine
from augcfg.ops._mixing.adaptation import FourierAdaptation, MatchHistogram, MatchStatistics
from augcfg.ops._mixing.copy_paste import CopyPaste
from augcfg.ops._mixing.grid_mosaic import GridMosaic
from augcfg.ops._mixing.mixup_and_cutmix import Cutmix, Mixup
from augcfg.ops._mixing.mosaic import Mosaic
from augcfg.ops._noise.constrained_dropout import ConstrainedDropout
from augcfg.ops._noise.dropout import Erase, GridDropout, PixelDropout
from augcfg.ops._noise.mask_dropout import MaskDropout
from augcfg.ops._noise.noise import GaussianNoise, MultiplicativeNoise, SaltAndPepper, ShotNoise
from augcfg.ops._noise.sensor import AdditiveNoise, IsoNoise
from augcfg.ops._weather.air import Fog, Rain, Snow
from augcfg.ops._weather.light import Illumination, Plasma, Shadow, SunFlare
from augcfg.ops._weather.surfaces import Gravel, SnowCover, Spatter

__all__ = [
    "AdditiveNoise",
    "Affine",
    "Augmix",
    "AutoAugment",
    "AutoContrast",
    "BiasField",
    "BoxAwareCrop",
    "BoxBlur",
    "BoxCrop",
    "BoxSafeCrop",
    "BrightnessContrast",
    "ChannelDropout",
    "ChannelShift",
    "ChannelShuffle",
    "ChromaticAberration",
    "Clahe",
    "ClassBalancedCrop",
    "ColorJitter",
    "ColorTemperature",
    "Combine",
    "ConstrainedDropout",
    "ConvertColor",
    "CoordTransform",
    "CopyPaste",
    "Crop",
    "CropAndPad",
    "CropTransform",
    "Cutmix",
    "Defocus",
    "Downscale",
    "Elastic",
    "Emboss",
    "Equalize",
    "Erase",
    "Flip",
    "Fog",
    "FourierAdaptation",
    "FromFloat",
    "Gamma",
    "GaussianBlur",
    "GaussianNoise",
    "GeneralizedBlur",
    "GlassBlur",
    "Gravel",
    "Grayscale",
    "GridDistortion",
    "GridDropout",
    "GridMosaic",
    "GridShuffle",
    "HsvGain",
    "HsvShift",
    "Illumination",
    "IntensityContrast",
    "IntensityGamma",
    "IntensityScale",
    "IntensityWindow",
    "Invert",
    "IouCrop",
    "IsoNoise",
    "JpegArtifacts",
    "Laplacian",
    "LensDistortion",
    "MaskAwareCrop",
    "MaskDropout",
    "MatchHistogram",
    "MatchStatistics",
    "MatrixTransform",
    "MedianBlur",
    "MeshDistortion",
    "Mixup",
    "Morphology",
    "Mosaic",
    "MotionBlur",
    "MultiplicativeNoise",
    "NearBoxCrop",
    "Normalize",
    "OneOf",
    "Operator",
    "Orient",
    "Pad",
    "Patch",
    "PcaColor",
    "PercentileWindow",
    "Perspective",
    "PixelDropout",
    "Plasma",
    "Posterize",
    "Rain",
    "RandAugment",
    "RandomCrop",
    "RandomResizedCrop",
    "Resample",
    "Resize",
    "ReverseFrames",
    "Ringing",
    "Rotate",
    "Rotate90",
    "Rotation",
    "SaltAndPepper",
    "SampleFrames",
    "Scale",
    "Sequence",
    "Shadow",
    "Sharpen",
    "Shear",
    "ShotNoise",
    "Slice",
    "Snow",
    "SnowCover",
    "Solarize",
    "SomeOf",
    "Spatter",
    "StainJitter",
    "SunFlare",
    "Symmetry",
    "TimmAugmix",
    "TimmAutoAugment",
    "TimmRandAugment",
    "ToFloat",
    "ToneCurve",
    "Translation",
    "Transpose",
    "TrivialAugment",
    "UnsharpMask",
    "WarpAffine",
    "ZScore",
    "ZoomBlur",
    "ZoomOut",
]
_registry.add_built_in(globals()[name] for name in __all__)
