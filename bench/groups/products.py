"""Products of matrices and tensors. The first input is the largest."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
from numpy.random import Generator

from bench.problems import Problem, Shape, floats, shape_of
from bench.row import Array, Module, Row, Way, ways

Draw = Callable[[Generator, int], Problem]


def operands(rng: Generator, *shapes: Shape) -> Problem:
    detail = "with " + " and ".join(str(shape) for shape in shapes[1:])
    return Problem([floats(rng, shape, "normal") for shape in shapes], detail)


def cast(draw: Draw, dtype: Any) -> Draw:
    def converted(rng: Generator, size: int) -> Problem:
        problem = draw(rng, size)
        if dtype == np.complex64:
            problem.inputs = [x + 1j * np.flip(x) for x in problem.inputs]
        return Problem([x.astype(dtype) for x in problem.inputs], problem.detail)

    return converted


def sides(rng: Generator, size: int) -> Shape:
    m, k = shape_of(rng, size, 2)
    return m, k, max(1, round(min(m, k) * rng.uniform(0.4, 1)))


def matrices(rng: Generator, size: int) -> Problem:
    m, k, n = sides(rng, size)
    return operands(rng, (m, k), (k, n))


def matrices_of_one_height(rng: Generator, size: int) -> Problem:
    k, m, n = sides(rng, size)
    return operands(rng, (k, m), (k, n))


def layer(rng: Generator, size: int) -> Problem:
    n, k, m = sides(rng, size)
    return operands(rng, (n, k), (math.ceil(m / 4), k), (n,))


def weights(axis: int, least: int, most: int) -> Draw:
    """A matrix, and a few rows as long as its `axis`."""

    def draw(rng: Generator, size: int) -> Problem:
        shape = shape_of(rng, size, 2)
        return operands(rng, shape, (int(rng.integers(least, most + 1)), shape[axis]))

    return draw


def stacks(least: int, most: int) -> Draw:
    def draw(rng: Generator, size: int) -> Problem:
        side = int(rng.integers(least, most + 1))
        return operands(rng, *[(math.ceil(size / side**2), side, side)] * 2)

    return draw


def points(rng: Generator, size: int) -> Problem:
    return operands(rng, (math.ceil(size / 3), 3), (3, 3))


def heads(rng: Generator, size: int) -> Problem:
    length, width = int(rng.integers(50, 200)), 32 * int(rng.integers(2, 5))
    shape = (math.ceil(size / (length * width * 4)), length, 4, width)
    return operands(rng, shape, shape)


def experts(rng: Generator, size: int) -> Problem:
    n, k = shape_of(rng, math.ceil(size / 16), 2)
    tokens = int(rng.integers(1, 33))
    problem = operands(rng, (16, n, k), (tokens, 1, 1, k))
    problem.inputs.append(rng.integers(0, 16, (tokens, 2), np.int32))
    return problem


def row_pairs(rng: Generator, size: int) -> Problem:
    return operands(rng, *[shape_of(rng, size, 2)] * 2)


def product(_: Module, a: Array, b: Array) -> Array:
    return a @ b


def times_rows(_: Module, w: Array, x: Array) -> Array:
    return x @ w.T


def times_columns(_: Module, w: Array, x: Array) -> Array:
    return x @ w


def linear(_: Module, w: Array, x: Array, bias: Array) -> Array:
    return x @ w.T + bias


def addmm(xp: Module, w: Array, x: Array, bias: Array) -> Array:
    return xp.addmm(bias, x, w.T)


def scores(xp: Module, q: Array, k: Array, **options: Any) -> Array:
    return xp.einsum("bqhd,bkhd->bhqk", q, k, **options)


def gather_mm(xp: Module, w: Array, x: Array, indices: Array) -> Array:
    return xp.gather_mm(x, w.swapaxes(1, 2), rhs_indices=indices)


def take_and_multiply(_: Module, w: Array, x: Array, indices: Array) -> Array:
    return x @ w[indices].swapaxes(-1, -2)


def expert_by_expert(xp: Module, w: Array, x: Array, indices: Array) -> Array:
    shape = (*indices.shape, 1, w.shape[1])
    result = w.new_empty(shape) if hasattr(w, "new_empty") else xp.empty(shape, w.dtype)
    for expert in xp.unique(indices).tolist():
        tokens, slots = xp.where(indices == expert)
        result[tokens, slots, 0] = x[tokens, 0, 0] @ w[expert].T
    return result


def in_torch(program: Callable[..., Any]) -> Callable[..., Any]:
    """On a CPU, PyTorch's own float16 product is many times slower than a detour."""

    def best(torch: Module, *inputs: Array) -> Array:
        if inputs[0].is_cuda:
            return program(torch, *inputs)
        return program(torch, *(x.float() for x in inputs)).to(inputs[0].dtype)

    return best


def sampled(row: Row) -> Row:
    """Checks a product that would take NumPy many seconds on every 29th column of its result."""
    step, full = 29, row.ways_for("numpy")[0].program

    def reference(xp: Module, first: Array, second: Array, *bias: Array) -> Array:
        if first.size < 2e7:
            return full(xp, first, second, *bias)
        if bias:
            return full(xp, first[::step], second, bias[0][::step])
        return full(xp, first, np.ascontiguousarray(second[:, ::step]))

    def accept(actual: np.ndarray, expected: np.ndarray) -> bool:
        columns = actual if actual.shape == expected.shape else actual[:, ::step]
        if (columns.shape, columns.dtype) != (expected.shape, expected.dtype):
            return False
        got, wanted = (x.astype(np.float32) if x.itemsize == 2 else x for x in (columns, expected))
        return bool(np.abs(got - wanted).max() <= row.absolute * np.abs(wanted).max())

    return dataclasses.replace(row, reference=reference, accept=accept)


def row(
    key: str,
    title: str,
    draw: Draw,
    program: Callable[..., Any],
    dtype: Any = np.float32,
    **peers: list[Way],
) -> Row:
    def widened(xp: Module, *inputs: Array) -> Array:
        return program(xp, *(x.astype(xp.float32) for x in inputs)).astype(inputs[0].dtype)

    # These peers' own 16-bit products are many times slower than a detour through float32.
    narrow = np.dtype(dtype).itemsize == 2
    if narrow:
        peers["numpy"] = ways(widened)
        peers["mlx"] = ways(widened) if draw is matrices else ways(program, widened)
    if draw is matrices and dtype == np.float16:
        peers["torch"] = ways(in_torch(program))
    return Row(
        key,
        title,
        "products",
        draw if dtype == np.float32 else cast(draw, dtype),
        program,
        peers,
        absolute=2 * float(ml_dtypes.finfo(dtype).eps) if narrow else 1e-5,
    )


BFLOAT16 = ml_dtypes.bfloat16
FULL_PRODUCTS = [
    row("matmul", "matmul", matrices, product),
    row("matmul-left-t", "a.T @ b", matrices_of_one_height, lambda _, a, b: a.T @ b),
    row("matmul-f64", "matmul, float64", matrices, product, np.float64),
    row("matmul-c64", "matmul, complex64", matrices, product, np.complex64),
    row("matmul-f16", "matmul, float16", matrices, product, np.float16),
    row("matmul-bf16", "matmul, bfloat16", matrices, product, BFLOAT16),
    row(
        "addmm",
        "x @ w.T + bias",
        layer,
        addmm,
        numpy=ways(linear),
        jax=ways(linear),
        cupy=ways(linear),
    ),
]
ROWS = [
    *map(sampled, FULL_PRODUCTS),
    row("matvec", "x @ w.T, one row", weights(1, 1, 1), times_rows),
    row("vecmat", "x @ w, one row", weights(0, 1, 1), times_columns),
    row("matvec-f16", "x @ w.T, one row, float16", weights(1, 1, 1), times_rows, np.float16),
    row("matvec-bf16", "x @ w.T, one row, bfloat16", weights(1, 1, 1), times_rows, BFLOAT16),
    row("vecmat-bf16", "x @ w, one row, bfloat16", weights(0, 1, 1), times_columns, BFLOAT16),
    row("few-rows", "x @ w.T, 2 to 32 rows", weights(1, 2, 32), times_rows),
    row("few-rows-plain", "x @ w, 2 to 32 rows", weights(0, 2, 32), times_columns),
    row(
        "few-rows-bf16", "x @ w.T, 2 to 32 rows, bfloat16", weights(1, 2, 32), times_rows, BFLOAT16
    ),
    row("matmul-tiny", "batches of side 2 to 4", stacks(2, 4), product),
    row("matmul-batched", "batches of side 5 to 48", stacks(5, 48), product),
    row("matmul-points", "(n, 3) @ (3, 3)", points, product),
    row(
        "einsum",
        "einsum, attention scores",
        heads,
        scores,
        numpy=ways(lambda xp, q, k: scores(xp, q, k, optimize=True)),
    ),
    row(
        "gather-mm",
        "gather_mm, 2 of 16 experts",
        experts,
        gather_mm,
        numpy=ways(expert_by_expert, take_and_multiply),
        torch=ways(take_and_multiply, expert_by_expert),
        jax=ways(take_and_multiply),
        cupy=ways(take_and_multiply, expert_by_expert),
    ),
    row(
        "vecdot",
        "vecdot of rows",
        row_pairs,
        lambda xp, a, b: xp.vecdot(a, b),
        torch=ways(lambda xp, a, b: xp.linalg.vecdot(a, b)),
        cupy=ways(lambda _, a, b: (a * b).sum(-1)),
    ),
]
