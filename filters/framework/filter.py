"""The base of every filter."""

import dataclasses
import inspect
import re
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

from culens.filters.framework.arguments import Picture, Surface
from culens.filters.framework.gpu import Gpu
from culens.filters.framework.names import canonical, suggestion
from culens.filters.framework.parameters import PIXELS, Parameter
from culens.filters.framework.traits import Traits
from culens.model.colour import LIGHT, SOURCE, Encoding
from culens.model.errors import UsageError
from culens.model.placement import Region
from culens.model.samples import Array


class Needs(NamedTuple):
    """The part of its input that a part of a result depends on."""

    region: Region  # it may pass the picture's edges
    grid: int = 1  # a tile's corners must lie on multiples of this
    # Unless None, it also needs an analysis of the whole picture, which depends on these of the
    # filter's values; see analysis.py.
    analysis: Hashable = None


@dataclass_transform(frozen_default=True, kw_only_default=True)
class _Declaration:
    """Makes each subclass a frozen dataclass, and derives all that the declaration implies."""

    name: ClassVar[str]
    label: ClassVar[str]
    menu: ClassVar[str]
    help: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]]
    cuda_file: ClassVar[Path]

    def __init_subclass__(cls) -> None:
        fields = dataclasses.fields(dataclasses.dataclass(frozen=True, kw_only=True)(cls))  # type: ignore[arg-type]
        cls.parameters = tuple(
            dataclasses.replace(own, name=own.name or field.name, field=field.name)
            for field in fields
            for own in [field.metadata["parameter"]]
        )
        name = re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
        module = Path(inspect.getfile(cls))
        derived = {
            "name": name,
            "label": name.replace("_", " ").title(),
            "menu": module.parent.name.title(),
            "help": " ".join((cls.__doc__ or "").split()),
            "cuda_file": module.with_suffix(".cu"),
        }
        for attribute, value in derived.items():
            if attribute not in vars(cls):
                setattr(cls, attribute, value)


class Filter(_Declaration):
    """An immutable filter whose fields are its parameters. Derive from one of the families."""

    # Values that show the filter off, where its default is neutral.
    example: ClassVar[Mapping[str, Any]] = {}
    adds_colour: ClassVar[bool] = False
    changes_size: ClassVar[bool] = False
    # How many float images the CPU implementation holds at once, its input and result included.
    cpu_images: ClassVar[int] = 4
    # What a step gives it, unless the step names another space.
    _space: ClassVar[str] = SOURCE
    # What it gets for a missing value; see missing.py. "nearest" is the nearest valid one. Linear
    # filters, which "average" in place or "resample", get 0 and are renormalised. One that leaves
    # no-data values out by itself gets such a "mark".
    _missing: ClassVar[str] = "nearest"
    # It decodes first and encodes last, so it takes values under any curve.
    _works_in_light: ClassVar[bool] = False
    # It gives the same light in any primaries.
    _ignores_primaries: ClassVar[bool] = False
    # Values within 0…1 stay there.
    _keeps_range: ClassVar[bool] = False
    # With these values it changes nothing.
    _neutral: ClassVar[Mapping[str, float]] = {}
    # Its `Needs` may name an analysis.
    _has_analysis: ClassVar[bool] = False
    # In a tile it comes close with an analysis that was made with other values.
    _adapts_analysis: ClassVar[bool] = False
    # It changes nothing on a still picture.
    _needs_film: ClassVar[bool] = False
    # It defines `_on_frame`.
    _takes_time: ClassVar[bool] = False
    # So many positions of a slider launch every kernel that it can.
    _sweep_positions: ClassVar[int] = 96

    def __post_init__(self) -> None:
        for parameter in self.parameters:
            try:
                value = parameter.checked(getattr(self, parameter.field))
            except ValueError as error:
                raise UsageError(f"{self.name}: {error}") from None
            object.__setattr__(self, parameter.field, value)

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Builds the filter from names and values as people type them."""
        names = {canonical(parameter.name): parameter.name for parameter in cls.parameters}
        given: dict[str, Any] = {}
        for typed, value in values.items():
            name = names.get(canonical(typed))
            if name is None:
                known = ", ".join(names.values()) or "none"
                hint = suggestion(typed, [*names.values(), "opacity", "enabled"])
                raise UsageError(f"{cls.name} has no parameter {typed!r} (it has: {known}){hint}")
            if name in given:
                raise UsageError(f"{cls.name}: {name} is given twice")
            given[name] = value
        return cls(**given)

    def values(self) -> dict[str, Any]:
        return {parameter.name: getattr(self, parameter.field) for parameter in self.parameters}

    def changed(self, **values: Any) -> Self:
        """This filter after a person has moved some of its controls."""
        return type(self)(**self.values() | values)

    def scaled(self, factor: float) -> Self:
        """The filter that looks the same on an image reduced by `factor`, which is below 1."""
        values = self.values()
        for parameter in self.parameters:
            if parameter.unit == PIXELS and (value := values[parameter.name] * factor):
                whole = max(1, round(value)) if parameter.kind == "int" else value
                values[parameter.name] = max(whole, parameter.minimum or 0)
        return type(self)(**values)

    def sweep(self, traits: Traits, positions: int = 0) -> Iterator[Self]:
        """The filters that moving any one control can give."""
        for parameter in self.parameters:
            for value in parameter.samples(traits, positions or self._sweep_positions):
                yield self.changed(**{parameter.name: value})

    def revision(self) -> Hashable:
        """Stands for whatever else the result depends on, such as the contents of a file."""
        return None

    def result_traits(self, traits: Traits) -> Traits:
        return traits._replace(colours=3) if self.adds_colour else traits

    @property
    def _is_neutral(self) -> bool:
        """Whether these values change nothing, so that it needs no conversion."""
        return bool(self._neutral) and self._neutral.items() <= vars(self).items()

    @property
    def _frames_around(self) -> int:
        """How many frames of its own film it reads on either side."""
        return 0

    def _movement(self) -> "Filter | None":
        """Where it changes the size or channels but is no Geometry filter, one that lines up."""
        return None

    def _on_frame(self, time: float, frame: int) -> Self:
        """The filter that runs on that frame of a film."""
        return self

    def _encoding_in(self, space: str, traits: Traits) -> Encoding:
        """What it takes in the space `light` or `display`."""
        own = traits.encoding
        if not self._works_in_light:
            return own.in_space(space)
        return own if self._ignores_primaries or not own.primaries else own.in_space(LIGHT)

    def _cpu_pixels(self, given: Traits, made: Traits) -> int:
        """How many float pixels the CPU implementation holds at once, beyond its input."""
        return max(each.width * each.height for each in (given, made)) * (self.cpu_images - 1)

    def _input_region(self, region: Region, traits: Traits) -> Needs | None:
        """What it needs to give this region the very bits that it has in the whole result.

        None if it needs the whole picture. In a tile, `traits.window` says where the pixels lie.
        """
        return None

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        """Filters (height, width, channels) of any native type into any native type.

        With `rounded`, input and wanted result are both opaque and 8-bit.
        """
        raise NotImplementedError

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        """Launches kernels that fill the target. Never reads back, so it can be rehearsed."""
        raise NotImplementedError
