"""Scatter: `a[i] = v`, `a.at[i].add(v)` and its siblings, and `put_along_axis`."""

import hashlib
import os
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from arrays import DTYPES, FLOATS, dtype_name, from_numpy, numpy_dtype, to_numpy
from domains import Interval, factors, generator, random_bits, special_values
from precision import assert_same, assert_within, widen

import wootz.core as mx

OPS = ["assign", "add", "multiply", "minimum", "maximum"]
FLOAT32 = np.dtype(np.float32)

# (updates, target shape). Between them they reach every strategy of both devices.
SHAPES = {
    "few": (13, (37,)),
    "crowded": (70_001, (50,)),
    "spread": (50_003, (30_011,)),
    "sparse": (9_001, (1_500_007,)),
    "narrow rows": (5_003, (701, 3)),
    "rows": (1_501, (401, 67)),
}
LARGE = (5_000_011, (2_000_003,))

DISTRIBUTIONS = {
    "uniform": lambda rng, count, slots: rng.integers(0, slots, count),
    "zipf": lambda rng, count, slots: ((slots + 1) ** rng.random(count) ** 2 - 1).astype(int),
    "sorted": lambda rng, count, slots: np.sort(rng.integers(0, slots, count)),
    "one slot": lambda rng, count, slots: np.full(count, slots // 3),
}


def scatter(op, target, index, updates):
    """The arguments are Wootz's. `target` keeps its value."""
    if op != "assign":
        return getattr(target.at[index], op)(updates)
    result = mx.array(target)
    result[index] = updates
    return result


@np.errstate(all="ignore")
def reference(op, target, index, updates):
    result = target.copy()
    if op == "assign":
        result[index] = updates
    else:
        getattr(np, op).at(result, index, updates)
    return result


@np.errstate(all="ignore")
def assert_scattered(result, op, target, index, updates):
    """Float sums and products are those of a wider type, rounded once. The rest is exact."""
    dtype = target.dtype
    exact = reference(op, widen(target), index, widen(updates))
    if dtype.kind in "biu" or op not in ("add", "multiply"):
        return assert_same(result, exact.astype(dtype), context=op, signed_zeros=op == "assign")
    # Float64 has no wider type, and rows of 16-bit floats may be summed in float32.
    ulps = {2: 64, 4: 1, 8: 2 if dtype.kind == "c" else 4096}[dtype.itemsize]
    if op == "multiply":
        return assert_within(result, exact, dtype, 64 * ulps, context=op)
    scale = reference(op, np.abs(widen(target)), index, np.abs(widen(updates)))
    scale = np.where(np.isfinite(scale), scale, 1) * (2.0**-20 if dtype == FLOAT32 else 1)
    return assert_within(result, exact, dtype, ulps, scale, context=op)


def check(op, target, index, updates):
    given = tuple(map(from_numpy, index)) if isinstance(index, tuple) else from_numpy(index)
    result = scatter(op, from_numpy(target), given, from_numpy(updates))
    assert_scattered(result, op, target, index, updates)


def draw(rng, op, dtype, count, shape, distribution="uniform"):
    """A target, indices of which about half count from the end, and updates."""
    values = factors if op == "multiply" else Interval()
    index = DISTRIBUTIONS[distribution](rng, count, shape[0])
    index = (index - shape[0] * rng.integers(0, 2, count)).astype(np.int32)
    target = np.resize(values(rng, dtype, (1_009,)), shape)
    return target, index, values(rng, dtype, (count, *shape[1:]))


@pytest.mark.parametrize("dtype", DTYPES, ids=dtype_name)
@pytest.mark.parametrize("op", OPS)
def test_every_op_and_dtype(device, op, dtype):
    rng = generator(op, dtype_name(dtype))
    for name, (count, shape) in SHAPES.items():
        if name == "sparse" and dtype.size == 8 and op != "add":
            continue
        check(op, *draw(rng, op, numpy_dtype(dtype), count, shape, "zipf"))


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("op", ["assign", "add", "maximum"])
def test_any_distribution_of_indices(device, op, distribution):
    rng = generator(op, distribution)
    for count, shape in [*SHAPES.values(), (20_011, (3_001, 13)), (301, (90, 2_500))]:
        check(op, *draw(rng, op, FLOAT32, count, shape, distribution))


@pytest.mark.parametrize(
    ("op", "dtype", "distribution"),
    [
        ("add", "float32", "uniform"),
        ("add", "float32", "zipf"),
        ("add", "float32", "sorted"),
        ("add", "int16", "zipf"),
        ("assign", "uint32", "zipf"),
    ],
)
def test_millions_of_updates_over_millions_of_slots(device, op, dtype, distribution):
    check(op, *draw(generator(op, dtype), op, np.dtype(dtype), *LARGE, distribution))


def test_sizes_around_every_threshold(device):
    rng = generator("sizes")
    sizes = [size + step for size in (2, 16, 64, 512, 2_048, 2**14, 2**15) for step in (-1, 0, 1)]
    for count in sizes:
        for slots in (1, count // 64 + 1, count // 6 + 1, count, 6 * count, 6 * count + 1):
            check("add", *draw(rng, "add", FLOAT32, count, (slots,)))
    for columns in (2, 11, 12, 31, 32, 33, 65, 128, 129, 1_024, 1_025):
        for slots in (1, 255, 256):
            check("add", *draw(rng, "add", FLOAT32, 150, (slots, columns), "zipf"))


@pytest.mark.parametrize("index_dtype", ["int8", "uint16", "int32", "uint32", "int64", "uint64"])
def test_index_dtypes(device, index_dtype):
    rng = generator(index_dtype)
    for shape in [(100,), (100, 40)]:
        target, index, updates = draw(rng, "add", FLOAT32, 3_001, shape)
        index = index if index_dtype[0] == "i" else index % 100
        check("add", target, index.astype(index_dtype), updates)


@pytest.mark.parametrize("op", ["assign", "add", "minimum"])
@pytest.mark.parametrize("name", SHAPES)
def test_strided_and_broadcast_operands(device, op, name):
    count, shape = SHAPES[name]
    target, index, updates = draw(generator(op, name), op, FLOAT32, 2 * count, shape)
    given = from_numpy(index), from_numpy(updates.T).T
    for index_view, update_view in [
        (np.s_[::-2], np.s_[count:]),
        (np.s_[:count], np.s_[::-2]),
        (np.s_[:count], np.s_[:1]),
        (np.s_[:count], (0,) * len(shape)),
    ]:
        result = scatter(op, from_numpy(target), given[0][index_view], given[1][update_view])
        assert_scattered(result, op, target, index[index_view], np.asarray(updates[update_view]))


@pytest.mark.parametrize("op", ["assign", "add", "maximum"])
@pytest.mark.parametrize(
    ("shape", "count"), [((700, 31, 1), 45), ((3, 40, 1), 50_000), ((5, 300, 40), 900)]
)
def test_along_a_middle_axis(device, op, shape, count):
    rng = generator(op, shape)
    target = rng.standard_normal(shape, FLOAT32)
    index = rng.integers(-shape[1], shape[1], count)
    updates = rng.standard_normal((shape[0], count, shape[2]), FLOAT32)
    result = scatter(op, from_numpy(target), np.s_[:, from_numpy(index)], from_numpy(updates))
    assert_scattered(result, op, target, np.s_[:, index], updates)


@pytest.mark.parametrize("op", OPS)
def test_several_index_arrays(device, op):
    rng = generator(op)
    target = factors(rng, FLOAT32, (30, 41, 5))
    index = rng.integers(-30, 30, (200, 1)), rng.integers(-41, 41, 70)
    check(op, target, index, factors(rng, FLOAT32, (200, 70, 5)))


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("count", [1, 7, 400])
def test_put_along_axis_keeps_the_last_duplicate(device, axis, count):
    rng = generator(axis, count)
    target = rng.standard_normal((23, 31, 90), FLOAT32)
    shape = (*target.shape[:axis], count, *target.shape[axis + 1 :])
    index = rng.integers(-target.shape[axis], target.shape[axis], shape, np.int32)
    updates = rng.standard_normal(shape, FLOAT32)
    result = mx.put_along_axis(from_numpy(target), from_numpy(index), from_numpy(updates), axis)
    np.put_along_axis(target, index, updates, axis)
    assert_same(result, target)


@pytest.mark.parametrize("dtype", [*FLOATS, mx.complex64], ids=dtype_name)
@pytest.mark.parametrize("op", OPS)
def test_every_pair_of_special_values(device, op, dtype):
    """A slot with one update holds what the binary op gives."""
    values = special_values(numpy_dtype(dtype))
    if dtype == mx.complex64 and op == "multiply":
        values = values[np.isfinite(values) & (values.real != 0) & (values.imag != 0)]
    target, updates = (grid.ravel() for grid in np.meshgrid(values, values))
    expected = updates
    if op != "assign":
        expected = to_numpy(getattr(mx, op)(from_numpy(target), from_numpy(updates)))
    for shape in [(-1,), (len(values), -1)]:
        operands = [from_numpy(x.reshape(shape)) for x in (target, updates)]
        result = scatter(op, operands[0], mx.arange(operands[0].shape[0]), operands[1])
        assert_same(result, expected.reshape(shape), signed_zeros=op not in ("minimum", "maximum"))


@pytest.mark.parametrize("dtype", [mx.float32, mx.float64], ids=dtype_name)
@pytest.mark.parametrize("op", ["add", "minimum", "maximum"])
def test_infinities_and_nans_among_many_updates(device, op, dtype):
    rng = generator(op, "special")
    for count, shape in SHAPES.values():
        target, index, updates = draw(rng, op, numpy_dtype(dtype), count, shape)
        spoiled = rng.integers(0, updates.size, target.size // 40 + 9)
        updates.flat[spoiled] = rng.choice([np.inf, -np.inf, np.nan, -np.nan], spoiled.size)
        check(op, target, index, updates)


@pytest.mark.parametrize("dtype", [mx.float32, mx.float64], ids=dtype_name)
def test_each_slot_sums_at_its_own_scale(device, dtype):
    """Tiny and subnormal sums keep their digits beside huge ones."""
    rng = generator("scales")
    info = ml_dtypes.finfo(numpy_dtype(dtype))
    for count, slots in [(60_000, 300), (60_000, 25_000), (3_000, 2_000_000)]:
        index = rng.integers(0, 300, count) * (slots // 300)
        exponents = rng.integers(info.minexp - info.nmant, info.maxexp - 12, slots)
        updates = np.ldexp(rng.standard_normal(count), exponents[index]).astype(info.dtype)
        check("add", np.zeros(slots, info.dtype), index, updates)


@pytest.mark.parametrize("slots", [1, 700_000, 30_000_000])
def test_millions_of_updates_in_one_slot_sum_accurately(device, slots):
    count = 3_000_000
    index = mx.full(count, slots - 1, mx.int32)
    for dtype in (mx.float32, mx.bfloat16):
        tenth = mx.array(0.1, dtype)
        result = mx.zeros(slots, dtype).at[index].add(tenth)
        assert_within(result[-1], np.float64(tenth.item() * count), numpy_dtype(dtype), 1)


@pytest.mark.parametrize("dtype", [mx.uint8, *FLOATS, mx.complex64], ids=dtype_name)
@pytest.mark.parametrize("op", OPS)
def test_slots_that_no_index_names_keep_their_bits(device, op, dtype):
    rng = generator(op, dtype_name(dtype), "untouched")
    dtype = numpy_dtype(dtype)
    for count, shape in [SHAPES[name] for name in ("few", "crowded", "spread", "rows")]:
        _, index, updates = draw(rng, op, dtype, count, shape)
        index = index % shape[0] // 2 * 2
        target = random_bits(rng, dtype, shape)
        target.view(np.uint8)[..., : target.shape[-1] * dtype.itemsize // 4] |= 0x7F  # Many NaNs.
        target[-3:] = np.array(-0.0).astype(dtype)
        result = to_numpy(scatter(op, from_numpy(target), from_numpy(index), from_numpy(updates)))
        assert result[1::2].tobytes() == target[1::2].tobytes()


@pytest.mark.parametrize("op", ["assign", "add", "maximum"])
@pytest.mark.parametrize("name", SHAPES)
def test_an_index_out_of_range_raises(device, op, name):
    count, shape = SHAPES[name]
    target, index, updates = draw(generator(op, name), op, FLOAT32, count, shape)
    for bad in [np.int32(shape[0]), np.int32(-shape[0] - 1), np.uint32(2**32 - 1), np.int64(2**32)]:
        spoiled = (index % shape[0]).astype(bad.dtype)
        spoiled[count // 2] = bad
        result = scatter(op, from_numpy(target), from_numpy(spoiled), from_numpy(updates))
        with pytest.raises(IndexError, match=f"Index {bad} is out of range .* size {shape[0]}"):
            to_numpy(result)


@pytest.mark.parametrize("name", SHAPES)
def test_the_cpu_names_the_first_bad_index(name):
    count, shape = SHAPES[name]
    target, index, updates = draw(generator(name), "add", FLOAT32, count, shape)
    index[count // 3 :] = shape[0] + np.arange(count - count // 3)
    with mx.stream(mx.cpu), pytest.raises(IndexError, match=f"Index {shape[0]} "):
        to_numpy(from_numpy(target).at[from_numpy(index)].add(from_numpy(updates)))


def digest():
    """Of float64 and float32 folds, whose bits depend on the order of their operations."""
    rng = generator("digest")
    hashed = hashlib.sha256()
    for count, shape in [*SHAPES.values(), (300_000, (4_000,)), (70_000, (900_000,))]:
        for op, dtype in [("add", "float64"), ("add", "float32"), ("multiply", "float64")]:
            operands = draw(rng, op, np.dtype(dtype), count, shape, "zipf")
            hashed.update(to_numpy(scatter(op, *map(from_numpy, operands))).tobytes())
    return hashed.hexdigest()


def test_every_run_gives_the_same_bits(device):
    assert digest() == digest()


def test_the_cpu_gives_the_same_bits_at_any_thread_count():
    def digest_with(threads):
        settings = os.environ | {"WOOTZ_NUM_THREADS": str(threads)}
        return subprocess.check_output([sys.executable, __file__], env=settings, text=True)

    assert digest_with(1) == digest_with(3) == digest_with(16)


if __name__ == "__main__":
    mx.set_default_device(mx.cpu)
    print(digest())
