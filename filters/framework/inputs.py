"""Filters that the planner gives more than their own picture: others, its time or its place."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from culens.filters.framework.arguments import Picture, Surface
from culens.filters.framework.filter import Filter
from culens.filters.framework.gpu import Gpu
from culens.filters.framework.traits import Traits
from culens.model.placement import Placement
from culens.model.samples import Array


class Input(NamedTuple):
    """A file's picture. Of a film it is the frame that goes with the step's own picture."""

    file: str = ""  # without one, the step's own film after the steps above
    offset: int = 0  # in frames from there, up to the film's first or last
    width: int = 0  # to resize it to, so that it keeps its shape on the step's picture
    is_optional: bool = False  # it is left out where it is only the first or last frame again


class Context(NamedTuple):
    """What the planner knows of one run."""

    inputs: tuple[tuple[str, Traits], ...] = ()  # by name, in the order of the node's last inputs
    time: float = 0.0
    frame: int = 0
    blend: str = "normal"  # for a filter that `_blends_itself`

    def fitting(self, traits: Traits) -> list[str]:
        """The inputs of that size and with those channels. Numbered files may differ."""
        return [name for name, own in self.inputs if own[:4] == traits[:4]]


class MultiInputFilter(Filter):
    """Defines `_inputs`, `_cpu` and `_cuda`. Each input is a node, cached like any other."""

    # The step's blend mode applies between its inputs, and not between its input and its result.
    _blends_itself: ClassVar[bool] = False

    def _inputs(self, traits: Traits) -> Mapping[str, Input]:
        raise NotImplementedError

    def _cpu(
        self, pixels: Array, traits: Traits, inputs: Mapping[str, Array], context: Context
    ) -> Array:
        """As `on_cpu`. The inputs too may have any native type."""
        raise NotImplementedError

    def _cuda(
        self,
        gpu: Gpu,
        source: Surface,
        target: Picture,
        traits: Traits,
        inputs: Mapping[str, Surface],
        context: Context,
    ) -> None:
        """As `on_cuda`."""
        raise NotImplementedError


class PlacedFilter(Filter):
    """Its parameters are positions on the picture, in mask coordinates."""

    def _placed(self, coordinates: Placement) -> Filter:
        """The filter that runs, given the map from its input's pixels to mask coordinates."""
        raise NotImplementedError


class MaskFilter(Filter):
    """It reads its step's mask, which then does not limit it. Defines `_cpu` and `_cuda`."""

    _unmasked: ClassVar[bool] = False  # what is selected in a step without a mask: all or nothing
    _object_feather: ClassVar[float] = 0  # more for a mask that fits an object tightly

    def _cpu(self, mask: Array, pixels: Array, traits: Traits) -> Array:
        """As `on_cpu`. The mask has 16 bits."""
        raise NotImplementedError

    def _cuda(
        self, mask: Surface, gpu: Gpu, source: Surface, target: Picture, traits: Traits
    ) -> None:
        """As `on_cuda`."""
        raise NotImplementedError
