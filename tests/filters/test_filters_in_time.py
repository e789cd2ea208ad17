"""`temporal_denoise` and `stabilize`, on films whose truth is known."""

import logging

import numpy as np
import pytest
from skimage import data

import culens
from culens.edit.step import parse_step
from culens.engine.cpu import CpuEngine
from culens.engine.native import traits_of
from culens.engine.plan import stack_at
from culens.filters.algorithms.camera_motion import CameraMotion
from culens.render import film_analyses
from culens.render.renderer import render_image
from culens.render.sources import SequenceSource, VideoSource
from culens.render.step_inputs import analysis_job
from tests.support.films import filmed, make_video, shake_in

SIGMA = 0.05


def psnr(found, true):
    return -10 * np.log10(np.mean(np.square(np.asarray(found, float) - true)))


def numbered_files(folder, frames):
    paths = [folder / f"shot.{number:04d}.npy" for number in range(len(frames))]
    for path, frame in zip(paths, frames, strict=True):
        np.save(path, frame)
    return SequenceSource(paths)


def noisy(frames):
    noise = np.random.default_rng(0).normal(0, SIGMA, np.shape(frames))
    return (frames + noise).astype(np.float32)


def panning(photo, count=7, size=(96, 64)):
    return np.float32(filmed(photo, [(1.4 * at, 0.6 * at, 0) for at in range(count)], size)) / 255


def rendered(source, step, at, engine=None):
    return render_image(engine or CpuEngine(), source, (parse_step(step),), time=at).pixels


@pytest.mark.parametrize("strength", [SIGMA, 0])
def test_neighbours_gain_two_decibels_and_a_moving_thing_leaves_no_trail(tmp_path, strength):
    true = panning(data.coffee(), size=(160, 120))
    for at, frame in enumerate(true):
        frame[40:50, 20 * at + 10 :][:, :10] += 0.15
        frame[80:90, 20 * at + 10 :][:, :10] += (0.12, -0.12, 0)  # which the flow cannot see
    film = numbered_files(tmp_path, noisy(true))
    found, alone = (
        rendered(film, f"{name}:{strength=}", 3) for name in ("temporal_denoise", "denoise")
    )
    assert psnr(found, true[3]) > psnr(alone, true[3]) + 2
    for at in range(7):
        for place in (
            np.s_[41:49, 20 * at + 11 : 20 * at + 19],
            np.s_[81:89, 20 * at + 11 : 20 * at + 19],
        ):
            own, spatial = (
                abs((each - true[3])[place].mean(axis=(0, 1))).max() for each in (found, alone)
            )
            assert own < spatial + 0.01


def test_clipped_noise_leaves_black_and_white_as_they_were(engine, tmp_path):
    true = np.broadcast_to(np.repeat([0, 0.03, 0.5, 1], 24)[:, None], (3, 48, 96, 3))
    film = numbered_files(tmp_path, np.uint8(noisy(true).clip(0, 1) * 255 + 0.5))
    found = rendered(film, f"temporal_denoise:strength={SIGMA}", 1, engine) / 255
    assert abs(found - true[1]).reshape(48, 4, 24, 3)[:, :, 6:-6].mean(axis=(0, 2, 3)).max() < 0.006


def test_nothing_comes_across_a_cut(tmp_path):
    shot, results = noisy(panning(data.coffee(), 4)), []
    for number, photo in enumerate([data.astronaut(), data.chelsea()]):
        (folder := tmp_path / str(number)).mkdir()
        film = numbered_files(folder, [*shot, *noisy(panning(photo, 3))])
        results.append(rendered(film, "temporal_denoise", 3))
    np.testing.assert_array_equal(*results)


def test_repeated_frames_are_cleaned_as_one_alone(tmp_path):
    true = panning(data.coffee(), 1)
    film = numbered_files(tmp_path, [noisy(true)[0]] * 3)
    found, alone = (rendered(film, name, 1) for name in ("temporal_denoise", "denoise"))
    assert psnr(found, true[0]) > psnr(alone, true[0]) - 0.3


@pytest.mark.parametrize(
    ("kept", "step"),
    [(np.s_[:], "temporal_denoise:frames=2"), (np.s_[:2], "temporal_denoise:strength=0.05")],
)
def test_both_engines_clean_alike(engine, tmp_path, kept, step):
    film = numbered_files(
        tmp_path, noisy(panning(data.coffee(), 4, (75, 45)))[..., kept].clip(0, 1)
    )
    found, wanted = (rendered(film, step, 1, each) for each in (engine, CpuEngine()))
    np.testing.assert_allclose(found, wanted, atol=2e-4)
    assert np.abs(found - film.frame(1).pixels).mean() > 0.01


def shaky(count=40, pan=0.0, photo=None):
    shake = np.random.default_rng(1).normal(0, (1.5, 1.5, 0.3), (count, 3))
    path = shake + np.outer(range(count), (pan, 0, 0))
    return filmed(data.coffee() if photo is None else photo, path, (192, 128))


def steadied(path, step="stabilize"):
    return [culens.apply(each, step, engine="cpu").pixels for each in culens.frames(path)]


def test_shake_goes_and_a_pan_stays(tmp_path):
    frames = steadied(make_video(tmp_path / "a.mp4", given := shaky(pan=2)))
    (shake, pan), (before, _) = shake_in(frames), shake_in(given)
    assert shake < 0.05 * before
    assert 2 < pan < 2 * 1.15


def test_a_locked_view_stands_still_and_each_shot_has_its_own_crop(tmp_path):
    calm = filmed(data.astronaut(), [(0, 0, 0)] * 5, (192, 128))
    frames = steadied(make_video(tmp_path / "a.mp4", [*shaky(20), *calm]), "stabilize:lock=true")
    assert max(shake_in(frames[:20:19])[1], shake_in(frames[:20])[0]) < 0.2
    np.testing.assert_allclose(frames[22], culens.read(tmp_path / "a.mp4", frame=22).pixels, atol=2)


def test_the_camera_is_told_from_a_subject_and_errors_do_not_add_up(tmp_path):
    path = np.random.default_rng(0).normal(0, (2, 2, 0.3), (48, 3))
    frames = filmed(data.coffee(), [*path, path[0]], (320, 180))
    for at, frame in enumerate(frames):
        frame[50:150, 40 + 2 * at :][:, :120] = data.astronaut()[50:150, 150:270]
    film = make_video(tmp_path / "a.mp4", frames, options={"crf": "23"})
    _, factors, shifts = CameraMotion().of(VideoSource(film))[1:].T
    assert abs(320 * shifts[:-1] - np.diff(path[:, :2] @ (1, 1j))).max() < 0.4
    assert abs(320 * shifts @ np.cumprod([1, *factors[:-1]])) < 0.3


def test_measurements_are_analysed_over_their_own_range(tmp_path):
    frames = filmed(data.camera(), [(0, 0, 0), (3, 0, 0)], (160, 120))
    film = numbered_files(tmp_path, np.float32(frames) * 40 + 500)
    assert 160 * CameraMotion().of(film)[1, 2] == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("size", [(96, 2), (2, 2), (64, 48)])
def test_a_film_without_features_stays(tmp_path, size):
    film = make_video(tmp_path / "a.mp4", [np.full((*size[::-1], 3), 90, np.uint8)] * 2)
    np.testing.assert_array_equal(steadied(film), steadied(film, "stabilize:smoothness=0"))


@pytest.mark.parametrize("above", [(), ("crop:x=20,y=10,width=120,height=100", "rotate")])
def test_no_edge_shows_and_the_crop_keeps_its_limit(tmp_path, above):
    stack = tuple(map(parse_step, (*above, "stabilize:lock=true,max_crop=0.12")))
    corners = []
    for frame in culens.frames(make_video(tmp_path / "a.mp4", shaky(30, pan=3))):
        job = analysis_job(CameraMotion(), frame)
        steps = stack_at(stack, traits_of(frame), frame, lambda _, job=job: job.result(True))
        corners.append(steps[-1].filter.corners)
    corners = np.array(corners)
    assert -1e-6 < corners.min() < corners.max() < 1 + 1e-6
    assert min(corners.min(), 1 - corners.max()) < 1e-6
    assert (corners[:, 1, 0] - corners[:, 0, 0]).min() > 0.875


def test_a_frame_is_the_same_however_it_is_reached_and_the_analysis_is_kept(tmp_path, monkeypatch):
    path, steps = (
        make_video(tmp_path / "a.mp4", shaky(14)),
        ("stabilize", "temporal_denoise:frames=2"),
    )
    culens.export(path, tmp_path / "b.%02d.png", *steps, engine="cpu", start=0.4)
    film_analyses._jobs.clear()
    monkeypatch.setattr(CameraMotion, "of", None)
    source = VideoSource(path)
    for at in 13, 10:
        sought = render_image(CpuEngine(), source, tuple(map(parse_step, steps)), time=at)
        read = culens.apply(culens.read(path, frame=at), *steps, engine="cpu")
        exported = culens.read(tmp_path / f"b.{at - 9:02d}.png")
        np.testing.assert_array_equal(sought.pixels, exported.pixels)
        np.testing.assert_array_equal(read.pixels, exported.pixels)


def test_the_card_s_decoder_gives_the_same_analysis(device, tmp_path):
    path = make_video(tmp_path / "a.mp4", shaky(5))
    np.testing.assert_array_equal(
        *(CameraMotion().of(VideoSource(path, each)) for each in ("cuda", "cpu"))
    )


@pytest.mark.parametrize("name", ["stabilize", "temporal_denoise"])
def test_a_still_picture_stays_and_the_user_is_told(tmp_path, name, caplog, monkeypatch):
    monkeypatch.setattr("culens.api.applying._notices_given", set())
    culens.write(tmp_path / "a.png", pixels := data.coffee()[:40, :40])
    (said,) = culens.export(tmp_path / "a.png", tmp_path / "b.png", name, engine="cpu")
    assert said.startswith(f"{name} needs a film")
    with caplog.at_level(logging.WARNING):
        np.testing.assert_array_equal(culens.apply(pixels, name, engine="cpu"), pixels)
    assert caplog.messages == [said]
