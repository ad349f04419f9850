"""Memory and threads."""

import gc
import threading

import pytest

import augcfg
from tests.support import noise, plan


@pytest.mark.parametrize("backend", ["numpy", "reference"])
@pytest.mark.parametrize("side", [2**24, 2**30])
def test_an_output_over_memory_is_an_input_error_and_still_a_memory_error(backend, side):
    compiled = plan({"op": "pad", "size": [side, side]}, backend=backend, input={"max_pixels": 2**62})
    image = noise(4, 4, 3, dtype="float64")
    for call in [lambda: compiled(image=image)] * 7 + [lambda: compiled.batch(image=[image] * 7)]:
        with pytest.raises(augcfg.InputError, match="out of memory") as caught:
            call()
        assert isinstance(caught.value, MemoryError)


def test_one_pool_serves_every_number_of_threads():
    compiled, clips = plan({"op": "jpeg_artifacts", "quality": 50}), [noise(1 + i % 2, 64, 64, 3) for i in range(24)]
    for threads in [*range(2, 13), *range(12, 1, -1)]:
        compiled.batch(video=clips, threads=threads, stack=False)
    gc.collect()
    ours = [thread for thread in threading.enumerate() if thread.name.startswith("augcfg")]
    # The threads of a pool that was dropped end soon, and those of the one that is kept never do.
    for thread in ours:
        thread.join(0.05)
    assert len({thread.name for thread in ours if thread.is_alive()}) == sum(thread.is_alive() for thread in ours)
