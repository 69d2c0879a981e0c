"""Row stages: which programs make one, and that it never changes a bit."""

import random

import numpy as np
import pytest
from arrays import from_numpy, numpy_dtype, to_numpy
from domains import generator
from layouts import column, dense, flipped, on_device, padded, row, stepped, transposed
from precision import assert_same

import wootz
import wootz.core as mx


def evaluated(a):
    mx.eval(a)
    return a


def stages_of(*outputs):
    with wootz.profile() as run:
        mx.eval(*outputs)
    return [stage.kind for stage in run.stages], run.bytes_moved


def plain_softmax(x):
    weights = mx.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def layer_norm(x, scale):
    centred = x - x.mean(-1, keepdims=True)
    return centred * mx.rsqrt(x.var(-1, keepdims=True) + 1e-5) * scale


def rms_norm(x, scale):
    return x * mx.rsqrt(mx.mean(x * x, -1, keepdims=True) + 1e-5) * scale


def operands(shape=(7, 43, 203), dtype=mx.float32):
    rng = generator("rows")
    return [
        evaluated(from_numpy(rng.random(s, np.float32)).astype(dtype)) for s in (shape, shape[-1])
    ]


@pytest.mark.parametrize("dtype", [mx.float32, mx.bfloat16], ids=str)
@pytest.mark.parametrize("shape", [(7, 43, 203), (1001, 3), (9, 40_001), (500,)], ids=str)
def test_a_row_program_reads_its_input_once(device, shape, dtype):
    x, scale = operands(shape, dtype)
    programs = [
        (lambda: mx.softmax(x, -1), False),
        (lambda: plain_softmax(x * 0.125 + scale), True),
        (lambda: mx.logsumexp(x, -1), False),
        (lambda: x - mx.logsumexp(x, -1)[..., None], False),
        (lambda: x.mean(-1), False),
        (lambda: x.std(-1), False),
        (lambda: layer_norm(x, scale), True),
        (lambda: rms_norm(x, scale), True),
    ]
    for program, reads_scale in on_device(device, programs, len(shape) + shape[0] + dtype.size, 3):
        result = program()
        cost = stages_of(result)
        assert cost == (["rows"], x.nbytes + result.nbytes + reads_scale * scale.nbytes)


def test_cross_entropy_is_a_gather_and_a_row_stage(device):
    x, _ = operands((301, 203))
    labels = evaluated(mx.arange(301)[:, None] % 203)
    loss = mx.logsumexp(x, -1) - mx.take_along_axis(x, labels, -1)[:, 0]
    cost = stages_of(loss)
    assert cost == (["gather", "rows"], x.nbytes + 5 * loss.nbytes)


def test_minmax_is_one_pass(device):
    x, _ = operands()
    least, greatest = mx.minmax(x, -1)
    cost = stages_of(least, greatest)
    assert cost == (["rows"], x.nbytes + 2 * least.nbytes)


def test_a_held_value_is_stored_by_the_row_stage(device):
    x, scale = operands()
    residual = x + x
    result = rms_norm(residual, scale)
    cost = stages_of(result)
    assert cost == (["rows"], 3 * x.nbytes + scale.nbytes)
    assert stages_of(residual) == ([], 0)
    assert_same(residual, 2 * to_numpy(x))


def test_a_value_read_across_rows_ends_the_stage(device):
    x = generator("across").integers(-9, 9, (67, 67), np.int32)
    for program in [
        lambda a: a - a.sum(1),
        lambda a: a - a.sum(1, keepdims=True)[::-1],
        lambda a: a - a.sum(1, keepdims=True)[1:2],
        lambda a: (a - a.max(1, keepdims=True)).T + a.min(1, keepdims=True),
        lambda a: (a - a.max(1, keepdims=True)).sum(0),
        lambda a: a.max(1) * (a - a.max(1, keepdims=True))[:, 0],
    ]:
        assert_same(program(from_numpy(x)), program(x).astype(np.int32))


def test_updates_beside_a_row_stage(device):
    def program(xp, a):
        gaps = a - a.max(1, keepdims=True)
        joined = xp.concatenate([gaps * 2, a - gaps.min(1, keepdims=True)])
        gaps[3] = a.max(1)
        return joined[:67] + joined[67:] + gaps - gaps.max(1, keepdims=True)

    x = generator("updates").integers(-9, 9, (67, 67), np.int32)
    assert_same(program(mx, from_numpy(x)), program(np, x))


def test_outputs_too_large_for_the_cache(device):
    for shape in [(3_301, 1_024), (3_301, 1_001), (140_001, 24), (83, 40_001)]:
        x, scale = operands(shape)
        peak = evaluated(x.max(-1, keepdims=True))
        result = (x - x.max(-1, keepdims=True)) * scale
        assert_same(result, (to_numpy(x) - to_numpy(peak)) * to_numpy(scale))


def test_outputs_of_two_sizes_too_large_for_the_cache(cpu):
    def program(xp, x, scale):
        gaps = x - x.max(-1, keepdims=True)
        return [gaps * scale, (gaps + scale).astype(xp.float16)]

    inputs = operands((4_001, 701))
    results = evaluated(program(mx, *inputs))
    for ours, theirs in zip(results, program(np, *map(to_numpy, inputs)), strict=True):
        assert_same(ours, theirs)


# On both sides of each length at which a GPU's threads share a row in another way.
LENGTHS = [2, 23, 24, 25, 48, 97, 100, 383, 384, 385, 1_024, 1_025, 8_192, 8_193, 70_000]


@pytest.mark.parametrize("dtype", [mx.float32, mx.bfloat16, mx.float64], ids=str)
def test_softmax_of_any_length_keeps_its_bits(device, dtype):
    for length in LENGTHS if dtype == mx.float32 else [7, 64, 1_001, 9_000]:
        # The spread takes many weights below the least normal float32.
        x = evaluated(operands((3 + 9_000 // length, length), dtype)[0] * 120)
        weights = evaluated(mx.exp(x - evaluated(x.max(-1, keepdims=True))))
        apart = to_numpy(weights / evaluated(weights.sum(-1, keepdims=True)))
        assert_same(plain_softmax(x), apart, context=f"length {length}")
        np.testing.assert_allclose(apart.astype(np.float64).sum(-1), 1, 0.02)


def test_equal_rows_give_equal_bits(device):
    for length in [7, 203, 1_001, 9_001]:
        _, one = operands((1, length))
        many = to_numpy(mx.softmax(evaluated(mx.tile(one, (37, 1))), -1))
        assert (many == many[0]).all()


def test_dividing_by_a_value_of_the_row_is_exact(device):
    rng = generator("quotients")
    x = rng.integers(0, 2**32, (400, 600), np.uint32).view(np.float32)
    x[:, :200] = np.arange(200, dtype=np.uint32).view(np.float32)  # Their quotients can be ties.
    x[:, 200:205] = [-0.0, np.inf, -np.inf, np.nan, 3e38]
    divisors = rng.integers(0, 2**32, (400, 1), np.uint32).view(np.float32)
    divisors[:205, 0] = [*range(-100, 100), -0.0, np.inf, -np.inf, 1e-45, 3e38]
    peak = from_numpy(np.broadcast_to(divisors, x.shape).copy()).max(1, keepdims=True)
    result = from_numpy(x) / peak
    assert stages_of(result)[0] == ["rows"]
    with np.errstate(all="ignore"):
        assert_same(result, x / divisors)


def test_masks_and_positions_in_a_row_stage(device):
    for length in [12, 13, 600]:
        x = generator("masks").integers(-9, 9, (3, 5, 7, length + 1), np.int32)
        mask = generator("masks").random((3, 1, 7, length)) < 0.5

        def program(xp, a, mask, length=length):
            scores = xp.where(mask, a[..., 1:] + xp.arange(length, dtype=a.dtype), -99)
            return scores - scores.max(-1, keepdims=True)

        assert_same(program(mx, from_numpy(x), from_numpy(mask)), program(np, x, mask))


def test_more_values_than_registers_hold(device):
    def program(a):
        terms = [a // k for k in range(1, 10)]
        total = sum(terms).max(1, keepdims=True)
        return sum(term * total for term in terms)

    x = generator("registers").integers(-9, 9, (5, 700), np.int64)
    assert_same(program(from_numpy(x)), program(x))


SHAPES = [(5,), (3, 2), (700, 3), (300, 8), (5, 61, 24), (3, 50, 130), (70, 1_001), (9, 9_001)]


def random_rows(seed, finish):
    """Maps and folds of the last axes. Some values are kept, and the others are let go."""
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    shape = pick.choice(SHAPES)
    dtype = pick.choice([mx.float32] * 3 + [mx.float64, mx.float16, mx.int8])
    axes = (-2, -1) if len(shape) == 3 and pick.random() < 0.3 else -1
    ways = [dense, pick.choice([dense, padded, stepped, flipped, transposed]), row, column]
    inputs = [way((rng.random(shape) * 4).astype(numpy_dtype(dtype)))[1] for way in ways]
    values = [finish(inputs[0] + inputs[1]) if seed % 2 else inputs[0]]
    for _ in range(pick.randint(3, 24)):
        a, b = pick.choice(values[-3:]), pick.choice(values + inputs)
        if (kind := pick.randrange(8)) < 3:
            fold = pick.choice([mx.sum, mx.sum, mx.max, mx.min, mx.mean, mx.any])
            terms = finish(a * b) if kind == 0 else pick.choice(values)
            if terms.shape == shape:
                values.append(finish(fold(finish(terms + values[0]), axes, keepdims=True)))
        elif kind == 3:
            values.append(finish(pick.choice([mx.tanh, mx.abs, mx.sigmoid])(a)))
        else:
            values.append(finish(pick.choice([mx.add, mx.subtract, mx.maximum])(a, b)))
    return [a for a in values if pick.random() < 0.15] + values[-2:]


@pytest.mark.parametrize("batch", range(4))
def test_random_row_programs_keep_their_bits(device, batch):
    row_stages = 0
    seeds = range(batch, 600 if device == mx.cpu else 12, 4)
    for seed in seeds:
        fused = random_rows(seed, lambda a: a)
        row_stages += stages_of(fused)[0].count("rows")
        for ours, apart in zip(fused, random_rows(seed, evaluated), strict=True):
            assert_same(ours, to_numpy(apart), context=f"seed {seed}")
    assert row_stages > len(seeds) // 2


@pytest.mark.parametrize("axis", [None, 0, 1, 2, (0, 2), (1, 2)], ids=str)
def test_a_sum_does_not_depend_on_what_is_fused_into_it(device, axis):
    for shape in [(2, 5_003, 3), (131, 7, 90), (70, 2, 2_500)]:
        x, scale = operands(shape)
        terms = lambda x=x, scale=scale: (x.astype(mx.float64) * scale).astype(mx.float32)  # noqa: E731
        fused = terms().sum(axis)
        assert_same(fused, to_numpy(evaluated(terms()).sum(axis)))


@pytest.mark.parametrize("dtype", [mx.float32, mx.float64], ids=str)
def test_sums_of_squares_keep_their_bits(device, dtype):
    shapes = [(37, 9), (37, 16), (2, 19, 100), (9, 2_051), (3, 40_001), (70_001,)]
    for shape in on_device(device, shapes, dtype.size, 3):
        x, _ = operands(shape, dtype)
        centred = evaluated(x - x.mean(-1, keepdims=True))
        squares = evaluated(centred * centred)
        assert_same(x.var(-1), to_numpy(squares.mean(-1)))
        assert_same((centred * centred).sum(-1), to_numpy(squares.sum(-1)))


def random_chain(seed, finish):
    """Cheap ops and casts between floats, on rows longer or shorter than a chain's block."""
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    shape = pick.choice([(31,), (128,), (1, 700), (5, 129), (3, 4, 300), (40, 70), (2, 8_200)])
    dtypes = pick.choice([[mx.bfloat16], [mx.float16], [mx.float32, mx.bfloat16, mx.float16]])

    def draw(shape):
        values = rng.standard_normal(shape, np.float32)
        values[rng.random(shape) < 0.001] = pick.choice([np.nan, np.inf, -0.0, 1e-40])
        return evaluated(from_numpy(values).astype(pick.choice(dtypes)))

    x = draw(shape)
    others = [draw(shape), draw(shape[-1:]), draw((*shape[:-1], 1)), draw(shape[-2:]), 0.3]
    values = [finish(x - finish(x.max(-1, keepdims=True)))]
    for _ in range(pick.randint(1, 9)):
        a, b = pick.choice(values[-2:]), pick.choice(values + others)
        if (kind := pick.randrange(5)) < 2:
            op = pick.choice([mx.add, mx.subtract, mx.multiply, mx.divide, mx.minimum])
            result = op(a, b) if kind == 0 else op(b, a)
        elif kind == 2:
            result = mx.where(finish(a < b), a, b)
        elif kind == 3:
            result = pick.choice([mx.exp, mx.log, mx.abs, mx.square])(a)
        else:
            result = a.astype(pick.choice([mx.float32, *dtypes]))
        values.append(finish(result))
    kept = [a for a in values[:-1] if pick.random() < 0.2]
    return [*kept, finish(values[-1].sum(-1)) if seed % 2 else values[-1]]


def test_chains_of_mixed_floats_keep_their_bits(cpu):
    for seed in range(400):
        fused = evaluated(random_chain(seed, lambda a: a))
        for ours, apart in zip(fused, random_chain(seed, evaluated), strict=True):
            assert_same(ours, to_numpy(apart), context=f"seed {seed}")


def test_a_cheap_value_is_computed_again_and_not_stored(device):
    def program(xp, a, centres):
        gaps = a - centres
        return gaps * (gaps * gaps).sum(0) + gaps.max(0)

    x = generator("again").integers(-9, 9, (67, 45), np.int32)
    a, centres = evaluated([from_numpy(x), from_numpy(x[0])])
    result = program(mx, a, centres)
    assert stages_of(result)[1] == 4 * x.nbytes + 7 * centres.nbytes
    assert_same(result, program(np, x, x[0]).astype(np.int32))
