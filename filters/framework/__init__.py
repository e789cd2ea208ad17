"""What declares a filter: the families, and the types that their methods take."""

from culens.filters.framework.area import (
    AreaFilter,
    AveragingFilter,
    BlurFilter,
    CompositeFilter,
    RankFilter,
)
from culens.filters.framework.arguments import Picture, Surface
from culens.filters.framework.filter import Needs
from culens.filters.framework.gpu import Gpu
from culens.filters.framework.point import PointFilter
from culens.filters.framework.site import Site
from culens.filters.framework.stencil import StencilFilter
from culens.filters.framework.traits import Traits
from culens.model.colour import Floats
from culens.model.placement import Region
from culens.model.samples import Array

__all__ = [
    "AreaFilter",
    "Array",
    "AveragingFilter",
    "BlurFilter",
    "CompositeFilter",
    "Floats",
    "Gpu",
    "Needs",
    "Picture",
    "PointFilter",
    "RankFilter",
    "Region",
    "Site",
    "StencilFilter",
    "Surface",
    "Traits",
]
