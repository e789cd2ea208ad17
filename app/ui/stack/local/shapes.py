"""Gradients and ellipses, drawn by a drag and adjusted by handles."""

import cmath
import contextlib
import math
from dataclasses import replace

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QTransform

from culens.edit.masks import Linear, Radial
from culens.model.errors import UsageError
from culens.ui.stack.local.tool import (
    GRIP,
    LEAST_DRAG,
    Kind,
    PartTool,
    circle,
    line_through,
    stored,
)

_SHIFT = Qt.KeyboardModifier.ShiftModifier
_LEAST_RADIUS = 1e-5
_TURNING_ARM = 26  # on the screen


class ShapeTool(PartTool[Kind]):
    # The handle, or None to draw anew; the part as it was; where the drag began.
    _grip: tuple[str | None, Kind, complex] | None = None
    _has_moved = False

    def handles(self) -> dict[str, complex]:
        raise NotImplementedError

    def drawn(self, part: Kind, origin: complex, point: complex) -> Kind:
        raise NotImplementedError

    def moved(self, part: Kind, handle: str, origin: complex, point: complex) -> Kind:
        raise NotImplementedError

    def handle_at(self, point: complex) -> str | None:
        handles = self.handles() if self.is_drawn else {}
        distances = {name: self.distance(point, at) for name, at in handles.items()}
        nearest = min(distances, key=distances.__getitem__, default=None)
        return nearest if nearest and distances[nearest] <= GRIP else None

    def cursor(self, position: QPointF) -> Qt.CursorShape:
        is_on_handle = self.handle_at(self.point_at(position))
        return Qt.CursorShape.SizeAllCursor if is_on_handle else Qt.CursorShape.CrossCursor

    def press(self, position: QPointF) -> None:
        point = self.point_at(position)
        self._grip, self._has_moved = (self.handle_at(point), self.part, point), False

    def drag(self, position: QPointF, finished: bool) -> None:
        assert self._grip
        (handle, part, origin), point = self._grip, self.point_at(position)
        self._has_moved |= self.distance(origin, point) >= (1 if handle else LEAST_DRAG)
        if self._has_moved:
            self.link.drag()
            # Such as both ends in one place, which the next move mends.
            with contextlib.suppress(UsageError):
                if handle:
                    self.put(self.moved(part, handle, origin, point))
                else:
                    self.put(self.drawn(part, origin, point))
        if finished:
            self.link.release()

    def across(self) -> complex:
        """The direction of the screen's rows."""
        step = self.point_at(QPointF(1, 0)) - self.point_at(QPointF(0, 0))
        return step / abs(step)


class LinearTool(ShapeTool[Linear]):
    hint = "Drag from full effect to none · Shift keeps it straight · Esc ends"

    def handles(self) -> dict[str, complex]:
        start, end = complex(*self.part.start), complex(*self.part.end)
        return {"end": end, "start": start, "middle": (start + end) / 2}

    def drawn(self, part: Linear, origin: complex, point: complex) -> Linear:
        return replace(part, start=stored(origin), end=stored(self._straight(origin, point)))

    def moved(self, part: Linear, handle: str, origin: complex, point: complex) -> Linear:
        start, end, shift = complex(*part.start), complex(*part.end), point - origin
        if handle == "start":
            return replace(part, start=stored(self._straight(end, start + shift)))
        if handle == "end":
            return replace(part, end=stored(self._straight(start, end + shift)))
        return replace(part, start=stored(start + shift), end=stored(end + shift))

    def paint(self, painter: QPainter) -> None:
        if self.is_drawn:
            end, start, middle = self.handles().values()
            aside = 2j * (end - start) / abs(end - start)
            for point in start, middle, end:
                self.outline(painter, line_through(point - aside, point + aside), point is middle)
            self.paint_handles(painter, (start, middle, end))

    def _straight(self, fixed: complex, point: complex) -> complex:
        if not self.is_held(_SHIFT):
            return point
        length, angle = cmath.polar((point - fixed) / self.across())
        eighth = math.pi / 4
        return fixed + cmath.rect(length, round(angle / eighth) * eighth) * self.across()


class RadialTool(ShapeTool[Radial]):
    hint = "Drag from the centre outwards · Shift makes a circle · Esc ends"

    def handles(self) -> dict[str, complex]:
        (wide, high), centre, turn = self.part.radii, complex(*self.part.centre), _turn(self.part)
        arm = _TURNING_ARM / self.distance(centre, centre + turn)
        local = {"right": wide, "left": -wide, "bottom": high * 1j, "top": -high * 1j, "centre": 0}
        local["turn"] = wide + arm
        local["softness"] = complex(-wide, -high) * math.sqrt(0.5) * (1 - self.part.softness)
        return {name: centre + at * turn for name, at in local.items()}

    def handle_at(self, point: complex) -> str | None:
        is_inside = self.is_drawn and _share(self.part, point) < 1
        return super().handle_at(point) or ("centre" if is_inside else None)

    def drawn(self, part: Radial, origin: complex, point: complex) -> Radial:
        reach, degrees = (point - origin) / self.across(), math.degrees(cmath.phase(self.across()))
        radii = complex(abs(reach.real), abs(reach.imag))
        radii = abs(reach) * (1 + 1j) if self.is_held(_SHIFT) else radii
        return replace(part, centre=stored(origin), radii=_radii(radii), degrees=round(degrees, 2))

    def moved(self, part: Radial, handle: str, origin: complex, point: complex) -> Radial:
        centre, (wide, high) = complex(*part.centre), part.radii
        local = (point - centre) / _turn(part)
        if handle == "centre":
            return replace(part, centre=stored(centre + point - origin))
        if handle == "turn":
            return replace(part, degrees=round(math.degrees(cmath.phase(point - centre)), 1))
        if handle == "softness":
            return replace(part, softness=round(max(1 - _share(part, point), 0), 2))
        is_wide = handle in ("left", "right")
        scale = abs(local.real) / wide if is_wide else abs(local.imag) / high
        wide *= scale if is_wide or self.is_held(_SHIFT) else 1
        high *= scale if not is_wide or self.is_held(_SHIFT) else 1
        return replace(part, radii=_radii(complex(wide, high)))

    def paint(self, painter: QPainter) -> None:
        if self.is_drawn:
            part, handles = self.part, self.handles()
            placed = QTransform().translate(*part.centre).rotate(part.degrees).scale(*part.radii)
            self.outline(painter, placed.map(circle(0, 1)))
            self.outline(painter, placed.map(circle(0, 1 - part.softness)), dashed=True)
            self.outline(painter, line_through(handles["right"], handles["turn"]))
            self.paint_handles(painter, handles.values())


def _turn(part: Radial) -> complex:
    return cmath.rect(1, math.radians(part.degrees))


def _share(part: Radial, point: complex) -> float:
    """Of the way from the centre to the ellipse."""
    local = (point - complex(*part.centre)) / _turn(part)
    return math.hypot(local.real / part.radii[0], local.imag / part.radii[1])


def _radii(radii: complex) -> tuple[float, float]:
    return stored(complex(max(radii.real, _LEAST_RADIUS), max(radii.imag, _LEAST_RADIUS)))
