"""What identifies a compiled kernel."""

from typing import NamedTuple


class KernelName(NamedTuple):
    module: str
    """Its function `kernel` does the work."""
    entry: str = "augcfg._jit.entry.each_request"
    """The C function around that."""
    wide: bool = False

    @property
    def symbol(self) -> str:
        return f"augcfg_{self.module.rpartition('.')[2]}_float{64 if self.wide else 32}"
