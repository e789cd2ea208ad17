import functools
import gc
import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from culens.engine.cpu import CpuEngine
from culens.engine.cuda import driver
from culens.engine.cuda.engine import CudaEngine
from culens.filters.custom import functions
from culens.model.errors import CudaError
from culens.render.worker import PreviewPolicy
from tests.support.display import start_weston, start_xvfb
from tests.support.emulator import EmulatedDevice
from tests.support.platforms import DATA_HOME

pytest_plugins = ["tests.support.command", "tests.support.models"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

_SLOW_WHEN_EMULATED = "deconvolve", "denoise", "nl_means"
open_real_device = driver.open_device


def pytest_addoption(parser):
    parser.addoption("--wayland", action="store_true", help="open the windows under Weston")


def pytest_configure(config):
    runs_tests = hasattr(config, "workerinput") or not config.getoption("numprocesses", None)
    if runs_tests and "DISPLAY" not in os.environ and sys.platform == "linux":
        start_xvfb()
        if config.getoption("wayland"):
            start_weston()
    if "WINEPREFIX" in os.environ and os.name == "nt":
        from PySide6.QtWidgets import QApplication

        # Qt would ask WinRT for the accent colour, and Wine 8 has no answer.
        QApplication.setDesktopSettingsAware(False)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        # Their shuffles make these crawl on the test-only device. The reference's test stays.
        given = item.callspec.params if hasattr(item, "callspec") else {}
        is_slow = item.get_closest_marker("long_when_emulated") or (
            given.get("name") in _SLOW_WHEN_EMULATED
            and item.originalname != "test_matches_its_reference"
        )
        if is_slow and given.get("engine") == "emulated":
            item.add_marker(pytest.mark.long)

    # After a fault the driver can stall in any process, and a window suffers most from that.
    def turn(item):
        is_fatal = item.get_closest_marker("fatal") is not None
        return is_fatal, is_fatal and item.path.parent.name != "window"

    items.sort(key=turn)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        try:
            open_real_device()
        except CudaError as error:
            if os.environ.get("CULENS_REQUIRE_GPU"):
                raise
            pytest.skip(str(error))


@pytest.fixture(scope="session")
def corpus():
    """A folder of public image files, named by CULENS_CORPUS."""
    if "CULENS_CORPUS" not in os.environ:
        pytest.skip("CULENS_CORPUS is not set")
    return Path(os.environ["CULENS_CORPUS"])


@pytest.fixture(scope="session")
def _homes(tmp_path_factory):
    return tmp_path_factory.mktemp("users")


@pytest.fixture(autouse=True)
def _private_user_folders(monkeypatch, _homes):
    home = Path(tempfile.mkdtemp(dir=_homes))
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(home / name.lower()))
    monkeypatch.setenv(DATA_HOME, os.environ["XDG_DATA_HOME"])
    monkeypatch.setattr("culens.render.film_analyses.FOLDER", home / "analyses")


@pytest.fixture(autouse=True)
def _no_lasting_garbage():
    """The command takes all objects so far out of the collector's sight."""
    yield
    gc.unfreeze()


@pytest.fixture(autouse=True)
def _no_python_filters(monkeypatch):
    monkeypatch.setattr(functions, "defined", {})


@pytest.fixture(autouse=True)
def _collect_as_the_viewer_does(request):
    if "qapp" not in request.fixturenames:
        yield
        return
    from culens.ui.collector import collecting_on_this_thread

    request.getfixturevalue("qapp")
    with collecting_on_this_thread():
        yield


@pytest.fixture
def interruptible():
    """Ctrl+C raises, even in a run that was started in the background and so ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@functools.cache
def _shared_emulator():
    return EmulatedDevice()


def _use(device, monkeypatch):
    def open_device(card=None):
        if device.lost:
            raise CudaError(device.lost)
        return device

    def scale(policy, *details):
        """This device is slow enough to get previews, but only on a busy machine."""
        return 1.0 if policy._on_card else preview_scale(policy, *details)

    preview_scale = PreviewPolicy.scale
    monkeypatch.setattr(PreviewPolicy, "scale", scale)
    monkeypatch.setattr(driver, "open_device", open_device)
    return device


@pytest.fixture
def emulated_device(monkeypatch):
    """A fresh test-only device, which `open_engine` finds in place of a card."""
    return _use(EmulatedDevice(), monkeypatch)


_GPU = pytest.param("gpu", marks=pytest.mark.gpu)


def _device_named(name, monkeypatch):
    return open_real_device() if name == "gpu" else _use(_shared_emulator(), monkeypatch)


@pytest.fixture(params=["emulated", _GPU])
def device(request, monkeypatch):
    """Runs a test on the test-only device and on the card."""
    return _device_named(request.param, monkeypatch)


@pytest.fixture(params=["cpu", "emulated", _GPU])
def engine(request, monkeypatch):
    if request.param == "cpu":
        return CpuEngine()
    return CudaEngine(_device_named(request.param, monkeypatch))
