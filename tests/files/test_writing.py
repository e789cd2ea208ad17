import errno
import os
import sys

import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL.ExifTags import GPS, IFD, Base

import culens
from culens.files.formats import FORMATS, format_for
from culens.files.losses import foreseen_losses
from culens.files.metadata import exif
from culens.files.metadata.record import FileMetadata
from culens.files.options import ExportOptions
from culens.model.errors import FileError, UsageError
from culens.model.image import Metadata
from tests.files.pictures import (
    P3,
    camera_exif,
    difference,
    exported,
    gradient,
    needs,
    needs_codecs,
    noise,
    save,
    skip_unless_writable,
)
from tests.support.platforms import needs_posix


def with_codecs(*values):
    return pytest.param(*values, marks=needs_codecs)


@pytest.fixture
def photo(tmp_path):
    metadata = {"exif": camera_exif(6), "icc_profile": P3, "dpi": (300, 150)}
    return culens.read(save(tmp_path / "photo.jpg", gradient(), **metadata))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [
        ("png", "u1"),
        with_codecs("png", "u2"),
        *(("tif", dtype) for dtype in ("u1", "u2", "i2", "u4", "i8", "f2", "f4", "f8")),
        *(with_codecs("jxl", dtype) for dtype in ("u1", "u2", "f4")),
    ],
)
def test_lossless_formats_are_bit_identical(tmp_path, suffix, dtype, channels):
    skip_unless_writable(suffix)
    for size in [(13, 17), (1, 1), (3, 4), (4, 1)]:
        pixels, path = noise(channels, dtype, size), tmp_path / f"{size}.{suffix}"
        assert culens.write(path, pixels) == ()
        image = culens.read(path)
        assert (image.pixels.dtype, image.linear) == (pixels.dtype, False)
        assert np.array_equal(image.pixels, pixels)


@pytest.mark.parametrize(
    ("suffix", "channels"),
    [("webp", 3), ("webp", 4), ("bmp", 1), ("bmp", 3), ("bmp", 4)],
)
def test_webp_at_100_and_bmp_are_bit_identical(tmp_path, suffix, channels):
    pixels = noise(channels)
    pixels[0, ..., -1] = 0
    assert culens.write(tmp_path / f"a.{suffix}", pixels, quality=100) == ()
    assert np.array_equal(culens.read(tmp_path / f"a.{suffix}").pixels, pixels)


@needs_codecs
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("suffix", ["exr", "tif", "jxl"])
def test_linear_light_keeps_values_above_one(tmp_path, suffix, channels):
    skip_unless_writable(suffix)
    light = noise(channels, np.float32) * 50
    if channels in (2, 4):
        light[..., -1] = 0.25
    assert culens.write(tmp_path / f"a.{suffix}", culens.Image(light, linear=True)) == ()
    image = culens.read(tmp_path / f"a.{suffix}")
    assert image.linear
    assert np.array_equal(image.pixels, light)


@needs("OpenEXR", "imagecodecs")
def test_an_exr_comes_through_with_its_primaries_and_its_emitted_light(tmp_path):
    import OpenEXR

    stored = noise(4, np.float16)
    stored[0, :, 3] = 0
    aces = (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, 0.32168, 0.33767)
    OpenEXR.File({"chromaticities": aces}, {"RGBA": stored}).write(str(tmp_path / "a.exr"))
    culens.write(tmp_path / "b.exr", culens.read(tmp_path / "a.exr"))
    written = OpenEXR.File(str(tmp_path / "b.exr"))
    assert written.header()["chromaticities"] == pytest.approx(aces)
    assert np.array_equal(written.channels()["RGBA"].pixels, stored)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(
    ("suffix", "depth"),
    [("jpg", 8), ("webp", 8), ("avif", 8), with_codecs("avif", 16), with_codecs("jxl", 8)],
)
def test_lossy_formats_follow_the_quality(tmp_path, suffix, depth, channels):
    skip_unless_writable(suffix)
    if (suffix, depth, channels) == ("avif", 16, 1) and sys.version_info < (3, 12):
        pytest.skip("its imagecodecs writes deep grey AVIF without loss")
    if (suffix, channels) in (("jpg", 4), ("webp", 1)):
        channels = 3
    pixels = gradient(channels) + noise(channels, size=(48, 64)) // 64
    low, high = (tmp_path / f"{name}.{suffix}" for name in ("low", "high"))
    culens.write(low, pixels, quality=30, depth=depth)
    culens.write(high, pixels, quality=97, depth=depth)
    assert low.stat().st_size < high.stat().st_size
    result = culens.read(high).pixels
    assert (result.shape, 8 * result.itemsize) == (pixels.shape, depth)
    assert np.abs(result / (1 if depth == 8 else 257) - pixels).mean() < 2


@pytest.mark.parametrize(
    ("suffix", "depth"),
    [
        ("jpg", 8),
        ("png", 8),
        with_codecs("png", 16),
        ("tif", 8),
        ("tif", 16),
        ("webp", 8),
        ("avif", 8),
    ],
)
def test_metadata_is_kept_with_the_orientation_reset(tmp_path, photo, suffix, depth):
    path = tmp_path / f"a.{suffix}"
    assert culens.write(path, photo, depth=depth) == ()
    with PIL.Image.open(path) as written:
        tags = written.getexif()
        assert written.size == (48, 64)
        assert written.info["icc_profile"] == P3
        assert (tags[Base.Make], tags.get(Base.Orientation, 1)) == ("Pinhole", 1)
        assert tags.get_ifd(IFD.Exif)[Base.ISOSpeedRatings] == 400
        assert tags.get_ifd(IFD.Exif)[Base.ExifImageWidth] == 48
        assert tags.get_ifd(IFD.GPSInfo)[GPS.GPSLatitudeRef] == "N"
    metadata = culens.read(path)._metadata
    assert metadata.profile == P3
    assert exif.parse(metadata.exif).get_ifd(IFD.Exif)[Base.ISOSpeedRatings] == 400
    assert metadata.resolution == pytest.approx((150, 300), abs=0.02)


@needs_codecs
def test_jpeg_xl_keeps_exif(tmp_path, photo):
    skip_unless_writable("jxl")
    culens.write(tmp_path / "a.jxl", photo)
    assert exif.parse(culens.read(tmp_path / "a.jxl")._metadata.exif)[Base.Make] == "Pinhole"


def test_big_tiff_keeps_exif(tmp_path, photo, monkeypatch):
    monkeypatch.setattr("culens.files.codecs.tiff._MOST_CLASSIC_BYTES", 0)
    culens.write(tmp_path / "a.tif", photo)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert tiff.is_bigtiff
        assert tiff.pages.first.tags["ExifTag"].value["ISOSpeedRatings"] == 400
    assert exif.parse(culens.read(tmp_path / "a.tif")._metadata.exif)[Base.Make] == "Pinhole"


@pytest.mark.parametrize("suffix", ["jpg", "tif", "avif"])
def test_accents_in_exif_survive(tmp_path, suffix):
    tags, name = PIL.Image.Exif(), "© Zoë 写真".encode()
    tags[Base.Copyright] = name
    image = culens.read(save(tmp_path / "a.jpg", gradient(), exif=tags))
    culens.write(tmp_path / f"b.{suffix}", image)
    culens.write(tmp_path / "c.jpg", culens.read(tmp_path / f"b.{suffix}"))
    assert name in (tmp_path / "c.jpg").read_bytes()


def test_exif_too_large_for_jpeg_loses_only_the_makers_notes(tmp_path):
    tags = camera_exif()
    tags[IFD.Exif][Base.MakerNote] = bytes(70_000)
    (loss,) = exported(save(tmp_path / "a.png", gradient(), exif=tags), "a.jpg")[1]
    assert "maker's notes are too large" in loss
    assert b"Pinhole" in (tmp_path / "a.jpg").read_bytes()


@needs_codecs
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
def test_strip_drops_the_metadata(tmp_path, photo, suffix):
    (loss,) = culens.write(tmp_path / f"a.{suffix}", photo, strip=True)
    assert "converted to sRGB" in loss
    metadata = culens.read(tmp_path / f"a.{suffix}")._metadata
    assert (metadata.exif, metadata.profile, metadata.resolution) == (None, None, None)


@pytest.mark.parametrize(
    ("name", "image", "words"),
    [
        ("a.jpg", noise(4), ["no alpha"]),
        ("a.jpg", noise(4) | np.uint8([0, 0, 0, 255]), []),
        ("a.jpg", noise(3, np.uint16), ["from 16 bits to 8 bits"]),
        ("a.png", noise(1, np.float32) * 3, ["from 32-bit float to 16 bits", "clipped"]),
        ("a.png", noise(1, np.int16), ["Signed"]),
        ("a.png", noise(1) > 127, []),
        ("a.png", culens.Image(noise(), _metadata=Metadata(frame=1, frame_count=3)), ["2 of 3"]),
        (
            "a.bmp",
            culens.Image(noise(), _metadata=FileMetadata(exif=camera_exif().tobytes())),
            ["EXIF"],
        ),
    ],
)
def test_what_is_lost_is_said(tmp_path, name, image, words):
    losses = culens.write(tmp_path / name, image)
    assert len(losses) == len(words)
    assert all(word in loss for word, loss in zip(words, losses, strict=True))


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.bmp", "a.tif"])
@needs_codecs
def test_losses_are_foreseen(tmp_path, name):
    metadata = FileMetadata(exif=camera_exif().tobytes(), frame_count=2)
    pixels = noise(4, np.float32) * np.float32([3, 3, 3, 1])
    image = culens.Image(pixels, linear=True, _metadata=metadata)
    foreseen = foreseen_losses(image, format_for(tmp_path / name), ExportOptions())
    assert foreseen == culens.write(tmp_path / name, image) != ()


def test_alpha_is_flattened_over_white(tmp_path):
    culens.write(tmp_path / "a.jpg", np.tile(np.uint8([0, 51]), (8, 8, 1)))
    assert difference(culens.read(tmp_path / "a.jpg").pixels, np.full((8, 8), 204)) <= 1


def test_a_value_range_names_black_and_white_but_not_alpha(tmp_path):
    pixels = np.uint16([[[100, 65535], [1100, 0], [300, 13107]]])
    culens.write(tmp_path / "a.png", culens.Image(pixels, value_range=(100, 1100)), depth=8)
    assert culens.read(tmp_path / "a.png").pixels.tolist() == [[[0, 255], [255, 0], [51, 51]]]


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg"])
def test_arrays_in_any_memory_layout(tmp_path, suffix):
    view = gradient(3, ">u2")[::-1, ::2, ::-1]
    culens.write(tmp_path / f"a.{suffix}", view, depth=8, quality=100)
    assert difference(culens.read(tmp_path / f"a.{suffix}").pixels, view / 257) < 4


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("a.tga", {}, "choose from png"),
        ("a.png", {"format": "jpg"}, "contradicts"),
        ("a.jpg", {"depth": 16}, "depth 8, not 16"),
        ("a.png", {"depth": 12}, "8, 16 or 32"),
        ("a.jpg", {"quality": 0.9}, "1 to 100"),
    ],
)
def test_wrong_calls(tmp_path, name, settings, words):
    with pytest.raises(UsageError, match=words):
        culens.write(tmp_path / name, noise(), **settings)
    assert not list(tmp_path.iterdir())


def test_a_side_too_long_for_the_format(tmp_path):
    with pytest.raises(FileError, match="at most 16,383 pixels a side"):
        culens.write(tmp_path / "a.webp", noise(size=(1, 16_384)))


@needs_posix
def test_replacing_needs_a_yes_and_keeps_links_and_permissions(tmp_path):
    (target := tmp_path / "a.png").write_text("old")
    target.chmod(0o600)
    (link := tmp_path / "link.png").symlink_to(target)
    with pytest.raises(FileError, match="--overwrite"):
        culens.write(link, noise())
    assert target.read_text() == "old"
    culens.write(link, noise(), overwrite=True)
    assert link.is_symlink()
    assert np.array_equal(culens.read(target).pixels, noise())
    assert target.stat().st_mode & 0o777 == 0o600


def test_targets_that_cannot_be_written(tmp_path):
    (tmp_path / "locked.png").touch(0o444)
    (tmp_path / "folder.png").mkdir()
    reasons = {"locked.png": "read-only", "folder.png": "a folder", "no/a.png": "does not exist"}
    for name, reason in reasons.items():
        with pytest.raises(FileError, match=reason):
            culens.write(tmp_path / name, noise(), overwrite=True)


@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), FileError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, fault, raised):
    def fail(descriptor):
        raise fault

    (target := tmp_path / "a.png").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised) as caught:
        culens.write(target, noise(), overwrite=True)
    assert str(caught.value) in ("", f"cannot write {target}: No space left on device")
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "old"


@pytest.mark.parametrize("suffix", [each.suffixes[0] for each in FORMATS])
def test_no_encoder_hides_a_failing_disk(tmp_path, suffix, monkeypatch):
    # Python would cache an encoder that it imports under the limit, and cut that file short.
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    resource = pytest.importorskip("resource")
    skip_unless_writable(suffix[1:])
    pixels = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(FileError, match="File too large"):
            culens.write(tmp_path / f"a{suffix}", pixels)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())
