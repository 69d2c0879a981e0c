"""The same bits on every run and at any thread count, and the settings that choose the CPU path."""

import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from arrays import from_numpy, to_numpy

import wootz.core as mx


def digests():
    """A digest of each result whose bits depend on the order of its float operations."""
    rng = np.random.default_rng(0)
    a = from_numpy(rng.standard_normal((1_201, 1_003), np.float32))
    flat = a.reshape(-1)
    slots = from_numpy(rng.integers(0, 150_000, flat.size, np.int32))
    results = {
        "map": mx.power(mx.abs(a), a[::-1]).T + mx.sin(a.T),
        "sum": a.sum(),
        "sum of rows": a.sum(1),
        "sum of columns": a.sum(0),
        "sum of a few long rows": flat[:1_200_000].reshape(3, -1).sum(1),
        "sum of a few long columns": flat[:1_200_000].reshape(-1, 3).sum(0),
        "fused sum": mx.exp(a.T).astype(mx.float64).sum(),
        "prod": (1 + a / 1000).prod(),
        "cumsum": mx.cumsum(flat),
        "cumsum of columns": mx.cumsum(a, 0),
        "spread scatter": mx.zeros(150_000).at[slots].add(flat),
        "crowded scatter": mx.zeros(50).at[slots % 50].add(flat),
        "scatter of rows": mx.zeros((7, 1_003)).at[slots[:1_201] % 7].add(a),
        "argpartition": mx.argpartition(flat, 500_000),
    }
    return {name: hashlib.sha256(to_numpy(x).tobytes()).hexdigest() for name, x in results.items()}


def run_with(**settings):
    command = [sys.executable, __file__]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)


def report_with(**settings):
    child = run_with(**settings)
    assert child.returncode == 0, child.stderr
    return json.loads(child.stdout)


def test_every_run_gives_the_same_bits(device):
    assert digests() == digests() == digests()


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_the_cpu_gives_the_same_bits_at_any_thread_count(threads):
    report = report_with(WOOTZ_NUM_THREADS=str(threads))
    assert report["threads"] == threads
    with mx.stream(mx.cpu):
        assert report["digests"] == digests()


@pytest.mark.parametrize("name", mx.device_info(mx.cpu)["instruction_sets"].split())
def test_each_instruction_set_can_be_chosen(name):
    assert report_with(WOOTZ_ISA=name)["instruction_set"] == name


@pytest.mark.parametrize("setting", ["WOOTZ_ISA", "WOOTZ_NUM_THREADS"])
def test_a_bad_setting_is_named(setting):
    child = run_with(**{setting: "plenty"})
    assert child.returncode == 1
    assert setting in child.stderr and "plenty" in child.stderr


if __name__ == "__main__":
    mx.set_default_device(mx.cpu)
    print(json.dumps({"digests": digests(), **mx.device_info(mx.cpu)}))
