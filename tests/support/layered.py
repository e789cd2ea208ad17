"""An EXR file with layers, in which every channel is flat and has a value of its own."""

import numpy as np
import pytest

NAMES = ["R", "G", "B", "Z", "depth.Z", "flow.u", "flow.v"]
NAMES += [
    f"{layer}.{each}" for layer, own in (("diffuse", "RGB"), ("normal", "XYZ")) for each in own
]
VALUES = {name: (number + 1) / 16 for number, name in enumerate(NAMES)}


def save_layered(path, parts=("",)):
    OpenEXR = pytest.importorskip("OpenEXR")

    def part(index, name):
        planes = {key: np.full((4, 6), value + index, np.float32) for key, value in VALUES.items()}
        return OpenEXR.Part({"type": OpenEXR.scanlineimage}, planes, name)

    OpenEXR.File([part(*each) for each in enumerate(parts)]).write(str(path))
    return path
