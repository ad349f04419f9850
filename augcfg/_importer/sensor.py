"""Converters for a sensor's noise and colour."""

from augcfg._importer.values import Converter

CONVERTERS: dict[str, Converter] = {}
