import itertools

import numpy as np
import pytest

import culens
from culens import Image
from culens.edit.step import Step
from culens.filters import Lut
from culens.model.errors import FileError
from tests.filters.pictures import picture
from tests.support.rendering import render_still

SWAP = "LUT_3D_SIZE 2\n" + "".join(
    f"{b}.0 {r}.0 {g}.0\n" for b, g, r in itertools.product((0, 1), repeat=3)
)


@pytest.fixture
def lut(tmp_path):
    def lut(text, encoding="utf-8"):
        (path := tmp_path / "look, à la=1.cube").write_bytes(text.encode(encoding))
        return Lut(file=path)

    return lut


def run(engine, pixels, filter):
    return render_still(engine, Image(pixels), (Step(filter),)).pixels


def by_barycentres(lattice, colour):
    """Solves for the weights in each of a cell's six tetrahedra, and takes the one that holds."""
    position = colour * (len(lattice) - 1)
    cell = np.minimum(position.astype(int), len(lattice) - 2)
    for order in itertools.permutations(np.eye(3, dtype=int)):
        corners = cell + np.cumsum([(0, 0, 0), *order], axis=0)
        weights = np.linalg.solve(np.vstack([corners.T, np.ones(4)]), [*position, 1])
        if weights.min() > -1e-9:
            return weights @ lattice[tuple(corners.T[::-1])]
    raise AssertionError(colour)


def test_a_3d_table_is_tetrahedral(engine, lut):
    lattice = np.random.default_rng(3).random((5, 5, 5, 3)).round(6)
    rows = "".join("{} {} {}\n".format(*entry) for entry in lattice.reshape(-1, 3))
    pixels = picture("float32", 3, (20, 12))
    result = run(engine, pixels, lut("LUT_3D_SIZE 5\n" + rows))
    wanted = [by_barycentres(lattice, colour) for colour in pixels.reshape(-1, 3).astype(float)]
    assert np.abs(result.reshape(-1, 3) - wanted).max() < 1e-6


def test_a_1d_table_is_linear_over_its_domain_and_comes_before_a_3d_one(engine, lut):
    head = "LUT_1D_SIZE 3\nDOMAIN_MIN 0.2 0 0\nDOMAIN_MAX 0.8 1 2\n"
    rows, pixels = "0 0 1\n0.9 0.1 0.5\n1 1 0\n", picture("float32", 3)
    columns = [(0.2, 0.8, [0, 0.9, 1]), (0, 1, [0, 0.1, 1]), (0, 2, [1, 0.5, 0])]
    wanted = np.dstack(
        [
            np.interp(pixels[..., c], np.linspace(*ends, 3), y)
            for c, (*ends, y) in enumerate(columns)
        ]
    )
    both = head + SWAP.replace("\n", "\n" + rows, 1)
    for text, expected in (head + rows, wanted), (both, wanted[..., [2, 0, 1]]):
        assert np.abs(run(engine, pixels, lut(text)) - expected).max() < 1e-6


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SWAP, "utf-8-sig"),
        (SWAP.replace("\n", "\r\n\r\n"), "ascii"),
        (SWAP.replace("\n", "\r"), "ascii"),
        (SWAP.replace(" ", "\t").lower().rstrip(), "ascii"),
        ('# Créé par moi\nTITLE "Look #1"\n\n' + SWAP.replace("\n", "  # row\n"), "cp1252"),
        (SWAP.replace("\n", "\nLUT_3D_INPUT_RANGE 0.0 1.0\n", 1).replace("1.0", "1e0"), "ascii"),
        ("DOMAIN_MIN 0 0 0\nDOMAIN_MAX 1 1 1\n" + SWAP, "ascii"),
    ],
)
def test_files_as_programs_and_people_write_them(lut, text, encoding):
    result = culens.apply(picture(), lut(text, encoding), engine="cpu")
    assert np.array_equal(result, picture()[..., [2, 0, 1]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SWAP.replace("0.0 1.0 0.0", "0.0 1.0"), "line 3: expected 3"),
        (SWAP.replace(".", ","), "line 2: .*points within them"),
        (SWAP.replace("1.0 1.0 1.0", "nan 1 1"), "line 9: expected 3 finite"),
        (SWAP + "1 1 1", "line 10: the size calls for 8 rows"),
        (SWAP.replace("SIZE 2", "SIZE 3"), "line 9: the file ends after 8 of 27"),
        (SWAP.replace("SIZE 2", "SIZE 2000"), "line 1: .*from 2 to 256"),
        (SWAP.replace("SIZE", "SZE"), "line 1: .*did you mean LUT_3D_SIZE"),
        ("DOMAIN_MIN 1 1 1\nDOMAIN_MAX 0 0 0\n" + SWAP, "line 2: a range must end above"),
        ("", "not a .cube file"),
    ],
)
def test_a_broken_file_is_named_with_its_line(lut, text, words):
    with pytest.raises(FileError, match=f"1.cube: .*{words}"):
        culens.apply(picture(), lut(text), engine="cpu")


def test_a_large_lattice(lut):
    levels = [f"{level / 129:.3f}" for level in range(130)]
    rows = "".join(f"{b} {r} {g}\n" for b, g, r in itertools.product(levels, repeat=3))
    result = culens.apply(picture(), lut(f"LUT_3D_SIZE 130\n{rows}"), engine="cpu")
    assert np.array_equal(result, picture()[..., [2, 0, 1]])
    with pytest.raises(FileError, match="ends after 8 of 16777216 rows"):
        culens.apply(picture(), lut(SWAP.replace("SIZE 2", "SIZE 256")), engine="cpu")
