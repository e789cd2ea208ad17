"""Makes a whole picture of an interlaced frame's first field, by FFmpeg's bwdif."""

import contextlib
from fractions import Fraction
from typing import Any, NamedTuple

import av
import av.filter

Frame = Any  # PyAV's
_LEAST_SIDE = 16  # bwdif refuses a plane of fewer than 4 rows


class Stored(NamedTuple):
    """A frame as it is decoded. An interlaced one has its neighbours, where the film has them."""

    frame: Frame
    before: Frame | None = None
    after: Frame | None = None

    @property
    def is_interlaced(self) -> bool:
        frame = self.frame
        return bool(frame.interlaced_frame and min(frame.width, frame.height) >= _LEAST_SIDE)

    def between(self, before: Frame | None, after: Frame | None) -> "Stored":
        """A neighbour of another size or depth counts as none."""
        own = _layout_of(self.frame)
        fitting = (each if each and _layout_of(each) == own else None for each in (before, after))
        return Stored(self.frame, *fitting)


def deinterlaced(stored: Stored) -> Frame:
    """On the host. Each has a graph of its own, so it does not matter which frame came before."""
    if not stored.is_interlaced:
        return stored.frame
    frame, before, after = stored
    # The first frame of a graph is interpolated from its own field alone, as a film's is.
    frames = [before, frame, after or frame] if before else [frame, frame]
    layout = frame.width, frame.height, frame.format.name
    return _filtered(frames, layout, "bwdif", "mode=send_frame")[-1]


def is_top_first(frame: Frame) -> bool:
    """PyAV does not tell, but a filter does. It reads no pixels, so they may lie on the card."""
    test = "eq(interlace_type,TOPFIRST)"
    return bool(_filtered([frame], (_LEAST_SIDE, _LEAST_SIDE, "gray"), "select", test))


def _layout_of(frame: Frame) -> tuple[int, int, str]:
    is_on_card = frame.format.name == "cuda"
    return frame.width, frame.height, (frame.sw_format if is_on_card else frame.format).name


def _filtered(
    frames: list[Frame], layout: tuple[int, int, str], name: str, options: str
) -> list[Frame]:
    graph, (width, height, format) = av.filter.Graph(), layout
    graph.threads = 1  # starting more for each frame takes longer than they save
    source = graph.add_buffer(None, width, height, av.VideoFormat(format), None, Fraction(1))
    graph.link_nodes(source, graph.add(name, options), graph.add("buffersink")).configure()
    results = []
    for frame in frames:
        graph.vpush(frame)
        with contextlib.suppress(BlockingIOError):  # it has dropped the frame, or awaits the next
            results.append(graph.vpull())
    return results
