"""NVRTC and its cache on disk, when things go wrong."""

import dataclasses
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import culens
from culens.engine.cuda import compiler
from culens.engine.cuda.compiler import Program
from culens.model.errors import CudaError

PROGRAM = Program("template <int N> __global__ void put(int* to) { *to = N; }", "put<1>")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "cache_folder", lambda: tmp_path / "kernels")
    return tmp_path / "kernels"


def test_a_second_start_compiles_nothing_and_another_card_does(cache, monkeypatch):
    first = compiler.cached_cubin(PROGRAM, 75)
    assert compiler.cached_cubin(PROGRAM, 86).code != first.code
    monkeypatch.delattr(compiler, "compile_cubin")
    assert compiler.cached_cubin(PROGRAM, 75) == first


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:99] + b"?" + b[100:]]
)
def test_a_damaged_entry_is_compiled_again(cache, damage):
    good = compiler.cached_cubin(PROGRAM, 75)
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(whole := entry.read_bytes()))
    assert compiler.cached_cubin(PROGRAM, 75) == good
    assert entry.read_bytes() == whole


def test_a_cache_that_cannot_be_written_costs_only_time(cache):
    cache.write_text("a file in the folder's place stops even root")
    assert compiler.cached_cubin(PROGRAM, 75) == compiler.compile_cubin(PROGRAM, 75)


def test_a_quick_build_is_not_kept(cache):
    compiler.cached_cubin(dataclasses.replace(PROGRAM, quick=True), 75)
    assert not cache.exists()


def test_several_writers_share_it(cache):
    with ThreadPoolExecutor(6) as pool:
        cubins = set(pool.map(lambda _: compiler.cached_cubin(PROGRAM, 75), range(12)))
    assert (len(cubins), len(list(cache.iterdir()))) == (1, 1)


def test_a_missing_nvrtc_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    monkeypatch.setattr(compiler, "_nvrtc", compiler._nvrtc.__wrapped__)
    with pytest.raises(CudaError, match=r"NVRTC.* is missing; install .*cuda12"):
        compiler.check_architecture(75)


@pytest.mark.parametrize(("architecture", "remedy"), [(35, "cuda12 extra"), (990, "newer NVRTC")])
def test_a_card_that_nvrtc_does_not_know_names_the_remedy(architecture, remedy):
    with pytest.raises(CudaError, match=f"cannot compile for this card.*{remedy}"):
        compiler.check_architecture(architecture)


def test_a_first_export_compiles_its_steps_side_by_side(emulated_device, monkeypatch):
    loaded, launched = {}, set()

    def load(program):
        loaded[program] = threading.current_thread() is threading.main_thread()
        return lambda *_: launched.add(program)

    monkeypatch.setattr(emulated_device, "load", load)
    culens.apply(np.zeros((9, 9, 3), np.uint8), "invert", "bilateral", "sobel", engine="cuda")
    assert sum(not is_waited_for for is_waited_for in loaded.values()) == 3
    assert launched == loaded.keys()


def test_a_later_start_finds_its_kernels_without_loading_nvrtc(cache, monkeypatch):
    afresh, version = compiler.version_for.__wrapped__, compiler.nvrtc_version()
    assert afresh(75) == version
    monkeypatch.setattr(compiler, "_nvrtc", compiler._nvrtc.__wrapped__)
    monkeypatch.setitem(sys.modules, "cuda.bindings.nvrtc", None)
    monkeypatch.delattr("cuda.bindings.nvrtc")
    assert afresh(75) == version
    with pytest.raises(CudaError, match="is missing"):
        afresh(86)
