"""`culens.apply` on other libraries' device arrays."""

import gc
import subprocess
import sys

import numpy as np
import pytest

import culens
from tests.filters.pictures import picture
from tests.support.device_arrays import OnCard, from_card

STEPS = "flip", "invert"


def expected(pixels):
    return culens.apply(np.ascontiguousarray(pixels), *STEPS, engine="cpu")


def assert_same(result, wanted):
    assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
    slack = 1e-3 if wanted.dtype.kind == "f" else 0
    assert np.allclose(result.astype(float), wanted.astype(float), rtol=0, atol=slack)


@pytest.mark.parametrize(
    "pixels",
    [
        picture("uint8", 4),
        picture("uint16", 1)[..., 0],
        picture("float32", 3),
        picture("float16", 2),
        picture("float64", 3),
        picture("uint8", 3).astype(np.int8),
        picture("uint8", 1) > 100,
    ],
    ids=lambda pixels: f"{pixels.dtype}{pixels.shape}",
)
def test_returns_the_same_type_without_touching_the_host(device, pixels):
    array = OnCard(device, pixels)
    before = device.counts.copy()
    result = culens.apply(array, *STEPS)
    assert [device.counts[way] - before[way] for way in ("uploaded", "downloaded")] == [0, 0]
    assert_same(from_card(device, result), expected(pixels))
    assert np.array_equal(from_card(device, array), pixels)


def test_honours_strides(device):
    pixels = picture("uint8", 4)
    view = np.s_[40:3:-2, 5::3, :3]
    result = culens.apply(OnCard(device, pixels, view), *STEPS)
    assert_same(from_card(device, result), expected(pixels[view]))


def test_honours_channels_first_and_bgr(device):
    pixels = picture("uint8", 3)
    planes = pixels[..., ::-1].transpose(2, 0, 1)
    result = culens.apply(OnCard(device, planes), "sepia", layout="chw", order="bgr")
    wanted = culens.apply(pixels, "sepia", engine="cuda")
    assert np.array_equal(from_card(device, result).transpose(1, 2, 0)[..., ::-1], wanted)


def test_may_write_over_its_input(device):
    array = OnCard(device, picture("uint8", 4))
    assert culens.apply(array, *STEPS, out=array) is array
    assert_same(from_card(device, array), expected(picture("uint8", 4)))


def test_a_result_keeps_its_pixels_through_later_calls(device):
    array = OnCard(device, picture("uint8", 4))
    first = culens.apply(array, *STEPS)
    for _ in range(3):
        culens.apply(array, "invert")
        gc.collect()
    assert_same(from_card(device, first), expected(picture("uint8", 4)))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [({"engine": "cpu"}, "stays on the card"), ({"out": np.zeros(3)}, "must be a device array")],
)
def test_refuses_the_host(device, arguments, words):
    with pytest.raises(culens.CulensError, match=words):
        culens.apply(OnCard(device, picture()), "invert", **arguments)


@pytest.mark.gpu
def test_waits_for_cupys_stream_and_hands_back_by_either_protocol():
    cupy = pytest.importorskip("cupy")
    spin = cupy.ElementwiseKernel(
        "uint8 x", "uint8 y", "for (long long t = clock64(); clock64() - t < 100000000;); y = x"
    )
    pixels = cupy.asarray(picture("uint8", 4))
    spin(pixels)
    late = cupy.zeros_like(pixels)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        result = culens.apply(spin(pixels, late), *STEPS)
    for taken in cupy.asarray(result), cupy.from_dlpack(result):
        assert_same(taken.get(), expected(picture("uint8", 4)))


@pytest.mark.gpu
def test_a_tensor_outlives_the_result_that_it_views():
    torch = pytest.importorskip("torch")
    pixels = picture("float32", 3)
    planes = torch.from_numpy(pixels).cuda().permute(2, 0, 1).requires_grad_()
    tensor = torch.from_dlpack(culens.apply(planes, *STEPS, layout="chw"))
    gc.collect()
    culens.apply(planes, "sobel", layout="chw")
    assert_same(tensor.permute(1, 2, 0).cpu().numpy(), expected(pixels))


_LIBRARIES = {
    "cupy": "import cupy; up, down = cupy.asarray, lambda a: cupy.asarray(a).get()",
    "torch": "import torch; up, down = lambda a: torch.tensor(a).cuda(), "
    "lambda a: torch.from_dlpack(a).cpu().numpy()",
    "pycuda": "import pycuda.autoinit; from pycuda import gpuarray; up = gpuarray.to_gpu; "
    "down = lambda a: pycuda.driver.from_device_like(a.__cuda_array_interface__['data'][0], host)",
}


@pytest.mark.gpu
@pytest.mark.parametrize("library", _LIBRARIES)
@pytest.mark.parametrize("ours_first", [True, False])
def test_works_and_exits_cleanly_in_either_import_order(library, ours_first):
    pytest.importorskip(library)
    ours = "import culens; culens.apply(host, 'invert', engine='cuda')"
    starts = [ours, _LIBRARIES[library]][:: 1 if ours_first else -1]
    check = "assert (down(culens.apply(up(host), 'invert')) == 255 - host).all()"
    host = "import numpy; host = numpy.arange(240, dtype='u1').reshape(8, 10, 3)"
    script = "\n".join([host, *starts, check])
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
