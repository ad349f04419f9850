"""Converters for lenses and blurs."""

from augcfg._importer.values import Converter

CONVERTERS: dict[str, Converter] = {}
