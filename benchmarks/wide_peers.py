"""Each peer's ways to do a case, on any type and layout. Those that it refuses are left out."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2 import functional as vision

from benchmarks import npp
from benchmarks.cases import CORNERS, SIGMA_COLOR, Case
from culens.model.samples import Array

# From a batch to its result, in the batch's layout.
Way = Callable[[torch.Tensor], Any]

_SIZES = {
    "gaussian_blur": (1, 3, 10),
    "box_blur": (2, 10),
    "morphology": (2, 10),
    "median": (1, 2),
    "bilateral": (3,),
    "convolve": (1, 3),
    "resize": (53, 150),
    "rotate": (7,),
}
# Peers define these a little differently, so their results are not compared.
ALIKE = ("bilateral", "sobel", "laplacian", "posterize", "equalize", "clahe", "otsu", "threshold")
ALIKE += ("canny",)
_OTHERS = "perspective flip crop invert brightness_contrast levels hue_saturation auto_levels"
CASES = [Case(kind, size) for kind, sizes in _SIZES.items() for size in sizes]
CASES += [Case(kind) for kind in (*_OTHERS.split(), *ALIKE[1:])]


class Job(NamedTuple):
    case: Case
    given: tuple[int, ...]  # pictures, height, width and channels
    wanted: tuple[int, ...]
    dtype: np.dtype
    is_planar: bool

    @property
    def white(self) -> float:
        return 1.0 if self.dtype.kind == "f" else np.iinfo(self.dtype).max

    @property
    def matrix(self) -> Array:
        """From the result's positions to the source's."""
        given, wanted = np.array([self.given[2:0:-1], self.wanted[2:0:-1]])
        if self.case.kind == "perspective":
            whole = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
            corners = (np.float32(each * given - 0.5) for each in (whole, np.array(CORNERS)))
            return cv2.getPerspectiveTransform(*corners)
        cosine, sine = (f(math.radians(self.case.size)) for f in (math.cos, math.sin))
        turn = np.array([[cosine, sine], [-sine, cosine]])
        return np.vstack([np.c_[turn, (given - 1) / 2 - turn @ (wanted - 1) / 2], [0, 0, 1]])

    def empty(self, like: torch.Tensor) -> torch.Tensor:
        count, height, width, channels = self.wanted
        planes = count, channels, height, width
        return like.new_empty(planes if self.is_planar else self.wanted)


def of_npp(job: Job) -> Iterator[Way]:
    if job.given[0] > 1 or job.is_planar:
        return
    held: list[torch.Tensor] = []

    def upload(values: Array) -> int:
        held.append(torch.from_numpy(np.ascontiguousarray(values)).cuda())
        return held[-1].data_ptr()

    stream = torch.cuda.current_stream().cuda_stream
    functions = npp.Functions(job.given[1:], job.dtype, stream, upload)
    for passes in (
        *functions.passes(job.case),
        *functions.moves(job.case, job.wanted[1:], job.matrix),
    ):

        def way(source: torch.Tensor, passes: list[npp.Pass] = passes) -> torch.Tensor:
            for one in passes:
                one(source.data_ptr(), (target := job.empty(source)).data_ptr())
                source = target
            return source

        yield way


def of_cvcuda(job: Job) -> Iterator[Way]:
    import cvcuda as cv

    case, (count, height, width, channels) = job.case, job.wanted
    side, edge, cubic = (2 * case.size + 1,) * 2, {"border": cv.Border.REPLICATE}, cv.Interp.CUBIC
    method = cv.Interp.LANCZOS if case.method == "lanczos" else cubic
    inverse = int(cubic) | int(cv.Interp.WARP_INVERSE_MAP)
    outside = {"border_mode": cv.Border.CONSTANT, "border_value": np.zeros(4, np.float32)}
    levels = (
        torch.tensor([[job.white / 2], [job.white]], dtype=torch.float64).repeat(1, count).cuda()
    )
    limits = [cv.as_tensor(each, "N") for each in levels]
    binary, otsu = int(cv.ThresholdType.BINARY), int(cv.ThresholdType.OTSU)
    calls: dict[str, list[tuple[Any, ...]]] = {
        "gaussian_blur": [("gaussian", (6 * case.size + 1,) * 2, (case.size,) * 2, edge)],
        "box_blur": [("averageblur", side, edge)],
        "morphology": [("morphology", cv.MorphologyType.DILATE, side, (-1, -1), edge)],
        "median": [("median_blur", side, {})],
        "bilateral": [("bilateral_filter", side[0], job.white * SIGMA_COLOR, case.size / 2, edge)],
        "laplacian": [("laplacian", 1, edge)],
        "resize": [
            ("hq_resize", {"antialias": True, "interpolation": method}),
            ("resize", method, {}),
        ],
        "rotate": [("warp_affine", np.float32(job.matrix[:2]), inverse, outside)],
        "perspective": [("warp_perspective", np.float32(job.matrix), inverse, outside)],
        "flip": [("flip", 1, {})],
        "crop": [("customcrop", cv.RectI(16, 16, width, height), {})],
        "invert": [("invert", {})],
        "brightness_contrast": [
            ("brightness_contrast", 1.0, 2.0, job.white / 10, job.white / 2, {})
        ],
        "levels": [("gamma_contrast", 0.5, {})],
        "hue_saturation": [("adjust_hue", 0.1, {})],
        "auto_levels": [("autocontrast", {})],
        "posterize": [("posterize", 3, {})],
        "equalize": [("histogrameq", {})],
        # On colour, these would not work on luminance.
        "clahe": [("clahe", 2.0, {})] * (channels == 1),
        "threshold": [("threshold", *limits, binary, {})] * (channels == 1),
        "otsu": [("threshold", *limits, binary | otsu, {})] * (channels == 1),
    }
    layout, stream = "NCHW" if job.is_planar else "NHWC", cv.as_stream(torch.cuda.current_stream())
    for name, *arguments, options in calls.get(case.kind, []):

        def way(source: torch.Tensor, call: Any = (name, arguments, options)) -> torch.Tensor:
            target = job.empty(source)
            tensors = [cv.as_tensor(each, layout) for each in (target, source)]
            getattr(cv, f"{call[0]}_into")(*tensors, *call[1], **call[2], stream=stream)
            return target

        yield way


def of_torchvision(job: Job) -> Iterator[Way]:
    """It has no Lanczos, and turns with bilinear weights, both of which take less work."""
    case, (_, height, width, _) = job.case, job.wanted
    whole = [[0, 0], [width, 0], [width, height], [0, height]]
    corners = [[x * width, y * height] for x, y in CORNERS]
    calls: dict[str, tuple[Any, ...]] = {
        "gaussian_blur": (vision.gaussian_blur, 6 * case.size + 1, float(case.size)),
        "resize": (vision.resize, [height, width], InterpolationMode.BICUBIC),
        "rotate": (vision.rotate, -case.size, InterpolationMode.BILINEAR),
        "perspective": (vision.perspective, corners, whole),
        "flip": (vision.horizontal_flip,),
        "invert": (vision.invert,),
        "levels": (vision.adjust_gamma, 0.5),
        "hue_saturation": (vision.adjust_hue, 0.1),
        "auto_levels": (vision.autocontrast,),
        "posterize": (vision.posterize, 3),
        "equalize": (vision.equalize,),
    }
    with contextlib.suppress(KeyError):
        function, *arguments = calls[case.kind]
        if job.is_planar:
            yield lambda source: function(source, *arguments)
        else:
            yield lambda source: function(source.permute(0, 3, 1, 2), *arguments).permute(
                0, 2, 3, 1
            )


PEERS = {"NPP": of_npp, "CV-CUDA": of_cvcuda, "torchvision": of_torchvision}
