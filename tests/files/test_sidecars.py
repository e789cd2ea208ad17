import os
import subprocess
from datetime import datetime

import pytest

import culens
from culens.files.marks import Marks
from culens.files.sidecars import own_sidecars, set_marks
from culens.files.summary import summary_of
from culens.library.edits import save_marks
from culens.library.pictures import Picture
from culens.library.sidecars import marks_of, rating_of
from culens.model.errors import FileError
from tests.files.pictures import skip_unless_writable
from tests.support.platforms import needs_posix
from tests.support.shoot import exiftool, packet, photograph


@pytest.fixture
def photo(tmp_path):
    return photograph(tmp_path / "IMG 1.jpg", rating=2)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "jxl"])
def test_a_file_s_own_rating_and_date(photo, suffix):
    skip_unless_writable(suffix)
    culens.write(other := photo.with_name(f"other.{suffix}"), culens.read(photo))
    assert summary_of(other) == (Marks(2, ("Red",)), datetime(2026, 5, 17, 9, 30), True)


def test_a_file_without_a_date_has_that_of_its_last_change(tmp_path):
    (empty := tmp_path / "empty.jpg").touch()
    for path in photograph(tmp_path / "a.jpg", taken="0000:00:00 00:00:00"), empty:
        os.utime(path, (0, 86400))
        assert summary_of(path)[1:] == (datetime.fromtimestamp(86400), False)


@pytest.mark.parametrize("name", ["IMG 1.jpg.xmp", "IMG 1.xmp", "IMG 1.XMP"])
@pytest.mark.parametrize(
    ("text", "encoding", "rating"),
    [
        (packet('xmp:Rating="4"'), "utf-8", 4),
        (packet('xmp:Rating="0"'), "utf-8-sig", 0),
        (
            packet("", "<xmp:Rating> -1.0 </xmp:Rating>")
            .replace("xmp:R", "xap:R")
            .replace("xmlns:xmp", "xmlns:xap"),
            "utf-8",
            -1,
        ),
        (packet('xmp:Rating="5"').replace("UTF-8", "UTF-16"), "utf-16", 5),
        (packet("", "<xmp:Rating/>"), "utf-8", 2),
        (packet(), "utf-8", 2),
    ],
)
def test_a_sidecar_wins_and_is_written_in_its_place(photo, name, text, encoding, rating):
    (sidecar := photo.with_name(name)).write_text(text, encoding)
    before = photo.read_bytes()
    assert rating_of(photo) == rating
    set_marks(photo, rating=3)
    assert (rating_of(photo), photo.read_bytes()) == (3, before)
    assert {*photo.parent.iterdir()} == {photo, sidecar}


@needs_posix
def test_all_that_another_program_wrote_stays(photo):
    history = "<darktable:history><rdf:Seq>"
    history += '<rdf:li darktable:operation="exposure"/></rdf:Seq></darktable:history>'
    title = "<dc:title><rdf:Alt>"
    title += '<rdf:li xml:lang="x-default">Ä &amp; &lt;b&gt;</rdf:li></rdf:Alt></dc:title>'
    (sidecar := photo.with_name("IMG 1.jpg.xmp")).write_text(
        packet('xmp:Label="Red"', history + title), "utf-8"
    )
    (before,) = exiftool(sidecar)
    set_marks(photo, rating=-1)
    (after,) = exiftool(sidecar)
    assert {k: v for k, v in after.items() if k[:3] == "XMP"} == {
        k: v for k, v in before.items() if k[:3] == "XMP"
    } | {"XMP-xmp:Rating": -1}


def test_a_raw_file_gets_both_names_and_the_newer_counts(tmp_path):
    (raw := tmp_path / "a.CR2").touch()
    beside = photograph(tmp_path / "a.jpg")
    set_marks(raw, rating=4)
    assert [each.name for each in own_sidecars(raw)] == ["a.CR2.xmp", "a.xmp"]
    assert (rating_of(beside), own_sidecars(beside)) == (0, [])
    set_marks(beside, rating=1)
    os.utime(tmp_path / "a.CR2.xmp", (0, 0))
    (tmp_path / "a.xmp").write_text(packet('xmp:Rating="5"'))
    assert (rating_of(raw), rating_of(beside)) == (5, 1)


@pytest.mark.parametrize("text", ["", "<x:xmpmeta", "<notes/>", packet('xmp:Rating="4"')[:-9]])
def test_a_sidecar_that_cannot_be_parsed_is_never_overwritten(photo, text):
    (sidecar := photo.with_suffix(".xmp")).write_text(text)
    for call in rating_of, lambda path: set_marks(path, rating=1):
        with pytest.raises(FileError, match=r"IMG 1\.xmp is not valid XMP"):
            call(photo)
    assert sidecar.read_text() == text
    assert len([*photo.parent.iterdir()]) == 2


@needs_posix
def test_a_read_only_folder_is_named(photo):
    photo.parent.chmod(0o555)
    try:
        with pytest.raises(FileError, match=r"cannot mark IMG 1\.jpg: the folder .* is read-only"):
            save_marks(Picture(photo), rating=1)
    finally:
        photo.parent.chmod(0o755)


def listing(name, *items, kind="Bag"):
    lines = "".join(f"<rdf:li>{each}</rdf:li>" for each in items)
    spaces = 'xmlns:lr="http://ns.adobe.com/lightroom/1.0/"'
    return f"<{name} {spaces}><rdf:{kind}>{lines}</rdf:{kind}></{name}>"


NUMBERED = listing("darktable:colorlabels", 2, 4, kind="Seq")
NAMED = 'xmlns:p="http://ns.adobe.com/photoshop/1.0/" p:LabelColor="blue"'


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (packet(), ("Red",)),  # the file's own
        (packet('xmp:Label=""'), ()),
        (packet("", NUMBERED), ("Green", "Purple")),
        (packet('xmp:Label="Green"', NUMBERED), ("Green", "Purple")),
        (packet('xmp:Label="yellow"', NUMBERED), ("Yellow",)),
        (packet(f'xmp:Label="To print" {NAMED}'), ("To print", "Blue")),
    ],
)
def test_other_programs_labels_are_read_and_can_be_put_back(photo, text, labels):
    photo.with_name("IMG 1.jpg.xmp").write_text(text)
    assert marks_of(photo) == Marks(2, labels)
    for each in ("Yellow",), (), labels:
        set_marks(photo, labels=each)
        assert marks_of(photo) == Marks(2, each)


def test_labels_and_keywords_are_written_for_lightroom_and_darktable(tmp_path):
    (raw := tmp_path / "a.nef").touch()
    keywords = ['<b>R&D</b> "é" ]]>', "Places|Paris", "Smith, Jo"]
    set_marks(raw, labels=["Blue"], keywords=keywords)
    darktable, lightroom = exiftool(tmp_path / "a.nef.xmp", tmp_path / "a.xmp")
    assert (darktable["XMP-darktable:Colorlabels"], lightroom["XMP-xmp:Label"]) == (3, "Blue")
    for tags in darktable, lightroom:
        assert tags["XMP-lr:HierarchicalSubject"] == keywords
        assert tags["XMP-dc:Subject"] == [keywords[0], "Places", "Paris", "Smith, Jo"]
    size = (tmp_path / "a.xmp").stat().st_size
    for each in [], keywords, [], keywords:
        set_marks(raw, keywords=each)
        assert marks_of(raw) == Marks(0, ("Blue",), tuple(each))
    assert (tmp_path / "a.xmp").stat().st_size < size + 200


def test_an_outer_keyword_that_was_left_out_of_the_flat_list_stays_out(photo):
    lists = listing("dc:subject", "Anna", "sea") + listing("lr:hierarchicalSubject", "Clients|Anna")
    (sidecar := photo.with_name("IMG 1.xmp")).write_text(packet("", lists))
    set_marks(photo, keywords=[*marks_of(photo).keywords, "sun"])
    assert exiftool(sidecar)[0]["XMP-dc:Subject"] == ["Anna", "sea", "sun"]


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_keywords_in_iptc_count_and_an_export_holds_the_sidecar_s(photo, suffix):
    culens.write(path := photo.with_name(f"b.{suffix}"), culens.read(photo))
    subprocess.run(["exiftool", "-q", "-IPTC:Keywords=old", path], check=True)
    set_marks(path, keywords=[*marks_of(path).keywords, "new"], labels=["Green"])
    culens.export(path, out := photo.with_name("out.jpg"), engine="cpu")
    assert marks_of(out) == Marks(2, ("Green",), ("old", "new"))
