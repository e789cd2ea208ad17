"""Tracked masks, on films whose truth is known."""

import contextlib

import cv2
import numpy as np
import pytest
from skimage import data

import culens
from culens.edit.step import parse_step, step_text
from tests.support.films import FACE, filmed, make_video, overlap_of, with_subject

SIZE, COUNT = (256, 160), 16
SHARES = np.linspace(0, 1, COUNT)
PATH = np.column_stack([50 + 150 * SHARES, 70 + 20 * SHARES, 24 + 20 * SHARES, 60 * SHARES])


def film_of(folder, subject=FACE, hidden=(), **settings):
    scene = filmed(data.coffee(), [(-at, 0, 0) for at in range(COUNT)], SIZE)
    frames, truths = with_subject(scene, subject, PATH)
    frames = [scene[at] if at in hidden else frame for at, frame in enumerate(frames)]
    return make_video(folder / "film.mp4", frames, **settings), truths


def ellipse(at, **more):
    x, y, radius = (PATH[at, :3] / SIZE[0]).tolist()
    shape = {"centre": [x, y], "radii": [radius, 0.8 * radius], "degrees": PATH[at, 3]}
    return {"kind": "radial", "softness": 0, **shape, **more}


def painting(*parts, track=0.2):
    return culens.Step("invert", mask={"parts": parts, "track": track})


def selected(film, step):
    frames = culens.frames(film)
    return [(culens.apply(each, step).pixels != each.pixels).any(axis=2) for each in frames]


def least_overlap(film, step, truths):
    return min(map(overlap_of, selected(film, step), truths))


def overlaps_until_lost(film, step, truths):
    overlaps = []
    with contextlib.suppress(culens.CulensError):
        for frame, true in zip(culens.frames(film), truths, strict=True):
            painted = culens.apply(frame, step).pixels
            overlaps.append(overlap_of((painted != frame.pixels).any(axis=2), true))
    return overlaps


@pytest.mark.parametrize(
    "subject", [FACE, np.full_like(FACE, (40, 90, 250))], ids=["face", "plain"]
)
def test_a_shape_follows_a_subject_that_moves_turns_and_grows_both_ways(tmp_path, subject):
    film, truths = film_of(tmp_path, subject)
    assert least_overlap(film, painting(ellipse(5)), truths) > 0.85


def test_a_brush_follows_it(tmp_path):
    film, truths = film_of(tmp_path)
    x, y, radius = PATH[0, :3] / SIZE[0]
    stroke = {"points": [[x - radius / 7, y], [x + radius / 7, y]], "radius": 0.8 * radius}
    brush = {"kind": "brush", "strokes": [stroke | {"softness": 0}]}
    assert least_overlap(film, painting(brush, track=0), truths) > 0.85


def test_an_object_is_selected_once_on_the_frame_that_it_names(model, tmp_path):
    film, truths = film_of(tmp_path)
    x, y, radius = PATH[10, :3] / SIZE[0]
    part = {"kind": "object", "box": [x - radius, y - radius, x + radius, y + radius]}
    step = painting(part, track=0.4)
    for at in 2, 15:
        frame = culens.read(film, frame=at)
        found = np.abs(culens.apply(frame, step).pixels - frame.pixels.astype(int)).sum(2)
        whole = np.abs(255 - 2 * frame.pixels.astype(int)).sum(2)
        assert overlap_of(found > whole / 2, truths[at]) > 0.85


def test_a_lost_track_stops_the_export_until_it_is_settled(tmp_path):
    film, truths = film_of(tmp_path, hidden=range(8, 11))
    lost = "step 1: invert: the mask has lost its subject from 0.320 to 0.400 s"
    with pytest.raises(culens.CulensError, match=lost):
        culens.export(film, tmp_path / "out" / "%02d.png", painting(ellipse(5)))
    assert not [*tmp_path.glob("out/*")]
    with pytest.raises(culens.CulensError, match=lost):
        culens.apply(culens.read(film, frame=9), painting(ellipse(5)))
    culens.export(film, tmp_path / "start.mp4", painting(ellipse(5)), end=0.3)
    step = painting(ellipse(5, absent=[[0.32, 0.4]]))
    assert min(map(overlap_of, selected(film, step)[11:], truths[11:])) > 0.85
    assert parse_step(step_text(step)) == step


def test_a_correction_takes_over_where_the_subject_looks_different(tmp_path):
    scene = filmed(data.coffee(), [(0, 0, 0)] * COUNT, SIZE)
    first, truths = with_subject(scene, FACE, PATH)
    later = with_subject(scene, data.chelsea()[60:260, 130:330], PATH)[0]
    film = make_video(tmp_path / "film.mp4", first[:8] + later[8:])
    with pytest.raises(culens.CulensError, match=r"from 0\.320 to 0\.600 s"):
        culens.export(film, tmp_path / "out.mp4", painting(ellipse(5)))
    step = painting(ellipse(5, corrections=[ellipse(14, track=0.56)]))
    assert least_overlap(film, step, truths) > 0.85
    assert parse_step(step_text(step)) == step


def test_what_creeps_in_front_does_not_carry_the_mask_away(tmp_path):
    scene = filmed(data.coffee(), [(0, 0, 0)] * 40, SIZE)
    frames, _ = with_subject(scene, FACE, [PATH[8]] * 40)
    for at, frame in enumerate(frames):
        frame[:, : 90 + 2 * at] = data.gravel()[: SIZE[1], -90 - 2 * at :, None]
    film = make_video(tmp_path / "film.mp4", frames)
    with pytest.raises(culens.CulensError, match=r"lost its subject from [01]\.\d+ to 1\.560 s"):
        culens.export(film, tmp_path / "out.mp4", painting(ellipse(8), track=0))


@pytest.mark.parametrize("speed", [0, 4])
def test_a_mask_stays_on_a_head_that_turns_aside(tmp_path, speed):
    rows, columns = np.indices(SIZE[::-1], np.float32)
    scene, frames, truths = filmed(data.coffee(), [(0, 0, 0)], SIZE)[0], [], []
    skin = cv2.resize(data.astronaut()[40:200, 90:360], (270, 130), interpolation=cv2.INTER_AREA)
    for at in range(13):
        x, y = (columns + 0.5 - 96 - speed * at) / 40, (rows + 0.5 - 80) / 48
        around = np.degrees(np.arcsin((x / np.sqrt((1 - y * y).clip(1e-3))).clip(-1, 1)))
        head = cv2.remap(skin, 135 + 0.8 * (around - 5 * at), 65 + 60 * y, cv2.INTER_LINEAR)
        truths.append(x * x + y * y < 1)
        frames.append(np.where(truths[-1][..., None], head, scene))
    shape = ellipse(0, centre=[96 / 256, 80 / 256], radii=[40 / 256, 48 / 256])
    film = make_video(tmp_path / "film.mp4", frames)
    overlaps = overlaps_until_lost(film, painting(shape, track=0), truths)
    assert len(overlaps) > 11  # at 60° it may be lost
    assert min(overlaps) > 0.65  # a slip shows only after some pixels
    assert min(overlaps[6:]) > 0.8  # from 30° on


def test_a_mask_does_not_stay_on_a_fence_while_its_subject_walks_on(tmp_path):
    scene = filmed(data.coffee(), [(0, 0, 0)] * COUNT, SIZE)
    path = [(96 + 2 * at, 80, 40, 0) for at in range(COUNT)]
    frames, truths = with_subject(scene, cv2.GaussianBlur(FACE // 4, (0, 0), 6), path)
    for frame in frames:
        frame[(np.indices(SIZE[::-1]) % 17 < 2).any(axis=0)] = 230
    shape = ellipse(0, centre=[96 / 256, 80 / 256], radii=[40 / 256, 32 / 256])
    film = make_video(tmp_path / "film.mp4", frames)
    overlaps = overlaps_until_lost(film, painting(shape, track=0), truths)
    assert len(overlaps) > 3
    assert min(overlaps) > 0.7


def test_a_track_beyond_the_film_is_refused(tmp_path):
    with pytest.raises(culens.CulensError, match="invert: track is 9 s, but the film ends"):
        culens.export(film_of(tmp_path)[0], tmp_path / "out.mp4", painting(ellipse(0), track=9))
