"""What a plan's nodes know."""

import numpy as np

from culens import Image
from culens.engine.cpu import CpuEngine
from culens.engine.native import traits_of
from culens.engine.plan import plan
from tests.support.canvas import noise, steps
from tests.support.rendering import render_still

IMAGE = noise(90, 70, dtype=np.float32)
TRAITS = traits_of(IMAGE)


def keys(*texts, image=IMAGE):
    return [node.key for node in plan(steps(*texts), TRAITS, image)]


def test_a_key_derives_from_the_operation_and_the_inputs_keys():
    first = keys("sobel", "median", "flip")
    assert keys("sobel", "median", "box_blur:enabled=no", "flip") == first
    same = [a is b for a, b in zip(first, keys("sobel", "median:radius=1", "flip"), strict=True)]
    assert same == [True, True, False, False]
    assert not {*first} & {*keys("sobel", "median", "flip", image=Image(IMAGE.pixels))}


def test_opacity_leaves_its_filter_s_key_alone():
    assert keys("sobel:opacity=0.5")[:-1] == keys("sobel")


def test_a_node_maps_its_pixels_back_to_the_source():
    stack = steps("crop:x=10,y=5,width=60,height=40", "sepia", "rotate:degrees=90", "flip")
    stack += steps("resize:scale=2,method=nearest", "box_blur:radius=0,opacity=0.5")
    last = plan(stack, TRAITS)[-1]
    wanted = render_still(CpuEngine(), IMAGE, steps("sepia")).pixels
    result = render_still(CpuEngine(), IMAGE, stack).pixels
    assert np.allclose(result, last.placement.picks(last.traits.size).of(wanted), atol=1e-6)
