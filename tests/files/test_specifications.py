"""Ordinary files that the decoders alone refuse or get wrong, and damaged ones that still open."""

import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import PIL.Image
import pytest
import tifffile

import culens
from culens.files.folders import images_in
from culens.model.errors import FileError
from tests.files.pictures import (
    P3,
    camera_exif,
    difference,
    frames_of,
    gradient,
    icc_profile,
    moving_frames,
    needs_codecs,
    noise,
    p3_as_srgb,
    png_chunk,
    save,
    save_frames,
    skip_unless_writable,
    srgb_values,
    with_chunks,
)
from tests.support.platforms import needs_posix

VALUES = noise() / 255
P3_POINTS = (31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
CHUNKS = {
    "linear": png_chunk(b"gAMA", struct.pack(">I", 100_000)),
    "1.8": png_chunk(b"gAMA", struct.pack(">I", 55_556)),
    "2.2": png_chunk(b"gAMA", struct.pack(">I", 45_455)),
    "points": png_chunk(b"cHRM", struct.pack(">8I", *P3_POINTS)),
    "sRGB": png_chunk(b"sRGB", b"\0"),
    "profile": png_chunk(b"iCCP", b"P3\0\0" + zlib.compress(P3)),
    "codes": png_chunk(b"cICP", bytes([1, 13, 0, 1])),
    "narrow": png_chunk(b"cICP", bytes([1, 13, 0, 0])),
}


def as_shown(path):
    culens.write(shown := path.with_name("shown.png"), culens.read(path), srgb=True, depth=8)
    return culens.read(shown).pixels


@needs_codecs
@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("linear", srgb_values(VALUES)),
        ("1.8", srgb_values(VALUES**1.8)),
        ("2.2", VALUES),
        ("points", p3_as_srgb(VALUES)),
        ("1.8 points", p3_as_srgb(srgb_values(VALUES**1.8))),
        ("linear points sRGB", VALUES),
        ("linear sRGB profile", p3_as_srgb(VALUES)),
        ("linear profile codes", VALUES),
        ("profile narrow", np.clip((VALUES * 255 - 16) / 219, 0, 1)),
    ],
)
def test_a_pngs_colour_chunks_count_in_their_order(tmp_path, names, expected):
    path = with_chunks(save(tmp_path / "a.png", noise()), *map(CHUNKS.get, names.split()))
    assert np.array_equal(culens.read(path).pixels, noise())
    assert difference(as_shown(path), 255 * expected) < 1.5


@needs_codecs
@pytest.mark.parametrize("name", ["linear", "narrow"])
def test_a_deep_grey_png_and_its_export_mean_the_same(tmp_path, name):
    stored = noise(1, np.uint16)
    path = with_chunks(save(tmp_path / "a.png", stored), CHUNKS[name])
    expected = srgb_values(stored / 65535) if name == "linear" else (stored / 256 - 16) / 219
    culens.write(tmp_path / "b.png", culens.read(path))
    assert np.array_equal(culens.read(tmp_path / "b.png").pixels, stored)
    assert difference(as_shown(tmp_path / "b.png"), 255 * expected.clip(0, 1)) < 1.5


def test_a_fax_has_tall_pixels(tmp_path):
    path = save(tmp_path / "a.tif", noise(1) > 128, dpi=(204, 98))
    assert culens.read(path)._metadata.pixel_aspect == pytest.approx(98 / 204)


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("suffix", ["dds", pytest.param("qoi", marks=needs_codecs), "dib"])
def test_further_formats_open(tmp_path, suffix, channels):
    path = save(tmp_path / f"a.{suffix}", noise(channels))
    assert np.array_equal(culens.read(path).pixels, np.array(PIL.Image.open(path)))
    assert np.array_equal(culens.read(path).pixels[..., :3], noise(channels)[..., :3])


@needs_posix
def test_a_folder_lists_them_and_a_link_that_leads_nowhere(tmp_path):
    names = ["a.dds", "b.dib", "c.MPO", "d.pfm", "e.psd", "f.qoi"]
    for name in names:
        (tmp_path / name).touch()
    (tmp_path / "g.png").symlink_to("gone.png")
    (tmp_path / "h.png").symlink_to(tmp_path)
    assert [path.name for path in images_in(tmp_path)] == [*names, "g.png"]
    with pytest.raises(FileError, match=r"a link to gone\.png, which leads nowhere"):
        culens.read(tmp_path / "g.png")


@pytest.mark.parametrize(
    ("start", "channels", "dtype"),
    [(b"PF\n17 13\n-1.0\n", 3, "<f4"), (b"Pf\n17\n13\n2.5\r\n", 1, ">f4")],
)
def test_pfm_keeps_its_numbers(tmp_path, start, channels, dtype):
    values = noise(channels, np.float32) * 9 - 2
    (path := tmp_path / "a.pfm").write_bytes(start + values[::-1].astype(dtype).tobytes())
    assert np.array_equal(culens.read(path).pixels, values)
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(FileError, match="cut off"):
        culens.read(path)


def psd(path, samples, mode=3, layers=0, packed=False):
    planes = np.moveaxis(np.atleast_3d(samples), 2, 0).astype(samples.dtype.newbyteorder(">"))
    rows = [row.tobytes() for plane in planes for row in plane]
    if packed:
        rows = [bytes([len(row) - 1]) + row for row in rows]
        rows.insert(0, b"".join(struct.pack(">H", len(row)) for row in rows))
    header = struct.pack(">4sH6xHIIHH", b"8BPS", 1, *planes.shape, 8 * planes.itemsize, mode)
    listing = struct.pack(">IIh", 6, 2, layers) if layers else bytes(4)
    path.write_bytes(header + bytes(8) + listing + struct.pack(">H", packed) + b"".join(rows))
    return path


@pytest.mark.parametrize("packed", [False, pytest.param(True, marks=needs_codecs)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize(("channels", "mode"), [(1, 1), (3, 3)])
def test_a_psd_gives_its_composite(tmp_path, channels, mode, dtype, packed):
    image = culens.read(psd(tmp_path / "a.psd", noise(channels, dtype), mode, 3, packed))
    assert np.array_equal(image.pixels, noise(channels, dtype))
    assert "layers" in culens.write(tmp_path / "a.tif", image)[-1]


def test_a_psds_fourth_channel_is_alpha_only_where_its_layers_say_so(tmp_path):
    over_white = np.uint8([[[255, 153, 204, 102]]])
    assert culens.read(psd(tmp_path / "a.psd", over_white, layers=-1)).pixels.tolist() == [
        [[255, 0, 128, 102]]
    ]
    assert culens.read(psd(tmp_path / "a.psd", over_white, layers=1)).pixels.shape == (1, 1, 3)


@needs_codecs
def test_radiance_in_xyz(tmp_path):
    import imagecodecs

    light = gradient(3, np.float32) * 5
    to_xyz = [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
    stored = imagecodecs.rgbe_encode(np.float32(light @ np.transpose(to_xyz)))
    (tmp_path / "a.hdr").write_bytes(stored.replace(b"rle_rgbe", b"rle_xyze\nPIXASPECT=2"))
    image = culens.read(tmp_path / "a.hdr")
    half_a_step = 1 / 64  # of a mantissa, between 4 and 8
    assert (
        difference(image.pixels, light) < half_a_step * np.abs(np.linalg.inv(to_xyz)).sum(1).max()
    )
    assert image._metadata.pixel_aspect == 0.5


@pytest.mark.parametrize("orientation", [1, 6])
def test_an_avif_is_cropped_to_its_clean_aperture_before_it_is_turned(tmp_path, orientation):
    # The profile is a property of the picture, and lends its place to the crop.
    filler, settings = b"x" * 28, {"exif": camera_exif(orientation), "subsampling": "4:4:4"}
    path = save(tmp_path / "a.avif", gradient(), icc_profile=filler, **settings)
    whole, data = np.array(PIL.Image.open(path)), path.read_bytes()
    crop = b"clap" + struct.pack(">IIIIiIiI", 30, 1, 20, 1, -14, 2, 4, 1)
    data = bytearray(data.replace(b"colrprof" + filler, crop))
    number = 1 + sum(
        0 <= data.find(name) < data.find(b"clap") for name in (b"ispe", b"pixi", b"av1C", b"colr")
    )
    data[data.index(number, data.index(b"ipma") + 15)] |= 0x80  # a crop must be marked as essential
    path.write_bytes(data)
    assert np.array_equal(
        culens.read(path).pixels, np.rot90(whole[18:38, 10:40], -(orientation == 6))
    )


@pytest.fixture
def warning(caplog):
    def of(path):
        caplog.clear()
        image = culens.read(path)
        (message,) = (each.getMessage() for each in caplog.records if each.name == "culens")
        assert message.startswith(f"{path}: ")
        return image, message

    return of


@pytest.mark.parametrize("settings", [{}, {"progressive": True}])
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_jpeg_without_its_end_marker_opens_with_a_warning(tmp_path, warning, mode, settings):
    PIL.Image.fromarray(noise(size=(48, 64))).convert(mode).save(
        path := tmp_path / "a.jpg", **settings
    )
    whole = culens.read(path).pixels
    path.write_bytes(path.read_bytes()[:-2])
    image, message = warning(path)
    assert np.array_equal(image.pixels, whole)
    assert "end marker" in message


@pytest.mark.parametrize("ending", [b"\xff\xd9", bytes(5000) + b"\xff\xd9", bytes(5000)])
def test_a_jpeg_whose_data_is_damaged_says_so_and_prints_nothing(tmp_path, warning, capfd, ending):
    path = save(tmp_path / "a.jpg", noise(size=(96, 96)), quality=95)
    path.write_bytes(path.read_bytes()[:6000] + ending)
    image, message = warning(path)
    assert ("damaged" in message, image.pixels.shape) == (True, (96, 96, 3))
    assert capfd.readouterr() == ("", "")


def test_stray_bytes_in_a_jpegs_header_are_no_news(tmp_path, caplog):
    path = save(tmp_path / "a.jpg", gradient())
    whole, data = culens.read(path).pixels, path.read_bytes()
    path.write_bytes(data[:20] + b"\0\0junk" + data[20:])
    assert (np.array_equal(culens.read(path).pixels, whole), caplog.messages) == (True, [])


@pytest.mark.parametrize(
    "chunk",
    [
        png_chunk(b"iCCP", b"x\0\0" + zlib.compress(icc_profile(1.0)), wrong_checksum=True),
        png_chunk(b"tEXt", b"Title\0pier", wrong_checksum=True),
        png_chunk(b"zTXt", b"Title\0\0not compressed"),
    ],
)
def test_a_png_with_a_bad_ancillary_chunk_opens_with_a_warning(tmp_path, warning, chunk):
    image, message = warning(with_chunks(save(tmp_path / "a.png", noise(1)), chunk))
    assert np.array_equal(image.pixels, noise(1))
    assert (chunk[4:8].decode() in message, image._metadata.profile) == (True, None)


def test_a_png_whose_pixels_are_in_doubt_says_so(tmp_path, warning):
    data = (path := save(tmp_path / "a.png", noise())).read_bytes()
    path.write_bytes(data[:-12])
    assert "end marker" in warning(path)[1]
    path.write_bytes(data[:-13] + bytes([data[-13] ^ 1]) + data[-12:])
    assert "may be wrong" in warning(path)[1]


def several_frames(folder, kind):
    frames, path = moving_frames(6), folder / f"a.{kind.split()[0]}"
    if kind == "jxl":
        skip_unless_writable(kind)
        path.write_bytes(
            pytest.importorskip("imagecodecs").jpegxl_encode(np.stack(frames), lossless=True)
        )
    elif kind.startswith("tif "):
        settings = {"compressed": {"compression": "zlib"}, "imagej": {"imagej": True}}
        tifffile.imwrite(path, np.stack(frames), **settings.get(kind[4:], {}))
    else:
        save_frames(path, frames, lossless=True)
    return path, frames


@pytest.mark.parametrize(
    "kind", ["gif", "png", "webp", "jxl", "tif", "tif plain", "tif compressed", "tif imagej"]
)
def test_of_a_cut_file_what_is_whole_opens_and_none_passes_in_silence(tmp_path, warning, kind):
    path, frames = several_frames(tmp_path, kind)
    data, counts = path.read_bytes(), set()
    for length in range(30, len(data) - 20, len(data) // 97):
        path.write_bytes(data[:length])
        try:
            found = [each.pixels[..., :3] for each in frames_of(path)]
        except FileError as error:
            assert ("cut off" in str(error), counts) == (True, set()), length  # noqa: PT017
            continue
        assert np.array_equal(found, frames[: len(found)]), length
        assert len(found) == len(frames) or "cut off" in warning(path)[1], length
        counts.add(len(found))
    assert counts >= {1, 2, 3, 4, 5}


def test_reading_leaves_pillows_limit_alone_and_does_not_meet_it(tmp_path):
    suffixes = ["png", "jpg", "bmp", "tif", "tga", "ppm", "gif", "avif", "webp"]
    pytest.importorskip("imagecodecs")
    paths = [str(save(tmp_path / f"a.{suffix}", gradient())) for suffix in suffixes]
    script = f"""
import warnings, PIL.Image, culens
warnings.simplefilter("error", UserWarning), warnings.simplefilter("error", RuntimeWarning)
for limit in PIL.Image.MAX_IMAGE_PIXELS, 100:
    PIL.Image.MAX_IMAGE_PIXELS = limit
    assert all(culens.read(path).pixels.shape == (48, 64, 3) for path in {paths!r})
    assert PIL.Image.MAX_IMAGE_PIXELS == limit
assert not any("PIL" in str(each) for each in warnings.filters)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_errors_name_their_own_cause(tmp_path):
    def cause(data):
        (tmp_path / "a").write_bytes(data)
        with pytest.raises(FileError) as caught:
            culens.read(tmp_path / "a")
        return str(caught.value)

    png = save(tmp_path / "a.png", noise()).read_bytes()
    assert "took it for text" in cause(png.replace(b"\r\n", b"\n"))
    tifffile.imwrite(file := io.BytesIO(), noise())
    with tifffile.TiffFile(file := io.BytesIO(file.getvalue())) as tiff:
        tiff.pages.first.tags["Compression"].overwrite(32766)
    assert "compression NEXT is not supported" in cause(file.getvalue())
    dds = save(tmp_path / "a.dds", noise(4), pixel_format="DXT1").read_bytes()
    assert "not supported" in cause(dds.replace(b"DXT1", b"ABCD"))
    assert "not an image" in cause(bytes(100))
    with pytest.raises(culens.CulensError, match="frame must be a whole number"):
        culens.read(tmp_path / "a.png", frame="1")
    with pytest.raises(FileError, match="only frame 0"):
        culens.read(tmp_path / "a.png", frame=1)
    with pytest.raises(FileError, match=r"a\.png is not a folder"):
        culens.write(tmp_path / "a.png" / "b.png", noise())
