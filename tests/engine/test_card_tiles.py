"""A picture that does not fit the card runs there in tiles."""

import cv2
import numpy as np
import pytest

import culens
from culens import Image, Step
from culens.engine.cuda import layout
from culens.engine.cuda.engine import CudaEngine
from culens.engine.native import traits_of
from culens.engine.plan import plan
from culens.model.errors import NotEnoughMemoryError
from culens.model.placement import Region
from culens.render.probes import Values
from tests.engine.test_engines import Screen
from tests.filters.pictures import picture
from tests.support.canvas import as_rgba, steps
from tests.support.device_arrays import OnCard, from_card

PHOTO = picture(size=(1200, 270))
GRADIENT = {"parts": [{"kind": "linear", "from": [0.1, 0.1], "to": [0.8, 0.5]}]}
STACK = (*steps("sobel", "flip", "gaussian_blur:sigma=0.4"), Step("vignette", mask=GRADIENT))


@pytest.fixture
def cap(device, monkeypatch):
    """Limits what may be allocated from now on, and gives the requests that were refused."""
    allocate, free, held, refused = device.allocate, device.free, {}, []

    def cap(most):
        def limited(byte_count):
            if sum(held.values()) + byte_count > most:
                refused.append(byte_count)
                raise NotEnoughMemoryError("the cap is reached")
            held[address := allocate(byte_count)] = byte_count
            return address

        CudaEngine(device).free_memory()
        monkeypatch.setattr(device, "allocate", limited)
        monkeypatch.setattr(device, "free", lambda address: (held.pop(address, 0), free(address)))
        return refused

    yield cap
    CudaEngine(device).free_memory()


def test_a_host_array_stays_off_the_cpu_and_gives_the_same(cap, caplog, tmp_path):
    mask = np.random.default_rng(0).integers(0, 256, PHOTO.shape[:2], np.uint8)
    culens.write(logo := tmp_path / "logo.png", picture("uint8", 4))
    stack = (*STACK, Step("invert", mask=mask), "crop:x=7,y=3", f"overlay:file={logo},size=0.2")
    wanted, refused = culens.apply(PHOTO, *stack, engine="cuda"), cap(27 * PHOTO[..., 0].size)
    assert np.array_equal(culens.apply(PHOTO, *stack), wanted)
    assert refused
    assert "CPU" not in caplog.text


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1, 1:]], ids=["packed", "strided"])
def test_a_device_array_gives_the_same(device, cap, view):
    wanted, array = culens.apply(PHOTO[view], *STACK, engine="cuda"), OnCard(device, PHOTO, view)
    refused = cap(27 * PHOTO[..., 0].size)
    assert np.array_equal(from_card(device, culens.apply(array, *STACK)), wanted)
    assert refused


def test_the_screen_and_the_inspector_show_the_same(device, cap):
    wanted, image = culens.apply(PHOTO, *STACK, engine="cuda"), Image(PHOTO)
    refused, screen = cap(34 * PHOTO[..., 0].size), Screen(CudaEngine(device))
    probe = Values(Region(250, 250, 20, 10))
    reading = screen.only_draw(STACK, image, (probe,)).answers[probe]
    screen.renderer.close()
    assert refused
    assert np.array_equal(screen.pixels, as_rgba(wanted))
    assert np.array_equal(reading.result, wanted[250:260, 250:270])
    assert np.array_equal(reading.source, PHOTO[:, ::-1][250:260, 250:270])


def test_a_drag_in_tiles_seldom_tries_the_whole_again(device, cap, monkeypatch):
    image, screen = Image(PHOTO), Screen(CudaEngine(device))
    stacks = [(*steps(f"sobel:gain={gain}"), *STACK[1:]) for gain in range(1, 4)]
    wanted, tries = culens.apply(PHOTO, *stacks[-1], engine="cuda"), []
    upload, shapes = layout.upload, []
    monkeypatch.setattr(
        layout, "upload", lambda *given: (shapes.append(given[1].shape), upload(*given))[1]
    )
    cap(30 * PHOTO[..., 0].size)
    for stack in stacks:
        shapes.clear()
        screen.only_draw(stack, image)
        tries.append(PHOTO.shape in shapes)
    screen.renderer.close()
    assert tries == [True, True, False]
    assert np.array_equal(screen.pixels, as_rgba(wanted))


def test_making_room_for_a_second_result_spares_the_first(device, cap):
    images, stack = (Image(PHOTO), Image(PHOTO // 2)), STACK[:3]
    wanted = culens.compare(*(culens.apply(each, *stack, engine="cuda") for each in images)).mae
    refused, evaluator = cap(36 * PHOTO[..., 0].size), CudaEngine(device).evaluator()
    first, second = evaluator.full_results([plan(stack, traits_of(each), each) for each in images])
    assert second.differences(first).mae == pytest.approx(wanted)
    evaluator.close()
    assert refused


def test_a_step_that_needs_the_whole_picture_still_runs_out(cap):
    cap(27 * PHOTO[..., 0].size)
    with pytest.raises(NotEnoughMemoryError):
        culens.apply(PHOTO, *STACK, "equalize", engine="cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["gpu"], indirect=True)
def test_200_megapixels_under_4_gigabytes(device, cap):
    pixels = cv2.resize(PHOTO, (17320, 11548), interpolation=cv2.INTER_NEAREST)
    stack = steps("exposure:stops=1", "bilateral:radius=3", "unsharp_mask:sigma=3", "vignette")
    wanted, refused = culens.apply(pixels, *stack, engine="cuda"), cap(4 * 10**9)
    assert np.array_equal(culens.apply(pixels, *stack, engine="cuda"), wanted)
    assert refused
    refused.clear()
    (screen := Screen(CudaEngine(device))).only_draw(stack, Image(pixels))
    screen.renderer.close()
    assert np.array_equal(screen.pixels[..., :3], wanted)
    assert refused
