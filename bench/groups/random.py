"""Random numbers. Each library has its own stream, so a row checks the samples' distribution.

A program gets an array with the result's shape, and a seed so that JAX cannot fold the draw away.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bench import problems
from bench.problems import VOCABULARY, Problem
from bench.row import Array, Module, Row, ways

GENERATOR = np.random.default_rng(0)


def same_distribution(actual: np.ndarray, expected: np.ndarray) -> bool:
    """A Kolmogorov-Smirnov test of two samples, which fails by chance once in 10^9 times."""
    if actual.shape != expected.shape:
        return False
    a, b = (np.sort(x.ravel()[:: 1 + x.size // 10**5].astype(float)) for x in (actual, expected))
    points = np.concatenate([a, b])
    gap = np.abs(np.searchsorted(a, points, "right") - np.searchsorted(b, points, "right")).max()
    return bool(gap < math.sqrt(math.log(2e9) * a.size))


def is_shuffle(actual: np.ndarray, expected: np.ndarray) -> bool:
    half = actual.size // 2
    same_values = np.array_equal(np.sort(actual), np.arange(expected.size))
    return same_values and same_distribution(actual[:half], expected[:half])


def with_seed(problem: Problem) -> Problem:
    problem.inputs.append(np.array([7], np.uint32))
    return problem


def blank(rng: np.random.Generator, size: int) -> Problem:
    return with_seed(Problem([np.zeros(problems.any_shape(rng, size), bool)], "shape alone"))


def logits(rng: np.random.Generator, size: int, length: int) -> Problem:
    length = min(length, size)
    return with_seed(problems.of_floats(rng, (size // length, length), spreads=["normal"]))


def sampling(
    key: str,
    title: str,
    ours: Callable[..., Any],
    numpy: Callable[..., Any],
    torch: Callable[..., Any],
    jax: Callable[..., Any],
    cupy: Callable[..., Any],
    draw: Callable[..., Problem] = blank,
    accept: Callable[..., bool] = same_distribution,
) -> Row:
    def with_key(_: Module, a: Array, seed: Array) -> Array:
        from jax import random

        return jax(random, random.key(seed[0]), a)

    peers = {
        "numpy": ways(lambda _, a, seed: numpy(GENERATOR, a)),
        "torch": ways(lambda module, a, seed: torch(module, a)),
        "jax": ways(with_key),
        "cupy": ways(lambda module, a, seed: cupy(module.random, a)),
    }
    return Row(
        key, title, "random", draw, lambda mx, a, seed: ours(mx.random, a), peers, accept=accept
    )


def invert_weights(rng: np.random.Generator, a: Array) -> Array:
    running = np.exp(a - a.max(-1, keepdims=True)).cumsum(-1)
    return (running > rng.random((len(a), 1), np.float32) * running[:, -1:]).argmax(-1)


def categorical(key: str, title: str, length: int) -> Row:
    return sampling(
        key,
        title,
        lambda random, a: random.categorical(a),
        invert_weights,
        lambda torch, a: torch.multinomial(a.softmax(-1), 1)[:, 0],
        lambda random, key, a: random.categorical(key, a),
        lambda random, a: (a + random.gumbel(size=a.shape, dtype=a.dtype)).argmax(-1),
        functools.partial(logits, length=length),
    )


ROWS = [
    sampling(
        "uniform",
        "uniform",
        lambda random, a: random.uniform(shape=a.shape),
        lambda rng, a: rng.random(a.shape, np.float32),
        lambda torch, a: torch.rand(a.shape, device=a.device),
        lambda random, key, a: random.uniform(key, a.shape),
        lambda random, a: random.random(a.shape, np.float32),
    ),
    sampling(
        "normal",
        "normal",
        lambda random, a: random.normal(a.shape),
        lambda rng, a: rng.standard_normal(a.shape, np.float32),
        lambda torch, a: torch.randn(a.shape, device=a.device),
        lambda random, key, a: random.normal(key, a.shape),
        lambda random, a: random.standard_normal(a.shape, np.float32),
    ),
    sampling(
        "randint",
        "randint below 1,000",
        lambda random, a: random.randint(0, 1000, a.shape),
        lambda rng, a: rng.integers(0, 1000, a.shape, np.int32),
        lambda torch, a: torch.randint(1000, a.shape, dtype=torch.int32, device=a.device),
        lambda random, key, a: random.randint(key, a.shape, 0, 1000),
        lambda random, a: random.randint(0, 1000, a.shape, np.int32),
    ),
    sampling(
        "bernoulli",
        "bernoulli",
        lambda random, a: random.bernoulli(0.9, a.shape),
        lambda rng, a: rng.random(a.shape, np.float32) < 0.9,
        lambda torch, a: torch.empty_like(a).bernoulli_(0.9),
        lambda random, key, a: random.bernoulli(key, 0.9, a.shape),
        lambda random, a: random.random(a.shape, np.float32) < 0.9,
    ),
    sampling(
        "permutation",
        "permutation",
        lambda random, a: random.permutation(a.size),
        lambda rng, a: rng.permutation(a.size),
        lambda torch, a: torch.randperm(a.numel(), dtype=torch.int32, device=a.device),
        lambda random, key, a: random.permutation(key, a.size),
        lambda random, a: random.permutation(a.size),
        accept=is_shuffle,
    ),
    categorical("categorical", "categorical, rows of 151,936", VOCABULARY),
    categorical("categorical-short", "categorical, rows of 100", 100),
]
