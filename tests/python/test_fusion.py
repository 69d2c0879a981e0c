"""Fusing never changes a result, and keeps intermediates out of memory."""

import numpy as np
import pytest
from arrays import from_numpy, to_numpy
from domains import generator, special_values
from graphs import RandomGraph, plain_arithmetic
from precision import assert_same

import wootz
import wootz.core as mx


def evaluated(a):
    mx.eval(a)
    return a


def assert_fusing_keeps_the_bits(seed, steps, held_share):
    expected = RandomGraph(seed, evaluated).grow(steps, held_share)
    fused = RandomGraph(seed, lambda a: a).grow(steps, held_share)
    mx.eval(fused[seed % 2 :: 2], fused[-1])  # The others are held, and are read afterwards.
    for index, (result, unfused) in enumerate(zip(fused, expected, strict=True)):
        assert_same(result, to_numpy(unfused), context=f"seed {seed}, array {index}")


@pytest.mark.parametrize("batch", range(16))
def test_random_graphs(device, batch):
    for seed in range(batch, 400 if device == mx.cpu else 16, 16):
        assert_fusing_keeps_the_bits(seed, steps=25, held_share=0.25)


@pytest.mark.parametrize(("steps", "held_share"), [(120, 0.03), (60, 1.0)], ids=["long", "wide"])
def test_large_random_graphs(device, steps, held_share):
    for seed in range(1000, 1016 if device == mx.cpu else 1001):
        assert_fusing_keeps_the_bits(seed, steps, held_share)


@pytest.mark.parametrize("seed", range(40))
def test_plain_arithmetic_gives_the_same_values_fused_and_unfused(device, seed):
    if device == mx.gpu and seed >= 8:
        pytest.skip("Each program is a dozen kernels to compile.")
    dtype = mx.float64 if seed % 4 == 0 else mx.float32
    fused = plain_arithmetic(seed, dtype, lambda a: a)
    mx.eval(fused)
    for ours, apart in zip(fused, plain_arithmetic(seed, dtype, evaluated), strict=True):
        assert_same(ours, to_numpy(apart))


def floats(count, shape=(301, 203)):
    rng = generator("fusion")
    return [from_numpy(rng.random(shape, np.float32)) for _ in range(count)]


def assert_cost(*outputs, stages, moved):
    """Outputs are built outside an `assert`, in which pytest would hold every intermediate."""
    with wootz.profile() as run:
        mx.eval(*outputs)
    assert (len(run.stages), run.bytes_moved) == (stages, moved), str(run)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@np.errstate(all="ignore")
def test_terms_with_a_constant_keep_their_bits(device, dtype):
    x = np.resize(special_values(np.dtype(dtype)), 5_000)
    terms = [lambda v, c: v + c, lambda v, c: v - c, lambda v, c: c - v, lambda v, c: v * c]
    a = from_numpy(x)
    for c in [0.0, -0.0, 1.0, -0.375, 2.0**-140, np.inf, np.nan]:
        for term in terms:
            assert_same(term(a, c) / abs(a), term(x, c) / abs(x))
            assert_same(-a - term(a, c), -x - term(x, c))
            assert_same(mx.where(a < 1, term(a, c), -a), np.where(x < 1, term(x, c), -x))
            assert_same(mx.where(a < 1, -a, term(a, c)), np.where(x < 1, -x, term(x, c)))


def test_a_multiply_add_is_not_contracted(device):
    a, b, c = floats(3)
    assert_same(a * b + c, to_numpy(a) * to_numpy(b) + to_numpy(c))


def test_each_16_bit_op_rounds(device):
    x = generator("rounding").random(1_001).astype(np.float16)
    a = from_numpy(x)
    assert_same((a + 100) * a - a, (x + 100) * x - x)


def test_more_ops_inputs_and_outputs_than_a_stage_holds(device):
    arrays = floats(60, (67,))
    results, expected = [arrays[0]], [to_numpy(arrays[0])]
    for step in range(400):
        results.append(results[-1] * 0.75 + arrays[step % 60])
        expected.append(expected[-1] * np.float32(0.75) + to_numpy(arrays[step % 60]))
    results = results[::10]
    mx.eval(results)
    for result, wanted in zip(results, expected[::10], strict=True):
        assert_same(result, wanted)


def test_a_chain_of_a_million_ops_is_evaluated_and_freed():
    with mx.stream(mx.cpu):
        a = from_numpy(np.arange(3, dtype=np.int32))
        unevaluated = total = a
        for _ in range(1_000_000):
            total = total + a
            unevaluated = -unevaluated
        del unevaluated
        assert total.tolist() == [0, 1_000_001, 2_000_002]


def test_an_input_that_is_still_held_is_not_overwritten(device):
    a = evaluated(floats(1)[0] + 1)
    before = to_numpy(a)
    window = evaluated(a[1:])
    doubled = a * 2
    del a
    assert_same(doubled, before * 2)
    assert_same(window, before[1:])


def test_an_input_read_in_two_orders_is_not_overwritten(device):
    x = generator("donation").random((301, 301), np.float32)
    for program in (lambda a: a + a.T, lambda a: a - a[::-1], lambda a: a * a[0]):
        result = program(evaluated(from_numpy(x) + 0))
        assert_same(result, program(x))


def test_huber_loss_is_one_pass(device):
    def huber(a, b):
        error = mx.abs(a - b)
        return mx.where(error < 1, 0.5 * error * error, error - 0.5)

    a, b = floats(2)
    assert_cost(huber(a, b), stages=1, moved=3 * a.nbytes)


def test_adam_step_reads_and_writes_each_array_once(device):
    def adam(p, g, m, v):
        m = 0.9 * m + 0.1 * g
        v = 0.999 * v + 0.001 * g * g
        return p - 1e-3 * m / (mx.sqrt(v) + 1e-8), m, v

    p, g, m, v = floats(4)
    assert_cost(adam(p, g, m, v), stages=1, moved=7 * p.nbytes)


def test_divmod_is_one_pass(device):
    a, b = floats(2)
    assert_cost(mx.divmod(a, b), stages=1, moved=4 * a.nbytes)


def test_views_fold_into_loads(device):
    a, b = floats(2, (256, 256))
    assert_cost(a.T[::2] + b[::-1].reshape(128, 2, 256)[:, 0], stages=1, moved=3 * a.nbytes // 2)


def test_a_view_alone_moves_nothing(device):
    (a,) = floats(1)
    assert_cost(a.T[::-2, 3:], a.reshape(-1), mx.broadcast_to(a, (5, *a.shape)), stages=0, moved=0)


def test_a_broadcast_operand_is_read_once(device):
    (a,), (bias,) = floats(1), floats(1, (203,))
    assert_cost(a + bias, stages=1, moved=2 * a.nbytes + bias.nbytes)


def test_casts_are_not_stored(device):
    (a,) = floats(1)
    assert_cost(
        (a.astype(mx.float64) * 3).astype(mx.float16), stages=1, moved=a.nbytes + a.nbytes // 2
    )


def test_a_held_intermediate_is_stored_by_the_same_stage(device):
    (a,) = floats(1)
    held = mx.exp(a)
    assert_cost(held * 2 + 1, stages=1, moved=3 * a.nbytes)
    assert_cost(held, stages=0, moved=0)


def test_a_reduction_takes_in_the_map_before_it(device):
    a, b = floats(2)
    assert_cost(mx.sum(mx.square(a - b)), stages=1, moved=2 * a.nbytes + 4)


def test_costly_work_is_not_repeated_under_a_broadcast(device):
    (a,), (scale,) = floats(1), floats(1, (203,))
    assert_cost(a * mx.erfinv(scale), stages=2, moved=2 * a.nbytes + 3 * scale.nbytes)


@pytest.mark.parametrize("term_first", [False, True])
def test_a_long_sum_takes_its_terms_a_few_at_a_time(device, term_first):
    x = np.arange(50, dtype=np.int32)
    a, total = from_numpy(x), 0
    for k in range(100):
        total = mx.cumsum(a + k) + total if term_first else total + mx.cumsum(a + k)
    with wootz.profile() as run:
        mx.eval(total)
    waiting = 0
    for stage in run.stages:
        waiting += stage.kind == "scan"
        assert waiting <= 14
        if len(stage.ops) > 1:
            waiting = 0
    assert_same(total, sum(np.cumsum(x + k, dtype=np.int32) for k in range(100)))
