"""Padding, rolling, diagonals, grids and differences."""

import numpy as np
import pytest
from arrays import from_numpy
from precision import assert_same

import wootz
import wootz.core as mx

X = np.arange(60, dtype=np.int32).reshape(3, 4, 5) ** 2


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
def test_pad(device, mode):
    for x in X, X.T, X[:1]:
        for width in 0, 2, (3,), (4, 0), [(0, 0), (11, 4), (0, 0)], [(1, 2), (0, 3), (5, 23)]:
            assert_same(mx.pad(from_numpy(x), width, mode), np.pad(x, width, mode))
    for before in range(9):
        assert_same(
            mx.pad(from_numpy(X[0, 1]), (before, 8 - before), mode),
            np.pad(X[0, 1], (before, 8 - before), mode),
        )


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.complex64])
def test_several_axes_of_a_large_array(device, dtype):
    x = (np.arange(5 * 7 * 61 * 33 * 3) % 251).astype(dtype).reshape(5, 7, 61, 33, 3)
    for mode in "constant", "edge", "reflect":
        width = [(1, 0), (0, 0), (2, 3), (3, 1), (0, 0)]
        assert_same(mx.pad(from_numpy(x), width, mode), np.pad(x, width, mode))
    assert_same(mx.roll(from_numpy(x).T, 4, (1, 2, 4)), np.roll(x.T, 4, (1, 2, 4)))


@pytest.mark.parametrize("shape", [(3, 5000), (700, 3), (2,) * 9])
def test_long_lines_short_lines_and_many_axes(device, shape):
    x = np.arange(np.prod(shape), dtype=np.int16).reshape(shape)
    width = [(1, 0)] * (x.ndim - 1) + [(shape[-1] - 1, 2)]
    for mode in "constant", "symmetric":
        assert_same(mx.pad(from_numpy(x), width, mode), np.pad(x, width, mode))


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize("widths", [(1, 1), (1, 1, 1), (2,) * 4, (3, 1, 2), (8, 40), (1,) * 9])
def test_pieces_of_rows_are_joined(device, dtype, widths):
    rng = np.random.default_rng(0)
    pieces = [rng.integers(0, 99, (3, 1501, width)).astype(dtype) for width in widths]
    arrays = [from_numpy(piece) for piece in pieces]
    assert_same(mx.concatenate(arrays, -1), np.concatenate(pieces, -1))
    assert_same(mx.concatenate([a[1:] for a in arrays], 2), np.concatenate(pieces, 2)[1:])
    assert_same(mx.concatenate([a + 1 for a in arrays], 2), np.concatenate(pieces, 2) + 1)


def test_results_larger_than_the_cache(device):
    x = np.arange(3 * 3001 * 401, dtype=np.int32).reshape(3, 3001, 401)
    a = from_numpy(x)
    assert np.array_equal(mx.pad(a, 2, "reflect"), np.pad(x, 2, "reflect"))
    assert np.array_equal(mx.stack([a, a], -1), np.stack([x, x], -1))
    rows, order = x.reshape(-1, 3001), np.random.default_rng(0).permutation(3 * 401)
    assert np.array_equal(from_numpy(rows)[mx.array(order)], rows[order])


def test_stacking_on_the_last_axis_is_one_stage(device):
    a = from_numpy(X)
    with wootz.profile() as run:
        mx.eval(mx.stack([a, a, a], -1))
    assert len(run.stages) == 1


def test_pad_with_a_value(device):
    for value in 7, 7.9, mx.array([7]), mx.arange(9)[7]:
        for width in 1, [(0, 0), (0, 0), (1, 2)]:
            padded = mx.pad(from_numpy(X), width, constant_values=value)
            assert_same(padded, np.pad(X, width, constant_values=7))
    assert mx.pad(mx.zeros((0, 1)), 1, constant_values=-mx.inf).tolist() == [[-np.inf] * 3] * 2


@pytest.mark.parametrize(
    ("shift", "axis"),
    [(7, None), ((1, 2), None), (-6, 2), (3, 0), (1, (0, -1)), ((1, 2), 1), ((1, 2, 3), (1, 1, 0))],
)
def test_roll(device, shift, axis):
    for x in X, X[:, :0]:
        assert_same(mx.roll(from_numpy(x), shift, axis), np.roll(x, shift, axis))


@pytest.mark.parametrize("offset", [-9, -3, -1, 0, 2, 5, 2**62])
def test_diagonal_and_trace(device, offset):
    near = min(offset, 99)
    for x, a in (X, from_numpy(X)), (X.T[::-1], from_numpy(X).T[::-1]):
        for axes in (0, 1), (2, 0), (-2, -1):
            assert_same(a.diagonal(offset, *axes), x.diagonal(near, *axes))
            assert_same(mx.trace(a, offset, *axes), x.trace(near, *axes, dtype=np.int32))
        for part in (0,), (0, 0), (0, 0, slice(0)):
            assert_same(mx.diag(a[part], near), np.diag(x[part], near))


def test_trace_casts_first(device):
    assert_same(mx.trace(mx.full((2, 2), 1.5), dtype=mx.int8), np.int32(2))


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("indexing", ["xy", "ij"])
def test_meshgrid(device, sparse, indexing):
    vectors = [X[0, 0], X[0, :, 1].astype(np.float32), X[:2, :1, 0]]
    for count in range(4):
        grids = mx.meshgrid(*map(from_numpy, vectors[:count]), sparse=sparse, indexing=indexing)
        expected = np.meshgrid(*vectors[:count], sparse=sparse, indexing=indexing)
        for grid, wanted in zip(grids, expected, strict=True):
            assert_same(grid, wanted)


@pytest.mark.parametrize("n", [0, 1, 2, 4, 9])
def test_diff(device, n):
    for x in X, X % 3 == 0:
        for axis in 0, -1:
            assert_same(mx.diff(from_numpy(x), n, axis), np.diff(x, n, axis))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: mx.pad(a, -1), ValueError, r"\[pad\].*-1"),
        (lambda a: mx.pad(a, 2**62), ValueError, r"\[pad\]"),
        (lambda a: mx.pad(a, [(1, 1)] * 2), ValueError, r"\[pad\].*2 pairs"),
        (lambda a: mx.pad(a, 1, "wrap"), ValueError, r"\[pad\].*wrap"),
        (lambda a: mx.pad(a[:0], 1, "edge"), ValueError, r"\[pad\].*empty"),
        (lambda a: mx.pad(a, 1, constant_values=a), ValueError, r"\[pad\].*one value"),
        (lambda a: mx.roll(a, 1, 3), IndexError, r"\[roll\].*3"),
        (lambda a: mx.roll(a, (1, 2), (0, 1, 2)), ValueError, r"\[roll\].*2 shifts"),
        (lambda a: mx.diag(a), ValueError, r"\[diag\].*3,4,5"),
        (lambda a: mx.diagonal(a, 0, 2, -1), ValueError, r"\[diagonal\].*both 2"),
        (lambda a: mx.trace(a[0, 0]), ValueError, r"\[trace\]"),
        (lambda a: mx.meshgrid(a, indexing="yx"), ValueError, r"\[meshgrid\].*yx"),
        (lambda a: mx.diff(a, -1), ValueError, r"\[diff\].*-1"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(from_numpy(X))
