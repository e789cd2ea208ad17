"""Profiles of lenses, against Lensfun's own corrections."""

import sys

import numpy as np
import pytest

import culens
from culens import Image
from culens.edit.step import parse_step
from culens.engine.cpu import CpuEngine
from culens.filters.algorithms import lensfun
from culens.filters.algorithms.lensfun import lens_of
from culens.model.errors import FilterError, UsageError
from culens.model.image import Metadata
from culens.model.lens import Distortion, LensProfile, Shot
from culens.model.placement import Warp
from tests.filters.references.maths import decode, encode
from tests.support.canvas import steps
from tests.support.lenses import BODY, ZOOM, with_lens
from tests.support.rendering import render_still

lensfunpy = pytest.importorskip("lensfunpy")
WIDE_OPEN = Shot("Canon", BODY, ZOOM, 24, 4)
SIZE = 300, 200
INNER = np.s_[4:-4, 4:-4]


def run(engine, values, *texts, shot=WIDE_OPEN, linear=True):
    image = Image(np.array(values, np.float32), linear=linear, _metadata=Metadata(shot=shot))
    return render_still(engine, image, steps(*texts)).pixels


def places_read(engine, *texts, shot=WIDE_OPEN):
    """Across and down for each channel. A cubic keeps a ramp within a twentieth of a pixel."""
    ramps = np.indices(SIZE[::-1])[::-1, ..., None].repeat(3, axis=3)
    return np.stack([run(engine, each, *texts, shot=shot) for each in ramps], axis=-1)


def test_a_large_picture_s_positions_are_interpolated_closely(monkeypatch):
    values = np.random.default_rng(0).random((70, 3001, 3))
    found = run(CpuEngine(), values, "lens_correction:lens=auto")
    monkeypatch.setattr("culens.filters.geometry.lens_correction._SMOOTH_FROM", 10**6)
    assert 0 < np.abs(found - run(CpuEngine(), values, "lens_correction:lens=auto")).max() < 0.01


def modifier(shot, scale=1.0):
    """Of a finer picture, since Lensfun's frame ends at the centres of the outer pixels."""
    database = lensfunpy.Database()
    camera = database.find_cameras(shot.maker, shot.camera)[0]
    lens = database.find_lenses(camera, None, shot.lens or None)[0]
    made = lensfunpy.Modifier(lens, camera.crop_factor, 5 * SIZE[0], 5 * SIZE[1])
    made.initialize(shot.focal_length, shot.aperture, scale=scale, pixel_format=np.float32)
    return made


def lensfun_reads(shot, scale=1.0):
    return (modifier(shot, scale).apply_subpixel_geometry_distortion()[2::5, 2::5] - 2) / 5


@pytest.mark.parametrize(
    "shot",
    [
        WIDE_OPEN,
        Shot("Canon", BODY, ZOOM, 90, 8),
        Shot("Canon", "Canon EOS 7D", ZOOM, 24, 4),
        Shot("Canon", "Canon PowerShot G2", "", 7, 2),
    ],
)
def test_each_colour_is_read_where_lensfun_reads_it(engine, shot):
    found = places_read(engine, "lens_correction:lens=auto,vignetting=0", shot=shot)
    unbent = np.interp(found[100, 200:290, 1, 0], lensfun_reads(shot)[100, :, 1, 0], range(300))
    zoom = np.sum(np.arange(200, 290) - 149.5) / np.sum(unbent - 149.5)
    # The ramp's error counts three times: in each place, and twice through the zoom.
    assert np.abs(lensfun_reads(shot, zoom) - found)[INNER].max() < 0.15
    margins = [found[..., 0].min(), found[..., 1].min(), *(SIZE - found.max(axis=(0, 1, 2)) - 1)]
    assert -0.2 < min(margins) < 0.1  # it shows all that has no border
    assert min(np.diff(found[..., 0], axis=1).min(), np.diff(found[..., 1], axis=0).min()) > 0.5


@pytest.mark.parametrize("linear", [True, False])
def test_vignetting_is_removed_in_linear_light(engine, linear):
    gains = np.ones((1000, 1500, 3), np.float32)
    modifier(WIDE_OPEN).apply_color_modification(gains)
    gains = gains[2::5, 2::5]
    assert gains.max() > 3
    values = np.dstack([0.4 / gains if linear else encode(0.4 / gains), np.full(SIZE[::-1], 0.5)])
    even = run(engine, values, "lens_correction:lens=auto", linear=linear)
    assert (even if linear else decode(even))[INNER][..., :3] == pytest.approx(0.4, rel=0.02)
    assert even[..., 3] == pytest.approx(0.5, abs=1e-5)


def test_a_highlight_gets_no_black_ring(engine):
    light = np.full((*SIZE[::-1], 3), 0.05)
    light[20:60, 30:90] = 4
    assert run(engine, light, "lens_correction:lens=auto,vignetting=0").min() > 0.04


def test_a_profile_stays_on_the_frame_below_geometry_steps(engine):
    """Whatever is moved first, a straight line of the scene comes out straight."""
    lens = "lens_correction:lens=auto,vignetting=0"
    found = places_read(engine, "crop:x=100,y=0,width=190,height=90", "rotate:degrees=90", lens)
    straight = lensfun_reads(WIDE_OPEN)[:, :, 1]
    line = found[4:-4, -6, 1]
    x = np.interp(line[:, 0], straight[8, :, 0], np.arange(SIZE[0]))
    bow = line[:, 1] - np.interp(x, np.arange(SIZE[0]), straight[8, :, 1])
    assert np.ptp(line[:, 1]) > 2 > 0.3 > np.ptp(bow)


def test_a_files_own_profile_is_applied_as_it_is_written(engine):
    terms, tilt, centre = (0.9, 0, 0.03, 0, -0.02, 0, 0.01), 0.004 - 0.003j, 0.02 + 0.01j
    own = Distortion(terms, (tilt.real, tilt.imag))
    shot = Shot(profile=LensProfile("Its own", (own,) * 3, (centre.real, centre.imag)))
    found = places_read(engine, "lens_correction:lens=auto", shot=shot)[:, :, 1] @ (1, 1j)
    rows, columns = np.indices(SIZE[::-1])
    middle, unit = 149.5 + 99.5j, abs(150 + 100j)
    q = (columns + 1j * rows - middle) / unit - centre
    drawn = (
        q * np.polyval(terms[::-1], abs(q))
        + tilt * abs(q) ** 2
        + 2 * q * (q * tilt.conjugate()).real
    )
    assert abs(found - ((drawn + centre) * unit + middle)).max() < 0.08


def test_a_warp_is_undone():
    warp = Warp(
        (0.01, 0, -1, 0, 0.01, -0.5, 0, 0, 1), (0.02, -0.1, 0.03), tangential=(0.01, -0.004)
    )
    points = np.indices((100, 200))[::-1].astype(float)
    assert np.abs(warp.forth(*warp.back(*points)) - points).max() < 1e-3


@pytest.mark.parametrize(
    ("shot", "name"),
    [
        (WIDE_OPEN, "Canon EF 24-105mm f/4L IS USM"),
        (WIDE_OPEN._replace(lens="EF24-105mm f/4L IS II USM"), "Canon EF 24-105mm f/4L IS II USM"),
        (WIDE_OPEN._replace(focal_length=300), ""),
        (WIDE_OPEN._replace(lens="50mm", focal_length=50), ""),
        (WIDE_OPEN._replace(lens="24-70mm f/2.8"), ""),
        (WIDE_OPEN._replace(lens=""), ""),
        (WIDE_OPEN._replace(camera="Box"), ""),
    ],
)
def test_a_lens_is_found_and_never_guessed(shot, name):
    assert lens_of(shot) == name


def test_a_jpeg_is_corrected_from_its_tags_only_when_asked_and_only_once(tmp_path):
    image = culens.read(with_lens(tmp_path / "a.jpg", np.full((40, 60, 3), 100, np.uint8)))
    assert np.array_equal(culens.apply(image, "lens_correction", engine="cpu"), image)
    once = culens.apply(image, "lens_correction:lens=auto", engine="cpu")
    assert once.pixels[0, 0, 0] > 150 > 101 > once.pixels[20, 30, 0]
    assert np.array_equal(culens.apply(once, "lens_correction:lens=auto", engine="cpu"), once)


def test_without_the_database_a_step_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "lensfunpy", None)
    for cached in lensfun._database, lensfun._cameras, lens_of:
        cached.cache_clear()
    with pytest.raises(FilterError, match=r"pip install .culens\[raw\]"):
        run(CpuEngine(), np.zeros((8, 8)), "lens_correction:lens=auto")


def test_a_lens_that_cannot_be_applied_is_named(engine):
    with pytest.raises(UsageError, match=r"knows no lens 'Canon 24-105 f/4L'; did you mean Canon"):
        parse_step("lens_correction:lens=Canon 24-105 f/4L")
    step, grey = f"lens_correction:lens=canon {ZOOM}", np.full((20, 30), 0.2)
    with pytest.raises(FilterError, match="is a zoom, and the picture does not say its focal"):
        run(engine, grey, step, shot=None)
    assert run(engine, grey, f"{step},focal_length=24,aperture=4", shot=None).max() > 0.4
