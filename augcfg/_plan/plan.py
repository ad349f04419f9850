"""The compiled pipeline that users call."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from augcfg._backends import check_name, get_backend
from augcfg._backends.base import Backend
from augcfg._config import Config, load, with_keys
from augcfg._core.draws import Samples
from augcfg._core.errors import InputError
from augcfg._core.threads import available_cores
from augcfg._plan.batches import Batch, check_stackable, count_samples
from augcfg._plan.explain import explain
from augcfg._plan.identity import SampleKeys, integer
from augcfg._plan.planner import MAIN_TARGETS, Planner, main_target


class Plan:
    """A compiled config. It pickles, survives `fork` and `spawn`, and may be called from many threads."""

    __module__ = "augcfg"

    def __init__(self, config: Config, backend: str, keys: SampleKeys) -> None:
        """Use `augcfg.compile`."""
        check_name(backend)
        self._planner, self._backend_name, self._keys = Planner(config), backend, keys

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self._planner.config, self._backend_name, self._keys)

    def __call__(
        self,
        *,
        index: int | None = None,
        epoch: int = 0,
        view: int = 0,
        args: Mapping[str, Any] | None = None,
        **targets: Any,
    ) -> dict[str, Any]:
        """Augments one sample, and returns the same keys.

        The draws depend on the seed, `index`, `epoch` and `view` alone; with no `index` the plan counts its calls.
        `args` holds the values of `{arg: name}` arguments.
        """
        backend, args = self._backend(), checked_args(args)
        sources = self._planner.open(targets, args)
        jobs = self._planner.plan(sources, Samples(self._keys.one(index, epoch, view), args), backend)
        return {name: _like(targets[name], backend.run(job)) for name, job in jobs.items()}

    def batch(
        self,
        *,
        index: Sequence[int] | None = None,
        epoch: int = 0,
        view: int = 0,
        args: Mapping[str, Sequence[Any]] | None = None,
        stack: bool = True,
        threads: int | None = None,
        **targets: Any,
    ) -> dict[str, Any]:
        """Augments many samples on `threads` threads, by default one a core.

        Each target, `index` and each entry of `args` has one entry a sample. Sample `i` equals the single call with
        `index[i]`. Pixel targets come back stacked, or with `stack=False` as lists.
        """
        main_target(targets)
        backend, args = self._backend(), checked_args(args)
        threads = available_cores() if threads is None else integer("threads", threads)
        if threads < 1:
            raise InputError(f"threads is {threads}, but must be at least 1")
        named_args = {f"args[{name!r}]": values for name, values in args.items()}
        count = count_samples(targets | named_args | ({} if index is None else {"index": index}))
        if not count:
            if stack:
                raise InputError("an empty batch has no shape to stack; pass at least one sample, or stack=False")
            return {name: [] for name in targets}
        planned = Batch(targets, args, self._keys.several(count, index, epoch, view)).plan(
            self._planner, backend, threads
        )
        results = {}
        for name in planned[0]:
            jobs = [of_sample[name] for of_sample in planned]
            if stack:
                check_stackable(name, jobs)
            result, first = backend.run_batch(jobs, count, stack, threads), targets[name][0]
            results[name] = _like(first, result) if stack else [_like(first, sample) for sample in result]
        return results

    def explain(
        self, *, index: int = 0, epoch: int = 0, view: int = 0, args: Mapping[str, Any] | None = None, **targets: Any
    ) -> str:
        """The stages that will run for this sample, what was fused, the region decoded, and each fallback's reason.

        With no targets, it explains a 720×1280 RGB array.
        """
        if not any(name in targets for name in MAIN_TARGETS):
            shape = (3, 720, 1280) if self._planner.options.layout == "CHW" else (720, 1280, 3)
            targets["image"] = np.broadcast_to(np.uint8(0), shape)
        backend, args = self._backend(), checked_args(args)
        samples = Samples(self._keys.one(index, epoch, view), args)
        return explain(
            self._planner.plan(self._planner.open(targets, args), samples, backend), self._planner.nodes, backend
        )

    def _backend(self) -> Backend:
        return get_backend("numpy" if self._backend_name == "auto" else self._backend_name)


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


def _like(given: Any, result: Any) -> Any:
    """Torch in gives Torch out."""
    if type(given) is np.ndarray:
        return result
    torch = sys.modules.get("torch")
    return torch.from_dlpack(result) if torch is not None and isinstance(given, torch.Tensor) else result
