"""libultrahdr makes the phone's file, and decodes what culens writes."""

import io

import imagecodecs
import numpy as np
import PIL.Image
import pytest

import culens
from culens.edit.step import Step
from culens.exporting.stills import export_image
from culens.files.options import ExportOptions

pytestmark = pytest.mark.skipif(
    not hasattr(imagecodecs, "ultrahdr_encode_jpeg"), reason="needs a newer imagecodecs"
)
SECRET = np.s_[24:40, 24:40]  # it shows in the gain map alone


def as_jpeg(pixels, **settings):
    PIL.Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=98, **settings)
    return file.getvalue()


def phone(folder, orientation=1):
    plain = np.broadcast_to(np.linspace(90, 220, 160).astype(np.uint8)[:, None], (128, 160, 3))
    levels = np.full((128, 160), 85, np.uint8)
    levels[SECRET] = 255
    tags = PIL.Image.Exif()
    tags[0x112] = orientation
    numbers = {"boostmin": 1.0, "boostmax": 8.0, "hdr_capacity_min": 1.0, "hdr_capacity_max": 8.0}
    numbers |= {"offset_sdr": 0.0, "offset_hdr": 0.0, "use_base_cg": True, "gamut": 0}
    streams = as_jpeg(plain.copy(), exif=tags), as_jpeg(levels[::2, ::2].copy())
    (path := folder / "phone.jpg").write_bytes(
        imagecodecs.ultrahdr_encode_jpeg(*streams, **numbers)
    )
    return path


def light_of(path):
    return imagecodecs.ultrahdr_decode(path.read_bytes())[..., :3].astype(np.float32)


def gain_after(source, *steps, **options):
    target = source.with_name("out.jpg")
    assert not culens.export(source, target, *steps, engine="cpu", overwrite=True, **options)
    plain = np.array(PIL.Image.open(target))[..., 1] / 255
    return light_of(target)[..., 1] / np.maximum(((plain + 0.055) / 1.055) ** 2.4, 1e-3)


@pytest.mark.parametrize(
    ("orientation", "steps", "options", "x", "y"),
    [
        (1, ["exposure:stops=0.3"], {}, 32, 32),
        (6, [], {}, 96, 32),
        (1, ["crop:x=16,y=8,width=100,height=100", "flip"], {}, 84, 24),
        (1, [], {"long_edge": 80}, 16, 16),
        (1, [], {"border": 0.1}, 48, 48),
    ],
)
def test_it_follows_the_picture(tmp_path, orientation, steps, options, x, y):
    gain = gain_after(phone(tmp_path, orientation), *steps, **options)
    rows, columns = np.nonzero(gain > 5)
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx((x, y), abs=1.5)
    assert (gain[y, x], np.median(gain)) == pytest.approx((8, 2), rel=0.06)
    assert gain[2, 2] == pytest.approx(1 if "border" in options else 2, rel=0.06)


@pytest.mark.parametrize(
    "step",
    [
        "crop:x=48,y=0,width=100,height=100",
        "gaussian_blur:sigma=9",
        "pixelate",
        "exposure:stops=-10",
        culens.Step("exposure:stops=-1", mask=np.ones((128, 160), bool)),
    ],
)
def test_it_shows_nothing_that_was_removed(tmp_path, step):
    culens.export(phone(tmp_path), target := tmp_path / "out.jpg", step, engine="cpu")
    _, stream, numbers = imagecodecs.ultrahdr_decode_jpeg(target.read_bytes())
    gain = numbers["boostmax"] ** (imagecodecs.jpeg8_decode(stream) / 255)
    assert 1.8 < gain.min() <= gain.max() < 2.6
    assert np.ptp(gain, axis=0).max() < 0.1  # the plain picture's rows are all alike


def test_a_watermark_does_not_shine_on_either_engine(tmp_path, engine):
    PIL.Image.new("RGB", (8, 8), "white").save(logo := tmp_path / "logo.png")
    options = ExportOptions(watermark=str(logo), sharpen=True, caption="a", border=0.1)
    image, target = culens.read(phone(tmp_path)), tmp_path / "b.jpg"
    assert not export_image(engine, image, (Step("flip"),), target, options)
    light = light_of(target)[..., 1]
    plain = 0.175  # the light of level 116, which lies under the bright patch
    assert (light[128, 160], light[48, 144]) == pytest.approx((1, 8 * plain), rel=0.06)


def test_other_metadata_stays_and_a_second_export_reads_the_first(tmp_path):
    culens.export(phone(tmp_path), first := tmp_path / "first.jpg", creator="Åse", engine="cpu")
    assert "<rdf:li>Åse<".encode() in first.read_bytes()
    assert gain_after(first)[32, 32] == pytest.approx(8, rel=0.06)


@pytest.mark.parametrize("options", [{"hdr": False}, {"strip": True}])
def test_it_can_be_left_out(tmp_path, options):
    (loss,) = culens.export(phone(tmp_path), target := tmp_path / "b.jpg", engine="cpu", **options)
    assert "gain map" in loss
    assert target.read_bytes().count(b"\xff\xd8\xff") == 1


def test_hdr_becomes_pq_and_ultra_hdr_with_the_usual_plain_picture(tmp_path):
    light = np.geomspace(0.05, 6, 96, dtype=np.float32)[:, None] * np.float32([1, 0.8, 0.5])
    light = np.broadcast_to(light, (32, 96, 3)).copy()
    culens.write(tmp_path / "a.exr", culens.Image(light, linear=True))
    culens.export(tmp_path / "a.exr", tmp_path / "pq.avif", hdr=True, engine="cpu")
    assert culens.read(tmp_path / "pq.avif")._metadata.encoding.signal == "pq"
    for source in tmp_path / "a.exr", tmp_path / "pq.avif":
        culens.export(source, plain := source.with_suffix(".jpg"), engine="cpu")
        culens.export(source, both := source.with_suffix(".jpeg"), hdr=True, engine="cpu")
        assert np.array_equal(PIL.Image.open(plain), PIL.Image.open(both))
        assert np.median(np.abs(light_of(both) / light - 1)) < 0.02
        assert light_of(both).max() == pytest.approx(6, rel=0.06)
        culens.export(source, both, hdr=True, long_edge=48, overwrite=True, engine="cpu")
        assert light_of(both).max() == pytest.approx(6, rel=0.06)
