"""Products of matrices and tensors, against NumPy in double precision."""

import os
import subprocess
import sys

import numpy as np
import pytest
from arrays import FLOATS, dtype_name, from_numpy, numpy_dtype, to_numpy

import wootz
import wootz.core as mx

INEXACT = [*FLOATS, mx.complex64]
each_dtype = pytest.mark.parametrize("dtype", INEXACT, ids=dtype_name)


@pytest.fixture
def gpu(device):
    if device != mx.gpu:
        pytest.skip("These sizes are for the GPU's methods.")


def integers(rng, shape, dtype=mx.float32):
    """Small whole numbers, whose sums are exact in any order, so that results must be equal."""
    x = rng.integers(-3, 4, shape, np.int8)
    if dtype == mx.complex64:
        x = x + 1j * rng.integers(-3, 4, shape, np.int8)
    return x.astype(numpy_dtype(dtype))


def wide(x):
    return x.astype(np.complex128 if x.dtype == np.complex64 else np.float64)


def assert_is(result, expected, dtype=mx.float32):
    assert (result.shape, result.dtype) == (np.shape(expected), dtype)
    assert np.array_equal(to_numpy(result), np.asarray(expected).astype(numpy_dtype(dtype)))


def transposed(x):
    return from_numpy(x.swapaxes(-1, -2)).swapaxes(-1, -2)


def reversed_rows(x):
    return from_numpy(x[..., ::-1, :])[..., ::-1, :]


def spaced(x):
    return from_numpy(np.repeat(x, 2, -1))[..., ::2]


LAYOUTS = [from_numpy, transposed, reversed_rows, spaced]

# Between them, they reach each method, each way to cut a product, and the edges of the kernels.
SHAPES = [
    (1, 1, 1),
    (3, 1, 70),
    (7, 9, 5),
    (13, 37, 83),
    (50, 600, 210),
    (1600, 20, 70),
    (40, 3, 1100),
    (1, 301, 1031),
    (5, 1030, 301),
    (14, 530, 270),
    (700, 130, 1),
    (300, 200, 3),
    (900, 3, 1),
    (11001, 3, 3),
    (37, 1101, 300),
    (2, 1100, 500),
    (21, 301, 170),
    (19, 701, 790),
    (26, 801, 70),
    (1, 70001, 1),
    (2, 9000, 35),
    (20, 5000, 18),
]


@each_dtype
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_matmul_in_any_layout(device, dtype, shape):
    m, k, n = shape
    rng = np.random.default_rng(m + k + n)
    a, b = integers(rng, (m, k), dtype), integers(rng, (k, n), dtype)
    expected = wide(a) @ wide(b)
    for left, right in [(0, 0), (0, 1), (1, 0), (1, 1), (2, 2), (3, 3)]:
        assert_is(LAYOUTS[left](a) @ LAYOUTS[right](b), expected, dtype)


@each_dtype
@pytest.mark.parametrize("shape", SHAPES[2::2] + SHAPES[-1:], ids=str)
def test_addmm_rounds_once(device, dtype, shape):
    m, k, n = shape
    rng = np.random.default_rng(k)
    a, b = integers(rng, (m, k), dtype), integers(rng, (k, n), dtype)
    product = 0.5 * (wide(a) @ wide(b))
    for addend, layout in [((n,), from_numpy), ((m, 1), transposed), ((m, n), transposed)]:
        c = integers(rng, addend, dtype)
        result = mx.addmm(from_numpy(c), from_numpy(a), layout(b), alpha=0.5, beta=-2)
        assert_is(result, product - 2 * wide(c), dtype)


@pytest.mark.parametrize("dtype", [mx.float16, mx.float32, mx.float64], ids=dtype_name)
def test_every_edge_of_a_kernel(device, dtype):
    rng = np.random.default_rng(0)
    a, b = integers(rng, (9, 75), dtype), integers(rng, (75, 70), dtype)
    left, rights = from_numpy(a), (from_numpy(b), transposed(b))
    for n in range(1, 71):
        for m in (1 + n % 9, 1 + n // 8):
            k = 76 - n
            expected = wide(a[:m, :k]) @ wide(b[:k, :n])
            for right in rights:
                assert_is(left[:m, :k] @ right[:k, :n], expected, dtype)


BATCHES = [
    ((5,), (5,)),
    ((5,), (2, 5, 3)),
    ((2, 4, 5), (5,)),
    ((3, 7, 4, 5), (5, 6)),
    ((4, 5), (3, 7, 5, 6)),
    ((3, 1, 4, 5), (7, 5, 6)),
    ((2, 3, 4, 1, 32), (2, 3, 1, 32, 50)),
    ((3000, 3, 3), (3000, 3, 3)),
    ((700, 4, 4), (700, 4, 1)),
    ((700, 1, 7), (700, 7, 2)),
    ((301, 2, 2), (301, 2, 2)),
    ((2, 101, 5, 8), (101, 8, 7)),
    ((2, 3), (200, 3, 2)),
    ((2, 33, 1, 45), (33, 45, 1)),
    ((3, 29, 40), (3, 40, 7)),
    ((90, 13, 9), (90, 9, 17)),
    ((2, 200, 210), (2, 210, 190)),
    ((0, 4, 5), (5, 6)),
    ((2, 4, 0), (0, 6)),
]


@each_dtype
@pytest.mark.parametrize("shapes", BATCHES, ids=str)
def test_batches_and_vectors(device, dtype, shapes):
    rng = np.random.default_rng(1)
    a, b = (integers(rng, shape, dtype) for shape in shapes)
    expected = wide(a) @ wide(b)
    c = integers(rng, expected.shape, dtype)
    for layout in LAYOUTS if min(a.ndim, b.ndim) > 1 else LAYOUTS[:1]:
        assert_is(mx.matmul(layout(a), layout(b)), expected, dtype)
        assert_is(mx.addmm(from_numpy(c), layout(a), layout(b)), expected + wide(c), dtype)


@each_dtype
@pytest.mark.parametrize("rows", [1, 40])
def test_sums_have_full_precision(device, dtype, rows):
    rng = np.random.default_rng(2)
    a, b = (rng.random(shape).astype(numpy_dtype(dtype)) for shape in [(rows, 3000), (3000, 50)])
    allowed = {mx.float16: 2**-11, mx.bfloat16: 2**-8, mx.float64: 1e-14}.get(dtype, 2e-6)
    for layout in LAYOUTS[:2]:
        result = wide(to_numpy(from_numpy(a) @ layout(b)))
        np.testing.assert_allclose(result, wide(a) @ wide(b), rtol=1.01 * allowed)


@pytest.mark.parametrize("dtype", FLOATS, ids=dtype_name)
@pytest.mark.parametrize("rows", [2, 30])
def test_special_values_stay_in_their_rows_and_columns(device, dtype, rows):
    a, b = np.ones((rows, 37)), np.ones((37, 21))
    a[1, 36], b[36, 20] = np.nan, np.inf
    expected = np.full((rows, 21), 37.0)
    expected[:, 20], expected[1] = np.inf, np.nan
    for layout in LAYOUTS[:2]:
        result = from_numpy(a).astype(dtype) @ layout(b.astype(numpy_dtype(dtype)))
        np.testing.assert_array_equal(wide(to_numpy(result)), expected)


@pytest.mark.parametrize("dtype", [mx.bfloat16, mx.float32], ids=dtype_name)
def test_subnormals_are_kept(device, dtype):
    for left, right in [(2.0**-130, 1.0), (1.0, 2.0**-130), (2.0**-65, 2.0**-65)]:
        a, b = mx.full((60, 64), left, dtype), mx.full((64, 70), right, dtype)
        assert_is(mx.contiguous(a) @ mx.contiguous(b), np.full((60, 70), 2.0**-124), dtype)


@pytest.mark.parametrize("rows", [1, 5, 13, 40, 70])
def test_one_subnormal_row_or_column_of_bfloat16(cpu, rows):
    rng = np.random.default_rng(rows)
    a, b = integers(rng, (rows, 701)), integers(rng, (701, 790))
    tiny_a, tiny_b = a.copy(), b.copy()
    tiny_a[-1] *= 2.0**-130
    tiny_b[:, 100] *= 2.0**-130
    for left, right in [(tiny_a, b), (a, tiny_b)]:
        expected = wide(left) @ wide(right)
        for layout in LAYOUTS[:2]:
            x, w = from_numpy(left).astype(mx.bfloat16), right.astype(numpy_dtype(mx.bfloat16))
            assert_is(x @ layout(w), expected, mx.bfloat16)


def test_views_are_not_copied(device):
    x, w = mx.arange(600.0).reshape(2, 3, 100), mx.arange(7000.0).reshape(70, 100)
    mx.eval(x, w)
    with wootz.profile() as run:
        mx.eval(x[:, :, 10:] @ w[::2, 10:].T)
    assert len(run.stages) == 1


def test_bits_do_not_depend_on_threads(cpu):
    program = """
import hashlib, numpy as np, wootz.core as mx
mx.set_default_device(mx.cpu)
rng, digest = np.random.default_rng(0), hashlib.sha256()
for m, k, n in [(130, 600, 200), (1, 900, 1100), (7, 700, 500), (9, 30000, 9), (500, 300, 2)]:
    for dtype in (mx.float32, mx.bfloat16):
        a, b = (mx.array(rng.random(s, "f") - 0.5).astype(dtype) for s in [(m, k), (k, n)])
        for right in (b, mx.contiguous(b.T).T):
            digest.update(np.array((a @ right).astype(mx.float32)))
print(digest.hexdigest())
"""
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"WOOTZ_NUM_THREADS": threads}
        )
        for threads in ("1", "5")
    }
    assert len(digests) == 1


def test_operators_and_promotion(device):
    a = mx.ones((2, 2), mx.int32)
    alias = a
    a @= mx.ones((2, 3), mx.float16)
    assert_is(alias, np.full((2, 3), 2), mx.float16)
    assert_is(mx.addmm(mx.ones(2), a, a.T), np.full((2, 2), 13))
    assert_is(mx.addmm(mx.full(2, mx.nan), a, a.T, beta=0), np.full((2, 2), 12))
    with pytest.raises(TypeError):
        a @ 2


@each_dtype
@pytest.mark.parametrize("rows", [1, 7, 300])
def test_gather_mm(device, dtype, rows):
    rng = np.random.default_rng(3)
    a, b = integers(rng, (6, 1, rows, 20), dtype), integers(rng, (2, 2, 20, 9), dtype)
    left, right = rng.integers(-6, 6, (5, 1)), rng.integers(0, 4, (6, 3)).astype(np.uint32)
    flat_a, flat_b = wide(a)[:, 0], wide(b).reshape(4, 20, 9)
    x, w = from_numpy(a), transposed(b)
    assert_is(mx.gather_mm(x, w, rhs_indices=mx.array(right)), wide(a) @ flat_b[right], dtype)
    result = mx.gather_mm(x, w, mx.array(left), mx.array(right[0]))
    assert_is(result, flat_a[left] @ flat_b[right[0]], dtype)
    order = np.sort(right[:, 0])
    result = mx.gather_mm(x[:, 0], w, rhs_indices=mx.array(order), sorted_indices=True)
    assert_is(result, flat_a @ flat_b[order], dtype)
    assert_is(
        mx.gather_mm(x[0, 0, 0], w, None, mx.array(order)), flat_a[0, 0] @ flat_b[order], dtype
    )


# (m, k, n), on both sides of what chooses a GPU's method, with aligned lines and without.
GPU_SHAPES = [
    (1, 4096, 520),
    (1, 40000, 24),
    (4, 2056, 1032),
    (5, 2056, 1032),
    (24, 1025, 1033),
    (32, 1024, 1032),
    (33, 72, 136),
    (264, 520, 200),
    (49, 16, 16),
    (49, 17, 16),
    (3, 4099, 4101),
    (130, 70, 17001),
    (3000, 8, 32),
    (801, 803, 805),
]


@pytest.mark.parametrize("dtype", [mx.bfloat16, mx.float32], ids=dtype_name)
@pytest.mark.parametrize("shape", GPU_SHAPES, ids=str)
def test_each_gpu_method(gpu, dtype, shape):
    m, k, n = shape
    rng = np.random.default_rng(m)
    a, b, c = (integers(rng, s, dtype) for s in [(m, k), (k, n), (n,)])
    expected = a.astype(np.float32) @ b.astype(np.float32)
    for left in LAYOUTS[:2]:
        for right in LAYOUTS[:2]:
            assert_is(left(a) @ right(b), expected, dtype)
    assert_is(mx.addmm(from_numpy(c), from_numpy(a), transposed(b)), expected + wide(c), dtype)


@pytest.mark.parametrize("dtype", [mx.float32, mx.float64], ids=dtype_name)
def test_large_unaligned_product(gpu, dtype):
    rng = np.random.default_rng(10)
    a, b, c = (integers(rng, s, dtype) for s in [(1537, 1539), (1539, 1541), (1541,)])
    assert_is(mx.addmm(from_numpy(c), transposed(a), from_numpy(b)), a @ b + c, dtype)


GPU_BATCHES = [
    ((48, 48), (48, 48)),
    ((300, 48, 47), (300, 47, 48)),
    ((300, 17, 16), (300, 16, 33)),
    ((16, 49, 48), (16, 48, 48)),
    ((70000, 56, 8), (70000, 8, 8)),
    ((30, 1, 192, 200), (2, 200, 208)),
    ((2, 1, 3, 1, 2, 6, 5), (2, 1, 3, 1, 5, 7)),
]


@pytest.mark.parametrize("dtype", [mx.float16, mx.float32], ids=dtype_name)
@pytest.mark.parametrize("shapes", GPU_BATCHES, ids=str)
def test_each_gpu_method_for_batches(gpu, dtype, shapes):
    rng = np.random.default_rng(9)
    a, b = (integers(rng, shape, dtype) for shape in shapes)
    expected = a.astype(np.float32) @ b.astype(np.float32)
    assert_is(from_numpy(a) @ transposed(b), expected, dtype)


@pytest.mark.parametrize("dtype", [mx.bfloat16, mx.float32], ids=dtype_name)
@pytest.mark.parametrize("tokens", [2, 20, 700])
@pytest.mark.parametrize("depth", [1024, 99])
def test_gather_mm_of_experts(device, dtype, tokens, depth):
    rng = np.random.default_rng(tokens)
    x, w = integers(rng, (tokens, 1, 1, depth), dtype), integers(rng, (8, 136, depth), dtype)
    picks = np.minimum(rng.geometric(0.3, (tokens, 2)), 7).astype(np.int32)
    every = (wide(x[:, 0, 0]) @ wide(w).reshape(-1, depth).T).reshape(tokens, 8, 1, -1)
    expected = every[np.arange(tokens)[:, None], picks]
    result = mx.gather_mm(from_numpy(x), from_numpy(w).swapaxes(1, 2), None, mx.array(picks))
    assert_is(result, expected, dtype)


@each_dtype
def test_segmented_mm(device, dtype):
    rng = np.random.default_rng(4)
    a, b = integers(rng, (19, 90), dtype), integers(rng, (90, 21), dtype)
    segments = [(0, 31), (31, 31), (20, 90), (90, 4)]
    expected = np.stack([wide(a)[:, i:j] @ wide(b)[i:j] for i, j in segments])
    result = mx.segmented_mm(transposed(a), from_numpy(b), mx.array(segments).reshape(2, 2, 2))
    assert_is(result, expected.reshape(2, 2, 19, 21), dtype)


def test_bad_indices_raise_at_eval(device):
    a = mx.ones((2, 3, 3))
    for index in (mx.array([2]), mx.array([-3]), mx.array([2**64 - 1], mx.uint64)):
        with pytest.raises(IndexError, match="gather_mm"):
            mx.eval(mx.gather_mm(a, a, index))
    with pytest.raises(IndexError, match="gather_mm"):
        mx.eval(mx.gather_mm(a[0], a, None, mx.arange(20) // 9))
    with pytest.raises(IndexError, match="segmented_mm"):
        mx.eval(mx.segmented_mm(a[0], a[0], mx.array([0, 4])))


@pytest.mark.parametrize("kind", [bool, np.float32])
def test_block_masked_mm(device, kind):
    rng = np.random.default_rng(5)
    a, b = integers(rng, (2, 70, 40)), integers(rng, (40, 100))
    out, lhs, rhs = (rng.integers(0, 3, s).astype(kind) for s in [(3, 4), (2, 3, 2), (2, 4)])

    def masked(x, mask):
        return x * mask.repeat(32, -1).repeat(32, -2)[..., : x.shape[-2], : x.shape[-1]]

    result = mx.block_masked_mm(*map(mx.array, (a, b)), 32, *map(mx.array, (out, lhs, rhs)))
    assert_is(result, masked(masked(a, lhs) @ masked(b, rhs), out))
    hidden = mx.block_masked_mm(mx.full((2, 2), mx.nan), mx.eye(2), mask_lhs=mx.array([[False]]))
    assert_is(hidden, np.zeros((2, 2)))


EQUATIONS = {
    "ij,jk": [(3, 4), (4, 5)],
    "ij,jk->ki": [(3, 4), (4, 5)],
    "bhqd, bhkd -> bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
    "bqhd,bkhd->bhkq": [(2, 4, 3, 5), (2, 6, 3, 5)],
    "ij,ij->i": [(3, 4), (3, 4)],
    "ij,ij->ij": [(3, 1), (1, 4)],
    "ij,jk->ik": [(3, 1), (4, 5)],
    "i,j": [(3,), (4,)],
    "i,i": [(3,), (3,)],
    "i,": [(3,), ()],
    "ii": [(3, 3)],
    "iji->ji": [(3, 2, 3)],
    "iiij,jkk->i": [(2, 2, 2, 3), (3, 4, 4)],
    "bA": [(2, 3)],
    "ijk->j": [(2, 3, 4)],
    "...ij,...jk": [(2, 1, 3, 4), (5, 4, 2)],
    "i...,i->...": [(3, 2, 4), (3,)],
    "ij,jk,kl->il": [(2, 9), (9, 8), (8, 3)],
    "ab,ac,ad,bcd->a": [(2, 3), (2, 4), (2, 5), (3, 4, 5)],
    "ij,kl->ik": [(2, 3), (4, 5)],
    "ij,kj->ik": [(3, 0), (2, 0)],
}


@pytest.mark.parametrize("equation", EQUATIONS)
def test_einsum(device, equation):
    rng = np.random.default_rng(6)
    operands = [integers(rng, shape) for shape in EQUATIONS[equation]]
    assert_is(mx.einsum(equation, *map(mx.array, operands)), np.einsum(equation, *operands))


def test_einsum_path():
    shapes = [(200, 30), (30, 40), (40, 5), (5, 2)]
    path, report = mx.einsum_path("ij,jk,kl,lm", *map(mx.ones, shapes))
    assert sorted(map(len, path)) == [2, 2, 2]
    assert "Naive FLOP count:  9600000" in report
    assert int(report.split()[-1]) <= 76000
    assert mx.einsum_path("ij->i", mx.ones((2, 3)))[0] == [(0,)]


@pytest.mark.parametrize("dtype", [mx.bfloat16, mx.float32, mx.complex64], ids=dtype_name)
def test_tensordot_and_inner(device, dtype):
    rng = np.random.default_rng(7)
    a, b = integers(rng, (5, 3, 4), dtype), integers(rng, (3, 4, 5, 4), dtype)
    x, y = from_numpy(a), from_numpy(b)
    for axes in (0, 2, [[0, -1], [2, 1]], ([1], [0])):
        assert_is(mx.tensordot(x, y, axes), np.tensordot(wide(a), wide(b), axes), dtype)
    for index in [(), (0, 0, 0), (0, 0, 0, 0)]:
        assert_is(mx.inner(x, y[index]), np.inner(wide(a), wide(b)[index]), dtype)


@pytest.mark.parametrize("dtype", [mx.int32, *INEXACT], ids=dtype_name)
def test_outer_kron_and_vecdot(device, dtype):
    rng = np.random.default_rng(8)
    a, b = integers(rng, (2, 3, 400), dtype), integers(rng, (3, 400), dtype)
    x, y = from_numpy(a), from_numpy(b)
    a, b = wide(a), wide(b)
    assert_is(mx.outer(x[..., :2], y), np.outer(a[..., :2], b), dtype)
    assert_is(mx.kron(x[..., :4], y[:, :5]), np.kron(a[..., :4], b[:, :5]), dtype)
    assert_is(mx.vecdot(x, y), (a.conj() * b).sum(-1), dtype)
    assert_is(mx.vecdot(x[0], y, axis=0), (a[0].conj() * b).sum(0), dtype)


ERRORS = [
    ("matmul", "inner sizes are 3 and 2", lambda a: a @ a),
    ("matmul", "at least one axis", lambda a: a[0, 0] @ a),
    ("matmul", "not int32 and int32", lambda a: a.astype(mx.int32) @ a.T.astype(mx.int32)),
    ("matmul", "cannot be broadcast", lambda a: mx.ones((2, 1, 1)) @ mx.ones((3, 1, 1))),
    ("addmm", "cannot be broadcast", lambda a: mx.addmm(mx.ones((1, 2, 2)), a, a.T)),
    ("gather_mm", "must be integers", lambda a: mx.gather_mm(a, a.T, a)),
    ("gather_mm", "no matrices", lambda a: mx.gather_mm(a[None][:0], a.T, mx.array(0))),
    ("segmented_mm", "must have shape", lambda a: mx.segmented_mm(a, a.T, mx.arange(3))),
    ("block_masked_mm", "not 32 or 64", lambda a: mx.block_masked_mm(a, a.T, 16, a)),
    ("block_masked_mm", "cannot be broadcast", lambda a: mx.block_masked_mm(a, a.T, 32, a)),
    ("tensordot", "over 3 axes", lambda a: mx.tensordot(a, a, 3)),
    ("tensordot", "one size", lambda a: mx.tensordot(a, a, [[0], [1]])),
    ("tensordot", "named twice", lambda a: mx.tensordot(a, a, [[0, 0], [0, 0]])),
    ("tensordot", "two lists", lambda a: mx.tensordot(a, a, [[0]])),
    ("inner", "one size", lambda a: mx.inner(a, a.T)),
    ("vecdot", "one size", lambda a: mx.vecdot(a, a[:, :1])),
    ("einsum", "2 operands, but 1", lambda a: mx.einsum("ij,jk", a)),
    ("einsum", "do not fit", lambda a: mx.einsum("i", a)),
    ("einsum", "are letters", lambda a: mx.einsum("i1", a)),
    ("einsum", "sizes 2 and 3", lambda a: mx.einsum("ii", a)),
    ("einsum", "sizes 3 and 2", lambda a: mx.einsum("ij,jk", a, a)),
    ("einsum", "in no operand", lambda a: mx.einsum("ij->k", a)),
    ("einsum", "output twice", lambda a: mx.einsum("ij->ii", a)),
]


@pytest.mark.parametrize(("op", "cause", "call"), ERRORS, ids=[error[1] for error in ERRORS])
def test_errors_name_the_op_and_the_cause(op, cause, call):
    with pytest.raises(ValueError, match=rf"\[{op}\].*{cause}"):
        call(mx.ones((2, 3)))
