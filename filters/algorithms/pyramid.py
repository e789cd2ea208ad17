"""Burt and Adelson's pyramids. Lists run from the finest level."""

import cv2

from culens.filters.framework import Array, Region, channels
from culens.filters.framework.gpu import kernel
from culens.model.placement import Size

HALVE = kernel(__file__, "halve")


def sizes_of(size: Size, halvings: int) -> list[Size]:
    return [(-(-size[0] >> level), -(-size[1] >> level)) for level in range(halvings + 1)]


def halved(level: Array) -> Array:
    half = cv2.pyrDown(level, borderType=cv2.BORDER_REPLICATE)
    return half.reshape(*half.shape[:2], *level.shape[2:])


def doubled(level: Array, like: Array) -> Array:
    return doubled_in(level, Region(0, 0, *like.shape[1::-1]))


def doubled_in(level: Array, tile: Region) -> Array:
    """A tile of `doubled`, whose corner is even. Padded, because pyrUp mirrors its borders."""
    left, top = max(tile.x // 2 - 1, 0), max(tile.y // 2 - 1, 0)
    part = level[top : (tile.y + tile.height + 3) // 2, left : (tile.x + tile.width + 3) // 2]
    shift = Region(2 * left - 2, 2 * top - 2, 0, 0)
    double = cv2.pyrUp(channels.padded(part, 1))[tile.relative_to(shift).slices]
    return double.reshape(*double.shape[:2], *level.shape[2:])


def pyramid_of(values: Array, halvings: int) -> list[Array]:
    levels = [values]
    for _ in range(halvings):
        levels.append(halved(levels[-1]))
    return levels
