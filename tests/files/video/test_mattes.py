"""A film as a step's mask or file."""

import numpy as np
import pytest

import culens
from culens import Step
from culens.files.video.clip import Clip
from culens.model.errors import CulensError
from tests.files.pictures import save_frames
from tests.support.films import make_video, number_in, numbered, numbers_in

BLACK = np.zeros((48, 64, 3), np.uint8)


@pytest.fixture
def film(tmp_path):
    """Inverting it through a mask gives the mask."""
    return make_video(tmp_path / "film.mp4", [BLACK] * 12)


def numbered_files(folder, name, frames, first=1):
    for number, pixels in enumerate(frames, first):
        culens.write(folder / f"{name}.{number:04}.png", pixels)
    return folder / f"{name}.%04d.png"


def seen(film, step, **options):
    return [number_in(culens.apply(frame, step, **options)) for frame in culens.frames(film)]


@pytest.mark.parametrize(
    ("milliseconds", "count", "wanted"),
    [
        (40, 12, range(12)),
        (20, 24, range(0, 24, 2)),
        (120, 4, np.arange(12) // 3),
        (40.4, 12, range(12)),  # times that are rounded otherwise
        (40, 11, [*range(11), 10]),
    ],
)
def test_a_video_goes_by_time(film, tmp_path, milliseconds, count, wanted):
    starts = [round(milliseconds * number) for number in range(count)]
    matte = make_video(tmp_path / "matte.mp4", count, starts=starts)
    assert seen(film, Step("invert", mask=matte)) == [*wanted]


def test_it_is_decoded_once_as_a_mask_and_as_an_overlay(engine, film, tmp_path, monkeypatch):
    matte, starts, start = make_video(tmp_path / "matte.mp4", 12), [], Clip._start
    monkeypatch.setattr(Clip, "_start", lambda *given: starts.append(1) or start(*given))
    for step in Step("invert", mask=matte), f"overlay:file={matte}":
        starts.clear()
        assert seen(film, step, engine=engine.name) == [*range(12)]
        assert len(starts) <= 6  # two for each of the film, a look at the matte, and the matte


def test_an_animation_moves_with_numbered_files(tmp_path):
    frames = [*map(numbered, range(3))]
    save_frames(matte := tmp_path / "matte.png", frames, duration=125)
    shot = numbered_files(tmp_path, "shot", [BLACK] * 9)
    assert seen(shot, Step("invert", mask=matte)) == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_numbered_files_go_frame_for_frame(film, tmp_path):
    step = Step("invert", mask=numbered_files(tmp_path, "matte", map(numbered, range(12))))
    assert seen(film, step) == [*range(12)]
    assert seen(numbered_files(tmp_path, "shot", [BLACK] * 5, 1001), step) == [*range(5)]
    assert number_in(culens.apply(tmp_path / "shot.1004.png", step)) == 3


@pytest.mark.parametrize("name", ["matte.mp4", "matte.%04d.png"])
def test_an_export_keeps_it_in_step_and_refuses_to_outlast_it(film, tmp_path, name):
    make_video(tmp_path / "matte.mp4", 9)
    numbered_files(tmp_path, "matte", map(numbered, range(9)))
    step = Step("invert", mask=tmp_path / name)
    culens.export(film, tmp_path / "part.mp4", step, start=0.12, end=0.36, fps=12.5)
    assert numbers_in(tmp_path / "part.mp4") == [3, 5, 7]
    with pytest.raises(CulensError, match=r"step 1: invert: mask: .* ends .* before the film"):
        culens.export(film, tmp_path / "out.%04d.png", step)
    assert not [*tmp_path.glob("out*")]
    with pytest.raises(CulensError, match="before the film"):
        seen(film, step)
