"""The code that touches pixels."""

from functools import cache

from augcfg._backends.base import Backend
from augcfg._core.errors import BackendError

NAMES = "auto", "numpy", "cupy", "reference"


def check_name(name: str) -> None:
    if name not in NAMES:
        raise BackendError(f"there is no backend {name!r}; choose one of {', '.join(NAMES)}")


@cache
def get_backend(name: str) -> Backend:
    """Imports a backend when it is first used."""
    if name == "reference":
        from augcfg._backends.reference import ReferenceBackend

        return ReferenceBackend()
    if name == "cupy":
        raise BackendError("this release has no GPU backend; use backend='numpy'")
    from augcfg._backends.cpu import CpuBackend

    return CpuBackend()
