"""A mask as a pane, and the probes that the mask tools ask."""

import numpy as np
import pytest

import culens
from culens import Step
from culens.engine.native import traits_of
from culens.engine.plan import result_coordinates
from culens.model.placement import Region
from culens.render.mask_probes import MaskThumbnail, PickedRange, RangeHistogram
from tests.edit.masks import reference
from tests.edit.masks.examples import BRUSH, LINEAR, RANGE, Viewer, colours, mask

GIVEN = mask(BRUSH, RANGE | {"op": "intersect"})
MOVES = Step("crop:x=11,y=7,width=70,height=45"), Step("sobel"), Step("rotate:degrees=90")


def moved(values):
    return np.rot90(values[7:52, 11:81], -1)


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("float32", 4)])
def test_a_pane_shows_a_mask_lined_up_with_the_result(engine, dtype, channels, enabled):
    viewer = Viewer(engine, pixels := colours(channels=channels, dtype=dtype))
    own, shared = Step("sepia", enabled=enabled, mask=GIVEN), Step("grain", mask="above")
    pane = viewer.pane(Step("invert"), own, *MOVES[:2], shared, MOVES[2], display_range=(0.2, 0.5))
    result, *shown, white = viewer.draw(pane, pane.mask_of(1), pane.mask_of(4), pane.mask_of(0))
    # The result has left the mask in the cache, so each pane only lines it up.
    assert viewer.ran[1:3] == [[()], [()]]
    wanted = reference.mask_values(GIVEN, 1 - pixels[..., :3] / (255 if dtype == "uint8" else 1.0))
    for frame in shown:
        assert frame.shape == result.shape
        assert np.abs(frame[..., :3] - 255 * moved(wanted)[..., None]).max() < 0.51
        assert (frame[..., 3] == 255).all()
    assert (white == 255).all()


def test_the_mask_of_a_lone_step_that_is_off_shows(engine):
    viewer = Viewer(engine, pixels := colours())
    pane = viewer.pane(Step("invert"), Step("sepia", enabled=False, mask=GIVEN), Step("sepia"))
    shown = viewer.draw(pane, pane.mask_of(1))[1]
    assert np.abs(shown[..., 0] - 255 * reference.mask_values(GIVEN, 1 - pixels)).max() < 0.51


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_a_thumbnail(engine, dtype):
    viewer = Viewer(engine, np.zeros((800, 1200), dtype))
    pane = viewer.pane(Step("invert", mask=mask(LINEAR)), Step("flip"))
    small = viewer.ask(pane, MaskThumbnail(0, 60))
    wanted = reference.mask_values(mask(LINEAR), np.zeros((40, 60, 3)))[:, ::-1]
    assert small.dtype == np.uint8
    assert np.abs(small - 255 * wanted).max() < 1.2


@pytest.mark.parametrize(("channel", "span"), [("lightness", 1), ("chroma", 0.4), ("hue", 360)])
def test_the_histogram_of_a_step_s_input(engine, channel, span):
    pixels = colours(dtype=np.uint8)
    pixels[:9] = 77
    viewer = Viewer(engine, pixels)
    counts = viewer.ask(viewer.pane(Step("invert"), Step("sepia")), RangeHistogram(1, channel))
    levels = reference.oklch(1 - pixels / 255)[channel]
    wanted = np.histogram(levels[~np.isnan(levels)], 256, (0, span))[0]
    assert counts.sum() == wanted.sum()
    assert np.abs(counts - wanted).sum() <= 8  # levels on the border between two bins


def test_a_picked_range_holds_the_levels_that_a_range_sees(engine):
    viewer = Viewer(engine, pixels := colours())
    pane = viewer.pane(Step("invert"), Step("sepia"), *MOVES)
    stops = viewer.ask(pane, PickedRange(1, Region(40, 3, 1, 1), "chroma"))
    level = moved(reference.oklch(1 - pixels.astype(float))["chroma"])[3, 40]
    assert stops[1:3] == pytest.approx((level - 0.01, level + 0.01), abs=6e-4)
    assert viewer.ask(pane, PickedRange(1, Region(45, 0, 1, 1), "chroma")) is None


def test_the_map_from_a_result_to_mask_coordinates_reads_no_file():
    p, off = reference.positions(93, 61), Step("flip", enabled=False)
    stack = (Step("lut:file=absent.cube,@mask=absent.png"), *MOVES, off)
    start, across, down, _ = result_coordinates(stack, traits_of(culens.Image(colours())))
    for x, y in (0, 0), (44, 3), (7, 69):
        found = np.add(start, np.multiply(across, x + 0.5) + np.multiply(down, y + 0.5))
        assert complex(*found) == pytest.approx(moved(p)[y, x])
