"""`mx.linalg`, against NumPy in double precision and against each factorisation's definition."""

import concurrent.futures
import os
import subprocess
import sys

import numpy as np
import pytest
from arrays import from_numpy

import wootz.core as mx

la = mx.linalg
TYPES = [np.float32, np.float64, np.complex64]
# One small matrix, full and partly full vectors of them, a panel, and several levels of blocks.
SQUARES = [
    (1, 1),
    (19, 2, 2),
    (150, 3, 3),
    (37, 4, 4),
    (2, 5, 19, 19),
    (3, 29, 29),
    (2, 75, 75),
    (301, 301),
]
OBLONGS = [(5, 1), (1, 5), (21, 7, 3), (131, 2, 6), (130, 45), (2, 40, 101)]
# For the GPU alone: panels in one block and in a cluster, and the libraries.
LARGE = [(2, 270, 270), (700, 290), (2, 90, 400)]
each_type = pytest.mark.parametrize("dtype", TYPES, ids=lambda t: t.__name__)
each_square = pytest.mark.parametrize("shape", SQUARES, ids=str)
each_shape = pytest.mark.parametrize("shape", [*SQUARES[:-1], (150, 150), *OBLONGS], ids=str)


@pytest.fixture
def gpu(device):
    if device != mx.gpu:
        pytest.skip("These sizes are thresholds of the GPU's.")
    return device


@pytest.fixture(params=[(130, 4, 4), (9, 70, 70), None], ids=str)
def way(request, device):
    """A shape for each way of running: in lanes or threads, in a block, and in the libraries."""
    if request.param is None and device == mx.cpu:
        pytest.skip("The CPU has two ways.")
    return request.param or (6, 300, 300)


def draw(shape, dtype=np.float32, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(shape)
    return (x + 1j * rng.standard_normal(shape) if dtype == np.complex64 else x).astype(dtype)


def wide(x):
    x = np.array(x)
    return x.astype(np.promote_types(x.dtype, np.float64))


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def regular(shape, dtype=np.float32):
    """Well conditioned, and in need of pivoting."""
    n = shape[-1]
    return (draw(shape, dtype) / n**0.5 + 5 * np.eye(n, dtype=dtype))[..., ::-1, :]


def definite(shape, dtype=np.float32):
    x = regular(shape, dtype)
    return x @ adjoint(x)


def triangle(x, upper):
    return np.triu(x) if upper else np.tril(x)


def poisoned(x, upper):
    """With NaN in the triangle that must not be read."""
    return np.where(triangle(np.ones(x.shape, bool), upper), x, np.nan).astype(x.dtype)


def assert_near(actual, expected, dtype, units=100):
    """Within so many units of rounding of the greatest element."""
    actual, expected = wide(actual), wide(expected)
    assert actual.shape == expected.shape
    bound = units * np.finfo(dtype).eps * np.abs(expected).max(initial=0)
    assert np.abs(actual - expected).max(initial=0) <= bound


def assert_orthonormal(q, dtype, units=100):
    gram = adjoint(wide(q)) @ wide(q)
    assert_near(gram, np.broadcast_to(np.eye(q.shape[-1]), gram.shape), dtype, units)


@each_type
@pytest.mark.parametrize("keepdims", [False, True])
def test_norms(device, dtype, keepdims):
    x = draw((4, 5, 6), dtype)
    x[0, 0, 0] = 0
    cases = [(None, None), (None, 1), (None, (2, 0)), ("fro", (0, 1))]
    cases += [(order, axis) for order in (0, 1, 2, 3, 0.5, np.inf, -np.inf) for axis in (0, -1)]
    cases += [(order, axes) for order in (1, -1, np.inf, -np.inf) for axes in ((1, 2), (-1, 0))]
    cases += [(order, axes) for order in (2, -2, "nuc") for axes in ((0, 1), (2, 0), (2, 1))]
    for order, axis in cases:
        result = np.array(la.norm(from_numpy(x), order, axis, keepdims))
        assert result.dtype == x.real.dtype
        assert_near(result, np.linalg.norm(wide(x), order, axis, keepdims), dtype)


def test_norms_of_other_dtypes(device):
    assert mx.matrix_norm is la.norm
    for dtype, result in [(mx.int32, mx.float32), (mx.float16, mx.float16)]:
        norm = la.norm(mx.array([300, -400], dtype))
        assert (norm.dtype, norm.item()) == (result, 500)
    assert la.norm(mx.array(-2.0)).item() == 2
    assert la.norm(mx.zeros((0, 3))).item() == 0


def test_cross(device):
    a, b = draw((5, 3)), draw((3,), seed=1)
    assert_near(la.cross(mx.array(a), mx.array(b)), np.cross(a, b), np.float32)
    assert_near(la.cross(mx.array(a.T), mx.array(b[:, None]), 0), np.cross(a, b).T, np.float32)
    c = draw((5, 3), seed=2)
    assert la.cross(mx.array(a), mx.array(c)).tolist() == np.cross(a, c).tolist()
    assert la.cross(mx.array([1, 2]), mx.array([3, 4])).tolist() == [0, 0, -2]
    assert la.cross(mx.array([1, 2]), mx.array([3, 4, 5])).tolist() == [10, -5, -2]


@each_type
@each_square
@pytest.mark.parametrize("upper", [False, True])
def test_cholesky(device, shape, dtype, upper):
    x = definite(shape, dtype)
    factor = la.cholesky(from_numpy(poisoned(x, upper)), upper)
    lower = np.linalg.cholesky(wide(x))
    assert_near(factor, adjoint(lower) if upper else lower, dtype)
    assert_near(la.cholesky_inv(factor, upper), np.linalg.inv(wide(x)), dtype)


@each_type
@each_shape
def test_lu(device, shape, dtype):
    x = draw(shape, dtype)
    places, lower, upper = map(np.array, la.lu(from_numpy(x)))
    assert places.dtype == np.uint32
    assert np.abs(lower).max() <= (1.42 if dtype == np.complex64 else 1)
    assert_near(np.take_along_axis(wide(lower) @ upper, places[..., None], -2), x, dtype)

    packed, swaps = map(np.array, la.lu_factor(from_numpy(x)))
    order = min(shape[-2:])
    assert (np.triu(packed)[..., :order, :] == upper).all()
    for index in np.ndindex(shape[:-2]):
        rows = np.arange(shape[-2])
        for i, other in enumerate(swaps[index]):
            rows[[i, other]] = rows[[other, i]]
        assert (np.argsort(rows) == places[index]).all()


@each_type
@each_square
def test_inverse_solve_and_determinant(device, shape, dtype):
    x = regular(shape, dtype)
    a = from_numpy(x)
    inverse = np.linalg.inv(wide(x))
    assert_near(la.inv(a), inverse, dtype)
    for sides in [(shape[-1],), (*shape[:-1], 3), (shape[-1], 131), (2, *shape[:-1], 1)]:
        b = draw(sides, dtype, 1)
        assert_near(la.solve(a, from_numpy(b)), inverse @ b, dtype)
    for actual, expected in zip(la.slogdet(a), np.linalg.slogdet(wide(x)), strict=True):
        assert_near(actual, expected, dtype, 300)
    assert_near(la.det(a / 5), np.linalg.det(wide(a / 5)), dtype, 2000)


@each_type
@each_square
@pytest.mark.parametrize("upper", [False, True])
def test_triangles(device, shape, dtype, upper):
    x = regular(shape, dtype)[..., ::-1, :]
    a = from_numpy(poisoned(x, upper))
    inverse = np.linalg.inv(wide(triangle(x, upper)))
    assert_near(la.tri_inv(a, upper), inverse, dtype)
    for sides in [(shape[-1],), (*shape[:-1], 5)]:
        b = draw(sides, dtype, 1)
        assert_near(la.solve_triangular(a, from_numpy(b), upper=upper), inverse @ b, dtype)


@each_type
@each_shape
def test_qr(device, shape, dtype):
    x = draw(shape, dtype)
    q, r = la.qr(from_numpy(x))
    assert_orthonormal(q, dtype)
    assert not np.tril(r, -1).any()
    assert_near(wide(q) @ wide(r), x, dtype)
    assert_near(r, np.linalg.qr(wide(x), "r"), dtype, 1000)  # LAPACK's signs, as in MLX.


def check_svd(x):
    u, s, vt = la.svd(from_numpy(x))
    (m, n), k = x.shape[-2:], min(x.shape[-2:])
    assert (u.shape[-2:], vt.shape[-2:]) == ((m, m), (n, n))
    # The errors of cuSOLVER's rotations grow as the order.
    units = max(100, 8 * k) if x.dtype == np.float64 and mx.default_device() == mx.gpu else 100
    assert_orthonormal(u, x.dtype, units)
    assert_orthonormal(vt, x.dtype, units)
    assert_near(wide(u)[..., :k] * wide(s)[..., None, :] @ wide(vt)[..., :k, :], x, x.dtype, units)
    expected = np.linalg.svd(wide(x), compute_uv=False)
    assert_near(s, expected, x.dtype, units)
    assert_near(la.svd(from_numpy(x), compute_uv=False), expected, x.dtype, units)


@each_type
@each_shape
def test_svd_and_pinv(device, shape, dtype):
    check_svd(draw(shape, dtype))
    x = draw(shape, dtype) / max(shape[-2:]) ** 0.5 + 5 * np.eye(*shape[-2:], dtype=dtype)
    units = max(100, 8 * min(shape[-2:])) if device == mx.gpu else 100
    assert_near(la.pinv(from_numpy(x)), np.linalg.pinv(wide(x)), dtype, units)


@pytest.mark.parametrize("rows", [10_000, 900_000])
def test_pinv_of_very_tall_matrices(device, rows):
    x = draw((rows, 2)) * np.float32([1, 100])
    assert np.abs(wide(la.pinv(mx.array(x))) @ x - np.eye(2)).max() < 1e-2
    errors = wide(la.pinv(mx.full((rows, 2), 0.1))) * (0.2 * rows) - 1  # The rank is 1.
    assert np.sqrt(np.mean(errors**2)) < 1e-3


def check_eigh(x, uplo="L"):
    a = from_numpy(poisoned(x, uplo == "U"))
    values, vectors = la.eigh(a, uplo)
    assert_orthonormal(vectors, x.dtype)
    assert_near(wide(vectors) * wide(values)[..., None, :] @ adjoint(wide(vectors)), x, x.dtype)
    assert_near(values, np.linalg.eigvalsh(wide(x)), x.dtype)
    assert_near(la.eigvalsh(a, UPLO=uplo), values, x.dtype)


@each_type
@pytest.mark.parametrize("shape", [*SQUARES[:-1], (150, 150)], ids=str)
@pytest.mark.parametrize("uplo", "LU")
def test_eigh(device, shape, dtype, uplo):
    x = draw(shape, dtype)
    check_eigh(x + adjoint(x), uplo)


@pytest.mark.parametrize("dtype", TYPES[:2], ids=lambda t: t.__name__)
def test_close_and_graded_values(cpu, dtype):
    steps = np.arange(100)
    q = np.linalg.qr(draw((100, 100), np.float64))[0]
    glue = np.where(steps[:-1] % 21 == 20, 1e-4, 1)
    wilkinson = np.diag(np.abs(steps % 21 - 10.0)) + np.diag(glue, 1) + np.diag(glue, -1)
    for x in [wilkinson, q * 0.7**steps @ q.T, q * (1 + steps % 3 + 1e-7 * steps) @ q.T]:
        check_eigh(((x + x.T) / 2).astype(dtype))
        check_svd(x.astype(dtype))


@each_type
@pytest.mark.parametrize("shape", [(1, 1), (131, 4, 4), (3, 45, 45), (140, 140)], ids=str)
def test_eig(device, shape, dtype):
    x = draw(shape, dtype)
    values, vectors = la.eig(from_numpy(x))
    assert values.dtype == vectors.dtype == mx.complex64
    vectors = wide(vectors)
    assert_near(x @ vectors, vectors * wide(values)[..., None, :], np.float32)
    assert_near(np.linalg.norm(vectors, axis=-2), np.ones(shape[:-1]), np.float32)
    found = wide(la.eigvals(from_numpy(x)))
    distances = np.abs(found[..., None, :] - np.linalg.eigvals(wide(x))[..., None])
    assert distances.min(-1).max() < 1e-3


@each_type
@pytest.mark.parametrize("shape", LARGE, ids=str)
def test_large_matrices(gpu, shape, dtype):
    test_lu(gpu, shape, dtype)
    test_qr(gpu, shape, dtype)
    test_svd_and_pinv(gpu, shape, dtype)
    if shape[-1] == shape[-2]:
        test_eig(gpu, shape, dtype)
        test_inverse_solve_and_determinant(gpu, shape, dtype)
        for upper in (False, True):
            test_cholesky(gpu, shape, dtype, upper)
            test_triangles(gpu, shape, dtype, upper)
            test_eigh(gpu, shape, dtype, "LU"[upper])


@pytest.mark.parametrize("count", [1, 130])
def test_eig_of_hard_matrices(device, count):
    cycle = np.roll(np.eye(5), 1, 0)
    jordan = np.eye(5, k=1) + np.eye(5)
    grades = 100.0 ** np.arange(5)
    for x in [np.zeros((5, 5)), np.ones((5, 5)), cycle, jordan, jordan.T, draw((5, 5)) * 1e30]:
        values, vectors = map(wide, la.eig(mx.array(np.tile(x, (count, 1, 1)), mx.float32)))
        assert np.abs(x @ vectors - vectors * values[:, None]).max() <= 1e-5 * np.abs(x).max()
        assert (np.sort(values) == np.sort(values.conj())).all()
    x = draw((count, 5, 5))
    graded = la.eigvals(mx.array(x * grades / grades[:, None], mx.float32))
    assert_near(np.sort(np.abs(wide(graded))), np.sort(np.abs(np.linalg.eigvals(x))), "f", 1000)


@pytest.mark.parametrize(
    ("rows", "dtype"),
    [
        (4_097, np.float32),
        (4_097, np.complex64),
        (8_193, np.float32),
        (20_480, np.float64),
        (20_481, np.float32),
    ],
)
def test_tall_panels(gpu, rows, dtype):
    test_lu(gpu, (rows, 37), dtype)
    test_qr(gpu, (rows, 37), dtype)


@pytest.mark.parametrize("shape", [(8_200, 11, 11), (12, 175, 175)], ids=str)
def test_long_batches(gpu, shape):
    """A thread takes each small matrix, and a block works on each large one in global memory."""
    dtype = np.float32 if shape[-1] == 11 else np.float64
    x = definite(shape, dtype)
    assert_near(la.cholesky(from_numpy(x)), np.linalg.cholesky(wide(x)), dtype)
    assert_near(la.inv(from_numpy(x)), np.linalg.inv(wide(x)), dtype)
    q, r = la.qr(from_numpy(x))
    assert_orthonormal(q, dtype)
    assert_near(wide(q) @ np.triu(r), x, dtype)
    check_eigh(x)


def test_an_error_spoils_what_follows_from_it(device):
    inverse = la.inv(mx.zeros((3, 3)))
    mx.async_eval(doubled := inverse * 2)
    with pytest.raises(RuntimeError, match="The matrix is singular"):
        (doubled + 1).sum().item()


def test_cholesky_allows_a_last_pivot_of_zero(way):
    x = np.eye(way[-1], dtype=np.float32)
    x[-1, -1] = 0
    assert (np.array(la.cholesky(mx.broadcast_to(mx.array(x), way))) == x).all()
    with pytest.raises(RuntimeError, match="The matrix is not positive definite"):
        mx.eval(la.cholesky(mx.array(2 * x - np.eye(way[-1], dtype=np.float32))))


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_low_ranks_and_extreme_scales(way, scale):
    column = draw((*way[:-1], 1))
    x = column * adjoint(column) * np.float32(scale)
    x[1], x[2], x[3] = 0, scale, np.eye(way[-1]) * scale
    check_svd(x)
    check_eigh(x)
    q, r = la.qr(from_numpy(x))
    assert_orthonormal(q, np.float32, max(100, way[-1]))
    assert_near(wide(q) @ wide(r), x, np.float32, max(100, way[-1]))
    assert_near(la.pinv(from_numpy(x)), np.linalg.pinv(wide(x), 1e-5), np.float32)


def test_determinants_at_the_ends_of_the_range(device):
    a = from_numpy(np.diag([1e300, 1e300, -1e-300, 1e-300]))
    assert la.det(a).item() == pytest.approx(-1)
    assert [x.item() for x in la.slogdet(a * 1e5)] == pytest.approx([-1, np.log(1e20)])
    assert la.det(mx.eye(50) * 1e30).item() == np.inf
    assert la.det(mx.array([[1, 2], [3, 4]])).item() == pytest.approx(-2)
    assert la.det(mx.eye(2, dtype=mx.float16)).dtype == mx.float16


def test_a_singular_or_indefinite_matrix_is_named(way):
    x = definite(way)
    x[5, :, 2] = x[5, 2] = 0
    a, b = mx.array(x), mx.ones(way[-1])
    for result in [la.inv(a), la.tri_inv(a), la.solve(a, b), la.solve_triangular(a, b)]:
        with pytest.raises(RuntimeError, match="Matrix 5 of the batch is singular"):
            mx.eval(result)
    with pytest.raises(RuntimeError, match="Matrix 5 of the batch is not positive definite"):
        mx.eval(la.cholesky(a))
    assert [y[5].item() for y in (la.det(a), *la.slogdet(a))] == [0, 0, -np.inf]
    assert mx.isfinite(la.lu_factor(a)[0]).all().item()


@each_type
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite(way, dtype, value):
    x = definite(way, dtype)
    x[5, 1, 0] = value
    a = from_numpy(x)
    for op in [la.svd, la.pinv, la.eig, la.eigvals, la.eigh, la.eigvalsh]:
        with pytest.raises(RuntimeError, match="Matrix 5 of the batch holds a NaN"):
            mx.eval(op(a))
    results = [la.slogdet(a)[1], la.lu_factor(a)[0], la.qr(a)[1]]
    if np.isnan(value):
        results += [la.inv(a), la.cholesky(a), la.tri_inv(a)]
    for result in results:
        finite = np.isfinite(np.array(result)).reshape(len(x), -1).all(1)
        assert finite.tolist() == [index != 5 for index in range(len(x))]


def test_empty_matrices(device):
    for a in [mx.zeros((0, 0)), mx.zeros((2, 0, 0)), mx.zeros((0, 3, 3))]:
        for result in [la.inv(a), la.cholesky(a), la.pinv(a), la.solve(a, a), la.eig(a)[1]]:
            assert np.array(result).shape == a.shape
        assert la.det(a).tolist() == la.slogdet(a)[0].tolist() == np.ones(a.shape[:-2]).tolist()
    a = mx.zeros((2, 0))
    assert [x.tolist() for x in la.svd(a)] == [[[1, 0], [0, 1]], [], []]
    assert [x.tolist() for x in la.lu(a)] == [[0, 1], [[], []], []]
    assert [x.shape for x in la.qr(a)] == [(2, 0), (0, 0)]


def test_views_as_inputs(device):
    x = regular((2, 40, 40))
    assert_near(
        la.inv(mx.array(x).T.swapaxes(0, 2)[::-1, ::-1]), la.inv(mx.array(x[::-1, ::-1])), "f"
    )
    assert_near(la.inv(mx.array(x).swapaxes(1, 2)), adjoint(np.linalg.inv(x)), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: la.inv(a), "must be square"),
        (lambda a: la.qr(a[0]), "has 2 axes"),
        (lambda a: la.svd(a.astype(mx.float16)), "not float16"),
        (lambda a: la.solve(a[:, :2], a[0]), "with 2 rows"),
        (lambda a: la.eigh(a[:, :2], "X"), "UPLO is 'X'"),
        (lambda a: la.norm(a, 3), "not 3"),
        (lambda a: la.norm(a, "x"), "ord is 'x'"),
        (lambda a: la.norm(a[0], "fro"), "needs 2 axes"),
        (lambda a: la.norm(a[None], 2), "1 or 2 axes"),
        (lambda a: la.norm(a[:0], np.inf), "empty axis"),
        (lambda a: la.cross(a[:, :1], a), "size 2 or 3"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=rf"^\[linalg\.\w+\] .*{message}"):
        call(mx.ones((2, 3)))


def test_threads_may_factor_at_once(device):
    def values(seed):
        return la.svd(mx.array(draw((40, 40), seed=seed % 4)), stream=device)[0].tolist()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(values, range(40))) == [values(seed) for seed in range(4)] * 10


# Large enough that the products with vectors are split.
DIGEST = """
import zlib, wootz.core as mx
mx.set_default_device(mx.cpu)
la = mx.linalg
a = mx.sin(mx.arange(400 * 400.0) ** 1.5).reshape(400, 400)
for values, norm in (la.eigvalsh(a + a.T), a + a.T), (la.svd(a, False), a):
    assert abs(la.norm(values) / la.norm(norm) - 1).item() < 1e-5
    print(zlib.crc32(bytes(values)))
tall = a.reshape(-1, 40)
q, r = la.qr(tall)
assert abs(q @ r - tall).max().item() < 1e-4
print([zlib.crc32(bytes(x)) for x in (q, la.inv(a), la.svd(tall, False))])
"""


def test_bits_do_not_depend_on_the_thread_count():
    def digest(threads):
        environment = os.environ | {"WOOTZ_NUM_THREADS": threads}
        return subprocess.check_output([sys.executable, "-c", DIGEST], env=environment)

    assert digest("1") == digest("3")
