"""The lens that took a picture. Lengths are in half diagonals of the camera's upright frame."""

from typing import NamedTuple

from culens.model.placement import Placement, Size

Point = tuple[float, float]


class Distortion(NamedTuple):
    """Where a lens draws the point q, for one colour.

    That is q times a polynomial in |q|, plus the tangential part t |q|² + 2 q (t · q).
    """

    radial: tuple[float, ...] = (1.0,)  # from the constant term up to |q|⁶
    tangential: Point = (0, 0)


class LensProfile(NamedTuple):
    name: str
    distortions: tuple[Distortion, ...] = ()  # of red, green and blue, where they are known
    centre: Point = (0, 0)  # from that of the frame
    falloff: tuple[float, ...] = ()  # of r², r⁴ and r⁶ in the light that reaches r, beside a 1


class Shot(NamedTuple):
    """What a file says of its camera and lens. Unknown numbers are 0."""

    maker: str = ""
    camera: str = ""
    lens: str = ""
    focal_length: float = 0
    aperture: float = 0
    crop_factor: float = 0
    profile: LensProfile | None = None  # the file's own, as a DNG may have
    is_evenly_lit: bool = False  # the file's own gains have removed the vignetting
    is_corrected: bool = False  # developing has applied a profile already
    # Once steps have moved the pixels: the size of the frame, and where they lie in that.
    frame: tuple[Size, Placement] | None = None

    def moved(self, step: Placement, size: Size) -> "Shot":
        """For the result of a step whose input has this size."""
        size, earlier = self.frame or (size, Placement())
        return self._replace(frame=(size, earlier.then(step.affine)))
