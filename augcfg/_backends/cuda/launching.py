"""Queues a call's work: one upload of all its tables, and one launch for each kernel at each depth."""

from array import array
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from augcfg._backends.cuda.gpu import Gpu
from augcfg._backends.cuda.launch_list import ENTRY_WORDS, KERNELS, HostCall, LaunchList
from augcfg._backends.cuda.modules import OWNED, QUAD, THREADS, Kernel
from augcfg._backends.cuda.taped import Taped
from augcfg._backends.cuda.workspace import BYTES, Workspace, aligned
from augcfg._backends.stage_runner import call_on_frames
from augcfg._ir.numbers import Array
from augcfg._ir.pixels import address_of
from augcfg._jit.compiling import request_kernel
from augcfg._threads import map_on_threads

GRID_KERNEL = f"{__package__}.grid_kernel"
_GRID_WORDS = 9
_VARIANTS = [kernel.variants() for kernel in KERNELS]
_MOST_BLOCKS = 2**31 - 1
# Blocks that need scratch memory take one tile after another: enough of them to fill a device, within a budget.
_MOST_SCRATCH_BLOCKS, _SCRATCH_BUDGET = 512, 2**28


class _Grid(NamedTuple):
    depth: int
    kernel: Kernel
    blocks: int
    scratch: int
    """In bytes."""
    arguments: tuple[int, int, int, int]
    """The `directory`, `rows`, `each` and `pieces` that `entry.cu` describes."""


def queue(gpu: Gpu, listed: LaunchList, taped: Taped, workspace: Workspace, borrowed: list[Any], threads: int) -> None:
    """The pinned memory that this takes is added to `borrowed`."""
    plain, zeroed, taped_bytes, taped_rows = taped.sizes
    tables = [launch.table for launch in listed.launches]
    counts, first = [len(table) for table in tables], taped_bytes // 8
    rows, directory = taped_rows + sum(counts), first + sum([table.size for table in tables])
    if not rows:
        return
    words, entries = gpu.pinned(8 * (directory + 2 * rows)).view(np.int64), np.empty((rows, ENTRY_WORDS), np.int64)
    borrowed.append(words)
    if taped_rows:
        taped.write(workspace.take(plain, False), workspace.take(zeroed, True), address_of(words), address_of(entries))
        entries[:taped_rows, 0] = (entries[:taped_rows, 0] - address_of(words)) >> 3
    if tables:
        np.concatenate(tables, axis=None, out=words[first:directory])
        own = entries[taped_rows:]
        own[:] = np.repeat([(launch.table.shape[1], *launch.entry) for launch in listed.launches], counts, 0)
        own[:, 0] = first + own[:, 0].cumsum() - own[:, 0]
    grids = _grids(words, directory, entries)
    scratch = aligned(words.nbytes)
    _kept, address = gpu.empty((scratch + max([grid.scratch for grid in grids], default=0),), BYTES)
    gpu.upload(address, words)
    by_depth = attrgetter("depth")
    waiting = [list(calls) for _, calls in groupby(sorted(listed.host_calls, key=by_depth), by_depth)]
    for grid in grids:
        while waiting and waiting[0][0].depth <= grid.depth:
            _call_host(gpu, waiting.pop(0), borrowed, threads)
        gpu.launch(grid.kernel, grid.blocks, (address, *grid.arguments, address + scratch if grid.scratch else 0))


def _grids(words: Array, directory: int, entries: Array) -> list[_Grid]:
    """Sorts the rows into launches, and writes the directory of each into `words`."""
    order, found = entries[:, 1].argsort(kind="stable"), np.empty((len(entries), _GRID_WORDS), np.int64)
    request = array("q", (*map(address_of, (words, entries, order)), len(entries), directory, address_of(found)))
    request_kernel(GRID_KERNEL)(request.buffer_info()[0], 1, 0)
    grids = []
    for place, at, rows, total, each, channels, is_rgb, is_fixed, is_plain in found[: request[-1]].tolist():
        if not total:
            continue
        (depth, number), blocks, size = divmod(place, len(KERNELS)), min(total, _MOST_BLOCKS), 0
        kernel, variants = KERNELS[number], _VARIANTS[number]
        if len(variants) > 1 and is_rgb and (is_fixed or kernel.name != "warp"):
            kernel = variants[1 + is_plain]
        if kernel.many:
            size = max(QUAD, channels) * 2 * OWNED * THREADS * (8 if kernel.wide else 4)
            blocks = min(blocks, _MOST_SCRATCH_BLOCKS, max(_SCRATCH_BUDGET // size, 1))
        grids.append(_Grid(depth, kernel, blocks, blocks * size, (at, rows, each * (each * rows == total), total)))
    return grids


def _call_host(gpu: Gpu, calls: Sequence[HostCall], borrowed: list[Any], threads: int) -> None:
    def call(step: HostCall) -> None:
        clip = step.clip
        if clip.size:
            pinned = gpu.pinned(clip.size * clip.dtype.itemsize).view(clip.dtype).reshape(clip.shape)
            borrowed.append(pinned)
            gpu.download(clip.address, pinned)
            call_on_frames(step.host, pinned)
            gpu.upload(clip.address, pinned)

    map_on_threads(call, calls, threads)
