"""Converters for volumes."""

from augcfg._importer.values import Converter

CONVERTERS: dict[str, Converter] = {}
