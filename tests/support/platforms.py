"""What the tests do differently on Windows, or under Wine in its place."""

import os
import re

import platformdirs
import pytest

needs_posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX's files, signals or tools")

# Results of compilers, by what went into them. Every checkout can use them.
CACHE_FOLDER = platformdirs.user_cache_path("culens", appauthor=False) / "tests"
# What moves the user's data, so that no test touches it.
DATA_HOME = "WIN_PD_OVERRIDE_LOCAL_APPDATA" if os.name == "nt" else "XDG_DATA_HOME"


def with_slashes(printed):
    """Paths as on Linux, in messages and in JSON."""
    return re.sub(r"\\\\|\\(?!u[0-9a-f]{4}|\")", "/", printed) if os.name == "nt" else printed


def long(*values):
    """As parameters that run only with `-m long`."""
    return [pytest.param(value, marks=pytest.mark.long) for value in values]
