import cv2
import numpy as np
import pytest

import culens
from culens.filters.merges import alignment
from culens.render.merge_frames import Inputs, MergeFrames
from tests.support.merging import as_bytes, motion, scene, shaken

SIZE = 640, 480
CORNERS = np.array([[[0, 0], [640, 0], [0, 480], [640, 480]]], float)


def matrices(pictures, **how):
    images = [culens.Image(each) for each in pictures]
    frames = MergeFrames(Inputs([*map(str, range(len(images)))], images.__getitem__))
    return dict(alignment.aligned(frames, **how))


@pytest.mark.parametrize("chained", [False, True])
def test_shifts_turns_and_scales_are_found_within_a_tenth_of_a_pixel(monkeypatch, chained):
    monkeypatch.setattr(alignment, "SIDE", 320)  # as a large picture is reduced
    moves = (), (3.3, -1.7), (9.5, 4.2, 1.5, 1.02), (-60, 25, 14, 0.92), (1, 2, 180)
    pictures = [as_bytes(shaken(scene(*SIZE), *each), 0.01, at) for at, each in enumerate(moves)]
    for index, found in matrices(pictures, chained=chained).items():
        places = (
            cv2.perspectiveTransform(CORNERS, m) for m in (found, motion(SIZE, *moves[index]))
        )
        assert np.abs(np.subtract(*places)).max() < 0.1


def test_a_third_of_the_picture_may_move_its_own_way():
    other = shaken(scene(*SIZE), 2, 1)
    other[:, :220] = shaken(scene(*SIZE), -3, 2)[:, :220]
    found = matrices([scene(*SIZE), other])[1]
    assert np.abs(cv2.perspectiveTransform(CORNERS, found) - CORNERS - (2, 1)).max() < 0.1


def stars(seed):
    sky, random = np.zeros((240, 320), np.float32), np.random.default_rng(seed)
    sky[random.integers(0, 240, 60), random.integers(0, 320, 60)] = random.uniform(1, 5, 60)
    return cv2.GaussianBlur(sky, (0, 0), 1)


def test_stars_are_aligned_and_another_sky_is_named():
    found = matrices([as_bytes(stars(0), 0.01), as_bytes(shaken(stars(0), 5, 2), 0.01, 1)])[1]
    assert np.abs(found - motion(SIZE, 5, 2)).max() < 0.1
    with pytest.raises(culens.CulensError, match="1 cannot be aligned with 0"):
        matrices([stars(0), stars(1)])


def test_a_blank_wall_stays_where_it_is():
    walls = [as_bytes(np.full((120, 160), 0.5), 0.05, seed) for seed in range(2)]
    assert np.array_equal(matrices(walls)[1], np.eye(3))
