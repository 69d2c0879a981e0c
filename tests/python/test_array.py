"""The class `array` as Python sees it: construction, operators, conversions and dtypes."""

import copy
import gc
import operator
import pickle
import weakref

import ml_dtypes
import numpy as np
import pytest
from arrays import DTYPES, FLOATS, INTEGERS, dtype_name, from_numpy, numpy_dtype, to_numpy
from precision import assert_same

import wootz.core as mx


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (True, mx.bool_),
        (-(2**31), mx.int32),
        (2**31, mx.int64),
        (2**63, mx.uint64),
        (1.5, mx.float32),
        (1 + 2j, mx.complex64),
        ([], mx.float32),
        ([[], []], mx.float32),
        ([True, 2], mx.int32),
        ([[1, 2], [3, 2**40]], mx.int64),
        ([1, 2**64 - 1], mx.uint64),
        ([1, 2.5, True, 2**70], mx.float32),
        ([0.5, 2j, 3], mx.complex64),
    ],
    ids=str,
)
def test_python_values_choose_a_dtype_that_holds_them(device, value, dtype):
    a = mx.array(value)
    assert (a.dtype, a.shape, a.tolist()) == (dtype, np.shape(value), value)


def test_a_named_dtype_gets_every_digit(device):
    assert mx.array([0.1, 1], mx.float64).tolist() == [0.1, 1]
    assert mx.array([2**62 + 1, 0.5], mx.int64).tolist() == [2**62 + 1, 0]
    assert mx.array([300, -1], mx.uint8).tolist() == [44, 255]
    assert mx.full((1,), 0.1, mx.float64).tolist() == [0.1]


def test_lists_may_hold_arrays_of_any_library(device):
    row = mx.array([1, 2], mx.float16)
    assert mx.array([row, row]).dtype == mx.float16
    mixed = mx.array([row, (3, row[0]), np.array([5, 6]), [np.int8(7), 8]])
    assert mixed.tolist() == [[1, 2], [3, 1], [5, 6], [7, 8]]
    assert mx.array([[1, 2], row]).tolist() == [[1, 2], [1, 2]]


def test_an_object_may_stand_for_an_array(device):
    class Wrapper:
        def __mlx_array__(self):
            return mx.array([1, 2])

    assert (mx.array(Wrapper()) + Wrapper()).tolist() == [2, 4]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([[1], [2, 3]], "ragged"),
        ([1, [2]], "ragged"),
        ([[1], 2], "ragged"),
        ([[], [1]], "ragged"),
        (["a"], "str"),
        ([1, None], "NoneType"),
        (2**64, "does not fit"),
        ([1, 2**64], "does not fit"),
        ([2**63, 5, -1], "-1 does not fit"),
        (np.array(["a"]), "No dtype"),
        (np.array([None]), "No dtype"),
        (np.zeros(1, "datetime64[s]"), "No dtype"),
    ],
    ids=str,
)
def test_what_is_no_array_is_refused(value, message):
    with pytest.raises(ValueError, match=message):
        mx.array(value)


@pytest.mark.parametrize("first", [[], [1], [mx.array(1)]], ids=str)
def test_a_list_that_contains_itself_is_refused(first):
    cycle = list(first)
    cycle.append(cycle)
    with pytest.raises(ValueError, match=r"contains itself|ragged"):
        mx.array(cycle)
    with pytest.raises(RecursionError):
        mx.eval(cycle)


def test_properties():
    a = mx.zeros((2, 3, 4), mx.int16)
    assert (a.shape, a.ndim, a.size, a.itemsize, a.nbytes) == ((2, 3, 4), 3, 24, 2, 48)
    assert a.dtype is mx.int16
    assert (a.T.shape, a.mT.shape, len(a)) == ((4, 3, 2), (2, 4, 3), 2)


ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
BITWISE = ["and", "or", "xor", "lshift", "rshift"]


@pytest.mark.parametrize("name", [*ARITHMETIC, *BITWISE, "lt", "le", "gt", "ge", "eq", "ne"])
def test_operators_take_an_array_on_either_side(device, name):
    apply = getattr(operator, f"__{name}__")
    x, y = np.array([1, 2, 4], np.int32), np.array([4, 2, 1], np.int32)
    a, b = mx.array(x), mx.array(y)
    assert apply(a, b).tolist() == apply(a, y).tolist() == apply(x, y).tolist()
    assert apply(a, 2).tolist() == apply(x, 2).tolist()
    assert apply(2, b).tolist() == apply(2, y).tolist()


@pytest.mark.parametrize("name", ARITHMETIC + BITWISE)
def test_in_place_operators_change_the_object_for_all_its_names(device, name):
    x = np.array([1, 2, 4], np.int32 if name in BITWISE else np.float32)
    a = mx.array(x)
    before = a[:]
    assert getattr(operator, f"__i{name}__")(a, 2) is a
    assert before.tolist() == x.tolist()
    assert_same(a, getattr(operator, f"__{name}__")(x, 2))


def test_unary_operators_and_divmod(device):
    a = mx.array([-7, 7])
    assert [x.tolist() for x in (-a, +a, abs(a), ~a)] == [[7, -7], [-7, 7], [7, 7], [6, -8]]
    assert [x.tolist() for x in divmod(a, 2)] == [[-4, 3], [1, 1]]
    assert [x.tolist() for x in divmod(9, a)] == [[-2, 1], [-5, 2]]


@pytest.mark.parametrize("dtype", INTEGERS, ids=dtype_name)
def test_a_python_integer_must_fit_the_array_beside_it(dtype):
    a, limits = mx.zeros((), dtype), np.iinfo(numpy_dtype(dtype))
    assert [(a + n).item() for n in (limits.min, limits.max)] == [limits.min, limits.max]
    for n in (limits.min - 1, limits.max + 1):
        with pytest.raises(ValueError, match=f"does not fit in {dtype_name(dtype)}"):
            a + n


def test_a_numpy_operand_takes_the_dtype_of_the_array_unless_its_kind_is_higher(device):
    assert (mx.ones(2, mx.float16) + np.ones(2)).dtype == mx.float16
    assert (mx.ones(2, mx.int32) * np.full(2, 1.5)).tolist() == [1.5, 1.5]
    assert mx.add(np.ones(2, np.int8), 1).dtype == mx.int8
    assert mx.where(mx.array(True), 2, mx.ones(2, mx.bfloat16)).dtype == mx.bfloat16


def test_other_types_get_their_turn_or_an_error():
    class Scale:
        def __rmul__(self, other):
            return "reflected"

    a = mx.array(2)
    assert a * Scale() == "reflected"
    assert (a == "2") is False
    assert a not in (None, [2])
    with pytest.raises(TypeError):
        a + None
    with pytest.raises(ValueError, match="list"):
        [0] * a
    with pytest.raises(ValueError, match="float32"):
        a & 1.5
    with pytest.raises(ValueError, match="floating-point"):
        a /= 2


def test_an_array_of_one_element_converts_to_a_number(device):
    assert (int(mx.array([[-1.7]])), float(mx.array(3)), complex(mx.array(2j))) == (-1, 3.0, 2j)
    assert (bool(mx.array([0.0])), bool(mx.array(float("nan")))) == (False, True)
    assert "abc"[mx.array(1, mx.uint8)] == "b"
    assert f"{mx.array(1.5):.2f} {mx.array(True)}" == "1.50 True"
    for convert in (bool, int, float, mx.array.item):
        with pytest.raises(ValueError, match=r"one element.*\(2,\)"):
            convert(mx.ones(2))
    for wrong in (mx.array(1.0), mx.array([1]), mx.array(True)):
        with pytest.raises(TypeError):
            operator.index(wrong)


@pytest.mark.parametrize("dtype", DTYPES, ids=dtype_name)
def test_values_survive_lists_bytes_copies_and_pickles(device, dtype):
    x = (np.arange(24).reshape(2, 3, 4) % 5).astype(numpy_dtype(dtype))
    a, expected = from_numpy(x).T[::-1], x.T[::-1]
    assert a.tolist() == expected.tolist()
    assert type(a[0, 0, 0].item()) is type(expected[0, 0, 0].item())
    assert bytes(a) == expected.tobytes()
    for twin in (copy.copy(a), copy.deepcopy(a), pickle.loads(pickle.dumps(a))):
        assert_same(twin, expected)
        twin[0] = 1
    assert_same(a, expected)
    assert pickle.loads(pickle.dumps(dtype)) is dtype


def test_a_damaged_pickle_is_refused():
    blank = mx.array.__new__(mx.array)
    with pytest.raises(ValueError, match="2 bytes"):
        blank.__setstate__((mx.float32, (1000,), b"ab"))
    with pytest.raises(TypeError, match="not initialised"):
        blank + 1


def test_printing(device):
    assert repr(mx.array(True)) == "array(True, dtype=bool)"
    assert str(mx.arange(10) / 4) == "array([0, 0.25, 0.5, ..., 1.75, 2, 2.25], dtype=float32)"
    assert f"{mx.eye(2, dtype=mx.int8)}" == "array([[1, 0],\n       [0, 1]], dtype=int8)"
    assert repr(mx.bool_) == "wootz.core.bool"


def test_printing_a_broadcast_does_not_fill_it(device):
    ones = mx.broadcast_to(mx.array(1), (2**40,))
    assert str(ones) == "array([1, 1, 1, ..., 1, 1, 1], dtype=int32)"
    for source in (mx.array(1.5), mx.arange(2)):
        huge, small = (mx.broadcast_to(source, (rows, 2)) for rows in (2**40, 7))
        assert str(huge) == str(mx.contiguous(small))
        assert str(huge.T) == str(mx.contiguous(small.T))


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("slice", lambda a: mx.slice(a, mx.array([3]), [0], [2])),
        ("slice", lambda a: mx.slice(a, mx.array([0]), [0], [5])),
        ("slice_update", lambda a: mx.slice_update(a, a[:2], mx.array([3]), [0])),
        ("slice_update", lambda a: mx.slice_update(a, a, mx.array([0]), [1])),
        ("clip", lambda a: mx.clip(a, a[:3], None)),
        ("clip", lambda a: mx.clip(a, 0, a[:3])),
        ("clip", lambda a: mx.clip(a, 0, 300)),
        ("left_shift", lambda a: a << 1.0),
        ("bitwise_or", lambda a: operator.ior(a, 1.0)),
        ("add", lambda a: a + 300),
        ("subtract", lambda a: mx.subtract(300, a)),
        ("multiply", lambda a: a * [1]),
        ("power", lambda a: a**300),
        ("less", lambda a: a < 300),
        ("divmod", lambda a: divmod(a, 300)),
        ("array", lambda a: mx.array([a, a[:3]])),
        ("full", lambda a: mx.full(2, 300, a.dtype)),
        ("index_update", lambda a: a.at[0].add(300)),
    ],
)
def test_an_error_names_the_op_that_was_called(device, name, call):
    with pytest.raises((ValueError, IndexError), match=rf"^\[{name}\] "):
        mx.eval(call(mx.arange(4, dtype=mx.uint8)))


def test_iteration_walks_a_snapshot_of_the_rows(device):
    a = mx.arange(6).reshape(3, 2)
    rows = iter(a)
    a[1] = 0
    assert [row.tolist() for row in rows] == [[0, 1], [2, 3], [4, 5]]
    assert [x.item() for x in reversed(mx.arange(3))] == [2, 1, 0]
    for ask in (iter, len):
        with pytest.raises(TypeError, match="no axes"):
            ask(mx.array(1))


def test_arrays_hash_by_identity_and_can_be_subclassed_and_weakly_referenced():
    class Tagged(mx.array):
        pass

    a = Tagged([1, 2])
    assert {a: "found"}[a] == "found"
    assert (a + a).tolist() == [2, 4]
    reference = weakref.ref(mx.ones(1))
    gc.collect()
    assert reference() is None


def test_methods_take_axes_and_shapes_in_every_form(device):
    x = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    a = mx.array(x)
    for shape in ((6, 4), ([6, -1],), (np.array([6, 4]),), (np.int64(6), mx.array(4))):
        assert_same(a.reshape(*shape), x.reshape(6, 4))
    for axes in ((), (None,), (1, 0, 2), ((1, 0, 2),)):
        assert_same(a.transpose(*axes), x.transpose(*axes))
    for axis in (None, 1, (0, -1), np.int64(2), ()):
        assert_same(a.max(axis, keepdims=True), x.max(axis, keepdims=True))
    with pytest.raises(TypeError):
        a.reshape(6.0, 4)


def test_functions_that_only_python_has(device):
    x = np.arange(6, dtype=np.int32).reshape(2, 3)
    a = mx.array(x)
    assert [part.tolist() for part in mx.unstack(a, axis=1)] == x.T.tolist()
    for name in ("atleast_1d", "atleast_2d", "atleast_3d"):
        for index in ((0, 0), 0, ...):
            assert_same(getattr(mx, name)(a[index]), getattr(np, name)(x[index]))
    assert_same(mx.full_like(a, 2.5), np.full_like(x, 2.5))
    assert mx.broadcast_shapes((2, 1), (3,), ()) == (2, 3)
    assert_same(mx.slice(a, mx.array([1]), [1], [2, 2]), x[:, 1:])
    assert mx.slice_update(a, mx.array([9, 8]), mx.array([1, 1]), [0, 1]).tolist()[1] == [3, 9, 8]
    assert mx.slice_update(a, mx.array(9), mx.array([1]), [1]).tolist() == [[0, 9, 2], [3, 9, 5]]
    assert mx.put_along_axis(a, mx.array([4]), mx.array(9)).tolist() == [[0, 1, 2], [3, 9, 5]]
    assert to_numpy(mx.cumsum(a.astype(mx.int8) * 25, dtype=mx.int32))[-1] == 375


def test_dtype_limits():
    for dtype in FLOATS:
        ours, theirs = mx.finfo(dtype), ml_dtypes.finfo(numpy_dtype(dtype))
        for name in ("bits", "eps", "min", "max", "smallest_normal"):
            assert getattr(ours, name) == float(getattr(theirs, name))
    for dtype in INTEGERS:
        ours, theirs = mx.iinfo(dtype), np.iinfo(numpy_dtype(dtype))
        assert (ours.min, ours.max, ours.bits) == (theirs.min, theirs.max, theirs.bits)
    with pytest.raises(ValueError, match="int8"):
        mx.finfo(mx.int8)


def test_dtype_categories():
    plain = [dtype for dtype in DTYPES if dtype != mx.bfloat16]
    for category in mx.DtypeCategory:
        theirs = getattr(np, category.name)
        for dtype in plain:
            assert mx.issubdtype(dtype, category) == np.issubdtype(numpy_dtype(dtype), theirs)
        for part in mx.DtypeCategory:
            assert mx.issubdtype(part, category) == np.issubdtype(getattr(np, part.name), theirs)
    for kind in ("bool", "integral", "real floating", ("complex floating", "signed integer")):
        assert [mx.isdtype(d, kind) for d in plain] == [
            np.isdtype(numpy_dtype(d), kind) for d in plain
        ]
    assert mx.result_type(mx.ones(1, mx.uint8), mx.int8) == mx.int16
    assert (mx.can_cast(mx.int8, mx.int16), mx.can_cast(mx.int16, mx.int8)) == (True, False)


def test_every_function_has_a_docstring():
    functions = [f for f in vars(mx).values() if hasattr(f, "__nb_signature__")]
    assert len(functions) > 150
    assert [f.__name__ for f in functions if not f.__nb_signature__[0][1]] == []


def test_print_options_hold_inside_their_block():
    a = mx.array([1.2345 + 2j, 1e9])
    with mx.printoptions(precision=2):
        assert mx.get_printoptions().precision == 2
        assert str(a) == "array([1.23+2.00j, 1000000000.00+0.00j], dtype=complex64)"
        mx.set_printoptions(0)
        assert str(a.real) == "array([1, 1000000000], dtype=float32)"
    assert str(a.real) == "array([1.2345, 1e+09], dtype=float32)"


def test_the_array_api_can_inspect_the_namespace():
    info = mx.array(1).__array_namespace__().__array_namespace_info__()
    assert info.dtypes(kind=("bool", "complex floating")) == {
        "bool": mx.bool_,
        "complex64": mx.complex64,
    }
    assert len(info.dtypes()) == 12
    assert info.default_device() in info.devices()
    assert info.default_dtypes()["real floating"] == mx.array(1.0).dtype
    assert mx.zeros((1,) * info.capabilities()["max dimensions"]).size == 1
