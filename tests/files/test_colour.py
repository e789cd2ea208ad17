import numpy as np
import pytest
import tifffile
from PIL.ExifTags import IFD, Base
from scipy.ndimage import map_coordinates

import culens
from culens.files.profiles import display_table
from culens.model.colour import SRGB
from tests.files.pictures import (
    P3,
    P3_PRIMARIES,
    SRGB_PRIMARIES,
    camera_exif,
    difference,
    icc_profile,
    in_srgb_primaries,
    needs,
    needs_codecs,
    noise,
    p3_as_srgb,
    save,
    skip_unless_writable,
    srgb_light,
    srgb_values,
)

COLOURS = noise(size=(100, 100))


def tagged(folder, pixels, profile):
    tifffile.imwrite(folder / "tagged.tif", pixels, iccprofile=profile)
    return culens.read(folder / "tagged.tif")


def on_screen(table, values):
    """What a linearly filtered 3D texture gives, in levels."""
    places = np.moveaxis(values[..., ::-1], 2, 0) * (len(table) - 1)
    return 255 * np.dstack([map_coordinates(table[..., c], places, order=1) for c in range(3)])


def _lightness(values):
    return np.where(values < 0.08, values / 9.033, ((values + 0.16) / 1.16) ** 3)


def _video(values):
    return np.where(values < 0.081, values / 4.5, ((values + 0.099) / 1.099) ** (1 / 0.45))


@pytest.mark.parametrize("curve", [1.0, 1.8, 2.2, 2.6, srgb_light, _lightness, _video])
@pytest.mark.parametrize("primaries", [None, P3_PRIMARIES])
def test_the_encoding_follows_the_profiles_curve(tmp_path, curve, primaries):
    image = tagged(tmp_path, noise(3 if primaries else 1), icc_profile(curve, primaries))
    values = np.linspace(0, 1, 256, dtype=np.float32)
    light = curve(values) if callable(curve) else values ** (round(curve * 256) / 256)
    fitted = image._metadata.encoding.decode(values)
    assert fitted.dtype == np.float32
    assert difference(srgb_values(fitted), srgb_values(light)) < 1 / 255
    assert image.linear == (curve == 1.0)


def test_luminance_follows_the_primaries(tmp_path):
    luminance = tagged(tmp_path, COLOURS, P3)._metadata.encoding.luminance
    assert luminance == pytest.approx((0.2290, 0.6917, 0.0793), abs=2e-4)


def test_srgb_by_any_profile_needs_no_table(tmp_path):
    profile = icc_profile(srgb_light, SRGB_PRIMARIES)
    image = tagged(tmp_path, COLOURS, profile)
    assert image._metadata.encoding == SRGB
    assert display_table(image, None) is None
    assert display_table(culens.Image(COLOURS, linear=True), profile) is None
    assert display_table(tagged(tmp_path, COLOURS, P3), P3) is None


def test_the_table_converts_to_srgb(tmp_path):
    table = display_table(tagged(tmp_path, COLOURS, P3), None)
    assert table.dtype == np.float32
    shown, expected = on_screen(table, COLOURS / 255) / 255, p3_as_srgb(COLOURS / 255)
    assert np.percentile(np.abs(shown - expected), 99) < 1 / 255
    # At the gamut's edge a channel near 0 is off by more levels, which hold almost no light.
    assert difference(srgb_light(shown), srgb_light(expected)) < 1 - srgb_light(254 / 255)


def test_the_table_converts_to_the_monitor():
    table = display_table(culens.Image(COLOURS), P3)
    to_p3 = np.linalg.inv(in_srgb_primaries(np.eye(3)))
    expected = 255 * srgb_values(srgb_light(COLOURS / 255) @ to_p3)
    assert difference(on_screen(table, COLOURS / 255), expected) < 1
    with pytest.raises(culens.CulensError, match="monitor profile"):
        display_table(culens.Image(COLOURS), b"not a profile")


@needs_codecs
@pytest.mark.parametrize("suffix", ["png", "bmp"])
def test_export_converts_on_request_or_where_it_must(tmp_path, suffix):
    pixels = noise(4)
    losses = culens.write(
        tmp_path / f"a.{suffix}", tagged(tmp_path, pixels, P3), srgb=suffix == "png"
    )
    assert any("converted to sRGB" in loss for loss in losses) == (suffix != "png")
    result = culens.read(tmp_path / f"a.{suffix}").pixels
    assert difference(result[..., :3], 255 * p3_as_srgb(pixels[..., :3] / 255)) < 0.7
    assert np.array_equal(result[..., 3], pixels[..., 3])


@needs_codecs
def test_jpeg_xl_keeps_display_p3_and_converts_what_it_cannot_name(tmp_path):
    skip_unless_writable("jxl")
    assert culens.write(tmp_path / "a.jxl", tagged(tmp_path, COLOURS, P3)) == ()
    result = culens.read(tmp_path / "a.jxl")
    assert np.array_equal(result.pixels, COLOURS)
    culens.write(tmp_path / "srgb.png", result, srgb=True)
    expected = 255 * p3_as_srgb(COLOURS / 255)
    assert difference(culens.read(tmp_path / "srgb.png").pixels, expected) < 1

    other = tagged(tmp_path, COLOURS, icc_profile(1.75, P3_PRIMARIES))
    (loss,) = culens.write(tmp_path / "b.jxl", other)
    assert "converted to sRGB" in loss
    expected = 255 * srgb_values(in_srgb_primaries((COLOURS / 255) ** 1.75))
    assert difference(culens.read(tmp_path / "b.jxl").pixels, expected) < 1


@needs_codecs
def test_hdr_jpeg_xl_in_p3_has_a_d65_white_and_keeps_it(tmp_path):
    import imagecodecs

    skip_unless_writable("jxl")
    stored = imagecodecs.jpegxl_encode(COLOURS, lossless=True, primaries="P3", transfer="PQ")
    (tmp_path / "a.jxl").write_bytes(stored)
    image = culens.read(tmp_path / "a.jxl")
    assert image._metadata.encoding.luminance == pytest.approx((0.229, 0.692, 0.079), abs=2e-3)
    assert culens.write(tmp_path / "b.jxl", image) == ()
    assert np.array_equal(culens.read(tmp_path / "b.jxl").pixels, image.pixels)


@needs_codecs
def test_a_grey_profile_still_applies_after_a_filter_added_colour(tmp_path):
    grey = tagged(tmp_path, noise(1), icc_profile(1.75))
    coloured = culens.Image(COLOURS, _metadata=grey._metadata)
    expected = 255 * srgb_values((COLOURS / 255) ** 1.75)
    assert difference(on_screen(display_table(coloured, None), COLOURS / 255), expected) < 1
    culens.write(tmp_path / "a.png", coloured)
    result = culens.read(tmp_path / "a.png")
    assert result._metadata.profile is None
    assert difference(result.pixels, expected) < 0.7


def test_linear_light_is_encoded_for_integer_formats(tmp_path):
    light = noise(3, np.float32) * 2
    losses = culens.write(tmp_path / "a.png", culens.Image(light, linear=True), depth=8)
    assert ["clipped" in loss for loss in losses] == [True]
    assert difference(culens.read(tmp_path / "a.png").pixels, 255 * srgb_values(light)) < 0.51


@needs_codecs
def test_a_linear_profile_is_kept_shown_and_exported_alike(tmp_path):
    light = noise(3, np.uint16)
    image = tagged(tmp_path, light, profile := icc_profile(1.0, P3_PRIMARIES))
    expected = 255 * srgb_values(in_srgb_primaries(light / 65535))
    shown = on_screen(display_table(image, None), srgb_values(light / 65535))
    assert np.abs(shown - expected).mean() < 0.3

    culens.write(tmp_path / "same.png", image)
    same = culens.read(tmp_path / "same.png")
    assert np.array_equal(same.pixels, light)
    assert same._metadata.profile == profile

    culens.write(tmp_path / "eight.png", image, depth=8)
    eight = culens.read(tmp_path / "eight.png")
    assert difference(eight.pixels, 255 * srgb_values(light / 65535)) < 0.51
    assert eight._metadata.encoding.luminance[0] == pytest.approx(0.2290, abs=2e-4)

    culens.write(tmp_path / "srgb.png", image, depth=8, srgb=True)
    assert difference(culens.read(tmp_path / "srgb.png").pixels, expected) < 0.7


@needs("OpenEXR", "imagecodecs")
def test_exr_gets_linear_light_in_srgb_primaries_unclipped(tmp_path):
    culens.write(tmp_path / "a.exr", tagged(tmp_path, COLOURS, P3))
    expected = in_srgb_primaries(srgb_light(COLOURS / 255))
    assert expected.min() < -0.1
    assert difference(culens.read(tmp_path / "a.exr").pixels, expected) < 1e-3


@needs_codecs
def test_a_camera_may_name_adobe_rgb_in_exif_alone(tmp_path):
    tags = camera_exif()
    tags[IFD.Exif] |= {Base.ColorSpace: 65535, IFD.Interop: {1: "R03"}}
    image = culens.read(save(tmp_path / "a.jpg", COLOURS, exif=tags))
    assert image._metadata.encoding.luminance == pytest.approx((0.2974, 0.6273, 0.0753), abs=1e-3)
    for name, srgb in (("kept.tif", False), ("srgb.jpg", True), ("srgb.tif", True)):
        culens.write(tmp_path / name, image, srgb=srgb)
        assert (culens.read(tmp_path / name)._metadata.encoding == SRGB) == srgb
