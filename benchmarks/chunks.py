"""The memory of Dask workers while they filter pictures many times their limit."""

import threading
import time

import dask.array
import numpy as np
import psutil
from distributed import Client, LocalCluster

import culens
from benchmarks import common

_LIMIT_BYTES = 500 * 10**6
_STEPS = "gaussian_blur:sigma=3", "vignette"


def measure(client: Client, times: int, engine: str) -> common.Row:
    side = round((times * _LIMIT_BYTES / 3) ** 0.5)
    picture = dask.array.random.default_rng(0).integers(
        0, 256, (side, side, 3), dtype=np.uint8, chunks=(1024, 1024, 3)
    )
    total = culens.apply(picture, *_STEPS, engine=engine).max()
    workers = [psutil.Process(pid) for pid in client.run(lambda: psutil.Process().pid).values()]
    readings, is_done = [], threading.Event()

    def watch() -> None:
        while not is_done.wait(0.05):
            readings.append(max(worker.memory_info().rss for worker in workers) / 1e6)

    start = time.perf_counter()
    threading.Thread(target=watch).start()
    try:
        total.compute()
    finally:
        is_done.set()
    spilled = client.run(
        lambda dask_worker: sum(
            v
            for k, v in dask_worker.data.cumulative_metrics.items()
            if k == ("disk-write", "bytes")
        )
    )
    return {
        "picture": f"{side}×{side}, {picture.nbytes / 1e9:.1f} GB",
        "times the limit": times,
        "seconds": time.perf_counter() - start,
        "median MB": float(np.median(readings)),
        "peak MB": max(readings),
        "spilled MB": sum(spilled.values()) / 1e6,
    }


def main() -> None:
    parser = common.parser_for(__doc__)
    parser.add_argument("--engine", default="cpu")
    options = parser.parse_args()
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(memory_limit=_LIMIT_BYTES, **settings) as cluster, Client(cluster) as client:
        rows = [measure(client, times, options.engine) for times in (1, 3, 10)]
    common.print_table(rows)
    common.save(options.output, "chunks", rows)


if __name__ == "__main__":
    main()
