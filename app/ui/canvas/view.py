"""Zoom and position. Every length on the screen is in device pixels."""

import bisect

from culens.model.placement import Box, Region

Point = tuple[float, float]
MOST_ZOOM = 256.0
_STOPS = tuple(sorted(m * 2.0**power for power in range(-12, 9) for m in (1, 1.5)))


class View:
    """How a result of `size` lies in a pane: the canvas, or each half of it side by side."""

    def __init__(self) -> None:
        self.size = (1, 1)
        self.pane = (1, 1)
        self.stretch: Point = (1.0, 1.0)  # a pixel's sides at 100%, of which the shorter is 1
        self.frame: Box | None = None  # fitted together with the picture
        self.is_fitted = True
        self._zoom = 1.0
        self._centre: Point = (0.0, 0.0)

    @property
    def zoom(self) -> float:
        return self._fitting_zoom() if self.is_fitted else self._zoom

    def take_shape(self, size: tuple[int, int], pixel_aspect: float, frame: Box | None) -> None:
        """The same part of the picture stays in the middle."""
        x, y = self._centre_now()
        self._centre = x * size[0] / self.size[0], y * size[1] / self.size[1]
        self.size, self.frame = size, frame
        self.stretch = max(pixel_aspect, 1), max(1 / pixel_aspect, 1)

    def area(self) -> Region:
        """On whole pixels, so that 100% shows each pixel as it is."""
        zoom, (x, y) = self.zoom, self._centre_now()
        width, height = (
            max(1, round(side * zoom * by))
            for side, by in zip(self.size, self.stretch, strict=True)
        )
        left = self.pane[0] / 2 - x * width / self.size[0]
        top = self.pane[1] / 2 - y * height / self.size[1]
        return Region(int((left + 0.5) // 1), int((top + 0.5) // 1), width, height)

    def to_image(self, point: Point) -> Point:
        area = self.area()
        return (
            (point[0] - area.x) * self.size[0] / area.width,
            (point[1] - area.y) * self.size[1] / area.height,
        )

    def to_pane(self, point: Point) -> Point:
        area = self.area()
        return (
            area.x + point[0] * area.width / self.size[0],
            area.y + point[1] * area.height / self.size[1],
        )

    def zoom_to(self, zoom: float, anchor: Point | None = None) -> None:
        """What lies at the anchor, by default the pane's centre, stays there."""
        zoom = min(max(zoom, min(self._fitting_zoom(), 1) / 4), MOST_ZOOM)
        x, y = self._centre_now()
        if anchor:
            shift = 1 / self.zoom - 1 / zoom
            x += (anchor[0] - self.pane[0] / 2) * shift / self.stretch[0]
            y += (anchor[1] - self.pane[1] / 2) * shift / self.stretch[1]
        self.is_fitted, self._zoom, self._centre = False, zoom, (x, y)

    def step_zoom(self, larger: bool) -> None:
        if larger:
            self.zoom_to(_STOPS[bisect.bisect_right(_STOPS, self.zoom * 1.01)])
        else:
            self.zoom_to(_STOPS[max(bisect.bisect_left(_STOPS, self.zoom / 1.01) - 1, 0)])

    def pan(self, across: float, down: float) -> None:
        """A fitted picture stays put, so that a stray drag does not undo the fit."""
        if not self.is_fitted:
            x, y = self._centre_now()
            self._centre = (
                x - across / self._zoom / self.stretch[0],
                y - down / self._zoom / self.stretch[1],
            )

    def _bounds(self) -> Box:
        left, top, right, bottom = self.frame or (0, 0, 0, 0)
        return min(left, 0), min(top, 0), max(right, self.size[0]), max(bottom, self.size[1])

    def _fitting_zoom(self) -> float:
        left, top, right, bottom = self._bounds()
        width, height = (right - left) * self.stretch[0], (bottom - top) * self.stretch[1]
        return min(self.pane[0] / width, self.pane[1] / height, MOST_ZOOM)

    def _centre_now(self) -> Point:
        """Never outside the result and its frame, so the picture cannot get lost."""
        left, top, right, bottom = self._bounds()
        if self.is_fitted:
            return (left + right) / 2, (top + bottom) / 2
        return min(max(self._centre[0], left), right), min(max(self._centre[1], top), bottom)
