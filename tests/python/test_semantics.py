"""The values and limits that Wootz promises where MLX is wrong, undefined or crashes."""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from arrays import INTEGERS, SIGNED, dtype_name, from_numpy, numpy_dtype, to_numpy
from domains import combinations, special_values
from precision import assert_same

import wootz.core as mx

NAN, INF = math.nan, math.inf


def test_floor_division_rounds_down(device):
    assert (mx.array([-7, 7]) // mx.array([2, -2])).tolist() == [-4, -4]
    assert (mx.array(1.0) // 0.1).item() == 9
    assert (mx.array(1.0, mx.float64) // 0.1).item() == 9


@pytest.mark.parametrize("dtype", INTEGERS, ids=dtype_name)
def test_quotient_and_remainder_give_back_the_dividend(device, dtype):
    x, y = combinations(special_values(numpy_dtype(dtype)), 2)
    a, b = from_numpy(x[y != 0]), from_numpy(y[y != 0])
    assert_same(b * (a // b) + a % b, x[y != 0])


def test_divmod_agrees_with_the_operators(device):
    a, b = mx.array([-7.0, 7.0]), mx.array([2.0, -2.0])
    assert [x.tolist() for x in mx.divmod(a, b)] == [[-4, -4], [1, -1]]
    assert [(a // b).tolist(), (a % b).tolist()] == [[-4, -4], [1, -1]]


def test_a_zero_remainder_has_the_sign_of_the_divisor(device):
    assert_same(mx.array(0.0) % -1.0, np.float32(-0.0))


@pytest.mark.parametrize("dtype", SIGNED, ids=dtype_name)
def test_integer_division_never_traps(device, dtype):
    limits = np.iinfo(numpy_dtype(dtype))
    a = mx.array([limits.min, 5], dtype)
    assert (a // 0).tolist() == (a % 0).tolist() == [0, 0]
    assert (a // -1).tolist() == [limits.min, -5]
    assert (a % -1).tolist() == [0, 0]
    assert (a - 1).tolist() == [limits.max, 4]


def test_negative_integer_powers(device):
    assert (mx.array([2, 1, -1]) ** -3).tolist() == [0, 1, -1]


def test_oversized_shifts(device):
    assert (mx.array([1, 1]) << mx.array([40, -1])).tolist() == [0, 0]
    assert (mx.array([256, -256, -256]) >> mx.array([32, 40, -1])).tolist() == [0, -1, -1]


def test_complex_zero_to_the_power_zero(device):
    assert (mx.array(0j) ** mx.array(0j)).item() == 1


@pytest.mark.parametrize("name", ["maximum", "minimum"])
def test_nan_survives_every_form_of_maximum_and_minimum(device, name):
    a = mx.array([1.0, NAN, 3.0])
    assert math.isnan(getattr(mx, name)(a, 2.0)[1].item())
    assert math.isnan(getattr(mx, name)(2.0, a)[1].item())
    assert math.isnan(getattr(mx, name[:3])(a).item())
    assert mx.isnan(getattr(mx, "cum" + name[:3])(a)).tolist() == [False, True, True]
    assert math.isnan(getattr(mx.ones(1).at[mx.array([0, 0, 0])], name)(a).item())
    assert getattr(mx, "arg" + name[:3])(a).item() == 1


def test_casts_from_floats_saturate(device):
    a = mx.array([NAN, INF, -INF, 3e10]).astype(mx.int32)
    assert a.tolist() == [0, 2**31 - 1, -(2**31), 2**31 - 1]


def test_float64_is_computed_in_float64(device):
    assert mx.exp(mx.array(1, mx.float64)).item() == 2.718281828459045


def test_a_long_float32_sum_does_not_stall(device):
    ones = mx.ones(2**25 + 100)
    assert ones.sum().item() == 33554532
    assert from_numpy(np.ones(ones.size, np.float32)).sum().item() == 33554532


def test_16_bit_floats_accumulate_in_float32(device):
    ones = mx.ones(100_000, mx.bfloat16)
    assert ones.sum().item() == mx.cumsum(ones)[-1].item() == 99840
    slot = mx.zeros(1, mx.bfloat16).at[mx.zeros(1000, mx.int32)].add(ones[:1000])
    assert slot.item() == 1000


def test_subnormals_are_kept(device):
    tiny = np.full(67, 1e-42, np.float32)
    a = from_numpy(tiny)
    assert_same(a * 0.5 + a, tiny * np.float32(0.5) + tiny)
    assert_same(a.sum(), tiny.sum())


def test_an_integer_index_out_of_range_raises_at_once(device):
    a = mx.arange(5)
    with pytest.raises(IndexError, match="7"):
        a[7]
    with pytest.raises(IndexError, match="-6"):
        a[-6] = 0


@pytest.mark.parametrize("index", [5, -6, 2**40])
def test_an_index_array_out_of_range_raises_at_eval(device, index):
    a, indices = mx.arange(5), mx.array([0, index], mx.int64)
    spoiled = [a[indices], mx.take_along_axis(a, indices, 0), a.at[indices].add(1)]
    for result in spoiled:
        with pytest.raises(IndexError, match=str(index)):
            mx.eval(result)
        with pytest.raises(IndexError):
            (result + 1).tolist()
    assert a.tolist() == [0, 1, 2, 3, 4]


def test_an_error_spoils_only_what_depends_on_it(device):
    a = from_numpy(np.arange(5, dtype=np.int32))
    bad, good = mx.take(a, mx.array([9])), a * 2
    with pytest.raises(IndexError, match=r"\[take\]"):
        mx.eval(bad)
    assert good.tolist() == [0, 2, 4, 6, 8]


def test_negative_indices_wrap_in_arrays_too(device):
    assert mx.arange(5)[mx.array([-5, -1])].tolist() == [0, 4]


def test_a_mask_selects(device):
    a = mx.arange(6)
    assert a[a % 2 == 1].tolist() == [1, 3, 5]


def test_sort_is_stable_with_nan_last_and_keeps_the_bits(device):
    x = np.array([NAN, 0.0, -NAN, -0.0, 0.0, -1], np.float32)
    order = [5, 1, 3, 4, 0, 2]
    assert_same(mx.argsort(from_numpy(x)), np.array(order, np.uint32))
    assert to_numpy(mx.sort(from_numpy(x))).tobytes() == x[order].tobytes()
    assert mx.sort(mx.array([2 + 0j, 1 + 5j, 1 - 5j])).tolist() == [1 - 5j, 1 + 5j, 2]


def test_selection_comes_sorted(device):
    a = mx.array([i * 37 % 101 for i in range(101)])
    assert mx.topk(a, 4).tolist() == [97, 98, 99, 100]
    assert mx.partition(a, 20)[:21].tolist() == list(range(21))
    assert a[mx.argpartition(a, -20)[-20:]].tolist() == list(range(81, 101))


def test_assignment_keeps_the_last_duplicate_and_spares_its_neighbours(device):
    a = mx.array([9, 9, 9, 9], mx.uint8)
    a[mx.array([1, 1, 1])] = mx.array([1, 2, 3], mx.uint8)
    assert a.tolist() == [9, 3, 9, 9]


def test_updates_change_the_object_and_not_its_snapshots(device):
    a = mx.arange(3)
    alias, snapshots = a, [a[:], mx.array(a), a + 0]
    a[0] = 7
    a += 1
    assert alias.tolist() == [8, 2, 3]
    assert [snapshot.tolist() for snapshot in snapshots] == [[0, 1, 2]] * 3


def test_later_ops_see_writes_through_a_numpy_view(device):
    a = mx.arange(3) * 2
    view = np.array(a, copy=False)
    for value in (5, 6):
        view[0] = value
        assert (a + 1).tolist() == [value + 1, 3, 5]


def test_an_error_names_the_op_and_the_values():
    with pytest.raises(ValueError, match=r"\[add\].*\(3,4\).*\(5,\)"):
        mx.ones((3, 4)) + mx.ones(5)


def test_stated_limits_are_refused_at_once():
    with pytest.raises(ValueError, match="64"):
        mx.zeros((1,) * 65)
    with pytest.raises(ValueError, match=str(2**31)):
        mx.zeros((2**31, 2**31))


def test_running_out_of_memory_raises_and_work_goes_on(device):
    with pytest.raises(MemoryError):
        mx.eval(mx.arange(2**55, dtype=mx.int64) * 3)
    assert (mx.arange(3) * 3).tolist() == [0, 3, 6]


def test_threads_evaluate_graphs_that_share_arrays(device):
    x = np.arange(200_003, dtype=np.int64)

    def work(shared, factor):
        with mx.stream(device):
            return (shared * factor).sum().item()

    with ThreadPoolExecutor(4) as pool:
        for _ in range(20):
            shared = mx.cumsum(from_numpy(x) % 7)
            totals = pool.map(work, [shared] * 8, range(8))
            assert list(totals) == [np.cumsum(x % 7).sum() * factor for factor in range(8)]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_computes_on_the_cpu():
    def total():
        return (from_numpy(np.ones(2_000_000, np.int32)) * 3).sum().item()

    with mx.stream(mx.cpu):
        assert total() == 6_000_000
        if (child := os.fork()) == 0:
            status = 1
            try:
                status = int(total() != 6_000_000)
            finally:
                os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


def test_a_mask_takes_the_first_of_more_values_than_it_needs(device):
    a = mx.zeros(4, mx.int32)
    a[mx.array([False, True, False, True])] = mx.array([7, 8, 9])
    assert a.tolist() == [0, 7, 0, 8]
