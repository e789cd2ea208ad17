import json
import re
import subprocess
import sys

import numpy as np
import pytest

import culens
from culens.assets import FOLDER
from culens.edit.edit import Edit
from culens.edit.step import parse_step, step_from_record, step_record, step_text
from culens.engine.cuda import compiler
from culens.engine.cuda.launching import rehearse, stand_in
from culens.engine.cuda.queue import Queue
from culens.engine.plan import plan
from culens.filters.custom.family import compile_problem
from culens.filters.framework import Traits, gpu
from culens.filters.registry import all_filters, built_in_filters, find_filter, has_ocio
from culens.library.presets import load_preset, save_preset
from culens.model.colour import SRGB
from culens.model.errors import CompileError, FilterError, UsageError
from culens.model.samples import UINT8
from tests.filters.pictures import picture, unit
from tests.support.custom import SHIFT, WILD, save_filter, shifted

SHIPPED = sorted((FOLDER / "custom").glob("*.cu"))


def with_nvrtc(name):
    traits = Traits(64, 48, 3, False, UINT8, SRGB)
    variants = rehearse(plan((parse_step(name),), traits)[-1], stand_in(traits, UINT8)).variants
    oldest = min(compiler.supported_architectures())
    return [compiler.compile_cubin(variant.program(), oldest) for variant in variants][-1]


@pytest.mark.parametrize(("depth", "count"), [("uint8", 3), ("uint16", 4), ("float32", 3)])
def test_runs_with_its_parameters_and_repeats_the_edge(device, depth, count):
    save_filter("shift")
    pixels = picture(depth, count)
    assert np.array_equal(culens.apply(pixels, "shift"), shifted(pixels, 2))
    result = culens.apply(pixels, "custom.shift:shift=-9,gain=0.5,dark=true")
    assert np.abs(unit(result) - unit(shifted(pixels, -9)) / 4)[..., :3].max() <= 0.51 / 255


@pytest.mark.parametrize(("row", "launches"), [("y", 3), ("blockIdx.y * 8 + threadIdx.y", 1)])
def test_it_goes_out_in_bands_unless_it_reads_the_grid(device, monkeypatch, row, launches):
    monkeypatch.setattr(device, "has_watchdog", True)
    save_filter("shift", SHIFT.replace("x - shift, y", f"x - shift, {row}"))
    monkeypatch.setattr(gpu, "MOST_OPERATIONS", 2e5 * 40 * 8)
    kernels, enqueue = [], Queue._enqueue
    monkeypatch.setattr(Queue, "_enqueue", lambda *a: (kernels.append(a[1].name), enqueue(*a)))
    pixels = picture("uint8", 3, (40, 24))
    assert np.array_equal(culens.apply(pixels, "shift"), shifted(pixels, 2))
    assert kernels.count("run_custom") == launches


def test_sample_is_bilinear(device):
    save_filter(
        "half", "float4 filter(Image i, int x, int y) { return i.sample(x + .25f, -1e30f); }"
    )
    pixels = picture("float32", 3)
    wanted = 0.75 * pixels[:1] + 0.25 * shifted(pixels[:1], -1)
    assert np.allclose(culens.apply(pixels, "half"), wanted, atol=1e-6)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_the_shipped_ones_compile_and_keep_black_and_white(device, path):
    save_filter(path.stem, path.read_text("utf-8"))
    assert with_nvrtc(path.stem).code
    assert not np.array_equal(culens.apply(picture(), path.stem), picture())
    for level in 0, 255:
        assert (culens.apply(np.full((30, 40, 3), level, np.uint8), path.stem) == level).all()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SHIFT.replace("\n", "\r\n"), "utf-8-sig"),
        (SHIFT.replace("\n", "\r"), "utf-8"),
        (SHIFT.replace("parameter ", "\tparameter\t").replace("9 to ", "9.."), "utf-8"),
        (SHIFT.replace("-9 to", "−9 to") + "// façade", "utf-8"),
        (SHIFT + "// façade\n/*\nparameter float old = 1;\n*/", "cp1252"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text, encoding):
    save_filter("clean")
    save_filter("My Own-Filter", text, encoding)
    kind = find_filter("my own filter")
    assert (kind.name, kind.help) == ("custom.my_own_filter", "Moves the image to the right.")
    assert kind.parameters == find_filter("clean").parameters
    assert with_nvrtc(kind.name).code


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("// 0 to 2", "", "line 4: gain needs its range"),
        ("0 to 2", "2 to 0", "line 4: the range of gain must end above"),
        ("= 2;", "= 20;", "line 3: shift must be a whole number from -9 to 9"),
        ("float gain", "float Shift", "line 4: Shift is declared twice"),
        ("float gain", "float opacity", "line 4: the name opacity is reserved"),
        ("float gain", "double gain", "line 4: a parameter is a float, int or bool"),
        ("\n\np", '\n#include "x.h"\np', "line 2: a custom filter is one file"),
        ("\n\np", "\n#define CULENS_FILTER 3\np", "line 2: this culens reads up to version 2"),
        ("filter(", "kernel(", "define float4 filter"),
        ("Moves", "M\0o\0", "save the file as UTF-8"),
        pytest.param("Moves", "x" * 200_000, "past the limit", id="long"),
    ],
)
def test_a_wrong_declaration_is_named_with_its_line(old, new, words):
    save_filter("wrong", SHIFT.replace(old, new, 1))
    with pytest.raises(UsageError, match=re.escape(words)):
        parse_step("wrong")
    assert len(all_filters()) == len(built_in_filters()) + has_ocio()


def test_nvrtc_s_errors_have_the_line_of_the_file():
    save_filter("typo", SHIFT.replace("x - shift", "x - shfit"))
    with pytest.raises(CompileError) as caught:
        with_nvrtc("typo")
    assert compile_problem(caught.value) == 'line 8: identifier "shfit" is undefined'


def test_a_compile_error_is_the_filter_s_and_not_the_card_s(device):
    save_filter("typo", SHIFT.replace("x - shift", "x - shfit"))
    with pytest.raises(FilterError, match=r"typo\.cu: line 8: .*shfit"):
        culens.apply(picture(), "typo")


def test_a_user_s_own_helpers_and_constants_compile():
    own = """
        constexpr float half = 0.5f;
        __constant__ float weights[2] = {1, 2};
        __device__ float4 operator*(float4 a, float b) { return {a.x * b, a.y * b, a.z * b, a.w}; }
        __device__ float clamp(float v, float a, float b) { return fminf(fmaxf(v, a), b); }
        float mix(float a, float b, float t) { return a + t * (b - a) * half * weights[1]; }
    """
    save_filter("own", own + SHIFT.replace("(dark ? 0.5f : 1)", "clamp(mix(0, 1, gain), 0, 1)"))
    assert with_nvrtc("own").code


def test_a_preset_holds_the_name_and_no_code(tmp_path):
    save_filter("median")
    stack = (parse_step("custom.median:shift=5"), parse_step("median"))
    save_preset(path := tmp_path / "preset.json", Edit(stack))
    names = [step["filter"] for step in json.loads(path.read_text())["steps"]]
    assert names == ["custom.median", "median"]
    assert "float4" not in path.read_text()
    assert load_preset(path).steps == stack


def test_code_loads_only_from_the_user_s_folders(tmp_path, monkeypatch):
    (tmp_path / "beside.cu").write_text(SHIFT)
    (tmp_path / "framework").mkdir()
    (tmp_path / "framework" / "pixels.cuh").write_text("#error from the working folder")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CULENS_FILTERS", "")
    with pytest.raises(UsageError, match="belongs in"):
        parse_step("custom.beside")
    monkeypatch.setenv("CULENS_FILTERS", str(tmp_path))
    assert with_nvrtc("beside").code


def test_the_cpu_engine_says_why_it_cannot():
    save_filter("shift")
    with pytest.raises(FilterError, match=r"custom\.shift is a CUDA kernel"):
        culens.apply(picture(), "shift", engine="cpu")
    assert np.array_equal(culens.apply(picture(), "shift:enabled=no", engine="cpu"), picture())


@pytest.mark.gpu
@pytest.mark.parametrize("shift", [3, pytest.param(9, marks=pytest.mark.fatal)])
def test_on_the_command_line_a_wild_pointer_is_one_line_that_names_it(tmp_path, shift):
    save_filter("wild", WILD)
    culens.write(tmp_path / "in.png", picture())
    words = ["apply", tmp_path / "in.png", "-o", tmp_path / "out.png", "-f", f"wild:shift={shift}"]
    ran = subprocess.run([sys.executable, "-m", "culens", *words], capture_output=True, text=True)
    if shift == 3:
        assert np.array_equal(culens.read(tmp_path / "out.png").pixels, shifted(picture(), 3))
    else:
        assert (ran.returncode, len(ran.stderr.splitlines())) == (1, 1), ran.stderr
        assert "custom.wild" in ran.stderr


def test_a_built_in_s_name_means_the_built_in():
    built_in = parse_step("heal")
    save_filter("heal")
    assert parse_step("heal") == built_in
    assert parse_step("custom.heal:shift=3").filter.name == "custom.heal"
    assert parse_step(step_text(built_in)) == step_from_record(step_record(built_in)) == built_in


def test_no_further_parameter_name_is_reserved():
    """A further public attribute would refuse stored filters with a parameter of that name."""
    save_filter("own")
    reserved = (
        "adds_colour changed changes_size cpu_images cuda_file example from_values help "
        "label menu name on_cpu on_cuda parameters result_traits revision scaled sweep values"
    )
    taken = {name for name in dir(find_filter("own")) if not name.startswith("_")}
    assert taken - {"shift", "gain", "dark"} <= set(reserved.split())
