"""Optical flow against motion that is known."""

import cv2
import numpy as np
import pytest
from skimage import data

from culens import Image
from culens.engine import native
from culens.engine.cuda import layout
from culens.engine.cuda.engine import shared_queue
from culens.filters.algorithms import flow
from culens.filters.framework.geometry import Move


def on_cpu(first, second, level=1):
    pyramids = (flow.pyramid_on_cpu(each, level) for each in (first, second))
    return flow.on_cpu(*pyramids).rows(0, len(first))


def on_cuda(device, first, others, level=1):
    with shared_queue(device) as queue:
        queue.arena.start_step()
        traits = native.traits_of(Image(first))
        pictures = [layout.upload(queue, each, traits) for each in (first, *others)]
        pyramids = (
            flow.pyramid_on_cuda(queue, each, level) for each in (pictures[0], pictures[1:])
        )
        found = []
        for field in flow.each_on_cuda(queue, *pyramids):
            Move((0, 0)).on_cuda(queue, field, target := queue.scratch(traits.size, 3))
            found.append(queue.read(target.address, (*first.shape[:2], 4), np.float32)[..., :2])
        for each in pictures:
            queue.release(each)
        return found


def error_of(found, true):
    errors = np.linalg.norm(found - true, axis=2)
    return errors[np.isfinite(errors)].mean()


def by_opencv(first, second):
    greys = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (first, second))
    return cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(*greys, None)


def waved(picture, shift):
    """With the flow from the result to the picture."""
    y, x = np.indices(picture.shape[:2], np.float32)
    true = np.dstack([2 * np.sin(y / 30) + shift, 2 * np.cos(x / 40) - shift / 2])
    at = flow.places(true)
    return cv2.remap(picture, at, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT), true


def test_a_stereo_pair_is_matched_at_least_as_well_as_by_opencv():
    left, right, disparity = data.stereo_motorcycle()
    true = np.dstack([-disparity, np.zeros_like(disparity)])
    assert error_of(on_cpu(left, right), true) < error_of(by_opencv(left, right), true)


@pytest.mark.parametrize("gain", [1, 0.8])
def test_a_known_warp_is_found_whatever_the_exposure(gain):
    first, true = waved(second := data.coffee(), 9)
    second = (second * gain).astype(np.uint8)
    assert error_of(on_cpu(first, second), true) < error_of(by_opencv(first, second), true)


def test_rows_are_those_of_the_whole():
    first, _ = waved(second := data.coffee()[:101, :90], 1)
    field = flow.on_cpu(flow.pyramid_on_cpu(first, 2), flow.pyramid_on_cpu(second, 2))
    rows = np.vstack([field.rows(top, top + 13) for top in range(0, 101, 13)])
    np.testing.assert_array_equal(rows, field.rows(0, 101))


@pytest.mark.parametrize(("shape", "level"), [((75, 131), 1), ((1, 2), 1), ((33, 40), 2)])
def test_the_card_finds_the_same(device, shape, level):
    first = data.coffee()[100:, 200:][: shape[0], : shape[1]].copy()
    others = [waved(first, shift)[0] for shift in (3, -1)]
    for found, other in zip(on_cuda(device, first, others, level), others, strict=True):
        np.testing.assert_allclose(found, on_cpu(first, other, level), atol=0.002)
