"""Loads every kernel that a plan can reach before it is needed, so that no later call stalls."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from augcfg._backends import get_backend
from augcfg._backends.base import Backend
from augcfg._backends.cpu import CpuBackend, loading
from augcfg._backends.families import EFFECTS, RARE
from augcfg._backends.reach import Reach
from augcfg._backends.tables import is_wide
from augcfg._compiler.steps import build_view_nodes
from augcfg._compiler.survey import Survey, survey
from augcfg._errors import Error
from augcfg._ir.canvas import Canvas, CanvasKind
from augcfg._ir.coordinates import is_geometric
from augcfg._ir.geometry import TakeFrames
from augcfg._ir.numbers import DType
from augcfg._jit.names import KernelName
from augcfg._runtime.engine import Engine
from augcfg._sources import ArraySource, Source
from augcfg._sources.arrays.host import with_axes
from augcfg._sources.arrays.lazy import LazySource
from augcfg._sources.bands import BandSet
from augcfg._sources.base import Decoded
from augcfg._sources.device.sources import DeviceSource
from augcfg._sources.formats import STILL_FORMATS, load_decoder
from augcfg._sources.jpeg.base import JpegStill
from augcfg._sources.scans.channels import Channels
from augcfg._sources.video.yuv import Planes
from augcfg._tape.tree import GROUP_PLAYER, PLAYER
from augcfg._targets.flow import Displacement
from augcfg._targets.image import Image
from augcfg._targets.kinds import IN_ORDER
from augcfg._targets.mask import Mask
from augcfg._targets.target import PixelTarget, Target

_PLAYER = KernelName(PLAYER)
_FOR_GPU = KernelName(GROUP_PLAYER), KernelName("augcfg._backends.cuda.grid_kernel")
_JPEG = KernelName("augcfg._sources.jpeg.window_kernel"), KernelName("augcfg._sources.jpeg.scan_kernel")
_UINT8, _FLOAT32 = np.dtype(np.uint8), np.dtype(np.float32)
_USUAL_INPUTS: tuple[tuple[CanvasKind, str, tuple[int, ...], DType], ...] = (
    ("image", "HWC", (720, 1280, 3), _UINT8),
    ("video", "FHWC", (64, 720, 1280, 3), _UINT8),
    ("volume", "DHWC", (256, 256, 256, 1), _FLOAT32),
    ("image", "HWC", (720, 1280, 1), _UINT8),
    ("image", "HWC", (720, 1280, 4), _UINT8),
)
"""With no targets to go by, the input is taken to be the first of these that the steps accept."""
_MANY_INSTANCES = 8
_CALL_OPTIONS = "index", "epoch", "view", "args", "record", "mix"
"""A call's arguments may be passed on whole. What is loaded serves any value of these."""


class Needs:
    """The kernels that a plan can call on some input."""

    def __init__(self, engine: Engine, found: Survey) -> None:
        start = found.start
        self._pipeline, self._found, self.reach = engine.pipeline, found, Reach()
        self._has_tapes, self._reads_jpeg = start.frames is None and start.kind != "points", False
        self._of_targets: list[KernelName] = []
        self.reach.add_image(found, engine.pipeline)

    @classmethod
    def of_targets(cls, engine: Engine, targets: Mapping[str, Any]) -> "Needs":
        sample, pipeline = engine.declared.open(targets, {}), engine.pipeline
        needs = cls(engine, _survey(engine, sample.start))
        needs._of_targets = _kernels_of(engine.declared.kinds[name] for name in targets)
        for name, target in sample.pixel_targets.items():
            source = target.source
            needs._add_decoder(source)
            if isinstance(target, Image) and name != sample.start.kind:
                start = replace(pipeline.canvas(source, sample.start.kind), size=sample.start.size)
                needs._add_image(_survey(engine, start), target.options)
            elif name != sample.start.kind:
                needs._add_other(type(target), target.options, source.dtype, source.channels)
        for name in engine.declared.with_pixels.intersection(targets).difference(sample.pixel_targets):
            needs._add_other(engine.declared.kinds[name], engine.declared.options(name), _UINT8, 1)
        return needs

    @classmethod
    def of_usual_input(cls, engine: Engine, names: Collection[str] = ("video", *Mask.built_in_names)) -> "Needs":
        """For files or arrays of the commonest type, under these targets' names and those that the config declares."""
        found = _survey_usual_input(engine)
        needs, start = cls(engine, found), found.start
        needs._reads_jpeg = start.kind != "volume"
        needs._of_targets = _kernels_of(IN_ORDER if start.kind != "volume" else ())
        needs.reach.add(["yuv"] if start.kind == "video" or "video" in names else [])
        for name in engine.declared.with_pixels.intersection([*names, *engine.config.targets]):
            if not issubclass(target := engine.declared.kinds[name], Image):
                channels = target.channels if issubclass(target, Displacement) else 1
                needs._add_other(target, engine.declared.options(name), _FLOAT32, channels)
            elif name in engine.config.targets:
                needs._add_image(found, engine.config.targets[name])
        return needs

    def with_unknown_steps(self) -> "Needs":
        """Adds every kernel, if a step could not be surveyed. A user's own may also change the type to any."""
        if self._found.has_user_operator:
            self.reach.add_everything([False, True])
        elif self._found.refusals:
            self.reach.add_everything({False, *map(is_wide, self._found.dtypes)})
        return self

    def cpu_kernels(self) -> list[KernelName]:
        return [*_stage_kernels(self.reach), *[_PLAYER] * self._has_tapes, *self._host_kernels()]

    def load(self, backend: Backend) -> None:
        others = [*self._host_kernels(), *(() if backend.is_on_host else (_PLAYER, *_FOR_GPU))]
        loading.load_all(self.cpu_kernels() if isinstance(backend, CpuBackend) else others)
        backend.load_device_kernels(self.reach.kernels, self.reach.channels, EFFECTS in self.reach.families)

    def _host_kernels(self) -> tuple[KernelName, ...]:
        """Those that run on the CPU under any backend."""
        return (*(_JPEG if self._reads_jpeg else ()), *self._of_targets)

    def _add_image(self, found: Survey, options: Any) -> None:
        self.reach.add_image(found, self._pipeline)
        self._add_rescaling(options, found.dtypes | {self._pipeline.output_dtype or _UINT8}, nearest=False)

    def _add_other(self, kind: type, options: Any, dtype: DType, channels: int) -> None:
        if issubclass(kind, Mask) or not issubclass(kind, PixelTarget):
            self.reach.add_mask(self._found, channels if issubclass(kind, Mask) else _MANY_INSTANCES)
            self._add_rescaling(options, {_UINT8}, nearest=True)
            self.reach.add(["vote"] if options.interpolation == "linear" else [])
            return
        dtypes, has_nodata = {dtype, self._pipeline.output_dtype or dtype}, options.nodata is not None
        dtypes |= {_FLOAT32} if has_nodata or issubclass(kind, Displacement) else set()
        self.reach.add_heatmap(self._found, dtypes, 2 * channels if has_nodata else channels)  # Each has a weight.
        self.reach.families |= {RARE} if has_nodata else set()
        if getattr(options, "interpolation", None):
            self.reach.add_own_resize(dtypes, nearest=True)
        else:
            self._add_rescaling(options, dtypes, nearest=False)

    def _add_rescaling(self, options: Any, dtypes: set[DType], nearest: bool) -> None:
        if getattr(options, "stretch", False) or getattr(options, "stride", 1) > 1:
            self.reach.add_own_resize(dtypes, nearest)

    def _add_decoder(self, source: Source) -> None:
        """A source that is made of others, such as a list of frames, may hold any."""
        if isinstance(source, BandSet):
            self.reach.add_everything({False, *(is_wide(each.dtype) for each in (source, *source.bands))})
        is_plain = isinstance(source, ArraySource | LazySource | Channels | DeviceSource)
        is_jpeg = isinstance(source, JpegStill) or source.has_jpeg_tiles
        self._reads_jpeg |= is_jpeg or not (is_plain or isinstance(source, Decoded | Planes))
        if isinstance(source, Planes) or (source.frames is not None and not is_plain):
            self.reach.add(["yuv"])


def warm(engine: Engine, given: Mapping[str, Any]) -> None:
    targets = {name: value for name, value in given.items() if name not in _CALL_OPTIONS}
    needs = Needs.of_targets(engine, targets) if targets else Needs.of_usual_input(engine)
    needs.with_unknown_steps().load(engine.backend(targets))


def warm_known_steps(engine: Engine, targets: Mapping[str, Any]) -> None:
    """For a command that is about to run the plan once: it leaves to the run both errors and unforeseeable kernels."""
    with suppress(Error, OSError):
        Needs.of_targets(engine, targets).load(engine.backend(targets))


def warm_for_unseen_input(engine: Engine, names: Collection[str]) -> None:
    """Loads the CPU kernels that are most likely to be needed. It leaves the GPU alone, as a fork may follow."""
    if engine.backend_name in ("auto", "numpy"):
        Needs.of_usual_input(engine, names).load(get_backend("numpy"))
        for common in STILL_FORMATS[:2]:  # JPEG and PNG. Each new worker would import their decoders again.
            load_decoder(common.decoders[0])


def every_cpu_kernel() -> list[KernelName]:
    (reach := Reach()).add_everything([False, True])
    return [*_stage_kernels(reach), _PLAYER, *_JPEG, *_kernels_of(IN_ORDER)]


def may_move_pixels(engine: Engine) -> bool:
    """False only if every step could be surveyed, and none has any geometry."""
    found = _survey_usual_input(engine)
    moves = (is_geometric(each.primitive) or isinstance(each.primitive, TakeFrames) for each in found.primitives)
    mixes = not all(node.model.only_adapts for node in engine.mixing_steps)
    return any(moves) or mixes or found.observes or found.has_user_operator or found.refusals > 0


def _survey_usual_input(engine: Engine) -> Survey:
    tried = []
    for kind, axes, shape, dtype in _USUAL_INPUTS:
        start = engine.pipeline.canvas(with_axes(np.broadcast_to(dtype.type(0), shape), axes), kind)
        tried.append(_survey(engine, start))
        if not tried[-1].refusals:
            break
    return min(tried, key=lambda each: each.refusals)


def _survey(engine: Engine, start: Canvas) -> Survey:
    views = [build_view_nodes(name, view.steps) for name, view in engine.config.views.items()]
    return survey(engine.shared_nodes(), views, start)


def _kernels_of(kinds: Iterable[type[Target]]) -> list[KernelName]:
    return list({KernelName(module) for kind in kinds for module in kind.kernels})


def _stage_kernels(reach: Reach) -> list[KernelName]:
    return loading.names_of(reach.kernels, reach.families)
