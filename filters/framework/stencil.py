"""Filters of a pixel's 3×3 neighbourhood."""

from typing import Any

from culens.filters.framework.area import AreaFilter
from culens.filters.framework.arguments import Picture, Record, Surface, constant
from culens.filters.framework.filter import Needs
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.traits import Traits
from culens.model.colour import DISPLAY
from culens.model.placement import Region

_BYTES = kernel(__file__, "map_stencil", block=(32, 4), run=(4, 4))
_WIDE = kernel(__file__, "map_stencil", block=(32, 4), run=(1, 8))


class StencilFilter(AreaFilter):
    """Defines `cpu`, and in its .cu file a struct that maps one channel's `float[3][3]`."""

    # Such a struct may get bytes as their levels plus a bias, and then the size of a level.
    _subtracts_first = False
    takes_bytes = True
    _space = DISPLAY

    def members(self) -> dict[str, Any]:
        return self.values()

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return Needs(region.grown(1))

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        stencil = Record(type(self).__name__, self.cuda_file, **self.members())
        stencil_on_cuda(gpu, source, target, stencil, self._subtracts_first and source.has_bytes)


def stencil_on_cuda(
    gpu: Gpu, source: Surface, target: Picture, stencil: Record, in_levels: bool = False
) -> None:
    shape = _BYTES if not source.has_floats and source.is_narrow and target.is_narrow else _WIDE
    form: dict[str, Any] = {"stencil": stencil, "in_levels": constant(in_levels)}
    gpu.launch(shape, source.size, source=source, target=target, **form)
