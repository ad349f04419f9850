"""Converters for weather and light."""

from augcfg._importer.values import Converter

CONVERTERS: dict[str, Converter] = {}
