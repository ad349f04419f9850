"""The record of a call with views: each copy's ordinary record, listed by view."""

from collections.abc import Mapping
from typing import Any

from augcfg._compiler.steps import VIEW_MARK
from augcfg._errors import InputError
from augcfg._runtime.record_format import VERSION, damaged, fingerprints
from augcfg._runtime.records import Replay
from augcfg._runtime.views import Views


def whole_record(results: Mapping[str, Mapping[str, Any]], is_batch: bool) -> dict[str, Any]:
    """`out["record"]` under its key, or nothing if the views' results have no records."""
    records = {view: each["record"] for view, each in results.items() if "record" in each}
    if not records:
        return {}
    samples = zip(*records.values(), strict=True) if is_batch else [records.values()]
    whole = [{"version": VERSION, "views": dict(zip(records, map(list, each), strict=True))} for each in samples]
    return {"record": whole if is_batch else whole[0]}


def is_whole(record: Any) -> bool:
    return isinstance(record, Mapping) and "views" in record


def read_whole(record: Mapping[str, Any], views: Views) -> list[Replay]:
    """Each copy's draws."""
    if record.get("version") != VERSION:
        raise InputError(f"the record's version is {record.get('version')!r:.80}, but this augcfg reads {VERSION}")
    by_view = record["views"]
    if not isinstance(by_view, Mapping) or not all(isinstance(each, list | tuple) for each in by_view.values()):
        raise damaged("views must map each view's name to a list of records")
    if (counts := {view: len(each) for view, each in by_view.items()}) != views.counts:
        raise InputError(f"the record's views and counts are {counts!r:.200}, but this plan's are {views.counts}")
    draws = [Replay.read(by_view[copy.view][copy.number], copy.whole.pipeline.nodes) for copy in views.copies]
    if any(_shared_part(each) != _shared_part(draws[0]) for each in draws):
        raise damaged("its copies are not of one call, as they differ in their input or in the shared steps' draws")
    return draws


def copy_that_made(record: Any, views: Views) -> tuple[str, int]:
    """The view and number of a copy that has this record's steps; or else of the likeliest, which will refuse it."""
    if is_whole(record):
        example = f'out["{views.copies[0].view}"]["record"][0]'
        raise InputError(f"this record is of all the views, which differ; pass that of one copy, such as {example}")
    steps = record.get("steps") if isinstance(record, Mapping) else None
    paths = list(map(str, steps)) if isinstance(steps, Mapping) else []
    firsts = [copy for copy in views.copies if not copy.number]
    same = (copy for copy in firsts if fingerprints(copy.whole.pipeline.nodes) == steps)
    named = (copy for copy in firsts for path in paths if path.startswith(VIEW_MARK + copy.view))
    return (next(same, None) or next(named, firsts[0])).view, 0


def _shared_part(draws: Replay) -> object:
    by_path: tuple[Mapping[str, object], ...] = draws.kept, draws.partners
    kept = ({path: each[path] for path in each if not path.startswith(VIEW_MARK)} for each in by_path)
    return draws.start, draws.epoch, *kept
