"""A config before validation: a tree of values with their file and line, and the limits on its size."""

from dataclasses import dataclass
from typing import Any, NamedTuple

MOST_BYTES = 1_000_000
MOST_LEVELS = 32
MOST_NODES = 100_000


@dataclass(frozen=True)
class Problem:
    """One mistake in a config. A mapping or an override has no file, and a file that cannot be read has no line."""

    file: str | None
    line: int | None
    message: str

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        return f"{place}: {self.message}" if place else self.message


class Unreadable(Exception):
    """Stops loading. Its one argument is the `Problem`."""


class Place(NamedTuple):
    """Where a value was written: a file and line, an override's text, or neither for a Python object."""

    file: str | None = None
    line: int | None = None
    override: str | None = None

    def problem(self, message: str) -> Problem:
        text = message if self.override is None else f"{message} (from the override {self.override[:200]!r})"
        return Problem(self.file, self.line, text.encode(errors="backslashreplace").decode())

    def stop(self, message: str) -> Unreadable:
        return Unreadable(self.problem(message))


class Node(NamedTuple):
    """A value and its place. YAML aliases share a node's dict or list, so copy that before changing it."""

    value: Any
    """A dict or list of nodes, or anything else as a leaf."""
    place: Place
    """For an entry of a mapping, where its key is."""

    def get(self, key: str) -> Any:
        """The value under a key, if this is a mapping that has it."""
        return self.value[key].value if isinstance(self.value, dict) and key in self.value else None

    def without(self, *keys: str) -> "Node":
        return Node({key: child for key, child in self.value.items() if key not in keys}, self.place)

    def step_name(self) -> str | None:
        name = self.get("name") or getattr(self.value, "name", None)
        return name if isinstance(name, str) else None


@dataclass
class Budget:
    """Counts nodes and bytes as they are built, so that a small file cannot expand without bound."""

    nodes: int = 0
    bytes: int = 0

    def spend(self, place: Place, *, nodes: int = 0, size: int = 0, level: int = 0) -> None:
        self.nodes += nodes
        self.bytes += size
        if self.nodes > MOST_NODES:
            raise too_large(place, "has too many nodes")
        if self.bytes > MOST_BYTES:
            raise too_large(place, "is too large")
        if level > MOST_LEVELS:
            raise too_large(place, "is nested too deep")

    def require_room(self, place: Place, nodes: int) -> None:
        """Fails early if this many more nodes would pass the limit. It does not count them."""
        if self.nodes + nodes > MOST_NODES:
            raise too_large(place, "has too many nodes")


def too_large(place: Place, how: str) -> Unreadable:
    return place.stop(
        f"the config {how}; the limits are 1 MB, {MOST_LEVELS} levels deep and {MOST_NODES:,} nodes once aliases and "
        "interpolations are expanded. Pass large values in the call, with {arg: name}"
    )


def step_positions(steps: list[Node]) -> dict[str, int]:
    """Where each named step of a list is."""
    return {name: position for position, name in enumerate(map(Node.step_name, steps)) if name is not None}


def path_of(dotted: str) -> list[str]:
    """The keys in `a.b[0].c`."""
    return dotted.strip().replace("[", ".").replace("]", "").split(".")


def index_in(key: str, length: int) -> int | None:
    """The position that a key such as `2` or `-1` means in a list, if any."""
    if key.removeprefix("-").isdecimal() and len(key) < 10 and -length <= int(key) < length:
        return int(key) % length
    return None
