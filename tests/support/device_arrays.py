"""A minimal producer and consumer of `__cuda_array_interface__`."""

import numpy as np


class OnCard:
    def __init__(self, device, pixels, view=...):
        pixels = np.ascontiguousarray(pixels)
        with device.current():
            address, stream = device.allocate(pixels.nbytes), device.new_stream()
            device.upload(address, pixels, stream)
            stream.synchronize()
        part = pixels[view]
        self.__cuda_array_interface__ = {
            "shape": part.shape,
            "typestr": part.dtype.str,
            "strides": part.strides,
            "data": (address + part.ctypes.data - pixels.ctypes.data, False),
            "version": 3,
        }


def from_card(device, array):
    interface = array.__cuda_array_interface__
    pixels = np.empty(interface["shape"], interface["typestr"])
    with device.current():
        device.download(pixels, interface["data"][0], device.new_stream())
    return pixels
