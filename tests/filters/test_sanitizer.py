import shutil
import subprocess
import sys

import pytest


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs the CUDA toolkit")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_compute_sanitizer_finds_nothing(tool):
    program = [sys.executable, "-m", "tests.filters.sanitized_run"]
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9", *program]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout[:4000] + ran.stderr[-2000:]
    assert "settings ran" in ran.stdout
    assert "0 errors" in ran.stdout
