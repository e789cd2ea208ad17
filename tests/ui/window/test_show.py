"""`culens.show` and `culens.qt.Viewer`."""

import importlib
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

import culens
from culens.model.placement import Region
from culens.qt import Viewer
from culens.render.probes import Values
from tests.support.canvas import as_rgba, gate
from tests.support.canvas import noise as noise_image
from tests.support.device_arrays import OnCard, from_card
from tests.support.rendering import render_still
from tests.support.window import shows_newest, wait


def noise(*size, seed=0):
    return noise_image(*size, seed=seed).pixels


@pytest.fixture
def show(themed, qtbot):
    handles = []

    def show(*arguments, **options):
        handles.append(culens.show(*arguments, block=False, **options))
        return handles[-1]

    yield show
    for handle in handles:
        handle.close()


def seen(handle):
    wait(lambda: shows_newest(handle))
    return handle._window.canvas.texture_pixels()


def test_what_was_tuned_comes_back_also_after_closing(show, tmp_path):
    pixels = noise(64, 48)
    planes = pixels[..., ::-1].transpose(2, 0, 1)
    handle = show(planes, "exposure", layout="chw", order="bgr", engine="cpu")
    handle.steps = [*handle.steps, "invert"]
    handle._window.session.document.editor.set_values(0, stops=1)
    wanted = culens.apply(pixels, "exposure:stops=1", "invert", engine="cpu")
    assert np.array_equal(seen(handle), as_rgba(wanted))
    handle.close()
    assert np.array_equal(handle.result(), wanted[..., ::-1].transpose(2, 0, 1))
    culens.write_preset(tmp_path / "a.json", handle.steps)
    assert culens.read_preset(tmp_path / "a.json")[0].filter.stops == 1


def test_a_path_and_a_pil_image_come_back_as_apply_gives_them(show, tmp_path):
    culens.write(tmp_path / "a.png", pixels := noise(20, 10))
    handle = show(tmp_path / "a.png", "invert")
    assert handle._window.windowTitle() == "a.png – culens"
    assert np.array_equal(handle.result().pixels, 255 - pixels)
    handle.update(PIL.Image.fromarray(pixels))
    assert handle.result() == PIL.Image.fromarray(255 - pixels)


def test_a_batch_has_a_slider_that_stays_through_updates(show, card):
    batch = np.stack([noise(20, 10, seed=seed) for seed in range(3)])
    handle = show(batch, "invert", layout="nhwc")
    window = handle._window
    window.stage.frame_bar.axes["N"].slider.setValue(2)
    handle.update(OnCard(card, batch // 2))
    wait(lambda: shows_newest(handle))
    assert np.array_equal(window.canvas.texture_pixels(), as_rgba(255 - batch[2] // 2))
    assert np.array_equal(from_card(card, handle.result()), 255 - batch // 2)


@pytest.mark.parametrize(
    "library", ["numpy", *[pytest.param(each, marks=pytest.mark.gpu) for each in ("cupy", "torch")]]
)
def test_a_python_filter_s_exception_appears_on_its_card(show, library):
    @culens.python_filter(gain=(0, 2))
    def boost(image, gain=1.0):
        assert type(image).__module__ == library
        if gain > 1:
            raise ValueError("<b>too bright</b>")
        return image * gain

    pixels, place = noise(64, 48) // 2 * 2, {"device": "cuda"} if library == "torch" else {}
    handle = show(importlib.import_module(library).asarray(pixels, **place), "flip", boost)
    window = handle._window
    first, second = window.stack.column.cards
    second.controls["gain"].set(2)
    wait(second.problem.isVisible)
    assert second.problem.text().startswith("ValueError: <b>too bright</b> (line ")
    assert not first.problem.isVisible()
    second.controls["gain"].set(0.5)
    assert np.array_equal(seen(handle), as_rgba(pixels[:, ::-1] // 2))
    assert not second.problem.isVisible()


def test_shows_a_copy_through_the_stack_and_follows_updates(show):
    pixels = noise(64, 48)
    handle = show(pixels[..., ::-1].transpose(2, 0, 1), "invert", layout="chw", order="bgr")
    assert np.array_equal(seen(handle), as_rgba(255 - pixels))
    later = noise(33, 20, seed=1)
    planes = later[..., ::-1].transpose(2, 0, 1).copy()
    handle.update(planes)
    planes[:] = 0
    assert np.array_equal(seen(handle), as_rgba(255 - later))
    handle.close()
    handle.update(planes)
    assert not handle.is_open


def test_the_last_update_from_another_thread_is_shown(show):
    handle = show(noise(64, 48), "flip")
    frames = [noise(64, 48, seed=seed) for seed in range(30)]
    thread = threading.Thread(target=lambda: [handle.update(frame) for frame in frames])
    thread.start()
    thread.join()
    assert np.array_equal(seen(handle), as_rgba(frames[-1][:, ::-1]))


def test_a_device_array_never_passes_through_the_host(card, show):
    frames = [noise(65, 47, seed=seed) for seed in range(3)]
    arrays = [OnCard(card, frame) for frame in frames]
    before = card.counts.copy()
    handle = show(arrays[0], "invert")
    for array, frame in zip(arrays, frames, strict=True):
        handle.update(array)
        assert np.array_equal(seen(handle), as_rgba(255 - frame))
    assert [card.counts[way] - before[way] for way in ("uploaded", "downloaded")] == [0, 0]


@pytest.mark.parametrize("on_card", [False, True])
def test_a_float_range_is_fitted_and_the_values_stay_true(card, show, on_card, tmp_path):
    field = np.linspace(-40, 215, 256, dtype=np.float32) * np.ones((9, 1), np.float32)
    field[0, :2] = np.nan, np.inf
    put = (lambda array: OnCard(card, array)) if on_card else (lambda array: array)
    handle = show(put(field))
    assert np.array_equal(seen(handle)[5, :, 0], np.arange(256))
    handle.update(put(field.clip(0, 100)))
    assert np.array_equal(seen(handle)[5, :, 0], np.arange(256).clip(40, 140))

    canvas, readings = handle._window.canvas, []
    canvas.pipeline.watch(readings.append, Values(Region(70, 3, 1, 1)))
    reading = wait(lambda: readings and readings[-1])
    assert [reading.source.item(), reading.result.item()] == pytest.approx([30, 30], abs=1e-4)
    exported = render_still(canvas.engine, handle._window.session.document.image, ()).pixels
    assert np.allclose(exported[5].ravel(), field[5].clip(0, 100), atol=1e-4)


@pytest.mark.parametrize(
    "attend",
    [lambda handle: handle.wait(), lambda handle: handle.update(noise(8, 8))],
    ids=["wait", "update"],
)
def test_ctrl_c_reaches_the_program_even_if_it_comes_during_a_slot(show, attend, interruptible):
    handle = show(noise(8, 8))
    QTimer.singleShot(0, lambda: signal.raise_signal(signal.SIGINT))
    QTimer.singleShot(10_000, handle._window, handle._window.leave)
    with pytest.raises(KeyboardInterrupt):
        attend(handle)
    assert handle.is_open
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_it_blocks_in_a_script_and_not_in_ipython(themed, monkeypatch):
    closed = []

    def close():
        closed.extend(w.close() for w in QApplication.topLevelWidgets() if w.isVisible())

    QTimer.singleShot(300, close)
    assert not culens.show(noise(8, 8)).is_open
    assert closed

    loops = []
    shell = SimpleNamespace(active_eventloop=None, enable_gui=loops.append)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    handle = culens.show(noise(8, 8))
    assert (handle.is_open, loops) == (True, ["qt"])
    handle.close()


@pytest.mark.parametrize(
    "start",
    [
        "import culens, numpy; array = numpy.ones((40, 50))",
        *(
            pytest.param(f"{imports}; array = {made}", marks=pytest.mark.gpu)
            for imports, made in [
                ("import culens, torch", "torch.ones(40, 50).cuda()"),
                ("import torch, culens", "torch.ones(50, 40, 3).cuda().half().transpose(0, 1)"),
                ("import culens, cupy", "cupy.ones((40, 50, 3))"),
                ("import cupy, torch, culens", "cupy.ones((80, 50), 'f4')[::2]"),
                (
                    "import culens, numpy, pycuda.autoinit, pycuda.gpuarray as gpu",
                    "gpu.to_gpu(numpy.ones((40, 50), 'f4'))",
                ),
            ]
        ),
    ],
)
def test_a_script_that_leaves_its_window_open_exits_cleanly(start):
    script = f"""{start}
handle = culens.show(array, "brightness_contrast:brightness=-0.2", block=False)
for _ in range(5):
    handle.update(array)
pixels = handle._window.canvas.texture_pixels()
assert pixels.shape == (40, 50, 4) and (pixels[..., :3] == 204).all()
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")


def test_the_viewer_widget_shows_arrays_and_reports_failures(qtbot):
    viewer, pixels = Viewer(engine="cpu"), noise(40, 30)
    qtbot.addWidget(viewer)
    viewer.set_image(pixels)
    with qtbot.waitSignal(viewer.drawn):
        viewer.show()
    with qtbot.waitSignal(viewer.drawn):
        viewer.set_steps("invert")
    with qtbot.waitSignal(viewer.failed) as failure:
        viewer.set_steps("crop:x=99")
    assert "outside the 40×30 image" in failure.args[0]
    assert np.array_equal(viewer._canvas.texture_pixels(), as_rgba(255 - pixels))


def test_update_does_not_wait_for_the_frame(show):
    held = gate()
    held.is_open.set()
    handle = show(noise(16, 12), held, engine="cpu")
    held.is_open.clear()
    for seed in range(1, 20):
        handle.update(noise(16, 12, seed=seed))
    assert not shows_newest(handle)
    held.is_open.set()
    assert np.array_equal(seen(handle), as_rgba(noise(16, 12, seed=19)))


@pytest.mark.parametrize(
    "start",
    [
        "shown = culens.show(pixels, Litter(), engine='cpu', block=False); update = shown.update",
        """application = QApplication([]); shown = culens.qt.Viewer(engine='cpu'); shown.show()
shown.set_steps(Litter()); update = shown.set_image""",
    ],
    ids=["show", "Viewer"],
)
def test_cycles_are_collected_on_the_gui_thread_only(start, tmp_path):
    script = f"""import gc, threading, culens.qt, numpy
from culens.filters.framework.filter import Filter
from PySide6.QtWidgets import QApplication
class Litter(Filter):
    def on_cpu(self, pixels, traits, rounded):
        for _ in range(20_000):
            cycle = []
            cycle.append(cycle)
        frames.append(1)
        return pixels
pixels, frames, threads = numpy.zeros((8, 8), "u1"), [], set()
{start}
gc.callbacks.append(lambda *_: threads.add(threading.current_thread().name))
while len(frames) < 20 or not threads:
    update(pixels)
    QApplication.processEvents()
print(*threads)
"""
    (path := tmp_path / "script.py").write_text(script)
    ran = subprocess.run([sys.executable, path], capture_output=True, text=True, timeout=90)
    assert (ran.stdout, ran.stderr) == ("MainThread\n", "")
