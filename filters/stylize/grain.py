from typing import Any, Self

import numpy as np

from culens.filters.framework import Array, Floats, Gpu, PointFilter, Site, Traits
from culens.filters.framework.parameters import PIXELS, integer, number


class Grain(PointFilter):
    """Adds film grain, strongest in the midtones. A seed gives the same grain on either engine.

    In a film each frame has its own.
    """

    amount: float = number(
        0.04, 0, 1, "Its standard deviation at middle grey.", slider=(0, 0.3), curve=2
    )
    size: float = number(1.5, 1, 32, "The distance between grains.", unit=PIXELS, slider=(1, 8))
    seed: int = integer(0, 0, 2**31 - 1, "Chooses the pattern.", slider=(0, 100))

    example = {"amount": 0.08}
    _neutral = {"amount": 0}
    _takes_time = True

    def _on_frame(self, time: float, frame: int) -> Self:
        # A large step keeps one seed's frames apart from the next seed's.
        return self.changed(seed=(self.seed + round(time * 1000) * 1_000_003) % 2**31)

    def cpu(self, colour: Floats, site: Site) -> Array:
        x, y = site.x[0, :, 0] * np.float32(1 / self.size), site.y[:, 0] * np.float32(1 / self.size)
        columns, rows = x.astype(np.uint32), y[:, 0].astype(np.uint32)
        across, down = x - np.floor(x), y - np.floor(y)
        lattice = self._noise(
            np.arange(columns[0], columns[-1] + 2), np.arange(rows[0], rows[-1] + 2)[:, None]
        )
        columns = columns - columns[0]
        along = lattice[:, columns] * (1 - across) + lattice[:, columns + 1] * across
        noise = along[rows - rows[0]] * (1 - down) + along[rows - rows[0] + 1] * down
        # Interpolating evens noise out between the grains, which would show as a grid.
        noise /= np.sqrt((1 - 2 * across * (1 - across)) * (1 - 2 * down * (1 - down)))
        luma = np.clip(site.encoding.luma(colour), 0, 1)
        return np.asarray(colour + noise[..., None] * self.amount * (0.25 + 3 * luma * (1 - luma)))

    def _noise(self, x: Array, y: Array) -> Array:
        """Triangular with a variance of 1, from the same hash as the kernel's."""
        bits = _mixed(
            x.astype(np.uint32) + _mixed(y.astype(np.uint32) + _mixed(np.full(1, self.seed, "u4")))
        )
        return np.asarray(
            (((bits >> 16) + (bits & 65535)).astype(np.float32) - 65535) * (6**0.5 / 65536)
        )

    def members(self, gpu: Gpu, traits: Traits) -> dict[str, Any]:
        return {"amount": self.amount, "per_pixel": 1 / self.size, "seed": self.seed}


def _mixed(bits: Array) -> Array:
    bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
    return np.asarray(bits ^ bits >> 16)
