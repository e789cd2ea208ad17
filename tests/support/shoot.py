"""Photographs with the tags that cameras write, and ExifTool's view of them."""

import json
import subprocess

import numpy as np
import PIL.Image
from PIL.ExifTags import GPS, IFD, Base

from tests.support.canvas import noise


def packet(attributes="", elements=""):
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:darktable="http://darktable.sf.net/" xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/"
 {attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>"""


def photograph(path, pixels=None, taken="2026:05:17 09:30:00", rating=None):
    tags = PIL.Image.Exif()
    tags[Base.Model] = "Test camera"
    tags.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = taken
    tags.get_ifd(IFD.GPSInfo).update({GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (48.0, 8.0, 15.0)})
    attributes = 'exif:GPSLatitude="48,8.25N" drone-dji:GpsLongitude="11.57" xmp:Label="Red"'
    xmp = packet(attributes + (f' xmp:Rating="{rating}"' if rating is not None else "")).encode()
    pixels = noise(48, 32).pixels if pixels is None else np.asarray(pixels)
    PIL.Image.fromarray(pixels).save(path, exif=tags, xmp=xmp)
    return path


def exiftool(*paths):
    """Each file's tags, as Group:Name."""
    run = subprocess.run(
        ["exiftool", "-j", "-G1", "-a", "-n", *paths], capture_output=True, check=True
    )
    return json.loads(run.stdout)
