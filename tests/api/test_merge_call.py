import numpy as np
import PIL.Image
import pytest

import culens
from tests.support.device_arrays import OnCard, from_card
from tests.support.films import make_video
from tests.support.merging import as_bytes, scene, shaken

SCENE = scene(131, 97)
FLOATS = [SCENE, shaken(SCENE, 1.5, 1), shaken(SCENE, -1, 0.5)]
BYTES = [*map(as_bytes, FLOATS)]


@pytest.mark.parametrize(
    "kind",
    [
        lambda each: each[..., 0],
        lambda each: each / 255,
        lambda each: each.astype(np.int16) * 100,
        lambda each: np.dstack([each, np.full(each.shape[:2], 200, np.uint8)]),
        PIL.Image.fromarray,
        lambda each: culens.Image(each.astype(np.float32), value_range=(0, 255)),
    ],
)
def test_the_result_is_of_the_frames_kind(kind):
    first, result = kind(BYTES[0]), culens.merge(map(kind, BYTES), "burst")
    assert type(result) is type(first)
    first, result = np.asarray(first), np.asarray(result)
    assert (result.shape, result.dtype) == (first.shape, first.dtype)
    assert np.abs(result - first.astype(float)).mean() < 0.005 * first.max()


@pytest.mark.parametrize("mode", ["hdr", "burst"])
def test_a_batch_on_the_card_gives_what_one_on_the_host_does(device, mode):
    batch = np.array(FLOATS, np.float16).transpose(0, 3, 1, 2)
    how = {"layout": "nchw", "order": "bgr", "reference": 1}
    wanted = culens.merge(batch, mode, engine="cpu", **how)
    result = from_card(device, culens.merge(OnCard(device, batch), mode, **how))
    assert result.dtype == wanted.dtype
    np.testing.assert_allclose(result, wanted, atol=2e-3)


def test_other_frames_fill_what_is_missing_in_one(engine):
    frames = [each.copy() for each in FLOATS]
    frames[0][20:30, 30:40] = frames[1][60:70, 30:40] = np.nan
    result = culens.merge(frames, "burst", engine=engine.name)
    assert np.abs(result - SCENE)[4:-4, 4:-4].max() < 0.04


def test_a_video_stands_for_its_frames(tmp_path):
    path = make_video(tmp_path / "a.mp4", 14)
    result = culens.merge(path, "burst", method="max")
    assert np.array_equal(result.pixels, np.max([each.pixels for each in culens.frames(path)], 0))


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        (BYTES[0], {}, "at least two frames, not 1"),
        ([BYTES[0], BYTES[1][..., 0]], {}, "frame 1 is grey, but frame 0 is RGB"),
        (BYTES, {"reference": "1"}, "reference must be the index"),
        (BYTES, {"deghost": 2}, "deghost must be a number from 0 to 1"),
    ],
)
def test_a_wrong_call_is_explained(frames, options, message):
    with pytest.raises(culens.CulensError, match=message):
        culens.merge(frames, "burst", **options)
