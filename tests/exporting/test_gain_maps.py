"""libultrahdr makes the phone's file, and decodes what culens writes."""

import io
import struct

import imagecodecs
import numpy as np
import PIL.Image
import pytest

import culens
from culens.edit.step import Step
from culens.exporting.stills import export_image
from culens.files.codecs.boxes import inner, packed
from culens.files.options import ExportOptions
from tests.support.raw_files import write_dng

pytestmark = pytest.mark.skipif(
    not hasattr(imagecodecs, "ultrahdr_encode_jpeg"), reason="needs a newer imagecodecs"
)
RAMP = np.broadcast_to(np.linspace(90, 220, 160).astype(np.uint8)[:, None], (128, 160, 3)).copy()
SECRET = np.s_[24:40, 24:40]  # it shows in the gain map alone


def half(side, at=80):
    return np.broadcast_to(np.arange(160) // at == side, (128, 160))


def as_jpeg(pixels, **settings):
    PIL.Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=98, **settings)
    return file.getvalue()


def phone(folder, orientation=1, plain=RAMP):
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
        (1, [culens.Step("exposure:stops=-1", mask=half(0)), "flip"], {}, 128, 32),
        (1, [culens.Step("gaussian_blur", mask=half(1, 120))], {"long_edge": 80}, 16, 16),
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
        culens.Step("gaussian_blur:sigma=2", mask=half(0)),
        culens.Step("gaussian_blur:sigma=2", mask=half(1), invert_mask=True),
        culens.Step("exposure:stops=-10", mask=half(0)),
    ],
)
def test_it_shows_nothing_that_was_removed(tmp_path, step):
    culens.export(phone(tmp_path), target := tmp_path / "out.jpg", step, engine="cpu")
    _, stream, numbers = imagecodecs.ultrahdr_decode_jpeg(target.read_bytes())
    gain = numbers["boostmax"] ** (imagecodecs.jpeg8_decode(stream) / 255)
    assert 1.8 < gain.min() <= gain.max() < 2.6
    assert np.ptp(gain, axis=0).max() < 0.1  # the plain picture's rows are all alike


def test_a_mask_that_flattens_its_detail_takes_the_gain_s_too(tmp_path):
    plain = np.random.default_rng(0).integers(90, 200, (32, 40, 1), np.uint8)
    source = phone(tmp_path, plain=plain.repeat(4, 0).repeat(4, 1).repeat(3, 2))
    for contrast, wanted in (-0.2, 8), (-1, 2):
        step = culens.Step(f"brightness_contrast:contrast={contrast}", mask=half(0))
        assert gain_after(source, step)[32, 32] == pytest.approx(wanted, rel=0.15)


def heic(folder, is_apple_s):
    """Two pictures and some XMP, which a new `meta` box makes a picture and its gain map."""
    pillow_heif = pytest.importorskip("pillow_heif")
    levels = np.full((128, 160), 127 if is_apple_s else 85, np.uint8)
    levels[SECRET] = 255
    record = bytes(5) + b"\x40" + struct.pack(">14I", 0, 1, 3, 1, 0, 1, 3, 1, 1, 1, 0, 1, 0, 1)
    content = b"<a><HDRGainMapHeadroom>8</HDRGainMapHeadroom></a>" if is_apple_s else record
    both = pillow_heif.from_pillow(PIL.Image.fromarray(RAMP))
    both.add_from_pillow(PIL.Image.fromarray(levels[::2, ::2].copy())).info["xmp"] = content
    both.save(file := io.BytesIO(), quality=-1)
    meta = dict(inner(file.getvalue()))[b"meta"]
    boxes = dict(inner(meta[4:]))
    if is_apple_s:
        (_, properties), (_, links) = inner(boxes[b"iprp"])
        properties += packed(b"auxC", bytes(4) + b"urn:com:apple:photo:2020:aux:hdrgainmap\0")
        at = 13 + links[10]  # the count of the second picture's properties
        links = links[:at] + bytes([links[at] + 1, *links[at + 1 :], len(inner(properties))])
        boxes[b"iprp"] = packed(b"ipco", properties) + packed(b"ipma", links)
        boxes[b"iref"] += packed(b"auxl", struct.pack(">3H", 2, 1, 1))
    else:
        boxes[b"iinf"] = boxes[b"iinf"].replace(b"mime", b"tmap")
        boxes[b"iinf"] = boxes[b"iinf"].replace(b"infe\2\0\0\0\0\2", b"infe\2\0\0\1\0\2")
        boxes[b"iref"] = bytes(4) + packed(b"dimg", struct.pack(">4H", 3, 2, 1, 2))
    new = packed(b"meta", meta[:4] + b"".join(packed(*each) for each in boxes.items()))
    (path := folder / "phone.heic").write_bytes(file.getvalue().replace(b"meta", b"free", 1) + new)
    return path


@pytest.mark.parametrize(("is_apple_s", "usual"), [(True, 1 + 7 * 0.2577), (False, 2)])
def test_that_of_a_heic_file_is_carried(tmp_path, is_apple_s, usual):
    gain = gain_after(heic(tmp_path, is_apple_s), "flip")
    assert (gain[32, 128], np.median(gain)) == pytest.approx((8, usual), rel=0.06)


@pytest.mark.parametrize("steps", [[], ["exposure:stops=0.5", "tone_map:operator=camera"]])
def test_a_raw_file_s_highlights_shine(tmp_path, steps):
    light = np.broadcast_to(np.linspace(0.02, 0.95, 96)[:, None], (32, 96, 3))
    write_dng(source := tmp_path / "a.dng", light)
    settings = {"raw": "linear" if steps else None, "engine": "cpu"}
    for name in "plain.jpg", "both.jpg", "pq.avif":
        culens.export(source, tmp_path / name, *steps, hdr=name != "plain.jpg", **settings)
    assert np.array_equal(*(PIL.Image.open(tmp_path / each) for each in ("plain.jpg", "both.jpg")))
    # The camera's curve without its shoulder.
    wanted = 0.18 * (light[16, 8:88, 1] * 2**0.5 / 0.18) ** (1.5 if steps else 1.4)
    for found in light_of(tmp_path / "both.jpg"), culens.read(tmp_path / "pq.avif").pixels:
        assert found[16, 8:88, 1] == pytest.approx(wanted, rel=0.08)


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
