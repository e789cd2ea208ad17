"""The examples of `culens.interop`. Those with PyCUDA's own context run in another process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import culens
from tests.support.canvas import screen_of

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


def run(script, folder):
    """Returns what the script left in `results`."""
    saving = f"\nimport numpy; numpy.savez({str(folder / 'results')!r}, **results)"
    command = [sys.executable, "-c", textwrap.dedent(script) + saving]
    ended = subprocess.run(command, cwd=EXAMPLES, capture_output=True, text=True, timeout=90)
    assert (ended.returncode, ended.stderr) == (0, "")
    return np.load(folder / "results.npz"), ended.stdout


def keep(name, pixels):
    if folder := os.environ.get("CULENS_SCREENSHOTS"):
        culens.write(Path(folder, f"{name}.png"), pixels, overwrite=True)


@pytest.mark.parametrize("name", ["move_points", "particles"])
def test_the_kernels_compile(name):
    from kernels import compiled

    assert name.encode() in compiled(name, "sm_75")


@pytest.mark.gpu
def test_host_points_come_back_moved(tmp_path):
    script = """
        import runpy
        names = runpy.run_path("move_points.py", run_name="__main__")
        results = {name: names[name] for name in ("before", "after")}
    """
    results, printed = run(script, tmp_path)
    x, y, z = results["before"].T
    wanted = np.column_stack([x, y, z + 0.1 * np.sin(10 * np.hypot(x, y))])
    assert np.allclose(results["after"], wanted, rtol=0, atol=1e-5)
    assert printed.startswith("route: zero copy")


@pytest.mark.gpu
def test_particles_are_drawn_where_the_kernel_moved_them(tmp_path):
    script = """
        from particles import *
        application = QApplication([])
        window = Particles()
        window.show()
        while window.frames < 10:
            application.processEvents()
        shot = window.grabFramebuffer()
        window.makeCurrent()
        print(window.vertices.route)
        results = dict(first=first_states(), frames=window.frames, last=window.vertices.read())
        results["screen"] = np.array(shot.constBits()).reshape(shot.height(), shot.width(), 4)
        window.close()
    """
    results, printed = run(script, tmp_path)
    place, velocity = np.hsplit(results["first"].astype(float), 2)
    for _ in range(results["frames"]):
        velocity -= 0.001 * place * ((place**2).sum(axis=1, keepdims=True) + 0.02) ** -1.5
        place += 0.01 * velocity
    wanted = np.column_stack([place, np.hypot(*velocity.T)])
    assert np.allclose(results["last"], wanted, rtol=0, atol=1e-4)
    screen = results["screen"][..., 2::-1]
    keep("example-particles", screen)
    covered = np.histogram2d(-place[:, 1], place[:, 0], screen.shape[:2], [(-1, 1)] * 2)[0] > 0
    assert 0.1 < covered.mean() < 0.8
    assert (screen.any(axis=2) == covered).mean() > 0.99
    assert printed == "zero copy\n"


def test_the_scene_is_shown_filtered(sharing_device, qtbot, monkeypatch):
    import animation
    from filtered_scene import STEPS, FilteredScene

    if hasattr(sharing_device, "lend"):
        monkeypatch.setattr(animation, "SIDE", 64)
    window = FilteredScene()
    qtbot.addWidget(window)
    with qtbot.waitExposed(window, timeout=60_000):
        window.show()
    shown = screen_of(window)
    window.makeCurrent()
    drawn = window.scene.toImage()
    scene = np.array(drawn.constBits()).reshape(*shown.shape[:2], 4)[..., [2, 1, 0, 3]]
    keep("example-filtered-scene", shown)
    assert 0.05 < scene[..., :3].any(axis=2).mean() < 0.3
    assert np.abs(shown.astype(int) - culens.apply(scene, *STEPS)[..., :3]).max() <= 1
    assert window.source.route == "image"
