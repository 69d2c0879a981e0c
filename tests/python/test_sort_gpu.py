"""The sort family at the GPU's own thresholds, and past 2^32 elements."""

import subprocess
import sys

import numpy as np
import pytest
from arrays import dtype_name, from_numpy, to_numpy
from test_sort import Case, draw, few_values, normal, outliers, some_special, zeros_and_nans

import wootz.core as mx

pytestmark = pytest.mark.skipif(not mx.is_available(mx.gpu), reason="needs a GPU")


@pytest.fixture(autouse=True)
def on_gpu():
    with mx.stream(mx.gpu):
        yield


@pytest.mark.parametrize("dtype", [mx.bfloat16, mx.float32, mx.float64], ids=dtype_name)
@pytest.mark.parametrize("edge", [32, 1_024, 3_072, 8_192, 16_384, 22_528, 24_576, 65_536])
def test_lengths_around_a_thread_a_warp_a_block_and_a_tile(dtype, edge):
    for length in (edge - 1, edge, edge + 1):
        Case(draw(some_special, dtype, 3, length)).check_all(0.001, 0.7)


@pytest.mark.parametrize("dtype", [mx.float32, mx.int64, mx.float64], ids=dtype_name)
@pytest.mark.parametrize("length", [20, 300, 5_000, 16_000])
def test_keys_that_differ_only_after_the_leading_digit(dtype, length):
    Case(draw(outliers, dtype, 2 + 20_000 // length, length)).check_sort()


def test_more_tiles_than_run_at_once():
    case = Case(draw(normal, mx.bfloat16, 2**24 + 1))
    case.check_sort()
    case.check_top(1_000)


@pytest.mark.parametrize(
    "make", [normal, few_values, zeros_and_nans], ids=lambda make: make.__name__
)
@pytest.mark.parametrize("dtype", [mx.int8, mx.float32], ids=dtype_name)
def test_top_k_of_many_unaligned_rows(make, dtype):
    x = draw(make, dtype, 1_025, 4_099)
    case = Case(x[1:], from_numpy(x)[1:])
    for k in (1, 8):
        case.check_top(k)


def test_top_k_of_rows_of_the_smallest_value():
    x = np.full((3, 50_001), -np.inf, np.float32)
    x[1, -1] = x[2, 0] = 1
    Case(x).check_top(40)


def repeated(x, times):
    a = mx.contiguous(mx.broadcast_to(from_numpy(x), (times, *x.shape)))
    mx.eval(a)
    return a


def all_equal(a, expected):
    return mx.all(a == from_numpy(np.ascontiguousarray(expected))).item()


def check_many_rows():
    for shape in [(40_009, 1), (40_009, 3), (7, 20_011)]:
        case = Case(draw(normal, mx.int8, *shape))
        a = repeated(case.x, 2**32 // case.x.size + 2)
        k = min(39, case.length - 1)
        assert all_equal(mx.sort(a), case.sorted)
        assert all_equal(mx.argsort(a), case.order)
        assert all_equal(mx.argpartition(a, k)[..., : k + 1], case.order[:, : k + 1])
        assert all_equal(mx.topk(a, k + 1), case.sorted[:, -1 - k :])


def one_long_row(dtype, period):
    """A permutation of range(period), and a row past 2^32 elements that repeats it."""
    pattern = np.random.default_rng(period).permutation(period).astype(dtype)
    times = 2**32 // period + 50
    return pattern, times, repeated(pattern, times).reshape(-1)


def check_values_of_a_long_row():
    pattern, times, a = one_long_row(np.uint16, 65_521)
    assert all_equal(mx.sort(a).reshape(-1, times), np.sort(pattern)[:, None])
    assert to_numpy(mx.topk(a, times + 1)).tolist() == [65_519] + [65_520] * times
    k = 2**31 + 5
    parted = mx.partition(a, k)
    assert parted[:k].max().item() == parted[k].item() == parted[k:].min().item() == k // times


def check_indices_of_a_long_row():
    pattern, times, a = one_long_row(np.uint8, 251)
    starts = np.arange(times, dtype=np.uint64) * pattern.size
    places = np.argsort(pattern).astype(np.uint64)
    order = mx.argsort(a)
    assert order.dtype == mx.uint64
    order = order.reshape(-1, times)
    assert mx.all(order == from_numpy(places)[:, None] + from_numpy(starts)).item()
    del order
    assert all_equal(mx.argpartition(a, -60)[-60:], starts[-60:] + places[-1])


HUGE_CHECKS = [check_many_rows, check_values_of_a_long_row, check_indices_of_a_long_row]


@pytest.mark.huge
def test_past_2_to_the_32_elements():
    """One check at a time, each in a process that gives its memory back to the next."""
    if mx.device_info(mx.gpu)["memory_size"] < 60 << 30:
        pytest.skip("needs 60 GiB of GPU memory")
    for number in range(len(HUGE_CHECKS)):
        command = [sys.executable, __file__, str(number)]
        child = subprocess.run(command, capture_output=True, text=True)
        assert child.returncode == 0, child.stderr


if __name__ == "__main__":
    mx.set_default_device(mx.gpu)
    HUGE_CHECKS[int(sys.argv[1])]()
