import json

import numpy as np
import PIL.Image
import pytest

import culens
from tests.support.merging import as_bytes, exposed, light, psnr, scene, stops_off


@pytest.fixture
def merge(command, tmp_path):
    (tmp_path / "in").mkdir()
    for at, stops in enumerate((-4, -2, 0, 2, 4)):
        culens.write(tmp_path / f"in/{at}.png", exposed(light(), stops))

    def merge(*arguments):
        status, _, messages = command("merge", "--engine", "cpu", *arguments)
        return status, messages.splitlines()

    return merge


def test_a_bracket_stays_light_in_floats_and_is_tone_mapped_for_a_screen(merge):
    assert merge("hdr", "in", "-o", "a.exr", "-f", "exposure:stops=1")[0] == 0
    assert np.median(stops_off(culens.read("a.exr").pixels, 2 * light())) < 0.04
    assert merge("hdr", "in/%d.png", "-o", "a.png", "--depth", 8) == (0, [])
    assert (culens.read("a.png").pixels == 255).mean() < 0.01 < 0.1 < (light() > 1).mean()


def test_a_recipe_is_a_picture_that_moves_with_its_inputs(merge, command, tmp_path):
    assert merge("burst:method=max", "in/1.png", "in/2.png", "-o", "in/a.merge") == (0, [])
    (tmp_path / "in").rename("moved")
    most = np.maximum(*(culens.read(f"moved/{at}.png").pixels for at in (1, 2)))
    assert np.array_equal(culens.read("moved/a.merge").pixels, most)
    assert command("apply", "moved", "-o", "out", "-f", "invert", "--engine", "cpu")[0] == 0
    assert np.array_equal(culens.read("out/a.tif").pixels, 255 - most)
    assert json.loads(command("info", "moved/a.merge", "--json")[1])["format"] == "Merge"
    (tmp_path / "moved/2.png").unlink()
    with pytest.raises(culens.CulensError, match=r"a\.merge: .*2\.png is missing"):
        culens.read("moved/a.merge")


def test_a_part_of_a_film_stands_for_the_files(merge):
    frames = [PIL.Image.fromarray(as_bytes(scene() * (at > 1), 0.05, at)) for at in range(6)]
    frames[0].save("film.png", save_all=True, append_images=frames[1:], duration=100)
    assert merge("burst", "film.png", "--start", 0.2, "-o", "a.png") == (0, [])
    result = culens.read("a.png")
    assert result._metadata.frame_count == 1
    assert psnr(result.pixels, scene()) > psnr(np.asarray(frames[2]), scene()) + 5.5


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("hdr in/0.png -o a.png", "at least two frames"),
        ("hrd in -o a.png", "did you mean hdr?"),
        ("burst:method=mode in -o a.png", "method must be one of mean, median, max"),
        ("hdr in -o a.png --reference 5", "from 0 to 4, not 5"),
        ("hdr in/0.png no.png -o a.png", "no.png is missing"),
        ("burst in/2.png small.png -o a.png", "small.png is 200×240, but 2.png is 320×240"),
        ("burst in/2.png other.png -o a.png", "other.png cannot be aligned with 2.png"),
        ("burst in/2.png other.png -o a.merge", "other.png cannot be aligned with 2.png"),
        ("burst in/2.png cut.jpg -o a.png", "cut.jpg: the file is cut off"),
        ("hdr in -o in/2.png --overwrite", "is one of the frames"),
        ("hdr in -o a.merge -f invert", "a recipe holds no steps"),
    ],
)
def test_what_cannot_be_merged_is_named(merge, tmp_path, words, message):
    culens.write("small.png", as_bytes(scene()[:, :200]))
    culens.write("other.png", as_bytes(scene(seed=1)))
    culens.write(cut := tmp_path / "cut.jpg", exposed(light(), 0))
    cut.write_bytes(cut.read_bytes()[:-3000])
    status, (said,) = merge(*words.split())
    assert status
    assert message in said
    assert "culens-" not in said
    assert not [*tmp_path.glob("a.*")]
