"""What only the GPU back end has: its tiles and packs, its kernel cache, and its process state."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from arrays import from_numpy
from precision import assert_same

import wootz.core as mx

pytestmark = pytest.mark.skipif(not mx.is_available(mx.gpu), reason="needs a GPU")

DTYPES = [np.uint8, np.int16, np.float32, np.int64]
EXTENTS = [2, 3, 4, 8, 9, 16, 33, 64, 70, 129, 1000, 4100]


def random_shape(rng, rank, limit=300_000):
    while np.prod(shape := rng.choice(EXTENTS, rank).astype(object)) > limit:
        pass
    return tuple(shape)


def random_view(rng, shape, dtype):
    """NumPy's and Wootz's view of the same storage: permuted, sliced, flipped or broadcast."""
    order = rng.permutation(len(shape)) if rng.random() < 0.6 else np.arange(len(shape))
    sizes, window = [], []
    for axis in order:
        n = shape[axis]
        ways = [(n + 16, slice(n)), (n + 1, slice(1, None)), (2 * n, slice(None, None, 2))]
        ways += [(n, slice(None, None, -1)), (1, slice(None))] + [(n, slice(None))] * 8
        size, part = ways[rng.integers(len(ways))]
        sizes.append(size)
        window.append(part)
    storage = rng.integers(0, 9, sizes).astype(dtype)
    axes = np.argsort(order).tolist()
    x, a = (whole[tuple(window)].transpose(axes) for whole in (storage, from_numpy(storage)))
    return np.broadcast_to(x, shape), mx.broadcast_to(a, shape)


@pytest.mark.parametrize("seed", range(96))
def test_maps_over_random_views(seed):
    rng = np.random.default_rng(seed)
    dtype = DTYPES[seed % 4]
    shape = random_shape(rng, rng.integers(1, 6))
    x, a = random_view(rng, shape, dtype)
    y, b = random_view(rng, shape, DTYPES[rng.integers(4)])
    total, less = a + b.astype(a.dtype), a < b
    mx.eval(total, less)
    assert_same(total, x + y.astype(dtype))
    assert_same(less, x < y)
    axis = int(rng.integers(len(shape)))
    assert_same(mx.concatenate([a, total], axis), np.concatenate([x, x + y.astype(dtype)], axis))


@pytest.mark.parametrize("seed", range(48))
def test_folds_and_gathers_over_random_views(seed):
    rng = np.random.default_rng([1, seed])
    shape = random_shape(rng, rng.integers(1, 4))
    x, a = random_view(rng, shape, DTYPES[seed % 4])
    axis = int(rng.integers(len(shape)))
    np.testing.assert_array_equal(a.sum(axis), x.sum(axis))
    np.testing.assert_array_equal(a.argmax(axis), x.argmax(axis))
    assert_same(mx.cumsum(a, axis), x.cumsum(axis, x.dtype))
    indices = rng.integers(-shape[axis], shape[axis], 5, np.int32)
    assert_same(mx.take(a, from_numpy(indices), axis), x.take(indices, axis))


@pytest.mark.parametrize("shape", [(1_100_003, 1), (9_000, 33), (300_000, 3)])
def test_scans_whose_tiles_make_a_deep_tree(shape):
    x = np.random.default_rng(2).integers(-9, 9, shape, np.int32)
    assert_same(mx.cumsum(from_numpy(x), 0), x.cumsum(0, np.int32))


@pytest.mark.parametrize("shape", [(1, 37, 66_001), (2_000, 19, 33)])
def test_scans_of_many_columns(shape):
    x = np.random.default_rng(5).integers(-9, 9, shape).astype(np.float32)
    assert_same(mx.cumsum(from_numpy(x), 1, reverse=True), x[:, ::-1].cumsum(1)[:, ::-1])


@pytest.mark.parametrize("shape", [(40, 9_001), (20_001, 70)])
def test_transposes_of_many_tiles(shape):
    x = np.random.default_rng(6).standard_normal(shape, np.float32)
    assert_same(mx.contiguous(from_numpy(x).T), x.T)
    assert_same(mx.contiguous(from_numpy(x.T).T), x)


@pytest.mark.parametrize("divisor", [0, 1, -1, 2, 7, -977, 2**40 + 1, 2**63 - 1, -(2**63)])
def test_int64_over_a_scalar(divisor):
    x = np.random.default_rng(4).integers(-(2**63), 2**63, 1000) >> np.arange(1000) % 64
    x[:4] = -(2**63), 2**63 - 1, 0, divisor
    with np.errstate(all="ignore"):
        assert_same(from_numpy(x) // divisor % 1000, x // divisor % 1000)
        assert_same(from_numpy(x) % divisor, x % divisor)


def test_a_sum_does_not_depend_on_alignment_or_fusion():
    x = np.random.default_rng(3).standard_normal(100_001, np.float32)
    expected = np.array(from_numpy(np.abs(x[1:])).sum())
    assert_same(mx.abs(from_numpy(x)[1:]).sum(), expected)
    assert_same(mx.abs(from_numpy(x[1:].astype(np.float64))).astype(mx.float32).sum(), expected)


def test_a_bad_index_raises_only_in_its_own_thread():
    table = mx.arange(10)

    def look_up(index):
        try:
            return table[mx.array([index])].item()
        except IndexError:
            return None

    indices = [i % 20 for i in range(400)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(look_up, indices)) == [i if i < 10 else None for i in indices]


def run_script(script, cache):
    done = subprocess.run(
        [sys.executable, "-c", f"import wootz.core as mx\n{script}"],
        env={**os.environ, "WOOTZ_CACHE_DIR": str(cache)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_later_process_compiles_nothing(tmp_path):
    def files_after_a_run():
        assert run_script("print(mx.arange(100).sum().item())", tmp_path) == "4950\n"
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "kernels").iterdir()}

    first = files_after_a_run()
    assert first
    assert files_after_a_run() == first


def test_exit_with_work_in_flight(tmp_path):
    script = "a = mx.arange(1e7)\nfor _ in range(20): mx.async_eval(a := mx.cumsum(mx.sin(a)))"
    assert run_script(script, tmp_path) == ""


@pytest.mark.huge
def test_libraries_get_memory_that_the_cache_holds(tmp_path):
    script = """
def fill_the_cache():
    held = []
    for size in 2**28, 2**22, 2**18:
        try:
            while True:
                held.append(mx.arange(size))
                mx.eval(held[-1])
        except MemoryError:
            pass

a = 4 * mx.eye(512)  # Its results fit the smallest blocks, so the pool has no reason to shrink.
mx.eval(a)
for program in mx.linalg.cholesky, lambda a: a @ a, lambda a: mx.fft.rfft(a[0]).real:
    fill_the_cache()
    print(program(a).flatten()[0].item())
"""
    assert run_script(script, tmp_path).split() == ["2.0", "16.0", "4.0"]
