"""Runs each of a list of plans on one row of a data set, and decodes the row's files once for all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from augcfg._runtime.call import Call
from augcfg._runtime.engine import CallDraws
from augcfg._runtime.plan import engine_of, key_of
from augcfg._runtime.rows import RowReader
from augcfg._runtime.views import Views
from augcfg._runtime.views_call import ViewsCall
from augcfg._sources.arrays.host import is_array
from augcfg._targets import tv
from augcfg._targets.items.row import Row

_Row = Mapping[str, Any]


class PlanList:
    """Plan `i` is called with `view=i`. Those that read their inputs alike run as the views of one call."""

    def __init__(self, readers: Sequence[RowReader]) -> None:
        self._readers = readers
        engines, alike = [engine_of(reader.plan) for reader in readers], dict[int, list[int]]()
        reads = [
            (each.backend_name, each.config.input.model_dump(exclude={"flat"}), each.config.targets) for each in engines
        ]
        for i, engine in enumerate(engines):
            if not (engine.config.views or engine.pipeline.mixes or engine.cache):
                alike.setdefault(reads.index(reads[i]), []).append(i)
        self._together = [
            (members, Views.of_plans([engines[i] for i in members])) for members in alike.values() if len(members) > 1
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return PlanList, (self._readers,)

    def run(self, row: _Row, given: Sequence[Row], index: int, epoch: int, outs: Sequence[Any]) -> list[dict[str, Any]]:
        """`given` has the row as each plan takes it, and `outs` each plan's `Destinations` or `None`."""
        done: dict[int, dict[str, Any]] = {}
        for members, views in self._together:
            targets, engine = given[members[0]].targets, views.copies[0].whole
            if given[members[0]].changes or tv.any_in(targets.values()):
                continue  # It runs on a variant of each plan.
            with_pixels = (targets[name] for name in engine.declared.with_pixels.intersection(targets))
            if "points" not in targets and not all(map(is_array, with_pixels)):  # Arrays are quicker one by one.
                each = [self._draws(i, row, index, epoch) for i in members]
                call = Call.of_one(engine, targets, {}, 0, epoch, lambda *_, first=each[0]: replace(first))
                call.out = outs[members[0]]
                for i, out in zip(members, ViewsCall.of(call, views, each, stack=False).run().values(), strict=True):
                    done[i] = {name: value for name, (value,) in out.items()}
        return [
            done.get(i)
            or (reader.plan_for([own]) if own.changes else reader.plan)(
                index=index, epoch=epoch, view=i, args=reader.args(row), out=outs[i], **own.targets
            )
            for i, (reader, own) in enumerate(zip(self._readers, given, strict=True))
        ]

    def _draws(self, i: int, row: _Row, index: int, epoch: int) -> CallDraws:
        key = key_of(self._readers[i].plan, index, epoch, i)
        return CallDraws(key, self._readers[i].args(row), epoch, key)
