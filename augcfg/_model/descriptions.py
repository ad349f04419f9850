"""Fields' docstrings, from one parse of each module. Pydantic tokenises each class anew: a quarter of start-up."""

import ast
import inspect
import sys
from functools import lru_cache
from itertools import chain, pairwise


def field_docstrings(model: type) -> dict[str, str]:
    module = _parsed(model.__module__)
    classes = (node for node in chain(module.body, ast.walk(module)) if isinstance(node, ast.ClassDef))
    body = next((node.body for node in classes if node.name == model.__name__), [])
    found = {}
    for pair in pairwise(body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = inspect.cleandoc(text)
    return found


@lru_cache(1)
def _parsed(module: str) -> ast.Module:
    try:
        return ast.parse(inspect.getsource(sys.modules[module]))
    except (KeyError, OSError, TypeError, SyntaxError):  # Such as a class typed at a prompt.
        return ast.Module([], [])
