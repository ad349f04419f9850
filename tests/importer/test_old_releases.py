"""Files that 1.x releases saved, against statistics of what those releases did."""

import json
from pathlib import Path

import pytest

from tests.importer.measures import assert_alike, summary


def cases():
    for path in sorted(Path(__file__).with_name("saved").glob("*.jsonl")):
        for number, case in enumerate(map(json.loads, path.read_text().splitlines())):
            title = case["file"]["transform"]["transforms"][0]["__class_fullname__"]
            yield pytest.param(case, id=f"{path.stem}-{number}-{title}")


@pytest.mark.parametrize("case", list(cases()))
def test_results_are_distributed_as_that_release_gave(case, imported, compiled):
    plan, approximate = compiled(case["file"]), "  # " in imported(case["file"])
    ours = summary(lambda image, index: plan(image=image, index=index)["image"])
    assert_alike(ours, case["summary"], slack=3 if approximate else 1)
