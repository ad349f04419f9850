import json
import os

import pytest

import augcfg
from augcfg._importer import import_file

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"


@pytest.fixture
def imported(tmp_path):
    """The config's text, from a pipeline that Albumentations saves or from the contents of its file."""

    def convert(pipeline, suffix="json"):
        path = tmp_path / f"pipeline.{suffix}"
        if isinstance(pipeline, dict):
            path.write_text(json.dumps(pipeline, indent=1))
        else:
            pytest.importorskip("albumentations").save(pipeline, str(path), data_format=suffix)
        return import_file(path)

    return convert


@pytest.fixture
def compiled(imported, tmp_path):
    def compile_(pipeline, suffix="json"):
        path = tmp_path / "config.yaml"
        path.write_text(imported(pipeline, suffix), encoding="utf-8")
        return augcfg.compile(path, seed=0)

    return compile_
