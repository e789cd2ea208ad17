"""SAM 2.1 tiny (Ravi et al., 2024) for still pictures, as array code for NumPy and CuPy.

Weights have the names of the published file. Channels come last.
"""

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from culens.files.stamps import stamp_of
from culens.learned.layers import Activation, Layers, Tensor
from culens.learned.models import SAM, has_extra
from culens.model.errors import FilterError
from culens.model.samples import FLOAT32, Array

SIDE, MAP_SIDE = 1024, 256  # of the picture that it takes, and of the maps that it gives
OUTSIDE, INSIDE, TOP_LEFT, BOTTOM_RIGHT = range(4)
Prompt = Sequence[tuple[float, float, int]]  # shares of the width and the height, and one of those

_GRID = 64  # the side of the embedding
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_WINDOWS = 8, 8, 4, 4, 14, 0, 14, 0, 14, 0, 14, 7  # of each block; 0 is the whole picture
_HEAD_WIDTH, _DECODER_HEADS = 96, 8
_STAGE_ENDS = 0, 2, 9, 11
_FOR_STILLS = "vision_encoder", "mask_decoder", "prompt_encoder", "no_memory_embedding"
_PREFIXES = "vision_encoder.", "backbone.", "mask_decoder.", "transformer.", "prompt_encoder."
_ALIGNMENT = 64  # floats, for the card's matrix products


class Embedding(NamedTuple):
    """All that depends on the picture alone. Each has a row for each cell of the grid."""

    coarse: Tensor
    middle: Tensor  # 2×2 values a cell
    fine: Tensor  # 2×2 of 2×2


def lack() -> str:
    """Why the model cannot run, with the remedy. Empty if it can."""
    if not has_extra():
        return 'selecting an object needs the extra select: pip install ".[select]"'
    if not SAM.path.is_file():
        return f"selecting an object needs {SAM.path}; culens models --download fetches it"
    return ""


class Sam:
    """Make and use it inside `layers.current()`. Raises FilterError without a usable file."""

    def __init__(self, layers: Layers) -> None:
        if reason := lack():
            raise FilterError(reason)
        self._layers, self._xp = layers, layers.xp
        joined, self._on_host, starts = _weights(SAM.path, stamp_of(SAM.path), layers.staging)
        joined = layers.given(joined)
        self._weights = {
            name: joined[starts[name] : starts[name] + each.size].reshape(each.shape)
            for name, each in self._on_host.items()
        }

    def embed(self, pixels: Array) -> Embedding:
        """Of 8-bit sRGB, stretched to a square of `SIDE`."""
        values, stages = self._patches(pixels), []
        for index, window in enumerate(_WINDOWS):
            values = self._block(f"blocks.{index}", values, window)
            if index in _STAGE_ENDS:
                stages.append(values)

        def lateral(stage: int, last: str = "") -> Tensor:
            def rows(part: Tensor) -> Tensor:
                part = self._linear(f"neck.convs.{3 - stage}", part)
                return self._linear(last, part) if last else part

            return self._layers.mapped(rows, stages[stage], len(stages[stage]) * 256)

        coarse = lateral(2).reshape(32, 2, 32, 2, -1) + lateral(3).reshape(32, 1, 32, 1, -1)
        coarse = coarse.reshape(_GRID**2, -1) + self._weights["no_memory_embedding"].reshape(-1)
        fine = lateral(0, "conv_s0").reshape(_GRID, 2, 2, _GRID, 2, 2, -1)
        fine = fine.transpose(0, 3, 1, 4, 2, 5, 6).reshape(_GRID**2, 4, -1)
        return Embedding(coarse, _windows(lateral(1, "conv_s1"), 2).reshape(_GRID**2, 4, -1), fine)

    def decode(
        self, embedding: Embedding, prompt: Prompt, earlier: Array | None = None
    ) -> tuple[Array, Array]:
        """Four maps of logits, and their scores. The first is for a prompt that leaves no doubt.

        `earlier` is one such map, which the prompt is to correct.
        """
        inputs = [self._tokens(prompt), *([] if earlier is None else [earlier.clip(-32, 32)])]
        maps, scores = self._layers.repeated(
            id(embedding), functools.partial(self._decoded, embedding), *inputs
        )
        return maps, 0.5 + 0.5 * np.tanh(scores[0] / 2)

    def _decoded(
        self, embedding: Embedding, places: Tensor, earlier: Tensor = None
    ) -> tuple[Tensor, Tensor]:
        hint = self._weights["no_mask_embed.weight"] if earlier is None else self._hint(earlier)
        tokens, image, image_places = places, embedding.coarse + hint, self._weights["grid_places"]

        def attended(name: str, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            inputs = zip("qkv", (queries, keys, values), strict=True)
            q, k, v = (self._linear(f"{name}.{key}_proj", each)[None] for key, each in inputs)
            return self._linear(f"{name}.o_proj", self._attention(q, k, v, _DECODER_HEADS)[0])

        def norm(name: str, values: Tensor) -> Tensor:
            return self._norm(name, values, 1e-5)

        for name in "layers.0.", "layers.1.":
            if tokens is places:
                tokens = attended(name + "self_attn", tokens, tokens, tokens)
            else:
                placed = tokens + places
                tokens = tokens + attended(name + "self_attn", placed, placed, tokens)
            tokens, placed = norm(name + "layer_norm1", tokens), image + image_places
            read = attended(name + "cross_attn_token_to_image", tokens + places, placed, image)
            tokens = norm(name + "layer_norm2", tokens + read)
            tokens = norm(name + "layer_norm3", tokens + self._mlp(name + "mlp", tokens, "relu"))
            told = attended(name + "cross_attn_image_to_token", placed, tokens + places, tokens)
            image = norm(name + "layer_norm4", image + told)
        read = attended("final_attn_token_to_image", tokens + places, image + image_places, image)
        tokens = norm("layer_norm_final_attn", tokens + read)

        heads = (
            self._mlp(f"output_hypernetworks_mlps.{at}", tokens[2 + at : 3 + at], "relu")
            for at in range(4)
        )
        kernels = self._xp.concatenate([*heads])
        scores = self._mlp("iou_prediction_head", tokens[1:2], "relu")
        return self._maps(embedding, image, kernels), scores

    def _patches(self, pixels: Array) -> Tensor:
        xp, weights = self._xp, self._weights
        padded = xp.zeros((SIDE + 6, SIDE + 6, 3), FLOAT32)
        padded[3:-3, 3:-3] = (self._layers.given(pixels) - weights["mean"]) / weights["deviation"]
        down, across, _ = padded.strides
        patches = xp.lib.stride_tricks.as_strided(
            padded, (MAP_SIDE, MAP_SIDE, 3, 7, 7), (4 * down, 4 * across, 4, down, across)
        )
        values = self._layers.mapped(
            lambda rows: self._linear("patch_embed.projection", rows.reshape(-1, MAP_SIDE, 147)),
            patches,
            MAP_SIDE * 147,
        )
        values += (weights["cubic"] @ weights["pos_embed"]).reshape(values.shape)
        tiled = values.reshape(32, 8, 32, 8, -1) + weights["pos_embed_window"][:, None]
        return tiled.reshape(values.shape)

    def _block(self, name: str, values: Tensor, window: int) -> Tensor:
        """Attention and a perceptron. The first block of a stage also halves the sides."""
        mapped, side = self._layers.mapped, len(values)
        width = len(self._weights[f"{name}.attn.proj.bias"])
        halves = width != values.shape[-1]
        normed = self._norm(f"{name}.layer_norm1", values)

        def split(inputs: Tensor) -> list[Tensor]:
            joined = self._linear(f"{name}.attn.qkv", inputs)
            return [joined[..., at * width : (at + 1) * width] for at in range(3)]

        def attended(queries: Tensor, *keys_and_values: Tensor) -> Tensor:
            q, k, v = (each.reshape(len(each), -1, width) for each in (queries, *keys_and_values))
            mixed = self._attention(q, k, v, width // _HEAD_WIDTH)
            return self._linear(f"{name}.attn.proj", mixed).reshape(queries.shape)

        def within(windows: Tensor) -> Tensor:
            queries, *others = split(windows)
            return attended(self._pooled(queries) if halves else queries, *others)

        def perceptron(rows: Tensor) -> Tensor:
            return rows + self._mlp(f"{name}.mlp", self._norm(f"{name}.layer_norm2", rows), "gelu")

        if window:
            if extra := -side % window:
                inner = normed
                normed = self._xp.zeros((side + extra, side + extra, inner.shape[-1]), FLOAT32)
                normed[:side, :side] = inner
            change = _unwindowed(mapped(within, _windows(normed, window), window**2 * width * 6))
        else:
            queries, *others = split(normed)
            others = [self._xp.ascontiguousarray(each)[None] for each in others]
            floats = side**3 * width // _HEAD_WIDTH
            change = mapped(lambda rows: attended(rows[None], *others)[0], queries, floats)
        if halves:
            values = self._pooled(self._linear(f"{name}.proj", normed[:side, :side])[None])[0]
        side = len(values)
        return mapped(perceptron, values + change[:side, :side], side * width * 4)

    def _tokens(self, prompt: Prompt) -> Array:
        weights, given = self._on_host, np.array(prompt, FLOAT32)
        points = (
            _places(given[:, :2], weights) + weights["point_embed.weight"][given[:, 2].astype(int)]
        )
        outputs = [
            weights[f"{name}.weight"] for name in ("obj_score_token", "iou_token", "mask_tokens")
        ]
        return np.concatenate([*outputs, points, weights["not_a_point_embed.weight"]])

    def _hint(self, logits: Tensor) -> Tensor:
        values = logits[..., None]
        for at in 1, 2:
            cells = _windows(values, 2).transpose(0, 3, 1, 2)
            values = self._linear(f"mask_embed.conv{at}", cells.reshape(len(cells), -1))
            values = self._norm(f"mask_embed.layer_norm{at}", values)
            values = self._layers.biased(values, self._weights["zero"], "gelu")
            values = values.reshape(MAP_SIDE >> at, MAP_SIDE >> at, -1)
        return self._linear("mask_embed.conv3", values).reshape(_GRID**2, -1)

    def _maps(self, embedding: Embedding, image: Tensor, kernels: Tensor) -> Tensor:
        """Each cell of the grid grows to 2×2 twice. Only the maps are put in the order of rows."""
        biased, weights = self._layers.biased, self._weights
        values = self._linear("upscale_conv1", image).reshape(embedding.middle.shape)
        values = self._norm("upscale_layer_norm", biased(values, embedding.middle, "none"))
        values = self._linear("upscale_conv2", biased(values, weights["zero"], "gelu"))
        values = biased(values, embedding.fine, "gelu").reshape(MAP_SIDE**2, -1)
        maps = self._layers.product(kernels, values.T).reshape(4, _GRID, _GRID, 2, 2, 2, 2)
        return maps.transpose(0, 1, 3, 5, 2, 4, 6).reshape(4, MAP_SIDE, MAP_SIDE)

    def _attention(self, queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
        """Each is shaped (batch, tokens, channels)."""
        q, k, v = (each.reshape(*each.shape[:2], heads, -1) for each in (queries, keys, values))
        scores = self._layers.product(q.transpose(0, 2, 1, 3), k.transpose(0, 2, 3, 1))
        shares = self._layers.softmax(scores, q.shape[-1] ** -0.5)
        mixed = self._layers.product(shares, v.transpose(0, 2, 1, 3))
        return mixed.transpose(0, 2, 1, 3).reshape(queries.shape)

    def _mlp(self, name: str, values: Tensor, activation: Activation) -> Tensor:
        values = self._linear(f"{name}.proj_in", values, activation)
        if f"{name}.layers.0.bias" in self._weights:
            values = self._linear(f"{name}.layers.0", values, activation)
        return self._linear(f"{name}.proj_out", values)

    def _linear(self, name: str, values: Tensor, activation: Activation = "none") -> Tensor:
        rows = values.reshape(-1, values.shape[-1])
        product = self._layers.product(rows, self._weights[f"{name}.weight"].T)
        result = self._layers.biased(product, self._weights[f"{name}.bias"], activation)
        return result.reshape(*values.shape[:-1], -1)

    def _norm(self, name: str, values: Tensor, epsilon: float = 1e-6) -> Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self._layers.norm(values, weight, bias, epsilon)

    def _pooled(self, values: Tensor) -> Tensor:
        """The largest of each 2×2, in (batch, height, width, channels)."""
        rows = self._xp.maximum(values[:, ::2], values[:, 1::2])
        return self._xp.maximum(rows[:, :, ::2], rows[:, :, 1::2])


def _windows(values: Tensor, window: int) -> Tensor:
    count = len(values) // window
    cut = values.reshape(count, window, count, window, -1).transpose(0, 2, 1, 3, 4)
    return cut.reshape(count**2, window, window, -1)


def _unwindowed(windows: Tensor) -> Tensor:
    count, window = math.isqrt(len(windows)), windows.shape[1]
    rows = windows.reshape(count, count, window, window, -1).transpose(0, 2, 1, 3, 4)
    return rows.reshape(count * window, count * window, -1)


def _places(shares: Array, weights: dict[str, Array]) -> Array:
    angles = 2 * math.pi * (2 * shares - 1) @ weights["shared_embedding.positional_embedding"]
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1)


@functools.lru_cache(maxsize=1)
def _weights(
    path: Path, stamp: Hashable, allocate: Callable[[int], Array]
) -> tuple[Array, dict[str, Array], dict[str, int]]:
    """All in one array, which reaches the card in one copy; each by name; and where each starts."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        weights = _prepared(load_file(path))
    except (SafetensorError, OSError, KeyError):
        raise FilterError(f"{path} is damaged; culens models --download replaces it") from None
    sizes = [each.size + -each.size % _ALIGNMENT for each in weights.values()]
    joined, starts = (
        allocate(sum(sizes)),
        dict(zip(weights, np.cumsum([0, *sizes]).tolist(), strict=False)),
    )
    for name, each in weights.items():
        weights[name] = joined[starts[name] : starts[name] + each.size].reshape(each.shape)
        weights[name][...] = each
    return joined, weights, starts


def _prepared(stored: dict[str, Array]) -> dict[str, Array]:
    """With short names, each convolution as a matrix, and all that follows from weights alone."""
    weights = {
        functools.reduce(str.removeprefix, _PREFIXES, name): each
        for name, each in stored.items()
        if name.startswith(_FOR_STILLS)
    }
    for name in "upscale_conv1", "upscale_conv2":
        kernel = weights[f"{name}.weight"].transpose(2, 3, 1, 0)
        weights[f"{name}.weight"] = kernel.reshape(-1, kernel.shape[-1])
        weights[f"{name}.bias"] = np.tile(weights[f"{name}.bias"], 4)
    cubic = cv2.resize(np.eye(7, dtype=FLOAT32), (7, MAP_SIDE), interpolation=cv2.INTER_CUBIC)
    centres = (np.indices((_GRID, _GRID), FLOAT32)[::-1].reshape(2, -1).T + 0.5) / _GRID
    return {
        name: each.reshape(len(each), -1) if each.ndim == 4 else each
        for name, each in weights.items()
    } | {
        "cubic": cubic,
        "pos_embed": (cubic @ weights["pos_embed"][0].transpose(1, 2, 0)).reshape(7, -1),
        "pos_embed_window": weights["pos_embed_window"][0].transpose(1, 2, 0),
        "grid_places": _places(centres, weights),
        "mean": np.multiply(_MEAN, 255),
        "deviation": np.multiply(_DEVIATION, 255),
        "zero": np.zeros(1),
    }
