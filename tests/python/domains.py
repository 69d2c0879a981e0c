"""Seeded inputs. A domain is called with a generator, a NumPy dtype and a shape."""

import zlib
from dataclasses import dataclass

import ml_dtypes
import numpy as np


def generator(*key):
    """A generator seeded by the names of what a test covers."""
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def is_float(dtype):
    return dtype.kind == "f" or dtype == ml_dtypes.bfloat16


def random_bits(rng, dtype, shape):
    size = int(np.prod(shape))
    return rng.integers(0, 256, size * dtype.itemsize, np.uint8).view(dtype).reshape(shape)


def special_values(dtype):
    """The values at which implementations go wrong."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, 10, info.bits - 1, info.bits, info.bits + 1, 2 ** (info.bits // 2)]
        values += [info.max // 2, info.max // 2 + 1, info.max - 1, info.max]
        if info.min < 0:
            values += [-value for value in values[1:]] + [info.min]
        return np.array(values, dtype)
    if dtype.kind == "c":
        parts = [0.0, -0.0, 1.0, -2.5, np.inf, -np.inf, np.nan]
        return np.array([complex(real, imag) for real in parts for imag in parts], dtype)
    info = ml_dtypes.finfo(dtype)
    eps, largest = float(info.eps), float(info.max)
    values = [0, info.smallest_subnormal, info.smallest_normal, eps, 0.1, 0.5, 1 - eps / 2, 1]
    values += [1 + eps, 1.5, 2, 2.5, 3, np.pi / 2, np.pi, np.log(largest), 0.5 / eps + 0.5]
    values += [1 / eps + 1, largest**0.5 * 2, largest, np.inf, np.nan]
    values = np.array([float(value) for value in values])
    return np.concatenate([values, -values]).astype(dtype)


@dataclass(frozen=True)
class Interval:
    """Floats from `low` to `high`, complex parts within `plane` of 0, integers of every length."""

    low: float = -4.0
    high: float = 4.0
    plane: float = 3.0

    def __call__(self, rng, dtype, shape):
        if dtype.kind == "b":
            return rng.integers(0, 2, shape).astype(bool)
        if dtype.kind in "iu":
            shifts = rng.integers(0, 8 * dtype.itemsize, shape).astype(dtype)
            return np.asarray(random_bits(rng, dtype, shape) >> shifts)
        if dtype.kind == "c":
            real, imag = rng.uniform(-self.plane, self.plane, (2, *shape))
            return np.asarray(real + 1j * imag).astype(dtype)
        return rng.uniform(self.low, self.high, shape).astype(dtype)


def factors(rng, dtype, shape):
    """Values whose long products neither vanish nor overflow."""
    if dtype.kind == "b":
        return rng.random(shape) < 0.95
    if dtype.kind in "iu":
        return random_bits(rng, dtype, shape) | 1
    exponent = rng.uniform(-0.005, 0.005, shape)
    if dtype.kind == "c":
        return np.asarray(np.exp(exponent + 1j * rng.uniform(-3, 3, shape))).astype(dtype)
    return np.asarray(np.exp(exponent) * rng.choice([-1, 1], shape)).astype(dtype)


def whole_range(rng, domain, dtype, count):
    """`domain`'s values mixed with values of every exponent, and with some close to 1."""
    values = domain(rng, dtype, (count,))
    if dtype.kind == "b":
        return values
    if dtype.kind == "c":  # Only smaller, since large parts overflow most functions.
        return np.ldexp(values.view(np.float32), -rng.integers(-30, 30, 2 * count).clip(0)).view(
            dtype
        )
    choices = [values, random_bits(rng, dtype, (count,))]
    if is_float(dtype):
        digits = ml_dtypes.finfo(dtype).nmant
        small = rng.uniform(-1, 1, count) * 2.0 ** -rng.integers(0, digits, count)
        choices += [values] + [x.astype(dtype) for x in (small, 1 + small)]
        choices += [np.ldexp(small, rng.integers(0, digits + 5, count)).astype(dtype)]
    return np.stack(choices)[rng.integers(0, len(choices), count), np.arange(count)]


def combinations(values, arity):
    """Every tuple of `values`, as one flat array per operand."""
    return [grid.ravel() for grid in np.meshgrid(*[values] * arity, indexing="ij")]
