"""An array past 2^32 elements, where 32-bit indices would wrap."""

import re
from pathlib import Path

import numpy as np
import pytest
from arrays import from_numpy
from precision import assert_same

import wootz.core as mx

ROWS, COLUMNS = 65_543, 65_539
NEEDED = 3 * ROWS * COLUMNS  # Two arrays at a time, and room to spare.


def available_memory(device):
    if device != mx.cpu:
        return mx.device_info(device)["memory_size"]
    free = re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())
    limit = Path("/sys/fs/cgroup/memory.max")
    limit = limit.read_text().strip() if limit.exists() else "max"
    return min(int(free[1]) * 1024, float("inf") if limit == "max" else int(limit))


@pytest.mark.huge
def test_past_32_bit_indices(device):
    if available_memory(device) < NEEDED:
        pytest.skip(f"needs {NEEDED >> 30} GiB of memory")
    rng = np.random.default_rng(0)
    x = rng.integers(0, 100, (ROWS, 1), np.uint8)
    y = rng.integers(0, 100, COLUMNS, np.uint8)
    row_sums = x[:, 0].astype(np.uint32) * COLUMNS + y.sum(dtype=np.uint32)
    column_sums = y.astype(np.uint32) * ROWS + x.sum(dtype=np.uint32)

    a = from_numpy(x) + from_numpy(y)
    mx.eval(a)
    assert a.size > 2**32
    assert_same(a[-2:], x[-2:] + y)
    assert_same(a.sum(axis=1), row_sums)

    b = mx.contiguous(a.T + 1)
    mx.eval(b)
    del a
    assert_same(b[-2:], y[-2:, None] + x.T + 1)
    assert_same(b.sum(axis=1), column_sums + ROWS)

    flat = b.reshape(-1) - 1
    del b
    mx.eval(flat)
    places = np.array([5, 2**31 + 1, 2**32 - 1, 2**32 + 5, flat.size - 1])
    values = y[places // ROWS] + x[places % ROWS, 0]
    assert_same(flat[from_numpy(places)], values)

    increments = np.array([50, 205 - values[3]], np.uint8)
    flat = flat.at[from_numpy(places[[3, 3]])].add(from_numpy(increments))
    values[3] = 255
    assert_same(flat[from_numpy(places)], values)
    assert flat.max().item() == 255
    assert mx.argmax(flat).item() == places[3]
