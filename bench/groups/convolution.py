"""Convolutions. Each peer gets its operands in the layouts it prefers, made before the timing."""

import functools
import math
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
from numpy.random import Generator

from bench.problems import Problem
from bench.row import Array, Module, Row, Way, ways

# The reference computes as many pixels as read about this many numbers: all, of a small problem.
CHECKED_TERMS = 2**26


def layer(x: np.ndarray, w: np.ndarray, **options: Any) -> Problem:
    """Channels last; then channels first, PyTorch's weight in both its formats, and JAX's."""
    options = {"stride": 1, "padding": 0, "dilation": 1, "groups": 1, "transposed": False} | options
    torch_last = w.swapaxes(0, -1) if options["transposed"] else w
    jax = np.flip(w, tuple(range(1, w.ndim - 1))) if options["transposed"] else w
    others = [np.moveaxis(x, -1, 1), np.moveaxis(torch_last, -1, 1), torch_last]
    inputs = [x, w, *map(np.ascontiguousarray, [*others, np.moveaxis(jax, 0, -1)])]
    return Problem(inputs, f"weight {w.shape}", options)


def draw_layer(
    rng: Generator,
    size: int,
    rank: int,
    channels: list[int],
    taps: list[int],
    filters: list[int] | None = None,  # By default, as many as channels.
    group: int | None = None,  # The channels of a group.
    dtype: Any = np.float32,
    **options: Any,
) -> Problem:
    width, side = int(rng.choice(channels)), int(rng.choice(taps))
    pixels = max(1, size // width)
    batch = int(rng.integers(1, 9)) if pixels > 2_000 else 1
    extents = [max(2, round((pixels / batch) ** (1 / rank)))] * rank
    count = int(rng.choice(filters or [width]))
    x = rng.standard_normal((batch, *extents, width), np.float32)
    w = rng.standard_normal((count, *[side] * rank, group or width), np.float32)
    padding = (side - 1) // 2 * options.get("dilation", 1)
    groups = width // (group or width)
    return layer(x.astype(dtype), w.astype(dtype), padding=padding, groups=groups, **options)


def draw_gradient(rng: Generator, size: int) -> Problem:
    """A 3x3 layer's weight gradient: the batch is the channels, and the cotangent the kernel."""
    channels, batch = (int(n) for n in rng.choice([16, 32, 48, 64], 2))
    side = max(2, round(math.sqrt(size / channels / batch)))
    x, w = rng.standard_normal((2, channels, side, side, batch), np.float32)
    return layer(x, w, padding=1)


def by_name(mx: Module, x: Array, w: Array, *_: Array, transposed: bool, **options: int) -> Array:
    return getattr(mx, f"conv{'_transpose' * transposed}{x.ndim - 2}d")(x, w, **options)


def torch_first(torch: Module, *inputs: Array, **options: Any) -> Array:
    return by_name(torch, inputs[2], inputs[3], **options).movedim(1, -1)


def torch_last(torch: Module, *inputs: Array, **options: Any) -> Array:
    x, w = inputs[0].movedim(-1, 1), inputs[4].movedim(-1, 1)
    if x.ndim > 3:
        return by_name(torch, x, w, **options).movedim(1, -1)
    # The channels-last format needs two spatial axes.
    for name, neutral in (("stride", 1), ("padding", 0), ("dilation", 1)):
        options[name] = (neutral, options[name])
    return by_name(torch, x[:, :, None], w[:, :, None], **options)[:, :, 0].movedim(1, -1)


def general_form(
    w: Array, stride: int, padding: int, dilation: int, transposed: bool
) -> tuple[int, int, int]:
    """The stride, the padding and the input's dilation, for a kernel that is flipped already."""
    if transposed:
        return 1, (w.shape[1] - 1) * dilation - padding, stride
    return stride, padding, 1


def with_jax(_: Module, *inputs: Array, groups: int, **options: Any) -> Array:
    from jax import lax

    rank = inputs[0].ndim - 2
    stride, padding, spread = general_form(inputs[1], **options)
    axes = "DHW"[-rank:]
    return lax.conv_general_dilated(
        inputs[0],
        inputs[5],
        [stride] * rank,
        [(padding, padding)] * rank,
        [spread] * rank,
        [options["dilation"]] * rank,
        (f"N{axes}C", f"{axes}IO", f"N{axes}C"),
        groups,
    )


def chosen(pixels: int, count: int) -> np.ndarray:
    """All the pixels, or the first, the last and a sample of the rest."""
    if count == pixels:
        return np.arange(pixels)
    return np.sort(np.r_[0, pixels - 1, np.random.default_rng(0).integers(0, pixels, count - 2)])


def affordable(pixels: int, terms: int) -> np.ndarray:
    return chosen(pixels, min(pixels, max(16, CHECKED_TERMS // terms)))


def by_definition(_: Module, *inputs: np.ndarray, groups: int, **options: Any) -> np.ndarray:
    """A row of filters for each chosen pixel."""
    x, w = inputs[0], inputs[5].astype(np.float32)
    stride, padding, spread = general_form(inputs[1], **options)
    sizes, taps = np.array(x.shape[1:-1]), np.array(w.shape[:-2])
    room = (sizes - 1) * spread + 2 * padding - (taps - 1) * options["dilation"]
    shape = (len(x), *(room // stride + 1))
    pixels = affordable(math.prod(shape), taps.prod() * x.shape[-1])
    weights = np.ascontiguousarray(w.reshape(taps.prod() * w.shape[-2], groups, -1).swapaxes(0, 1))
    rows = []
    for some in np.array_split(pixels, min(len(pixels), 64)):
        sources, *places = np.unravel_index(some[:, None], shape)
        present = np.ones_like(sources, bool)
        for place, size, count in zip(places, sizes, taps, strict=True):
            at = place * stride + np.arange(count) * options["dilation"] - padding
            inside = (at >= 0) & (at % spread == 0) & (at // spread < size)
            sources = (sources[:, :, None] * size + at[:, None] // spread).reshape(len(some), -1)
            present = (present[:, :, None] & inside[:, None]).reshape(len(some), -1)
        patches = (
            x.reshape(-1, x.shape[-1]).take(sources, 0, mode="clip").astype(np.float32, copy=False)
        )
        patches[~present] = 0
        patches = np.moveaxis(patches.reshape(*sources.shape, groups, -1), 2, 0)
        sums = patches.reshape(groups, len(some), -1) @ weights
        rows.append(sums.swapaxes(0, 1).reshape(len(some), -1))
    return np.concatenate(rows).astype(x.dtype)


def agrees(actual: np.ndarray, expected: np.ndarray, error: float = 1e-4) -> bool:
    """Whether the chosen pixels are within this share of the largest value."""
    if actual.dtype != expected.dtype:
        return False
    rows = actual.reshape(-1, expected.shape[-1])
    got, wanted = (
        rows[chosen(len(rows), len(expected))].astype(np.float32),
        expected.astype(np.float32),
    )
    return bool(np.abs(got - wanted).max() <= error * np.abs(wanted).max())


def torch_gradient(torch: Module, x: Array, w: Array, *_: Array, padding: int, **__: Any) -> Array:
    """As the gradient that it is, for which PyTorch has kernels of its own."""
    size = (len(w), len(x), 3, 3)
    x, w = x.permute(3, 0, 1, 2), w.permute(3, 0, 1, 2)
    return torch.nn.grad.conv2d_weight(x, size, w, padding=padding).permute(1, 2, 3, 0)


def row(
    key: str, title: str, draw: Callable[..., Problem], error: float = 1e-4, torch: Any = ()
) -> Row:
    peers: dict[str, list[Way]] = {
        "numpy": [],
        "cupy": [],
        "torch": ways(*torch, torch_last, torch_first),
        "jax": ways(with_jax),
    }
    accept = functools.partial(agrees, error=error)
    return Row(key, title, "convolution", draw, by_name, peers, by_definition, accept=accept)


def layers(rank: int, channels: list[int], taps: list[int], **rest: Any) -> Callable[..., Problem]:
    return functools.partial(draw_layer, rank=rank, channels=channels, taps=taps, **rest)


def draw_signal(rng: Generator, size: int) -> Problem:
    taps = min(size, round(2 ** rng.uniform(2, 9)))
    return Problem([rng.standard_normal(n, np.float32) for n in (size, taps)], f"{taps} taps")


def convolve_by_definition(_: Module, a: np.ndarray, v: np.ndarray) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(a, len(v) - 1), len(v))
    return np.asarray(windows[affordable(len(windows), len(v))] @ v[::-1, None].copy())


def torch_convolve(torch: Module, a: Array, v: Array) -> Array:
    return torch.conv1d(a[None, None], v.flip(0)[None, None], padding=len(v) - 1)[0, 0]


WIDE = [64, 96, 128, 192, 256]

ROWS = [
    row("conv-3x3", "conv2d, 3x3", layers(2, WIDE, [3])),
    row("conv-3x3-narrow", "conv2d, 3x3, 16 to 48 channels", layers(2, [16, 24, 32, 48], [3])),
    row("conv-strided", "conv2d, 3x3, stride 2", layers(2, WIDE, [3], filters=WIDE, stride=2)),
    row(
        "conv-bfloat16",
        "conv2d, 3x3, bfloat16",
        layers(2, WIDE, [3], dtype=ml_dtypes.bfloat16),
        error=2e-2,
    ),
    row("conv-1x1", "conv2d, 1x1", layers(2, WIDE, [1], filters=WIDE)),
    row(
        "conv-first",
        "conv2d, 3 channels in, stride 2",
        layers(2, [3], [3, 5, 7], filters=[32, 48, 64], stride=2),
    ),
    row("conv-last", "conv2d, 3 channels out", layers(2, [32, 64, 128], [3], filters=[3])),
    row("conv-grouped", "conv2d, groups of 4", layers(2, WIDE, [3], group=4)),
    row("conv-grouped-wide", "conv2d, groups of 16", layers(2, WIDE, [3], group=16)),
    row("conv-depthwise", "conv2d, depthwise", layers(2, [32, 72, 144, 384], [3, 5, 7], group=1)),
    row("conv-transposed", "conv_transpose2d", layers(2, WIDE, [4], stride=2, transposed=True)),
    # The sums have millions of terms, which some peers add one by one.
    row("conv-gradient", "conv2d, a weight's gradient", draw_gradient, 1e-3, [torch_gradient]),
    row("conv1d", "conv1d, dilated", layers(1, WIDE, [3, 7, 11], dilation=3)),
    row("conv1d-depthwise", "conv1d, depthwise", layers(1, [512, 1536], [4, 7, 31], group=1)),
    row(
        "conv1d-transposed",
        "conv_transpose1d, stride 8",
        layers(1, [128, 256], [16], filters=[32, 64], stride=8, transposed=True),
    ),
    row("conv3d", "conv3d, 3x3x3", layers(3, [16, 32, 64], [3])),
    Row(
        "convolve",
        "convolve, a long signal",
        "convolution",
        draw_signal,
        lambda xp, a, v: xp.convolve(a, v),
        {"torch": ways(torch_convolve)},
        convolve_by_definition,
        accept=agrees,
    ),
]
