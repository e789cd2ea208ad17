"""A picture laid on another."""

import json

import dask.array
import numpy as np
import PIL.Image
import pytest

import culens
from culens import Image, Step
from culens.files import profiles
from culens.files.codecs.cicp import DISPLAY_P3, interpret
from culens.files.codecs.decoding import Decoded
from culens.filters import Overlay
from culens.model.colour import SRGB
from culens.model.errors import CulensError
from culens.model.image import Metadata
from tests.filters.pictures import picture

GREY = np.full((60, 100, 3), 100, np.uint8)


@pytest.fixture
def logo(tmp_path):
    def logo(colour=(200, 50, 0, 255), size=(40, 20), name="logo.png", **settings):
        PIL.Image.new("RGBA", size, colour).save(tmp_path / name, **settings)
        return tmp_path / name

    return logo


def covered(result, below=GREY):
    rows, columns = np.nonzero((np.asarray(result) != np.asarray(below)).any(axis=2))
    return columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1


@pytest.mark.parametrize(
    ("anchor", "corner"),
    [("top_left", (5, 5)), ("center", (40, 25)), ("right", (75, 25)), ("bottom", (40, 45))],
)
def test_it_lies_at_its_anchor_and_keeps_its_shape(engine, logo, anchor, corner):
    step = f"overlay:file={logo()},size=0.2,margin=0.05,anchor={anchor}"
    result = culens.apply(GREY, step, engine=engine.name)
    assert covered(result) == (*corner, 20, 10)
    assert result[corner[::-1]].tolist() == [200, 50, 0]


def test_it_keeps_its_shape_upright_and_on_wide_pixels(logo):
    (exif := PIL.Image.Exif())[0x0112] = 6
    assert covered(culens.apply(GREY, Overlay(file=logo(exif=exif), size=0.2)))[2:] == (20, 40)
    wide = Image(GREY, _metadata=Metadata(pixel_aspect=1.5))
    assert covered(culens.apply(wide, Overlay(file=logo(), size=0.2)))[2:] == (20, 15)


def test_fine_lines_become_their_mean_and_hidden_colour_stays_hidden(engine, tmp_path):
    lines = np.zeros((300, 1001, 4), np.uint8)
    lines[:, ::2], lines[:, 1::2] = (255, 255, 255, 255), (255, 0, 0, 0)
    culens.write(file := tmp_path / "lines.png", lines)
    result = culens.apply(GREY, Overlay(file=file, size=0.3), engine=engine.name)
    assert np.abs(result[27:33, 38:62] - 177.5).max() < 1


def test_alpha_opacity_mask_and_blend_mode_apply_only_where_it_lies(engine, logo):
    mask = np.broadcast_to(np.arange(100) < 50, (60, 100))
    overlay = Overlay(file=logo((255, 51, 0, 102)), size=0.4)
    step = Step(overlay, opacity=0.5, blend="multiply", mask=mask)
    result = culens.apply(GREY, step, engine=engine.name)
    assert covered(result) == (30, 20, 20, 20)
    assert result[30, 40].tolist() == [100, 84, 80]


def test_on_a_transparent_picture_it_is_as_in_pillow(engine, tmp_path):
    below, above = picture("uint8", 4), np.ascontiguousarray(picture("uint8", 4)[::-1, ::-1])
    culens.write(file := tmp_path / "above.png", above)
    result = culens.apply(below, Overlay(file=file), engine=engine.name)
    wanted = np.asarray(PIL.Image.alpha_composite(*map(PIL.Image.fromarray, (below, above))))
    assert np.abs(result.astype(int) - wanted).max() <= 1


def test_its_colours_become_the_pictures(engine, logo):
    overlay, colour = Overlay(file=logo()), np.uint8([[[200, 50, 0]]])
    light = culens.apply(Image(np.zeros((8, 8, 3), "f4"), linear=True), overlay, engine=engine.name)
    assert light.pixels[4, 4] == pytest.approx(SRGB.decode(colour[0, 0] / 255), abs=1e-5)
    p3 = interpret(Decoded(GREY), DISPLAY_P3, None).profile
    wide = Image(GREY, _metadata=Metadata(profile=p3, encoding=profiles.encoding_for(p3)))
    stored = culens.apply(wide, overlay, engine=engine.name).pixels[30, 50]
    wanted = profiles.convert_bytes(colour, profiles.built_in("sRGB"), p3)[0, 0]
    assert np.abs(stored.astype(int) - wanted).max() <= 1
    file = logo((*stored, 255), name="wide.png", icc_profile=p3)
    back = culens.apply(GREY, Overlay(file=file), engine=engine.name)
    assert np.abs(back[30, 50].astype(int) - colour).max() <= 3


def test_a_missing_value_in_the_file_hides_nothing(engine, tmp_path):
    field = np.ones((6, 10), np.float32)
    field[:, :4] = np.nan
    np.save(file := tmp_path / "field.npy", field)
    result = culens.apply(GREY, Overlay(file=file, size=0.1), engine=engine.name)
    assert covered(result) == (49, 27, 6, 6)


def test_chunks_join_without_a_seam(engine, tmp_path):
    culens.write(file := tmp_path / "logo.png", picture("uint8", 4))
    steps = "flip", Overlay(file=file, size=0.7, anchor="bottom_right", margin=0.1)
    chunks = culens.apply(dask.array.from_array(GREY, (25, 30, 3)), *steps, engine=engine.name)
    whole = culens.apply(GREY, *steps, engine=engine.name)
    assert np.array_equal(chunks.compute(scheduler="synchronous"), whole)


def test_a_presets_file_lies_beside_it_and_is_named_when_it_is_gone(logo, tmp_path):
    step = {"filter": "overlay", "parameters": {"file": "logo.png"}}
    (preset := tmp_path / "mark.json").write_text(json.dumps({"version": 3, "steps": [step]}))
    file = logo()
    assert culens.apply(GREY, culens.read_preset(preset))[30, 50].tolist() == [200, 50, 0]
    file.unlink()
    with pytest.raises(CulensError, match=r"step 1: overlay: cannot read .*logo\.png: No such"):
        culens.apply(GREY, culens.read_preset(preset))
