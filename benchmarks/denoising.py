"""How much noise `denoise` and its peers remove from photographs, as PSNR in dB."""

import itertools
import statistics
from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np
import skimage.data
from skimage.restoration import denoise_nl_means

import culens
from benchmarks import common
from culens.model.samples import Array

_PHOTOGRAPHS = "astronaut", "chelsea", "coffee", "rocket", "immunohistochemistry"
_NOISES = {"10": 10, "25": 25, "10, in a mosaic": 10}  # σ, in levels
_SHARES = 0.6, 0.8, 1, 1.2, 1.4  # of σ, as a strength


def settings(noisy: Array, sigma: float) -> dict[str, Iterator[Callable[[], Array]]]:
    """`denoise` has one setting. Each peer gets the best of several, for each photograph."""

    def ours(*texts: str) -> Iterator[Callable[[], Array]]:
        return (partial(culens.apply, noisy, text) for text in texts)

    def scikit(function: Callable[..., Array], **values: object) -> Array:
        return np.asarray(
            function(noisy / 255, channel_axis=2, sigma=sigma, **values).clip(0, 1) * 255
        )

    tried = itertools.product(_SHARES, (1, 2, 3), (5, 10))
    return {
        "denoise": ours(f"denoise:strength={sigma}"),
        "denoise, estimating": ours("denoise"),
        "nl_means": ours(
            *(
                f"nl_means:strength={sigma * k},patch_radius={p},search_radius={r}"
                for k, p, r in tried
            )
        ),
        "OpenCV": (
            partial(
                cv2.fastNlMeansDenoisingColored, noisy, None, 255 * sigma * k, 255 * sigma * c, p
            )
            for k, c, p in itertools.product((0.3, 0.45, 0.6), (0.5, 0.8), (3, 7))
        ),
        "scikit-image NL means": (
            partial(scikit, denoise_nl_means, h=sigma * k, patch_size=5, patch_distance=6)
            for k in (0.4, 0.6, 0.8)
        ),
    }


def with_noise(clean: Array, noise: str, random: np.random.Generator) -> Array:
    """Gaussian. In a mosaic it is demosaiced, which makes it coarse."""
    levels = _NOISES[noise]
    if "mosaic" not in noise:
        return cv2.add(clean, random.normal(0, levels, clean.shape), dtype=cv2.CV_8U)
    mosaic = np.rint(32768 + 64 * random.normal(0, levels, clean.shape[:2])).astype(np.uint16)
    spread = (cv2.cvtColor(mosaic, cv2.COLOR_BayerRGGB2RGB) - 32768.0) / 64
    return cv2.add(clean, spread, dtype=cv2.CV_8U)


def main() -> None:
    options, random, rows = common.parser_for(__doc__).parse_args(), np.random.default_rng(0), []
    for noise, name in itertools.product(_NOISES, _PHOTOGRAPHS):
        clean = getattr(skimage.data, name)()
        noisy = with_noise(clean, noise, random)
        row: common.Row = {"photograph": name, "σ": noise}
        for method, calls in settings(noisy, _NOISES[noise] / 255).items():
            row[method] = max(cv2.PSNR(clean.astype(float), call().astype(float)) for call in calls)
        rows.append(row)
    for noise in _NOISES:
        own = [row for row in rows if row["σ"] == noise]
        means = {key: statistics.mean(row[key] for row in own) for key in list(own[0])[2:]}
        rows.append({"photograph": "mean", "σ": noise} | means)
    common.print_table(
        [{key: f"{v:.2f}" if isinstance(v, float) else v for key, v in row.items()} for row in rows]
    )
    common.save(options.output, "denoising", rows)


if __name__ == "__main__":
    main()
