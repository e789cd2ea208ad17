"""Files of arrays and bare buffers, and writing arrays."""

import io
import json

import av
import dask.array
import numpy as np
import OpenEXR
import PIL.Image
import pytest
from safetensors.numpy import save_file

import culens
from culens.model.errors import FileError, UsageError
from tests.support.device_arrays import OnCard

RANDOM = np.random.default_rng(0)
PICTURE = RANDOM.random((6, 8, 3), np.float32)
STACK = RANDOM.integers(0, 9999, (5, 6, 8), np.int16)
ARRAYS = {"bias": np.ones(3), "first": PICTURE, "stack": STACK}
SAVERS = {
    "a.npz": lambda path: np.savez(path, **ARRAYS | {"first": np.asfortranarray(PICTURE)}),
    "packed.npz": lambda path: np.savez_compressed(path, **ARRAYS),
    "a.safetensors": lambda path: save_file(ARRAYS, path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_arrays_are_layers(tmp_path, name):
    SAVERS[name](path := tmp_path / name)
    assert np.array_equal(culens.read(path).pixels, PICTURE)
    assert np.array_equal(culens.read(path, layer="stack", frame=3).pixels, STACK[3])
    culens.export(path, tmp_path / "out.npy", "flip", layer="stack", engine="cpu")
    assert np.array_equal(np.load(tmp_path / "out.npy"), STACK[:, :, ::-1])
    assert "other arrays" in " ".join(culens.export(path, tmp_path / "out.tif", engine="cpu"))
    with pytest.raises(FileError, match="its layers are first, stack"):
        culens.read(path, layer="bias")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(FileError, match="cut off"):
        culens.read(path, layer="stack")


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    np.savez_compressed(tmp_path / "a.npz", trap=np.full((2, 2), Trap()))
    with pytest.raises(FileError, match="none of its arrays"):
        culens.read(tmp_path / "a.npz")
    assert not (tmp_path / "sprung").exists()


def test_bfloat16_becomes_float32(tmp_path):
    header = json.dumps({"a": {"dtype": "BF16", "shape": [1, 2], "data_offsets": [0, 4]}}).encode()
    (path := tmp_path / "a.safetensors").write_bytes(
        len(header).to_bytes(8, "little") + header + b"\x80\x3f\x20\xc0"
    )
    assert culens.read(path).pixels.tolist() == [[1, -2.5]]


@pytest.mark.parametrize(
    "name",
    ["yuv420p", "yuv422p10le", "yuv444p", "nv12", "nv21", "p010le", "yuyv422", "uyvy422"],
)
def test_yuv_gives_back_what_ffmpeg_stored(tmp_path, name):
    y, x = np.mgrid[:32, :64]
    picture = np.dstack([60 + x, 200 - y, 40 + x // 2 + y]).astype(np.uint8)
    frame = av.VideoFrame.from_ndarray(picture).reformat(format=name)
    stream = io.BytesIO()
    with av.open(stream, "w", "rawvideo") as output:
        video = output.add_stream("rawvideo", width=64, height=32, pix_fmt=name)
        output.mux(video.encode(frame))
    (path := tmp_path / f"clip_64x32_{name}.yuv").write_bytes(stream.getvalue() * 2)
    pixels = culens.read(path, frame=1).pixels
    # Two roundings, and colour at half the resolution.
    assert np.abs(pixels / np.iinfo(pixels.dtype).max * 255 - picture).max() < 4


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "grbg", "gbrg"])
def test_a_mosaic_of_one_colour_gives_that_colour(tmp_path, pattern):
    cell = np.array([{"r": 4095, "g": 819, "b": 0}[each] for each in pattern], "<u2")
    np.tile(cell.reshape(2, 2), (6, 4)).tofile(path := tmp_path / "dump.bin")
    raw = f"buffer=8x6_{pattern}12"
    image = culens.read(path, raw=raw)
    assert image.linear
    assert np.array_equal(image.pixels, np.full((6, 8, 3), (65535, 13107, 0)))
    culens.export(path, tmp_path / "out.npy", raw=raw, engine="cpu")
    assert np.array_equal(np.load(tmp_path / "out.npy"), [image.pixels] * 2)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("a.yuv", "must give its size and format"),
        ("a_4x4_nv12.yuv", "takes 24 bytes a frame, and it has 400"),
        ("a_10x4_rggb10.raw", "does not fit in 10 bits"),
    ],
)
def test_a_buffer_that_does_not_fit_is_refused(tmp_path, name, reason):
    (tmp_path / name).write_bytes(b"G" * 400)
    with pytest.raises(FileError, match=reason):
        culens.read(tmp_path / name)


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i8", "f2", "f8", ">u2"])
@pytest.mark.parametrize("shape", [(6, 8), (6, 8, 4)])
def test_npy_keeps_the_type_and_the_numbers(tmp_path, dtype, shape):
    values = (RANDOM.random(shape) * 200).astype(dtype)
    assert culens.write(tmp_path / "a.npy", values) == ()
    assert np.array_equal(found := np.load(tmp_path / "a.npy"), values)
    assert found.dtype == values.dtype.newbyteorder("=")


@pytest.mark.parametrize("stack", [STACK[:3], STACK[..., :2]], ids=["three", "narrow"])
def test_grey_frames_in_npy_are_read_back_as_frames(tmp_path, stack):
    culens.write(tmp_path / "a.npy", stack, layout="nhwc")
    assert np.array_equal(culens.read(tmp_path / "a.npy", frame=2).pixels, stack[2])


def test_exr_holds_half_floats_when_asked(tmp_path):
    light = np.array([[0.1, -3, 1e6, np.inf]], np.float32)
    (loss,) = culens.write(tmp_path / "a.exr", culens.Image(light, linear=True), depth=16)
    stored = OpenEXR.File(str(tmp_path / "a.exr")).channels()["Y"].pixels
    assert "65,504" in loss
    assert stored.tobytes() == np.array([0.1, -3, 65504, np.inf], np.float16).tobytes()


def test_write_takes_what_apply_takes(tmp_path):
    picture, path = (PICTURE * 255).astype(np.uint8), tmp_path / "a.npy"
    culens.write(png := tmp_path / "a.png", picture)
    for given, keywords in [
        (png, {}),
        (PIL.Image.fromarray(picture), {}),
        (dask.array.from_array(picture), {}),
        (picture.transpose(2, 0, 1)[::-1], {"layout": "chw", "order": "bgr"}),
    ]:
        culens.write(path, given, overwrite=True, **keywords)
        assert np.array_equal(np.load(path), picture)
    assert culens.write(tmp_path / "a.tif", STACK, layout="nhwc") == ()
    assert np.array_equal(culens.read(tmp_path / "a.tif", frame=4).pixels, STACK[4])
    with pytest.raises(UsageError, match="the batch has 5"):
        culens.write(tmp_path / "a.jpg", STACK, layout="nhwc")


def test_write_takes_a_device_array(tmp_path, device):
    values, view = RANDOM.integers(0, 2**62, (6, 8, 3)), np.s_[::-1, 1::2]
    culens.write(tmp_path / "a.npy", OnCard(device, values, view))
    assert np.array_equal(np.load(tmp_path / "a.npy"), values[view])
