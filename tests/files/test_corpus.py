"""Public files against what other decoders make of them."""

import json
import os
import sys
from dataclasses import replace
from importlib.metadata import version
from itertools import product
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from packaging.version import Version

import culens
from culens.files.channels import colour_of, has_alpha
from culens.model.samples import to_unit

_LISTING = Path(os.environ.get("CULENS_CORPUS", "absent")) / "expected.json"
EXPECTED = json.loads(_LISTING.read_text("utf-8")) if _LISTING.exists() else {}
NEEDS = {
    "pal4rle": ("pillow", "13.0"),
}


def grid_of(path):
    """The mean colour, weighted by alpha, and the mean alpha of 4×4 cells."""
    pixels = np.asarray(PIL.Image.open(path).convert("RGBA"))
    grid = np.zeros((4, 4, 4))
    for cell in product(range(4), repeat=2):
        rows, columns = (
            slice(i * n // 4, max((i + 1) * n // 4, i * n // 4 + 1))
            for i, n in zip(cell, pixels.shape, strict=False)
        )
        values = pixels[rows, columns].reshape(-1, 4).astype(np.float64)
        alpha = values[:, 3]
        grid[cell] = *(alpha @ values[:, :3] / max(alpha.sum(), 1)), alpha.mean()
    return grid


@pytest.mark.parametrize("name", EXPECTED)
def test_file_opens_and_exports_as_expected(corpus, name, tmp_path):
    expected = EXPECTED[name]
    if name.endswith(".jxl") and sys.version_info < (3, 12):
        with pytest.raises(culens.CulensError, match=r"needs Python 3\.12"):
            culens.read(corpus / name)
        return
    for part, (library, least) in NEEDS.items():
        if part in name and Version(version(library)) < Version(least):
            with pytest.raises(culens.CulensError, match=f"needs {library} {least}"):
                culens.read(corpus / name)
            return
    image = culens.read(corpus / name)
    assert image.pixels.shape[:2] == (expected["height"], expected["width"])
    if not (name.endswith(".gif") and expected["frames"] > 1):  # GIF declares it frame by frame
        assert has_alpha(image.pixels) == expected["has_alpha"]
    assert 8 * image.pixels.itemsize >= expected["bit_depth"]
    assert image._metadata.frame_count == expected["frames"]
    if expected["frames"] > 1:
        assert culens.read(corpus / name, frame=expected["frames"] - 1)._metadata.frame > 0
    if "linear_mean" in expected:
        assert image.linear
        light = colour_of(image.pixels)
        if has_alpha(image.pixels):
            alpha = image.pixels[..., -1:]
            light = light * np.where(alpha > 0, alpha, 1)
        assert light.mean(dtype=float) == pytest.approx(expected["linear_mean"], rel=0.01)
    output = tmp_path / "out.png"
    if name.startswith("pngsuite/"):
        image = culens.Image(image.pixels)  # the expected values are as stored, whatever gAMA says
    if not image.linear:  # nor do other decoders stretch a measurement
        image = replace(image, _metadata=replace(image._metadata, display_range=None))
    culens.write(output, image, srgb=True, depth=8)
    if "grid" in expected:
        grid = np.array(expected["grid"])
        errors = np.abs(grid_of(output) - grid)
        errors[grid[..., 3] < 8, :3] = 0
        assert errors.max() <= 3


@pytest.mark.skipif(sys.version_info < (3, 12), reason="JPEG XL needs Python 3.12")
def test_premultiplied_jpeg_xl_comes_with_straight_alpha(corpus):
    import imagecodecs

    for kind in ("premultiplied", "nonpremultiplied"):
        path = corpus / f"jxl/alpha_{kind}.jxl"
        data = path.read_bytes()
        stored = imagecodecs.jpegxl_decode(data)[..., :3] / (
            2 ** imagecodecs.jpegxl_info(data)["bitspersample"] - 1
        )
        values = to_unit(culens.read(path).pixels)
        weight = values[..., 3:] if kind == "premultiplied" else 1
        assert np.abs(values[..., :3] * weight - stored).mean() < 1e-3
