import numpy as np
import pytest

import culens
from culens.filters.framework.channels import converted
from culens.filters.framework.filter import Filter
from culens.filters.framework.registry import all_filters
from culens.samples import UINT8, from_unit
from tests.files.pictures import noise

STEPS = ["gaussian_blur:sigma=2", "unsharp_mask:amount=3,opacity=0.7", "invert"]


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_bands_give_the_pixels_of_the_whole(monkeypatch, channels, dtype, count):
    pixels = noise(channels, dtype, (700, 301))
    in_bands = culens.apply(pixels, *STEPS[:count], engine="cpu")
    for kind in all_filters():
        monkeypatch.setattr(kind, "cpu_reach", Filter.cpu_reach)
    assert np.array_equal(in_bands, culens.apply(pixels, *STEPS[:count], engine="cpu"))


def test_floats_become_the_same_bytes_either_way():
    ties = np.arange(-4, 520, dtype=np.float32) / 510
    extremes = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38])
    row = np.hstack([extremes, ties, np.nextafter(ties, 2), np.nextafter(ties, -2), extremes])
    values = row.reshape(1, -1, 1)
    assert np.array_equal(converted(values, UINT8), from_unit(values, UINT8))
