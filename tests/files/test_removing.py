"""An export holds nothing that its user removed."""

import base64
import hashlib
import io
import struct

import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL import PngImagePlugin
from PIL.ExifTags import IFD, Base

import culens
from culens.files import formats
from culens.files.losses import foreseen_losses
from culens.files.metadata import privacy
from culens.files.options import ExportOptions
from culens.model.errors import FileError
from tests.files.pictures import (
    exported,
    gradient,
    needs,
    noise,
    save,
    skip_unless_writable,
    tagged,
    tags_of,
    with_segment,
    xmp_packet,
)
from tests.support.platforms import needs_posix

WITH_TAGS = ["jpg", "png", "tif", "webp", "avif", "jxl", "gif"]
BARE = noise(size=(40, 30)).tobytes()  # pixels that no signature gives away
JPEG = save(io.BytesIO(), noise(), format="JPEG").getvalue()
ENCODED = base64.b64encode(BARE).decode()


def holds(path, *secrets):
    data = path.read_bytes()
    return [secret for secret in secrets if secret[-40:] in data]


def with_note(path, make, header, base, fields, loose=b""):
    """`fields` maps tags to bytes. The offsets count from `base` in the note, or else from EXIF."""
    start = 8 + 30 + 24 + 18

    def directory(at, rows):
        table, values = struct.pack("<H", len(rows)), b""
        for tag, kind, value in rows:
            offset = struct.pack("<I", at + 6 + 12 * len(rows) + len(values))
            count = 1 if kind == 4 else len(value)
            table += struct.pack("<HHI4s", tag, kind, count, offset if value[4:] else value)
            values += value * (len(value) > 4)
        return table + bytes(4) + values

    rows = [(tag, 7 if value in (JPEG, BARE) else 2, value) for tag, value in fields.items()]
    note = header + directory(len(header) + (start if base is None else -base), rows) + loose
    main = directory(8, [(271, 2, make.ljust(24, b"\0")), (0x8769, 4, struct.pack("<I", 62))])
    block = b"II*\0\x08\0\0\0" + main + directory(62, [(0x927C, 7, note)])
    return with_segment(save(path, gradient()), 0xE1, b"Exif\0\0" + block)


@needs_posix
@pytest.mark.parametrize(
    ("make", "header", "base", "tag", "name"),
    [
        (b"Canon", b"", None, 0x95, "LensModel"),
        (b"NIKON", b"Nikon\0\2\x10\0\0II*\0\x08\0\0\0", 10, 0x1D, "SerialNumber"),
        (b"OLYMPUS", b"OLYMPUS\0II\3\0", 0, 0x207, "CameraType"),
        (b"FUJIFILM", b"FUJIFILM\x0c\0\0\0", 0, 0x10, "InternalSerialNumber"),
        (b"Panasonic", b"Panasonic\0\0\0", None, 0x51, "LensType"),
    ],
)
def test_a_makers_note_loses_its_pictures_and_keeps_its_words(
    tmp_path, make, header, base, tag, name
):
    fields = {0x7001: BARE, tag: b"Glass 50\0\0", 0x7002: JPEG}
    source = with_note(tmp_path / "a.jpg", make, header, base, fields, loose=BARE[:500])
    path, losses = exported(source, "b.jpg", "crop:width=9")
    tags = tags_of(path)
    assert (holds(path, BARE, JPEG, BARE[:500]), losses) == ([], ())
    assert (tags[name], tags.get("Warning")) == ("Glass 50", None)
    assert len(holds(exported(source, "c.jpg")[0], BARE, JPEG)) == 2, "no pixel has changed"


def test_a_note_that_is_no_directory_goes_and_is_named(tmp_path):
    source = with_note(tmp_path / "a.jpg", b"Pinhole", BARE[:900], None, {})
    path, (loss,) = exported(source, "b.png", "invert")
    assert (holds(path, BARE[:900]), "maker's notes" in loss) == ([], True)


@pytest.fixture
def stuffed(tmp_path):
    """With the picture hidden in each place that a JPEG has, and words that must stay."""
    tags = PIL.Image.Exif()
    tags[Base.Copyright], tags[65000] = "Ada Marsh", BARE
    tags[IFD.Exif] = {Base.UserComment: b"ASCII\0\0\0" + ENCODED.encode()}
    elements = f"<p:Parts><rdf:Bag><rdf:li>{ENCODED}</rdf:li></rdf:Bag></p:Parts><!--{ENCODED}-->"
    main = xmp_packet('p:Words="a pier"', elements, p="urn:p")
    path = save(tmp_path / "a.jpg", gradient(), exif=tags, xmp=main, comment=ENCODED)
    more = xmp_packet(f'q:Scan="{ENCODED}" q:More="in fog"', q="urn:q")
    start = hashlib.md5(more).hexdigest().upper().encode() + struct.pack(">II", len(more), 0)
    with_segment(path, 0xE1, b"http://ns.adobe.com/xmp/extension/\0" + start + more)
    iptc = b"\x1c\2\xca" + len(BARE).to_bytes(2) + BARE + b"\x1c\2\x69\0\5Tides"
    resources = b"".join(
        struct.pack(">4sH2xI", b"8BIM", number, len(content)) + content + bytes(len(content) % 2)
        for number, content in [(0x0404, iptc), (4001, BARE), (0x0435, BARE)]
    )
    with_segment(path, 0xED, b"Photoshop 3.0\0" + resources)
    return with_segment(path, 0xE7, b"Phone\0" + BARE)


def all_metadata(path):
    """PNG compresses some of it."""
    return repr(culens.read(path)._metadata).encode() + path.read_bytes()


@pytest.mark.parametrize("suffix", WITH_TAGS)
def test_once_pixels_change_only_words_travel(stuffed, suffix):
    skip_unless_writable(suffix)
    path, _ = exported(stuffed, f"b.{suffix}", "pixelate")
    data = all_metadata(path)
    secrets = BARE[-40:], repr(BARE[-40:])[2:-1].encode(), ENCODED[-40:].encode()
    assert [secret for secret in secrets if secret in data] == []
    assert all(words in data for words in (b"Ada Marsh", b"a pier", b"in fog", b"Tides"))


def test_whatever_may_have_changed_counts_as_changed(stuffed):
    image = culens.read(stuffed)
    image.pixels[:20] = 0
    culens.write(painted := stuffed.with_name("b.jpg"), image)
    shrunk, (loss,) = exported(stuffed, "c.jpg", long_edge=10)
    for path in painted, shrunk, exported(stuffed, "d.jpg", strip_location=True)[0]:
        assert holds(path, BARE, ENCODED.encode()) == []
    assert "APP7" in loss
    copy, losses = exported(stuffed, "e.jpg")
    assert (b"Phone\0" + BARE in copy.read_bytes(), losses) == (True, ())
    assert foreseen_losses(image, formats.JPEG, ExportOptions()) == (loss,)
    assert foreseen_losses(image, formats.JPEG, ExportOptions(), has_steps=False) == ()
    exported(stuffed, stuffed.name, "pixelate", overwrite=True)
    assert holds(stuffed, BARE) == []


def test_an_original_is_not_replaced_without_its_depth_map(tmp_path):
    depth = xmp_packet(f'd:Data="{ENCODED}"', d="http://ns.google.com/photos/1.0/depthmap/")
    source = save(tmp_path / "a.jpg", gradient(), xmp=depth)
    assert b"depthmap" not in exported(source, "b.jpg", "flip")[0].read_bytes()
    with pytest.raises(FileError, match="depth map"):
        exported(source, "a.jpg", "flip", overwrite=True)


def test_unknown_chunks_and_tags_go_unless_they_are_text(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add(b"prVw", BARE)
    text.add_text("Raw profile type app7", f"\napp7\n{len(BARE)}\n{BARE.hex(chr(10), 36)}\n")
    text.add_text("Title", "Pier")
    path, _ = exported(save(tmp_path / "a.png", gradient(), pnginfo=text), "b.png", "invert")
    assert (culens.read(path)._metadata.text, holds(path, BARE)) == ((("Title", "Pier"),), [])

    tags = [(65001, "B", len(BARE), BARE), (65002, "s", 0, ENCODED), (65003, "s", 0, "Volts=5")]
    tifffile.imwrite(tmp_path / "a.tif", gradient(), extratags=tags)
    path, (loss,) = exported(tmp_path / "a.tif", "b.tif", "invert")
    assert holds(path, BARE, ENCODED.encode(), b"Volts=5") == [b"Volts=5"]
    assert all(tag in loss for tag in ("65001", "65002"))


@needs("OpenEXR")
def test_an_exr_loses_previews_and_places_under_any_name(tmp_path):
    import OpenEXR

    header = {"type": OpenEXR.scanlineimage, "proxy": OpenEXR.PreviewImage(4, 4), "iso": 200.0}
    header |= {"cam/gpsLat": 51.25, "latitude": 51.25, "shotLocation": "Wexcombe", "owner": "Ada"}
    OpenEXR.File(dict(header), {"RGB": noise(3, np.float32)}).write(str(tmp_path / "a.exr"))
    path, _ = exported(tmp_path / "a.exr", "b.exr", "flip", strip_location=True)
    assert OpenEXR.File(str(path)).header().keys() & header == {"type", "iso", "owner"}


@needs_posix
@pytest.mark.parametrize("suffix", ["jpg", "png", "gif"])
def test_the_location_goes_wherever_it_lies(tmp_path, suffix):
    note = {0x6D: b"Wexcombe\0\0", 0x51: b"Glass 50\0\0"}
    source = with_note(tmp_path / "a.jpg", b"Panasonic", b"Panasonic\0\0\0", None, note)
    tagged(
        source,
        *("-IPTC:Sub-location=Eel Lane", "-IPTC:Keywords=wexcombe", "-IPTC:Keywords=otter"),
        *("-XMP:LocationShown={City=Addlemoor}", "-XMP:HierarchicalSubject=Places|Fenshire"),
        *("-XMP-drone-dji:AbsoluteAltitude=77.125", "-Copyright=Wexcombe Press"),
        *("-Comment=at 51.3172, -1.5931", "-XPComment=Dawn over Addlemoor", "-XMP:Title=Dawn"),
    )
    sidecar = xmp_packet('n:Country="Ruritania" n:Mood="calm"', n="urn:n")
    source.with_suffix(".xmp").write_bytes(sidecar)
    path, losses = exported(source, f"b.{suffix}", strip_location=True)
    said = str(tags_of(path)).replace("Wexcombe Press", "Press").lower()
    gone = "wexcombe", "eel lane", "addlemoor", "fenshire", "77.125", "51.3172", "ruritania"
    assert [word for word in gone if word in said] == []
    assert all(word in said for word in ("otter", "press", "dawn", "calm"))
    assert ("glass 50" in said) == (suffix != "gif")
    assert "Comment" in losses[0]


def test_an_unknown_makers_note_may_be_a_position(tmp_path):
    source = with_note(tmp_path / "a.jpg", b"Pinhole", b"", None, {1: b"any 12 bytes"})
    assert holds(exported(source, "b.jpg", "flip")[0], b"any 12 bytes")
    assert not holds(exported(source, "c.jpg", strip_location=True)[0], b"any 12 bytes")


def test_how_text_tells_a_location():
    tells = privacy.tells_location(["Ely"])
    fields = "exif:GPSAltitude", "d:LRFTargetLon", "City", "a:ProvinceState", "x:Sublocation"
    assert [field for field in fields if not tells(field, b"1")] == []
    fields = "SubjectLocation", "Opacity", "AuthorsPosition", "a:Statement", "Translation"
    assert [field for field in fields if tells(field, b"1")] == []
    texts = "+51.3172-001.5931/", "51° 19' N", "51.3 N 1.5 W", '{"lat": 5}', "geo:lon=1", "ely"
    texts += "-0.1807, -78.4678", "geolocation: x"
    assert [text for text in texts if not tells("Comment", text.encode())] == []
    texts = "Lovely at f/2.8, 1/250 s", "0.2500, 0.7500", "Steps: 20, Size: 512x512", "v1.2.3"
    assert [text for text in texts if tells("Comment", text.encode())] == []


@needs_posix
@pytest.mark.parametrize(
    ("orientation", "steps"),
    [
        *((turn, ["crop:x=3,y=2"]) for turn in range(1, 9)),
        (6, []),
        (1, ["crop:width=100,height=60"]),
        (8, ["rotate", "flip", "resize:scale=0.5"]),
    ],
)
def test_a_face_follows_its_pixels(faces, tmp_path, orientation, steps):
    pixels, tags = np.zeros((80, 120), np.uint8), PIL.Image.Exif()
    pixels[16:40, 72:96], tags[Base.Orientation] = 255, orientation
    path, _ = exported(save(tmp_path / "a.jpg", pixels, exif=tags, xmp=faces), "b.png", *steps)
    result, tags = culens.read(path).pixels, tags_of(path)
    bright, size = np.argwhere(result > 127)[:, ::-1], result.shape[::-1]
    corner, sides = bright.min(0) / size, (np.ptp(bright, axis=0) + 1) / size
    area = [tags[f"RegionArea{key}"] for key in "XYWH"]
    assert area == pytest.approx([*corner + sides / 2, *sides], abs=1e-5)
    rectangle = [float(each) for each in tags["RegionRectangle"].split(",")]
    boundary = [tags[f"ImageRegionBoundary{key}"] for key in "XYWH"]
    assert rectangle == boundary == pytest.approx([*corner, *sides], abs=1e-5)
    assert (tags["RegionAppliedToDimensionsW"], tags["RegionAppliedToDimensionsH"]) == size


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    path = tagged(
        save(tmp_path_factory.mktemp("faces") / "a.jpg", gradient()),
        "-RegionInfo={AppliedToDimensions={W=120,H=80},"
        "RegionList=[{Name=Ada,Area={X=0.7,Y=0.35,W=0.2,H=0.3,Unit=normalized}}]}",
        "-RegionInfoMP={Regions=[{PersonDisplayName=Ada,Rectangle=0.6|, 0.2|, 0.2|, 0.3}]}",
        "-ImageRegion={Name=Ada,RegionBoundary={RbUnit=relative,RbX=0.6,RbY=0.2,RbW=0.2,RbH=0.3}}",
    )
    return culens.read(path)._metadata.xmp


@needs_posix
def test_a_face_that_is_cut_away_goes_with_its_name(faces, tmp_path):
    tags = PIL.Image.Exif()
    tags[IFD.Exif] = {0x9214: (84, 28), Base.ISOSpeedRatings: 50}
    source = save(tmp_path / "a.jpg", gradient(size=(80, 120)), exif=tags, xmp=faces)
    path, _ = exported(source, "b.jpg", "crop:width=60")
    assert not holds(path, b"Ada")
    assert tags_of(path).keys() & {"SubjectArea", "ISO"} == {"ISO"}
    assert "SubjectArea" in tags_of(exported(source, "c.jpg", "invert")[0])
