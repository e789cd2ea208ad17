"""The real weights, downloaded once into the cache, and one picture for all that needs them."""

import functools
import os

import numpy as np
import pytest
from platformdirs import user_cache_path

_GIVEN = os.environ.get("CULENS_MODELS")
_FOLDER = _GIVEN or user_cache_path("culens", appauthor=False) / "tests" / "models"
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

    return np.repeat(np.repeat(astronaut(), 2, axis=0), 2, axis=1)
