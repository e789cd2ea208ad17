"""Marks for what Windows, or Wine in its place, cannot set up."""

import os

import pytest

needs_posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX's files, signals or tools")
