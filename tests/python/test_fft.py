"""Fourier and Hadamard transforms, and windows, against NumPy in double precision."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wootz.core as mx

KINDS = ["fft", "ifft", "rfft", "irfft"]
EPSILON = 2.0**-24


def signal(shape, real=False, seed=0):
    parts = np.random.default_rng(seed).standard_normal((*shape, 2), np.float32)
    return parts[..., 0].copy() if real else parts.view(np.complex64)[..., 0]


def widen(x):
    return x.astype(np.result_type(x, np.float64))


def assert_near(result, expected, ulps=16):
    """The greatest error is measured against the greatest value."""
    result = np.array(result)
    assert result.shape == expected.shape
    assert result.dtype == (np.complex64 if np.iscomplexobj(expected) else np.float32)
    assert np.abs(result - expected).max() <= ulps * EPSILON * np.abs(expected).max()


def check(name, x, **options):
    expected = getattr(np.fft, name)(widen(x), **options)
    assert_near(getattr(mx.fft, name)(mx.array(x), **options), expected)


def check_length(kind, n, before=(), after=()):
    x = signal((*before, n // 2 + 1 if kind == "irfft" else n, *after), kind == "rfft", n)
    check(kind, x, n=n, axis=len(before))


@pytest.mark.parametrize("kind", KINDS)
def test_every_short_length_alone_and_in_batches(device, kind):
    short = range(1, 140) if device == mx.cpu else [1, 2, 3, 4, 7]  # A GPU's plans are slow.
    for n in [*short, 169, 254, 256, 262, 323, 400, 512]:
        check_length(kind, n)
        check_length(kind, n, before=(19,))
        check_length(kind, n, after=(21,))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [1000, 1009, 2018, 3**7, 4096, 127 * 113, 10007, 44100, 2**17])
def test_long_rows(device, kind, n):
    check_length(kind, n)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("before", "n", "after"),
    [
        ((70,), 2048, ()),
        ((33,), 521, ()),
        ((9,), 1018, ()),
        ((), 1018, (40,)),
        ((2,), 40000, ()),
        ((3,), 1024, (5, 7)),
        ((3,), 600, (2,)),
        ((300,), 6, (3,)),
        ((2,), 263, (40,)),
        ((2,), 541, (40,)),
    ],
)
def test_batches_along_any_axis(device, kind, before, n, after):
    check_length(kind, n, before, after)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [9, 40, 74, 105, 1009, 12000])
def test_many_rows_and_columns(device, kind, n):
    """A GPU transforms these in shared memory, up to its longest line."""
    check_length(kind, n, before=(70_000 // n + 3,))
    check_length(kind, n, before=(2,), after=(40_000 // n + 3,))


@pytest.mark.parametrize("kind", KINDS[1:])
def test_large_arrays_along_several_axes(device, kind):
    x = signal((2, 37, 20, 120), kind == "rfft")
    check(kind + "n", x, axes=(1, 2, 3))
    check(kind + "2", x.reshape(4, 370, 120), norm="ortho")


@pytest.mark.parametrize("kind", ["fft", "ifft"])
def test_a_real_signal_has_a_whole_spectrum(device, kind):
    check(kind, signal((700, 100), real=True))
    check(kind + "2", signal((7, 10), real=True))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [3, 700])
def test_rows_with_gaps_and_any_alignment(device, kind, rows):
    x = signal((2, rows, 103), kind == "rfft")
    for view in (lambda a: a[:, ::-1, 1:101], lambda a: a.reshape(-1)[1:201].reshape(2, 100)):
        expected = getattr(np.fft, kind)(view(widen(x)), norm="ortho")
        assert_near(getattr(mx.fft, kind)(view(mx.array(x)), norm="ortho"), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_more_axes_than_one_plan_takes_leave_the_input_intact(device, kind):
    x = signal((3, 4, 2, 5, 6), kind == "rfft")
    a = mx.array(x)
    for axes in [(0, 1, 2, 3, 4), (4, 0, 3, 1), (2, 3, 4)]:
        expected = getattr(np.fft, kind + "n")(widen(x), axes=axes)
        assert_near(getattr(mx.fft, kind + "n")(a, axes=axes), expected)
    assert np.array_equal(a, x)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
def test_sizes_axes_and_norms(device, kind, norm):
    x = signal((6, 9, 10), kind == "rfft")
    for n in (None, 5, 16):
        check(kind, x, n=n, axis=-2, norm=norm)
    check(kind + "2", x, norm=norm)
    check(kind + "2", x, s=(12, 5), axes=(2, 0), norm=norm)
    check(kind + "n", x, norm=norm)
    check(kind + "n", x, s=(4, 11, 7), axes=(1, -1, 0), norm=norm)


def test_views_are_transformed_by_value(device):
    x = signal((12, 40))
    for view in (lambda a: a.T, lambda a: a[::-2, 1::3], lambda a: a[3:]):
        assert_near(mx.fft.fft(view(mx.array(x))), np.fft.fft(view(widen(x))))


@pytest.mark.parametrize("dtype", [mx.bool_, mx.uint8, mx.int64, mx.bfloat16, mx.float64])
def test_any_dtype_is_transformed_in_float32(device, dtype):
    x = np.array([1.0, 0, 1, 1, 0])
    for kind in KINDS:
        assert_near(getattr(mx.fft, kind)(mx.array(x).astype(dtype)), getattr(np.fft, kind)(x))


def test_rfft_takes_the_real_part(device):
    x = signal((4, 6))
    assert_near(mx.fft.rfft2(mx.array(x)), np.fft.rfft2(widen(x.real)))


@pytest.mark.parametrize("n", [8, 15, 2048])
def test_a_nan_stays_in_its_row(device, n):
    x = signal((20, n), real=True)
    x[3, 1] = np.nan
    spoilt = np.isnan(np.array(mx.fft.rfft(mx.array(x)))).any(axis=1)
    assert np.flatnonzero(spoilt).tolist() == [3]


@pytest.mark.parametrize("n", [4, 7, 2048])
def test_a_spectrum_near_the_greatest_float_does_not_overflow(device, n):
    check("rfft", np.eye(1, n, dtype=np.float32) * np.float32(2e38))


def test_empty_inputs(device):
    assert np.array(mx.fft.rfft(mx.zeros((0, 4)))).shape == (0, 3)
    assert mx.fft.fft(mx.zeros((1, 0)), n=2).tolist() == [[0, 0]]
    assert mx.fft.fftn(mx.arange(3), axes=[]).tolist() == [0, 1, 2]
    assert np.array(mx.fft.stft(mx.zeros((0, 8)), 4)).shape == (0, 3, 9)
    assert np.array(mx.hadamard_transform(mx.zeros((0, 4)))).shape == (0, 4)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda a: mx.fft.fft(a, n=0), ValueError, r"\[fft\].* 0 points"),
        (lambda a: mx.fft.irfft(a[:, :1]), ValueError, r"\[irfft\].* 0 points"),
        (lambda a: mx.fft.rfft(a, axis=2), IndexError, r"\[rfft\] Axis 2"),
        (lambda a: mx.fft.ifft(a, norm="none"), ValueError, r"\[ifft\] norm is 'none'"),
        (lambda a: mx.fft.fftn(a, axes=[0, -2]), ValueError, r"\[fftn\]"),
        (lambda a: mx.fft.fftn(a, s=[3]), ValueError, "needs `axes`"),
        (lambda a: mx.fft.fft2(a, s=[3]), ValueError, "do not match"),
        (lambda a: mx.fft.fftn(a[0, 0]), ValueError, "one dimension"),
        (lambda a: mx.fft.fftshift(a, 2), IndexError, r"\[fftshift\] Axis 2"),
        (lambda a: mx.fft.fftfreq(0), ValueError, "n is 0"),
        (lambda a: mx.fft.rfftfreq(4, 0), ValueError, "spacing"),
        (lambda a: mx.fft.stft(a, 3), ValueError, "hop_length is 0"),
        (lambda a: mx.fft.stft(a, 4, win_length=5), ValueError, "length is 5"),
        (lambda a: mx.fft.stft(a, 4, window=a), ValueError, "one dimension"),
        (lambda a: mx.fft.stft(a, 8, center=False), ValueError, "too short"),
        (lambda a: mx.fft.istft(a[0]), ValueError, r"\[istft\] Shape"),
        (lambda a: mx.hadamard_transform(a), ValueError, "size 6"),
        (lambda a: mx.hadamard_transform(mx.ones(36)), ValueError, "size 36"),
    ],
)
def test_errors_name_the_cause(call, error, words):
    with pytest.raises(error, match=words):
        call(mx.ones((4, 6)))


def test_threads_share_more_plans_than_the_cache_keeps(device):
    def work(first):
        with mx.stream(device):
            for n in range(first, first + 80):
                check_length("fft", n)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, [200, 210, 220]))


PROGRAM = """
import os, zlib
import wootz.core as mx

def digest():
    x = mx.sin(mx.arange(2**17 * 1.0))
    rows = x.reshape(-1, 64)
    results = [mx.fft.rfft(x), mx.fft.fft(x[:20011]), mx.fft.fft2(rows), mx.hadamard_transform(x)]
    return [zlib.crc32(memoryview(y.view(mx.uint8))) for y in results]

mx.set_default_device(mx.cpu)
first = digest()
if os.fork() == 0:
    os._exit(digest() != first)
assert os.wait()[1] == 0
print(first)
"""


def test_bits_are_the_same_at_any_thread_count_and_after_a_fork():
    def run(threads):
        environment = os.environ | {"WOOTZ_NUM_THREADS": threads}
        return subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment)

    assert run("1") == run("3")


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
@pytest.mark.parametrize("axes", [None, 1, (0, -1), (1, 1)])
def test_shifts(device, name, axes):
    x = np.arange(60, dtype=np.int32).reshape(3, 5, 4)
    assert (
        getattr(mx.fft, name)(mx.array(x), axes).tolist() == getattr(np.fft, name)(x, axes).tolist()
    )


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
def test_frequencies(device, name):
    for n, d in [(1, 1), (2, 1), (7, 0.1), (400, 1 / 16000), (8, -2)]:
        assert_near(getattr(mx.fft, name)(n, d), getattr(np.fft, name)(n, d), ulps=1)


@pytest.mark.parametrize("name", ["bartlett", "blackman", "hamming", "hanning"])
def test_windows(device, name):
    for size in (-1, 0, 1, 2, 3, 400, 4097):
        window = np.array(getattr(mx, name)(size))
        assert window.dtype == np.float32
        np.testing.assert_allclose(window, getattr(np, name)(size), rtol=16 * EPSILON, atol=1e-15)
        np.testing.assert_array_equal(window, window[::-1])
        assert size < 1 or size % 2 == 0 or window[size // 2] == 1


@pytest.mark.parametrize("pad_mode", [None, "reflect", "constant", "edge"])
@pytest.mark.parametrize(("n_fft", "hop", "size"), [(16, 4, 16), (15, 7, 10), (8, 11, 5)])
@pytest.mark.parametrize("real", [True, False])
def test_stft_transforms_each_windowed_frame(device, pad_mode, n_fft, hop, size, real):
    x, window = signal((2, 3, 50), real), signal((size,), real=True, seed=1)
    padded = np.pad(widen(x), [(0, 0), (0, 0), (n_fft // 2,) * 2], pad_mode) if pad_mode else x
    frames = np.lib.stride_tricks.sliding_window_view(widen(padded), n_fft, -1)[..., ::hop, :]
    frames = frames * np.pad(window, ((n_fft - size) // 2, (n_fft - size + 1) // 2))
    options = {"pad_mode": pad_mode} if pad_mode else {"center": False}
    result = mx.fft.stft(mx.array(x), n_fft, hop, window=mx.array(window), **options)
    assert_near(result, (np.fft.rfft if real else np.fft.fft)(frames).swapaxes(-1, -2))


@pytest.mark.parametrize(
    "options",
    [
        {"n_fft": 16},
        {"n_fft": 15, "hop_length": 4, "norm": "ortho"},
        {"n_fft": 16, "hop_length": 5, "win_length": 12, "onesided": False},
        {"n_fft": 20, "hop_length": 20, "center": False},
    ],
)
@pytest.mark.parametrize("tapered", [True, False])
def test_istft_undoes_stft(device, options, tapered):
    x = signal((2, 60), real=True)
    window = mx.hamming(options["n_fft"]) if tapered else None
    spectra = mx.fft.stft(mx.array(x), window=window, **options)
    assert_near(mx.fft.istft(spectra, window=window, length=60, **options), widen(x), ulps=64)


@pytest.mark.parametrize(("n_fft", "hop"), [(64, 16), (400, 160), (45, 7)])
@pytest.mark.parametrize("real", [True, False])
def test_short_time_transforms_of_long_signals(device, n_fft, hop, real):
    x, window = signal((2, hop * (2**19 // n_fft + 9)), real), np.hamming(n_fft).astype(np.float32)
    options = {"n_fft": n_fft, "hop_length": hop, "window": mx.array(window), "onesided": real}
    spectra = mx.fft.stft(mx.array(x), **options)
    padded = np.pad(widen(x), [(0, 0), (n_fft // 2,) * 2], "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, n_fft, -1)[:, ::hop] * window
    assert_near(spectra, (np.fft.rfft if real else np.fft.fft)(frames).swapaxes(-1, -2))
    for layout in (spectra, mx.contiguous(spectra)):
        assert_near(mx.fft.istft(layout, length=x.shape[1], **options), widen(x.real), ulps=64)


def test_istft_trims_the_margins_or_pads_to_a_length(device):
    spectra = mx.fft.stft(mx.arange(6.0), 8)
    assert_near(mx.fft.istft(spectra), np.arange(6.0))
    assert_near(mx.fft.istft(spectra, length=12), np.array([0.0, 1, 2, 3, 4, 5, 4, 3, 2, 1, 0, 0]))


# The matrices that MLX multiplies by, a row to a number, with a set bit for -1.
SMALL_MATRICES = {
    1: "0",
    12: "002 aab 3c8 96e f20 5ba c8c 6e6 23c b96 8f0 e5a",
    20: "933de 2e3bd 5477b a0ef7 499ef 637c1 c6ba2 8d764 1aee8 359f0 0fa53 174a7 26d4e "
    "45e9c 83d39 f7a6d ef4fa dedd5 bdf8b 7bf36",
    28: "cd69e7e 9ad7c7d 37ab8fb 6d571f7 d8ae3ef b3587df 66b4f3f b467f43 6acbe87 d593d8e "
    "ab27b9c 564f7b8 ac9aff0 5b31fe1 87fb325 0ff66ca 1decd95 39ddb2a 71bf654 e17eca9 "
    "c2fd9d2 fcf1299 fbe2532 f7c4ae4 ef8d549 df1ea13 be3d4a6 7e7a94c",
}


def hadamard(x, order):
    rows = [int(row, 16) for row in SMALL_MATRICES[order].split()]
    matrix = np.array([[1 - 2 * (row >> j & 1) for j in range(order)] for row in rows])
    assert np.array_equal(matrix @ matrix.T, order * np.eye(order))
    y = matrix @ widen(x).reshape(*x.shape[:-1], order, -1)
    for _ in range(y.shape[-1].bit_length() - 1):
        even, odd = y[..., ::2], y[..., 1::2]
        y = np.concatenate([even + odd, even - odd], -1)
    return y.reshape(x.shape)


@pytest.mark.parametrize("order", SMALL_MATRICES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_hadamard_transform_of_integers_is_exact(device, order, dtype):
    rng = np.random.default_rng(order)
    short = [*range(11), 13] if device == mx.cpu else [2, 7]  # Each is a kernel to compile.
    for power in [*short, *([0, 15, 19] if order == 1 else [12])]:
        n = order << power
        x = rng.integers(-4, 5, (max(1, 40_000 // n), n)).astype(dtype)
        result = np.array(mx.hadamard_transform(mx.array(x, getattr(mx, x.dtype.name)), 0.5))
        assert result.dtype == dtype
        assert np.array_equal(result, hadamard(x, order) / 2)


@pytest.mark.parametrize("dtype", [mx.float16, mx.bfloat16])
@pytest.mark.parametrize("shape", [(3, 2), (3, 24), (500, 128), (2, 2**17), (1, 20 << 11)])
def test_hadamard_transform_rounds_16_bit_floats_once(device, dtype, shape):
    x = mx.array(signal(shape, real=True)).astype(dtype)
    result = mx.hadamard_transform(x)
    assert result.dtype == dtype
    assert mx.array_equal(result, mx.hadamard_transform(x.astype(mx.float32)).astype(dtype))


def test_hadamard_transform_of_other_inputs(device):
    x = signal((40, 3))
    assert_near(mx.hadamard_transform(mx.array(x).T), hadamard(x.T, 20) / np.sqrt(40))
    assert_near(mx.hadamard_transform(mx.arange(4)), np.array([3.0, -1, -2, 0]))
    assert_near(mx.hadamard_transform(mx.arange(-1.0, 4)[1:]), np.array([3.0, -1, -2, 0]))
    assert mx.hadamard_transform(mx.array(2), 3).tolist() == 6.0
