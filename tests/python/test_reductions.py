"""Reductions and scans, over every set of axes and every kind of shape."""

import itertools

import numpy as np
import pytest
from arrays import DTYPES, FLOATS, dtype_name, from_numpy, numpy_dtype, to_numpy
from cases import BY_NAME, REDUCTIONS, SCANS, SEARCHES, with_dtypes
from domains import generator
from layouts import dense, flipped, on_device, padded, permuted, stretched, transposed
from precision import assert_same

import wootz.core as mx

# [outer, length, inner]: long and short rows and columns, few and many of them.
SHAPES = [
    (1, 300_007, 1),
    (3, 70_001, 1),
    (211, 1_009, 1),
    (9_001, 24, 1),
    (50_021, 3, 1),
    (1, 70_001, 3),
    (1, 503, 521),
    (1, 2, 100_003),
    (37, 129, 33),
    (3_001, 5, 7),
    (5, 1, 9),
]
SOME_DTYPES = [mx.uint8, mx.int64, mx.bfloat16, mx.float32, mx.complex64]


def sample(case, dtype, shape):
    return case.sample(generator(case.name, dtype_name(dtype), shape), dtype, shape)[0]


@pytest.mark.parametrize(**with_dtypes(REDUCTIONS + SEARCHES + SCANS, SOME_DTYPES))
def test_every_kind_of_shape(device, case, dtype):
    for shape in on_device(device, SHAPES, len(case.name) + SOME_DTYPES.index(dtype), 6):
        case.check(dtype, [sample(case, dtype, shape)], axis=1)


@pytest.mark.parametrize(**with_dtypes(REDUCTIONS, [mx.int16, mx.float32]))
def test_every_set_of_axes(device, case, dtype):
    x = sample(case, dtype, (3, 17, 4, 5))
    sets = [axes for count in range(1, 5) for axes in itertools.combinations(range(-2, 2), count)]
    runs = list(itertools.product(sets, [dense, permuted, padded, flipped, stretched]))
    for index, (axes, way) in enumerate(on_device(device, runs, REDUCTIONS.index(case), 12)):
        values, a = way(x)
        options = {"axis": axes, "keepdims": index % 2 == 0}
        case.verify(case(a, **options), dtype, [values], way.__name__, **options)


@pytest.mark.parametrize(**with_dtypes(SEARCHES, [mx.int8, mx.float16]))
def test_the_first_extreme_along_each_axis(device, case, dtype):
    x = generator("ties").integers(0, 9, (5, 301, 7)).astype(numpy_dtype(dtype))
    for axis, way in itertools.product([None, 0, 1, -1], [dense, transposed, flipped]):
        options = {"axis": axis, "keepdims": way is dense}
        case.verify(case(way(x)[1], **options), dtype, [x], way.__name__, **options)


@pytest.mark.parametrize(**with_dtypes(SCANS, [mx.bool_, mx.int8, mx.float16, mx.float64]))
def test_reverse_and_exclusive_scans(device, case, dtype):
    for shape, axis in [((3, 67, 5), 0), ((3, 67, 5), -2), ((7, 131), -1), ((70_001,), 0)]:
        x = sample(case, dtype, shape)
        for reverse, inclusive in [(True, True), (False, False), (True, False)]:
            case.check(dtype, [x], axis=axis, reverse=reverse, inclusive=inclusive)


@pytest.mark.parametrize("dtype", DTYPES, ids=dtype_name)
def test_one_element_decides_wherever_it_is(device, dtype):
    length = 70_001
    places = [0, 1, 63, 64, 4_097, length // 2, length - 2, length - 1]
    x = np.zeros((len(places), length), numpy_dtype(dtype))
    x[range(len(places)), places] = 1
    for name in ["any", "max", "argmax", "sum"]:
        BY_NAME[name].check(dtype, [x], axis=1)
    for name in ["all", "min", "argmin"]:
        BY_NAME[name].check(dtype, [(x == 0).astype(x.dtype)], axis=1)


@pytest.mark.parametrize("dtype", FLOATS, ids=dtype_name)
@pytest.mark.parametrize("name", ["min", "max", "argmin", "argmax", "cummin", "cummax", "sum"])
def test_nan_wins_and_infinities_are_values(device, name, dtype):
    x = sample(BY_NAME[name], dtype, (7, 5_003))
    x[0, 0] = x[1, -1] = x[2, [77, 4_000]] = np.nan
    x[3], x[4], x[5, 9] = np.inf, -np.inf, np.inf
    BY_NAME[name].check(dtype, [x], axis=1)
    BY_NAME[name].check(dtype, [x.T], axis=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint32, np.int64])
def test_short_rows_find_the_first_of_ties_limits_and_nans(cpu, dtype):
    rng = generator("short rows")
    if np.issubdtype(dtype, np.floating):
        values = np.array([-np.inf, np.inf, -0.0, 0.0, np.nan], dtype)
    else:
        values = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 1], dtype)
    for length in [*range(2, 19), 33, 64]:
        x = rng.choice(values, (203, length))
        x[::7], x[1::7] = values[0], values[1]
        for name in ["argmin", "argmax"]:
            result = to_numpy(getattr(mx, name)(from_numpy(x), 1))
            assert (result == getattr(np, name)(x, 1)).all(), (name, length)


def test_an_empty_axis_gives_the_identity(device):
    a = mx.zeros((3, 0))
    assert_same(mx.sum(a, axis=1), np.zeros(3, np.float32))
    assert_same(mx.prod(a, axis=1), np.ones(3, np.float32))
    assert_same(mx.mean(a, axis=1), np.full(3, np.nan, np.float32))
    assert_same(mx.any(a, axis=1), np.zeros(3, bool))
    assert_same(mx.all(a, axis=1), np.ones(3, bool))
    assert mx.sum(a, axis=0).shape == mx.max(a, axis=0).shape == (0,)
    assert_same(mx.cumsum(a, axis=1), np.zeros((3, 0), np.float32))


@pytest.mark.parametrize("name", ["min", "max", "argmin", "argmax"])
def test_an_empty_axis_has_no_extreme(name):
    with pytest.raises(ValueError, match=name):
        getattr(mx, name)(mx.zeros((3, 0)), axis=1)


@pytest.mark.parametrize("case", REDUCTIONS + SEARCHES, ids=lambda case: case.name)
def test_a_scalar_reduces(device, case):
    case.check(mx.float32, [np.array(2.5, np.float32)])


def test_no_axes_is_no_reduction(device):
    assert_same(mx.sum(mx.arange(3.0), axis=()), np.arange(3, dtype=np.float32))


def test_a_map_fused_into_a_reduction(device):
    x = generator("fused").integers(-50, 50, (301, 403), np.int32)
    a = from_numpy(x)
    for axis in [None, 0, 1]:
        expected = (x * x[0] - x[::-1]).sum(axis, np.int32)
        assert_same(mx.sum(a * a[0] - a[::-1], axis), expected)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.float32, np.float64])
def test_every_short_length_of_rows_and_columns(device, dtype):
    rng = generator("lengths")
    lengths = [*range(2, 70), 127, 128, 129, 2_048, 2_049]
    for length in lengths if device == mx.cpu else [3, 36, 2_049]:
        x = rng.integers(0, 50, (131 if length < 200 else 35, length)).astype(dtype)
        a = from_numpy(x)
        for name, axis in itertools.product(["sum", "min", "max", "argmin", "argmax"], [0, 1]):
            result = to_numpy(getattr(mx, name)(a, axis))
            assert (result == getattr(np, name)(x, axis)).all(), (name, axis, length)
        assert_same(mx.cumsum(a, 1, reverse=True), x[:, ::-1].cumsum(1, dtype)[:, ::-1])
        assert_same(mx.cummax(a, 1), np.maximum.accumulate(x, 1))


def test_a_cast_that_changes_the_order_comes_before_the_extreme(device):
    assert mx.max(mx.array([1, -1], mx.int8).astype(mx.uint32)).item() == 2**32 - 1


@pytest.mark.parametrize(**with_dtypes(REDUCTIONS, [mx.int8, mx.float16, mx.float32]))
def test_a_large_fold_over_axes_that_are_apart(device, case, dtype):
    case.check(dtype, [sample(case, dtype, (31, 17, 70))], axis=(0, 2))
