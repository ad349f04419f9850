"""Joins the Ray cluster that `RAY_ADDRESS` names, or starts one that stays on this machine.

No other module uses Ray's private names.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

from augcfg._errors import Error

SUPPORTED = "ray[data]>=2.61,<2.62"
"""As in `pyproject.toml`. It matters only to a cluster that we start."""
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
_PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_worker_niceness": "0",  # As for local workers. Ray's default starves them on a busy machine.
    # Whatever its name says, this holds on Linux too. Without it, Ray swaps 127.0.0.1 for the address that leads to a
    # public name server, and listens there.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
_SMALL_STORE = 80 * 2**20  # Only names and receipts pass through it.


@contextmanager
def ray_cluster(workers: int | None, gpus: bool = False) -> Iterator[int]:
    """Yields the number of tasks to run at once: `workers`, or by default one for each of the cluster's cores."""
    if find_spec("ray") is None:
        raise Error("--engine ray needs Ray: pip install 'ray[data]'")
    address = os.environ.get("RAY_ADDRESS", "local") or "local"
    with _private(workers, gpus) if address == "local" else _joined(address):
        resources = sys.modules["ray"].cluster_resources()
        if gpus and address == "local" and not resources.get("GPU"):
            raise Error("--backend cupy needs a GPU, but Ray finds none")
        yield workers or max(int(resources.get("CPU", 0)), 1)


@contextmanager
def _joined(address: str) -> Iterator[None]:
    import ray

    if ray.is_initialized():
        yield
        return
    try:
        context = ray.init(address, **_QUIET)
    except (ConnectionError, ValueError) as error:
        raise Error(f"cannot join the Ray cluster at RAY_ADDRESS={address}: {error}") from None
    with context:
        yield


@contextmanager
def _private(cores: int | None, gpus: bool) -> Iterator[None]:
    """Starts a cluster on the loopback address, with Ray's probes of outside addresses turned off."""
    with patch.dict(os.environ, _PRIVATE):
        import ray

        if ray.is_initialized():
            yield
            return
        try:
            with _without_probes(ray.__version__):
                ray.init(
                    "local",
                    num_cpus=cores,
                    num_gpus=None if gpus else 0,
                    resources={"TPU": 0},  # Looking for a TPU's type would ask a metadata service.
                    object_store_memory=_SMALL_STORE,
                    include_dashboard=False,
                    _node_ip_address="127.0.0.1",
                    **_QUIET,
                )
            yield
        finally:
            ray.shutdown()


@contextmanager
def _without_probes(version: str) -> Iterator[None]:
    """Refuses a Ray whose private names have changed, since its cluster could reach outside the machine."""
    refusal = Error(
        f"augcfg cannot keep a cluster of Ray {version} on this machine; start one yourself and set RAY_ADDRESS, "
        f'or run: pip install "{SUPPORTED}"'
    )
    with ExitStack() as patches:
        try:
            patches.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            # With the dashboard and statistics both off, Ray's API server still asks three clouds' metadata services
            # where it is, and does nothing else. No option leaves it out.
            patches.enter_context(patch("ray._private.node.Node.start_api_server"))
        except (AttributeError, ImportError) as error:
            raise refusal from error
        try:
            yield
        except RuntimeError as error:
            if "_node_ip_address" in str(error):  # Ray names any keyword that it does not know.
                raise refusal from error
            raise
