import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import PIL.Image
import pytest

from culens.assets import SAMPLE

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def pages_with(pattern, marks=()):
    return [
        pytest.param(page, bool(marks), id=page.stem + "-gpu" * bool(marks), marks=marks)
        for page in PAGES
        if re.search(pattern, page.read_text("utf-8"))
    ]


def run(page, folder, gpu=False):
    (folder / "photos").mkdir()
    with PIL.Image.open(SAMPLE) as photo:
        photo.thumbnail((480, 480))
        for name in ("photo.jpg", "photos/a.jpg", "photos/b.jpg"):
            photo.save(folder / name)
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    kept = {"XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))}
    home = {
        "HOME": str(folder),
        "XDG_CONFIG_HOME": str(folder / ".config"),
        "XDG_DATA_HOME": str(folder / ".local/share"),
    }
    return subprocess.run(
        [sys.executable, ROOT / "tests/support/manual.py", page, *["gpu"] * gpu],
        cwd=folder,
        env=os.environ | kept | home | {"PATH": path},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    ("page", "gpu"),
    pages_with("```(python|console)") + pages_with("<!-- needs: gpu -->", pytest.mark.gpu),
)
def test_examples_run(page, gpu, tmp_path):
    done = run(page, tmp_path, gpu)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "block",
    [
        "```python\nabsent\n```",
        "<!-- needs: reader -->\n```python\n(\n```",
        "```console\n$ false\n```",
        "```console\n$ echo one\ntwo\n```",
    ],
)
def test_a_wrong_example_fails(block, tmp_path):
    (page := tmp_path / "page.md").write_text(block)
    assert run(page, tmp_path).returncode == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
