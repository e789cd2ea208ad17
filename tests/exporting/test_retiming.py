"""--speed and --interpolate."""

import av
import numpy as np
import pytest
from skimage import data

import culens
from culens.model.errors import UsageError
from tests.support.films import beep_in, decoded, filmed, make_video, numbers_in, starts_in

LOSSLESS = {"codec": "libx264rgb", "pix_fmt": "rgb24", "options": {"crf": "0"}}


def scene(times):
    """A pan, and a square that moves against it."""
    frames = filmed(data.coffee(), [(4 * at, 0, 0) for at in times], (160, 96))
    for at, frame in zip(times, frames, strict=True):
        frame[30:70, round(30 + 4 * at) :][:, :40] = data.astronaut()[80:120, 200:240]
    return frames


def exported(film, folder, **options):
    culens.export(film, folder / "%02d.png", **{"engine": "cpu"} | options)
    return np.array([each.pixels for each in culens.frames(folder / "%02d.png")], float)


@pytest.mark.parametrize("options", [{"speed": 0.25}, {"fps": 100, "interpolate": True}])
def test_new_frames_lie_along_the_motion_and_none_across_a_cut(tmp_path, options):
    other = data.astronaut()[300:396, :160].copy()
    film = make_video(tmp_path / "a.mkv", [*scene(range(3)), other], **LOSSLESS)
    found, true = exported(film, tmp_path / "b", **options), scene(np.arange(9) / 4)
    np.testing.assert_array_equal(found[:9:4], true[::4])
    assert np.abs(found[:9] - true).mean(axis=(1, 2, 3)).max() < 1
    np.testing.assert_array_equal(found[8:], [true[8]] * 4 + [other] * 4)


def test_the_card_makes_the_same_frames(device, tmp_path):
    for at, frame in enumerate(scene(range(2))):
        pixels = np.dstack([frame, frame[..., 0] | 128])[:70, :99]
        np.save(tmp_path / f"a.{at}.npy", np.float32(pixels / 255))
    for engine in "cuda", "cpu":
        target = tmp_path / f"{engine}.%d.tif"
        culens.export(tmp_path / "a.%d.npy", target, engine=engine, fps=72, interpolate=True)
    found, wanted = (culens.read(tmp_path / f"{engine}.2.tif").pixels for engine in ("cuda", "cpu"))
    # Where one thing hides another the flow is uncertain, and there rounding counts most.
    assert (np.percentile(np.abs(found - wanted), [95, 100]) < (2e-4, 3 / 255)).all()
    assert np.abs(found - np.load(tmp_path / "a.0.npy")).mean() > 0.01


@pytest.mark.parametrize(("speed", "name"), [(0.2, "b.mp4"), (2, "b.mkv")])
def test_sound_and_chapters_follow_the_speed_and_the_pitch_stays(tmp_path, speed, name):
    def add_chapter(output):
        chapter = {"id": 1, "start": 400, "end": 800, "metadata": {"title": "Beep"}}
        output.set_chapters([chapter | {"time_base": output.streams[0].time_base}])

    film = make_video(tmp_path / "a.mkv", 25, sound="flac", more=[add_chapter])
    options = {"speed": speed, "interpolate": False, "start": 0.2, "end": 0.84, "engine": "cpu"}
    (said,) = culens.export(film, target := tmp_path / name, **options)
    assert "speed" in said
    assert numbers_in(target) == [5 + int(at * speed + 1e-9) for at in range(round(16 / speed))]
    assert starts_in(target)[:3] == [0, 40, 80]
    assert beep_in(target)[0] * speed == pytest.approx(0.2, abs=0.04)  # less than a frame
    with av.open(str(target)) as container:
        chapter = container.chapters()[-1]
        sound = np.hstack([each.to_ndarray()[0] for each in container.decode(audio=0)])
    assert chapter["start"] * chapter["time_base"] == pytest.approx(0.2 / speed)
    assert np.abs(np.fft.rfft(sound, 10 * 48_000)).argmax() / 10 == pytest.approx(440, abs=3)
    assert len(sound) / 48_000 == pytest.approx(len(decoded(target)) / 25, rel=0.15)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"speed": 0}, "0.01 to 100"), ({"speed": "x"}, "a number"), ({"interpolate": True}, "needs")],
)
def test_bad_options_are_named(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        culens.export(make_video(tmp_path / "a.mp4", 2), tmp_path / "b.mp4", **options)
