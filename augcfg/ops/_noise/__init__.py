"""Operators that add noise or blank pixels."""
