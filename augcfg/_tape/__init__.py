"""Tapes: planning traced into straight-line code, which a kernel plays for later samples with no Python."""
