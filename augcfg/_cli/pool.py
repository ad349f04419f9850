"""The inputs of a command as the pool that mixing steps take their partners from."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

from augcfg._cli.annotations.base import Annotation, Dataset, annotated_targets
from augcfg._cli.inputs import Input
from augcfg._cli.messages import describe_failure
from augcfg._config import Config
from augcfg._errors import InputError
from augcfg._runtime.plan import compile
from augcfg._runtime.rows import RowReader
from augcfg._sources import SourceOptions

_BY_POSITION = re.compile(r"\bpartner (\d+)(?=:| is )")


def takes_partners(config: Config, epoch: int) -> bool:
    return RowReader(compile(config)).needs(epoch).mixes is not None


def mixes_targets(config: Config, epoch: int) -> bool:
    """Whether partners bring their annotations too, and do not only lend the images a look."""
    return RowReader(compile(config)).needs(epoch).mixes_targets is not None


@dataclass(frozen=True, slots=True)
class Member:
    """An input and its annotations."""

    input: Input
    annotations: tuple[Annotation, ...] = ()
    fault: str = ""
    """Why it has no usable annotations. It stays in the pool, since leaving it out would change the others' draws."""

    @classmethod
    def of(cls, item: Input, datasets: Sequence[Dataset]) -> Self:
        try:
            return cls(item, tuple([dataset.annotation_of(item) for dataset in datasets]))
        except InputError as error:
            return cls(item, fault=str(error))

    def targets(self, reading: SourceOptions) -> dict[str, Any]:
        if self.fault:
            raise InputError(self.fault)
        return annotated_targets(self.input, self.annotations, reading)


class Members(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, position: int, /) -> Member: ...


def pool_for(item: Input, inputs: Sequence[Input], datasets: Sequence[Dataset]) -> list[Member]:
    """The pool that `run` has for this input."""
    return [Member.of(each, datasets) for each in inputs if each.kind == item.kind]


@dataclass(slots=True)
class Partners:
    """The `mix` of one sample. It reads a member when that is drawn, and keeps a list of those."""

    members: Members
    reading: SourceOptions
    extra_targets: Mapping[str, Any] = field(default_factory=dict)
    state_of: Callable[[Member], object] = lambda _: None
    """Called before a member's files are read, so that a file that changes meanwhile is not taken for unchanged."""
    drawn: dict[int, object] = field(default_factory=dict)
    """The state of each member that was asked for, by its position."""

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, position: int) -> dict[str, Any]:
        member, self.drawn[position] = self.members[position], None
        try:
            self.drawn[position] = self.state_of(member)
            return {**member.targets(self.reading), **self.extra_targets, "index": member.input.index}
        except OSError as error:
            raise InputError(describe_failure(error)) from None

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """A plan knows partners by their positions, which tell the user of a command nothing."""

        def by_path(found: re.Match[str]) -> str:
            return (
                f"partner '{self.members[position].input.path}'"
                if (position := int(found[1])) in self.drawn
                else found[0]
            )

        try:
            yield
        except InputError as error:
            raise InputError(_BY_POSITION.sub(by_path, str(error))) from None
