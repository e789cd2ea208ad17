"""Pictures whose tags name a lens that Lensfun knows."""

import PIL.Image
from PIL.ExifTags import IFD, Base

BODY, ZOOM = "Canon EOS 5D Mark III", "EF24-105mm f/4L IS USM"


def with_lens(path, pixels):
    tags = PIL.Image.Exif()
    tags.update({Base.Make: "Canon", Base.Model: BODY})
    tags.get_ifd(IFD.Exif).update({Base.LensModel: ZOOM, Base.FocalLength: 24.0, Base.FNumber: 4.0})
    PIL.Image.fromarray(pixels).save(path, exif=tags)
    return path
