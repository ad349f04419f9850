"""Models that `augcfg.ops` exports."""

from augcfg.ops._color.camera import ColorTemperature, PcaColor, ToneCurve
from augcfg.ops._color.tones import FromFloat
from augcfg.ops._noise.sensor import AdditiveNoise, IsoNoise
from augcfg.ops._weather.air import Fog, Rain, Snow
from augcfg.ops._weather.light import Illumination, Plasma, Shadow, SunFlare
from augcfg.ops._weather.surfaces import Gravel, SnowCover, Spatter

__all__ = [
    "AdditiveNoise",
    "ColorTemperature",
    "Fog",
    "FromFloat",
    "Gravel",
    "Illumination",
    "IsoNoise",
    "PcaColor",
    "Plasma",
    "Rain",
    "Shadow",
    "Snow",
    "SnowCover",
    "Spatter",
    "SunFlare",
    "ToneCurve",
]
