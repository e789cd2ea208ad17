"""Keeps missing values out of valid ones. In the engines they are NaN or infinite.

A filter never sees them. It gets a stand-in of the kind that its `_missing` names, and they are put
back into its result. Far from any missing value that changes no bit, so tiles still join.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from culens.filters.framework.arguments import Adapter, Picture, Surface, constant
from culens.filters.framework.filter import Filter, Needs
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.traits import Traits
from culens.model.placement import Region
from culens.model.samples import Array, to_unit

_SEARCH_ROWS = kernel(__file__, "search_rows")
_FILL = kernel(__file__, "fill_missing")
_METHODS = ("nearest", "average", "resample", "mark")  # as in missing.cu, like the next three
_MARK = -9999  # one of the values of `is_no_data`
_ROUNDING = 1e-6  # of a sum of weights
_LEAST_SHARE = 1e-12


class _Method(NamedTuple):
    name: str
    has_shares: bool  # the filter also runs on a picture that says which values are valid
    zeroes: bool  # missing colour counts as 0, and the result is divided by the valid share

    @classmethod
    def of(cls, filter: Filter, traits: Traits) -> "_Method":
        # Light is not weighted as its share would be.
        zeroes = filter._missing in ("average", "resample") and not traits.emits_light
        return cls(filter._missing, zeroes or filter._missing == "resample", zeroes)

    @property
    def fills_colour(self) -> bool:
        return not self.zeroes and self.name != "mark"

    def constants(self) -> dict[str, Any]:
        values = self._asdict() | {"name": _METHODS.index(self.name)}
        return {name: constant(value) for name, value in values.items()}


_NEAREST = _Method("nearest", has_shares=False, zeroes=False)


def input_region(filter: Filter, region: Region, traits: Traits) -> Needs | None:
    """The filter's own answer, and the valid pixels that stand in for missing ones there."""
    needs = filter._input_region(region, traits)
    if needs and traits.missing and needs.analysis is not None:
        return None  # it measures stand-ins, which may come from any distance
    if needs and traits.missing and (traits.alpha or _Method.of(filter, traits).fills_colour):
        return needs._replace(region=needs.region.grown(_search_radius(filter, traits)))
    return needs


def _search_radius(filter: Filter, traits: Traits) -> int:
    """A missing pixel that counts has a valid one within the filter's reach along both axes."""
    needs = filter._input_region(Region(0, 0, 1, 1), traits)
    if not needs or needs.analysis is not None:
        return max(traits.size)
    # Only upwards is that the reach, since some filters ask for whole blocks.
    return 2 * max(-needs.region.y, needs.grid) + 2


def around_missing_on_cpu(
    run: Callable[[Array, Traits], Array], filter: Filter, pixels: Array, traits: Traits
) -> Array:
    """`run` is the filter."""
    if not traits.missing or (is_valid := np.isfinite(pixels)).all():
        return run(pixels, traits)
    method, colours = _Method.of(filter, traits), traits.colours
    filled = np.where(is_valid, pixels, np.float32(_MARK if method.name == "mark" else 0))
    for channel in range(0 if method.fills_colour else colours, traits.channels):
        filled[..., channel] = nearest_valid(pixels[..., channel], is_valid[..., channel])
    result = np.array(to_unit(run(filled, traits)))
    if method.has_shares:
        marks = np.array(filled) if method.zeroes else np.ones_like(filled)
        marks[..., :colours] = is_valid[..., :colours] ^ (method.name == "resample")
        share = to_unit(run(marks, traits._replace(emits_light=False)))[..., :colours]
        # What is counted in resampling is the missing share, since all else may lie outside.
        share = 1 - share if method.name == "resample" else share
        colour, divides = result[..., :colours], np.abs(share - 1) > _ROUNDING
        np.divide(colour, share, out=colour, where=divides & (share > _LEAST_SHARE) & method.zeroes)
        if method.name == "resample":
            colour[share < 0.5] = float(traits.missing)
            return result
    kept = with_missing_of(pixels, result, traits)
    return np.where(result == _MARK, kept, result) if method.name == "mark" else kept


def with_missing_of(given: Array, result: Array, traits: Traits, fill: str = "") -> Array:
    """For a filter that mixes channels, one missing colour makes the other two this `fill`."""
    if given.shape[2] < result.shape[2]:
        given = given[..., [0, 0, 0, 1][: result.shape[2]]]
    is_valid = np.isfinite(given)
    result = np.where(is_valid, result, given)
    if fill:
        colours = given.shape[2] - traits.alpha
        is_own = is_valid[..., :colours]
        result[..., :colours][is_own & ~is_own.all(axis=2, keepdims=True)] = float(fill)
    return result


def nearest_valid(plane: Array, is_valid: Array) -> Array:
    """By steps along rows and columns. Of equally near ones it takes the upper, then the left."""
    if is_valid.all() or not is_valid.any():
        return np.where(is_valid, plane, 0)
    distances, columns = _nearest_in_rows(np.where(is_valid, 0, sum(plane.shape)))
    rows = _nearest_in_rows(distances.T)[1].T
    return np.asarray(plane[rows, np.take_along_axis(columns, rows, axis=0)])


def _nearest_in_rows(costs: Array) -> tuple[Array, Array]:
    """For each place, the least sum of a cost and the distance to it, and where that cost is."""
    length = costs.shape[1]
    places = np.arange(length)
    # A key holds the sum and then the place, so that one minimum finds both.
    keys, steps = costs * length + places, places * length
    before = np.minimum.accumulate(keys - steps, axis=1) + steps
    after = np.minimum.accumulate((keys + steps)[:, ::-1], axis=1)[:, ::-1] - steps
    return np.divmod(np.minimum(before, after), length)


def around_missing_on_cuda(
    run: Callable[[Surface, Picture, Traits], None],
    filter: Filter,
    gpu: Gpu,
    source: Surface,
    target: Picture,
    traits: Traits,
) -> None:
    """`run` is the filter."""
    if not traits.missing:
        run(source, target, traits)
        return
    method, radius = _Method.of(filter, traits), _search_radius(filter, traits)
    search = partial(gpu.launch, cost=20 * radius, source=source, radius=radius)
    offsets = filled = marks = gpu.scratch(source.size, source.channels, raw=False)
    if searches := method.fills_colour or traits.alpha:
        offsets = gpu.scratch(source.size, 4)
        search(_SEARCH_ROWS, source.size, target=offsets)
    if method.has_shares:
        marks = gpu.scratch(source.size, source.channels, raw=False)
    variant: dict[str, Any] = {"searches": constant(searches), **method.constants()}
    search(_FILL, source.size, offsets=offsets, target=filled, marks=marks, **variant)
    shares = None
    if method.has_shares:
        shares = gpu.scratch(target.size, source.channels, raw=False)
        run(marks, shares, traits._replace(emits_light=False))
    run(filled, keeping_missing(target, source, traits, method=method, shares=shares), traits)


def keeping_missing(
    target: Picture,
    source: Surface,
    traits: Traits,
    mixes: bool = False,
    method: _Method = _NEAREST,
    shares: Surface | None = None,
) -> Picture:
    """A target that does what `with_missing_of` does, and divides by the `shares` of a method."""
    return Adapter(
        "Restoring",
        _FILL.file,
        target.size,
        source=source,
        target=target,
        shares=shares or source,
        missing=float(traits.missing),
        mixes=constant(mixes),
        **method.constants(),
    )
