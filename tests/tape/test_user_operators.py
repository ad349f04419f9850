"""A user's operator keeps the plan's tapes, unless a tape could freeze something that changes between calls."""

import functools
import itertools
import math
import random
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pytest
from pydantic import ConfigDict

import augcfg
from augcfg._compiler.hidden_state import hidden_state
from augcfg._model import registry
from augcfg._tape import cache
from augcfg.lowering import Linear, Numeric, Operator, Pointwise, Value, elementwise, ever
from tests.support import noise, plan

COUNTER, SETTINGS = itertools.count(), {"gain": 1.0}


class Gain(Operator):
    op: Literal["lab.gain"] = "lab.gain"
    amount: Annotated[Value, Numeric(ge=0)] = {"uniform": [0.5, 1.0]}  # noqa: RUF012

    def gain(self, draw):
        return draw.value("amount")

    def lower(self, draw, canvas):
        yield Pointwise([Linear([self.gain(draw)] * canvas.channels, [0] * canvas.channels), canvas.clamp()])


def halved(value):
    return value / 2


def from_settings():
    return SETTINGS["gain"]


def counted(*, calls=[]):  # noqa: B006
    calls.append(1)
    return len(calls) % 50 / 50


def ticks():
    return ticks.state["gain"]


ticks.state = SETTINGS


class Schedule:
    settings = SETTINGS

    def now(self):
        return self.settings["gain"]


bound, sine, scaled = Schedule().now, elementwise(math.sin), elementwise(lambda value: value * SETTINGS["gain"])


def with_gain(function):
    return augcfg.register(type("Own", (Gain,), {"gain": function, "__module__": __name__}))


@pytest.fixture(autouse=True)
def played(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    calls, run = [], cache.TapedJob.run
    monkeypatch.setattr(cache.TapedJob, "run", lambda *args: calls.append(1) or run(*args))
    return calls


@pytest.mark.parametrize(
    "gain",
    [
        Gain.gain,
        lambda self, draw: sine(draw.value("amount")) if self.name is None else 0,
        lambda self, draw: halved(draw.value("amount")) * math.sqrt(2),
        lambda self, draw: 0.5 if ever(draw.unit("which") < 0.5) else max(draw.value("amount"), 0.7),
    ],
)
def test_one_that_depends_only_on_its_draws_is_taped(gain, played):
    with_gain(gain)
    compiled, image = plan({"op": "flip"}, {"op": "lab.gain"}), noise(9, 9, 3)
    for index in range(40):
        expected = compiled(image=image, index=index, record=True)["image"]
        np.testing.assert_array_equal(compiled(image=image, index=index)["image"], expected)
    assert played
    assert "planning: compiled" in compiled.explain()


@pytest.mark.parametrize(
    ("gain", "reason"),
    [
        (lambda self, draw: random.random(), "uses 'random'"),
        (lambda self, draw: np.random.rand(), "uses 'random'"),
        (lambda self, draw: next(COUNTER) % 50 / 50, "uses 'next'"),
        (lambda self, draw: from_settings(), "uses 'SETTINGS'"),
        (lambda self, draw: counted(), "uses a default value"),
        (lambda self, draw: ticks(), "uses 'state'"),
        (lambda self, draw: bound(), "uses 'bound'"),
        (lambda self, draw: scaled(1), "uses 'SETTINGS'"),
        (lambda self, draw: draw.unit("a") / (2 if (draw.unit("b") < 0.5) is True else 1), "uses an identity test"),
        (lambda self, draw: draw.unit("a") / (2 if draw.noise_key() & 1 else 1), "cannot be traced"),
        (lambda self, draw: draw.unit("a") / (2 if draw.noise_key() & 1 == 1 else 1), "cannot be traced"),
        (lambda self, draw: np.float32(0.3) * draw.unit("a"), "cannot be traced"),
        (lambda self, draw: math.sin(draw.value("amount")), "cannot be traced"),
        (lambda self, draw: float(draw.value("amount")), "cannot be traced"),
    ],
)
def test_any_other_is_planned_in_python_and_explain_says_why(gain, reason, played, monkeypatch):
    with_gain(gain)
    compiled, image, seen = plan({"op": "lab.gain"}), np.ones((2, 2), np.float32), set()
    for index in range(30):
        monkeypatch.setitem(SETTINGS, "gain", index / 30)
        seen.add(compiled(image=image, index=index)["image"][0, 0])
    assert len(seen) == 30
    assert not played
    assert f"planning: in Python, as step 1 (lab.gain) {reason}" in compiled.explain(image=image)


def test_a_parents_method_and_a_nested_models_are_looked_at_too():
    class Dice(Operator):
        def lower(self, draw, canvas):
            return iter(())

        def roll(self):
            return random.random()

    class Parent(Gain):
        def gain(self, draw):
            return random.random()

    class Child(Parent):
        def gain(self, draw):
            return super().gain(draw)

    class Holder(Gain):
        dice: Dice = Dice(op="dice")

        def gain(self, draw):
            return self.dice.roll()

    assert hidden_state(Child()) == "'random'"
    assert hidden_state(Holder()) == "'dice'"


def test_state_that_is_reached_without_its_name_is_found():
    class Pair(NamedTuple):
        low: float

    class Called(Gain):
        def __call__(self):
            return SETTINGS["gain"]

    class Wrapped(Gain):
        lower = functools.cache(Gain.lower)

    class Dumped(Gain):
        held: Any = None

    class Thawed(Gain):
        model_config = ConfigDict(frozen=False)

    class Matched(Gain):
        def gain(self, draw):
            match draw.unit("a"):
                case float():
                    return 1

    assert hidden_state(Called()) == "'SETTINGS'"
    assert hidden_state(Wrapped()) == "'lower'"
    assert [hidden_state(Dumped(held=each)) for each in (SETTINGS, Pair(1), (1, "a"))] == ["'held'", "'held'", ""]
    assert "not frozen" in hidden_state(Thawed())
    assert hidden_state(Matched()) == "a class pattern"


def test_the_draws_that_leave_it_out_are_still_taped(played):
    with_gain(lambda self, draw: random.random())
    compiled = plan({"op": "flip"}, {"op": "lab.gain", "p": 0.5})
    for index in range(40):
        compiled(image=noise(9, 9), index=index)
    assert played
