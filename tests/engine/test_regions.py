"""A region of a plan gets the bits that it has in the whole result."""

from functools import partial

import numpy as np
import pytest

import culens
from culens import Image, Step
from culens.engine.native import traits_of
from culens.engine.plan import plan
from culens.engine.sinks import HostArray
from culens.engine.tiles import first_untileable, tile_of
from culens.model.image import Metadata
from culens.model.lens import Distortion, LensProfile, Shot
from culens.model.placement import Region
from culens.render.step_inputs import StepInputs
from tests.edit.masks.examples import BLURS
from tests.filters.grid import by_name, typical
from tests.support.canvas import steps

WHOLE = {"auto_levels", "canny", "clahe", "dehaze", "equalize", "local_contrast"}
WHOLE |= {"cutout", "fill", "otsu", "swirl", "temporal_denoise", "tone"}
WHOLE |= {"overlay"}  # without a file, where it lays the picture on itself
# Each of these takes another way than the typical setting, on one engine or both.
FURTHER = {
    "box_blur": ["radius=1", "radius=13"],
    "convolve": ["matrix=" + "; ".join(["1 -2 3 0.3 1 " * 2] * 9)],
    "deconvolve": ["sigma=2.3,iterations=2"],
    "gaussian_blur": ["sigma=4.3", "sigma=9"],
    "guided": ["radius=11,epsilon=1e-5"],
    "kuwahara": ["radius=11"],
    "lens_blur": ["radius=2", "radius=5"],
    "median": ["radius=5"],
    "morphology": ["radius=17"],
    "motion_blur": ["angle=33,length=18.5"],
    "pixelate": ["size=3"],
    "resize": ["scale=1.7,method=bicubic", "width=301,height=33"],
    "rotate": ["degrees=90", "degrees=-131,fit=crop"],
    "unsharp_mask": ["sigma=5"],
}
# The usual ones are slow, or read all of a small picture.
INSTEAD = {
    "deconvolve": "sigma=1,iterations=2",
    "heal": 'spots=[{"centre": [0.6, 0.05], "radius": 0.01, "from": [0.62, 0.06]}]',
    "resize": "scale=0.31",
    "nl_means": "strength=0.5,patch_radius=2,search_radius=2",
}
# Wider than two blocks of running sums, or than a reach of 300.
WIDE = {
    "bilateral",
    "box_blur",
    "denoise",
    "guided",
    "kuwahara",
    "lens_blur",
    "resize",
    "lens_correction",
    "rotate",
    "motion_blur",
    "convolve",
}
KINDS = [(np.uint8, 3), (np.uint16, 1), (np.float32, 4)]


def picture(width, height, dtype, channels):
    """Floats have black, faint and huge values, whose rounding a running sum would carry along."""
    random = np.random.default_rng(0)
    values = random.random((height, width, channels))
    if dtype != np.float32:
        return (values * np.iinfo(dtype).max).astype(dtype)
    values[..., :3] **= 20
    values[height // 3 :, width // 2 :, 0] = 0
    values[height // 2, width // 9, 0] = 1e9
    return values.astype(dtype)


def assert_same_bits(engine, pixels, stack, **options):
    image = Image(pixels, **options)
    read = partial(StepInputs().read, frame=image, on_card=engine.name == "cuda")
    nodes = plan(stack, traits_of(image), image, read)
    width, height = nodes[-1].traits.size
    inner = Region(width * 4 // 7, height // 2 + 1, width // 9, height // 6)
    corner = Region(width - 9, height - 5, 9, 5)
    rows = [Region(0, 0, width - 1, height - 7)] * (engine.name == "cpu" and width < 400)
    # As floats, where no rounding hides a difference, and in the way that an export takes.
    for dtype in {np.float32, pixels.dtype.type} if engine.name == "cpu" else [np.float32]:
        whole = engine.evaluate(nodes, HostArray(dtype)).image.pixels
        for region in *rows, inner, corner:
            tile = tile_of(nodes, region)
            part = engine.evaluate(tile.plan, HostArray(dtype)).image.pixels
            same = part[tile.kept.slices].tobytes() == whole[region.slices].tobytes()
            assert same, (stack, pixels.dtype, region)
    assert tile.plan[0].traits.size != nodes[0].traits.size


@pytest.mark.parametrize("name", by_name())
def test_each_filter_gives_a_tile_the_bits_of_the_whole(engine, name):
    own = steps(f"{name}:{INSTEAD[name]}")[0] if name in INSTEAD else Step(typical(by_name()[name]))
    if first_untileable(plan((own,), traits_of(Image(picture(99, 99, *KINDS[0]))))):
        assert name in WHOLE
        settings = []
    else:
        assert name not in WHOLE
        settings = [own]
    settings += steps(*(f"{name}:{text}" for text in FURTHER.get(name, ())))
    size = (2203, 75) if name in WIDE else (331, 141)
    for at, step in enumerate(settings):
        # The emulator compiles each type anew, so there they take turns.
        is_emulated = engine.description.startswith("Emulated")
        for kind in [KINDS[(len(name) + at) % 3]] if is_emulated else KINDS:
            assert_same_bits(engine, picture(*size, *kind), (step,))


def test_the_empty_corners_of_turned_bytes_have_one_kind_of_zero(engine):
    assert_same_bits(engine, picture(2203, 75, *KINDS[0]), steps("rotate:degrees=12"))


PARTS = [
    {"kind": "linear", "from": [0.1, 0.1], "to": [0.9, 0.6]},
    {"kind": "radial", "op": "subtract", "centre": [0.5, 0.2], "radii": [0.2, 0.1]},
    {"kind": "brush", "strokes": [{"points": [[0.1, 0.3], [0.9, 0.2]], "radius": 0.03}] * 2},
    {"kind": "range", "op": "intersect", "channel": "lightness", "stops": [0.2, 0.5, 1, 1]},
]


@pytest.mark.parametrize(
    "further", [{}, {"feather": 0.004}, {"feather": 0.011}, {"refine": {"radius": 0.03}}], ids=str
)
def test_masks_blends_and_moves_keep_their_places(engine, further):
    stack = *steps("crop:x=11,y=3"), Step("sobel", mask={"parts": PARTS, **further})
    stack += *steps("flip", "vignette"), Step("box_blur:radius=1", mask="above", blend="screen")
    stack += steps("grain")
    assert_same_bits(engine, picture(701, 301, *KINDS[0]), stack)


@pytest.mark.parametrize("text", BLURS[1:])
def test_a_blur_within_its_mask_gives_a_tile_the_bits_of_the_whole(engine, text):
    pixels = picture(2203, 75, *KINDS[BLURS.index(text) % 3])
    assert_same_bits(engine, pixels, (Step(text, mask={"parts": [*PARTS[:1], PARTS[3]]}),))


def test_files_missing_values_and_conversions_need_nothing_more(engine, tmp_path):
    culens.write(file := tmp_path / "other.png", picture(191, 77, np.uint8, 4))
    pixels = picture(331, 141, np.float32, 3)
    pixels[66:80, 180:200] = np.nan
    stack = steps("median:radius=2", f"overlay:file={file},size=0.5", "unsharp_mask", "sepia")
    stack += (Step("invert", mask={"parts": [{"kind": "file", "file": str(file)}]}),)
    assert_same_bits(engine, pixels, stack, linear=True)


@pytest.mark.parametrize("bends", [True, False])
def test_a_lens_profile_keeps_its_place(engine, bends):
    distortions = (Distortion((0.98, 0, 0.1)), *[Distortion((1, 0, 0.1))] * 2) * bends
    shot = Shot(profile=LensProfile("own", distortions, falloff=(-0.5, 0, 0)))
    stack = steps("crop:x=9", "sobel", "lens_correction:lens=auto")
    pixels = picture(701, 301, np.float32, 3)
    assert_same_bits(engine, pixels, stack, linear=True, _metadata=Metadata(shot=shot))
