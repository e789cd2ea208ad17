import numpy as np

from culens.filters.framework import Array, Floats, PointFilter, Site
from culens.filters.framework.channels import widened
from culens.filters.framework.parameters import number


class Vignette(PointFilter):
    """Darkens towards the corners, along ellipses of the image's shape."""

    amount: float = number(0.5, -1, 1, "1 ends in black. Below 0 it lightens.")
    radius: float = number(0.4, 0, 1, "Where it starts. The corners are at 1.")
    softness: float = number(0.6, 0.01, 1, "How much further it reaches its full strength.")

    example = {"amount": 0.8}
    _neutral = {"amount": 0}

    def cpu(self, colour: Floats, site: Site) -> Array:
        across = (2 * site.x + 1) / site.traits.whole.width - 1
        down = (2 * site.y + 1) / site.traits.whole.height - 1
        distance = np.sqrt((across * across + down * down) * 0.5)
        way = np.clip((distance - self.radius) / self.softness, 0, 1)
        gain = 1 - self.amount * way * way * (3 - 2 * way)
        return np.asarray(colour * widened(gain, colour.shape[2]))
