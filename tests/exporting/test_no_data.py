"""Files keep their missing values and their data channels."""

import numpy as np
import OpenEXR
import pytest
import tifffile

import culens
from culens.render.thumbnails import file_thumbnail
from tests.files.pictures import noise

NO_DATA = 42113


def survey(path, dtype, no_data, level=100):
    heights = np.full((24, 32), level, dtype)
    heights[:, :13] = float(no_data)
    tifffile.imwrite(path, heights, extratags=[(NO_DATA, "s", 0, no_data)])
    return path


def written(path):
    with tifffile.TiffFile(path) as tiff:
        return tiff.asarray(), float(tiff.pages[0].tags.valueof(NO_DATA))


@pytest.mark.parametrize(
    ("dtype", "no_data"), [("f4", "-9999"), ("f8", "-1.5"), ("i2", "-32768"), ("u1", "255")]
)
@pytest.mark.parametrize("options", [{}, {"strip": True}])
def test_a_declared_value_is_not_averaged_in(tmp_path, dtype, no_data, options):
    source = survey(tmp_path / "a.tif", dtype, no_data)
    culens.export(source, tmp_path / "b.tif", "box_blur", long_edge=16, engine="cpu", **options)
    pixels, declared = written(tmp_path / "b.tif")
    assert (pixels.dtype, declared) == (dtype, float(no_data))
    assert (pixels[:, :6] == declared).all()
    assert np.abs(pixels[:, 7:] - 100.0).max() < 1e-3


@pytest.mark.parametrize("steps", [(), ("median",)])
@pytest.mark.parametrize("depth", [8, 32])
def test_another_type_declares_a_value_of_its_own(tmp_path, steps, depth):
    source = survey(tmp_path / "a.tif", "u2", "65535", 30000)
    culens.export(source, tmp_path / "b.tif", *steps, depth=depth, engine="cpu")
    pixels, declared = written(tmp_path / "b.tif")
    is_missing = np.isnan(pixels) if depth == 32 else pixels == declared
    assert np.array_equal(is_missing, tifffile.imread(source) == 65535)


def test_a_mask_is_written_as_missing_values(tmp_path):
    counts = np.ma.masked_equal(np.array([[0, 7, 9]], np.uint16), 7)
    culens.write(tmp_path / "a.tif", counts)
    pixels, declared = written(tmp_path / "a.tif")
    assert (pixels.tolist(), declared) == ([[0, 65535, 9]], 65535)


def test_a_declared_value_counts_in_no_range_or_thumbnail(tmp_path):
    heights = np.tile(np.float32([-500, -500, -500, 200, 300, 300, 300, 300]), (8, 1))
    tifffile.imwrite(path := tmp_path / "a.tif", heights, extratags=[(NO_DATA, "s", 0, "-500")])
    assert culens.read(path)._metadata.display_range == (200, 300)
    heights[:, 1:] = np.float32([0.8] * 7)
    tifffile.imwrite(path, heights, extratags=[(NO_DATA, "s", 0, "-500")])
    assert (file_thumbnail(path, 3) == 204).all()


def test_pictures_are_compared_where_both_are_valid(tmp_path):
    first, second = (survey(tmp_path / f"{n}.tif", "u1", "0", n) for n in (100, 151))
    found = culens.compare(first, second, engine="cpu")
    assert (found.mae, found.max) == pytest.approx((0.2, 0.2))
    whole = culens.compare(*(np.full((24, 32), n, "u1") for n in (100, 151)), engine="cpu")
    assert (found.ssim, found.flip) == pytest.approx((whole.ssim, whole.flip), abs=1e-3)
    assert np.isnan(culens.compare(first, np.full((24, 32), 100, "u1"), engine="cpu").mae)


def test_a_data_channel_counts_in_a_comparison():
    pixels = noise(4, np.float32)
    other = pixels + np.float32([0, 0, 0, 0.5])
    found = culens.compare(*(culens.Image(each, alpha=False) for each in (pixels, other)))
    assert (found.mae, found.max) == pytest.approx((0.125, 0.5))


@pytest.mark.parametrize(("name", "channels"), [("a.tif", 4), ("a.exr", 4), ("a.exr", 2)])
def test_a_data_channel_comes_back_as_data(tmp_path, name, channels):
    pixels = noise(channels, np.float32)
    culens.write(tmp_path / name, culens.Image(pixels, alpha=False))
    culens.export(tmp_path / name, again := tmp_path / f"b{name}", "flip", engine="cpu")
    image = culens.read(again)
    assert not image.alpha
    assert np.array_equal(image.pixels, pixels[:, ::-1])


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_other_formats_leave_a_data_channel_out(tmp_path, name):
    pixels = np.full((8, 8, 4), [90, 90, 90, 0], np.uint8)
    (loss,) = culens.write(tmp_path / name, culens.Image(pixels, alpha=False))
    assert "last channel" in loss
    assert np.array_equal(culens.read(tmp_path / name).pixels, pixels[..., :3])


def test_a_last_channel_that_strays_is_never_alpha(tmp_path):
    pixels = noise(4, np.float32) * np.float32([1, 1, 1, 1.2])
    np.save(tmp_path / "a.npy", pixels)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=["assocalpha"])
    OpenEXR.File({"type": OpenEXR.scanlineimage}, {"RGBA": pixels}).write(str(tmp_path / "a.exr"))
    for path in tmp_path.iterdir():
        image = culens.read(path)
        assert not image.alpha
        assert np.array_equal(image.pixels, pixels)


def test_a_resized_matte_is_still_alpha(tmp_path):
    pixels = np.zeros((32, 32, 4), np.float32)
    pixels[8:24, 8:24] = 1
    culens.write(tmp_path / "a.exr", culens.apply(pixels, "resize:scale=2", engine="cpu"))
    image = culens.read(tmp_path / "a.exr")
    assert image.pixels[..., 3].max() > 1.05
    assert image.alpha
