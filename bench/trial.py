"""One row at one size: its inputs and expected results, in memory that all processes share."""

import math
import os
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.row import COPY, Row
from bench.rows import ROWS

# Each class of sizes is a range of elements, drawn on a log scale.
SIZES = {
    "cpu": {"small": (10, 1e5), "medium": (1e5, 2e6), "large": (5e6, 7e6), "huge": (2e7, 1e8)},
    "gpu": {"small": (10, 1e5), "medium": (1e5, 2e7), "large": (5e7, 7e7), "huge": (7e7, 1e8)},
}


@dataclass(frozen=True)
class SharedArray:
    """An anonymous file, since containers allow only a few megabytes of named shared memory."""

    process: int
    descriptor: int
    dtype: np.dtype
    shape: tuple[int, ...]

    @classmethod
    def of(cls, x: np.ndarray) -> "SharedArray":
        descriptor = os.memfd_create("bench")
        with open(descriptor, "wb", closefd=False) as file:
            file.write(x.ravel().view(np.uint8).data)
        return cls(os.getpid(), descriptor, x.dtype, x.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def read(self) -> np.ndarray:
        data = np.memmap(f"/proc/{self.process}/fd/{self.descriptor}", mode="c")
        return np.asarray(data).view(self.dtype).reshape(self.shape)


@dataclass(frozen=True)
class Trial:
    key: str
    size_class: str
    detail: str
    options: dict[str, Any]
    inputs: list[SharedArray]
    expected: list[SharedArray]

    @property
    def row(self) -> Row:
        return COPY if self.key == COPY.key else ROWS[self.key]

    def close(self) -> None:
        for array in self.inputs + self.expected:
            os.close(array.descriptor)


def size_range(device: str, size_class: str) -> tuple[float, float]:
    """A class is a name of SIZES, or a number of elements."""
    return SIZES[device].get(size_class) or (float(size_class), float(size_class))


def draw_trial(row: Row, size_class: str, device: str, seed: int) -> Trial:
    """The same seed, row and class give the same trial, whatever else is in the race."""
    rng = np.random.default_rng([seed, zlib.crc32(f"{row.key} {size_class}".encode())])
    size = row.size or round(math.exp(rng.uniform(*np.log(size_range(device, size_class)))))
    problem = row.draw(rng, size)
    inputs = [SharedArray.of(x) for x in problem.inputs]
    expected = [SharedArray.of(x) for x in row.expected(problem)]
    return Trial(row.key, size_class, problem.detail, problem.options, inputs, expected)
