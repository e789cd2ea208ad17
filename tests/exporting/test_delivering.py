"""The options of `culens apply` that deliver a shoot."""

import numpy as np
import pytest
from typer.testing import CliRunner

import culens
from culens.cli.commands import commands
from culens.edit.edit import Edit
from culens.edit.step import Step
from culens.exporting.recipes import Recipe, load_recipes, recipes_path, save_recipe
from culens.exporting.stills import export_image
from culens.files.options import ExportOptions
from culens.files.sidecars import set_marks
from culens.model.errors import FileError
from culens.session.presets import Choice, pasted
from tests.edit.masks.examples import LINEAR, mask
from tests.support.canvas import noise, steps
from tests.support.platforms import needs_posix
from tests.support.raw_files import write_dng
from tests.support.shoot import exiftool, photograph


@pytest.fixture
def shoot(tmp_path):
    (folder := tmp_path / "shoot").mkdir()
    names = "a{0}.jpg", "b.jpg", "c.jpg"
    return [
        photograph(
            folder / name, noise(48, 32, seed=day).pixels, f"2026:05:0{day} 09:30:00", rating=day
        )
        for day, name in enumerate(names, 1)
    ]


def run(shoot, *words):
    out = shoot[0].parent.with_name("out")
    words = ["apply", shoot[0].parent, "-o", out, "--engine", "cpu", *words]
    result = CliRunner().invoke(commands, list(map(str, words)))
    said = f"{result.output} {result.exception or ''}"
    return said, sorted(each.relative_to(out).as_posix() for each in out.rglob("*.*"))


@needs_posix
def test_a_rating_chooses_the_files_before_they_are_numbered(shoot):
    set_marks(shoot[0], rating=5)
    set_marks(shoot[1], rating=-1)
    _, names = run(shoot, "--rating", 3, "--name", "trip_{number:03}_{stem}")
    assert names == ["trip_001_a{0}.jpg", "trip_002_c.jpg"]
    (first,) = exiftool(shoot[0].parent.with_name("out") / names[0])
    assert first["XMP-xmp:Rating"] == 5


def test_no_file_of_that_rating_and_a_broken_sidecar_are_said(shoot):
    assert "no file is rated 4 or more" in run(shoot, "--rating", 4)[0]
    shoot[2].with_suffix(".xmp").write_text("<")
    said, names = run(shoot, "--rating", 2)
    assert ("c.xmp is not valid XMP" in said, names) == (True, ["b.jpg"])


@pytest.mark.parametrize(
    ("template", "first"),
    [
        ("{date}", "2026-05-01.jpg"),
        ("{date:%Y/%m%d}_{{{stem:.1}}}", "2026/0501_{a}.jpg"),
        ("{number}.png", "1.png"),
    ],
)
def test_names(shoot, template, first):
    assert run(shoot, "--name", template)[1][0] == first


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{name}", "no field {name}; choose from {stem}, {number} and {date}"),
        ("{stem.__class__}", "no field {stem.__class__}"),
        ("{}", "no field {}"),
        ("{stem!r}", "no field {stem!r}"),
        ("{stem", "stray brace"),
        ("{stem:03d}", "cannot format {stem}"),
        ("{number:999999999}", "cannot format {number}"),
        ("../{stem}", "leaves the folder"),
        ("/tmp/{stem}", "leaves the folder"),
        ("{stem}/", "no name of a file"),
        ("{stem:300}", "no name of a file"),
        ("{date:%Y}", "a{0}.jpg and b.jpg would share the name 2026.jpg"),
    ],
)
def test_a_bad_name_is_refused_before_anything_is_written(shoot, template, cause):
    said, _ = run(shoot, "--name", template)
    assert cause in said
    assert [*shoot[0].parent.parent.iterdir()] == [shoot[0].parent]


@pytest.mark.parametrize("format", ["jpg", "png", "tif", "webp"])
@needs_posix
def test_the_location_goes_and_the_rest_stays(shoot, format):
    run(shoot, "--format", format, "--name", "with{number}")
    run(shoot, "--format", format, "--name", "without{number}", "--strip-location")
    out = shoot[0].parent.with_name("out")
    kept, stripped = (
        {k for k in tags if k[:2] != "Co"}
        for tags in exiftool(out / f"with1.{format}", out / f"without1.{format}")
    )
    assert kept - stripped == {
        "GPS:GPSLatitudeRef",
        "GPS:GPSLatitude",
        "XMP-exif:GPSLatitude",
        "XMP-drone-dji:GPSLongitude",
    }
    assert not any("GPS" in name for name in stripped)


def test_a_long_edge_shrinks_in_linear_light_after_the_steps_and_never_enlarges(engine, tmp_path):
    board = culens.Image((np.indices((64, 128)).sum(axis=0) % 2 * 255).astype(np.uint8))

    def exported(long_edge, *texts):
        options = ExportOptions(long_edge=long_edge, overwrite=True)
        export_image(engine, board, steps(*texts), tmp_path / "a.png", options)
        return culens.read(tmp_path / "a.png").pixels

    assert np.array_equal(exported(128), board.pixels)
    small = exported(16, "rotate:degrees=90", "exposure:stops=2")
    assert small.shape == (16, 8)
    assert np.abs(small[2:-2, 2:-2] - 187.5).max() < 1


def test_pasting_leaves_out_crops_and_spots_unless_they_are_chosen():
    copied = (
        *steps("heal", "exposure:stops=1"),
        Step("sepia", mask=mask(LINEAR)),
        Step("grain", mask="above"),
        *steps("crop:x=9"),
    )
    own = steps("exposure:stops=-1", "median", "rotate", "crop:x=3")
    assert pasted(Edit(own), Edit(copied), None, None).steps == (
        *copied[1:3],
        Step("grain", mask=mask(LINEAR)),
        *own[2:],
    )
    assert pasted(Edit(own), Edit(copied), Choice([1, 4]), None).steps == (
        copied[1],
        *own[1:3],
        copied[4],
    )
    assert pasted(Edit(steps("sepia")), Edit(copied), Choice([1]), None).steps == (
        copied[1],
        *steps("sepia"),
    )


def test_recipes_are_kept_and_an_unreadable_file_is_left_alone():
    save_recipe("a/../b", recipe := Recipe(long_edge=900, name="{number}"))
    assert load_recipes() == {"a/../b": recipe}
    for text in "{", '{"version": 2, "recipes": {}}':
        recipes_path().write_text(text)
        with pytest.raises(FileError, match="left as it is"):
            save_recipe("c", recipe)
        assert recipes_path().read_text() == text


def typed_recipe(keys, beside=""):
    recipes_path().parent.mkdir(parents=True, exist_ok=True)
    recipes_path().write_text(f'{{"version": 1, {beside} "recipes": {{"mine": {{{keys}}}}}}}')


def test_a_recipes_keys_may_be_typed_as_the_commands_options():
    typed_recipe('"strip-location": true, "Long Edge": 900')
    save_recipe("other", Recipe())
    assert load_recipes()["mine"] == Recipe(strip_location=True, long_edge=900)


@pytest.mark.parametrize(
    ("keys", "beside", "cause"),
    [
        ('"strip_locaton": true', "", "'strip_locaton'; did you mean strip_location"),
        ('"strip_location": false, "strip-location": true', "", "'strip_location' is given twice"),
        ('"strip": true, "strip": false', "", "'strip' is given twice"),
        ("", '"strip": true,', "'strip' is neither"),
        ('"strip": "no"', "", 'strip cannot be "no"'),
        ('"quality": true', "", "quality cannot be true"),
        ('"format": "jpge"', "", "'jpge' names no format"),
        ('"format": "jpg", "depth": 16', "", "depth 8, not 16"),
        ('"depth": 16', "", "depth needs a format"),
        ('"name": "{stme}"', "", "no field {stme}"),
    ],
)
def test_nothing_in_a_recipe_is_ignored(keys, beside, cause):
    typed_recipe(keys, beside)
    with pytest.raises(FileError, match=cause):
        load_recipes()


def test_in_a_folder_a_raw_file_stands_for_its_jpeg(shoot):
    pytest.importorskip("rawpy")
    write_dng(shoot[1].with_suffix(".dng"), np.full((32, 48, 3), 0.2))
    folder, options = shoot[0].parent, ["--format", "png", "--rating", "2", "--engine", "cpu"]
    for out, inputs, names in ("one", [folder], "b c"), ("two", shoot[1:], "b c"):
        words = ["apply", *inputs, "-o", folder / out, *options]
        said = CliRunner().invoke(commands, [*map(str, words)]).output
        assert ("b.jpg: Left out for the raw file" in said) == (out == "one")
        assert {path.stem for path in (folder / out).iterdir()} == set(names.split())
