"""Refining a coarse selection."""

import cv2
import numpy as np
import pytest
from skimage import data

from benchmarks.composites import composite, edge_error, selection_of, shape_of
from culens import Image
from culens.edit.masks import Refine
from culens.engine.cpu import CpuEngine
from culens.engine.cuda.engine import CudaEngine
from culens.engine.masks.matte import Matte
from culens.engine.masks.snap import Snap
from culens.engine.native import traits_of
from culens.engine.node import Load, Node, key_of
from culens.engine.sinks import HostArray
from culens.render.objects import as_bytes
from tests.filters.pictures import picture


def refined(engine, coarse, pixels):
    images = Image(pixels), Image(coarse)
    loads = [Node(Load(each), (), traits_of(each), key_of(each)) for each in images]
    stage = Matte(loads[0].traits.size, pixels.dtype.kind == "f")
    last = Node(stage, tuple(loads[::-1]), stage.traits, key_of((stage, *images)))
    return engine.evaluate([*loads, last], HostArray("uint16")).image.pixels.squeeze() / 65535


def coarsened(alpha):
    """As a model gives it: without holes and strands, shifted, and unsure near the edge."""
    small = cv2.resize(alpha, (256, 256), interpolation=cv2.INTER_AREA)
    blurred = cv2.GaussianBlur(np.roll(small, 1, axis=1), (0, 0), 3)
    return np.rint(255 * blurred).astype(np.uint8)


def assert_half_the_error_of_refine(coarse, pixels, alpha):
    size = alpha.shape[::-1]
    hard = (cv2.resize(coarse, size) > 127).astype(np.float32)[..., None]
    snapped = Snap(size, Refine(), max(size), False).on_cpu([hard, pixels])[..., 0] / 65535
    assert edge_error(refined(CpuEngine(), coarse, pixels), alpha) < edge_error(snapped, alpha) / 2


def before_a_sky(kind):
    alpha = shape_of(kind, (900, 600), seed=21)
    return composite(alpha, data.coffee() // 2, data.rocket()[:120, 150:480] + 60), alpha


@pytest.mark.parametrize("kind", ["hair", "wheel"])
def test_an_object_gets_its_edge_back(kind):
    pixels, alpha = before_a_sky(kind)
    assert_half_the_error_of_refine(coarsened(alpha), pixels, alpha)


def test_the_sky_that_the_model_selects_reaches_between_branches(model):
    pixels, alpha = before_a_sky("trees")
    assert_half_the_error_of_refine(as_bytes(selection_of(pixels, 1 - alpha)), pixels, 1 - alpha)


@pytest.mark.parametrize(
    ("depth", "count", "size"),
    [
        ("uint8", 3, (1571, 37)),
        ("uint8", 3, (2, 1)),
        ("float32", 4, (61, 607)),
        ("uint16", 1, (99, 70)),
    ],
)
def test_both_engines_agree(device, depth, count, size):
    pixels, coarse = picture(depth, count, size), coarsened(shape_of("wheel", (256, 256), seed=1))
    found, wanted = (refined(each, coarse, pixels) for each in (CudaEngine(device), CpuEngine()))
    assert np.abs(found - wanted).max() < 1 / 255


@pytest.mark.parametrize("value", [0, 255])
def test_nothing_and_everything_stay_so(engine, value):
    coarse = np.full((256, 256), value, np.uint8)
    assert (refined(engine, coarse, picture("uint8", 3)) == value / 255).all()
