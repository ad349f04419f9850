"""The digests in this file were written by release 0.1.0. If one no longer matches, its journals no longer resume."""

import json
from pathlib import Path

import numpy as np
import pytest

import augcfg
from augcfg._cli.run import fingerprints
from augcfg._cli.run.fingerprints import settings_fingerprint

RUN = "run", "config.json", "in", "-o", "out"
COCO = {
    "images": [{"id": 1, "file_name": "a.pgm"}, {"id": 2, "file_name": "dim.pgm"}],
    "annotations": [{"image_id": 1, "bbox": [0, 0, 1, 1]}],
}
OPERATOR = """
from typing import Literal
import augcfg
from augcfg.lowering import Linear, Operator, Pointwise

@augcfg.register
class Gain(Operator):
    op: Literal["lab.gain"] = "lab.gain"

    def lower(self, draw, canvas):
        yield Pointwise([Linear(gain=[%s] * 3, bias=[0] * 3), canvas.clamp()])
"""


@pytest.mark.parametrize(
    ("preset", "released"),
    [
        ("camera_shake", "ab57987465f5ca1e3810cbebd4900934"),
        ("detection_train", "1d604438f3fe42635cc14bdc3f596297"),
        ("document_scan", "0d5c9af5b0bc6178b294b4e2233ff757"),
        ("imagenet_randaugment", "4d03d7c32732a80c7ae469ff89805b67"),
        ("pose_train", "b4a57f2f47ef47aab2629f8dfaa6e060"),
        ("segmentation_train", "72d473e7db2458be44b6ffdb958c74d9"),
        ("simclr", "f71ce2f451e43822f5ed63564f8918a8"),
        ("video_train", "411364137fa59a80bf82814287b14f2c"),
    ],
)
def test_a_released_config_keeps_its_fingerprint(preset, released):
    assert settings_fingerprint(augcfg.load(preset), "numpy") == released


@pytest.mark.parametrize(
    ("model", "option", "override", "default", "other"),
    [
        ("InputOptions", "exif_orientation", "input.exif_orientation", "true", "false"),
        ("MaskOptions", "fill", "targets.mask.fill", "0", "7"),
        ("Flip", "axis", "steps.group.steps.mirror.axis", "horizontal", "vertical"),
    ],
)
def test_an_option_added_later_counts_only_where_it_is_used(monkeypatch, model, option, override, default, other):
    """It passes a released option off as a later one."""
    group = {"op": "sequence", "steps": {"mirror": {"op": "flip"}}}
    config, table, digested = {"targets": {"mask": {}}, "steps": {"group": group}}, fingerprints._table(), []
    monkeypatch.setitem(table, model, [name for name in table[model] if name != option])
    monkeypatch.setattr(fingerprints, "fingerprint", lambda *parts: digested.append(ascii(parts)))
    for overrides in [], [f"{override}={default}"], [f"{override}={other}"]:
        settings_fingerprint(augcfg.load(config, overrides=overrides), "numpy")
    assert [repr(option) in each for each in digested] == [False, False, True]
    assert digested[0] == digested[1]


@pytest.mark.parametrize(
    ("options", "released"),
    [
        ((), ["51dd8d868cab93ff3eb5954828a9f72f", "88598e106d44e32dc348ce9a6b89cb1b"]),
        (("--seed", 5, "--yolo", "labels"), ["bd7c8eb5d0d95ddcdb3bbde77c6e9563", "1b27a3a4cc9ebdf15c2db0642c969796"]),
        (("--seed", 5, "--coco", "c.json"), ["b83e5751b76c6949fece130d2e755be5", "6414a641cc4307b26e7d1bf2c46bb6b2"]),
    ],
)
def test_a_released_journal_resumes_but_for_what_was_written_wrongly(cli, options, released):
    cli.write("in/a.pgm", b"P5 2 1 255 \1\2")
    cli.write("in/dim.pgm", b"P5 2 1 15 \1\2")
    cli.write("labels/a.txt", "0 0.25 0.5 0.5 1")
    cli.write("c.json", json.dumps(COCO))
    cli.config({"op": "flip"})
    cli(*RUN, *options)
    _, *receipts = map(json.loads, Path("out/.augcfg-journal").read_text().splitlines())
    lines = [[stem, [old, *rest]] for (stem, (_, *rest)), old in zip(receipts, released, strict=True)]
    cli.write(
        "out/.augcfg-journal", "\n".join(map(json.dumps, [{"9e239ec875c171baec79e5fd91706ca0": 12334809}, *lines]))
    )
    said = cli(*RUN, *options).stdout
    assert "Kept 1 output" in said
    assert f"with seed {5 if options else 12334809}." in said
    assert released[0] in Path("out/.augcfg-journal").read_text()


def test_another_npy_kind_is_made_again(cli):
    np.save(cli.write("in/ct.npy", b""), np.zeros((20, 64, 64), np.int16))
    cli.config({"op": "random_crop", "size": [16, 16]})
    for options, shape in ((), (16, 16, 64)), (("--npy", "volume"), (20, 16, 16)):
        assert "Kept" not in cli(*RUN, *options).stdout
        assert np.load("out/ct.npy").shape == shape
    assert "Kept" in cli(*RUN, *options).stdout


def test_an_edited_operator_is_run_again(cli):
    cli.picture("in/a.png", np.full((2, 2, 3), 10, np.uint8))
    cli.config({"op": "lab.gain"})
    for gain, kept in (2, False), (2, True), (20, False):
        cli.write("lab.py", OPERATOR % gain)
        said, problems = cli.start("--import", "lab", *RUN, "--backend", "reference").communicate()
        assert ("Kept" in said) == kept, problems
        assert (cli.pixels("out/a.png") == 10 * gain).all()
