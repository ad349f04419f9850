"""Every way to pass a limit. The tests check that each is refused by name, and `benchmarks.limits` times that.

A case is a function of a scratch folder. It makes the input, and returns the call that must be refused.
"""

import io
import itertools
import json
import struct
import zlib
from functools import partial

import numpy as np
from PIL import Image

import augcfg

OVER = 100_001
SIDE = 40_000
SMALL = np.zeros((8, 8, 3), np.uint8)
CLIP = np.zeros((2, 200, 200, 3), np.uint8)


def given(make):
    return lambda folder: partial(augcfg.load, make())


def saved(make, name="config.yaml"):
    def case(folder):
        (folder / name).write_text(make(), encoding="utf-8")
        return partial(augcfg.load, folder / name)

    return case


def extended(count, text):
    def case(folder):
        for i in range(count):
            (folder / f"{i}.yaml").write_text(f"extends: {i + 1}.yaml\n{text}", encoding="utf-8")
        return partial(augcfg.load, folder / "0.yaml")

    return case


def overridden(make):
    return lambda folder: partial(augcfg.load, {}, overrides=make())


def inside_hydra(make):
    """As `cfg.augment`, whose interpolations OmegaConf itself would expand."""

    def case(folder):
        from omegaconf import OmegaConf

        return partial(augcfg.load, OmegaConf.create({"augment": make()}).augment)

    return case


def laughs(reference, first):
    """Each line refers to the one before, which `@` stands for."""
    lines = (f"k{i}: &k{i} {reference.replace('@', f'k{i - 1}')}" for i in range(1, 40))
    return "\n".join([f"k0: &k0 {first}", *lines])


def tripled(combine, first):
    return {"k0": first} | {f"k{i}": combine([f"${{.{'.' * (combine is list)}k{i - 1}}}"] * 3) for i in range(1, 25)}


def circle():
    config = {}
    config["steps"] = [config]
    return config


def groups():
    return {"steps": [augcfg.ops.Sequence(steps=[augcfg.ops.Flip()] * 400)] * 400}


CONFIGS = {
    "too large": {
        "a file": saved(lambda: "#" * 1_000_001),
        "a mapping": given(lambda: {"description": "x" * 1_000_001}),
        "aliases of text": saved(lambda: f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 10}]"),
        "interpolated text": saved(lambda: laughs("${@}${@}${@}", "ha" * 99)),
        "interpolated text in a DictConfig": inside_hydra(lambda: tripled("".join, "ha" * 99)),
        "extended files": extended(4, "#" * 300_000),
        "overrides": overridden(lambda: ["a." * 600_000 + "a=1"]),
    },
    "too deep": {
        "YAML": saved(lambda: "a: " + "[" * 32 + "]" * 32),
        "400,000 levels of YAML": saved(lambda: "a: " + "[" * 400_000 + "]" * 400_000),
        "100,000 levels of JSON": saved(lambda: "[" * 100_000, "config.json"),
        "a mapping that holds itself": given(circle),
        "aliases": saved(lambda: laughs("[*@]", "1")),
        "interpolations": saved(lambda: laughs("['${@}']", "1")),
        "extended files": extended(40, ""),
        "an override": overridden(lambda: ["a." * 20 + "a=" + "[" * 20 + "]" * 20]),
    },
    "too many nodes": {
        "a YAML list": saved(lambda: "a: [" + "1," * OVER + "]"),
        "YAML keys": saved(lambda: "".join(f"{i:x}: 1\n" for i in range(OVER))),
        "JSON keys": saved(lambda: json.dumps({f"{i:x}": 1 for i in range(OVER)}, separators=",:"), "config.json"),
        "a mapping's keys": given(lambda: dict.fromkeys(range(OVER), 1)),
        "a mapping's steps": given(lambda: {"steps": [{"op": "flip"}] * 60_000}),
        "groups of models": given(groups),
        "a broadcast array": given(lambda: {"steps": np.broadcast_to(0, (10**6, 10**6))}),
        "an endless iterator": given(lambda: {"targets": {"keypoints": {"flip_pairs": itertools.repeat((0, 1))}}}),
        "aliases": saved(lambda: laughs("[*@, *@, *@]", "1")),
        "merge keys": saved(lambda: laughs("{<<: [*@, *@, *@]}", "{a: 1}")),
        "interpolated lists": saved(lambda: laughs("['${@}', '${@}', '${@}']", "1")),
        "interpolated lists in a DictConfig": inside_hydra(lambda: tripled(list, [1] * 99)),
        "extended files": extended(4, f"a: &a [{'1, ' * 999}]\nb: [{'*a, ' * 30}]"),
        "endless overrides": overridden(lambda: itertools.repeat("seed=1")),
    },
}
"""By the words of the refusal."""


def called(steps=(), limit=None, backend="numpy", **targets):
    """A target that is a function is called to make its value."""

    def case(folder):
        plan = augcfg.compile({"seed": 0, "steps": steps, "input": {"max_pixels": limit}}, backend=backend)
        return partial(plan, **{name: value() if callable(value) else value for name, value in targets.items()})

    return case


def growing(op, target="image", **arguments):
    data = {"image": SMALL, "video": CLIP, "volume": SMALL[..., None]}[target]
    return called([{"op": op, **arguments}], **{target: data})


def claiming(format, *fields, **options):
    """A small file whose header claims a large picture. A field is a marker, an offset from it, and the new bytes."""
    stream = io.BytesIO()
    Image.fromarray(SMALL).save(stream, format, **options)
    data = bytearray(stream.getvalue())
    for marker, offset, value in fields:
        at = data.index(marker) + offset
        data[at : at + len(value)] = value
    return bytes(data)


def header(*arguments, limit=None, **options):
    return called(image=partial(claiming, *arguments, **options), limit=limit)


def png():
    body = b"IHDR" + struct.pack(">IIBBBBB", SIDE, SIDE, 8, 2, 0, 0, 0)
    return claiming("PNG", (b"IHDR", 0, body + zlib.crc32(body).to_bytes(4)))


def y4m(side):
    return b"YUV4MPEG2 W%d H%d F25:1 C420jpeg\nFRAME\n" % (side, side) + bytes(96)


def broadcast(*shape):
    return np.broadcast_to(np.uint8(0), shape)


HUGE = broadcast(SIDE, SIDE, 3)
HUGE_NV12 = augcfg.NV12(broadcast(SIDE, SIDE), broadcast(SIDE // 2, SIDE // 2, 2))
PADDED = {"out_of_bounds_policy": "pad"}
ENLARGE, CROP = {"op": "resize", "size": SIDE}, {"op": "crop", "crop": 8}
_BIG, _LITTLE = SIDE.to_bytes(4), SIDE.to_bytes(4, "little")
_GIF = [(b"GIF8", 6, _LITTLE[:2] * 2), (b",\0\0\0\0", 5, _LITTLE[:2] * 2)]
PIXELS = {
    "a JPEG header": header("JPEG", (b"\xff\xc0", 5, _BIG[2:] * 2)),
    "a progressive JPEG header": header("JPEG", (b"\xff\xc2", 5, _BIG[2:] * 2), progressive=True),
    "a JPEG 2000 header": header("JPEG2000", (b"\xff\x51", 6, _BIG * 2), (b"\xff\x51", 22, _BIG * 2), no_jp2=True),
    "a PNG header": called(image=png),
    "a PNG header, under a small crop": called([CROP], image=png),
    "a TIFF header": header("TIFF", *((bytes([tag, 1, 4, 0]), 8, _LITTLE) for tag in (0, 1, 22))),
    "a BMP header": header("BMP", (b"BM", 18, _LITTLE * 2)),
    "a GIF header": header("GIF", *_GIF),
    "a QOI header": called(image=b"qoif" + _BIG * 2 + b"\3\0" + bytes(16)),
    "a PPM header": called(image=b"P6 40000 40000 255\n" + bytes(16)),
    "a PBM header": called(image=b"P4 40000 40000\n" + bytes(16)),
    "a WebP header, over a lower limit": header("WEBP", (b"\x9d\x01\x2a", 3, b"\xff\x3f" * 2), limit=10**6),
    "a GIF video's header": called(video=partial(claiming, "GIF", *_GIF)),
    "a Y4M video's header, over a lower limit": called([CROP], video=partial(y4m, 16_000), limit=10**6),
    "a broadcast array": called(image=HUGE),
    "a broadcast array, on the reference backend": called([{"op": "flip"}], backend="reference", image=HUGE),
    "a broadcast clip": called(video=broadcast(2000, 1000, 1000, 3)),
    "a list of frames": called(video=[broadcast(4000, 4000, 3)] * 100),
    "NV12": called(image=HUGE_NV12),
    "NV12, shrunk": called([{"op": "resize", "size": 8}], image=HUGE_NV12),
    "instance masks": called([{"op": "resize", "size": 4000}], image=broadcast(8, 8), masks=broadcast(1000, 8, 8)),
    "frames without end": called([CROP], video=broadcast(2**28, 8, 8, 1)),
    "channels without end": called([{"op": "invert"}], image=broadcast(1, 1, 2**31)),
    "points": called(points=np.broadcast_to(0, (2**31, 2))),
    "resize": growing("resize", size=SIDE),
    "resize by a scale": growing("resize", scale=1e20),
    "resize of a volume": growing("resize", "volume", size=2000),
    "pad": growing("pad", padding=SIDE),
    "crop": growing("crop", crop=SIDE, **PADDED),
    "random_crop": growing("random_crop", size=SIDE, **PADDED),
    "random_resized_crop": growing("random_resized_crop", size=SIDE),
    "slice": growing("slice", axis_names="HW", shape=[SIDE, SIDE], **PADDED),
    "affine": growing("affine", scale=5000, fit="canvas"),
    "rotate": growing("rotate", angle=10, size=SIDE),
    "warp_affine": growing("warp_affine", matrix=[1, 0, 0, 0, 1, 0], size=SIDE),
    "sample_frames": growing("sample_frames", "video", count=30_000, out_of_bounds_policy="wrap"),
    "a picture between two resizes": called([ENLARGE, {"op": "resize", "size": 8}], image=SMALL),
    "a histogram's input, under a small crop": called([ENLARGE, {"op": "equalize"}, CROP], image=SMALL),
    "an elastic field": called([ENLARGE, {"op": "elastic", "alpha": 5, "sigma": 1}], image=SMALL),
}

CASES = {
    f"{words}: {name}": (case, words)
    for words, cases in (CONFIGS | {"max_pixels": PIXELS}).items()
    for name, case in cases.items()
}
"""Each case, with the words that its refusal must hold."""
