"""Interlaced video, beside the progressive film that it was made of."""

from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest

import culens
from culens.engine.cuda.video import resident_frame
from culens.files.video.pictures import DecodedFrame, deinterlaced, for_card, pixels_of
from culens.model.samples import to_unit
from culens.model.yuv import NO_CROP
from culens.render.sources import VideoSource
from tests.files.video.test_reading import OnNvdec
from tests.support.films import decoded

COUNT = 9


def scene(field):
    """Coloured waves that move, beside fine lines that stay."""
    y, x = np.indices((64, 96))
    waves = [np.sin((x + 5 * field) / 6 + y / 9 + phase) for phase in (0, 0.5, 1)]
    pixels = np.uint8(128 + 80 * np.dstack(waves))
    pixels[:, :32] = np.where(y[:, :32, None] % 4 == 1, 200, 60)
    return pixels


def interlaced(path, order="tff", pix_fmt="yuv420p"):
    graph = av.filter.Graph()
    source = graph.add_buffer(width=96, height=64, format=pix_fmt, time_base=Fraction(1, 25))
    graph.link_nodes(source, graph.add("setfield", order), graph.add("buffersink")).configure()
    with av.open(str(path), "w") as output:
        options = {"flags": "+ildct+ilme", "crf": "4", "g": "4"}
        stream = output.add_stream("libx264", 25, options, width=96, height=64, pix_fmt=pix_fmt)
        for number in range(COUNT):
            frame, later = (
                av.VideoFrame.from_ndarray(scene(field), "rgb24").reformat(format=pix_fmt)
                for field in (2 * number, 2 * number + 1)
            )
            for planes in zip(frame.planes, later.planes, strict=True):
                own, other = (np.frombuffer(p, np.uint8).reshape(p.height, -1) for p in planes)
                own[order == "tff" :: 2] = other[order == "tff" :: 2]
            graph.vpush(frame)
            frame = graph.vpull()
            frame.pts, frame.time_base = number, Fraction(1, 25)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path


def psnr(frames, columns=np.s_[36:]):
    errors = [
        (to_unit(np.asarray(a)) - scene(2 * n) / 255)[:, columns] for n, a in enumerate(frames)
    ]
    return -10 * np.log10(np.mean(np.square(errors)))


@pytest.mark.parametrize(("order", "format"), [("tff", "yuv420p"), ("bff", "yuv422p10le")])
def test_each_frame_is_its_first_field_made_whole(engine, tmp_path, order, format):
    path = interlaced(tmp_path / "a.mp4", order, pix_fmt=format)
    assert psnr(each.to_ndarray(format="rgb24") for each in decoded(path)) < 22
    with closing(VideoSource(path, engine.name)) as source:
        played = [np.asarray(source.frame(number)) for number in range(COUNT)]
    assert psnr(played) > 33
    for own, read in zip(played, culens.frames(path), strict=True):
        assert np.abs(to_unit(own) - to_unit(read.pixels)).max() <= 2.01 / 255
    for numbers in range(COUNT - 1, -1, -1), (4, 8, 3):
        with closing(VideoSource(path, engine.name)) as source:
            assert all(np.array_equal(source.frame(at), played[at]) for at in numbers)


def test_an_export_is_progressive_and_says_so(tmp_path):
    culens.export(interlaced(tmp_path / "a.ts"), tmp_path / "b.mp4", quality=100)
    frames = decoded(tmp_path / "b.mp4")
    assert not any(each.interlaced_frame for each in frames)
    assert psnr(culens.frames(tmp_path / "b.mp4")) > 33


def test_progressive_frames_among_interlaced_ones_stay_as_they_are(tmp_path):
    first, last = decoded(interlaced(tmp_path / "a.mp4"))[:2]
    plain = av.VideoFrame.from_ndarray(scene(0), "rgb24").reformat(format="yuv420p")
    stored = DecodedFrame(plain).between(first, last)
    assert deinterlaced(stored) is plain
    assert for_card(stored, 1, NO_CROP).fields is None


@pytest.mark.parametrize("format", ["nv12", "p010le"])
def test_nvdecs_frames_are_deinterlaced_on_the_card(device, tmp_path, monkeypatch, format):
    monkeypatch.setattr("culens.files.video.pictures.is_top_first", lambda frame: True)
    planar = "yuv420p" if format == "nv12" else "yuv420p10le"
    before, own, after = decoded(interlaced(tmp_path / "a.mp4", pix_fmt=planar))[:3]
    on_card = (OnNvdec(each.reformat(format=format), device) for each in (own, before, after))
    planes = for_card(DecodedFrame(*on_card), 1, NO_CROP)
    assert all(each.array is None for each in (*planes.planes, *planes.fields.before))
    wanted = pixels_of(deinterlaced(DecodedFrame(own, before, after)), 1)[0]
    result = np.asarray(resident_frame(device, planes)[0])
    assert np.abs(to_unit(result) - to_unit(wanted)).max() <= 2.01 / 255
