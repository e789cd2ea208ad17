"""OpenEXR. Its parts are frames."""

from collections.abc import Collection
from typing import BinaryIO

import numpy as np
import OpenEXR

from culens.errors import FileError
from culens.files import profiles
from culens.files.channels import has_alpha
from culens.files.decoders.decoded import CUT_OFF, Decoded, check_frame, check_size, unpremultiply


def decode(file: BinaryIO, frame: int) -> Decoded:
    headers = [part.header for part in OpenEXR.File(file, header_only=True).parts]
    check_frame(frame, len(headers))
    for header in headers:  # the library decodes every part
        first, last = np.array(header["dataWindow"], np.int64)
        check_size(*(last - first + 1))
    file.seek(0)
    parts = OpenEXR.File(file, separate_channels=True).parts
    if len(parts) < len(headers):
        raise FileError(CUT_OFF)
    part = parts[frame]
    if "deep" in part.type().name:
        raise FileError("deep EXR is not supported")
    planes = [part.channels[name].pixels for name in _shown_channels(part.channels)]
    pixels = np.stack(planes, axis=2, dtype=np.float32, casting="unsafe")
    chromaticities = part.header.get("chromaticities")
    return Decoded(
        unpremultiply(pixels) if has_alpha(pixels) else pixels,
        "EXR",
        linear=True,
        profile=chromaticities and profiles.rgb_profile(tuple(chromaticities), linear=True),
        chromaticities=chromaticities and tuple(chromaticities),
        frame_count=len(headers),
    )


def _shown_channels(names: Collection[str]) -> list[str]:
    """The main layer's colour and alpha, else the first channel."""
    if "RY" in names:
        raise FileError("EXR stored as luminance and chroma is not supported; save it as RGB")
    layers = {name[: name.rfind(".") + 1] for name in names}
    # Blender calls its main layer Combined.
    for layer in sorted(layers, key=lambda layer: (layer != "", "Combined" not in layer, layer)):
        for colours in ("RGB", "Y"):
            if all(layer + colour in names for colour in colours):
                return [layer + channel for channel in colours + "A" if layer + channel in names]
    return [min(names)]
