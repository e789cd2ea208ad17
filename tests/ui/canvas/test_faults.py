"""Each fault ends in one clear message, and the right picture where there can be one."""

import numpy as np
import pytest
from PySide6.QtGui import QSurfaceFormat

from culens.filters.framework.filter import Filter
from culens.interop.lending import LendableBuffer
from culens.model.errors import FilterError, NotEnoughMemoryError
from culens.render.sources import Still
from culens.ui.canvas.route import Route
from tests.support.canvas import as_rgba, noise, run_script, steps

INVERT = steps("invert")


def assert_inverted(driver, image, route):
    assert np.array_equal(driver.canvas.texture_pixels(), as_rgba(255 - image.pixels))
    assert driver.frames[-1].route is route
    assert not driver.failures


@pytest.mark.parametrize("call", ["cuGraphicsGLRegisterBuffer", "cuGraphicsMapResources"])
def test_failed_sharing_gives_the_same_pixels_through_the_host(interop, open_canvas, call):
    interop.failures[call] = "CUDA_ERROR_OPERATING_SYSTEM"
    driver = open_canvas("cuda")
    for image in (noise(9, 5), noise(12, 7)):
        driver.show(image, INVERT)
        assert_inverted(driver, image, Route.HOST_COPY)
    assert len(driver.notices) == 1
    assert f"{call} failed with CUDA_ERROR_OPERATING_SYSTEM" in driver.notices[0]


def test_without_a_card_auto_says_so_and_cuda_fails(no_card, open_canvas):
    image, automatic, strict = noise(9, 5), open_canvas("auto"), open_canvas("cuda")
    automatic.show(image, INVERT)
    assert_inverted(automatic, image, Route.CPU)
    assert automatic.notices == ["Using the CPU engine: no NVIDIA driver was found"]
    strict.show(image, INVERT)
    assert strict.failures == ["The CUDA engine cannot start: no NVIDIA driver was found"]
    assert not strict.frames


def test_what_exceeds_the_card_runs_on_the_cpu_until_something_fits(interop, open_canvas):
    interop.device.capacity = 1_500_000
    driver, small, large = open_canvas("auto"), noise(9, 5), noise(800, 600)
    driver.show(large, steps("exposure"))
    driver.show(large, INVERT)
    assert_inverted(driver, large, Route.CPU)
    assert driver.notices == ["Using the CPU engine: the Emulated card is out of memory"]
    driver.show(small, INVERT)
    assert_inverted(driver, small, Route.ZERO_COPY)


def test_with_the_cuda_engine_a_full_card_is_an_error(interop, open_canvas):
    interop.device.capacity = 1_500_000
    driver, small = open_canvas("cuda"), noise(9, 5)
    driver.show(small)
    driver.show(noise(800, 600))
    assert driver.failures == ["the Emulated card is out of memory"]
    assert np.array_equal(driver.canvas.texture_pixels(), as_rgba(small.pixels))


@pytest.mark.parametrize("while_mapped", [False, True])
def test_a_lost_context_goes_to_the_cpu_for_good(interop, open_canvas, while_mapped):
    driver, image = open_canvas("auto"), noise(9, 5)
    blamed, running = [], steps("exposure:stops=1") if while_mapped else INVERT
    driver.canvas.context_lost.connect(blamed.append)
    driver.show(image)
    if while_mapped:
        driver.canvas.set_content(Still(image), running)
    interop.device.lost = "CUDA has stopped"
    for shown in (image, noise(3, 3)):
        driver.show(shown, INVERT)
        assert_inverted(driver, shown, Route.CPU)
    assert driver.notices == ["Using the CPU engine: CUDA has stopped"]
    assert blamed == [running]


def test_opengl_out_of_memory_keeps_the_last_picture(driver, monkeypatch):
    def refuse(*arguments):
        raise NotEnoughMemoryError("OpenGL could not get 1 MB")

    image = noise(9, 5)
    driver.show(image)
    with monkeypatch.context() as patch:
        patch.setattr(LendableBuffer, "_allocate", refuse)
        driver.show(noise(20, 20))
    assert driver.failures.pop() == "OpenGL could not get 1 MB"
    assert np.array_equal(driver.canvas.texture_pixels(), as_rgba(image.pixels))
    driver.show(image, INVERT)
    assert_inverted(driver, image, Route.CPU)


@pytest.mark.parametrize("error", [FilterError("it cannot run"), KeyError("it cannot run")])
def test_a_failing_step_is_reported_once_and_the_picture_stays(driver, error):
    class Broken(Filter):
        def on_cpu(self, pixels, traits, rounded):
            raise error

    image = noise(9, 5)
    driver.show(image)
    driver.show(image, steps(Broken()))
    assert "it cannot run" in driver.failures.pop()
    assert np.array_equal(driver.canvas.texture_pixels(), as_rgba(image.pixels))
    driver.show(image, INVERT)
    assert_inverted(driver, image, Route.CPU)


def test_an_error_in_painting_is_reported_once(driver, monkeypatch):
    monkeypatch.setattr("culens.ui.canvas.drawing.draw", lambda *arguments: 1 / 0)
    for _ in range(3):
        driver.canvas.grabFramebuffer()
        driver.qtbot.wait(1)
    assert len(driver.failures) == 1
    assert "ZeroDivisionError" in driver.failures[0]


def test_opengl_that_is_too_old_is_named(open_canvas, monkeypatch):
    monkeypatch.setattr(QSurfaceFormat, "majorVersion", lambda self: 2)
    driver = open_canvas()
    driver.wait(lambda: bool(driver.failures))
    assert len(driver.failures) == 1
    assert "needs OpenGL 3.3, and this display has OpenGL 2." in driver.failures[0]


ENGINES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.mark.parametrize("choice", ENGINES)
def test_the_picture_returns_when_the_context_is_recreated(choice):
    printed = run_script(f"""
        application = QApplication([])  # without shared contexts, so that a new parent ends one
        windows, canvas, image = [QWidget(), QWidget()], Canvas({choice!r}), noise(400, 300)
        canvas.failed.connect(print)
        contexts = []
        for window, stack in zip(windows, [(), steps("invert")]):
            canvas.set_content(Still(image), stack)
            canvas.setParent(window)
            window.show()
            while not canvas.is_idle:
                application.processEvents()
            contexts.append(canvas.pipeline.graphics)
        assert contexts[0] is not contexts[1]
        assert (canvas.texture_pixels() == as_rgba(255 - image.pixels)).all()
        print(canvas.report.route)
    """)
    assert printed == {"cpu": "CPU\n", "cuda": "zero copy\n"}[choice]


@pytest.mark.parametrize("choice", ENGINES)
@pytest.mark.parametrize("ending", ["canvas.close()", "canvas.deleteLater()", "raise SystemExit"])
def test_ending_during_a_render_is_silent(choice, ending):
    printed = run_script(f"""
        configure_opengl()
        application, canvas, image = QApplication([]), Canvas({choice!r}), noise(2000, 1500)
        canvas.show()
        canvas.set_content(Still(image), ())
        while not canvas.is_idle:
            application.processEvents()
        canvas.set_content(Still(image), steps("bilateral:radius=5", "gaussian_blur", "sobel"))
        print(canvas.is_idle)
        {ending}
        QTimer.singleShot(0, application.quit)
        application.exec()
    """)
    assert printed == "False\n"


def test_the_failure_of_a_request_that_is_out_of_date_is_not_reported(driver):
    driver.show(image := noise(20, 20))
    driver.canvas.set_content(Still(image), steps("crop:x=99"))
    driver.show(image, steps("invert"))
    assert not driver.failures
    driver.show(image, steps("crop:x=99"))
    assert len(driver.failures) == 1
