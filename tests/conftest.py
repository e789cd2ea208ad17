import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpus():
    """A folder of public image files, named by CULENS_CORPUS."""
    if "CULENS_CORPUS" not in os.environ:
        pytest.skip("CULENS_CORPUS is not set")
    return Path(os.environ["CULENS_CORPUS"])
