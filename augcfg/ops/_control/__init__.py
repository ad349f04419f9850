"""Operators that choose and run other steps."""
