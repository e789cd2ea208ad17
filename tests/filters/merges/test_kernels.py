import re

import culens
from culens.engine.cuda.compiler import INCLUDE_FOLDER
from culens.engine.cuda.library import library_of
from culens.filters.merges.mode import MODES, find_mode
from tests.filters.test_compiling import assert_compiles
from tests.support.device_arrays import OnCard
from tests.support.merging import as_bytes, scene


def test_every_kernel_of_every_mode_compiles_for_an_old_card_and_a_new_one(emulated_device):
    whole = as_bytes(scene())
    for name in MODES:
        kind = find_mode(name)
        apart = 60 if name == "panorama" else 2
        frames = [OnCard(emulated_device, whole[:160, at * apart :][:, :200]) for at in range(3)]
        choices = [{each.name: value} for each in kind.parameters for value in each.choices]
        for settings in choices or [{}]:
            culens.merge(frames, name, **settings)
    variants = {each.kernel.name: each for each in library_of(emulated_device)._loaded}
    sources = "".join(path.read_text() for path in (INCLUDE_FOLDER / "merges").glob("*.cu"))
    for name in re.findall(r"^KERNEL (\w+)", sources, re.MULTILINE):
        assert_compiles(variants[name])
