"""What an export keeps of a video besides its pictures, and what it must not keep."""

import io
import struct
from fractions import Fraction

import av
import numpy as np
import pytest

import culens
from culens.files.video import tags
from tests.files.pictures import noise, save
from tests.support.films import add_box, box, decoded, make_video, numbered

CUES = [
    (0, 100, "Early"),
    (100, 400, "Across"),
    (500, 700, "Été"),
    (600, 900, "Both"),
    (1000, 1100, "Late"),
]
CHAPTERS = [(0, 100, "Before"), (100, 600, "One"), (600, 1200, "Two")]
DISPLAY = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(40000000,50)"
PARIS = "+48.8577+002.2950/"
Disposition = av.stream.Disposition


def subtitles(cues, **own_tags):
    def add(output):
        def clock(time):
            return f"00:00:{time // 1000:02},{time % 1000:03}"

        text = "".join(f"1\n{clock(start)} --> {clock(end)}\n{own}\n\n" for start, end, own in cues)
        with av.open(io.BytesIO(text.encode()), format="srt") as source:
            stream = output.add_stream_from_template(source.streams[0])
            packets = [each for each in source.demux() if each.size]
        stream.metadata.update(own_tags)
        stream.disposition = Disposition.forced
        for packet in packets:
            packet.stream = stream
        return lambda: output.mux(packets)

    return add


def chapters(listed, **own_tags):
    base = Fraction(1, 1000)
    found = [
        {"id": n, "start": a, "end": b, "time_base": base, "metadata": {"title": title} | own_tags}
        for n, (a, b, title) in enumerate(listed, 1)
    ]
    return lambda output: output.set_chapters(found)


def tones(layout, codec="pcm_s16le", disposition=0, **own_tags):
    """Channel n has 40 + 20n Hz, or 500 times its number if no channel has a place."""

    def add(output):
        stream = output.add_stream(codec, 48_000, layout=layout)
        stream.metadata.update(own_tags)
        stream.disposition = Disposition(disposition)
        wave = np.sin(np.outer(np.arange(24_000) / 48_000, pitches(layout)) * 2 * np.pi) * 8000
        frame = av.AudioFrame.from_ndarray(np.int16(wave).reshape(1, -1), "s16", layout)
        frame.sample_rate, frame.pts = 48_000, 0
        return lambda: output.mux(stream.encode(frame) + stream.encode(None))

    return add


def pitches(layout):
    numbers = np.arange(av.AudioLayout(layout).nb_channels)
    return [*(500 * (numbers + 1) if "channels" in layout else 40 + 20 * numbers)]


def attachment(name, mimetype, data):
    return lambda output: output.add_attachment(name, mimetype, data) and None


def cues_in(path):
    with av.open(str(path)) as container:
        found = []
        for packet in container.demux(subtitles=0):
            for each in packet.decode() if packet.size else ():
                times = packet.pts, packet.pts + packet.duration
                start, end = (round(time * packet.time_base * 1000) for time in times)
                found += [(start, end, each.dialogue.decode())] * bool(each.dialogue)
        return found


def chapters_in(path):
    with av.open(str(path)) as container:
        return [
            (
                *(round(own[at] * own["time_base"] * 1000) for at in ("start", "end")),
                own["metadata"]["title"],
            )
            for own in container.chapters()
        ]


def side_data_of(path, *kinds):
    found = decoded(path)[0].side_data
    return [found.get(kind) and bytes(found.get(kind)) for kind in kinds]


@pytest.mark.parametrize("suffix", ["mkv", "webm", "mp4", "mov"])
def test_subtitles_and_chapters_follow_a_cut(run, tmp_path, suffix):
    make_video(tmp_path / "a.mkv", more=[subtitles(CUES, language="fra"), chapters(CHAPTERS)])
    name = f"b.{suffix}"
    assert run("a.mkv", "-o", name, "--start", 0.2, "--end", 0.8) == (0, [])
    cues = [(0, 200, "Across"), (300, 500, "Été"), (400, 600, "Both")]
    if suffix in ("mp4", "mov"):
        cues[1:] = (300, 400, "Été"), (400, 500, "Été\nBoth"), (500, 600, "Both")
    assert run(name, "-o", "c.mkv") == (0, [])
    for path in name, "c.mkv":
        assert cues_in(path) == cues
        assert chapters_in(path) == [(0, 400, "One"), (400, 600, "Two")]
        with av.open(path) as container:
            assert container.streams.subtitles[0].language == "fra"


def test_a_late_first_chapter_keeps_its_time_in_an_mp4(run, tmp_path):
    make_video(tmp_path / "a.mkv", more=[chapters(CHAPTERS[2:])])
    assert run("a.mkv", "-o", "b.mp4") == (0, [])
    assert chapters_in("b.mp4") == [(0, 600, "Start"), (600, 1200, "Two")]


@pytest.mark.parametrize(
    ("layout", "suffix"),
    [
        *(("7.1", suffix) for suffix in ("mp4", "webm")),
        *(("5.1(side)", suffix) for suffix in ("mp4", "webm")),
        *(("2.1", suffix) for suffix in ("mp4", "webm")),
        *(("6 channels", suffix) for suffix in ("mp4", "webm")),
        *(("10 channels", suffix) for suffix in ("mp4", "webm", "mov")),
        ("9 channels", "mp4"),
    ],
)
def test_every_channel_keeps_its_own_sound(run, tmp_path, layout, suffix):
    source = tmp_path / ("a.mkv" if "channels" in layout else "a.mov")
    assert run(make_video(source, 13, more=[tones(layout)]), "-o", f"b.{suffix}")[0] == 0
    with av.open(f"b.{suffix}") as container:
        resampler = av.AudioResampler("flt")
        frames = (own for each in container.decode(audio=0) for own in resampler.resample(each))
        samples = np.hstack([each.to_ndarray() for each in frames])
    samples = samples.reshape(-1, len(pitches(layout)))[4800:14_400]
    spectrum = np.abs(np.fft.rfft(samples, axis=0)) / len(samples)
    assert [*5 * spectrum.argmax(0)] == pitches(layout)
    assert spectrum.max(0) == pytest.approx(8000 / 65536, rel=0.2)


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "mov", "webm"])
def test_tracks_keep_their_names_languages_and_default(run, tmp_path, suffix):
    first = tones("mono", "aac", Disposition.comment, title="Director", language="dan")
    second = tones(
        "stereo",
        "aac",
        Disposition.default,
        title="Mix",
        language="fre" if suffix == "mov" else "fra",
    )
    make_video(tmp_path / "a.mkv", 3, more=[first, second])
    assert run("a.mkv", "-o", f"b.{suffix}")[0] == run(f"b.{suffix}", "-o", "c.mkv")[0] == 0
    with av.open("c.mkv") as container:
        found = [
            (each.metadata["title"], each.language, bool(each.disposition & Disposition.default))
            for each in container.streams.audio
        ]
    assert found == [("Director", "dan", False), ("Mix", "fra", True)]


@pytest.mark.parametrize(
    ("timecode", "frames", "rates", "later"),
    [
        ("09:59:59:24", 1, (25, 25), "10:00:00:00"),
        ("23:59:59:23", 2, (24000 / 1001,) * 2, "00:00:00:01"),
        ("00:00:59;29", 1, (30000 / 1001,) * 2, "00:01:00;02"),
        ("00:09:59;29", 1, (30000 / 1001,) * 2, "00:10:00;00"),
        ("01:00:00;00", 107_892, (30000 / 1001,) * 2, "02:00:00;00"),
        ("00:01:59;59", 1, (60000 / 1001,) * 2, "00:02:00;04"),
        ("00:00:01:00", 25, (50, 24), "00:00:01:12"),
    ],
)
def test_timecode_counts_on(timecode, frames, rates, later):
    assert tags.timecode_after(timecode, frames / rates[0], *rates) == later


@pytest.mark.parametrize("suffix", ["mov", "mp4", "mkv"])
def test_the_timecode_follows_a_cut(run, tmp_path, suffix):
    make_video(tmp_path / "a.mov", tags={"timecode": "07:00:59:20"})
    assert run("a.mov", "-o", f"b.{suffix}", "--start", 0.4) == (0, [])
    with av.open(f"b.{suffix}") as container:
        every = [each.metadata for each in (container, *container.streams)]
    found = [text for each in every for name, text in each.items() if name.lower() == "timecode"]
    assert {*found} == {"07:01:00:05"}
    assert len(found) > 1 or suffix == "mkv"  # a track of its own, where editors look


@pytest.fixture(scope="module")
def hdr10(tmp_path_factory):
    options = {"x265-params": f"log-level=none:master-display={DISPLAY}:max-cll=1200,300"}
    path = tmp_path_factory.mktemp("hdr10") / "a.mp4"
    settings = {"pix_fmt": "yuv420p10le", "color_trc": 16, "color_primaries": 9}
    return make_video(path, 3, codec="libx265", options=options, **settings)


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        ("mp4", "hevc"),
        ("mkv", "av1"),
        ("webm", None),
        ("mov", "prores"),
        ("mkv", "ffv1"),
    ],
)
def test_hdr10_levels_are_kept(run, hdr10, suffix, codec):
    assert run(hdr10, "-o", f"b.{suffix}", *["--codec", codec] * bool(codec), "-f", "flip")[0] == 0
    display, light = side_data_of(
        f"b.{suffix}", "MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"
    )
    parts = np.frombuffer(display, np.int32, 20)
    wanted = [0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.3127, 0.329, 0.005, 4000]
    assert parts[::2] / parts[1::2] == pytest.approx(wanted, abs=1e-4)
    assert struct.unpack("2I", light) == (1200, 300)


def test_a_sphere_and_its_eyes_are_kept_or_named(run, tmp_path):
    pose = box(b"prhd", struct.pack(">4x3i", 30 << 16, -10 << 16, 0))
    projection, eyes = box(b"proj", pose + box(b"equi", bytes(20))), box(b"st3d", b"\0\0\0\0\1")
    sphere = box(b"sv3d", box(b"svhd", bytes(5)) + projection)
    add_box(make_video(tmp_path / "a.mp4", 2), eyes + sphere)
    wanted = side_data_of("a.mp4", "SPHERICAL", "STEREO3D")
    for name in "b.mp4", "b.mkv", "b.webm":
        assert run("a.mp4", "-o", name, "-f", "invert", "--long-edge", 32) == (0, [])
        if name == "b.mp4":  # FFmpeg adds Apple's boxes, and then reads only those
            assert all(each in (tmp_path / name).read_bytes() for each in (projection, eyes))
        else:
            found = side_data_of(name, "SPHERICAL", "STEREO3D")
            assert (found[0], found[1][:8]) == (wanted[0], wanted[1][:8])
    for name, step in ("c.mov", "invert"), ("c.mp4", "crop:width=32,height=32"):
        assert "spherical projection and the stereo" in run("a.mp4", "-o", name, "-f", step)[1][0]
        assert side_data_of(name, "SPHERICAL", "STEREO3D") == [None, None]


def test_dolby_vision_and_data_tracks_are_named(run, tmp_path):
    add_box(make_video(tmp_path / "a.mp4", 2), box(b"dvvC", b"\1\0\x10\x1d\x10" + bytes(19)))
    assert "Dolby Vision record is left out" in run("a.mp4", "-o", "b.mp4")[1][0]

    def data(output):
        packet = av.Packet(b"\x06\x0e\x2b\x34 where the drone was")
        packet.stream, packet.pts, packet.time_base = (
            output.add_data_stream("klv"),
            0,
            Fraction(1, 25),
        )
        return lambda: output.mux(packet)

    make_video(tmp_path / "a.ts", 30, more=[data])
    assert "data track is left out" in run("a.ts", "-o", "c.mkv")[1][0]
    assert b"drone" not in (tmp_path / "c.mkv").read_bytes()


def test_writing_frames_names_the_tracks_that_go(tmp_path):
    film = make_video(tmp_path / "a.mkv", 3, sound="aac", more=[subtitles(CUES)])
    frames = (culens.apply(each, "invert") for each in culens.frames(film))
    [loss] = culens.write_video(tmp_path / "b.mp4", frames)
    assert loss.startswith("The sound and the subtitles are left out; culens.export")


@pytest.mark.parametrize("flag", ["--strip-location", "--strip"])
def test_the_location_goes_wherever_it_lies(run, tmp_path, flag):
    named = {"GPS": "secret", "com.android.City": "secret", "LocationShown": "secret"}
    telemetry = [(0, 40, "ISO 100"), (40, 80, "[latitude: 48.8577] secret")]
    more = [
        subtitles(telemetry),
        subtitles([(0, 20, "Turn on the GPS"), (20, 40, "To Secret!"), (40, 80, "At 10.30")]),
        chapters([(0, 40, PARIS), (40, 80, "Two")], place="secret"),
        tones("mono", title="48.8577 N, 2.2950 E", note=PARIS),
        attachment("route.gpx", "application/gpx+xml", b"secret"),
    ]
    make_video(tmp_path / "a.mkv", 2, tags=named | {"comment": PARIS, "title": "Tower"}, more=more)
    assert run("a.mkv", "-o", "all.mkv")[0] == run("a.mkv", "-o", "b.mkv", flag)[0] == 0
    everything, stripped = ((tmp_path / name).read_bytes() for name in ("all.mkv", "b.mkv"))
    assert (everything.count(b"secret"), everything.count(b"48.8577")) == (7, 5)
    assert b"secret" not in stripped
    assert b"48.8577" not in stripped
    assert cues_in("b.mkv") == [(0, 20, "Turn on the GPS"), (40, 80, "At 10.30")]
    assert (b"Tower" in stripped, b"Two" in stripped) == (flag != "--strip",) * 2


@pytest.mark.parametrize(
    "text",
    [
        "+4851+00217/",
        "-33.8568, 151.2153",
        "geo:48.858,2.294",
        "48°51'N",
        "GPS (2.29, 48.85)",
        "N48.8577 E2.2950",
        "$GPRMC,1235",
    ],
)
def test_a_position_is_known_in_its_usual_forms(run, tmp_path, text):
    harmless = "2024-05-01T10:00:00.000+0200, f/2.8, 29.97 fps"
    make_video(tmp_path / "a.mkv", 1, tags={"A": f"at {text}", "B": harmless, "©XYZ": "here"})
    assert run("a.mkv", "-o", "b.mkv", "--strip-location") == (0, [])
    with av.open("b.mkv") as container:
        assert {*container.metadata} - {"ENCODER"} == {"B"}


def test_fonts_stay_and_covers_go_once_the_picture_changes(run, tmp_path):
    picture = save(tmp_path / "cover.png", noise()).read_bytes()
    more = [
        attachment("cover.png", "image/png", picture),
        attachment("still.bin", "application/octet-stream", b"whole frame"),
        attachment("face.otf", "font/otf", b"OTTO glyphs"),
    ]
    make_video(
        tmp_path / "a.mkv", [numbered(1)] * 3, tags={"COVERART": "/9j/4AAoriginal"}, more=more
    )
    for arguments in (), ("-f", "pixelate"), ("--start", 0.04):
        status, lines = run("a.mkv", "-o", "b.mkv", "--overwrite", *arguments)
        data = (tmp_path / "b.mkv").read_bytes()
        assert (status, len(lines), b"OTTO glyphs" in data) == (0, 2 * bool(arguments), True)
        assert {each in data for each in (picture, b"whole frame", b"4AAoriginal")} == {
            not arguments
        }
    make_video(tmp_path / "c.mkv", 2, tags={"title": "Tower"}, more=more[:1])
    assert run("c.mkv", "-o", "c.mp4") == (0, [])
    assert picture in (tmp_path / "c.mp4").read_bytes()
    assert "cover picture is left out" in run("c.mp4", "-o", "d.mp4", "-f", "flip")[1][0]
    assert picture not in (tmp_path / "d.mp4").read_bytes()
