"""Seeded random programs. The same seed builds the same graph, however it is evaluated."""

import random

import numpy as np
from arrays import DTYPES, FLOATS, numpy_dtype
from cases import BINARY, TERNARY, UNARY
from domains import Interval
from layouts import column, dense, flipped, padded, row, scalar, stepped, transposed

import wootz.core as mx

ARITHMETIC = BINARY[:4]


class RandomGraph:
    """Grows a graph whose arrays all broadcast to one shape. `finish` sees each op's result."""

    def __init__(self, seed, finish):
        self.random = random.Random(seed)
        self.finish = finish
        rank = self.random.randint(1, 4)
        limit = round(self.random.choice([50, 3_000, 3_000, 200_000]) ** (1 / rank))
        self.shape = tuple(self.random.randint(limit // 2 + 1, limit + 1) for _ in range(rank))
        self.dtypes = [self.random.choice(FLOATS), *self.random.sample(DTYPES[:-1], 2)]
        if seed % 8 == 7:
            self.dtypes.append(mx.complex64)
        rng = np.random.default_rng(seed)
        ways = [dense, dense, transposed, padded, stepped, flipped, scalar, row, column]
        self.arrays = [
            self.random.choice(ways)(Interval()(rng, numpy_dtype(dtype), self.shape))[1]
            for dtype in self.dtypes * 2
        ]

    def grow(self, steps, held_share):
        """The last array and a share of the others. No reference to the rest is left."""
        moves = [self.arithmetic] * 6 + [self.any_op] * 5 + [self.cast, self.constant]
        moves += [self.flip, self.map_through_a_view, self.reduce, self.rearrange]
        for _ in range(steps):
            self.arrays.append(self.finish(self.random.choice(moves)()))
        *earlier, last = self.arrays
        self.arrays = []
        return [a for a in earlier if self.random.random() < held_share] + [last]

    def pick(self):
        return self.random.choice(self.arrays if self.random.random() < 0.4 else self.arrays[-3:])

    def with_an_axis(self):
        a = self.pick()
        a = a if a.ndim else mx.broadcast_to(a, self.shape)
        return a, self.random.randrange(a.ndim)

    def apply(self, cases):
        while True:
            case = self.random.choice(cases)
            operands = [self.pick() for _ in range(case.arity)]
            try:
                result = case(*operands)
            except case.types.error:  # The promoted dtype is not one that this op takes.
                continue
            return self.random.choice(result) if case.name == "divmod" else result

    def arithmetic(self):
        return self.apply(ARITHMETIC)

    def any_op(self):
        return self.apply(BINARY + TERNARY * 3 + UNARY)

    def cast(self):
        return self.pick().astype(self.random.choice(self.dtypes))

    def constant(self):
        return self.random.choice(ARITHMETIC)(self.pick(), self.random.choice([3, 0.1, -1.7]))

    def flip(self):
        return mx.flip(*self.with_an_axis())

    def map_through_a_view(self):
        a = self.pick()
        if self.random.random() < 0.5:
            return self.finish(mx.square(self.finish(a.T))).T
        return self.finish(self.finish(a.reshape(-1)) + 1).reshape(a.shape)

    def reduce(self):
        a, axis = self.with_an_axis()
        if a.dtype in FLOATS or a.dtype == mx.complex64:
            return self.finish(mx.argmax(a, axis, keepdims=True)) % 5
        return self.random.choice([mx.sum, mx.max])(a, axis, keepdims=True)

    def rearrange(self):
        a, axis = self.with_an_axis()
        extent = a.shape[axis]
        if self.random.random() < 0.5:
            return mx.take(a, mx.array([self.random.randrange(extent)] * extent), axis)
        first, second = map(self.finish, mx.split(a, [extent // 3], axis))
        return mx.concatenate([second, first], axis)


def plain_arithmetic(seed, dtype, finish):
    """A random program of the cheap float ops alone, which the CPU runs in its registers."""
    pick = random.Random(seed)
    rng = np.random.default_rng(seed)
    shape = pick.choice([(2_111,), (70, 100), (33, 2_051), (1_500_007,), (700_001, 3)])
    ways = [dense, dense, pick.choice([transposed, stepped, row, column]), scalar]
    arrays = [way(Interval()(rng, numpy_dtype(dtype), shape))[1] for way in ways]
    mask = mx.array(rng.random(shape) < 0.5)
    unary = [mx.abs, mx.negative, mx.sign, mx.square, mx.reciprocal, mx.sqrt, mx.floor, mx.round]
    binary = [mx.add, mx.subtract, mx.multiply, mx.divide, mx.maximum, mx.minimum]
    tests = [mx.less, mx.less_equal, mx.greater, mx.greater_equal, mx.equal, mx.not_equal]
    tests += [lambda a, _: mx.isnan(a), lambda a, _: mx.isfinite(a), lambda _, __: mask]
    for _ in range(pick.randint(3, 12)):
        a, b, c, d = pick.sample([arrays[-1], *pick.choices(arrays, k=3)], 4)
        if (kind := pick.randrange(4)) == 0:
            result = pick.choice(unary)(a)
        elif kind == 1:
            result = mx.where(finish(pick.choice(tests)(a, b)), c, d)
        else:
            result = pick.choice(binary)(a, b)
        arrays.append(finish(result))
    return [pick.choice(arrays[4:]), arrays[-1]]
