"""`a[i]`, `a[i] = v` and `a.at[i]`, against NumPy."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from precision import assert_same

import wootz.core as mx

# Fewer examples where each new one may compile a kernel.
seeded = settings(
    max_examples=40 if mx.is_available(mx.gpu) else 250,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)


@st.composite
def indexed_arrays(draw):
    """An array, and a NumPy index that mixes every kind of item."""
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
    count = draw(st.integers(1, 3))  # The index arrays and masks all broadcast with this.
    items, axis = [], 0
    while axis < len(shape):
        extent = shape[axis]
        kinds = ["array", "mask", "integer"] if extent else []
        kind = draw(st.sampled_from([*kinds, "slice", "new axis", "ellipsis", "end"]))
        used = 1
        if kind == "end":
            break
        if kind == "array":
            form = draw(st.sampled_from([(count,), (2, 1), (2, count), ()]))
            dtype = draw(st.sampled_from([np.int8, np.int32, np.int64]))
            items.append(draw(hnp.arrays(dtype, form, elements=st.integers(-extent, extent - 1))))
        elif kind == "mask":
            used = draw(st.integers(1, len(shape) - axis))
            mask = np.zeros(shape[axis : axis + used], bool)
            if mask.size == 0:
                break
            chosen = draw(st.permutations(range(mask.size)))
            mask.flat[chosen[: count if count <= mask.size else 1]] = True
            items.append(mask)
        elif kind == "integer":
            items.append(draw(st.integers(-extent, extent - 1)))
        elif kind == "slice":
            bound = st.none() | st.integers(-6, 6)
            items.append(slice(draw(bound), draw(bound), draw(bound.filter(lambda n: n != 0))))
        elif kind == "new axis":
            items.append(None)
            used = 0
        elif not any(item is Ellipsis for item in items):
            items.append(Ellipsis)
            used = draw(st.integers(0, len(shape) - axis))
        else:
            items.append(slice(None))
        axis += used
    if any(item is Ellipsis for item in items):
        items += [slice(None)] * (len(shape) - axis)
    return np.arange(np.prod(shape, dtype=int), dtype=np.int32).reshape(shape), tuple(items)


def converted(index):
    return tuple(mx.array(item) if isinstance(item, np.ndarray) else item for item in index)


def values_for(data, shape):
    """Distinct values, in a shape that broadcasts to `shape`."""
    kept = shape[data.draw(st.integers(0, len(shape))) :]
    form = [data.draw(st.sampled_from([extent, 1])) for extent in kept]
    return np.arange(np.prod(form, dtype=int), dtype=np.int32).reshape(form) * 3 - 7


@seeded
@given(indexed_arrays())
def test_reading(device, case):
    x, index = case
    assert_same(mx.array(x)[converted(index)], x[index])
    assert_same(mx.array(x.T).T[index], x[index])


@seeded
@given(indexed_arrays(), st.data())
def test_assignment(device, case, data):
    x, index = case
    values = values_for(data, x[index].shape)
    a = mx.array(x)
    a[converted(index)] = mx.array(values)
    x[index] = values
    assert_same(a, x)


@seeded
@given(
    indexed_arrays(),
    st.sampled_from(["add", "subtract", "multiply", "maximum", "minimum"]),
    st.data(),
)
def test_at_applies_every_update(device, case, name, data):
    x, index = case
    values = values_for(data, x[index].shape)
    result = getattr(mx.array(x).at[converted(index)], name)(mx.array(values))
    # `x` holds each element's position, so `x[index]` says where the updates land.
    expected = x.flatten()
    getattr(np, name).at(
        expected, x[index].ravel(), np.broadcast_to(values, x[index].shape).ravel()
    )
    assert_same(result, expected.reshape(x.shape))


def test_at_divides_exactly(device):
    assert mx.array([49.0, 1, 12]).at[[0, 2, 2]].divide([49, 2, 3]).tolist() == [1, 1, 2]
    assert mx.array([2**31 - 1, 9]).at[1].divide(2).tolist() == [2**31 - 1, 4]
    assert mx.array([1, 2], mx.uint8).at[[0, 0]].subtract(1).tolist() == [255, 2]


@pytest.mark.parametrize(
    "index",
    [
        [2, 0],
        [],
        [[0], [-1]],
        ([0, 1], (1, 2)),
        range(2),
        [True, False, True],
        np.array([2, 1], np.uint8),
        np.int64(1),
        (np.int8(1), slice(np.int64(1), None)),
        True,
        False,
        (0, np.True_),
        slice(-(2**70), 2**70),
        slice(None, None, -(2**70)),
        slice(None, None, 2**70),
    ],
    ids=str,
)
def test_python_and_numpy_objects_as_indices(device, index):
    x = np.arange(12, dtype=np.int32).reshape(3, 4)
    a = mx.array(x)
    assert_same(a[index], x[index])
    a[index] = -1
    x[index] = -1
    assert_same(a, x)


def test_assigned_values_are_cast_and_may_overlap_their_target(device):
    a = mx.arange(6)
    a[1:] = a[:-1]
    a[0] = 7.9
    a[1:3] = [8, 9]
    a[3:4] = np.array([[1.5]])
    a[a < 2] += 10
    assert (a.dtype, a.tolist()) == (mx.int32, [7, 8, 9, 11, 3, 4])


@pytest.mark.parametrize(
    ("index", "error"),
    [
        (3, IndexError),
        ((0, -5), IndexError),
        (2**70, IndexError),
        ((0, 0, 0), ValueError),
        ((..., ...), ValueError),
        (slice(None, None, 0), ValueError),
        (slice(1.0, None), ValueError),
        (1.0, ValueError),
        ("a", ValueError),
        ([0.5], ValueError),
        (([0, 1], [0, 1, 2]), ValueError),
        ([True, False], (ValueError, IndexError)),
    ],
    ids=str,
)
def test_a_bad_index_is_refused_and_changes_nothing(device, index, error):
    a = mx.ones((3, 4))
    with pytest.raises(error):
        a[index]
    with pytest.raises(error):
        a[index] = 0
    assert a.sum().item() == 12


def test_a_bad_update_is_refused():
    a = mx.zeros(3, mx.uint8)
    with pytest.raises(ValueError, match="300"):
        a[0] = 300
    with pytest.raises(ValueError, match=r"\(2,\)"):
        a[:] = mx.ones(2)
    with pytest.raises(TypeError):
        del a[0]
    with pytest.raises(ValueError, match="indices"):
        a.at.add(1)


@pytest.mark.parametrize("extent", [50, 600_000])
def test_a_long_take_wraps_and_checks_each_index(device, extent):
    x = np.arange(extent, dtype=np.int32)
    indices = np.random.default_rng(0).integers(0, extent, 40_000)
    indices[30_000::3] -= extent
    a = mx.array(x)
    assert np.array_equal(a[mx.array(indices)], x[indices])
    for bad in (extent, -extent - 1):
        indices[1000] = bad
        with pytest.raises(IndexError, match=f"Index {bad} is out of range"):
            mx.eval(a[mx.array(indices)])


def test_long_rows_are_taken_from_a_flipped_table(device):
    x = np.arange(7 * 1500, dtype=np.int32).reshape(7, 1500)
    assert np.array_equal(mx.array(x)[::-1][[5, 0, -1]], x[::-1][[5, 0, -1]])
