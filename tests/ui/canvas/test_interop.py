"""`culens.interop`."""

import numpy as np
import pytest
from OpenGL import GL

import culens
from culens import CulensError
from culens.interop import SharedBuffer, SharedTexture
from culens.interop.registration import Registration
from tests.support.canvas import noise
from tests.support.device_arrays import from_card

pytestmark = pytest.mark.usefixtures("context")
FORMATS = {
    "R8": (GL.GL_R8, GL.GL_RED, GL.GL_UNSIGNED_BYTE, 1, np.uint8),
    "RG16": (GL.GL_RG16, GL.GL_RG, GL.GL_UNSIGNED_SHORT, 2, np.uint16),
    "RGB8": (GL.GL_RGB8, GL.GL_RGB, GL.GL_UNSIGNED_BYTE, 3, np.uint8),
    "RGBA8": (GL.GL_RGBA8, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, 4, np.uint8),
    "RGBA16F": (GL.GL_RGBA16F, GL.GL_RGBA, GL.GL_HALF_FLOAT, 4, np.float16),
    "RGBA32F": (GL.GL_RGBA32F, GL.GL_RGBA, GL.GL_FLOAT, 4, np.float32),
    "RGB8UI": (GL.GL_RGB8UI, GL.GL_RGB_INTEGER, GL.GL_UNSIGNED_BYTE, 3, np.uint8),
    "DEPTH": (GL.GL_DEPTH_COMPONENT32F, GL.GL_DEPTH_COMPONENT, GL.GL_FLOAT, 1, np.float32),
}


def make_texture(name="RGBA8", size=(13, 7), texture=None):
    stored, layout, element, channels, dtype = FORMATS[name]
    texture, pixels = texture or GL.glGenTextures(1), noise(*size, channels, dtype).pixels
    GL.glBindTexture(GL.GL_TEXTURE_2D, texture)
    GL.glTexParameteri(GL.GL_TEXTURE_2D, GL.GL_TEXTURE_MIN_FILTER, GL.GL_NEAREST)
    GL.glPixelStorei(GL.GL_UNPACK_ALIGNMENT, 1)
    GL.glTexImage2D(
        GL.GL_TEXTURE_2D, 0, stored, *size, 0, layout, element, pixels.ctypes._as_parameter_
    )
    GL.glPixelStorei(GL.GL_UNPACK_ALIGNMENT, 4)
    return texture, pixels


def texels(texture, name, like):
    pixels = np.empty_like(like)
    GL.glBindTexture(GL.GL_TEXTURE_2D, texture)
    GL.glPixelStorei(GL.GL_PACK_ALIGNMENT, 1)
    GL.glGetTexImage(GL.GL_TEXTURE_2D, 0, *FORMATS[name][1:3], pixels.ctypes._as_parameter_)
    GL.glPixelStorei(GL.GL_PACK_ALIGNMENT, 4)
    return pixels


def put(device, array, values):
    with device.current():
        device.upload(array.address, np.ascontiguousarray(values), device.new_stream())


@pytest.mark.parametrize("route", ["zero copy", "host copy"])
def test_a_buffer_passes_through_kernels_and_is_read_back(
    sharing_device, refuse_registration, route
):
    if route == "host copy":
        refuse_registration()
    pixels = noise(13, 7, 4).pixels
    with SharedBuffer.from_array(pixels[::-1]) as source, SharedBuffer((7, 13, 4), "u1") as target:
        assert not target.read().any()
        before = sharing_device.counts.copy()
        with source.mapped("r") as given, target.mapped("w") as result:
            assert (given.shape, given.size, given.nbytes) == ((7, 13, 4), 364, 364)
            culens.apply(given, "invert", out=result)
        with target.mapped() as both:
            culens.apply(both, "flip", out=both)
        moved = [sharing_device.counts[way] - before[way] for way in ("uploaded", "downloaded")]
        assert moved == ([0, 0] if route == "zero copy" else [2 * 364] * 2)
        assert np.array_equal(target.read(), culens.apply(pixels[::-1], "invert", "flip"))
        assert (target.route, bool(target.reason)) == (route, route == "host copy")
    assert not GL.glIsBuffer(target.id)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("route", ["image", "pixel buffer", "host copy"])
def test_a_texture_is_read_and_written(
    sharing_device, refuse_registration, monkeypatch, name, route
):
    def refuse(*arguments):
        raise culens.model.errors.CudaError("not this texture")

    if route == "host copy":
        refuse_registration()
    elif route == "pixel buffer":
        monkeypatch.setattr(Registration, "copy_texture", refuse)
    elif name in ("RGB8", "RGB8UI", "DEPTH"):
        route = "pixel buffer"
    texture, pixels = make_texture(name)
    with SharedTexture(texture) as shared:
        assert (shared.route, shared.reason is None) == (route, route == "image")
        with shared.mapped() as array:
            found = from_card(sharing_device, array)
            put(sharing_device, array, pixels[::-1])
    assert found.dtype == pixels.dtype
    assert np.array_equal(found, pixels)
    assert np.array_equal(texels(texture, name, pixels), pixels[::-1])


def test_the_programs_own_opengl_state_is_kept_and_nothing_leaks(interop):
    (texture, pixels), (other, _) = make_texture("RGB8"), make_texture()
    GL.glPixelStorei(GL.GL_PACK_ROW_LENGTH, 99)
    names = GL.GL_TEXTURE_BINDING_2D, GL.GL_PACK_ROW_LENGTH, GL.GL_UNPACK_ALIGNMENT
    names += GL.GL_PIXEL_PACK_BUFFER_BINDING, GL.GL_PIXEL_UNPACK_BUFFER_BINDING
    with SharedTexture(texture) as shared, shared.mapped() as array:
        assert np.array_equal(from_card(interop.device, array), pixels)
    assert [GL.glGetIntegerv(name) for name in names] == [other, 99, 4, 0, 0]
    GL.glPixelStorei(GL.GL_PACK_ROW_LENGTH, 0)
    SharedTexture(other).close()
    assert not interop.resources
    assert not interop.device.blocks


@pytest.mark.parametrize("kind", ["buffer", "texture"])
def test_the_classic_mistakes_are_named(sharing_device, context, kind):
    def make():
        return SharedBuffer((7, 13), "f4") if kind == "buffer" else SharedTexture(texture)

    def refused(words, call):
        with pytest.raises(CulensError, match=words):
            call()

    texture, _ = make_texture()
    shared = make()
    with shared.mapped() as array:
        refused("already mapped", shared.mapped().__enter__)
        refused("already mapped", shared.close)
    refused("unmapped at the end of its with block", lambda: array.address)
    refused("unmapped at the end of its with block", lambda: culens.apply(array, "invert"))
    refused("mode must be", shared.mapped("x").__enter__)
    with pytest.raises(ZeroDivisionError), shared.mapped():
        1 / 0  # noqa: B018
    context.doneCurrent()
    refused("none is current", shared.mapped().__enter__)
    refused("none is current", make)
    context.make_current()
    with shared.mapped() as array:
        assert array.address
    shared.close()
    shared.close()
    refused("is closed", shared.mapped().__enter__)


def test_wrong_sizes_are_named(interop):
    buffer, (texture, _) = SharedBuffer((5, 3), "f4"), make_texture()
    shared = SharedTexture(texture)
    with pytest.raises(CulensError, match=r"holds \(5, 3\) float32, not \(6, 3\) float64"):
        buffer.write(np.ones((6, 3)))
    GL.glBindBuffer(GL.GL_ARRAY_BUFFER, buffer.id)
    GL.glBufferData(GL.GL_ARRAY_BUFFER, 8, None, GL.GL_STATIC_DRAW)
    with pytest.raises(CulensError, match="resized from 60 to 8 bytes"), buffer.mapped():
        pass
    make_texture(size=(2, 2), texture=texture)
    with pytest.raises(CulensError, match=r"from \(7, 13, 4\) uint8 to \(2, 2"), shared.mapped():
        pass


def bound_to(target):
    GL.glBindTexture(target, texture := GL.glGenTextures(1))
    return texture


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: SharedBuffer((0, 3), "f4"), "positive integers"),
        (lambda: SharedBuffer(2.5, "f4"), "positive integers"),
        (lambda: SharedBuffer((10**6, 10**6), "f4"), "needs 4000 GB"),
        (lambda: SharedBuffer(2**40, "u1"), "OpenGL could not get"),
        (lambda: SharedBuffer.from_array(["a"]), "real numbers"),
        (lambda: SharedTexture("scene"), "texture's number"),
        (lambda: SharedTexture(12345), "names no texture"),
        (lambda: SharedTexture(bound_to(GL.GL_TEXTURE_2D)), "no image yet"),
        (lambda: SharedTexture(bound_to(GL.GL_TEXTURE_3D)), "not a GL_TEXTURE_2D"),
    ],
)
def test_what_cannot_be_shared_is_refused(interop, make, words):
    with pytest.raises(CulensError, match=words):
        make()


@pytest.mark.gpu
def test_cupy_and_pytorch_write_a_buffer_on_their_own_streams():
    cupy, torch = pytest.importorskip("cupy"), pytest.importorskip("torch")
    with SharedBuffer.from_array(np.arange(10**6, dtype="f4")) as buffer:
        with buffer.mapped() as array, cupy.cuda.Stream(non_blocking=True):
            cupy.asarray(array)[:] += 1
        with buffer.mapped() as array:
            torch.from_dlpack(array).mul_(2)
        assert np.array_equal(buffer.read(), 2 * np.arange(1, 10**6 + 1))
