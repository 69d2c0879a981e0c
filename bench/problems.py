"""Draws each row's shapes, distributions and values from a seeded generator."""

import math
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np
from numpy.random import Generator

Shape = tuple[int, ...]

VOCABULARY = 151_936
SPREADS = ["normal", "uniform", "log-normal"]


@dataclass
class Problem:
    inputs: list[np.ndarray]
    detail: str  # What was drawn, besides the first input's shape.
    options: dict[str, Any] = field(default_factory=dict)  # Keyword arguments of the programs.


def shape_of(rng: Generator, size: int, rank: int) -> Shape:
    """Extents within a factor of about 4 of each other that hold about `size` elements."""
    extents: list[int] = []
    for left in range(rank, 1, -1):
        even = (size / math.prod(extents)) ** (1 / left)
        extents.append(max(2, round(even * 2 ** rng.uniform(-1, 1))))
    return (*extents, max(1, math.ceil(size / math.prod(extents))))


def any_shape(rng: Generator, size: int) -> Shape:
    return shape_of(rng, size, int(rng.integers(1, 5)))


def floats(rng: Generator, shape: Shape, spread: str) -> np.ndarray:
    if spread == "uniform":
        return rng.random(shape, np.float32) * 8 - 4
    values = rng.standard_normal(shape, np.float32)
    if spread == "log-normal":
        return np.exp(values)
    return np.rint(values * 100) + 0 if spread == "many ties" else values


def of_floats(rng: Generator, *shapes: Shape, spreads: list[str] = SPREADS) -> Problem:
    spread = str(rng.choice(spreads))
    return Problem([floats(rng, shape, spread) for shape in shapes], spread)


def pair(rng: Generator, size: int) -> Problem:
    return of_floats(rng, *[any_shape(rng, size)] * 2)


def transposed_pair(rng: Generator, size: int) -> Problem:
    shape = shape_of(rng, size, 2)
    return of_floats(rng, shape, shape[::-1])


def points_and_offset(rng: Generator, size: int) -> Problem:
    return of_floats(rng, (math.ceil(size / 3), 3), (3,))


def permuted_pair(rng: Generator, size: int) -> Problem:
    shape = shape_of(rng, size, 5)
    while (axes := rng.permutation(5).tolist()) == sorted(axes):
        pass
    problem = of_floats(rng, tuple(shape[axis] for axis in axes), shape)
    return Problem(problem.inputs, f"{problem.detail}, axes {tuple(axes)}", {"axes": tuple(axes)})


def in_bfloat16(problem: Problem) -> Problem:
    return Problem([x.astype(ml_dtypes.bfloat16) for x in problem.inputs], problem.detail)


def bfloat16_pair(rng: Generator, size: int) -> Problem:
    return in_bfloat16(pair(rng, size))


def bases_and_exponents(rng: Generator, size: int) -> Problem:
    problem = pair(rng, size)
    bases, exponents = problem.inputs
    return Problem([np.abs(bases) + 0.01, exponents.clip(-6, 6)], problem.detail)


def dividends_and_divisors(rng: Generator, size: int) -> Problem:
    problem = pair(rng, size)
    dividends, divisors = problem.inputs
    return Problem([dividends * 30, divisors + np.copysign(0.5, divisors)], problem.detail)


def integer_pair(rng: Generator, size: int) -> Problem:
    shape, bits = any_shape(rng, size), int(rng.integers(4, 20))
    dividends = rng.integers(-(2**31) + 1, 2**31, shape, np.int32)
    divisors = rng.integers(-(2**bits), 2**bits, shape, np.int32)
    return Problem([dividends, divisors + (divisors == 0)], f"signed, {bits}-bit divisors")


def integers_and_scalar(rng: Generator, size: int) -> Problem:
    divisor = int(10 ** rng.uniform(0.5, 6)) | 1
    dividends = rng.integers(-(2**62), 2**62, any_shape(rng, size))
    return Problem([dividends], f"signed, by {divisor}", {"divisor": divisor})


def mask_and_pair(rng: Generator, size: int) -> Problem:
    values, share = pair(rng, size).inputs, rng.uniform(0.1, 0.9)
    mask = rng.random(values[0].shape, np.float32) < share
    return Problem([mask, *values], f"{share:.0%} true")


def adam_state(rng: Generator, size: int) -> Problem:
    problem = of_floats(rng, *[any_shape(rng, size)] * 4)
    problem.inputs[3] = np.abs(problem.inputs[3]) + 0.1
    return problem


def chain_operands(rng: Generator, size: int) -> Problem:
    return Problem([rng.random(size, np.float32) for _ in range(3)], "uniform")


def updates(rng: Generator, size: int, slots: int) -> Problem:
    inputs = [floats(rng, (size,), "normal"), rng.integers(0, slots, size, np.int32)]
    return Problem(inputs, f"{slots:,} slots", {"slots": slots})


def row_updates(rng: Generator, size: int) -> Problem:
    width = min(size // 2, 32 * int(rng.integers(2, 17)))
    count, exponent = math.ceil(size / width), round(rng.uniform(1.1, 1.5), 2)
    slots = max(2, count // 4)
    indices = rng.permutation(slots)[(rng.zipf(exponent, count) - 1) % slots].astype(np.int32)
    inputs = [floats(rng, (count, width), "normal"), indices]
    return Problem(inputs, f"{slots:,} slots, exponent {exponent}", {"slots": slots})


def keys(rng: Generator, shape: Shape) -> Problem:
    return of_floats(rng, shape, spreads=[*SPREADS, "many ties"])


def rows_of(rng: Generator, size: int, length: int) -> Problem:
    """Below one row's size, the row is cut short."""
    return keys(rng, (max(1, round(size / length)), min(size, length)))
