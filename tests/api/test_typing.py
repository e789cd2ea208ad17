import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import culens.filters
from tests.support.platforms import CACHE_FOLDER

ROOT = Path(__file__).parents[2]
SCRIPT = ROOT / "tests/api/typed_script.py"


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_a_user_s_script_passes_strictly_except_where_it_is_wrong(checker, tmp_path):
    (tmp_path / "script.py").write_text(text := SCRIPT.read_text())
    (tmp_path / "pyrightconfig.json").write_text(json.dumps({"typeCheckingMode": "strict"}))
    options = {
        # With the project's settings its cache serves. They are --strict.
        "mypy": ["--config-file", ROOT / "pyproject.toml", "--cache-dir", CACHE_FOLDER / "mypy"],
        "pyright": ["--pythonpath", sys.executable],
    }
    done = subprocess.run(
        [sys.executable, "-m", checker, *options[checker], "script.py"],
        cwd=tmp_path,
        env=os.environ | {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"},  # or it asks for newer versions
        capture_output=True,
        text=True,
    )
    found = {int(line) for line in re.findall(r"script\.py:(\d+).* error", done.stdout)}
    wrong = {number for number, line in enumerate(text.splitlines(), 1) if line.endswith("# wrong")}
    assert found == wrong, done.stdout + done.stderr


def test_editors_see_every_filter():
    tree = ast.parse(Path(culens.filters.__file__).read_text())
    listed = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias) and node.asname}
    assert listed == set(culens.filters.__all__)
