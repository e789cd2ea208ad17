"""A file comes out with all that it went in with, or the user is told."""

import struct
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL import JpegImagePlugin, PngImagePlugin
from PIL.ExifTags import IFD, Base

import culens
from culens.assets import SAMPLE
from culens.files.metadata import exif, xmp
from tests.files.pictures import (
    camera_exif,
    exported,
    frames_of,
    gradient,
    moving_frames,
    needs,
    needs_codecs,
    noise,
    png_chunk,
    save,
    save_frames,
    skip_unless_writable,
    tagged,
    tags_of,
    with_chunks,
    with_segment,
    xmp_packet,
)
from tests.support.platforms import needs_posix

WITH_METADATA = ["jpg", "png", "tif", "webp", "avif", "jxl"]
NOTE_OFFSET, SECRET, THUMBNAIL = 300, b"lens serial 12345678", b"\xff\xd8the uncropped picture"
XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description xmlns:a="http://ns.adobe.com/xap/1.0/" xmlns:t="http://ns.adobe.com/tiff/1.0/"'
    b' xmlns:e="http://ns.adobe.com/exif/1.0/" a:Rating="3" t:Orientation="6">'
    b"<e:PixelXDimension>64</e:PixelXDimension></rdf:Description></rdf:RDF></x:xmpmeta>"
)
IPTC = b"".join(
    struct.pack(">BBBH", 0x1C, 2, number, len(text)) + text
    for number, text in [(120, "Kai & Zoë".encode()), (25, b"pier"), (25, b"fog")]
)


def camera_block(order):
    """EXIF whose maker's note points, from the block's start, to a value past its own end."""

    def directory(following, *entries):
        rows = b"".join(struct.pack(order + "HHII", *entry) for entry in entries)
        return struct.pack(order + "H", len(entries)) + rows + struct.pack(order + "I", following)

    turned = 6 << 16 * (order == ">")
    note = directory(0, (7, 2, len(SECRET), NOTE_OFFSET + 18))
    parts = {
        0: (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(order + "I", 8),
        8: directory(100, (274, 3, 1, turned), (0x8769, 4, 1, 50)),
        50: directory(0, (0x927C, 7, len(note), NOTE_OFFSET), (0xA002, 4, 1, 64)),
        100: directory(0, (513, 4, 1, 400), (514, 4, 1, len(THUMBNAIL))),
        NOTE_OFFSET: note + SECRET,
        400: THUMBNAIL,
    }
    block = b""
    for offset, part in parts.items():
        block = block.ljust(offset, b"\0") + part
    return b"Exif\0\0" + block


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("suffix", WITH_METADATA)
def test_a_makers_note_stays_where_its_offsets_point(tmp_path, suffix, order):
    skip_unless_writable(suffix)
    source = with_segment(save(tmp_path / "a.jpg", gradient()), 0xE1, camera_block(order))
    path, losses = exported(source, f"b.{suffix}", "crop:width=20")
    data = path.read_bytes()
    block = data[data.index(camera_block(order)[6:10]) :]
    tags = PIL.Image.Exif()
    tags.load(block)
    camera = tags.get_ifd(IFD.Exif)
    (pointer,) = struct.unpack_from(order + "I", camera[Base.MakerNote], 10)
    assert block[pointer:].startswith(SECRET)
    assert (tags.get(Base.Orientation, 1), camera[Base.ExifImageWidth], losses) == (1, 20, ())
    assert THUMBNAIL not in data


def test_exif_does_not_grow_from_one_export_to_the_next(tmp_path):
    path = with_segment(save(tmp_path / "0.jpg", gradient()), 0xE1, camera_block("<"))
    blocks = [culens.read(path := exported(path, f"{n}.jpg")[0])._metadata.exif for n in (1, 2, 3)]
    assert blocks[0] == blocks[1] == blocks[2]


def test_a_real_makers_note_is_intact(corpus, tmp_path):
    culens.write(tmp_path / "a.jpg", culens.read(corpus / "jpeg/flower.jpg"))
    before, after = (
        PIL.Image.open(path).info["exif"]
        for path in (corpus / "jpeg/flower.jpg", tmp_path / "a.jpg")
    )
    note = exif.parse(before).get_ifd(IFD.Exif)[Base.MakerNote]
    assert after.index(note) == before.index(note)


def texts_of(packet):
    """By the local name of each attribute and element."""
    found = {}
    for element in ElementTree.fromstring(packet).iter():
        found |= {name.rpartition("}")[2]: [value] for name, value in element.attrib.items()}
        found[element.tag.rpartition("}")[2]] = list(element.itertext())
    return found


@pytest.fixture
def captioned(tmp_path):
    resource = b"8BIM\4\4\0\0" + struct.pack(">I", len(IPTC)) + IPTC + bytes(len(IPTC) % 2)
    path = save(tmp_path / "a.jpg", gradient(), xmp=XMP, exif=camera_exif(6), comment="windy")
    return with_segment(path, 0xED, b"Photoshop 3.0\0" + resource)


@pytest.mark.parametrize("suffix", WITH_METADATA)
def test_xmp_and_iptc_are_kept_and_brought_up_to_date(captioned, suffix):
    skip_unless_writable(suffix)
    path, losses = exported(captioned, f"b.{suffix}", "resize:scale=0.5")
    metadata = culens.read(path)._metadata
    if suffix != "jxl":
        assert PIL.Image.open(path).info["xmp"] == metadata.xmp
    texts = texts_of(metadata.xmp)
    assert [texts[name] for name in ("Rating", "Orientation", "PixelXDimension")] == [
        ["3"],
        ["1"],
        ["24"],
    ]
    if suffix in ("jpg", "png", "tif"):
        assert metadata.iptc == IPTC
    if suffix not in ("jpg", "tif"):
        assert (texts["description"], texts["subject"]) == (["Kai & Zoë"], ["pier", "fog"])
    assert metadata.text == (("Comment", "windy"),) or texts["UserComment"] == ["windy"]
    assert losses == ()


@pytest.mark.parametrize("suffix", [*WITH_METADATA, "gif"])
def test_strip_drops_them(captioned, suffix):
    skip_unless_writable(suffix)
    metadata = culens.read(exported(captioned, f"b.{suffix}", strip=True)[0])._metadata
    assert (metadata.xmp, metadata.iptc, metadata.text) == (None, None, ())


def test_a_format_without_room_names_each_thing(captioned):
    (loss,) = exported(captioned, "b.bmp")[1]
    assert all(name in loss for name in ("EXIF", "XMP", "IPTC", "text"))
    path, losses = exported(captioned, "b.gif")
    assert "EXIF" in losses[0]
    texts = texts_of(culens.read(path)._metadata.xmp)
    assert (texts["Rating"], texts["Make"]) == (["3"], ["Pinhole"])
    skip_unless_writable("exr")
    text = dict(culens.read(exported(captioned, "b.exr")[0])._metadata.text)
    assert (text["comments"], text["cameraMake"]) == ("Kai & Zoë", "Pinhole")


def test_png_text_is_kept_also_across_formats(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_text("Description", "café <b>")
    text.add_text("parameters", "seed 7\n" * 200_000, zip=True)
    text.add_itxt("Title", "港", "ja", "題")
    text.add(b"prVt", b"a program's own")
    source = save(tmp_path / "a.png", gradient(), pnginfo=text)
    path, losses = exported(source, "b.png")
    assert (culens.read(path)._metadata.text, losses) == (culens.read(source)._metadata.text, ())
    assert png_chunk(b"prVt", b"a program's own") in path.read_bytes()
    assert "Title\0\0\0ja\0題\0港".encode() in path.read_bytes()

    path, (loss,) = exported(source, "b.webp")
    texts = texts_of(PIL.Image.open(path).info["xmp"])
    assert (texts["description"], texts["title"]) == (["café <b>"], ["港"])
    assert texts["Text"][0].startswith("parameters: seed 7\nseed")
    assert "prVt" in loss
    path, _ = exported(exported(source, "b.jpg")[0], "c.webp")
    assert texts_of(PIL.Image.open(path).info["xmp"])["Text"] == texts["Text"]


def test_xmp_that_cannot_be_parsed_is_handed_on(tmp_path):
    path, losses = exported(save(tmp_path / "a.jpg", gradient(), xmp=XMP[:-9]), "b.png")
    assert (culens.read(path)._metadata.xmp, losses) == (XMP[:-9], ())


@pytest.mark.parametrize(
    "settings",
    [
        {"quality": 30},
        {"quality": 75},
        {"quality": 90, "subsampling": "4:4:4"},
        {"quality": 98, "subsampling": "4:2:2"},
        {"quality": "web_high"},
    ],
)
def test_a_jpegs_quality_follows_its_source(tmp_path, settings):
    source = tmp_path / "a.jpg"
    PIL.Image.open(SAMPLE).reduce(4).save(source, **settings)
    path, _ = exported(source, "b.jpg", "exposure:stops=0.05")
    assert path.stat().st_size == pytest.approx(source.stat().st_size, rel=0.15)
    before, after = map(PIL.Image.open, (source, path))
    assert JpegImagePlugin.get_sampling(after) == JpegImagePlugin.get_sampling(before)
    if isinstance(settings["quality"], int):
        assert after.quantization == before.quantization
    asked = PIL.Image.open(exported(source, "c.jpg", quality=60)[0])
    assert (
        asked.quantization
        == PIL.Image.open(save(tmp_path / "d.jpg", noise(), quality=60)).quantization
    )


def test_a_lossless_webp_stays_lossless(tmp_path):
    path, _ = exported(save(tmp_path / "a.webp", noise(), lossless=True), "b.webp", "invert")
    assert np.array_equal(culens.read(path).pixels, ~noise())


@pytest.fixture
def microns(tmp_path):
    stack, axes = (
        noise(1, np.uint16, (2, 3, 20, 40)),
        {"axes": "ZCYX", "unit": "um", "spacing": 2.5},
    )
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(5, 5), metadata=axes)
    return tmp_path / "a.tif"


@pytest.mark.parametrize(
    ("steps", "scale"),
    [
        (["crop:x=4"], (5, 5)),
        (["resize:scale=0.5"], (2.5, 2.5)),
        (["resize:width=20,height=40", "rotate"], (10, 2.5)),
    ],
)
def test_imagejs_scale_and_axes_follow_the_stack(microns, steps, scale):
    path, losses = exported(microns, "b.tif", *steps)
    with tifffile.TiffFile(path) as tiff:
        assert tiff.pages.first.resolution == pytest.approx(scale)
        assert (tiff.imagej_metadata["unit"], tiff.imagej_metadata["spacing"]) == ("um", 2.5)
        assert (tiff.series[0].axes, tiff.series[0].shape[:2], losses) == ("ZCYX", (2, 3), ())


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "exr"])
def test_a_scale_comes_through_python_and_into_other_formats(microns, suffix):
    skip_unless_writable(suffix)
    halved = culens.apply(culens.read(microns), "resize:scale=0.5", engine="cpu")
    culens.write(path := microns.with_name(f"b.{suffix}"), halved)
    metadata = culens.read(path)._metadata
    assert metadata.resolution == pytest.approx((2.5 * 25400,) * 2)
    assert (metadata.is_measured, metadata.frame_count) == (True, 1)


def test_omes_description_follows_the_stack(tmp_path):
    sizes = {"axes": "ZYX", "PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2, "PhysicalSizeZ": 3}
    tifffile.imwrite(tmp_path / "a.ome.tif", noise(1, np.uint16, (5, 20, 40)), metadata=sizes)
    path, losses = exported(tmp_path / "a.ome.tif", "b.ome.tif", "resize:scale=0.5")
    with tifffile.TiffFile(path) as tiff:
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
        assert (tiff.series[0].shape, losses) == ((5, 10, 20), ())
    assert (pixels["PhysicalSizeX"], pixels["PhysicalSizeZ"]) == (0.4, 3)
    assert "OME" in exported(tmp_path / "a.ome.tif", "c.tif", "sepia")[1][0]


def test_a_maps_tags_stay_while_they_fit(tmp_path):
    tags = [(33550, "d", 3, (30.0, 30.0, 0.0), True), (42113, "s", 0, "-9999", True)]
    tifffile.imwrite(tmp_path / "a.tif", noise(1, np.float32), extratags=tags, byteorder=">")
    for name, step, is_kept in ("b.tif", "median", True), ("c.tif", "flip", False):
        path, losses = exported(tmp_path / "a.tif", name, step)
        with tifffile.TiffFile(path) as tiff:
            assert tiff.pages.first.tags.valueof(42113) == "-9999"
            assert tiff.pages.first.tags.valueof(33550) == ((30, 30, 0) if is_kept else None)
        assert ["georeferencing" in loss for loss in losses] == [True] * (not is_kept)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "gif", "exr"])
def test_a_pixel_aspect_is_kept_and_turned(tmp_path, suffix):
    skip_unless_writable(suffix)
    tall = png_chunk(b"pHYs", struct.pack(">IIB", 2, 1, 0))
    source = with_chunks(save(tmp_path / "a.png", noise(1)), tall)
    assert culens.read(source)._metadata.pixel_aspect == 0.5
    for name, steps, aspect in [
        ("b", [], 0.5),
        ("c", ["rotate"], 2),
        ("d", ["resize:width=17,height=26"], 1),
    ]:
        path, _ = exported(source, f"{name}.{suffix}", *steps)
        assert culens.read(path)._metadata.pixel_aspect == aspect


def test_a_stretched_photograph_keeps_square_pixels(tmp_path):
    source = save(tmp_path / "a.png", gradient(), dpi=(300, 300))
    metadata = culens.read(exported(source, "b.jpg", "resize:width=16,height=48")[0])._metadata
    assert (metadata.pixel_aspect, metadata.resolution) == (1, pytest.approx((150, 150), abs=0.01))


@needs_codecs
def test_a_bmp_with_alpha_keeps_its_resolution(tmp_path):
    path, _ = exported(save(tmp_path / "a.png", noise(4), dpi=(200, 100)), "b.bmp")
    assert PIL.Image.open(path).info["dpi"] == pytest.approx((200, 100), abs=0.02)


@pytest.mark.parametrize(
    ("second", "trailer", "words"),
    [
        ({"xmp": b'<rdf:Description hdrgm:Version="1.0"/>'}, b"", "gain map"),
        ({}, b"", "further picture"),
        (None, b"\0\0\0\x18ftypmp42", "video"),
    ],
)
def test_what_a_jpeg_holds_besides_its_picture_is_named(tmp_path, second, trailer, words):
    small = PIL.Image.fromarray(noise(1))
    small.encoderinfo = second or {}
    more = {} if second is None else {"format": "MPO", "save_all": True, "append_images": [small]}
    source = save(tmp_path / "a.jpg", gradient(), **more)
    source.write_bytes(source.read_bytes() + trailer)
    (loss,) = exported(source, "b.jpg")[1]
    assert words in loss


def test_real_gain_maps_are_named_where_they_are_lost(corpus, tmp_path):
    for source in corpus.glob("jpeg/*gainmap*"):
        target = tmp_path / f"{source.stem}.png"
        assert "gain map" in " ".join(culens.write(target, culens.read(source)))
        assert b"hdrgm:" not in target.read_bytes().replace(b"xmlns:hdrgm", b"")
    assert len(list(tmp_path.iterdir())) == 2


@needs_codecs
def test_tags_that_say_adobe_rgb_over_srgb_pixels_are_put_right(tmp_path):
    """As a raw file's do, once it is developed."""
    tags = camera_exif()
    tags[IFD.Exif] |= {Base.ColorSpace: 65535, IFD.Interop: {1: "R03"}}
    path, _ = exported(save(tmp_path / "a.png", gradient(), exif=tags), "b.jpg")
    written = PIL.Image.open(path).getexif()
    assert written.get_ifd(IFD.Exif)[Base.ColorSpace] == 1
    assert written.get_ifd(IFD.Interop)[1] == "R98"
    assert culens.read(path)._metadata.profile is None


@needs("rawpy")
def test_a_raw_file_from_a_camera_set_to_adobe_rgb(corpus, tmp_path):
    from culens.files.metadata.ifd import EXIF, INTEROP, SHORT, Directory, Entry, Reader, block_of

    data = (corpus / "raw/colorchart.dng").read_bytes()
    reader = Reader(data)
    tags = reader.directory(reader.first)
    tags.inner[EXIF] = Directory(
        tags.order, inner={INTEROP: Directory(tags.order, {1: Entry(2, b"R03\0")})}
    )
    tags[EXIF].put(Base.ColorSpace, SHORT, 65535)
    (tmp_path / "a.dng").write_bytes(block_of(tags, data))
    assert exif.says_adobe_rgb(culens.read(tmp_path / "a.dng")._metadata.exif)
    metadata = culens.read(exported(tmp_path / "a.dng", "b.jpg")[0])._metadata
    assert (metadata.profile, exif.says_adobe_rgb(metadata.exif)) == (None, False)


def test_the_display_range_goes_into_8_bits_unless_a_step_spreads_the_data(tmp_path):
    tifffile.imwrite(source := tmp_path / "a.tif", np.uint16([np.arange(64) * 65] * 8))
    for name, step in (
        ("b.png", "median"),
        ("c.png", "levels:white=0.0625"),
        ("d.png", "auto_levels"),
    ):
        path, losses = exported(source, name, step, depth=8)
        assert any("becomes black" in loss for loss in losses) == (step == "median")
        assert np.abs(culens.read(path).pixels[0] - np.linspace(0, 255, 64)).max() <= 1
    assert exported(source, "e.png")[1] == (), "16 bits keep every value"


@needs_posix
@pytest.mark.parametrize("name", ["a.xmp", "a.tif.xmp"])
def test_a_sidecars_words_win_over_the_files_own(tmp_path, name):
    own = "-Copyright=Old", "-IPTC:CopyrightNotice=Old", "-XMP:Rights=Old", "-XMP:Title=Pier"
    source = tagged(save(tmp_path / "a.tif", gradient()), *own)
    rights = "<d:rights><rdf:Alt><rdf:li xml:lang='x-default'>Zoë</rdf:li></rdf:Alt></d:rights>"
    spaces = {"d": "http://purl.org/dc/elements/1.1/", "a": "http://ns.adobe.com/xap/1.0/"}
    spaces |= {"darktable": "http://darktable.sf.net/"}
    sidecar = xmp_packet('a:Rating="2" darktable:history_end="4"', rights, **spaces)
    (tmp_path / name).write_bytes(sidecar)
    assert exported(source, "a.jpg")[1] == ()
    culens.write(tmp_path / "a.png", culens.apply(source, "flip", engine="cpu"))
    for path in tmp_path / "a.jpg", tmp_path / "a.png":
        tags = tags_of(path)
        assert [tags[key] for key in ("Rights", "Copyright", "Title")] == ["Zoë", "Zoë", "Pier"]
        assert (tags["Rating"], tags.keys() & {"CopyrightNotice", "History_end"}) == (2, set())
    assert "Zoë".encode() not in exported(source, "b.jpg", strip=True)[0].read_bytes()
    (tmp_path / name).write_bytes(sidecar[:-5])
    assert name in exported(source, "c.jpg")[1][0]


def test_rating_keeps_line_breaks_and_tabs():
    packet = xmp_packet('n:Note="a&#xA;b&#x9;c&#xD;&quot;"', "<n:Text>d&#xD;e</n:Text>", n="urn:n")
    texts = texts_of(xmp.with_properties(packet, [xmp.Property(xmp.RATING, "", ["3"])]))
    assert (texts["Note"], texts["Text"]) == (['a\nb\tc\r"'], ["d\re"])


def test_xmp_in_utf_16_is_brought_up_to_date(tmp_path):
    source = save(tmp_path / "a.jpg", gradient(), xmp=XMP.decode().encode("utf-16-be"))
    assert texts_of(culens.read(exported(source, "b.png")[0])._metadata.xmp)["Orientation"] == ["1"]


@needs_posix
def test_xmp_that_outgrows_a_jpegs_segment_is_extended(tmp_path):
    words = "a long story " * 12_000
    packet = xmp_packet(f'n:Story="{words}." n:Mood="calm"', n="urn:n")
    path, losses = exported(save(tmp_path / "a.webp", gradient(), xmp=packet), "b.jpg")
    tags = tags_of(path)
    assert (f"{len(words) + 1} bytes" in tags["Story"], tags["Mood"], losses) == (True, "calm", ())


@needs_posix
@pytest.mark.parametrize("channels", [3, 4])
def test_a_deep_avif_has_its_tags(tmp_path, channels):
    source = tmp_path / "a.png"
    culens.write(source, pixels := gradient(channels, np.uint16))
    path, _ = exported(tagged(source, "-EXIF:Copyright=Ada", "-XMP:Title=Pier"), "b.avif")
    tags, image = tags_of(path), culens.read(path)
    assert (tags["Copyright"], tags["Title"], tags.get("Warning")) == ("Ada", "Pier", None)
    assert b"Ada" in image._metadata.exif
    assert image.pixels == pytest.approx(pixels, abs=1000)


@pytest.mark.parametrize(("suffix", "depth"), [("jxl", 8), ("avif", 16)])
def test_an_animation_keeps_its_durations_and_tags(tmp_path, suffix, depth):
    skip_unless_writable(suffix)
    settings = {"duration": [40, 1250, 333, 70], "lossless": True, "loop": 3, "xmp": XMP}
    source = save_frames(tmp_path / "a.webp", moving_frames(4, 4), **settings)
    path, losses = exported(source, f"b.{suffix}", depth=depth)
    frames = [frame._metadata for frame in frames_of(path)]
    assert [frame.frame_seconds for frame in frames] == pytest.approx([0.04, 1.25, 0.333, 0.07])
    assert texts_of(frames[0].xmp)["Rating"] == ["3"]
    assert not any("duration" in loss for loss in losses)
    assert suffix == "avif" or frames[0].plays == 3


def test_a_real_jpeg_xl_animation_has_its_durations(corpus):
    skip_unless_writable("jxl")
    frames = frames_of(corpus / "jxl/cropped_traffic_light.jxl")
    assert [frame._metadata.frame_seconds for frame in frames] == [3, 1, 3, 1]
