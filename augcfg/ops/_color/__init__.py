"""Operators that change each pixel's values."""
