import logging
import pickle
import socket
import struct
import sys
from contextlib import closing
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import culens
from culens.edit.edit import as_edit
from culens.files.video.pictures import as_yuv
from culens.files.video.record import bytes_held
from culens.files.video_kinds import is_video
from culens.model import yuv
from culens.model.samples import to_unit
from culens.render.renderer import render_image
from culens.render.sources import Still, VideoSource
from culens.render.thumbnails import file_thumbnail
from tests.files.pictures import difference, gradient, moving_frames, save, save_frames
from tests.support.films import add_box, box, grey_video, is_open, make_video, number_in, numbered


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    options = {"g": "12", "bf": "3", "x264-params": "open-gop=1:scenecut=0"}
    return make_video(tmp_path_factory.mktemp("film") / "film.mp4", 60, options=options)


def test_frames_come_lazily_and_in_order(film, monkeypatch):
    conversions, rgb = [], yuv.Yuv.rgb
    monkeypatch.setattr(yuv.Yuv, "rgb", lambda self: conversions.append(1) or rgb(self))
    frames = culens.frames(film)
    assert number_in(next(frames)) == 0
    assert len(conversions) == 1
    assert [*map(number_in, frames)] == [*range(1, 60)]


@given(st.lists(st.integers(0, 59), max_size=8))
def test_any_order_of_frames_finds_each(film, numbers):
    with closing(VideoSource(film)) as source:
        assert [number_in(source.frame(number)) for number in numbers] == numbers


def test_stepping_back_decodes_each_group_once(film, monkeypatch):
    with closing(VideoSource(film)) as source:
        starts, frames = [], source.clip.frames
        monkeypatch.setattr(source.clip, "frames", lambda at: starts.append(at) or frames(at))
        assert [number_in(source.frame(at)) for at in range(59, -1, -1)] == [*range(59, -1, -1)]
        assert len(starts) <= 7


def test_reordered_frames_in_an_avi_come_in_order(tmp_path):
    options = {"g": "10", "bf": "2", "x264-params": "b-adapt=0"}
    path = make_video(tmp_path / "a.avi", 24, options=options)
    assert [*map(number_in, culens.frames(path))] == [*range(24)]
    assert [number_in(culens.read(path, frame=at)) for at in range(24)] == [*range(24)]


def test_a_thumbnail_does_not_read_the_whole_file(film, monkeypatch):
    monkeypatch.setattr("culens.files.video.clip.index_of", None)
    assert number_in(file_thumbnail(film, 64)) == 0


def test_a_frame_past_the_end_names_the_count(film):
    with pytest.raises(culens.CulensError, match="60"):
        culens.read(film, frame=60)


def test_the_content_decides_and_not_the_name(film, tmp_path):
    (renamed := tmp_path / "it's 100% ünusual.png").write_bytes(film.read_bytes())
    assert number_in(culens.read(renamed, frame=7)) == 7
    flat = save(tmp_path / "flat.bmp", np.full((1250, 1250, 3), ord("G"), np.uint8))
    assert flat.read_bytes()[4:389:192] == b"GGG"  # as in a transport stream
    assert not is_video(flat)


def test_tags_that_are_not_utf_8_do_no_harm(tmp_path):
    data = make_video(tmp_path / "a.mkv", 3).read_bytes()
    (path := tmp_path / "b.mkv").write_bytes(data.replace(b"Lavf", b"\xe9\xe8\xff\xfe"))
    assert [*map(number_in, culens.frames(path))] == [0, 1, 2]


def test_frames_takes_animations_and_numbered_files(tmp_path):
    frames = moving_frames()
    for number, frame in zip((8, 9, 10, 11), frames, strict=True):
        save(tmp_path / f"shot.{number}.png", frame)
    save_frames(tmp_path / "a.gif", frames)
    for name in "a.gif", "shot.%d.png", "shot.#.png":
        assert np.array_equal([*map(np.asarray, culens.frames(tmp_path / name))], frames)
    with pytest.raises(culens.CulensError, match="no file matches"):
        next(culens.frames(tmp_path / "other.####.png"))


@pytest.mark.parametrize("name", ["a.mkv", "a.ts", "a.mp4", "a.avi"])
def test_a_truncated_video_plays_as_far_as_it_goes_and_says_so(tmp_path, name, caplog):
    grain = np.random.default_rng(0).integers(0, 30, (60, 48, 64, 1), np.uint8)
    frames = [numbered(number) + each for number, each in enumerate(grain)]
    muxing = {"movflags": "faststart"} if name == "a.mp4" else {}
    options = {"g": "10", "bf": "0"}
    path = make_video(tmp_path / name, frames, muxing=muxing, options=options)
    with av.open(str(path)) as container:
        packet = [each for each in container.demux() if each.size][35]
    path.write_bytes(path.read_bytes()[: packet.pos + packet.size // 2])
    with caplog.at_level(logging.WARNING, "culens"):
        numbers = [*map(number_in, culens.frames(path))]
    assert len(numbers) in (34, 35, 36)
    assert numbers[:34] == [*range(34)]
    assert f"cut off, and only its first {len(numbers)} frames" in caplog.text


def test_a_video_without_its_index_says_so(film, tmp_path):
    (path := tmp_path / "a.mp4").write_bytes(film.read_bytes()[:900])
    with pytest.raises(culens.CulensError, match=r"a\.mp4: .*cut off"):
        culens.read(path)


@pytest.mark.parametrize("name", ["song.wav", "song.mp3", "song.flac", "song.m4a", "song.ogg"])
def test_an_audio_file_is_refused_by_name(tmp_path, name):
    codec = {"wav": "pcm_s16le", "m4a": "aac", "ogg": "libopus"}.get(name[5:], name[5:])
    with av.open(str(tmp_path / name), "w") as output:
        stream = output.add_stream(codec, 48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 9600), np.float32), "flt", "mono")
        frame.sample_rate, frame.pts = 48_000, 0
        output.mux(stream.encode(frame) + stream.encode(None))
    with pytest.raises(culens.CulensError, match=f"{name}: it is an audio file"):
        culens.read(tmp_path / name)


def test_only_the_named_local_file_is_opened(film, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp4").write_bytes(film.read_bytes())
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.mp4"
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
        texts = playlist.format(url), playlist.format("other.mp4")
        # An ID3 tag gets a file as far as FFmpeg, which looks behind it.
        for start in "", "ID3\3\0\0\0\0\0\0":
            for text in (*texts, "ffconcat version 1.0\nfile other.mp4\n"):
                for name in "list.m3u8", "list.mp4":
                    (tmp_path / name).write_text(start + text)
                    with pytest.raises(culens.CulensError, match="cannot read"):
                        culens.read(name)
        for name in url, "file:other.mp4", "concat:other.mp4|other.mp4":
            with pytest.raises(culens.CulensError, match="No such file"):
                culens.read(name)
        with pytest.raises(BlockingIOError):
            server.accept()
    make_video(tmp_path / "concat:other.mp4", [numbered(99)])
    assert number_in(culens.read("concat:other.mp4")) == 99


def test_without_the_extra_the_message_names_the_command(film, tmp_path, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("culens.files.video.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "av", None)
    for act in culens.read, VideoSource, lambda _: culens.write_video(tmp_path / "a.mp4", []):
        with pytest.raises(culens.CulensError, match=r'pip install "culens\[video\]"'):
            act(film)


@pytest.mark.parametrize(("transfer", "signal"), [(16, 0.58069), (18, 0.75)], ids=["PQ", "HLG"])
def test_the_reference_white_of_hdr_is_1(tmp_path, transfer, signal):
    """ITU-R BT.2408 gives both signals."""
    path = tmp_path / "hdr.mkv"
    with av.open(str(path), "w") as output:
        stream = output.add_stream("ffv1", 25, width=16, height=16, pix_fmt="yuv420p10le")
        stream.codec_context.color_trc, stream.codec_context.color_primaries = transfer, 9
        frame = av.VideoFrame(16, 16, "yuv420p10le")
        for plane, level in zip(frame.planes, (round(64 + 876 * signal), 512, 512), strict=True):
            np.frombuffer(plane, np.uint16)[:] = level
        frame.color_trc, frame.color_primaries, frame.time_base = transfer, 9, Fraction(1, 25)
        output.mux(stream.encode(frame) + stream.encode(None))
    image = culens.read(path)
    assert image.linear
    assert image.pixels == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("format", "orientation", "transfer"),
    [
        *(("nv12", orientation, 1) for orientation in range(1, 9)),
        *((each, 1, 1) for each in ("yuv420p", "yuvj422p", "yuva420p", "yuv444p10le", "p010le")),
        ("p010le", 6, 16),
        ("yuv420p", 1, 18),
        ("yuva444p10le", 1, 18),
    ],
)
def test_the_card_converts_a_frame_as_the_host_does(device, format, orientation, transfer):
    from culens.engine.cuda.video import resident_frame
    from culens.files.video.pictures import pixels_of

    colours = np.random.default_rng(1).integers(0, 256, (21, 37, 4), np.uint8)
    frame = av.VideoFrame.from_ndarray(colours, "rgba").reformat(format=format)
    frame.color_trc = transfer
    on_card = np.asarray(resident_frame(device, as_yuv(frame, orientation))[0])
    on_host = pixels_of(frame, orientation)[0]
    assert (on_card.dtype, on_card.shape) == (on_host.dtype, on_host.shape)
    if transfer == 1:  # the host rounds the enlarged chroma to the samples' own levels
        assert difference(on_card, on_host) <= (2 if on_host.itemsize == 1 else 128)
    else:
        assert on_card == pytest.approx(on_host, rel=0.04, abs=2e-3)


@pytest.mark.parametrize(
    "format",
    ["nv12", "nv16", "nv24", "p010le", "p012le", "p210le", "p216le", "p410le", "p416le", "yuv444p"],
)
def test_nvdecs_formats_stay_on_the_card(device, format):
    from culens.engine.cuda.video import resident_frame

    colours = np.broadcast_to(np.uint8([[200, 30, 40], [40, 50, 220]]).repeat(16, 0), (8, 32, 3))
    frame = av.VideoFrame.from_ndarray(colours.copy(), "rgb24").reformat(format=format)
    stand_in = OnNvdec(frame, device)
    planes = as_yuv(stand_in, 1)
    assert {each.address & ~3 for each in planes.planes} == {*stand_in.addresses}
    pixels = np.asarray(resident_frame(device, planes)[0])
    assert difference(to_unit(pixels[4, 4::16]) * 255, colours[4, 4::16]) <= 2


@pytest.mark.parametrize("format", ["yuyv422", "nv21", "bgr0", "gray"])
def test_any_other_format_on_the_card_comes_through_the_host(device, format):
    from culens.files.video.pictures import pixels_of

    frame = av.VideoFrame.from_ndarray(numbered(77), "rgb24").reformat(format=format)
    planes = as_yuv(stand_in := OnNvdec(frame, device), 1)
    assert not planes or all(each.array is not None for each in planes.planes)
    assert number_in(np.atleast_3d(pixels_of(stand_in, 1)[0])) == 77


class OnNvdec:
    """A frame as PyAV hands it over from the card. Converting it brings it to the host."""

    format = SimpleNamespace(name="cuda")

    def __init__(self, frame, device):
        self._frame, self.sw_format, self.planes, self.addresses = frame, frame.format, [], []
        with device.current():
            stream = device.new_stream()
            for plane in frame.planes:
                self.addresses.append(address := device.allocate(plane.buffer_size))
                device.upload(address, np.frombuffer(plane, np.uint8), stream)
                sizes = {name: getattr(plane, name) for name in ("width", "height", "line_size")}
                self.planes.append(SimpleNamespace(buffer_ptr=address, **sizes))
            stream.synchronize()

    def __getattr__(self, name):
        return getattr(self._frame, name)


@pytest.mark.parametrize("turned", [False, True])
def test_the_containers_crop_is_honoured(engine, tmp_path, turned):
    path = make_video(tmp_path / "a.mp4", [gradient(3, np.uint8, (48, 64))], more=[turn] * turned)
    whole = culens.read(path).pixels
    add_box(path, box(b"clap", struct.pack(">8i", 40, 1, 30, 1, 5, 1, -4, 1)))
    wanted = np.rot90(np.rot90(whole, -turned)[5:35, 17:57], turned)
    assert np.array_equal(culens.read(path).pixels, wanted)
    with closing(VideoSource(path, engine.name)) as source:
        assert difference(np.asarray(source.frame(0)), wanted) <= 2


def turn(output):
    output.streams[0].set_display_rotation(90)


@pytest.mark.parametrize(("bits", "luma"), [(10, 1000), (8, 250)])
def test_steps_get_what_lies_above_white(engine, tmp_path, bits, luma):
    path, stack = (
        grey_video(tmp_path / "a.mkv", bits, [100, luma]),
        as_edit(["exposure:stops=-1"]).steps,
    )
    light = ((234 / 219 + 0.055) / 1.055) ** 2.4
    wanted = 1.055 * (light / 2) ** (1 / 2.4) - 0.055
    with closing(VideoSource(path, engine.name)) as source:
        for own, time in (source, 1), (Still(culens.read(path, frame=1)), 0):
            result, plain = (render_image(engine, own, each, time=time) for each in (stack, ()))
            assert result.pixels.dtype == plain.pixels.dtype == f"uint{8 if bits == 8 else 16}"
            assert to_unit(result.pixels) == pytest.approx(wanted, abs=1 / 255)
            assert to_unit(plain.pixels).min() == 1


def test_super_whites_survive_pickling_but_not_drawing(tmp_path):
    frame = culens.read(grey_video(tmp_path / "a.mkv", 10, [1000]))
    frame.pixels[:8] = 0
    result = culens.apply(pickle.loads(pickle.dumps(frame)), "exposure:stops=-1", engine="cpu")
    assert (result.pixels[:8].max(), result.pixels[8:].min() // 257) == (0, 200)


def test_overshoot_at_edges_costs_8_bit_video_nothing(engine, tmp_path):
    luma = np.full((16, 16), 235)
    luma[4:6], luma[:, 8:10] = 250, 250
    with closing(VideoSource(grey_video(tmp_path / "a.mkv", 8, [luma]), engine.name)) as source:
        assert bytes_held(source.frame(0)) == source.frame(0).pixels.nbytes


def test_hlg_keeps_what_lies_above_its_peak(tmp_path):
    light = culens.read(grey_video(tmp_path / "a.mkv", 10, [1000], transfer=18)).pixels
    scene = (np.exp((936 / 876 - 0.55991073) / 0.17883277) + 0.28466892) / 12
    assert light == pytest.approx(scene / 0.26496256, rel=1e-3)


def test_a_video_is_open_only_while_it_is_decoded(film):
    source = VideoSource(film)
    assert (len(source), is_open(film)) == (60, False)
    assert (number_in(source.frame(5)), is_open(film)) == (5, True)
    source.close()
    assert not is_open(film)
