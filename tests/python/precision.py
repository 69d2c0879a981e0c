"""Comparisons to the bit or in ULP, and the exact casts behind them."""

import ml_dtypes
import numpy as np
from arrays import to_numpy
from domains import is_float

FLOAT32 = np.dtype(np.float32)


def widen(x):
    """Floats at a precision with at least 11 more bits. Integers and bools are unchanged."""
    if x.dtype.kind == "c":
        return x.astype(np.complex128)
    if is_float(x.dtype):
        return x.astype(np.longdouble if x.itemsize == 8 else np.float64)
    return x


def spacing(magnitude, dtype):
    """One ULP of `dtype` at each of the wider values `magnitude`."""
    info = ml_dtypes.finfo(dtype)
    exponent = np.where(magnitude == 0, info.minexp, np.frexp(magnitude)[1] - 1)
    return np.ldexp(np.ones_like(magnitude), exponent.clip(info.minexp, info.maxexp) - info.nmant)


@np.errstate(all="ignore")
def cast(x, dtype):
    """`astype` as Wootz defines it: one rounding to nearest even, and floats saturate."""
    x = np.asarray(x)
    if x.dtype == dtype:
        return x
    if dtype.kind == "b":
        return np.asarray(x != 0)
    if x.dtype.kind == "c" and dtype.kind != "c":
        return cast(x.real, dtype)
    if dtype.kind in "iu" and is_float(x.dtype):
        info = np.iinfo(dtype)
        wide = np.nan_to_num(widen(x).astype(np.longdouble))
        return np.asarray(wide.clip(info.min, info.max)).astype(dtype)
    if is_float(dtype) and dtype.itemsize == 2 and x.dtype != np.float32:
        wide = widen(x).astype(np.longdouble)
        step = spacing(wide, dtype)
        return np.asarray(np.rint(wide / step) * step).astype(np.float32).astype(dtype)
    return (x.astype(np.float32) if x.dtype == ml_dtypes.bfloat16 else x).astype(dtype)


def _require(good, actual, expected, inputs, context):
    if np.all(good):
        return
    bad = np.argwhere(~np.asarray(good))
    lines = [f"{context}: {len(bad)} of {actual.size} elements are wrong"]
    shown = [x for x in inputs if np.size(x) == 1 or np.shape(x) == actual.shape]
    for index in map(tuple, bad[:5].tolist()):
        given = ", ".join(str(x.flat[0] if x.size == 1 else x[index]) for x in shown)
        lines.append(f"  at {index}, from ({given}): {actual[index]}, not {expected[index]}")
    raise AssertionError("\n".join(lines))


def _read(result, dtype, shape, context):
    actual = result if isinstance(result, np.ndarray) else to_numpy(result)
    assert (actual.dtype, actual.shape) == (dtype, shape), (
        f"{context}: {actual.dtype}{actual.shape}, not {dtype}{shape}"
    )
    return actual


def _bits(x):
    return x.view(f"u{x.itemsize}")


@np.errstate(all="ignore")
def assert_same(result, expected, inputs=(), context="result", signed_zeros=True):
    """The same dtype, shape and bits. IEEE 754 leaves a NaN's bits open, so any NaN matches."""
    expected = np.asarray(expected)
    actual = _read(result, expected.dtype, expected.shape, context)
    good = _bits(actual) == _bits(expected)
    if not good.all() and actual.dtype.kind not in "biu":
        good = good | (np.isnan(actual) & np.isnan(expected))
        if not signed_zeros:
            good = good | (actual == expected)
    _require(good, actual, expected, inputs, context)


@np.errstate(all="ignore")
def assert_within(result, exact, dtype, ulps, scale=0, inputs=(), context="result"):
    """Within `ulps` of the wider value `exact`, measured at `scale` where that is larger.

    A 16-bit result is such a float32 value, rounded once. A complex error is measured against the
    modulus. NaN, the infinities and the sign of zero must match.
    """
    exact = np.asarray(exact)
    actual = widen(_read(result, dtype, exact.shape, context))
    magnitude = np.maximum(np.abs(exact), scale)
    allowed = ulps * spacing(
        magnitude, dtype if is_float(dtype) and dtype.itemsize > 2 else FLOAT32
    )
    if dtype.kind == "c":
        good = np.where(np.isfinite(exact), np.abs(actual - exact) <= allowed, ~np.isfinite(actual))
        return _require(good, actual, exact, inputs, context)
    if dtype.itemsize == 2:
        allowed = allowed + spacing(np.abs(exact) + allowed, dtype) / 2
    overflow = np.ldexp(actual.dtype.type(1), ml_dtypes.finfo(dtype).maxexp)
    good = np.abs(actual.clip(-overflow, overflow) - exact.clip(-overflow, overflow)) <= allowed
    good = np.where(
        np.isfinite(exact), good, (actual == exact) | np.isnan(actual) & np.isnan(exact)
    )
    wrong_zero = (actual == 0) & (exact == 0) & (np.signbit(actual) != np.signbit(exact))
    _require(good & ~(wrong_zero & (np.asarray(scale) == 0)), actual, exact, inputs, context)
