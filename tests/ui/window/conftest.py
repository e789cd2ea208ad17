import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

import culens
from culens.ui.canvas.surface import configure_opengl
from culens.ui.stack.local.brush import tips
from culens.ui.theme import apply_theme
from tests.support.canvas import noise
from tests.support.interop import EmulatedInterop
from tests.support.window import User

if QApplication.instance() is None:
    configure_opengl()


@pytest.fixture(scope="session")
def themed(qapp):
    qapp.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    apply_theme(qapp)


@pytest.fixture
def start(themed, qtbot):
    """Opens a window. qtbot fails the test on an exception in any slot."""
    users = []

    def start(*paths, **details):
        users.append(User(*paths, **details))
        return users[-1]

    yield start
    for user in users:
        user.leave()


@pytest.fixture
def card(device, monkeypatch):
    if device.name == "Emulated card":
        EmulatedInterop(device).install(monkeypatch)
    return device


@pytest.fixture
def photos(tmp_path):
    """Three files in natural order, which is not the order of their letters."""
    paths = [tmp_path / "photos" / f"shot {number}.png" for number in (1, 2, 10)]
    paths[0].parent.mkdir()
    for seed, path in enumerate(paths):
        culens.write(path, noise(96, 64, seed=seed))
    return paths


@pytest.fixture
def user(start, photos):
    return start(photos[0])


@pytest.fixture(autouse=True)
def _first_tips(monkeypatch):
    for name, tip in tips.items():
        monkeypatch.setitem(tips, name, tip)
