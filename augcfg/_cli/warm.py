"""`augcfg warm`."""

import os
import sys
from itertools import chain

import click

from augcfg._cli import options
from augcfg._cli.messages import counted
from augcfg._errors import Error
from augcfg._jit import machine, object_cache
from augcfg._runtime.plan import compile, engine_of


@click.command()
@click.argument("configs", metavar="[CONFIG]...", nargs=-1)
@options.overrides
def warm(configs: tuple[str, ...], overrides: tuple[str, ...]) -> None:
    """Compiles the CPU kernels now, on all cores, so that no later process has to.

    With no CONFIG it compiles them all. Otherwise it compiles those that the configs can reach on 8-bit colour input
    with a mask, and with the targets that they declare.
    """
    from tqdm import tqdm

    from augcfg._jit.building import build
    from augcfg._jit.parallel import build_in_parallel
    from augcfg._runtime.warming import Needs, every_cpu_kernel

    if overrides and not configs:
        raise click.UsageError("--set needs a CONFIG")
    engines = [engine_of(compile(config, overrides=overrides)) for config in configs]
    each = (Needs.of_usual_input(engine).with_unknown_steps().cpu_kernels() for engine in engines)
    names = list(dict.fromkeys(chain(*each))) if configs else every_cpu_kernel()
    if missing := [name for name in names if not object_cache.read(name)]:
        if (folder := object_cache.writable_folder()) is None:
            raise Error(f"cannot write to {object_cache.folders()[-1]}; set NUMBA_CACHE_DIR to a writable folder")
        object_cache.announce_compiling()
        interval = 0.1 if os.isatty(2) else 5  # In a log each update is a new line.
        with tqdm(total=len(missing), unit="kernel", mininterval=interval, disable=sys.stderr is None) as bar:
            for name in build_in_parallel(missing):
                missing.remove(name)
                bar.update()
            for name in missing:
                object_cache.read_or_build(name, build)
                if not object_cache.read(name):
                    raise Error(f"cannot keep the kernels in {folder}")
                bar.update()
    holders = " and ".join(dict.fromkeys(str(object_cache.holder(name)) for name in names))
    click.echo(f"{counted(len(names), 'kernel')} for {machine.processor()} ready in {holders}")
