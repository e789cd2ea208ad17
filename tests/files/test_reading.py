import subprocess
import sys

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile

import culens
from culens.files.folders import images_in
from tests.files.pictures import (
    P3,
    camera_exif,
    difference,
    gradient,
    needs,
    needs_codecs,
    noise,
    save,
)
from tests.support.platforms import needs_posix


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif", "tif"])
def test_images_come_upright(tmp_path, suffix, orientation):
    path = save(tmp_path / f"a.{suffix}", noise(), exif=camera_exif(orientation).tobytes())
    with path.open("rb") as file:
        expected = np.asarray(PIL.ImageOps.exif_transpose(PIL.Image.open(file)))
    pixels = culens.read(path).pixels
    assert np.array_equal(pixels, expected)
    assert pixels.flags.c_contiguous
    assert pixels.flags.writeable


@pytest.mark.parametrize("size", [(1, 1), (1, 5), (5, 1)])
@pytest.mark.parametrize("channels", [1, 3])
def test_thin_images_turn(tmp_path, size, channels):
    pixels = noise(channels, size=size)
    path = save(tmp_path / "a.png", pixels, exif=camera_exif(6))
    assert np.array_equal(culens.read(path).pixels, np.rot90(pixels, -1))


@pytest.mark.parametrize(
    "name",
    [
        "a.jpg",
        "a",
        "été 100% 写真.PNG",
        pytest.param("été 100% <b>写真.PNG", marks=needs_posix),
        "imageio:x.png",
        "a.zip",
    ],
)
def test_the_content_decides_and_any_name_works(tmp_path, name):
    image = culens.read(str(save(tmp_path / name, noise(), format="PNG")))
    assert np.array_equal(image.pixels, noise())
    assert image._metadata.file_format == "PNG"


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp", "tga", "pnm", "jp2"])
@pytest.mark.parametrize("channels", [1, 3])
def test_lossless_formats_keep_grey_and_colour(tmp_path, suffix, channels):
    path = save(tmp_path / f"a.{suffix}", noise(channels))
    assert np.array_equal(culens.read(path).pixels, noise(channels))


@pytest.mark.parametrize(
    ("suffix", "seconds"), [("gif", 0.07), ("png", 0.07), ("webp", 0.07), ("tif", None)]
)
def test_frames_can_be_stepped_through(tmp_path, suffix, seconds):
    first, *others = (PIL.Image.new("RGB", (9, 7), (red, 0, 255)) for red in (0, 100, 200))
    path = tmp_path / f"a.{suffix}"
    first.save(path, save_all=True, append_images=others, duration=[40, 70, 90], lossless=True)
    image = culens.read(path, frame=1)
    assert image.pixels[0, 0, :3].tolist() == [100, 0, 255]
    metadata = image._metadata
    assert (metadata.frame, metadata.frame_count, metadata.frame_seconds) == (1, 3, seconds)
    for frame in (-1, 3):
        with pytest.raises(culens.CulensError, match="numbered 0 to 2"):
            culens.read(path, frame=frame)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_damaged_metadata_does_not_keep_a_picture_from_opening(tmp_path, suffix):
    clean = save(tmp_path / f"clean.{suffix}", gradient())
    metadata = {"exif": b"Exif\0\0rubbish here", "icc_profile": P3[:150], "dpi": (300, 300)}
    image = culens.read(save(tmp_path / f"a.{suffix}", gradient(), **metadata))
    assert "colour profile is damaged" in image._metadata.warning
    assert np.array_equal(image.pixels, culens.read(clean).pixels)
    assert image._metadata.profile is None
    assert culens.write(tmp_path / "b.png", image) == ("The EXIF data is damaged and is left out.",)


def test_a_jpeg_without_its_end_marker_is_whole(tmp_path):
    path = save(tmp_path / "a.jpg", gradient())
    whole = culens.read(path).pixels
    path.write_bytes(path.read_bytes()[:-2] + bytes(64))
    assert np.array_equal(culens.read(path).pixels, whole)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("white", [4095, 65535])
@pytest.mark.parametrize("as_text", [False, True])
def test_deep_pnm_fills_the_range(tmp_path, channels, white, as_text):
    stored = noise(channels, np.uint16) % np.uint32(white + 1)
    body = (
        " ".join(map(str, stored.flat)).encode() + b"\n"
        if as_text
        else stored.astype(">u2").tobytes()
    )
    kind = (2 if as_text else 5) + (channels == 3)
    (path := tmp_path / "a.pnm").write_bytes(b"P%d\n# note\n17 13\n%d\n" % (kind, white) + body)
    assert difference(culens.read(path).pixels, stored * (65535 / white)) <= 0.51


@needs_codecs
def test_a_tiff_that_declares_12_bits_fills_the_range(tmp_path):
    import imagecodecs

    stored = np.tile(np.array([0, 4095], np.uint16), (8, 4))
    strip = imagecodecs.jpeg8_encode(stored, lossless=True, bitspersample=12)
    tifffile.imwrite(
        tmp_path / "a.tif",
        iter([strip]),
        shape=stored.shape,
        dtype=stored.dtype,
        compression="jpeg",
        bitspersample=12,
    )
    assert np.array_equal(culens.read(tmp_path / "a.tif").pixels, (stored > 0) * 65535)


@pytest.mark.parametrize(
    ("stored", "settings", "expected"),
    [
        ([0], {"photometric": "miniswhite"}, 255),
        ([50, 0, 100, 100], {"photometric": "rgb", "extrasamples": [1]}, [128, 0, 255, 100]),
        ([50, 0, 100, 100], {"photometric": "rgb", "extrasamples": [0]}, [50, 0, 100, 100]),
        ([255, 0, 0, 0], {"photometric": "separated"}, [0, 255, 255]),
        ([76, 85, 255], {"photometric": "ycbcr", "subsampling": (1, 1)}, [254, 0, 0]),
        pytest.param([255, 0, 0], {"photometric": "cielab"}, [255] * 3, marks=needs_codecs),
    ],
)
def test_tiff_colour_models(tmp_path, stored, settings, expected):
    tifffile.imwrite(tmp_path / "a.tif", np.tile(np.uint8(stored), (6, 5, 1)).squeeze(), **settings)
    assert culens.read(tmp_path / "a.tif").pixels[0, 0].tolist() == expected


def test_the_channels_of_a_microscope_tiff_are_frames(tmp_path):
    stack = noise(1, np.uint16, (5, 6, 7))
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="minisblack", planarconfig="separate")
    image = culens.read(tmp_path / "a.tif", frame=4)
    assert np.array_equal(image.pixels, stack[4])
    assert image._metadata.frame_count == 5


@pytest.mark.parametrize(
    ("shape", "frames", "expected"),
    [
        ((6, 7), 1, (6, 7)),
        ((6, 7, 4), 1, (6, 7, 4)),
        ((3, 6, 7), 1, (6, 7, 3)),
        ((9, 6, 7), 9, (6, 7)),
        ((2, 6, 7, 3), 2, (6, 7, 3)),
    ],
)
def test_npy_layouts(tmp_path, shape, frames, expected):
    np.save(tmp_path / "a.npy", np.zeros(shape, ">i2"))
    image = culens.read(tmp_path / "a.npy")
    assert (image.pixels.shape, image._metadata.frame_count) == (expected, frames)
    assert image.pixels.dtype == np.int16


def _ramp(low, high, dtype):
    return np.linspace(low, high, 10_000).reshape(100, 100).astype(dtype)


def _with_corner(pixels, value):
    pixels[50, 0] = value
    return pixels


@pytest.mark.parametrize(
    ("pixels", "expected"),
    [
        (_ramp(0, 4095, "u2"), (0, 4095 / 65535)),
        (_with_corner(_ramp(0, 4095, "u2"), 65535), (0, 4095 / 65535)),
        (_ramp(-1000, 3000, "i2"), (31768 / 65535, 35768 / 65535)),
        (_ramp(-5, 4000, "f4"), (-5, 4000)),
        (_with_corner(_ramp(0, 1e-6, "f8"), np.nan), (0, 1e-6)),
        (_ramp(0, 65535, "u2"), None),
        (_ramp(0, 20, "u1"), None),
        (_ramp(-0.05, 1.15, "f4"), None),
        (np.full((4, 4), np.nan, "f4"), None),
    ],
)
def test_measurements_keep_their_values_and_open_visible(tmp_path, pixels, expected):
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    image = culens.read(tmp_path / "a.tif")
    assert image.value_range is None
    shown = image._metadata.display_range
    assert shown == (expected and pytest.approx(expected, abs=0.002 * np.ptp(expected)))
    assert culens.write(tmp_path / "b.tif", image) == ()
    assert tifffile.imread(tmp_path / "b.tif").tobytes() == pixels.tobytes()


@needs_codecs
@pytest.mark.parametrize(
    ("order", "turned"),
    [(b"-Y 2 +X 3", lambda a: a), (b"+Y 2 +X 3", np.flipud), (b"+X 2 +Y 3", np.rot90)],
)
def test_radiance_is_linear_and_upright(tmp_path, order, turned):
    stored = np.dstack([noise(size=(2, 3)) | 128, np.full((2, 3), 130, np.uint8)])
    header = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n" + order + b"\n"
    (path := tmp_path / "a.hdr").write_bytes(header + stored.tobytes())
    image = culens.read(path)
    assert image.linear
    assert difference(image.pixels, turned(stored[..., :3] / 64)) < 0.01


@needs("OpenEXR")
def test_a_layered_exr_shows_its_main_layer(tmp_path):
    import OpenEXR

    values = {"AO.R": 0, "AO.G": 0, "AO.B": 0, "Depth.Z": 9}
    values |= {"Combined.R": 1, "Combined.G": 2, "Combined.B": 3, "Combined.A": 0.5}
    channels = {f"View.{name}": np.full((3, 4), value, "f2") for name, value in values.items()}
    OpenEXR.File({}, channels).write(str(tmp_path / "a.exr"))
    assert culens.read(tmp_path / "a.exr").pixels[0, 0].tolist() == [2, 4, 6, 0.5]


@needs_codecs
@pytest.mark.parametrize(("transfer", "white"), [(16, 0.58069), (18, 0.75)])
def test_pq_and_hlg_become_linear_light(tmp_path, transfer, white):
    stored = np.rint(np.array([[0, white, 1]]) * 65535).astype(np.uint16)
    chunks = PIL.PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([9, transfer, 0, 1]))
    image = culens.read(save(tmp_path / "a.png", stored, pnginfo=chunks))
    assert image.linear
    assert image.pixels.dtype == np.float32
    assert image.pixels[0, :2] == pytest.approx([0, 1], abs=1e-3)
    assert image.pixels[0, 2] > 3


@needs("pillow_heif")
def test_heic(tmp_path):
    import pillow_heif

    pillow_heif.from_pillow(PIL.Image.fromarray(gradient())).save(tmp_path / "a.heic", quality=95)
    assert difference(culens.read(tmp_path / "a.heic").pixels, gradient()) < 8


def test_a_folder_lists_its_images_in_natural_order(tmp_path):
    names = ["a.png", "a2.JPG", "A10.tif", "b².webp"]
    for name in [*names, "._a.png", "notes.txt"]:
        (tmp_path / name).touch()
    (tmp_path / "inner.png").mkdir()
    assert [path.name for path in images_in(tmp_path)] == names


def test_a_jpeg_needs_no_large_library(tmp_path):
    source = save(tmp_path / "a.jpg", gradient(), exif=camera_exif(6), icc_profile=P3)
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["imagecodecs", "OpenEXR", "pillow_heif", "rawpy"]))
import culens
from culens.files.codecs.jpeg_xl_headers import codestream_of
assert not {{"PIL", "imageio", "tifffile"}} & set(sys.modules)
from culens.files.profiles import display_table
culens.write(path := {str(source)!r} + ".jpg", culens.read({str(source)!r}))
image = culens.read(path)
assert image._metadata.exif and display_table(image) is not None
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("shape", "axes", "pick"),
    [
        ((20, 30, 8), (("C", 8),), np.s_[..., 5]),
        ((130, 140, 31), (("C", 31),), np.s_[..., 5]),
        ((2, 20, 30, 5), (("T", 2), ("C", 5)), np.s_[1, ..., 0]),
        ((8, 20, 30), (), 5),
        ((100, 64, 48), (), 5),
    ],
)
def test_an_array_has_channels_to_choose_from_or_is_a_stack(tmp_path, shape, axes, pick):
    np.save(tmp_path / "a.npy", array := noise(1, size=shape))
    image = culens.read(tmp_path / "a.npy", frame=5)
    assert image._metadata.axes == axes
    assert np.array_equal(image.pixels, array[pick])


def test_a_jpeg_xl_with_a_black_plate_is_refused_by_name(tmp_path):
    # The header's fields, each with its lowest bit first: 8 by 8, 8 bits, one channel of kind 4.
    bits = "1 00000 100  0 0 0 00 1 10  0 01 0100".replace(" ", "")
    (tmp_path / "a.jxl").write_bytes(b"\xff\x0a" + int(bits[::-1], 2).to_bytes(16, "little"))
    with pytest.raises(culens.CulensError, match="CMYK JPEG XL"):
        culens.read(tmp_path / "a.jxl")
