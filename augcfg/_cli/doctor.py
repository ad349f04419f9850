"""`augcfg doctor`."""

import platform
from importlib import metadata

import click
import numpy as np

from augcfg import __version__
from augcfg._backends import NAMES, get_backend
from augcfg._cli.messages import counted, describe_failure
from augcfg._errors import BackendError
from augcfg._jit import object_cache
from augcfg._jit.machine import processor
from augcfg._runtime.plan import compile
from augcfg._sources import decoder_report
from augcfg._threads import available_cores


@click.command()
def doctor() -> None:
    """Says which backends and codecs work here, and how to get the rest."""
    from augcfg._runtime.warming import every_cpu_kernel

    machine = f"{platform.system()} {platform.machine()}, {counted(available_cores(), 'core')}"
    click.echo(f"augcfg {__version__}, Python {platform.python_version()} on {machine}")
    click.echo(", ".join(f"{name} {metadata.version(name)}" for name in ("numpy", "numba", "pydantic", "pillow")))
    click.echo("\nBackends")
    for name in NAMES:
        if name != "auto":
            click.echo(f"  {name:<10} {_try_backend(name)}")
    folder = object_cache.writable_folder() or "no folder, as none can be written; set NUMBA_CACHE_DIR"
    click.echo(f"\nCPU kernels\n  compiled for {processor()}\n  kept in {folder}")
    cached = [name for name in every_cpu_kernel() if object_cache.read(name)]
    click.echo(f"  {len(cached)} of {len(every_cpu_kernel())} are ready; `augcfg warm` compiles them all")
    click.echo("\nDecoders, in the order in which they are tried")
    for status in decoder_report():
        missing = f"not available: {status.reason}; to get it: {status.remedy}"
        verdict = "works" if status.works else missing if status.remedy else f"broken: {status.reason}"
        click.echo(f"  {status.format:<12} {status.decoder:<12} {verdict}")


def _try_backend(name: str) -> str:
    try:
        get_backend(name)
        flipped = compile({"steps": [{"op": "flip"}]}, backend=name)(image=np.array([[1, 2]], np.uint8))["image"]
    except BackendError as error:
        return f"not available: {error}"
    except Exception as error:  # A broken installation can raise anything, and this command is there to report it.
        return f"broken: {describe_failure(error)}"
    return "works" if flipped.tolist() == [[2, 1]] else "broken: a flip gave the wrong pixels"
