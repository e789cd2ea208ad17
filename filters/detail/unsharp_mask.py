import cv2
import numpy as np

from culens.filters.algorithms.gaussian import gaussian_needs, gaussian_on_cpu, gaussian_on_cuda
from culens.filters.framework import Array, CompositeFilter, Gpu, Needs, Region, Traits, channels
from culens.filters.framework.arguments import Adapter, Picture, Surface
from culens.filters.framework.parameters import PIXELS, number
from culens.model.colour import DISPLAY
from culens.model.samples import FLOAT32, UINT8


class UnsharpMask(CompositeFilter):
    """Sharpens by adding the difference between the image and its Gaussian blur."""

    sigma: float = number(
        1.5, 0, 250, "The size of the detail to raise.", unit=PIXELS, curve=3, title="Radius (σ)"
    )
    amount: float = number(1, 0, 10, "How many times the difference is added.", curve=2)
    threshold: float = number(
        0,
        0,
        1,
        "Smaller differences are left alone, which spares noise. A quarter more counts in full.",
        slider=(0, 0.25),
        curve=2,
    )

    label = "Sharpen"
    takes_bytes = True
    example = {"amount": 2}
    _neutral = {"amount": 0}
    _space = DISPLAY

    def cpu(self, values: Array, traits: Traits) -> Array:
        # A blur rounded to bytes is off by half a level, which `amount` multiplies.
        if self.threshold or (values.dtype == UINT8 and self.amount > 1):
            values = channels.converted(values, FLOAT32)
        blurred = gaussian_on_cpu(channels.weighted(values, traits), self.sigma, traits)
        if blurred.dtype != values.dtype:
            values = channels.converted(values, blurred.dtype)
        colour = channels.colour_of(values, traits)
        blurred = channels.colour_of(channels.unweighted(blurred, traits), traits)
        if not self.threshold:
            # In place, since paging in a new picture takes as long as the blur.
            target = blurred if blurred.flags.c_contiguous and not traits.alpha else None
            return cv2.addWeighted(colour, 1 + self.amount, blurred, -self.amount, 0, target)
        difference = colour - blurred
        share = np.clip((np.abs(difference) - self.threshold) * self._steepness, 0, 1)
        return np.asarray(colour + difference * share * self.amount)

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return gaussian_needs(region, self.sigma, traits)

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        sharpened = Adapter(
            "Sharpened",
            self.cuda_file,
            source.size,
            source=source,
            target=target,
            steepness=self._steepness,
            **self.values(),
        )
        gaussian_on_cuda(gpu, source, sharpened, self.sigma, traits)

    @property
    def _steepness(self) -> float:
        return 4 / max(self.threshold, 1e-12)
