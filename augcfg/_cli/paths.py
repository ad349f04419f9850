"""Listing, naming and comparing files."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from augcfg._cli.messages import describe_failure

Identity = tuple[int, int]


def walk(folder: Path, failures: list[str], barred: frozenset[Identity | None] = frozenset()) -> Iterator[Path]:
    """The files under a folder. Links are followed, but not in circles, and hidden folders are not entered."""
    try:
        names = sorted(os.listdir(folder))  # noqa: PTH208
    except OSError as error:
        failures.append(describe_failure(error))
        return
    barred |= {identity(folder)}
    for name in names:
        if not os.path.isdir(folder / name):  # noqa: PTH112, as pathlib's raises for a link that may not be followed
            yield folder / name
        elif not name.startswith(".") and identity(folder / name) not in barred:
            yield from walk(folder / name, failures, barred)


def identity(path: Path) -> Identity | None:
    """What all the paths of one file or folder share, through any links. `None` if there is nothing there."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def absolute(path: Path) -> Path:
    """Without `..`, and with links left as they are, so that names stay those that the user sees."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def stem_of(name: str) -> str:
    """A relative path without its suffix."""
    return name.removesuffix(PurePosixPath(name).suffix)


def folded(name: str) -> str:
    """What names share that Windows or macOS would take for one."""
    return normalize("NFC", name).casefold()
