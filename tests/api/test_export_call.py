"""`culens.export`."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import culens
from culens.edit.edit import Edit
from culens.edit.step import parse_step
from culens.library.edits import save_edits
from tests.files.pictures import noise, save
from tests.support.films import beep_in, make_video, numbers_in


def test_a_picture_is_what_the_command_writes(run):
    save_edits(save(Path("b.png"), noise(4)), Edit((parse_step("sobel"),)))
    culens.write_preset("p.json", "median")
    options = {"preset": "p.json", "edits": True, "long_edge": 20, "quality": 50, "engine": "cpu"}
    (loss,) = culens.export(Path("b.png"), "new/b.jpg", "invert", **options)
    words = "--preset", "p.json", "--edits", "--long-edge", 20, "--quality", 50, "-f", "invert"
    assert run("b.png", "-o", "b.jpg", *words) == (0, [f"culens: b.jpg: {loss}"])
    assert Path("new/b.jpg").read_bytes() == Path("b.jpg").read_bytes()


def test_a_film_keeps_its_sound_and_may_be_numbered_files(run):
    make_video(Path("a.mp4"), sound="aac")
    assert culens.export("a.mp4", "b.mp4", "median", start="0:00.2") == ()
    assert numbers_in("b.mp4") == [*range(5, 30)]
    assert beep_in("b.mp4")[0] == pytest.approx(beep_in("a.mp4")[0] - 0.2, abs=0.005)
    (loss,) = culens.export("a.mp4", "f/a.####.png", end=0.1)
    assert "sound is left out" in loss
    assert culens.export("f/a.####.png", "c.mp4", fps=Fraction(30000, 1001)) == ()
    assert numbers_in("c.mp4") == [0, 1, 2]


def test_what_is_skipped_is_logged(run, caplog):
    for _ in range(2):
        assert culens.export("in/a.png", "out/", skip_existing=True, engine="cpu") == ()
    assert culens.export("in/a.png", "low.png", rating=1) == ()
    assert [each.partition(": ")[2] for each in caplog.messages] == [
        "Skipped, because it exists.",
        "It is rated below 1.",
    ]
    assert not Path("low.png").exists()


@pytest.mark.parametrize(
    ("source", "target", "options", "cause"),
    [
        ("in/a.png", "in/a.png", {}, "already exists"),
        ("absent.png", "b.png", {}, "No such file"),
        ("f.%04d.png", "b.mp4", {}, "no file matches"),
        ("in", "out", {}, "one file or film"),
        (noise(), "b.png", {}, "source must name a file"),
        ("in/a.png", "", {}, "target must name a file"),
        ("in/a.png", "b.png", {"long_edge": "9"}, "long_edge must be a whole number"),
        ("in/a.png", "b.png", {"codec": "hevc"}, "is for videos"),
        ("in/a.png", "b.png", {"raw": "flat"}, "linear"),
        ("in/a.png", "b.mp4", {"start": -1}, "0 seconds or later"),
        ("in/a.png", "b.png", {"overwrite": True, "skip_existing": True}, "contradict"),
    ],
)
def test_a_bad_call_names_the_cause(run, source, target, options, cause):
    with pytest.raises(culens.CulensError, match=cause):
        culens.export(source, target, **options)
    assert [each.name for each in Path().iterdir()] == ["in"]


def test_a_step_on_light_goes_above_a_saved_tone_map_as_in_the_command(tmp_path):
    light = np.linspace(0, 8, 48, dtype=np.float32).reshape(4, 4, 3)
    culens.write(source := tmp_path / "a.exr", culens.Image(light, linear=True))
    culens.write_edit(source, ["tone_map"])
    culens.export(source, tmp_path / "saved.png", "exposure:stops=-2", edits=True)
    culens.export(source, tmp_path / "above.png", "exposure:stops=-2", "tone_map")
    culens.export(source, tmp_path / "below.png", "tone_map", "exposure:stops=-2")
    saved, above, below = (
        culens.read(tmp_path / f"{name}.png").pixels for name in ("saved", "above", "below")
    )
    assert np.array_equal(saved, above)
    assert not np.array_equal(saved, below)
