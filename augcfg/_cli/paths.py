"""Listing, naming and comparing files."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from augcfg._cli.input_warnings import warn
from augcfg._cli.messages import describe_failure

Identity = tuple[int, int]


def walk(folder: Path, failures: list[str], barred: frozenset[Identity | None] = frozenset()) -> Iterator[Path]:
    """The files under a folder, but not under hidden or `barred` ones.

    A link to a folder is followed unless it leads upwards. It is followed only once, by the way with the fewest links,
    since folders that link to each other can be reached in factorially many ways.
    """
    pending = deque([(folder, barred | _above(folder) | set(map(identity, absolute(folder).parents)))])
    followed = set()
    while pending:
        folder, barred = pending.popleft()
        try:
            names = sorted(os.listdir(folder))  # noqa: PTH208
        except OSError as error:
            failures.append(describe_failure(error))
            continue
        barred |= {here := identity(folder)}
        for name in names:
            path = folder / name
            if not os.path.isdir(path):  # noqa: PTH112, as pathlib's raises for a link that may not be followed
                yield path
            elif name.startswith(".") or identity(path) in barred:
                continue
            elif not path.is_symlink():
                pending.appendleft((path, barred))
            elif (here, name) not in followed:
                followed.add((here, name))
                pending.append((path, barred | _above(path)))
            else:
                warn(f"the link '{path}' was followed under another path, and is not followed again")


def _above(folder: Path) -> set[Identity | None]:
    return set(map(identity, Path(os.path.realpath(folder)).parents))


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
