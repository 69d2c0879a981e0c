"""softmax, logsumexp, var, std, median, minmax and logcumsumexp."""

import numpy as np
import pytest
from arrays import dtype_name, from_numpy, numpy_dtype, to_numpy
from domains import generator
from layouts import dense, transposed
from precision import assert_same

import wootz.core as mx


def logsumexp(x, axis, keepdims=False):
    return np.log(np.exp(x).sum(axis, keepdims=keepdims))


REFERENCES = {
    "softmax": lambda x, axis: np.exp(x - logsumexp(x, axis, keepdims=True)),
    "logsumexp": logsumexp,
    "var": np.var,
    "std": np.std,
    "median": np.median,
}
# Each dtype, that of the results, and their relative error.
TYPES = [
    (mx.int8, mx.float32, 1e-5),
    (mx.float16, mx.float16, 1e-3),
    (mx.bfloat16, mx.bfloat16, 8e-3),
    (mx.float32, mx.float32, 1e-5),
    (mx.float64, mx.float64, 1e-12),
]
each_type = pytest.mark.parametrize(
    ("dtype", "result", "error"), TYPES, ids=[dtype_name(types[0]) for types in TYPES]
)


def sample(dtype, shape):
    return generator("statistics", shape).uniform(1, 9, shape).astype(numpy_dtype(dtype))


def assert_close(actual, expected, dtype, error):
    assert (actual.dtype, actual.shape) == (dtype, np.shape(expected))
    np.testing.assert_allclose(
        to_numpy(actual).astype(expected.dtype), expected, error, error / 1e3
    )


@each_type
@pytest.mark.parametrize("name", REFERENCES)
def test_values(device, name, dtype, result, error):
    runs = [((5, 6, 70), -1), ((5, 6, 70), (0, 2)), ((70, 5), 0), ((2, 2_501), 1), ((3, 900), None)]
    for index, (shape, axis) in enumerate(runs[: 5 if device == mx.cpu else 2]):
        x, a = (transposed if index % 2 else dense)(sample(dtype, shape))
        expected = REFERENCES[name](x.astype(np.float64), axis)
        assert_close(getattr(mx, name)(a, axis), expected, result, error)


@each_type
def test_logcumsumexp(device, dtype, result, error):
    for length in [1, 2, 3, 4, 5, 70, 1_025] if device == mx.cpu else [5, 1_025]:
        x = sample(dtype, (2, length, 3))
        a, exact = from_numpy(x), x.astype(np.float64)
        forward = np.logaddexp.accumulate(exact, 1)
        assert_close(a.logcumsumexp(1), forward, result, error)
        assert_close(a.logcumsumexp(), np.logaddexp.accumulate(exact.ravel()), result, error)
        backward = np.logaddexp.accumulate(exact[:, ::-1], 1)[:, ::-1]
        before = np.concatenate([backward[:, 1:], np.full((2, 1, 3), -np.inf)], 1)
        assert_close(a.logcumsumexp(1, reverse=True, inclusive=False), before, result, error)


def test_complex_numbers(device):
    x = (sample(mx.float32, (4, 9)) + 0.1j * sample(mx.float32, (9,))).astype(np.complex64)
    for name, reference in REFERENCES.items():
        dtype = mx.float32 if name in ("var", "std") else mx.complex64
        expected = reference(x.astype(np.complex128), 1)
        assert_close(getattr(mx, name)(from_numpy(x), 1), expected, dtype, 1e-5)


def test_large_values_neither_overflow_nor_cancel(device):
    a = mx.array([1e7, 1e7 + 2])
    assert mx.var(a).item() == 1
    assert mx.softmax(mx.array([3e38, 3e38, -np.inf])).tolist() == [0.5, 0.5, 0]
    assert mx.logsumexp(mx.array([-1e30, -2e30])).item() == np.float32(-1e30)
    assert mx.median(mx.array([3e38, 3e38])).item() == np.float32(3e38)
    assert mx.std(mx.array([-1000, 1000], mx.float16)).item() == 1000
    assert mx.logcumsumexp(mx.array([-1e4, 0, 1e4])).tolist() == [-1e4, 0, 1e4]


def test_a_long_logcumsumexp_keeps_growing(device):
    assert mx.logcumsumexp(mx.zeros(2_000_000))[-1].item() == pytest.approx(np.log(2e6), 1e-6)


def test_infinities_and_nan(device):
    a = mx.array([[-np.inf, -np.inf, -np.inf], [np.inf, 1, 2], [np.nan, 1, 2]])
    assert_same(mx.logsumexp(a, 1), np.array([-np.inf, np.inf, np.nan], np.float32))
    assert_same(mx.median(a, 1), np.array([-np.inf, 2, np.nan], np.float32))
    long = np.arange(3_000, dtype=np.float32)
    long[7] = np.nan
    assert np.isnan(mx.median(from_numpy(long)).item())


def test_degrees_of_freedom(device):
    a = mx.array([[1.0, 3.0]])
    assert a.var(1, True, 1).tolist() == mx.var(a, 1, True, correction=1).tolist() == [[2]]
    assert a.std(ddof=5).item() == np.inf
    with pytest.raises(ValueError, match="correction"):
        a.var(ddof=1, correction=1)


def test_minmax(device):
    x = sample(mx.int8, (5, 70))
    least, greatest = mx.minmax(from_numpy(x), 1, keepdims=True)
    assert_same(least, x.min(1, keepdims=True))
    assert_same(greatest, x.max(1, keepdims=True))


def test_empty_arrays(device):
    a = mx.zeros((2, 0))
    assert mx.softmax(a, 1).tolist() == mx.logcumsumexp(a, 1).tolist() == [[], []]
    assert_same(mx.var(a, 1), np.full(2, np.nan, np.float32))
    assert mx.median(a, 0).tolist() == mx.logsumexp(a, 0).tolist() == []
    for name in ["logsumexp", "median", "minmax"]:
        with pytest.raises(ValueError, match=name):
            getattr(mx, name)(a, 1)


@pytest.mark.parametrize("name", [*REFERENCES, "minmax", "logcumsumexp"])
def test_a_bad_axis_names_the_op(name):
    with pytest.raises(IndexError, match=name):
        getattr(mx, name)(mx.zeros((2, 3)), 2)
