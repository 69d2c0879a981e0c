"""Random numbers have MLX's streams and the right distributions."""

import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from arrays import FLOATS, dtype_name, to_numpy
from scipy import stats

import wootz
import wootz.core as mx

random = mx.random
key = random.key(2**40 + 7)


def logits(*shape):
    return mx.array(np.sin(np.arange(np.prod(shape), dtype=np.float32)).reshape(shape) * 2)


# What MLX 0.32.4 gives: the CRC-32 of the result's bytes, or its values.
EXACT = [
    (lambda: random.split(key, 1001), 0x7066D1BB),
    (lambda: random.uniform(key=key), 0x66F7FF9D),
    (lambda: random.uniform(shape=(2,), key=key), 0x92E8967C),
    (lambda: random.uniform(shape=(3, 21), key=key), 0x8C3C1330),
    (lambda: random.uniform(-1.3, 2.7, (100_001,), key=key), 0xEC969AA6),
    (lambda: random.uniform(-1.3, 2.7, (9001,), mx.float16, key), 0x74D0DB48),
    (lambda: random.uniform(-1.3, 2.7, (9001,), mx.bfloat16, key), 0x97F9654E),
    (lambda: random.uniform(mx.arange(7), 9.5, (143, 7), key=key), 0xD972F0D9),
    (lambda: random.randint(-7, 9, (1001,), key=key), 0x2ED49E5E),
    (lambda: random.randint(0, 2**31, (1001,), key=key), 0x3E9AEF3B),
    (lambda: random.randint(2**25 + 1, 2**25 + 9, (1001,), key=key), 0x8B0C1D40),
    (lambda: random.randint(-3.5, 3.5, (1001,), key=key), 0xFBD9F059),
    (lambda: random.randint(mx.arange(7), 5, (143, 7), key=key), 0x6C65607B),
    (lambda: random.randint(0, 2, (1001,), mx.bool_, key), 0xCC5731F2),
    (lambda: random.randint(0, 256, (1001,), mx.uint8, key), 0xE2754CE4),
    (lambda: random.randint(-128, 128, (1001,), mx.int8, key), 0x02382426),
    (lambda: random.randint(0, 2**16, (1001,), mx.uint16, key), 0x59DCFC42),
    (lambda: random.randint(-999, 999, (1001,), mx.int16, key), 0x1CCE8005),
    (lambda: random.randint(0, 2**32, (1001,), mx.uint32, key), 0x4D5696BE),
    (lambda: random.randint(-(2**62), 2**62, (1001,), mx.int64, key), 0x1033EEA6),
    (lambda: random.randint(0, 2**62, (1001,), mx.uint64, key), 0x98451295),
    (lambda: random.bernoulli(0.3, (1001,), key), 0x8C6DC0CC),
    (lambda: random.bernoulli(mx.array([0, 0.3, 1], mx.bfloat16), (333, 3), key), 0xE29E8C25),
    (
        lambda: random.bernoulli(random.uniform(shape=(1001,), key=key) * (1 - 2**-24), key=key),
        0xF83CA936,
    ),
    (lambda: random.permutation(1001, key=key), 0xA891A0C4),
    (lambda: random.permutation(mx.arange(63).reshape(3, 21), 1, key), 0xDA55100A),
    (lambda: random.categorical(logits(50), key=key), 0x61A90711),
    (lambda: random.categorical(logits(1, 50), key=key), 0x81767022),
    (lambda: random.categorical(logits(50), num_samples=99, key=key), 0x4CDC9764),
    (lambda: random.categorical(logits(9, 7, 5).astype(mx.bfloat16), 1, key=key), 0xEFA24901),
    (lambda: random.categorical(logits(9, 7, 5), 1, num_samples=3, key=key), 0x287F8F76),
    (lambda: random.categorical(logits(9, 7, 1), -2, (2, 9, 3), key=key), 0xCDA9F069),
]
CLOSE = [
    (lambda: random.normal((3,), key=key), mx.float32, [-0.7443472, -1.401383, 0.07573839]),
    (
        lambda: random.normal((3,), mx.float16, key=key),
        mx.float16,
        [-0.7441406, -1.401367, 0.07574463],
    ),
    (
        lambda: random.normal((3,), mx.bfloat16, 1.3, 0.7, key),
        mx.bfloat16,
        [0.7773438, 0.3164062, 1.351562],
    ),
    (
        lambda: random.normal((3,), mx.float64, mx.arange(3), 0.7, key),
        mx.float64,
        [-0.521043, 0.0190321, 2.053017],
    ),
    (
        lambda: random.normal((2,), mx.complex64, 1j, 2, key),
        mx.complex64,
        [-1.052666 + 0.2585395j, 0.1071103 + 1.796225j],
    ),
    (
        lambda: random.truncated_normal(-0.7, 1.9, (3,), key=key),
        mx.float32,
        [-0.2314269, -0.522359, 0.3282511],
    ),
    (
        lambda: random.truncated_normal(mx.array([-1, 0, 1]), 2, key=key),
        mx.float32,
        [-0.3973149, 0.09651039, 1.361992],
    ),
    (lambda: random.gumbel((3,), key=key), mx.float32, [-0.3899786, -0.9238141, 0.4548759]),
    (
        lambda: random.laplace((3,), mx.float32, 1.3, 0.7, key),
        mx.float32,
        [1.848661, 2.578012, 1.25641],
    ),
]


@pytest.mark.parametrize(("draw", "digest"), EXACT)
def test_a_key_gives_the_bits_that_mlx_does(device, draw, digest):
    assert zlib.crc32(to_numpy(draw()).tobytes()) == digest


@pytest.mark.parametrize(("draw", "dtype", "values"), CLOSE)
def test_a_key_gives_the_values_that_mlx_does(device, draw, dtype, values):
    result = draw()
    assert result.dtype == dtype
    tolerance = 1e-2 if dtype.size == 2 else 2e-6
    np.testing.assert_allclose(result.tolist(), values, rtol=tolerance, atol=tolerance)


def test_a_seed_starts_a_sequence_of_split_keys(device):
    random.seed(7)
    assert [state.tolist() for state in random.state] == [[0, 7]]
    assert random.uniform().item() == pytest.approx(0.0718432)  # As in MLX.
    assert random.state[0].tolist() == [966301609, 989289821]
    state, second = random.split(random.state[-1])
    assert mx.array_equal(random.normal((5,)), random.normal((5,), key=second))
    assert mx.array_equal(random.state[0], state)


def test_a_saved_state_repeats_the_draws(device):
    random.seed(3)
    (saved,) = random.state
    first = [random.uniform(shape=(3,)).tolist() for _ in range(3)]
    random.state[0] = saved + 0  # Pending, as it is while a function is traced.
    assert [random.uniform(shape=(3,)).tolist() for _ in range(3)] == first
    random.seed(3)
    assert random.uniform(shape=(3,)).tolist() == first[0]


def test_each_thread_has_its_own_state():
    def draw():
        unseeded = random.state[0].tolist()
        random.seed(2)
        return unseeded, random.state[0].tolist()

    random.seed(1)
    with ThreadPoolExecutor(1) as pool:
        unseeded, seeded = pool.submit(draw).result()
    assert unseeded != [0, 1]
    assert seeded == [0, 2]
    assert random.state[0].tolist() == [0, 1]


DISTRIBUTIONS = {
    "uniform": (lambda n, dtype: random.uniform(-1, 3, (n,), dtype, key), stats.uniform(-1, 4)),
    "normal": (lambda n, dtype: random.normal((n,), dtype, 1, 2, key), stats.norm(1, 2)),
    "gumbel": (lambda n, dtype: random.gumbel((n,), dtype, key), stats.gumbel_r()),
    "laplace": (lambda n, dtype: random.laplace((n,), dtype, 1, 2, key), stats.laplace(1, 2)),
    "truncated": (
        lambda n, dtype: random.truncated_normal(-1, 2, (n,), dtype, key),
        stats.truncnorm(-1, 2),
    ),
}


@pytest.mark.parametrize("dtype", FLOATS, ids=dtype_name)
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_samples_follow_their_distribution(device, name, dtype):
    draw, distribution = DISTRIBUTIONS[name]
    samples = draw(20_000, dtype)
    assert samples.dtype == dtype
    assert stats.kstest(to_numpy(samples).astype(float), distribution.cdf).statistic < 0.02
    assert draw(0, dtype).tolist() == []


def test_multivariate_normal(device):
    mean, cov = mx.array([1.0, 2]), mx.array([[[2.0, 1], [1, 3]], [[1, 1], [1, 1]]])
    pair = random.multivariate_normal(mean, cov[0], (2,), key=random.key(7))
    np.testing.assert_allclose(
        pair, [[-0.279516, 0.499421], [0.6168, 0.795609]], atol=2e-6
    )  # MLX's.
    samples = to_numpy(random.multivariate_normal(mean, cov, (20_000, 1), key=key))
    assert samples.shape == (20_000, 2, 2)
    for i in range(2):  # The second covariance is singular.
        np.testing.assert_allclose(samples[:, i].mean(0), mean, atol=0.05)
        np.testing.assert_allclose(np.cov(samples[:, i].T), cov[i], atol=0.1)
    with pytest.raises(ValueError, match=r"\[multivariate_normal\] The mean and covariance"):
        random.multivariate_normal(mx.zeros(3), cov)


def test_a_float64_fraction_has_more_digits_than_a_float32(device):
    x = to_numpy(random.uniform(shape=(100,), dtype=mx.float64, key=key))
    assert (x != x.astype(np.float32)).all()


def test_integers_stay_within_their_dtype(device):
    x = to_numpy(random.randint(-500, 500, (1000,), mx.uint8, key))
    assert np.array_equal(x, to_numpy(random.randint(-500, 500, (1000,), key=key)).clip(0, 255))
    assert random.randint(0, 2**40, (3,), key=key).tolist() == [2**31 - 1] * 3


@pytest.mark.parametrize("rows", [1, 2])
def test_categorical_follows_its_probabilities(device, rows):
    p = np.array([0, 0.1, 0, 0.6, 0.3, 0])
    samples = random.categorical(mx.log(mx.array([p.tolist()] * rows)) + 90, -1, None, 9000, key)
    shares = np.bincount(to_numpy(samples).ravel(), minlength=6) / samples.size
    np.testing.assert_allclose(shares, p, rtol=0.1)


def test_infinite_logits_share_the_probability(device):
    samples = random.categorical(mx.array([mx.inf, 0, mx.inf]), num_samples=50, key=key)
    assert set(samples.tolist()) == {0, 2}


@pytest.mark.parametrize("shape", [(1,), (7,), (64, 130), (3, 5, 1001)])
def test_a_stream_is_the_same_whatever_reads_it(device, shape):
    x = logits(*shape)
    programs = [
        lambda u: u,
        lambda u: mx.where(u < 0.5, x, 0).astype(mx.bfloat16),
        lambda u: u + mx.contiguous(x.T).T,
        lambda u: u * x[..., :1] + random.uniform(shape=shape, key=random.key(1)),
        lambda u: mx.concatenate([x, u], -1),
        lambda u: u.max(0),
        lambda u: u.argmax(-1),
        lambda u: u - u.max(-1, keepdims=True),
    ]
    for program in programs:
        with mx.stream(mx.cpu):
            expected = program(random.uniform(shape=shape, key=key))
        assert mx.array_equal(program(random.uniform(shape=shape, key=key)), expected)


def test_a_draw_is_one_map_and_on_the_cpu_the_generator(device):
    for draw in (lambda: random.normal((999,), loc=1, scale=2), lambda: random.randint(2, 9, (9,))):
        with wootz.profile() as run:
            mx.eval(draw())
        assert len(run.stages) == (2 if device == mx.cpu else 1)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, r"\[uniform\] A key is uint32", lambda: random.uniform(key=mx.array([1, 2]))),
        (ValueError, r"\[split\] A key is", lambda: random.split(random.split(key))),
        (ValueError, r"\[uniform\].*real float", lambda: random.uniform(dtype=mx.int32)),
        (ValueError, r"\[uniform\].*broadcast", lambda: random.uniform(mx.zeros(2))),
        (ValueError, r"\[uniform\].*2\^32", lambda: random.uniform(shape=(2**32 + 1,))),
        (ValueError, r"\[normal\]", lambda: random.normal((-1,))),
        (ValueError, r"\[normal\].*int32", lambda: random.normal(dtype=mx.int32)),
        (ValueError, r"\[randint\].*float32", lambda: random.randint(0, 3, dtype=mx.float32)),
        (ValueError, r"\[bernoulli\].*float", lambda: random.bernoulli(1)),
        (ValueError, r"\[categorical\].*both", lambda: random.categorical(logits(2), 0, (3,), 3)),
        (ValueError, r"\[categorical\].*no classes", lambda: random.categorical(logits(2, 0))),
        (IndexError, r"\[categorical\] Axis", lambda: random.categorical(logits(2), 1)),
        (IndexError, r"\[random.state\]", lambda: random.state[1]),
    ],
)
def test_a_bad_argument_is_named(error, message, call):
    with pytest.raises(error, match=message):
        call()
