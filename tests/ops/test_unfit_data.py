import pytest

import augcfg
from tests.support import noise, run


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"op": "random_crop", "size": [9, 4]}, r"step 1 \(random_crop\).*\(9, 4\).*\(5, 6\).*out_of_bounds_policy"),
        ({"op": "flip", "axis": "depth"}, "volume"),
        ({"op": "normalize", "mean": [0, 0], "std": 1}, r"mean has 2 values.*\(3\)"),
        ({"op": "affine", "scale": 1e-12}, "coordinates reach"),
        ({"op": "affine", "angle": 30, "out_of_bounds_policy": "error"}, "the warp reads from"),
        ({"op": "resize", "size": [2**30, 2**30]}, "max_pixels"),
    ],
)
def test_what_the_data_cannot_take_is_named(step, message):
    with pytest.raises(augcfg.InputError, match=message):
        run(step, noise(5, 6, 3))
