"""Filters whose parameters are positions on the picture, in mask coordinates."""

from culens.filters.framework.filter import Filter
from culens.model.placement import Placement


class PlacedFilter(Filter):
    def _placed(self, coordinates: Placement) -> Filter:
        """The filter that runs, given the map from its input's pixels to mask coordinates."""
        raise NotImplementedError
