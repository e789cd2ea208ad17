"""What the manual shows, and what users stored with a release, keeps working."""

import json
import shutil
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest

import culens
from culens.exporting.recipes import load_recipes, recipes_path
from tests.filters.pictures import picture
from tests.promises.interface import PINNED, facts
from tests.support.custom import save_filter, shifted

CUSTOM = Path(__file__).with_name("version_1.cu").read_text("utf-8")


def test_the_manual_s_interface_is_whole_and_all_of_it_is_pinned():
    pinned, current = set(PINNED.read_text("utf-8").splitlines()), set(facts())
    assert pinned - current == set(), "a released program relies on these"
    assert current - pinned == set(), "run python -m tests.promises.interface"


def test_a_version_1_custom_filter_gives_its_pixels(device):
    save_filter("version 1", CUSTOM)
    pixels = picture("float32", 3)
    between = (shifted(pixels, -3) + shifted(pixels, -4)) / 2
    wanted = (0.75 * pixels[::-1, ::-1] + 0.25 * between) / 2
    assert np.allclose(culens.apply(pixels, "custom.version_1"), wanted, atol=1e-6)


def test_a_version_2_custom_filter_gives_its_pixels(device):
    save_filter("version 2", Path(__file__).with_name("version_2.cu").read_text("utf-8"))
    pixels = picture("float32", 3)
    red, counted = shifted(pixels[:, ::-1], -1)[..., 0], np.full(pixels.shape[:2], 3 * 2 + 4 * 4)
    wanted = np.dstack([red + 1, pixels[..., 1] + 0x88 / 255, counted])
    assert np.allclose(culens.apply(pixels, "custom.version_2"), wanted, atol=1e-6)
    assert np.array_equal(culens.apply(pixels, "custom.version_2:mode=keep"), pixels)


def test_a_version_2_preset_gives_its_pixels(engine):
    stack = culens.read_preset(Path(__file__).with_name("version_2.json"))
    x, y = np.meshgrid(np.arange(1, 9) / 9, np.arange(1, 5) / 5)
    pixels = np.dstack([x, y, 1 - x * y]).astype(np.float32)
    wanted = np.loadtxt(Path(__file__).with_name("version_2.txt")).reshape(pixels.shape)
    assert np.allclose(culens.apply(pixels, *stack, engine=engine.name), wanted, atol=2e-4)


def test_version_1_recipes_open_whole():
    recipes_path().parent.mkdir(parents=True)
    shutil.copy(stored := Path(__file__).with_name("recipes_1.json"), recipes_path())
    ((name, wanted),) = json.loads(stored.read_bytes())["recipes"].items()
    assert vars(load_recipes()[name]).items() >= wanted.items()


def test_a_preset_keeps_reading_raw_files_as_linear_light(tmp_path):
    path = tmp_path / "linear.json"
    path.write_text('{"version": 2, "source": {"raw": "linear"}, "steps": []}')
    assert culens.read_preset(path) == (culens.SourceSettings(raw="linear"),)


@pytest.mark.parametrize(
    ("words", "keys"),
    [
        ("info a.png", "format width height channels dtype linear frames axes layers"),
        ("compare a.png a.png", "psnr ssim flip mae rmse max"),
        ("apply a.png -o b.png", "input output status messages"),
        ("doctor", "gpu driver nvrtc gl_renderer gl_version route reason remedy kernel extras"),
    ],
)
def test_the_commands_keep_their_keys(command, words, keys):
    culens.write("a.png", picture("uint8", 3))
    status, printed, _ = command(*words.split(), "--json")
    assert status == 0
    assert json.loads(printed).keys() >= set(keys.split())


def test_both_launchers_are_installed():
    assert {"culens", "culensw"} <= distribution("culens").entry_points.names
