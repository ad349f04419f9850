"""The model of a whole config."""

from itertools import islice
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ModelWrapValidatorHandler, model_serializer, model_validator
from pydantic_core.core_schema import SerializationInfo, SerializerFunctionWrapHandler

from augcfg._config.aimed_steps import images_aimed_at, only_faults
from augcfg._config.full_scale import full_scale_faults
from augcfg._config.interpolation import escaped
from augcfg._config.mixing_limit import most_samples_read
from augcfg._config.targets import read_targets
from augcfg._config.views import View, read_views
from augcfg._ir.dtypes import DTypeName
from augcfg._model.base import Model
from augcfg._model.faults import MOST_FAULTS, Fault, error_of
from augcfg._model.hints import short_repr
from augcfg._model.nonfinite import NoData
from augcfg._model.registry import Steps
from augcfg._random.values import LARGEST
from augcfg._targets.kinds import MAIN_TARGETS, TargetOptions


def _known_version(version: Any) -> Any:
    if type(version) is not int or version < 1:
        raise ValueError(f"must be 1, not {short_repr(version)}")
    if version > 1:
        raise ValueError(f"version {short_repr(version)} is later than this augcfg reads, which is 1; upgrade augcfg")
    return version


def _int_if_whole(number: Any) -> Any:
    """Lets an integer be written as `1e9`, which YAML reads as a float."""
    return int(number) if isinstance(number, float) and number.is_integer() else number


def _escaped_throughout(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _escaped_throughout(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_escaped_throughout(part) for part in value]
    return escaped(value) if isinstance(value, str) else value


def _drop_unstated_fills(value: Any, dump: Any) -> None:
    """Under `input.nodata` they stand for that, so a dump must not state 0."""
    if isinstance(value, tuple) and isinstance(dump, list | tuple):
        for part, its_dump in zip(value, dump, strict=False):
            _drop_unstated_fills(part, its_dump)
    elif isinstance(value, Model | dict) and isinstance(dump, dict):
        if isinstance(value, Model) and "fill_values" not in value.model_fields_set:
            dump.pop("fill_values", None)
        for name, part in dict(value).items():
            _drop_unstated_fills(part, dump.get(name))


class InputOptions(Model):
    """How inputs are read."""

    color: Literal["rgb", "bgr", "gray", "unchanged"] = "rgb"
    """What files, NV12 and P010 decode to, and the order that arrays are already in. Only `unchanged` keeps alpha."""
    layout: Literal["HWC", "CHW"] = "HWC"
    """Where the channels of an input array are."""
    max_value: Annotated[float, Field(gt=0, le=LARGEST)] | None = None
    """Full scale. By default the top of an integer type or of a file's stated depth, and 1 for floats."""
    min_value: Annotated[float, Field(ge=-LARGEST, le=LARGEST)] | None = None
    """The lower clamp. By default 0, or the minimum of a signed integer type."""
    clamp: bool | None = None
    """Whether colour and noise steps clamp floats to the range, as they do by default. False lets z-scores through."""
    nodata: NoData | None = None
    """The value that marks an image's missing pixels, such as 0 or `nan`. No step blends or changes them."""
    max_pixels: Annotated[int, Field(ge=1, le=2**62), BeforeValidator(_int_if_whole)] = 2**30
    """The most pixels in any one array, decoded or produced."""
    exif_orientation: bool = True
    """Whether files are turned upright by their EXIF tag."""
    truncated: Literal["error", "fill"] = "error"
    """Whether a cut-off JPEG is refused, or gives the rows that it has with grey below."""
    flat: bool = False
    """Whether the steps were chosen for images and clips alone, so that a call with a volume gives a warning."""

    @model_validator(mode="after")
    def _range_ascends(self) -> Self:
        if self.min_value is not None and self.max_value is not None and self.min_value >= self.max_value:
            raise ValueError(f"min_value is {self.min_value:g}, but must be under max_value, {self.max_value:g}")
        return self


class OutputOptions(Model):
    """How image-like targets are returned."""

    layout: Literal["HWC", "CHW", "CFHW"] = "HWC"
    """Where the channels go. `CHW` gives clips as `FCHW` and volumes as `CDHW`. `CFHW` puts them before frames too."""
    dtype: DTypeName | None = None
    """A last cast, never of masks, that rounds and saturates and does not rescale."""


class Config(Model):
    """An augmentation pipeline, validated and immutable. `augcfg.load` gives one, and `augcfg.compile` takes one."""

    version: Annotated[Literal[1], BeforeValidator(_known_version)] = 1
    """The version of the config language."""
    description: str | None = None
    """Free text."""
    seed: Annotated[int, Field(ge=0, lt=2**128), BeforeValidator(_int_if_whole)] | None = None
    """Fixes every draw. Left out, each plan takes fresh entropy."""
    fuse: bool = True
    """Whether steps may merge. False runs them one at a time, rounding after each."""
    input: InputOptions = Field(default_factory=InputOptions)
    """The colour order, layout, range and largest size of inputs."""
    targets: Annotated[dict[str, TargetOptions], BeforeValidator(read_targets)] = Field(default_factory=dict)
    """Options by target name. A name that is not built in needs a `kind`."""
    steps: Steps = ()
    """A list of steps, or an ordered mapping of name to step. A null step is left out."""
    views: Annotated[dict[str, View], BeforeValidator(read_views)] = Field(default_factory=dict)
    """Several results of one call, by name. They share one run of `steps`, and each goes on with its own."""
    output: OutputOptions = Field(default_factory=OutputOptions)
    """The layout and dtype of image-like targets."""

    @model_validator(mode="wrap")
    @classmethod
    def _check_order_of_steps(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        config = validate(given)
        images = images_aimed_at(config)
        faults = list(islice(only_faults(config, given), MOST_FAULTS)) if images else []
        if faults := faults or list(islice(full_scale_faults(config, given, images), MOST_FAULTS)):
            raise error_of(cls.__name__, faults)
        for name in MAIN_TARGETS:
            if getattr(config.targets.get(name), "stretch", False):
                message = "is for the other targets, as the main one sets the size"
                raise error_of(cls.__name__, [Fault(("targets", name, "stretch"), message)])
        most_samples_read(config)
        return config

    @model_serializer(mode="wrap")
    def _escape_interpolations(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        """Text that holds `${` must not become an interpolation when a dump is loaded."""
        dumped = dump(self)
        if self.input.nodata is not None:
            _drop_unstated_fills(self, dumped)
        return _escaped_throughout(dumped) if info.mode_is_json() else dumped

    @classmethod
    def model_json_schema(cls, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The schema that `augcfg schema` prints."""
        from augcfg._config.schema import json_schema  # Imported late, as few runs need it.

        return json_schema(Config)
