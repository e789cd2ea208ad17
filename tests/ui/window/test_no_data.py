"""The window shows a data channel as opaque, and a declared value as missing."""

import numpy as np
import tifffile

from culens.render.probes import Statistics
from tests.support.window import wait


def test_a_survey_with_a_hole_and_a_data_band(start, tmp_path):
    bands = np.full((120, 160, 4), [0.2, 0.6, 0.8, 0], np.float32)
    bands[40:80, 60:100] = -500
    tags = [(42113, "s", 0, "-500")]
    tifffile.imwrite(tmp_path / "a.tif", bands, photometric="rgb", extrasamples=[0], extratags=tags)
    user, tables = start(tmp_path / "a.tif", stack=["gaussian_blur:sigma=6"]), []
    assert (user.pixels()[:, :60] == (51, 153, 204, 255)).all()
    user.screenshot("no_data")

    user.canvas.pipeline.watch(tables.append, Statistics((0, 0), (159, 119)))
    _, count, mean, *_ = wait(lambda: tables and tables[-1]).rows[0]
    assert (count, round(mean, 5)) == (120 * 160 - 40 * 40, 0.2)
