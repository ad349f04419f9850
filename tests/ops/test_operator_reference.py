from augcfg._model.registry import operators
from tools.operator_reference import PAGE, PICTURES, page

REMEDY = "run `python -m tools.operator_reference`"


def test_the_page_is_what_the_models_say():
    assert PAGE.read_text(encoding="utf-8") == page(), REMEDY


def test_each_operator_has_a_picture():
    assert {path.stem for path in PICTURES.iterdir()} == {op for op in operators() if "." not in op}, REMEDY
