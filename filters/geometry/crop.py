from culens.filters.framework import Traits
from culens.filters.framework.geometry import Move, MovingFilter
from culens.filters.framework.parameters import PIXELS, integer
from culens.model.errors import FilterError
from culens.model.image import MOST_PIXELS


class Crop(MovingFilter):
    """Keeps a rectangle, clipped to the image. Without a size it reaches the far edges."""

    x: int = integer(
        0, 0, MOST_PIXELS, "The first column kept.", unit=PIXELS, side="column", title="Left"
    )
    y: int = integer(0, 0, MOST_PIXELS, "The first row kept.", unit=PIXELS, side="row", title="Top")
    width: int = integer(MOST_PIXELS, 1, MOST_PIXELS, "Columns kept.", unit=PIXELS, side="width")
    height: int = integer(MOST_PIXELS, 1, MOST_PIXELS, "Rows kept.", unit=PIXELS, side="height")

    changes_size = True
    example = {"x": 300, "y": 100, "width": 500, "height": 500}

    def result_traits(self, traits: Traits) -> Traits:
        width = min(self.width, traits.width - self.x)
        height = min(self.height, traits.height - self.y)
        if width < 1 or height < 1:
            raise FilterError(
                f"crop: x={self.x}, y={self.y} is outside the {traits.width}×{traits.height} "
                "image, so the crop is empty"
            )
        return traits._replace(width=width, height=height)

    def move(self, traits: Traits) -> Move:
        return Move((self.x, self.y))
