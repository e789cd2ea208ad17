"""Turns a video frame's planes into RGB pixels that stay on the card, and those into planes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from culens.engine import native
from culens.engine.base import Output, described_as_result
from culens.engine.cuda.arrays import ResidentPixels
from culens.engine.cuda.device import Device
from culens.engine.cuda.engine import CudaEngine, shared_queue, shared_runner
from culens.engine.node import Plan
from culens.engine.sinks import HostArray, Sink
from culens.filters.framework.arguments import Buffer, Record, Surface, constant
from culens.filters.framework.conversion import conversion
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.traits import Traits
from culens.model.colour import SRGB
from culens.model.errors import CudaError, NotEnoughMemoryError
from culens.model.samples import FLOAT32, UINT8, UINT16, Array, DType
from culens.model.yuv import Plane, Sampling, Yuv, from_rgb

_CONVERT = kernel(__file__, "convert_yuv", block=(32, 8))
_DEINTERLACE = kernel(__file__, "deinterlace", block=(64, 4))
_TO_YUV = kernel(__file__, "convert_to_yuv", block=(64, 4))
_ELEMENTS = {UINT8: "unsigned char", UINT16: "unsigned short"}


class FrameEngine(CudaEngine):
    """Leaves results on the card, for `write_planes`. What it cannot goes to the engine given."""

    def __init__(self, engine: CudaEngine) -> None:
        super().__init__(engine.device)
        self._engine = engine

    def evaluate(self, plan: Plan, sink: Sink) -> Output:
        assert isinstance(sink, HostArray)
        image, traits = described_as_result(plan), plan[-1].traits
        if native.is_native(image) and traits.colours == 3 and not traits.data_channel:
            depth = np.dtype(sink.dtype or traits.depth)
            with (
                suppress(CudaError, NotEnoughMemoryError),
                shared_runner(self.device, plan) as runner,
            ):
                pixels: Any = ResidentPixels(runner.queue, traits._replace(depth=depth), depth)
                runner.run(plan, pixels.surface)
                runner.queue.stream.synchronize()
                return Output(plan, image=native.with_pixels(image, pixels))
        return self._engine.evaluate(plan, sink)


def resident_frame(
    device: Device, frame: Yuv, as_floats: bool = False
) -> tuple[ResidentPixels, bool]:
    """With whether it has super-whites, which only floats keep. The frame may go after this."""
    size = frame.region[2:][:: -1 if frame.orientation > 4 else 1]
    depth = FLOAT32 if as_floats else frame.depth
    traits = Traits(size[0], size[1], 3, len(frame.planes) == 4, depth, SRGB)
    with shared_queue(device) as queue:
        if frame.planes[0].array is None:
            device.wait_for_decoder()
        pixels = ResidentPixels(queue, traits, depth)
        queue.arena.start_step()
        flag = convert(queue, frame, pixels.surface)
        return pixels, bool(queue.read(flag.address, 1, np.uint32)[0])


def download_plane(device: Device, plane: Plane, dtype: DType) -> Array:
    """Whole rows of one that NVDEC has decoded."""
    with shared_queue(device) as queue:
        device.wait_for_decoder()
        return queue.read(plane.address, (plane.height, plane.pitch), dtype)


def restored(pixels: ResidentPixels, frame: Yuv) -> ResidentPixels:
    return resident_frame(pixels.device, frame, as_floats=True)[0]


def convert(gpu: Gpu, frame: Yuv, target: Surface) -> Buffer:
    """Returns a flag that is set if the frame has super-whites."""
    element = _ELEMENTS[frame.dtype]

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


def write_planes(pixels: ResidentPixels, sampling: Sampling, planes: Sequence[Array]) -> None:
    """Fills whole rows on the host, as `yuv.planes_of` would. At 4:2:0 that is half the bytes."""
    with shared_queue(pixels.device) as queue:
        queue.arena.start_step()
        buffers = convert_to_yuv(queue, pixels.surface, sampling, planes)
        for plane, buffer in zip(planes, buffers, strict=True):
            pixels.device.download(plane, buffer.address, queue.stream)


def convert_to_yuv(
    gpu: Gpu, source: Surface, sampling: Sampling, planes: Sequence[Array]
) -> list[Buffer]:
    """Returns a buffer of the shape of each plane."""
    buffers = [gpu.buffer(_ELEMENTS[each.dtype], each.size, zeroed=True) for each in planes]
    (across, down), linear = sampling.subsampling, SRGB.linearised()
    width, height = -(-source.width // across), -(-source.height // down)
    gpu.launch(
        _TO_YUV,
        (width, height),
        source=source,
        width=width,
        height=height,
        across=constant(across),
        down=constant(down),
        curve=conversion(linear, sampling.signal or linear),
        matrix=from_rgb(sampling.matrix, sampling.bits),
        white=float(2**sampling.bits - 1),
        luma=buffers[0],
        blue=buffers[1],
        red=buffers[2],
        alpha=buffers[-1],
        has_alpha=constant(len(planes) == 4),
        luma_pitch=planes[0].shape[1],
        chroma_pitch=planes[1].shape[1],
    )
    return buffers
