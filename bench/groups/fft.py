"""Fourier and Hadamard transforms, and windows."""

import dataclasses
import functools
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.fft
from numpy.random import Generator

from bench.problems import Problem, Shape, shape_of
from bench.row import Array, Module, Row, Way, ways

Draw = Callable[[Generator, int], Problem]
Shaper = Callable[[Generator, int], Shape]

TOLERANCE = 1e-5  # As a share of the largest value.

# References


def threaded(program: Callable[..., Any]) -> Callable[..., Any]:
    """Runs a NumPy program with SciPy's transforms, which share rows out among all cores."""
    module = SimpleNamespace(**{**vars(np), "fft": scipy.fft})

    def reference(_: Module, *inputs: Array) -> Array:
        with scipy.fft.set_workers(-1):
            return program(module, *inputs)

    return reference


# One core takes many seconds over a longer row than this, so only a sample of its terms is checked.
LONGEST_CHECKED = 20_000_000


def sampled(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, count, 128)


def some_terms(x: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """By the definition, with the signal as the rows of a matrix."""
    width = 4096
    matrix = np.pad(x, (0, -len(x) % width)).reshape(-1, width)

    def roots(places: np.ndarray) -> np.ndarray:
        return np.exp(-2j * np.pi / len(x) * (np.outer(places, terms) % len(x)))

    sums = matrix @ roots(np.arange(width)).astype(np.complex64)
    return (sums * roots(width * np.arange(len(matrix)))).sum(0).astype(np.complex64)


def same_terms(actual: np.ndarray, expected: np.ndarray) -> bool:
    if actual.size > expected.size:
        actual = actual[sampled(actual.size)]
    if actual.shape != expected.shape:
        return False
    return bool(np.abs(actual - expected).max() <= TOLERANCE * np.abs(expected).max())


# Lengths


def is_prime(n: int) -> bool:
    return all(n % factor for factor in range(2, math.isqrt(n) + 1))


def smooth(rng: Generator, near: int) -> int:
    """A length within a factor of 2 of `near`, with no prime factor above 7."""
    odd = int(rng.choice([n for n in (3, 5, 7, 9, 15, 21, 25, 45, 75, 125) if n <= max(near, 3)]))
    return odd << max(0, round(math.log2(near / odd)))


def power_of_two(_: Generator, near: int) -> int:
    return 1 << round(math.log2(near))


def prime(_: Generator, near: int) -> int:
    return next(n for n in range(near, 2 * near) if is_prime(n))


def rows(length: Callable[[Generator, int], int], least: int, most: int) -> Shaper:
    def shape(rng: Generator, size: int) -> Shape:
        n = length(rng, min(size, round(least * (most / least) ** rng.random())))
        return (max(1, size // n), n)

    return shape


def one_row(length: Callable[[Generator, int], int]) -> Shaper:
    return lambda rng, size: (length(rng, size),)


def smooth_axes(rank: int) -> Shaper:
    return lambda rng, size: tuple(smooth(rng, n) for n in shape_of(rng, size, rank))


def reals(shaper: Shaper) -> Draw:
    return lambda rng, size: Problem([rng.standard_normal(shaper(rng, size), np.float32)], "normal")


def complexes(shaper: Shaper) -> Draw:
    def draw(rng: Generator, size: int) -> Problem:
        parts = rng.standard_normal((*shaper(rng, size), 2), np.float32)
        return Problem([parts.view(np.complex64)[..., 0]], "normal")

    return draw


def half_spectra(rng: Generator, size: int) -> Problem:
    signal = reals(rows(smooth, 200, 4000))(rng, size).inputs[0]
    return Problem([scipy.fft.rfft(signal, workers=-1)], "normal")


def row(key: str, title: str, draw: Draw, program: Callable[..., Any], **peers: list[Way]) -> Row:
    reference = threaded(peers["numpy"][0].program if "numpy" in peers else program)
    return Row(key, title, "fft", draw, program, peers, reference, absolute=TOLERANCE)


def long_row(key: str, title: str, draw: Draw, program: Callable[..., Any]) -> Row:
    def reference(xp: Module, x: Array) -> Array:
        if len(x) <= LONGEST_CHECKED:
            return program(xp, x)
        return some_terms(x, sampled(len(x) if np.iscomplexobj(x) else len(x) // 2 + 1))

    whole = row(key, title, draw, program)
    return dataclasses.replace(whole, reference=reference, accept=same_terms)


def fft(xp: Module, a: Array) -> Array:
    return xp.fft.fft(a)


def rfft(xp: Module, a: Array) -> Array:
    return xp.fft.rfft(a)


# Short-time transforms


def recording(rng: Generator, size: int) -> Problem:
    size = min(size, 20_000_000)  # Its frames hold four times as many elements.
    n_fft = min(int(rng.choice([400, 512, 1024, 2048])), max(4, size // 8 * 4))
    window = np.hanning(n_fft + 1)[:-1].astype(np.float32)
    return Problem([rng.standard_normal(size, np.float32), window], f"frames of {n_fft}")


def numpy_stft(xp: Module, x: Array, window: Array) -> Array:
    n = len(window)
    shape, strides = (len(x) // (n // 4) + 1, n), (n // 4 * x.itemsize, x.itemsize)
    frames = xp.lib.stride_tricks.as_strided(xp.pad(x, n // 2, "reflect"), shape, strides)
    return xp.fft.rfft(frames * window).T


def jax_stft(xp: Module, x: Array, window: Array) -> Array:
    n = len(window)
    starts = xp.arange(0, len(x) + 1, n // 4)
    return xp.fft.rfft(xp.pad(x, n // 2, "reflect")[starts[:, None] + xp.arange(n)] * window).T


def torch_stft(torch: Module, x: Array, window: Array) -> Array:
    return torch.stft(x, len(window), window=window, return_complex=True)


def spectrogram(rng: Generator, size: int) -> Problem:
    problem = recording(rng, size // 2)
    spectra = threaded(numpy_stft)(np, *problem.inputs)
    return Problem([np.ascontiguousarray(spectra), problem.inputs[1]], problem.detail)


def composed_istft(xp: Module, spectra: Array, window: Array) -> Array:
    n = len(window)

    def overlap_add(frames: Array) -> Array:
        pieces = frames.reshape(len(frames), 4, -1)
        total: Array = sum(xp.pad(pieces[:, i], ((i, 3 - i), (0, 0))) for i in range(4))
        return total.ravel()[n // 2 : -n // 2]

    frames = xp.fft.irfft(spectra.T) * window
    return overlap_add(frames) / overlap_add(xp.broadcast_to(window * window, frames.shape))


# Only MLX has a Hadamard transform. The others multiply by the two factors of its matrix.


def sylvester(n: int) -> np.ndarray:
    matrix = np.ones((1, 1), np.float32)
    while len(matrix) < n:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return matrix


def hadamard_rows(rng: Generator, size: int) -> Problem:
    x = reals(rows(power_of_two, 64, 8192))(rng, size).inputs[0]
    n = x.shape[1]
    height = 1 << (n.bit_length() - 1) // 2
    return Problem([x, sylvester(height) / math.sqrt(n), sylvester(n // height)], "normal")


def two_products(_: Module, x: Array, left: Array, right: Array) -> Array:
    return (left @ (x.reshape(-1, len(right)) @ right).reshape(len(x), len(left), -1)).reshape(
        x.shape
    )


@functools.cache
def hanning_kernel(cupy: Module) -> Callable[..., Any]:
    formula = "y = 0.5f - 0.5f * cospif(i * step)"
    return cupy.ElementwiseKernel("float32 step", "float32 y", formula, "hanning")


def cupy_hanning(cupy: Module, a: Array) -> Array:
    return hanning_kernel(cupy)(2 / (len(a) - 1), size=len(a))


ROWS = [
    row("fft-short", "fft, rows of 8 to 128", complexes(rows(smooth, 8, 128)), fft),
    row("fft-rows", "fft, rows of 2^8 to 2^13", complexes(rows(power_of_two, 256, 8192)), fft),
    row("fft-prime-rows", "fft, rows of a prime length", complexes(rows(prime, 50, 5000)), fft),
    long_row("fft-long", "fft, one row of 2^k", complexes(one_row(power_of_two)), fft),
    long_row("fft-prime", "fft, one row of a prime length", complexes(one_row(prime)), fft),
    row(
        "fft-columns",
        "fft along axis 0",
        complexes(smooth_axes(2)),
        lambda xp, a: xp.fft.fft(a, None, 0),
    ),
    row("fft2", "fft2", complexes(smooth_axes(2)), lambda xp, a: xp.fft.fft2(a)),
    row("rfft-rows", "rfft, rows of 200 to 4,000", reals(rows(smooth, 200, 4000)), rfft),
    long_row("rfft-long", "rfft, one row", reals(one_row(smooth)), rfft),
    row("irfft-rows", "irfft, rows of 200 to 4,000", half_spectra, lambda xp, a: xp.fft.irfft(a)),
    row("rfftn", "rfftn, 3-d", reals(smooth_axes(3)), lambda xp, a: xp.fft.rfftn(a)),
    row("fftshift", "fftshift, 2-d", complexes(smooth_axes(2)), lambda xp, a: xp.fft.fftshift(a)),
    row(
        "stft",
        "stft",
        recording,
        lambda mx, x, window: mx.fft.stft(x, len(window), window=window),
        numpy=ways(numpy_stft),
        torch=ways(torch_stft),
        jax=ways(jax_stft),
        cupy=ways(numpy_stft),
    ),
    row(
        "istft",
        "istft",
        spectrogram,
        lambda mx, spectra, window: mx.fft.istft(spectra, window=window),
        numpy=ways(composed_istft),
        torch=ways(lambda torch, spectra, window: torch.istft(spectra, len(window), window=window)),
        jax=ways(composed_istft),
        cupy=ways(composed_istft),
    ),
    row(
        "hadamard",
        "hadamard_transform, rows of 64 to 8,192",
        hadamard_rows,
        lambda mx, x, _left, _right: mx.hadamard_transform(x),
        **{peer: ways(two_products) for peer in ("numpy", "torch", "jax", "cupy")},
    ),
    row(
        "hanning",
        "hanning",
        reals(lambda _, size: (size,)),
        lambda xp, a: xp.hanning(len(a)),
        numpy=ways(lambda xp, a: xp.hanning(len(a)).astype(xp.float32)),
        torch=ways(lambda torch, a: torch.hann_window(len(a), periodic=False, device=a.device)),
        cupy=ways(cupy_hanning),
        jax=[],  # With no input, it is computed when it is compiled.
    ),
]
