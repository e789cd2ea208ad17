import io
import os
import re
import struct
import sys
import tracemalloc
import zlib

import numpy as np
import PIL.Image
import pytest
import tifffile

import culens
from culens.files.formats import find_format
from culens.model.errors import FileError
from tests.files.pictures import noise, save, skip_unless_writable


def refusal(path):
    with pytest.raises(FileError) as caught:
        culens.read(path)
    message = str(caught.value)
    assert message.startswith(f"cannot read {path}: ")
    assert "\n" not in message
    return message.partition(": ")[2]


def good_file(folder, suffix, pixels):
    path = folder / f"good.{suffix}"
    if suffix in ("exr", "jxl", "qoi"):
        pytest.importorskip("imagecodecs")
        skip_unless_writable(suffix)
    if suffix == "npy":
        np.save(path, pixels)
    elif suffix == "hdr":
        codecs = pytest.importorskip("imagecodecs")
        path.write_bytes(codecs.rgbe_encode(pixels.astype(np.float32)))
    elif suffix == "heic":
        pytest.importorskip("pillow_heif").from_pillow(PIL.Image.fromarray(pixels)).save(path)
    elif find_format(suffix):
        culens.write(path, pixels)
    else:
        save(path, pixels)
    return path


def test_things_that_are_no_image(tmp_path):
    assert refusal(tmp_path / "absent.png") == "No such file or directory"
    assert refusal(tmp_path) == "it is a folder"
    (path := tmp_path / "a.jpg").touch()
    assert refusal(path) == "the file is empty"
    path.write_text("<html>Not found</html>")
    assert "not an image" in refusal(path)


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (np.zeros(5), "shape"),
        (np.zeros((5, 5), complex), "real numbers"),
        (np.array([[None]]), "real numbers"),
    ],
)
def test_arrays_that_are_no_image(tmp_path, array, reason):
    np.save(tmp_path / "a.npy", array)
    assert reason in refusal(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "suffix",
    [
        "jpg",
        "png",
        "tif",
        "webp",
        "avif",
        "jxl",
        "bmp",
        "exr",
        "gif",
        "jp2",
        "ppm",
        "tga",
        "ico",
        "npy",
        "hdr",
        "heic",
        "dds",
        "qoi",
        "dib",
    ],
)
def test_a_cut_off_file_gets_one_line_and_no_other_output(tmp_path, suffix, capfd):
    data = good_file(tmp_path, suffix, noise(size=(64, 64))).read_bytes()
    for length in (20, 100, len(data) // 2, len(data) * 9 // 10):
        (path := tmp_path / f"cut.{suffix}").write_bytes(data[:length])
        assert "cut off" in refusal(path), length
    assert capfd.readouterr() == ("", "")


def _enlarged(suffix, data, side):
    """The file with a header that claims `side` pixels each way. It had 257 by 257."""
    match suffix:
        case "png":
            chunk = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
            return data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]
        case "tif":
            with tifffile.TiffFile(file := io.BytesIO(data)) as tiff:
                tiff.pages.first.tags["ImageWidth"].overwrite(side)
                tiff.pages.first.tags["ImageLength"].overwrite(side)
            return file.getvalue()
        case "ppm" | "hdr":
            return data.replace(b"257", b"%d" % side, 2)
        case "npy":
            return data.replace(b"257, 257, 3), }    ", b"%d, %d, 3), }" % (side, side))
        case "exr":
            return data.replace(*(struct.pack("<4i", 0, 0, end, end) for end in (256, side)))
        case "jpg":
            return data.replace(b"\x11\x08\1\1\1\1", b"\x11\x08" + struct.pack(">HH", side, side))
        case "avif" | "heic":
            extent = b"ispe" + bytes(4) + struct.pack(">II", side, side)
            return re.sub(rb"ispe.{12}", lambda _: extent, data, flags=re.DOTALL)
        case "jxl":
            # 18 bits for the height, and a ratio of 1.
            return b"\xff\x0a" + (2 << 1 | side - 1 << 3 | 1 << 21).to_bytes(4, "little")
    layout = {"gif": "<HH", "tga": "<HH", "bmp": "<II", "jp2": ">II"}[suffix]
    return data.replace(struct.pack(layout, 257, 257), struct.pack(layout, side, side), 1)


@pytest.mark.parametrize(
    "suffix",
    [
        "jpg",
        "png",
        "tif",
        "gif",
        "bmp",
        "tga",
        "jp2",
        "ppm",
        "npy",
        "hdr",
        "exr",
        "avif",
        "heic",
        "jxl",
    ],
)
def test_a_header_past_the_limit_is_refused_before_decoding(tmp_path, suffix):
    path = good_file(tmp_path, suffix, np.zeros((257, 257, 3), np.uint8))
    culens.read(path)  # loads the decoder
    path.write_bytes(_enlarged(suffix, path.read_bytes(), 22_400))
    os.truncate(path, 400_000_000)  # as long as such a file really is
    tracemalloc.start()
    try:
        assert "past the limit of 500 MP" in refusal(path)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_avif_names_its_lower_limit(tmp_path):
    path = good_file(tmp_path, "avif", noise())
    path.write_bytes(_enlarged("avif", path.read_bytes(), 16_385))
    assert "268 MP" in refusal(path)


@pytest.mark.parametrize(
    ("start", "library", "extra"),
    [(b"\0\0\0\x18ftypheic", "pillow_heif", "heif"), (b"FUJIFILMCCD-RAW", "rawpy", "raw")],
)
def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch, start, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"culens.files.codecs.{extra}", raising=False)
    (path := tmp_path / "photo").write_bytes(start + bytes(100))
    assert f'pip install "culens[{extra}]"' in refusal(path)
