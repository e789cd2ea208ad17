"""Seeded random use. CULENS_RANDOM_RUNS=100 makes a long test of it."""

import os
import threading

import pytest

from culens.filters.registry import built_in_filters
from tests.support.random_use import RandomUse, mixed_folder
from tests.support.window import wait


@pytest.mark.parametrize("seed", range(int(os.environ.get("CULENS_RANDOM_RUNS", 1))))
@pytest.mark.parametrize("engine", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_picture_is_always_a_fresh_render_of_the_stack(start, tmp_path, engine, seed):
    threads = set(threading.enumerate())
    user = start(mixed_folder(tmp_path, 120, 80)[-seed % 6], engine=engine, size=(800, 500))
    use = RandomUse(user, built_in_filters(), seed)
    for _ in range(10):
        use.add()
        use.act(15, switch_every=11 + seed % 9)
        use.check()

    use.add()
    use.switch()
    user.leave()
    ours = ("culens-open", "culens-preload", "culens-thumbnails", "culens-store", "culens-render")
    wait(
        lambda: not any(each.name.startswith(ours) for each in set(threading.enumerate()) - threads)
    )
