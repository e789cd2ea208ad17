import errno
import io
import json
import threading
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import PIL.Image
import pytest

import culens
from culens.files.options import ExportOptions
from culens.files.video import writing
from culens.files.video.clip import Clip
from culens.files.video.writing import write_clip
from culens.render.sources import VideoSource
from tests.files.pictures import difference, gradient, moving_frames, noise, save, save_frames
from tests.support.command import interrupt
from tests.support.device_arrays import OnCard
from tests.support.films import (
    beep_in,
    decoded,
    grey_video,
    is_open,
    make_video,
    number_in,
    numbered,
    numbers_in,
    starts_in,
)

COLOURS = np.uint8([[200, 30, 40], [30, 180, 60], [40, 50, 220], [128, 128, 128]])
BARS = np.ascontiguousarray(np.broadcast_to(np.repeat(COLOURS, 32, 0), (64, 128, 3)))
CODECS = [
    ("a.mp4", None, "h264"),
    ("a.mp4", "H.265", "hevc"),
    ("a.mp4", "AV1", "av1"),
    ("a.webm", None, "vp9"),
    ("a.mov", "ProRes", "prores"),
    ("a.mkv", "ffv1", "ffv1"),
]


@pytest.fixture
def film(tmp_path):
    return make_video(tmp_path / "film.mp4", sound="aac")


@pytest.mark.parametrize(("name", "typed", "codec"), CODECS)
def test_each_codec_keeps_colours_and_tags_them(tmp_path, name, typed, codec):
    assert culens.write_video(tmp_path / name, [BARS] * 3, fps=29.97, codec=typed) == ()
    with av.open(str(tmp_path / name)) as container:
        assert container.streams.video[0].codec_context.codec.canonical_name == codec
    frames = decoded(tmp_path / name)
    assert starts_in(tmp_path / name) == [0, 33, 67]
    assert (frames[0].color_primaries, frames[0].color_trc) == (1, 1)
    assert (frames[0].colorspace, frames[0].color_range) == (1, 1) or codec == "ffv1"
    assert difference(frames[0].to_ndarray(format="rgb24")[32, 16::32], COLOURS) <= 4


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [3, 4])
def test_ffv1_loses_nothing(tmp_path, dtype, channels):
    frames = moving_frames(channels=channels, dtype=dtype)
    culens.write_video(tmp_path / "a.mkv", frames, codec="ffv1")
    assert np.array_equal([*map(np.asarray, culens.frames(tmp_path / "a.mkv"))], frames)


@pytest.mark.parametrize(("name", "codec"), [("a.webm", "vp9"), ("a.mov", "prores")])
def test_alpha_is_kept_where_the_codec_holds_it(tmp_path, name, codec):
    culens.write_video(tmp_path / name, [picture := gradient(4)], codec=codec)
    alpha = culens.read(tmp_path / name).pixels[..., 3]
    assert difference(alpha / (np.iinfo(alpha.dtype).max / 255), picture[..., 3]) <= 4


@pytest.mark.parametrize(("codec", "channels"), [("h264", 3), ("prores", 3), ("prores", 4)])
def test_the_strips_of_a_frame_join(tmp_path, monkeypatch, codec, channels):
    picture = noise(channels, np.uint8, (151, 47))
    culens.write_video(tmp_path / "strips.mov", [picture], codec=codec)
    monkeypatch.setattr(writing, "_STRIP_ROWS", 1000)
    culens.write_video(tmp_path / "whole.mov", [picture], codec=codec)
    assert np.array_equal(*(culens.read(tmp_path / name) for name in ("strips.mov", "whole.mov")))


def test_what_a_codec_cannot_hold_is_said(tmp_path):
    losses = " ".join(culens.write_video(tmp_path / "a.mp4", [gradient(4, np.uint16, (47, 63))]))
    for words in "64×48", "no alpha", "8 bits":
        assert words in losses
    opaque = np.dstack([BARS, np.full_like(BARS[..., 0], 255)])
    assert culens.write_video(tmp_path / "b.mp4", [opaque]) == ()
    opaque[..., 3] = 100
    assert "no alpha" in culens.write_video(tmp_path / "c.mp4", [opaque])[0]


@pytest.mark.parametrize(
    ("frames", "settings", "message"),
    [
        ([], {}, "no frames"),
        ([BARS, BARS[:32]], {}, "frame 1 is 128×32, and the first is 128×64"),
        (BARS, {}, "one picture"),
        ([BARS], {"fps": 0}, "fps must be"),
        ([BARS], {"fps": "25"}, "fps must be"),
        ([BARS], {"codec": "divx"}, "no codec 'divx'"),
        ([BARS], {"codec": "prores"}, r"use \.mov or \.mkv"),
    ],
)
def test_bad_arguments_name_the_cause_and_leave_no_file(tmp_path, frames, settings, message):
    with pytest.raises(culens.CulensError, match=message):
        culens.write_video(tmp_path / "a.mp4", frames, **settings)
    assert not [*tmp_path.iterdir()]


def test_a_loop_in_python_filters_a_video(film, tmp_path):
    results = (culens.apply(frame, "invert") for frame in culens.frames(film))
    culens.write_video(tmp_path / "a.mp4", results)
    assert numbers_in(tmp_path / "a.mp4") == [255 - number for number in range(30)]
    assert starts_in(tmp_path / "a.mp4") == starts_in(film)


def test_the_source_is_never_replaced(film, run):
    before = film.read_bytes()
    with pytest.raises(culens.CulensError, match="not replaced"):
        culens.write_video(film, culens.frames(film), overwrite=True)
    for target in film, film.parent:
        status, lines = run(film, "-o", target, "-f", "invert", "--overwrite")
        assert status == 1
        assert "not replaced" in lines[0]
    assert film.read_bytes() == before


def test_every_frame_keeps_its_own_time(run, tmp_path):
    starts = [0, 10, 50, 400, 433, 900]
    make_video(tmp_path / "a.mkv", 6, starts=starts)
    for name in "b.mp4", "b.webm":
        assert run("a.mkv", "-o", name, "-f", "invert") == (0, [])
        assert starts_in(tmp_path / name) == starts
        assert numbers_in(tmp_path / name) == [255 - number for number in range(6)]


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "aac"), ("a.mkv", "aac"), ("a.webm", "opus")]
)
@pytest.mark.parametrize("start", [0, 0.2])
def test_the_sound_stays_in_step(film, run, tmp_path, name, codec, start):
    status, lines = run(film, "-o", name, "--start", start)
    assert (status, any("encoded as opus" in line for line in lines)) == (0, codec == "opus")
    beep, found = beep_in(tmp_path / name)
    assert found == codec
    assert beep - starts_in(tmp_path / name)[0] / 1000 == pytest.approx(0.4 - start, abs=0.005)


@pytest.mark.parametrize(
    ("arguments", "numbers", "period"),
    [
        (["--start", "0.4", "--end", "0:00.6"], range(10, 15), 40),
        (["--start", "1,0"], range(25, 30), 40),
        (["--end", "9:00"], range(30), 40),
        (["--fps", "5"], range(0, 30, 5), 200),
        (["--fps", "100/2", "--end", "0.12s"], [0, 0, 1, 1, 2, 2], 20),
    ],
)
def test_start_end_and_fps_choose_the_frames(film, run, tmp_path, arguments, numbers, period):
    assert run(film, "-o", "a.mp4", *arguments) == (0, [])
    assert numbers_in(tmp_path / "a.mp4") == [*numbers]
    assert starts_in(tmp_path / "a.mp4") == [period * at for at in range(len(numbers))]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "a.mp4", "--start", "5"], "lasts 1.200 s"),
        (["-o", "a.mp4", "--start", "1", "--end", "1"], "after the start"),
        (["-o", "a.mp4", "--start", "soon"], "--start takes"),
        (["-o", "a.mp4", "--fps", "1/0"], "--fps takes"),
        (["-o", "a.mp4", "--fps", "nan"], "fps must be"),
        (["-o", "a.mp4", "--frame", "1"], "--start and --end"),
        (["-o", "a.webm", "--codec", "h264"], "cannot hold H.264"),
        (["-o", "a.gif", "--codec", "h264"], "--codec is for videos"),
        (["-o", "a.avi"], "choose from .mp4"),
        (["-o", "a.png"], "a.%04d.png"),
    ],
)
def test_a_bad_command_names_the_cause(film, run, tmp_path, arguments, message):
    status, lines = run(film, *arguments)
    assert status
    assert message in " ".join(lines)
    assert not [*tmp_path.glob("*a.*")]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_tags_are_kept_unless_stripped(run, tmp_path, suffix):
    tags = {"title": "Été", "location": "+48.8577+002.2950/"}
    make_video(tmp_path / "a.mkv", 2, tags=tags)
    for flags, kept in ([], [*tags]), (["--strip-location"], ["title"]), (["--strip"], []):
        assert run("a.mkv", "-o", f"b.{suffix}", "--overwrite", *flags) == (0, [])
        with av.open(f"b.{suffix}") as container:
            found = {name.lower(): text for name, text in container.metadata.items()}
        assert {name: found[name] for name in tags if name in found} == {n: tags[n] for n in kept}


def test_deep_pictures_go_into_vp9_at_8_bits(tmp_path):
    assert "8 bits" in culens.write_video(tmp_path / "a.webm", [BARS * np.uint16(257)])[0]
    assert difference(culens.read(tmp_path / "a.webm").pixels[32, 16::32], COLOURS) <= 4


@pytest.mark.parametrize(
    ("codec", "size", "limit"),
    [
        ("hevc", "width=16,height=12", "HEVC encoder takes at least 16×16 pixels, not 16×12"),
        ("av1", "width=2,height=2", "at least 4×4"),
        ("h264", "width=20000,height=15000", "H.264 encoder takes at most 16384×16384"),
        ("av1", "width=64,height=9000", "at most 16384×8704"),
        ("ffv1", "width=20000,height=15000", "260 MP"),
    ],
)
def test_an_encoders_limit_is_named_before_rendering(film, run, monkeypatch, codec, size, limit):
    monkeypatch.setattr("culens.exporting.films.render_image", None)
    status, [line] = run(film, "-o", "a.mkv", "--codec", codec, "-f", f"resize:{size}")
    assert (status, limit in line) == (1, True)


def test_closing_a_video_first_ends_the_thread_that_decodes_it(film):
    before, source = set(threading.enumerate()), VideoSource(Path(film))
    frames = source.in_order(range(len(source)))
    next(frames)
    decoding = [each for each in set(threading.enumerate()) - before if "ahead" in each.name]
    source.close()
    assert [each.is_alive() for each in decoding] == [False]


@pytest.fixture
def full_disk(monkeypatch):
    """Files that are created hold 30 kB."""

    class Small(io.FileIO):
        def write(self, data):
            if self.tell() >= 30_000:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data[: 30_000 - self.tell()])

    def limited(path, mode="r", buffering=-1, *others, **settings):
        if "x" not in mode:
            return unlimited(path, mode, buffering, *others, **settings)
        return io.BufferedRandom(Small(path, mode)) if buffering else Small(path, mode)

    unlimited = Path.open
    monkeypatch.setattr(Path, "open", limited)


def grainy(count):
    grain = np.random.default_rng(0).integers(0, 30, (count, 48, 64, 1), np.uint8)
    return [numbered(number) + each for number, each in enumerate(grain)]


@pytest.mark.parametrize("name", ["b.mkv", "b.mp4", "b.webm"])
def test_a_full_disk_gives_one_sentence(run, tmp_path, full_disk, name):
    make_video(tmp_path / "a.mp4", grainy(150))
    said = run("a.mp4", "-o", name, "--quality", 100)
    assert said == (1, [f"culens: cannot write {name}: No space left on device"])
    assert {each.name for each in tmp_path.iterdir()} == {"a.mp4", "in"}


def test_a_recording_plays_at_any_moment_and_after_the_disk_has_filled(tmp_path, full_disk):
    def shots():
        for number, frame in enumerate(grainy(200)):
            if number == 15:
                (tmp_path / "killed.mp4").write_bytes((tmp_path / "a.mp4").read_bytes())
            yield writing.TimedFrame(culens.Image(frame), number / 30, (number + 1) / 30)

    pace = writing.FrameRate.of(30, is_constant=False)
    with pytest.raises(culens.CulensError, match=r"No space left.*until then is kept"):
        write_clip(tmp_path / "a.mp4", shots(), pace, ExportOptions(), is_live=True)
    for name, least in ("killed.mp4", 12), ("a.mp4", 24):
        numbers = [*map(number_in, culens.frames(tmp_path / name))]
        assert numbers[:least] == [*range(least)]


@pytest.fixture
def nvenc(monkeypatch):
    """x265 stands in for NVENC. The list gets the settings of each session."""
    sessions, real = [], writing.Encoder._open

    def stand_in(self, sink, name, is_live):
        if name == "hevc_nvenc":
            sessions.append(self._settings(name, is_live))
        real(self, sink, "libx265" if name == "hevc_nvenc" else name, is_live)

    monkeypatch.setattr(writing.Encoder, "_open", stand_in)
    return sessions


def test_only_two_films_at_once_are_on_nvenc(tmp_path, nvenc):
    def frames(further):
        yield BARS
        yield BARS
        if further:
            culens.write_video(tmp_path / f"{further}.mp4", frames(further - 1), codec="hevc")

    culens.write_video(tmp_path / "a.mp4", frames(3), codec="hevc")
    assert (len(nvenc), len(decoded(tmp_path / "1.mp4"))) == (2, 2)
    culens.write_video(
        tmp_path / "b.mp4", [np.zeros((1080, 1920, 3), np.uint8)], fps=60, codec="hevc"
    )
    assert (nvenc[2]["maxrate"], nvenc[2]["tier"]) == (str(1920 * 1080 * 60), "1")


def test_software_takes_over_where_nvenc_does_not_open(tmp_path, monkeypatch):
    asked, real = [], writing.Encoder._settings

    def refused(self, name, is_live):
        asked.append(name)
        return real(self, name, is_live) | ({"preset": "none such"} if "nvenc" in name else {})

    monkeypatch.setattr(writing.Encoder, "_settings", refused)
    for name in "abc":
        culens.write_video(tmp_path / f"{name}.mp4", map(numbered, range(3)))
    assert (asked, numbers_in(tmp_path / "c.mp4")) == (["h264_nvenc", "libx264"] * 3, [0, 1, 2])


@pytest.mark.parametrize(
    ("numbers", "shown"),
    [((8, 9, 12, 13), [8, 9, 9, 9, 12, 13]), ((0, 100, 200), [0, 100, 200])],
    ids=["frames", "steps"],
)
def test_a_gap_in_the_numbers_holds_the_frame_before(run, tmp_path, numbers, shown):
    for number in numbers:
        save(tmp_path / f"shot.{number:04}.png", numbered(number))
    assert run("shot.%04d.png", "-o", "a.mp4")[0] == 0
    assert numbers_in("a.mp4") == [*map(number_in, culens.frames("shot.%04d.png"))] == shown


def test_frames_of_another_size_are_fitted_to_the_first(run, tmp_path):
    with av.open(str(tmp_path / "a.webm"), "w") as output:
        stream = output.add_stream("libvpx", 25, width=64, height=48)
        for number, size in enumerate([(48, 64), (96, 128), (96, 64)]):
            make_video(tmp_path / "part.webm", [numbered(255, size)], codec="libvpx")
            with av.open("part.webm") as part:
                packet = next(part.demux())
            packet.stream, packet.pts, packet.dts = stream, 40 * number, 40 * number
            output.mux(packet)
    assert "size changes" in run("a.webm", "-o", "a.mp4")[1][0]
    assert "size changes" in culens.write_video("b.mp4", culens.frames("a.webm"))[0]
    for name in "a.mp4", "b.mp4":
        assert numbers_in(name) == [255, 255, 0b00111100]
    assert run("a.webm", "-o", "a.gif")[0] == 0
    assert {each.pixels.shape[:2] for each in culens.frames("a.gif")} == {(48, 64)}


@pytest.mark.parametrize(
    ("arguments", "size"),
    [((), (96, 48)), (("-f", "rotate:degrees=90"), (48, 96)), (("--long-edge", 80), (80, 40))],
)
def test_stills_and_animations_from_a_video_get_square_pixels(run, tmp_path, arguments, size):
    make_video(tmp_path / "a.mp4", 2, sample_aspect_ratio=Fraction(3, 2))
    for target in ["a.gif"], ["b.%d.jpg"], ["c.png", "--frame", 1]:
        assert run("a.mp4", "-o", *target, *arguments)[0] == 0
        name = target[0].replace("%d", "2")
        with PIL.Image.open(name) as picture:
            assert picture.size == size
        assert culens.read(name)._metadata.pixel_aspect == 1


def test_info_tells_what_a_video_holds(command, tmp_path):
    make_video(tmp_path / "a.mkv", sound="flac", pix_fmt="yuv420p10le")
    words = " ".join(command("info", "a.mkv")[1].split())
    assert "Depth 10-bit" in words
    assert "Frame rate 25 fps Length 1.2 s Sound FLAC, 1 channel, 48 kHz" in words
    sound = [{"codec": "flac", "channels": 1, "rate": 48_000}]
    wanted = {"depth": "10-bit", "fps": 25, "duration": 1.2, "codec": "h264", "sound": sound}
    assert json.loads(command("info", "a.mkv", "--json")[1]).items() >= wanted.items()


def test_quality_trades_size(run, tmp_path):
    grain = np.random.default_rng(0).integers(0, 256, (3, 64, 64, 3), np.uint8)
    make_video(tmp_path / "a.mp4", [*grain])
    for quality in 20, 95:
        run("a.mp4", "-o", f"{quality}.mp4", "--quality", quality)
    assert (tmp_path / "95.mp4").stat().st_size > 2 * (tmp_path / "20.mp4").stat().st_size


def test_a_video_becomes_a_still_a_sequence_and_a_gif_and_back(film, run, tmp_path):
    assert run(film, "-o", "one.png", "--frame", 17) == (0, [])
    assert number_in(culens.read("one.png")) == 17
    status, lines = run(film, "-o", "frames/shot.%04d.png", "--end", 0.2)
    assert (status, "sound is left out" in lines[0]) == (0, True)
    assert sorted(each.name for each in (tmp_path / "frames").iterdir())[::4] == [
        "shot.0001.png",
        "shot.0005.png",
    ]
    assert run(film, "-o", "a.gif", "--end", 0.2)[0] == 0
    with PIL.Image.open("a.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (5, 40)
    sources = (
        "frames/shot.%04d.png",
        "frames/shot.####.png",
        "frames",
        "a.gif",
    )
    for source in sources:
        assert run(source, "-o", "b.mp4", "--fps", 25, "--overwrite") == (0, [])
        assert (numbers_in("b.mp4"), starts_in("b.mp4")[-1]) == ([0, 1, 2, 3, 4], 160)


def test_an_animation_keeps_its_durations_as_a_video(run, tmp_path):
    save_frames(tmp_path / "a.gif", [*map(numbered, range(3))], duration=[30, 200, 70])
    assert run("a.gif", "-o", "a.mp4") == (0, [])
    assert starts_in("a.mp4") == [0, 30, 230]


def test_a_folder_includes_its_videos_only_when_asked(run, tmp_path):
    make_video(tmp_path / "in/b.mov", 3)
    (tmp_path / "in/script.ts").write_text("let a = 1")
    for folder, arguments, names in (
        ("one", [], ["a.png"]),
        ("two", ["--videos"], ["a.png", "b.mov"]),
    ):
        assert run("in", "-o", folder, "-f", "invert", *arguments)[0] == 0
        assert sorted(each.name for each in (tmp_path / folder).iterdir()) == names
    assert numbers_in("two/b.mov") == [255, 254, 253]


def test_pixel_aspect_masks_and_size_carry_over(run, tmp_path):
    make_video(tmp_path / "a.mp4", [BARS] * 2, sample_aspect_ratio=Fraction(4, 3))
    save(tmp_path / "mask.png", np.uint8([[255] * 8 + [0] * 8] * 8))
    step = {"filter": "invert", "mask": {"parts": [{"kind": "file", "file": "mask.png"}]}}
    (tmp_path / "p.json").write_text(json.dumps({"version": 2, "steps": [step]}))
    assert run("a.mp4", "-o", "b.mp4", "--preset", "p.json", "--long-edge", 64) == (0, [])
    source, result = culens.read("a.mp4"), culens.read("b.mp4", frame=1)
    assert result._metadata.pixel_aspect == pytest.approx(4 / 3)
    expected = source.pixels[32, 16::32].copy()
    expected[:2] = 255 - expected[:2]
    assert difference(result.pixels[16, 8::16], expected) <= 4


def test_an_interrupted_export_leaves_no_file(tmp_path):
    film = make_video(tmp_path / "film.mp4", 50)
    (folder := tmp_path / "out").mkdir()
    arguments = [film, "-o", folder / "a.mp4", "--fps", "1000", "-f", "resize:scale=8"]
    interrupt(arguments, lambda: any(folder.iterdir()))
    assert not [*folder.iterdir()]


def test_the_card_exports_what_the_host_does(device, film, run, tmp_path):
    steps = "-f", "invert", "-f", "flip", "--codec", "ffv1"
    assert run(film, "-o", "host.mkv", *steps) == (0, [])
    assert run(film, "-o", "card.mkv", *steps, "--engine", "cuda") == (0, [])
    host, card = ([*map(np.asarray, culens.frames(name))] for name in ("host.mkv", "card.mkv"))
    assert difference(host, card) <= 1


@pytest.fixture
def encoded(monkeypatch):
    """Gets the samples of each frame that reaches an encoder, plane after plane."""
    frames, encode = [], writing.Encoder.encode

    def note(self, frame):
        if frame is not None:
            dtype = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
            rows = [np.frombuffer(each, dtype).reshape(each.height, -1) for each in frame.planes]
            own = [each[:, : plane.width] for each, plane in zip(rows, frame.planes, strict=True)]
            frames.append(np.concatenate(own, axis=None))
        encode(self, frame)

    monkeypatch.setattr(writing.Encoder, "encode", note)
    return frames


@pytest.mark.parametrize(
    ("codec", "channels", "dtype"),
    [
        ("h264", 3, np.uint8),
        ("h264", 1, np.uint16),
        ("prores", 3, np.uint8),
        ("prores", 4, np.uint16),
    ],
)
def test_the_card_makes_the_hosts_planes(
    device, encoded, monkeypatch, codec, channels, dtype, tmp_path
):
    pixels = noise(channels, dtype, (47, 61))
    losses = culens.write_video(tmp_path / "host.mov", [pixels], codec=codec)
    monkeypatch.delattr(writing.Encoder, "_fill")
    assert culens.write_video(tmp_path / "b.mov", [OnCard(device, pixels)], codec=codec) == losses
    assert difference(*encoded) <= 1  # the host rounds the mean colour too


@pytest.mark.parametrize("transfer", [1, 16, 18], ids=["SDR", "PQ", "HLG"])
def test_only_the_planes_of_a_film_leave_the_card(
    device, encoded, monkeypatch, run, tmp_path, transfer
):
    grey_video(tmp_path / "a.mkv", 10, [np.arange(64, 832, 3).reshape(16, 16)], transfer)
    steps = "-f", "white_balance:temperature=4000", "-f", "flip", "--codec", "prores"
    said = run("a.mkv", "-o", "host.mov", *steps, "--engine", "cpu")
    monkeypatch.delattr(writing.Encoder, "_fill")
    assert run("a.mkv", "-o", "card.mov", *steps, "--engine", "cuda") == said
    assert difference(*encoded) <= 1


def test_the_host_converts_what_the_card_does_not(device, tmp_path):
    losses = culens.write_video(tmp_path / "a.mp4", [OnCard(device, BARS / np.float32(200))])
    assert losses == culens.write_video(tmp_path / "b.mp4", [BARS / np.float32(200)])
    assert np.array_equal(*(culens.read(tmp_path / name) for name in ("a.mp4", "b.mp4")))


def test_an_export_starts_one_decoder(film, run, monkeypatch, tmp_path):
    opened, real = [], Clip._open
    monkeypatch.setattr(Clip, "_open", lambda self: (opened.append(self), real(self)))
    assert run(film, "-o", "a.mp4") == (0, [])
    assert (len(opened), numbers_in(tmp_path / "a.mp4")) == (1, [*range(30)])
    assert not is_open(film)
