import functools
import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polysub

from culens.filters.algorithms import lensfun
from culens.filters.algorithms.warping import Grid, WarpingFilter, Warps
from culens.filters.framework import Array, Gpu, Picture, Surface, Traits, channels
from culens.filters.framework.arguments import Adapter
from culens.filters.framework.geometry import warps_on_cuda
from culens.filters.framework.names import canonical
from culens.filters.framework.parameters import lens_name, number, switch
from culens.filters.framework.site import canvas
from culens.filters.framework.strips import in_parallel
from culens.model.errors import FilterError, UsageError
from culens.model.lens import Distortion, LensProfile, Shot
from culens.model.placement import Placement, Region, Size, Warp, flat, series
from culens.model.samples import FLOAT32, to_unit

NONE, AUTO = "none", "auto"
_MOST_BEND = 0.25  # at a third the corners would fold back
_LEAST_LIGHT = 0.05  # as in lens_correction.cu
_SMOOTH_FROM = 3000  # pixels a side; then interpolating is right to about 0.001 of a pixel
_SHADED_ROWS = 32
_ZOOMS = np.linspace(0.5, 1.5, 41)


class _Shading(NamedTuple):
    warps: Warps  # from the result to the lens's own coordinates
    falloff: tuple[float, ...]


class LensCorrection(WarpingFilter):
    """Straightens the lines that a lens has bent, and removes its colour fringes and vignetting.

    `lens=auto` takes the profile that a DNG holds, or else finds the picture's lens in Lensfun's
    database. Where neither has one, only `distortion`, `red` and `blue` act. They add to a profile,
    in the same resampling: a pixel at r, in half diagonals from the centre, is read at
    r (1 − distortion r² / 4). The picture is enlarged or reduced as far as shows no border, and
    keeps its size.
    """

    lens: str = lens_name(NONE, "Whose profile to apply.")
    undistort: bool = switch(True, "Whether the profile straightens lines.")
    vignetting: float = number(1, 0, 1, "The share of the profile's vignetting to remove.")
    focal_length: float = number(
        0,
        0,
        5000,
        "For the profile. 0 takes the picture's own.",
        unit="mm",
        slider=(0, 600),
        curve=2,
    )
    aperture: float = number(
        0, 0, 128, "The f-number. 0 takes the picture's own.", slider=(0, 22), curve=2
    )
    distortion: float = number(0, -1, 1, "Above 0 it corrects a barrel, and below a pincushion.")
    red: float = number(
        0, -1, 1, "How much larger the lens drew red than green.", unit="%", slider=(-0.3, 0.3)
    )
    blue: float = number(
        0, -1, 1, "How much larger the lens drew blue than green.", unit="%", slider=(-0.3, 0.3)
    )

    example = {"distortion": 0.6, "red": 0.1, "blue": -0.1}

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            word = canonical(self.lens)
            name = word if word in (NONE, AUTO) else lensfun.known_name(self.lens)
        except UsageError as error:
            raise UsageError(f"{self.name}: {error}") from None
        object.__setattr__(self, "lens", name)

    def _profile(self, shot: Shot) -> LensProfile | None:
        """Raises UsageError, which says what is lacking."""
        if self.lens == NONE or (self.lens == AUTO and shot.is_corrected):
            return None
        own = shot.profile if self.lens == AUTO else None
        asked = shot._replace(
            focal_length=self.focal_length or shot.focal_length,
            aperture=self.aperture or shot.aperture,
            frame=None,
        )
        if own and shot.is_evenly_lit:
            return own
        if not (name := lensfun.lens_of(asked) if self.lens == AUTO else self.lens):
            return own
        found = lensfun.profile_of(name, asked)
        falloff = () if shot.is_evenly_lit else found.falloff
        return (own or found)._replace(falloff=falloff)

    def _usable_profile(self, traits: Traits) -> LensProfile | None:
        """For questions about geometry, which must not fail. Running says what is lacking."""
        with suppress(UsageError):
            return self._profile(traits.shot or Shot())
        return None

    def _does_nothing(self, traits: Traits) -> bool:
        self._check(traits)
        return not (self._warps(traits)[1] or self._shading(traits))

    def _check(self, traits: Traits) -> None:
        try:
            self._profile(traits.shot or Shot())
        except UsageError as error:
            raise FilterError(f"{self.name}: {error}") from None

    def _warps(self, traits: Traits) -> tuple[Warps, ...]:
        """The sliders come first, so they act on what the profile has straightened."""
        profiled: tuple[Warps, ...] = (), (), ()
        if (profile := self._usable_profile(traits)) and profile.distortions:
            shot = traits.shot or Shot()
            # A file's own profile has its maker's framing.
            fills = not shot.profile or profile.distortions != shot.profile.distortions
            frame = _frame(traits, profile)
            profiled = _profiled(profile.distortions, frame, traits.size, self.undistort, fills)
        return tuple(a + b for a, b in zip(self._by_hand(traits), profiled, strict=True))

    def _is_floored(self, traits: Traits) -> bool:
        """Only with a profile, so that edits without one keep their pixels."""
        return traits.encoding.is_linear and traits.depth == FLOAT32 and self.lens != NONE

    def _spacing(self, traits: Traits) -> int:
        return 4 if max(traits.size) >= _SMOOTH_FROM else 1

    def _by_hand(self, traits: Traits) -> tuple[Warps, ...]:
        if not (self.distortion or self.red or self.blue):
            return (), (), ()
        x, y, bend = traits.width / 2, traits.height / 2, -_MOST_BEND * self.distortion
        unit, scales = math.hypot(x, y), (1 + self.red / 100, 1, 1 + self.blue / 100)
        # The border comes nearest at a corner, or at the middle of a long side.
        reach = (1 + max(bend, bend * (min(x, y) / unit) ** 2)) * max(scales)
        first = 1 / unit, 0, -x / unit, 0, 1 / unit, -y / unit, 0, 0, 1
        sizes = (scale * unit / reach for scale in scales)
        return tuple((Warp(first, (0, bend), (size, 0, x, 0, size, y, 0, 0, 1)),) for size in sizes)

    def _shading(self, traits: Traits) -> _Shading | None:
        profile = self._usable_profile(traits)
        if not (profile and profile.falloff and self.vignetting):
            return None
        warps = *self._warps(traits)[1], Warp(_frame(traits, profile))
        return _Shading(warps, profile.falloff)

    def _copies_pixels(self, traits: Traits) -> bool:
        return super()._copies_pixels(traits) and not self._shading(traits)

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        self._check(traits)
        if not (shading := self._shading(traits.untiled)):
            return super().on_cpu(pixels, traits, rounded)
        moved = super().on_cpu(pixels, traits, False)
        made, curve, spacing = self._made(traits), traits.encoding, self._spacing(traits.untiled)
        is_spare = moved.dtype == FLOAT32 and not np.may_share_memory(moved, pixels)
        result = moved if is_spare else np.empty(moved.shape, np.float32)

        def brighten(top: int) -> None:
            own = to_unit(moved[top : top + _SHADED_ROWS])
            grid = Grid(Region(made.x, made.y + top, made.width, len(own)), spacing)
            x, y = Placement(warps=shading.warps).unwarped(*grid.centres())
            light = np.maximum(series(shading.falloff, x * x + y * y), _LEAST_LIGHT)
            gain = grid.interpolated(light**-self.vignetting)
            gain = channels.widened(gain, traits.colours)
            colour = curve.encode(np.multiply(gain, curve.decode(own[..., : traits.colours]), gain))
            result[top : top + len(own)] = channels.with_alpha_of(own, colour, traits)

        in_parallel(brighten, range(0, made.height, _SHADED_ROWS))
        return result

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        self._check(traits)
        if shading := self._shading(traits.untiled):
            target = Adapter(
                "Brightened",
                self.cuda_file,
                target.size,
                source=source,
                target=target,
                canvas=canvas(traits),
                warps=warps_on_cuda(gpu, shading.warps),
                falloff=shading.falloff,
                share=self.vignetting,
                corner=self._made(traits)[:2],
            )
        self._resample_on_cuda(gpu, source, target, traits, bool(shading))


def _frame(traits: Traits, profile: LensProfile) -> tuple[float, ...]:
    """The matrix from the step's pixels to half diagonals from the lens's centre."""
    size, placement = (traits.shot and traits.shot.frame) or (traits.size, Placement())
    matrix = placement.vectors[[1, 2, 0]].T / (unit := math.hypot(*size) / 2)
    matrix[:, 2] -= np.divide(size, 2 * unit) + profile.centre
    return *flat(matrix), 0, 0, 1


@functools.lru_cache(maxsize=64)
def _profiled(
    distortions: tuple[Distortion, ...],
    frame: tuple[float, ...],
    size: Size,
    undistorts: bool,
    fills: bool,
) -> tuple[Warps, ...]:
    """One that `fills` keeps the centre where it is, and shows as much as has no border."""
    if not undistorts:  # what is left are the fringes
        green = polysub(distortions[1].radial, [1])
        distortions = tuple(Distortion(flat(polysub(each.radial, green))) for each in distortions)
    to_lens = np.reshape(frame, (3, 3))
    warps = []
    for (scale, *bend), tangential in distortions:
        last = np.linalg.solve(to_lens, np.diag([scale, scale, 1]))
        warps.append(
            Warp(
                frame, flat(np.divide(bend, scale)), flat(last), flat(np.divide(tangential, scale))
            )
        )
    if fills:
        zoom = _widest_view(warps, size)
        warps = [warp._replace(first=flat(to_lens @ zoom)) for warp in warps]
    return tuple((warp,) for warp in warps)


def _widest_view(warps: list[Warp], size: Size) -> Array:
    """As a matrix from the result to the straightened picture."""
    half = np.divide(size, 2)
    centre = np.array(warps[1].forth(*half))
    along, ends = np.linspace(-1, 1, 33), np.ones(33)
    border = np.hstack([(along, ends), (along, -ends), (ends, along), (-ends, along)]).T * half
    zooms = _ZOOMS
    for _ in range(3):  # each round searches between two zooms of the last
        points = (centre + zooms[:, None, None] * border).T
        read = np.array([warp.back(*points) for warp in warps]).T
        fits = (np.abs(read - half[:, None]) <= half[:, None]).all(axis=(1, 2, 3))
        last = max(int(np.argmin([*fits[:-1], False])) - 1, 0)
        zooms = np.linspace(zooms[last], zooms[last + 1], len(zooms))
    (x, y), zoom = centre - zooms[0] * half, zooms[0]
    return np.array([[zoom, 0, x], [0, zoom, y], [0, 0, 1]])
