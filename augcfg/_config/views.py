"""The `views` section of a config."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, ValidationError

from augcfg._model.base import Model
from augcfg._model.faults import MOST_FAULTS, Fault, error_of, faults_of
from augcfg._model.hints import short_repr
from augcfg._model.registry import Steps

MOST_COPIES = 256
"""In all the views of a config together."""


class View(Model):
    """One of several results of a call, which goes on from where the config's own steps end."""

    count: Annotated[int, Field(ge=1, le=MOST_COPIES)] = 1
    """How many copies to make, each with its own draws."""
    steps: Steps = ()
    """A list of steps, or an ordered mapping of name to step."""


def read_views(given: Any) -> dict[str, View]:
    if not isinstance(given, Mapping):
        raise ValueError(
            f"must be a mapping of name to view, as in {{local: {{count: 8, steps: [...]}}}}, not {short_repr(given)}"
        )
    views = {}
    faults: list[Fault] = []
    for name, view in given.items():
        if view is None or len(faults) >= MOST_FAULTS:
            continue
        try:
            views[name] = _read_view(name, view)
        except ValidationError as error:
            faults += [fault.under(str(name)) for fault in faults_of(error)]
        except ValueError as error:
            faults.append(Fault((str(name),), str(error)))
    if faults:
        raise error_of("views", faults)
    if (copies := sum(view.count for view in views.values())) > MOST_COPIES:
        raise ValueError(
            f"the counts add up to {copies}, but the most is {MOST_COPIES}; for more, call again with view=1"
        )
    return views


def _read_view(name: Any, view: Any) -> View:
    # A name becomes part of file names, column names and dotted overrides.
    if not isinstance(name, str) or not name.replace("_", "").replace("-", "").isalnum():
        raise ValueError("a view's name must be made of letters, digits, `_` and `-`")
    if name == "record":
        raise ValueError('the name is reserved for out["record"]; choose another')
    if not isinstance(view, Mapping | View):
        raise ValueError(f"must be a mapping such as {{count: 2, steps: [...]}}, not {short_repr(view)}")
    return View.model_validate(view)
