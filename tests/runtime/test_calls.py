"""Calling a plan: randomness, batches, types and layouts."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import augcfg
from augcfg._random import keys
from augcfg._threads import map_on_threads
from tests.support import DTYPES, noise, plan

RANDOM = (
    {"op": "random_resized_crop", "size": [12, 12]},
    {"op": "affine", "angle": {"uniform": [-20, 20]}, "p": 0.7},
    {"op": "flip", "p": 0.5},
    {"op": "color_jitter", "contrast_factor": {"normal": [1, 0.3]}, "hue_degrees": {"choice": [-9, 0, 9]}},
    {"op": "gaussian_noise", "std": {"log_uniform": [0.01, 0.1]}},
    {"op": "normalize", "mean": 0.5, "std": 0.2},
)


def drawn(value, *before, count=1, name="probe", **call):
    """The values that an argument takes."""
    step = {"op": "coord_transform", "T": value, "dtype": "float64", "name": name}
    return plan(*before, step).batch(image=np.zeros((count, 1, 1)), index=range(count), **call)["image"].ravel()


def test_the_key_generator_is_splitmix64():
    assert [keys.branch(1234567, i) for i in range(2)] == [6457827717110365317, 3203168211198807973]


def test_released_draws_never_change():
    assert drawn({"uniform": [0, 1]}, count=2, epoch=1, view=2).tolist() == [0.9727519307551137, 0.8188560791676175]
    step = {"op": "salt_and_pepper", "prob": 0.5, "salt_val": 2, "pepper_val": 1}
    assert plan(step)(image=np.zeros((1, 12), np.uint8), index=3)["image"][0].tolist() == [
        2,
        0,
        0,
        0,
        0,
        1,
        1,
        1,
        2,
        2,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"uniform": [-2, 6]}, stats.uniform(-2, 8)),
        ({"log_uniform": [0.1, 10]}, stats.loguniform(0.1, 10)),
        ({"normal": [3, 2]}, stats.norm(3, 2)),
    ],
)
def test_draws_have_their_distribution(value, expected):
    assert stats.kstest(drawn(value, count=3000), expected.cdf).pvalue > 0.01


def test_a_choice_follows_its_weights():
    assert drawn({"choice": [0, 5, 1], "weights": [3, 0, 1]}, count=4000).mean() == pytest.approx(0.25, abs=0.02)


def test_adding_a_step_changes_no_named_steps_draws():
    value = {"uniform": [0, 1]}
    assert drawn(value) == drawn(value, {"op": "flip", "p": 0.5}, {"op": "rotate90", "name": "turn"})
    others = drawn(value, name="other"), drawn(value, epoch=1), drawn(value, view=1)
    assert len({drawn(value).item(), *(other.item() for other in others)}) == 4


def test_with_no_index_calls_are_counted_and_a_copy_goes_its_own_way():
    image, first, second = noise(20, 20, 3), plan(*RANDOM), plan(*RANDOM)
    copy = pickle.loads(pickle.dumps(first))
    counted = [first(image=image)["image"], *first.batch(image=[image] * 7)["image"], first(image=image)["image"]]
    np.testing.assert_array_equal(counted, [second(image=image, index=i)["image"] for i in range(9)])
    assert not np.array_equal(copy(image=image)["image"], counted[0])
    np.testing.assert_array_equal(copy(image=image, index=0)["image"], counted[0])


def test_the_seed_replaces_the_configs_and_is_fresh_when_left_out():
    def result(config, **options):
        return augcfg.compile(config | {"steps": RANDOM}, **options)(image=noise(20, 20, 3), index=0)["image"].tobytes()

    assert result({"seed": 1}, seed=2) == result({"seed": 2}) != result({"seed": 1})
    assert result({}) != result({})


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("form", ["stacked", "unequal", "mixed types"])
def test_a_batch_equals_its_single_calls(threads, form):
    compiled, indices = plan(*RANDOM, output={"layout": "CHW"}), [2**63 + 5, -1, *range(198)]
    images = noise(200, 20, 24, 3)
    if form != "stacked":
        images = [image[i % 3 :, :: -1 if i % 5 else 1] for i, image in enumerate(images)]
    if form == "mixed types":
        images[7] = noise(20, 24, 3, dtype="float32")
    batch = compiled.batch(image=images, index=indices, epoch=4, threads=threads)["image"]
    singles = [compiled(image=image, index=i, epoch=4)["image"] for image, i in zip(images, indices, strict=True)]
    np.testing.assert_array_equal(batch, singles)


def test_each_sample_of_a_batch_has_its_own_args():
    np.testing.assert_array_equal(drawn({"arg": "t"}, count=9, args={"t": np.arange(9) / 4}), np.arange(9) / 4)


def test_many_threads_may_call_one_plan():
    compiled, image = plan(*RANDOM), noise(200, 200, 3)
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda i: compiled(image=image, index=i % 5)["image"], range(100)))
    np.testing.assert_array_equal(outputs, outputs[:5] * 20)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"image": [noise(4, 4), noise(4, 5)]}, "stack=False"),
        ({"image": [noise(4, 4)] * 8 + [noise(4, 5)]}, "stack=False"),
        ({"image": [noise(4, 4)] * 2, "index": [0]}, "image has 2, index has 1"),
        ({"image": [noise(4, 4)], "index": [0.5]}, "integer"),
        ({"image": "photo.jpg"}, "one entry a sample"),
        ({"image": [noise(4, 4)] * 8 + [noise(1, 4)]}, r"sample 8: step 1 \(crop\)"),
        ({"image": [noise(4, 4)], "threads": 0}, "threads"),
        ({"image": []}, "empty"),
    ],
)
def test_a_bad_batch_is_named(call, message):
    steps = [{"op": "crop", "crop": [2, 2]}] * ("crop" in message)
    with pytest.raises(augcfg.InputError, match=message):
        plan(*steps).batch(**call)


@pytest.mark.parametrize("backend", ["numpy", "reference"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_last_cast_rounds_and_saturates(backend, dtype):
    values = np.float32([[-1e9, -40000, -1.5, -0.5, 0.5, 1.5, 2.5, 254.6, 300, 70000, 1e9, np.nan]] * 2)
    out = plan(backend=backend, output={"dtype": dtype})(image=values)["image"]
    if np.dtype(dtype).kind == "f":
        expected = np.clip(values.astype(float), np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype)
    else:
        expected = np.clip(np.rint(np.nan_to_num(values)), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    np.testing.assert_array_equal(out, expected, strict=True)


def test_every_float16_is_read_and_written_as_numpy_does():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(256, 256)
    np.testing.assert_array_equal(plan(output={"dtype": "float32"})(image=halves)["image"], halves.astype(np.float32))
    finite = np.sort(halves[np.isfinite(halves)].astype(np.float32))
    between = np.stack([finite[:-1], (finite[:-1] + finite[1:]) / 2, finite[:-1] * 0.3 + finite[1:] * 0.7])
    np.testing.assert_array_equal(plan(output={"dtype": "float16"})(image=between)["image"], between.astype(np.float16))


def test_layouts():
    planar = plan({"op": "flip"}, output={"layout": "CHW"})
    assert plan({"op": "flip"})(image=noise(4, 5))["image"].shape == (4, 5)
    assert planar(image=noise(4, 5))["image"].shape == (1, 4, 5)
    for target, shape in ("image", (4, 9, 3)), ("video", (2, 4, 9, 3)), ("volume", (2, 6, 4, 9, 3)):
        data = noise(*shape)
        expected = np.moveaxis(data[..., ::-1, :], -1, int(target != "image"))
        np.testing.assert_array_equal(planar(**{target: data})[target], expected)


def test_a_small_window_of_an_input_over_the_limit_is_fine():
    huge = np.broadcast_to(np.uint8(7), (100_000, 100_000, 3))
    out = plan({"op": "affine", "angle": 10}, {"op": "flip"}, {"op": "crop", "crop": [8, 8]})(image=huge)["image"]
    assert (out == 7).all()
    with pytest.raises(augcfg.InputError, match="max_pixels"):
        plan({"op": "flip"})(image=huge)


def test_an_unknown_backend_is_named():
    with pytest.raises(augcfg.BackendError, match=r"'gpu'.*cupy"):
        plan(backend="gpu")


def test_a_batch_raises_its_first_fault_only_once_its_threads_have_stopped():
    started, finished = threading.Event(), []

    def work(item):
        if item == 0:
            assert started.wait(60)
            raise augcfg.InputError("first")
        started.set()
        finished.append(sum(range(10**6)))
        raise augcfg.InputError("later")

    with pytest.raises(augcfg.InputError, match="first"):
        map_on_threads(work, range(50), 2)
    assert len(finished) == 1


@pytest.mark.parametrize("seed", range(8))
def test_the_earliest_bad_sample_is_reported_though_groups_run_out_of_order(seed):
    steps = {"op": "transpose", "p": 0.5}, {"op": "invert", "p": 0.5}, {"op": "crop", "crop": [30, 30], "p": 0.3}
    images, padding = noise(40, 8, 8, 3), steps[2] | {"out_of_bounds_policy": "pad"}
    padded = plan(*steps[:2], padding, seed=seed).batch(image=images, index=range(40), stack=False)["image"]
    earliest = [len(each) for each in padded].index(30)
    with pytest.raises(augcfg.InputError, match=f"^sample {earliest}: "):
        plan(*steps, seed=seed).batch(image=images, index=range(40), threads=1)
