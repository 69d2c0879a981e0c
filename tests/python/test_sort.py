"""sort, argsort, partition, argpartition and topk, bit for bit against NumPy's stable sort."""

import os
import subprocess
import sys

import layouts
import numpy as np
import pytest
from arrays import DTYPES, dtype_name, from_numpy, numpy_dtype, to_numpy
from domains import special_values

import wootz.core as mx

SORTED_SIDE = 1_024
ONE_OF_EACH_WIDTH = [mx.int8, mx.bfloat16, mx.float32, mx.float64]

# A network's size, a batch, a tile and the parts of a long row each end near one of these.
EDGES = [32, 48, 64, 128, 256, 384, 512, 1_024, 2_048, 4_096, 8_192, 16_384, 32_768, 65_536]
LENGTHS = [*range(1, 26), *(edge + step for edge in EDGES for step in (-1, 0, 1))]
LENGTHS += [77, 100, 150, 700, 1_000, 1_700, 3_000, 6_001, 12_345, 50_000]


def unsigned(x):
    return x.view(f"u{x.itemsize}")


@np.errstate(invalid="ignore")
def comparable(x):
    """The same values in a dtype that NumPy orders as Wootz does."""
    return x.astype(np.float32) if x.itemsize == 2 and x.dtype.kind not in "iu" else x


def random_bits(rng, dtype, n):
    """Every exponent, and NaNs with every sign and payload."""
    if dtype.kind == "b":
        return rng.random(n) < 0.5
    return rng.integers(0, 256, n * dtype.itemsize, np.uint8).view(dtype)


def normal(rng, dtype, n):
    x = rng.standard_normal(n)
    if dtype.kind in "biu":
        return (x * 2.0 ** (7 * dtype.itemsize - 2)).astype(np.int64).astype(dtype)
    return (x + 1j * rng.standard_normal(n) if dtype.kind == "c" else x).astype(dtype)


def mixed(rng, common, rare, share):
    return np.where(rng.random(common.size) < share, unsigned(rare), unsigned(common)).view(
        common.dtype
    )


def special(rng, dtype, n):
    return rng.choice(special_values(dtype), n)


def some_special(rng, dtype, n):
    return mixed(rng, normal(rng, dtype, n), special(rng, dtype, n), 0.05)


def ascending(rng, dtype, n):
    x = some_special(rng, dtype, n)
    return x[np.argsort(comparable(x), kind="stable")]


def descending(rng, dtype, n):
    return ascending(rng, dtype, n)[::-1]


def nearly_ascending(rng, dtype, n):
    return np.roll(ascending(rng, dtype, n), -1)


def countdown(rng, dtype, n):
    return np.arange(n, 0, -1).astype(np.uint16 if dtype.itemsize <= 2 else int).astype(dtype)


def equal(rng, dtype, n):
    return np.repeat(normal(rng, dtype, 1), n)


def few_values(rng, dtype, n):
    return rng.choice(normal(rng, dtype, 5), n)


def zeros_and_nans(rng, dtype, n):
    """Mostly values that tie although their bits differ."""
    ties = [0.0, -0.0, np.nan, -np.nan] if dtype.kind not in "biu" else [0]
    return mixed(rng, normal(rng, dtype, n), rng.choice(np.array(ties).astype(dtype), n), 0.7)


def neighbours(rng, dtype, n, spread=40_000):
    """Values that differ only in their last bits."""
    if dtype.kind == "b":
        return random_bits(rng, dtype, n)
    base = unsigned(normal(rng, dtype, 1))
    return (base + rng.integers(0, spread, n).astype(base.dtype)).view(dtype)


def outliers(rng, dtype, n):
    return mixed(rng, neighbours(rng, dtype, n, 300_000), random_bits(rng, dtype, n), 0.002)


def skewed(rng, dtype, n):
    """Small bit patterns are the most common: subnormals, for floats."""
    x = unsigned(random_bits(rng, dtype, n))
    return (x >> rng.integers(0, 8 * dtype.itemsize, n).astype(x.dtype)).view(dtype)


INPUTS = [normal, random_bits, special, some_special, ascending, descending, nearly_ascending]
INPUTS += [countdown, equal, few_values, zeros_and_nans, neighbours, outliers, skewed]


def draw(make, dtype, *shape):
    with np.errstate(over="ignore"):
        x = make(np.random.default_rng(shape), numpy_dtype(dtype), int(np.prod(shape)))
    return np.ascontiguousarray(x).reshape(shape)


class Case:
    """An input, and its stable sort with the axis moved last."""

    def __init__(self, x, a=None, axis=-1):
        self.a = from_numpy(x) if a is None else a
        self.axis = axis
        self.x = self.axis_last(x.reshape(-1) if axis is None else x)
        self.length = self.x.shape[-1]
        self.order = np.argsort(comparable(self.x), kind="stable").astype(np.uint32)
        self.sorted = np.take_along_axis(self.x, self.order, -1)
        self.name = f"{x.dtype} {x.shape}, axis {axis}"

    def axis_last(self, x):
        return np.ascontiguousarray(np.moveaxis(x, self.axis or 0, -1))

    def run(self, op, *args):
        return self.axis_last(to_numpy(op(self.a, *args, axis=self.axis)))

    def require(self, actual, expected, what):
        context = f"{what} of {self.name}"
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), context
        wrong = np.argwhere(unsigned(actual) != unsigned(expected))
        assert len(wrong) == 0, f"{context}: {len(wrong)} wrong, first at {wrong[0]}"

    def check_sort(self):
        self.require(self.run(mx.sort), self.sorted, "sort")
        self.require(self.run(mx.argsort), self.order, "argsort")

    def check_top(self, k):
        self.require(self.run(mx.topk, k), self.sorted[..., self.length - k :], f"topk {k}")

    def check_partition(self, kth):
        k = kth % self.length
        after = self.length - 1 - k
        settled = slice(k, k + 1)
        if min(k, after) <= SORTED_SIDE:
            settled = slice(0, k + 1) if k <= after else slice(k, None)
        values = self.run(mx.partition, kth)
        indices = self.run(mx.argpartition, kth)
        self.require(values[..., settled], self.sorted[..., settled], f"partition {kth}")
        self.require(indices[..., settled], self.order[..., settled], f"argpartition {kth}")

        everything = np.broadcast_to(np.arange(self.length, dtype=np.uint32), self.x.shape)
        self.require(np.sort(indices), everything, f"the set of argpartition {kth}")
        self.require(np.sort(unsigned(values)), np.sort(unsigned(self.x)), f"partition {kth}'s set")
        pivot = self.sorted[..., k : k + 1]
        for arranged in (values, np.take_along_axis(self.x, indices, -1)):
            assert not precedes(pivot, arranged[..., :k]).any(), f"before {kth} of {self.name}"
            assert not precedes(arranged[..., k:], pivot).any(), f"after {kth} of {self.name}"

    def check_all(self, *shares):
        """Every op, selecting at these shares of the length."""
        self.check_sort()
        for share in shares:
            k = min(int(share * self.length), self.length - 1)
            self.check_partition(k)
            self.check_top(self.length - k)


@np.errstate(invalid="ignore")
def precedes(x, y):
    """Whether x sorts strictly before y."""
    x, y = comparable(x), comparable(y)
    if x.dtype.kind != "c":
        return (x < y) | (np.isnan(y) & ~np.isnan(x))
    x_class, y_class = (2 * np.isnan(z.real) + np.isnan(z.imag) for z in (x, y))
    by_parts = (x.real < y.real) | (~(y.real < x.real) & (x.imag < y.imag))
    return np.where(x_class == y_class, by_parts, x_class < y_class)


@pytest.mark.parametrize("dtype", DTYPES, ids=dtype_name)
def test_every_dtype(device, dtype):
    for make in (normal, random_bits, some_special):
        for shape in [(301, 5), (70, 24), (3, 1_000), (2, 9_001)]:
            Case(draw(make, dtype, *shape)).check_all(0.002, 0.4, 0.997)
    for make in (normal, some_special):
        Case(draw(make, dtype, 70_001)).check_all(0.6, 0.9995)


@pytest.mark.parametrize("dtype", [*ONE_OF_EACH_WIDTH, mx.int64, mx.complex64], ids=dtype_name)
@pytest.mark.parametrize("make", INPUTS, ids=lambda make: make.__name__)
def test_hard_inputs(device, make, dtype):
    for shape in [(70, 24), (3, 1_000), (9_001,)]:
        Case(draw(make, dtype, *shape)).check_all(0.002, 0.5, 0.997)
    Case(draw(make, dtype, 70_001)).check_all(0.7)


@pytest.mark.parametrize("turn", range(len(ONE_OF_EACH_WIDTH)))
def test_lengths_on_both_sides_of_each_threshold(device, turn):
    for length in LENGTHS if device == mx.cpu else LENGTHS[turn::3]:
        rows = 1 + 3_000 // length
        Case(draw(normal, ONE_OF_EACH_WIDTH[turn], rows, length)).check_sort()


@pytest.mark.parametrize("rows", [1, 2, 7, 8, 9, 31, 32, 33, 129, 20_011])
def test_any_number_of_rows(device, rows):
    for length in (2, 5, 24):
        Case(draw(some_special, mx.float32, rows, length)).check_all(0.7)


@pytest.mark.parametrize(
    ("dtype", "make", "shape"),
    [
        (mx.float32, normal, (2_500_003,)),
        (mx.float32, zeros_and_nans, (3, 200_003)),
        (mx.int32, neighbours, (400_003,)),
        (mx.uint64, skewed, (400_003,)),
        (mx.bfloat16, normal, (5, 151_936)),
        (mx.uint8, random_bits, (1_000_003,)),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_long_rows(device, dtype, make, shape):
    case = Case(draw(make, dtype, *shape))
    case.check_all(0.3)
    case.check_top(40)


@pytest.mark.parametrize("make", [normal, few_values, ascending], ids=lambda make: make.__name__)
@pytest.mark.parametrize("length", [2_049, 5_000, 100_003])
def test_selection_at_each_distance_from_an_end(device, make, length):
    case = Case(draw(make, mx.float32, length))
    for distance in (0, 1, 40, length // 64, length // 64 + 1, 1_023, 1_024, 1_025, length // 2):
        case.check_partition(distance)
        case.check_partition(-1 - distance)
        case.check_top(distance + 1)
    case.check_top(length)


def test_selection_in_rows_that_a_sample_misjudges(device):
    # Long runs of one value make the neighbours in a sample count as one.
    runs = np.repeat(draw(normal, mx.float32, 150, 1_024), 4, axis=1)
    Case(runs).check_all(0.1, 0.5, 0.9)


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3, None])
@pytest.mark.parametrize(
    "layout",
    ["dense", "transposed", "permuted", "padded", "stepped", "flipped", "stretched"],
)
def test_any_axis_of_any_layout(device, layout, axis):
    x, a = getattr(layouts, layout)(draw(some_special, mx.float32, 5, 24, 11))
    Case(x, a, axis).check_all(0.6)


def test_the_input_is_left_as_it_was(device):
    x = draw(normal, mx.float32, 3, 1_000)
    case = Case(x)
    case.check_all(0.5)
    assert to_numpy(case.a).tobytes() == x.tobytes()


def test_the_default_axis_is_the_last(device):
    a = mx.array([[3, 1, 2], [0, 5, 4]])
    assert mx.sort(a).tolist() == mx.partition(a, 1).tolist() == [[1, 2, 3], [0, 4, 5]]
    assert mx.argsort(a).tolist() == mx.argpartition(a, 1).tolist() == [[1, 2, 0], [0, 2, 1]]
    assert mx.topk(a, 2).tolist() == [[2, 3], [4, 5]]


def test_empty_results(device):
    for shape in [(0,), (0, 3), (3, 0)]:
        Case(np.zeros(shape, np.float32)).check_sort()
    Case(np.zeros((0, 3), np.float32)).check_all(0.5)
    Case(np.ones((2, 3), np.float32)).check_top(0)


@pytest.mark.parametrize(
    ("op", "k"),
    [("partition", 3), ("partition", -4), ("argpartition", 7), ("topk", 4), ("topk", -1)],
)
def test_a_position_out_of_range_is_named(op, k):
    with pytest.raises(ValueError, match=rf"\[{op}\].*{k}"):
        getattr(mx, op)(mx.zeros((2, 3)), k)


@pytest.mark.parametrize("op", ["sort", "argsort", "partition", "argpartition", "topk"])
def test_an_axis_out_of_range_is_named(op):
    position = () if op.endswith("sort") else (1,)
    with pytest.raises(IndexError, match=rf"\[{op}\].*5"):
        getattr(mx, op)(mx.zeros((2, 3)), *position, axis=5)


@pytest.mark.parametrize("threads", [1, 7])
def test_the_cpu_is_right_at_any_thread_count(threads):
    settings = os.environ | {"WOOTZ_NUM_THREADS": str(threads)}
    child = subprocess.run([sys.executable, __file__], env=settings, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr


if __name__ == "__main__":
    mx.set_default_device(mx.cpu)
    for dtype in (mx.bfloat16, mx.float32):
        for make in (normal, zeros_and_nans):
            Case(draw(make, dtype, 300_007)).check_all(0.4, 0.9999)
    Case(draw(normal, mx.float32, 9, 66_000)).check_sort()
