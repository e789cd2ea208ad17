"""What is particular to cameras' raw files."""

import struct
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
from PIL.ExifTags import IFD, Base

import culens
from culens.files.codecs.boxes import packed
from culens.files.metadata import exif, raw_tags
from culens.files.metadata.record import FileMetadata
from tests.files.pictures import exported, needs, save_dng, xmp_packet

needs_rawpy = needs("rawpy")
TAKEN = "2004:03:02 10:20:30"


@needs_rawpy
@pytest.mark.parametrize(
    "levels", [np.tile(np.arange(100, 740, 10), (48, 1)), np.full((48, 64, 3), (500, 200, 100))]
)
def test_a_sensor_of_one_colour_or_without_a_white_balance_keeps_its_light(tmp_path, levels):
    light = culens.read(save_dng(tmp_path / "a.dng", levels), raw="linear").pixels
    assert light == pytest.approx(levels / 1000, abs=0.002)


@needs_rawpy
def test_an_export_is_tagged_as_srgb_and_is_not_developed_again(tmp_path):
    settings = "http://ns.adobe.com/camera-raw-settings/1.0/"
    packet = xmp_packet('crs:Exposure2012="1" n:Mood="calm"', crs=settings, n="urn:n")
    source = save_dng(
        tmp_path / "a.dng", np.full((48, 64, 3), 300), (700, "B", len(packet), packet)
    )
    result = PIL.Image.open(exported(source, "b.jpg")[0])
    assert result.getexif().get_ifd(IFD.Exif)[Base.ColorSpace] == 1
    assert result.getexif()[Base.Model] == "Box"
    assert (b"calm" in result.info["xmp"], b"crs" in result.info["xmp"]) == (True, False)


def block(tags):
    whole = PIL.Image.Exif()
    whole.update(tags)
    return whole.tobytes()


def heap(records):
    table, content = struct.pack("<H", len(records)), b""
    for tag, value in records.items():
        table += struct.pack("<HII", tag, len(value), len(content))
        content += value
    return content + table + struct.pack("<I", len(content))


WHOLE = block({Base.Model: "Box", IFD.Exif: {Base.DateTimeOriginal: TAKEN}})
PREVIEW = b"\xff\xd8\xff\xe1" + (len(WHOLE) + 2).to_bytes(2) + WHOLE + bytes(8)
FILES = {
    "cr3": packed(b"ftyp", b"crx ")
    + packed(b"CMT1", block({Base.Model: "Box"})[6:])
    + packed(b"CMT2", block({Base.DateTimeOriginal: TAKEN})[6:]),
    "crw": b"II\x0e\0\0\0HEAPCCDR"
    + heap({0x300A: heap({0x080A: b"Tin\0Box\0", 0x180E: struct.pack("<I", 1078222830)})}),
    "raf": b"FUJIFILMCCD-RAW " + PREVIEW,
    "rw2": b"IIU\0\x08\0\0\0" + bytes(6) + PREVIEW,
    "mrw": b"\0MRM\0\0\0\0\0TTW\0\0\0\0" + WHOLE[6:],
    "orf": b"MMOR" + WHOLE[10:],
}


@pytest.mark.parametrize("kind", FILES)
def test_each_makers_tags_are_found_and_libraw_fills_the_gaps(kind):
    shot = {"shutter_speed": 0.004, "aperture": 5.66, "focal_length": 35, "iso_speed": 200}
    developed = SimpleNamespace(
        other=SimpleNamespace(**shot, timestamp=None, artist=""),
        lens=SimpleNamespace(model="", min_focal=24, max_focal=70),
    )
    metadata = FileMetadata(**raw_tags.read_metadata(FILES[kind], developed))
    facts = exif.camera_facts(culens.Image(np.zeros((1, 1)), _metadata=metadata))
    names = "Taken", "Camera", "Lens", "Exposure", "ISO"
    wanted = ["2004-03-02 10:20:30", "Box", "24–70 mm", "1/250 s", "200"]
    assert [facts[name] for name in names] == wanted
