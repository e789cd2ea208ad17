"""Turns a video frame's planes into RGB pixels that stay on the card."""

from typing import Any

import numpy as np

from culens.engine.cuda.arrays import ResidentPixels
from culens.engine.cuda.device import Device
from culens.engine.cuda.engine import shared_queue
from culens.filters.framework.arguments import Buffer, Record, Surface
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.traits import Traits
from culens.model.colour import SRGB
from culens.model.samples import FLOAT32
from culens.model.yuv import Plane, Yuv

_CONVERT = kernel(__file__, "convert_yuv", block=(32, 8))
_DEINTERLACE = kernel(__file__, "deinterlace", block=(64, 4))


def resident_frame(
    device: Device, frame: Yuv, as_floats: bool = False
) -> tuple[ResidentPixels, bool]:
    """With whether it has super-whites, which only floats keep. The frame may go after this."""
    size = frame.region[2:][:: -1 if frame.orientation > 4 else 1]
    depth = FLOAT32 if as_floats else frame.depth
    traits = Traits(size[0], size[1], 3, len(frame.planes) == 4, depth, SRGB)
    with shared_queue(device) as queue:
        if frame.planes[0].array is None:
            device.synchronize()  # FFmpeg copies NVDEC's output on a stream of its own
        pixels = ResidentPixels(queue, traits, depth)
        queue.arena.start_step()
        flag = convert(queue, frame, pixels.surface)
        return pixels, bool(queue.read(flag.address, 1, np.uint32)[0])


def restored(pixels: ResidentPixels, frame: Yuv) -> ResidentPixels:
    return resident_frame(pixels.device, frame, as_floats=True)[0]


def convert(gpu: Gpu, frame: Yuv, target: Surface) -> Buffer:
    """Returns a flag that is set if the frame has super-whites."""
    element = "unsigned char" if frame.dtype.itemsize == 1 else "unsigned short"

    def record(plane: Plane) -> Record:
        samples = Buffer(f"const {element}", plane.address)
        if plane.array is not None:
            # Into working memory even if the rows are read-only, since no later frame reads them.
            rows = np.ascontiguousarray(plane.array)
            samples, plane = Gpu.table(gpu, element, rows), plane._replace(pitch=rows.shape[1])
        sizes: dict[str, Any] = dict(zip(plane._fields[1:5], plane[1:5], strict=True))
        return Record("VideoPlane", _CONVERT.file, samples=samples, **sizes)

    def progressive(index: int, plane: Plane) -> Record:
        if not (fields := frame.fields):
            return record(plane)
        now, whole = record(plane), gpu.buffer(element, plane.width * plane.height)
        gpu.launch(
            _DEINTERLACE,
            (plane.width, plane.height),
            now=now,
            before=record(fields.before[index]) if fields.before else now,
            after=record(fields.after[index]) if fields.after else now,
            target=whole,
            has_before=bool(fields.before),
            first_row=not fields.is_top_first,
            shift=frame.shift,
            white=frame.white,
        )
        return record(Plane(whole.address, plane.width, plane.width, plane.height))

    luma, blue, red, *alpha = (progressive(*each) for each in enumerate(frame.planes))
    flag, (left, top, columns, rows) = gpu.buffer("unsigned", 1, zeroed=True), frame.region
    gpu.launch(
        _CONVERT,
        target.size,
        target=target,
        luma=luma,
        blue=blue,
        red=red,
        alpha=alpha[0] if alpha else luma,
        per_level=1 / frame.white,
        per_pixel=[1 / each for each in frame.subsampling],
        matrix=frame.matrix,
        light=Buffer("const float", 0) if frame.light is None else gpu.table("float", frame.light),
        orientation=frame.orientation,
        left=left,
        top=top,
        columns=columns,
        rows=rows,
        cell=frame.cell,
        brightest=float(frame.brightest),
        has_superwhites=flag,
    )
    return flag
