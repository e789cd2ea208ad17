"""Public clips against what the ffmpeg program makes of them."""

import json
import os
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import culens
from culens.model.samples import to_unit
from culens.render.sources import VideoSource
from tests.support.platforms import long

CLIPS = Path(os.environ.get("CULENS_CLIPS", "absent"))
_LISTING = CLIPS / "expected.json"
_ALL = json.loads(_LISTING.read_text("utf-8")) if _LISTING.exists() else {}
EXPECTED = {name: each for name, each in _ALL.items() if (CLIPS / name).exists()}
FILMS = [name for name, each in EXPECTED.items() if "refuse" not in each]


@pytest.fixture(autouse=True)
def _as_stored(monkeypatch):
    """The expected values are those of both fields together."""
    monkeypatch.setattr("culens.files.video.pictures.DecodedFrame.is_interlaced", False)


def grid_of(image):
    pixels = np.asarray(image)
    grid = np.zeros((4, 4, pixels.shape[2]))
    for cell in product(range(4), repeat=2):
        part = (
            slice(i * n // 4, (i + 1) * n // 4) for i, n in zip(cell, pixels.shape, strict=False)
        )
        grid[cell] = to_unit(pixels[tuple(part)]).mean((0, 1), np.float64) * 255
    return grid


def check(image, number, expected):
    assert image.pixels.shape[:2] == (expected["height"], expected["width"])
    assert image._metadata.pixel_aspect == pytest.approx(expected["pixel_aspect"], abs=1e-3)
    assert image.linear == bool(expected["hdr"])
    assert image._metadata.time == pytest.approx(expected["times"][str(number)], abs=2e-3)
    if "grids" in expected:
        wanted, grid = np.array(expected["grids"][str(number)]), grid_of(image)
        assert np.abs(grid[..., : wanted.shape[2]] - wanted).max() <= 3
        assert (grid[..., wanted.shape[2] :] > 254.9).all()


@pytest.mark.parametrize("engine_name", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", FILMS)
def test_a_clip_shows_its_frames_forwards_and_backwards(name, engine_name):
    expected = EXPECTED[name]
    with closing(VideoSource(CLIPS / name, engine_name)) as source:
        times, count = source.times(), expected["frames"]
        assert (len(source), source.clip.has_sound) == (count, expected["has_audio"])
        assert times[-1] == pytest.approx(expected["duration"], abs=np.diff(times).max())
        assert not source.counted_first()._metadata.warning
        forwards = [np.asarray(each)[::7, ::7].copy() for each in source.in_order(range(count))]
        for number in reversed(range(count)):
            image = source.frame(number)
            assert np.array_equal(np.asarray(image)[::7, ::7], forwards[number]), number
            if str(number) in expected["times"]:
                check(image, number, expected)


@pytest.mark.parametrize("name", FILMS)
def test_reading_one_frame_finds_it(name):
    for number in EXPECTED[name]["times"]:
        check(culens.read(CLIPS / name, frame=int(number)), number, EXPECTED[name])


@pytest.mark.parametrize("name", [*FILMS[::3], *long(*FILMS[1::3], *FILMS[2::3])])
def test_a_clip_comes_through_an_export(name, command):
    expected = EXPECTED[name]
    # H.264 holds neither alpha nor the thin lines of colour in 4:4:4.
    suffix = "mkv" if name.startswith(("transparent", "testsrc2_444")) else "mp4"
    arguments = ("--codec", "ffv1") if suffix == "mkv" else ("--quality", 90)
    status, _, messages = command(
        "apply", "--engine", "cpu", CLIPS / name, "-o", f"out.{suffix}", *arguments
    )
    assert status == 0, messages
    with closing(VideoSource(Path(f"out.{suffix}"))) as source:
        assert (len(source), source.clip.has_sound) == (expected["frames"], expected["has_audio"])
        source.counted_first()
        for number in expected["times"]:
            image = source.frame(int(number))
            cropped = image.pixels[: expected["height"], : expected["width"]]
            check(
                culens.Image(cropped, linear=image.linear, _metadata=image._metadata),
                number,
                expected,
            )


@pytest.mark.parametrize("name", sorted({*EXPECTED} - {*FILMS}))
def test_sound_alone_is_refused_by_name(name):
    with pytest.raises(culens.CulensError, match=f"{name}: it is an audio file"):
        culens.read(CLIPS / name)
