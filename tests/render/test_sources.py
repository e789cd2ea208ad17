"""Stills, pages, animations and live arrays come in by one way."""

import numpy as np
import PIL.Image
import pytest

from culens import Image
from culens.engine.cpu import CpuEngine
from culens.render.live import LiveSource
from culens.render.renderer import render_image
from culens.render.sources import FileSource, Still
from tests.support.canvas import steps

FRAMES = [np.full((6, 8, 3), (level, 0, 255), np.uint8) for level in (10, 20, 30)]


def save(path, frames=FRAMES):
    first, *others = map(PIL.Image.fromarray, frames)
    first.save(path, save_all=True, append_images=others, duration=40)
    return path


def inverted(source, time):
    return render_image(CpuEngine(), source, steps("invert"), time=time).pixels[..., :3]


@pytest.mark.parametrize("name", ["pages.tif", "animation.gif"])
def test_a_file_s_frames_come_in_any_order(tmp_path, name):
    source = FileSource(save(tmp_path / name))
    assert len(source) == 3
    for time in 0, 1, 2, 0, 2, 1:
        assert np.array_equal(inverted(source, time), 255 - FRAMES[time])
    assert source.frame(1)._metadata.frame_seconds == (0.04 if name.endswith("gif") else None)


def test_sources_are_equal_while_their_frames_are(tmp_path):
    source, image = FileSource(path := save(tmp_path / "pages.tif")), Image(FRAMES[0])
    assert source == FileSource(path)
    assert source != FileSource(save(path, FRAMES[:2]))
    assert Still(image) == Still(image) != Still(Image(FRAMES[1]))


def test_a_live_source_announces_once_and_gives_the_newest():
    source, announced = LiveSource("hwc", "rgb"), []
    source.arrived = lambda: announced.append(len(source))
    for frame in FRAMES:
        source.push(frame)
    assert announced == [1]
    assert np.array_equal(inverted(source, source.take()), 255 - FRAMES[2])
    source.push(FRAMES[0])
    assert announced == [1, 4]
