"""Every case of the table, in every dtype and layout and over its whole domain."""

import re
from pathlib import Path

import numpy as np
import pytest
from arrays import DTYPES, FLOATS, dtype_name, from_numpy, numpy_dtype
from cases import BINARY, BY_NAME, CASES, ELEMENTWISE, EXACT, UNARY, with_dtypes
from domains import combinations, generator, special_values, whole_range
from layouts import LAYOUTS, on_device

import wootz.core as mx


def test_the_table_has_every_scalar_op():
    table = Path(__file__).parents[2] / "include/wootz/scalar_ops.def"
    names = set(re.findall(r"^WOOTZ_\w+\(\w+, (\w+),", table.read_text(), re.MULTILINE))
    assert names - set(BY_NAME) == {"rint"}  # Python calls it `round`.


@pytest.mark.parametrize(**with_dtypes(CASES))
def test_every_layout(device, case, dtype):
    rng = generator(case.name, dtype_name(dtype))
    names = list(LAYOUTS)
    if case not in ELEMENTWISE:
        names = [name for name in names if name not in ("rank 0", "empty", "scalar left")]
    runs = []
    for name in on_device(device, names, CASES.index(case) + DTYPES.index(dtype), count=1):
        layout = LAYOUTS[name]
        values, operands = layout.arrange(case.sample(rng, dtype, layout.shape))
        runs.append((case(*operands), values, name))
    mx.eval([result for result, _, _ in runs])
    for result, values, name in runs:
        case.verify(result, dtype, values, name)


@pytest.mark.parametrize(**with_dtypes(ELEMENTWISE))
def test_special_values_and_the_whole_range(device, case, dtype):
    rng = generator(case.name, dtype_name(dtype))
    specials = special_values(numpy_dtype(dtype))
    if dtype == mx.complex64 and case.tolerance(dtype):
        specials = np.array([0, 1, -1, 2, -2, 1j, -1j, 0.5 + 0.5j, 1e-6 - 1e-7j], np.complex64)
    count = {mx.float32: 100_003, mx.float64: 2_003 if "erf" in case.name else 20_003}
    values = [
        np.concatenate([x, whole_range(rng, case.domain, x.dtype, count.get(dtype, 3_001))])
        for x in combinations(
            specials[:: 4 if case.arity == 3 and len(specials) > 2 else 1], case.arity
        )
    ]
    case.check(dtype, values)


@pytest.mark.parametrize(**with_dtypes(BINARY, [mx.int8, mx.uint8]))
def test_every_pair_of_8_bit_values(device, case, dtype):
    case.check(dtype, combinations(np.arange(256, dtype=np.uint8).view(numpy_dtype(dtype)), 2))


@pytest.mark.parametrize(**with_dtypes(UNARY, [mx.float16, mx.bfloat16, mx.int16, mx.uint16]))
def test_every_16_bit_value(device, case, dtype):
    case.check(dtype, [np.arange(2**16, dtype=np.uint16).view(numpy_dtype(dtype))])


def test_float32_powers_are_exact_where_they_can_be():
    pairs = [(a, b) for b in range(2, 25) for a in range(1, int(2 ** (24 / b)))]
    pairs += [(2, b) for b in range(-149, 128)] + [(a * a, 0.5) for a in range(4096)]
    a, b = np.array(pairs, np.float64).T
    result = mx.power(
        from_numpy(a.astype(np.float32)), from_numpy(b.astype(np.float32)), stream=mx.cpu
    )
    assert np.array_equal(result, a**b)


@pytest.mark.parametrize("log_of_result", [-87, 88])
def test_float32_powers_with_large_exponents(device, log_of_result):
    a = generator("powers").uniform(0.5, 2, 100_000).astype(np.float32)
    b = (log_of_result / np.log(a, dtype=np.float64)).astype(np.float32)
    BY_NAME["power"].check(mx.float32, [a[a != 1], b[a != 1]])


BY_CONSTANT = [
    "divide",
    "floor_divide",
    "remainder",
    "divmod",
    "power",
    "left_shift",
    "right_shift",
]


@pytest.mark.parametrize(**with_dtypes([BY_NAME[name] for name in BY_CONSTANT], EXACT + FLOATS))
def test_a_constant_right_operand_follows_the_same_rules(device, case, dtype):
    specials = special_values(numpy_dtype(dtype))
    rng = generator(case.name, dtype_name(dtype))
    x = np.concatenate([specials, whole_range(rng, case.domain, specials.dtype, 301)])
    a = from_numpy(x)
    for constant in specials:
        result = case(a, mx.array(constant.item(), dtype))
        case.verify(result, dtype, [x, np.full_like(x, constant)])


@pytest.mark.parametrize("case", ELEMENTWISE, ids=lambda case: case.name)
def test_a_dtype_is_taken_or_refused_at_the_call(case):
    for dtype in DTYPES:
        operands = [mx.ones(2, dtype)] * case.arity
        if dtype in case.types.accepted:
            case(*operands)
        else:
            with pytest.raises(
                case.types.error, match=rf"(?s)\[{case.name}\].*{dtype_name(dtype)}"
            ):
                case(*operands)
