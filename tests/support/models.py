"""The real weights, downloaded once into the cache, and one picture for all that needs them."""

import functools
import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import cv2
import pytest
from platformdirs import user_cache_path

_GIVEN = os.environ.get("CULENS_MODELS")
_FOLDER = _GIVEN or user_cache_path("culens", appauthor=False) / "tests" / "models"
WEIGHTS = bytes(range(256)) * 4096  # what the stand-in for Hugging Face serves
# In mask coordinates
FACE, HAIR, SUIT, HELMET, WALL = (0.44, 0.23), (0.44, 0.08), (0.3, 0.65), (0.8, 0.9), (0.65, 0.1)


@pytest.fixture(autouse=True)
def _no_models(monkeypatch):
    monkeypatch.delenv("CULENS_MODELS", raising=False)


@pytest.fixture
def model(monkeypatch, _no_models):
    from filelock import FileLock

    from culens.learned.models import SAM

    monkeypatch.setenv("CULENS_MODELS", str(_FOLDER))
    SAM.path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(SAM.path.with_suffix(".lock")):
        if not SAM.path.exists():
            SAM.download()


@functools.cache
def portrait():
    """It has the model's size. The CPU keeps its last embedding, which takes seconds to make."""
    from skimage.data import astronaut

    return cv2.resize(astronaut(), (1024, 1024))


class _Answer(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.asked.append(self.path)
        if hub.status:
            self.send_response(hub.status)
            self.send_header("Content-Length", max(len(WEIGHTS), len(hub.body)))
            self.end_headers()
            self.wfile.write(hub.body[:500])
            hub.goes_on.wait()
            self.wfile.write(hub.body[500:])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    """A local server in the place of Hugging Face, with a small model in the place of SAM."""
    from culens.learned import models

    server = HTTPServer(("127.0.0.1", 0), _Answer)
    server.asked, server.status, server.body, server.goes_on = [], 200, WEIGHTS, threading.Event()
    server.goes_on.set()
    server.handle_error = lambda *_: None  # a cancelled download hangs up
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(models.SAM, "byte_count", len(WEIGHTS))
    monkeypatch.setattr(models.SAM, "sha256", hashlib.sha256(WEIGHTS).hexdigest())
    yield server
    server.goes_on.set()
    server.shutdown()
    server.server_close()
