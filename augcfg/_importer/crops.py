"""Converters for crops that pad or follow boxes."""

from augcfg._importer.values import Converter

CONVERTERS: dict[str, Converter] = {}
