"""What every form of annotation has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from augcfg._cli.inputs import Input
from augcfg._cli.results import Result
from augcfg._config import Config
from augcfg._errors import InputError, WarnOnce
from augcfg._sources import SourceOptions, open_source
from augcfg._targets.kinds import OPTIONS


class StaleError(InputError):
    """An annotation that would not follow its pixels."""


class Annotation(ABC):
    """One image's annotations of one form. It pickles."""

    folder: ClassVar[str] = ""
    """Where its own files go in the output folder, ending with a slash."""
    path: Path | None
    """The file that holds this image's annotations alone, if there is one."""

    @abstractmethod
    def targets(self, size: tuple[int, int]) -> dict[str, Any]:
        """For the plan, given the upright image's size.

        Boxes are `xyxy`, with row numbers as their labels, and keypoints have COCO's flag as their third column.
        """

    def captions(self) -> list[str]:
        """The class of each row."""
        return []

    def files(self, result: Result, stem: str) -> dict[str, bytes]:
        """The result's annotations, by their paths in the output folder."""
        return {}

    def entry(self, result: Result, image_name: str) -> Any:
        """The result's part of a file that all the outputs share, as JSON values."""
        return None

    def identity(self) -> object:
        """What decides its output, beside the state of `path`. Only the `repr` is used."""
        return type(self).__name__


class Carrier(ABC):
    """The annotations of one form for a set of inputs."""

    files_read: list[Path]

    @abstractmethod
    def annotation_of(self, item: Input) -> Annotation: ...

    def adapt(self, config: Config) -> Config:
        """The config with the target options that this form implies."""
        return config

    def refuse_stale(self, drop: bool) -> None:
        """Raises for annotations that are not carried, unless they may be dropped and can be."""
        return

    def shared_files(self, entries: Sequence[Any]) -> dict[str, bytes]:
        """The files that belong to no one image. Their names do not depend on the entries."""
        return {}


class _Silent(WarnOnce):
    def __call__(self, cause: str, message: str) -> None:
        return


def reading_options(config: Config) -> SourceOptions:
    """For a look at a file's header. It gives no warnings, as the plan opens the file too."""
    given = config.input
    settings = given.color, given.layout, given.exif_orientation, given.max_pixels
    return SourceOptions(*settings, truncated=given.truncated, warn=_Silent())


def annotated_targets(item: Input, annotations: Sequence[Annotation], reading: SourceOptions) -> dict[str, Any]:
    targets = item.targets
    if not annotations:
        return targets
    if item.kind != "image":
        raise InputError(f"annotation files describe still images, and this is a {item.kind}; run it without them")
    source = open_source(item.path, "image", reading, "image")
    height, width = source.upright_size
    for annotation in annotations:
        targets |= annotation.targets((height, width))
    return targets


def with_target_options(config: Config, name: str, **changes: Any) -> Config:
    options = config.targets.get(name) or OPTIONS[name]()
    return config.model_copy(update={"targets": config.targets | {name: options.model_copy(update=changes)}})


def with_plain_coordinates(config: Config) -> Config:
    """For boxes and keypoints as `Annotation.targets` gives them, whatever form the config's own callers use."""
    config = with_target_options(config, "boxes", format="xyxy")
    return with_target_options(config, "keypoints", visibility_column=2, coordinates="continuous")
