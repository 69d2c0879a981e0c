"""Casts and type promotion."""

import operator

import numpy as np
import pytest
from arrays import DTYPES, dtype_name, from_numpy, numpy_dtype
from cases import BY_NAME
from domains import Interval, generator, is_float, special_values, whole_range
from precision import assert_same, cast

import wootz.core as mx

SHORT_NAMES = "b u8 u16 u32 u64 i8 i16 i32 i64 f16 bf16 f32 f64 c64"
BY_SHORT_NAME = dict(zip(SHORT_NAMES.split(), DTYPES, strict=True))


def parse(table):
    return [[BY_SHORT_NAME[name] for name in line.split()] for line in table.strip().splitlines()]


# The dtypes that MLX 0.32.4 gives. Rows and columns are in the order of DTYPES.
PROMOTIONS = parse("""
    b    u8   u16  u32  u64  i8   i16  i32  i64  f16  bf16 f32  f64  c64
    u8   u8   u16  u32  u64  i16  i16  i32  i64  f16  bf16 f32  f64  c64
    u16  u16  u16  u32  u64  i32  i32  i32  i64  f16  bf16 f32  f64  c64
    u32  u32  u32  u32  u64  i64  i64  i64  i64  f16  bf16 f32  f64  c64
    u64  u64  u64  u64  u64  f32  f32  f32  f32  f16  bf16 f32  f64  c64
    i8   i16  i32  i64  f32  i8   i16  i32  i64  f16  bf16 f32  f64  c64
    i16  i16  i32  i64  f32  i16  i16  i32  i64  f16  bf16 f32  f64  c64
    i32  i32  i32  i64  f32  i32  i32  i32  i64  f16  bf16 f32  f64  c64
    i64  i64  i64  i64  f32  i64  i64  i64  i64  f16  bf16 f32  f64  c64
    f16  f16  f16  f16  f16  f16  f16  f16  f16  f16  f32  f32  f64  c64
    bf16 bf16 bf16 bf16 bf16 bf16 bf16 bf16 bf16 f32  bf16 f32  f64  c64
    f32  f32  f32  f32  f32  f32  f32  f32  f32  f32  f32  f32  f64  c64
    f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  c64
    c64  c64  c64  c64  c64  c64  c64  c64  c64  c64  c64  c64  c64  c64
""")

# The same beside a Python bool, int, float and complex number.
NUMBERS = [True, 2, 2.5, 1j]
WITH_NUMBERS = parse("""
    b    u8   u16  u32  u64  i8   i16  i32  i64  f16  bf16 f32  f64  c64
    i32  u8   u16  u32  u64  i8   i16  i32  i64  f16  bf16 f32  f64  c64
    f32  f32  f32  f32  f32  f32  f32  f32  f32  f16  bf16 f32  f64  c64
    c64  c64  c64  c64  c64  c64  c64  c64  c64  c64  c64  c64  c64  c64
""")


@np.errstate(all="ignore")
def cast_inputs(dtype):
    """The whole range, with each integer type's limits and the ties of each float type."""
    if dtype.itemsize == 2:
        return np.arange(2**16, dtype=np.uint16).view(dtype)
    edges = [2**bits + step for bits in (7, 8, 15, 16, 31, 32, 63) for step in (-1, 0, 1)]
    edges += [2**30 + 2**half + step for half in (6, 22) for step in (-1, 0, 1)]
    edges += [2**62 + 2**half + step for half in (9, 38, 54) for step in (-1, 0, 1)]
    edges = np.array(edges, np.uint64)
    if is_float(dtype):
        ties = [
            1 + 2.0**-half + step for half in (8, 11, 24) for step in (-(2.0**-40), 0, 2.0**-40)
        ]
        edges = np.concatenate([edges.astype(np.float64), ties, [2.0**64, 65519.999, 65520]])
    edges = np.concatenate([edges, -edges]).astype(dtype)
    spread = whole_range(generator("casts"), Interval(-300, 300, 300), dtype, 5_003)
    return np.concatenate([special_values(dtype), edges, spread])


@pytest.mark.parametrize("source", DTYPES, ids=dtype_name)
def test_every_cast(device, source):
    x = cast_inputs(numpy_dtype(source))
    a = from_numpy(x)
    results = [a.astype(target) for target in DTYPES]
    mx.eval(results)
    for target, result in zip(DTYPES, results, strict=True):
        assert_same(result, cast(x, numpy_dtype(target)), [x], f"to {dtype_name(target)}")


@pytest.mark.parametrize("left", DTYPES, ids=dtype_name)
def test_every_promotion(device, left):
    rng = generator("promotion", dtype_name(left))
    x = Interval()(rng, numpy_dtype(left), (131,))
    for right, promoted in zip(DTYPES, PROMOTIONS[DTYPES.index(left)], strict=True):
        y = Interval()(rng, numpy_dtype(right), (131,))
        a, b = from_numpy(x), from_numpy(y)
        assert mx.maximum(a, b).dtype == mx.where(a, a, b).dtype == promoted
        assert mx.concatenate([a, b]).dtype == promoted
        BY_NAME["add"].verify(a + b, promoted, [x, y], f"from {left} and {right}")


@pytest.mark.parametrize("symbol", [operator.add, operator.mul, mx.minimum])
def test_python_numbers_take_the_dtype_of_the_array(symbol):
    for number, expected in zip(NUMBERS, WITH_NUMBERS, strict=True):
        assert [symbol(mx.ones(2, dtype), number).dtype for dtype in DTYPES] == expected
        assert [symbol(number, mx.ones(2, dtype)).dtype for dtype in DTYPES] == expected


def test_python_numbers_keep_all_their_digits(device):
    assert (mx.zeros(3, mx.float64) + 0.1).tolist() == [0.1] * 3
    assert (mx.zeros(3, mx.int64) + (2**62 + 1)).tolist() == [2**62 + 1] * 3
