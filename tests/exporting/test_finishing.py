import io
import json
import subprocess

import numpy as np
import PIL.Image
import pytest
from PIL import ImageCms

import culens
from culens.exporting.captions import text_for
from culens.exporting.recipes import Recipe, load_recipes, save_recipe
from culens.model.errors import UsageError


@pytest.fixture
def photo(tmp_path):
    tags = PIL.Image.Exif()
    tags.update({0x110: "Box {iso}", 0x8298: "Former owner"})
    tags.get_ifd(0x8769).update({0x829D: 2.8, 0xA001: 1})
    PIL.Image.new("RGB", (600, 400), (200, 60, 40)).save(tmp_path / "a.png", exif=tags)
    PIL.Image.new("RGB", (40, 20), "blue").save(tmp_path / "logo.png")
    return tmp_path / "a.png"


def delivered(source, name="out.png", **options):
    culens.export(source, source.parent / name, engine="cpu", overwrite=True, **options)
    return PIL.Image.open(source.parent / name)


def test_the_watermark_comes_after_the_resize(photo):
    pixels = np.array(delivered(photo, watermark=photo.parent / "logo.png", long_edge=400))
    rows, columns = np.nonzero(pixels[..., 2] == 255)
    assert (columns.min(), columns.max(), rows.min(), rows.max()) == (330, 389, 227, 256)


def test_a_border_surrounds_the_very_pixels(photo):
    pixels = np.array(delivered(photo, border=0.05))
    assert pixels.shape == (460, 660, 3)
    assert (pixels[30:-30, 30:-30] == (200, 60, 40)).all()
    assert (pixels[:30] == 255).all()


def test_the_long_edge_includes_border_and_padding(photo):
    result = delivered(photo, border=0.05, pad_to="4:5", border_colour="#102030", long_edge=500)
    assert result.size == (400, 500)
    assert result.getpixel((0, 0)) == (16, 32, 48)


def test_a_border_is_white_whatever_the_display_range(tmp_path):
    culens.write(tmp_path / "a.tif", np.linspace(100, 900, 1200, dtype=np.float32).reshape(30, 40))
    pixels = np.array(delivered(tmp_path / "a.tif", border=0.1, depth=8))
    assert (pixels[:4] == 255).all()
    assert 100 < pixels[19, 24] < 155


def test_a_caption_is_filled_once_and_drawn_at_the_bottom_left(photo):
    text = text_for("{stem} {number:02} {camera} {aperture}{lens} {{x}}", culens.read(photo), 7)
    assert text == "a 07 Box {iso} f/2.8 {x}"
    rows, columns = np.nonzero(np.array(delivered(photo, caption="<b>{stem}"))[..., 2] > 150)
    assert rows.min() > 360
    assert 10 < columns.min() < columns.max() < 100


def test_sharpening_steepens_an_edge(tmp_path):
    culens.write(tmp_path / "a.png", np.repeat(np.uint8([[80, 160]] * 8), 8, axis=1))
    row = np.array(delivered(tmp_path / "a.png", sharpen=True))[4]
    assert row[7] < row[0] == 80 < 160 == row[-1] < row[8]


@pytest.mark.parametrize(("name", "strip"), [("b.jpg", False), ("b.tif", True), ("b.webp", True)])
def test_credits_stay_text(photo, name, strip):
    text = '© Åse </rdf:li> & "{x}"'
    delivered(photo, name, copyright=text, creator="李", strip=strip)
    command = ["exiftool", "-j", "-G", photo.parent / name]
    (tags,) = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert tags["EXIF:Copyright"] == tags["XMP:Rights"] == text
    assert tags["EXIF:Artist"] == tags["XMP:Creator"] == "李"
    assert ("EXIF:Model" in tags) != strip


@pytest.mark.parametrize(
    ("name", "title", "green"),
    [
        ("display-p3", "Display P3", (117, 251, 76)),
        ("adobe-rgb", "Adobe RGB", (144, 255, 60)),
        ("prophoto", "ProPhoto RGB", (138, 237, 78)),
    ],
)
def test_a_profile_converts_and_is_embedded(tmp_path, name, title, green):
    PIL.Image.new("RGB", (4, 4), "lime").save(tmp_path / "a.png")
    result = delivered(tmp_path / "a.png", profile=name, strip=True)
    assert result.getpixel((0, 0)) == pytest.approx(green, abs=1)
    profile = result.info["icc_profile"]
    assert ImageCms.getProfileDescription(io.BytesIO(profile)).strip() == title
    (tmp_path / "own.icc").write_bytes(profile)
    again = delivered(tmp_path / "a.png", "b.png", profile=tmp_path / "own.icc")
    assert again.getpixel((0, 0)) == result.getpixel((0, 0))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"watermark": "gone.png"}, "gone.png"),
        ({"caption": "a", "font": "gone.ttf"}, "gone.ttf"),
        ({"profile": "gone.icc"}, "gone.icc"),
        ({"caption": "{stem.__class__}"}, "no field"),
        ({"caption": "\U00013000"}, "fonts lack"),
        ({"profile": "prophoto", "format": "bmp"}, "BMP"),
        ({"hdr": True, "format": "webp"}, "WebP"),
        ({"border": 5}, "share"),
        ({"pad_to": "4:0"}, "4:0"),
    ],
)
def test_what_cannot_be_done_is_refused_before_anything_is_written(photo, options, words):
    with pytest.raises(UsageError, match=words):
        culens.export(photo, f"{photo.parent}/new/", engine="cpu", **options)
    assert not (photo.parent / "new").exists()


def test_a_recipe_keeps_them():
    save_recipe("mine", recipe := Recipe(border=1, caption="{stem}", hdr=False, pad_to="1:1"))
    assert load_recipes()["mine"] == recipe
