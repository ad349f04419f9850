"""The compiled pipeline that users call."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from augcfg._backends import check_name, get_backend, host_backend
from augcfg._backends.base import Backend, Job
from augcfg._config import Config, load, with_keys
from augcfg._core.draws import Samples
from augcfg._core.errors import InputError
from augcfg._core.threads import available_cores
from augcfg._plan.batch_columns import by_position, count_samples
from augcfg._plan.batches import Batch
from augcfg._plan.explain import explain
from augcfg._plan.identity import SampleKeys, integer
from augcfg._plan.inversion import invert
from augcfg._plan.layouts import KnownLayouts
from augcfg._plan.planner import MAIN_TARGETS, main_target
from augcfg._plan.records import Replay
from augcfg._plan.samples import Sample, check_names, present
from augcfg._plan.taped import TapedPlanner
from augcfg._sources import open_source
from augcfg._sources.device_arrays import indexable
from augcfg._targets.tensors import like


class Plan:
    """A compiled config. It pickles, survives `fork` and `spawn`, and may be called from many threads."""

    __module__ = "augcfg"

    def __init__(self, config: Config, backend: str, keys: SampleKeys) -> None:
        """Use `augcfg.compile`."""
        check_name(backend)
        self._planner, self._backend_name, self._keys = TapedPlanner(config), backend, keys
        self._layouts = KnownLayouts()

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self._planner.config, self._backend_name, self._keys)

    def __call__(
        self,
        *,
        index: int | None = None,
        epoch: int = 0,
        view: int = 0,
        args: Mapping[str, Any] | None = None,
        record: bool = False,
        **targets: Any,
    ) -> dict[str, Any]:
        """Augments one sample, and returns the same keys.

        The draws depend on the seed, `index`, `epoch` and `view` alone; with no `index` the plan counts its calls.
        `args` holds the values of `{arg: name}` arguments. `record` adds `out["record"]`, for `replay` and `invert`.
        """
        key = self._keys.one(index, epoch, view)
        if args is None and not record and (results := self._layouts.run(targets, key)):
            return results
        planner, backend, args = self._planner, self._backend(targets), checked_args(args)
        if len(targets) == 1 and not record and (image := targets.get("image")) is not None:
            source = open_source(image, "image", planner.options, "image")
            if jobs := None if args else planner.taped({"image": source}, key, backend, False):
                self._layouts.remember(targets, jobs)
            job = jobs["image"] if jobs else planner.image_job(source, "image", Samples(key, args), backend)
            return {"image": like(image, backend.run(job))}
        sample = Sample.open(planner, present(targets), args, backend)
        jobs = sample.plan(key, args, record)
        self._layouts.remember(targets, jobs)
        return sample.run(jobs)

    def batch(
        self,
        *,
        index: Sequence[int] | None = None,
        epoch: int = 0,
        view: int = 0,
        args: Mapping[str, Sequence[Any]] | None = None,
        record: bool = False,
        stack: bool = True,
        threads: int | None = None,
        **targets: Any,
    ) -> dict[str, Any]:
        """Augments many samples on `threads` threads, by default one a core.

        Each target, `index` and each entry of `args` has one entry a sample. Sample `i` equals the single call with
        `index[i]`. Pixel targets come back stacked, or with `stack=False` as lists; all else always as lists.
        """
        targets = {name: indexable(values, name) for name, values in present(targets).items()}
        check_names(self._planner, targets, main_target(targets))
        backend, args = self._backend(targets), checked_args(args)
        threads = available_cores() if threads is None else integer("threads", threads)
        if threads < 1:
            raise InputError(f"threads is {threads}, but must be at least 1")
        named_args = {f"args[{name!r}]": values for name, values in args.items()}
        count = count_samples(targets | named_args | ({} if index is None else {"index": index}))
        if not count:
            if stack:
                raise InputError("an empty batch has no shape to stack; pass at least one sample, or stack=False")
            return {name: [] for name in (*targets, *["record"] * bool(record))}
        keys = self._keys.several(count, index, epoch, view)
        return Batch(self._planner, backend, by_position(targets), by_position(args), keys, record, threads).run(stack)

    def replay(self, record: Mapping[str, Any], **targets: Any) -> dict[str, Any]:
        """Repeats the call that gave `out["record"]`, on targets of the same size. The plan's seed plays no part."""
        replay = Replay.read(record, self._planner.nodes)
        sample = Sample.open(self._planner, present(targets), replay.args, self._backend(targets))
        return sample.run(sample.replay(replay))

    def invert(self, record: Mapping[str, Any], **targets: Any) -> dict[str, Any]:
        """Maps masks, heatmaps, boxes and keypoints from the output of the recorded call back onto its input."""
        return invert(self._planner, Replay.read(record, self._planner.nodes), present(targets), self._backend(targets))

    def explain(
        self, *, index: int = 0, epoch: int = 0, view: int = 0, args: Mapping[str, Any] | None = None, **targets: Any
    ) -> str:
        """The stages that will run for this sample, what was fused, the region decoded, and each fallback's reason.

        With no targets, it explains a 720×1280 RGB array.
        """
        targets = present(targets)
        if not any(name in targets for name in MAIN_TARGETS):
            shape = (3, 720, 1280) if self._planner.options.layout == "CHW" else (720, 1280, 3)
            targets["image"] = np.broadcast_to(np.uint8(0), shape)
        sample, jobs = self._plan_sample(targets, index, epoch, view, checked_args(args))
        followed, instances = sample.follow()
        jobs |= {"masks": instances} if instances else {}
        planning = sample.planning(self._keys.one(index, epoch, view), checked_args(args))
        return explain(jobs, followed, self._planner.nodes, sample.backend, planning)

    def _plan_sample(
        self, targets: Mapping[str, Any], index: int, epoch: int, view: int, args: Mapping[str, Any]
    ) -> tuple[Sample, dict[str, Job]]:
        sample = Sample.open(self._planner, targets, args, self._backend(targets))
        return sample, sample.plan_stages(self._keys.one(index, epoch, view), args)

    def _backend(self, targets: Mapping[str, Any]) -> Backend:
        name = self._backend_name
        if name == "numpy" or (name == "auto" and len(targets) == 1 and type(targets.get("image")) is np.ndarray):
            return host_backend(name)
        pixels = self._planner.pixel_targets
        return get_backend(name, [value for target, value in targets.items() if target in pixels])


def compile(
    config: Any = None, *, overrides: Sequence[str] = (), backend: str = "auto", seed: int | None = None, **keys: Any
) -> Plan:
    """Loads a config, as `load` does, and compiles it. `seed` replaces the config's.

    `backend` is `numpy`, `cupy`, `reference`, or `auto` to follow the input. The config's keys may also be given as
    keywords, which is how Hydra's `instantiate` passes them.
    """
    if isinstance(config, Plan):  # Hydra has already instantiated a nested config.
        config = config._planner.config
    loaded = load(with_keys(config, keys), overrides=overrides)
    if seed is not None:
        seed = load({"seed": seed}).seed
    return Plan(loaded, backend, SampleKeys(loaded.seed if seed is None else seed))


def checked_args(args: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if args is None:
        return {}
    if not isinstance(args, Mapping):
        raise InputError(f"args must be a mapping of name to value, not {type(args).__name__}")
    return args
