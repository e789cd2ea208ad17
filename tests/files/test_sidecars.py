import os
from datetime import datetime

import pytest

import culens
from culens.files.sidecars import own_sidecars, set_rating
from culens.files.summary import summary_of
from culens.library.edits import save_rating
from culens.library.pictures import Picture
from culens.library.sidecars import rating_of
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
    assert summary_of(other) == (2, datetime(2026, 5, 17, 9, 30), True)


def test_a_file_without_a_date_has_that_of_its_last_change(tmp_path):
    (empty := tmp_path / "empty.jpg").touch()
    for path in photograph(tmp_path / "a.jpg", taken="0000:00:00 00:00:00"), empty:
        os.utime(path, (0, 86400))
        assert summary_of(path) == (0, datetime.fromtimestamp(86400), False)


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
    set_rating(photo, 3)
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
    set_rating(photo, -1)
    (after,) = exiftool(sidecar)
    assert {k: v for k, v in after.items() if k[:3] == "XMP"} == {
        k: v for k, v in before.items() if k[:3] == "XMP"
    } | {"XMP-xmp:Rating": -1}


def test_a_raw_file_gets_both_names_and_the_newer_counts(tmp_path):
    (raw := tmp_path / "a.CR2").touch()
    beside = photograph(tmp_path / "a.jpg")
    set_rating(raw, 4)
    assert [each.name for each in own_sidecars(raw)] == ["a.CR2.xmp", "a.xmp"]
    assert (rating_of(beside), own_sidecars(beside)) == (0, [])
    set_rating(beside, 1)
    os.utime(tmp_path / "a.CR2.xmp", (0, 0))
    (tmp_path / "a.xmp").write_text(packet('xmp:Rating="5"'))
    assert (rating_of(raw), rating_of(beside)) == (5, 1)


@pytest.mark.parametrize("text", ["", "<x:xmpmeta", "<notes/>", packet('xmp:Rating="4"')[:-9]])
def test_a_sidecar_that_cannot_be_parsed_is_never_overwritten(photo, text):
    (sidecar := photo.with_suffix(".xmp")).write_text(text)
    for call in rating_of, lambda path: set_rating(path, 1):
        with pytest.raises(FileError, match=r"IMG 1\.xmp is not valid XMP"):
            call(photo)
    assert sidecar.read_text() == text
    assert len([*photo.parent.iterdir()]) == 2


@needs_posix
def test_a_read_only_folder_is_named(photo):
    photo.parent.chmod(0o555)
    try:
        with pytest.raises(FileError, match=r"cannot rate IMG 1\.jpg: the folder .* is read-only"):
            save_rating(Picture(photo), 1)
    finally:
        photo.parent.chmod(0o755)
