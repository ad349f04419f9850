"""Converters for transforms that need another sample."""

from augcfg._importer.values import Converter

CONVERTERS: dict[str, Converter] = {}
