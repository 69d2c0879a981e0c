"""Ways to lay out an operand. Each maps NumPy values to (the values seen, a Wootz array)."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np
from arrays import from_numpy

import wootz.core as mx


def dense(x):
    return x, from_numpy(x)


def _stored_in_order(x, order):
    return x, mx.transpose(from_numpy(x.transpose(order)), np.argsort(order).tolist())


def transposed(x):
    return _stored_in_order(x, np.arange(x.ndim)[::-1])


def permuted(x):
    return _stored_in_order(x, [*range(1, x.ndim, 2), *range(0, x.ndim, 2)][::-1])


def _window(x, shape, window):
    storage = np.ones(shape, x.dtype)
    storage[window] = x
    return x, from_numpy(storage)[window]


def padded(x):
    """Rows that are dense, but neither adjacent nor aligned."""
    return _window(x, [n + 3 for n in x.shape], tuple(slice(1, n + 1) for n in x.shape))


def stepped(x):
    return _window(x, (*x.shape[:-1], 3 * x.shape[-1]), (..., slice(1, None, 3)))


def flipped(x):
    return _window(x, x.shape, (slice(None, None, -1),) * x.ndim)


def scalar(x):
    return dense(np.asarray(x.flat[0], x.dtype))


def row(x):
    return dense(x[(0,) * (x.ndim - 1)])


def column(x):
    return dense(x[..., :1])


def stretched(x):
    """Every second axis has stride 0."""
    core = x[tuple(slice(1 if axis % 2 == 0 else None) for axis in range(x.ndim))]
    return np.broadcast_to(core, x.shape), mx.broadcast_to(from_numpy(core), x.shape)


@dataclass(frozen=True)
class Layout:
    shape: tuple
    arrangements: tuple  # One for each operand, in a cycle.

    def arrange(self, operands):
        """The values that an op sees, and its Wootz operands."""
        pairs = [way(x) for x, way in zip(operands, cycle(self.arrangements))]
        return tuple(zip(*pairs, strict=True))


LAYOUTS = {
    "contiguous": Layout((259,), (dense,)),
    "rank 0": Layout((), (dense,)),
    "empty": Layout((3, 0, 2), (dense,)),
    "scalar right": Layout((5, 37), (dense, scalar)),
    "scalar left": Layout((5, 37), (scalar, dense)),
    "outer": Layout((7, 19), (column, row, dense)),
    "short rows": Layout((67, 3), (dense, row)),
    "broadcast": Layout((3, 5, 11), (stretched, dense)),
    "transposed": Layout((17, 19), (transposed, dense)),
    "sliced": Layout((5, 37), (stepped, padded)),
    "negative strides": Layout((5, 37), (flipped, dense, stepped)),
    "high rank": Layout((2, 3, 2, 1, 2, 3, 2, 3), (permuted, stretched, flipped)),
}


def on_device(device, choices, turn, count=2):
    """All of `choices` on the CPU. On a GPU, where each costs a compile, `count` in rotation."""
    choices = list(choices)
    if device == mx.cpu:
        return choices
    return [choices[(turn * count + i) % len(choices)] for i in range(count)]
