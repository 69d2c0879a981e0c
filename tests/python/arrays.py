"""The dtypes, and bit-exact copies between Wootz and NumPy."""

import ml_dtypes
import numpy as np

import wootz.core as mx

UNSIGNED = [mx.uint8, mx.uint16, mx.uint32, mx.uint64]
SIGNED = [mx.int8, mx.int16, mx.int32, mx.int64]
INTEGERS = UNSIGNED + SIGNED
FLOATS = [mx.float16, mx.bfloat16, mx.float32, mx.float64]
DTYPES = [mx.bool_, *INTEGERS, *FLOATS, mx.complex64]


def dtype_name(dtype):
    """The short name, such as float32 or bool. Use it as `ids=` of a parametrized test."""
    return str(dtype).rpartition(".")[2]


def numpy_dtype(dtype):
    return np.dtype(ml_dtypes.bfloat16 if dtype == mx.bfloat16 else dtype_name(dtype))


def wootz_dtype(dtype):
    return next(candidate for candidate in DTYPES if numpy_dtype(candidate) == dtype)


def to_numpy(a):
    """A NumPy copy with the same dtype, shape and bits."""
    if a.dtype == mx.bfloat16:
        mx.eval(a)
        return np.array(a.view(mx.uint16)).view(ml_dtypes.bfloat16)
    return np.array(a)


def from_numpy(x):
    """An evaluated row-major copy with the same dtype (float64 too), shape and bits."""
    x = np.asarray(x, order="C")
    if x.dtype == ml_dtypes.bfloat16:
        a = mx.array(x.view(np.uint16)).view(mx.bfloat16)
    else:
        a = mx.array(x, dtype=wootz_dtype(x.dtype))
    mx.eval(a)
    return a
