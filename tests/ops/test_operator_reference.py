import re
from collections.abc import Callable

import pytest

from augcfg import ops
from augcfg._cli.catalogue import arguments_of
from augcfg._model.registry import operators
from tools.operator_reference import PAGE, PICTURES, page

REMEDY = "run `python -m tools.operator_reference`"


def takes(model):
    return {name: words for name, words, *_ in arguments_of(model, quote="`")}


def test_the_page_is_what_the_models_say():
    assert PAGE.read_text(encoding="utf-8") == page(), REMEDY


def test_each_operator_has_a_picture():
    assert {path.stem for path in PICTURES.iterdir()} == {op for op in operators() if "." not in op}, REMEDY


def test_every_argument_says_what_it_takes_in_plain_numbers():
    models = {getattr(ops, name) for name in ops.__all__} | {each for op, each in operators().items() if "." not in op}
    for model in models:
        for name, words in takes(model).items():
            assert re.match(r"an? (number|integer|list|matrix|string|mapping)|`", words), (model, name, words)
            assert not re.search(r"\de[-+]?\d|\d{7}|(?<!`)\bvalues?\b", words), (model, name, words)


@pytest.mark.parametrize(
    ("model", "name", "words"),
    [
        (ops.Slice, "rel_shape", "a number from 0 to 2³⁰, or a list of them; may be drawn"),
        (ops.Slice, "axes", "a list of integers, or an integer"),
        (ops.Affine, "scale", "a number > 0, or a list of 2 or 3; may be drawn, also per frame"),
        (ops.Affine, "interpolation", "`nearest`, `linear` or `cubic`; may be drawn"),
        (ops.Affine, "shear_last", "`true` or `false`"),
        (ops.Clahe, "bins", "an integer from 2 to 65,536"),
        (ops.Erase, "ratio", "a list of 2 numbers from 10⁻⁶ to 10⁶"),
        (ops.StainJitter, "stains", "a list of 2 to 3 lists of 3 numbers from −10 to 10"),
        (ops.TimmRandAugment, "magnitude_std", "a number from 0 to 1,000, or `uniform`"),
        (ops.Mixup, "partner_steps", "a list of steps, or a mapping of name to step"),
        (ops.WarpAffine, "transforms", "a list of transforms"),
    ],
)
def test_the_words_for_each_kind_of_argument(model, name, words):
    assert takes(model)[name] == words


def test_a_users_argument_that_json_cannot_express_is_still_listed():
    class Own(ops.Operator):
        hook: Callable
        pair: tuple[int, str]

    assert takes(Own) == {"hook": "a value", "pair": "a list of an integer, then a string"}
