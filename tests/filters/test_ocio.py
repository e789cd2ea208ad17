"""The step that converts with OpenColorIO, and its views."""

import numpy as np
import pytest

import culens
from culens.filters.custom.ocio import Lut, views
from culens.model.colour import SRGB
from culens.model.errors import CulensError

ocio = pytest.importorskip("PyOpenColorIO")
LIGHT = np.float32(np.exp2(np.random.default_rng(0).uniform(-6, 2, (12, 20, 3))))
# From the ACEScg specification, S-2014-004.
AP1_TO_AP0 = [
    [0.6954522, 0.1406787, 0.1638691],
    [0.0447946, 0.8596711, 0.0955343],
    [-0.0055259, 0.0040252, 1.0015007],
]


def test_the_step_converts_and_keeps_alpha(engine):
    image, step = np.dstack([LIGHT, LIGHT[..., 0] / 4]), "ocio:source=ACEScg,target=ACES2065-1"
    result = culens.apply(image, step, engine=engine.name)
    assert np.allclose(result[..., :3], LIGHT @ np.transpose(AP1_TO_AP0), atol=1e-5)
    assert np.array_equal(result[..., 3], image[..., 3])
    grey = culens.apply(
        np.float32([[0.18]]), "ocio:source=ACEScg,target=ACEScct", engine=engine.name
    )
    assert grey == pytest.approx(0.4135884, abs=1e-4)


def test_a_view_is_close_to_the_librarys_own(engine):
    config, view = ocio.Config.CreateFromFile("ocio://default"), views()[0]
    processor = config.getProcessor(
        "lin_rec709", config.getDefaultDisplay(), view, ocio.TRANSFORM_DIR_FORWARD
    )
    processor.getDefaultCPUProcessor().applyRGB(wanted := LIGHT.copy())
    result = culens.apply(culens.Image(LIGHT, linear=True), Lut(view=view), engine=engine.name)
    errors = np.abs(SRGB.encode(result.pixels) - wanted) * 255
    assert errors.mean() < 0.15
    assert errors.max() < 4


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("ocio:source=ACEScf", "no colour space 'ACEScf', only .*ACEScg"),
        ("ocio:config=gone.ocio", "gone.ocio"),
    ],
)
def test_what_is_wrong_is_named(step, words):
    with pytest.raises(CulensError, match=words):
        culens.apply(LIGHT, step, engine="cpu")
