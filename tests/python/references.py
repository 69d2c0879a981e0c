"""The references that NumPy lacks, or has with other rules."""

import mpmath
import numpy as np
import scipy.special


def subtract(a, b):
    return a ^ b if a.dtype == bool else a - b


def power(a, b):
    if a.dtype.kind != "i":
        return np.power(a, b)
    unit = np.where(b % 2 == 0, a * a, a) * ((a == 1) | (a == -1))
    return np.where(b < 0, unit, np.power(a, np.maximum(b, 0)))


def logaddexp(a, b):
    return np.log(np.exp(a) + np.exp(b)) if a.dtype.kind == "c" else np.logaddexp(a, b)


def log1p(a):
    """NumPy's complex form adds 1 first, and so loses the digits of a small real part."""
    if a.dtype.kind != "c":
        return np.log1p(a)
    result = np.log(1 + a)
    near_zero = np.log1p(a.real * (2 + a.real) + a.imag**2) / 2 + 1j * result.imag
    return np.where(np.abs(a) < 0.5, near_zero, result)


def sign(a):
    return a if a.dtype == bool else np.sign(a)


def rounding(function):
    return lambda a: a if a.dtype.kind in "biu" else function(a)


def sigmoid(a):
    return 1 / (1 + np.exp(-a))


def _refined(estimate, refine):
    """An odd float64 function of SciPy's, refined at 100 bits for a wider result."""

    def reference(a):
        values = np.array(estimate(a.astype(np.float64)), a.dtype)
        if a.dtype == np.longdouble:
            with mpmath.workprec(100):
                for i in np.flatnonzero(np.isfinite(values) & (a != 0) & (np.abs(a) < 7)):
                    precise = refine(mpmath.mpf(float(a.flat[i])), float(values.flat[i]))
                    values.flat[i] = np.longdouble(mpmath.nstr(precise, 25))
        return np.copysign(values, a)

    return reference


def _newton_step(y, x):
    return x - (mpmath.erf(x) - y) * mpmath.sqrt(mpmath.pi) / 2 * mpmath.exp(x * x)


erf = _refined(scipy.special.erf, lambda x, _: mpmath.erf(x))
erfinv = _refined(scipy.special.erfinv, _newton_step)


def identity_of(fold, dtype):
    if fold.identity is not None:
        return fold.identity
    if dtype.kind == "b":
        return fold is np.minimum
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if fold is np.minimum else np.iinfo(dtype).min
    infinity = complex(np.inf, np.inf) if dtype.kind == "c" else np.inf
    return infinity if fold is np.minimum else -infinity


def scan(fold):
    def reference(a, axis=None, reverse=False, inclusive=True):
        if axis is None:
            a, axis = a.ravel(), 0
        a = np.moveaxis(a, axis, 0)[:: -1 if reverse else 1]
        values = fold.accumulate(a, dtype=a.dtype)
        if not inclusive:
            values = np.roll(values, 1, axis=0)
            values[:1] = identity_of(fold, a.dtype)
        return np.moveaxis(values[:: -1 if reverse else 1], 0, axis)

    return reference


def add_at(a, indices):
    result = a.copy()
    np.add.at(result, indices, a[: len(indices)])
    return result


def put_along_axis(a, indices):
    result = a.copy()
    np.put_along_axis(result, indices, a[..., :1], axis=-1)
    return result
