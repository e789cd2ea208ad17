import numpy as np
import PIL.Image
import pytest

import culens
from culens.model.colour import SRGB
from tests.support.merging import as_bytes, exposed, light, shaken, stops_off
from tests.support.raw_files import write_dng

LIGHT = light()
SHAKES = {2: (1, 1), -4: (2.3, 1, 0.4), 0: (), -2: (-3, 1.5, -0.3), 4: (0, -4, 0.5)}


def test_a_shaken_bracket_in_any_order_gives_the_light_of_its_middle_exposure(engine):
    frames = [exposed(shaken(LIGHT, *shake), stops) for stops, shake in SHAKES.items()]
    result = culens.merge(frames, "hdr", engine=engine.name)
    errors = stops_off(result, LIGHT)[12:-12, 12:-12]
    assert result.dtype == np.float32
    assert np.median(errors) < 0.04
    assert np.quantile(errors, 0.99) < 0.2
    assert np.median(stops_off(result, LIGHT)[:, -1]) < 0.3  # which the darkest frame misses


def test_the_reference_sets_the_scale():
    frames = [exposed(LIGHT, stops) for stops in (-4, -2, 0)]
    assert np.median(stops_off(culens.merge(frames, "hdr", reference=0), LIGHT / 16)) < 0.04


def test_what_moved_is_taken_from_one_frame(engine):
    scenes = [LIGHT.copy() for _ in range(3)]
    for at, each in enumerate(scenes):
        each[90:130, 60 + 45 * at : 100 + 45 * at] = 0.2, 0.03, 0.02
    frames = [exposed(each, stops) for each, stops in zip(scenes, (-2, 0, 2), strict=True)]
    clean, ghostly = (
        stops_off(culens.merge(frames, "hdr", engine=engine.name, **given), scenes[1])[80:140, :200]
        for given in ({}, {"deghost": 0})
    )
    assert (clean > 0.4).mean() < 0.005
    assert (ghostly > 0.4).mean() > 0.1


def camera_curve(light):
    values = SRGB.encode(light.clip(0, 1))
    return 0.5 * values + 0.5 * values * values * (3 - 2 * values)


@pytest.mark.parametrize(
    ("curve", "seconds"), [(camera_curve, (1, 4, 16, 64)), (SRGB.encode, (1, 2, 4, 8))]
)
def test_tags_scale_a_camera_s_own_curve_and_wrong_ones_give_way(tmp_path, curve, seconds):
    for stops, time in zip((-4, -2, 0, 2), seconds, strict=True):
        tags = PIL.Image.Exif()
        tags[0x8769] = {0x829A: time / 1000}
        frame = as_bytes(curve(LIGHT * np.float32(2.0**stops)), 0.003)
        PIL.Image.fromarray(frame).save(tmp_path / f"{time}.png", exif=tags)
    result = culens.merge(tmp_path, "hdr", reference=2)
    assert result.linear
    assert np.quantile(stops_off(result.pixels, LIGHT), 0.9) < 0.2


def test_frames_that_are_all_white_or_black_do_no_harm():
    frames = [exposed(LIGHT, stops) for stops in (-20, -4, -2, 0, 2, 4, 20)]
    assert np.quantile(stops_off(culens.merge(frames, "hdr"), LIGHT), 0.99) < 0.2


def test_a_sensor_s_numbers_clip_below_their_type_s_end():
    counts = [(LIGHT * 4095 * gain).clip(0, 4095).astype(np.uint16) for gain in (1 / 16, 1 / 4, 1)]
    result = culens.merge([culens.Image(each, linear=True) for each in counts], "hdr", reference=2)
    assert np.quantile(stops_off(result.pixels * 16, LIGHT), 0.99) < 0.1


def test_raw_files_merge_in_linear_light(engine, tmp_path):
    pytest.importorskip("rawpy")
    paths = [
        write_dng(tmp_path / f"{stops}.dng", shaken(LIGHT, stops, 1) * 2.0 ** (stops - 2), 50_000)
        for stops in (-3, 0, 3)
    ]
    truth = culens.read(write_dng(tmp_path / "all.dng", shaken(LIGHT, 0, 1) / 16), raw="linear")
    result = culens.merge(paths, "hdr", engine=engine.name)
    assert np.quantile(stops_off(result.pixels, truth.pixels * 4)[12:-12, 12:-12], 0.9) < 0.08


def test_what_moves_where_the_reference_is_clipped_leaves_no_ghost(engine):
    scenes = [LIGHT / 4 for _ in range(3)]
    for at, each in enumerate(scenes):
        each[30:80, 220:] = 2  # a sky, with a bird in each frame
        each[50:53, 240 + 20 * at : 243 + 20 * at] = 0.01
        each[150:190, 200 + 15 * at : 240 + 15 * at] = LIGHT[:40, 160:200] * 4 + 1
    frames = [exposed(each, stops) for each, stops in zip(scenes, (-3, 0, 3), strict=True)]
    result = culens.merge(frames, "hdr", engine=engine.name)
    assert (result[40:70, 230:, 1] < 0.5).sum() <= 9
    assert np.quantile(stops_off(result, scenes[0])[150:190, 200:270], 0.97) < 0.3
