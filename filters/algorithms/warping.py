"""Filters that resample a picture through a Warp, and keep its size."""

import cv2
import numpy as np

from culens.filters.framework import Array, AveragingFilter, Gpu, Picture, Surface, Traits
from culens.filters.framework.arguments import constant
from culens.filters.framework.channels import with_channel_axis
from culens.filters.framework.geometry import WARP_SHAPE, GeometryFilter, warps_on_cuda
from culens.filters.framework.gpu import kernel
from culens.filters.framework.point import copy_on_cuda
from culens.filters.framework.strips import fill_rows
from culens.model.placement import Placement, Size, Warp

_RESAMPLE = kernel(__file__, "resample_warped", *WARP_SHAPE)
REMAPPED_TILE = 64, 1024  # remap refuses sides above 32766


class WarpingFilter(AveragingFilter, GeometryFilter):
    """Bicubic. Defines `_warp`, which is None where nothing moves."""

    takes_bytes = True
    _sweep_positions = 3

    def _warp(self, traits: Traits) -> Warp | None:
        raise NotImplementedError

    def _fringes(self) -> tuple[float, float]:
        """How many times as far from the centre red and blue are read as green."""
        return 1, 1

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        return super().on_cpu(pixels, traits, rounded) if self._warp(traits) else pixels

    def cpu(self, values: Array, traits: Traits) -> Array:
        warp, (width, height) = self._warp(traits), traits.size
        assert warp
        result = warped(values, warp, traits.size)
        for channel, scale in zip((0, 2), self._fringes(), strict=True):
            if scale != 1 and traits.colours == 3:
                spread = np.diag([scale, scale, 1.0])
                spread[:2, 2] = (1 - scale) * width / 2, (1 - scale) * height / 2
                own = warp._replace(last=tuple((spread @ np.reshape(warp.last, (3, 3))).ravel()))
                result[..., channel] = warped(values[..., [channel]], own, traits.size)[..., 0]
        return result

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        if not (warp := self._warp(traits)):
            copy_on_cuda(gpu, source, target)
            return
        fringes = self._fringes() if traits.colours == 3 else (1, 1)
        gpu.launch(
            _RESAMPLE,
            target.size,
            source=source,
            target=target,
            warps=warps_on_cuda(gpu, (warp,)),
            fringes=fringes,
            has_fringes=constant(fringes != (1, 1)),
        )

    def _placement(self, traits: Traits) -> Placement:
        return Placement(warps=(warp,) if (warp := self._warp(traits)) else ())


def warped(values: Array, warp: Warp, size: Size) -> Array:
    return remapped(values, Placement(warps=(warp,)), size, cv2.INTER_CUBIC)


def remapped(values: Array, placement: Placement, size: Size, interpolation: int) -> Array:
    def tile(top: int, bottom: int, left: int) -> Array:
        columns = np.arange(left, min(left + REMAPPED_TILE[1], size[0])) + 0.5
        places = placement.in_source(columns, np.arange(top, bottom)[:, None] + 0.5)
        window, maps = [], []
        for place, side in zip(places, values.shape[1::-1], strict=True):
            place = (place - 0.5).clip(-2, side + 1)
            start = min(max(int(place.min()) - 1, 0), side - 1)
            window.append(slice(start, max(int(place.max()) + 3, start + 1)))
            maps.append((place - start).astype(np.float32))
        part, edge = values[window[1], window[0]], cv2.BORDER_REPLICATE
        return with_channel_axis(cv2.remap(part, maps[0], maps[1], interpolation, None, edge))

    def strip(top: int, bottom: int) -> Array:
        return np.hstack([tile(top, bottom, left) for left in range(0, size[0], REMAPPED_TILE[1])])

    return fill_rows(size[1], REMAPPED_TILE[0], strip)
