"""The operator models, for building a config in typed Python."""

from augcfg.ops._artifacts import Downscale, JpegArtifacts
from augcfg.ops._aware_crops import BoxSafeCrop, MaskAwareCrop
from augcfg.ops._base import Operator
from augcfg.ops._blurs import BoxBlur, Defocus, MedianBlur, MotionBlur
from augcfg.ops._channels import ChannelDropout, ChannelShuffle
from augcfg.ops._color import ColorJitter, Normalize
from augcfg.ops._coordinates import CoordTransform
from augcfg.ops._crops import Crop, RandomCrop, RandomResizedCrop
from augcfg.ops._distortions import Elastic, GridDistortion, LensDistortion
from augcfg.ops._dropout import Erase, GridDropout, PixelDropout
from augcfg.ops._edges import Emboss, Sharpen, UnsharpMask
from augcfg.ops._grain import MultiplicativeNoise, ShotNoise
from augcfg.ops._groups import OneOf, Sequence, SomeOf
from augcfg.ops._histograms import AutoContrast, Clahe, Equalize
from augcfg.ops._hues import ConvertColor, Grayscale, HsvShift
from augcfg.ops._noise import GaussianNoise, SaltAndPepper
from augcfg.ops._perspective import Perspective
from augcfg.ops._policies import RandAugment, TrivialAugment
from augcfg.ops._separable import GaussianBlur, Laplacian
from augcfg.ops._sizes import Pad, Resize
from augcfg.ops._slice import Slice
from augcfg.ops._time import ReverseFrames, SampleFrames
from augcfg.ops._tones import BrightnessContrast, ChannelShift, Gamma, Invert, Posterize, Solarize, ToFloat
from augcfg.ops._transforms import Combine, CropTransform, MatrixTransform, Rotation, Scale, Shear, Translation
from augcfg.ops._turns import Affine, Flip, Rotate90, Transpose
from augcfg.ops._warps import Rotate, WarpAffine

__all__ = [
    "Affine",
    "AutoContrast",
    "BoxBlur",
    "BoxSafeCrop",
    "BrightnessContrast",
    "ChannelDropout",
    "ChannelShift",
    "ChannelShuffle",
    "Clahe",
    "ColorJitter",
    "Combine",
    "ConvertColor",
    "CoordTransform",
    "Crop",
    "CropTransform",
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
    "HsvShift",
    "Invert",
    "JpegArtifacts",
    "Laplacian",
    "LensDistortion",
    "MaskAwareCrop",
    "MatrixTransform",
    "MedianBlur",
    "MotionBlur",
    "MultiplicativeNoise",
    "Normalize",
    "OneOf",
    "Operator",
    "Pad",
    "Perspective",
    "PixelDropout",
    "Posterize",
    "RandAugment",
    "RandomCrop",
    "RandomResizedCrop",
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
    "ToFloat",
    "Translation",
    "Transpose",
    "TrivialAugment",
    "UnsharpMask",
    "WarpAffine",
]
