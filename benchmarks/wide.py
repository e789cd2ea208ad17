"""Every filter through `culens.apply` on every type, layout and size, beside its fastest peer.

It needs PyTorch, whose profiler gives the time of all that a call runs on the card.
"""

import functools
import itertools
import math
import multiprocessing
import statistics
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np

import culens
from benchmarks import common
from benchmarks.cases import Case
from culens.engine.cuda.arrays import on_card
from culens.engine.cuda.driver import open_device
from culens.filters.registry import built_in_filters, find_filter
from culens.model.samples import Array, from_unit, to_unit

# Pictures, width and height.
_SIZES = {
    "small": (1, 256, 256),
    "odd": (1, 1921, 1081),
    "4K": (1, *common.SIZE),
    "60MP": (1, 9504, 6336),
    "batch": (256, 224, 224),
}
_KINDS = {"grey": 1, "rgb": 3, "rgba": 4}
_CACHE_BYTES = 10**8  # sources take turns until they fill this, so that none stays in the cache
_REPEATS = 5
_PEER_MEAN_ERROR = 0.03  # of white; it lets in another interpolation, and no other filter


class Example(Case):
    """A filter without a peer, with the values that the manual shows."""

    @property
    def steps(self) -> tuple[Any, ...]:
        kind = find_filter(self.kind)
        return (kind(**kind.example),)


class Form(NamedTuple):
    size: str
    dtype: str
    kind: str
    layout: str

    def batch(self, photograph: Array) -> Array:
        """From 8-bit RGB, with noise in the further bits."""
        count, width, height = _SIZES[self.size]
        tall = np.tile(photograph, (-(-count * height // len(photograph)), 3, 1))
        values = to_unit(tall[: count * height, :width, [1] if self.kind == "grey" else slice(3)])
        noise = np.random.default_rng(0).random(values.shape[1:], np.float32) - 0.5
        values = (values + noise / 256).clip(0, 1)
        if self.kind == "rgba":
            values = np.dstack([values, np.ones_like(values[..., :1])])
        batch = from_unit(values, np.dtype(self.dtype)).reshape(count, height, width, -1)
        return np.ascontiguousarray(batch.transpose(0, 3, 1, 2) if self.layout == "chw" else batch)


def compile_for(form: Form, steps: Sequence[tuple[str, ...]]) -> None:
    """On small pictures that need the same kernels."""
    count, width, _ = _SIZES[form.size]
    shape = [min(count, 2), 200, 200 + width % 4]
    shape.insert(1 if form.layout == "chw" else 3, _KINDS[form.kind])
    given = on_card(open_device(), np.zeros(shape, form.dtype))
    for each in steps:
        culens.apply(given, *each, layout=f"n{form.layout}")


def card_times(calls: Sequence[Callable[[], object]]) -> list[float]:
    """The median ms that each keeps the card busy."""
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for call in calls:
            for _ in range(_REPEATS):
                torch.cuda._sleep(1)  # marks the start
                torch.cuda.synchronize()
                call()
                torch.cuda.synchronize()
    events = (e for e in profile.profiler.kineto_results.events() if e.device_type().name == "CUDA")
    times: list[float] = []
    for event in sorted(events, key=lambda event: event.start_ns()):
        if "spin_kernel" in event.name():
            times.append(0)
        elif times:
            times[-1] += event.duration_ns() / 1e6
    return [statistics.median(each) for each in np.reshape(times, (len(calls), _REPEATS)).tolist()]


def rows_of(form: Form, cases: Sequence[Case], photograph: Array) -> Iterator[common.Row]:
    import torch

    from benchmarks.wide_peers import ALIKE, PEERS, Job

    first = torch.from_numpy(form.batch(photograph)).cuda()
    sources = _taking_turns(first)
    blocks = functools.cache(lambda size: _taking_turns(first.new_empty(size, dtype=torch.uint8)))
    is_planar, layout, calls, refusals = form.layout == "chw", f"n{form.layout}", {}, set()

    def pictures(batch: Any) -> Any:
        return batch.permute(0, 2, 3, 1) if is_planar else batch

    def middle(batch: Any) -> Any:
        _, height, width, _ = (batch := pictures(batch)).shape
        top, left = (height - min(height, 96)) // 2, (width - min(width, 96)) // 2
        return batch[0, top : top + 96, left : left + 96, :3].float().clip(0, job.white) / job.white

    for case in cases:
        ours = functools.partial(_apply, case.steps, layout)
        wanted = torch.from_dlpack(ours(first))
        shapes = (tuple(pictures(each).shape) for each in (first, wanted))
        job = Job(case, *shapes, np.dtype(form.dtype), is_planar)
        calls[case, "culens", 0] = lambda ours=ours: ours(next(sources))
        # The copy reads and writes as many bytes as the case must.
        own = blocks((first.nbytes + wanted.nbytes) // 2)
        calls[case, "copy", 0] = lambda own=own: next(own).clone()
        for name, ways in PEERS.items():
            try:
                for index, way in enumerate([*ways(job)]):
                    try:
                        error = (middle(way(first)) - middle(wanted)).abs().mean()
                    except (RuntimeError, TypeError, ValueError, NotImplementedError) as refusal:
                        refusals.add(f"{name} {case.kind}: {str(refusal)[:90]}")
                        continue
                    if error <= _PEER_MEAN_ERROR or case.kind in ALIKE:
                        calls[case, name, index] = lambda way=way: way(next(sources))
                    else:
                        refusals.add(f"{name} {case.label}: off by {error:.2f}")
            except (ImportError, RuntimeError, OSError) as refusal:
                refusals.add(f"{name}: {refusal}")

    def finished(call: Callable[[], object]) -> None:
        call()
        torch.cuda.synchronize()

    best: dict[tuple[Case, str], tuple[float, float]] = {}
    for (key, call), card in zip(calls.items(), card_times([*calls.values()]), strict=True):
        wall = common.wall_milliseconds(functools.partial(finished, call), _REPEATS)
        best[key[:2]] = min(best.get(key[:2], (math.inf,)), (card, wall))
    for case in cases:
        (card, wall), (copy, _) = best[case, "culens"], best[case, "copy"]
        row = {"case": case.label, **form._asdict(), "culens": card, "copy": copy, "wall": wall}
        if peers := [
            (*best[case, name], name) for name in PEERS if best.get((case, name), (0,))[0]
        ]:
            peer, peer_wall, name = min(peers)
            row |= {"peer": name, "its time": peer, "its wall": peer_wall, "×": peer / card}
            row["met"] = peer >= 2 * card or card <= min(peer, 1.5 * copy)
        if (case, "torchvision") in best:
            row["torchvision's wall"] = best[case, "torchvision"][1]
        yield row
    yield {"left out": sorted(refusals), **form._asdict()}


def _taking_turns(tensor: Any) -> Iterator[Any]:
    count = min(_CACHE_BYTES // tensor.nbytes, 15) + 1
    return itertools.cycle([tensor.clone() for _ in range(count)])


def _apply(steps: tuple[str, ...], layout: Any, source: Any) -> Any:
    return culens.apply(source, *steps, layout=layout)


def main() -> None:
    from benchmarks.wide_peers import CASES

    parser = common.parser_for(__doc__)
    choices = _SIZES, ("uint8", "uint16", "float32"), _KINDS, ("hwc", "chw")
    for name, own in zip(Form._fields, choices, strict=True):
        parser.add_argument(f"--{name}", nargs="+", default=[*own], choices=own)
    parser.add_argument("--filters", nargs="+", help="names, or `peers` for those with a peer")
    options = parser.parse_args()
    forms = map(Form._make, itertools.product(*(getattr(options, name) for name in Form._fields)))
    forms = [form for form in forms if (form.kind, form.layout) != ("grey", "chw")]
    known = {case.kind for case in CASES}
    cases = CASES + [Example(kind.name) for kind in built_in_filters() if kind.name not in known]
    if names := options.filters:
        cases = [c for c in cases if c.kind in names or ("peers" in names and c.kind in known)]
    # NVRTC parses one program at a time in each process.
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as compilers:
        parts = [[case.steps for case in cases[start::4]] for start in range(4)]
        [*compilers.map(compile_for, *zip(*itertools.product(forms, parts), strict=True))]

    photograph = common.noisy_photograph(options.photo)
    results = [row for form in forms for row in rows_of(form, cases, photograph)]
    common.save(options.output, "wide", results)
    rows = sorted((row for row in results if "case" in row), key=lambda row: row.get("×", math.inf))
    print(f"{open_device().name}, in ms")
    common.print_table(rows)
    if ratios := [row["×"] for row in rows if "×" in row]:
        met = sum(row.get("met", False) for row in rows)
        print(f"{met} of {len(ratios)} rows with a peer meet the aim")
        print(f"Median {statistics.median(ratios):.2f}×, least {ratios[0]:.2f}×")


if __name__ == "__main__":
    main()
