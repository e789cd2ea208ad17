"""`culens.python_filter`: a function on arrays as a filter."""

import contextlib
import copy
import dataclasses
import inspect
import numbers
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from traceback import walk_tb
from typing import Any, ClassVar, Concatenate, ParamSpec, Self, overload

import cv2
import numpy as np

from culens.filters.custom.declaration import check_name
from culens.filters.custom.family import members_for
from culens.filters.framework import Array, Traits, channels
from culens.filters.framework.filter import Filter
from culens.filters.framework.names import canonical
from culens.filters.framework.parameters import Parameter
from culens.model.errors import FilterError, UsageError
from culens.model.image import Library
from culens.model.samples import to_unit

Values = ParamSpec("Values")
PREFIX = "python."
_MOMENT = "time", "frame"

# Only what this process has defined. A preset names one of these, and never a module.
defined: dict[str, type["PythonFilter"]] = {}
# A filter file's go elsewhere while it runs.
defining = ContextVar("defining", default=defined)


class PythonFilter(Filter):
    _function: ClassVar[Callable[..., Any]]
    _annotated: ClassVar[Library | None]
    _asked: ClassVar[tuple[str, ...]]  # of "time" and "frame"
    _moment = 0.0, 0
    _path: ClassVar[Path | None] = None  # the file in a filter folder that defines it

    def _on_frame(self, time: float, frame: int) -> Self:
        vars(made := copy.copy(self))["_moment"] = time, frame
        return made

    def revision(self) -> Hashable:
        return self._moment

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        colour = np.array(to_unit(pixels[..., : traits.colours]))
        return channels.with_alpha_of(pixels, self._on_host(colour, traits), traits)

    def _library(self, traits: Traits) -> Library:
        if self._annotated == "torch" and traits.library == "torch on the host":
            return traits.library
        return self._annotated or traits.library

    def _on_host(self, colour: Array, traits: Traits) -> Array:
        """From and to (height, width, colours), through whichever library the function takes."""
        library = self._library(traits).partition(" ")[0]
        with self._naming_errors():
            result = self._call(import_module(library).asarray(colour), traits)
            result = result.detach().cpu() if hasattr(result, "detach") else result
            return self._kept(result.get() if hasattr(result, "get") else result, colour, traits)

    def _kept(self, result: Any, colour: Array, traits: Traits) -> Array:
        colour[...] = np.asarray(result)
        return colour

    def _shapes(self, traits: Traits) -> list[tuple[int, ...]]:
        """Those that the function may return, starting with the usual one."""
        size = traits.height, traits.width
        return [(*size, 3)] * (traits.colours == 3) + [size, (*size, 1)]

    def _call(self, colour: Any, traits: Traits) -> Any:
        """The result in floats from 0 to 1, in a shape that broadcasts to the colour's."""
        torch, given = sys.modules.get("torch"), colour[..., 0] if traits.colours == 1 else colour
        with torch.no_grad() if torch else contextlib.nullcontext():
            asked = {name: self._moment[_MOMENT.index(name)] for name in self._asked}
            result = type(self)._function(given, **self.values(), **asked)
        shape, shapes = tuple(getattr(result, "shape", ())), self._shapes(traits)
        if shape not in shapes:
            found = f"the shape {shape}" if hasattr(result, "shape") else type(result).__name__
            raise FilterError(f"it must return an array of the shape {shapes[0]}, not {found}")
        kind = str(result.dtype).removeprefix("torch.")
        white = {"uint8": 255, "uint16": 65535}.get(kind)
        if not (white or "float" in kind or kind == "bool"):
            raise FilterError(f"it must return floats, bool, uint8 or uint16, not {kind}")
        result = result.float() if hasattr(result, "detach") else result
        return (result / white if white else result).reshape(*shape[:2], -1)

    @contextlib.contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except FilterError as error:
            raise FilterError(f"{self.name}: {error}") from None
        except (Exception, SystemExit) as error:
            code = getattr(type(self)._function, "__code__", None)
            lines = [line for frame, line in walk_tb(error.__traceback__) if frame.f_code is code]
            line = f" (line {lines[-1]})" if lines else ""
            raise FilterError(f"{self.name}: {type(error).__name__}: {error}{line}") from error


class ReshapingFilter(PythonFilter):
    """Its result has another size or other channels. It gets missing values as they are."""

    _scale: ClassVar[float | str]  # a number, or the name of the parameter that holds it
    _channels: ClassVar[int | None]

    changes_size = True

    def result_traits(self, traits: Traits) -> Traits:
        if traits.data_channel:
            raise FilterError(f"{self.name}: it cannot reshape a picture with a data channel")
        made, count = self._movement().result_traits(traits), self._channels or traits.colours
        return made._replace(colours=3 if count > 2 else 1, alpha=traits.alpha or count % 2 == 0)

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        values, made = np.array(to_unit(pixels)), self.result_traits(traits)
        result = self._on_host(np.ascontiguousarray(values[..., : traits.colours]), traits)
        if result.shape[2] == made.channels:
            return result
        way = cv2.INTER_AREA if made.width < traits.width else cv2.INTER_LINEAR
        return np.dstack([result, cv2.resize(values[..., -1], made.size, interpolation=way)])

    def _movement(self) -> Filter:
        from culens.filters.geometry.resize import Resize

        scale = self.values()[self._scale] if isinstance(self._scale, str) else self._scale
        return Resize(scale=scale, method="bicubic")

    def _kept(self, result: Any, colour: Array, traits: Traits) -> Array:
        return np.array(result, np.float32, order="C")

    def _shapes(self, traits: Traits) -> list[tuple[int, ...]]:
        size, count = self.result_traits(traits).size[::-1], self._channels or traits.colours
        return [size] * (count == 1) + [(*size, count)]


@overload
def python_filter(
    function: Callable[Concatenate[Any, Values], Any], /
) -> Callable[Values, Filter]: ...
@overload
def python_filter(
    *,
    result_scale: float | str = ...,
    result_channels: int | None = ...,
    **ranges: tuple[float, float] | Sequence[str],
) -> Callable[[Callable[Concatenate[Any, Values], Any]], Callable[Values, Filter]]: ...
def python_filter(
    function: Any = None,
    /,
    *,
    result_scale: float | str = 1,
    result_channels: int | None = None,
    **ranges: Any,
) -> Any:
    """Turns a function of an array into a filter class, such as ``GaussianBlur`` is.

    A keyword gives a parameter's range or its choices, and a bool becomes a switch. The function
    gets float32 colour over 0…1, in the library that its first parameter is annotated with or
    else in that of the image, and returns the same shape. Parameters `time=0` and `frame=0` get a
    film's seconds and frame.

    For another shape, `result_scale` is a factor for both sides or the name of the parameter that
    holds it, and `result_channels` is 1 to 4.
    """

    def decorate(function: Any) -> type[PythonFilter]:
        name = getattr(function, "__name__", type(function).__name__).strip("<>")
        try:
            kind = _filter_class(function, name, ranges, result_scale, result_channels)
        except (TypeError, ValueError) as error:
            raise UsageError(f"{PREFIX}{name}: {error}") from None
        defining.get()[canonical(kind.name)] = kind
        return kind

    return decorate if function is None else decorate(function)


def _filter_class(
    function: Any, name: str, ranges: dict[str, Any], scale: float | str, count: int | None
) -> type[PythonFilter]:
    if not (own := [*inspect.signature(function).parameters.values()]):
        raise ValueError("the function must take the image first")
    image, *rest = own
    for unknown in ranges.keys() - {each.name for each in rest}:
        known = ", ".join(each.name for each in rest) or "none"
        raise ValueError(f"the function has no parameter {unknown!r} (it has: {known})")
    parameters: dict[str, Parameter] = {}
    asked = tuple(
        each.name
        for each in rest
        if each.name in {*_MOMENT} - {*ranges}
        and str(each.default) in ("0", "0.0", str(each.empty))
    )
    for each in (each for each in rest if each.name not in asked):
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            raise ValueError(f"{each.name} needs a default in the function's signature")
        if each.name in ranges or isinstance(each.default, bool):
            check_name(each.name, parameters, {*dir(PythonFilter), "self"})
            parameters[canonical(each.name)] = _parameter(each, ranges.get(each.name))
    written = str(image.annotation).lower()
    marks = {"cupy": ("cupy", "cp."), "torch": ("tensor",), "numpy": ("ndarray",)}
    members = members_for(PREFIX + name, function.__doc__ or "", parameters.values())
    library = next((key for key in marks if any(mark in written for mark in marks[key])), None)
    members |= {"_function": staticmethod(function), "_annotated": library}
    members |= {"_asked": asked, "_takes_time": bool(asked)}
    if scale == 1 and count is None:
        return type(name, (PythonFilter,), members)
    slider = next((each for each in parameters.values() if each.name == scale), None)
    ends = slider.slider_range() if slider and slider.is_numeric else (scale,)
    if not all(isinstance(end, int | float) and 0.001 <= end <= 64 for end in ends):
        raise ValueError("result_scale must be 0.001 to 64, or name a parameter within that range")
    if count not in (None, 1, 2, 3, 4):
        raise ValueError(f"result_channels must be 1 to 4, not {count!r:.40}")
    return type(name, (ReshapingFilter,), members | {"_scale": scale, "_channels": count})


def _parameter(own: inspect.Parameter, limits: Any) -> Parameter:
    name, listed = own.name, tuple(limits) if isinstance(limits, tuple | list) else ()
    if isinstance(own.default, bool):
        return Parameter("bool", own.default, "", name)
    if listed and all(isinstance(each, str) for each in listed):
        parameter = Parameter("choice", "", "", name, choices=listed)
    elif (
        len(listed) == 2
        and all(isinstance(e, numbers.Real) for e in listed)
        and -1e30 <= listed[0] < listed[1] <= 1e30
    ):
        is_whole = all(isinstance(each, int) for each in (own.default, *listed))
        is_whole &= own.annotation not in (float, "float")
        parameter = Parameter("int" if is_whole else "float", 0, "", name, *listed)
    else:
        raise ValueError(f"{name} takes two rising numbers or a list of names, not {limits!r:.80}")
    return dataclasses.replace(parameter, default=parameter.checked(own.default))
