"""`culens compare` and `culens info`."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest

import culens
from tests.files.pictures import noise

CLEAN = noise() // 2


@pytest.fixture
def compare(command):
    culens.write("a.png", CLEAN)
    culens.write("b.png", CLEAN + 1)
    return lambda *arguments: command("compare", "--engine", "cpu", *arguments)


def test_scores_as_json_and_as_text(compare):
    status, output, _ = compare("a.png", "b.png", "--json")
    scores = json.loads(output)
    assert (status, [*scores]) == (0, ["psnr", "ssim", "flip", "mae", "rmse", "max", "relmse"])
    assert (scores["psnr"], scores["mae"]) == pytest.approx((48.1308, 1 / 255), rel=1e-5)
    assert json.loads(compare("a.png", "a.png", "--json")[1])["psnr"] is None
    assert "psnr  48.131 dB" in compare("a.png", "b.png")[1]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("psnr>40", 0),
        (" PSNR ≥ 48 dB and flip<.5", 0),
        ("psnr>40,max<1e-3", 1),
        ("psnr>50", 1),
        ("ssim>0,9", 2),
        ("lpips<1", 2),
        ("psnr>nan", 2),
        ("psnr>40 or __import__('os')", 2),
    ],
)
def test_requirements(compare, text, status):
    found, _, messages = compare("a.png", "b.png", "--require", text)
    assert found == status
    assert ["", "which fails", "psnr, ssim, flip, mae, rmse, max"][status] in messages


def test_equal_pictures_pass_and_nan_never_does(compare):
    assert compare("a.png", "a.png", "--require", "psnr>1000")[0] == 0
    culens.write("nan.tif", np.full(CLEAN.shape, np.nan, np.float32))
    for text in "psnr>0", "flip<9":
        status, output, messages = compare("nan.tif", "nan.tif", "--json", "--require", text)
        assert (status, json.loads(output)["psnr"]) == (1, "nan")
        assert "holds NaN" in messages


def test_the_map_is_written_but_never_over_an_input(compare):
    for name in "map.png", "map.exr":
        assert compare("a.png", "b.png", "--map", name)[0] == 0
    assert culens.read("map.png").pixels.shape == CLEAN.shape
    assert np.array_equal(
        culens.read("map.exr").pixels, culens.compare("a.png", "b.png", engine="cpu").map("flip")
    )
    assert compare("a.png", "b.png", "--map", "./b.png", "--overwrite")[0] == 2
    assert np.array_equal(culens.read("b.png").pixels, CLEAN + 1)


@pytest.mark.parametrize(
    ("pair", "map", "name"),
    [(("a.png", "b.png"), "c.png", "c.png"), (("old", "new"), ".", "1.png.png")],
)
def test_a_map_replaces_a_file_only_when_asked(compare, pair, map, name):
    for folder in "old", "new":
        Path(folder).mkdir()
        culens.write(f"{folder}/1.png", CLEAN)
    culens.write(name, CLEAN)
    status, _, messages = compare(*pair, "--map", map)
    assert (status, "pass --overwrite" in messages) == (1, True)
    assert np.array_equal(culens.read(name).pixels, CLEAN)
    assert compare(*pair, "--map", map, "--overwrite")[0] == 0
    assert not np.array_equal(culens.read(name).pixels, CLEAN)


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_a_map_never_replaces_another_pairs_picture(compare):
    Path("in").mkdir()
    culens.write("in/1.png", CLEAN)
    culens.write("1.png.png", CLEAN)
    Path("in/2.png").symlink_to("../1.png.png")
    assert compare("in", "in", "--map", ".", "--overwrite")[0] == 2
    assert np.array_equal(culens.read("1.png.png").pixels, CLEAN)


def test_folders_are_paired_by_name(compare):
    files = {"old/1.png": CLEAN, "old/2.png": CLEAN, "old/3.png": CLEAN, "old/5.png": CLEAN}
    files |= {
        "new/1.png": CLEAN,
        "new/2.tif": CLEAN + 1,
        "new/4.png": CLEAN,
        "new/5.png": CLEAN[1:],
    }
    for name, pixels in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        culens.write(name, pixels)
    status, output, messages = compare("old", "new", "--json", "--map", "maps")
    assert status == 1
    assert [each.get("max") for each in json.loads(output)] == [
        0,
        pytest.approx(1 / 255),
        None,
        None,
        None,
    ]
    assert "old/3.png has no partner in new" in messages
    assert "new/4.png has no partner in old" in messages
    assert "5.png: the reference is" in messages
    assert sorted(path.name for path in Path("maps").iterdir()) == ["1.png.png", "2.tif.png"]
    assert compare("old", "old")[0] == 0
    assert compare("old", "a.png")[0] == 2


def test_many_files_and_a_folder_give_a_row_each(compare):
    for name, offset in ("x/=1+1.png", 2), ("x/b.png", 3), ("x/c, d.png", 4):
        Path("x").mkdir(exist_ok=True)
        culens.write(name, CLEAN + offset)
    Path("x/torn.png").write_bytes(b"no picture")
    status, output, messages = compare("a.png", "x", "--csv")
    rows = [*csv.DictReader(output.splitlines())]
    assert (status, "torn.png" in messages) == (1, True)
    assert [row["name"] for row in rows] == ["'=1+1.png", "b.png", "c, d.png", "torn.png"]
    assert [row["max"] and round(float(row["max"]) * 255) for row in rows] == [2, 3, 4, ""]
    status, output, _ = compare("a.png", "b.png", "x/b.png", "--map", "maps")
    assert (status, output.splitlines()[2].split()[-1]) == (0, "x/b.png")
    assert Path("maps/x/b.png.png").exists()
    assert [each["name"] for each in json.loads(compare("a.png", ".", "--json")[1])] == ["b.png"]


def test_a_range(compare):
    for name, level in ("c.png", 1000), ("d.png", 1041):
        culens.write(name, np.full((4, 4), level, np.uint16))
    for ends, span in (("0", "4095"), 4095), (("-100", "2000"), 2100):
        scores = json.loads(compare("c.png", "d.png", "--json", "--range", *ends)[1])
        assert scores["mae"] == pytest.approx(41 / span, rel=1e-5)
    assert compare("c.png", "d.png", "--range", "5", "5")[0] == 2


def test_videos_count_with_all_their_frames(compare):
    pytest.importorskip("av")
    for name, frames in ("a", [0, 0, 0, 0]), ("b", [0, 0, 0, 8]), ("c", [0, 0, 0]):
        culens.write_video(f"{name}.mkv", [CLEAN + each for each in frames], codec="ffv1")
    scores = json.loads(compare("a.mkv", "b.mkv", "--json")[1])
    assert (scores["mae"], scores["rmse"]) == pytest.approx((2 / 255, 4 / 255), rel=1e-5)
    assert "has 4 frames and the test has 3" in compare("a.mkv", "c.mkv")[2]


def test_info(command):
    culens.write("a.png", np.zeros((3, 5, 2), np.uint16))
    wanted = {"width": 5, "height": 3, "channels": 2, "dtype": "uint16", "frames": 1, "layers": []}
    assert json.loads(command("info", "a.png", "--json")[1]).items() >= wanted.items()
    assert "5×3" in command("info", "a.png")[1]
    assert command("info", "b.png")[0] == 1
