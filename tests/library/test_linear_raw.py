"""Raw files in linear light: read, stored in a preset or an edit, and from the command line."""

import json
import shlex

import numpy as np
import pytest
from typer.testing import CliRunner

import culens
from culens.cli.commands import commands
from culens.edit.edit import Edit
from culens.exporting.command import apply_command
from culens.files.reading import read_frames
from culens.library.develop import usual_edit
from culens.library.edits import edits_file, load_edits, read_saved, save_edits
from culens.library.migration import upgraded
from culens.library.presets import load_preset, save_preset
from culens.model.errors import UsageError
from culens.render.thumbnails import file_thumbnail
from tests.filters.references.maths import encode
from tests.support.canvas import noise, steps
from tests.support.raw_files import write_dng

pytest.importorskip("rawpy")

LINEAR = culens.SourceSettings(raw="linear")
PATCHES = [(0.02, 0.02, 0.02), (0.18, 0.18, 0.18), (0.4, 0.2, 0.1), (1.5, 0.7, 0.3)]
LIGHT = np.repeat([PATCHES], 32, axis=1).repeat(64, axis=0)


@pytest.fixture
def raw(tmp_path):
    return write_dng(tmp_path / "shot.dng", LIGHT)


def run(*words):
    return CliRunner().invoke(commands, ["apply", *map(str, words), "--engine", "cpu"])


def developed(raw, *words):
    result = run(raw, "-o", raw.with_name("out.tif"), "--overwrite", *words)
    assert result.exit_code == 0, result.output
    return culens.read(raw.with_name("out.tif")).pixels


def test_linear_is_the_sensor_s_light_unclipped_and_unbrightened(raw, tmp_path):
    image = culens.read(raw, raw="linear")
    assert (image.linear, image.pixels.dtype) == (True, np.float32)
    assert np.allclose(image.pixels[32, 16:96:32], PATCHES[:3], atol=1e-3)
    assert image.pixels[32, 112, 0] > 1
    darker = culens.read(write_dng(tmp_path / "darker.dng", LIGHT / 8), raw="linear")
    assert np.allclose(darker.pixels[32, 16::32] * 8, PATCHES, atol=4e-3)
    assert culens.read(raw).pixels.dtype == np.uint16


@pytest.mark.parametrize("kind", ["jpeg", "none", None])
def test_a_preview_is_upright(tmp_path, kind):
    path = write_dng(tmp_path / "a.dng", LIGHT, preview=kind, orientation=6)
    preview = file_thumbnail(path, 64)
    assert preview.shape == (64, 32, 3)
    assert preview[0].mean() < preview[-1].mean() / 2


def test_a_large_uncompressed_preview_is_read_whole(tmp_path):
    path = write_dng(tmp_path / "a.dng", LIGHT.repeat(16, 0).repeat(16, 1))
    for _ in range(3):
        assert next(read_frames(path, raw="preview")).pixels[-1, 0].tolist() == [56] * 3


def test_a_file_that_is_not_raw_is_read_as_ever(tmp_path):
    for name in "a.png", "a.tif":
        culens.write(path := tmp_path / name, noise(20, 10))
        assert np.array_equal(culens.read(path, raw="linear").pixels, noise(20, 10).pixels)
        assert np.array_equal(developed(path, "--raw", "linear"), noise(20, 10).pixels)


def test_another_way_is_refused_by_name(raw, tmp_path):
    with pytest.raises(UsageError, match='raw must be "linear" or None'):
        culens.read(raw, raw="preview")
    (preset := tmp_path / "p.json").write_text('{"source": {"raw": "log"}, "steps": []}')
    with pytest.raises(UsageError, match='in "source", raw must be "linear"'):
        load_preset(preset)
    for text, cause in ("log", "raw must be"), ("tnit=3", "tint"), ("temperature=9", "from 1700"):
        error = run(raw, "-o", tmp_path / "a.png", "--raw", text).exception
        assert (type(error), cause in str(error)) == (UsageError, True)


def test_the_flag_a_preset_an_edit_and_the_copied_command_agree(raw, tmp_path):
    edit = Edit(steps("exposure:stops=1"), LINEAR)
    wanted = 2 * culens.read(raw, raw="linear").pixels
    save_preset(preset := tmp_path / "p.json", edit)
    save_edits(raw, edit)
    for stored in preset, edits_file(raw):
        content = json.loads(stored.read_text())
        assert (content["version"], content["source"]) == (3, {"raw": "linear"})
        assert len(content["steps"]) == 1
    assert load_preset(preset) == load_edits(raw) == edit
    for words in (
        ["--preset", preset],
        ["--edits"],
        shlex.split(apply_command(edit, raw))[5:],
    ):
        assert np.array_equal(developed(raw, *words), wanted)


def test_settings_travel_in_a_preset_an_edit_a_command_and_numbered_files(raw, tmp_path):
    settings = culens.SourceSettings(temperature=4000.5, tint=-20, sharpening=0, lens="none")
    wanted = culens.read(raw, raw=settings).pixels
    assert np.abs(wanted / 257 - culens.read(raw).pixels / 257).max() > 20
    save_preset(preset := tmp_path / "p.json", edit := Edit(source=settings))
    save_edits(raw, edit)
    for words in ["--preset", preset], ["--edits"], shlex.split(apply_command(edit, raw))[5:]:
        assert np.array_equal(developed(raw, *words), wanted)
    for number in 1, 2:
        write_dng(tmp_path / f"in{number}.dng", LIGHT)
    culens.export(tmp_path / "in%d.dng", tmp_path / "out%d.png", settings, engine="cpu")
    assert np.array_equal(culens.read(tmp_path / "out2.png").pixels, wanted)


def test_the_finished_picture_is_the_window_s_in_every_way_out(raw, tmp_path):
    finished = culens.read(raw)
    shown = culens.apply(raw, *usual_edit(is_raw=True).flat(), engine="cpu").pixels
    assert np.abs(65535 * encode(shown) - finished.pixels).max() <= 3
    assert culens.compare(raw, finished).max == 0
    culens.export(raw, tmp_path / "a.png", depth=8, engine="cpu")
    assert np.abs(culens.read(tmp_path / "a.png").pixels - finished.pixels / 257).max() <= 0.5


@pytest.mark.parametrize("before", [(), ("flip",)])
def test_exposure_brings_back_the_highlights_of_the_finished_picture(raw, engine, before):
    texts = *before, "exposure:stops=-1", "tone:highlights=-0.5"
    look = "exposure:stops=0.5", *texts, "tone_map:operator=camera,contrast=1.4"
    shown = culens.apply(raw, usual_edit(is_raw=True).source, *look, engine="cpu").pixels
    found = culens.apply(raw, *texts, "invert", engine=engine.name).pixels
    assert found.dtype == np.uint16
    assert np.abs(65535 * encode(shown) - (65535 - found)).max() < 65535 / 255 / 4


def test_an_earlier_edit_denoises_as_it_did(raw):
    content = {"version": 2, "source": LINEAR, "steps": [{"filter": "denoise"}]}
    (step,) = upgraded(content, raw).steps
    assert step["parameters"] == {"coarse": False}
    assert "parameters" not in upgraded(content).steps[0]


def test_info_gives_the_temperature(tmp_path, command):
    path = write_dng(tmp_path / "a.dng", LIGHT, balance=(1.1, 1, 0.8))
    described = json.loads(command("info", path, "--json")[1])
    assert described["temperature"] == pytest.approx(5448, abs=5)  # by McCamy's formula


def test_an_edit_without_the_key_looks_as_before(raw):
    assert np.array_equal(developed(raw, "--edits"), culens.read(raw).pixels)
    save_edits(raw, Edit(steps("invert")))
    assert np.array_equal(developed(raw, "--edits"), 65535 - culens.read(raw).pixels)


def test_a_source_that_is_only_a_note_is_ignored(tmp_path):
    (preset := tmp_path / "p.json").write_text('{"version": 1, "source": "a friend", "steps": []}')
    assert load_preset(preset).steps == ()


def test_two_windows_keep_the_key_and_each_other_s_steps(raw):
    base = save_edits(raw, Edit(steps("sepia"))).record
    save_edits(raw, Edit(steps("sepia"), LINEAR), base)
    save_edits(raw, Edit(steps("invert", "sepia")), base)
    assert read_saved(raw).edit == Edit(steps("invert", "sepia"), LINEAR)


@pytest.mark.parametrize("texts", [(), ("exposure:stops=1",)])
def test_every_way_to_pass_a_preset_on_keeps_the_linear_light(raw, tmp_path, texts):
    culens.write_preset(preset := tmp_path / "p.json", [LINEAR, *texts])
    read, wanted = culens.read_preset(preset), culens.read(raw, raw="linear").pixels
    wanted = wanted * 2 ** len(texts)
    assert read == (LINEAR, *steps(*texts))
    culens.write_preset(copy := tmp_path / "q.json", read)
    culens.write_edit(raw, read)
    joined = [*read, "flip", "flip"]
    for given in [read], read, joined, [culens.read_preset(copy)], [culens.read_edit(raw)]:
        assert np.array_equal(culens.apply(raw, *given, engine="cpu").pixels, wanted)
    culens.export(raw, tmp_path / "out.tif", *read, engine="cpu")
    assert np.array_equal(culens.read(tmp_path / "out.tif").pixels, wanted)
