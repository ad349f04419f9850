"""Draws that stand for a function of Albumentations' own draws."""

from collections.abc import Iterable
from typing import Any

from augcfg._importer.saved import Span


def rounded(value: float) -> float:
    return float(f"{value:.3g}")


def five_within(span: Span) -> list[float]:
    """The quartiles of a uniform draw."""
    return [span[0] + (span[1] - span[0]) * i / 4 for i in range(5)]


def with_quartiles(values: Iterable[float]) -> Any:
    """A draw that has the quartiles of these equally likely values."""
    ordered = sorted(values)
    edges = [rounded(ordered[round(i * (len(ordered) - 1) / 4)]) for i in range(5)]
    return edges[0] if edges[0] == edges[-1] else {"piecewise": edges}
