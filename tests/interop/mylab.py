"""A user's own operators, in a module that worker processes can import."""

import os
import signal
from pathlib import Path
from typing import Annotated, Literal

from augcfg.lowering import Host, Linear, Numeric, Operator, Pointwise, Value, where


def scaled(gain, canvas):
    return Pointwise([Linear([gain] * canvas.channels, [0] * canvas.channels), canvas.clamp()])


class Branching(Operator):
    op: Literal["mylab.branching"] = "mylab.branching"
    amount: Annotated[Value, Numeric(ge=0, le=1)] = 0.5

    def lower(self, draw, canvas):
        yield scaled(0.5 if draw.value("amount") > 0.5 else 2, canvas)


class Boastful(Branching):
    valid_on_arrays = True

    op: Literal["mylab.boastful"] = "mylab.boastful"


class Vectorised(Branching):
    valid_on_arrays = True

    op: Literal["mylab.vectorised"] = "mylab.vectorised"

    def lower(self, draw, canvas):
        yield scaled(where(draw.value("amount") > 0.5, 0.5, 2), canvas)


class Fatal(Operator):
    """Kills its own process on an image whose first value is 255, unless `unless` exists. It leaves that file."""

    op: Literal["mylab.fatal"] = "mylab.fatal"
    unless: str
    always: bool = False

    def lower(self, draw, canvas):
        yield Host(die, (self.unless, self.always))


def die(frame, unless, always):
    if frame.flat[0] == 255 and (always or not Path(unless).exists()):
        Path(unless).write_text(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGKILL)
    return frame


OPERATORS = Branching, Boastful, Vectorised, Fatal
