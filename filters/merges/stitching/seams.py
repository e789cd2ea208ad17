"""Exposure, seams and blending, worked out on a small sphere and kept for each frame.

So they hold in any projection, and the frames themselves need one pass and no pyramid.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from culens.filters.algorithms.pyramid import doubled, pyramid_of
from culens.filters.algorithms.warping import Grid
from culens.filters.framework import Array, Region, Traits
from culens.filters.framework.strips import streamed
from culens.filters.merges.blending import Blend, band_in
from culens.filters.merges.stitching.matching import Copy, moved
from culens.filters.merges.stitching.view import SPHERICAL, Field, Layout, Piece
from culens.model.colour import DISPLAY, Encoding

SEAM_PIXELS = 24_000  # of a frame
_LEVELS = 5
_SPACING = 4  # of the cells whose rays are computed; the others' are interpolated
_BAND = 3  # so many cells beyond its seam, a frame is still compared with its neighbour
_LEAST_WEIGHT = 1e-10
_CLIPPED = 0.96
_SAMPLES = 1500  # of an overlap


class Exposure(NamedTuple):
    """What a frame's light is multiplied by, as logarithms."""

    gains: Array  # of red, green and blue
    falloff: Array  # of the radius squared and to the fourth, which undoes vignetting

    def at(self, points: Array) -> Array:
        square = np.minimum(points[..., :1] ** 2 + points[..., 1:] ** 2, 1)
        logarithm = self.gains + square * (self.falloff[0] + square * self.falloff[1])
        return np.asarray(np.exp(logarithm), np.float32)


class Share(NamedTuple):
    """A frame's part in the panorama."""

    exposure: Exposure
    # What to add to each colour so that it meets its neighbours, and then its weight.
    blending: Copy
    peak: float  # about the highest value that it shows


class _Patch(NamedTuple):
    """A piece on the small sphere."""

    frame: int
    region: Region
    colour: Array
    depth: Array  # in cells from the nearest one that it does not cover
    points: Array


def find_shares(
    field: Field, focal: float, copies: Sequence[Copy], traits: Traits, match_exposure: bool
) -> list[Share]:
    """The copies have four channels, the last being alpha."""
    scale, encoding = focal * copies[0].from_points[0, 0], traits.encoding
    layout = field.laid_out(SPHERICAL, scale, np.eye(3), crop=False)
    patches = [*streamed(lambda piece: _patch(field, layout, piece, copies), layout.pieces)]
    exposures = [Exposure(np.zeros(3), np.zeros(2))] * len(copies)
    if match_exposure:
        exposures = _exposures(patches, len(copies), encoding)
        patches = [_exposed(each, exposures[each.frame], encoding) for each in patches]
    owners = _owners(patches, layout, encoding)
    blendings = _blendings(patches, owners)

    def share(index: int) -> Share:
        copy = copies[index]
        grid = Grid(Region(0, 0, *copy.pixels.shape[1::-1]), _SPACING)
        cells = np.dstack(np.broadcast_arrays(*grid.centres(float))) - 0.5
        points = moved(cells, np.linalg.inv(copy.from_points))
        rays = layout.cameras[index].rays(points).astype(np.float32)
        places = layout.view.places(grid.interpolated(rays))
        blending = np.zeros_like(copy.pixels)
        for patch, (region, own) in zip(patches, blendings, strict=True):
            if patch.frame == index:
                inside = (places - region[:2]).astype(np.float32)
                is_own = np.abs(inside[..., :1] - region.width / 2) < region.width / 2 + 2
                np.copyto(blending, _read(own, inside), where=is_own)
        if traits.alpha or traits.depth.kind == "f":  # it may have to fill a hole in another
            blending[..., 3] += _LEAST_WEIGHT
        gains, is_shown = grid.interpolated(exposures[index].at(points)), blending[..., 3] > 0.5
        shown = (encoding.decode(copy.pixels[..., :3]) * gains)[is_shown]
        peak = encoding.encode(np.percentile(shown, [99.9]))[0] if shown.size else 0
        return Share(exposures[index], Copy(blending, copy.from_points), float(peak))

    return [*streamed(share, range(len(copies)))]


def _read(pixels: Array, places: Array) -> Array:
    places = places.astype(np.float32).clip(-1, 30000)
    return cv2.remap(pixels, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _patch(field: Field, layout: Layout, piece: Piece, copies: Sequence[Copy]) -> _Patch:
    (x, y, width, height), copy = piece.region, copies[piece.frame]
    rays = layout.view.rays(np.arange(x, x + width), np.arange(y, y + height))
    points = layout.cameras[piece.frame].points(rays)
    pixels = _read(copy.pixels, moved(points, copy.from_points))
    covers = (field.depth(points) > 0) & (
        pixels[..., 3] > 0.99 * np.median(copy.pixels[::4, ::4, 3])
    )
    depth = cv2.distanceTransform(covers.view(np.uint8), cv2.DIST_L2, 3).clip(0, 1e4)
    return _Patch(*piece, pixels[..., :3].copy(), depth, points.astype(np.float32))


def _overlaps(patches: Sequence[_Patch]) -> Iterator[list[_Patch]]:
    """Each two patches, cut to what they have in common."""
    for pair in itertools.combinations(patches, 2):
        regions = [each.region for each in pair]
        if common := regions[1].relative_to(regions[0]).within(regions[0][2:]):
            common = common._replace(x=common.x + regions[0].x, y=common.y + regions[0].y)
            cuts = (common.relative_to(each).slices for each in regions)
            yield [
                _Patch(each.frame, common, *(plane[cut] for plane in each[2:]))
                for each, cut in zip(pair, cuts, strict=True)
            ]


def _exposures(patches: Sequence[_Patch], count: int, encoding: Encoding) -> list[Exposure]:
    """Makes overlaps agree in the logarithm of their light. What moved counts for little."""
    pairs, whites = [], {each.frame: each.colour.max() for each in patches}
    for pair in _overlaps(patches):
        colours: Array = np.array([cv2.blur(each.colour, (3, 3)) for each in pair])
        is_usable = (
            (pair[0].depth > 2) & (pair[1].depth > 2) & (colours.min(axis=0) > 0).all(axis=2)
        )
        for each in pair:
            brightest = cv2.dilate(
                functools.reduce(np.maximum, cv2.split(each.colour)), np.ones((3, 3))
            )
            is_usable &= brightest < _CLIPPED * whites[each.frame]
        if len(found := np.flatnonzero(is_usable)) < 10:
            continue
        found = found[:: len(found) // _SAMPLES + 1]
        light = encoding.decode(colours.reshape(2, -1, 3)[:, found]).astype(float) + 1e-30
        one, other = ((each.points.reshape(-1, 2)[found] ** 2).sum(axis=1) for each in pair)
        slopes = np.column_stack(
            [np.ones_like(one), -np.ones_like(one), one - other, one**2 - other**2]
        )
        # The logarithm of a dark value is mostly noise.
        trust = np.minimum(light / light.mean(axis=(1, 2), keepdims=True), 1).min(axis=0)
        pairs.append((pair[0].frame, pair[1].frame, slopes, np.log(light[1] / light[0]), trust))
    # The unknowns are each frame's three gains, and then the falloff.
    solved = np.zeros(3 * count + 2)
    for spread in (np.inf, 0.1, 0.03, 0.02):
        normal, pull = np.diag([1e-4] * 3 * count + [0.02, 0.2]), np.zeros_like(solved)
        for (first, second, slopes, wanted, trust), channel in itertools.product(pairs, range(3)):
            own = [3 * first + channel, 3 * second + channel, -2, -1]
            misses = slopes @ solved[own] - wanted[:, channel]
            weighted = slopes.T * (trust[:, channel] / (1 + (misses / spread) ** 2))
            normal[np.ix_(own, own)] += weighted @ slopes
            pull[own] += weighted @ wanted[:, channel]
        solved = np.linalg.solve(normal, pull)
    gains = solved[:-2].reshape(count, 3)
    return [Exposure(each, solved[-2:]) for each in gains - np.median(gains, axis=0)]


def _exposed(patch: _Patch, exposure: Exposure, encoding: Encoding) -> _Patch:
    light = encoding.decode(patch.colour) * exposure.at(patch.points)
    return patch._replace(colour=encoding.encode(light))


def _owners(patches: Sequence[_Patch], layout: Layout, encoding: Encoding) -> Array:
    """The patch that shows in each cell. Seams run where the frames agree, by a graph cut."""
    owners, deepest = np.zeros(layout.size[::-1], np.int32), np.zeros(layout.size[::-1], np.float32)
    for each in patches:
        np.maximum(deepest[each.region.slices], each.depth, out=deepest[each.region.slices])
    # Seams keep away from a frame's edge, where the lens is worst and nothing could be blended.
    masks: list[Any] = [
        (each.depth > np.maximum(0.3 * deepest[each.region.slices], 0.5)) * np.uint8(255)
        for each in patches
    ]
    white = max(float(np.percentile([each.colour.mean() for each in patches], 50)) * 2, 1e-30)
    curve = encoding.in_space(DISPLAY) if encoding.is_linear else encoding.linearised()
    looks: list[Any] = [curve.encode(np.asarray(each.colour / white)) * 255 for each in patches]
    cv2.ocl.setUseOpenCL(False)  # for this thread; its drivers take longer to load than the cut
    finder = cv2.detail.GraphCutSeamFinder("COST_COLOR")
    kept = finder.find(looks, [each.region[:2] for each in patches], masks)
    is_void = np.ones_like(owners, np.uint8)
    for index, (patch, mask) in enumerate(zip(patches, kept, strict=True)):
        is_own = mask.get() > 0
        owners[patch.region.slices][is_own], is_void[patch.region.slices][is_own] = index, 0
    nearest = cv2.distanceTransformWithLabels(
        is_void, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.asarray(np.pad(owners[is_void == 0], (1, 0))[nearest[1].astype(int)])


def _blendings(patches: Sequence[_Patch], owners: Array) -> list[tuple[Region, Array]]:
    """Blends, band by band, how each patch differs from the mosaic along its seams.

    So nothing that lies further inside an overlap shows through.
    """
    size, near = (owners.shape[1], owners.shape[0]), np.ones((2 * _BAND + 1,) * 2, np.uint8)
    mosaic, is_seen = np.zeros((*owners.shape, 3), np.float32), np.zeros_like(owners, bool)
    for index, patch in enumerate(patches):
        is_own = (owners[patch.region.slices] == index) & (patch.depth > 0)
        np.copyto(mosaic[patch.region.slices], patch.colour, where=is_own[..., None])
        is_seen[patch.region.slices] |= is_own

    def step(index: int) -> tuple[Region, Array, Array]:
        patch, cell = patches[index], 2**_LEVELS
        region = patch.region.grown(2 * cell).aligned(cell, cell).within(size)
        assert region
        is_own, inner = owners[region.slices] == index, patch.region.relative_to(region).slices
        is_near = cv2.dilate(is_own.view(np.uint8), near) > is_own
        known = np.zeros((*is_own.shape, 4), np.float32)
        known[inner] = np.dstack(
            [patch.colour - mosaic[patch.region.slices], np.ones_like(patch.depth)]
        )
        known[inner] *= (is_near[inner] & is_seen[patch.region.slices] & (patch.depth > 0))[
            ..., None
        ]
        return region, is_own.astype(np.float32), _spread(known) * ~is_own[..., None]

    steps = [*streamed(step, range(len(patches)))]
    blend = Blend(size, 3, _LEVELS)
    for region, is_own, difference in steps:
        levels = pyramid_of(difference, _LEVELS)
        for level, owned in enumerate(pyramid_of(is_own, _LEVELS)):
            whole = Region(0, 0, *owned.shape[::-1])
            placed = whole._replace(x=region.x >> level, y=region.y >> level)
            blend.bands[level].add(placed, band_in(levels, level, whole), owned)
    change, blendings = blend.collapsed(), []
    is_rim = 1 - cv2.erode(is_seen.view(np.uint8), near, borderValue=0)
    for region, is_own, difference in steps:
        weight: Array = cv2.GaussianBlur(is_own, (3, 3), 0) ** 3
        # A pixel may lie just outside the frame that owns its cell. Then any other will do.
        weight += _LEAST_WEIGHT * np.maximum(cv2.dilate(is_own, near), is_rim[region.slices])
        blendings.append((region, np.dstack([change[region.slices] - difference, weight])))
    return blendings


def _spread(known: Array) -> Array:
    """Colours that are weighted by the last channel, continued smoothly to where that is 0."""
    *levels, filled = pyramid_of(known, max(known.shape).bit_length())
    filled = filled / np.maximum(filled[..., 3:], 1e-20)
    for level in reversed(levels):
        # A thin band soon weighs little, but it still knows more than the next level.
        level = level / np.maximum(level[..., 3:], 0.1)
        filled = level + (1 - level[..., 3:]) * doubled(filled, level)
    return filled[..., :3]
