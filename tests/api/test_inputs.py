"""What `culens.apply` takes besides an Image and a NumPy array, and presets from Python."""

import json

import ml_dtypes
import numpy as np
import PIL.Image
import pytest

import culens
from culens.filters import GaussianBlur
from tests.filters.pictures import picture
from tests.support.device_arrays import OnCard, from_card

STEPS = "vignette", "gaussian_blur:sigma=1"


def test_a_path_gives_an_image_that_numpy_takes(tmp_path):
    culens.write(path := tmp_path / "a.png", picture())
    for name in path, str(path):
        assert np.array_equal(np.asarray(culens.apply(name, "invert")), 255 - picture())
    image = culens.read(path)
    assert np.asarray(image) is image.pixels
    assert np.array(image, float).dtype == float
    assert not np.shares_memory(np.array(image), image.pixels)


@pytest.mark.parametrize(
    ("mode", "wanted"),
    [
        *[(each, each) for each in ("1", "L", "LA", "RGB", "RGBA", "I;16", "F")],
        ("P", "RGB"),
        ("CMYK", "RGB"),
    ],
)
def test_a_pil_image_gives_one(mode, wanted):
    given = PIL.Image.fromarray(picture()).convert("L" if mode == "I;16" else mode).convert(mode)
    given.info["dpi"] = 300, 300
    result = culens.apply(given, "flip")
    assert (result.mode, result.info["dpi"]) == (wanted, (300, 300))
    assert np.array_equal(result, np.asarray(given.convert(wanted))[:, ::-1])


def test_a_palette_s_transparency_becomes_alpha():
    given = PIL.Image.new("P", (2, 2))
    given.info["transparency"] = 0
    assert culens.apply(given, "invert").getpixel((0, 0)) == (255, 255, 255, 0)


def test_bfloat16_passes_through_floats():
    given = picture("float32").astype(ml_dtypes.bfloat16)
    result = culens.apply(given, "invert")
    assert result.dtype == given.dtype
    assert np.array_equal(result, (1 - given.astype(np.float32)).astype(given.dtype))


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
def test_a_batch_equals_its_items(device, layout):
    items = [picture(), 255 - picture(), picture()[::-1]]
    order = (0, 3, 1, 2) if layout == "nchw" else (0, 1, 2, 3)
    batch = np.transpose(items, order)
    wanted = np.transpose([culens.apply(item, STEPS) for item in items], order)
    assert np.array_equal(culens.apply(batch, *STEPS, layout=layout), wanted)
    given = OnCard(device, batch)
    assert np.array_equal(from_card(device, culens.apply(given, *STEPS, layout=layout)), wanted)
    assert culens.apply(given, *STEPS, layout=layout, out=given) is given
    assert np.array_equal(from_card(device, given), wanted)
    grey = OnCard(device, np.array(items)[..., 0])
    assert culens.apply(grey, "sepia", layout=layout).shape == wanted.shape


@pytest.mark.parametrize(
    "steps", [["invert"], ["curves:points=0 0; 0.3 0.6; 1 1", "equalize", "gaussian_blur", "flip"]]
)
@pytest.mark.parametrize("count", [3, 4])
def test_a_repeated_call_follows_its_arrays(device, steps, count):
    """From the second on its graph is reused, at other addresses and alignments."""
    for turn in range(4):
        pixels = np.roll(picture("uint8", count), turn, axis=1)
        given = OnCard(device, pixels, np.s_[turn % 2 : len(pixels) - 1 + turn % 2])
        wanted = culens.apply(pixels[turn % 2 :][: len(pixels) - 1], steps)
        assert np.array_equal(from_card(device, culens.apply(given, steps)), wanted)
        culens.apply(given, steps, out=given)
        assert np.array_equal(from_card(device, given), wanted)


@pytest.mark.gpu
@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_pytorch_s_tensors(place):
    import torch

    batch = torch.rand(2, 3, 20, 30, device=place, requires_grad=True)
    assert torch.allclose(
        torch.from_dlpack(culens.apply(batch, "invert", layout="nchw")), 1 - batch
    )
    short, out = batch.bfloat16(), torch.empty(batch.shape, dtype=torch.bfloat16, device=place)
    assert torch.equal(culens.apply(short, "invert", layout="nchw"), 1 - short)
    assert torch.equal(culens.apply(short, "flip", layout="nchw", out=out), short.flip(3))
    out = torch.empty(batch.shape, device=place)
    assert torch.equal(culens.apply(batch, "flip", layout="nchw", out=out), batch.flip(3))
    assert culens.compare(short[0], batch[0], layout="chw").max <= 2**-8


@pytest.mark.gpu
def test_cupy_s_batches_and_bfloat16():
    import cupy

    batch = cupy.random.random((2, 20, 30, 3), cupy.float32)
    assert cupy.allclose(cupy.asarray(culens.apply(batch, "invert", layout="nhwc")), 1 - batch)
    short = batch[0].astype(ml_dtypes.bfloat16)
    result = culens.apply(short, "flip")
    assert result.dtype == short.dtype
    assert np.array_equal(result.get(), short.get()[:, ::-1])


def test_a_preset_goes_there_and_back(tmp_path):
    path, face = (
        tmp_path / "a.json",
        {"parts": [{"kind": "radial", "centre": [0.5, 0.3], "radii": [0.2, 0.2]}]},
    )
    culens.write_preset(path, "invert")
    steps = ["colormap:name=magma", GaussianBlur(sigma=2), culens.Step("invert", mask=face)]
    culens.write_preset(str(path), iter(steps))
    assert json.loads(path.read_text())["steps"][0]["parameters"]["name"] == "magma"
    assert np.array_equal(
        culens.apply(picture(), *culens.read_preset(path)), culens.apply(picture(), steps)
    )


def test_a_preset_replaces_no_other_file(tmp_path):
    culens.write(path := tmp_path / "a.png", picture())
    with pytest.raises(culens.CulensError, match="not replaced, because it is no preset"):
        culens.write_preset(path, ["invert"])
    assert np.array_equal(culens.read(path), picture())
