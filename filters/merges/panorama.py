import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from culens.filters.algorithms.warping import REMAPPED_TILE, Grid
from culens.filters.framework import Array, Region, Surface, Traits, channels
from culens.filters.framework.arguments import constant
from culens.filters.framework.gpu import kernel
from culens.filters.framework.parameters import choice, number, switch
from culens.filters.framework.site import canvas
from culens.filters.framework.strips import in_parallel, in_strips, streamed
from culens.filters.merges.mode import Card, Frames, Mode
from culens.filters.merges.stitching.cameras import MOST_BENT, Camera, find_cameras
from culens.filters.merges.stitching.matching import (
    Copy,
    Features,
    Match,
    find_matches,
    from_points,
    groups,
    is_repeat,
    moved,
    scaling,
)
from culens.filters.merges.stitching.seams import SEAM_PIXELS, Share, find_shares
from culens.filters.merges.stitching.view import PROJECTIONS, Field, Layout, Piece
from culens.filters.merges.warping import IDENTITY, cells_on_cuda, sampled, warped_frame
from culens.model.colour import DISPLAY
from culens.model.errors import UsageError
from culens.model.placement import grid_of

_ADD = kernel(__file__, "add_frame")
_FINISH = kernel(__file__, "finish_panorama")
_MATCHED_SIDE = 1300
_MOST_USED = 20  # of more frames than this, those that nearly repeat the last are left out
_KNEE = 0.75


class _Scene(NamedTuple):
    """Of the frames that are used, whose indices these are."""

    used: list[int]
    cameras: list[Camera]
    focal: float
    copies: list[Copy]


class Panorama(Mode):
    """Joins overlapping frames from a camera that turns, in any order and any number of rows."""

    projection: str = choice(
        "auto",
        ("auto", *PROJECTIONS),
        "Planar keeps lines straight, cylindrical suits a wide view, and spherical a high one too.",
    )
    crop: bool = switch(True, "Keeps only what is filled. Without it, the rest is transparent.")
    match_exposure: bool = switch(True, "Evens out brightness, colour and dark corners.")
    pan: float = number(0, -180, 180, "Moves the middle of the view to the right.", unit="°")
    tilt: float = number(0, -90, 90, "Moves it up, which bends the horizon.", unit="°")
    roll: float = number(
        0, -180, 180, "Turns the picture anticlockwise.", unit="°", slider=(-15, 15)
    )

    cpu_images = 3

    def result_of(self, frames: Frames) -> Traits:
        traits, (width, height) = frames.traits(frames.reference), self._layout(frames).size
        alpha = traits.alpha or not self.crop
        # No lens drew this picture, so none can be corrected on it.
        return traits._replace(width=width, height=height, alpha=alpha, shot=None)

    def _layout(self, frames: Frames) -> Layout:
        def make() -> Layout:
            scene, size = _scene(frames.original), frames.traits(0).size
            field = frames.remembered("field", lambda: Field(scene.cameras, size))
            pan, tilt, roll = np.diag(-np.radians([self.tilt, self.pan, self.roll]))[[1, 0, 2]]
            turn = cv2.Rodrigues(roll)[0] @ cv2.Rodrigues(tilt)[0] @ cv2.Rodrigues(pan)[0]
            scale = scene.focal * math.hypot(*size) / 2
            anchor = scene.used.index(frames.reference)
            return field.laid_out(self.projection, scale, turn, self.crop, anchor)

        return frames.remembered(self, make)

    def _shares(self, frames: Frames) -> list[Share]:
        def make() -> list[Share]:
            (_, cameras, focal, copies), traits = _scene(frames.original), frames.traits(0)
            field = Field(cameras, traits.size)
            return find_shares(field, focal, copies, traits, self.match_exposure)

        return frames.original.remembered(("shares", self.match_exposure), make)

    def cpu(self, frames: Frames) -> Array:
        layout, shares, result = self._layout(frames), self._shares(frames), self.result_of(frames)
        # Colour times its weight, and then the weights with and without the frames' alpha.
        sums = np.zeros((result.height, result.width, frames.traits(0).channels + 1), np.float32)
        for index, piece in _in_order(frames, layout):
            pixels, traits = frames.pixels(index), frames.traits(index)
            _add(sums, pixels, traits, layout, piece, shares[piece.frame], self._slack)

        shoulder = _shoulder(shares)

        def finished(strip: Array) -> Array:
            seen, total = strip[..., result.colours], strip[..., -1]
            colour = strip[..., : result.colours] / channels.widened(
                np.maximum(seen, 1e-30), result.colours
            )
            if not result.overshoots:
                if shoulder:
                    over = np.maximum(colour - _KNEE, 0)
                    colour += over / (1 + shoulder * over) - over
                colour.clip(0, 1, out=colour)
            if not result.alpha:
                if not seen.all():
                    colour[seen == 0] = _unseen(result)
                return colour
            return np.dstack([colour, (seen / np.maximum(total, 1e-30)).clip(0, 1)])

        return in_strips(finished, sums)

    def cuda(self, gpu: Card, frames: Frames, target: Surface) -> None:
        layout, shares, traits = self._layout(frames), self._shares(frames), frames.traits(0)
        count = target.width * target.height
        sums = Surface(gpu.buffer("float4", count, True).address, target.size, "float4", 4, True)
        totals = gpu.buffer("float", count if traits.alpha else 1, zeroed=True)
        factors = layout.view.factors(*map(np.arange, target.size))
        columns, rows = (gpu.table("float2", each.astype(np.float32)) for each in factors)
        common: dict[str, Any] = {
            "sums": sums,
            "totals": totals,
            "has_alpha": constant(traits.alpha),
        }
        for index, (place, region) in _in_order(frames, layout):
            source, camera = frames.surface(index), layout.cameras[place]
            exposure, (blending, to_cells), _ = shares[place]
            with gpu.scope():
                gpu.launch(
                    _ADD,
                    region[2:],
                    frame=warped_frame(source, IDENTITY, True, traits.encoding.is_linear),
                    blending=cells_on_cuda(gpu, blending),
                    to_cells=to_cells[:2],
                    to_pixels=from_points(source.size)[:2],
                    columns=columns,
                    rows=rows,
                    **region._asdict(),
                    **camera._asdict(),
                    **exposure._asdict(),
                    most_bent=MOST_BENT,
                    slack=self._slack,
                    canvas=canvas(traits),
                    **common,
                )
        gpu.launch(
            _FINISH,
            target.size,
            target=target,
            clips=not traits.overshoots,
            knee=_KNEE,
            shoulder=_shoulder(shares),
            unseen=_unseen(self.result_of(frames)),
            **common,
        )

    @property
    def _slack(self) -> float:
        """How many pixels a frame reaches past its edge, so that rounding leaves a crop no hole."""
        return 2.0 if self.crop else 0.0


def _in_order(frames: Frames, layout: Layout) -> list[tuple[int, Piece]]:
    """Each piece with its frame's index among all. Those frames are read ahead."""
    used = _scene(frames.original).used
    frames.expect([used[each.frame] for each in layout.pieces])
    return [(used[each.frame], each) for each in layout.pieces]


def _shoulder(shares: Sequence[Share]) -> float:
    """Bends values above the knee, so that highlights that were brightened still fit."""
    return 1 / (1 - _KNEE) - 1 / (max(1, *(each.peak for each in shares)) - _KNEE)


def _unseen(traits: Traits) -> float:
    """An opaque panorama has a hole only where its frames' values are missing."""
    return math.nan if traits.depth.kind == "f" and not traits.alpha else 0.0


def _scene(frames: Frames) -> _Scene:
    def make() -> _Scene:
        traits = frames.traits(0)

        def looked_at(reduced: tuple[Array, int]) -> tuple[Features, Copy]:
            pixels, factor = reduced
            copy = Copy(pixels, scaling(1 / factor, 1 / factor) @ from_points(traits.size))
            small = copy.shrunk(SEAM_PIXELS)
            colour = channels.as_rgb(channels.with_channel_axis(small.pixels))
            padding = (0, 0), (0, 0), (0, 4 - colour.shape[2])
            small = small._replace(pixels=np.pad(colour, padding, constant_values=1))
            return Features(copy._replace(pixels=_brightness(pixels, traits))), small

        reduced = (frames.reduced(index, _MATCHED_SIDE) for index in range(len(frames)))
        used: list[int] = []
        features: list[Features] = []
        copies: list[Copy] = []
        for index, (own, copy) in enumerate(streamed(looked_at, reduced)):
            is_spare = len(frames) > _MOST_USED and index not in (
                0,
                frames.reference,
                len(frames) - 1,
            )
            if not (is_spare and is_repeat(features[-1], own)):
                used, features, copies = [*used, index], [*features, own], [*copies, copy]
        names, matches = [frames.names[index] for index in used], find_matches(features)
        _check_joined(names, matches, "they share no detail that overlaps")
        cameras, focal, matches = find_cameras(len(used), matches)
        _check_joined(names, matches, "they were not taken from one place")
        return _Scene(used, cameras, focal, copies)

    return frames.remembered("scene", make)


def _brightness(pixels: Array, traits: Traits) -> Array:
    grey: Array = (
        cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if traits.colours == 3 else pixels[..., 0]
    )
    if traits.encoding.is_linear and not traits.is_data:
        return traits.encoding.in_space(DISPLAY).encode(grey)
    return grey


def _check_joined(names: Sequence[str], matches: Sequence[Match], fault: str) -> None:
    group = groups(len(names), matches)
    largest = int(np.bincount(group).argmax())
    if apart := [name for name, own in zip(names, group, strict=True) if own != largest]:
        listed = ", ".join(apart[:5]) + (f" and {len(apart) - 5} more" if len(apart) > 5 else "")
        rest = names[largest] if len(apart) == len(names) - 1 else "the other frames"
        raise UsageError(f"{listed} cannot be joined to {rest}, since {fault}")


def _add(
    sums: Array,
    pixels: Array,
    traits: Traits,
    layout: Layout,
    piece: Piece,
    share: Share,
    slack: float,
) -> None:
    """As add_frame in panorama.cu."""
    camera: Camera = layout.cameras[piece.frame]
    to_pixels, colours, edge = from_points(traits.size), traits.colours, cv2.BORDER_REPLICATE
    spacing = 8 if max(traits.size) > 1000 else 2
    is_exposed = any(each.any() for each in share.exposure)

    def add(tile: Region) -> None:
        tile = tile._replace(x=tile.x + piece.region.x, y=tile.y + piece.region.y)
        grid = Grid(tile, spacing)
        x, y = grid.centres(float)
        points = camera.points(layout.view.rays(x - 0.5, y[:, 0] - 0.5)).clip(-4, 4)
        cells = grid.interpolated(moved(points, share.blending.from_points).astype(np.float32))
        blending = cv2.remap(share.blending.pixels, cells, None, cv2.INTER_LINEAR, None, edge)
        places = grid.interpolated(moved(points, to_pixels).astype(np.float32))
        bounds = (-0.5 - slack,) * 2, tuple(side - 0.5 + slack for side in traits.size)
        weight = blending[..., 3] * (cv2.inRange(places, *bounds) > 0)
        used = Region(*cv2.boundingRect((weight > 0).view(np.uint8)))
        if not used.width:
            return
        planes = zip(cv2.split(places[used.slices]), traits.size, strict=True)
        inside = [plane.clip(0, side - 1) for plane, side in planes]
        colour, cover = sampled(pixels, inside, traits.encoding.is_linear)
        if is_exposed:
            gains = grid.interpolated(share.exposure.at(points)[..., :colours])[used.slices]
            gains = channels.with_channel_axis(gains)
            colour = traits.encoding.encode(traits.encoding.decode(colour) * gains)
        colour += blending[used.slices][..., :colours]
        weights = [weight[used.slices] * cover, weight[used.slices]][: 1 + traits.alpha]
        colour = colour * channels.widened(weights[0], colours)
        sums[tile.slices][used.slices] += cv2.merge([colour, *weights])

    in_parallel(add, grid_of(piece.region[2:], REMAPPED_TILE[::-1]))
