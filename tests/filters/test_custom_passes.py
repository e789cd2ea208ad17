"""Custom filters of version 2."""

import re
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage

import culens
from culens.assets import FOLDER
from culens.edit.step import parse_step, step_text
from culens.filters.custom.family import carried_over, compile_problem
from culens.filters.registry import find_filter
from culens.model.errors import CompileError, CulensError, UsageError
from tests.filters.pictures import picture, unit
from tests.filters.test_custom_filters import with_nvrtc
from tests.support.custom import SHIFT, save_filter

ALL = (Path(__file__).parents[1] / "promises/version_2.cu").read_text("utf-8")
PIXELS = picture("float32", 3).clip(0, 1)


def example(name, values=""):
    save_filter(name, (FOLDER / "custom" / f"{name}.cu").read_text("utf-8"))
    return culens.apply(PIXELS, f"{name}:{values}")


def test_the_separable_blur(device):
    wanted = ndimage.gaussian_filter(PIXELS, (2.5, 2.5, 0), mode="nearest")
    assert np.abs(example("separable_blur", "sigma=2.5") - wanted).max() < 1e-5


def test_the_tiled_filter(device):
    for keep, pick in ("darkest", ndimage.minimum_filter), ("lightest", ndimage.maximum_filter):
        assert np.array_equal(
            example("tiled_extremes", f"radius=8,keep={keep}"), pick(PIXELS, (17, 17, 1))
        )


def test_the_reduction(device):
    means = example("grey_world", "target=#ff8040").mean(axis=(0, 1), dtype=float)
    assert means / means.sum() == pytest.approx(np.array([255, 128, 64]) / 447, abs=1e-4)


def test_a_second_picture_of_its_own_size_is_read_anew_when_it_changes(device, tmp_path):
    save_filter("all", ALL)
    for depth in "uint8", "uint16":
        other = picture(depth, 1, (9, 5))
        culens.write(tmp_path / "other.png", other, overwrite=True)
        result = culens.apply(PIXELS, f"all:other={tmp_path / 'other.png'},tint=0 0 0")
        assert np.allclose(result[:5, :9, 1], unit(other)[..., 0], atol=1e-6)
        assert result[-1, -1, 1] == result[4, 8, 1]
    with pytest.raises(CulensError, match=r"cannot read absent\.png"):
        culens.apply(PIXELS, "all:other=absent.png")


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "avif"])
def test_an_animation_s_frames_know_their_time(device, tmp_path, suffix):
    save_filter(
        "time",
        "#define CULENS_FILTER 2\n"
        "float4 filter(Image i, int, int) { return {i.time, i.frame / 255.f, 0, 1}; }",
    )
    first, *later = (PIL.Image.new("RGB", (16, 16), (80 * n, 0, 0)) for n in range(3))
    first.save(
        path := tmp_path / f"a.{suffix}", save_all=True, append_images=later, duration=[50, 150, 30]
    )
    assert culens.apply(culens.read(path, frame=2), "time").pixels[0, 0, :2].tolist() == [51, 2]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("FILTER 2", "FILTER 1", "line 5: a parameter is a float, int or bool"),
        ("keep, add:", "", "line 5: mode needs its choices"),
        ("= add", "= mix", "line 5: mode must be one of keep, add"),
        ("#f80", "orange", "line 6: tint must be a colour such as #ff8800"),
        ("buffer float ", "buffer half ", "line 10: a buffer is on a line of its own"),
        ("counts[2]", "counts[99999999]", "line 11: there may be 16 buffers, of 1 to"),
        ("pass void", "pass int", "line 13: a pass starts like"),
        ("block(4, 4)", "block(64, 64)", "line 17: a block has 1 to 1024 threads"),
    ],
)
def test_a_wrong_declaration_is_named_with_its_line(old, new, words):
    save_filter("wrong", ALL.replace(old, new, 1))
    with pytest.raises(UsageError, match=re.escape(words)):
        parse_step("wrong")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("atomicAdd(counts,", "atomicAdd(cuonts,", 'line 15: identifier "cuonts"'),
        (
            "mirror(Image image, int x,",
            "mirror(Image image, int x, int z,",
            "line 13: too few arguments",
        ),
    ],
)
def test_a_compile_error_has_the_user_s_line(old, new, words):
    save_filter("typo", ALL.replace(old, new))
    with pytest.raises(CompileError) as caught:
        with_nvrtc("typo")
    assert words in compile_problem(caught.value)


def test_version_1_may_use_the_new_words_as_names():
    save_filter(
        "old",
        "struct Buffer {};\nusing buffer = int;\nusing pass = int;\n"
        "buffer Choice() { return 1; }\npass block(int) { return 1; }\n" + SHIFT,
    )
    assert with_nvrtc("old").code


def test_values_are_written_and_carried_to_a_new_version():
    save_filter("all", ALL)
    step = parse_step("all:mode=keep,tint=#ABCDEF")
    assert parse_step(step_text(step)) == step
    assert with_nvrtc("all").code
    save_filter("all", ALL.replace("keep", "stay"))
    assert carried_over(step.filter, find_filter("all")).values() == step.filter.values() | {
        "mode": "add"
    }
