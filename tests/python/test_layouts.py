"""Mixed layouts, at every short length and at sizes that are tiled and split over threads."""

import itertools

import numpy as np
import pytest
from arrays import dtype_name, from_numpy, numpy_dtype
from cases import BY_NAME
from domains import Interval, generator
from layouts import (
    Layout,
    column,
    dense,
    flipped,
    on_device,
    padded,
    permuted,
    row,
    scalar,
    stepped,
    stretched,
    transposed,
)
from precision import assert_same

import wootz.core as mx

WIDTHS = [mx.uint8, mx.int16, mx.bfloat16, mx.float32, mx.int64, mx.complex64]
WAYS = [dense, transposed, padded, stepped, flipped, scalar, row, column, stretched]

LARGE = {
    "contiguous": Layout((1_000_003,), (dense,)),
    "unaligned": Layout((500_009,), (padded, flipped)),
    "transposed": Layout((517, 1031), (dense, transposed)),
    "both transposed": Layout((1024, 512), (transposed,)),
    "thin transposed": Layout((100_003, 5), (transposed, dense)),
    "flat transposed": Layout((3, 100_003), (dense, transposed)),
    "short rows": Layout((170_003, 3), (dense, row)),
    "short columns": Layout((170_003, 3), (column, dense)),
    "outer": Layout((701, 709), (column, row)),
    "sliced": Layout((301, 1201), (stepped, padded)),
    "permuted": Layout((11, 13, 17, 7, 29), (permuted, dense, transposed)),
    "batched": Layout((5, 257, 259), (permuted, stretched, dense)),
    "rank 17": Layout((2,) * 17, (transposed, permuted, flipped)),
}


def check(name, dtype, layout, context):
    case = BY_NAME[name]
    rng = generator(name, dtype_name(dtype), context)
    values, operands = layout.arrange(case.sample(rng, dtype, layout.shape))
    case.verify(case(*operands), dtype, values, context)


@pytest.mark.parametrize("dtype", WIDTHS, ids=dtype_name)
@pytest.mark.parametrize("name", LARGE)
def test_large_arrays(device, name, dtype):
    check("subtract", dtype, LARGE[name], name)


@pytest.mark.parametrize("name", LARGE)
def test_large_arrays_with_three_inputs_or_two_outputs(device, name):
    check("where", mx.float16, LARGE[name], name)
    check("divmod", mx.int32, LARGE[name], name)


@pytest.mark.parametrize("dtype", WIDTHS, ids=dtype_name)
@pytest.mark.parametrize("left", WAYS, ids=lambda way: way.__name__)
def test_every_pair_of_layouts(device, left, dtype):
    for right in on_device(device, WAYS, WAYS.index(left) + WIDTHS.index(dtype)):
        check("subtract", dtype, Layout((3, 35, 67), (left, right)), right.__name__)


@pytest.mark.parametrize("dtype", WIDTHS, ids=dtype_name)
def test_every_short_length_and_alignment(device, dtype):
    x = Interval()(generator("lengths"), numpy_dtype(dtype), (4200,))
    a = from_numpy(x)
    lengths = [*range(70), *(2**power + step for power in range(7, 13) for step in (-1, 0, 1))]
    for length, start in zip(lengths, itertools.cycle(range(5))):
        values = [x[start : start + length], x[:length]]
        BY_NAME["add"].verify(a[start : start + length] + a[:length], dtype, values, f"{length}")


def test_operands_of_different_widths_and_layouts(device):
    rng = generator("widths")
    shape = (259, 515)
    mask, condition = transposed(rng.random(shape) < 0.5)
    x, a = flipped(rng.integers(-100, 100, shape, np.int8))
    y, b = transposed(rng.random(shape))
    z, c = padded(rng.random(shape).astype(np.float16))
    assert_same(mx.where(condition, a * b, c), np.where(mask, x * y, z))


def test_64_dimensions(device):
    shape = (2, 1, 1, 1, 1, 1, 1, 1) * 8
    x = np.arange(256, dtype=np.int32).reshape(shape)
    assert_same(from_numpy(x) + mx.transpose(from_numpy(x.T * 3)), x * 4)
