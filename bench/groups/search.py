"""Masks, gathers, lookups and counts.

JAX's `jit` cannot give a result whose size depends on data, so it is told the size. MLX sits out
of what it lacks.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from bench import problems
from bench.problems import Problem
from bench.row import Array, Module, Row, Way, ways


def masked(rng: Generator, size: int, share: float) -> Problem:
    problem = problems.of_floats(rng, problems.any_shape(rng, size))
    mask = rng.random(problem.inputs[0].shape) < share
    mask.flat[0] = True
    return Problem([*problem.inputs, mask], problem.detail, {"count": int(mask.sum())})


def masked_with_values(rng: Generator, size: int, share: float) -> Problem:
    problem = masked(rng, size, share)
    problem.inputs.append(rng.random(problem.options["count"], np.float32))
    return problem


def table_and_indices(rng: Generator, size: int, rows: bool) -> Problem:
    shape = problems.shape_of(rng, size, 2) if rows else (size,)
    problem = problems.of_floats(rng, shape)
    problem.inputs.append(rng.integers(0, shape[0], shape[0], np.int32))
    return problem


def cache_and_block(rng: Generator, size: int) -> Problem:
    heads, length, width = problems.shape_of(rng, size, 3)
    problem = problems.of_floats(rng, (heads, length, width), (heads, 1 + length // 8, width))
    problem.options["start"] = length // 2
    return problem


def values_and_table(rng: Generator, size: int, entries: Callable[[int], int]) -> Problem:
    problem = problems.of_floats(rng, (size,), (entries(size),))
    problem.inputs[1].sort()
    return problem


def occurring(x: np.ndarray) -> np.ndarray:
    seen = np.zeros(x.max() + 1, bool)
    seen[x] = True
    return seen


def integers(rng: Generator, size: int, top: Callable[[int], int]) -> Problem:
    x = rng.integers(0, top(size), size, np.int32)
    seen = occurring(x)
    return Problem([x], "uniform", {"count": int(np.count_nonzero(seen)), "top": seen.size})


def integers_and_tests(rng: Generator, size: int) -> Problem:
    top = int(2 ** rng.uniform(10, 24))
    return Problem([rng.integers(0, top, n, np.int32) for n in (size, 500)], f"below {top:,}")


def whole_numbers(rng: Generator, size: int) -> Problem:
    """None lies near an edge of 100 bins over (-50.5, 49.5), where libraries round apart."""
    return Problem([np.rint(rng.standard_normal(size, np.float32) * 20)], "normal")


def assign(a: Array, index: Any, values: Array) -> Array:
    a[index] = values
    return a


def mask_rows(name: str, share: float) -> list[Row]:
    draw = functools.partial(masked, share=share)

    def picked(xp: Module, mask: Array, count: int) -> Array:
        return xp.nonzero(mask, size=count)

    def clear(xp: Module, a: Array, mask: Array, count: int) -> Array:
        xp.copyto(a, np.float32(0), where=mask)
        return a

    return [
        Row(
            f"mask-read-{name}",
            f"x[mask], {share:.0%} true",
            "mask",
            draw,
            lambda _, a, mask, count: a[mask],
            {"jax": ways(lambda xp, a, mask, count: a[picked(xp, mask, count)]), "mlx": []},
        ),
        Row(
            f"mask-write-{name}",
            f"x[mask] = values, {share:.0%} true",
            "mask",
            functools.partial(masked_with_values, share=share),
            lambda _, a, mask, values, count: assign(a, mask, values),
            {
                "torch": ways(
                    lambda _, a, mask, values, count: assign(a, mask, values),
                    lambda _, a, mask, values, count: a.masked_scatter_(mask, values),
                ),
                "jax": ways(lambda xp, a, mask, v, count: a.at[picked(xp, mask, count)].set(v)),
            },
        ),
        Row(
            f"mask-fill-{name}",
            f"x[mask] = 0, {share:.0%} true",
            "mask",
            draw,
            lambda _, a, mask, count: assign(a, mask, 0),
            {
                "jax": ways(lambda xp, a, mask, count: xp.where(mask, 0, a)),
                "cupy": ways(clear),
            },
        ),
        Row(
            f"nonzero-{name}",
            f"nonzero, {share:.0%} true",
            "mask",
            draw,
            lambda xp, a, mask, count: xp.nonzero(mask),
            {
                "torch": ways(lambda torch, a, mask, count: torch.nonzero(mask, as_tuple=True)),
                "jax": ways(lambda xp, a, mask, count: picked(xp, mask, count)),
                "mlx": [],
            },
        ),
    ]


def taking(key: str, title: str, rows: bool) -> Row:
    def take(xp: Module, a: Array, indices: Array) -> Array:
        return xp.take(a, indices, axis=0)

    peers = {
        "numpy": [Way(take, long_indices=True)],
        "torch": ways(
            lambda torch, a, indices: torch.index_select(a, 0, indices),
            Way(lambda _, a, indices: a[indices], long_indices=True),
        ),
        "jax": ways(lambda xp, a, indices: xp.take(a, indices, axis=0, mode="clip")),
    }
    return Row(key, title, "gather", functools.partial(table_and_indices, rows=rows), take, peers)


def checked(x: np.ndarray) -> np.ndarray:
    """NumPy takes most of a minute to search for a GPU's values, so a sample of them is checked."""
    return x if x.size < 2**23 else x[::101]


def searching(key: str, title: str, entries: Callable[[int], int]) -> Row:
    return Row(
        key,
        title,
        "search",
        functools.partial(values_and_table, entries=entries),
        lambda xp, values, table: xp.searchsorted(table, values),
        {
            "torch": ways(lambda torch, x, table: torch.searchsorted(table, x, out_int32=True)),
            "jax": ways(lambda xp, x, table: xp.searchsorted(table, x, method="scan_unrolled")),
        },
        reference=lambda xp, values, table: xp.searchsorted(table, checked(values)),
        accept=lambda places, expected: np.array_equal(checked(places), expected),
    )


def distinct(key: str, title: str, top: Callable[[int], int], **asked: bool) -> Row:
    def sized(xp: Module, a: Array, count: int, top: int) -> Array:
        return xp.unique(a, size=count, **asked)

    def with_inverse(xp: Module, a: Array, count: int, top: int) -> tuple[Array, Array]:
        seen = occurring(a)
        return xp.flatnonzero(seen), (xp.cumsum(seen, dtype=np.int32) - 1)[a]

    return Row(
        key,
        title,
        "search",
        functools.partial(integers, top=top),
        lambda xp, a, count, top: xp.unique(a, **asked),
        {"jax": ways(sized), "mlx": ways(sized)},
        reference=with_inverse if "return_inverse" in asked else None,
    )


def window(block: Array, start: int) -> tuple[slice, ...]:
    return slice(None), slice(start, start + block.shape[1])


ROWS = [
    *mask_rows("dense", 0.5),
    *mask_rows("sparse", 0.01),
    Row(
        "count-nonzero",
        "count_nonzero of a mask",
        "mask",
        functools.partial(masked, share=0.5),
        lambda xp, a, mask, count: xp.count_nonzero(mask),
        reference=lambda _, a, mask, count: np.array(count),
    ),
    taking("take", "take of elements", rows=False),
    taking("take-rows", "take of rows", rows=True),
    Row(
        "slice-update",
        "x[:, i:j] = block, in place",
        "gather",
        cache_and_block,
        lambda _, a, block, start: assign(a, window(block, start), block),
        {"jax": ways(lambda _, a, block, start: a.at[window(block, start)].set(block))},
    ),
    searching("searchsorted", "searchsorted, 1,000 entries", lambda _: 1000),
    searching("searchsorted-long", "searchsorted, n/4 entries", lambda size: size // 4),
    Row(
        "isin",
        "isin, 500 integers",
        "search",
        integers_and_tests,
        lambda xp, a, tests: xp.isin(a, tests),
        {"jax": ways(lambda xp, a, tests: xp.isin(a, tests, method="binary_search")), "mlx": []},
    ),
    distinct("unique", "unique, 1,000 values", lambda _: 1000),
    distinct("unique-counts", "unique with counts, n values", lambda n: n, return_counts=True),
    distinct(
        "unique-inverse", "unique with inverse, 1,000 values", lambda _: 1000, return_inverse=True
    ),
    Row(
        "bincount",
        "bincount, 1,000 bins",
        "search",
        functools.partial(integers, top=lambda _: 1000),
        lambda xp, a, count, top: xp.bincount(a),
        {
            "numpy": [Way(lambda xp, a, count, top: xp.bincount(a), long_indices=True)],
            "jax": ways(lambda xp, a, count, top: xp.bincount(a, length=top)),
            "mlx": [],
        },
    ),
    Row(
        "histogram",
        "histogram, 100 bins",
        "search",
        whole_numbers,
        lambda xp, a: xp.histogram(a, 100, (-50.5, 49.5))[0],
        {"torch": ways(lambda torch, a: torch.histc(a, 100, -50.5, 49.5)), "mlx": []},
    ),
]
