"""Keeps Python's cycle collector from going over the same objects again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collection_paused(*, all_survive: bool) -> Iterator[None]:
    """With `all_survive`, what was made meanwhile goes straight to the oldest generation, and is not looked at."""
    if was_enabled := gc.isenabled():  # If not, another thread may be about to enable it for good.
        gc.disable()
    try:
        yield
    finally:
        if all_survive and not gc.get_freeze_count():  # What the program itself has frozen must stay so.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
