"""The depth that `culens info` tells is the file's own."""

import json

import imagecodecs
import numpy as np
import OpenEXR
import PIL.Image
import pytest
import tifffile

GREY = np.arange(256, dtype=np.uint16).reshape(16, 16)


def exr(path, **types):
    OpenEXR.File({}, {name: GREY.astype(dtype) for name, dtype in types.items()}).write(path.name)


@pytest.mark.parametrize(
    ("name", "write", "depth"),
    [
        ("a.exr", lambda path: exr(path, R="f2", G="f2", B="f2", Z="f4"), "16-bit float"),
        ("a.exr", lambda path: exr(path, Y="f4"), "32-bit float"),
        ("a.tif", lambda path: tifffile.imwrite(path, GREY.astype("f2")), "16-bit float"),
        ("a.png", lambda path: PIL.Image.fromarray(GREY > 9).save(path), "1-bit"),
        ("a.pgm", lambda path: path.write_bytes(b"P5 # 2\n16 16 4095\n" + bytes(512)), "12-bit"),
        ("a.jp2", lambda path: imagecodecs.imwrite(path, GREY, bitspersample=12), "12-bit"),
        ("a.avif", lambda path: imagecodecs.imwrite(path, GREY, bitspersample=10), "10-bit"),
        ("a.jpg", lambda path: imagecodecs.imwrite(path, GREY, bitspersample=12), "12-bit"),
    ],
)
def test_info_tells_the_stored_depth(command, tmp_path, name, write, depth):
    write(tmp_path / name)
    assert f"Depth           {depth}\n" in command("info", name)[1]
    assert json.loads(command("info", name, "--json")[1])["depth"] == depth
