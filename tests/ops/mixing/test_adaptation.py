"""Histogram matching, matching of statistics and Fourier domain adaptation, against formulas and NumPy's FFT."""

import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import augcfg
from tests import support
from tests.support import DTYPES, assert_agree, noise

HISTOGRAM = {"op": "match_histogram"}
FOURIER = {"op": "fourier_adaptation", "beta": 0.2}
STATISTICS = [{"op": "match_statistics", "method": method} for method in ("mean_std", "min_max", "pca")]
each_step = pytest.mark.parametrize("step", [HISTOGRAM, FOURIER, *STATISTICS], ids=lambda s: s.get("method", s["op"]))


def picture(*shape, dtype="uint8", seed=0):
    """Correlated channels in the middle of the range, with a histogram that depends on the seed."""
    rng = np.random.default_rng(seed)
    values = 0.2 + 0.3 * rng.random((*shape[:-1], 1)) ** (1 + seed) + rng.random(shape) * rng.uniform(0, 0.3, shape[-1])
    return stored(values * full_scale(dtype), dtype)


def full_scale(dtype):
    return 1 if np.dtype(dtype).kind == "f" else np.iinfo(dtype).max


def stored(values, dtype):
    if np.dtype(dtype).kind == "f":
        return values.clip(0, 1).astype(dtype)
    return np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def matched(image, reference):
    """scikit-image's definition, for one channel."""
    _, places, counts = np.unique(image, return_inverse=True, return_counts=True)
    values, theirs = np.unique(reference, return_counts=True)
    return np.interp(counts.cumsum() / image.size, theirs.cumsum() / reference.size, values.astype(float))[places]


def fourier(image, reference, cycles):
    spectrum, theirs = (np.fft.fft2(each.astype(float), axes=(-3, -2)) for each in (image, reference))
    rows, columns = (np.rint(abs(np.fft.fftfreq(extent) * extent)) <= cycles for extent in image.shape[-3:-1])
    swapped = abs(theirs) * np.exp(1j * np.angle(spectrum))
    return np.fft.ifft2(np.where(np.outer(rows, columns)[..., None], swapped, spectrum), axes=(-3, -2)).real


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16"])
@pytest.mark.parametrize("amount", [1, 0.3])
def test_histograms_match_by_the_formula(plan, dtype, amount):
    own, other = (picture(30, 41, 3, dtype=dtype, seed=seed) for seed in (0, 2))
    out = plan(HISTOGRAM | {"amount": amount})(image=own, mix=[{"image": other}])["image"]
    expected = np.dstack([matched(own[..., c], other[..., c]) for c in range(3)])
    assert out.dtype == dtype
    assert_allclose(out, own + amount * (expected - own), atol=0.51)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats_match_as_in_scikit_image(plan, dtype):
    exposure = pytest.importorskip("skimage.exposure")
    own, other = ((picture(30, 41, 3, seed=seed) / 255).astype(dtype) for seed in (0, 2))
    out = plan(HISTOGRAM)(image=own, mix=[{"image": other}])["image"]
    assert_allclose(out, exposure.match_histograms(own, other, channel_axis=-1), atol=1e-6)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 2, 90, 254, 255])] * 2), min_size=1, max_size=9))
def test_few_pixels_match_by_the_formula(plan, pairs):
    own, other = np.uint8(pairs).T[:, None]
    assert_allclose(plan(HISTOGRAM)(image=own, mix=[{"image": other}])["image"], matched(own, other), atol=0.501)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("method", ["mean_std", "min_max"])
def test_statistics_match_by_the_formula(plan, method, dtype):
    own, other = (picture(30, 41, 2, dtype=dtype, seed=seed) for seed in (0, 2))
    out = plan({"op": "match_statistics", "method": method, "amount": 0.8})(image=own, mix=[{"image": other}])["image"]
    x, y = own.astype(float), other.astype(float)
    start, spread = (np.mean, np.std) if method == "mean_std" else (np.min, np.ptp)
    goal = (x - start(x, (0, 1))) / spread(x, (0, 1)) * spread(y, (0, 1)) + start(y, (0, 1))
    assert_agree(out, stored(x + 0.8 * (goal - x), dtype), levels=2 if own.dtype.kind == "f" else 1)


@each_step
def test_a_flat_picture_takes_a_flat_references_colour(plan, step):
    own, other = np.full((6, 7, 3), 9, np.uint8), np.broadcast_to(np.uint8([200, 0, 255]), (3, 11, 3))
    assert (plan(step)(image=own, mix=[{"image": other}])["image"] == [200, 0, 255]).all()


def test_pca_turns_the_principal_axes_and_moves_the_mean(plan):
    rng = np.random.default_rng(0)
    own, other = (0.5 + rng.normal(size=(40, 50, 3)) @ rng.normal(0, 0.04, (3, 3)) + shift for shift in (-0.05, 0.1))
    out = plan(STATISTICS[2])(image=own, mix=[{"image": other}])["image"]
    (spreads, axes), (_, goal), (found, turned) = (
        np.linalg.eigh(np.cov(v.reshape(-1, 3).T)) for v in (own, other, out)
    )
    assert_allclose(out.mean((0, 1)), other.mean((0, 1)))
    assert_allclose(found, spreads)
    assert_allclose(abs(turned.T @ goal), np.eye(3), atol=1e-9)
    matrix = np.linalg.lstsq((own - own.mean((0, 1))).reshape(-1, 3), out.reshape(-1, 3))[0]
    assert ((axes.T @ matrix @ axes).diagonal() > 0).all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("size", "beta", "cycles"), [((20, 31), 0.1, 2), ((21, 16), 0.5, 8), ((8, 9), 0.5, 4)])
def test_fourier_adaptation_is_the_papers(plan, dtype, size, beta, cycles):
    own, other = (picture(*size, 3, dtype=dtype, seed=seed) for seed in (0, 2))
    out = plan(FOURIER | {"beta": beta})(image=own, mix=[{"image": other}])["image"]
    assert_agree(out, stored(fourier(own, other, cycles), dtype))


def test_fourier_adaptation_clamps_goes_slice_by_slice_and_shows_in_explain(plan):
    own, other = noise(2, 10, 12, 1), noise(2, 10, 12, 1, seed=1) | 128
    compiled = plan(FOURIER)
    assert_agree(compiled(volume=own, mix=[{"volume": other}])["volume"], stored(fourier(own, other, 2), "uint8"))
    assert ("host for" if "reference" in (text := compiled.explain(volume=own)) else "on the host") in text


@pytest.mark.parametrize("step", [FOURIER, STATISTICS[2]], ids=["fourier", "pca"])
def test_nan_stays_in_its_place_and_unclamped_floats_are_not_clamped(plan, step):
    own, other = picture(10, 12, 3, dtype="float32"), 50 + picture(10, 12, 3, dtype="float32", seed=1)
    own[2, 3, 0], own[4, 4, 1], other[0, 0] = np.nan, np.inf, np.nan
    out = plan(step, input={"clamp": False})(image=own, mix=[{"image": other}])["image"]
    finite = np.isfinite(own)
    assert_array_equal(out[~finite], own[~finite])
    assert (abs(out[finite] - 50.5) < 1).all()


@each_step
def test_references_need_only_an_image_of_any_size_and_other_targets_stay(plan, step):
    targets = {"label": {"kind": "class", "classes": 3}, "heat": {"kind": "heatmap"}}
    sample = {"image": picture(24, 30, 3), "mask": noise(24, 30), "heat": noise(24, 30, dtype="float32")}
    sample |= {"boxes": [[2, 3, 20, 21]], "labels": [7], "keypoints": [[4, 5]], "label": 2, "index": 5}
    small = picture(12, 15, 3, seed=3)
    Image.fromarray(small.repeat(4, 0).repeat(6, 1)).save(file := io.BytesIO(), "PNG")
    crop, flip = {"op": "box_safe_crop"}, {"op": "flip"}
    out = plan(crop, step, flip, targets=targets)(**sample, mix=[{"image": file.getvalue()}])
    plain = plan(crop, step | {"enabled": False}, flip, targets=targets)(**sample)
    assert out.keys() == plain.keys()
    for name in out.keys() - {"image"}:
        assert_array_equal(out[name], plain[name])
    reference = np.array(Image.open(file))
    expected = plan(step, flip)(image=plain["image"][:, ::-1], mix=[{"image": reference}])["image"]
    assert_array_equal(out["image"], expected)
    assert abs(out["image"].mean() - small.mean()) < abs(plain["image"].mean() - small.mean())


def test_a_larger_reference_keeps_its_histogram(plan):
    own, small = picture(12, 15, 3), picture(12, 15, 3, seed=3)
    large, same = (plan(HISTOGRAM)(image=own, mix=[{"image": each}]) for each in (small.repeat(3, 0), small))
    assert_array_equal(large["image"], same["image"])


@each_step
def test_a_clips_frames_take_the_references_in_turn(plan, step):
    own, other = picture(4, 10, 12, 3), picture(2, 10, 12, 3, seed=2)
    out = plan(step)(video=own, mix=[{"video": other}])["video"]
    for i, frame in enumerate(own):
        assert_array_equal(out[i], plan(step)(image=frame, mix=[{"image": other[i // 2]}])["image"])


def test_a_further_image_takes_its_like_or_else_the_main_one_and_obeys_only(plan):
    left, right, one, two = (picture(10, 12, 3, seed=seed) for seed in range(4))
    config = {"targets": {"right": {"kind": "image"}}}

    def alone(image, reference):
        return plan(HISTOGRAM)(image=image, mix=[{"image": reference}])["image"]

    for item, reference in ({"image": one}, one), ({"image": one, "right": two}, two):
        out = plan(HISTOGRAM, **config)(image=left, right=right, mix=[item])
        assert_array_equal(out["image"], alone(left, one))
        assert_array_equal(out["right"], alone(right, reference))
    aimed = plan({"op": "invert", "only": ["right"]}, HISTOGRAM | {"only": ["right"]}, {"op": "mixup"}, **config)
    out = aimed.batch(image=[left, one], right=[right, two])
    assert_agree(out["image"][0], stored((left / 2 + one / 2), "uint8"))
    assert_agree(out["right"][0], stored(alone(~right, ~two) / 2 + alone(~two, ~right) / 2, "uint8"))


@each_step
def test_records_replay_and_invert(plan, step):
    compiled, own = plan({"op": "flip"}, step), {"image": picture(10, 12, 3), "mask": noise(10, 12)}
    pool = [{"image": picture(9 + seed, 14, 3, seed=seed)} for seed in range(1, 5)]
    out = compiled(**own, mix=pool, index=2, record=True)
    record = json.loads(json.dumps(out["record"]))
    assert_array_equal(compiled.replay(record, **own, mix=pool)["image"], out["image"])
    assert_array_equal(compiled.invert(record, mask=out["mask"])["mask"], own["mask"])


def test_a_batchs_samples_need_not_have_the_same_targets(plan):
    images = [picture(10, 12, 3, seed=seed) for seed in (0, 2)]
    out = plan(HISTOGRAM).batch(image=images, mask=[noise(10, 12), None], stack=False)
    for i in 0, 1:
        assert_array_equal(out["image"][i], plan(HISTOGRAM)(image=images[i], mix=[{"image": images[1 - i]}])["image"])


def test_fourier_adaptation_takes_missing_pixels_for_the_mean(plan):
    own, other = picture(10, 12, 1, dtype="uint16"), picture(10, 12, 1, dtype="uint16", seed=2)
    own[:3] = 0
    expected = fourier(np.where(own, own, own[3:].mean()), other, 2)
    out = plan(FOURIER, input={"nodata": 0})(image=own, mix=[{"image": other}])["image"]
    assert_agree(out, stored(expected * (own > 0), "uint16"))


@pytest.mark.parametrize("step", [HISTOGRAM, *STATISTICS], ids=["histogram", "mean_std", "min_max", "pca"])
def test_missing_pixels_are_neither_counted_nor_changed(plan, step):
    own, other = picture(10, 12, 3), picture(10, 12, 3, seed=2)
    expected = plan(step)(image=own, mix=[{"image": other}])["image"]
    own, other = np.pad(own, [(0, 5), (0, 0), (0, 0)]), np.pad(other, [(5, 0), (0, 0), (0, 0)])
    out = plan(step, input={"nodata": 0})(image=own, mix=[{"image": other}])["image"]
    assert_agree(out[:10], expected)
    assert not out[10:].any()


@pytest.mark.parametrize(
    ("sample", "item", "words"),
    [
        ({"image": noise(4, 4, 3)}, {"image": noise(4, 4)}, "partner 0: its image has 1 channels of uint8"),
        ({"image": noise(4, 4, 3)}, {"mask": noise(4, 4)}, "partner 0: it has no image"),
        ({"video": noise(2, 4, 4, 3)}, {"image": noise(4, 4, 3)}, "a clip of one frame"),
        ({"image": noise(4, 4, 3)}, None, "pass mix="),
    ],
)
def test_an_unfit_reference_is_refused(sample, item, words):
    with pytest.raises(augcfg.InputError, match=f"match_histogram.*{words}"):
        support.plan(HISTOGRAM)(**sample, mix=item and [item])


def test_what_a_step_cannot_take_is_refused():
    with pytest.raises(augcfg.ConfigError, match="needs a full scale"):
        support.plan({"op": "normalize", "mean": 0.5, "std": 0.2}, HISTOGRAM)
    nothing = {"op": "slice", "axis_names": "H", "start": [0], "shape": [0]}
    with pytest.raises(augcfg.InputError, match="partner 1 is empty at this step"):
        support.plan(HISTOGRAM | {"partner_steps": [nothing]}).batch(image=noise(2, 4, 4, 3))
