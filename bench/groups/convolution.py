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


def tap_by_tap(_: Module, *inputs: np.ndarray, groups: int, **options: Any) -> np.ndarray:
    x, w = inputs[0], inputs[5].astype(np.float32)
    stride, padding, spread = general_form(inputs[1], **options)
    lengths = (np.array(x.shape[1:-1]) - 1) * spread + 1
    padded = np.zeros((len(x), *(lengths + 2 * padding), x.shape[-1]), np.float32)
    padded[(slice(None), *(slice(padding, padding + n, spread) for n in lengths))] = x
    room = lengths + 2 * padding - (np.array(w.shape[:-2]) - 1) * options["dilation"]
    total: Any = 0
    for tap in np.ndindex(w.shape[:-2]):
        starts = np.array(tap) * options["dilation"]
        seen = padded[(slice(None), *map(slice, starts, starts + room, [stride] * len(tap)))]
        rows = seen.reshape(-1, groups, w.shape[-2]).swapaxes(0, 1)
        total += rows @ w[tap].reshape(w.shape[-2], groups, -1).swapaxes(0, 1)
    return np.asarray(total.swapaxes(0, 1).reshape(*seen.shape[:-1], -1), x.dtype)


def row(key: str, title: str, draw: Callable[..., Problem], error: float = 1e-4) -> Row:
    peers: dict[str, list[Way]] = {
        "numpy": [],
        "torch": ways(torch_last, torch_first),
        "jax": ways(with_jax),
    }
    return Row(
        key, title, "convolution", draw, by_name, peers, tap_by_tap, absolute=error, cpu_only=True
    )


def layers(rank: int, channels: list[int], taps: list[int], **rest: Any) -> Callable[..., Problem]:
    return functools.partial(draw_layer, rank=rank, channels=channels, taps=taps, **rest)


def draw_signal(rng: Generator, size: int) -> Problem:
    taps = min(size, round(2 ** rng.uniform(2, 9)))
    return Problem([rng.standard_normal(n, np.float32) for n in (size, taps)], f"{taps} taps")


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
    row("conv-gradient", "conv2d, a weight's gradient", draw_gradient),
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
        absolute=1e-4,
        cpu_only=True,
    ),
]
