"""The table of cases: each op with its reference, dtypes, input domain and tolerance."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import references
from arrays import DTYPES, FLOATS, INTEGERS, SIGNED, UNSIGNED, dtype_name, from_numpy, numpy_dtype
from domains import Interval, factors, is_float
from precision import assert_same, assert_within, cast, widen

import wootz.core as mx


@dataclass(frozen=True)
class Types:
    """The dtypes that an op takes, and what it makes of each, as in MLX."""

    accepted: list
    converts: dict = field(default_factory=dict)  # Operands are cast before the op.
    returns: dict = field(default_factory=dict)  # By the dtype that the op computes in.
    error: type = ValueError  # For any other dtype.


EXACT = [mx.bool_, *INTEGERS]
TO_FLOAT = dict.fromkeys(EXACT, mx.float32)

ANY = Types(DTYPES)
NUMBER = Types(DTYPES[1:])
REAL = Types(EXACT + FLOATS)
INEXACT = Types(DTYPES, TO_FLOAT)
FLOATING = Types(EXACT + FLOATS, TO_FLOAT)
BITS = Types(EXACT, error=RuntimeError)
SHIFT = Types(EXACT, {mx.bool_: mx.uint8}, error=RuntimeError)
LOGICAL = Types(DTYPES, dict.fromkeys(DTYPES, mx.bool_))
PREDICATE = Types(DTYPES, returns=dict.fromkeys(DTYPES, mx.bool_))
PART = Types(DTYPES, returns={mx.complex64: mx.float32})
POSITION = Types(DTYPES, returns=dict.fromkeys(DTYPES, mx.uint32))
TOTAL = Types(
    DTYPES,
    dict.fromkeys([mx.bool_, *SIGNED[:2]], mx.int32) | dict.fromkeys(UNSIGNED[:2], mx.uint32),
)


@dataclass(frozen=True)
class Case:
    name: str
    reference: Callable  # On NumPy arrays. It gets wider floats when there is a tolerance.
    types: Types = ANY
    ulps: float = 0  # The tolerance for floats. 0 is bit-exact.
    domain: Callable = field(default_factory=Interval)  # Where the op's result varies.
    arity: int = 1
    function: Callable | None = None  # By default, the function of `wootz.core` called `name`.
    complex_ulps: float = 0  # The tolerance for complex64, where it is larger.
    scale: Callable | None = None  # Where a result cancels, the size at which ULPs are measured.
    signed_zeros: bool = True  # Whether a zero result's sign is defined.

    def __call__(self, *operands, **options):
        return (self.function or getattr(mx, self.name))(*operands, **options)

    def tolerance(self, dtype):
        dtype = self.types.converts.get(dtype, dtype)
        if dtype == mx.complex64:
            return max(self.ulps, self.complex_ulps)
        return self.ulps if dtype in FLOATS else 0

    def sample(self, rng, dtype, shape):
        return [self.domain(rng, numpy_dtype(dtype), shape) for _ in range(self.arity)]

    @np.errstate(all="ignore")
    def verify(self, result, dtype, values, context="", **options):
        """Asserts that `result` is this op on the NumPy `values`, which are of `dtype`."""
        context = f"{self.name} of {dtype_name(dtype)} {context} {options or ''}"
        ulps = self.tolerance(dtype)
        computed = self.types.converts.get(dtype, dtype)
        returned = numpy_dtype(self.types.returns.get(computed, computed))
        operands = [cast(x, numpy_dtype(computed)) for x in values]
        if ulps:
            operands = [widen(x) for x in operands]
        elif is_float(operands[0].dtype) and operands[0].itemsize == 2:
            operands = [x.astype(np.float32) for x in operands]
        expected = self.reference(*operands, **options)
        if not isinstance(expected, tuple):
            result, expected = [result], [expected]
        for got, wanted in zip(result, expected, strict=True):
            if ulps:
                scale = self.scale(*operands, **options) if self.scale else 0
                assert_within(got, wanted, returned, ulps, scale, values, context)
            else:
                assert_same(got, cast(wanted, returned), values, context, self.signed_zeros)

    def check(self, dtype, values, **options):
        self.verify(self(*map(from_numpy, values), **options), dtype, values, **options)


def binary(*arguments, **options):
    return Case(*arguments, arity=2, **options)


def _near_zero(a, b):
    return np.minimum(np.maximum(np.abs(a), np.abs(b)), 1)


def _length(a, axis=None, **_):
    return np.prod(np.take(a.shape, axis)) if axis is not None else a.size


def _of_magnitudes(fold):
    """The bound of a pairwise sum: it grows with the magnitudes and with the log of n."""
    return lambda a, **options: fold(np.abs(a), **options) * np.log2(1 + _length(a, **options))


def _random_walk(fold):
    """The rounding errors of n factors add up to about the root of n."""
    return lambda a, **options: np.abs(fold(a, **options)) * 2 * np.sqrt(_length(a, **options))


WIDE = Interval(-100, 100)
POSITIVE = Interval(0, 20)
UNIT = Interval(-1, 1)

BINARY = [
    binary("add", np.add),
    binary("subtract", references.subtract),
    binary("multiply", np.multiply, complex_ulps=4),
    binary("divide", np.divide, INEXACT, complex_ulps=4),
    binary("floor_divide", np.floor_divide, REAL),
    binary("remainder", np.remainder, REAL),
    binary("divmod", np.divmod, REAL),
    binary("power", references.power, ANY, 4, Interval(-1, 12)),
    binary("logaddexp", references.logaddexp, INEXACT, 4, Interval(-20, 20, 1), scale=_near_zero),
    binary("arctan2", np.arctan2, FLOATING, 4),
    binary("maximum", np.maximum, signed_zeros=False),
    binary("minimum", np.minimum, signed_zeros=False),
    binary("equal", np.equal, PREDICATE),
    binary("not_equal", np.not_equal, PREDICATE),
    binary("less", np.less, PREDICATE),
    binary("less_equal", np.less_equal, PREDICATE),
    binary("greater", np.greater, PREDICATE),
    binary("greater_equal", np.greater_equal, PREDICATE),
    binary("logical_and", np.logical_and, LOGICAL),
    binary("logical_or", np.logical_or, LOGICAL),
    binary("logical_xor", np.logical_xor, LOGICAL),
    binary("bitwise_and", np.bitwise_and, BITS),
    binary("bitwise_or", np.bitwise_or, BITS),
    binary("bitwise_xor", np.bitwise_xor, BITS),
    binary("left_shift", np.left_shift, SHIFT),
    binary("right_shift", np.right_shift, SHIFT),
]

TERNARY = [
    Case("where", np.where, arity=3),
    Case(
        "clip",
        lambda a, low, high: np.minimum(np.maximum(a, low), high),
        arity=3,
        signed_zeros=False,
    ),
]

UNARY = [
    Case("abs", np.abs, PART, complex_ulps=4),
    Case("negative", np.negative, NUMBER),
    Case("sign", references.sign, complex_ulps=4, signed_zeros=False),
    Case("square", np.square, complex_ulps=4),
    Case("reciprocal", np.reciprocal, INEXACT, complex_ulps=4),
    Case("sqrt", np.sqrt, INEXACT, 0, POSITIVE, complex_ulps=4),
    Case("rsqrt", lambda a: 1 / np.sqrt(a), INEXACT, 4, POSITIVE),
    Case("exp", np.exp, INEXACT, 4, Interval(-110, 110)),
    Case("expm1", np.expm1, FLOATING, 4, Interval(-20, 20)),
    Case("log", np.log, INEXACT, 4, POSITIVE),
    Case("log2", np.log2, INEXACT, 4, POSITIVE),
    Case("log10", np.log10, INEXACT, 4, POSITIVE),
    Case("log1p", references.log1p, INEXACT, 4, Interval(-1, 4)),
    Case("sin", np.sin, INEXACT, 4, WIDE),
    Case("cos", np.cos, INEXACT, 4, WIDE),
    Case("tan", np.tan, INEXACT, 4, WIDE),
    Case("arcsin", np.arcsin, INEXACT, 4, UNIT),
    Case("arccos", np.arccos, INEXACT, 4, UNIT),
    Case("arctan", np.arctan, INEXACT, 4),
    Case("sinh", np.sinh, INEXACT, 4, WIDE),
    Case("cosh", np.cosh, INEXACT, 4, WIDE),
    Case("tanh", np.tanh, INEXACT, 4, Interval(-10, 10)),
    Case("arcsinh", np.arcsinh, INEXACT, 4),
    Case("arccosh", np.arccosh, INEXACT, 4, Interval(1, 20)),
    Case("arctanh", np.arctanh, INEXACT, 4, UNIT),
    Case("erf", references.erf, FLOATING, 4, Interval(-6, 6)),
    Case("erfinv", references.erfinv, FLOATING, 4, UNIT),
    Case("sigmoid", references.sigmoid, FLOATING, 4, Interval(-110, 30)),
    Case("degrees", lambda a: a * (45 / np.arctan(a.dtype.type(1))), INEXACT, 4),
    Case("radians", lambda a: a * (np.arctan(a.dtype.type(1)) / 45), INEXACT, 4),
    Case("floor", references.rounding(np.floor), REAL),
    Case("ceil", references.rounding(np.ceil), REAL),
    Case("trunc", references.rounding(np.trunc), REAL),
    Case("round", references.rounding(np.rint)),
    Case("real", np.real, PART),
    Case("imag", np.imag, PART),
    Case("conjugate", np.conjugate),
    Case("isnan", np.isnan, PREDICATE),
    Case("isinf", np.isinf, PREDICATE),
    Case("isfinite", np.isfinite, PREDICATE),
    Case("isposinf", lambda a: a == np.inf, PREDICATE),
    Case("isneginf", lambda a: a == -np.inf, PREDICATE),
    Case("logical_not", np.logical_not, LOGICAL),
    Case("bitwise_invert", np.invert, Types(EXACT)),
]

ELEMENTWISE = BINARY + TERNARY + UNARY

REDUCTIONS = [
    Case("sum", np.sum, TOTAL, 4, scale=_of_magnitudes(np.sum)),
    Case("prod", np.prod, TOTAL, 4, factors, scale=_random_walk(np.prod)),
    Case("mean", np.mean, Types(DTYPES, TO_FLOAT), 4, scale=_of_magnitudes(np.mean)),
    Case("min", np.min, signed_zeros=False),
    Case("max", np.max, signed_zeros=False),
    Case("any", np.any, LOGICAL),
    Case("all", np.all, LOGICAL, domain=factors),
]

SEARCHES = [Case("argmin", np.argmin, POSITION), Case("argmax", np.argmax, POSITION)]

_cumsum = references.scan(np.add)
_cumprod = references.scan(np.multiply)

SCANS = [
    Case("cumsum", _cumsum, Types(DTYPES, {mx.bool_: mx.int32}), 4, scale=_of_magnitudes(_cumsum)),
    Case("cumprod", _cumprod, ANY, 4, factors, scale=_random_walk(_cumprod)),
    Case("cummin", references.scan(np.minimum), signed_zeros=False),
    Case("cummax", references.scan(np.maximum), signed_zeros=False),
]


def _picks(a):
    """Indices into the first axis, with a repeat and a negative one."""
    return np.array([a.shape[0] // 2, -1, 0, -1], np.int32)


def _last_axis_picks(a):
    return np.arange(a.size // a.shape[-1]).reshape(*a.shape[:-1], 1) * 7 % a.shape[-1]


def _middle(a):
    return a.shape[-1] // 2


def structural(name, function, reference, types=ANY, **options):
    return Case(name, reference, types, function=function, **options)


def both(name, program):
    """A case written once for both libraries: `program` takes the module and the array."""
    return structural(name, lambda a: program(mx, a), lambda a: program(np, a))


# Each takes one array that has an axis and is not empty.
STRUCTURAL = [
    both("reshape", lambda xp, a: xp.reshape(a, (-1, a.shape[0]))),
    both("transpose", lambda xp, a: xp.transpose(a)),
    both("moveaxis", lambda xp, a: xp.moveaxis(a, 0, -1)),
    both("flip", lambda xp, a: xp.flip(a, -1)),
    both("slice", lambda xp, a: a[1:][..., ::-2]),
    both("broadcast_to", lambda xp, a: xp.broadcast_to(a, (2, *a.shape))),
    both("concatenate", lambda xp, a: xp.concatenate([a, a[..., :1], a[::-1]], axis=-1)),
    both("stack", lambda xp, a: xp.stack([a, a[::-1]], axis=1)),
    both("repeat", lambda xp, a: xp.repeat(a, 3, axis=-1)),
    both("tile", lambda xp, a: xp.tile(a, (2, 3))),
    structural("contiguous", mx.contiguous, lambda a: a),
    structural("take", lambda a: mx.take(a, mx.array(_picks(a)), 0), lambda a: a[_picks(a)]),
    structural(
        "take_along_axis",
        lambda a: mx.take_along_axis(a, mx.array(_last_axis_picks(a)), -1),
        lambda a: np.take_along_axis(a, _last_axis_picks(a), -1),
    ),
    structural(
        "put_along_axis",
        lambda a: mx.put_along_axis(a, mx.array(_last_axis_picks(a)), a[..., :1], -1),
        lambda a: references.put_along_axis(a, _last_axis_picks(a)),
    ),
    structural(
        "scatter_add",
        lambda a: a.at[mx.array([-1, 0])].add(a[:2]),
        lambda a: references.add_at(a, [-1, 0]),
    ),
    structural("sort", mx.sort, lambda a: np.sort(a, kind="stable")),
    structural("argsort", mx.argsort, lambda a: np.argsort(a, kind="stable"), POSITION),
    structural(
        "partition",
        lambda a: mx.partition(a, _middle(a))[..., _middle(a)],
        lambda a: np.sort(a, kind="stable")[..., _middle(a)],
    ),
    structural(
        "argpartition",
        lambda a: mx.argpartition(a, _middle(a))[..., _middle(a)],
        lambda a: np.argsort(a, kind="stable")[..., _middle(a)],
        POSITION,
    ),
    structural("topk", lambda a: mx.topk(a, 1), lambda a: np.sort(a, kind="stable")[..., -1:]),
]

CASES = ELEMENTWISE + REDUCTIONS + SEARCHES + SCANS + STRUCTURAL
BY_NAME = {case.name: case for case in CASES}


def with_dtypes(cases, dtypes=DTYPES):
    """The arguments of `pytest.mark.parametrize` for each case with each dtype that it takes."""
    pairs = [(case, dtype) for case in cases for dtype in dtypes if dtype in case.types.accepted]
    ids = [f"{case.name}-{dtype_name(dtype)}" for case, dtype in pairs]
    return {"argnames": ("case", "dtype"), "argvalues": pairs, "ids": ids}
