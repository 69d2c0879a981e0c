"""Linear algebra: one matrix of all the elements, and batches of small ones.

Vectors are free in sign, so they are compared by magnitude, and unordered values after a sort.
"""

import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from bench import problems
from bench.problems import Problem
from bench.row import Array, Module, Row, Way, ways

Fill = Callable[[Generator, tuple[int, ...]], list[np.ndarray]]
Draw = Callable[[Generator, int], Problem]


def normal(rng: Generator, shape: tuple[int, ...]) -> list[np.ndarray]:
    return [rng.standard_normal(shape, np.float32)]


def regular(rng: Generator, shape: tuple[int, ...]) -> list[np.ndarray]:
    """Well conditioned, so that all libraries agree, with rows in an order that needs pivoting."""
    n = shape[-1]
    x = normal(rng, shape)[0] / (6 * math.sqrt(n)) + np.eye(n, dtype=np.float32)
    return [np.ascontiguousarray(x[..., rng.permutation(n), :])]


def definite(rng: Generator, shape: tuple[int, ...]) -> list[np.ndarray]:
    (x,) = regular(rng, shape)
    return [x @ x.mT]


def symmetric(rng: Generator, shape: tuple[int, ...]) -> list[np.ndarray]:
    (x,) = normal(rng, shape)
    return [x + x.mT]


def system(rng: Generator, shape: tuple[int, ...]) -> list[np.ndarray]:
    return regular(rng, shape) + normal(rng, (*shape[:-1], 1))


def triangular_system(rng: Generator, shape: tuple[int, ...]) -> list[np.ndarray]:
    return [np.tril(definite(rng, shape)[0]), *normal(rng, shape)]


def capped(size: int, most: float, on_gpu: float) -> float:
    """The work grows faster than the elements, so there is a most, higher at a GPU's sizes."""
    return on_gpu if size >= 5e7 else most


def one(fill: Fill, most: float, on_gpu: float, aspect: int = 1) -> Draw:
    def draw(rng: Generator, size: int) -> Problem:
        n = max(
            2,
            round(
                math.sqrt(min(size, capped(size, most, on_gpu) * rng.uniform(0.8, 1.2)) / aspect)
            ),
        )
        return Problem(fill(rng, (aspect * n, n)), fill.__name__.replace("_", " "))

    return draw


def many(fill: Fill, least: int, most: int, on_gpu: float) -> Draw:
    def draw(rng: Generator, size: int) -> Problem:
        n = int(rng.integers(least, most + 1))
        elements = min(size, capped(size, 1e6, on_gpu))
        return Problem(fill(rng, (math.ceil(elements / n**2), n, n)), fill.__name__)

    return draw


def rows_of_floats(rng: Generator, size: int) -> Problem:
    return problems.of_floats(rng, problems.shape_of(rng, size, 2))


def pairs_of_points(rng: Generator, size: int) -> Problem:
    return problems.of_floats(rng, *[(math.ceil(size / 3), 3)] * 2)


def same_magnitudes(actual: np.ndarray, expected: np.ndarray) -> bool:
    """Vectors of close values mix, so a few of their elements may differ."""
    errors = np.abs(np.abs(actual) - np.abs(expected)) / np.abs(expected).max()
    return bool((errors > 2e-3).mean() < 0.01)


def same_eigenpairs(actual: np.ndarray, expected: np.ndarray) -> bool:
    return same_magnitudes(np.sort(np.abs(actual)), np.sort(np.abs(expected)))


def call(name: str) -> Callable[..., Any]:
    def program(xp: Module, *arrays: Array) -> Any:
        result = getattr(xp.linalg, name)(*arrays)
        return tuple(result) if isinstance(result, tuple) else result

    return program


def scipy_solve(package: str) -> list[Way]:
    """NumPy has no triangular solve, so SciPy stands in for it."""
    return ways(lambda _, a, b: importlib.import_module(package).solve_triangular(a, b, lower=True))


def factor(key: str, title: str, draw: Draw, name: str, **options: Any) -> Row:
    if name in ("qr", "svd", "eigh"):
        options["accept"] = same_magnitudes
    return Row(key, title, "linalg", draw, call(name), absolute=1e-4, **options)


TRIANGULAR_PEERS = {
    "numpy": scipy_solve("scipy.linalg"),
    "jax": scipy_solve("jax.scipy.linalg"),
    "cupy": scipy_solve("cupyx.scipy.linalg"),
    "torch": ways(lambda torch, a, b: torch.linalg.solve_triangular(a, b, upper=False)),
}

ROWS = [
    Row(
        "norm",
        "norms of rows",
        "linalg",
        rows_of_floats,
        lambda xp, a: xp.linalg.norm(a, axis=-1),
        relative=1e-5,
    ),
    Row("cross", "cross products", "linalg", pairs_of_points, call("cross"), absolute=1e-6),
    factor("cholesky", "cholesky", one(definite, 6e6, 1.2e7), "cholesky"),
    factor("solve", "solve, one right side", one(system, 6e6, 1.2e7), "solve"),
    factor("inv", "inv", one(regular, 3e6, 6e6), "inv"),
    factor(
        "solve-triangular",
        "solve_triangular, n right sides",
        one(triangular_system, 3e6, 9e6),
        "solve_triangular",
        peers=TRIANGULAR_PEERS,
    ),
    factor("qr", "qr", one(normal, 2e6, 4e6), "qr"),
    factor("qr-tall", "qr, 50 times as tall as wide", one(normal, 2e6, 6e6, 50), "qr"),
    factor("eigh", "eigh", one(symmetric, 1e6, 3e6), "eigh"),
    factor("svd", "svd", one(normal, 6e5, 1.2e6), "svd"),
    factor("pinv", "pinv, 4 times as tall as wide", one(normal, 6e5, 2e6, 4), "pinv"),
    factor("eigvals", "eigvals", one(normal, 2e5, 6e5), "eigvals", accept=same_eigenpairs),
    factor("inv-tiny", "inv, matrices of 2 to 6 rows", many(regular, 2, 6, 1e7), "inv"),
    factor("det-tiny", "det, matrices of 2 to 6 rows", many(regular, 2, 6, 1e7), "det"),
    factor("svd-tiny", "svd, matrices of 2 to 6 rows", many(normal, 2, 6, 1e6), "svd"),
    factor(
        "cholesky-small",
        "cholesky, matrices of 8 to 30 rows",
        many(definite, 8, 30, 2e7),
        "cholesky",
    ),
    factor("eigh-small", "eigh, matrices of 8 to 30 rows", many(symmetric, 8, 30, 3e6), "eigh"),
    factor("solve-batch", "solve, matrices of 40 to 120 rows", many(system, 40, 120, 2e7), "solve"),
    factor("qr-batch", "qr, matrices of 40 to 120 rows", many(normal, 40, 120, 3e6), "qr"),
]
