"""Measurements survive: wide integers, values for missing data, and light without alpha."""

import numpy as np
import pytest
import tifffile

import culens
from culens.edit.step import Step, parse_step
from culens.engine.cpu import CpuEngine
from culens.exporting.stills import export_image
from culens.files.options import ExportOptions
from culens.model.image import Metadata
from culens.render.live import LiveSource
from tests.files.pictures import difference, gradient, noise
from tests.filters.grid import by_name, typical
from tests.support.device_arrays import OnCard, from_card
from tests.support.rendering import render_still

LOWEST = np.finfo(np.float32).min
MOVES = {
    "flip": lambda a: a[:, ::-1],
    "flip:axis=both": lambda a: a[::-1, ::-1],
    "crop:x=3,y=2,width=9": lambda a: a[2:, 3:12],
    "rotate:degrees=-90": np.rot90,
    "rotate crop:x=1,y=4 flip:axis=vertical rotate:degrees=180": lambda a: np.rot90(a, -1)[4:, 1:][
        :, ::-1
    ],
    "resize:scale=3,method=nearest invert:enabled=false": lambda a: a.repeat(3, 0).repeat(3, 1),
}


def run(engine, image, text):
    image = image if isinstance(image, culens.Image) else culens.Image(image)
    return render_still(engine, image, tuple(map(parse_step, text.split()))).pixels


def wide(dtype, channels):
    shape = (13, 17) if channels == 1 else (13, 17, channels)
    bits = np.random.default_rng(2).integers(0, 256, (*shape, np.dtype(dtype).itemsize), np.uint8)
    return bits.view(dtype)[..., 0]


@pytest.mark.parametrize("text", MOVES)
@pytest.mark.parametrize(
    ("dtype", "channels"), [("i4", 1), ("u4", 3), ("i8", 1), ("u8", 4), ("f8", 2)]
)
def test_steps_that_only_move_pixels_keep_every_bit(engine, dtype, channels, text):
    pixels = wide(dtype, channels)
    assert run(engine, pixels, text).tobytes() == MOVES[text](pixels).tobytes()


@pytest.mark.parametrize("text", MOVES)
@pytest.mark.parametrize(("dtype", "channels"), [("i4", 1), ("f8", 3)])
def test_they_do_on_the_card_too(device, dtype, channels, text):
    pixels = wide(dtype, channels)
    given = OnCard(device, pixels)
    expected = MOVES[text](pixels)
    out = (
        given if expected.shape == pixels.shape else OnCard(device, np.zeros(expected.shape, dtype))
    )
    assert (
        from_card(device, culens.apply(given, *text.split(), out=out)).tobytes()
        == expected.tobytes()
    )


def test_an_export_keeps_wide_integers_or_says_that_it_cannot(tmp_path):
    def losses(name, text):
        image, stack = culens.Image(wide("i4", 1)), (parse_step(text),)
        return export_image(CpuEngine(), image, stack, tmp_path / name, ExportOptions())

    assert losses("a.tif", "flip") == ()
    assert np.array_equal(tifffile.imread(tmp_path / "a.tif"), wide("i4", 1)[:, ::-1])
    assert "24 bits" in losses("b.tif", "median")[0]


def terrain(channels=1):
    return gradient(channels, np.float32, (90, 140)) + noise(channels, np.float32, (90, 140)) / 20


@pytest.mark.parametrize("fill", [LOWEST, -9999, 1e20])
@pytest.mark.parametrize(
    ("text", "reach"),
    [
        ("box_blur:radius=3", 3),
        ("box_blur:radius=14", 14),
        ("guided:radius=4", 8),
        ("guided:radius=12", 24),
        ("guided:radius=12,epsilon=0.0001", 24),
        ("kuwahara:radius=3", 6),
        ("kuwahara:radius=11", 22),
        ("nl_means:search_radius=4,patch_radius=2", 6),
        ("lens_blur:radius=9", 9),
        ("motion_blur:length=30,angle=30", 16),
        ("gaussian_blur:sigma=2", 9),
        ("unsharp_mask", 7),
        ("bilateral", 5),
        ("pixelate:size=8", 8),
        ("sobel", 1),
    ],
)
def test_missing_data_spoils_nothing_beyond_a_filters_reach(engine, text, reach, fill):
    spoilt, is_far = terrain(), np.ones((90, 140), bool)
    for top, left, side in (5, 6, 1), (30, 20, 9):
        spoilt[top : top + side, left : left + side] = fill
        is_far[
            max(top - reach, 0) : top + side + reach, max(left - reach, 0) : left + side + reach
        ] = False
    result, clean = run(engine, spoilt, text), run(engine, terrain(), text)
    # Kuwahara's weights magnify the rounding of its variances.
    assert difference(result[is_far], clean[is_far]) < (2e-4 if "kuwahara" in text else 2e-5)


@pytest.mark.parametrize("text", ["box_blur:radius=14", "lens_blur:radius=9"])
def test_large_measurements_beside_missing_data_are_summed_right(engine, text):
    heights = terrain(3) * 4000
    spoilt = heights.copy()
    spoilt[:20, :50] = LOWEST
    result = run(engine, spoilt, text)
    assert difference(result[40:], 4000 * run(engine, terrain(3), text)[40:]) < 0.02
    assert (result[:5, :30] < -3e38).all()


@pytest.mark.parametrize("text", ["guided:radius=4", "guided:radius=12", "nl_means", "bilateral"])
def test_filters_that_keep_edges_keep_missing_data_in_its_place(engine, text):
    spoilt = terrain()[:40, :50]
    spoilt[20, 20] = LOWEST
    result = run(engine, spoilt, text)
    assert result[20, 20] < -3e38
    result[20, 20] = spoilt[20, 20] = 0.5
    assert difference(result, spoilt) < 0.1


@pytest.mark.parametrize("fill", [LOWEST, -9999, 9.96921e36])
@pytest.mark.parametrize("name", ["auto_levels", "equalize", "otsu"])
def test_statistics_of_the_whole_picture_leave_missing_data_out(engine, name, fill):
    spoilt = terrain()
    spoilt[:30] = fill
    result = run(engine, spoilt, name)
    assert np.array_equal(result[:30], spoilt[:30])
    assert difference(result[30:], run(engine, terrain()[30:], name)) < 1e-6


@pytest.mark.parametrize("fill", [LOWEST, -9999])
@pytest.mark.parametrize("channels", [1, 3])
def test_local_contrast_leaves_missing_data_out(engine, channels, fill):
    text, spoilt = "local_contrast:detail=1,shadows=0.5", terrain(channels)
    spoilt[5, 5] = spoilt[40:46, 60:70] = fill
    result, is_missing = run(engine, spoilt, text), spoilt == fill
    assert np.array_equal(result == fill, is_missing)
    errors = np.abs(result - run(engine, terrain(channels), text))[~is_missing]
    assert (errors.max() < 0.02, errors.mean() < 3e-4) == (True, True)
    assert np.isfinite(run(engine, np.full((9, 9), fill, np.float32), text)).all()


@pytest.mark.parametrize("name", by_name())
def test_no_filter_lets_missing_data_reach_far(name):
    spoilt, stack = np.tile(terrain(3), (1, 3, 1)), (Step(typical(by_name()[name])),)
    spoilt[5, 5] = LOWEST
    result = render_still(CpuEngine(), culens.Image(spoilt), stack).pixels
    # The geometry filters may bring the corner to any side, but not to the middle.
    assert np.abs(result[len(result) // 2 :][:9, result.shape[1] // 2 :][:, :9]).max() < 10


@pytest.mark.parametrize("text", ["gaussian_blur", "resize:scale=0.6", "lens_blur", "unsharp_mask"])
def test_light_without_alpha_is_filtered_on_every_engine(engine, text):
    light, alpha = terrain(3), np.zeros((90, 140, 1), np.float32)
    alpha[:, :30] = 0.5
    straight = np.dstack([light / np.where(alpha > 0, alpha, 1), alpha])
    result = run(
        engine, culens.Image(straight, linear=True, _metadata=Metadata(emits_light=True)), text
    )
    weight = np.where(result[..., 3:] != 0, result[..., 3:], 1)
    assert difference(result[..., :3] * weight, run(engine, light, text)) < 2e-5
    assert not result[:, -20:, 3].any()


def test_a_host_object_that_offers_only_dlpack():
    class Offer:
        __dlpack_device__ = noise().__dlpack_device__

        def __dlpack__(self, **settings):
            return noise().__dlpack__(**settings)

    assert np.array_equal(culens.apply(Offer(), "invert", engine="cpu"), ~noise())


def test_what_show_makes_of_a_float_array_can_be_had_from_apply():
    field = terrain() * 300 - 40
    field[0, :2] = np.nan, LOWEST
    source = LiveSource("hwc", "rgb")
    source.push(field)
    shown = source.frame(0)
    assert shown.value_range == (field.ravel()[2:].min(), field.ravel()[2:].max())
    by_hand = culens.apply(
        culens.Image(field, value_range=shown.value_range), "sobel", engine="cpu"
    )
    assert np.array_equal(by_hand.pixels, run(CpuEngine(), shown, "sobel"), equal_nan=True)
