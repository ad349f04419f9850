import gc

import pytest

from augcfg._garbage import collection_paused


@pytest.mark.parametrize("enabled", [False, True])
def test_the_collector_is_left_as_the_program_set_it(enabled):
    gc.enable() if enabled else gc.disable()
    gc.freeze()
    try:
        with collection_paused(all_survive=True):
            assert not gc.isenabled()
        assert gc.isenabled() == enabled
        assert gc.get_freeze_count() > 1000
    finally:
        gc.unfreeze()
        gc.enable()
