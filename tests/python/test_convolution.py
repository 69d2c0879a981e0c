"""Convolutions against their definition. Small integers make every sum exact in any order."""

import os
import subprocess
import sys

import numpy as np
import pytest
from arrays import FLOATS, dtype_name, from_numpy, numpy_dtype, to_numpy

import wootz.core as mx

pytestmark = pytest.mark.usefixtures("device")


def correlate(x, w, stride=1, padding=0, kernel_dilation=1, input_dilation=1, groups=1, flip=False):
    """`conv_general` with all its zeros written out, and one product for each tap."""
    rank = x.ndim - 2
    stride, dilation, spread = (
        np.broadcast_to(values, rank) for values in (stride, kernel_dilation, input_dilation)
    )
    low, high = np.broadcast_to(padding, (2, rank))
    for axis in range(rank):
        x = np.moveaxis(x, axis + 1, 0)
        x = x[max(0, -low[axis]) : len(x) + min(0, high[axis])]
        first, length = max(0, low[axis]), (len(x) - 1) * spread[axis] + 1
        padded = np.zeros((first + length + max(0, high[axis]), *x.shape[1:]), x.dtype)
        padded[first : first + length : spread[axis]] = x
        x = np.moveaxis(padded, 0, axis + 1)
    w = np.flip(w, tuple(range(1, rank + 1))) if flip else w
    reach = (np.array(w.shape[1:-1]) - 1) * dilation + 1
    windows = np.lib.stride_tricks.sliding_window_view(x, reach, tuple(range(1, rank + 1)))
    every = [slice(None)]
    steps = every + [slice(None, None, n) for n in stride]
    patches = windows[tuple(steps + every + [slice(None, None, n) for n in dilation])]
    w = np.moveaxis(w, -1, 1).reshape(groups, len(w) // groups, -1)
    rows = patches.reshape(-1, groups, w.shape[-1]).swapaxes(0, 1)
    return (rows @ w.swapaxes(1, 2)).swapaxes(0, 1).reshape(*patches.shape[: rank + 1], -1)


def scatter_kernels(x, w, stride, padding, dilation, output_padding, groups):
    """The transposed convolution: each tap adds the whole input to a slice of the result."""
    size, taps = np.array(x.shape[1:-1]), np.array(w.shape[1:-1])
    full = (size - 1) * stride + (taps - 1) * dilation + 1 + output_padding
    result = np.zeros((len(x), *full, len(w)))
    for tap in np.ndindex(*taps):
        start = np.array(tap) * dilation
        place = map(slice, start, start + (size - 1) * stride + 1, stride)
        matrix = w[(slice(None), *tap)].reshape(*w.shape[:1], *[1] * len(tap), -1)
        result[(slice(None), *place)] += correlate(x, matrix, groups=groups)
    return result[(slice(None), *map(slice, padding, full - padding))]


def integers(rng, shape):
    return rng.integers(-3, 4, shape).astype(np.float64)


def check(function, x, w, expected, dtype=mx.float32, **options):
    kind = numpy_dtype(dtype)
    result = function(from_numpy(x.astype(kind)), from_numpy(w.astype(kind)), **options)
    assert result.dtype == dtype
    assert result.shape == expected.shape
    np.testing.assert_array_equal(
        to_numpy(result).astype(expected.dtype),
        expected.astype(kind).astype(expected.dtype),
        f"{x.shape} {w.shape} {options}",
    )


SHAPES = {
    "dense": ((2, 27, 23, 9), (70, 3, 3, 9), {"padding": 1}),
    "few pixels": ((1, 4, 5, 90), (270, 3, 3, 90), {"padding": 1}),
    "fewer pixels": ((1, 2, 3, 66), (102, 3, 3, 33), {"padding": 1, "groups": 2}),
    "few filters": ((1, 9, 10, 12), (14, 3, 3, 12), {"padding": 1}),
    "long runs": ((1, 11, 700), (20, 2, 700), {}),
    "first layer": ((1, 70, 66, 3), (24, 7, 7, 3), {"stride": 2, "padding": 3}),
    "pointwise": ((2, 5, 6, 12), (20, 1, 1, 12), {}),
    "strided pointwise": ((2, 9, 8, 12), (20, 1, 1, 12), {"stride": 2}),
    "wide groups": ((1, 34, 33, 12), (51, 3, 3, 4), {"groups": 3, "padding": 1}),
    "narrow groups": ((2, 19, 21, 44), (44, 3, 3, 4), {"groups": 11, "padding": 1}),
    "depthwise": ((1, 60, 70, 37), (37, 3, 3, 1), {"groups": 37, "padding": 1}),
    "sliced depthwise": ((2, 30, 531), (531, 4, 1), {"groups": 531, "padding": ([3], [0])}),
    "strided depthwise": (
        (2, 41, 43, 20),
        (20, 3, 3, 1),
        {"groups": 20, "stride": 2, "padding": 1},
    ),
    "large depthwise": ((1, 14, 15, 16), (16, 2, 9, 1), {"groups": 16, "padding": 4}),
    "multiplier": ((1, 20, 21, 19), (38, 3, 3, 1), {"groups": 19, "stride": 2}),
    "blur": ((1, 90, 400, 3), (3, 3, 2, 1), {"groups": 3, "padding": 1}),
    "last layer": ((1, 25, 26, 35), (3, 3, 3, 35), {"padding": 1}),
    "one filter": ((1, 300, 70), (1, 7, 70), {"padding": 3}),
    "signal": ((1, 40_000, 1), (1, 9, 1), {"flip": True, "padding": 8}),
    "decimation": ((2, 9_000, 1), (2, 11, 1), {"stride": 4}),
    "wide dilation": ((1, 2_500, 5), (17, 3, 5), {"kernel_dilation": 1_000, "padding": 500}),
    "volume": ((1, 7, 8, 9, 5), (18, 3, 3, 3, 5), {"padding": 1}),
    "weight gradient": ((3, 34, 33, 8), (20, 34, 33, 8), {"padding": 1}),
    "depthwise gradient": ((1, 40, 41, 18), (3, 40, 41, 6), {"padding": 1, "groups": 3}),
    "inner product": ((1, 50_003, 1), (1, 50_000, 1), {"flip": True}),
    "upsampling": ((1, 12, 13, 20), (18, 4, 4, 20), {"input_dilation": 2, "padding": 2}),
    "many phases": ((1, 9, 40), (1, 160, 40), {"input_dilation": 40, "padding": 159}),
}


@pytest.mark.parametrize("name", SHAPES)
def test_each_kind_of_layer_in_each_dtype(name):
    input_shape, weight_shape, options = SHAPES[name]
    rng = np.random.default_rng(0)
    x, w = integers(rng, input_shape), integers(rng, weight_shape)
    expected = correlate(x, w, **options)
    for dtype in FLOATS:
        check(mx.conv_general, x, w, expected, dtype, **options)


@pytest.fixture
def gpu(device):
    if device != mx.gpu:
        pytest.skip("The CPU is this test's reference.")


def same_on_both_devices(x, w, dtype, **options):
    x, w = (from_numpy(a.astype(numpy_dtype(dtype))) for a in (x, w))
    gpu, cpu = (to_numpy(mx.conv_general(x, w, **options, stream=s)) for s in (mx.gpu, mx.cpu))
    np.testing.assert_array_equal(
        gpu.astype(np.float64), cpu.astype(np.float64), f"{x.shape} {w.shape} {dtype} {options}"
    )


# The GPU takes any little problem one way, and these are large enough for the others.
UP = {"input_dilation": 2, "flip": True}
LARGE = {
    "dense": ((8, 60, 67, 96), (120, 3, 3, 96), {"padding": 1}),
    "dense, few pixels": ((1, 7, 7, 256), (192, 3, 3, 256), {"padding": 1}),
    "dense, odd channels": ((2, 50, 50, 18), (37, 3, 3, 18), {"padding": ([0, 2], [1, 0])}),
    "narrow": ((5, 150, 157, 24), (48, 3, 3, 24), {"padding": 1, "flip": True}),
    "cropped": ((2, 90, 95, 64), (64, 2, 5, 64), {"padding": ([-2, 1], [0, -3])}),
    "strided": ((3, 61, 67, 64), (96, 3, 3, 64), {"stride": 2, "padding": 1}),
    "dilated": ((2, 20_011, 64), (64, 7, 64), {"kernel_dilation": 3, "padding": 9}),
    "volume": ((1, 54, 41, 44, 32), (32, 3, 3, 3, 32), {"padding": 1}),
    "upsampling": ((4, 50, 47, 96), (96, 4, 4, 96), {"padding": 2, **UP}),
    "input gradient": ((2, 40, 47, 64), (32, 3, 3, 64), {"padding": ([1, 1], [2, 2]), **UP}),
    "gaps": ((2, 40, 47, 32), (32, 1, 1, 32), UP),
    "weight gradient": ((16, 40, 41, 8), (24, 40, 41, 8), {"padding": 1}),
    "strided gradient": ((16, 41, 41, 8), (24, 21, 21, 8), {"padding": 1, "kernel_dilation": 2}),
    "depthwise gradient": ((1, 60, 61, 320), (40, 60, 61, 8), {"padding": 1, "groups": 40}),
    "first layer": ((2, 200, 201, 3), (32, 5, 5, 3), {"stride": 2, "padding": 2}),
    "last layer": ((2, 130, 131, 64), (3, 3, 3, 64), {"padding": 1}),
    "narrow groups": ((2, 70, 83, 96), (96, 3, 3, 4), {"groups": 24, "padding": 1}),
    "wide groups": ((2, 30, 33, 128), (192, 3, 3, 32), {"groups": 4, "padding": 1}),
    "depthwise": ((2, 90, 93, 72), (72, 5, 5, 1), {"groups": 72, "padding": 2}),
    "strided depthwise": ((2, 190, 193, 34), (34, 3, 3, 1), {"groups": 34, "stride": 2}),
    "upsampling depthwise": ((2, 60, 63, 40), (40, 3, 3, 1), {"groups": 40, "padding": 1, **UP}),
    "long depthwise": ((2, 1_500, 512), (512, 31, 1), {"groups": 512, "padding": 15}),
    "long signal": ((2, 30_000, 1), (1, 1_111, 1), {"flip": True, "padding": 600}),
}


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("name", LARGE)
def test_large_layers(name):
    *shapes, options = LARGE[name]
    rng = np.random.default_rng(0)
    x, w = (integers(rng, shape) for shape in shapes)
    for dtype in FLOATS:
        same_on_both_devices(x, w, dtype, **options)


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("seed", range(8))
def test_large_layers_with_any_mix_of_options(seed):
    rng = np.random.default_rng(seed)
    for dtype in (mx.float32, mx.float32, FLOATS[seed % 4]):
        rank, groups = rng.integers(1, 4), int(rng.choice([1, 1, 3, 20]))
        channels, filters = rng.choice([1, 2, 5, 8, 24, 40], 2)
        taps = rng.integers(1, 5, rank)
        stride, dilation, spread = rng.choice([1, 1, 1, 2, 3], (3, rank)).tolist()
        pixels = 4e6 / (groups * channels * filters * np.prod(taps * spread / stride))
        side = 12 + round(min(pixels, 1e5) ** (1 / rank))
        x = integers(rng, (2, *[side] * rank, groups * channels))
        same_on_both_devices(
            x,
            integers(rng, (groups * filters, *taps, channels)),
            dtype,
            stride=stride,
            padding=tuple(rng.integers(-1, 4, (2, rank)).tolist()),
            kernel_dilation=dilation,
            input_dilation=spread,
            groups=groups,
            flip=bool(rng.integers(2)),
        )


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("name", ["dense", "dilated", "upsampling"])
def test_large_float32_layers_are_accurate_and_keep_an_infinity_in_its_place(name):
    *shapes, options = LARGE[name]
    rng = np.random.default_rng(0)
    x, w = (rng.standard_normal(shape, np.float32) for shape in shapes)
    result = np.array(mx.conv_general(mx.array(x), mx.array(w), **options))
    exact = np.array(mx.conv_general(mx.array(x).astype(mx.float64), mx.array(w), **options))
    assert (result - exact).std() < 1.5e-6 * exact.std()
    x = x.round()
    x.flat[x.size // 3] = np.inf
    same_on_both_devices(x, w.round(), mx.float32, **options)


@pytest.mark.parametrize("name", ["dense", "depthwise", "signal"])
def test_misaligned_operands_give_the_same_bits(name):
    *shapes, options = SHAPES[name]
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]
    views = [mx.array(np.insert(a, 0, 0))[1:].reshape(a.shape) for a in arrays]
    expected = mx.conv_general(*map(mx.array, arrays), **options)
    np.testing.assert_array_equal(mx.conv_general(*views, **options), expected)


def draw_operands(rng, rank):
    groups = int(rng.choice([1, 1, 2, 17]))
    channels, filters = rng.choice([1, 1, 2, 5, 18], 2)
    size = rng.integers(3, [40, 11, 6][rank - 1], rank)
    x = integers(rng, (rng.integers(1, 3), *size, groups * channels))
    return x, integers(rng, (groups * filters, *rng.integers(1, 4, rank), channels)), groups


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_any_mix_of_options(rank):
    rng = np.random.default_rng(rank)
    for trial in range(80):
        x, w, groups = draw_operands(rng, rank)
        stride, dilation, spread = rng.choice([1, 1, 1, 2, 3, 4], (3, rank))
        low, high = rng.integers(-1, 4, (2, rank))
        kept = np.array(x.shape[1:-1]) + np.minimum(low, 0) + np.minimum(high, 0)
        short = (np.array(w.shape[1:-1]) - 1) * dilation - (kept - 1) * spread
        high = np.where(short > 0, np.maximum(high, short), high)
        options = {
            "stride": stride.tolist(),
            "padding": (low.tolist(), high.tolist()),
            "kernel_dilation": dilation.tolist(),
            "input_dilation": spread.tolist(),
            "groups": groups,
            "flip": bool(rng.integers(2)),
        }
        check(mx.conv_general, x, w, correlate(x, w, **options), FLOATS[trial % 4], **options)


def per_axis(values):
    return int(values[0]) if len(values) == 1 else tuple(values.tolist())


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_named_convolutions_and_their_transposes(rank):
    rng = np.random.default_rng(rank)
    for _ in range(25):
        x, w, groups = draw_operands(rng, rank)
        stride, dilation = rng.integers(1, 4, (2, rank))
        padding, extra = rng.integers(0, 2, rank), rng.integers(0, 3, rank)
        options = {"stride": per_axis(stride), "dilation": per_axis(dilation), "groups": groups}
        expected = scatter_kernels(x, w, stride, padding, dilation, extra, groups)
        ends = {"padding": per_axis(padding), "output_padding": per_axis(extra)}
        check(getattr(mx, f"conv_transpose{rank}d"), x, w, expected, **ends, **options)
        expected = correlate(x, w, stride, 2, dilation, groups=groups)
        check(getattr(mx, f"conv{rank}d"), x, w, expected, padding=2, **options)


@pytest.mark.parametrize("taps, padding, extra", [(16, 4, 0), (8, 0, 0), (24, 3, 3), (16, 1, 2)])
def test_upsampling_by_a_large_stride(taps, padding, extra):
    rng = np.random.default_rng(0)
    x, w = integers(rng, (2, 11, 6)), integers(rng, (3, taps, 6))
    expected = scatter_kernels(x, w, np.array([8]), [padding], 1, extra, 1)
    check(mx.conv_transpose1d, x, w, expected, stride=8, padding=padding, output_padding=extra)


def test_transposed_padding_beyond_the_kernel_cuts_single_outputs():
    x, w = mx.array([1.0, 2, 3, 4]).reshape(1, 4, 1), mx.array([1.0, 2]).reshape(1, 2, 1)
    assert mx.conv_transpose1d(x, w, 2, 2).flatten().tolist() == [2, 4, 3, 6]


def test_negative_padding_drops_elements_before_the_input_is_dilated():
    x, w = mx.array([1.0, 2, 3, 4, 5]).reshape(1, 5, 1), mx.array([1.0, 2]).reshape(1, 2, 1)
    result = mx.conv_general(x, w, padding=([-1], [1]), input_dilation=2)
    assert result.flatten().tolist() == [2, 6, 3, 8, 4, 10, 5]


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("lengths", [(1, 1), (5, 2), (5, 4), (4, 6), (7, 7), (3_000, 301)])
def test_convolve(mode, lengths):
    rng = np.random.default_rng(0)
    a, v = (integers(rng, length) for length in lengths)
    check(mx.convolve, a, v, np.convolve(a, v, mode), mode=mode)


@pytest.mark.parametrize("taps, groups", [(3, 1), (3, 2), (1, 1)])
def test_complex(taps, groups):
    rng = np.random.default_rng(0)
    x, w = (
        integers(rng, shape) + 1j * integers(rng, shape)
        for shape in ((2, 9, 8, 6), (4, taps, taps, 6 // groups))
    )
    check(mx.conv2d, x, w, correlate(x, w, groups=groups), mx.complex64, groups=groups)


def test_views_as_operands():
    rng = np.random.default_rng(0)
    x, w = integers(rng, (6, 2, 20, 9)), integers(rng, (3, 6, 1, 17))
    result = mx.conv2d(
        mx.array(x).transpose(1, 2, 3, 0)[:, ::-2],
        mx.broadcast_to(mx.array(w).transpose(3, 0, 2, 1), (17, 3, 2, 6)),
    )
    expected = correlate(x.transpose(1, 2, 3, 0)[:, ::-2], w.transpose(3, 0, 2, 1).repeat(2, 2))
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("name", ["dense", "narrow groups", "depthwise", "one filter", "signal"])
def test_an_infinity_reaches_only_the_outputs_that_read_it(name):
    input_shape, weight_shape, options = SHAPES[name]
    x, w = np.ones(input_shape), np.ones(weight_shape)
    spot = np.zeros(input_shape)
    spot.flat[[x.size // 2 + 60, -1]] = 1
    expected = np.where(correlate(spot, w, **options), np.inf, correlate(x, w, **options))
    check(mx.conv_general, np.where(spot, np.inf, x), w, expected, **options)


@pytest.mark.parametrize("dtype", [mx.float16, mx.bfloat16], ids=dtype_name)
def test_16_bit_floats_are_summed_in_float32(dtype):
    result = mx.conv1d(mx.ones((1, 70, 256), dtype), mx.ones((16, 64, 256), dtype))
    assert mx.all(result == 64 * 256).item()


@pytest.mark.parametrize(
    "input_shape, weight_shape, shape",
    [
        ((0, 5, 2), (3, 2, 2), (0, 6, 3)),
        ((1, 0, 2), (3, 1, 2), (1, 2, 3)),
        ((1, 5, 0), (3, 2, 0), (1, 6, 3)),
        ((1, 5, 2), (0, 2, 2), (1, 6, 0)),
    ],
)
def test_empty_operands_give_zeros(input_shape, weight_shape, shape):
    result = mx.conv1d(mx.ones(input_shape), mx.ones(weight_shape), padding=1)
    np.testing.assert_array_equal(result, np.zeros(shape, np.float32), strict=True)


@pytest.mark.parametrize("scales", [(2.0**-130, 2.0**100), (2.0**100, 2.0**-130), (2.0**-66,) * 2])
def test_bfloat16_keeps_subnormals(scales):
    x, w = np.full((1, 60, 8), scales[0]), np.full((32, 2, 8), scales[1])
    check(mx.conv1d, x, w, correlate(x, w), mx.bfloat16)


def test_dtypes_promote():
    x = mx.ones((1, 5, 2), mx.float16)
    assert mx.conv1d(x, mx.ones((3, 2, 2), mx.bfloat16)).dtype == mx.float32
    assert mx.conv1d(x, mx.ones((3, 2, 2), mx.int32)).dtype == mx.float16
    assert mx.convolve(mx.arange(3), mx.ones(2)).tolist() == [0, 1, 3, 2]


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda x, w: mx.conv1d(x.astype(mx.int32), w), r"\[conv1d\] The input is int32"),
        (lambda x, w: mx.conv2d(x, w), "must have 2 axes"),
        (lambda x, w: mx.conv_general(x[0], w[0]), "must have 1 to 3 axes"),
        (lambda x, w: mx.conv1d(x, w[0]), "same number of axes"),
        (lambda x, w: mx.conv1d(x, w[..., :1]), "has 2 channels"),
        (lambda x, w: mx.conv1d(x, w[..., :1], groups=2), "divide the 3 output channels"),
        (lambda x, w: mx.conv1d(x, w, groups=0), "groups is 0"),
        (lambda x, w: mx.conv1d(x, w, stride=0), "stride is 0"),
        (lambda x, w: mx.conv_transpose1d(x, w, dilation=-1), "dilation is -1"),
        (lambda x, w: mx.conv1d(x, w, 2, dilation=5), "spans 6, but the input .* spans 5"),
        (lambda x, w: mx.conv_general(x, w, [1, 1]), "stride has 2 values"),
        (lambda x, w: mx.convolve(x, w), "must be 1-d"),
        (lambda x, w: mx.convolve(mx.ones(3), mx.ones(0)), "not empty"),
        (lambda x, w: mx.convolve(mx.ones(3), mx.ones(2), "half"), "The mode is 'half'"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(mx.ones((1, 5, 2)), mx.ones((3, 2, 2)))


DIGEST = f"""
import hashlib, numpy as np, wootz.core as mx
rng, digest = np.random.default_rng(0), hashlib.sha256()
for *shapes, options in {list(SHAPES.values())}:
    x, w = (mx.array(rng.random(shape, np.float32)) for shape in shapes)
    digest.update(np.array(mx.conv_general(x, w, **options, stream=mx.cpu)).tobytes())
print(digest.hexdigest())
"""


def test_bits_do_not_depend_on_the_number_of_threads(device):
    if device != mx.cpu:
        pytest.skip("Only the CPU has threads.")
    one, three = (
        subprocess.check_output(
            [sys.executable, "-c", DIGEST], env=os.environ | {"WOOTZ_NUM_THREADS": threads}
        )
        for threads in ("1", "3")
    )
    assert one == three
