import numpy as np
import pytest

import culens
from culens.files.reading import read_frames
from culens.render.thumbnails import file_thumbnail as thumbnail
from tests.files.pictures import (
    P3,
    camera_exif,
    difference,
    gradient,
    needs_codecs,
    p3_as_srgb,
    save,
    srgb_values,
)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_jpeg_is_decoded_small_and_upright(tmp_path, channels):
    path = save(tmp_path / "a.jpg", gradient(channels, size=(480, 640)), exif=camera_exif(6))
    assert next(read_frames(path, enough_side=100)).pixels.shape[:2] == (160, 120)
    expected = np.atleast_3d(np.rot90(gradient(channels, size=(48, 64)), -1))
    assert difference(thumbnail(path, 64), np.broadcast_to(expected, (64, 48, 3))) < 6


@needs_codecs
def test_colours_are_those_of_the_screen(tmp_path):
    pixels = gradient(4)
    shown = thumbnail(save(tmp_path / "a.png", pixels, icc_profile=P3), 100)
    assert difference(shown[..., :3], 255 * p3_as_srgb(pixels[..., :3] / 255)) < 1
    assert np.array_equal(shown[..., 3], pixels[..., 3])
    light = 2 * gradient(3, np.float32)
    culens.write(tmp_path / "a.tif", culens.Image(light, linear=True))
    assert difference(thumbnail(tmp_path / "a.tif", 100), 255 * srgb_values(light)) < 1


def test_measurements_are_visible(tmp_path):
    np.save(tmp_path / "a.npy", gradient(1, np.uint16, (2, 5000)) // 16)
    shown = thumbnail(tmp_path / "a.npy", 100)
    assert shown.shape == (1, 100, 3)
    assert (shown.min() < 4, shown.max() > 251) == (True, True)
