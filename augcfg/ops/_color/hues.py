"""Steps that mix a pixel's colour channels. The fourth of four channels is alpha, and is left alone."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from augcfg._errors import InputError
from augcfg._ir import instructions
from augcfg._ir.canvas import Canvas
from augcfg._ir.instructions import Clamp, FromHsv, Instruction, Linear, LinearAbove, Mix, ScaleHsv, Select, ToHsv
from augcfg._ir.numbers import Num, Nums, ever
from augcfg._ir.primitives import Measure, Pointwise
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import NonNegative, Number, Numeric
from augcfg._model.strengths import HasStrengths, NeedsFullScale
from augcfg._random.draws import Draws
from augcfg._random.values import LARGEST, Value
from augcfg.ops._color import color_spaces as spaces
from augcfg.ops._color.curves import Program, black_at_zero, black_to_white, round_integers

Space: TypeAlias = Literal["rgb", "bgr", "gray", "ycbcr", "hsv", "lab"]
_FACTORS = "brightness_factor", "contrast_factor", "saturation_factor"
_SCALE_FREE_SPACES = None, "rgb", "bgr", "gray"
_LEAST_SATURATION = 2.0**-18  # Below any 16-bit colour's saturation, but above a grey's rounding errors.


def require_color(canvas: Canvas, what: str, otherwise: str = "") -> None:
    if canvas.channels not in (3, 4):
        raise InputError(f"{what} needs 3 or 4 channels{otherwise}, but the {canvas.kind} has {canvas.channels}")


class ColorJitter(NeedsFullScale):
    """torchvision's brightness, contrast, saturation and hue adjustments, in that order, each clamped.

    The fourth of four channels is alpha and is left alone. With other than three or four channels, grey is the mean of
    the channels; hue then needs a single channel, on which it has no effect.
    """

    examples = (
        {
            "brightness_factor": {"uniform": [0.6, 1.4]},
            "contrast_factor": {"uniform": [0.6, 1.4]},
            "saturation_factor": {"uniform": [0.6, 1.4]},
            "hue_degrees": {"uniform": [-36, 36]},
        },
        {"contrast_factor": {"uniform": [0.2, 2], "per": "frame"}, "saturation_factor": 0},
    )

    op: Literal["color_jitter"] = "color_jitter"
    brightness_factor: NonNegative = 1.0
    """Multiplies every value: 0 is black, and 1 changes nothing."""
    contrast_factor: NonNegative = 1.0
    """Blends with the frame's mean grey: 0 is flat, and 1 changes nothing."""
    saturation_factor: NonNegative = 1.0
    """Blends with each pixel's grey: 0 is grey, and 1 changes nothing."""
    hue_degrees: Annotated[Value, Numeric(ge=-360, le=360)] = 0.0
    """Turns the HSV hue. torchvision's `hue_factor` is this over 360."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        factors = (None if getattr(self, name) == 1 else draw.value(name) for name in _FACTORS)
        yield from jitter(canvas, *factors, hue=draw.value("hue_degrees"))


def jitter(
    canvas: Canvas,
    brightness: Num | None = None,
    contrast: Num | None = None,
    saturation: Num | None = None,
    *,
    hue: Num = 0.0,
) -> Lowering:
    """`ColorJitter`'s adjustments, in order. A factor of `None` skips its adjustment."""
    program: list[Instruction] = []
    clamp, luma = canvas.clamp(), canvas.luma()
    if brightness is not None:
        program += Linear(except_alpha(brightness, 1.0, canvas), (0.0,) * canvas.channels), clamp
    if contrast is not None:
        yield Measure(tuple(program))
        program += instructions.BlendWithMean(except_alpha(contrast, 1.0, canvas), luma), clamp
    if saturation is not None and canvas.channels > 1:
        program += _blend_with_grey(except_alpha(saturation, 1.0, canvas), luma), clamp
    if canvas.channels > 1 and ever(hue != 0):
        if canvas.channels not in (3, 4):
            raise InputError(f"hue_degrees needs 1, 3 or 4 channels, but the {canvas.kind} has {canvas.channels}")
        program.append(instructions.ShiftHue(hue / (-360 if canvas.bgr else 360)))
    yield Pointwise(tuple(program) if program and program[-1] is clamp else (*program, clamp))


def color_count(canvas: Canvas) -> int:
    """The number of channels but for alpha, which is the fourth of four."""
    return 3 if canvas.channels == 4 else canvas.channels


def except_alpha(value: Num, neutral: float, canvas: Canvas) -> Nums:
    """`value` for each colour channel, and `neutral` for alpha."""
    return (value, value, value, neutral) if canvas.channels == 4 else (value,) * canvas.channels


def _blend_with_grey(kept: Nums, luma: Nums) -> Mix:
    """`kept × channel + (1 − kept) × grey`, as a colour matrix."""
    rows = (
        (*((1 - share) * weight + (share if i == j else 0.0) for j, weight in enumerate(luma)), 0.0)
        for i, share in enumerate(kept)
    )
    return Mix(tuple(rows))


class HsvShift(NeedsFullScale, HasStrengths):
    """Adds to hue, saturation and value. Greys gain no saturation, and a single channel only takes the value shift.

    Albumentations' `HueSaturationValue`, whose hue is in units of two degrees and whose other shifts are out of 255. It
    rounds every image to 8-bit HSV with 180 hues on the way, which this does not, so they differ by a few levels.
    """

    examples = (
        {
            "hue_degrees": {"uniform": [-40, 40]},
            "saturation_shift": {"uniform": [-0.12, 0.12]},
            "value_shift": {"uniform": [-0.08, 0.08]},
        },
        {"hue_degrees": {"ramp": [-180, 180]}, "saturation_shift": -0.3},
    )
    strengths = ("value_shift",)

    op: Literal["hsv_shift"] = "hsv_shift"
    hue_degrees: Annotated[Value, Numeric(ge=-720, le=720)] = 0.0
    """Positive goes from red towards green."""
    saturation_shift: Annotated[Value, Numeric(ge=-1, le=1)] = 0.0
    """Added to a saturation that runs from 0 to 1, whatever `units` is."""
    value_shift: Number = 0.0
    """Added to the largest channel; the others follow in proportion."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        channels = canvas.channels
        value = draw.value("value_shift") * self.unit_size(canvas)
        if channels == 1:
            yield Pointwise((Linear((1.0,), (value,)), canvas.clamp()))
            return
        require_color(canvas, "HSV", ", or 1")
        canvas.require_clamp("HSV", "use color_jitter, or ")
        saturation = draw.value("saturation_shift")
        shifts = draw.value("hue_degrees") / (-360 if canvas.bgr else 360), saturation, value, 0.0
        thresholds = -LARGEST, _LEAST_SATURATION, -LARGEST, 0.0
        shift = LinearAbove(thresholds[:channels], (1.0,) * channels, shifts[:channels])
        program = from_min_value((ToHsv(), shift, FromHsv(canvas.span)), canvas)
        rounding = round_integers(canvas) if ever(saturation > 0) else ()
        yield Pointwise((*rounding, *program, *canvas.within_type()), keeps_to=canvas.clamp())


class HsvGain(NeedsFullScale):
    """Turns the hue, and multiplies saturation and value, each up to its limit. A single channel only takes the value.

    YOLO's `hsv_h` is `hue_degrees` over 360, and its `hsv_s` and `hsv_v` are how far the factors stray from 1. YOLO and
    mmsegmentation round to 8-bit HSV with 180 hues on the way, which this does not, so they differ by a few levels.
    """

    examples = (
        {
            "hue_degrees": {"uniform": [-5.4, 5.4]},
            "saturation_factor": {"uniform": [0.3, 1.7]},
            "value_factor": {"uniform": [0.6, 1.4]},
        },
        {"hue_degrees": {"ramp": [-180, 180]}, "saturation_factor": 3},
    )

    op: Literal["hsv_gain"] = "hsv_gain"
    hue_degrees: Annotated[Value, Numeric(ge=-720, le=720)] = 0.0
    """Positive goes from red towards green."""
    saturation_factor: NonNegative = 1.0
    """0 makes every channel the largest, and 1 changes nothing."""
    value_factor: NonNegative = 1.0
    """Multiplies the largest channel, up to full scale; the others follow in proportion."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        gain = draw.value("value_factor")
        if canvas.channels == 1:
            yield Pointwise((Linear((gain,), ((1 - gain) * canvas.min_value,)), canvas.clamp()))
            return
        require_color(canvas, "HSV", ", or 1")
        canvas.require_clamp("HSV", "use color_jitter, or ")
        turns = draw.value("hue_degrees") / (-360 if canvas.bgr else 360)
        program = from_min_value((ScaleHsv(turns, draw.value("saturation_factor"), gain, canvas.span),), canvas)
        # Only floats can hold an infinity, which has no hue and so is passed on.
        clamp = (canvas.clamp(),) if canvas.dtype.kind == "f" else canvas.within_type()
        yield Pointwise((*program, *clamp), keeps_to=canvas.clamp())


def from_min_value(program: Program, canvas: Canvas) -> Program:
    """Runs the program with the colour channels counted from the range's low end."""
    if not (low := canvas.min_value):
        return program
    up, down = (Linear((1.0,) * canvas.channels, except_alpha(offset, 0.0, canvas)) for offset in (-low, low))
    return up, *program, down


class Grayscale(Operator):
    """Replaces the colour channels with grey.

    torchvision's `Grayscale`, and Albumentations' `ToGray` with every method but `pca`. Red weighs 0.299, as in OpenCV
    and Pillow, so that white stays white at 16 bits; torchvision has 0.2989.
    """

    examples = (
        {},
        {"channels": 1, "method": "mean"},
        {"method": "midrange"},
        {"method": "max"},
        {"method": "lightness"},
    )

    op: Literal["grayscale"] = "grayscale"
    method: Literal["luma", "mean", "max", "midrange", "lightness"] = "luma"
    """`luma` is Rec. 601, or the mean if there are not 3 or 4 channels. `midrange` is halfway between the largest and
    the smallest channel. `lightness` is CIELAB's."""
    channels: Annotated[int, Field(ge=1, le=1024)] | None = None
    """How many channels the result has, all grey. By default the input's are kept."""

    def needs_full_scale(self) -> bool:
        return self.method == "lightness"

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        program, weights = self._weights(canvas)
        rows = [(*weights, 0.0)] * (self.channels or canvas.channels)
        if self.channels is None and canvas.channels == 4:
            rows[3] = tuple([float(i == 3) for i in range(len(weights) + 1)])
        yield Pointwise((*program, Mix(tuple(rows)), canvas.clamp()))

    def _weights(self, canvas: Canvas) -> tuple[Program, Nums]:
        """A program to run first, and the weights that sum its output channels to grey."""
        channels, colors = canvas.channels, color_count(canvas)
        alpha = (0.0,) * (channels - colors)
        if self.method in ("max", "midrange"):
            return (instructions.Extremes(colors),), (0.0,) * channels + (
                (1.0, 0.0) if self.method == "max" else (0.5, 0.5)
            )
        if self.method == "lightness" and channels > 1:
            require_color(canvas, "lightness", ", or 1")
            to_lab = spaces.to_lab(black_to_white(canvas), canvas.bgr, channels)
            return black_at_zero(to_lab, canvas), (1.0, 0.0, 0.0, *alpha)
        if self.method == "luma" and colors == 3:
            return (), spaces.luma_weights(canvas.bgr) + alpha
        return (), (1 / colors,) * colors + alpha


class ConvertColor(Operator):
    """Converts between colour spaces, keeping the type. `gray` has one channel, and drops alpha.

    Each component spans full scale at any depth, from 0 or from a negative `input.min_value`. `ycbcr` is JPEG's, with
    full-range Rec. 601 and chroma about the middle (DALI's is limited-range). `hsv` has a whole turn of hue at full
    scale, as Pillow's. `lab` is OpenCV's 8-bit form of CIELAB, from sRGB: `L / 100` and `(a + 128) / 255`. Later steps
    take any three channels but `bgr` for RGB.
    """

    examples = (
        {"to": "bgr"},
        {"to": "gray"},
        {"to": "ycbcr"},
        {"to": "hsv"},
        {"to": "lab"},
        {"source": "hsv", "to": "rgb"},
        {"source": "ycbcr", "to": "bgr"},
    )

    op: Literal["convert_color"] = "convert_color"
    to: Space
    """The result's space."""
    source: Space | None = None
    """The input's space. By default `gray` for one channel, or else the order that the image is known to be in."""

    def needs_full_scale(self) -> bool:
        return self.to not in _SCALE_FREE_SPACES or self.source not in _SCALE_FREE_SPACES

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        source = self.source or ("gray" if canvas.channels == 1 else "bgr" if canvas.bgr else "rgb")
        if source != "gray":
            require_color(canvas, f"converting from {source}", "" if self.source else ", or 1")
        elif canvas.channels != 1:
            raise InputError(f"source is gray, but the {canvas.kind} has {canvas.channels} channels, not 1")
        canvas.bgr = self.to == "bgr"
        if source != self.to:
            channels = max(canvas.channels, 3)
            program = _to_rgb(source, canvas, channels) + _from_rgb(self.to, canvas, channels)
            if "hsv" in (source, self.to):
                canvas.require_clamp("HSV", "use ycbcr or lab, or ")
            if self.needs_full_scale():
                program = *black_at_zero(program, canvas, 1 if self.to == "gray" else channels), canvas.clamp()
            yield Pointwise(program)


def _to_rgb(space: Space, canvas: Canvas, channels: int) -> Program:
    match space:
        case "rgb":
            return ()
        case "bgr":
            return (spaces.swap_red_and_blue(channels),)
        case "gray":
            return (Select((0, 0, 0), (0.0,) * 3),)
        case "ycbcr":
            return *spaces.from_ycbcr(_zero_chroma(canvas), False, channels), _clamp_from_black(canvas)
        case "hsv":
            top = black_to_white(canvas)
            return spaces.color_linear((1 / top, 1 / top, 1.0), (0.0,) * 3, channels), FromHsv(top)
        case "lab":
            return *spaces.from_lab(black_to_white(canvas), False, channels), _clamp_from_black(canvas)


def _from_rgb(space: Space, canvas: Canvas, channels: int) -> Program:
    match space:
        case "rgb" | "bgr":
            return _to_rgb(space, canvas, channels)
        case "gray":
            return (Mix(((*spaces.luma_weights(False), *(0.0,) * (channels - 2)),)),)
        case "ycbcr":
            return spaces.to_ycbcr(_zero_chroma(canvas), False, channels)
        case "hsv":
            # Hue jumps at red and at grey, so like a threshold it needs rounded input.
            top = black_to_white(canvas)
            return *round_integers(canvas), ToHsv(), spaces.color_linear((top, top, 1.0), (0.0,) * 3, channels)
        case "lab":
            return spaces.to_lab(black_to_white(canvas), False, channels)


def _clamp_from_black(canvas: Canvas) -> Clamp:
    clamp = canvas.clamp()
    return Clamp(clamp.low - canvas.black, clamp.high - canvas.black)


def _zero_chroma(canvas: Canvas) -> float:
    return (black_to_white(canvas) + (canvas.dtype.kind != "f")) / 2
