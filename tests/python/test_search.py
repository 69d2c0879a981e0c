"""Finding, looking up and counting values, against NumPy."""

import numpy as np
import pytest
from arrays import DTYPES, dtype_name, from_numpy, numpy_dtype, to_numpy

import wootz
import wootz.core as mx

each_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=dtype_name)


def draw(dtype, shape, seed=0):
    """Values with many ties, and the special ones of a float."""
    rng = np.random.default_rng(seed)
    x = rng.integers(-20, 21, shape).astype(float)
    if dtype == mx.bool_:
        return x > 0
    if dtype == mx.complex64:
        return (x // 4 + 1j * rng.integers(-2, 3, shape)).astype(np.complex64)
    if mx.issubdtype(dtype, mx.integer):
        return x.astype(np.int64).astype(numpy_dtype(dtype))
    for value, special in ((20, np.inf), (-20, -np.inf), (1, -0.0), (2, np.nan)):
        x = np.where(x == value, special, x)
    return (x / 4).astype(numpy_dtype(dtype))


def plain(x):
    """NumPy cannot order bfloat16."""
    return x.astype(np.float32) if x.dtype == numpy_dtype(mx.bfloat16) else x


def assert_equal(results, expected):
    if not isinstance(expected, tuple):
        results, expected = (results,), (expected,)
    for result, wanted in zip(results, expected, strict=True):
        assert result.shape == np.shape(wanted)
        np.testing.assert_array_equal(plain(to_numpy(result)), plain(np.asarray(wanted)))


@pytest.mark.parametrize("share", [0, 0.003, 0.5, 1])
@pytest.mark.parametrize("size", [0, 1, 63, 64, 65, 8193, 2**15, 300_007])
def test_a_mask_keeps_elements_of_each_width(device, size, share):
    mask = np.random.default_rng(size).random(size) < share
    picks = mx.array(mask)
    assert_equal(mx.flatnonzero(picks), np.flatnonzero(mask))
    assert mx.count_nonzero(picks).item() == mask.sum()
    for dtype in (np.uint8, np.int16, np.float32, np.int64):
        x = np.arange(size).astype(dtype)
        a = from_numpy(x)
        assert_equal(a[picks], x[mask])
        assert_equal(a[3:][picks[3:]], x[3:][mask[3:]])
        values = x[::-1][: mask.sum()].copy()
        a[picks] = from_numpy(values)
        x[mask] = values
        assert_equal(a, x)


def test_a_mask_of_many_blocks(device):
    mask = np.random.default_rng(0).integers(0, 99, 9_000_001, np.uint8) == 0
    for part in mask, mask[:-99_999], mask:
        assert_equal(mx.flatnonzero(mx.array(part)), np.flatnonzero(part))


def test_a_masked_write_leaves_snapshots_and_spare_values_alone(device):
    a = mx.arange(5)
    snapshot, mask = a[:], a > 2
    a[mask] = mx.arange(10, 19)
    assert (a.tolist(), snapshot.tolist()) == ([0, 1, 2, 10, 11], [0, 1, 2, 3, 4])
    with pytest.raises(ValueError, match="2 values for a mask that picks 3"):
        a[~mask] = mx.arange(2)


def test_a_mask_reads_and_writes_any_layout(device):
    x = draw(mx.int32, (37, 90))
    a = from_numpy(x).T[::-2]
    x = x.T[::-2].copy()
    assert_equal(a[a > 3], x[x > 3])
    assert_equal(a[a[:, 0] > 3], x[x[:, 0] > 3])
    a[a > 3] = mx.arange((x > 3).sum().item())
    x[x > 3] = np.arange((x > 3).sum())
    assert_equal(a, x)


def test_a_masked_read_is_two_stages(device):
    x, mask = mx.array(np.ones(999, np.float32)), mx.array(np.arange(999) % 3 == 0)
    with wootz.profile() as run:
        mx.eval(x[mask])
    assert len(run.stages) == 2


def test_a_later_write_to_a_mask_does_not_reach_a_pending_read(device):
    mask = mx.array(np.arange(999) == 5)
    picked = mx.arange(999)[mask]
    np.array(mask, copy=False)[:] = True
    assert picked.tolist() == [5]


@each_dtype
def test_nonzero_elements_are_found_and_counted(device, dtype):
    for shape in ((50,), (4, 9, 7), (3, 0)):
        x = draw(dtype, shape)
        a, x = from_numpy(x).T, plain(x).T
        assert_equal(mx.nonzero(a), np.nonzero(x))
        assert_equal(mx.argwhere(a), np.argwhere(x))
        for axis in (None, -1, (0,)):
            counts = mx.count_nonzero(a, axis=axis, keepdims=True)
            assert counts.dtype == mx.int32
            assert_equal(counts, np.count_nonzero(x, axis, keepdims=True))


def test_a_scalar_has_rows_without_indices(device):
    assert [mx.argwhere(mx.array(x)).shape for x in (0, 3)] == [(0, 0), (1, 0)]


@each_dtype
@pytest.mark.parametrize("entries", [0, 1, 2, 24, 100, 9000])
def test_values_are_looked_up(device, dtype, entries):
    table, x = draw(dtype, entries, seed=1), draw(dtype, (50, 30))
    ordered = np.sort(plain(table)).astype(table.dtype)
    for side in ("left", "right"):
        places = mx.searchsorted(from_numpy(ordered), from_numpy(x).T, side)
        assert places.dtype == mx.uint32
        assert_equal(places, np.searchsorted(plain(ordered), plain(x).T, side))
    expected = np.isin(plain(x), plain(table))
    assert_equal(mx.isin(from_numpy(x), from_numpy(table)), expected)
    assert_equal(mx.isin(from_numpy(x), from_numpy(table), invert=True), ~expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64, np.uint64])
@pytest.mark.parametrize("power", [1, 9])
@pytest.mark.parametrize(("entries", "count"), [(700, 9000), (8200, 140_000)])
def test_many_values_are_looked_up_in_an_even_or_a_skewed_table(
    device, dtype, power, entries, count
):
    rng = np.random.default_rng(0)
    top = 1e30 if np.dtype(dtype).kind == "f" else np.iinfo(dtype).max / 2
    table = np.sort((rng.uniform(0.1, 0.9, entries) ** power * top).astype(dtype))
    x = np.concatenate([table, table + 1, (rng.random(count) ** power * top).astype(dtype)])
    if x.dtype.kind == "f":
        x[:3] = np.nan, np.inf, -np.inf
    for side in ("left", "right"):
        places = mx.searchsorted(from_numpy(table), from_numpy(x), side)
        assert_equal(places, np.searchsorted(table, x, side))
    assert_equal(mx.isin(from_numpy(x), from_numpy(table)), np.isin(x, table))
    shuffled = from_numpy(np.concatenate([table[:1], rng.permutation(table), table[-1:]]))
    assert mx.searchsorted(shuffled, from_numpy(x)).max().item() <= shuffled.size


@pytest.mark.parametrize("entries", [3000, 9000])
def test_many_values_are_looked_up_in_a_table_with_special_ends(device, entries):
    rng = np.random.default_rng(0)
    ends = np.float32([np.nan, np.nan, np.inf, -np.inf, -0.0])
    table = np.sort(np.concatenate([rng.standard_normal(entries, np.float32), ends]))
    x = np.concatenate([rng.choice(table, 140_000), ends, -ends])
    for side in ("left", "right"):
        places = mx.searchsorted(mx.array(table), mx.array(x), side)
        assert_equal(places, np.searchsorted(table, x, side))


def test_a_lookup_promotes_its_operands(device):
    assert mx.searchsorted(mx.array([1, 2]), mx.array(1.5)).item() == 1
    assert mx.isin(mx.array([1, 2, 3]), [2.0, 2.5]).tolist() == [False, True, False]


@each_dtype
@pytest.mark.parametrize("shape", [(), (0,), (7, 90)])
def test_unique_is_numpys_without_a_size(device, dtype, shape):
    x = np.asarray(draw(dtype, shape))
    a, x = from_numpy(x), plain(x)
    values, index, inverse, counts = np.unique(x, True, True, True)
    assert mx.unique(a).dtype == dtype
    assert_equal(mx.unique(a), values)
    assert_equal(mx.unique(a, return_counts=True), (values, counts))
    assert_equal(mx.unique(a, None, True, True), (values, index, inverse.reshape(shape)))
    assert_equal(mx.unique(a, return_inverse=True), (values, inverse.reshape(shape)))
    assert_equal(mx.unique(a, None, False, True, True), (values, inverse.reshape(shape), counts))
    assert_equal(mx.unique(a, equal_nan=False), np.unique(x, equal_nan=False))


@pytest.mark.parametrize(("dtype", "least"), [(np.uint8, 0), (np.int32, 7), (np.int64, -7)])
def test_unique_of_many_small_integers(device, dtype, least):
    numbers = np.random.default_rng(0).integers(0, 80, (2, 2**20), np.uint8)
    values = np.arange(least, least + 240, 3).astype(dtype)
    results = mx.unique(from_numpy(values[numbers]), return_inverse=True, return_counts=True)
    assert to_numpy(results[0]).dtype == dtype
    assert_equal(results, (values, numbers, np.bincount(numbers.ravel())))


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.float32, np.uint64, np.complex64])
@pytest.mark.parametrize("shape", [(9,), (40, 1), (90, 2), (3, 70, 3), (0, 3)])
def test_unique_along_an_axis(device, dtype, shape):
    x = (np.random.default_rng(0).random(shape) ** 9 * -3).astype(np.int8).astype(dtype)
    for axis in range(-1, x.ndim - 1):
        results = mx.unique(from_numpy(x), None, True, True, True, axis=axis)
        values, index, inverse, counts = np.unique(x, True, True, True, axis)
        assert_equal(results, (values, index, inverse.ravel(), counts))


@pytest.mark.parametrize("size", [1, 8192, 2**17, 2**17 + 1])
def test_unique_counts_long_and_short_runs(device, size):
    for x in np.arange(size, dtype=np.int32)[::-1] ** 2 % 5003, np.arange(size, dtype=np.int32):
        assert_equal(mx.unique(from_numpy(x), return_counts=True), np.unique(x, return_counts=True))


def test_unique_rows_with_nan_or_a_size(device):
    nan = np.nan
    a = mx.array([[1, nan], [0, 2], [1, nan], [-0.0, 2]])
    assert_equal(mx.unique(a, axis=0), [[0, 2], [1, nan], [1, nan]])
    assert_equal(mx.unique(a, axis=0, equal_nan=True), [[0, 2], [1, nan]])
    padded = mx.unique(a.T, 4, return_counts=True, fill_value=9, axis=1)
    assert_equal(padded, ([[0, 1, 1, 9], [2, nan, nan, 9]], [2, 1, 1, 0]))
    with pytest.raises(IndexError, match=r"\[unique\] Axis 2"):
        mx.unique(a, axis=2)


def test_unique_is_mlxs_with_a_size(device):
    def unique(values, size, fill=None):
        with wootz.profile() as run:
            results = mx.unique(mx.array(values), size, True, True, True, fill)
        assert not run.stages
        assert [result.dtype for result in results[1:]] == [mx.uint32, mx.uint32, mx.int32]
        return results

    nan = np.nan
    assert_equal(
        unique([nan, 1, nan, -0.0, 0.0], 5),
        ([0, 1, nan, nan, 0], [3, 1, 0, 2, 3], [2, 1, 3, 0, 0], [2, 1, 1, 1, 0]),
    )
    assert_equal(
        unique([2, 1, 2, 3, 1], 4, 0), ([1, 2, 3, 0], [1, 0, 3, 1], [1, 0, 1, 2, 0], [2, 2, 1, 0])
    )
    assert_equal(unique([3, 1, 5, 5], 2), ([1, 3], [1, 0], [1, 0, 1, 1], [1, 1]))
    assert_equal(unique([3, 1], 0), ([], [], [0, 0], []))
    assert_equal(unique([], 2, 3), ([3, 3], [0, 0], [], [0, 0]))
    assert_equal(mx.unique(mx.array([5, 4]), 20_000, fill_value=0), np.pad([4, 5], (0, 19_998)))
    assert_equal(mx.unique(mx.arange(100_000)[::-1], 40_000), np.arange(40_000))


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int32, np.uint32, np.int64])
@pytest.mark.parametrize("size", [0, 99, 999])
def test_bincount(device, dtype, size):
    rng = np.random.default_rng(0)
    x, weights = rng.integers(0, 50, size).astype(dtype), rng.integers(0, 99, size, np.uint8)
    assert_equal(mx.bincount(from_numpy(x)), np.bincount(x))
    for w in (weights, weights.astype(np.float32)):
        assert_equal(mx.bincount(from_numpy(x), from_numpy(w), 70), np.bincount(x, w, 70))


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
@pytest.mark.parametrize(
    "options", [{}, {"bins": 77}, {"bins": 30, "range": (-1.3, 2)}, {"bins": [-9, 0, 0.1, 2]}]
)
def test_histogram(device, dtype, options):
    rng = np.random.default_rng(0)
    x = rng.normal(0, 3, (50, 99)).round(1).astype(dtype)  # Many lie on an edge.
    for sample in (x, x[:0], x[:1, :1]):
        assert_equal(mx.histogram(from_numpy(sample), **options), np.histogram(sample, **options))
    weights = rng.random(x.shape, np.float32)
    density, _ = mx.histogram(from_numpy(x), density=True, weights=mx.array(weights), **options)
    expected, _ = np.histogram(x, density=True, weights=weights, **options)
    np.testing.assert_allclose(density, expected, rtol=1e-3)


@pytest.mark.parametrize("bins", [1, 100, 5000, 70_000])
def test_a_histogram_of_many_values(device, bins):
    x = np.random.default_rng(0).standard_normal(200_000, np.float32).clip(-9, 2)
    edges = np.linspace(-2, 2, bins + 1, dtype=np.float32)
    assert_equal(mx.histogram(mx.array(x), mx.array(edges)), np.histogram(x, edges))


def test_a_histogram_leaves_out_nan(device):
    assert mx.histogram(mx.array([0, mx.nan, 1, mx.inf]), 2, (0, 1))[0].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("message", "call"),
    [
        (r"\[nonzero\].*no axes", lambda a: mx.nonzero(a[0])),
        (r"\[searchsorted\].*one axis", lambda a: mx.searchsorted(a[None], a)),
        (r"\[searchsorted\].*'middle'", lambda a: mx.searchsorted(a, a, "middle")),
        (r"\[unique\].*negative", lambda a: mx.unique(a, -1)),
        (r"\[unique\].*one element", lambda a: mx.unique(a, 5, fill_value=a)),
        (r"\[unique\].*needs a `fill_value`", lambda a: mx.unique(a[:0], 5)),
        (r"\[bincount\].*value -1", lambda a: mx.bincount(a - 1)),
        (r"\[bincount\].*float32", lambda a: mx.bincount(a / 2)),
        (r"\[bincount\].*Weights", lambda a: mx.bincount(a, a[1:])),
        (r"\[histogram\] Got 0 bins", lambda a: mx.histogram(a, 0)),
        (r"\[histogram\].*ascending", lambda a: mx.histogram(a, [2, 1])),
        (r"\[histogram\].*from 2 to 1", lambda a: mx.histogram(a, 3, (2, 1))),
        (r"\[histogram\].*nan", lambda a: mx.histogram(a / 0)),
    ],
)
def test_a_bad_argument_is_named(message, call):
    with pytest.raises(ValueError, match=message):
        call(mx.arange(3))


def test_uint64_and_signed_integers_compare_exactly(device):
    unsigned = [0, 2**24 + 1, 2**63 - 1, 2**63, 2**64 - 1]
    signed = [-(2**63), -1, 0, 2**24, 2**63 - 1]
    sides = [(unsigned, mx.array(unsigned, mx.uint64)), (signed, mx.array(signed, mx.int64))]
    for (table, a), (values, b) in sides, sides[::-1]:
        assert mx.isin(b, a).tolist() == [value in table for value in values]
        assert mx.searchsorted(a, b).tolist() == [sum(t < v for t in table) for v in values]
        assert mx.searchsorted(a, b, "right").tolist() == [
            sum(t <= v for t in table) for v in values
        ]


@pytest.mark.parametrize("dtype", [mx.float16, mx.float32, mx.float64])
def test_isin_agrees_with_equality_on_python_floats(device, dtype):
    a = mx.array([0.1, 0.2], dtype)
    for tests in 0.1, [0.1], np.array([0.1]):
        assert mx.isin(a, tests).tolist() == [True, False]
    assert mx.isin(0.1, a).item()
