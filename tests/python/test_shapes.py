"""Creation, views, joins and gathers, in the forms that the table of cases does not have."""

import numpy as np
import pytest
from arrays import DTYPES, INTEGERS, dtype_name, from_numpy, numpy_dtype
from domains import Interval, generator
from layouts import dense, flipped, stepped, transposed
from precision import assert_same, assert_within, cast

import wootz.core as mx

X = np.arange(2 * 3 * 4 * 5, dtype=np.int32).reshape(2, 3, 4, 5)

# Programs that read the same in both libraries.
SHARED = {
    "reshape of a transpose": lambda xp, a: xp.reshape(xp.transpose(a, (0, 2, 1, 3)), (8, -1)),
    "reshape of a slice": lambda xp, a: xp.reshape(a[:, 1:, :, ::2], (2, 8, 3)),
    "reshape of a flip": lambda xp, a: xp.reshape(a[::-1, ::-1], (6, 2, 10)),
    "reshape of a broadcast": lambda xp, a: xp.reshape(xp.broadcast_to(a[:, :1], X.shape), (6, 20)),
    "reshape of a map": lambda xp, a: xp.reshape(a + a[0, 0, 0], (4, 30))[:, ::7] * 2,
    "slice of a slice": lambda xp, a: a[:, ::-1, 1:][1:, 1:, ::-2, 3:0:-2],
    "clamped slice": lambda xp, a: a[-9:9, 9:-9:-1],
    "empty slice": lambda xp, a: a[:, 2:1] + 1,
    "swapaxes": lambda xp, a: xp.swapaxes(a, -1, 1),
    "expand_dims": lambda xp, a: xp.expand_dims(a, (0, -1, 3)),
    "squeeze": lambda xp, a: xp.squeeze(a[:1, :, :1]),
    "squeeze one axis": lambda xp, a: xp.squeeze(a[:1, :, :1], -2),
    "flip all axes": lambda xp, a: xp.flip(a),
    "split evenly": lambda xp, a: xp.split(a, 2, axis=2)[1],
    "split at indices": lambda xp, a: xp.split(a, [1, 3], axis=-1)[1],
    "broadcast_arrays": lambda xp, a: xp.broadcast_arrays(a[0, :, :1], a[:, :1])[0],
    "concatenate with an empty part": lambda xp, a: xp.concatenate([a[:, :0], a, a + 1], axis=1),
    "concatenate flat": lambda xp, a: xp.concatenate([a, a[0].T], axis=None),
    "concatenate many": lambda xp, a: xp.concatenate([a[:1] * i for i in range(70)], axis=-2),
    "stack scalars": lambda xp, a: xp.stack([a[1, 2, 3, 4], a[0, 1, 0, 1]]),
    "stack last": lambda xp, a: xp.stack([a, -a, a], axis=-1),
    "repeat flat": lambda xp, a: xp.repeat(a, 2),
    "repeat none": lambda xp, a: xp.repeat(a, 0, axis=1),
    "tile to a higher rank": lambda xp, a: xp.tile(a[0, 0], (2, 1, 3)),
    "tril": lambda xp, a: xp.tril(a, -1),
    "triu": lambda xp, a: xp.triu(a, 2),
    "zeros_like": lambda xp, a: xp.zeros_like(a),
    "ones_like": lambda xp, a: xp.ones_like(a),
    "clip below": lambda xp, a: xp.clip(a, 17, None),
    "clip above": lambda xp, a: xp.clip(a, None, 17),
    "round to tens": lambda xp, a: xp.round(a - 60, -1),
}


@pytest.mark.parametrize("name", SHARED)
def test_as_in_numpy(device, name):
    for way in (dense, transposed):
        assert_same(SHARED[name](mx, way(X)[1]), SHARED[name](np, X), context=way.__name__)


def test_flatten_and_unflatten(device):
    a = flipped(X)[1]
    assert_same(mx.flatten(a), X.ravel())
    assert_same(mx.flatten(a, 1, -2), X.reshape(2, 12, 5))
    assert_same(mx.unflatten(a, 2, (-1, 2)), X.reshape(2, 3, 2, 2, 5))


def test_as_strided_counts_in_row_major_order(device):
    windows = np.lib.stride_tricks.sliding_window_view(X.ravel()[3:], 4)[:50:2]
    for way in (dense, transposed):
        assert_same(mx.as_strided(way(X)[1], (25, 4), (2, 1), 3), windows)


@pytest.mark.parametrize("dtype", [mx.uint8, mx.int16, mx.float32, mx.uint64], ids=dtype_name)
def test_view_keeps_the_bytes(device, dtype):
    x = X.reshape(5, 4, 6)
    for way in (dense, transposed, stepped):
        assert_same(mx.view(way(x)[1], dtype), x.view(numpy_dtype(dtype)))


@pytest.mark.parametrize("dtype", DTYPES, ids=dtype_name)
def test_creation(device, dtype):
    kind = numpy_dtype(dtype)
    pairs = [
        (mx.zeros((3, 43), dtype), np.zeros((3, 43))),
        (mx.ones(129, dtype), np.ones(129)),
        (mx.ones((0, 2), dtype), np.ones((0, 2))),
        (mx.full((2, 67), 7, dtype), np.full((2, 67), 7)),
        (mx.full((2, 3), mx.array([0, 1, 2], dtype)), np.full((2, 3), [0, 1, 2])),
        (mx.eye(5, 7, 1, dtype), np.eye(5, 7, 1)),
        (mx.identity(3, dtype), np.identity(3)),
        (mx.tri(6, 4, -1, dtype), np.tri(6, 4, -1)),
    ]
    if dtype not in (mx.bool_, mx.complex64):
        pairs.append((mx.arange(3, 120, 7, dtype), np.arange(3, 120, 7)))
    mx.eval([made for made, _ in pairs])
    for made, expected in pairs:
        assert_same(made, cast(expected, kind))


def test_arange(device):
    assert_same(mx.arange(5, 2, mx.int8), np.arange(0, 5, 2, np.int8))
    assert_same(mx.arange(300_007), np.arange(300_007, dtype=np.int32))
    assert_same(mx.arange(10, -10, -3), np.arange(10, -10, -3, dtype=np.int32))
    assert_same(mx.arange(5, 2), np.arange(0, dtype=np.int32))
    assert_same(mx.arange(0, 3, 0.25), np.arange(0, 3, 0.25, dtype=np.float32))
    assert_same(mx.arange(2**60, 2**60 + 5, dtype=mx.int64), np.arange(2**60, 2**60 + 5))
    assert_same(
        mx.arange(12).reshape(3, 4).T[::-1] * 2, np.arange(12, dtype="i4").reshape(3, 4).T[::-1] * 2
    )


def test_linspace(device):
    for count, endpoint in [(0, True), (1, True), (50, True), (1001, False)]:
        exact = np.linspace(-2, 7, count, endpoint)
        assert_within(mx.linspace(-2, 7, count, endpoint), exact, np.dtype("f4"), 4, scale=7)
    assert mx.linspace(0.1, 0.7, 13, dtype=mx.float64)[-1].item() == 0.7


@pytest.mark.parametrize("index_dtype", INTEGERS, ids=dtype_name)
def test_take_with_every_index_dtype(device, index_dtype):
    kind = numpy_dtype(index_dtype)
    indices = np.array([[2, 0, 1], [1, 1, -1 if kind.kind == "i" else 2]], kind)
    for axis in (None, 1, -1):
        taken = mx.take(from_numpy(X), from_numpy(indices), axis)
        assert_same(taken, np.take(X, indices.astype(int), axis))


@pytest.mark.parametrize("dtype", [mx.uint8, mx.float16, mx.float32, mx.int64], ids=dtype_name)
def test_large_gathers(device, dtype):
    rng = generator("gather", dtype_name(dtype))
    x = Interval()(rng, numpy_dtype(dtype), (1_009, 131))
    for way in (dense, transposed):
        a = way(x)[1]
        for axis, count in [(None, 200_003), (0, 3_001), (1, 257)]:
            extent = x.size if axis is None else x.shape[axis]
            indices, picks = flipped(rng.integers(-extent, extent, count, np.int32))
            assert_same(mx.take(a, picks, axis), np.take(x, indices, axis))
        for axis, shape in [(0, (301, 131)), (1, (1_009, 200)), (1, (1, 5))]:
            indices, picks = transposed(rng.integers(-131, 131, shape))
            assert_same(mx.take_along_axis(a, picks, axis), np.take_along_axis(x, indices, axis))


def test_take_with_a_scalar_or_no_index(device):
    assert_same(mx.take(from_numpy(X), 2, axis=1), X[:, 2])
    assert_same(mx.take(from_numpy(X), mx.array(-1)), X[-1, -1, -1, -1])
    assert_same(
        mx.take(from_numpy(X), mx.zeros((0, 2), mx.int32), axis=0), X[np.zeros((0, 2), int)]
    )


def test_large_joins(device):
    x = generator("join").random((301, 403), np.float32)
    a, b = dense(x)[1], transposed(x)[1]
    for axis in (0, 1):
        assert_same(
            mx.concatenate([a, b * 2, a[::-1]], axis), np.concatenate([x, x * 2, x[::-1]], axis)
        )
    assert_same(mx.stack([a, b, -a], -1), np.stack([x, x, -x], -1))


def test_comparisons_with_a_tolerance(device):
    x = np.array([1, 1, 1e-9, np.inf, np.inf, np.inf, np.nan, 100], np.float32)
    y = np.array([1 + 5e-6, 1.001, 0, np.inf, -np.inf, 1, np.nan, 101], np.float32)
    a, b = from_numpy(x), from_numpy(y)
    for options in [{}, {"equal_nan": True}, {"rtol": 0.02, "atol": 0.0}]:
        assert_same(mx.isclose(a, b, **options), np.isclose(x, y, **options))
    assert mx.allclose(a, a, equal_nan=True).item()
    assert not mx.allclose(a, a).item()


@pytest.mark.parametrize("dtype", [mx.bfloat16, mx.float64, mx.complex64], ids=dtype_name)
def test_array_equal(device, dtype):
    a = mx.array([1.0, float("nan"), 0.0]).astype(dtype)
    assert not mx.array_equal(a, a).item()
    assert mx.array_equal(a, a, equal_nan=True).item()
    assert not mx.array_equal(a, a[::-1], equal_nan=True).item()
    assert not mx.array_equal(a[:1], a[None, :1]).item()


def test_nan_to_num_and_rounding_to_decimals(device):
    x = np.array([np.nan, np.inf, -np.inf, 1.25, -2.5], np.float32)
    assert_same(mx.nan_to_num(from_numpy(x)), np.nan_to_num(x))
    assert_same(mx.nan_to_num(from_numpy(x), 1, 2, -3), np.array([1, 2, -3, 1.25, -2.5], "f4"))
    exact = np.array([np.nan, np.inf, -np.inf, 1.2, -2.5])
    assert_within(mx.round(from_numpy(x), 1), exact, x.dtype, 1)


MISFITS = {
    "add": lambda a: a + mx.ones(7),
    "reshape": lambda a: mx.reshape(a, (7, -1)),
    "transpose": lambda a: mx.transpose(a, (0, 0, 1, 2)),
    "squeeze": lambda a: mx.squeeze(a, 1),
    "broadcast_to": lambda a: mx.broadcast_to(a, (4, 5)),
    "concatenate": lambda a: mx.concatenate([a, a[:, :2]], axis=0),
    "stack": lambda a: mx.stack([a, a[:1]]),
    "split": lambda a: mx.split(a, 2, axis=1),
    "take": lambda a: mx.take(a, mx.array([0.5]), axis=0),
    "take_along_axis": lambda a: mx.take_along_axis(a, mx.array([0]), axis=0),
    "as_strided": lambda a: mx.as_strided(a, (61, 2), (2, 1)),
    "view": lambda a: mx.view(a, mx.int64),
    "arange": lambda a: mx.arange(0, 5, 0),
}


@pytest.mark.parametrize("name", MISFITS)
def test_a_misfit_is_refused_at_the_call_by_name(name):
    with pytest.raises(ValueError, match=rf"\[{name}\]"):
        MISFITS[name](from_numpy(X))


@pytest.mark.parametrize("name", ["sum", "argmax", "cumsum", "sort", "flip", "expand_dims"])
def test_an_axis_out_of_range_is_an_index_error(name):
    with pytest.raises(IndexError, match=rf"\[{name}\].*-9"):
        getattr(mx, name)(from_numpy(X), axis=-9)
