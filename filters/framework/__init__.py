"""What declares a filter: its families, its parameters, and what the engines offer it."""

from culens.filters.framework.area import AreaFilter, AveragingFilter, CompositeFilter, RankFilter
from culens.filters.framework.arguments import Adapter, Picture, Record, Surface, constant
from culens.filters.framework.filter import Needs
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.parameters import PIXELS, choice, integer, number, switch
from culens.filters.framework.point import PointFilter
from culens.filters.framework.site import Site, canvas
from culens.filters.framework.stencil import StencilFilter
from culens.filters.framework.traits import Traits
from culens.model.colour import Floats
from culens.model.placement import Region
from culens.model.samples import Array

__all__ = [
    "PIXELS",
    "Adapter",
    "AreaFilter",
    "Array",
    "AveragingFilter",
    "CompositeFilter",
    "Floats",
    "Gpu",
    "Needs",
    "Picture",
    "PointFilter",
    "RankFilter",
    "Record",
    "Region",
    "Site",
    "StencilFilter",
    "Surface",
    "Traits",
    "canvas",
    "choice",
    "constant",
    "integer",
    "kernel",
    "number",
    "switch",
]
