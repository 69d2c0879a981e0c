"""The five kernel families, on which the headline figures rest."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from bench import problems
from bench.problems import VOCABULARY, Problem
from bench.row import Array, Module, Row, Way, ways

# Maps


def huber(xp: Module, a: Array, b: Array) -> Array:
    error = xp.abs(a - b)
    return xp.where(error < 1, 0.5 * error * error, error - 0.5)


def adam(xp: Module, p: Array, g: Array, m: Array, v: Array) -> tuple[Array, ...]:
    m = 0.9 * m + 0.1 * g
    v = 0.999 * v + 0.001 * g * g
    return p - 1e-3 * m / (xp.sqrt(v) + 1e-8), m, v


def torch_adam(torch: Module, p: Array, g: Array, m: Array, v: Array) -> tuple[Array, ...]:
    m = torch.lerp(m, g, 0.1)
    v = (v * 0.999).addcmul_(g, g, value=0.001)
    return torch.addcdiv(p, m, v.sqrt().add_(1e-8), value=-1e-3), m, v


def cupy_kernel(inputs: str, outputs: str, body: str) -> Callable[..., Any]:
    @functools.cache
    def kernel(cupy: Module) -> Any:
        return cupy.ElementwiseKernel(inputs, outputs, body)

    return lambda cupy, *arrays: kernel(cupy)(*arrays)


CUPY_HUBER = cupy_kernel(
    "float32 a, float32 b",
    "float32 loss",
    "float e = fabsf(a - b); loss = e < 1.0f ? 0.5f * e * e : e - 0.5f",
)
CUPY_ADAM = cupy_kernel(
    "float32 p, float32 g, float32 m, float32 v",
    "float32 next_p, float32 next_m, float32 next_v",
    "float mean = 0.9f * m + 0.1f * g, square = 0.999f * v + 0.001f * g * g;"
    "next_p = p - 1e-3f * mean / (sqrtf(square) + 1e-8f); next_m = mean; next_v = square",
)


def chain(_: Module, x: Array, a: Array, b: Array) -> Array:
    for _step in range(50):
        x = x * a + b
    return x


def add(_: Module, a: Array, b: Array) -> Array:
    return a + b


def element_wise(key: str, title: str, *arguments: Any, **options: Any) -> Row:
    return Row(key, title, "map", *arguments, **options)


MAPS = [
    element_wise("add", "add, contiguous", problems.pair, add),
    element_wise(
        "add-transposed",
        "add, one side transposed",
        problems.transposed_pair,
        lambda _, a, b: a + b.T,
    ),
    element_wise("add-short-rows", "add, (n,3) + (3,)", problems.points_and_offset, add),
    element_wise(
        "add-permuted",
        "add, 5-d permuted",
        problems.permuted_pair,
        lambda xp, a, b, axes: a + xp.transpose(b, axes),
        {"torch": ways(lambda _, a, b, axes: a + b.permute(axes))},
    ),
    element_wise(
        "multiply-bfloat16", "multiply, bfloat16", problems.bfloat16_pair, lambda _, a, b: a * b
    ),
    element_wise(
        "logaddexp",
        "logaddexp",
        problems.pair,
        lambda xp, a, b: xp.logaddexp(a, b),
        relative=2e-6,
        absolute=1e-7,
    ),
    element_wise(
        "power", "power", problems.bases_and_exponents, lambda _, a, b: a**b, relative=2e-6
    ),
    element_wise(
        "arctan2", "arctan2", problems.pair, lambda xp, a, b: xp.arctan2(a, b), relative=2e-6
    ),
    element_wise("remainder", "remainder", problems.dividends_and_divisors, lambda _, a, b: a % b),
    element_wise(
        "divmod",
        "divmod, int32",
        problems.integer_pair,
        lambda xp, a, b: xp.divmod(a, b),
        {"torch": ways(lambda _, a, b: (a // b, a % b))},
    ),
    element_wise(
        "divide-by-scalar",
        "int64 // scalar",
        problems.integers_and_scalar,
        lambda _, a, divisor: a // divisor,
    ),
    element_wise("where", "where", problems.mask_and_pair, lambda xp, *abc: xp.where(*abc)),
    element_wise(
        "huber",
        "Huber loss, 7 ops",
        problems.pair,
        huber,
        {
            "torch": ways(lambda t, a, b: t.nn.functional.huber_loss(a, b, reduction="none")),
            "torch.compile": ways(huber),
            "mlx": ways(huber, Way(huber, fused=True)),
            "cupy": ways(CUPY_HUBER),
        },
    ),
    element_wise(
        "adam",
        "Adam step, 3 outputs",
        problems.adam_state,
        adam,
        {
            "torch": ways(torch_adam),
            "torch.compile": ways(adam),
            "mlx": ways(adam, Way(adam, fused=True)),
            "cupy": ways(CUPY_ADAM),
        },
    ),
]

CHAINS = [
    Row(
        "chain",
        "100 ops on 64 elements, against eager peers",
        "chain",
        problems.chain_operands,
        chain,
        {"torch.compile": [], "jax": []},
        size=64,
    ),
    Row(
        "chain-compiled",
        "the same, against compiled peers",
        "chain",
        problems.chain_operands,
        chain,
        {
            "numpy": [],
            "torch": [],
            "torch.compile": ways(chain),
            "mlx": [Way(chain, fused=True)],
            "cupy": [Way(chain, fused=True)],
        },
        reference=chain,
        size=64,
    ),
]


# Scatters. Each starts from zeros, which it allocates.


def at_add(xp: Module, values: Array, indices: Array, slots: int) -> Array:
    return xp.zeros((slots, *values.shape[1:]), values.dtype).at[indices].add(values)


def ufunc_at(name: str) -> Callable[..., Any]:
    def program(xp: Module, values: Array, indices: Array, slots: int) -> Array:
        target = xp.zeros((slots, *values.shape[1:]), values.dtype)
        getattr(xp, name).at(target, indices, values)
        return target

    return program


def bincount(xp: Module, values: Array, indices: Array, slots: int) -> Array:
    """Sums in float64."""
    shape = (slots, *values.shape[1:])
    if values.ndim == 2:
        indices = (indices[:, None] * shape[1] + xp.arange(shape[1])).ravel()
        slots *= shape[1]
    return xp.bincount(indices, values.ravel(), slots).astype(values.dtype).reshape(shape)


def index_add(_: Module, values: Array, indices: Array, slots: int) -> Array:
    return values.new_zeros((slots, *values.shape[1:])).index_add_(0, indices, values)


def scatter_add(_: Module, values: Array, indices: Array, slots: int) -> Array:
    if values.ndim == 2:
        indices = indices[:, None].expand_as(values)
    return values.new_zeros((slots, *values.shape[1:])).scatter_add_(0, indices, values)


def torch_bincount(torch: Module, values: Array, indices: Array, slots: int) -> Array:
    return torch.bincount(indices, values, slots)


def scatter_max(_: Module, values: Array, indices: Array, slots: int) -> Array:
    return values.new_zeros(slots).scatter_reduce_(0, indices, values, "amax")


def summing(key: str, title: str, draw: Callable[..., Problem], flat: bool = True) -> Row:
    torch = ways(index_add, Way(scatter_add, long_indices=True), *[torch_bincount] * flat)
    peers = {
        "numpy": [Way(bincount, long_indices=True), Way(ufunc_at("add"), long_indices=True)],
        "torch": torch,
        "cupy": ways(ufunc_at("add"), *[bincount] * flat),
    }
    return Row(key, title, "scatter", draw, at_add, peers, absolute=1e-4)


SCATTERS = [
    summing(
        "scatter-spread",
        "scatter-add, spread over n/8 slots",
        lambda rng, size: problems.updates(rng, size, max(1, size // 8)),
    ),
    summing("scatter-bins", "scatter-add, 50 bins", functools.partial(problems.updates, slots=50)),
    Row(
        "scatter-max",
        "scatter-max, 5,000 bins",
        "scatter",
        functools.partial(problems.updates, slots=5_000),
        lambda mx, values, indices, slots: mx.zeros(slots).at[indices].maximum(values),
        {
            "numpy": [Way(ufunc_at("maximum"), long_indices=True)],
            "torch": [Way(scatter_max, long_indices=True)],
            "jax": ways(lambda xp, values, indices, slots: xp.zeros(slots).at[indices].max(values)),
            "cupy": ways(ufunc_at("maximum")),
        },
    ),
    summing("scatter-rows", "scatter-add of rows, Zipf indices", problems.row_updates, flat=False),
]


# Sorts


def sorting(key: str, title: str, draw: Callable[..., Problem], axis: int = -1) -> Row:
    peers = {
        "torch": ways(lambda torch, a: torch.sort(a, axis).values),
        "jax": ways(lambda jnp, a: jnp.sort(a, axis, stable=False)),
    }
    return Row(key, title, "sort", draw, lambda xp, a: xp.sort(a, axis), peers)


def ranking(key: str, title: str, draw: Callable[..., Problem]) -> Row:
    """NumPy and CuPy have no bfloat16 sort of their own, so they sort float32."""
    peers = {
        "numpy": ways(lambda _, a: np.argsort(a.astype("f4", copy=False), kind="stable")),
        "torch": ways(lambda torch, a: torch.argsort(a, dim=-1, stable=True)),
        "cupy": ways(lambda cupy, a: cupy.argsort(a.astype("f4", copy=False))),
    }
    return Row(key, title, "sort", draw, lambda xp, a: xp.argsort(a, -1), peers)


def top_count(a: Array) -> int:
    return int(min(40, a.shape[-1]))


def partition_top(xp: Module, a: Array) -> Array:
    return xp.sort(xp.partition(a, a.shape[-1] - top_count(a))[:, -top_count(a) :])


def jax_top(_: Module, a: Array) -> Array:
    from jax import lax

    return lax.top_k(a, top_count(a))[0]


SORTS = [
    sorting("sort", "sort, 1-d", lambda rng, size: problems.keys(rng, (size,))),
    ranking("argsort", "stable argsort, 1-d", lambda rng, size: problems.keys(rng, (size,))),
    sorting("sort-short-rows", "sort, rows of 24", functools.partial(problems.rows_of, length=24)),
    ranking(
        "argsort-rows",
        "stable argsort, rows of 1,000",
        functools.partial(problems.rows_of, length=1_000),
    ),
    sorting(
        "sort-columns",
        "sort along axis 0",
        lambda rng, size: problems.keys(rng, problems.shape_of(rng, size, 2)),
        axis=0,
    ),
    ranking(
        "argsort-bfloat16",
        "stable argsort, bfloat16 rows of 151,936",
        lambda rng, size: problems.in_bfloat16(problems.rows_of(rng, size, VOCABULARY)),
    ),
    Row(
        "top",
        "top 40 of rows of 151,936",
        "sort",
        functools.partial(problems.rows_of, length=VOCABULARY),
        lambda mx, a: mx.topk(a, top_count(a)),
        {
            "numpy": ways(partition_top),
            "torch": ways(lambda torch, a: torch.topk(a, top_count(a)).values),
            "jax": ways(jax_top),
            "cupy": ways(partition_top, lambda cupy, a: cupy.sort(a)[:, -top_count(a) :]),
        },
        unordered=True,
    ),
]

ROWS = MAPS + CHAINS + SCATTERS + SORTS
