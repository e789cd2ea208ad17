"""HDR pictures, with their curves written out from ITU-R BT.2100."""

import struct

import numpy as np

import culens
from tests.files.pictures import png_chunk, with_chunks

TO_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
PQ, HLG = 16, 18
# Grey, orange and blue in sRGB's primaries, from deep shadow to 1000 nits.
LIGHT = np.geomspace(0.004, 1000 / 203, 64)[:, None] * np.repeat(
    [[[1, 1, 1]], [[1, 0.4, 0.1]], [[0.15, 0.3, 1]]], 8, axis=0
)


def signal_of(light, transfer):
    if transfer == PQ:
        power = (light * 0.0203) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    scene = light * 0.26496256
    high = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), high).clip(0, 1)


def save_hdr(path, light=LIGHT, transfer=PQ, nits=1000):
    """A PNG in BT.2020, which declares its peak unless `nits` is 0."""
    culens.write(path, np.rint(signal_of(light @ TO_2020.T, transfer) * 65535).astype(np.uint16))
    peak = [png_chunk(b"cLLI", struct.pack(">II", nits * 10_000, 0))] * bool(nits)
    return with_chunks(path, png_chunk(b"cICP", bytes([9, transfer, 0, 1])), *peak)
