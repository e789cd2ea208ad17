import json
import sys

import numpy as np
import pytest

import culens
from culens.model.errors import FilterError, UsageError
from tests.filters.pictures import picture, unit
from tests.support.custom import save_functions
from tests.support.rendering import render_still


def make_boost():
    @culens.python_filter(gain=(0, 2), shift=(-5, 5), side=("left", "right"))
    def boost(image, gain=0.5, shift=1, side="left", mirrored=False, fixed=1):
        """Scales the values."""
        moved = np.roll(image, shift if side == "right" else -shift, axis=1)
        return (moved[::-1] if mirrored else moved) * gain * fixed

    return boost


def test_the_signature_gives_the_controls():
    boost = make_boost()
    found = [(each.name, each.kind, each.default) for each in boost.parameters]
    assert found == [
        ("gain", "float", 0.5),
        ("shift", "int", 1),
        ("side", "choice", "left"),
        ("mirrored", "bool", False),
    ]
    assert (boost.name, boost.help) == ("python.boost", "Scales the values.")
    with pytest.raises(UsageError, match="gain must be a number from 0 to 2"):
        boost(gain=3)


@pytest.mark.parametrize(("depth", "count"), [("uint8", 1), ("uint16", 4)])
def test_it_runs_in_a_stack_and_leaves_alpha(engine, depth, count):
    boost, pixels = make_boost(), picture(depth, count)
    wanted = unit(pixels)
    wanted[..., :3] = 1 - np.roll(wanted[..., :3], 2, axis=1) / 4
    for step in boost(gain=0.25, shift=2, side="right"), "boost:gain=.25,shift=-2":
        result = culens.apply(pixels, step, "invert", engine=engine.name)
        assert np.abs(unit(result) - wanted).max() <= 0.51 / np.iinfo(depth).max


def test_it_may_keep_and_change_what_it_gets_and_call_culens(engine):
    kept = []

    @culens.python_filter
    def nested(image):
        kept.append(image)
        image *= 0.5
        return culens.apply(image, "invert", engine=engine.name)

    pixels = picture("float32")
    result = culens.apply(pixels, "flip", nested, "flip", engine=engine.name)
    assert np.allclose(result, 1 - picture("float32") / 2, atol=1e-6)
    assert np.array_equal(pixels, picture("float32"))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda image: 1 / 0, r"python.lambda: ZeroDivisionError: division by zero \(line \d+\)"),
        (lambda image: sys.exit(), "SystemExit"),
        (lambda image: None, "must return an array of the shape .* not NoneType"),
        (lambda image: image[1:], r"not the shape \("),
        (lambda image: image.astype(int), "floats, bool, uint8 or uint16, not int64"),
    ],
)
def test_a_failure_names_the_filter(engine, function, words):
    with pytest.raises(FilterError, match=words):
        culens.apply(picture(), culens.python_filter(function), engine=engine.name)


@pytest.mark.parametrize(
    ("ranges", "function", "words"),
    [
        ({"gian": (0, 1)}, lambda image, gain=1: 0, r"no parameter 'gian' \(it has: gain\)"),
        ({"gain": (0, 1)}, lambda image, gain: 0, "gain needs a default"),
        ({"gain": (1, 0)}, lambda image, gain=1: 0, "two rising numbers"),
        ({"gain": (0, 1)}, lambda image, gain=2.0: 0, "from 0 to 1"),
        ({"opacity": (0, 1)}, lambda image, opacity=1.0: 0, "reserved"),
    ],
)
def test_a_wrong_declaration_is_named(ranges, function, words):
    with pytest.raises(UsageError, match=words):
        culens.python_filter(**ranges)(function)


def test_a_preset_names_it_and_imports_nothing(tmp_path, monkeypatch):
    step = culens.Step(make_boost()(gain=2))
    culens.write_preset(path := tmp_path / "a.json", [step])
    assert culens.read_preset(path) == (step,)
    (tmp_path / "planted.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    path.write_text(json.dumps({"steps": [{"filter": "python.planted"}]}))
    with pytest.raises(UsageError, match="define it with culens"):
        culens.read_preset(path)


@pytest.mark.gpu
@pytest.mark.parametrize("engine", ["gpu"], indirect=True)
def test_device_arrays_stay_on_the_card(engine):
    import cupy
    import torch

    seen, pixels = [], picture("float32")

    def squared(image):
        seen.append((type(image), getattr(image, "is_cuda", None)))
        return image * image

    def in_torch(image: torch.Tensor):
        return squared(image)

    def in_cupy(image: "cupy.ndarray"):
        return squared(image)

    on_card = cupy.asarray(pixels), torch.as_tensor(pixels, device="cuda")
    before = engine.device.counts.copy()
    for given in on_card:
        for function in squared, in_torch, in_cupy:
            result = culens.apply(given, "invert", culens.python_filter(function), "flip")
            assert np.allclose(cupy.asarray(result).get(), (1 - pixels[:, ::-1]) ** 2, atol=1e-6)
    assert all(engine.device.counts[way] == before[way] for way in ("uploaded", "downloaded"))
    arrays, tensors = (cupy.ndarray, None), (torch.Tensor, True)
    assert seen == [arrays, tensors, arrays, tensors, tensors, arrays]
    for given, function in (pixels, in_cupy), (torch.as_tensor(pixels), squared):
        for choice in "cuda", "cpu":
            assert np.allclose(
                culens.apply(given, culens.python_filter(function), engine=choice), pixels**2
            )
    assert seen[-1] == (torch.Tensor, False)


def test_only_the_filter_folder_is_run(tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text("open('ran', 'w')")
    monkeypatch.chdir(tmp_path)
    pixels = picture("float32", 3)
    with pytest.raises(UsageError, match="there is no filter"):
        culens.apply(pixels, "python.own", engine="cpu")
    assert not (tmp_path / "ran").exists()
    save_functions("return image * gain")
    assert np.array_equal(culens.apply(pixels, "own:gain=2", engine="cpu"), pixels * 2)
    save_functions("pass\n1 / 0")
    with pytest.raises(UsageError, match=r"mine\.py: line 5: ZeroDivisionError"):
        culens.apply(pixels, "own", engine="cpu")


@pytest.mark.parametrize(
    ("depth", "given", "made", "times"),
    [("uint8", 3, 1, 2), ("float32", 1, 4, 1), ("uint16", 4, 1, 1), ("float32", 2, 3, 3)],
)
def test_it_may_change_the_size_and_the_channels(engine, depth, given, made, times):
    def enlarged(values, times):
        values = np.atleast_3d(values)[..., [0] * made]
        return values.repeat(times, axis=0).repeat(times, axis=1)

    @culens.python_filter(times=(1, 4), result_scale="times", result_channels=made)
    def enlarge(image, times=2):
        return enlarged(image, times)

    pixels = np.atleast_3d(picture(depth, given))
    if has_alpha := given % 2 == 0:
        pixels[..., -1] = alpha = pixels[0, 0, -1]
    stack = (culens.Step(enlarge(times=times)),)
    result = np.atleast_3d(render_still(engine, culens.Image(pixels), stack).pixels)
    assert result.shape[2] == made + has_alpha
    assert np.array_equal(result[..., :made], enlarged(pixels, times))
    assert not has_alpha or np.allclose(result[..., -1], alpha, rtol=1e-6)
    with pytest.raises(UsageError, match="opacity must be 1"):
        culens.Step(enlarge(), opacity=0.5)


def test_a_reshaping_function_runs_on_counts_and_missing_values():
    @culens.python_filter(result_channels=1)
    def blank(image):
        return np.zeros(image.shape[:2])

    for pixels in np.full((2, 2), 7), np.array([[np.nan, 1]]):
        assert not culens.apply(pixels, blank, engine="cpu").any()
