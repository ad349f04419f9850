"""Models that `augcfg.ops` exports."""

__all__: list[str] = []
