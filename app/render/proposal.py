"""Proposes a photograph's exposure and tone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from culens.edit.step import Stack
from culens.engine.base import FullResult
from culens.filters.framework import channels
from culens.model.placement import Region
from culens.render.probes import sampled
from culens.render.request import Pane, Probe

# All in stops from white.
_MIDDLE, _DARKEST, _OPEN_SHADOW, _DEEP_BLACK = -2.7, -12, -4.6, -6.5
_BRIGHTEST = {False: 0, True: 1.2}  # a tone map has room above white
_RECOVERED = {False: 0.4, True: 1.3}  # what Tone's highlights can take back
_MAPPED_LIFT = 0.5  # the sigmoid darkens what lies below middle grey


@dataclass(frozen=True)
class ToneProposal(Probe):
    """Answers `stops` for Exposure, and the values of a Tone step that follows it."""

    before: Stack
    is_tone_mapped: bool

    is_lazy = True

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        return (sampled(Pane(panes[0].source, self.before), time),)

    def answer(self, results: Sequence[FullResult], *_: object) -> dict[str, float]:
        traits = results[0].traits
        values = channels.finite(results[0].read_native(Region(0, 0, *traits.size)))
        light = traits.encoding.decode(values[..., : traits.colours])
        levels = np.dstack([traits.encoding.luma(light), light.max(axis=2)])
        if traits.alpha and (visible := values[..., -1] > 0).any():
            levels = levels[visible]
        luminance, top = np.log2(levels.clip(2.0**_DARKEST, 2.0**-_DARKEST)).reshape(-1, 2).T
        black, dark, *middle = np.percentile(luminance, [1, 20, 30, 45, 60])
        headroom = _BRIGHTEST[self.is_tone_mapped] - np.percentile(top, 99)
        # Only part of the way, so that a night stays a night and snow stays white.
        wanted = _MIDDLE + _MAPPED_LIFT * self.is_tone_mapped - np.mean(middle)
        wanted *= 0.75 if wanted > 0 or self.is_tone_mapped else 0.3
        shift = np.clip(min(wanted, headroom + _RECOVERED[self.is_tone_mapped]), -3, 4)
        excess, shadows = shift - headroom, np.clip((_OPEN_SHADOW - dark - shift) / 3, 0, 0.7)
        proposal = {
            "stops": shift,
            "highlights": -np.clip(excess / (1.7 if self.is_tone_mapped else 0.8), 0, 0.8),
            "shadows": shadows,
            "whites": np.clip(-excess / 2, 0, 0.4),
            "blacks": -np.clip((black + shift + 2 * shadows - _DEEP_BLACK) / 3, 0, 0.6),
        }
        return {name: round(float(value), 2) + 0.0 for name, value in proposal.items()}
