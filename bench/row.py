"""A row of the race, and how each library's expert writes it.

A program takes the library's array module, the inputs and the problem's options. Where a library
has several ways, all are timed and the fastest counts.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bench.problems import Problem

Array = Any
Module = Any


@dataclass(frozen=True)
class Way:
    program: Callable[..., Any]
    long_indices: bool = False  # Gets its int32 inputs as int64, converted before the timing.
    fused: bool = False  # Goes through `mx.compile` or `cupy.fuse`.


def ways(*programs: Callable[..., Any] | Way) -> list[Way]:
    return [program if isinstance(program, Way) else Way(program) for program in programs]


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    family: str
    draw: Callable[[np.random.Generator, int], Problem]
    program: Callable[..., Any]  # For Wootz, and for each peer that is not in `peers`.
    peers: dict[str, list[Way]] = field(default_factory=dict)  # No ways: the peer sits out.
    reference: Callable[..., Any] | None = None  # By default, NumPy's first way.
    relative: float = 0  # The error allowed, as a share of the value,
    absolute: float = 0  # plus this share of the largest value.
    unordered: bool = False  # Whether the order along the last axis is free.
    accept: Callable[..., bool] | None = None  # Given a result and NumPy's, in place of those.
    size: int | None = None  # For a row that has only one.

    def ways_for(self, library: str) -> list[Way]:
        if library in self.peers:
            return self.peers[library]
        if library == "torch.compile":
            return self.ways_for("torch")[:1]
        return ways(self.program)

    def expected(self, problem: Problem) -> tuple[np.ndarray, ...]:
        reference = self.reference or self.ways_for("numpy")[0].program
        result = reference(np, *problem.inputs, **problem.options)
        return result if isinstance(result, tuple) else (result,)


def copy_to(xp: Module, source: Array, target: Array) -> Array:
    xp.copyto(target, source)
    return target


# Not a row of the race: the fastest copy into memory that exists is the bandwidth to compare with.
COPY = Row(
    "copy",
    "copy",
    "copy",
    lambda rng, size: Problem([rng.random(size, np.float32), np.ones(size, np.float32)], "uniform"),
    copy_to,
    {
        "torch": ways(lambda _, source, target: target.copy_(source)),
        **{library: [] for library in ("wootz", "torch.compile", "jax", "mlx")},
    },
    reference=lambda _, source, target: source,
    size=2**26,
)
