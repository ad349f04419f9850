"""The compiled pipeline that users call."""

import os
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from operator import index as as_integer
from typing import Any, cast

from numpy import ndarray

from augcfg._backends import check_name
from augcfg._cache.folder import CacheFolder
from augcfg._config import Config, load, with_keys
from augcfg._errors import ConfigError, InputError
from augcfg._runtime.batches import by_position, count_samples
from augcfg._runtime.call import Call
from augcfg._runtime.destinations import refuse_beside_tv_tensors, writing_into
from augcfg._runtime.engine import CallDraws, Engine
from augcfg._runtime.explain import explain
from augcfg._runtime.inversion import Inversion
from augcfg._runtime.pool import Pool
from augcfg._runtime.records import Recording, Replay
from augcfg._runtime.sample_keys import SampleKeys, integer
from augcfg._runtime.split import Half
from augcfg._runtime.split_engine import HalfEngine
from augcfg._runtime.tv_border import TvBorder
from augcfg._runtime.view_records import copy_that_made, is_whole, read_whole
from augcfg._runtime.views import Views, engine_of_copy
from augcfg._runtime.views_call import ViewsCall
from augcfg._sources.device.arrays import indexable
from augcfg._tape.array_fast_path import ArrayFastPath
from augcfg._targets import tv
from augcfg._targets.arrays import has_bfloat16, narrowed, widened
from augcfg._targets.declared import main_target, present
from augcfg._threads import available_cores

_Targets = Mapping[str, Any]
_NO_ARGS: Mapping[str, Any] = {}


class Plan:
    """A compiled config. It pickles, survives `fork` and `spawn`, and may be called from many threads."""

    __module__ = "augcfg"

    def __init__(
        self,
        config: Config,
        backend: str,
        keys: SampleKeys,
        copy: tuple[str, int] | None = None,
        cache: CacheFolder | None = None,
        half: Half | None = None,
    ) -> None:
        """Use `augcfg.compile`."""
        check_name(backend)
        engine = Engine(config, backend, cache) if half is None else HalfEngine(half, config, backend, cache)
        self._start(engine if copy is None else engine_of_copy(engine, *copy), keys, copy)

    def _start(self, engine: Engine, keys: SampleKeys, copy: tuple[str, int] | None) -> None:
        self._engine, self._keys, self._copy = engine, keys, copy
        self._views = Views.of(engine) if engine.config.views and copy is None else None
        self._fast_path = ArrayFastPath(engine.pipeline.timeline)

    def __reduce__(self) -> tuple[Any, ...]:
        engine = self._engine
        return Plan, (engine.config, engine.backend_name, self._keys, self._copy, engine.cache, engine.half)

    def __call__(
        self,
        *,
        index: int | None = None,
        epoch: int = 0,
        view: int = 0,
        args: Mapping[str, Any] | None = None,
        record: bool = False,
        mix: Sequence[Mapping[str, Any]] | None = None,
        out: Mapping[str, Any] | None = None,
        **targets: Any,
    ) -> dict[str, Any]:
        """Augments one sample, and returns the same keys; or if the config has views, those for each view's copies.

        Args:
            index: The sample's place in its data set. The draws depend on it, the seed, `epoch` and `view` alone.
                Without it, the plan counts its calls.
            epoch: The epoch, from 0. Schedules follow it, and each one has new draws.
            view: Another number gives the same sample other draws.
            args: The values of the config's `{arg: name}` arguments.
            record: Whether to add `out["record"]`, for `replay` and `invert`.
            mix: The pool that mixing steps take partners from: dicts of the same targets. Only those drawn are read.
            out: Arrays to write pixel targets into, by the keys of the results.
            **targets: One of `image`, `video`, `volume` and `points`, and any others, such as `mask` or `boxes`.
        """
        key, args = self._keys.one(index, epoch, view), _NO_ARGS if args is None else checked_args(args)
        epoch = epoch if type(epoch) is int else as_integer(epoch)
        if not (args or record) and out is None and (results := self._fast_path.run(targets, key, epoch)):
            return results
        if tv.any_in(targets.values()):
            refuse_beside_tv_tensors(out)
            run = partial(Plan._call, args=args, key=key, index=index, epoch=epoch, view=view, record=record, out=out)
            return self._across(TvBorder(self._engine, targets, is_batch=False), mix, run)
        return self._call(targets, mix, args, key, index, epoch, view, record, out)

    def _call(
        self,
        targets: _Targets,
        mix: Any,
        args: _Targets,
        key: int,
        index: Any,
        epoch: int,
        view: int,
        record: bool,
        out: Any,
    ) -> dict[str, Any]:
        pool = self._pool(mix, None if index is None else (index,), key, epoch, view)
        call = Call.of_one(self._engine, targets, args, key, epoch, Recording if record else CallDraws, pool)
        if self._views:
            call = ViewsCall.of(call, self._views)
            return (call if out is None else writing_into(out, call)).run()
        results = (call if out is None else writing_into(out, call)).run_one()
        has_arrays = ndarray in map(type, targets.values())
        if has_arrays and not self._engine.range_check.still_checks(call.jobs[0].source.dtype):
            self._fast_path.remember(targets, call.jobs, epoch)
        return results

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
        mix: Sequence[Mapping[str, Any]] | None = None,
        out: Mapping[str, Any] | None = None,
        **targets: Any,
    ) -> dict[str, Any]:
        """Augments many samples. Sample `i` equals the single call with `index[i]`, but for what is drawn once a batch.

        Each target, `index` and each entry of `args` has one entry for each sample. Other arguments are as in a single
        call.

        Args:
            stack: Whether pixel targets and classes come back stacked, or as lists. Boxes and the like are always
                lists.
            threads: How many threads to use. By default there is one for each core.
            mix: The pool that mixing steps take partners from. By default it is the batch itself.
        """
        targets = {name: indexable(values, name) for name, values in present(targets).items()}
        if not tv.any_in(targets.values(), 2):
            self._engine.declared.check_names(targets, main_target(targets))
        backend, args = self._engine.backend(targets), checked_args(args)
        threads = available_cores() if threads is None else integer("threads", threads)
        if threads < 1:
            raise InputError(f"threads is {threads}, but must be at least 1")
        named_args = {f"args[{name!r}]": values for name, values in args.items()}
        count = count_samples(targets | named_args | ({} if index is None else {"index": index}))
        if not count:
            if stack:
                raise InputError("an empty batch has no shape to stack; pass at least one sample, or stack=False")
            empty = {name: list[Any]() for name in ([*targets, "record"] if record else targets)}
            if self._views:
                return {view: deepcopy(empty) for view in self._views.counts} | ({"record": []} if record else {})
            return empty
        targets, args, draws = by_position(targets), by_position(args), Recording if record else CallDraws
        if tv.any_in(targets.values(), 2):
            options = {"index": index, "epoch": epoch, "view": view, "args": args, "record": record, "stack": stack}
            refuse_beside_tv_tensors(out)
            run = partial(_batch, options=options | {"threads": threads, "out": out})
            return self._across(TvBorder(self._engine, targets, is_batch=True), mix, run)
        keys = self._keys.several(count, index, epoch, view)
        call = Call(self._engine, backend, targets, args, keys, as_integer(epoch), draws, stack, threads, is_batch=True)
        if not (backend.is_on_host or args or record or self._views) and mix is None:
            from augcfg._runtime.taped_batch import run_taped  # It imports the CUDA backend.

            if (results := run_taped(call if out is None else writing_into(out, call))) is not None:
                return results
        if self._engine.pipeline.mixes:
            call.pool = self._pool(mix, None if index is None else list(index), int(keys[0]), epoch, view)
            if call.pool and call.pool.given is None and self._engine.takes_partners(call.epoch):
                call.pool.use_batch(targets, args, keys.tolist())
        call = ViewsCall.of(call, self._views) if self._views else call
        return (call if out is None else writing_into(out, call)).run()

    def replay(
        self, record: Mapping[str, Any], *, mix: Sequence[Mapping[str, Any]] | None = None, **targets: Any
    ) -> dict[str, Any]:
        """Repeats the call that gave `out["record"]`, on targets of the same size. The plan's seed plays no part.

        If it mixed, `mix` is its pool, or the samples of its batch. The record of one copy of a view gives that copy.
        """
        if self._views and not is_whole(record):
            return plan_of_copy(self, *copy_that_made(record, self._views)).replay(record, mix=mix, **targets)
        if tv.any_in(targets.values()):
            border = TvBorder(self._engine, targets, is_batch=False)
            return self._across(border, mix, lambda plan, plain, pool: plan.replay(record, mix=pool, **plain))
        pool = self._pool(mix, None, 0, 0, 0)
        if self._views:
            each = read_whole(record, self._views)
            call = Call.of_one(self._engine, targets, _NO_ARGS, 0, each[0].epoch, lambda *_: replace(each[0]), pool)
            return ViewsCall.of(call, self._views, each).run()
        draws = Replay.read(record, self._engine.pipeline.nodes)
        return Call.of_one(self._engine, targets, _NO_ARGS, 0, draws.epoch, lambda *_: draws, pool).run_one()

    def invert(
        self, record: Mapping[str, Any] | Sequence[Any], *, stack: bool = False, **targets: Any
    ) -> dict[str, Any]:
        """Maps masks, heatmaps, boxes and keypoints from the output of the recorded call back onto its input.

        With a list of records, as `batch` gives, each target has one entry a record. The results are then lists, since
        inputs differ in size, or with `stack` what `batch` would stack is stacked.

        With views it takes the record of one copy, such as `out["local"]["record"][0]`, or those of one view's copies.
        """
        targets, is_batch = present(targets), isinstance(record, list | tuple)
        records = list(record) if is_batch else [record]
        if is_batch:
            targets = {name: indexable(values, name) for name, values in targets.items()}
            if not count_samples(targets | {"record": records}):
                if stack:
                    raise InputError("an empty batch has no shape to stack; pass at least one record, or no stack")
                return {name: [] for name in targets}
            targets = by_position(targets)
        if self._views:
            if is_batch and isinstance(records[0], list | tuple):
                raise InputError(
                    "these records are by sample and then by copy; pass one list of them, and flatten the targets alike"
                )
            copy = plan_of_copy(self, *copy_that_made(records[0], self._views))
            return copy.invert(record, stack=stack, **targets)
        undo = Inversion.read_each(records, self._engine.pipeline.nodes, is_batch)
        run = partial(Plan._invert, undo=undo, is_batch=is_batch, stack=stack and is_batch)
        if tv.any_in(targets.values(), 1 + is_batch):
            return self._across(TvBorder(self._engine, targets, is_batch, undo), None, run)
        return run(self, targets, None)

    def _invert(
        self, targets: _Targets, mix: None, undo: Sequence[Inversion], is_batch: bool, stack: bool
    ) -> dict[str, Any]:
        engine, given = self._engine, {name: value if is_batch else [value] for name, value in targets.items()}
        narrow = [name for name in engine.declared.with_pixels.intersection(given) if has_bfloat16(given[name])]
        columns = given | {name: widened(given[name]) for name in narrow}
        backend, positions = engine.backend(columns), range(len(undo))
        call = Call(engine, backend, columns, _NO_ARGS, positions, 0, lambda i, *_: undo[int(i)], stack)
        call.is_batch, call.threads = is_batch, available_cores() if is_batch else 1
        out = call.run()
        out |= {name: narrowed(out[name], given[name]) for name in narrow}
        return out if is_batch else {name: value for name, (value,) in out.items()}

    def explain(
        self,
        *,
        index: int = 0,
        epoch: int = 0,
        view: int = 0,
        args: Mapping[str, Any] | None = None,
        mix: Sequence[Mapping[str, Any]] | None = None,
        **targets: Any,
    ) -> str:
        """The stages that will run for this sample, what was fused, the region decoded, and each fallback's reason.

        With no targets, it explains a 720×1280 RGB array. With no `mix`, copies of the sample stand in for partners.
        """
        if tv.any_in(targets.values()):
            border = TvBorder(self._engine, targets, is_batch=False)
            plan, plain = plan_on(self, border.engine), border.targets()
            return plan.explain(index=index, epoch=epoch, view=view, args=args, mix=border.pool(mix), **plain)
        key = self._keys.one(index, epoch, view)
        draws = CallDraws(key, checked_args(args), as_integer(epoch), key)
        return explain(self._engine, self._views, present(targets), draws, self._pool(mix, (index,), key, epoch, view))

    def warm(self, **targets: Any) -> None:
        """Loads, or compiles, every kernel that the plan can reach for inputs like these, so that no call stalls.

        It draws nothing, and decodes nothing. With no targets, it expects 8-bit colour input and a mask.
        """
        from augcfg._runtime.warming import warm

        if tv.any_in(targets.values()):
            border = TvBorder(self._engine, targets, is_batch=False)
            return warm(border.engine, border.targets())
        return warm(self._engine, present(targets))

    def split(self, *, after: str) -> tuple["Plan", "Plan"]:
        """Two plans: the steps up to the one named `after`, for workers, and the rest, for the GPU.

        The second takes the first's results, with the same `index`, `epoch`, `view` and `args`. Together they draw what
        this plan does, and give the same but that nothing is fused across the cut. Views and `output` are the second's.
        """
        engine = self._engine
        _require_whole(engine, "split again")
        first, second = (
            Plan(half.config(), engine.backend_name, SampleKeys(self._keys.seed), None, cache, half)
            for half, cache in zip(Half.both(engine.config, after), (engine.cache, None), strict=True)
        )
        return first, second

    def _across(self, border: TvBorder, mix: Any, run: Callable[["Plan", _Targets, Any], Any]) -> dict[str, Any]:
        """Runs a call that has `tv_tensors` on plain ones."""
        with border.naming_keys():
            out = run(plan_on(self, border.engine), border.targets(), border.pool(mix))
            return border.results(out, self._views.counts if self._views else None)

    def _pool(self, mix: Any, indices: Sequence[Any] | None, first_key: int, epoch: int, view: int) -> Pool | None:
        if not self._engine.pipeline.mixes:
            return None
        stream = self._keys.of_partners(first_key if indices is None else None, epoch, view)
        return Pool(self._engine.declared, mix, indices, stream)


def _require_whole(engine: Engine, purpose: str) -> None:
    if engine.half:
        raise ConfigError(f"half of a split plan cannot be {purpose}; use the whole plan")


def engine_of(plan: Plan) -> Engine:
    """For the CLI and the adapters, which need to know more of a plan than its public methods say."""
    return plan._engine


def plan_on(plan: Plan, engine: Engine) -> Plan:
    """The plan, with the same draws, on a `variant` of its engine."""
    if engine is plan._engine:
        return plan
    if engine.plan is None:
        other = object.__new__(Plan)
        other._start(engine, plan._keys, plan._copy)
        engine.plan = other
    return cast(Plan, engine.plan)


def _batch(plan: Plan, targets: _Targets, mix: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    return plan.batch(mix=mix, **options, **targets)


def key_of(plan: Plan, index: int, epoch: int, view: int) -> int:
    return plan._keys.one(index, epoch, view)


def plan_of_copy(plan: Plan, view: str, number: int) -> Plan:
    """A plan with no views, which makes just this copy, with the draws that it has among the others."""
    engine = plan._engine
    return Plan(engine.config, engine.backend_name, plan._keys, (view, number), engine.cache, engine.half)


def single_call(plan: Plan, targets: Mapping[str, Any], index: int, view: int, epoch: int = 0, mix: Any = None) -> Call:
    """The `Call` of `plan(index=index, ..., **targets)`, not yet run. The CLI needs its jobs too."""
    assert plan._views is None, "a plan with views has one for each `plan_of_copy`"
    key = plan._keys.one(index, epoch, view)
    pool = plan._pool(mix, (index,), key, epoch, view)
    return Call.of_one(plan._engine, targets, _NO_ARGS, key, epoch, CallDraws, pool)


def compile(
    config: Any = None,
    *,
    overrides: Sequence[str] = (),
    backend: str = "auto",
    seed: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    cache_limit: float | None = None,
    **keys: Any,
) -> Plan:
    """Loads a config, as `load` does, and compiles it into a `Plan`.

    Args:
        config: A preset's name, the path of a YAML or JSON file, a mapping, a `DictConfig` or a `Config`.
        overrides: Changes to it, such as `"steps.crop.size=160"`.
        backend: `numpy`, `cupy`, `reference`, or `auto` to run wherever the input is.
        seed: Replaces the config's seed.
        cache: A folder in which to keep each input file's decoded pixels.
        cache_limit: The most bytes to keep there.
        **keys: The config's keys as keywords, which is how Hydra's `instantiate` passes them.
    """
    folder = CacheFolder.of(cache, cache_limit)
    if isinstance(config, Plan):  # Hydra has already instantiated a nested config.
        _require_whole(engine_of(config), "compiled again")
        config, folder = engine_of(config).config, folder or engine_of(config).cache
    loaded = load(with_keys(config, keys), overrides=overrides)
    if seed is not None:
        seed = load({"seed": seed}).seed
    return Plan(loaded, backend, SampleKeys(loaded.seed if seed is None else seed), cache=folder)


def checked_args(args: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if args is None:
        return {}
    if not isinstance(args, Mapping):
        raise InputError(f"args must be a mapping of name to value, not {type(args).__name__}")
    return args
