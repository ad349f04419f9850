"""Tapes: planning traced into straight-line code, which a kernel replays for later samples with no Python."""
