from typing import Any

import numpy as np

from culens.filters.framework import Floats, Gpu, PointFilter, Site, Traits, choice


class ToneMap(PointFilter):
    """Brings the light of an HDR image into the range of a screen, channel by channel."""

    operator: str = choice(
        "filmic",
        ("reinhard", "filmic"),
        "reinhard is L / (1 + L). filmic is Narkowicz's fit to the ACES curve, with more contrast.",
    )

    per_channel = True

    def cpu(self, colour: Floats, site: Site) -> Floats:
        light = np.fmin(np.fmax(site.encoding.decode(colour), 0), 1e9)
        if self.operator == "reinhard":
            return site.encoding.encode(light / (1 + light))
        curve = light * (2.51 * light + 0.03) / (light * (2.43 * light + 0.59) + 0.14)
        return site.encoding.encode(np.minimum(curve, 1))

    def members(self, gpu: Gpu, traits: Traits) -> dict[str, Any]:
        return {"filmic": self.operator == "filmic"}
