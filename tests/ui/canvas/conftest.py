import pytest
from PySide6.QtGui import QOffscreenSurface, QOpenGLContext
from PySide6.QtWidgets import QApplication

from culens.interop.registration import Registration
from culens.model.errors import CudaError
from culens.ui.canvas.route import Route
from culens.ui.canvas.surface import configure_opengl
from culens.ui.canvas.widget import Canvas
from tests.support.canvas import Driver

if QApplication.instance() is None:
    configure_opengl()


@pytest.fixture
def open_canvas(qtbot):
    drivers = []

    def open_canvas(choice="cpu", size=(320, 240)):
        canvas = Canvas(choice)
        drivers.append(Driver(canvas, qtbot))
        qtbot.addWidget(canvas, before_close_func=Canvas.shutdown)
        canvas.setGeometry(0, 0, *size)
        with qtbot.waitExposed(canvas):
            canvas.show()
        return drivers[-1]

    return open_canvas


@pytest.fixture
def context(qapp):
    """A current OpenGL context without a window."""
    surface, context = QOffscreenSurface(), QOpenGLContext()
    surface.create()
    assert context.create()
    context.make_current = lambda: context.makeCurrent(surface)
    assert context.make_current()
    yield context
    context.doneCurrent()


@pytest.fixture
def show_panel(qtbot):
    panels = []

    def show_panel(panel, size=(272, 200)):
        panels.append(panel)  # qtbot holds it only weakly
        qtbot.addWidget(panel)
        panel.setGeometry(700, 0, *size)
        with qtbot.waitExposed(panel):
            panel.show()
        return panel

    return show_panel


@pytest.fixture
def driver(open_canvas):
    return open_canvas()


def _emulated_interop(device, monkeypatch):
    from tests.support.interop import EmulatedInterop

    return EmulatedInterop(device).install(monkeypatch)


@pytest.fixture
def interop(emulated_device, monkeypatch):
    """The calls that share memory with a fresh emulated device."""
    return _emulated_interop(emulated_device, monkeypatch)


@pytest.fixture
def sharing_device(device, monkeypatch):
    """The card, or the emulated device made able to share memory with OpenGL."""
    if hasattr(device, "lend"):
        _emulated_interop(device, monkeypatch)
    return device


@pytest.fixture
def refuse_registration(monkeypatch):
    def refuse(*arguments):
        raise CudaError("registration is switched off")

    return lambda: monkeypatch.setattr(Registration, "__init__", refuse)


@pytest.fixture(
    params=[
        "cpu",
        "emulated zero copy",
        "emulated host copy",
        pytest.param("gpu zero copy", marks=pytest.mark.gpu),
        pytest.param("gpu host copy", marks=pytest.mark.gpu),
    ]
)
def routed(request, open_canvas, monkeypatch, refuse_registration):
    """A driver whose canvas must take the route in `.route`."""
    machine, _, route = request.param.partition(" ")
    if machine == "emulated":
        request.getfixturevalue("interop")
    if route == Route.HOST_COPY:
        refuse_registration()
    driver = open_canvas("cuda" if route else "cpu")
    driver.route = Route(route or "CPU")
    yield driver
    assert {frame.route for frame in driver.frames} == {driver.route}


@pytest.fixture
def no_card(monkeypatch):
    def refuse(card=None):
        raise CudaError("no NVIDIA driver was found")

    monkeypatch.setattr("culens.engine.cuda.driver.open_device", refuse)
