"""`culens.apply` on host arrays, and the choice of engine."""

import subprocess
import sys

import numpy as np
import pytest

import culens
from culens.engine.cuda import driver
from culens.filters import GaussianBlur
from culens.model.errors import CudaError
from tests.filters.pictures import picture


@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "i4", "u1", "u2", ">u2", "f2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 1), (5, 7, 2), (5, 7, 3), (5, 7, 4)])
def test_returns_the_type_and_shape_that_it_was_given(dtype, shape):
    pixels = (np.arange(np.prod(shape)).reshape(shape) % 3).astype(dtype)
    pixels.flags.writeable = False
    result = culens.apply(pixels, "flip", engine="cpu")
    assert result.dtype == pixels.dtype
    # Wide integers pass through float32.
    slack = 256 if dtype == "i4" else 0
    assert np.abs(result.astype(float) - pixels[:, ::-1]).max() <= slack
    assert not np.shares_memory(culens.apply(pixels, engine="cpu"), pixels)


def test_layout_order_and_out():
    wanted = culens.apply(picture(), "sepia", GaussianBlur(sigma=1), engine="cpu")
    planes = picture()[..., ::-1].transpose(2, 0, 1)
    out = np.empty_like(planes)
    options = {"layout": "chw", "order": "bgr", "out": out, "engine": "cpu"}
    assert culens.apply(planes, "sepia", "gaussian_blur:sigma=1", **options) is out
    assert np.array_equal(out.transpose(1, 2, 0)[..., ::-1], wanted)


def test_a_filter_that_adds_colour_turns_grey_into_rgb():
    assert culens.apply(np.zeros((4, 5), np.uint8), "sepia", engine="cpu").shape == (4, 5, 3)
    assert culens.apply(np.zeros((4, 5, 2), np.uint8), "sepia", engine="cpu").shape == (4, 5, 4)


def test_an_image_s_range_maps_there_and_back(engine):
    image = culens.Image(np.array([[0, 1000, 4095]], np.uint16), value_range=(0, 4095))
    result = culens.apply(image, "invert", engine=engine.name)
    assert (result.pixels.tolist(), result.value_range) == ([[4095, 3095, 0]], (0, 4095))


@pytest.mark.parametrize(
    ("image", "options", "words"),
    [
        ("photo.jpg", {}, "cannot read photo.jpg"),
        ([[0, 1]], {}, "a path, a culens.Image, a PIL image, or an array .* not list"),
        (np.zeros((2, 9, 9, 3)), {}, r'not \(2, 9, 9, 3\); that would fit layout="nhwc"'),
        (np.zeros((9, 9)), {"layout": "nchw"}, r"\(count, 1 to 4, height, width\), not \(9, 9\)"),
        (np.zeros((3, 9, 9)), {}, 'layout="chw"'),
        (np.zeros((0, 9)), {}, r"has the shape .* not \(0, 9\), which is empty"),
        (np.zeros((9, 9), complex), {}, "real numbers"),
        (np.broadcast_to(0, (30000, 30000)), {}, "limit of 500 MP"),
        (np.zeros((9, 9)), {"engine": "gpu"}, "one of auto, cuda, cpu"),
        (np.zeros((9, 9)), {"out": np.zeros((9, 8))}, "out must have the shape"),
    ],
)
def test_a_wrong_call_names_its_cause(image, options, words):
    with pytest.raises(culens.CulensError, match=words):
        culens.apply(image, "invert", **options)


def test_auto_falls_back_and_says_so_where_cuda_fails(monkeypatch, caplog):
    def refuse(card=None):
        raise CudaError("a reason of this test's")

    monkeypatch.setattr(driver, "open_device", refuse)
    assert np.array_equal(culens.apply(picture(), "invert"), 255 - picture())
    assert "Using the CPU engine: a reason of this test's" in caplog.text
    with pytest.raises(CudaError):
        culens.apply(picture(), "invert", engine="cuda")


def test_auto_goes_to_the_cpu_when_the_card_is_full(emulated_device, caplog):
    emulated_device.capacity = 1000
    assert np.array_equal(culens.apply(picture(), "invert"), 255 - picture())
    assert "out of memory" in caplog.text


def test_importing_loads_neither_qt_nor_cuda():
    script = "import sys; from culens import *; "
    script += "print(*{'PySide6', 'pycuda', 'OpenGL'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
