"""culens beside NPP, CuPy, OpenCV on the CPU and a plain copy, at 3840×2160 and 8 bits."""

import statistics
import sys
import time
from pathlib import Path

import cv2

from benchmarks import common
from benchmarks.card import Card, Filtering
from benchmarks.cases import CASES, FIVE_STEPS, Case, with_opencv
from benchmarks.cupy_peer import Cupy
from benchmarks.npp import Npp
from culens.edit.step import parse_step
from culens.engine.cuda.driver import open_device
from culens.model.samples import Array

# Peers cut off instead of rounding, some of them after each of two passes.
_PEER_MEAN_ERROR = 1.5


def open_peers(card: Card, pixels: Array, names: list[str]) -> dict[str, Npp | Cupy]:
    peers: dict[str, Npp | Cupy] = {}
    for name in names:
        try:
            peers[name] = {"NPP": Npp, "CuPy": Cupy}[name](card, pixels)
        except (ImportError, RuntimeError, OSError) as error:
            print(f"{name} is skipped: {error}")
    return peers


def time_copy(card: Card, pixels: Array) -> float:
    from pycuda.driver import memcpy_dtod_async

    sources, targets, stream = card.copies(pixels), card.copies(pixels), card.queue.stream
    return card.time(
        lambda run: memcpy_dtod_async(targets[run], sources[run], pixels.nbytes, stream)
    ).kernels


def time_peer(card: Card, peer: Npp | Cupy, case: Case, wanted: Array) -> float | None:
    """Its quickest form among those that give the right picture."""
    times, expected = [], None
    for work, result in peer.forms(case):
        expected = peer.expected(case, wanted) if expected is None else expected
        try:
            work(0)
        except RuntimeError as error:
            print(f"{case.label}: {error}")
            continue
        if (error := cv2.absdiff(result(), expected).mean()) <= _PEER_MEAN_ERROR:
            times.append(card.time(work).kernels)
        else:
            print(f"{case.label}: a form of {type(peer).__name__} is {error:.1f} levels off")
    return min(times, default=None)


def draw_chart(rows: list[common.Row], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    kinds = ["gaussian_blur", "box_blur", "morphology", "bilateral", "median"]
    figure = Figure((13, 3.4), layout="constrained")
    figure.suptitle(title)
    for axes, kind in zip(figure.subplots(1, len(kinds), sharey=True), kinds, strict=True):
        own = [(case.size, row) for case, row in zip(CASES, rows, strict=True) if case.kind == kind]
        for colour, name in enumerate(("culens", "NPP", "CuPy", "OpenCV")):
            if points := [(size, row[name]) for size, row in own if name in row]:
                axes.loglog(*zip(*points, strict=True), f"C{colour}o-", label=name)
        axes.set(title=kind, xlabel="σ" if kind == "gaussian_blur" else "radius")
        axes.set_xticks([size for size, _ in own], [size for size, _ in own])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("ms")
    figure.axes[0].legend()
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = common.parser_for(__doc__)
    parser.add_argument("--peers", nargs="*", default=["NPP", "CuPy"], choices=["NPP", "CuPy"])
    options = parser.parse_args()
    pixels, device, rows = common.noisy_photograph(options.photo), open_device(), []
    with device.current():
        card = Card(device)
        peers, ours = open_peers(card, pixels, options.peers), Filtering(card, pixels)
        stacks = [tuple(map(parse_step, case.steps)) for case in CASES]
        ours.compile(stacks)
        copy = time_copy(card, pixels)
        for case, stack in zip(CASES, stacks, strict=True):
            start = time.perf_counter()
            wanted = with_opencv(case, pixels)
            on_cpu = (time.perf_counter() - start) * 1000
            (work := ours.work(stack))(0)
            if not case.is_met_by(ours.result(), wanted):
                sys.exit(f"{case.label}: culens's result is outside its tolerance")
            row: common.Row = {"case": case.label, "culens": card.time(work).kernels}
            for name, peer in peers.items():
                if milliseconds := time_peer(card, peer, case, wanted):
                    row[name] = milliseconds
            row["OpenCV"] = on_cpu
            if "NPP" in row:
                row |= {"× NPP": row["NPP"] / row["culens"], "target": case.target}
            rows.append(row)
            print(f"{case.label} took {time.perf_counter() - start:.1f} s", file=sys.stderr)
        five = card.time(ours.work(tuple(map(parse_step, FIVE_STEPS)))).kernels

    title = f"{device.name}, 3840×2160, 8-bit"
    print(f"{title}, in ms. A copy takes {copy:.4f}, and the five steps {five:.3f}.")
    common.print_table(rows)
    if ratios := [row["× NPP"] for row in rows if "NPP" in row]:
        mean = statistics.geometric_mean(ratios)
        print(f"Geometric mean over {len(ratios)} NPP cases: {mean:.2f}×; least {min(ratios):.2f}×")
    common.save(
        options.output, "peers", {"card": device.name, "copy": copy, "five": five, "rows": rows}
    )
    draw_chart(rows, title, options.output / "peers.png")


if __name__ == "__main__":
    main()
