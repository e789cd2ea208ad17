"""Videos made and examined by PyAV alone."""

from fractions import Fraction
from itertools import pairwise

import av
import cv2
import numpy as np
import psutil
from skimage import data

_BITS = 8
FACE = data.astronaut()[50:190, 155:295]


def numbered(number, size=(48, 64)):
    """Its number can be read after any codec, from eight grey stripes."""
    stripes = [200 if number >> bit & 1 else 40 for bit in range(_BITS)]
    row = np.repeat(np.uint8(stripes), size[1] // _BITS)
    return np.ascontiguousarray(np.broadcast_to(row[None, :, None], (*size, 3)))


def number_in(pixels):
    pixels = np.asarray(pixels)
    row = pixels[len(pixels) // 2, :, 0] / (np.iinfo(pixels.dtype).max / 255)
    middles = row[len(row) // _BITS // 2 :: len(row) // _BITS]
    return sum(int(level > 120) << bit for bit, level in enumerate(middles[:_BITS]))


def make_video(path, frames=30, *, starts=None, sound=None, codec="libx264", **settings):
    """At 25 a second, or at `starts` in milliseconds. The sound is silent but for 0.4 to 0.6 s.

    Each of `more` adds something to the output, and may return a function that fills it.
    """
    frames = [*map(numbered, range(frames))] if isinstance(frames, int) else frames
    starts = starts or range(0, 40 * len(frames), 40)
    with av.open(str(path), "w", options=settings.pop("muxing", {})) as output:
        output.metadata.update(settings.pop("tags", {}))
        stream = output.add_stream(codec, 25, settings.pop("options", {"g": "10", "crf": "10"}))
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        base = Fraction(1, 25 if path.suffix == ".avi" else 1000)
        stream.time_base = stream.codec_context.time_base = base
        fillers = [add(output) for add in settings.pop("more", ())]
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        audio = sound and output.add_stream(sound, 48_000, layout="mono")
        for pixels, start in zip(frames, starts, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = round(start / 1000 / base), base
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
        for fill in filter(None, fillers):
            fill()
        if audio:
            times = np.arange(48 * (starts[-1] + 40)) / 48_000
            wave = np.float32(np.sin(times * 2 * np.pi * 440) * (abs(times - 0.5) < 0.1) / 2)
            frame = av.AudioFrame.from_ndarray(wave[None], "flt", "mono")
            frame.sample_rate, frame.pts = 48_000, 0
            output.mux(audio.encode(frame) + audio.encode(None))
    return path


def filmed(photo, path, size):
    """The middle of a photograph, from a camera that shifts in pixels and turns in degrees."""
    frames, centre = [], (np.array(size) - 1) / 2
    for x, y, degrees in path:
        matrix = cv2.getRotationMatrix2D(centre, degrees, 1)
        matrix[:, 2] += np.array(photo.shape[1::-1]) / 2 - centre + (x, y)
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        frames.append(cv2.warpAffine(photo, matrix, size, None, flags, cv2.BORDER_REFLECT))
    return frames


def with_subject(frames, photo, path):
    """An ellipse of the photograph on each frame, at (x, y, radius, degrees), and where it is."""
    side, shown, truths = len(photo), [], []
    oval = cv2.ellipse(
        np.zeros((side, side), "f4"), ((side / 2,) * 2, (side, side * 0.8), 0), 1, -1
    )
    for frame, (x, y, radius, degrees) in zip(frames, path, strict=True):
        matrix = cv2.getRotationMatrix2D((side / 2,) * 2, -degrees, 2 * radius / side)
        matrix[:, 2] += x - 0.5 - side / 2, y - 0.5 - side / 2
        smooth = cv2.GaussianBlur(photo, (0, 0), max(side / radius / 5, 0.1))
        subject, alpha = (cv2.warpAffine(it, matrix, frame.shape[1::-1]) for it in (smooth, oval))
        shown.append(np.uint8(frame + (subject - np.float32(frame)) * alpha[..., None]))
        truths.append(alpha > 0.5)
    return shown, truths


def overlap_of(found, true):
    return (found & true).sum() / (found | true).sum()


def shake_in(frames):
    """How much the corners' motion changes from frame to frame, and its mean, in pixels."""
    greys = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in frames]
    corners = np.array([(x, y, 1) for x in (0, greys[0].shape[1]) for y in (0, len(greys[0]))])
    moves = []
    for before, after in pairwise(greys):
        matrix = np.eye(2, 3, dtype=np.float32)
        matrix[:, 2] = cv2.phaseCorrelate(np.float32(before), np.float32(after))[0]
        matrix = cv2.findTransformECC(before, after, matrix, cv2.MOTION_EUCLIDEAN)[1]
        moves.append((corners @ matrix.T - corners[:, :2]) @ (1, 1j))
    changes = np.abs(np.diff(moves, axis=0)) if moves[1:] else 0
    return np.sqrt(np.mean(np.square(changes))), abs(np.mean(moves))


def box(kind, content):
    return (len(content) + 8).to_bytes(4) + kind + content


def add_box(path, extra):
    """To the description of the H.264 track in an MP4 whose index lies at its end."""
    data = bytearray(path.read_bytes())
    at = data.rindex(b"moov")
    for kind in b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1":
        start = (at := data.index(kind, at)) - 4
        size = int.from_bytes(data[start:at])
        data[start:at] = (size + len(extra)).to_bytes(4)
    data[start + size : start + size] = extra
    path.write_bytes(data)
    return path


def is_open(path):
    return any(
        path.samefile(each.path) for each in psutil.Process().open_files() if path.name in each.path
    )


def decoded(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def numbers_in(path):
    return [number_in(frame.to_ndarray(format="rgb24")) for frame in decoded(path)]


def starts_in(path):
    return [round(frame.time * 1000) for frame in decoded(path)]


def beep_in(path):
    """When the sound first is loud, in seconds, and its codec."""
    with av.open(str(path)) as container:
        resampler = av.AudioResampler("flt", "mono", 48_000)
        for frame in container.decode(audio=0):
            for each in resampler.resample(frame):
                if len(loud := np.flatnonzero(abs(each.to_ndarray()[0]) > 0.2)):
                    codec = container.streams.audio[0].codec_context.codec.canonical_name
                    return each.time + loud[0] / 48_000, codec
    return None


def grey_video(path, bits, levels, transfer=1):
    """Lossless, with a frame for each array of luma."""
    format, dtype = ("yuv420p", np.uint8) if bits == 8 else ("yuv420p10le", np.uint16)
    with av.open(str(path), "w") as output:
        stream = output.add_stream("ffv1", 25, width=16, height=16, pix_fmt=format)
        stream.codec_context.color_trc = transfer
        for luma in levels:
            frame = av.VideoFrame(16, 16, format)
            for plane, level in zip(frame.planes, (luma, *[2 ** (bits - 1)] * 2), strict=True):
                np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width] = level
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path
