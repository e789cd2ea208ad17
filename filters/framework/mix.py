"""Joins a step's input and its filter's result. mix.cu is the same on the card."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from culens.filters.framework import channels
from culens.filters.framework.arguments import Adapter, Picture, Record, Surface, constant
from culens.filters.framework.blend import BLEND_MODES, blended
from culens.filters.framework.conversion import conversion
from culens.filters.framework.strips import fill_rows, strip_rows
from culens.filters.framework.traits import Traits
from culens.model.colour import Encoding, Floats, converted
from culens.model.samples import Array, DType, to_unit

_FILE = Path(__file__).with_suffix(".cu")


class Mix(NamedTuple):
    opacity: float
    blend: str = "normal"
    # At full weight it takes the result itself. The difference of two counts can need a 25th bit.
    is_exact: bool = False
    emits_light: bool = False
    has_missing: bool = False  # what is missing in either picture is missing in their mix
    overshoots: bool = False  # a blend mode keeps what lies beyond 0…1
    # Those of the input and the mix, of the filter's result, and in which the two are joined.
    encodings: tuple[Encoding, Encoding, Encoding] | None = None

    @classmethod
    def of(cls, opacity: float, blend: str, traits: Traits) -> "Mix":
        return cls(opacity, blend, traits.holds_counts, traits.emits_light, bool(traits.missing))

    def colours(self, below: Floats, above: Floats, weight: Array | int = 1) -> Floats:
        if not self.encodings:
            return self._joined(below, above, weight)
        own, made, mixing = self.encodings
        start = converted(below, own, mixing)
        mixed = self._joined(start, converted(above, made, mixing), weight)
        is_same = (mixed == start).all(axis=-1, keepdims=True)  # converting back would round
        return np.where(is_same, below, converted(mixed, mixing, own))

    def _joined(self, below: Floats, above: Floats, weight: Array | int) -> Floats:
        result = blended(self.blend, below, above, self.overshoots)
        share = np.float32(self.opacity) * weight
        change = result - below
        mixed = np.asarray(below + change * share)
        return np.where(share == 1, result, mixed) if self.is_exact else mixed

    def on_cpu(
        self, below: Array, above: Array, traits: Traits, mask: Array | None, dtype: DType
    ) -> Array:
        if above.shape[2] > below.shape[2]:
            below = channels.as_rgb(below)

        def mixed(rows: slice, amount: Array | int) -> Array:
            start, end = channels.finite(below[rows]), channels.finite(above[rows])
            if not traits.alpha:
                return self.colours(start, end, amount)
            # Each colour counts by its alpha, so that a hidden one stays hidden.
            alpha = Mix(self.opacity).colours(start[..., -1:], end[..., -1:], amount)
            if self.emits_light:
                light = self.colours(channels.light_of(start), channels.light_of(end), amount)
                return channels.of_light(light, alpha)
            weight = amount * np.where(alpha > 0, end[..., -1:] / alpha, 1)
            return np.dstack([self.colours(start[..., :-1], end[..., :-1], weight), alpha])

        def strip(rows: slice) -> Array:
            if mask is not None and not mask[rows].any():
                return below[rows]
            result = mixed(rows, 1 if mask is None else to_unit(mask[rows]))
            for each in (above[rows], below[rows]) if self.has_missing else ():
                np.copyto(result, each, where=~np.isfinite(each))
            if mask is not None and below.dtype.kind == "f":  # arithmetic would lose a zero's sign
                np.copyto(result, below[rows], where=mask[rows] == 0)
            return result

        def finished(top: int, bottom: int) -> Array:
            return channels.converted_at_once(strip(slice(top, bottom)), dtype).copy()

        return fill_rows(len(below), strip_rows(below.shape[1]), finished)

    @functools.lru_cache(maxsize=64)  # noqa: B019, a Mix holds nothing large
    def record(self) -> Record:
        blend = constant(BLEND_MODES.index(self.blend))
        members = {name: constant(getattr(self, name)) for name in self._fields[2:-1]}
        members["converts"] = constant(bool(self.encodings))
        if self.encodings:
            own, made, mixing = self.encodings
            members["from_input"] = conversion(own, mixing)
            members["to_input"] = conversion(mixing, own)
            members["from_result"] = conversion(made, mixing)
        return Record("Mix", _FILE, opacity=self.opacity, blend=blend, **members)

    def on_cuda(self, below: Surface, target: Picture, mask: Surface | None) -> Picture:
        """A target that mixes whatever a kernel stores in it with the pixel below."""
        return Adapter(
            "Mixed",
            _FILE,
            target.size,
            below=below,
            target=target,
            mix=self.record(),
            mask=mask or below,
            is_masked=constant(mask is not None),
        )


def partial_result(source: Surface) -> Picture:
    """The same pixels, which may be read at any position."""
    return Adapter("PartialResult", _FILE, source.size, source=source)
